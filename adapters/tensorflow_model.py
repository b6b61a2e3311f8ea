"""Loads a Keras model or a SavedModel as one function, without running any Python of its own."""

import json
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from interface import BadOption

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
import h5py
import keras
import tensorflow as tf

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class Model:
    function: Any  # A tf.function with `inputs` as its signature. It returns a list of tensors.
    inputs: list[Any]  # A named tf.TensorSpec for each argument. A free axis is None.
    output_names: list[str]  # In the order of that list.
    owner: Any  # The loaded object. The function's variables live only as long as it does.


def load(path: Path, signature: str = "") -> Model:
    """`path` is a Keras file of any name, or a SavedModel's folder or its saved_model.pb.

    A Keras model keeps the order of its inputs and outputs. Those of a SavedModel, like those of a
    dictionary, go by name. Raises BadOption for a model that is refused, or a wrong `signature`.
    """
    if path.is_dir() or path.name in GRAPH_FILES:
        return load_saved_model(path if path.is_dir() else path.parent, signature)
    return load_keras(path)


def in_order(names: Any) -> list[str]:
    """With output_2 before output_10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def as_function(call: Any, inputs: list[Any]) -> Any:
    # AutoGraph would write files to $TMPDIR, and no Python control flow is left to convert.
    return tf.function(call, input_signature=inputs, autograph=False)


def load_saved_model(folder: Path, signature: str) -> Model:
    tags = tag_set(folder)
    loaded = tf.saved_model.load(str(folder), tags=tags)
    names = sorted(loaded.signatures)
    if not names:
        raise BadOption("has no signature; save it with `signatures=`, or with Keras's export()")
    if signature and signature not in names:
        raise BadOption(f"has no signature '{signature}', only {', '.join(names)}")
    if not signature and DEFAULT_SIGNATURE not in names and len(names) > 1:
        raise BadOption(
            f"has the signatures {', '.join(names)}; "
            f"choose one, as in --engine tensorflow:signature={names[0]}"
        )
    usual = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in names else names[0]
    concrete = loaded.signatures[signature or usual]
    specs = concrete.structured_input_signature[1]
    input_names, output_names = in_order(specs), in_order(concrete.structured_outputs)

    def call(*tensors: Any) -> list[Any]:
        results = concrete(**dict(zip(input_names, tensors, strict=True)))
        return [results[name] for name in output_names]

    inputs = [tf.TensorSpec(specs[name].shape, specs[name].dtype, name) for name in input_names]
    return Model(as_function(call, inputs), inputs, output_names, loaded)


def tag_set(folder: Path) -> list[str] | None:
    """TensorFlow 1 may have saved a graph for training beside the one for serving."""
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    return ["serve"] if len(parse_saved_model(str(folder)).meta_graphs) > 1 else None


def keras_config(path: Path) -> tuple[str, Any]:
    """The suffix by which Keras knows the file's format, and the model's description."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            if "model_config" not in file.attrs:
                raise BadOption("holds no Keras model, perhaps only weights; use model.save()")
            return ".h5", json.loads(file.attrs["model_config"])
    if not zipfile.is_zipfile(path):
        raise BadOption("is damaged, cut short or not a Keras model; save or download it again")
    with zipfile.ZipFile(path) as archive:
        return ".keras", json.loads(archive.read("config.json"))


def layers_with_code(config: Any, layer: str = "") -> Iterator[str]:
    """Those that hold marshalled Python, as Keras 3 or Keras 2 writes it."""
    if isinstance(config, dict):
        layer = config["name"] if isinstance(config.get("name"), str) else layer
        kinds = config.get("function_type"), config.get("output_shape_type")
        is_marshalled = "lambda" in kinds or isinstance(config.get("function"), list)
        if is_marshalled or config.get("class_name") == "__lambda__":
            yield layer
        config = list(config.values())
    for part in config if isinstance(config, list) else []:
        yield from layers_with_code(part, layer)


def read_keras(path: Path) -> Any:
    suffix, config = keras_config(path)
    advice = "export it as a SavedModel, with model.export()"
    # Not left to safe_mode, which some versions of Keras ignore for .h5 files.
    for layer in layers_with_code(config):
        raise BadOption(f"the layer '{layer}' holds Python code, which is never run; {advice}")
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, f"model{suffix}")
        link.symlink_to(path.absolute())
        try:
            return keras.saving.load_model(link, compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            own = re.search(r"(?:Could not locate \w+|Unknown [\w ]+:) '([^']+)'", str(error))
            if not own:
                raise
            raise BadOption(f"needs '{own[1]}', which is not part of Keras; {advice}") from None


def names_in(structure: Any, own_names: list[str]) -> list[str]:
    """For each tensor, its key in a dictionary, or else its own name; numbered where they clash."""
    paths = [path for path, _ in keras.tree.flatten_with_path(structure)]
    names = [
        "_".join(map(str, path)) if any(isinstance(key, str) for key in path) else own
        for path, own in zip(paths, own_names, strict=True)
    ]
    return [
        f"{name}_{names[:at].count(name)}" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def load_keras(path: Path) -> Model:
    model = read_keras(path)
    if not getattr(model, "inputs", None):
        raise BadOption("does not say what its inputs are; build it with a keras.Input")
    # A Sequential model knows its tensors only as flat lists.
    is_chain = isinstance(model, keras.Sequential)
    taken = model.inputs[0] if is_chain else model.input
    given = model.outputs if is_chain else model.output
    names = names_in(taken, [tensor.name for tensor in model.inputs])
    inputs = [
        tf.TensorSpec(tensor.shape, tensor.dtype, name)
        for tensor, name in zip(model.inputs, names, strict=True)
    ]
    last = [model.layers[-1].name] * len(model.outputs) if is_chain else model.output_names

    def call(*tensors: Any) -> list[Any]:
        return keras.tree.flatten(
            model(keras.tree.pack_sequence_as(taken, tensors), training=False)
        )

    return Model(as_function(call, inputs), inputs, names_in(given, last), model)
