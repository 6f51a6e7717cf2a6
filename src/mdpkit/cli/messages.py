"""Progress and notices, which go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from mdpkit.compiling.events import around_compiling
from mdpkit.runtime import progress

#: Seconds before progress is first shown.
QUIET_SECONDS = 1.0


class _Display:
    """A bar in a terminal."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._has_compiled = False
        self.wait()

    def compiling(self) -> None:
        if not self._has_compiled:
            self._has_compiled = True
            note("Compiling for this machine (first run only)...")

    def wait(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS

    def __call__(self, task: str, done: int, total: int | None, remark: str) -> None:
        if time.monotonic() < self._due:
            return
        if self._bar is None or (self._bar.desc, self._bar.total) != (task, total):
            from tqdm import tqdm

            self.clear()
            self._bar = tqdm(
                desc=task, total=total, initial=done, unit="", leave=False, dynamic_ncols=True
            )
        self._bar.set_postfix_str(remark, refresh=False)
        self._bar.update(done - self._bar.n)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


_displays: list[_Display] = []


def clear_progress() -> None:
    """Take the bar off the screen, before printing."""
    for display in _displays:
        display.clear()


def note(text: str) -> None:
    """Tell the user something that is not the answer."""
    clear_progress()
    click.echo(text, err=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """In a terminal, show the library's progress, and say so if code has to be compiled."""
    if not sys.stderr.isatty():
        yield
        return
    _displays.append(display := _Display())
    try:
        with progress.listening(display), around_compiling(display.compiling, display.wait):
            yield
    finally:
        _displays.pop().clear()
