"""llama.cpp's Q4_K_M with an importance matrix, for optimum's export of a Llama with a tied table.

Its weights are put back in the float graph, to be judged as every other model is. That spares it
the error of rounding activations.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
from cases import ROOT
from numpy.typing import NDArray

PROGRAMS = ROOT / "build/llama/bin"
BLOCK_NAMES = {
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
}
OTHER_NAMES = {"embed_tokens": "token_embd", "norm": "output_norm"}


def named_weights(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    constants = {one.name: one for one in model.graph.initializer}
    found = {}
    for node in model.graph.node:
        path = node.name.split("/") if "/" in node.name else ["", ""]
        for weight in (constants[name] for name in node.input if name in constants):
            if path[-2] in BLOCK_NAMES:
                found[f"blk.{path[2].split('.')[1]}.{BLOCK_NAMES[path[-2]]}.weight"] = weight
            elif path[-2] in OTHER_NAMES:
                found[f"{OTHER_NAMES[path[-2]]}.weight"] = weight
    return found


def row_order(name: str, rows: int, head: int) -> NDArray[np.int64]:
    """llama.cpp rotates neighbouring pairs, where transformers rotates a head's halves."""
    order = np.arange(rows)
    turns = ".attn_q." in name or ".attn_k." in name
    return order.reshape(-1, 2, head // 2).swapaxes(1, 2).flatten() if turns else order


def write_gguf(path: Path, folder: Path, weights: dict[str, Any], config: dict[str, Any]) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    pieces = json.loads((folder / "tokenizer.json").read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(pieces["vocab"], key=pieces["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in pieces["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    for name, weight in weights.items():
        values = onnx.numpy_helper.to_array(weight)
        values = values.T if name.startswith("blk") else values
        writer.add_tensor(name, values[row_order(name, len(values), config["head_dim"])])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, target: Path, text: Path) -> None:
    """Leaves the GGUF file beside `target`."""
    model, config = onnx.load(source), json.loads(source.with_name("config.json").read_text())
    weights = named_weights(model)
    exact, matrix, packed = (target.with_name(f"{name}.gguf") for name in ("f32", "imatrix", "q4"))
    write_gguf(exact, source.parent, weights, config)
    measure = ["-m", exact, "-f", text, "-o", matrix, "--chunks", "32", "-t", "1"]
    subprocess.run([PROGRAMS / "llama-imatrix", *map(str, measure)], check=True)
    pack = ["--imatrix", matrix, exact, packed, "Q4_K_M", "1"]
    subprocess.run([PROGRAMS / "llama-quantize", *map(str, pack)], check=True)
    exact.unlink()
    for tensor in gguf.GGUFReader(packed).tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        values = values[row_order(tensor.name, len(values), config["head_dim"]).argsort()]
        values = values.T if tensor.name.startswith("blk") else values
        weights[tensor.name].raw_data = values.tobytes()
    onnx.save(model, target)


def weight_bytes(folder: Path) -> int:
    """Without the tokenizer, which a GGUF file holds too."""
    return sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(folder / "q4.gguf").tensors)
