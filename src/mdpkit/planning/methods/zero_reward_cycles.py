"""Stopping problems in which a policy can linger, for free, where the values are flat.

On a big frozen lake a policy can hide from the holes for 1e30 steps and lose nothing that float64
can see. A search that tries it cannot evaluate it, and a bound that allows a rounding error per
step is useless. So the search pays a toll per step, lowered in stages until it no longer matters,
and the upper bound comes from a model in which moving about a plateau is free and instant. That
model is worth at least as much, and hardly more.
"""

from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, make_rows
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.operator import Operator, Sweep
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.progress import Slack
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.certificate import between
from mdpkit.planning.bounds.enclosure import Enclosure
from mdpkit.planning.bounds.scales import judged, least_scale
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import end_components
from mdpkit.planning.graphs.quotient import merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import greedy_but_proper
from mdpkit.planning.graphs.strong_components import strong_components
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.tuning import FIRST_TOLL, FLATS, LINGERING_STEPS, NEGLIGIBLE_TOLL
from mdpkit.runtime.rounding import EPSILON

#: The least toll that float64 can register, as a share of the value.
_LEAST_TOLL = 16 * EPSILON


def can_linger(problem: Problem, graph: Graph) -> bool:
    """Whether there is a choice of actions, and a cycle of several states that costs nothing."""
    if graph.counts.max(initial=0) <= 1:
        return False
    return bool((strong_components(problem.rows, problem.free_pairs()) != np.arange(graph.n)).any())


def can_linger_long(problem: Problem) -> bool:
    """Whether some policy is all but sure to pay nothing, and not to end, for a few steps."""
    free = problem.paying(np.where(problem.free_pairs(), 0, -1))
    model, choices = StoredOperator(free), problem.first_pairs()
    chances = 1.0 * (choices >= 0)
    for _ in range(LINGERING_STEPS):
        if (chances := model.applied(Sweep.BACKUP, chances.clip(0), choices)).max() < 1 - 1e-4:
            return False
    return True


def _at(numbers: Slack, places: Any) -> Any:
    return numbers[places] if isinstance(numbers, np.ndarray) else numbers


def _tolled(
    problem: Problem, search: Search, values: Floats, choices: Ints, toll: Slack
) -> tuple[Floats, Ints]:
    tolled = problem.paying(problem.rows.rewards - problem.per_pair(toll), problem.final_values)
    return search.optimise(operator_for(tolled), values, choices, toll / 4, search.goal.keep)


def _ceiling(
    problem: Problem, graph: Graph, search: Search, tolled: Answer, toll: Slack, flat: Slack
) -> Floats:
    """Return values that are at least V*, given the solution under a toll."""
    rows, (values, choices) = problem.rows, tolled[:2]
    sources = graph.owners[rows.outcome_pairs()]
    level = np.abs(values[rows.successors] - values[sources]) <= _at(flat, sources)
    moves = make_rows(*rows[:2], np.where(level, rows.successors, sources), *rows[3:5])
    tied = problem.free_pairs() & (residuals(problem, values)[0] >= -problem.per_pair(flat))
    joined = merge(problem, graph, strong_components(moves, tied), graph.all_pairs())
    nodes = joined.nodes
    if joined.graph is not graph:
        loops = end_components(joined.graph, joined.problem.free_pairs())
        merged = merge(joined.problem, joined.graph, loops.leaders, ~loops.inner)
        problem, nodes, members = (
            merged.problem,
            merged.nodes[nodes],
            joined.members[merged.members],
        )
        values, toll = values[members], _at(toll, members)
        search = Search(StoredOperator(problem), search.goal)
        choices = greedy_but_proper(problem, merged.graph, values)
        with search.goal.aiming_at(keep=None):
            values, choices = _tolled(problem, search, values, choices, toll)
    return (values + Enclosure(problem, values, search).above(choices, toll / 3)[0])[nodes]


