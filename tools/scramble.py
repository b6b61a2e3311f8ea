"""Write a copy of a model in which every name is random, and the nodes are in another order."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx


def graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def reads(node: Any) -> set[str]:
    names = set(node.input)
    for attribute in node.attribute:
        for body in graphs(attribute.g) if attribute.HasField("g") else ():
            names.update(name for inner in body.node for name in inner.input)
            names.update(value.name for value in body.output)
    return names


def shuffle_nodes(graph: Any, rng: random.Random) -> None:
    """Into a random order in which producers still come first."""
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    made = {name for node in nodes for name in node.output if name}
    waiting = [(reads(node) & made, node) for node in nodes]
    del graph.node[:]
    while waiting:
        ready = [i for i, (needs, _) in enumerate(waiting) if needs.isdisjoint(made)]
        node = waiting.pop(rng.choice(ready))[1]
        made.difference_update(node.output)
        graph.node.append(node)


def scramble(source: Path | str, target: Path | str, seed: int = 0) -> None:
    model, rng = onnx.load(source), random.Random(seed)
    new: dict[str, str] = defaultdict(lambda: f"{rng.getrandbits(48):012x}", {"": ""})
    shuffle_nodes(model.graph, rng)
    for graph in graphs(model.graph):
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = new[value.name]
        for node in graph.node:
            node.name = f"{rng.getrandbits(48):012x}"
            node.input[:] = [new[name] for name in node.input]
            node.output[:] = [new[name] for name in node.output]
    onnx.save(model, target)


if __name__ == "__main__":
    scramble(sys.argv[1], sys.argv[2])
