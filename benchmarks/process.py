"""Run a tool as a child process, and measure what it took."""

import os
import resource
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Usage(NamedTuple):
    outcome: str  # "done", "capped" or "failed".
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def run_measured(command: Sequence[str | Path], log: Path, cap: int | None = None) -> Usage:
    """The child is killed once it has used `cap` seconds of CPU time."""
    start = time.perf_counter()
    with log.open("w") as stream:
        child = subprocess.Popen(command, stdout=stream, stderr=stream, env=os.environ | ONE_THREAD)
    if cap:
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (cap, cap))
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    cpu = usage.ru_utime + usage.ru_stime
    capped = cap and child.returncode == -signal.SIGKILL and cpu > 0.95 * cap
    outcome = "done" if status == 0 else "capped" if capped else "failed"
    return Usage(outcome, cpu, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def run_to_end(command: Sequence[str | Path], log: Path) -> Usage:
    usage = run_measured(command, log)
    if usage.outcome != "done":
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read_text()}")
    return usage
