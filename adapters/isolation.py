"""Runs code that may crash, hang or write anywhere, at no cost to the worker."""

import ctypes
import os
import pickle
import resource
import signal
import threading
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")
M_PERTURB = -6


def zero_new_memory() -> None:
    """So that a value which is never written does not depend on what ran before. Only in glibc."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_PERTURB, 0xFF)  # Freed memory gets this byte, and new memory its complement.


def serve_as_child(work: Callable[[], object], seconds: float, pipe: int) -> NoReturn:
    def answer() -> None:
        try:
            result = work(), ""
        except Exception as error:
            result = None, str(error) or type(error).__name__
        with os.fdopen(pipe, "wb") as stream:
            pickle.dump(result, stream)
        os._exit(0)

    try:
        # A library's own handler would print a stack from memory that it cannot trust.
        for number in (signal.SIGSEGV, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Its own timer ends it even if the worker is gone by then.
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6))
        # A pool that belongs to this thread lost its own threads in the fork.
        thread = threading.Thread(target=answer)
        thread.start()
        thread.join()
    finally:
        os._exit(1)


def run_isolated(work: Callable[[], T], seconds: float) -> T:
    """Calls `work` in a copy of this process. Raises RuntimeError, saying how, if that fails."""
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of threads, which it never calls on.
        child = os.fork()
    if child == 0:
        os.close(reading)
        serve_as_child(work, seconds, writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as stream:
        answer = stream.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGALRM:
        raise RuntimeError(f"it hung, and was stopped after {seconds:.3g} s")
    if status < 0:
        raise RuntimeError(f"it was killed by signal {-status} ({signal.strsignal(-status)})")
    if status > 0:
        raise RuntimeError(f"it ended with the status {status}")
    result: T
    result, failure = pickle.loads(answer)
    if failure:
        raise RuntimeError(failure)
    return result
