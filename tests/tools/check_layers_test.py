import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "tools" / "check_layers.py"


def passes(file, include):
    return accepts(file, f"#include {include}")


def accepts(file, code):
    table = 'rows.add("data", field);'
    with tempfile.TemporaryDirectory() as root:
        for name, contents in {"src/options/rows.cpp": table, file: code}.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(contents + "\n")
        return subprocess.run([sys.executable, SCRIPT, root], capture_output=True).returncode == 0


class CheckLayers(unittest.TestCase):
    def test_allows_rows_below(self):
        self.assertTrue(passes("src/quant/a.cpp", '"graph/graph.h"'))
        self.assertTrue(passes("src/graph/a.cpp", "<onnx/onnx_pb.h>"))

    def test_refuses_rows_above_and_beside(self):
        for include in (
            '"quant/lower.h"',
            '"data/image/image.h"',
            '"../cli/flags.h"',
            "<api/subject.h>",
        ):
            self.assertFalse(passes("src/graph/a.h", include), include)

    def test_keeps_the_command_line_to_the_public_headers(self):
        self.assertTrue(passes("src/cli/a.cpp", '"onnxtune/onnxtune.h"'))
        self.assertFalse(passes("src/cli/a.cpp", '"api/subject.h"'))

    def test_confines_third_party_headers(self):
        self.assertFalse(passes("src/quant/a.cpp", "<onnxruntime_cxx_api.h>"))
        self.assertFalse(passes("include/onnxtune/a.h", "<nlohmann/json.hpp>"))

    def test_keeps_ranks_and_the_journal_from_algorithms(self):
        self.assertTrue(passes("src/api/a.cpp", '"exec/team.h"'))
        self.assertTrue(passes("src/tune/a.cpp", '"exec/executor.h"'))
        self.assertFalse(passes("src/tune/a.cpp", '"exec/team.h"'))

    def test_keeps_the_names_of_formats_in_their_folder(self):
        self.assertTrue(accepts("src/formats/a.cpp", "f(Format::kW8);"))
        self.assertTrue(accepts("src/tune/a.cpp", "f(Format::kFp32);"))
        self.assertFalse(accepts("src/tune/a.cpp", "f(Format::kW8);"))

    def test_keeps_flags_to_the_command_line(self):
        for code in (
            'warn("give --data");',
            'warn("a"\n "choose another -o");',
            'text("--{}", id)',
        ):
            self.assertFalse(accepts("src/quant/a.cpp", code), code)
            self.assertTrue(accepts("src/cli/a.cpp", code), code)
        for code in ('// "--data"', 'warn("srun --mpi=pmi2");', '{"/bin/sh", "-c"}'):
            self.assertTrue(accepts("src/quant/a.cpp", code), code)

    def test_checks_the_ids_of_options(self):
        for code in ('input_error(\n "a "\n "@data");', 'OptionId("data")', 'warn("me@host")'):
            self.assertTrue(accepts("src/quant/a.cpp", code), code)
        for code in ('text("give @dta");', 'OptionId("dta")', 'warn("give @data");'):
            self.assertFalse(accepts("src/quant/a.cpp", code), code)


if __name__ == "__main__":
    unittest.main()
