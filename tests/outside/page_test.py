"""report.html in headless Chromium, and the files beside it."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from conftest import PROGRAM, Tool
from judge import EXAMPLE, dense, run, samples, sqnr

NAME = "=1+1 <img src=x onerror=alert(1)></script>\"'&amp; $(touch made) é"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    words = ["--data", EXAMPLE / "samples.npz", "--preprocess", "unit", "--samples", 600]
    Tool().json("tune", EXAMPLE / "model.onnx", *words, "--min-agreement", "97%", "-o", out)
    return out


def record_in(folder):
    return json.loads(Path(folder, "run.json").read_text())


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def shell(command):
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-c", command], check=True, env=os.environ | {"PATH": path})


def test_the_verdict_comes_first(page, folder):
    page.goto((folder / "report.html").as_uri())
    record, first = record_in(folder), page.locator("main").inner_text().split("The front")[0]
    agreement = record["picks"]["smallest"]["fidelity"]["agreement"]
    for expected in (
        f"{agreement['estimate']:.1%} [{100 * agreement['low']:.1f}",
        "120 to calibrate, 180 to search, 300 held out",
        record["machine"]["cpu"],
        record["command"],
    ):
        assert expected in first


def redrawn(tool, page, record):
    Path("run.json").write_text(json.dumps(record))
    tool.json("report", ".")
    page.goto(Path("report.html").resolve().as_uri())


def with_picks(folder, **picks):
    """The example's run with other picks, each as (point, verdict, size, latency), or None."""
    record = record_in(folder)
    model = record["picks"]["smallest"]
    record["picks"], record["options"]["picks"] = {}, list(picks)
    for name, figures in picks.items():
        record["picks"][name] = {"file": None, "point": None, "verdict": "failed", "trials": []}
        if figures:
            point, verdict, size, ratio = figures
            latency = {
                "ratio": ratio,
                "q1": ratio - 0.02,
                "q3": ratio + 0.02,
                "float_ms": point + 2,
            }
            record["picks"][name] = model | {
                "file": f"{name}.onnx",
                "point": point,
                "verdict": verdict,
                "size_ratio": size,
                "bytes": round(size * record["model"]["bytes"]),
                "latency": latency,
            }
    return record


SMALL, FAST, FLOAT = (
    (1, "certified", 0.15, 1.01),
    (2, "certified", 0.27, 0.5),
    (0, "certified", 0.98, 1),
)
PROVEN = "of the float model, it is certified to keep the budget, on 300 held-out samples"
KEPT = "at 0.15x the size of the float model, it kept the budget on 300 held-out samples, but"
ADVICE = [
    (
        {"smallest": SMALL, "fastest": FAST, "balanced": FAST},
        None,
        f"Take smallest.onnx: at 0.15x the size {PROVEN}; fastest.onnx is faster (0.50x).",
    ),
    (
        {"smallest": FAST, "fastest": FAST},
        None,
        f"Take smallest.onnx: at 0.27x the size and 0.50x the latency {PROVEN}.",
    ),
    (
        {"smallest": (1, "estimated", 0.15, 1), "fastest": FAST},
        None,
        f"Take fastest.onnx: at 0.27x the size and 0.50x the latency {PROVEN}; "
        "smallest.onnx is smaller (0.15x) but not certified.",
    ),
    (
        {"smallest": (1, "estimated", 0.15, 1), "fastest": FLOAT},
        None,
        f"Take smallest.onnx if an estimate will do: {KEPT} not with proof.",
    ),
    (
        {"smallest": (1, "insufficient", 0.15, 1)},
        None,
        f"Take smallest.onnx if an estimate will do: {KEPT} proof takes at least 99.",
    ),
    (
        {"smallest": (1, "certified", 0.15, 1.4), "fastest": None},
        "time_limit",
        "Take smallest.onnx (the search was stopped early): "
        f"at 0.15x the size and 1.40x the latency {PROVEN}.",
    ),
    (
        {"fastest": FLOAT},
        None,
        "Keep the float model: the search found nothing faster that keeps the budget.",
    ),
    (
        {"smallest": None, "fastest": None},
        "interrupt",
        "Keep the float model for now: the search was stopped before it found anything "
        "smaller or faster that keeps the budget.",
    ),
]


@pytest.mark.parametrize(("picks", "stopped", "expected"), ADVICE)
def test_the_page_opens_with_the_file_to_take(tool, page, folder, picks, stopped, expected):
    redrawn(tool, page, with_picks(folder, **picks) | {"stopped": stopped})
    assert page.locator("h1 + p").inner_text() == expected


