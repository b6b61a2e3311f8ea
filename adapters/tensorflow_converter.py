"""TensorFlow's converter: a Keras model or a SavedModel to LiteRT, in built-in operators."""

from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_model
from converter import Conversion, Job, in_signature_order


def convert(job: Job) -> Conversion:
    model = tensorflow_model.load(Path(job.source))
    sizes = job.sizes_of({spec.name: spec.shape.as_list() for spec in model.inputs})
    specs = [tf.TensorSpec(sizes[spec.name], spec.dtype, spec.name) for spec in model.inputs]

    def call(*tensors: Any) -> dict[str, Any]:
        return dict(zip(model.output_names, model.function(*tensors), strict=True))

    # By way of a SavedModel: from a bare function, the variables of Keras 3 are not frozen.
    concrete = tf.function(call, autograph=False).get_concrete_function(*specs)
    holder = tf.Module()
    holder.weights = list(concrete.variables)
    holder.owner = None if job.kind == "keras" else model.owner
    tf.saved_model.save(holder, "saved", signatures=concrete)
    path = job.folder / "model.tflite"
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model("saved").convert())
    name = f"TensorFlow {tf.__version__}"
    return in_signature_order(name, path, list(sizes), model.output_names)
