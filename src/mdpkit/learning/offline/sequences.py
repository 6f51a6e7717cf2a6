"""Logs of (id, time, state), in which a step's next state is in the same id's next row."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.headings import KEY, Shape
from mdpkit.models.building.tables.numerals import read_numbers
from mdpkit.models.building.tables.table import BLANK, Table
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.runtime import memory_budget

ID, TIME = f"{KEY}id", f"{KEY}time"
_WHO = "customer|user|patient|subject|person|unit|firm|machine|episode|trajectory|session|run"
SEQUENCES = Shape(
    ("state", TIME),
    (ID, "action", "reward", "cost"),
    "",
    words={
        ID: rf"(\w+ )?id|({_WHO})( ?(id|no|nr|number))?",
        TIME: "t|time|time ?stamp|date|date ?time|period|year|month|week|day|(time ?)?step|wave",
        "state": "status|rating|location|stage|condition",
    },
)
GAPS = ("step", "skip", "stay")


def _dates(labels: list[Any], name: str) -> Floats:
    """Return times in seconds, and NaN for what is no date."""
    import warnings

    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    texts = pd.Index([str(label) for label in labels])
    forms: Any = ["ISO8601"]
    if not texts[0][:4].isdecimal():
        with warnings.catch_warnings(action="ignore"):
            forms = {
                guess_datetime_format(texts[0], dayfirst=x) or "ISO8601" for x in (True, False)
            }
    readings = [pd.to_datetime(texts, format=x, errors="coerce", utc=True) for x in sorted(forms)]
    best, *others = sorted(readings, key=lambda dates: dates.isna().sum())
    if others and not others[0].hasnans and not others[0].equals(best):
        raise ModelError(
            f"{name}: a date such as {texts[(others[0] != best).argmax()]} could have the day or "
            "the month first. Write the dates as in 2024-12-31."
        )
    return np.asarray((best - best.min()).total_seconds(), float)


def _times(table: Table, decimal: str | None) -> Floats:
    labels, codes = table.keys[TIME]
    labels = [labels[k] if is_used else None for k, is_used in enumerate(_used(codes, len(labels)))]
    given = [label for label in labels if label is not None]
    times = np.full(len(labels) + 1, np.nan)
    if given:
        is_dated = np.isnan(read_numbers(given[:9], decimal, True)).all()
        found = _dates(given, table.name) if is_dated else read_numbers(given, decimal, True)
        times[np.flatnonzero([label is not None for label in labels])] = found
    raise_faults(
        f"{table.at(row)}: the time is {labels[codes[row]]!r}, neither a number nor a date like "
        "the first."
        for row in np.flatnonzero(~np.isfinite(times[codes]))
    )
    return times[codes]


def _used(codes: Any, count: int) -> list[bool]:
    return (np.bincount(codes, minlength=count) > 0).tolist()  # type: ignore[no-any-return]


def _periods(table: Table, rows: Ints, waits: Floats, gaps: str | None) -> Ints:
    """Return how many periods each of some steps lasts, given the time to the next row."""
    if gaps == "step" or not (waits > 0).any():
        return np.ones(len(waits), np.int64)
    ratios = waits / waits[waits > 0].min()
    # Months and years differ a little in length.
    periods = np.rint(np.minimum(ratios, 2**40)).astype(np.int64)
    is_regular = (np.abs(ratios - periods) <= 0.12 * periods).all()
    is_regular = is_regular and 3 * np.count_nonzero(periods == 1) >= len(periods)
    if gaps is None and is_regular and (periods != 1).any():
        k = (periods != 1).argmax()
        raise ModelError(
            f"{table.at(rows[k])}: the next row of this sequence comes {periods[k]} periods later, "
            "not 1.\nSay what such a gap means with --gaps (gaps=): 'skip' if observations are "
            "missing, 'stay' if only changes were logged, or 'step' if each row is one step."
        )
    if gaps is not None and not is_regular:
        raise ModelError(
            f"{table.name}: the times follow no period, so gaps={gaps!r} does not apply. Round "
            "them to one, or count each row as a step."
        )
    return periods if is_regular else np.ones(len(waits), np.int64)


def as_steps(
    table: Table, ended: Flags, cut: Flags, gaps: str | None, decimal: str | None
) -> tuple[Table, Flags, Flags]:
    """Return the steps in order of id and time, and which ended or were the last to be seen."""
    if gaps not in (None, *GAPS):
        raise ModelError(f"gaps is 'step', 'skip' or 'stay', not {gaps!r}.")
    keys = {"state": table.codes["state"]}
    keys |= {
        role.removeprefix(KEY): table.keys[role][1] for role in (ID, TIME) if role in table.keys
    }
    filled = np.sum([codes != BLANK for codes in keys.values()], axis=0)
    raise_faults(
        f"{table.at(row)}: this row has no {' or '.join(k for k in keys if keys[k][row] == BLANK)}."
        for row in np.flatnonzero((filled > 0) & (filled < len(keys)))
    )
    if len(used := np.flatnonzero(filled)) < len(filled):
        table, ended, cut = table.taking(used), ended[used], cut[used]
    ids = table.keys[ID][1] if ID in table.keys else np.zeros(len(used), np.int32)
    times = _times(table, decimal) if TIME in table.keys else None
    order = np.argsort(ids, kind="stable") if times is None else np.lexsort((times, ids))
    here, there = order[:-1], order[1:]
    waits = np.ones(len(here)) if times is None else times[there] - times[here]
    if ID not in table.keys and (waits == 0).any():
        k = (waits == 0).argmax()
        raise ModelError(
            f"{table.place(order[k : k + 2])}: two rows have the same time.\nName the column that "
            'tells the sequences apart, with --column id=HEADING (columns={"id": "HEADING"}).'
        )

    # A last row may only show where the sequence stopped. Its flags are then the previous step's.
    has_actions = "action" in table.headings
    is_idle = (table.codes["action"] == BLANK) if has_actions else ended | cut
    is_over = (ended | cut)[here]
    follows = (ids[here] == ids[there]) & (~is_over | (has_actions & is_idle[there]))
    periods = np.zeros(len(order), np.int64)
    periods[:-1][follows] = _periods(table, here[follows], waits[follows], gaps)
    follows = np.append(follows, False)[: len(order)] & ((periods == 1) | (gaps == "stay"))
    follows &= periods > 0
    after = np.roll(order, -1)
    ends = np.where(follows, ended[order] | (ended & is_idle)[after], (ended & ~is_idle)[order])
    is_step = follows | ends
    is_last = is_step & ~ends & ~(np.roll(is_step, -1) & follows & ~cut[order])
    successors = np.where(follows, table.codes["state"][after], BLANK)

    counts = np.where(follows, periods, 1) * is_step
    memory_budget.require(100 * int(counts.sum()), f"Filling the gaps of {table.name}", "")
    steps = np.repeat(np.arange(len(order)), counts)
    moves = np.append(steps[1:] != steps[:-1], True)[: len(steps)]
    nexts = np.where(moves, successors[steps], table.codes["state"][order[steps]])
    successor = nexts.astype(np.int32)
    rows, own = order[steps], table
    table = replace(
        own,
        codes={**{role: codes[rows] for role, codes in own.codes.items()}, "next state": successor},
        numbers={role: column[rows] for role, column in own.numbers.items()},
        flags={},
        keys={},
        cell=lambda role, row: own.cell(role, rows[row]),
        place=lambda some: own.place(rows[some]),
    )
    return table.taking(np.arange(len(rows))), ends[steps] & moves, is_last[steps] & moves
