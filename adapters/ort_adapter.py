"""Any Python build of ONNX Runtime, with one of its own providers or with a plugin."""

import importlib
import platform
import re
from pathlib import Path
from typing import Any

import onnxruntime
from interface import Array, Assignment, BadOption, Engine, Package, Session

CPU = "CPUExecutionProvider"
CONVERSIONS = "QuantizeLinear", "DequantizeLinear"
LEVELS = {
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}


def with_prefix(options: dict[str, str], prefix: str) -> dict[str, str]:
    return {k.removeprefix(prefix): v for k, v in options.items() if k.startswith(prefix)}


def short_name(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


def own_name(node: Any) -> str:
    """When it changes layouts, the runtime renames nodes, and adds some that it calls Transpose."""
    return re.sub(r"(_token_\d+)+$", "", node.name)


def plain(error: Exception) -> RuntimeError:
    """Without the codes and the places in the runtime's source that come before the cause."""
    noise = r"(?s).*(\[ONNXRuntimeError\] : \d+ : \w+ : |was false\. |Status Message: )"
    return RuntimeError(re.sub(noise, "", str(error)))


def plugin_devices(plugin: str, kind: str) -> list[Any]:
    """Of a library, or of a module that has one. Accelerators come first."""
    if "/" in plugin and not Path(plugin).is_file():
        raise BadOption(f"plugin={plugin} is no file")
    try:
        library = plugin if "/" in plugin else importlib.import_module(plugin).get_library_path()
    except (ModuleNotFoundError, AttributeError):
        raise BadOption(f"plugin={plugin} is no installed module with get_library_path()") from None
    built_in = {device.ep_name for device in onnxruntime.get_ep_devices()}
    onnxruntime.register_execution_provider_library(plugin, str(Path(library).resolve()))
    devices = [
        device
        for device in onnxruntime.get_ep_devices()
        if device.ep_name not in built_in and kind.upper() in ("", device.device.type.name)
    ]
    if not devices:
        raise RuntimeError(f"{plugin} finds no {kind or 'device'} on this machine")
    return sorted(devices, key=lambda device: device.device.type.name == "CPU")


class Inference(Session):
    def __init__(self, session: Any, package: Package) -> None:
        self.session = session
        self.names = [value["name"] for value in package.inputs]

    def set_inputs(self, feed: list[Array]) -> None:
        self.feed = dict(zip(self.names, feed, strict=True))

    def invoke(self) -> None:
        try:
            self.results = self.session.run(None, self.feed)
        except Exception as error:
            raise plain(error) from None

    def outputs(self) -> list[Array]:
        return list(self.results)


class Adapter(Engine):
    title = "ONNX Runtime"
    version = onnxruntime.__version__
    compiles_segments = False  # Otherwise the provider has a kernel for each node.
    provider_title = ""  # A plugin's provider has the name under which it was registered.

    def __init__(
        self,
        plugin: str = "",
        device: str = "",
        provider: str = "cpu",
        opt: str = "all",
        disable: str = "",
        **more: str,
    ) -> None:
        self.provider_options = with_prefix(more, "provider.")
        self.config = with_prefix(more, "config.")
        self.disabled = set(disable.replace("+", ",").replace(",", " ").split())
        levels = LEVELS | {str(number): level for number, level in enumerate(LEVELS.values())}
        if opt.lower() not in levels:
            raise BadOption(f"opt={opt} is not one of none, basic, extended and all, or 0 to 3")
        self.level = levels[opt.lower()]
        if unknown := [key for key in more if not key.startswith(("provider.", "config."))]:
            raise BadOption(f"'{unknown[0]}' is not an option of {self.title}")
        if (provider != "cpu") if plugin else device:
            raise BadOption("give either provider=, or plugin= and perhaps device=")
        onnxruntime.set_default_logger_severity(1 if self.verbose else 4)
        self.devices = plugin_devices(plugin, device)[:1] if plugin else []
        self.provider = self.devices[0].ep_name if plugin else self.provider_named(provider)

        on_cpu = self.devices[0].device.type.name == "CPU" if plugin else self.provider == CPU
        self.assigns_nodes = self.provider != CPU
        self.shares_device = not on_cpu
        on_arm = platform.machine() in ("aarch64", "arm64")
        self.true_halves = on_arm or not on_cpu or short_name(self.provider) == "WebGpu"
        self.emulated = self.emulated or (on_cpu and short_name(self.provider) == "WebGpu")
        if not on_cpu:
            self.cpu = short_name(self.provider)
        shown = [short_name(self.provider)] + ([f"opt={opt}"] if opt != "all" else [])
        shown += [f"disable={disable}"] if disable else []
        self.settings = ", ".join(shown + [f"{key}={value}" for key, value in more.items()])

    @staticmethod
    def provider_named(wanted: str) -> str:
        known = onnxruntime.get_available_providers()
        for name in known:
            if wanted.lower() in (name.lower(), short_name(name).lower()):
                return name
        names = ", ".join(map(short_name, known))
        raise BadOption(f"this build of ONNX Runtime has no provider '{wanted}', only {names}")

    def load(self, package: Package) -> Session:
        try:
            return self.open(package)
        except Exception as error:
            raise plain(error) from None

    def open(self, package: Package) -> Session:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = package.threads
        options.graph_optimization_level = self.level
        options.log_severity_level = 1 if self.verbose else 4
        recording = {"session.record_ep_graph_assignment_info": "1"} if self.assigns_nodes else {}
        for key, value in (recording | self.config).items():
            options.add_session_config_entry(key, value)
        if self.devices:
            options.add_provider_for_devices(self.devices, self.provider_options)
        session = onnxruntime.InferenceSession(
            package.path,
            options,
            None if self.devices else [(self.provider, self.provider_options)],
            disabled_optimizers=self.disabled,
            enable_fallback=0,  # It would take the CPU in place of a provider that fails.
        )
        if self.provider not in session.get_providers():
            raise RuntimeError(f"its provider {short_name(self.provider)} did not start")
        inference = Inference(session, package)
        if self.assigns_nodes:
            inference.assignment = self.assignment_of(session)
        return inference

    def assignment_of(self, session: Any) -> Assignment:
        found = Assignment(
            self.provider_title or short_name(self.provider), 0 if self.compiles_segments else None
        )
        for part in session.get_provider_graph_assignment_info():
            nodes = [node for node in part.get_nodes() if node.op_type not in CONVERSIONS]
            if part.ep_name == CPU:
                found.left += [{"name": own_name(node), "op": node.op_type} for node in nodes]
                continue
            found.taken += [name for node in nodes if (name := own_name(node)) != "Transpose"]
            if found.segments is not None:
                found.segments += 1
        return found
