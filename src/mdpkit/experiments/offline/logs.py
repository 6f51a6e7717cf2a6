"""`evaluate_log` and `learn_from_log`."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.experiments.offline.estimators import by_counting, by_importance
from mdpkit.experiments.offline.result import LogValue
from mdpkit.experiments.offline.steps import chances_in, firsts, start_of
from mdpkit.learning.offline.estimate import estimate
from mdpkit.learning.offline.logs import Observed, read_log
from mdpkit.models.building.arguments import checked_discount
from mdpkit.models.settings import real, whole
from mdpkit.planning import solve
from mdpkit.results.intervals import mean_interval
from mdpkit.runtime.randomness import generator


def _checked(discount: float | None, confidence: float) -> float:
    mean_interval([0, 1], confidence)
    return checked_discount(discount)


def evaluate_log(
    log: Any,
    policy: Any,
    *,
    discount: float | None = None,
    behavior: Any = None,
    start: Any = None,
    confidence: float = 0.95,
    **layout: Any,
) -> LogValue:
    """Estimate a policy's value from steps that another policy took, with an interval.

    By default the policy is evaluated in the counted model. That assumes that the logged state
    holds all that the next step depends on, and that the policy was not chosen by this same log:
    see `learn_from_log`. Both intervals are normal approximations, which need enough data.

    Parameters
    ----------
    log : path, data frame, or rows
        As for `estimate`, in the order in which the steps were taken.
    policy
        A result, a mapping or a function.
    discount : float
    behavior : optional
        The policy that made the log. With it, episodes are reweighted by importance sampling,
        which has no bias and needs no model, but far more data.
    start : optional
        A state, or a mapping of states to probabilities. By default, where the episodes began.
    confidence : float
    columns, decimal, encoding, sheet
        As for `estimate`.

    Examples
    --------
    >>> log = [("s", "safe", 1, "end", True), ("s", "bold", 0, "end", True)] * 50
    >>> log += [("s", "bold", 6, "end", True)] * 50
    >>> evaluate_log(log, {"s": "bold"}, discount=1)
    Value 3 (95% interval 2.409 to 3.591) by the counted model, from 150 steps
    """
    discount, seen = _checked(discount, confidence), read_log(log, **layout)
    chances, route = chances_in(seen, policy), "the counted model"
    if behavior is None:
        found = by_counting(seen, chances, discount, start_of(seen, start), confidence)
    elif start is not None:
        raise ModelError("Importance sampling starts where the episodes did. Leave out start=.")
    else:
        found = by_importance(seen, chances, chances_in(seen, behavior), discount, confidence)
        route = "importance sampling"
    sizes = len(seen.state), int(firsts(seen).sum())
    return LogValue(policy, *found[:3], confidence, *sizes, route, found.notes)


def _some(log: Observed, kept: Any) -> Observed:
    names = "state", "action", "reward", "successor", "ended", "cut"
    return log._replace(**{name: getattr(log, name)[kept] for name in names})


def learn_from_log(
    log: Any,
    *,
    discount: float | None = None,
    held_out: float = 0.5,
    least_count: int = 5,
    minimize: bool = False,
    start: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    **layout: Any,
) -> LogValue:
    """Learn a policy from some of a log's steps, and estimate its value from the others.

    The policy is the optimal one of the counted model. That model's own value of it is too high,
    since the policy goes for whatever was lucky; the steps that were held out have no such bias.

    Parameters
    ----------
    log, discount, start, confidence, columns, decimal, encoding, sheet
        As for `evaluate_log`.
    held_out : float
        The share of the steps, drawn at random, that only evaluate.
    least_count : int
        An action is chosen only if it was tried this often, or as often as any other in its state.
    minimize : bool
        The rewards are costs, as they are in a column called cost.
    seed : int

    Examples
    --------
    >>> log = [("s", "safe", 1, "end", True), ("s", "bold", 0, "end", True)] * 50
    >>> log += [("s", "bold", 6, "end", True)] * 50
    >>> learned = learn_from_log(log, discount=1)
    >>> learned.policy, learned.low < 3 < learned.high
    ({'s': 'bold'}, True)
    """
    discount, seen = _checked(discount, confidence), read_log(log, **layout)
    size, share = len(seen.state), real("held_out", held_out, 0, 1)
    tests = generator(seed).permutation(size) < share * size
    if tests.all() or not tests.any():
        raise ModelError(f"held_out={held_out} of {size:,} steps leaves none to learn or to test.")
    counts = np.zeros((len(seen.states), len(seen.actions)), np.int64)
    np.add.at(counts, (seen.state[~tests], seen.action[~tests]), 1)
    enough = counts >= np.minimum(whole("least_count", least_count, 1), counts.max(1))[:, None]
    lessons = _some(seen, ~tests & enough[seen.state, seen.action])
    try:
        model = estimate(lessons, discount=discount, minimize=minimize, never_left="drop")
    except ModelError as error:
        hint = " If episodes end, mark their last steps in a column called ended."
        raise ModelError(f"{error}{hint * (not seen.ended.any())}") from None
    best = solve(model)
    # Where the model has nothing to say, do what the log did first.
    places, rows = np.unique(seen.state, return_index=True)
    policy = {
        seen.states[k]: seen.actions[a] for k, a in zip(places, seen.action[rows], strict=True)
    }
    policy |= dict(best.policy)
    trial = _some(seen, tests)
    found = by_counting(
        trial, chances_in(seen, policy), discount, start_of(seen, start), confidence
    )
    sizes = len(trial.state), int(firsts(seen).sum())
    route = "the counted model of held-out steps"
    return LogValue(policy, *found[:3], confidence, *sizes, route, found.notes)
