"""What a terminal sees: the README's commands, help, completion and colour."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import onnxruntime
import pytest
from conftest import PROGRAM
from judge import ROOT

COMMANDS = [
    "tune",
    "quantize",
    "convert",
    "inspect",
    "report",
    "run",
    "eval",
    "diff",
    "mutate",
    "compat",
    "worker",
]
ON_PATH = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}


def shell(*words):
    done = subprocess.run(words, env=ON_PATH, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_commands_work(tool):
    """Its `make` and `pip` lines are run by .ci/run, package_test.py and wheel_test.py."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    lines = [
        line for line in "".join(blocks).splitlines() if not line.startswith(("make ", "pip "))
    ]
    assert sum(line.startswith("onnxtune ") for line in lines) >= 5
    shutil.copytree(ROOT / "examples", "examples")
    shell("bash", "-ec", "\n".join(lines))
    assert len(list(Path().rglob("report.html"))) >= 2


def test_the_manual_has_no_dead_link_and_no_unknown_flag(tool):
    helps = " ".join(tool.run(command, "--help").stdout for command in COMMANDS)
    known = {*re.findall(r"--[a-z-]+", helps), "--version"}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text()
        prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            linked = page.parent / (path or page.name)
            assert linked.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
            assert anchor in anchors, (page.name, path, anchor)
        for line in re.findall(r"^onnxtune .*", text, re.MULTILINE):
            assert set(re.findall(r"--[a-z-]+", line)) <= known, line


def test_the_version_names_the_libraries(tool):
    pattern = rf"onnxtune [\d.]+ \(ONNX Runtime {onnxruntime.__version__}, ONNX 1\.\d+\.\d+\)\n"
    assert re.fullmatch(pattern, tool.run("--version").stdout)


@pytest.mark.parametrize("command", [*COMMANDS, "completion"])
def test_help_has_an_example(tool, command):
    assert f"onnxtune {command}" in tool.run(command, "--help").stdout.split("Example:")[1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("qu", ["quantize"]),
        ("tune --min-", ["--min-agreement", "--min-cosine", "--min-sqnr"]),
        ("compat --target x", ["x86", "x86-vnni"]),
        ("tune --pick smallest,f", ["smallest,fastest"]),
    ],
)
def test_completion(line, expected):
    script = f"""source <(onnxtune completion bash); COMP_WORDS=(onnxtune {line})
        COMP_CWORD={len(line.split())}; _onnxtune; echo "${{COMPREPLY[@]}}" """
    assert sorted(shell("bash", "-c", script).split()) == expected


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_for_terminals_that_want_it(tool, variables, coloured):
    ours, theirs = pty.openpty()
    subprocess.run(tool.command("inspect", "none.onnx"), stderr=theirs, env=variables, check=False)
    printed = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert b"none.onnx" in printed and (b"\x1b" in printed) == coloured
    assert "\x1b" not in tool.error("inspect", "none.onnx")
