"""Export the pretrained models, and make the samples of text and speech, that cases.py lists.

Text needs Debian's fortunes. Speech also needs espeak-ng and sox, and is left out without them.
"""

import argparse
import random
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import timm
import torch
import transformers
from cases import CASES, SPLITS, add_places, model_path, open_session

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
FORTUNES = Path("/usr/share/games/fortunes")


class PooledOutput(torch.nn.Module):
    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.encoder(image).pooler_output


def export_dinov2(folder: Path) -> None:
    encoder = PooledOutput(transformers.AutoModel.from_pretrained("facebook/dinov2-small")).eval()
    image, path = (torch.zeros(1, 3, 224, 224),), folder / "dinov2.onnx"
    torch.onnx.export(
        encoder, image, path, input_names=["input"], output_names=["embedding"], dynamo=False
    )


def export_models(folder: Path) -> None:
    export_dinov2(folder)
    for name in ("resnet18", "resnet50"):
        resnet = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
        image, path = (torch.zeros(1, 3, 224, 224),), folder / f"{name}.onnx"
        torch.onnx.export(resnet, image, path, input_names=["input"], dynamo=False)

    minilm = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(minilm, folder / "minilm.onnx")

    bert = transformers.AutoModelForSequenceClassification.from_pretrained(
        SST2, attn_implementation="eager"
    ).eval()
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        bert,
        (torch.full((1, 8), 2000), torch.tensor([[1] * 6 + [0] * 2])),
        folder / "distilbert.onnx",
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names} | {"logits": {0: "batch"}},
        dynamo=False,
    )
    # MiniLM has the same vocabulary.
    transformers.AutoTokenizer.from_pretrained(SST2).save_pretrained(folder / "tokenizer")


def sentences() -> list[str]:
    found = set()
    for name in ("people", "wisdom", "literature", "work", "humorists", "science", "love"):
        for saying in (FORTUNES / name).read_text("latin-1").split("\n%\n"):
            found.add(" ".join(saying.split("\t\t--")[0].split()))
    chosen = sorted(text for text in found if 30 < len(text) < 300 and text.isascii())
    random.Random(0).shuffle(chosen)
    return chosen


def write_text(lines: list[str], folder: Path, tokenizer: Path) -> None:
    """As arrays, because the peers read no text, and every tool must get the same feeds."""
    encode = transformers.AutoTokenizer.from_pretrained(tokenizer)
    folder.mkdir()
    for number, line in enumerate(lines):
        feed = encode(
            line, truncation=True, max_length=128, return_token_type_ids=True, return_tensors="np"
        )
        np.savez(folder / f"{number:06}.npz", **feed)


def write_speech(lines: list[str], folder: Path, model: Path) -> None:
    """Chunks of spoken lines at both rates, each with the state that the float model has there."""
    session = open_session(model)
    folder.mkdir()
    noise = np.random.default_rng(0)
    for number, line in enumerate(lines[::10]):
        rate = (16000, 8000)[number % 2]
        wave = subprocess.check_output(["espeak-ng", "--stdout"], input=line.encode())
        convert = ["sox", "-R", "-V0", "-t", "wav", "-", "-t", "f32", "-r", str(rate), "-"]
        raw = subprocess.check_output([*convert, "pad", "0.5", "0.5"], input=wave)
        audio = np.frombuffer(raw, np.float32)
        audio = audio + noise.normal(0, 0.003, len(audio)).astype(np.float32)
        step, context = rate * 32 // 1000, rate * 4 // 1000
        state, feeds = np.zeros((2, 1, 128), np.float32), []
        for start in range(context, len(audio) - step, step):
            chunk = audio[None, start - context : start + step]
            feeds.append({"input": chunk, "state": state, "sr": np.array(rate)})
            state = session.run(None, feeds[-1])[1]
        for index in noise.choice(len(feeds), 10, replace=False):
            np.savez(folder / f"{number:03}-{index:04}.npz", **feeds[index])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    args = parser.parse_args()
    if args.prepared.exists():
        sys.exit(f"{args.prepared} exists already")
    if not (FORTUNES / "people").exists():
        sys.exit(f"{FORTUNES} lacks the samples of text; install Debian's fortunes")

    folder = args.prepared.with_suffix(".part")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    export_models(folder)
    for split, part in SPLITS.items():
        lines = sentences()[part]
        write_text(lines, folder / f"text-{split}", folder / "tokenizer")
        if shutil.which("espeak-ng") and shutil.which("sox"):
            write_speech(lines, folder / f"speech-{split}", model_path(CASES["silero"], args))
    folder.rename(args.prepared)


if __name__ == "__main__":
    main()
