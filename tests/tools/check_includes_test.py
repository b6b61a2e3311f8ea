import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "tools" / "check_includes.py"
NEIGHBOURS = {
    "src/graph/node.h": "namespace onnxtune::graph {\nstruct Node {};\nint count(Node node);\n}",
    "src/graph/graph.h": '#include "graph/node.h"',
    "src/graph/other.cpp": "namespace onnxtune::graph {\nint helper() { return 1; }\n}",
}


def complaints(includes, statement, namespace="graph"):
    code = "".join(f"#include {include}\n" for include in includes)
    code += f"namespace onnxtune::{namespace} {{\nvoid f() {{\n  {statement}\n}}\n}}"
    with tempfile.TemporaryDirectory() as root:
        for name, contents in {**NEIGHBOURS, f"src/{namespace}/a.cpp": code}.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(contents + "\n")
        done = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    assert (done.returncode == 0) == (done.stderr == "")
    return done.stderr


class CheckIncludes(unittest.TestCase):
    def test_names_the_header_that_is_missing(self):
        self.assertIn("uses Node without src/graph/node.h", complaints([], "Node node;"))
        self.assertIn("uses count without", complaints([], "graph::count({});", "quant"))
        self.assertIn("uses std::set without <set>", complaints([], "std::set<int> s;"))

    def test_refuses_a_name_from_another_source_file(self):
        self.assertIn("uses helper without src/graph/other.cpp", complaints([], "helper();"))

    def test_follows_includes(self):
        self.assertEqual(complaints(['"graph/graph.h"', "<set>"], "std::set<Node> s;"), "")

    def test_passes_over_comments_text_and_members(self):
        self.assertEqual(complaints([], 'x.count("Node");  // Node'), "")


if __name__ == "__main__":
    unittest.main()
