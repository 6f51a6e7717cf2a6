"""`fit_rewards`: the weights under which observed choices are most likely."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError
from mdpkit.models.blending import check_measure
from mdpkit.models.held import held
from mdpkit.models.kinds import refuse_query
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, frozen
from mdpkit.models.settings import real
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.choices import count_choices
from mdpkit.planning.logit.likelihood import Likelihood, Point
from mdpkit.planning.logit.solve import LogitSolution, solve_logit
from mdpkit.results.text import Listing
from mdpkit.runtime import progress

if TYPE_CHECKING:
    import pandas

#: A direction in which the correlation of the scores is under this has no information.
_FLAT = 1e-11

#: The search ends once the squared distance to the top is this many squared standard errors.
_NEAR = 1e-12

_MOST_STEPS = 200


@dataclass(frozen=True, eq=False, repr=False)
class RewardFit(Listing):
    """The weights of a model's measures that best explain some choices.

    Attributes
    ----------
    weights, standard_errors : dict
        By the measures' names. The weights are costs if the model minimises.
    covariance : ndarray
        The inverse of the observed information. The transitions count as known.
    log_likelihood : float
    observations : float
        How many choices there were.
    iterations : int
    """

    _given: MDP
    weights: dict[str, float]
    standard_errors: dict[str, float]
    covariance: Floats
    log_likelihood: float
    observations: float
    iterations: int

    @cached_property
    def mdp(self) -> MDP:
        """The model with the fitted rewards."""
        return self._given.weighted(reward=1, **self.weights)

    @cached_property
    def solution(self) -> LogitSolution:
        """The fitted model's logit values and policy."""
        return solve_logit(self.mdp, 1.0, Goal())

    def headline(self) -> str:
        """Return what this result is."""
        return (
            f"{'Costs' if self._given.minimize else 'Rewards'} fitted to {self.observations:,.10g} "
            f"choices (log-likelihood {self.log_likelihood:.3f})"
        )

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        numbers = {"weight": self.weights, "standard error": self.standard_errors}
        columns = {name: np.array([*x.values()]) for name, x in numbers.items()}
        return {"measure": list(self.weights), **columns}, []

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per measure: its weight and standard error."""
        import pandas

        return pandas.DataFrame(self._table(None)[0]).rename(
            columns={"standard error": "standard_error"}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data."""
        names = "weights", "standard_errors", "log_likelihood", "observations"
        return {name: getattr(self, name) for name in names} | {
            "covariance": self.covariance.tolist()
        }


def _inverse(information: Floats) -> tuple[Floats, Floats]:
    """Return the inverse where it is positive, and each weight's part in the other directions."""
    scales = np.sqrt(np.abs(information.diagonal()))
    scales = np.where(scales > 0, scales, 1)
    sizes, axes = np.linalg.eigh(information / scales / scales[:, None])
    kept = axes[:, sizes > _FLAT] / scales[:, None]
    return (kept / sizes[sizes > _FLAT]) @ kept.T, (axes[:, sizes <= _FLAT] ** 2).sum(axis=1)


def _step(point: Point) -> Floats:
    """Fisher's scoring far from the top, and Newton's step near it."""
    step = _inverse(point.expected_information)[0] @ point.gradient
    if step @ point.gradient < 4:
        inverse, flat = _inverse(point.information)
        step = step if flat.any() else inverse @ point.gradient
    return step


def _climb(whole: Likelihood, point: Point) -> tuple[Point, Floats, int]:
    """Return the top, the step that is left there, and the number of steps."""
    for count in range(_MOST_STEPS):
        step = _step(point)
        if (gain := float(step @ point.gradient)) < _NEAR and point.is_exact:
            return point, step, count
        progress.report("fitting", count, note=f"log-likelihood {point.log_likelihood:.3f}")
        enough = point.log_likelihood - 1e-9 * (1 + abs(point.log_likelihood))
        for share in 0.5 ** np.arange(40):
            guess = point.values + share * step @ point.slopes
            trial = whole.at(point.weights + share * step, guess, gain * (share == 1))
            if trial.log_likelihood >= enough + 1e-4 * share * gain:
                break
            if not point.is_exact:
                # The noise that was allowed may be at fault, so the step is found again without it.
                trial = whole.at(point.weights, point.values)
                break
        else:
            break
        point = trial
    raise ConvergenceError(
        f"The likelihood has no top that could be found. It reached "
        f"{point.log_likelihood:.6g} at the weights {point.weights.tolist()}. Try "
        "another initial=.",
        None,
    )


