"""Tiny random transformers, as the real exporters write them, and the real loaders.

This runs in the environment of `make build/converters/torch/.ready`, which has torch.
"""

import json
import sys
from pathlib import Path

import language_models as tiny
import torch
import transformers as hf

SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {"vocab_size": tiny.VOCABULARY, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
LLAMA = SIZES | TEXT | {"intermediate_size": 128, "num_key_value_heads": 2}
LLAMA |= {"tie_word_embeddings": True, "max_position_embeddings": 64}
IMAGE = SIZES | {"image_size": 32, "patch_size": 8}
WHISPER = {"d_model": 64, "encoder_layers": 2, "decoder_layers": 1, "max_target_positions": 24}
WHISPER |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "decoder_start_token_id": 0}
WHISPER |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "begin_suppress_tokens": None}
T5 = {"d_model": 64, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 4}
CONFIGS = {
    "bert": hf.BertConfig(intermediate_size=128, **SIZES, **TEXT),
    "distilbert": hf.DistilBertConfig(dim=64, n_layers=2, n_heads=4, hidden_dim=128, **TEXT),
    "vit": hf.ViTConfig(intermediate_size=128, **IMAGE),
    "dinov2": hf.Dinov2Config(**IMAGE),
    "gpt2": hf.GPT2Config(n_embd=64, n_layer=2, n_head=4, n_positions=64, **TEXT),
    "llama": hf.LlamaConfig(**LLAMA),
    "qwen3": hf.Qwen3Config(head_dim=16, **LLAMA),
    "whisper": hf.WhisperConfig(**WHISPER, **TEXT),
    "t5": hf.T5Config(decoder_start_token_id=2, **T5, **TEXT),
}
GENERATORS = {
    "whisper": (hf.AutoModelForSpeechSeq2Seq, "automatic-speech-recognition-with-past"),
    "t5": (hf.AutoModelForSeq2SeqLM, "text2text-generation-with-past"),
} | dict.fromkeys(
    ["gpt2", "llama", "qwen3"], (hf.AutoModelForCausalLM, "text-generation-with-past")
)


def made(name, kind=hf.AutoModel, **options):
    """The usual first weights are too small for attention to matter."""
    torch.manual_seed(0)
    model = kind.from_config(CONFIGS[name], **options).eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model


class States(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names
        model.config.use_cache = False

    def forward(self, first, second=None):
        return self.model(**dict(zip(self.names, (first, second), strict=False)))[0]


def export_graph(path, name, attention, dynamo):
    if name in ("vit", "dinov2"):
        feed, axes = {"pixel_values": torch.randn(2, 3, 32, 32)}, {0: "batch"}
    else:
        mask = torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
        feed, axes = {"input_ids": 5 * mask, "attention_mask": mask}, {0: "batch", 1: "tokens"}
    torch.onnx.export(
        States(made(name, attn_implementation=attention), list(feed)).eval(),
        tuple(feed.values()),
        path,
        input_names=list(feed),
        dynamo=dynamo,
        **(
            {"dynamic_shapes": [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in feed]}
            if dynamo
            else {"dynamic_axes": dict.fromkeys(feed, axes), "opset_version": 14}
        ),
    )


def save_pretrained(folder, name):
    folder.mkdir()
    tiny.save_configs(folder)
    hf.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json")).save_pretrained(
        folder
    )
    made(name, GENERATORS[name][0]).save_pretrained(folder)
    if name == "whisper":
        hf.WhisperFeatureExtractor().save_pretrained(folder)


def export(root, cases):
    from onnxruntime_genai.models.builder import create_model
    from optimum.exporters.onnx import main_export

    for case in cases:
        name, exporter, *attention = case.split("-")
        source = root / f"{case}.torch"
        if attention:
            export_graph(root / f"{case}.onnx", name, attention[0], exporter == "dynamo")
            continue
        save_pretrained(source, name)
        if exporter == "optimum":
            main_export(str(source), root / case, GENERATORS[name][1], do_validation=False)
        else:
            create_model(None, str(source), str(root / case), "fp32", "cpu", str(source))


def generate_with_genai(folder):
    import onnxruntime_genai as genai

    model = genai.Model(folder)
    settings = genai.GeneratorParams(model)
    settings.set_search_options(max_length=10)
    generator = genai.Generator(model, settings)
    generator.append_tokens([5, 40, 77, 300])
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()


def generate_with_optimum(folder):
    """For a batch, which for text is padded on the left."""
    from optimum import onnxruntime as loaders

    feed = {
        "input_ids": torch.tensor([[5, 40, 77, 300], [2, 2, 41, 99]]),
        "attention_mask": torch.tensor([[1, 1, 1, 1], [0, 0, 1, 1]]),
    }
    loader = loaders.ORTModelForSeq2SeqLM if "t5" in folder else loaders.ORTModelForCausalLM
    if "whisper" in folder:
        torch.manual_seed(0)
        loader, feed = (
            loaders.ORTModelForSpeechSeq2Seq,
            {"input_features": torch.randn(2, 80, 3000)},
        )
    return loader.from_pretrained(folder).generate(**feed, max_new_tokens=4).flatten().tolist()


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1] == "export":
        export(Path(sys.argv[2]), sys.argv[3:])
    else:
        generators = {True: generate_with_genai, False: generate_with_optimum}
        tokens = {folder: generators["genai" in folder](folder) for folder in sys.argv[2:]}
        Path("generated.json").write_text(json.dumps(tokens))
