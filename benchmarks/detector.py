"""YOLOX-Nano under a budget in mAP, beside ONNX Runtime and NNCF. Every tool gets the images of
tasks/coco-yolo, and pycocotools judges each saved file on those of tasks/coco."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from cases import ROOT, add_places, open_session
from coco_judge import Picture, mean_average_precision, read_coco
from judge import latency_ratio
from onnxruntime import quantization
from peers import Reader, keep_sessions_to_one_thread, pre_process
from process import Usage, run_measured, run_to_end

PEERS = {"ort": "ONNX Runtime, static per channel", "nncf": "NNCF, `quantize`"}
PEER_CAP = 600


def run_peer(name: str, source: Path, given: list[Picture], target: Path) -> None:
    keep_sessions_to_one_thread()
    pre_process(source, prepared := target.with_suffix(".bin"))
    feeds = [picture.feed for picture in given]
    if name == "ort":
        quantization.quantize_static(
            prepared,
            target,
            Reader(feeds),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return
    import nncf

    onnx.save(nncf.quantize(onnx.load(prepared, format="protobuf"), nncf.Dataset(feeds)), target)


def make_models(args: argparse.Namespace, source: Path) -> Iterator[tuple[str, Path, Usage]]:
    log = args.out / "log.txt"
    for budget in ("1%", "2%"):
        for seed in args.seeds:
            out = args.out / f"{budget[0]}-{seed}"
            (out / "run.journal").unlink(missing_ok=True)
            words = f"--preprocess yolox --max-drop map={budget} --seed {seed} --overwrite".split()
            data = args.shared / "tasks/coco-yolo/images"
            usage = run_to_end(
                [args.program, "tune", source, "--data", data, *words, "-o", out], log
            )
            for pick in ("smallest", "fastest"):
                yield f"onnxtune `{pick}`, {budget}, seed {seed}", out / f"{pick}.onnx", usage
    for name in args.peers:
        (target := args.out / f"{name}.onnx").unlink(missing_ok=True)
        places = ["--shared", args.shared, "--out", args.out]
        usage = run_measured([sys.executable, __file__, "--as-peer", name, *places], log, PEER_CAP)
        yield PEERS[name], target, usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench/yolox")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    source = args.shared / "models/yolox_nano.onnx"
    if args.as_peer:
        given = [Picture(p) for p in sorted((args.shared / "tasks/coco-yolo/images").iterdir())]
        run_peer(args.as_peer, source, given, args.out / f"{args.as_peer}.onnx")
        return

    unseen, original = read_coco(args.shared / "tasks/coco"), open_session(source)
    reference = mean_average_precision(original, unseen)
    print(f"Float has {100 * reference:.3f} mAP.\n\n| Tool | mAP lost | Size | Latency | CPU s |")
    print("|---" * 5 + "|")
    for title, path, usage in make_models(args, source):
        cells: list[Any] = [f"no model ({usage.outcome})", "", ""]
        if usage.outcome == "done":
            session = open_session(path)
            latency = latency_ratio(session, original, [picture.feed for picture in unseen])
            lost = 100 * (reference - mean_average_precision(session, unseen))
            cells = [
                f"{lost:.1f}",
                f"{path.stat().st_size / source.stat().st_size:.3f}",
                f"{latency:.2f}",
            ]
        print(f"| {' | '.join([title, *cells])} | {usage.cpu_seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
