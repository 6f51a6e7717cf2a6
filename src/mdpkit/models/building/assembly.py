"""The last step of every constructor: apply the common options to rows, and validate them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.building import quantities
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.arguments import (
    checked_discount,
    is_minimized,
    numbers,
    start_distribution,
)
from mdpkit.models.building.dead_ends import forbidden_pairs
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.intervals import (
    HIGH,
    LOW,
    Intervals,
    intervals_around,
    probabilities_within,
)
from mdpkit.models.building.quantities import DURATION, KEYWORDS, Key, by_pair, describe
from mdpkit.models.building.validation import inspect_by_kind, raise_faults, repaired_probabilities
from mdpkit.models.equal_rows import EqualRows
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.rows import (
    LONG_ROW,
    Flags,
    Floats,
    Rows,
    frozen,
    make_rows,
)
from mdpkit.models.settings import flag
from mdpkit.models.timing import Amounts, Timing

#: State numbers are stored in 32 bits.
MOST_STATES = 2**31 - 1

#: The column that marks jumps which never come, so that nothing is paid at them.
IDLE = "idle", ""


class Options(TypedDict, total=False):
    """The keywords of every constructor; see `MDP`.

    ``slack`` is for file readers: their format's own tolerance for a gap from 1.
    """

    discount: float | None
    minimize: bool
    start: Any
    terminal: Iterable[Hashable] | Mapping[Any, float] | None
    normalize: bool
    slack: float
    durations: Any
    rates: bool
    reward_rate: Any
    cost_rate: Any
    measures: Any
    measure_rates: Any
    low: Any
    high: Any


class Parts(NamedTuple):
    """The fields of an `MDP`, in order."""

    states: Labels
    action_labels: Labels
    rows: Rows
    pair_actions: NDArray[np.int32]
    outcome_rewards: Floats | None
    final_values: Floats
    discount: float
    minimize: bool
    start: Floats | None
    rescalings: tuple[str, ...]
    unused_columns: tuple[str, ...] = ()
    measures: Mapping[str, Amounts] = {}
    timing: Timing | None = None
    intervals: Intervals | None = None
    step_label: tuple[str, int] | None = None
    reward_name: str = ""
    equal_rows: EqualRows | None = None


def _apply_terminal(draft: Draft, terminal: Any, final_values: Floats) -> Draft:
    """Drop the actions of the listed states, and check that no other state lacks actions."""
    states, rows = draft.states, draft.rows
    terminal = terminal_states(states, terminal)
    indices = [states.index(state) for state in terminal]
    if isinstance(terminal, Mapping):
        final_values[indices] = numbers(list(terminal.values()), "final values")
    for index in np.flatnonzero(~np.isfinite(final_values)):
        raise ModelError(f"The final value of state {states[int(index)]!r} is not finite.")
    listed = np.zeros(len(states), bool)
    listed[indices] = True
    counts = np.diff(rows.first_pair)
    raise_faults(
        f"{draft.names().at(np.flatnonzero(rows.successors == index)[:1])}the state "
        f"{states[int(index)]!r} has no actions, and is not one of the terminal states."
        for index in np.flatnonzero((counts == 0) & ~listed)
    )
    return draft.keeping_pairs(np.repeat(~listed, counts)) if counts[listed].any() else draft


def _pays_finitely(draft: Draft) -> bool:
    return draft.outcome_rewards is None or bool(np.isfinite(draft.outcome_rewards).all())


def _with_arrays(draft: Draft, given: Mapping[Key, Any]) -> Draft:
    """Attach the quantities that are numbers or arrays."""
    columns, rows = dict(draft.columns), draft.rows
    for key, amounts in given.items():
        if isinstance(amounts, Real):
            columns[key] = np.full(len(rows.successors), float(amounts))
        elif not callable(amounts):
            if draft.spread is None:
                raise ModelError(
                    f"Give the {describe(key)} as a number, or as a function of the state and "
                    "the action, and perhaps the next state."
                )
            try:
                columns[key] = draft.spread(amounts, f"amounts of the {describe(key)}", rows)
            except ModelError as error:
                raise ModelError(f"Shape the {describe(key)} like the rewards. {error}") from None
    return replace(draft, columns=columns)


def _from_rates(draft: Draft, given: Mapping[Key, Any], worst: float) -> Draft:
    """Read the probabilities as rates."""
    rows, paid = quantities.with_every_pair_moving(draft.rows), draft.outcome_rewards
    if rows is not draft.rows and paid is not None:
        starts = draft.rows.first_outcome
        paid = np.insert(paid, starts[:-1][np.diff(starts) == 0], 0)
    draft = _with_arrays(replace(draft, rows=rows), given)
    forbidden = forbidden_pairs(rows, paid, worst)
    rows, durations, idle = quantities.jumps(rows, draft.names(), forbidden)
    paid = rows.rewards[rows.outcome_pairs()] if paid is None else paid
    rows = rows._replace(rewards=frozen(np.where(forbidden, worst, 0), float))
    columns = {**draft.columns, DURATION: durations, IDLE: idle}
    return replace(draft, rows=rows, outcome_rewards=np.where(idle, 0, paid), columns=columns)


def _counted(
    draft: Draft, given: Mapping[Key, Any], exponential: bool, dead: Flags | None
) -> tuple[dict[str, Amounts], Timing | None]:
    """Return the measures and the timing of a valid draft. Functions are called only now."""
    rows, lumps, columns = draft.rows, draft.outcome_rewards, dict(draft.columns)
    for key, function in given.items():
        if callable(function):
            alive = np.ones(len(rows.rewards), bool) if dead is None else ~dead[rows.pair_states()]
            live = draft.keeping_pairs(alive)
            actions = live.action_labels.take(live.pair_actions)
            found = quantities.called(function, key, live.states, actions, live.rows)
            columns[key] = np.full(len(rows.successors), float(key == DURATION))
            columns[key][alive[rows.outcome_pairs()]] = found
        if exponential and key[0] == "measures":
            columns[key] = np.where(draft.columns[IDLE], 0, columns[key])
    lumps = np.repeat(rows.rewards, np.diff(rows.first_outcome)) if lumps is None else lumps
    columns = {key: columns[key] for key in {**given, **columns} if key not in (IDLE, LOW, HIGH)}
    return quantities.checked_quantities(rows, draft.names(), columns, lumps, exponential)


def recounted(
    draft: Draft, options: Mapping[str, Any], dead: Flags
) -> tuple[dict[str, Amounts], Timing | None]:
    """Return the measures and the timing that some options give to a valid model."""
    given = quantities.given_quantities(options)
    return _counted(_with_arrays(draft, given), given, False, dead)


def assemble(draft: Draft, options: Options) -> Parts:
    """Validate a draft. A reward of −inf removes its action, unless the state is a dead end."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise ModelError(
            f"There is no keyword {name_some(sorted(unknown))}. "
            f"A model takes discount, minimize, start, terminal, normalize, {', '.join(KEYWORDS)}."
        )
    discount, n_states = checked_discount(options.get("discount")), len(draft.states)
    if not 0 < n_states <= MOST_STATES:
        raise ModelError(f"A model needs from 1 to {MOST_STATES:,} states, not {n_states:,}.")
    minimize = is_minimized(options.get("minimize"), options.get("cost_rate"))
    normalize = flag("normalize", options.get("normalize") or False)
    final_values, given, has_rates = np.zeros(n_states), {}, False
    if not options.keys().isdisjoint(KEYWORDS):
        given = quantities.given_quantities(options)
        has_rates = flag("rates", options.get("rates") or False)
        worst = np.inf if minimize else -np.inf
        draft = _from_rates(draft, given, worst) if has_rates else _with_arrays(draft, given)
    if LOW in draft.columns or HIGH in draft.columns:
        slack = options.get("slack", 0.0)
        chances = probabilities_within(draft.rows, draft.names(), draft.columns, slack)
        draft = replace(draft, rows=draft.rows._replace(probabilities=chances))
    clean, consecutive, norm, equal = inspect_by_kind(draft.rows, n_states)
    clean, dead = clean and _pays_finitely(draft), None
    if not clean:
        draft, dead = draft.without_forbidden(np.inf if minimize else -np.inf)
    if options.get("terminal") is not None:
        draft = _apply_terminal(draft, options["terminal"], final_values)
    if not clean:
        draft = draft.without_zeros()
        clean, consecutive, norm, equal = inspect_by_kind(draft.rows, n_states)
        clean = clean and _pays_finitely(draft)

    rows, outcome_rewards = draft.rows, draft.outcome_rewards
    probabilities, rewards = rows.probabilities, rows.rewards
    rescalings: tuple[str, ...] = ()
    if not clean:
        slack = options.get("slack", 0.0)
        probabilities, rescalings = repaired_probabilities(
            rows, outcome_rewards, n_states, draft.names(), normalize, slack
        )
    measures, timing = (
        _counted(draft, given, has_rates, dead) if given or draft.columns else ({}, None)
    )
    if timing is not None:
        outcome_rewards = timing.reward.totals(timing)
    if outcome_rewards is not None:
        rewards, outcome_rewards = by_pair(rows, outcome_rewards)
    if outcome_rewards is not None:
        outcome_rewards = frozen(0.0 - outcome_rewards if minimize else outcome_rewards, float)
    if minimize:
        rewards, final_values = 0.0 - rewards, 0.0 - final_values
    if dead is not None and dead.any():
        stuck = dead[rows.pair_states()]
        rewards = np.where(stuck, -np.inf, rewards)
        if outcome_rewards is not None:
            paid = np.where(stuck[rows.outcome_pairs()], -np.inf, outcome_rewards)
            outcome_rewards = frozen(paid, float)
    if probabilities is not rows.probabilities or rewards is not rows.rewards:
        rows = make_rows(*rows[:3], probabilities, rewards)
    if consecutive and len(rows.successors) > LONG_ROW * len(rows.rewards):
        rows = rows._replace(consecutive=True, largest_norm=norm)
    return Parts(
        draft.states,
        draft.action_labels,
        rows,
        frozen(draft.pair_actions, np.int32),
        outcome_rewards,
        frozen(final_values, float),
        discount,
        minimize,
        start_distribution(draft.states, options.get("start")),
        rescalings,
        (),
        measures,
        timing,
        intervals_around(rows.probabilities, draft.columns),
        equal_rows=equal if equal and equal.source is rows.probabilities else None,
    )
