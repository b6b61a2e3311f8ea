"""Work runs on a thread of its own. The caller's shows progress, warns, and takes Ctrl-C."""

import inspect
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from onnxtune import _native
from onnxtune._errors import OnnxtuneWarning, without_scratch
from onnxtune._progress import REDRAW_SECONDS, Progress

T = TypeVar("T")
# `timeout` and wrappers send one request twice in a moment: to the process, and to its group.
ONE_REQUEST_SECONDS = 0.1


def warn(message: str) -> None:
    """From the line that called this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(without_scratch(message), OnnxtuneWarning, stacklevel=level)


def watch(job: _native.Job, work: Callable[[], T], progress: Progress) -> tuple[T, bool]:
    """Also returns whether Ctrl-C asked it to stop. A second one is raised."""
    interrupted: float | None = None
    with ThreadPoolExecutor(1, "onnxtune") as thread:
        try:
            outcome = thread.submit(work)
            done = False
            while not done:
                try:
                    done = bool(wait([outcome], REDRAW_SECONDS).done)
                    progress.show(*job.progress())
                    for message in job.take_warnings():
                        progress.clear()
                        warn(message)
                except KeyboardInterrupt:
                    if interrupted is None:
                        interrupted = time.monotonic()
                        job.stop(False)
                        progress.say(
                            "Stopping, and keeping the work so far; interrupt again to quit now."
                        )
                    elif time.monotonic() - interrupted > ONE_REQUEST_SECONDS:
                        raise
        except BaseException:
            job.stop(True)
            raise
        finally:
            progress.clear()
    return outcome.result(), interrupted is not None
