"""OpenVINO, on any of its devices."""

import sys
from typing import Any, ClassVar

from interface import Array, BadOption, Engine, Package, Session
from tensors import dtype_named

# The model converter, which is not used here, reports to a telemetry service as it is imported.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino  # noqa: E402
import openvino.opset13  # noqa: E402

HINT = "INFERENCE_PRECISION_HINT"
PRECISIONS = {"f32": "f32", "fp32": "f32", "f16": "f16", "fp16": "f16", "bf16": "bf16"}


def to_tensor(array: Array, port: Any) -> Any:
    if array.dtype == object:
        return openvino.Tensor(array.astype(str))
    if array.dtype.name == "bfloat16":
        return openvino.Tensor(array.view("uint16"), array.shape, port.element_type)
    return openvino.Tensor(array)


def to_array(tensor: Any) -> Array:
    name = tensor.element_type.get_type_name()
    if name == "string":
        return tensor.str_data
    return tensor.data.view(dtype_named("bfloat16")) if name == "bf16" else tensor.data


class Request(Session):
    def __init__(self, compiled: Any, package: Package) -> None:
        self.compiled, self.request = compiled, compiled.create_infer_request()
        names = [value["name"] for value in package.inputs]
        # OpenVINO drops inputs that nothing reads, and may rename one that is also an output.
        self.places = list(range(len(names)))
        if len(compiled.inputs) != len(names):
            self.places = [names.index(min(port.names & {*names})) for port in compiled.inputs]

    def set_inputs(self, feed: list[Array]) -> None:
        self.feed = feed  # A tensor may share its array's memory.
        for index, port in enumerate(self.compiled.inputs):
            self.request.set_input_tensor(index, to_tensor(feed[self.places[index]], port))

    def invoke(self) -> None:
        self.request.infer(share_outputs=True, decode_strings=False)

    def outputs(self) -> list[Array]:
        return [to_array(tensor) for tensor in self.request.output_tensors]


class Adapter(Engine):
    takes: ClassVar = ["onnx", "compiled"]
    title = "OpenVINO"
    version = openvino.__version__.partition("-")[0]

    def __init__(self, device: str = "CPU", precision: str = "") -> None:
        self.core, self.device = openvino.Core(), device.upper()
        try:
            self.known = self.core.get_property(self.device, "SUPPORTED_PROPERTIES")
        except RuntimeError:
            found = ", ".join(self.core.available_devices)
            raise BadOption(f"OpenVINO has no device '{device}' here, only {found}") from None
        if precision.lower() not in (*PRECISIONS, "auto", ""):
            raise BadOption(f"precision={precision} is not one of f32, f16, bf16 and auto")
        usual = self.core.get_property(self.device, HINT) if HINT in self.known else None
        usual = usual.get_type_name() if usual else "auto"
        self.precision = PRECISIONS.get(precision.lower(), usual)
        if not precision and self.device == "CPU" and usual != "f32":
            self.precision = "f32"
            self.notes.append(
                f"OpenVINO is told to compute in f32; left alone it uses {usual} on this CPU, "
                "which --engine openvino:precision=auto measures"
            )
        if precision and (granted := self.granted_precision()) != self.precision:
            raise BadOption(
                f"this {self.device} has no {precision}, and would compute in {granted}"
            )
        self.settings = f"{self.device}, {self.precision}"
        self.shares_device = self.device != "CPU"
        self.true_halves = self.precision == "f16" and self.shares_device
        if self.shares_device and "FULL_DEVICE_NAME" in self.known:
            self.cpu = self.core.get_property(self.device, "FULL_DEVICE_NAME")

    def granted_precision(self) -> str:
        """A device takes any hint, and falls back without a word."""
        if HINT not in self.known:
            return "auto"
        value = openvino.opset13.parameter([1])
        model = openvino.Model([openvino.opset13.relu(value)], [value])
        compiled = self.core.compile_model(model, self.device, {HINT: self.precision})
        return compiled.get_property(HINT).get_type_name()

    def build(self, package: Package, profiled: bool = False) -> Any:
        wanted = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": package.threads,
            # Each worker would pin itself to the same core.
            "ENABLE_CPU_PINNING": False,
            "PERF_COUNT": profiled,
        }
        config = {key: value for key, value in wanted.items() if key in self.known}
        if self.precision != "auto":
            config[HINT] = self.precision
        if package.kind == "compiled":
            return self.core.import_model(package.path.read_bytes(), self.device, config)
        return self.core.compile_model(self.core.read_model(package.path), self.device, config)

    def load(self, package: Package) -> Session:
        compiled = self.build(package)
        if self.verbose:
            for node in compiled.get_runtime_model().get_ordered_ops():
                kernel = node.get_rt_info()["primitiveType"].astype(str)
                print(f"{node.get_friendly_name()}: {kernel}", file=sys.stderr)
        return Request(compiled, package)

    def compile(self, package: Package) -> bytes:
        return self.build(package).export_model().getvalue()

    def profile(self, package: Package, feed: list[Array]) -> list[tuple[str, float]]:
        session = Request(self.build(package, profiled=True), package)
        session.set_inputs(feed)
        session.time(20)
        nodes = session.request.profiling_info
        return [(node.node_name, node.real_time.total_seconds()) for node in nodes]
