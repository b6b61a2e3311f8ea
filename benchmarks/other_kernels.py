"""Whether each format of a target loads on another engine, and keeps its figures there.

The same conversion is measured here, and then on the engine."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from cases import CASES, add_places, given_data, model_path
from npu_rules import RefusedError, call


def figures(result: Any) -> str:
    fidelity = result["output"]["fidelity"]
    agreement = f", {fidelity['agreement']['estimate']:.1%}" if fidelity["agreement"] else ""
    return f"{fidelity['sqnr_db']['estimate']:.1f} dB{agreement}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--target", required=True)
    parser.add_argument("--engine", required=True)
    parser.add_argument("--formats", nargs="*", help="by default all of the target")
    parser.add_argument("--model", nargs=argparse.REMAINDER, help="a model and its data's flags")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        case = CASES["mobilenet"]
        model = args.model or [
            model_path(case, args),
            *("--data", given_data(case, args, Path(folder)), "--samples", 100),
            *case.flags(0)[2:],
        ]
        target = call(args.program, "compat", model[0], "--target", args.target)["target"]
        print("| Format | Layers | Here | On the engine |\n" + "|---" * 4 + "|")
        for name in args.formats or target["formats"]:
            # Under the default limit, layers would fall back, and the format would not be tried.
            words = ["quantize", *model, "--target", args.target, "--to", name, "--min-sqnr", 1]
            words += ["-o", Path(folder, "out.onnx"), "--overwrite"]
            cells: list[Any] = [name]
            try:
                here = call(args.program, *words)
                cells += [here["output"]["formats"].get(name, 0), figures(here)]
                there = call(args.program, *words, "--engine", args.engine)
                same = there["output"]["formats"] == here["output"]["formats"]
                cells.append(figures(there) + ("" if same else ", with other layers"))
            except RefusedError as error:
                cells.append(error)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
