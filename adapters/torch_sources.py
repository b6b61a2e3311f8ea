"""Builds the PyTorch module of a checkpoint, or of a torchvision name, in float32.

Only code that is installed runs, and weights come from safetensors or through state_dict.py.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from interface import BadOption
from state_dict import read_state_dict

# onnxtune has fetched all that a checkpoint may use.
os.environ["HF_HUB_OFFLINE"] = "1"


@dataclass
class Source:
    module: Any
    image: list[int] | None = None  # Channels, height and width; None for a transformers model.
    config: dict[str, Any] = field(default_factory=dict)  # For a source that has no config.json.

    def save_config(self, folder: Path) -> None:
        if self.config:
            (folder / "config.json").write_text(json.dumps(self.config, indent=2))


def load_transformers(folder: Path, attention: str) -> Any:
    import transformers

    stated = json.loads((folder / "config.json").read_bytes())
    if stated.get("model_type") not in transformers.CONFIG_MAPPING:
        cause = "needs the repository's own code, which is never run"
        if "auto_map" not in stated:
            cause = f"is not known to transformers {transformers.__version__}"
        raise BadOption(f"its model_type, '{stated.get('model_type')}', {cause}")
    if "quantization_config" in stated:
        raise BadOption("is quantized already; name the float checkpoint that it was made from")
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if getattr(config, "use_pretrained_backbone", False):
        config.use_pretrained_backbone = False  # The checkpoint has those weights too.
    name = (config.architectures or ["AutoModel"])[0]
    kind = getattr(transformers, name, None)
    if name != "AutoModel" and not (
        isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    ):
        raise BadOption(f"transformers has no model {name}, and a repository's code is never run")
    model, report = getattr(transformers, name).from_pretrained(
        folder,
        config=config,
        use_safetensors=True,
        trust_remote_code=False,
        torch_dtype=torch.float32,
        attn_implementation=attention or None,
        output_loading_info=True,
    )
    # The weights that it lacks are drawn at random. An unused pooler is often left out.
    missing = sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key)
    if missing and all(key.startswith("pooler.") for key in missing):
        model.pooler = None
    elif missing:
        raise BadOption(f"lacks {len(missing)} of the weights of {name}, such as {missing[0]}")
    return model.eval()


def load_timm(folder: Path) -> Source:
    import timm
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_bytes())
    name, settings = config["architecture"], config.get("pretrained_cfg", config)
    if ":" in name or not timm.is_model(name):
        raise BadOption(f"its architecture, '{name}', is not known to timm {timm.__version__}")
    classes = config.get("num_classes", settings.get("num_classes"))
    # Named here, so that model_args cannot make timm fetch or unpickle anything.
    fixed = {"pretrained": False, "checkpoint_path": "", "pretrained_cfg": settings}
    module = timm.create_model(
        name, **{"num_classes": classes, **config.get("model_args", {}), **fixed}
    )
    module.load_state_dict(load_file(folder / "model.safetensors"))
    return Source(module.eval(), list(settings["input_size"]))


def fetch_state_dict(weights: Any, **_: Any) -> dict[str, torch.Tensor]:
    """Shares torchvision's cache. The file's name ends in the start of its SHA-256."""
    path = Path(torch.hub.get_dir(), "checkpoints", weights.url.rpartition("/")[2])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        digits = torch.hub.HASH_REGEX.search(path.name)
        try:
            torch.hub.download_url_to_file(weights.url, str(path), digits and digits[1], False)
        except OSError as error:
            raise BadOption(f"its weights cannot be downloaded ({error}): {weights.url}") from None
    return read_state_dict(path)


def load_torchvision(address: str) -> Source:
    from torchvision import models

    name, _, choice = address.partition("@")
    if name.lower() not in models.list_models():
        raise BadOption("is none of torchvision's models; torchvision.models.list_models() has all")
    choices = models.get_model_weights(name).__members__
    if (choice.upper() or "DEFAULT") not in choices:
        raise BadOption(f"has no weights '{choice}', only {', '.join(choices)}")
    weights = choices[choice.upper() or "DEFAULT"]
    recipe = weights.transforms()
    if type(recipe).__name__ not in ("ImageClassification", "SemanticSegmentation"):
        raise BadOption("is no classifier or segmenter of images; save it as a .pt2, and give that")
    with mock.patch.object(models.WeightsEnum, "get_state_dict", fetch_state_dict):
        module = models.get_model(name, weights=weights).eval()
    side = getattr(recipe, "crop_size", recipe.resize_size)[0]
    # In timm's words. It rounds the resized side down, and the quarter keeps that exact.
    settings = {
        "input_size": [3, side, side],
        "crop_pct": side / (recipe.resize_size[0] + 0.25),
        "interpolation": recipe.interpolation.value,
        "mean": recipe.mean,
        "std": recipe.std,
    }
    names = dict(enumerate(weights.meta["categories"]))
    config = {"architecture": name, "id2label": names, "pretrained_cfg": settings}
    return Source(module, [3, side, side], config)


def load_source(kind: str, source: str, attention: str = "") -> Source:
    if kind == "torchvision":
        return load_torchvision(source)
    if kind == "timm":
        return load_timm(Path(source))
    return Source(load_transformers(Path(source), attention))
