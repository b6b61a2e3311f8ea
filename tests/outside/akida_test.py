"""`--target akida2`, against the tables of BrainChip's page on Akida 2.0's capabilities."""

import pytest
from compat_test import reasons
from judge import make, weight

SAME = 'auto_pad = "SAME_UPPER"'


def left_behind(tool, shape, body, **constants):
    tool.save(make(f"(float{list(shape)} x) => (float[?, ?, ?, ?] y) {{ {body} }}", **constants))
    return reasons(tool.json("compat", "model.onnx", "--target", "akida2"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"stride": 3, "side": 384, "filters": 512}, None),
        ({"kernel": 7, "stride": 6, "channels": 1, "pads": 'auto_pad = "VALID"'}, None),
        ({"pads": "pads = [0, 0, 1, 1]"}, None),
        ({"channels": 2, "side": 640, "filters": 768}, None),
        ({"stride": 6}, "strides 6x6"),
        ({"kernel": 4, "stride": 5}, "strides 5x5"),
        ({"kernel": 5, "stride": 6}, "strides 6x6"),
        ({"side": 640}, "input size 640 on axis 2; the target takes 5 to 384"),
        ({"side": 4}, "input size 4"),
        ({"filters": 768}, "768 output channels; the target takes at most 512"),
        ({"kernel": 7, "channels": 8}, "8 input channels; the target takes 1, 3"),
        ({"pads": "pads = [1, 1, 1, 1]"}, None),  # As 5x5, with zeros.
        ({"kernel": 7, "pads": "pads = [3, 3, 3, 3]"}, "pads [3, 3, 3, 3]"),
    ],
)
def test_the_first_layer(tool, change, cause):
    usual = {"channels": 3, "side": 224, "filters": 8, "kernel": 3, "stride": 2, "pads": SAME}
    channels, side, filters, kernel, stride, pads = (usual | change).values()
    body = f"y = Conv<strides = [{stride}, {stride}], {pads}>(x, w)"
    found = left_behind(
        tool, (1, channels, side, side), body, w=weight(filters, channels, kernel, kernel)
    )
    assert cause in found["y"] if cause else found == {}


POOL = "MaxPool<kernel_shape = [2, 2], strides = [{0}, {0}]>"
UP = "ConvTranspose<strides = [2, 2], {}>(a, k3)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Conv<pads = [1, 1, 1, 1]>(a, k3)", ""),
        ("y = Conv(a, k3)", "y"),
        (f"y = {UP.format(SAME)}", ""),
        (f"y = {UP.format('pads = [0, 0, 1, 1]')}", ""),
        (f"y = {UP.format('pads = [0, 0, 0, 0]')}", "y"),
        (f"r = Relu(a)  p = {POOL.format(2)}(r)  y = Conv(p, k1)", ""),
        (f"p = {POOL.format(1)}(a)  y = Conv(p, k1)", "p"),
        (f"c = Conv(a, k1)  p = {POOL.format(1)}(c)  r = Relu(p)  y = Conv(r, k1)", ""),
        (f"c = Conv(a, k1)  p = {POOL.format(2)}(c)  y = Relu(p)", "py"),
        (f"s = Add(a, a)  r = Relu(s)  p = {POOL.format(2)}(r)  y = Conv(p, k1)", "p"),
        ("c = Conv(a, k1)  r = Relu(c)  y = GlobalAveragePool(r)", ""),
        ("y = GlobalAveragePool(a)", "y"),
    ],
)
def test_later_layers(tool, body, expected):
    constants = {"w": weight(8, 3, 3, 3), "k1": weight(8, 8, 1, 1), "k3": weight(8, 8, 3, 3)}
    found = left_behind(tool, (1, 3, 12, 12), f"a = Conv<{SAME}>(x, w)  {body}", **constants)
    assert set(found) == set(expected)
