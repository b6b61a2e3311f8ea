"""A small model for each kind of layer, with samples for it."""

import numpy as np
from judge import make, normal, samples, weight


def oldest(graph, **constants):
    """In the oldest opset and IR version that onnxtune writes."""
    model = make(graph, 13, **constants)
    model.ir_version = 7
    return model


def convolutions():
    graph = """(float[1, 3, 8, 8] x) => (float[1, 16] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  r = Relu(a)
        d = Conv<group = 16>(r, w2, b2)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(d)
        c = Conv(p, w3)  f = Flatten(c)  y = Gemm<transB = 1>(f, w4, b4) }"""
    weights = [weight(16, 3, 3, 3), weight(16, 1, 3, 3), weight(8, 16, 1, 1), weight(16, 72)]
    constants = {f"w{i}": value for i, value in enumerate(weights, 1)}
    constants |= {f"b{i}": normal(16, seed=i, scale=0.2) for i in (1, 2, 4)}
    return oldest(graph, **constants), samples(1, 3, 8, 8, count=20)


def products():
    """Two of its nodes share a weight, and two share an input."""
    graph = """(float[4, 64] x) => (float[4, 64] y) {
        g = Gemm(x, w1, b)  r = Relu(g)  m = MatMul(r, w2)  k = MatMul(r, w3)
        s = Add(m, k)  y = MatMul(s, w2) }"""
    weights = {f"w{i}": weight(64, 64, seed=i) for i in (1, 2, 3)}
    return oldest(graph, b=normal(64, scale=0.2), **weights), samples(4, 64, count=20)


def recurrence():
    graph = """(float[5, 1, 32] x) => (float[5, 1, 1, 24] y) {
        y = LSTM<hidden_size = 24>(x, w, r) }"""
    model = oldest(graph, w=normal(1, 96, 32, scale=0.15), r=normal(1, 96, 24, scale=0.15))
    return model, samples(5, 1, 32, count=20)


def embedding():
    graph = "(int64[1, 6] x) => (float[1, 6, 16] y) { e = Gather(table, x)  y = MatMul(e, w) }"
    rng = np.random.default_rng(0)
    feeds = [{"x": rng.integers(0, 50, (1, 6))} for _ in range(20)]
    return oldest(graph, table=normal(50, 32), w=weight(32, 16)), feeds


LAYER_MODELS = [convolutions, products, recurrence, embedding]
