"""Apache TVM's Relax compiler, running here or on a device behind a TVM RPC server."""

import json
import os
import re
import sys
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx
import tvm
import tvm_ffi
from interface import Array, BadOption, Engine, Kernels, Package, Session
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 3, "0": 0, "1": 1, "2": 2, "3": 3}


def target_from(text: str) -> Any:
    """JSON, a tag, or the older form, as in `llvm -mcpu=skylake`, which TVM no longer reads."""
    kind, *words = text.split() or [""]
    try:
        if text.startswith("{") or not words:
            return tvm.target.Target(json.loads(text) if text.startswith("{") else text)
        fields: dict[str, Any] = {"kind": kind}
        for key, _, value in (word.lstrip("-").partition("=") for word in words):
            fields[key] = int(value) if value.isdigit() else value
            if key in ("mattr", "keys", "libs"):
                fields[key] = value.split(",")
        return tvm.target.Target(fields)
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadOption(f"target={text} is no TVM target: {str(error)[:200]}") from None


def passes_from(text: str) -> dict[str, list[str]]:
    """Each pass with its spellings: TVM ignores a name that it does not know."""
    spaces: dict[str, list[str]] = {}
    for function in tvm_ffi.registry.list_global_func_names():
        space, found, name = function.partition(".transform.")
        if found:
            spaces.setdefault(name, []).append(space)
    passes = {}
    for word in filter(None, re.split(r"[,+;]", text)):
        name = word.rpartition(".")[2]
        if name not in spaces:
            raise BadOption(f"TVM has no pass named {word}")
        passes[name] = [word, name, *(f"{space}.{name}" for space in spaces[name])]
    return passes


@tvm.instrument.pass_instrument
class PassLog:
    def __init__(self, names: set[str], verbose: bool) -> None:
        self.names, self.verbose = names, verbose

    def run_before_pass(self, _: Any, info: Any) -> None:
        self.names.add(info.name.rpartition(".")[2])
        if self.verbose:
            print(f"pass {info.name}", file=sys.stderr)


class Machine(Session):
    def __init__(self, module: Any, device: Any, package: Package, remote: Any) -> None:
        self.device, self.package, self.remote = device, package, remote
        devices = [device, remote.cpu()] if remote and device.type != "cpu" else device
        self.vm = relax.VirtualMachine(module, devices)

    def set_inputs(self, feed: list[Array]) -> None:
        self.vm.set_input("main", *(tvm.runtime.tensor(array, self.device) for array in feed))

    def invoke(self) -> None:
        self.vm.invoke_stateful("main")
        self.device.sync()

    def clear_memory(self) -> None:
        tvm.get_global_func("vm.builtin.memory_manager.clear")()

    def time(self, repeats: int) -> list[float]:
        if not self.remote:
            return super().time(repeats)
        # By the device's own clock, so that the network is left out.
        timer = self.vm.time_evaluator("invoke_stateful", self.device, number=1, repeat=repeats)
        return list(timer("main").results)

    def outputs(self) -> list[Array]:
        results = self.vm.get_outputs("main")
        results = results if len(self.package.outputs) > 1 else [results]
        return [self.to_array(result) for result in results]

    @staticmethod
    def to_array(result: Any) -> Array:
        if isinstance(result, tvm_ffi.Shape | int):  # What Shape and Size give.
            return np.array(result, np.int64)
        return result.numpy() if hasattr(result, "numpy") else None


