"""Kill a SqueezeNet run at 70% of its CPU time, and resume it at another --jobs.

It prints a Markdown table, and exits with 1 if smallest.onnx differs from an unbroken run's, or if
resuming takes over 0.7 of that run's CPU time. See docs/benchmarks.md.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KILLED_AT = 0.7
MAX_SHARE = 0.7


def cpu_seconds(command: list[str | Path], kill_after: float = math.inf) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while True:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            if (status == 0) != math.isinf(kill_after):
                sys.exit("onnxtune failed, or ended before it could be killed")
            return usage.ru_utime + usage.ru_stime
        user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        if (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") >= kill_after:
            os.kill(process.pid, 9)
        time.sleep(0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/onnxtune")
    args = parser.parse_args()

    tune = [args.program, "tune", args.shared / "models/squeezenet1_1.onnx"]
    tune += ["--data", args.shared / "imagenet-val/dataset.txt", "--preprocess", "caffe"]
    print("| Picks | Whole run, CPU s | Killed at | Resumed | Same bytes |\n" + "|---" * 5 + "|")
    met = True
    for picks in ("smallest", "smallest,fastest,balanced"):
        with tempfile.TemporaryDirectory() as scratch:
            whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
            command = [*tune, "--min-agreement", "98%", "--pick", picks]
            # Two threads on one core's siblings cost more CPU time, so this order does not flatter.
            total = cpu_seconds([*command, "--jobs", "1", "-o", whole])
            first = cpu_seconds([*command, "--jobs", "1", "-o", broken], KILLED_AT * total)
            rest = cpu_seconds([*command, "--jobs", "2", "-o", broken])
            same = len({(out / "smallest.onnx").read_bytes() for out in (whole, broken)}) == 1
        print(f"| {picks} | {total:.0f} | {first / total:.2f} | {rest / total:.2f} | {same} |")
        met = met and same and rest / total <= MAX_SHARE
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
