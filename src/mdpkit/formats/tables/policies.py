"""Policies from tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.registry import format_of, is_table
from mdpkit.formats.tables.by_variable import policy_table
from mdpkit.models.building.misspellings import hashed_labels, is_error_cell
from mdpkit.models.building.tables.comments import commented_rows
from mdpkit.models.building.tables.headings import MARGIN, MEASURE, POLICY
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.table import BLANK, Table, text_of
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.kinds import check_known
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import Lottery
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Ints
from mdpkit.models.steps import StepModels
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.runtime.files import PathLike

#: The columns that a saved lottery has, read as numbers.
_LOTTERY = {f"{MEASURE}{heading}": heading for heading in ("policy", "chance")}


def _positions(labels: Labels, texts: list[str], codes: Any) -> Ints:
    """Return where each cell's label is in a model's labels, or −1."""
    known = {text_of(label): position for position, label in enumerate(labels)}
    return np.array([*(known.get(text, -1) for text in texts), -1])[codes]


def pairs_at(mdp: MDP, states: Ints, actions: Ints) -> Ints:
    """Return the model's row for each state and action, or −1."""
    if isinstance(mdp, UnstoredMDP):
        known = (states >= 0) & (actions >= 0)
        return np.where(known, states * len(mdp.action_labels) + actions, -1)
    keys = mdp.rows.pair_states() * len(mdp.action_labels) + mdp.pair_actions
    order = np.argsort(keys, kind="stable")
    wanted = states * len(mdp.action_labels) + actions
    found = np.append(order, -1)[np.searchsorted(keys[order], wanted)]
    return np.where(
        (np.append(keys, -1)[found] == wanted) & (states >= 0) & (actions >= 0), found, -1
    )


def _policy_of(table: Table, mdp: MDP) -> Policy:
    states = _positions(mdp.states, table.states, table.codes["state"])
    pairs = pairs_at(
        mdp, states, _positions(mdp.action_labels, table.actions, table.codes["action"])
    )
    mixes = "probability" in table.numbers
    weights = table.probabilities() if mixes else np.ones(len(states))
    empty = (table.codes["state"] == BLANK) & (table.codes["action"] == BLANK)
    comments = [k for k in hashed_labels(table.states) if not is_error_cell(table.states[k])]
    empty |= (states < 0) & np.isin(table.codes["state"], comments)
    if MARGIN in table.flags and (marked := commented_rows(table)) is not None:
        empty |= marked
    used = ~empty & ~((states >= 0) & (mdp.is_terminal[states] | (weights == 0)))
    slots, size = (pairs, len(mdp.pair_actions)) if mixes else (states, len(mdp.states))
    counts = np.bincount(slots[used & (pairs >= 0)], minlength=size)

    def faults() -> Iterator[str]:
        for row in np.flatnonzero(used & ((pairs < 0) | np.isnan(weights))):
            state, action = table.label("state", row), table.label("action", row)
            if states[row] < 0:
                fault = (
                    f"there is no state {state or ''!r}. The states are {name_some(mdp.states)}."
                )
            elif pairs[row] < 0:
                known = name_some(mdp.actions(mdp.states[int(states[row])]))
                fault = (
                    f"action {action or ''!r} is not available in state {state!r}, only {known}."
                )
            else:
                why = why_unread(table.cell("probability", row))
                fault = f"the probability of action {action!r} in state {state!r} is {why}"
            yield f"{table.at(row)}: {fault}"
        for slot in np.flatnonzero(counts > 1):
            rows = np.flatnonzero(used & (slots == slot))
            yield (
                f"{table.place(rows)}: the state {table.label('state', rows[0])!r} is listed more "
                "than once.\nA policy has a row per state or, with a probability column, "
                "a row per state and action."
            )

    raise_faults(faults())
    covered = mdp.is_terminal.copy()
    covered[states[used]] = True
    if not covered.all():
        missing = mdp.states.take(np.flatnonzero(~covered)).tolist()
        raise ModelError(f"{table.name} has no action for state {name_some(missing)}.")
    if isinstance(mdp, UnstoredMDP):
        if mixes:
            matrix = np.bincount(pairs[used], weights[used], size)
            return Policy.of(mdp, matrix.reshape(len(mdp.states), -1))
        choices = np.full(size, -1)
        choices[states[used]] = pairs[used]
        return Policy.from_choices(mdp, choices)
    try:
        return Policy.from_weights(
            mdp, np.bincount(pairs[used], weights[used], len(mdp.pair_actions)).astype(float)
        )
    except ModelError as error:
        raise ModelError(f"{table.name}: {error}", error.faults) from None


def load_policy(
    path: PathLike, mdp: Any, *, columns: Mapping[str, str] | None = None, **layout: Any
) -> Any:
    """Read a policy of `mdp` from a table, such as a saved solution.

    Parameters
    ----------
    path : str or path
        A table with the columns state and action, and probability if the policy mixes actions.
        Other columns, and rows for terminal states, are ignored. With several steps in a step
        column, as in a saved plan, the result is a list with a policy for each. With the columns
        policy and chance too, it is a `Lottery`.
    mdp : MDP or StepModels
        Its labels are matched by their text, so the cell 7 is the state 7 or "7".
    columns, decimal, encoding, sheet
        As for `load`.
    """
    if not is_table(path):
        raise ModelError(f"{path}: a policy is read from a table, such as a .csv file.")
    check_known(first := mdp[0] if isinstance(mdp, StepModels) else mdp)
    read = format_of(path).read_table
    table = policy_table(lambda x: read(path, POLICY.naming(x), **layout), first, columns)
    if "policy" not in table.unused or "chance" not in (*table.unused, *table.headings.values()):
        return _by_step(table, mdp)
    table = policy_table(
        lambda x: read(path, POLICY.naming(x).with_columns(_LOTTERY), **layout), first, columns
    )
    numbers, chances = (table.numbers[role] for role in _LOTTERY)
    groups = [np.flatnonzero(numbers == k) for k in np.unique(numbers[~np.isnan(numbers)])]
    wrong = np.isnan(numbers + chances) & (table.codes["action"] != BLANK)
    for rows in groups:
        wrong[rows] |= chances[rows] != chances[rows[0]]
    if wrong.any():
        raise ModelError(
            f"{table.at(wrong.argmax())}: each row of a lottery needs its policy's number, and the "
            "same chance as that policy's other rows. Rename the policy column if it is no lottery."
        )
    policies = [_by_step(table.taking(rows), mdp) for rows in groups]
    return Lottery(policies, [chances[rows[0]] for rows in groups])


def _by_step(table: Table, mdp: Any) -> Any:
    """Return a table's policy, or a list with one for each step."""
    models = mdp if isinstance(mdp, StepModels) else [mdp]
    steps = table.numbers.get("step", np.zeros(0))
    if len(found := np.unique(steps[~np.isnan(steps)])) <= 1:
        policies = [_policy_of(table, model) for model in models]
        return policies if isinstance(mdp, StepModels) else policies[0]
    unread = np.isnan(steps) & (table.codes["action"] != BLANK)
    if unread.any() or (np.diff(found) != 1).any() or len(models) not in (1, len(found)):
        count = f"the model's {len(models)} steps" if len(models) > 1 else "the steps"
        where = table.at(unread.argmax()) if unread.any() else table.name
        raise ModelError(
            f"{where}: the step column must number {count} in every row, without gaps."
        )
    return [
        _policy_of(table.taking(np.flatnonzero(steps == step)), models[k % len(models)])
        for k, step in enumerate(found)
    ]
