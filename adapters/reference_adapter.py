"""ONNX's reference evaluator. It is slow, and computes halves as halves."""

import numpy as np
import onnx
from interface import Array, Engine, Package, Session
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_linear import DequantizeLinear_19


class DequantizeLinear(DequantizeLinear_19):
    """The evaluator has none for earlier opsets, where it only takes fewer types."""

    op_domain = ""
    op_schema = onnx.defs.get_schema("DequantizeLinear", 19)


class Evaluation(Session):
    def __init__(self, package: Package) -> None:
        model = onnx.load(package.path)
        opset = max((entry.version for entry in model.opset_import if not entry.domain), default=0)
        additions = [DequantizeLinear] if opset < 19 else []
        self.evaluator = ReferenceEvaluator(model, new_ops=additions)
        self.names = [value["name"] for value in package.inputs]

    def set_inputs(self, feed: list[Array]) -> None:
        self.feed = dict(zip(self.names, feed, strict=True))

    def invoke(self) -> None:
        with np.errstate(all="ignore"):
            self.results = self.evaluator.run(None, self.feed)

    def outputs(self) -> list[Array]:
        return list(self.results)


class Adapter(Engine):
    title = "onnx.reference"
    version = onnx.__version__
    true_halves = True

    def load(self, package: Package) -> Session:
        return Evaluation(package)
