"""Reading and checking what outcomes have beside a reward: durations, rates and measures."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.dead_ends import staying_put
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.validation import Namer, raise_faults
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Floats, Rows, frozen, make_rows
from mdpkit.models.timing import Amounts, Timing

#: The keywords that give such quantities.
KEYWORDS = (
    *("durations", "reward_rate", "cost_rate", "rates", "measures", "measure_rates"),
    *("low", "high"),
)

#: A quantity's keyword, and a measure's name.
Key = tuple[str, str]
DURATION, REWARD_RATE = ("durations", ""), ("reward_rate", "")


def by_pair(rows: Rows, amounts: Floats) -> tuple[Floats, Floats | None]:
    """Return each pair's expected amount; and the outcomes' own, if they differ within a pair."""
    changes = amounts[1:] != amounts[:-1]
    changes[rows.first_outcome[1:-1] - 1] = False
    if not changes.any():
        return amounts[rows.first_outcome[:-1]], None
    return weighted_means(rows.first_outcome, rows.probabilities, amounts), amounts


def describe(key: Key) -> str:
    """Return what a quantity is called in messages."""
    keyword, name = key
    words = {"durations": "duration", "measures": "measure", "measure_rates": "rate of the measure"}
    words |= {"low": "low limit", "high": "high limit"}
    return words.get(keyword, "reward or cost rate") + f" {name!r}" * bool(name)


def given_quantities(options: Mapping[str, Any]) -> dict[Key, Any]:
    """Return each quantity that the options give, as it was given."""
    found: dict[Key, Any] = {}
    if (durations := options.get("durations")) is not None:
        if options.get("rates"):
            raise ModelError("Rates say how long each step takes, so leave the durations out.")
        found[DURATION] = durations
    for keyword in "low", "high":
        if (limits := options.get(keyword)) is not None:
            if options.get("rates") or callable(limits):
                raise ModelError(f"{keyword}= limits probabilities, as a number or an array.")
            found[keyword, ""] = limits
    for keyword in "reward_rate", "cost_rate":
        if options.get(keyword) is not None:
            if REWARD_RATE in found:
                raise ModelError("There is both a reward rate and a cost rate. Combine them.")
            found[REWARD_RATE] = options[keyword]
    for keyword in "measures", "measure_rates":
        if not isinstance(named := options.get(keyword), Mapping | None):
            raise ModelError(
                f'{keyword}= maps names to amounts here, as in {{"spend": array}}. A list of '
                "headings is for a table."
            )
        for name, amounts in (named or {}).items():
            if not isinstance(name, str) or name in ("", "reward", "value", "slope"):
                raise ModelError(
                    f"A measure cannot be called {name!r}. Name it with text other than "
                    "'reward', 'value' and 'slope'."
                )
            found[keyword, name] = amounts
    return found


def _wants_successor(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(0, 0)
    except TypeError:
        return True
    return False


def called(
    function: Callable[..., Any], key: Key, states: Labels, actions: Any, rows: Rows
) -> Floats:
    """Return ``function(state, action[, next state])`` for each outcome, given pairs' `actions`."""
    owners = states.take(rows.pair_states()).tolist()
    arguments, counts = [owners, actions.tolist()], np.diff(rows.first_outcome)
    if by_outcome := _wants_successor(function):
        pairs = rows.outcome_pairs().tolist()
        arguments = [[column[k] for k in pairs] for column in arguments]
        arguments.append(states.take(rows.successors.astype(np.int64)).tolist())
    found = np.empty(len(arguments[0]))
    for k, labels in enumerate(zip(*arguments, strict=True)):
        if not isinstance(amount := function(*labels), Real | np.bool_):
            raise ModelError(
                f"The {describe(key)} of action {labels[1]!r} in state {labels[0]!r} is "
                f"{amount!r}, not a number."
            )
        found[k] = amount
    return found if by_outcome else np.repeat(found, counts)


def _faults(rows: Rows, names: Namer, what: str, amounts: Floats, wrong: Any) -> Iterator[str]:
    for k in np.flatnonzero(wrong):
        pair = int(np.searchsorted(rows.first_outcome, k, "right")) - 1
        cause = "missing or not a number" if np.isnan(amounts[k]) else f"{amounts[k]:.10g}"
        advice = "It cannot be negative" if -np.inf < amounts[k] < 0 else "Give a finite number"
        yield f"{names.at(k)}the {what} of {names.pair(pair)} is {cause}.\n{advice}."


def with_every_pair_moving(rows: Rows) -> Rows:
    """Return rates in which a pair without outcomes has one of rate 0, which stays put."""
    if not (empty := np.diff(rows.first_outcome) == 0).any():
        return rows
    filled = staying_put(rows, empty)
    rates = np.where(empty[filled.outcome_pairs()], 0, filled.probabilities)
    return filled._replace(probabilities=frozen(rates, float))


