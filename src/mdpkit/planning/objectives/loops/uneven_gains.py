"""The best gain of an end component in which Th − h cannot be made flat enough in float64.

That happens where rarely visited states have huge rewards, where the gain itself is a rare event,
and where the chain hardly mixes. This is policy iteration on cycles from a home. A policy's gain is
a lower bound. A trial gain is an upper bound if no cycle earns more than that for each step.
"""

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import improve, residuals
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import RELATIVE_TOLERANCE, Goal
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import steer
from mdpkit.planning.objectives.loops.gains import Gains
from mdpkit.planning.objectives.loops.renewal import FINER, Renewal, until_home
from mdpkit.planning.tuning import FIRST_RATE
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import EPSILON

#: The most policies that are tried.
_MOST_POLICIES = 50


def _chain(problem: Problem, choices: Ints, states: Flags) -> Problem:
    return with_pairs(problem, choices[states])


def _best_classes(cycles: Renewal, gains: Bounded, leaders: Ints) -> Flags:
    """Return the home of the class with the surest high gain in each component."""
    homes = np.flatnonzero(cycles.homes)
    ranked = homes[np.argsort((gains.errors - gains.values)[homes], kind="stable")]
    best = np.zeros(len(leaders), bool)
    best[ranked[np.unique(leaders[ranked], return_index=True)[1]]] = True
    return best


def _best_cycles(
    problem: Problem, graph: Graph, goal: Goal, homes: Flags, trials: Floats, choices: Ints
) -> tuple[Answer, Floats, Floats]:
    """Find the best total of r − trial until home, where `trials` is not NaN; and the residuals."""
    pairs = np.flatnonzero(graph.pairs_of(wide := ~np.isnan(trials)))
    rewards, tolls = problem.rows.rewards, graph.per_pair(trials)
    doubts = problem.doubts + 4 * EPSILON * (np.abs(rewards) + np.abs(tolls))
    cut = with_pairs(until_home(problem.paying(rewards - tolls, None, doubts), homes), pairs)
    taken = ~graph.all_pairs()
    taken[choices] = True
    # Every state must head for its component's home.
    steer(graph, graph.can_reach(homes, taken), graph.pairs_of(wide), proper := choices.copy())
    proper = np.append(np.where(wide, np.searchsorted(pairs, proper), -1), np.full(homes.sum(), -1))
    with goal.aiming_at(tol=None, share=RELATIVE_TOLERANCE / FINER):
        values, chosen, errors, is_met = optimise(cut, goal, None, proper)
    deltas, etas = residuals(cut, values)
    if not errors.max() < np.inf:
        # A loop that avoids the home may be better still.
        improve(cut.rows.first_pair, values, deltas, etas, chosen)
    advantages, noise = np.zeros((2, len(rewards)))
    advantages[pairs], noise[pairs] = deltas - cut.per_pair(np.append(deltas, 0)[chosen]), etas
    chosen = np.where(wide, np.append(pairs, -1)[chosen[: graph.n]], choices)
    return Answer(values[: graph.n], chosen, errors[: graph.n], is_met), advantages, noise


def narrowed(
    problem: Problem, graph: Graph, leaders: Ints, goal: Goal, gains: Gains, wide: Flags
) -> Gains:
    """Narrow the bounds on the gains of the `wide` components, as `best_gains` left them."""
    goal.using("cycles from a home state")
    lower, upper, choices, is_done = gains.lower, gains.upper, gains.choices, ~wide
    if graph.counts.max() > 1 and (upper - lower > 1e-3 * np.abs(lower))[wide].any():
        # So far the policy may be arbitrary just where the gain is earned.
        with goal.aiming_at(tol=None, share=1e-4, is_rough=True):
            patient = optimise(problem._replace(discount=1 - FIRST_RATE), goal, None, choices)
        choices = np.where(wide, patient.choices, choices)
    tried: set[bytes] = set()
    while len(tried) < _MOST_POLICIES and choices.tobytes() not in tried and not goal.exhausted():
        tried.add(choices.tobytes())
        cycles = Renewal(chain := _chain(problem, choices, ~is_done), goal)
        own = cycles.class_means(cycles.rewards)
        sizes = cycles.class_means(Bounded(cycles.per_state(chain.reward_sizes()), 0 * own.errors))
        homes, home_of = _best_classes(cycles, own, leaders), np.arange(graph.n)
        home_of[leaders[homes]] = np.flatnonzero(homes)
        gain, error, size = (x[home_of[leaders]] for x in (*own, sizes.values))
        lower = np.where(is_done, lower, np.fmax(lower, gain - error))
        margins = RELATIVE_TOLERANCE / 8 * np.maximum(size, goal.floor)
        if (trials := np.where(is_done, np.nan, gain + error + margins))[~is_done].max() == np.inf:
            break
        found, advantages, noise = _best_cycles(problem, graph, goal, homes, trials, choices)
        is_above = ~is_done & ((found.values + found.errors)[home_of[leaders]] <= 0)
        upper, choices = np.where(is_above, np.fmin(upper, trials), upper), found.choices
        # With these as its rewards a model has the same best loops, and is flat by construction.
        shaped = graph.per_pair(lower) + np.where(advantages < -noise, advantages, 0)
        gains = gains._replace(
            relative_values=np.where(is_above, found.values, gains.relative_values),
            choices=np.where(is_above, choices, gains.choices),
            deltas=np.where(graph.pairs_of(is_above), shaped, gains.deltas),
            etas=np.where(graph.pairs_of(is_above), 0, gains.etas),
            is_shaped=gains.is_shaped | is_above,
        )
        if (is_done := is_done | is_above).all():
            break
    return gains._replace(lower=np.where(gains.is_shaped, lower, gains.lower), upper=upper)
