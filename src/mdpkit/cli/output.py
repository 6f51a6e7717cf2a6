"""Answers, which go to standard output as text or as JSON."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
import numpy as np

from mdpkit.cli.guard import writable
from mdpkit.cli.messages import clear_progress

# A label must not be able to send commands to the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def savable(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """Like `writable`, for a file that `mdpkit.save` will write."""
    if path is not None:
        from mdpkit.formats.registry import format_of

        format_of(path)
    return writable(context, option, path)


def show(text: Any) -> None:
    """Print part of the answer."""
    clear_progress()
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        text = str(text).replace("≥", ">=").replace("≤", "<=")
    click.echo(_CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text)))


def _plain(data: Any) -> Any:
    if type(data) is str or data is None:
        return data
    if isinstance(data, np.ndarray | np.generic):
        data = data.tolist()
    if isinstance(data, float):
        return data if math.isfinite(data) else json.dumps(data)
    if isinstance(data, Mapping):
        return {str(key): _plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(item) for item in data]
    return data if isinstance(data, int) else str(data)


def show_json(data: Mapping[str, Any]) -> None:
    """Print strict JSON. Keys become text, and infinities "Infinity" and "-Infinity"."""
    try:
        text = json.dumps(data, allow_nan=False, default=_plain)
    except (TypeError, ValueError):
        text = json.dumps(_plain(data), allow_nan=False)
    clear_progress()
    click.echo(text)


def aligned(rows: Iterable[Sequence[str]], right: Iterable[int] = (), gap: int = 3) -> str:
    """Lay out rows of text in columns; those numbered in `right` are set flush right."""
    table, flush_right = list(rows), set(right)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        (" " * gap)
        .join(
            cell.rjust(width) if index in flush_right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        .rstrip()
        for row in table
    )
