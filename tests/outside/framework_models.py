"""Writes tiny sources for `convert`, and what PyTorch gives for them: FOLDER NAME...

This runs in the converters' environment that has torch.
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch


class Pooler(torch.nn.Module):
    """Its inputs have one shape, and it divides by the length of an axis."""

    def __init__(self):
        super().__init__()
        self.hidden, self.head = torch.nn.Linear(6, 16), torch.nn.Linear(16, 5)

    def forward(self, words, context):
        hidden = torch.relu(self.hidden(words - 2 * context))
        return torch.softmax(self.head(hidden.sum(1) / words.shape[1]), -1)


def keep_results(folder, name, feed, output):
    np.savez(folder / f"{name}.npz", **{k: v.numpy() for k, v in feed.items()})
    np.save(folder / f"{name}.npy", output.detach().numpy())


def pooler(folder):
    model, axes = Pooler().eval(), {0: torch.export.Dim("b"), 1: torch.export.Dim("t", max=200)}
    example = (torch.randn(2, 8, 6), torch.randn(2, 8, 6))
    program = torch.export.export(model, example, dynamic_shapes=[axes, axes])
    torch.export.save(program, folder / "pooler.pt2")
    feed = {"words": torch.randn(4, 21, 6), "context": torch.randn(4, 21, 6)}
    keep_results(folder, "pooler", feed, model(**feed))


def generators(folder):
    import exporters

    for name in ("llama", "whisper", "t5"):
        exporters.save_pretrained(folder / name, name)
    feed = {"input_ids": torch.tensor([[5, 40, 77, 300]])}
    model = exporters.made("llama", exporters.hf.AutoModelForCausalLM)
    keep_results(folder, "llama", feed, model(**feed).logits)


def bert(folder):
    import exporters

    (folder / "bert").mkdir()
    exporters.tiny.save_configs(folder / "bert")
    (folder / "bert/generation_config.json").unlink(missing_ok=True)
    model = exporters.made("bert", exporters.hf.AutoModelForSequenceClassification)
    model.save_pretrained(folder / "bert", max_shard_size="300KB")


def timm_model(folder):
    import timm
    from timm.models._hub import save_for_hf

    model = timm.create_model("test_resnet", num_classes=7).eval()
    save_for_hf(model, folder / "timm", safe_serialization=True)
    feed = {"pixel_values": torch.randn(3, *model.pretrained_cfg["input_size"])}
    keep_results(folder, "timm", feed, model(*feed.values()))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def torchvision_weights(folder):
    """Under real names in torchvision's cache: in both of torch's formats, and a trap."""
    from torchvision import models

    cache = folder / "torch/hub/checkpoints"
    cache.mkdir(parents=True)

    def place(name):
        return cache / models.get_model_weights(name).DEFAULT.url.rpartition("/")[2]

    for name, is_zip in (("squeezenet1_1", False), ("shufflenet_v2_x0_5", True)):
        model, feed = models.get_model(name), {"pixel_values": torch.randn(3, 3, 224, 224)}
        for _ in range(30 if is_zip else 0):  # So that its norms have real statistics.
            model(torch.randn(2, 3, 64, 64))
        torch.save(model.eval().state_dict(), place(name), _use_new_zipfile_serialization=is_zip)
        keep_results(folder, name, feed, model(*feed.values()))
    torch.save({"weight": Trap()}, place("squeezenet1_0"))


if __name__ == "__main__":
    torch.set_num_threads(1)
    for maker in sys.argv[2:]:
        torch.manual_seed(0)
        globals()[maker](Path(sys.argv[1]))
