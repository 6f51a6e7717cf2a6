"""Simulating a factored model that is too large to store: all episodes take each step together."""

from collections import deque
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Plan
from mdpkit.models.course import final_values_of, has_steps
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.factored.sampling import step
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Ints
from mdpkit.models.simulator import start_weights
from mdpkit.results.simulation import Simulation, Transition
from mdpkit.runtime import progress
from mdpkit.runtime.randomness import generator

#: Without ``max_steps``, an episode this long is taken never to end.
_ENDLESS = 20_000


def goes_in_step(env: Any, policy: Any) -> bool:
    """Whether `simulate_in_step` is the way to sample an environment."""
    is_one_rule = not (lottery_of(policy) or has_steps(env, policy)) or hasattr(policy, "horizon")
    return isinstance(env, FactoredMDP) and is_one_rule and not (env.timing or env.if_medium)


def _actions(policy: Any, states: Ints, rng: np.random.Generator) -> Ints:
    """Draw an action for each state; −1 in a dead end."""
    mdp, width = policy.mdp, len(policy.mdp.action_labels)
    if policy.is_deterministic:
        actions = policy.choices[states] - states * width
    else:
        weights = mdp.rewards(states) > -np.inf if policy.matrix is None else policy.matrix[states]
        sums = weights.cumsum(axis=1)
        if policy.matrix is not None:
            for state in states[(np.abs(sums[:, -1] - 1) > 1e-9) | (weights < 0).any(axis=1)]:
                policy.probabilities(mdp.states[int(state)])
        actions = (
            (sums <= rng.random((len(states), 1)) * sums[:, -1:]).sum(axis=1).clip(max=width - 1)
        )
    is_barred = mdp.rewards(states, actions[:, None])[:, 0] == -np.inf
    mdp.check_dead_ends(states[is_barred], actions[is_barred])
    return np.where(is_barred, -1, actions)


def simulate_in_step(mdp: Any, policy: Any, plan: Plan, discount: float | None) -> Simulation:
    """Do what `simulate` does. A plan ends at its horizon, with its final values."""
    horizon = getattr(policy, "horizon", None)
    most = min(filter(None, (plan.max_steps, horizon)), default=None)
    if most is None and not mdp.is_terminal.any():
        raise ModelError("This model never ends, so episodes need a length. Pass max_steps=.")
    rule = policy.policy if horizon else Policy.uniform(mdp) if policy is None else policy
    rule, rng, n = Policy.of(mdp, rule), generator(plan.seed, 0), plan.length
    gamma = mdp.discount if discount is None else mdp.replace(discount=discount).discount
    weights = start_weights(mdp) if mdp.start is None else mdp.start
    states, ends = (
        rng.choice(len(weights), n, p=weights / weights.sum()),
        mdp.sign * mdp.final_values,
    )
    returns, totals, lengths = ends[states] + 0.0, ends[states] + 0.0, np.zeros(n, np.int64)
    counts = np.zeros((len(mdp.measures), n))
    going, recent = (
        np.flatnonzero(~mdp.is_terminal[states]),
        deque[Transition](maxlen=plan.trajectory_length),
    )
    for age in range(most or _ENDLESS):
        if not len(going):
            break
        rule = Policy.of(mdp, policy.rule(age)) if horizon else rule
        actions = _actions(rule, states[going], rng)
        stuck, going, actions = going[actions < 0], going[actions >= 0], actions[actions >= 0]
        returns[stuck] = totals[stuck] = -mdp.sign * np.inf
        reached, amounts = step(mdp, states[going], actions, rng)
        counts[:, going] += gamma**age * amounts[1:]
        rewards, ended = amounts[0] + gamma * ends[reached], mdp.is_terminal[reached]
        if len(going) and going[-1] == n - 1:
            move = (
                mdp.states[int(states[-1])],
                mdp.action_labels[int(actions[-1])],
                float(rewards[-1]),
            )
            is_cut = age + 1 == most != horizon and not ended[-1]
            recent.append(Transition(*move, mdp.states[int(reached[-1])], bool(ended[-1]), is_cut))
        returns[going] += gamma**age * rewards
        totals[going] += rewards
        lengths[going], states[going], going = age + 1, reached, going[~ended]
        progress.report("simulating", age, most)
    if len(going) and most is None:
        raise ModelError(f"An episode has not ended after {_ENDLESS:,} steps. Pass max_steps=.")
    if horizon and most == horizon:
        final = 0.0 if (given := final_values_of(policy)) is None else given[states[going]]
        returns[going] += gamma**horizon * final
        totals[going] += final
        going = going[:0]
    cut, measures = np.isin(np.arange(n), going), dict(zip(mdp.measures, counts, strict=True))
    return Simulation(returns, totals, lengths, cut, list(recent), measures)
