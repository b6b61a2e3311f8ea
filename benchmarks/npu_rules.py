"""Holds `compat --target qnn` against what Qualcomm's provider takes of the quantized model."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import onnx
from cases import add_places, write_list

IMAGES = {
    "mobilenet_v1_025": "inception",
    "squeezenet1_1": "caffe",
    "ultraface_rfb320": "inception",
    "yolox_nano": "yolox",
}


class RefusedError(Exception):
    pass


def call(*words: Any) -> Any:
    done = subprocess.run([*map(str, words), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RefusedError(done.stderr.strip().splitlines()[-1][:200])
    return json.loads(done.stdout)


def fixed_shapes(program: Path, model: Path, data: list[Any]) -> list[str]:
    """Flags for the shapes of the first sample."""
    record = call(program, "run", model, *data, "--samples", 1, "--print-input")
    stored = {
        tensor.name for tensor in onnx.load(model, load_external_data=False).graph.initializer
    }
    return [
        f"--shape={value['name']}:{'x'.join(map(str, value['shape']))}"
        for value in record["samples"][0]["inputs"]
        if value["shape"] and value["name"] not in stored
    ]


def compare(program: Path, model: Path, data: list[Any], to: str, scratch: Path) -> str:
    shapes = fixed_shapes(program, model, data)
    checked = call(program, "compat", model, "--target", "qnn", *shapes)
    out = scratch / "out.onnx"
    more = ["--target", "qnn", "--to", to, "-o", out, "--overwrite"]
    call(program, "quantize", model, *data, *shapes, *more)
    found = call(program, "run", out, "--engine", "qnn", *data, "--samples", 1)["assignment"]
    expected = {name for one in checked["incompatible"] for name in one["nodes"]}
    outer = {node.name for node in onnx.load(out, load_external_data=False).graph.node}
    left = {node["name"]: node["op"] for node in found["left"] if node["name"] in outer}
    more_left = sorted({op for name, op in left.items() if name not in expected})
    more_taken = sorted(expected & set(found["taken"]))
    if not more_left and not more_taken and found["segments"] == len(checked["segments"]):
        return f"agree: {found['segments']} segments, {len(left)} nodes left"
    return (
        f"differ: {found['segments']} segments for {len(checked['segments'])}; "
        f"the provider also leaves {more_left}, and also takes {more_taken}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--to", choices=["int8", "int16"], default="int8")
    parser.add_argument("names", nargs="*", help="of models or hard cases; by default all")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        images = write_list(
            sorted((args.shared / "tasks/coco-yolo/images").iterdir())[:48], Path(folder, "all.txt")
        )
        cases = {
            name: (args.shared / f"models/{name}.onnx", ["--data", images, "--preprocess", preset])
            for name, preset in IMAGES.items()
        }
        for case in sorted((args.shared / "hard-cases/cases").iterdir()):
            cases[case.name] = (case / "model.onnx", ["--data", case / "data"])
        # Its samples have several shapes, and the NPU takes one.
        varied = args.shared / "hard-cases/cases/dynamic_shapes"
        cases[varied.name] = (varied / "model.onnx", ["--data", min(varied.glob("data/*"))])
        for name in args.names or cases:
            try:
                print(name, compare(args.program, *cases[name], args.to, Path(folder)), flush=True)
            except RefusedError as error:
                print(name, error, flush=True)


if __name__ == "__main__":
    main()
