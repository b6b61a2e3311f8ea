"""The stepwise strategy, several models, config files, and `report`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import ROOT, dense, integer_kernels, make, normal, run, samples, weight
from scipy.stats import weightedtau

SEQTO = ROOT.parent / "shared/seqto-results"
STEPWISE = ["tune", "model.onnx", "--data", "data", "--strategy", "stepwise", "-o", "out"]


def chain():
    """Four layers. The input of the third has one channel that drowns the others."""
    graph = """(float[N, 64] x) => (float[N, 64] y) {
        a = MatMul(x, w1)  p = Tanh(a)  b = MatMul(p, w2)  q = Tanh(b)  loud = Mul(q, gain)
        c = MatMul(loud, w3)  s = Tanh(c)  y = MatMul(s, w4) }"""
    gain = np.where(np.arange(64) == 5, 60, 1).astype(np.float32)
    weights = {f"w{i}": weight(64, 64, seed=i) for i in range(1, 5)}
    weights["w3"][5] = 0
    return make(graph, gain=gain, **weights)


def restored(record):
    return [point["step"]["restored"] for point in record["points"][1:]]


def test_steps_begin_with_the_worst_layer_and_end_at_the_budget(tool):
    tool.save(chain(), samples(4, 64, count=100))
    record = tool.json(*STEPWISE, "--min-sqnr", 24)
    # The input of y inherits the most error, and that of c has the worst local one.
    assert restored(record) == [None, "y", "c"]
    assert [point["formats"]["int8"] for point in record["points"][1:]] == [4, 3, 2]
    assert all(point["latency"]["ratio"] > 0 for point in record["points"][1:])
    assert integer_kernels("out/smallest.onnx") == 2
    assert "'loud'" in record["picks"]["smallest"]["layers"][2]["why_float"]
    assert record["picks"]["smallest"]["layers"][0]["sensitivity"] > 0
    assert ">float<" in Path("out/report/steps-latency.svg").read_text()


@pytest.mark.parametrize("to", ["int8", "int8-dynamic"])
def test_each_step_returns_one_more_layer_until_none_is_left(tool, to):
    tool.save(chain(), samples(4, 64))
    done = tool.run(*STEPWISE, "--formats", to, "--min-sqnr", 90, "--json")
    assert done.returncode == 1 and "--strategy guided" in done.stderr
    points = json.loads(done.stdout)["points"][1:]
    assert [point["formats"][to] for point in points] == [4, 3, 2, 1]
    assert Path("out/report/steps-error.svg").is_file()


def test_dissimilarity_is_scipys(tool):
    def top(scores):
        return np.argsort(-scores[0][0], kind="stable")[:5]

    tool.save(dense(), samples(1, 64))
    feeds = [{"x": normal(1, 64, seed=1000 + i)} for i in range(60)]
    np.save("held.npy", np.concatenate([feed["x"] for feed in feeds]))
    record = tool.quantize(dense(), samples(1, 64), "w4", "--holdout-data", "held.npy")
    pairs = zip(run("model.onnx", feeds), run("out.onnx", feeds), strict=True)
    expected = np.mean([50 * (1 - weightedtau(top(a), top(b)).statistic) for a, b in pairs])
    assert expected > 1
    assert record["output"]["fidelity"]["dissimilarity"] == pytest.approx(expected, abs=1e-4)


def test_a_folder_of_models_is_tuned_past_one_that_fails(tool):
    tool.save(dense(), samples(2, 64))
    Path("models").mkdir()
    Path("models/broken.onnx").write_text("no model")
    onnx.save(chain(), "models/model.onnx")
    words = ["--data", "data", "--pick", "smallest", "-o", "out", "--json"]
    done = tool.run("tune", "models", "model.onnx", *words)
    assert done.returncode == 1 and "1 of 3 models failed: broken" in done.stderr
    broken, *others = json.loads(done.stdout)["runs"]
    assert "damaged" in broken["failure"] and broken["run"] is None
    assert len({Path(run["folder"], "smallest.onnx").read_bytes() for run in others}) == 2
    assert "damaged" in Path("out/summary.csv").read_text()

    tool.run("tune", "models", "model.onnx", *words, "--time-limit", "0.0001s")
    assert Path("out/summary.csv").read_text().count("an earlier run is shown") == 2


def test_a_config_holds_any_option_and_the_command_line_wins(tool):
    tool.save(dense(), samples(2, 64))
    Path("settings").mkdir()
    config = """{ // Paths are relative to this file.
        "model": "../model.onnx", "data": "../data", "output": "run", "to": "w16",
        "min_sqnr": 25, "pick": ["smallest", "balanced"], "keep-float": ["h"], "seed": 7,
        "external-data": true, "overwrite": false, "json": true, "labels": null }"""
    Path("settings/c.json").write_text(config, "utf-8-sig")
    done = tool.run("tune", "--config", "settings/c.json", "--seed", 3, "--pick", "smallest")
    record = json.loads(done.stdout)
    assert record["budget"]["min_sqnr"] == 25
    assert (record["options"]["seed"], record["options"]["keep_float"]) == (3, ["h"])
    assert list(record["picks"]) == ["smallest"]
    assert Path("settings/run/smallest.onnx.data").is_file()
    other = json.loads(tool.run("tune", "--config", "settings/c.json", "-o", "both").stdout)
    assert list(other["picks"]) == ["smallest", "balanced"]
    output = tool.json("quantize", "--config", "settings/c.json", "-o", "out.onnx")["output"]
    assert output["formats"] == {"fp32": 1, "w16": 1}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"min-agreemnt": "98%"}', "'min-agreemnt' is not an option"),
        ('{"min-agreement": 0.98}', "needs its % sign"),
        ('{"seed": 1, "seed": 2}', "sets 'seed' twice"),
        ('{"seed": [1, 2]}', "--seed"),
        ('{"overwrite": "perhaps"}', "--overwrite"),
        ('{"budget": {"min-sqnr": 3}}', "'budget' must be"),
        ('{"mean": [1, null, 3]}', "'mean' must be"),
        ('{"format_version": 2}', "upgrade onnxtune"),
        ("seed = 1", "is not valid JSON"),
    ],
)
def test_a_wrong_config_is_named(tool, config, cause):
    Path("c.json").write_text(config)
    line = tool.error("tune", "model.onnx", "--config", "c.json")
    assert line.startswith("error: c.json: ") and cause in line


def test_report_draws_a_run_again_from_run_json_alone(tool):
    tool.save(dense(), samples(2, 64))
    tool.json("tune", "model.onnx", "--data", "data", "-o", "out")
    Path("model.onnx").unlink()
    drawn = {
        path: path.read_bytes() for path in [Path("out/report.html"), *Path("out/report").iterdir()]
    }
    Path("out/report.html").unlink()
    tool.json("report", "out")
    assert {path: path.read_bytes() for path in drawn} == drawn

    tool.json("report", "out/run.json", "--objectives", "size,latency", "-o", "other")
    assert Path("other/report/size-latency.svg").is_file()
    assert not Path("other/report/error-size.svg").exists()
    Path("other/report.html").write_text("mine")
    assert "report.html that is not from a run" in tool.error("report", "out", "-o", "other")


def test_report_replaces_nothing_but_reports(tool):
    tool.save(dense(), samples(2, 64))
    for name in ("a", "b"):
        tool.json(
            "tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", f"runs/{name}"
        )
    assert "holds a run of its own" in tool.error("report", "runs/a", "-o", "runs/b")
    tool.json("report", "runs/a", "-o", "runs/a")
    tool.json("report", "runs")
    tool.json("report", "runs")
    Path("runs/summary.csv").write_text("mine")
    assert "summary.csv that is not from a run" in tool.error("report", "runs")
    assert "summary.csv" in tool.error("tune", ".", "--data", "data", "-o", "runs")
    assert Path("runs/summary.csv").read_text() == "mine"


def test_a_run_with_any_field_missing_is_drawn_or_refused(tool):
    def objects(value):
        if isinstance(value, dict):
            yield value
        if isinstance(value, dict | list):
            for part in list(value.values()) if isinstance(value, dict) else value[-1:]:
                yield from objects(part)

    tool.save(dense(), samples(2, 64))
    record = tool.json(*STEPWISE, "--min-sqnr", 20, "--pick", "smallest")
    statuses = set()
    for part in objects(record):
        for key in list(part):
            value = part.pop(key)
            Path("run.json").write_text(json.dumps(record))
            statuses.add(tool.run("report", "run.json").returncode)
            part[key] = value
    assert statuses == {0, 2}


def test_report_reads_seqtos_files_and_skips_others(tool):
    sizes = {"original": "4 MB", "quantized": ["1 MB", "1536 KB", "1.6 MB", "2 MB", "4 MB"]}
    times = {"original": 2, "quantized": [3, 3, 1, 3, 2]}
    result = {"dissimilarities": [40, 10, 12, 9, 0], "size": sizes, "benchmarks": times}
    Path("results").mkdir()
    Path("results/net.json").write_text(json.dumps(result))
    Path("results/other.json").write_text("{}")
    Path("results/cut.json").write_text(json.dumps(result)[:50])
    record = tool.json("report", "results", "--objectives", "error,size")
    assert [run["top"] for run in record["runs"]] == [[1, 3, 0]]
    assert "cut.json" in record["warnings"][0]
    assert tool.json("report", "results/net.json")["runs"][0]["top"][0] == 2
    assert Path("onnxtune-report/report.html").is_file()
    assert "neither a run.json" in tool.error("report", "results/other.json")


@pytest.mark.skipif(not SEQTO.is_dir(), reason="../shared is not beside the checkout")
def test_the_top_three_are_those_that_seqto_published(tool):
    published = {
        run["all_values"][0][0]: [int(front["Version Index"]) for front in run["fronts"]]
        for run in json.loads((SEQTO / "summary.json").read_text()).values()
    }
    runs = tool.json("report", SEQTO, "--objectives", "error,size")["runs"]
    assert len(runs) == 16
    assert {run["points"][0]["error"]: run["top"] for run in runs} == published