class Adapter(Engine):
    takes: ClassVar = ["onnx", "compiled"]
    title = "TVM"
    version = tvm.__version__

    def __init__(
        self,
        target: str = "",
        opt: str = "3",
        require: str = "",
        disable: str = "",
        rpc: str = "",
        rpc_key: str = "",
        cc: str = "",
    ) -> None:
        if opt.lower() not in LEVELS:
            raise BadOption(f"opt={opt} is not one of 0 to 3")
        self.level, self.cc = LEVELS[opt.lower()], cc
        self.required, self.disabled = passes_from(require), passes_from(disable)
        if both := self.required.keys() & self.disabled.keys():
            raise BadOption(f"{min(both)} is both required and disabled")
        here = f"llvm -mcpu={tvm.target.codegen.llvm_get_system_cpu()}"
        target = target or ("llvm" if rpc else here)
        self.target = target_from(target)
        self.remote = self.connect(rpc, rpc_key) if rpc else None
        shown = {"opt": self.level, "require": require, "disable": disable, "rpc": rpc}
        self.settings = ", ".join([target, *(f"{k}={v}" for k, v in shown.items() if v != "")])
        self.shares_device = bool(rpc) or self.target.kind.name != "llvm"
        self.true_halves = True
        # A fault on a device could not be kept from the mutants after it.
        self.mutates_kernels = not self.shares_device
        if self.shares_device:
            self.cpu = ""

    @staticmethod
    def connect(address: str, key: str) -> Any:
        from tvm import rpc

        host, _, port = address.rpartition(":")
        if not host or not port.isdigit():
            raise BadOption(f"rpc={address} is not HOST:PORT")
        try:
            return rpc.connect(host.strip("[]"), int(port), key)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ConnectionError(f"no TVM RPC server answers at {address}: {cause}") from None

    def is_connected(self) -> bool:
        try:
            return not self.remote or bool(self.remote.get_function("runtime.config_threadpool"))
        except Exception:  # TVM reports a broken connection in several types.
            return False

    def passes(self, ran: set[str], verbose: bool, *instruments: Any) -> Any:
        lists = (list(chain(*passes.values())) for passes in (self.required, self.disabled))
        return tvm.transform.PassContext(self.level, *lists, [PassLog(ran, verbose), *instruments])

    def pipeline(self) -> Any:
        fuses = self.level > 0 or "FuseOps" in self.required or self.target.kind.name != "llvm"
        return relax.get_default_pipeline(self.target) if fuses else relax.get_pipeline("default")

    def prepared(self, module: Any, ran: set[str]) -> Any:
        """After the passes that come before the pipeline."""
        usual: set[str] = set()
        if self.required:  # A dry run shows which of them the pipeline has already.
            with self.passes(usual, verbose=False):
                self.pipeline()(tvm.IRModule())
        with self.passes(ran, self.verbose):
            module = relax.transform.DecomposeOpsForInference()(module)
            for name in self.required:
                if name not in usual and hasattr(relax.transform, name):
                    module = getattr(relax.transform, name)()(module)
                    ran.add(name)
        return module

    def build(self, package: Package) -> Any:
        ran: set[str] = set()
        module = self.prepared(from_onnx(onnx.load(package.path)), ran)
        with self.passes(ran, self.verbose):
            executable = tvm.compile(module, self.target, relax_pipeline=self.pipeline())
        if missed := self.required.keys() - ran:
            raise BadOption(f"require={min(missed)}: TVM's pipeline has no place for that pass")
        return executable

    def export(self, package: Package) -> Path:
        """Without a cross compiler, the objects go to the device, whose server links them."""
        path = package.path.with_name(
            "compiled" + (".tar" if self.remote and not self.cc else ".so")
        )
        executable = self.build(package)
        try:
            executable.export_library(str(path), **({"cc": self.cc} if self.cc else {}))
        except RuntimeError as error:
            advice = "linking failed, and cc= names a compiler for the target"
            raise RuntimeError(f"{advice}: {str(error)[:200]}") from error
        return path

    def library(self, package: Package) -> Path:
        """Under a name of its own: a process loads only one library of each name."""
        path = package.path if package.kind == "compiled" else self.export(package)
        suffix = ".tar" if path.read_bytes().startswith(b"\x1f\x8b") else ".so"
        return path.rename(path.with_name(f"model_{os.urandom(8).hex()}{suffix}"))

    def load(self, package: Package) -> Session:
        kind = self.target.get_target_device_type()
        if self.remote:
            path = self.library(package)
            self.remote.upload(str(path))
            module, device = self.remote.load_module(path.name), self.remote.device(kind)
            self.remote.remove(path.name)
            configure = self.remote.get_function("runtime.config_threadpool")
        else:
            compiled = package.kind == "compiled"
            module = tvm.runtime.load_module(self.library(package)) if compiled else None
            module, device = module or self.build(package), tvm.device(kind)
            configure = tvm.get_global_func("runtime.config_threadpool")
        configure(1, package.threads)
        return Machine(module, device, package, self.remote)

    def compile(self, package: Package) -> bytes:
        return self.export(package).read_bytes()

    def kernels(self, package: Package) -> Kernels:
        from tvm_kernels import TvmKernels

        return TvmKernels(self, package)
