"""Generate a model over 2 GB, and print the peak memory of each command against its weights.

It needs numpy and onnx, and 6 GB of disk. See docs/benchmarks.md.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS, WIDTH = 34, 4096
COMMANDS = [
    "quantize --to w8 -o out.onnx",
    "quantize --to fp16 -o out.onnx",
    "quantize --to int8-dynamic -o out.onnx",
    "quantize --to int8 --data x.npy -o out.onnx",
    "tune --min-sqnr 20 --pick smallest --data x.npy -o run",
]


def generate(folder: Path) -> None:
    import numpy as np
    import onnx

    random = np.random.default_rng(0)
    lines = [f"m{i} = MatMul(x{i}, w{i}) x{i + 1} = Add(m{i}, x{i})" for i in range(LAYERS)]
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        huge (float[N, {WIDTH}] x0) => (float[N, {WIDTH}] x{LAYERS}) {{ {" ".join(lines)} }}"""
    )
    with (folder / "weights.bin").open("wb") as file:
        for i in range(LAYERS):
            weight = model.graph.initializer.add(name=f"w{i}", data_type=1, dims=[WIDTH, WIDTH])
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="weights.bin")
            weight.external_data.add(key="offset", value=str(file.tell()))
            file.write(random.standard_normal((WIDTH, WIDTH), np.float32) * np.float32(0.002))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    np.save(folder / "x.npy", random.standard_normal((48, WIDTH), np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/onnxtune")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own: a child's peak memory starts from its parent's.
        generator = multiprocessing.Process(target=generate, args=[Path(scratch)])
        generator.start()
        generator.join()
        weights = Path(scratch, "weights.bin").stat().st_size
        print("| Command | Peak memory over weights | s |\n|---|---|---|")
        for command in COMMANDS:
            start = time.perf_counter()
            words = [program, *command.split(), "model.onnx"]
            process = subprocess.Popen(words, cwd=scratch, stdout=sys.stderr)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                sys.exit(f"onnxtune failed: {command}")
            ratio, seconds = usage.ru_maxrss * 1024 / weights, time.perf_counter() - start
            print(f"| `{command.split(' -o')[0]}` | {ratio:.1f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
