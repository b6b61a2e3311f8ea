"""ONNX's own backend cases: `run` must pass each one that stock Python onnxruntime passes."""

import json
import os
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from engines import read_pb, write_set
from onnx.backend.test.loader import load_model_tests

SHARES = 2  # So that both cores work.
# Most operators have many cases that differ in a type or an attribute.
STEP = 1 if os.environ.get("ONNXTUNE_ALL_CASES") else 4
VERIFY = ("--verify", "ref", "--verify-every-value")


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def contents(case):
    """The model and its first data set, whether the package holds them as files or as code."""
    is_file = case.model is None
    model = onnx.load(Path(case.model_dir, "model.onnx")) if is_file else case.model
    if not all(v.type.HasField("tensor_type") for v in [*model.graph.input, *model.graph.output]):
        return None
    if not is_file:
        return model, *([as_array(value) for value in role] for role in case.data_sets[0])
    folder = Path(case.model_dir, "test_data_set_0")
    files = (sorted(folder.glob(f"{role}_*.pb")) for role in ("input", "output"))
    return model, *([read_pb(file) for file in role] for role in files)


def matches(got, want):
    if want.dtype.kind in "OU":
        return got.shape == want.shape and np.array_equal(got, want)
    same_kind = (got.shape, got.dtype) == (want.shape, want.dtype)
    return same_kind and np.allclose(got, want, rtol=0.05, atol=0.01, equal_nan=True)


def python_passes(model, inputs, outputs):
    try:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        names = [value.name for value in session.get_inputs()]
        results = session.run(None, dict(zip(names, inputs, strict=True)))
    except Exception:
        return False
    return all(matches(got, want) for got, want in zip(results, outputs, strict=True))


def with_one_value_changed(array):
    changed = array.astype(object) if array.dtype.kind == "U" else array.copy()
    value = changed.flat[-1]
    if changed.dtype == object:
        changed.flat[-1] = value + "?"
    else:
        changed.flat[-1] = 0 if abs(float(value)) >= 0.5 or np.isnan(value) else 1
    return changed


@pytest.mark.parametrize("share", range(SHARES))
def test_passes_what_python_passes_and_notices_one_changed_value(tool, share):
    with warnings.catch_warnings(action="ignore"):
        cases = [*load_model_tests(kind="node"), *load_model_tests(kind="simple")]
    cases = cases[share :: SHARES * STEP]
    tried, failed, unnoticed = 0, {}, []
    for case in cases:
        parts = contents(case)
        # The runtime draws another seed in each process.
        if not parts or "bernoulli" in case.name or not python_passes(*parts):
            continue
        model, inputs, outputs = parts
        tried += 1
        write_set(case.name, inputs, outputs)
        onnx.save(model, f"{case.name}/model.onnx")
        command = ("run", f"{case.name}/model.onnx", "--load-ref", case.name, *VERIFY)
        if (done := tool.run(*command)).returncode != 0:
            failed[case.name] = done.stderr
        if outputs[-1].size:
            write_set(case.name, [], [*outputs[:-1], with_one_value_changed(outputs[-1])])
            if tool.run(*command).returncode != 1:
                unnoticed.append(case.name)
    print(f"{tried - len(failed)} of the {tried} that Python passes; {len(cases)} in all")
    assert not failed, json.dumps(failed, indent=1)
    assert not unnoticed
    assert tried > 1000 / (SHARES * STEP)
