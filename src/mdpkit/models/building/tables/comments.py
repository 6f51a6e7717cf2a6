"""Telling a row that is commented out from one whose label starts with "#"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit.models.building.misspellings import hashed_labels, is_error_cell
from mdpkit.models.building.tables.headings import LABEL_ROLES, MARGIN
from mdpkit.models.building.tables.table import BLANK, Table
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.rows import Flags


def verdicts(labels: list[Any], meant: set[int]) -> Iterator[tuple[int, bool]]:
    """Yield the position of each label that may mark a comment, and whether it surely does.

    `meant` holds those of the `hashed_labels` that are also used where no comment can start.
    """
    known = set(labels)
    for k in hashed_labels(labels):
        if k in meant or is_error_cell(label := labels[k]):
            continue
        if label.lstrip("# ") in known:
            yield k, True
        elif not meant and not label[1:2].isdigit():
            yield k, label[1:2] in ("", " ", "#")


def commented_rows(table: Table, start: Any = None) -> Flags | None:
    """Return which rows are commented out, or None if none can be. Raise if that is in doubt."""
    if MARGIN in table.flags:
        marked = table.flags[MARGIN] > 0
        # Where every row has one, the sign numbers them.
        unmarked = ~marked & (table.codes["action"] != BLANK)
        return marked if marked.any() and unmarked.any() else None
    role = next(iter(table.headings))
    labels = table.actions if role == "action" else table.states
    if role not in LABEL_ROLES or not (hashed := hashed_labels(labels)):
        return None
    codes, meant = table.codes[role], set()
    if role != "action":
        others: Any = table.codes.get("next state" if role == "state" else "state", [])
        meant = set(np.intersect1d(hashed, others).tolist())
        meant |= {k for k in hashed if isinstance(start, str) and labels[k] == start}
    found = dict(verdicts(labels, meant))
    doubtful = np.isin(codes, [k for k, is_sure in found.items() if not is_sure])
    # Words without any number are a remark, however they start.
    doubtful &= ~np.logical_and.reduce([np.isnan(column) for column in table.numbers.values()])
    if role == "state":
        raise_faults(
            f"{table.at(row)}: {table.label(role, row)!r} could be a state or the start of a "
            "comment.\nPut a space after the # of a comment, or name the state with --start "
            "(start=)."
            for row in np.flatnonzero(doubtful)
        )
    return np.asarray(np.isin(codes, list(found)) & ~doubtful)
