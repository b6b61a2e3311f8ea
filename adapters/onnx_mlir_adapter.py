"""The user's build of onnx-mlir: its compiler as a program, and its PyRuntime."""

import importlib
import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from interface import Array, BadOption, Engine, Package, Session, Value
from mlir_tools import run_compiler, split_arguments, type_name


def values_in(signature: str, role: str) -> list[Value]:
    return [
        {
            "name": entry.get("name") or f"{role}_{number}",
            "type": type_name(entry["type"]),
            "shape": [size if size >= 0 else None for size in entry["dims"]],
        }
        for number, entry in enumerate(json.loads(signature))
    ]


def tag_in(arguments: list[str]) -> str:
    found = re.findall(r"(?:^| )--?tag[= ](\S+)", " ".join(arguments))
    return found[-1] if found else ""


class Library(Session):
    def __init__(self, runtime: Any, path: Path, tag: str) -> None:
        self.folder = path.parent
        self.show_constants()
        self.session = runtime.OMExecutionSession(str(path), **({"tag": tag} if tag else {}))
        self.signature = (
            values_in(self.session.input_signature(), "input"),
            values_in(self.session.output_signature(), "output"),
        )

    def show_constants(self) -> None:
        """A library maps its file of constants as it loads, or in older versions as it runs."""
        os.environ["OM_CONSTANT_PATH"] = str(self.folder)

    def set_inputs(self, feed: list[Array]) -> None:
        self.show_constants()
        self.feed = feed

    def invoke(self) -> None:
        self.results = self.session.run(self.feed)

    def outputs(self) -> list[Array]:
        return [np.array(result) for result in self.results]


class Adapter(Engine):
    takes: ClassVar = ["onnx", "mlir", "compiled"]
    title = "onnx-mlir"

    def __init__(self, args: str = "") -> None:
        self.arguments, self.settings = split_arguments(args), args
        if any(word.partition("=")[0] in ("-o", "--o") for word in self.arguments):
            raise BadOption("leave -o out of onnx-mlir's arguments; --save-model keeps the library")
        home = os.environ.get("ONNX_MLIR_HOME")
        if not home:
            raise RuntimeError(
                "set ONNX_MLIR_HOME to the folder that holds bin/onnx-mlir and lib/, "
                "such as onnx-mlir/build/Release"
            )
        self.program = Path(home, "bin/onnx-mlir").absolute()
        if not os.access(self.program, os.X_OK):
            raise RuntimeError(f"ONNX_MLIR_HOME is {home}, which has no program bin/onnx-mlir")
        self.runtime = self.import_runtime(Path(home, "lib").absolute())
        said = subprocess.run(
            [self.program, "--version"], capture_output=True, errors="replace", check=True
        ).stdout
        # The whole line, since its commit tells builds of one version apart.
        self.version = said.strip().partition("\n")[0].removeprefix("onnx-mlir version ")

    @staticmethod
    def import_runtime(folder: Path) -> Any:
        sys.path.append(str(folder))
        try:
            return importlib.import_module("PyRuntime")
        except ImportError as error:
            raise RuntimeError(
                f"{sys.executable} cannot import PyRuntime from {folder}; build the target "
                "PyRuntimeC, and name the Python that it is for, as in onnx-mlir:python=PATH"
            ) from error

    def build(self, package: Package) -> Path:
        """Under a name of its own, which tags its symbols, so that a process can hold several."""
        name = f"model{os.urandom(8).hex()}"
        stem = package.path.with_name(name) / name
        stem.parent.mkdir()
        command = [str(self.program), *self.arguments, str(package.path), "-o", str(stem)]
        run_compiler(command, package.path.parent)
        if not stem.with_suffix(".so").exists():
            raise BadOption("onnx-mlir made no shared library; leave out --Emit... and the like")
        return stem.with_suffix(".so")

    def compile(self, package: Package) -> bytes:
        """A zip archive of the library and its constants, with the user's --tag as its comment."""
        library, contents = self.build(package), io.BytesIO()
        with zipfile.ZipFile(contents, "w") as archive:
            archive.comment = tag_in(self.arguments).encode()
            for file in [library, *library.parent.glob("*.constants.bin")]:
                archive.write(file, file.name)
        return contents.getvalue()

    def load(self, package: Package) -> Session:
        # OpenMP reads this once, with the first library that was compiled with --parallel.
        os.environ["OMP_NUM_THREADS"] = str(package.threads)
        if package.kind != "compiled":
            return Library(self.runtime, self.build(package), tag_in(self.arguments))
        with zipfile.ZipFile(package.path) as archive:
            files = [archive.extract(name, package.path.parent) for name in archive.namelist()]
            return Library(self.runtime, Path(files[0]), archive.comment.decode())
