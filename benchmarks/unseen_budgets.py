"""Tune GPT-2, flan-t5-small, wav2vec2 and Silero VAD from raw text or audio, and measure each
`smallest` on samples that the search was not given."""

import argparse
import json
from pathlib import Path
from subprocess import check_output

import numpy as np
import soundfile
from cases import ROOT, add_places, librispeech_clips, open_session
from process import run_to_end

# The budget, the kind of samples, and how many of them are used.
CASES = {
    "gpt2": ("--max-kl 0.02", "prose.txt", 128),
    "flan-t5-small": ("--max-kl 0.02", "requests.txt", 400),
    "wav2vec2": ("--max-drop wer=1%", "clips.tsv", 160),
    "silero": ("--min-sqnr 30", "clips.tsv", 160),
}


def write_samples(shared: Path, out: Path) -> None:
    """The last fifth of each kind is unseen."""
    prose = (shared / "tasks/text/wikitext2.txt").read_text().splitlines()
    sentences = [part.strip() for line in prose for part in line.split(" . ")]
    requests = [f"Translate to German: {one}." for one in sentences if 40 < len(one) < 120]
    clips = [f"{path}\t{words}" for path, words in librispeech_clips(shared)]
    for name, lines in [("prose.txt", prose), ("requests.txt", requests), ("clips.tsv", clips)]:
        cut = len(lines) * 4 // 5
        (out / f"given-{name}").write_text("\n".join(lines[:cut]))
        (out / f"unseen-{name}").write_text("\n".join(lines[cut:]))


def stream_db(reference: Path, model: Path, listing: Path) -> float:
    """The SQNR of Silero's output, with each model's own state fed back over whole clips."""
    outputs: list[list[float]] = [[], []]
    for own, session in zip(outputs, map(open_session, (reference, model)), strict=True):
        for line in listing.read_text().splitlines():
            sound = np.pad(soundfile.read(line.split("\t")[0], dtype="float32")[0], (64, 0))
            feed = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
            for at in range(0, len(sound) - 576, 512):
                speech, feed["state"] = session.run(
                    None, feed | {"input": sound[None, at : at + 576]}
                )
                own.append(speech.item())
    expected, got = np.array(outputs)
    return float(10 * np.log10(np.sum(expected**2) / np.sum((got - expected) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--models", type=Path, default=ROOT / "build/generators")
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench/unseen")
    parser.add_argument("--only", nargs="*", choices=CASES, default=CASES)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    write_samples(args.shared, args.out)
    print("| Model | Budget | Size | Verdict | Unseen | CPU s |\n|---|---|---|---|---|---|")
    for name in args.only:
        budget, data, count = CASES[name]
        model = args.shared / "models/silero_vad.onnx" if name == "silero" else args.models / name
        out = args.out / name
        (out / "run.journal").unlink(missing_ok=True)
        words = ["--data", args.out / f"given-{data}", "--samples", str(count), *budget.split()]
        words += ["--pick", "smallest", "--overwrite", "-o", out]
        usage = run_to_end([args.program, "tune", model, *words], args.out / f"{name}.log")
        pick = json.loads((out / "run.json").read_text())["picks"]["smallest"]

        result, unseen = out / (pick["folder"] or pick["file"]), args.out / f"unseen-{data}"
        if name == "silero":
            found = f"{stream_db(model, result, unseen):.1f} dB"
        else:
            words = [model, result, "--data", unseen, "--samples", str(count // 4), "--json"]
            drops = json.loads(check_output([args.program, "eval", *words]))["results"][1]["drops"]
            found = "{value:.4f}".format(**drops["kl" if "kl" in budget else "wer"])
        figures = f"{pick['size_ratio']:.2f} | {pick['verdict']} | {found}"
        print(f"| {name} | `{budget}` | {figures} | {usage.cpu_seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
