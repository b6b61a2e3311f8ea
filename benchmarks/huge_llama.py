"""Generate a Llama with 8 GB of random weights, and print the peak memory of `quantize --to int4`.

It needs 13 GB of disk. See docs/benchmarks.md.
"""

import argparse
import json
import multiprocessing
import tempfile
from pathlib import Path

from cases import add_places
from process import run_to_end

WIDTH, INNER, VOCABULARY, HEAD = 3072, 8192, 32000, 128
CACHE = f"float[B, {WIDTH // HEAD}, past, {HEAD}]"
START = """before = Shape<start = 2, end = 3>("past_key_values.0.key")
    count = Shape<start = 1>(input_ids)  total = Add(before, count)
    from = Squeeze(before)  to = Squeeze(total)
    positions = Range(from, to, one)  all = Range(zero, to, one)
    column = Unsqueeze(positions, last)  hidden = Less(column, all)
    mask = Where(hidden, lowest, nothing)
    places = Cast<to = 1>(column)  angles = Mul(places, rates)  cos = Cos(angles)  sin = Sin(angles)
    x0 = Gather(table, input_ids)"""
RATES = ", ".join(str(1e4 ** (-2 * i / HEAD)) for i in [*range(HEAD // 2)] * 2)
CONSTANTS = f"""int64 zero = {{0}}, int64 one = {{1}}, int64[1] last = {{-1}}, float two = {{2}},
    float lowest = {{-1e30}}, float nothing = {{0}}, float tiny = {{1e-6}},
    float scale = {{{HEAD**-0.5}}}, int64[4] heads = {{0, 0, -1, {HEAD}}},
    int64[3] flat = {{0, 0, -1}}, float[{HEAD}] rates = {{{RATES}}}"""


def norm(x: str) -> str:
    return f"""{x}_2 = Pow({x}, two)  {x}_m = ReduceMean({x}_2, last)  {x}_e = Add({x}_m, tiny)
        {x}_r = Sqrt({x}_e)  {x}_n = Div({x}, {x}_r) """


def rotate(x: str) -> str:
    return f"""{x}_a, {x}_b = Split<axis = -1, num_outputs = 2>({x}_t)  {x}_c = Neg({x}_b)
        {x}_d = Concat<axis = -1>({x}_c, {x}_a)  {x}_e = Mul({x}_t, cos)  {x}_f = Mul({x}_d, sin)
        {x}_r = Add({x}_e, {x}_f) """


def block(i: int) -> str:
    heads = "".join(
        f"""{n}{i} = MatMul(x{i}_n, w{n}{i})  {n}{i}_h = Reshape({n}{i}, heads)
        {n}{i}_t = Transpose<perm = [0, 2, 1, 3]>({n}{i}_h) """
        for n in "qkv"
    )
    return f"""{norm(f"x{i}")} {heads} {rotate(f"q{i}")} {rotate(f"k{i}")}
        "present.{i}.key" = Concat<axis = 2>("past_key_values.{i}.key", k{i}_r)
        "present.{i}.value" = Concat<axis = 2>("past_key_values.{i}.value", v{i}_t)
        t{i} = Transpose<perm = [0, 1, 3, 2]>("present.{i}.key")  s{i} = MatMul(q{i}_r, t{i})
        r{i} = Mul(s{i}, scale)  m{i} = Add(r{i}, mask)  p{i} = Softmax(m{i})
        c{i} = MatMul(p{i}, "present.{i}.value")  j{i} = Transpose<perm = [0, 2, 1, 3]>(c{i})
        f{i} = Reshape(j{i}, flat)  o{i} = MatMul(f{i}, wo{i})  y{i} = Add(x{i}, o{i})
        {norm(f"y{i}")}
        g{i} = MatMul(y{i}_n, wg{i})  u{i} = MatMul(y{i}_n, wu{i})  e{i} = Sigmoid(g{i})
        a{i} = Mul(g{i}, e{i})  b{i} = Mul(a{i}, u{i})  d{i} = MatMul(b{i}, wd{i})
        x{i + 1} = Add(y{i}, d{i}) """


def generate(folder: Path, blocks: int) -> None:
    import numpy as np
    import onnx
    import tokenizers

    entries = [f"{i}.{kind}" for i in range(blocks) for kind in ("key", "value")]
    inputs = ", ".join(f'{CACHE} "past_key_values.{entry}"' for entry in entries)
    outputs = ", ".join(f'{CACHE.replace("past", "all")} "present.{entry}"' for entry in entries)
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 18]>
        llama (int64[B, T] input_ids, {inputs}) => (float[B, T, {VOCABULARY}] logits, {outputs})
        <{CONSTANTS}> {{ {START} {"".join(map(block, range(blocks)))}
        {norm(f"x{blocks}")} logits = MatMul(x{blocks}_n, head) }}"""
    )
    shapes = dict.fromkeys("qkvo", (WIDTH, WIDTH)) | dict.fromkeys("gu", (WIDTH, INNER))
    shapes["d"] = (INNER, WIDTH)
    weights = {"table": (VOCABULARY, WIDTH), "head": (WIDTH, VOCABULARY)}
    weights |= {f"w{name}{i}": shape for i in range(blocks) for name, shape in shapes.items()}
    random = np.random.default_rng(0)
    with (folder / "model.onnx_data").open("wb") as file:
        for name, shape in weights.items():
            weight = model.graph.initializer.add(name=name, data_type=1, dims=shape)
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="model.onnx_data")
            weight.external_data.add(key="offset", value=str(file.tell()))
            spread = 2 if name == "table" else 2 / shape[0] ** 0.5
            file.write((random.random(shape, np.float32) - 0.5) * spread)
    (folder / "model.onnx").write_bytes(model.SerializeToString())

    words = {f"w{i}": i for i in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"architectures": ["LlamaForCausalLM"]}))
    (folder / "text.txt").write_text(" ".join(random.choice(list(words), 16 * 128)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--blocks", type=int, default=16, help="of 453 MB each")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own: a child's peak memory starts from its parent's.
        generator = multiprocessing.Process(target=generate, args=[folder, args.blocks])
        generator.start()
        generator.join()
        words: list[str | Path] = [
            "quantize",
            folder,
            "--to",
            "int4",
            "--data",
            folder / "text.txt",
        ]
        usage = run_to_end([args.program, *words, "-o", folder / "out"], folder / "log.txt")
        weights = (folder / "model.onnx_data").stat().st_size / 1e6
        print(
            f"{weights:.0f} MB of weights: {usage.megabytes:.0f} MB, {usage.cpu_seconds:.0f} CPU s"
        )


if __name__ == "__main__":
    main()
