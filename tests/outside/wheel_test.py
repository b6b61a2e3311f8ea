"""The wheel and the git URL, in environments of their own, and beside other packages."""

import itertools
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from judge import EXAMPLE, ROOT
from nbclient import NotebookClient
from package_test import call, clone, without_checkout

pytestmark = pytest.mark.xdist_group("wheel")
INSTALLED = ROOT / "build/installed"
EXPORTERS = ROOT / "build/converters/torch/bin/python"
PYTHONS = [ROOT / f"build/pythons/{version}/bin/python" for version in ("3.10", "3.11")]


def wheel():
    return max((ROOT / "dist").glob("onnxtune-*.whl"), key=lambda path: path.stat().st_mtime)


def readme_example(folder):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    shutil.copytree(EXAMPLE, folder)
    return f"import os\nos.chdir({str(folder)!r})\n{code}"


def system_python():
    """One that is still there when the checkout is hidden."""
    folders = (one for one in os.get_exec_path() if not one.startswith(str(ROOT)))
    python = shutil.which("python3", path=os.pathsep.join(folders))
    check = "import sys; print(sys.executable * (sys.version_info >= (3, 10)))"
    return (python and call(python, "-c", check).strip()) or pytest.skip("no Python 3.10 or later")


def check_installation(environment, folder):
    printed = without_checkout(environment / "bin/python", "-c", readme_example(folder))
    assert "agreement >= " in printed and (folder / "out/python/smallest.onnx").is_file()
    assert "IR version" in without_checkout(
        environment / "bin/onnxtune", "inspect", folder / "model.onnx"
    )


def test_the_wheel_is_small_portable_and_whole():
    assert wheel().name.endswith("-cp310-abi3-manylinux_2_28_x86_64.whl")
    assert wheel().stat().st_size < 60e6
    with zipfile.ZipFile(wheel()) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    assert re.findall(r"^Requires-Dist: ([\w-]+)[^;]*$", metadata, re.MULTILINE) == ["numpy"]
    for part in (
        "targets/arm64.json",
        "adapters/worker.py",
        "licences/nanobind/",
        "licences/openssl/",
    ):
        assert any(name.startswith(f"onnxtune/share/onnxtune/{part}") for name in names), part


def test_the_extras_are_the_engines_requirements():
    import tomllib

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    listed = (ROOT / "adapters/requirements.txt").read_text().splitlines()
    apart = {"torch", "tensorflow"}
    assert {one for name in extras.keys() - apart for one in extras[name]} == {
        one for one in listed if not one.startswith("#")
    }


