"""The time that `compat` takes on ResNet-50, and on chains of residual blocks of growing length."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
from cases import CASES, add_places, model_path
from process import run_to_end
from results import print_table

OPERATORS = {"Conv": {"kernel_shape": [[1, 1]]}, "Relu": {"after": ["Conv"]}, "Add": {}, "Neg": {}}


def write_chain(nodes: int, path: Path) -> None:
    """The target lacks the last operator of every tenth block."""
    blocks = [
        f"c{i} = Conv(v{i}, w) r{i} = Relu(c{i}) t{i} = {'Neg' if i % 10 else 'Tanh'}(r{i})"
        f" v{i + 1} = Add(t{i}, v{i})"
        for i in range(nodes // 4)
    ]
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> chain (float[1, 4, 8, 8] v0) =>'
        f" (float[1, 4, 8, 8] v{len(blocks)}) {{ {' '.join(blocks)} }}"
    )
    weight = np.ones((4, 4, 1, 1), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        target = folder / "target.json"
        target.write_text(json.dumps({"name": "npu", "operators": OPERATORS, "whole_blocks": True}))
        models = {"ResNet-50": model_path(CASES["resnet50"], options)}
        for nodes in (2500, 5000, 10000, 20000):
            write_chain(nodes, models.setdefault(f"{nodes} nodes", folder / f"{nodes}.onnx"))
        rows = []
        for title, model in models.items():
            command = [options.program, "compat", model, "--target", target]
            seconds = min(run_to_end(command, folder / "log").wall_seconds for _ in range(3))
            rows.append([title, f"{seconds:.2f}"])
    print_table(["Model", "Seconds"], rows)


if __name__ == "__main__":
    main()
