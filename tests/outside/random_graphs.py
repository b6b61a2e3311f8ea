"""Seeded graphs and targets, for properties that must hold on any."""

import re

import numpy as np
from judge import make, normal, weight

# Each keeps the shape [N, 4, 6, 6]. {a} and {b} are earlier values, and {v} is the new one.
STEPS = [
    *["{v} = Conv({a}, w1_{v}, b_{v})"] * 3,
    *["{v} = Conv<pads = [1, 1, 1, 1]>({a}, w3_{v}, b_{v})"] * 2,
    "{v} = Conv<pads = [2, 2, 2, 2]>({a}, w5_{v})",
    "{v} = Conv<pads = [1, 1, 1, 1], group = 4>({a}, wd_{v})",
    "{v} = Conv({a}, shared)",
    "{v} = ConvTranspose<group = 2>({a}, wt_{v}, b_{v})",
    *["{v} = Relu({a})"] * 3,
    "{v} = Clip({a}, low, high)",
    "{v} = Tanh({a})",
    "{v} = Sigmoid({a})",
    "{v} = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>({a})",
    *["{v} = Add({a}, {b})"] * 2,
    "{v} = Mul({a}, half)",
    "{v}p, {v}q = Split<axis = 1>({a})  {v} = Concat<axis = 1>({v}q, {v}p)",
    "{v}s = Shape({b})  {v} = Reshape({a}, {v}s)",
]
WEIGHTS = {"w1": (4, 4, 1, 1), "w3": (4, 4, 3, 3), "w5": (4, 4, 5, 5), "wd": (4, 1, 3, 3)}
OPERATORS = ["ConvTranspose", "Relu", "Clip", "Tanh", "Sigmoid", "MaxPool", "Add", "Mul"]


def random_graph(rng):
    lines, values = ["v0 = Conv(x, w1_v0)"], ["x", "v0"]
    for index in range(1, rng.integers(4, 14)):
        a, b = values[-1 if rng.random() < 0.8 else -2], rng.choice(values[-4:])
        lines.append(rng.choice(STEPS).format(v=f"v{index}", a=a, b=b))
        values.append(f"v{index}")
    body = "  ".join(lines)
    shape = f"float[{rng.choice(['N', '1'])}, 4, 6, 6]"
    read = set(re.findall(r"(?<!Shape)\((\w+)", body))
    outputs = [v for v in values[1:] if v not in read or rng.random() < 0.1]
    constants = {
        "shared": weight(4, 4, 1, 1),
        "low": np.array(0, np.float32),
        "high": np.array(2, np.float32),
        "half": normal(4, 1, 1, scale=0.1) + 0.5,
    }
    for seed, value in enumerate(values):
        constants[f"b_{value}"] = normal(4, seed=seed, scale=0.1)
        for kind, dims in (WEIGHTS | {"wt": (4, 2, 1, 1)}).items():
            constants[f"{kind}_{value}"] = weight(*dims, seed=seed)
    used = {
        name: value for name, value in constants.items() if f" {name}," in body.replace(")", ",")
    }
    return make(
        f"({shape} x) => ({', '.join(f'{shape} {v}' for v in outputs)}) {{ {body} }}", **used
    )


def random_target(rng):
    def coin(chance=0.5):
        return bool(rng.random() < chance)

    operators = {op: {} for op in [*OPERATORS, "Split", "Concat", "Reshape"] if coin(0.75)}
    operators["Conv"] = {"kernel_shape": [[k, k] for k in (1, 3, 5) if k == 1 or coin(0.7)]}
    if "Relu" in operators and coin():
        operators["Relu"] = {"after": ["Conv"]}
    return {
        "name": "npu",
        "operators": operators,
        "whole_blocks": coin(0.3),
        "formats": ["int8"] if coin(0.8) else ["int8", "w8"],
        "weights": {"bits": int(rng.integers(6, 9)), "signed": coin(0.7), "per_channel": coin()},
        "activations": {"signed": coin(), "symmetric": coin()},
        "input_type": str(rng.choice(["float32", "uint8", "int8"])),
    }
