"""Turn lines of text into .npz samples for a transformer, one file for each line.

    pip install 'tokenizers<1' numpy
    python to_samples.py tokenizer.json sentences.txt samples
    onnxtune tune model.onnx --data samples --min-cosine 0.99 -o out

Each sample keeps its own length. Arrays that the model has no input for are ignored.
"""

import argparse
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description="Turn lines of text into .npz samples.")
    parser.add_argument("tokenizer", help="the model's tokenizer.json")
    parser.add_argument("text", type=Path, help="one sentence or passage on each line")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--max-tokens", type=int, default=128)
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer)
    tokenizer.no_padding()
    tokenizer.enable_truncation(args.max_tokens)
    lines = [line for line in args.text.read_text("utf-8-sig").splitlines() if line.strip()]
    args.output.mkdir(parents=True)
    for number, tokens in enumerate(tokenizer.encode_batch(lines)):
        np.savez(
            args.output / f"{number:06}.npz",
            input_ids=np.array([tokens.ids], np.int64),
            attention_mask=np.array([tokens.attention_mask], np.int64),
            token_type_ids=np.array([tokens.type_ids], np.int64),
        )


if __name__ == "__main__":
    main()
