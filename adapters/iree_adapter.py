"""IREE, for ONNX models and MLIR modules."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np
from interface import Array, BadOption, Engine, Package, Session, Value
from iree import runtime
from iree.compiler.tools.binaries import find_tool
from iree_module import Entry, import_onnx, read_entry
from mlir_tools import run_compiler, split_arguments
from tensors import dtype_named

CPU_TARGETS = ("llvm-cpu", "vmvx")
DEVICE_TARGETS = ("cuda", "hip", "vulkan", "metal")  # Each is also the name of its driver.


def to_array(result: Any, declared: Value) -> Array:
    dtype = dtype_named(declared["type"]) if declared["type"] else None
    if not isinstance(result, runtime.DeviceArray):
        return np.array(result).astype(dtype) if isinstance(result, int | float) else None
    array = np.array(result.to_host())
    # IREE's integers have no sign.
    is_whole = dtype is not None and array.dtype.kind in "iu" and dtype.kind in "iub"
    return array.view(dtype) if is_whole and array.itemsize == dtype.itemsize else array


class Module(Session):
    def __init__(self, entry: Entry, bytecode: bytes, open_device: Callable[[], Any]) -> None:
        self.entry, self.bytecode, self.open_device = entry, bytecode, open_device
        self.signature = entry.inputs, entry.outputs
        self.function: Any = None

    def start(self) -> None:
        """Puts the module on its device, with its globals as they begin."""
        self.device, instance = self.open_device(), runtime.VmInstance()
        module = runtime.VmModule.copy_buffer(instance, self.bytecode)
        context = runtime.VmContext(
            instance, [runtime.create_hal_module(instance, self.device), module]
        )
        self.function = runtime.FunctionInvoker(
            context, self.device, module.lookup_function(self.entry.name)
        )

    def set_inputs(self, feed: list[Array]) -> None:
        if not self.function:
            self.start()
        self.feed = [
            array.item() if at in self.entry.scalars else runtime.asdevicearray(self.device, array)
            for at, array in enumerate(feed)
        ]

    def reset(self) -> None:
        if self.entry.has_state:
            self.start()

    def invoke(self) -> None:
        self.results = self.function(*self.feed)

    def outputs(self) -> list[Array]:
        declared = self.entry.outputs
        results = [self.results] if len(declared) == 1 else self.results or []
        return [to_array(*pair) for pair in zip(results, declared, strict=True)]


class Adapter(Engine):
    takes: ClassVar = ["onnx", "mlir", "compiled"]
    title = "IREE"
    version = version("iree-base-compiler")
    true_halves = True

    def __init__(
        self,
        target: str = "llvm-cpu",
        cpu: str = "",
        device: str = "",
        opt: str = "2",
        function: str = "",
        args: str = "",
    ) -> None:
        if target not in CPU_TARGETS + DEVICE_TARGETS:
            known = ", ".join(CPU_TARGETS + DEVICE_TARGETS)
            raise BadOption(f"target={target} is not one of {known}")
        if opt not in ("0", "1", "2", "3"):
            raise BadOption(f"opt={opt} is not one of 0 to 3")
        if cpu and target != "llvm-cpu":
            raise BadOption(f"cpu= is for target=llvm-cpu, not {target}")
        if device and device.partition(":")[0] not in runtime.query_available_drivers():
            drivers = ", ".join(runtime.query_available_drivers())
            raise BadOption(f"device={device} does not name a driver; IREE has {drivers}")
        self.shares_device = target in DEVICE_TARGETS
        self.function, self.uri = function, device or (target if self.shares_device else "")
        self.flags = self.flags_for(target, cpu, opt, split_arguments(args))
        self.devices: dict[int, Any] = {}
        shown = {"cpu": cpu, "device": device, "opt": opt, "function": function, "args": args}
        self.settings = ", ".join([target, *(f"{k}={v}" for k, v in shown.items() if v)])
        if self.shares_device:
            self.cpu = ""

    @staticmethod
    def flags_for(target: str, cpu: str, opt: str, args: list[str]) -> list[str]:
        """The user's flags take the place of ours."""
        given = {word.lstrip("-").partition("=")[0] for word in args}
        ours = {"iree-opt-level": f"O{opt}", "iree-input-demote-f64-to-f32": "false"}
        if "iree-hal-target-backends" not in given:
            ours["iree-hal-target-device"] = "local" if target in CPU_TARGETS else target
            if target in CPU_TARGETS:
                ours["iree-hal-local-target-device-backends"] = target
        if target == "llvm-cpu":
            is_foreign = given & {"iree-llvmcpu-target-triple", "iree-llvmcpu-target-cpu-features"}
            ours["iree-llvmcpu-target-cpu"] = cpu or ("generic" if is_foreign else "host")
        return [f"--{name}={value}" for name, value in ours.items() if name not in given] + args

    def device_with(self, threads: int) -> Any:
        if threads not in self.devices:
            uri = self.uri or ("local-sync" if threads == 1 else "local-task")
            # A driver reads this as it is made, so IREE's own cache of drivers is no use.
            runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
            driver = runtime._binding.create_hal_driver(uri)
            self.devices[threads] = driver.create_device_by_uri(uri)
        return self.devices[threads]

    def compile(self, package: Package) -> bytes:
        """One line of JSON for the entry point, then the .vmfb."""
        source, result = package.path, package.path.with_name("compiled.vmfb")
        if package.kind == "onnx":
            source = package.path.with_name("imported.mlir")
            import_onnx(package.path, source)
            entry = Entry("main", package.inputs, package.outputs)
        else:
            entry = read_entry(source, self.function)
        command = [find_tool("iree-compile"), *self.flags, str(source), "-o", str(result)]
        run_compiler(command, source.parent)
        return json.dumps(asdict(entry)).encode() + b"\n" + result.read_bytes()

    def load(self, package: Package) -> Session:
        is_compiled = package.kind == "compiled"
        contents = package.path.read_bytes() if is_compiled else self.compile(package)
        header, _, bytecode = contents.partition(b"\n")
        entry = Entry(**json.loads(header))
        session = Module(entry, bytecode, partial(self.device_with, package.threads))
        # One that is opened only for its signature may have been compiled for another machine.
        if not is_compiled or package.outputs:
            session.start()
        return session
