"""A model from a table of transitions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building import from_outcomes
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.assembly import Options, Parts
from mdpkit.models.building.misspellings import is_error_cell, respellings
from mdpkit.models.building.tables.comments import commented_rows
from mdpkit.models.building.tables.endings import final_value, read_endings
from mdpkit.models.building.tables.headings import Shape, role_of
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.pooling import check_one_table
from mdpkit.models.building.tables.quantities import options_with_columns, rows_by_step
from mdpkit.models.building.tables.table import BLANK, Table
from mdpkit.models.building.validation import MOST_LISTED, raise_faults
from mdpkit.models.labels import Labels
from mdpkit.models.rows import frozen

#: In the action column of a row with no next state, this declares a terminal state.
TERMINAL = "(terminal)"
TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def _without_other_rows(table: Table) -> tuple[Table, dict[Any, float], list[str]]:
    """Set aside rows that lack a label. Return the final values and the faults among them."""
    if all(codes.min(initial=0) != BLANK for codes in table.codes.values()):
        return table, {}, []
    blanks = sum((codes == BLANK).astype(np.int8) for codes in table.codes.values())
    unread = np.logical_and.reduce([np.isnan(column) for column in table.numbers.values()])
    final_values = {}
    faults: list[str] = []
    for row in np.flatnonzero((blanks > 0) & ~((blanks == 3) & unread)):
        labels = {role: table.label(role, row) for role in ("state", "action", "next state")}
        given = [str(label) for label in labels.values() if label is not None]
        is_remark = given and given[0].startswith(("#", "```")) and not is_error_cell(given[0])
        if len(given) == 1 and (TOTAL.fullmatch(given[0]) or (is_remark and unread[row])):
            continue
        if len(given) == 2 and labels["next state"] is None and given[1].lower() == TERMINAL:
            final_values[labels["state"]] = final_value(table, row)
        elif len(faults) < MOST_LISTED:
            empty = " or ".join(role for role, label in labels.items() if label is None)
            has = "".join(f", {r} {str(x)[:60]!r}" for r, x in labels.items() if x is not None)
            faults.append(
                f"{table.at(row)}: this row has no {empty}{has and f' (only{has[1:]})'}.\n"
                "Fill it in, or remove the row if it is not an outcome. Is the file cut off?"
            )
    return table.taking(np.flatnonzero(blanks == 0)), final_values, faults


def _number_faults(table: Table) -> Iterator[str]:
    for role, column in table.numbers.items():
        if np.isnan(column.max(initial=0)):
            for row in np.flatnonzero(np.isnan(column)):
                yield (
                    f"{table.at(row)}: the {role} of action {table.label('action', row)!r} in "
                    f"state {table.label('state', row)!r} is {why_unread(table.cell(role, row))}"
                )


def _split_states(table: Table, start: Any) -> Iterator[str]:
    """Find rows whose state is "Worn" where "worn" is meant: nothing leads to such a state."""
    entered = from_outcomes.occurring(table.codes["next state"], len(table.states))
    orphans = np.flatnonzero(~entered).tolist()
    if not (twins := respellings(table.states, orphans)):
        return
    acts = from_outcomes.occurring(table.codes["state"], len(table.states))
    for index, twin in twins.items():
        label = table.states[index]
        if acts[twin] and not (isinstance(start, type(label)) and start == label):
            yield (
                f"{table.place(np.flatnonzero(table.codes['state'] == index)[:8])}: nothing "
                f"leads to the state {label!r}, which looks like a misspelling of "
                f"{table.states[twin]!r}.\nCorrect it. If both are meant, name it with --start "
                "(start=), or list the terminal states with --terminal (terminal=)."
            )


def _paying_at_the_end(parts: Parts, rewards: Mapping[Any, float]) -> Parts:
    """Make a terminal state's reward its final value, unless it has been given another."""
    values, sign = parts.final_values.copy(), -1 if parts.minimize else 1
    for k in np.flatnonzero((np.diff(parts.rows.first_pair) == 0) & (values == 0)).tolist():
        values[k] = sign * rewards.get(parts.states[k], 0) + 0.0
        if not np.isfinite(values[k]):
            raise ModelError(f"The final value of state {parts.states[k]!r} is not finite.")
    return parts._replace(final_values=frozen(values, float))


def _own_name(table: Table, role: str) -> str:
    """Return the heading of a role's column, if it says more than the role does."""
    heading = str(table.headings.get(role, ""))
    return heading if role_of(heading) is None and any(map(str.isalpha, heading)) else ""


def from_table(table: Table, options: Options, shape: Shape) -> Parts | list[Parts]:
    """Build a model or each step's, or raise with all the faults that can be found at once."""
    if (comments := commented_rows(table, options.get("start"))) is not None:
        table = table.taking(np.flatnonzero(~comments))
    if "action" not in table.headings:
        actions = np.where(table.codes["next state"] == BLANK, BLANK, table.codes["action"])
        table = replace(table, codes={**table.codes, "action": actions})
    given = options.get("terminal")
    listed = [] if given is None else terminal_states(Labels(table.states), given)
    table, flagged = read_endings(table, listed) if "terminal" in table.flags else (table, {})
    table, declared, faults = _without_other_rows(table)
    declared, options = flagged | declared, options.copy()
    if table.gain == "cost":
        if options.get("minimize") is False:
            heading = table.headings.get("cost", table.headings.get("cost rate"))
            raise ModelError(
                f"{table.name} has a cost column, which means minimising. To maximise it, "
                f'pass columns={{"reward": {heading!r}}}.'
            )
        options["minimize"] = True
    states = table.states
    if declared:
        known = set(states)
        states = states + [state for state in declared if state not in known]
        options["terminal"] = dict.fromkeys(listed, 0.0) | declared
        if isinstance(listed, Mapping):
            options["terminal"] = declared | listed
    unread = _number_faults(table)
    if faults or not len(table.codes["state"]):
        raise_faults(chain(faults, unread))
        raise ModelError(f"{table.name} has headings, but no rows of transitions.")
    may_be_several = not table.numbers.keys() & {"rate", "step"}
    if options.get("normalize") and may_be_several:
        check_one_table(table, shape, is_normalizing=True)
    if options.get("terminal") is None:
        faults += islice(_split_states(table, options.get("start")), MOST_LISTED)
    faults += (number_faults := list(islice(unread, MOST_LISTED)))
    columns: list[Any] = [table.codes[role] for role in ("state", "action", "next state")]
    columns += [table.probabilities(), table.gains]
    labels = Labels(states), Labels(table.actions, "action")

    def build(rows: Any) -> Parts:
        own, settings = [x[rows] for x in columns], options_with_columns(table, options, rows)
        place = table.place if rows is ... else lambda found: table.place(rows[found])
        parts = from_outcomes.from_table(*labels, own, settings, place)
        if table.state_rewards:
            parts = _paying_at_the_end(parts, table.state_rewards)
        return parts._replace(unused_columns=table.unused, reward_name=_own_name(table, table.gain))

    if "step" in table.numbers:
        raise_faults(iter(faults))
        name, steps = _own_name(table, "step"), rows_by_step(table, {*listed, *declared})
        return [
            build(rows)._replace(step_label=(name, step) if name else None)
            for step, rows in steps.items()
        ]
    try:
        parts = build(...)
    except ModelError as error:
        if not faults:
            if may_be_several and "sum to" in str(error):
                check_one_table(table, shape, is_normalizing=False)
            raise
        # Unread cells are NaN, and have been reported with their text.
        faults += [f for f in error.faults if not (number_faults and "missing or not a" in f)]
    raise_faults(iter(faults))
    return parts
