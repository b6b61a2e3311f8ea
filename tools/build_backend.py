"""scikit-build-core, in the conda-forge environment that has the compiler and the libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from scikit_build_core import build

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".conda"
# Before the stable ABI serves, so each needs its own headers.
OLDER_PYTHONS = ("3.10", "3.11")

build_sdist = build.build_sdist


def create(prefix: Path, spec: Path) -> None:
    """As the Makefile does, which a machine may have no `make` for."""
    ready = prefix / ".ready"
    if ready.exists() and ready.stat().st_mtime >= spec.stat().st_mtime:
        return
    variables = os.environ | {"RATTLER_PYTHON": sys.executable}
    subprocess.run([ROOT / "tools/create_env.sh", prefix, spec], check=True, env=variables)
    if prefix == ENVIRONMENT:
        subprocess.run([ROOT / "tools/keep_licences.sh", prefix], check=True)
    ready.touch()


def python_headers(version: str) -> Path:
    prefix = ROOT / "build/pythons" / version
    spec = prefix.with_name(f"{version}.yml")
    if not spec.exists():
        spec.parent.mkdir(parents=True, exist_ok=True)
        spec.write_text(f"channels:\n  - conda-forge\ndependencies:\n  - python={version}\n")
    create(prefix, spec)
    return prefix / f"include/python{version}"


def enter_environment() -> None:
    create(ENVIRONMENT, ROOT / "environment.yml")
    # A preset's variables only reach `cmake --build` if that is given a preset too.
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    for name, value in presets["configurePresets"][0]["environment"].items():
        with_root = value.replace("${sourceDir}", str(ROOT))
        os.environ[name] = with_root.replace("$penv{PATH}", os.environ["PATH"])
    os.environ["CMAKE_EXECUTABLE"] = str(ENVIRONMENT / "bin/cmake")
    os.environ["CMAKE_PREFIX_PATH"] = str(ENVIRONMENT)
    for name in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS"):  # Another toolchain's.
        os.environ.pop(name, None)


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, Any] | None = None
) -> str:
    enter_environment()
    return str(build.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    enter_environment()
    headers = ";".join(str(python_headers(version)) for version in OLDER_PYTHONS)
    settings = (config_settings or {}) | {"cmake.define.ONNXTUNE_OLDER_PYTHONS": headers}
    return str(build.build_wheel(wheel_directory, settings, metadata_directory))
