"""The best mean reward of end components, between true bounds.

For any h, the best gain lies between the least and the greatest entry of Th − h (Odoni 1969). So we
look for an h that makes Th − h flat. Replacing r by r + Ph − h changes no loop's gain, and the
values of that problem with a discount near 1 are nearly what h still lacks. Repeating this is value
iteration in implicit steps of 1/(1 − γ): neither periods nor several recurrent classes disturb it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.tuning import FIRST_RATE, GAIN_REDUCTION, LAST_RATE
from mdpkit.runtime.rounding import EPSILON


class Gains(NamedTuple):
    """At each state, bounds on its component's best gain, h, and a choice that earns `lower`.

    At each pair, r + Ph − h lies within ``deltas ± etas``. `noise` is the part of the gap between
    the bounds that rounding alone explains. Where a state `is_shaped`, the deltas only rank its
    pairs, and prove nothing.
    """

    lower: Floats
    upper: Floats
    noise: Floats
    relative_values: Floats
    choices: Ints
    deltas: Floats
    etas: Floats
    is_shaped: Flags


@kernel
def _bracket(
    first_pair: Ints, leaders: Ints, deltas: Floats, etas: Floats, choices: Ints, found: Floats
) -> None:
    """Choose greedily; give each leader the lower bound, upper bound and noise of its component."""
    for state in range(len(leaders)):
        least = most = -np.inf
        choices[state] = first_pair[state]
        for pair in range(np.uint64(first_pair[state]), np.uint64(first_pair[state + 1])):
            if deltas[pair] - etas[pair] > least:
                least, choices[state] = deltas[pair] - etas[pair], pair
            if not deltas[pair] + etas[pair] <= most:
                most = deltas[pair] + etas[pair]
        leader = leaders[state]
        found[0, leader] = least if least < found[0, leader] else found[0, leader]
        found[1, leader] = found[1, leader] if most <= found[1, leader] else most
        found[2, leader] = found[2, leader] if most - least <= found[2, leader] else most - least


def _bounds(graph: Graph, leaders: Ints, h: Floats, deltas: Floats, etas: Floats) -> Gains:
    found, choices = np.repeat([[np.inf], [-np.inf], [0]], graph.n, 1), np.empty(graph.n, np.int64)
    _bracket(graph.rows.first_pair, leaders, np.array(deltas), etas, choices, found)
    lower, upper, noise = found[:, leaders]
    return Gains(lower, upper, noise, h, choices, deltas, etas, np.zeros(graph.n, bool))


def best_gains(
    problem: Problem, graph: Graph, leaders: Ints, goal: Goal, wanted: Callable[[Gains], Floats]
) -> Gains:
    """Narrow the bounds until their gap is as `wanted` says, or float64 can do no more.

    The states that share a leader must be closed, and have the same best gain.
    """
    rewards = problem.rows.rewards
    etas = 4 * EPSILON * np.abs(rewards) + problem.doubts
    gains, rate = _bounds(graph, leaders, np.zeros(graph.n), rewards, etas), FIRST_RATE
    richest = gains.upper
    while not goal.exhausted() and rate >= LAST_RATE:
        gap, enough = gains.upper - gains.lower, np.maximum(wanted(gains), 2 * gains.noise)
        wide = gap > np.maximum(enough, 2.0**-900)
        if not wide.any():
            break
        # Each component is centred and scaled on its own; those that are done get values of 0.
        centres = np.where(wide, (gains.lower + gains.upper) / 2, gains.deltas[gains.choices])
        units = np.where(wide, gap, np.inf)
        scaled = (gains.deltas - graph.per_pair(centres)) / graph.per_pair(units)
        step = problem.paying(np.maximum(scaled, -1e100))._replace(discount=1 - rate)
        reduction = max(float((enough / units)[wide].min()) / 4, GAIN_REDUCTION)
        with goal.aiming_at(tol=reduction / rate, is_rough=True):
            values = optimise(step, goal, None, gains.choices).values
        values = np.where(wide, (values - values[leaders]) * gap, 0)
        if not np.isfinite(values).all():
            break
        shaped = problem.paying(gains.deltas, None, gains.etas)
        gains = _bounds(graph, leaders, gains.relative_values + values, *residuals(shaped, values))
        if (gains.upper - gains.lower > np.maximum(gap / 30, enough))[wide].any():
            rate /= 32
    return gains._replace(upper=np.minimum(gains.upper, richest))
