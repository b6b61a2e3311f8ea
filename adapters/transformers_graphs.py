"""What the inputs and outputs of a graph from a transformers model mean, going by their names."""

from pathlib import Path
from typing import Any

import onnx
from converter import Check, Conversion
from interface import Value

BATCH, TOKENS, PAST = "batch_size", "sequence_length", "past_sequence_length"
ENCODED = "encoder_sequence_length"
MERGED_DECODER = "decoder_model_merged.onnx"


def values_of(infos: Any) -> list[Value]:
    return [
        {
            "name": info.name,
            "type": onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type).name,
            "shape": [
                dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
                for dim in info.type.tensor_type.shape.dim
            ],
        }
        for info in infos
    ]


def source_shape(value: Value, config: Any, tokens: Any, past: Any) -> Any:
    """`tokens` and `past` are each a size or the name of an axis; `past` may be None."""
    name, shape = value["name"], value["shape"]
    if name in ("input_ids", "token_type_ids", "position_ids") and len(shape) == 2:
        return [BATCH, tokens]
    if name in ("attention_mask", "decoder_attention_mask") and len(shape) == 2:
        return [BATCH, f"{past} + {tokens}" if past else tokens]
    if name.startswith("past_key_values") and len(shape) == 4:
        return [BATCH, shape[1], ENCODED if ".encoder." in name and past else past, shape[3]]
    if name == "pixel_values" and len(shape) == 4:
        return [BATCH, getattr(config, "num_channels", 3), *shape[2:]]
    if name == "input_features" and config.model_type == "whisper":
        return [BATCH, config.num_mel_bins, 2 * config.max_source_positions]
    return {
        "input_values": [BATCH, TOKENS],
        "cache_position": [tokens],
        "encoder_attention_mask": [BATCH, ENCODED],
        "encoder_hidden_states": [BATCH, ENCODED, shape[-1] if shape else None],
    }.get(name, shape)


def checks_of(path: Path, config: Any) -> list[Check]:
    graph = onnx.load(path, load_external_data=False).graph
    inputs, outputs = values_of(graph.input), values_of(graph.output)

    def check(tokens: Any, past: Any, given: list[Value], title: str = "") -> Check:
        taken = [one | {"shape": source_shape(one, config, tokens, past)} for one in inputs]
        return Check(path.name, taken, [one | {"shape": None} for one in given], title)

    if path.name != MERGED_DECODER:
        has_cache = any(one["name"].startswith("past_key_values") for one in inputs)
        return [check(TOKENS, PAST if has_cache else None, outputs)]
    # With a cache, it takes one token, and does not give the encoder's keys and values again.
    later = [one for one in outputs if ".encoder." not in one["name"]]
    return [check(TOKENS, 0, outputs, "first step"), check(1, PAST, later, "later steps")]


def image_sides(config: Any) -> list[int]:
    side = getattr(config, "image_size", 224)
    return list(side) if isinstance(side, list | tuple) else [side, side]


def conversion_of(converter: str, folder: Path, model: Any) -> Conversion:
    config = model.config
    height, width = image_sides(
        getattr(config, "vision_config", getattr(config, "encoder", config))
    )
    tokens = 8000 if model.main_input_name == "input_values" else 12
    sizes = {TOKENS: [tokens], PAST: [6], ENCODED: [10], "height": [height], "width": [width]}
    # The encoder comes first, since it is the graph that takes samples.
    graphs = sorted(folder.glob("*.onnx"), reverse=True)
    if graphs[0].name == "model.onnx":
        sizes[PAST].append(0)
    return Conversion(
        converter,
        sizes=sizes,
        vocabulary=getattr(config.get_text_config(), "vocab_size", None) or 0,
        checks=[check for path in graphs for check in checks_of(path, config)],
    )
