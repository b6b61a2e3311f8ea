"""Without --overwrite, no command loses a file that is not as onnxtune left it."""

import shutil
from pathlib import Path

import onnx
import pytest
from engines import write_set
from judge import dense, normal, samples

TUNE = "tune model.onnx --data data -o out"
DIFF = "diff model.onnx other.onnx --data data --reduce -o out"
# A command, and one of the files that it writes.
WRITES = [
    ("quantize model.onnx --to fp16", "model_fp16.onnx"),
    ("quantize model.onnx --to w8 --external-data -o small.onnx", "small.onnx.data"),
    ("quantize model.onnx --to w8 --split parts -o small.onnx", "parts/01_device.onnx"),
    ("run model.onnx --shape-info 0:1x64 --save-ref ref", "ref/output_0.pb"),
    ("run model.onnx --data data --save-ref ref", "ref/test_data_set_3/input_0.pb"),
    ("run model.onnx -C --log-to-file", "compilation.log"),
    ("run model.onnx -C --log-to-file notes.txt", "notes.txt"),
    ("run model.onnx -C --verify-all-ops --save-onnx all.onnx", "all.onnx"),
    ("run model.onnx -C --save-model kept", "kept/model.compiled"),
    (TUNE, "out/smallest.onnx"),
    (TUNE, "out/smallest.plan.json"),
    (TUNE, "out/report.html"),
    (TUNE, "out/report/points.csv"),
    (DIFF, "out/report.html"),
    (DIFF, "out/reduced-1/model.onnx"),
    ("mutate model.onnx --count 1 -o out", "out/manifest.csv"),
    ("compat model.onnx -o out", "out/annotated.onnx"),
]


@pytest.fixture(autouse=True)
def models(tool):
    tool.save(dense(), samples(1, 64))
    onnx.save(dense("y = Neg(z)"), "other.onnx")


def contents():
    return {p: p.read_bytes() for p in Path().rglob("*") if p.is_file() and p.suffix != ".journal"}


def assert_kept_until_overwritten(tool, words, file):
    before = contents()
    line = tool.error(*words)
    assert file.name in line and "--overwrite" in line
    assert contents() == before
    tool.json(*words, "--overwrite")
    assert file.read_bytes() != before[file]


@pytest.mark.parametrize(("command", "name"), WRITES)
def test_a_file_of_the_user_s_is_kept(tool, command, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    assert_kept_until_overwritten(tool, command.split(), Path(name))


@pytest.mark.parametrize(("command", "name"), WRITES)
def test_a_result_is_replaced_until_the_user_changes_it(tool, command, name):
    tool.json(*command.split())
    tool.json(
        *command.split(), *([] if command.startswith(("mutate", "compat")) else ["--seed", 1])
    )
    changed = bytearray(Path(name).read_bytes())
    changed[-2] ^= 1
    Path(name).write_bytes(changed)
    assert_kept_until_overwritten(tool, command.split(), Path(name))


def test_a_default_name_takes_a_new_result_and_o_replaces_anything(tool):
    tool.json("quantize", "model.onnx", "--to", "w8")
    first = Path("model_w8.onnx").read_bytes()
    tool.json("quantize", "model.onnx", "--to", "w8", "--data", "data")
    assert Path("model_w8.onnx").read_bytes() != first
    Path("mine.onnx").write_text("mine")
    tool.json("quantize", "model.onnx", "--to", "w8", "-o", "mine.onnx")
    assert Path("mine.onnx").read_bytes() == first


def test_a_link_is_the_user_s_even_if_it_leads_nowhere(tool):
    Path("model_w8.onnx").symlink_to("elsewhere.onnx")
    assert "--overwrite" in tool.error("quantize", "model.onnx", "--to", "w8")
    assert Path("model_w8.onnx").is_symlink()


def test_test_sets_from_elsewhere_are_not_deleted(tool):
    for number in range(3):
        write_set(f"ref/test_data_set_{number}", [normal(1, 64, seed=number)])
    words = ["run", "model.onnx", "--shape-info", "0:1x64", "--save-ref", "ref"]
    before = contents()
    assert "test_data_set_0/input_0.pb" in tool.error(*words)
    assert contents() == before
    tool.json(*words, "--overwrite")
    assert sorted(path.name for path in Path("ref").iterdir()) == ["input_0.pb", "output_0.pb"]


def test_asking_for_one_pick_leaves_the_others(tool):
    tool.json(*TUNE.split())
    Path("out/fastest.onnx").write_text("edited")
    others = {p: held for p, held in contents().items() if p.stem.startswith(("fast", "balanced"))}
    others = {p: held for p, held in others.items() if p.parent == Path("out")}
    record = tool.json(*TUNE.split(), "--pick", "smallest")
    assert len(others) == 4 and all(path.read_bytes() == held for path, held in others.items())
    assert "fastest.onnx is left" in " ".join(record["warnings"])
    # They were tested against the earlier budget, so they must not pass for this run's.
    tool.json(*TUNE.split(), "--pick", "smallest", "--min-sqnr", 40, "--overwrite")
    assert not any(path.exists() for path in others)


def test_report_keeps_an_edited_page_and_knows_a_copied_folder(tool):
    tool.json(*TUNE.split())
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    tool.json("report", "copy", "--objectives", "size,latency")
    with Path("out/report.html").open("a") as page:
        page.write("<p>Approved</p>")
    assert_kept_until_overwritten(tool, ["report", "out"], Path("out/report.html"))


def test_a_folder_without_a_ledger_is_drawn_again_if_that_changes_nothing(tool):
    tool.json(*TUNE.split())
    Path("out/.onnxtune-written").unlink()
    tool.json("report", "out")
    assert "--overwrite" in tool.error(*TUNE.split())


def test_a_journal_that_is_a_link_is_not_written_through(tool):
    Path("out").mkdir()
    Path("mine").touch()
    Path("out/run.journal").symlink_to("../mine")
    assert "run.journal" in tool.error(*TUNE.split())
    assert Path("mine").read_bytes() == b""


@pytest.mark.parametrize(
    ("first", "second"), [(TUNE, DIFF), (DIFF, "compat model.onnx -o out"), (DIFF, TUNE)]
)
def test_one_command_does_not_replace_another_s_report(tool, first, second):
    tool.json(*first.split())
    assert_kept_until_overwritten(tool, second.split(), Path("out/report.html"))
