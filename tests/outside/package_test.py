"""The package, `make install` from a clone, and projects that use the library."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from judge import EXAMPLE, ROOT

# They share one package and one clone.
pytestmark = pytest.mark.xdist_group("package")
CMAKE = ROOT / ".conda/bin/cmake"
OUTSIDE_MAKE = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}


def call(*words, cwd=None):
    done = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        check=False,
        env=OUTSIDE_MAKE,
        cwd=cwd,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def without_checkout(*words):
    """Under `env -i`; and with the checkout and its environment hidden, where the kernel allows."""
    hide = f'mount -t tmpfs none {shlex.quote(str(ROOT))} && exec env -i "$@"'
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh"]
    can_hide = subprocess.run([*hidden, "/bin/true"], capture_output=True, check=False)
    return call(*(hidden if can_hide.returncode == 0 else ["env", "-i"]), *words)


def listing(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


def check_consumer(folder, *definitions):
    """With the system's compiler if there is one, which is usually older than ours."""
    source = shutil.copytree(ROOT / "examples/library", folder / "source")
    compiler = shutil.which("g++", path=os.defpath) or ROOT / ".conda/bin/g++"
    call(
        CMAKE,
        "-S",
        source,
        "-B",
        folder / "build",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        *definitions,
    )
    call(CMAKE, "--build", folder / "build")
    printed = call("env", "-i", folder / "build/own_score", EXAMPLE, folder / "out")
    assert "top-3 overlap drop <= 0.01" in printed and "A grey image is of class" in printed


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    archive = ROOT / call("make", "package", cwd=ROOT).split()[-1]
    place = tmp_path_factory.mktemp("package")
    call("tar", "-xzf", archive, "-C", place)
    return next(place.iterdir()).rename(place / "moved here")


def test_the_package_tunes_a_model_with_nothing_else(package, tmp_path):
    example = package / "share/onnxtune/examples/fashion-mnist"
    data = ["--data", example / "samples.npz", "--preprocess", "unit", "--samples", 300]
    words = ["tune", example / "model.onnx", *data, "--target", "arm64", "-o", tmp_path, "--json"]
    record = json.loads(without_checkout(package / "bin/onnxtune", *words))
    assert record["picks"]["smallest"]["size_ratio"] < 0.5


def test_the_package_holds_its_libraries_and_their_licences(package):
    found = dict(re.findall(r"(\S+) => (.+) \(0x", call("ldd", package / "bin/onnxtune")))
    foreign = {name for name, path in found.items() if not path.startswith(str(package))}
    assert {name.split(".")[0] for name in foreign} <= {
        *("libc", "libm", "libdl", "librt", "libpthread", "libresolv")
    }
    licences = package / "share/onnxtune/licences"
    names = [line.split()[0] for line in (licences / "index.txt").read_text().splitlines()]
    assert {"onnxruntime-cpp", "libonnx", "eigen", "openssl"} <= set(names)
    assert all(any((licences / name).iterdir()) for name in names)
    assert (licences / "libstdcxx/COPYING3").exists()


def test_the_library_exports_its_public_functions_and_nothing_else(package):
    listed = call("nm", "-DC", "--defined-only", package / "lib/libonnxtune.so")
    functions = set(re.findall(r" T onnxtune::(\w+)", listed))
    headers = "".join(path.read_text() for path in (package / "include").rglob("*.h"))
    assert functions >= set(re.findall(r"^(?!using)\w[^(\n]* (\w+)\(.*\);$", headers, re.M)) - {
        *("from_string", "names_of")  # Templates are listed after their return types.
    }
    assert "onnxtune::from_string<onnxtune::Format>" in listed
    for line in listed.splitlines():
        names = re.findall(r"onnxtune::(?:results::)?(\w+)", line)
        assert names and all(re.search(rf"\b{name}\b", headers) for name in names), line
        assert not re.search(r"onnxtune::(?!results)[a-z]+::", line), line


def test_the_package_holds_completion_for_each_shell(package):
    for folder in (
        "bash-completion/completions",
        "zsh/site-functions",
        "fish/vendor_completions.d",
    ):
        (script,) = (package / "share" / folder).iterdir()
        assert "min-agreement" in script.read_text()


def test_the_package_runs_a_python_engine(package):
    python = f"ONNXTUNE_PYTHON={ROOT}/build/engines/bin/python"
    words = ["run", EXAMPLE / "model.onnx", "--shape-info", "0:1x1x28x28", "--engine", "openvino"]
    call("env", "-i", python, package / "bin/onnxtune", *words, "--verify", "onnxruntime")


def test_the_package_refuses_to_run_as_ranks(package, tmp_path):
    words = ["-n", "2", package / "bin/onnxtune", "diff", *[EXAMPLE / "model.onnx"] * 2]
    done = subprocess.run([ROOT / ".conda/bin/mpiexec", *words], capture_output=True, check=False)
    assert done.returncode == 2 and b"MPI=ON" in done.stderr


def test_an_installation_with_mpi_runs_as_ranks(tmp_path):
    path = f"PATH={ROOT}/.conda/bin:{os.environ['PATH']}"
    call("env", path, "make", "install", "MPI=ON", f"PREFIX={tmp_path}", cwd=ROOT)
    data = ["--data", EXAMPLE / "samples.npz", "--preprocess", "unit", "--samples", 20]
    words = ["-n", 2, tmp_path / "bin/onnxtune", "diff", *[EXAMPLE / "model.onnx"] * 2, *data]
    assert len(json.loads(call(ROOT / ".conda/bin/mpiexec", *words, "--json"))["ranks"]) == 2


def test_find_package(package, tmp_path):
    check_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={package}")


def clone(origin):
    """A repository of the working tree, with what is not committed yet."""
    for name in call("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    call(*git, "init", "-qb", "main")
    call(*git, "add", ".")
    call(*git, "commit", "-qm", "Copy the working tree")
    return origin


def test_fetch_content_installs_from_a_clone_what_the_package_holds(package, tmp_path):
    origin = clone(tmp_path / "origin")
    try:
        check_consumer(tmp_path, f"-DONNXTUNE_GIT={origin.as_uri()}")
        assert listing(tmp_path / "build/_deps/onnxtune-build/installed") == listing(package)
    finally:
        shutil.rmtree(tmp_path / "build", ignore_errors=True)  # It holds an environment.
