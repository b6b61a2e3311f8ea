"""tf2onnx: a Keras model, a SavedModel or a .tflite file to ONNX."""

from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf
import tensorflow_model
import tf2onnx
from converter import Conversion, Job, named

OPSET = 18


def from_tensorflow(model: tensorflow_model.Model) -> Any:
    def call(*tensors: Any) -> dict[str, Any]:
        return dict(zip(model.output_names, model.function(*tensors), strict=True))

    function = tf.function(call, autograph=False)
    return tf2onnx.convert.from_function(function, model.inputs, OPSET)[0]


def convert(job: Job) -> Conversion:
    if job.kind == "tflite":
        result = tf2onnx.convert.from_tflite(job.source, opset=OPSET)[0]
    else:
        result = from_tensorflow(tensorflow_model.load(Path(job.source)))
    result.graph.ClearField("doc_string")  # It names the source's path.
    onnx.save(result, job.folder / "model.onnx")
    return Conversion(named("tf2onnx"))