def _refuse_flat(names: list[str], flat: Floats) -> None:
    if which := [name for name, part in zip(names, flat, strict=True) if part > 1e-6]:
        raise ModelError(
            f"The choices say nothing of the weight of {which[0]!r}: it favours no action in any "
            "state that was observed. Leave that measure out."
            if len(which) == 1
            else f"The choices cannot tell the weights of {name_some(which)} apart: some blend of "
            "them favours no action in any state that was observed. Leave one of them out."
        )


def _refuse_endless(names: list[str], is_running: Any) -> None:
    if which := [name for name, runs in zip(names, is_running, strict=True) if runs]:
        raise ModelError(
            f"No finite weight of {name_some(which)} fits best: some choices are explained ever "
            "better as it grows, as when an action is never taken, or always. Add observations, or "
            "leave that measure out."
        )


def fit_rewards(
    mdp: Any,
    choices: Any,
    *,
    initial: Mapping[str, float] | None = None,
    columns: Mapping[str, Any] | None = None,
) -> RewardFit:
    """Find the weights of a model's measures that make observed choices most likely.

    The reward is the model's own plus Σ_k θ_k × measure k, and choices follow the logit policy at
    temperature 1. This maximises Σ log π_θ(a | s) by the nested fixed point method (Rust 1987),
    with exact first and second derivatives. If the likelihood has several peaks, it finds one.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
        With measures. Its own reward is the part that is known, often 0.
    choices : rows, data frame or path
        (state, action) rows. A table has those columns, and perhaps one called count.
    initial : mapping, optional
        The weights to start from; 0 by default.
    columns : mapping, optional
        As for `load`.

    Examples
    --------
    >>> rows = [("home", "walk", "work", 1, 0), ("home", "bus", "work", 1, 0)]
    >>> trip = MDP.from_rows(rows, measures={"fare": [0, 2]}, discount=1)
    >>> fit_rewards(trip, [("home", "walk")] * 30 + [("home", "bus")] * 10)
    Rewards fitted to 40 choices (log-likelihood -22.493)
    measure     weight   standard error
    fare      -0.54931          0.18257
    """
    refuse_query(mdp, "fit_rewards")
    if not (names := list((mdp := held(mdp)).measures)):
        raise ModelError(
            "fit_rewards finds the weights of measures, and this model has none. "
            "Give them with measures=."
        )
    if not isinstance(initial, Mapping | None):
        raise ModelError(
            f"initial= maps the names of measures to weights, as in {{{names[0]!r}: 1}}."
        )
    for name in (initial := initial or {}):
        check_measure(mdp, name)
    first = np.array([real(f"The initial weight of {x}", initial.get(x, 0)) for x in names])
    with np.errstate(all="ignore"):
        whole = Likelihood(mdp, count_choices(mdp, choices, columns), Goal())
        if (start := whole.at(first)).log_likelihood == -np.inf:
            raise ModelError(
                "The model has no finite logit values at the initial weights. Without a discount, "
                "give initial= weights under which every loop costs enough."
            )
        was_flat = _inverse(start.expected_information)[1].any()
        top, step, count = _climb(whole, start)
        flat = _inverse(top.expected_information)[1]
        _refuse_flat(names, flat * was_flat)
        moves = np.abs(step) * np.abs(top.scores[:, whole.visits > 0]).max(axis=1)
        _refuse_endless(names, (flat > 1e-6) | (moves > 0.01))
        covariance, flat = _inverse(top.information)
    if flat.any():
        raise ConvergenceError(
            "The search ended on a saddle of the likelihood. Try another initial=.", None
        )
    weights, errors = (
        dict(zip(names, x.tolist(), strict=True))
        for x in (top.weights, np.sqrt(covariance.diagonal()))
    )
    total = float(whole.counts.sum())
    return RewardFit(
        mdp, weights, errors, frozen(covariance, float), top.log_likelihood, total, count
    )
