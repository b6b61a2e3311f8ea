"""`onnxtune run`: inputs, timing, verifying and compiled models."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from engines import read_pb, write_set
from judge import EXAMPLE, dense, make, normal, run, samples
from PIL import Image

REF = ("run", "model.onnx", "--load-ref", "ref", "--verify", "ref")
ONE = ("run", "model.onnx", "--shape-info", "0:1x64")


def identity(*types, shape="[400]"):
    inputs, outputs = (
        ", ".join(f"{kind}{shape} {letter}{i}" for i, kind in enumerate(types)) for letter in "xy"
    )
    nodes = " ".join(f"y{i} = Identity(x{i})" for i in range(len(types)))
    return make(f"({inputs}) => ({outputs}) {{ {nodes} }}")


def verdict(tool, got, want, *more):
    """The exit status and the checks, for a model that gives `got`."""
    kind = onnx.TensorProto.DataType.Name(onnx.numpy_helper.from_array(got).data_type).lower()
    tool.save(identity(kind, shape=str(list(got.shape))))
    write_set("ref", [got], [want])
    done = tool.run(*REF, *more, "--json")
    return done.returncode, json.loads(done.stdout)["verification"]["checks"]


def floats(*values):
    return np.array(values, np.float32)


def test_random_inputs_keep_the_default_bounds(tool):
    tool.save(identity("float", "float16", "int64", "int8", "uint16", "bool", "string"))
    tool.json("run", "-m", "model.onnx", "--save-ref", "ref")
    single, half, long, byte, unsigned, flags, words = (
        read_pb(f"ref/input_{i}.pb") for i in range(7)
    )
    for values in (single, half):
        assert -0.1001 < values.min() < -0.09 and 0.09 < values.max() < 0.1001
    assert set(long) == set(byte) == set(range(-10, 11)) and set(unsigned) == set(range(11))
    assert 150 < flags.sum() < 250 and len(set(words)) > 10
    assert list(read_pb("ref/output_6.pb")) == list(words)


def test_bounds_shapes_and_seed(tool):
    tool.save(identity("float", "int64", shape="[N, M]"))
    assert "--shape-info 0:1x1,1:1x1" in tool.error("run", "model.onnx")
    command = ("run", "--model", "model.onnx", "--shape-info", "0:10x20,x1:7x5")
    bounds = ("--lower-bound", "int64:3,float32:-2", "--upper-bound", "int64:4,float32:-1")
    for folder, seed in (("usual", ()), ("same", ("--seed", 42)), ("other", ("--seed", 1))):
        tool.json(*command, *bounds, *seed, "--save-ref", folder)
    x, k = read_pb("usual/input_0.pb"), read_pb("usual/input_1.pb")
    assert (x.shape, k.shape, set(k.flat)) == ((10, 20), (7, 5), {3, 4})
    assert -2 <= x.min() < x.max() <= -1
    assert (x == read_pb("same/input_0.pb")).all() and (x != read_pb("other/input_0.pb")).any()


def test_takes_a_seed_as_run_onnx_model_does(tool):
    tool.save(identity("float", shape="[2]"))
    for word, seed in (("42.0", 42), ("7.9", 7), ("42.000", 42), (2**64 - 1, 2**64 - 1)):
        assert tool.json("run", "model.onnx", "--seed", word)["seed"] == seed
    for word in ("-1", "nan", "1e30", "many"):
        assert f"--seed: '{word}' is not" in tool.error("run", "model.onnx", f"--seed={word}")


def test_shape_info_has_ranges_and_the_model_s_own_sizes(tool):
    graph = "(float[N, M] a, float[N, 3] b, float[N] c) => (float[N, M] y) { y = Neg(a) }"
    tool.save(make(graph))
    for words, shapes in (
        ("-1:2x3", [[2, 3], [2, 3], [2]]),
        ("-1:2x-1, a:2x5", [[2, 5], [2, 3], [2]]),
        ("0:4x1,1-2:4", [[4, 1], [4, 3], [4]]),
    ):
        (sample,) = tool.json("run", "model.onnx", f"--shape-info={words}")["samples"]
        assert [value["shape"] for value in sample["inputs"]] == shapes
    assert "axis 1 needs a size" in tool.error("run", "model.onnx", "--shape-info=0:2x-1")
    assert "is not a range" in tool.error("run", "model.onnx", "--shape-info=1-3:2")


def test_takes_the_command_line_of_run_onnx_model(tool):
    tool.save(identity("float", shape="[2]"))
    tool.json(
        "run", "--compile-args=", "--model=model.onnx", "--save-ref=ref", "--write-compile-log"
    )
    line = "-c -O1 -m model.onnx -o net --save-model=kept --load-ref=ref --verify=ref -w 1 -n 2"
    more = "--verify-with-softmax=-1 --verify-every-value --write-compile-log own.log"
    assert tool.json("run", *line.split(), *more.split())["verification"]["passed"]
    assert all(Path(name).exists() for name in ("compile.log", "own.log", "kept/net.compiled"))


def test_saved_outputs_are_the_runtime_s_and_replace_older_ones(tool):
    feeds = samples(2, 64, count=3)
    tool.save(dense(), feeds)
    tool.json("run", "model.onnx", "--data", "data", "--save-ref", "ref")
    for number, (expected,) in enumerate(run("model.onnx", feeds)):
        np.testing.assert_allclose(read_pb(f"ref/test_data_set_{number}/output_0.pb"), expected)
    assert len(tool.json(*REF)["samples"]) == 3
    assert len(tool.json("run", "model.onnx", "--data", "ref")["samples"]) == 3
    assert "inputs are never written" in tool.error(*REF, "--save-ref", "ref")
    tool.json(*ONE, "--save-ref", "ref")
    assert sorted(path.name for path in Path("ref").iterdir()) == ["input_0.pb", "output_0.pb"]


def test_images_are_preprocessed_and_a_broken_one_is_skipped(tool):
    Path("images").mkdir()
    for level in (51, 255):
        Image.new("L", (28, 28), level).save(f"images/{level}.png")
    Path("images/broken.png").write_bytes(b"\x89PNG")
    more = ("--data", "images", "--preprocess", "unit", "--print-input")
    record = tool.json("run", EXAMPLE / "model.onnx", *more)
    assert [set(sample["inputs"][0]["values"]) for sample in record["samples"]] == [{1}, {0.2}]
    assert "broken.png" in record["warnings"][0]


@pytest.mark.parametrize("keys", [("x", "y"), ("input_0", "output_0")])
def test_references_from_numpy(tool, keys):
    tool.save(dense())
    x = normal(3, 64)
    (y,) = run("model.onnx", [{"x": x}])[0]
    command = ("run", "model.onnx", "--load-ref-from-numpy", "ref.npz", "--verify", "ref")
    for shift, status in ((0, 0), (1, 1)):
        np.savez("ref.npz", **dict(zip(keys, (x.astype(float), y + shift), strict=True)))
        assert tool.run(*command).returncode == status


def test_a_script_is_never_run(tool):
    tool.save(dense())
    Path("ref.py").write_text("open('ran', 'w')")
    assert "never run" in tool.error("run", "model.onnx", "--load-ref-from-numpy", "ref.py")
    assert not Path("ran").exists()


def test_printing(tool):
    tool.save(identity("float", "string", shape="[2, 2]"))
    words = np.array([["a", 'b"\n'], ["é", ""]], object)
    write_set("ref", [floats([0.1, np.nan], [-np.inf, 3]), words])
    printed = tool.run(*REF[:4], "--print-output", "--print-signatures").stdout
    assert "Output 'y0': float32 [2, 2]\n  [0] 0.1 nan\n  [1] -inf 3.0\n" in printed
    assert '  [0] "a" "b\\"\\n"\n  [1] "é" ""\n' in printed
    assert "Inputs\n  x0   float32   [2, 2]" in printed and "Input '" not in printed


def test_timing_leaves_out_the_warm_up_and_the_quartiles(tool):
    tool.save(dense())
    timing = tool.json(*ONE, "-w", 3, "-n", 21)["timing"]
    whole, middle = timing["all"], timing["middle_half"]
    assert (timing["warmup"], whole["runs"], middle["runs"]) == (3, 21, 11)
    assert whole["min"] <= middle["min"] <= whole["median"] == middle["median"] <= whole["max"]


@pytest.mark.parametrize(
    ("got", "want", "status"),
    [
        (floats(105, 0.0099), floats(100, 0), 0),
        (floats(105.02), floats(100), 1),
        (floats(95.1), floats(100), 0),
        (floats(100), floats(95.1), 1),  # The tolerance is a share of the reference.
        (floats(0.0101), floats(0), 1),
        (floats(np.nan, np.inf), floats(np.nan, np.inf), 0),
        (floats(np.nan), floats(0), 1),
        (floats(0), floats(np.nan), 1),
        (floats(1e38), floats(np.inf), 1),
        (floats(-np.inf), floats(np.inf), 1),
        (floats(1, 1), floats([1, 1]), 1),
        (floats(1), np.ones(1), 1),
        (np.array([0], np.uint8), np.array([255], np.uint8), 1),
        (np.array([True]), np.array([False]), 1),
    ],
)
def test_every_value(tool, got, want, status):
    assert verdict(tool, got, want, "--verify-every-value")[0] == status


def test_softmax_ignores_a_shift_and_does_not_overflow(tool):
    logits, softmax = floats([1000, 1001], [-5, 5]), ("--verify-with-softmax", -1)
    assert verdict(tool, logits + 5000, logits, *softmax)[0] == 0
    assert verdict(tool, logits[:, ::-1].copy(), logits, *softmax)[0] == 1
    status, checks = verdict(tool, logits + 5000, logits, *softmax, "--verify-every-value")
    assert (status, [check["passed"] for check in checks]) == (1, [False, True])
    assert "has an axis 2" in tool.error(*REF, "--verify-with-softmax", 2)


def test_softmax_hides_no_mismatch(tool):
    got, want = floats([np.nan, 1, 2]), floats([50, np.nan, -7])
    assert verdict(tool, got, got, "--verify-with-softmax", 1)[0] == 0
    assert verdict(tool, got, want, "--verify-with-softmax", 1)[0] == 1
    assert "longer than 1" in tool.error(*REF, "--verify-with-softmax", 0)


def test_an_output_whose_type_cannot_be_inferred_is_verified(tool):
    tool.save(dense("g = com.microsoft.Gelu(z)  y = Neg(g)"))
    tool.json(*ONE, "--verify-all-ops", "--save-ref", "ref")
    onnx.save_tensor(
        onnx.numpy_helper.from_array(read_pb("ref/output_4.pb") + 1), "ref/output_4.pb"
    )
    assert "the first node to fail is 'g'" in tool.error(*REF, "--verify-all-ops", status=1)


def test_a_mismatch_lists_the_worst_few(tool):
    got = np.ones((100, 100), np.float32)
    got[42, 7] = 9
    status, (check,) = verdict(tool, got, np.zeros_like(got))
    assert (status, check["mismatches"], len(check["worst"])) == (1, 10000, 5)
    assert check["worst"][0] == {"sample": "ref", "position": [42, 7], "actual": 9, "expected": 0}
    done = tool.run(*REF)
    assert "[42, 7]" in done.stdout and len(done.stdout.splitlines()) < 25
    assert done.stderr.endswith("'y0' differs from the reference in 10000 of 10000 values\n")


def test_all_ops_names_the_first_node_that_differs(tool):
    tool.save(dense())
    tool.json(*ONE, "--verify-all-ops", "--save-onnx", "all.onnx", "--save-ref", "ref")
    kept = onnx.load("all.onnx")
    onnx.checker.check_model(kept, full_check=True)
    assert [output.name for output in kept.graph.output] == ["y", "h", "r", "z"]
    faulty = dense()
    faulty.graph.node[1].op_type = "Sigmoid"
    tool.save(faulty)
    assert "the first node to fail is 'r'" in tool.error(*REF, "--verify-all-ops", status=1)


def test_verifying_the_runtime_against_itself_is_refused(tool):
    tool.save(dense())
    assert "against itself" in tool.error(*ONE, "--verify", "onnxruntime")
    assert tool.json(*ONE, "--verify", "onnxruntime", "-c", "-O0")["warnings"] == []


def test_the_cache_is_keyed_by_model_and_options(tool):
    def origin(*more):
        return tool.json(*ONE, "--cache-model", "cache", "--verify", "onnxruntime", *more)[
            "compiled"
        ]

    tool.save(dense())
    changes = [(), ("-c=-O1",), ("--engine", "ort:opt=none"), ("--compile-using-input-shape",)]
    assert [origin(*more) for more in changes * 2] == ["compiled"] * 4 + ["cached"] * 4
    for file in Path("cache").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert [origin(), origin()] == ["compiled", "cached"]
    tool.save(dense("y = Neg(z)"))
    assert origin() == "compiled"


def test_a_saved_model_is_never_used_for_another(tool):
    tool.save(dense(), samples(2, 64, count=1))
    tool.json(*ONE, "-C", "--compile-using-input-shape", "--save-model", "kept", "-c", "-O1")
    load = ("run", "--load-model", "kept")
    assert tool.json(*load)["machine"]["engine"].endswith("(opt=basic)")
    assert tool.json(*load, "model.onnx")["inputs"][0]["shape"] == [1, 64]
    assert "was compiled by ONNX Runtime" in tool.error(*load, "--engine", "reference")
    tool.save(dense("y = Neg(z)"))
    assert "from another model" in tool.error(*load, "model.onnx")
    file = Path("kept/model.compiled")
    file.write_bytes(file.read_bytes().replace(b'"spec":"ort"', b'"spec":"exec:touch ran"'))
    assert "give that --engine again" in tool.error(*load) and not Path("ran").exists()
    file.write_bytes(file.read_bytes().replace(b'"format_version":1', b'"format_version":2'))
    assert "version 2" in tool.error(*load)


def test_the_log_is_kept_when_the_engine_fails(tool):
    tool.save(make("(float[2] x) => (float[2] y) { y = NoSuchOperator(x) }"))
    tool.error("run", "model.onnx", "--log-to-file", "my.log", status=3)
    assert "NoSuchOperator" in Path("my.log").read_text()


def test_flags_of_another_compiler_are_passed_over_aloud(tool):
    tool.save(dense())
    record = tool.json(*ONE, "-c", "-O1 --march=z16")
    assert record["machine"]["engine"].endswith("(opt=basic)")
    assert record["warnings"] == ["--compile-args: ort has no use for --march=z16"]


def test_options_from_a_config_file(tool):
    tool.save(dense())
    options = {"model": "../model.onnx", "n": 5, "shape-info": "0:2x64", "save_ref": "ref"}
    Path("folder").mkdir()
    Path("folder/run.json").write_text(json.dumps(options))
    assert tool.json("run", "--config", "folder/run.json")["timing"]["all"]["runs"] == 5
    assert read_pb("folder/ref/input_0.pb").shape == (2, 64)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-n 0", "-n must be from 1"),
        ("--verify ref", "needs --load-ref"),
        ("--verify-every-value", "say what to verify against"),
        ("--verify onnxruntime --rtol -1", "--rtol must be 0 or more"),
        ("--save-onnx a.onnx", "--verify-all-ops"),
        ("--verify-all-ops --save-onnx model.onnx", "inputs are never written"),
        ("--log-to-file model.onnx", "inputs are never written"),
        ("--verify-all-ops --save-onnx a --log-to-file ./a", "name the same file"),
        ("--shape-info 1:1x64", "there is no input '1', only 0 (x)"),
        ("--shape-info 0:1x63", "does not fit input 'x'"),
        ("--lower-bound -1", "needs its type"),
        ("--lower-bound float33:1", "is not a type"),
        ("--lower-bound float32:1", "would run from 1 down to 0.1"),
        ("--upper-bound uint8:256", "cannot be a bound of uint8"),
        ("--load-ref data", "has no such files"),
        ("--load-ref short", "has no input_0.pb"),
        ("--load-ref ref --data data", "give one of"),
        ("--load-ref ref --verify ref", "has no output_0.pb"),
        ("--load-ref wrong", "has float64 [1, 64] for input 'x'"),
        ("--save-model a --cache-model b", "give one of"),
        ("--load-model data", "make one with --save-model"),
        ("-C --verify onnxruntime", "runs nothing"),
        ("--engine reference --save-model a", "does not compile models"),
        ("--engine-timeout 0", "must be above 0"),
    ],
)
def test_bad_usage(tool, words, cause):
    tool.save(dense())
    write_set("ref", [normal(1, 64)])
    write_set("short", [], [normal(1, 32)])
    write_set("wrong", [np.zeros((1, 64))])
    assert cause in tool.error(*ONE, *words.split())
