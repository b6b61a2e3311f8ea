"""onnx2tf: ONNX to LiteRT. It rewrites the file that it is given, which must be a copy."""

import os
import shutil
import sys
from pathlib import Path

import onnx
import onnx2tf
from converter import Conversion, Job, in_signature_order, named


def convert(job: Job) -> Conversion:
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # It runs onnxsim.
    graph = onnx.load(job.source, load_external_data=False).graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    # Images go channels last, as LiteRT's users expect. It would do the same to tokens or sound.
    as_they_are = [value.name for value in inputs if len(value.type.tensor_type.shape.dim) != 4]
    onnx2tf.convert(
        input_onnx_file_path=job.source,
        output_folder_path="written",
        copy_onnx_input_output_names_to_tflite=True,
        keep_shape_absolutely_input_names=as_they_are or None,
        verbosity="error",
    )
    path = job.folder / "model.tflite"
    shutil.move(f"written/{Path(job.source).stem}_float32.tflite", path)
    names = [value.name for value in inputs], [value.name for value in graph.output]
    return in_signature_order(named("onnx2tf"), path, *names)
