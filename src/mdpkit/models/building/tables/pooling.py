"""Noticing tables that stand one below another, which ``normalize`` would blend."""

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.headings import Shape, bare_key, ignoring, is_notes
from mdpkit.models.building.tables.table import Table
from mdpkit.models.labels import name_some

_COUNTS = ("count", "frequency", "weight")
#: Headings that number random draws of one model, whose mean is the model meant. CRAAM writes
#: "idoutcome".
_DRAWS = ("idoutcome", "outcome", "sample", "draw", "replicate")
_TIMES = ("age", "cycle", "year", "month", "week", "day", "period", "stage", "time")


def check_one_table(table: Table, shape: Shape, is_normalizing: bool) -> None:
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
        blend = ", and normalizing would blend them" * is_normalizing
        mean = f" To take the mean, pass {ignoring(keys[0])}." * is_normalizing
        key = next(
            (x for x in keys if bare_key(x) in _TIMES), keys[0] if len(keys) == 1 else "HEADING"
        )
        named = name_some([key] if key in keys else keys)
        raise ModelError(
            f"{table.place(rows)}: action {table.label('action', rows[0])!r} in state "
            f"{table.label('state', rows[0])!r} has {sums[repeated][0]:.0f} whole sets of "
            f"probabilities, as if for each value of {named}{blend}.\n"
            f'If that column counts the steps, pass --column "step={key}" '
            f"(columns={{'step': {key!r}}}). Otherwise make it part of the state, or keep one of "
            f"its values.{mean}"
        )