def test_the_wheel_runs_the_example_with_nothing_else(tmp_path):
    call(system_python(), "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "--quiet", wheel())
    check_installation(tmp_path / "venv", tmp_path / "example")


def test_a_git_url_installs_with_nothing_but_python_and_git(tmp_path):
    """The compiler comes from conda-forge, through the py-rattler that pip installs."""
    (tools := tmp_path / "tools").mkdir()
    absent = re.compile(
        r"(micro)?mamba|conda|g?make|cmake|ninja|(.*-)?(gcc|g\+\+|cc|c\+\+|ld|as)(-\d+)?"
    )
    for program in Path("/usr/bin").iterdir():
        if not absent.fullmatch(program.name):
            (tools / program.name).symlink_to(program)
    call(system_python(), "-m", "venv", tmp_path / "venv")
    url = f"git+{clone(tmp_path / 'origin').as_uri()}"
    call(
        "env", f"PATH={tools}", tmp_path / "venv/bin/python", "-m", "pip", "install", "--quiet", url
    )
    check_installation(tmp_path / "venv", tmp_path / "example")


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: path.parts[-3])
def test_pythons_before_the_stable_abi_have_their_modules(python, tmp_path):
    call(python, "-m", "venv", "--without-pip", tmp_path)
    call(sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install", "-q", wheel())
    code = f"import onnxtune; print(onnxtune.inspect({str(EXAMPLE / 'model.onnx')!r}).layers[0].op)"
    assert call(tmp_path / "bin/python", "-c", code) == "Conv\n"


USES = {
    "onnxtune": "assert onnxtune.quantize(path, to='w8').output.size_ratio < 0.4",
    "onnxruntime": "onnxruntime.InferenceSession(path).get_inputs()",
    "onnx": "onnx.checker.check_model(onnx.shape_inference.infer_shapes(onnx.load(path)), True)",
    "torch": "assert str(torch.ones(2).sum()) == 'tensor(2.)' and torch.__config__.show()",
}


def use_in_order(python, names, path=""):
    """Each is used as soon as it is imported, and again at the end."""
    lines = [f"path = {str(EXAMPLE / 'model.onnx')!r}"]
    lines += [f"import {name}; {USES[name]}" for name in names] + [USES[name] for name in names]
    call("env", f"PYTHONPATH={INSTALLED}:{path}", python, "-c", "\n".join(lines))


@pytest.mark.parametrize("runtime", ["", ROOT / "build/runtimes/newest"], ids=["1.24", "newest"])
def test_it_shares_a_process_with_onnx_and_its_runtime(runtime):
    for names in itertools.permutations(["onnxtune", "onnxruntime", "onnx"]):
        use_in_order(sys.executable, names, runtime)


@pytest.mark.parametrize("step", [1, -1])
def test_it_shares_a_process_with_torch(step):
    use_in_order(EXPORTERS, list(USES)[::step])


@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("step", [1, -1])
def test_it_shares_a_process_with_the_systems_libstdcxx(tmp_path, mode, step):
    """Two copies that share their locales' unique symbols crash on the second's first number."""
    compiler = shutil.which("g++", path=os.defpath) or pytest.skip("the system has no compiler")
    (tmp_path / "other.cpp").write_text(
        '#include <sstream>\nextern "C" int digits() {'
        " std::ostringstream s; s << 12.5 << 7; return s.str().size(); }"
    )
    call(compiler, "-shared", "-fPIC", tmp_path / "other.cpp", "-o", tmp_path / "other.so")
    call(system_python(), "-m", "venv", "--without-pip", tmp_path)
    call(sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install", "-q", wheel())
    lines = [
        f"assert ctypes.CDLL({str(tmp_path / 'other.so')!r}, ctypes.{mode}).digits() == 5",
        f"import onnxtune; {USES['onnxtune']}",
    ][::step]
    start = f"import ctypes; path = {str(EXAMPLE / 'model.onnx')!r}"
    call(tmp_path / "bin/python", "-c", "\n".join([start, *lines, *lines]))


def test_datasets_and_loaders_give_the_same_samples(tmp_path):
    script = Path(__file__).with_name("with_torch.py")
    call("env", f"PYTHONPATH={INSTALLED}", EXPORTERS, script, cwd=tmp_path)


def test_the_notebook_runs_and_shows_progress_and_the_report(tmp_path, monkeypatch, page):
    monkeypatch.setenv("PYTHONPATH", str(INSTALLED))
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "python"
    notebook = nbformat.read(folder / "tune.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    shown = [one["data"]["text/html"] for one in notebook.cells[3].outputs if "data" in one]
    assert len(shown) == 2 and shown[0] == ""  # The bar, which has been cleared.
    page.set_content(shown[1])
    assert "smallest" in page.frame_locator("iframe").locator("body").inner_text()
    assert "top_two drop" in notebook.cells[-1].outputs[-1]["text"]
    assert (folder / "out/smallest.onnx").is_file()


def test_the_types_hold_for_a_callers_program(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import onnxtune\n"
        "result = onnxtune.tune('m.onnx', data=[], min_agreement=0.98, pick=['smallest'])\n"
        "size: int = result.picks['smallest'].bytes\n"
        "onnxtune.tune('m.onnx', pick='tiny')\n"
        "verdict: int = result.picks['smallest'].verdict\n"
    )
    # Silent about the inside of the package, as mypy is about whatever is in site-packages.
    mypy = f"{ROOT}/.conda/bin/mypy --strict --ignore-missing-imports --follow-imports=silent"
    command = f"MYPYPATH={INSTALLED} {mypy} caller.py; true"
    printed = call("sh", "-c", command, cwd=tmp_path)
    assert re.findall(r"^(\S+):(\d+): error", printed, re.MULTILINE) == [
        ("caller.py", "4"),
        ("caller.py", "5"),
    ]