def test_picks_that_are_one_file_share_a_column(tool, page, folder):
    reserve = (FAST[0], "estimated", *FAST[2:])
    redrawn(tool, page, with_picks(folder, smallest=reserve, fastest=SMALL, balanced=FAST))
    titles = page.locator(".verdicts thead th").all_inner_texts()
    assert titles == ["", "float", "smallest = balanced", "fastest"]
    verdicts = page.locator(".verdicts tr:last-child td").all_inner_texts()
    assert verdicts == ["", "estimated as smallest, certified as balanced", "certified"]

    tool.save(dense(), samples(1, 64))
    words = ["--data", "data", "--formats", "w8", "--pick", "smallest,balanced", "-o", "out"]
    summary = tool.run("tune", "model.onnx", *words).stdout
    assert Path("out/smallest.onnx").read_bytes() == Path("out/balanced.onnx").read_bytes()
    assert re.search(r"^Take smallest.onnx.*\n\n +float +smallest = balanced$", summary, re.M)


def test_a_pick_has_the_same_figures_everywhere(tool, page, folder):
    record = with_picks(folder, smallest=(1, "certified", 0.21, 0.77), fastest=FLOAT)
    redrawn(tool, page, record)
    size, latency = page.locator(".verdicts td:nth-child(3)").all_inner_texts()[:2]
    assert size.endswith(" (0.21x)") and "(0.77x" in latency
    tips = page.locator("[data-point='1'] title, [data-plan='1'] p:first-child").all_text_contents()
    assert len(tips) == 3 and all(f"{size}, latency 0.77x" in tip for tip in tips)
    row = page.locator("details tbody tr:nth-child(2) td").all_text_contents()
    assert f"{row[1]} ({row[2]})" == size and row[3] == "0.77x"
    # `fastest` was saved again, so it is not the size of the float model's mark.
    assert "fastest" not in "".join(page.locator(".chart, .card, details").all_text_contents())

    picks, point = rows_of("report/picks.csv"), rows_of("report/points.csv")[1]
    assert all(picks[0][key] == point[key] for key in ("bytes", "latency_ratio"))
    assert picks[0]["float_ms"] == picks[1]["float_ms"]
    assert "Agreement in search" in page.locator("details th").all_text_contents()

    cells = page.locator("section:visible tbody tr:first-child td").all_inner_texts()
    for chart, cell in enumerate(cells[4:6]):
        tip = page.locator("section:visible .chart").nth(chart).locator("title")
        assert f"{cells[1]} ({cells[3]}): {cell}" in tip.all_text_contents()


def test_the_page_fits_1100_pixels(tool, page, folder):
    long = "model/encoder/layer.10/attention/output/dense/MatMul_" * 3
    record = with_picks(folder, smallest=SMALL, fastest=FAST, balanced=(3, "insufficient", 0.2, 1))
    record["model"]["path"] = long.replace("/", "_")
    record["warnings"], record["failure"] = [long], long
    for pick in record["picks"].values():
        pick["formats"] = dict.fromkeys(["fp32", "int8", "int8-dynamic", "w16", "w10", "w8"], 128)
        for name in ("first", "second", "third", "fourth", long.replace("/", "")):
            pick["fidelity"][name] = {"estimate": -0.125, "low": -0.25, "high": -0.0625}
        for layer in pick["layers"]:
            layer |= {"format": "int8-dynamic", "local_db": 30, "why_float": f"it feeds {long}"}
    for layer in record["layers"]:
        layer |= {"name": long, "op": "ConvTranspose"}
    for point in record["points"]:
        point["step"] = {"index": 1, "restored": long, "tensor": long, "score": 1}
    page.set_viewport_size({"width": 1085, "height": 800})  # Less a scroll bar.
    redrawn(tool, page, record)
    page.get_by_text("All points").click()
    script = "all => all.map(e => e.scrollWidth - e.clientWidth)"
    assert set(page.locator("html, .scroll").evaluate_all(script)) == {0}


def test_pointing_at_a_plan_shows_the_command_that_builds_it(tool, page, folder):
    page.goto((folder / "report.html").as_uri())
    record = record_in(folder)
    page.locator("[data-point='0']").first.hover()
    assert "fp32 in 7 layers" in page.locator(".card:visible").inner_text()
    point = record["picks"]["smallest"]["point"]
    page.locator(f"[data-point='{point}']").first.focus()
    shell(page.locator(".card:visible pre").inner_text())
    assert Path(f"plan-{point}.onnx").read_bytes() == (folder / "smallest.onnx").read_bytes()
    assert all((folder / point["plan_file"]).is_file() for point in record["points"])


