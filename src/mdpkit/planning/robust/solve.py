"""`solve_robust` and `evaluate_robust`."""

from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.course import (
    Course,
    InOrder,
    final_values_of,
    has_steps,
    is_listed,
    models_by_step,
    only_policy,
)
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.held import held, held_policy
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import frozen
from mdpkit.models.settings import flag, real
from mdpkit.models.timing import refuse_timing
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.first_values import last_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.horizon.solve import Schedule
from mdpkit.planning.refusals import checked, refuse
from mdpkit.planning.robust.confidence import confidence_sets, narrowed
from mdpkit.planning.robust.game import optimise_robustly
from mdpkit.planning.robust.horizon import Tables, induct, natures_models
from mdpkit.planning.robust.results import (
    Doubt,
    RobustEvaluation,
    RobustHorizonEvaluation,
    RobustPlan,
    RobustSolution,
)
from mdpkit.planning.robust.sets import BEST, WORST, Sets
from mdpkit.results.intervals import checked_confidence
from mdpkit.runtime.rounding import EPSILON


class _Nature(NamedTuple):
    """The caller's keywords for what nature may do."""

    interval: float | None
    l1: float | None
    confidence: float | None
    reward_range: Any
    optimistic: bool

    @property
    def side(self) -> float:
        return BEST if flag("optimistic", self.optimistic) else WORST

    def facing(self, model: Any, may_widen: bool = False) -> tuple[Sets, Doubt]:
        """Return a model's sets, and what to say of them."""
        refuse_timing(model, "Robust planning", "sensitivity takes such a model.")
        mdp, settings = held(model), {k: x for k, x in self._asdict().items() if x is not None}
        if self.confidence is not None:
            sets, assumed = self._confident(mdp, may_widen)
            bound = "at most" if (self.side == BEST) != mdp.minimize else "at least"
            whose = "best" if self.side == BEST else "policy's"
            claim = (
                f"With {100 * self.confidence:g}% confidence, the {whose} true "
                f"{'cost' if mdp.minimize else 'value'} is {bound} this in every state."
            )
            return sets, Doubt(settings, (claim, assumed))
        if self.reward_range is not None:
            raise ModelError("reward_range= goes only with confidence=.")
        low, high = mdp.intervals or (0.0, 1.0)
        words, budget = ["each probability lies in its interval"] * bool(mdp.intervals), 1.0
        if self.interval is not None:
            if mdp.intervals:
                raise ModelError(
                    "This model has intervals of its own. Leave out interval= (--interval), or "
                    "drop them with mdp.replace(intervals=None)."
                )
            width, chances = real("interval", self.interval, 0, 1), mdp.rows.probabilities
            low, high = chances - width, np.minimum(chances + width, 1)
            low[low <= 4 * EPSILON * width] = 0  # As typed, 0.3 − 0.3 may leave a last bit.
            words.append(f"each probability is off by at most {width:g}")
        if self.l1 is not None:
            budget = real("l1", self.l1, 0, 2) / 2
            words.append(f"each action's probabilities are off by at most {2 * budget:g} in all")
        if not words:
            raise ModelError(
                "Say how far the probabilities may be off: with interval= or l1= (--interval, "
                "--l1), with low and high columns, or for an estimated model with confidence=."
            )
        note = f"This covers every model with no other outcomes in which {' and '.join(words)}."
        return Sets.around(mdp, low, high, budget), Doubt(settings, (note,))

    def _confident(self, mdp: Any, may_widen: bool) -> tuple[Sets, str]:
        if self.interval is not None or self.l1 is not None:
            raise ModelError("confidence= sets its own limits. Leave out interval= and l1=.")
        if not isinstance(mdp, EstimatedMDP):
            raise ModelError(
                "confidence= needs the counts of a model from estimate(log) (mdpkit estimate LOG "
                "--robust). For this model use interval= or l1=."
            )
        confidence = checked_confidence(self.confidence)
        return confidence_sets(mdp, confidence, self.side, self.reward_range, may_widen)

    def for_ever(self, model: Any, final: Any) -> tuple[Sets, Doubt]:
        """Return the sets for a problem without a horizon, which may gain unseen states."""
        if final is not None:
            raise ModelError("final= needs a horizon.")
        return self.facing(model, may_widen=True)

    def by_step(self, models: Callable[[int], Any]) -> tuple[Callable[[int], Sets], Doubt]:
        """Return each step's sets. They are made again only when the model changes."""
        facing = lru_cache(1)(self.facing)
        first = models(0)

        def sets_at(step: int) -> Sets:
            if (mdp := models(step)) is not first and self.confidence is not None:
                raise ModelError("confidence= takes one estimated model for all the steps.")
            return facing(mdp)[0]

        return sets_at, facing(first)[1]


