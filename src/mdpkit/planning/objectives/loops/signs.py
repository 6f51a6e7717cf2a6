"""Finding the loops that gain reward, or that neither gain nor lose it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ConvergenceError, PrecisionError
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.rows import Flags, Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import end_components
from mdpkit.planning.graphs.quotient import Quotient, merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import steer
from mdpkit.planning.objectives.loops.gains import Gains, best_gains
from mdpkit.planning.objectives.loops.uneven_gains import narrowed
from mdpkit.runtime.rounding import TYPED

#: Beyond this many transitions, a close call is not settled in exact arithmetic.
_EXACT_TRANSITIONS = 200_000


class Loops(NamedTuple):
    """States that can surely reach a gaining loop, states on a balanced one, and close calls."""

    gaining: Flags
    balanced: Flags
    unsure: Flags

    def check_sure(self, matter: Flags, states: Sequence[Any], goal: Goal) -> None:
        """Raise if the answer at any of the states that `matter` hangs on a close call."""
        if (unsure := self.unsure & matter).any():
            state = states[int(unsure.argmax())]
            loop = f"a loop through state {state!r} gains reward, loses it or neither"
            if goal.exhausted():
                raise ConvergenceError(
                    f"The limit on time or iterations was hit before finding whether {loop}. "
                    "Raise the limit."
                )
            raise PrecisionError(
                f"Float64 cannot show whether {loop}, so no total has a finite error bound. "
                "Use a discount below 1, or solve_average (--average)."
            )


def _shaped(rows: Rows, tilt: Floats, h: Floats) -> Floats:
    """Return r + tilt + Ph − h for each pair, right to the last bits."""
    pairs = rows.outcome_pairs()
    terms = rows.rewards[pairs], tilt[pairs], h[rows.successors], -h[rows.pair_states()[pairs]]
    weights = np.repeat(rows.probabilities, 4)
    return 4 * weighted_means(4 * rows.first_outcome, weights, np.stack(terms, 1).ravel(), 0.0)


def _sign_of_gain(part: Quotient, leaders: Ints, tilt: Floats, goal: Goal) -> Gains:
    """Narrow the bounds on the best gain under the rewards r + tilt until they exclude 0."""

    def wanted(gains: Gains) -> Floats:
        return np.where((gains.lower > 0) | (gains.upper < 0), np.inf, 0)

    problem, rows = part.problem, part.problem.rows
    tilted = problem.paying(rows.rewards + tilt)
    gains = best_gains(tilted, part.graph, leaders, goal, wanted)
    # Bounds that are far above rounding level are of a chain that hardly mixes.
    if (
        wide := ~wanted(gains).astype(bool)
        & (gains.upper - gains.lower > 1e-8 * np.abs(rows.rewards).max())
    ).any():
        return narrowed(tilted, part.graph, leaders, goal, gains, wide)
    if not wanted(gains).all() and len(rows.successors) <= _EXACT_TRANSITIONS:
        shaped = problem.paying(_shaped(rows, tilt, gains.relative_values))
        gains = best_gains(shaped, part.graph, leaders, goal, wanted)
    return gains


def _margins(problem: Problem) -> Floats:
    return np.maximum(TYPED * np.abs(problem.rows.rewards), problem.doubts)


def _on_loop(part: Quotient, chosen: Ints) -> Flags:
    """Return the nodes that collect reward on a loop of the chosen pairs."""
    taken = np.zeros(len(part.origins), bool)
    taken[chosen] = True
    paid = end_components(part.graph, taken).inner & (_margins(part.problem) > 0)
    return part.graph.states_with(paid)


def find_loops(
    problem: Problem, graph: Graph, allowed: Flags, endless: Flags, choices: Ints, goal: Goal
) -> Loops:
    """Classify the end components by their best loop that does not rest.

    `endless` are the pairs with which a policy can rest for ever. The `choices` of the gaining
    states are set to reach and follow a gaining loop.
    """
    loops = Loops(*np.zeros((3, graph.n), bool))
    rewards, doubt = problem.rows.rewards, problem.doubts
    tempting = rewards > -doubt
    if not (tempting & allowed).any():
        return loops
    ends = end_components(graph, allowed)
    if not (tempting & ends.inner).any():
        return loops
    suspect = ends.containing(graph.states_with(tempting & ends.inner))

    free = end_components(graph, ends.inner & graph.pairs_of(suspect) & (rewards >= doubt))
    paying = free.inner & (rewards > doubt)
    graph.choose(paying, choices)
    circling = steer(graph, graph.states_with(paying), free.inner, choices)
    loops.gaining[:] = steer(graph, circling, ends.inner, choices)
    mixed = suspect & ~loops.gaining
    if not mixed.any():
        return loops

    resting = end_components(graph, endless)
    kept = ends.inner & graph.pairs_of(mixed) & ~resting.inner
    part = merge(problem, graph, np.where(mixed, resting.leaders, -1), kept)
    leaders, margins = part.nodes[ends.leaders[part.members]], _margins(part.problem)
    high = _sign_of_gain(part, leaders, margins, goal)
    if not (high.upper < 0).all():
        low = _sign_of_gain(part, leaders, -margins, goal)
        gaining, balanced = low.lower > 0, (high.lower >= 0) & (low.upper <= 0)
        part.leave(graph, resting, np.where(gaining, low.choices, -1), choices)
        loops.gaining[mixed] = gaining[part.nodes[mixed]]
        loops.balanced[part.members] = balanced & _on_loop(part, high.choices)
        loops.unsure[part.members] = ~(gaining | balanced | (high.upper < 0))
    return loops