def jumps(rows: Rows, names: Namer, ignored: Any) -> tuple[Rows, Floats, Any]:
    """Turn rates into chances: return the rows, the mean durations, and which outcomes never end.

    A generator's diagonal is dropped. A pair whose rates are all 0 returns to its state at rate 1,
    which changes nothing. The rates of the `ignored` pairs are not checked.
    """
    starts, pairs = rows.first_outcome[:-1], rows.outcome_pairs()
    owners, rates = rows.pair_states()[pairs], np.where(ignored[pairs], 0, rows.probabilities)
    with np.errstate(all="ignore"):
        staying = rows.successors == owners
        leaving = np.add.reduceat(np.where(staying, 0, rates), starts)[pairs]
        rates[staying & (rates < 0) & (np.abs(rates + leaving) <= 1e-9 * -rates)] = 0
        raise_faults(_faults(rows, names, "rate", rates, ~(rates >= 0)))
        for pair in np.flatnonzero(np.bincount(pairs, np.isinf(rates)) > 1):
            raise ModelError(
                f"{names.at(np.flatnonzero(pairs == pair))}{names.pair(pair)} has several infinite "
                "rates, so their chances are unknown. Give one, or use large finite rates."
            )
        totals = np.add.reduceat(rates, starts)
        idle = np.zeros(len(rates), bool)
        idle[starts[totals == 0]] = True
        totals = np.where(totals == 0, 1, totals)[pairs]
        chances = np.where(np.isinf(rates) | idle, 1, rates / totals)
    successors = np.where(idle, owners, rows.successors)
    return make_rows(*rows[:2], successors, chances, rows.rewards), 1 / totals, idle


def _timeless_loop(rows: Rows, durations: Floats) -> int | None:
    """Return a pair with which a policy can keep time standing still, if there is one."""
    instant = np.maximum.reduceat(durations, rows.first_outcome[:-1]) == 0
    owners, pairs = rows.pair_states(), rows.outcome_pairs()
    outcomes = np.flatnonzero(instant[pairs])
    left = np.bincount(owners[instant], minlength=rows.n_states)
    arriving: dict[int, list[int]] = {}
    for target, pair in zip(*(x[outcomes].tolist() for x in (rows.successors, pairs)), strict=True):
        arriving.setdefault(target, []).append(pair)
    moving_on = [state for state in arriving if not left[state]]
    while moving_on:
        for pair in arriving.get(moving_on.pop(), ()):
            if instant[pair]:
                instant[pair], left[owners[pair]] = False, left[owners[pair]] - 1
                moving_on += [] if left[owners[pair]] else [int(owners[pair])]
    if not instant.any():
        return None
    pair, seen = int(instant.argmax()), set()
    while pair not in seen:
        seen.add(pair)
        first = rows.first_pair[rows.successors[rows.first_outcome[pair]]]
        pair = int(first + instant[first:].argmax())
    return pair


def checked_quantities(
    rows: Rows, names: Namer, columns: Mapping[Key, Floats], lumps: Floats, exponential: bool
) -> tuple[dict[str, Amounts], Timing | None]:
    """Return the measures and the timing, given valid rows and each outcome's quantities."""
    for key, amounts in columns.items():
        wrong = ~np.isfinite(amounts) | (amounts < (0 if key == DURATION else -np.inf))
        raise_faults(_faults(rows, names, describe(key), amounts, wrong))
        if exponential and key[0].endswith(("rate", "rates")):
            firsts = np.repeat(amounts[rows.first_outcome[:-1]], np.diff(rows.first_outcome))
            for pair in rows.outcome_pairs()[amounts != firsts]:
                raise ModelError(
                    f"{names.at(np.arange(*rows.first_outcome[pair : pair + 2]))}the "
                    f"{describe(key)} of {names.pair(pair)} differs between its outcomes.\nIt is "
                    "paid until the next jump, whichever that is, so give each the same."
                )
    kept = {key: frozen(amounts, float) for key, amounts in columns.items()}
    nothing = frozen(np.zeros(len(lumps)), float)
    measures = {
        name: Amounts(kept.get(("measures", name), nothing), kept.get(("measure_rates", name)))
        for _, name in kept
        if name
    }
    if all(keyword == "measures" for keyword, _ in kept):
        return measures, None
    durations = kept[DURATION] if DURATION in kept else frozen(nothing + 1, float)
    if not durations.all() and (loop := _timeless_loop(rows, durations)) is not None:
        raise ModelError(
            f"{names.at(np.arange(*rows.first_outcome[loop : loop + 2]))}time can stand still for "
            f"ever on a loop through {names.pair(loop)}.\nGive a step of that loop a duration "
            "above 0, or join the instant action with the one that follows it."
        )
    reward = Amounts(frozen(lumps, float), kept.get(REWARD_RATE))
    return measures, Timing(durations, exponential, reward)
