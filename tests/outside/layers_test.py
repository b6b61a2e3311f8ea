"""`diff --layers` and `--reduce`, on faults of real quantizers and engines."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from diff_test import FEEDS, PAIR, noisy, save_pair
from judge import EXAMPLE, SHARED, dense, make, normal, operators, run, samples, sqnr, weight
from onnxruntime import quantization
from PIL import Image
from scramble import scramble

UNFUSED_FIRST = ["--engine", "ort:opt=none", "--engine", "ort"]
CPU_FLAGS = Path("/proc/cpuinfo").read_text()


def quantize_with_ort(source, target, feeds, **options):
    class Reader(quantization.CalibrationDataReader):
        rest = iter(feeds)

        def get_next(self):
            return next(self.rest, None)

    uint8 = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, target, Reader(), per_channel=True, activation_type=uint8, **options
    )


def fashion_feeds():
    with np.load(EXAMPLE / "samples.npz") as arrays:
        pixels = max(arrays.values(), key=np.size)[:12].reshape(12, 1, 1, 28, 28)
    return [{"image": image.astype(np.float32) / 255} for image in pixels]


def shows_the_fault(tool, found):
    return tool.run(*shlex.split(found["reduced"]["command"])[1:]).returncode == 1


def test_the_figures_of_a_layer_are_what_numpy_gives(tool):
    save_pair(tool, dense(), noisy(dense()))
    found = tool.diff(*PAIR, "--layers")
    first, _, last = found["layers"]
    w, other = (onnx.numpy_helper.to_array(onnx.load(p).graph.initializer[0]) for p in PAIR)
    gaps = np.abs(np.concatenate([feed["x"] for feed in FEEDS]) @ (other - w))
    weights = np.concatenate([np.abs(other - w).ravel(), np.zeros(96)])  # The bias is the same.
    for key, figure in [("mean", np.mean), ("deviation", np.std), ("max", np.max)]:
        assert first["activations"][key] == pytest.approx(figure(gaps), rel=1e-4)
        assert first["per_sample"][key] == pytest.approx(figure(gaps, axis=1), rel=1e-3)
        assert first["weights"][key] == pytest.approx(figure(weights), rel=1e-4)
    assert (last["own"]["max"], last["weights"]["max"]) == (0, 0)
    assert last["activations"]["sqnr_db"] == pytest.approx(sqnr(*(run(p, FEEDS) for p in PAIR)))

    agrees = np.array([sample["agrees"] for sample in found["layer_samples"]])
    a, b = gaps.mean(axis=1)[agrees], gaps.mean(axis=1)[~agrees]
    pooled = np.sqrt((a.var() * len(a) + b.var() * len(b)) / (len(gaps) - 2))
    assert first["contrast"] == pytest.approx((b.mean() - a.mean()) / pooled, rel=1e-3)
    ranked = [found["layers"][i]["contrast"] for i in found["contrast_ranking"]]
    assert len(ranked) == 3 and ranked == sorted(ranked, reverse=True)
    few = tool.diff(*PAIR, "--layers", "--layer-samples", 4)["layer_samples"]
    assert len(few) == 4 and {sample["agrees"] for sample in few} == {True, False}


def test_mutants_are_found_though_every_name_differs(tool):
    tool.save(onnx.load(EXAMPLE / "model.onnx"), fashion_feeds()[:4])
    record = tool.json("mutate", "model.onnx", "--count", 12, "--data", "data", "-o", "out")
    changing = [mutant for mutant in record["mutants"] if mutant["runs"][0]["changes_output"]]
    assert len(changing) >= 10
    for mutant in changing:
        scramble(f"out/{mutant['file']}", "other.onnx")
        assert tool.diff(*PAIR, "--layers")["first_divergence"]["node"] == mutant["node"], mutant
    scramble("model.onnx", "other.onnx")
    found = tool.diff(*PAIR, "--layers", "--engine", "ort", "--engine", "openvino")
    assert (found["first_divergence"], len(found["layers"])) == (None, 24)


def test_a_quantized_model_is_blamed_only_where_it_is_damaged(tool):
    feeds = fashion_feeds()
    tool.save(onnx.load(EXAMPLE / "model.onnx"), feeds)
    convs = [node.name for node in onnx.load("model.onnx").graph.node if node.op_type == "Conv"]
    for form in ("int8", "int8-dynamic", "fp16", "w8"):
        tool.json("quantize", "model.onnx", "--to", form, "--data", "data", "-o", f"{form}.onnx")
        scramble(f"{form}.onnx", "other.onnx")
        found = tool.diff(*PAIR, "--layers")
        assert found["first_divergence"] is None, form
        assert [layer["name"] for layer in found["layers"] if layer["op"] == "Conv"] == convs
        assert min(layer["own"]["sqnr_db"] for layer in found["layers"]) > 20, form

    for layout in quantization.QuantFormat:
        quantize_with_ort("model.onnx", "other.onnx", feeds, reduce_range=True, quant_format=layout)
        assert tool.diff(*PAIR, "--layers")["first_divergence"] is None
        model = onnx.load("other.onnx")
        kernels = [t for t in model.graph.initializer if len(t.dims) == 4]
        shifted = np.roll(onnx.numpy_helper.to_array(kernels[3]), 1, axis=1)
        kernels[3].CopyFrom(onnx.numpy_helper.from_array(shifted, kernels[3].name))
        onnx.save(model, "other.onnx")
        found = tool.diff(*PAIR, "--layers")
        assert found["first_divergence"]["node"] == convs[3]
        assert found["layers"][found["first_divergence"]["layer"]]["weights"]["sqnr_db"] < 5

    quantize_with_ort("model.onnx", "other.onnx", feeds, nodes_to_quantize=[convs[2]])
    assert tool.diff(*PAIR, "--layers")["first_divergence"]["node"] == convs[2]


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not beside the checkout")
@pytest.mark.skipif(
    "vnni" in CPU_FLAGS or "avx2" not in CPU_FLAGS, reason="it needs a CPU that saturates"
)
def test_saturation_is_reduced_to_one_convolution(tool):
    feeds = []
    for path in sorted((SHARED / "imagenet-val/data").iterdir())[:4]:
        pixels = np.asarray(Image.open(path).convert("RGB"), np.float32)[..., ::-1]
        feeds.append(
            {"input": np.float32(pixels - [104, 117, 123]).transpose(2, 0, 1)[None].copy()}
        )
    quantize_with_ort(SHARED / "models/squeezenet1_1.onnx", "other.onnx", feeds)
    tool.save(onnx.load("other.onnx"), feeds)
    found = tool.diff("model.onnx", *UNFUSED_FIRST, "--reduce", "-o", "out")
    assert found["first_divergence"]["node"] == "conv1"
    expected = {"Conv": 1, "QuantizeLinear": 2, "DequantizeLinear": 4}
    assert operators("out/reduced-1/model.onnx") == expected
    onnx.checker.check_model("out/reduced-1/model.onnx", full_check=True)
    assert shows_the_fault(tool, found)
    tool.json(
        "run",
        "out/reduced-1/model.onnx",
        *UNFUSED_FIRST[:2],
        "--load-ref",
        "out/reduced-1",
        "--verify",
        "ref",
    )

    quantize_with_ort(SHARED / "models/squeezenet1_1.onnx", "model.onnx", feeds, reduce_range=True)
    assert tool.diff("model.onnx", *UNFUSED_FIRST, "--layers")["first_divergence"] is None


def test_a_fault_of_fusion_is_found_by_bisection(tool):
    graph = """(float[1, 4, 64] x) => (float[1, 4, 64] y) {
        a = Tanh(x)  m = MatMul(a, w)  h = Add(m, b)
        d = Div(h, root)  e = Erf(d)  p = Add(e, one)  q = Mul(h, p)  g = Mul(q, half)
        n = MatMul(g, w)  y = Tanh(n) }"""
    numbers = {"root": 2**0.5, "one": 1, "half": 0.5}
    scalars = {name: np.array(value, np.float32) for name, value in numbers.items()}
    tool.save(make(graph, w=weight(64, 64), b=normal(64), **scalars), samples(1, 4, 64, count=3))
    rough = "ort:config.optimization.enable_gelu_approximation=1"
    found = tool.diff("model.onnx", "--engine", "ort", "--engine", rough, "--reduce", "-o", "out")
    assert max(layer["own"]["max"] for layer in found["layers"]) == 0
    blame = found["first_divergence"]
    assert (blame["node"], blame["method"], blame["nodes"]) == ("g", "bisection", list("depqg"))
    assert "hides the difference" in found["layer_notes"][0]
    assert shows_the_fault(tool, found)


def test_another_shape_is_a_fault_at_its_node(tool):
    graph = """(float[1, 2, 8, 8] x) => (float[1, 2, 1, 1] y) {{
        a = Conv(x, w)  p = MaxPool<kernel_shape = [2, 2], strides = [{0}, {0}]>(a)
        r = Tanh(p)  y = GlobalAveragePool(r) }}"""
    models = [make(graph.format(stride), w=weight(2, 2, 3, 3)) for stride in (2, 1)]
    save_pair(tool, *models, samples(1, 2, 8, 8, count=2))
    found = tool.diff(*PAIR, "--reduce", "-o", "out")
    assert [layer["name"] for layer in found["layers"] if layer["at_fault"]] == ["p"]
    assert "strides" in found["first_divergence"]["cause"]
    assert operators("out/reduced-1/reference.onnx") == {"MaxPool": 1}
    assert shows_the_fault(tool, found)


def test_swapped_branches_are_a_fault_where_they_join(tool):
    graph = """(float[1, 4, 6, 6] x) => (float[1, 8, 6, 6] y) {{
        a = Conv(x, u)  ra = Relu(a)  b = Conv(ra, v)  rb = Relu(b)  c = Conv(ra, w)  rc = Relu(c)
        j = Concat<axis = 1>({})  y = Conv(j, last) }}"""
    weights = {name: weight(4, 4, 1, 1, seed=i) for i, name in enumerate("uvw")}
    models = [
        make(graph.format(p), last=weight(8, 8, 1, 1), **weights) for p in ("rb, rc", "rc, rb")
    ]
    feeds = samples(1, 4, 6, 6, count=4)
    save_pair(tool, *models, feeds)
    quantize_with_ort("other.onnx", "other.onnx", feeds, reduce_range=True)
    assert tool.diff(*PAIR, "--layers")["first_divergence"]["node"] == "j"


def test_swapped_inputs_and_functions_are_named_as_the_model_has_them(tool):
    text = """<ir_version: 8, opset_import: ["": 17, "my": 1]>
        test (float[1, 8] a, float[1, 8] b) => (float[1, 8] y) {{
            [sub] s = Sub({}) [call] y = my.F(s) }}
        <domain: "my", opset_import: ["": 17]> F (p) => (r) {{ q = Neg(p)  r = {}(q) }}"""
    models = [
        onnx.parser.parse_model(text.format(*p))
        for p in [("a, b", "Tanh"), ("b, a", "Tanh"), ("a, b", "Erf")]
    ]
    save_pair(tool, *models[:2], [{"a": normal(1, 8), "b": normal(1, 8, seed=1)}])
    found = tool.diff(*PAIR, "--layers")["first_divergence"]
    assert found["node"] == "sub" and "another order" in found["cause"]
    onnx.save(models[2], "other.onnx")
    found = tool.diff(*PAIR, "--layers")["first_divergence"]
    assert (found["node"], found["op"]) == ("call", "Tanh")


def test_layer_sqnr_replaces_the_rules(tool):
    save_pair(tool, dense(), noisy(dense(), 0.01))
    assert tool.diff(*PAIR, "--layers", "--layer-sqnr", 50)["first_divergence"]["node"] == "h"
    assert tool.diff(*PAIR, "--layers", "--layer-sqnr", 30)["first_divergence"] is None


def test_pairs_of_samples_rank_the_layers_where_they_differ_most(tool, page):
    def chain():
        steps = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(12))
        graph = f"(float[1, 64] x) => (float[1, 64] h12) {{ h0 = Neg(x) {steps} }}"
        return make(graph, **{f"w{i}": weight(64, 64, seed=i) for i in range(12)})

    def activations(model):
        values = [-np.concatenate([feed["x"] for feed in FEEDS])]
        for tensor in model.graph.initializer:
            values.append(values[-1] @ onnx.numpy_helper.to_array(tensor))
        return np.array(values)

    models = chain(), noisy(chain(), 0.6)
    models[0].graph.node[-1].name = "=<b>"
    save_pair(tool, *models)
    found = tool.diff(*PAIR, "--layers", "-o", "out")
    means = np.abs(activations(models[0]) - activations(models[1])).mean(axis=2)
    watched, pairs = found["layer_samples"], found["sample_pairs"]
    assert len(watched) == len(FEEDS) and len(found["disagreements"]) > 5 and len(pairs) == 25
    worst = [sample["name"] for sample in found["disagreements"][:5]]
    assert [watched[pair["disagreeing"]]["name"] for pair in pairs[::5]] == worst
    for pair in pairs:
        assert watched[pair["agreeing"]]["agrees"]
        gaps = means[:, pair["disagreeing"]] - means[:, pair["agreeing"]]
        widest = np.argsort(-np.abs(gaps))[:10]
        assert [entry["layer"] for entry in pair["layers"]] == list(widest)
        assert [entry["gap"] for entry in pair["layers"]] == pytest.approx(gaps[widest], rel=2e-3)

    with Path("out/report/diff-1-sample-pairs.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 250 and "'=<b>" in {row["layer"] for row in rows}
    page.goto(Path("out/report.html").resolve().as_uri())
    assert page.locator(".thread").count() == len(FEEDS)
    assert page.locator(".pick .thread").count() == len(found["disagreements"])
    assert page.locator(".one-chart .accumulated circle title").count() == 12
    assert page.locator(".pairs tbody tr").count() == 25
    assert page.locator(".pairs td[title='=<b>']").count() > 0
    assert "In 25 pairs" in tool.run("diff", *PAIR, "--data", "data", "--layers").stdout

    record = json.loads(Path("out/diff.json").read_text())
    record["comparisons"][0]["sample_pairs"][0]["agreeing"] = len(FEEDS)
    Path("out/diff.json").write_text(json.dumps(record))
    assert "diff.json" in tool.error("report", "out")
    assert tool.diff(*PAIR, "--layers", "--layer-samples", 1)["sample_pairs"] == []