class _Units:
    """What each state's toll is a share of.

    That is at first the largest scale. By default it falls to the least, or if scales are far apart
    to each state's own, as fast as the values under the toll reveal them.
    """

    def __init__(self, model: Operator, goal: Goal, values: Floats, choices: Ints) -> None:
        self._model, self._goal, self._least, self._idle_stages = model, goal, np.inf, 0
        self.now: Slack = float(model.sizes(values, choices).max())
        #: Whether every value stands out from its toll.
        self.are_known = True

    def revise(self, values: Floats, choices: Ints, toll: Slack) -> bool:
        """Take in the values under a toll; return whether the units were about right."""
        sizes = np.maximum(self._model.sizes(values, choices), np.maximum(toll, self._goal.floor))
        if self._goal.tol:
            self.now = float(sizes.max())
            return True
        ratios, least = (sizes / self.now)[choices >= 0], least_scale(sizes, choices)
        if (ratios.min() > 0.1 and ratios.max() < 1e3) or self._idle_stages > 3:
            return True
        self.are_known = bool((sizes > 1e3 * toll)[choices >= 0].all())
        self._idle_stages += not 10 * least < self._least
        self.now = least if sizes.max() < 300 * least else sizes
        self._least = min(least, self._least)
        return False


def optimise_with_tolls(
    problem: Problem, graph: Graph, goal: Goal, values: Floats, choices: Ints
) -> Answer:
    """Solve a stopping problem from rough values and a proper policy."""
    model, counting = StoredOperator(problem), problem.paying(np.ones(len(problem.rows.rewards)))
    search = Search(model, goal)
    steps = search.evaluate(StoredOperator(counting), np.zeros(graph.n), choices, 0.3).max()
    # A toll that ate up the values would pose a different problem, and perhaps a harder one.
    share = max(min(FIRST_TOLL, 0.05 / max(steps, 1)), _LEAST_TOLL)
    best = Answer(values, choices, np.where(graph.terminal, 0, np.inf))
    ceiling, units = np.full(graph.n, np.inf), _Units(model, goal, values, choices)
    while 0 < (scale := float(np.max(units.now))) < np.inf:
        enough = max(NEGLIGIBLE_TOLL * goal.target(scale) / scale, _LEAST_TOLL)
        values, choices = _tolled(problem, search, values, choices, toll := share * units.now)
        is_settled = units.revise(values, choices, toll)
        if not (is_settled or goal.exhausted()):
            share = max(share * (1e-4 if units.are_known else 1), min(enough, share))
            continue
        if share > 2 * enough and not goal.exhausted():
            share = max(share * 1e-4, enough)
            continue
        floor = values - Enclosure(problem, values, search).below(choices, toll / 4)
        # The toll on the policy's own steps leaves its mark on the bound, whatever the ceiling.
        paid = floor - values
        excess = (paid / 6 / goal.target(model.sizes(floor, choices))).max()
        if 1 < excess < np.inf and share > _LEAST_TOLL and not goal.exhausted():
            share = max(share / excess / 10, _LEAST_TOLL)
            continue
        before = (best.errors / toll).max()
        for flat in FLATS:
            tolled = Answer(values, choices, values)
            ceiling = np.fmin(ceiling, _ceiling(problem, graph, search, tolled, toll, flat * toll))
            found = between(floor, ceiling, choices)
            if (found.errors / toll).max() < (best.errors / toll).max():
                best = judged(model, goal, found)
            # Merging steeper slopes would cost about as much as is left to gain.
            is_tight = (best.errors < np.maximum(10 * flat * toll, paid)).all()
            if best.is_met or goal.exhausted() or is_tight:
                break
        is_stuck = not (best.errors / toll).max() < before or share <= _LEAST_TOLL
        if best.is_met or goal.exhausted() or is_stuck:
            break
        share = max(share / 30, _LEAST_TOLL)
    if best.errors.max() == np.inf and np.isfinite(values).all():
        return best._replace(values=values, choices=choices)
    return best
