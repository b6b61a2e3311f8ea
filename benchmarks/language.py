"""SmolLM2 and whisper-tiny, beside ONNX Runtime's quantizers, NNCF and llama.cpp. Each
saved folder is judged on text and clips that no tool was given."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import generators
import jiwer
import llama_cpp
import numpy as np
import onnx
import soundfile
from cases import ROOT, add_places, librispeech_clips
from onnxruntime import quantization
from process import Usage, run_measured, run_to_end
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

PEERS = {
    "ort-4": "ONNX Runtime, 4 bits with Gather",
    "ort-dynamic": "ONNX Runtime, `quantize_dynamic`",
    "nncf": "NNCF, `compress_weights` to 4 bits",
    "llama.cpp": "llama.cpp, Q4_K_M with an importance matrix",
}
PEER_CAP = 900
GRAPHS = {
    "smollm2": ["model.onnx"],
    "whisper-tiny": ["encoder_model.onnx", "decoder_model_merged.onnx"],
}
WINDOW, JUDGED_WINDOWS, JUDGED_LINES = 256, 8, 100

Row = tuple[str, Path, Usage | None]


def with_own_head(model: onnx.ModelProto) -> onnx.ModelProto:
    """The peers pass over a product with the Transpose of a table, so it gets a copy of its own."""
    constants = {one.name: one for one in model.graph.initializer}
    for node in list(model.graph.node):
        if node.op_type == "Transpose" and node.input[0] in constants:
            turned = onnx.numpy_helper.to_array(constants[node.input[0]]).T
            model.graph.initializer.append(onnx.numpy_helper.from_array(turned, node.output[0]))
            model.graph.node.remove(node)
    return model


def run_peer(name: str, source: Path, target: Path) -> None:
    if name == "llama.cpp":
        llama_cpp.quantize(source, target, target.parent.with_name("given.txt"))
        return
    model = with_own_head(onnx.load(source))
    if name == "ort-dynamic":
        options = {"EnableSubgraph": True}
        quantization.quantize_dynamic(model, target, ["MatMul"], extra_options=options)
    elif name == "ort-4":
        from onnxruntime.quantization import matmul_nbits_quantizer as nbits

        config = nbits.DefaultWeightOnlyQuantConfig(
            32, is_symmetric=True, accuracy_level=4, op_types_to_quantize=("MatMul", "Gather")
        )
        quantizer = nbits.MatMulNBitsQuantizer(model, algo_config=config)
        quantizer.process()
        onnx.save(quantizer.model.model, target)
    else:
        import nncf

        mode = nncf.CompressWeightsMode.INT4_SYM
        onnx.save(nncf.compress_weights(model, mode=mode, group_size=32), target)


def peer_rows(args: argparse.Namespace, name: str, peers: list[str]) -> Iterator[Row]:
    for peer in (peer for peer in peers if peer in args.peers):
        out = args.out / f"{name}-{peer}"
        shutil.copytree(
            args.models / name, out, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True
        )
        words = [sys.executable, __file__, "--as-peer", peer, name, "--models", args.models]
        yield PEERS[peer], out, run_measured([*words, "--out", out], args.out / "log.txt", PEER_CAP)


def tuned(args: argparse.Namespace, name: str, data: Path, words: str) -> tuple[Path, Usage]:
    out = args.out / f"{name}-{words.split()[0].strip('-')}"
    (out / "run.journal").unlink(missing_ok=True)
    command = [args.program, "tune", args.models / name, "--data", data, *words.split()]
    return out, run_to_end([*command, "--overwrite", "-o", out], args.out / "log.txt")


def print_rows(name: str, rows: list[Row], titles: str, figures: list[str]) -> None:
    print(f"\n| {name} | MB | Memory; peak | {titles} | CPU s | Its peak MB |")
    print("|---" * (titles.count("|") + 6) + "|")
    for (title, folder, usage), own in zip(rows, figures, strict=True):
        files = [folder / graph for graph in GRAPHS[name]]
        size = sum(file.stat().st_size for file in files) / 1e6
        memory = "{:.0f}; {:.0f}".format(*generators.load_memory(files))
        if title == PEERS["llama.cpp"]:  # Only its weights are run here, not its kernels.
            size, memory = llama_cpp.weight_bytes(folder) / 1e6, ""
        cost = f"{usage.cpu_seconds:.0f} | {usage.megabytes:.0f}" if usage else "|"
        print(f"| {title} | {size:.1f} | {memory} | {own} | {cost} |", flush=True)


def finished(rows: list[Row]) -> list[Row]:
    for title, _, usage in rows:
        if usage and usage.outcome != "done":
            print(f"{title} gave no model ({usage.outcome}).")
    return [row for row in rows if not row[2] or row[2].outcome == "done"]


def smollm2(args: argparse.Namespace) -> None:
    name, source = "smollm2", args.models / "smollm2"
    lines = (args.shared / "tasks/text/wikitext2.txt").read_text().splitlines(keepends=True)
    (given := args.out / "given.txt").write_text("".join(lines[:-JUDGED_LINES]))
    rows: list[Row] = [("Float", source, None), *peer_rows(args, name, list(PEERS))]
    for words, picks in [
        ("--max-size 103MB", ["best"]),
        ("--max-kl 0.05", ["smallest", "fastest"]),
    ]:
        out, usage = tuned(args, name, given, words)
        rows += [(f"onnxtune `{pick}`, `{words}`", out / pick, usage) for pick in picks]
    rows = finished(rows)

    ids = (
        Tokenizer.from_file(str(source / "tokenizer.json"))
        .encode("".join(lines[-JUDGED_LINES:]))
        .ids
    )
    windows = np.reshape(ids[-WINDOW * JUDGED_WINDOWS :], (-1, WINDOW)).tolist()
    models = [generators.Decoder(folder) for _, folder, _ in rows]
    sums = np.zeros((len(rows), 2))
    for window in windows:
        scores = [model.log_probabilities(window) for model in models]
        for total, own in zip(sums, scores, strict=True):
            divergence = (np.exp(scores[0]) * (scores[0] - own)).sum(-1).mean()
            total += [divergence, -own[np.arange(WINDOW - 1), window[1:]].mean()]
    times = generators.relative_times([model.decoding(windows[0][:128]) for model in models], 25)
    figures = [
        ("" if row[0] == PEERS["llama.cpp"] else f"{1 / ratio:.2f}")
        + f" | {np.exp(loss):.1f} | {divergence:.3f}"
        for row, ratio, (divergence, loss) in zip(rows, times, sums / len(windows), strict=True)
    ]
    print_rows(name, rows, "Decoding, x float | Perplexity | KL", figures)


def whisper(args: argparse.Namespace) -> None:
    name, source = "whisper-tiny", args.models / "whisper-tiny"
    clips = librispeech_clips(args.shared)
    judged = clips[::5]
    lines = [f"{clip[0].absolute()}\t{clip[1]}\n" for clip in clips if clip not in judged]
    (given := args.out / "given.tsv").write_text("".join(["path\ttext\n", *lines]))
    rows: list[Row] = [("Float", source, None), *peer_rows(args, name, ["ort-4", "ort-dynamic"])]
    out, usage = tuned(args, name, given, "--max-drop wer=1%")
    rows += [
        (f"onnxtune `{pick}`, `wer=1%`", out / pick, usage) for pick in ("smallest", "fastest")
    ]
    rows = finished(rows)

    extractor = WhisperFeatureExtractor.from_pretrained(source)
    features = [
        extractor(soundfile.read(path)[0], sampling_rate=16000, return_tensors="np").input_features
        for path, _ in judged
    ]
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    truth = [generators.plain_words(text) for _, text in judged]
    models = [generators.Whisper(folder) for _, folder, _ in rows]
    rates = [
        jiwer.wer(
            truth,
            [generators.plain_words(tokenizer.decode(model.transcribe(one))) for one in features],
        )
        for model in models
    ]
    times = generators.relative_times(
        [partial(model.transcribe, features[1]) for model in models], 7
    )
    figures = [f"{ratio:.2f} | {100 * rate:.1f}%" for ratio, rate in zip(times, rates, strict=True)]
    print_rows(name, rows, "Time, x float | WER", figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--models", type=Path, default=ROOT / "build/generators")
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench/language")
    parser.add_argument("--only", nargs="*", choices=GRAPHS, default=GRAPHS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_peer:
        peer, name = args.as_peer
        for graph in GRAPHS[name]:
            run_peer(peer, args.models / name / graph, args.out / graph)
        return
    args.out.mkdir(parents=True, exist_ok=True)
    if len(args.only) == 1:
        (smollm2 if "smollm2" in args.only else whisper)(args)
        return
    # A tool's peak memory starts from that of its parent, so no parent may have judged a model.
    for name in args.only:
        subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)


if __name__ == "__main__":
    main()
