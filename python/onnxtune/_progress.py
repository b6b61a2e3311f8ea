"""A bar in a terminal or a notebook, and in a log a line now and then."""

import html
import os
import sys
import time
from typing import Any

WIDTH = 30
REDRAW_SECONDS = 0.1
LOG_SECONDS = 15


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet or sys.stderr is None
        self._notebook = in_notebook()
        self._terminal = not self._quiet and sys.stderr.isatty() and os.getenv("TERM") != "dumb"
        self._shown = time.monotonic()
        self._display: Any = None
        self._has_bar = False

    def show(self, stage: str, done: int, total: int) -> None:
        pause = REDRAW_SECONDS if self._notebook or self._terminal else LOG_SECONDS
        if self._quiet or not stage or time.monotonic() - self._shown < pause:
            return
        self._shown = time.monotonic()
        count = f"{done}/{total}" if total else str(done)
        if self._notebook:
            self._draw(
                f'<progress value="{done}" max="{total}"></progress> {html.escape(stage)} {count}'
            )
        elif self._terminal:
            bar = "=" * (WIDTH * done // total if total else 0)
            print(
                f"\r{stage:<24}[{bar:<{WIDTH}}] {count}\x1b[K", end="", file=sys.stderr, flush=True
            )
            self._has_bar = True
        else:
            print(f"{stage}: {count}", file=sys.stderr)

    def _draw(self, markup: str) -> None:
        from IPython.display import display

        if self._display is None:
            self._display = display({"text/html": markup}, raw=True, display_id=True)
        else:
            self._display.update({"text/html": markup}, raw=True)

    def clear(self) -> None:
        if self._display is not None:
            self._draw("")
        if self._has_bar:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._has_bar = False

    def say(self, line: str) -> None:
        self.clear()
        if self._notebook or self._terminal:
            print(line, file=sys.stderr)
