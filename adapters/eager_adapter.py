"""PyTorch without any trace, for `convert`: a module behind the names of a graph made from it."""

from typing import Any

import torch
from interface import Array, Engine, Package, Session
from torch.utils._pytree import tree_leaves
from torch_adapter import to_array
from torch_sources import Source, load_source

CACHE = "past_key_values"


def cache_of(feed: dict[str, Any], part: str) -> Any:
    from transformers import DynamicCache

    cache, layer = DynamicCache(), 0
    while (key := feed.get(f"{CACHE}.{layer}.{part}key")) is not None and key.shape[2] > 0:
        cache.update(key, feed[f"{CACHE}.{layer}.{part}value"], layer)
        layer += 1
    return cache


def presents_of(cache: Any, part: str) -> dict[str, Any]:
    return {
        f"present.{layer}.{part}{name}": cache[layer][place]
        for layer in range(len(cache))
        for place, name in enumerate(("key", "value"))
    }


def run_decoder(model: Any, feed: dict[str, Any]) -> dict[str, Any]:
    from transformers import EncoderDecoderCache
    from transformers.modeling_outputs import BaseModelOutput

    cache = EncoderDecoderCache(cache_of(feed, "decoder."), cache_of(feed, "encoder."))
    masks = {
        "attention_mask": feed.get("encoder_attention_mask"),
        "decoder_attention_mask": feed.get("decoder_attention_mask"),
    }
    results = model(
        encoder_outputs=BaseModelOutput(feed["encoder_hidden_states"]),
        decoder_input_ids=feed["input_ids"],
        past_key_values=cache,
        use_cache=True,
        **{name: mask for name, mask in masks.items() if mask is not None},
    )
    own = presents_of(cache.self_attention_cache, "decoder.")
    return dict(results) | own | presents_of(cache.cross_attention_cache, "encoder.")


def run_transformers(model: Any, graph: str, feed: dict[str, Any]) -> dict[str, Any]:
    if graph.startswith("encoder"):
        return dict(model.get_encoder()(**feed))
    if graph.startswith("decoder"):
        return run_decoder(model, feed)
    plain = {name: value for name, value in feed.items() if not name.startswith(CACHE)}
    if len(plain) == len(feed):
        return dict(model(**feed))
    results = model(**plain, past_key_values=cache_of(feed, ""), use_cache=True)
    return dict(results) | presents_of(results.past_key_values, "")


class Module(Session):
    def __init__(self, source: Source, package: Package) -> None:
        self.source, self.package = source, package

    def set_inputs(self, feed: list[Array]) -> None:
        torch.set_num_threads(self.package.threads)
        names = (value["name"] for value in self.package.inputs)
        self.feed = dict(zip(names, map(torch.tensor, feed), strict=True))

    def invoke(self) -> None:
        with torch.no_grad():
            if self.source.image:
                self.results = tree_leaves(self.source.module(*self.feed.values()))
                return
            found = run_transformers(self.source.module, self.package.path.name, self.feed)
            self.results = [found[value["name"]] for value in self.package.outputs]

    def outputs(self) -> list[Array]:
        return [to_array(result) for result in self.results]


class Adapter(Engine):
    """A package is only a graph's name and signature."""

    title = "PyTorch"
    version = str(torch.__version__)

    def __init__(self, kind: str, source: str) -> None:
        self.kind, self.name = kind, source
        self.source: Source | None = None

    def load(self, package: Package) -> Session:
        self.source = self.source or load_source(self.kind, self.name, attention="eager")
        return Module(self.source, package)
