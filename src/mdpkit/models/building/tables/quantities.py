"""A table's columns of durations, rates, measures and steps."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.from_outcomes import occurring
from mdpkit.models.building.tables.headings import MEASURE, TRANSITIONS, Shape, ignoring
from mdpkit.models.building.tables.table import Table
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.rows import Floats, Ints

#: The keyword that each column stands for.
_KEYWORDS = {"duration": "durations", "reward rate": "reward_rate", "cost rate": "cost_rate"}
_LIMITS = {"low": "low", "high": "high"}


def shape_for(options: dict[str, Any]) -> Shape:
    """Return the columns of a model's table, and take the options that name them out."""
    shape = TRANSITIONS.naming(options.pop("columns", None), options.pop("ignore", None))
    named: dict[str, Any] = {}
    for role, keyword in (_KEYWORDS | _LIMITS).items():
        if isinstance(given := options.get(keyword), str):
            named[role] = options.pop(keyword)
        elif given is not None and not (isinstance(given, Real) or callable(given)):
            raise ModelError(f"For a table, {keyword}= is a heading, a number or a function.")
    for keyword in "measures", "measure_rates":
        given = options.pop(keyword, None)
        given = [] if given is None else [given] if isinstance(given, str) else given
        if not np.iterable(given):
            raise ModelError(f'For a table, {keyword}= lists headings, as in ["spend"].')
        for name in given:
            source = given[name] if isinstance(given, Mapping) else name
            if isinstance(source, str):
                named[f"{MEASURE}{'rate ' * (keyword != 'measures')}{name!r}"] = source
                source = None
            elif name is source or not (isinstance(source, Real) or callable(source)):
                raise ModelError(
                    f"For a table, the measure {name!r} is a heading, a number or a function."
                )
            options.setdefault(keyword, {})[name] = source
    return shape.with_columns(named)


def options_with_columns(table: Table, options: Any, rows: Any = ...) -> Any:
    """Return the options, with the table's own quantities for some rows."""
    found, numbers = dict(options), table.numbers
    for role, keyword in (_KEYWORDS | _LIMITS).items():
        if role in numbers:
            if options.get(keyword) is not None:
                raise ModelError(
                    f"{table.name} has the column {table.headings[role]!r}, and {keyword}= is "
                    f"given too. Leave that out, or pass {ignoring(table.headings[role])}."
                )
            found[keyword] = (table.fractions(role) if role in _LIMITS else numbers[role])[rows]
    for keyword, kind in ("measures", MEASURE), ("measure_rates", f"{MEASURE}rate "):
        if keyword in options:
            found[keyword] = {
                name: numbers[f"{kind}{name!r}"][rows] if source is None else source
                for name, source in options[keyword].items()
            }
    if options.get("rates") and "probability" in numbers:
        raise ModelError(
            f"{table.name} has the column {table.headings['probability']!r}, and no rate column. "
            f'If those are rates, pass columns={{"rate": {table.headings["probability"]!r}}}.'
        )
    if options.get("rates") is False and "rate" in numbers:
        raise ModelError(f"{table.name} has a rate column, so leave rates=False out.")
    return found | {"rates": True} if "rate" in numbers else found


def rows_by_step(table: Table, terminal: Any) -> dict[int, Ints]:
    """Return the rows of each step, in order. Every step must have the same states with rows."""
    steps: Floats = table.numbers["step"]
    raise_faults(
        f"{table.at(row)}: the step is {steps[row]:g}, not a whole number of at least 0.\nCorrect "
        f"it. If this column does not count steps, pass {ignoring(table.headings['step'])}."
        for row in np.flatnonzero((steps != np.rint(steps)) | ~(steps >= 0) | (steps > 2**53))
    )
    order = np.argsort(steps, kind="stable")
    numbers, starts = np.unique(steps[order], return_index=True)
    groups = dict(zip(map(int, numbers), np.split(order, starts[1:]), strict=True))
    for gap in numbers[:-1][np.diff(numbers) > 1]:
        raise ModelError(
            f"{table.name} has rows for step {gap:.0f} and for later steps, but none for step "
            f"{gap + 1:.0f}.\nNumber the steps without gaps, or if this column does not count "
            f"steps, pass {ignoring(table.headings['step'])}."
        )
    codes, count = table.codes["state"], len(table.states)
    acting = occurring(codes, count) & [state not in terminal for state in table.states]
    raise_faults(
        f"{table.place(rows[:8])}: step {step} has no rows for the state "
        f"{table.states[state]!r}, which has some at step {steps[codes == state][0]:.0f}.\n"
        "Give it rows at every step. If it cannot occur then, let it stay put."
        for step, rows in groups.items()
        for state in np.flatnonzero(acting & ~occurring(codes[rows], count))
    )
    return groups
