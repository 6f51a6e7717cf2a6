"""Progress and notices, which go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from numba.core import event

from mdpkit.runtime import progress

#: Seconds before progress is first shown, and between its lines where there is no terminal.
QUIET_SECONDS, LOG_SECONDS = 1.0, 5.0


class _Display:
    """A bar in a terminal, and otherwise a line now and then."""

    def __init__(self) -> None:
        self._bar: Any = None
        self.wait()

    def wait(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS

    def __call__(self, task: str, done: int, total: int | None, remark: str) -> None:
        if (now := time.monotonic()) < self._due:
            return
        if not sys.stderr.isatty():
            self._due = now + LOG_SECONDS
            share = f"{done:,} of {total:,}" if total else f"{done:,}"
            click.echo(f"{task}: {share}" + (f", {remark}" if remark else ""), err=True)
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


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            note("Compiling for this machine (first run only)...")

    def on_end(self, _: Any) -> None:
        for display in _displays:
            display.wait()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress reports, and say so if code has to be compiled."""
    _displays.append(display := _Display())
    try:
        with progress.listening(display), event.install_listener("numba:compile", _CompileNotice()):
            yield
    finally:
        _displays.pop().clear()
