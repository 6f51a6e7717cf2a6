"""The best gain within each end component, as accurately as a goal asks."""

from functools import partial

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import Components
from mdpkit.planning.graphs.quotient import keep_only
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.objectives.loops.gains import Gains, best_gains
from mdpkit.planning.objectives.loops.signs import find_loops
from mdpkit.planning.objectives.loops.uneven_gains import narrowed


def scattered(values: np.ndarray, places: Ints, size: int, fill: float) -> np.ndarray:
    """Return an array that has `values` at some places, and `fill` at the others."""
    if len(places) == size:
        return values
    whole = np.full(size, fill, values.dtype)
    whole[places] = values
    return whole


def _with_resting(problem: Problem, graph: Graph, leaders: Ints, goal: Goal, gains: Gains) -> Gains:
    """Give a gain of exactly 0 to the components where a policy can rest, and other loops lose.

    They need no h, whose rounding could add up over many steps. Their other deltas become NaN.
    """
    doubtful = (gains.lower <= 0) & (gains.upper >= 0) & (gains.lower < gains.upper)
    if not doubtful.any():
        return gains
    parts = Components(leaders, pairs := graph.pairs_of(doubtful), doubtful)
    if not (endless := graph.endless(pairs & problem.free_pairs())).any():
        return gains
    loops = find_loops(problem, graph, pairs, endless, np.empty(graph.n, np.int64), goal)
    rests = parts.containing(graph.states_with(endless)) & ~parts.containing(np.any(loops, axis=0))
    lower, upper, h = np.where(rests, 0, [gains.lower, gains.upper, gains.relative_values])
    deltas, etas = np.where(
        graph.pairs_of(rests), np.where(endless, 0, np.nan), [gains.deltas, gains.etas]
    )
    return gains._replace(lower=lower, upper=upper, relative_values=h, deltas=deltas, etas=etas)


def gains_within(
    problem: Problem, graph: Graph, parts: Components, goal: Goal, insist: bool = True
) -> Gains:
    """Return the best gain of each component, numbered as in the whole problem; NaN outside.

    To `insist` is to try slower methods where the usual one leaves the bounds too far apart.
    """
    part = keep_only(problem, graph, parts.inside, parts.inner)
    problem, leaders = part.problem, part.nodes[parts.leaders[part.members]]

    def allowed(gains: Gains) -> Floats:
        return goal.target(np.abs(np.clip(0, gains.lower, gains.upper))) / 4 + 0 * gains.lower

    def wanted(gains: Gains) -> Floats:
        return allowed(gains) * (part.graph.n > tuning.EXACT_STATES)

    found = best_gains(problem, part.graph, leaders, goal, wanted)
    if not goal.exhausted():
        found = _with_resting(problem, part.graph, leaders, goal, found)
    wide = found.upper - found.lower > 2 * allowed(found)
    if insist and wide.any() and not goal.exhausted():
        # Where rewards cancel, bounds at their rounding level are as good as any.
        sizes = np.full(part.graph.n, np.inf)
        np.minimum.at(sizes, leaders, problem.reward_sizes()[found.choices])
        wide &= found.upper - found.lower > goal.target(sizes[leaders]) / 2
        if wide.any():
            found = narrowed(problem, part.graph, leaders, goal, found, wide)
    at_states = partial(scattered, places=part.members, size=graph.n)
    at_pairs = partial(scattered, places=part.origins, size=len(parts.inner), fill=np.nan)
    return Gains(
        lower=at_states(found.lower, fill=np.nan),
        upper=at_states(found.upper, fill=np.nan),
        noise=at_states(found.noise, fill=np.nan),
        relative_values=at_states(found.relative_values, fill=np.nan),
        choices=at_states(part.origins[found.choices], fill=-1),
        deltas=at_pairs(found.deltas),
        etas=at_pairs(found.etas),
        is_shaped=at_states(found.is_shaped, fill=False),
    )
