"""Keeping ``normalize`` from blending tables that stand one below another."""

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.headings import Shape, bare_key, ignoring, is_notes
from mdpkit.models.building.tables.table import Table
from mdpkit.models.labels import name_some

_COUNTS = ("count", "frequency", "weight")
#: Headings that number random draws of one model, whose mean is the model meant. CRAAM writes
#: "idoutcome".
_DRAWS = ("idoutcome", "outcome", "sample", "draw", "replicate")


def check_one_table(table: Table, shape: Shape) -> None:
    """Raise if the probabilities are whole distributions, which an unused column tells apart."""
    keys = [
        heading
        for heading in table.unused
        if not (is_notes(heading) or shape.ignores(heading) or bare_key(heading) in _DRAWS)
    ]
    if not keys or bare_key(table.headings.get("probability", "count")) in _COUNTS:
        return
    pairs = table.codes["state"].astype(np.int64) * len(table.actions) + table.codes["action"]
    pairs = np.unique(pairs, return_inverse=True)[1]
    given = table.probabilities()
    sums = np.bincount(pairs, given) / (100 if (given > 1).any() else 1)
    with np.errstate(invalid="ignore"):
        is_whole = np.abs(sums - np.rint(sums)) < 0.005 * np.rint(sums)
    if is_whole.mean() > 0.5 and (repeated := is_whole & (sums > 1.5)).any():
        rows = np.flatnonzero(pairs == repeated.argmax())
        raise ModelError(
            f"{table.place(rows)}: action {table.label('action', rows[0])!r} in state "
            f"{table.label('state', rows[0])!r} has {sums[repeated][0]:.0f} whole sets of "
            f"probabilities, as if for each value of {name_some(keys)}, and normalizing would "
            "blend them.\nMake that column part of the state, or keep one of its values. To take "
            f"the mean, pass {ignoring(keys[0])}."
        )