def _asked_horizon(mdp: Any, horizon: int | None) -> int | None:
    """Return the horizon, which a model's query may settle."""
    if not (objective := getattr(mdp, "objective", None)):
        return horizon
    if objective == "average":
        raise ModelError("Robust planning does not cover this model's query, a long-run average.")
    return mdp.time_limit if horizon is None else horizon  # type: ignore[no-any-return]


def _horizon_goal(goal: Goal, horizon: int) -> None:
    if goal.time_limit is not None:
        raise ModelError("time_limit= does not go with a horizon.")
    goal.using("robust backward induction")
    goal.count("backups", horizon)


def _checked_steps(result: Any, tables: Tables, goal: Goal) -> Any:
    if not are_within(tables.errors[0], tables.scales[0], goal):
        refuse(result, result.values, tables.errors[0], goal)
    return result


def _plan(mdp: Any, nature: _Nature, horizon: int | None, final: Any, goal: Goal) -> RobustPlan:
    given, horizon = models_by_step(mdp, horizon)
    _horizon_goal(goal, horizon)
    sets_at, doubt = nature.by_step(models := InOrder(given, horizon))
    with np.errstate(all="ignore"):
        tables = induct(sets_at, nature.side, ends := last_values(models.last, final), horizon)
    worst, values = (
        natures_models(sets_at, nature.side, tables.values),
        frozen(tables.values, float),
    )
    bounds, route = tables.errors.max(axis=1), goal.route()
    schedule = Schedule(worst, horizon, ends, values, tables.rules, bounds, route, not goal.tol)
    vars(schedule)["by_state"] = tables.errors, tables.scales
    first = schedule.plan(0)
    plan = RobustPlan(**{x.name: getattr(first, x.name) for x in fields(first)}, doubt=doubt)
    return _checked_steps(plan, tables, goal)  # type: ignore[no-any-return]


def _followed(course: Course, policy: Any, nature: _Nature, final: Any, goal: Goal) -> Any:
    _horizon_goal(goal, horizon := course.horizon)
    (sets_at, doubt), last = nature.by_step(course.model), course.model(horizon - 1)
    ends = last_values(last, final_values_of(policy) if final is None else final)

    def rule(step: int) -> Policy:
        return held_policy(course.model(step), course.policy(step))

    with np.errstate(all="ignore"):
        tables = induct(sets_at, nature.side, ends, horizon, lambda step: rule(step).weights)
    worst = natures_models(sets_at, nature.side, tables.values)
    played = Course(worst, [*map(rule, range(horizon))], horizon)
    signed = (frozen(last.sign * x + 0.0, float) for x in (tables.values, ends))
    work = played.first, horizon, goal.route(), played, None
    result = RobustHorizonEvaluation(*work, next(signed), tables.errors, next(signed), doubt)
    return _checked_steps(result, tables, goal)


