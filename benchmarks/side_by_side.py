"""Run onnxtune and its peers on the same samples, and judge every model on unseen ones.

Each tool is a process with one thread. It prints Markdown tables, and exits with 1 if a pick misses
its budget. See docs/benchmarks.md.
"""

import argparse
import itertools
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from cases import CASES, ROOT, add_places, given_data, model_path
from judge import Judge
from plot import draw
from process import Usage, run_measured
from results import NAMES, Row, keeps_budget, print_leading_rows, print_rows, print_seeds

QUICK = ["mobilenet", "squeezenet"]
FULL = [*QUICK, "resnet18", "resnet50", "minilm", "distilbert", "dinov2"]
TOOLS = ["onnxtune-all", *NAMES]
# Second settings of a peer, for the models where they are known to help. SeQTO's loop gives no
# model of the others in five minutes.
ONLY_FOR = {"nncf-bias": ["mobilenet"], "ort-percentile": QUICK, "seqto": QUICK}
ONLY_FOR["nncf"] = [model for model in CASES if model != "dinov2"]


class Run(NamedTuple):
    model: str
    tool: str
    budget: float | None = None
    seed: int = 0

    def folder(self, args: argparse.Namespace) -> Path:
        return args.out / "_".join(str(part) for part in self if part is not None)


def plan_runs(args: argparse.Namespace) -> list[Run]:
    runs = []
    for model, tool in itertools.product(args.models, args.tools):
        if model not in ONLY_FOR.get(tool, CASES):
            continue
        budgets = CASES[model].budgets
        if tool.startswith("onnxtune"):
            runs += [Run(model, tool, *pair) for pair in itertools.product(budgets, args.seeds)]
        elif tool.startswith("nncf"):
            runs += [Run(model, tool, budget) for budget in budgets]
        else:
            runs.append(Run(model, tool))
    return runs


def command_of(run: Run, args: argparse.Namespace) -> list[str | Path]:
    case, folder = CASES[run.model], run.folder(args)
    if run.tool.startswith("onnxtune") and run.budget:
        data = given_data(case, args, folder)
        return [
            *(args.program, "tune", model_path(case, args), "--data", data, "-o", folder),
            *("--jobs", "1", "--seed", str(run.seed), *case.flags(run.budget)),
            *(["--pick", "smallest"] if run.tool == "onnxtune" else []),
        ]
    return [
        *(sys.executable, Path(__file__).with_name("peers.py"), run.tool, run.model, folder),
        *("--shared", args.shared, "--prepared", args.prepared),
        *(["--budget", str(run.budget)] if run.budget else []),
    ]


def execute(run: Run, args: argparse.Namespace) -> Usage:
    folder = run.folder(args)
    saved = folder / "usage.json"
    ours = run.tool.startswith("onnxtune")
    if args.resume and saved.exists():
        return Usage(*json.loads(saved.read_text()))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    cap = args.cap or (900 if run.model in QUICK else 300)
    usage = run_measured(command_of(run, args), folder / "log.txt", None if ours else cap)
    saved.write_text(json.dumps(usage))
    for scratch in folder.glob("*.bin"):
        scratch.unlink()
    print(f"{folder.name}: {usage.outcome} in {usage.cpu_seconds:.1f} CPU s", file=sys.stderr)
    return usage


def rows_of(run: Run, usage: Usage, judge: Judge, args: argparse.Namespace) -> list[Row]:
    """One for each model that the run left, and one for each budget that it left none for."""
    if run.tool == "seqto":
        wanted = [(f"{budget:g}", "", budget) for budget in judge.case.budgets]
    else:
        picks = {"onnxtune": ["smallest"], "onnxtune-all": ["fastest", "balanced"]}
        if "onnxtune" not in args.tools:
            picks["onnxtune-all"].append("smallest")
        wanted = [(pick or "model", pick, run.budget or 0) for pick in picks.get(run.tool, [""])]
    rows = []
    for name, pick, budget in wanted:
        row = Row(run.model, "onnxtune" if pick else run.tool, pick, budget, run.seed, *usage)
        path = run.folder(args) / f"{name}.onnx"
        if (first := path.with_name(f"{name}.first")).exists():
            row = row._replace(first_pass_seconds=float(first.read_text()))
        usable = path.exists() and usage.outcome != "failed"
        try:
            rows.append(row._replace(**judge.measure(path)) if usable else row)
        except Exception as error:  # The runtime's exceptions share no base class of their own.
            print(f"{path}: {error}", file=sys.stderr)
            rows.append(row._replace(outcome="does not run"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench")
    parser.add_argument("--models", nargs="+", choices=CASES, default=FULL)
    parser.add_argument("--quick", dest="models", action="store_const", const=QUICK)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="for onnxtune")
    parser.add_argument("--cap", type=int, help="CPU seconds for a peer: 900 if quick, else 300")
    parser.add_argument("--workers", type=int, default=1, help="tools that run at once")
    parser.add_argument("--resume", action="store_true", help="reuse the finished runs in --out")
    args = parser.parse_args()
    for path in (model_path(CASES[model], args) for model in args.models):
        if not path.exists():
            sys.exit(f"{path} is missing; see docs/benchmarks.md")

    runs = plan_runs(args)
    with ThreadPoolExecutor(args.workers) as pool:
        usages = list(pool.map(lambda run: execute(run, args), runs))
    rows = []
    for model in args.models:
        judge = Judge(CASES[model], args)
        for run, usage in zip(runs, usages, strict=True):
            rows += rows_of(run, usage, judge, args) if run.model == model else []

    (args.out / "results.json").write_text(json.dumps([row._asdict() for row in rows], indent=1))
    draw(rows, args.out / "peers.png")
    print_leading_rows(rows)
    print_rows(rows)
    if len(args.seeds) > 1:
        print_seeds(rows)
    sys.exit(0 if all(keeps_budget(row, row.budget) for row in rows if row.pick) else 1)


if __name__ == "__main__":
    main()
