"""From a result to its rules. The search proves nothing: what it finds is evaluated afresh."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError, UndefinedValueError
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats
from mdpkit.models.settings import whole
from mdpkit.planning.explaining.regrets import is_affordable
from mdpkit.planning.explaining.stages import Decisions, Stage
from mdpkit.planning.objectives.occupancy import visits
from mdpkit.results.measured import expectation
from mdpkit.results.rules.conditions import phrases, thresholds
from mdpkit.results.rules.covering import Cases, Line, exact_lines
from mdpkit.results.rules.listing import PolicyRule, Rules
from mdpkit.results.rules.simplifying import simple_lines
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

#: More rules than this explain nothing.
MOST_RULES = 1000
#: The most states times steps, and the most steps.
MOST_CASES, MOST_STEPS = 20_000_000, 10_000
#: The most transitions that are worked out in order to simplify.
_MOST_TRANSITIONS = 500_000_000


class _Trial(NamedTuple):
    """Some rules with their policies, a bound on their loss at each state, and where it is real."""

    task: Cases
    lines: Sequence[Line]
    policies: Sequence[Policy]
    losses: Floats
    is_worse: Flags


def _tried(result: Any, decisions: Decisions, task: Cases, lines: Sequence[Line]) -> _Trial:
    policies = decisions.policies(task.menu.actions[task.entries(lines)])
    losses, is_worse = result.errors * 1.0, np.zeros(len(result.values), bool)
    if any(new is not old for new, (old, _) in zip(policies, decisions.stages, strict=True)):
        losses, is_worse = losses + np.inf, ~is_worse
        with suppress(UndefinedValueError), np.errstate(all="ignore"):
            earned, errors = result._earned(policies)
            best, errors = result.mdp.sign * result.values, errors + result.errors
            gaps = np.where(best == earned, 0, best - earned)
            losses = (np.maximum(gaps + EPSILON * np.abs(gaps), 0) + errors) * ROUND_UP
            losses, is_worse = np.where(losses < np.inf, losses, np.inf), ~(gaps <= errors)
            is_worse |= np.isinf(losses)
    return _Trial(task, lines, policies, losses, is_worse)


def _exact(result: Any, decisions: Decisions, most: int) -> _Trial | None:
    """Use ties where that loses nothing. Without a discount, some go round in circles."""
    allowed = decisions.menu.is_best if result._has_true_ties else decisions.is_own
    for attempt in range(6):
        task = decisions.cases(allowed, allowed)
        if (lines := exact_lines(task, most)) is None:
            return None
        if not (trial := _tried(result, decisions, task, lines)).is_worse.any():
            return trial
        # Where a tie was used and something was lost, it is not offered again.
        suspect = trial.is_worse[decisions.states[decisions.menu.cases]]
        if attempt < 2:
            used = np.zeros(len(allowed), bool)
            used[np.flatnonzero(allowed)[task.entries(lines)]] = True
            suspect &= used
        allowed = decisions.is_own | (allowed & ~suspect & (attempt < 4))
    raise AssertionError("The policy's own actions lose nothing.")


def _weightings(result: Any, decisions: Decisions) -> Iterator[Floats]:
    """Yield a weight for each case: all alike, and then as often as the policy meets it."""
    yield (even := np.full(len(decisions.states), 1 / len(decisions.states)))
    mdp, policy = result.mdp, decisions.stages[0].policy
    if mdp.start is not None and isinstance(mdp, MDP) and len(decisions.stages) == 1:
        met = np.minimum(visits(policy, mdp.start, 1e-6)[decisions.states], 1e6)
        if met.any():
            yield met / met.sum() + 0.05 * even


def _from_start(mdp: Any, losses: Floats) -> float | None:
    if mdp.start is None:
        return None
    mean = expectation(mdp.start, losses, np.zeros(len(losses)))
    return min(float(mean + mean.error_bound), float(losses.max()))


def _simplified(result: Any, decisions: Decisions, most: int) -> _Trial:
    def shortfall(trial: _Trial) -> tuple[float, float, float]:
        start, lost = _from_start(result.mdp, trial.losses) or 0, np.isinf(trial.losses)
        return (
            start == np.inf,
            lost.sum(),
            min(start, 1e300) + trial.losses[~lost].sum() / len(lost),
        )

    task, trials = decisions.cases(slice(None), decisions.is_own), []
    for weights in _weightings(result, decisions):
        for _ in range(3):
            if (lines := simple_lines(task, weights, most)) is None:
                break
            trials.append(trial := _tried(result, decisions, task, lines))
            # Rules that never finish lose far more than their regrets say.
            if not (endless := np.isinf(trial.losses)[decisions.states]).any():
                break
            strays = endless & ~task.menu.is_best[task.entries(lines)]
            weights = weights * np.where(strays, 30, 1)
    if not trials:
        raise ModelError(
            f"No {most} rule{'s were' if most > 1 else ' was'} found whose actions are available "
            "wherever they apply. Allow more."
        )
    return min(trials, key=shortfall)


def _stages(result: Any, must_rank: bool) -> list[Stage]:
    steps = getattr(result, "horizon", 1)
    if steps > MOST_STEPS or steps * len(result.values) > MOST_CASES:
        raise ModelError(
            f"Rules are found for at most {MOST_STEPS:,} steps and {MOST_CASES:,} states × steps."
        )
    stages: list[Stage] = result._stages()
    if must_rank and stages[0].solution is None:
        raise ModelError(
            "max_rules= weighs each action against the best, so it needs what solve, solve_average "
            "or solve_horizon returns without limits or other objectives. Leave it out."
        )
    if stages[0].solution is None or is_affordable(result.mdp, 2e7 / steps):
        return stages
    if must_rank and not is_affordable(result.mdp, _MOST_TRANSITIONS / steps):
        raise ModelError(
            f"max_rules= looks at every action of every state, in at most {_MOST_TRANSITIONS:,} "
            "transitions. Leave it out, or use a coarser model."
        )
    return stages if must_rank else [Stage(stage.policy) for stage in stages]


def _listed(result: Any, decisions: Decisions, trial: _Trial) -> Rules:
    task, lines, policies, losses, is_worse = trial
    counts = np.bincount(task.deciders(lines, np.arange(task.count)), minlength=len(lines)).tolist()
    rules = [
        PolicyRule(
            task.verdicts[verdict].text,
            phrases(condition, task.features),
            count,
            thresholds(condition, task.features),
        )
        for (verdict, condition), count in zip(lines, counts, strict=True)
    ]
    policy = tuple(policies) if hasattr(result, "horizon") else policies[0]
    loss = float(losses.max()), _from_start(result.mdp, losses)
    return Rules(result.mdp, policy, not is_worse.any(), *loss, rules, decisions.on_forced_states())


def _found(result: Any, stages: list[Stage], most: int, may_lose: bool) -> Rules | None:
    decisions = Decisions.of(stages)
    if not len(decisions.states):
        policies = [stage.policy for stage in decisions.stages]
        nothing = Cases(0, (), decisions.menu, ())
        return _listed(
            result, decisions, _Trial(nothing, (), policies, result.errors, np.zeros(1, bool))
        )
    trial = _exact(result, decisions, most)
    if trial is None and may_lose:
        trial = _simplified(result, decisions, most)
    return trial and _listed(result, decisions, trial)


def short_rules(result: Any, most: int, use_ties: bool = True) -> Rules | None:
    """Return a result's exact rules, unless that takes more than `most`."""
    stages = _stages(result, False)
    return _found(result, stages if use_ties else [Stage(x.policy) for x in stages], most, False)


def rules_of(result: Any, max_rules: int | None) -> Rules:
    """Return a result's exact rules or, if those are more than `max_rules`, simpler ones."""
    most = MOST_RULES if max_rules is None else whole("max_rules", max_rules, 1, MOST_RULES)
    may_lose = max_rules is not None
    if (rules := _found(result, _stages(result, may_lose), most, may_lose)) is None:
        raise ModelError(
            f"This policy takes more than {MOST_RULES:,} rules. Pass max_rules= (--max-rules) for "
            "a few that lose little, or use its table."
        )
    return rules