def solve_robust(
    mdp: Any,
    *,
    interval: float | None = None,
    l1: float | None = None,
    confidence: float | None = None,
    reward_range: tuple[float, float] | None = None,
    optimistic: bool = False,
    horizon: int | None = None,
    final: Any = None,
    tol: float | None = None,
    time_limit: float | None = None,
) -> RobustSolution | RobustPlan:
    """Find the policy whose worst value is best, with a true error bound on both sides.

    Solves V(s) = max_a min_q Σ_t q(t) [r(s, a, t) + γ V(t)] (Iyengar 2005). Nature chooses q for
    each pair separately, among its listed outcomes. With a discount of 1 the objective is the total
    reward.

    Parameters
    ----------
    mdp : MDP, ComputedMDP, FactoredMDP, or a model for each step
        Its own intervals are used, if it has any. A model that is not stored is stored first.
    interval : float, optional
        How far each outcome's probability may be off.
    l1 : float, optional
        How far each pair's probabilities may be off in all: ``Σ_t |q(t) − p(t)|``.
    confidence : float, optional
        For a model from `estimate`: the policy's true value is at least the reported one with this
        probability. Outcomes that were never seen are allowed for; with a discount and no
        horizon, so are states that were never seen.
    reward_range : (float, float), optional
        With `confidence`, the least and the most that a step can pay (or cost); by default the
        least and the most in the log.
    optimistic : bool
        Let nature help instead, which gives the best case.
    horizon, final : optional
        As for `solve_horizon`. Nature may choose anew at each step.
    tol, time_limit : float, optional
        As for `solve`.

    Examples
    --------
    >>> from mdpkit import MDP
    >>> rows = [("s", "bet", "won", 0.5, 10), ("s", "bet", "lost", 0.5, 0)]
    >>> mdp = MDP.from_rows([*rows, ("s", "sell", "won", 1, 4)], discount=1)
    >>> [solve_robust(mdp, interval=width).action("s") for width in (0.05, 0.2)]
    ['bet', 'sell']
    """
    nature = _Nature(interval, l1, confidence, reward_range, optimistic)
    goal, horizon = Goal(tol, time_limit), _asked_horizon(mdp, horizon)
    if horizon is not None or is_listed(mdp):
        return _plan(mdp, nature, horizon, final, goal)
    sets, doubt = nature.for_ever(mdp, final)
    answer, chances = optimise_robustly(sets, nature.side, goal)
    sets, answer = narrowed(sets, held(mdp), answer)
    result = RobustSolution.of(sets.model(chances), answer, goal, doubt=doubt, _sets=sets)
    return checked(result, answer, goal)


def evaluate_robust(
    mdp: Any,
    policy: Any = None,
    *,
    interval: float | None = None,
    l1: float | None = None,
    confidence: float | None = None,
    reward_range: tuple[float, float] | None = None,
    optimistic: bool = False,
    horizon: int | None = None,
    final: Any = None,
    tol: float | None = None,
    time_limit: float | None = None,
) -> RobustEvaluation | RobustHorizonEvaluation:
    """Find the worst value of a policy, and the model that gives it.

    Solves V(s) = Σ_a π(a | s) min_q Σ_t q(t) [r(s, a, t) + γ V(t)].

    Parameters
    ----------
    policy : optional
        Anything that `Policy` takes, a plan, or a list with a policy for each step. A model with
        one action in each state needs none.
    mdp, interval, l1, confidence, reward_range, optimistic, horizon, final, tol, time_limit
        As for `solve_robust`.

    Examples
    --------
    >>> from mdpkit import MDP
    >>> mdp = MDP.from_rows([("s", "bet", "won", 0.5, 8), ("s", "bet", "lost", 0.5, 0)], discount=1)
    >>> result = evaluate_robust(mdp, {"s": "bet"}, l1=0.5)
    >>> round(result.value("s"), 9), result.worst_case.outcomes("s", "bet")
    (2.0, [('won', 0.25, 8.0), ('lost', 0.75, 0.0)])
    """
    nature = _Nature(interval, l1, confidence, reward_range, optimistic)
    if lottery_of(policy):
        raise ModelError("evaluate_robust takes no Lottery. Evaluate each of its policies.")
    goal, horizon = Goal(tol, time_limit), _asked_horizon(mdp, horizon)
    if horizon is not None or has_steps(mdp, policy):
        return _followed(Course(mdp, policy, horizon), policy, nature, final, goal)  # type: ignore[no-any-return]
    sets, doubt = nature.for_ever(mdp, final)
    policy = only_policy(held(mdp)) if policy is None else held_policy(mdp, policy)
    own, outcomes = sets.keeping(np.flatnonzero(policy.weights), policy.weights)
    answer, chosen = optimise_robustly(own, nature.side, goal)
    sets, answer = narrowed(sets, held(mdp), answer)
    chances = sets.mdp.rows.probabilities.copy()
    chances[outcomes] = chosen
    worst = sets.model(chances)
    result = RobustEvaluation.of(
        worst, answer, goal, Policy.of(worst, policy), doubt=doubt, _sets=sets
    )
    return checked(result, answer, goal)
