"""report.html in headless Chromium, and the files beside it."""

import csv
import json
import os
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
        page.get_by_role("button", name=pick, exact=True).click()
        table = page.locator("section:visible table")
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
