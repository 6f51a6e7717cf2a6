"""The options ``--plot`` and ``--report``."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from mdpkit.cli.guard import writable
from mdpkit.cli.messages import note


def _checked_by(module: str) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """Return an option's callback. The module's ``check_path`` is imported only for a file."""

    def check(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
        if path is not None:
            import_module(module).check_path(path)
        return writable(context, option, path)

    return check


plot_option = click.option(
    "--plot",
    metavar="FILE",
    callback=_checked_by("mdpkit.plot.saving"),
    help="Draw the result to a .png, .pdf, .svg or .jpg file; or to a .gif or an .html page with "
    "a slider, which animate learning and finite horizons.",
)


def is_moving(path: str | None) -> bool:
    """Whether the user asked for an animation."""
    if path is None:
        return False
    from mdpkit.plot.animation import MOVING

    return path.lower().endswith(MOVING)


def save_plot(result: Any, path: str | None) -> None:
    """Draw a result, if the user named a file."""
    if path is not None:
        from mdpkit.plot.saving import save

        save(result, path)
        note(f"Wrote {path}.")


report_option = click.option(
    "--report",
    metavar="FILE",
    callback=_checked_by("mdpkit.reporting.writing"),
    help="Explain the answer on an .html page, which works offline.",
)


def save_report(result: Any, path: str | None, name: str) -> None:
    """Write a report under the name of the model, if the user named a file."""
    if path is not None:
        from mdpkit.reporting import report

        report(result, path, title=os.path.basename(os.path.normpath(name)))
        note(f"Wrote {path}.")