def test_layers_sort_by_value_and_follow_the_pick(page, folder):
    page.goto((folder / "report.html").as_uri())
    for pick in ("smallest", "balanced"):
        page.locator("nav").get_by_role("button", name=pick, exact=True).click()
        table = page.locator("section:visible table").first
        layers = rows_of(folder / f"report/{pick}-layers.csv")
        for sign in (1, -1):
            table.get_by_role("button", name="Size").click()
            sizes = {layer["layer"]: sign * int(layer["bytes"]) for layer in layers}
            shown = [sizes[name] for name in table.locator("td:nth-child(2)").all_inner_texts()]
            assert shown == sorted(sizes.values())


def test_changed_images_have_thumbnails(page, folder):
    page.goto((folder / "report.html").as_uri())
    widths = page.locator("section:visible img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert widths == [28] * 8


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_and_fits_a_phone(page, folder, scheme):
    def luminance(colour):
        levels = np.array(colour[4:-1].split(","), float) / 255
        return ((levels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((folder / "report.html").as_uri())
    paper = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (paper < 0.5) == (scheme == "dark")
    script = "all => all.map(e => getComputedStyle(e)[e.matches('text') ? 'fill' : 'color'])"
    for colour in set(page.locator("p, td, th, text, button").evaluate_all(script)):
        assert max(paper, luminance(colour)) / min(paper, luminance(colour)) >= 4.5, colour
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_names_stay_text_everywhere(tool, page):
    model = dense()
    model.graph.node[0].name = NAME
    tool.save(model, samples(1, 64))
    odd = NAME.replace("/", "")
    Path("model.onnx").rename(f"{odd}.onnx")
    for path in list(Path("data").iterdir()):
        path.rename(f"data/{odd}{path.name}")
    record = tool.json("tune", f"{odd}.onnx", "--data", "data", "-o", f"{odd}\nrun")
    out = Path(f"{odd}\nrun").resolve()

    page.goto((out / "report.html").as_uri())
    assert page.locator("h1").inner_text() == f"{odd}.onnx"
    assert page.locator("section:visible td:nth-child(2)").first.inner_text() == NAME
    assert odd in page.locator("section:visible figure").first.inner_text()
    assert page.locator("img").count() == 0
    assert rows_of(out / "report/smallest-layers.csv")[0]["layer"] == "'" + NAME
    assert NAME in "".join(
        ElementTree.parse(out / "report/smallest-bytes.svg").getroot().itertext()
    )
    shutil.rmtree(out)
    shell(page.locator("pre").first.inner_text())
    assert record_in(out)["command"] == record["command"] and not Path("made").exists()


def test_the_summary_of_a_folder_links_to_each_run(tool, page, folder):
    for name in ("a #1", "b"):
        shutil.copytree(folder, f"runs/{name}")
    tool.json("report", "runs")
    page.goto(Path("runs/report.html").resolve().as_uri())
    page.get_by_role("link", name="a #1").click()
    assert page.locator("h1").inner_text() == "model.onnx"


def test_every_chart_on_the_page_is_a_file_too(folder):
    files = list(folder.glob("report/*.svg"))
    assert len(files) == (folder / "report.html").read_text().count("<svg")
    for path in files:
        assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"
        assert "nan" not in path.read_text().replace("dominan", "")
    assert "budget" in (folder / "report/error-latency.svg").read_text()


def test_the_layers_figures_match_an_outside_measurement(tool):
    feeds = samples(8, 64, count=100)
    tool.save(dense(), feeds)
    words = ["--strategy", "stepwise", "--min-sqnr", 20, "--keep-float", "h", "-o", "out"]
    pick = tool.json("tune", "model.onnx", "--data", "data", *words)["picks"]["smallest"]
    kept, rounded = pick["layers"]
    assert (kept["why_float"], rounded["why_float"]) == ("it is to be kept in float", None)
    assert kept["ms"] + rounded["ms"] == pytest.approx(
        pick["latency"]["ratio"] * pick["latency"]["float_ms"]
    )

    graph = onnx.load("out/smallest.onnx").graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    w1, b1, w2 = (onnx.numpy_helper.to_array(tensor) for tensor in dense().graph.initializer)
    inputs = np.maximum(np.concatenate([feed["x"] for feed in feeds]) @ w1 + b1, 0)
    codes = np.round(inputs / stored["r.s"]).clip(0, 255)
    assert rounded["weight_db"] == pytest.approx(
        sqnr([[w2]], [[stored["w2.q"] * stored["w2.s"]]]), abs=0.01
    )
    assert rounded["local_db"] == pytest.approx(sqnr([[inputs]], [[codes * stored["r.s"]]]), abs=1)
    whole = sqnr(run("model.onnx", feeds), run("out/smallest.onnx", feeds))
    assert rounded["accumulated_db"] == pytest.approx(whole, abs=1)
