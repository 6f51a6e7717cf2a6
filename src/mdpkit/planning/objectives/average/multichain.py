"""Gains and biases of any model: periodic, multichain, or with terminal states.

1. Find the best gain within each end component.
2. Let each component stop and be paid that gain: the best total is each state's gain.
3. The pairs that lose no gain form smaller end components, the possible long-run loops. In each,
   the best bias is h plus the best mean of −h.
4. Let those stop and be paid that: the best total of r − g is each state's bias.
"""

from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.problem import EXACT_STATES, Answer, Goal, Problem, scale_of
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.bounds.certificate import ROUND_UP
from mdpkit.planning.graphs.end_components import Components, end_components
from mdpkit.planning.graphs.quotient import keep_only, merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.objectives.average.gains import Gains, aiming_at, best_gains
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.planning.objectives.total.zero_reward_cycles import free_pairs

#: In a small model, differences of up to this many times the rounding noise count as ties.
_TIE = 1000


class Biased(NamedTuple):
    """Biases, a policy, and where it stays for ever, a lower bound on its gain; NaN elsewhere."""

    biases: Floats
    choices: Ints
    floors: Floats


def _scattered(values: np.ndarray, places: Ints, size: int, fill: float) -> np.ndarray:
    if len(places) == size:
        return values
    whole = np.full(size, fill, values.dtype)
    whole[places] = values
    return whole


def _within(problem: Problem, graph: Graph, parts: Components, goal: Goal) -> Gains:
    """Return the best gain of each component, numbered as in the whole problem; NaN outside."""
    part = keep_only(problem, graph, parts.inside, parts.inner)

    def wanted(gains: Gains) -> Floats:
        if part.graph.n <= EXACT_STATES:
            return np.zeros(part.graph.n)
        scale = scale_of(part.problem.rows, gains.lower[:0], gains.choices)
        return np.full(part.graph.n, goal.target(scale) / 4)

    leaders = part.nodes[parts.leaders[part.members]]
    found = best_gains(part.problem, part.graph, leaders, goal, wanted)
    return Gains._make(
        [
            *(_scattered(array, part.members, graph.n, np.nan) for array in found[:4]),
            _scattered(part.origins[found.choices], part.members, graph.n, -1),
            *(_scattered(array, part.origins, len(parts.inner), np.nan) for array in found[5:]),
        ]
    )


def _best_stop(
    problem: Problem, graph: Graph, parts: Components, pairs: Flags, prizes: Floats, goal: Goal
) -> Answer:
    """Find the best total if each component may stop for a prize; its choices are then −1."""
    quotient = merge(problem, graph, parts.leaders, pairs & ~parts.inner, prizes)
    with aiming_at(goal, goal.tol and goal.tol / 4):
        answer = Reduction(quotient.problem, range(quotient.graph.n), goal).solve()
    choices, nodes = np.full(graph.n, -1), quotient.nodes
    quotient.leave(graph, parts, answer.choices, choices)
    return Answer(answer.values[nodes], choices, answer.errors[nodes], goal.iterations)


def _is_single(parts: Components) -> bool:
    leaders = parts.leaders[parts.inside]
    return bool(len(leaders) and (leaders == leaders[0]).all())


class _Average:
    def __init__(self, problem: Problem, goal: Goal, as_one: bool) -> None:
        self.problem, self.goal, self.graph = problem, goal, Graph(problem.rows)
        graph, pairs = self.graph, self.graph.all_pairs()
        self.parts = end_components(graph, pairs)
        self.one_gain = as_one and _is_single(self.parts) and not graph.terminal.any()
        self.has_transients = not self.parts.inside.all()
        if self.one_gain:
            self.parts = Components(np.zeros(graph.n, np.int64), pairs, ~graph.terminal)
        self.own = own = _within(problem, graph, self.parts, goal)
        # A gain that may well be 0 is reported as 0, so that resting can be exact.
        self.middle = np.where((own.lower <= 0) & (own.upper == 0), 0, (own.lower + own.upper) / 2)
        spread = np.maximum(own.upper - self.middle, self.middle - own.lower)
        self.best = Answer(self.middle, own.choices, spread * ROUND_UP, 0)
        if not self.one_gain:
            self.unpaid = problem.paying(np.zeros(len(pairs)))
            best = _best_stop(self.unpaid, graph, self.parts, pairs, self.middle, goal)
            # Doubt about a component's gain is harmless where leaving it is surely better.
            tempting = self.parts.inside & (own.upper >= best.values - 2 * best.errors)
            errors = (best.errors + spread.max(initial=0, where=tempting)) * ROUND_UP
            self.best = best._replace(errors=np.where(graph.terminal, 0, errors))

    def _keeping_gain(self, doubt: float) -> Flags:
        """Return the pairs that lose no gain, or at most `doubt` each time the gain changes."""
        rows, gains, choices = self.problem.rows, self.best.values, self.best.choices
        keeping = self.parts.inner.copy()
        keeping[choices[choices >= 0]] = True
        if doubt >= 0 and not keeping.all():
            changes = gains[rows.successors] != gains[self.graph.owners[rows.outcome_pairs()]]
            chances = np.add.reduceat(rows.probabilities * changes, rows.first_outcome[:-1])
            deltas, etas = residuals(self.unpaid, gains)
            keeping |= deltas + etas >= -doubt * chances
        return keeping

    def best_bias(self, doubt: float, slack: Floats) -> Biased:
        """Find the best bias, where gains within `doubt` and pairs within `slack` are ties."""
        problem, graph, own, gains = self.problem, self.graph, self.own, self.best.values
        staying = self.parts.inside & ((self.best.choices < 0) | (gains - self.middle <= doubt))
        sure = own.deltas - own.etas
        tight = sure >= graph.per_pair(np.where(staying, own.lower - slack, np.inf))
        h = np.where(self.parts.inside, own.relative_values, problem.final_values)

        part = keep_only(problem, graph, staying, tight)
        found = end_components(part.graph, part.graph.all_pairs())
        levels = part.problem.paying(-part.graph.per_pair(h[part.members]))
        means = _within(levels, part.graph, found, self.goal)
        members, choices = part.members[found.inside], own.choices.copy()
        choices[members] = part.origins[means.choices[found.inside]]
        offsets = _scattered((means.lower + means.upper) / 2, part.members, graph.n, np.nan)
        leaders, stays = np.arange(graph.n), ~np.isnan(offsets)
        leaders[part.members] = part.members[found.leaders]

        if self.one_gain and _is_single(found):
            biases = h + offsets[members[0]]
        else:
            losses = np.minimum(sure - graph.per_pair(gains), -(2.0**-900))
            others = residuals(problem, h)[0] - graph.per_pair(gains)
            shaped = problem.paying(np.where(tight, 0, np.where(self.parts.inner, losses, others)))
            loops = Components(leaders, _scattered(found.inner, part.origins, len(tight), 0), stays)
            total = _best_stop(shaped, graph, loops, self._keeping_gain(doubt), offsets, self.goal)
            biases, stays = h + total.values, stays & (total.choices < 0)
            choices = np.where(total.choices < 0, choices, total.choices)

        floors, taken = np.full(graph.n, np.inf), choices[stays]
        np.minimum.at(floors, leaders[stays], sure[taken])
        paid = np.zeros(graph.n, bool)
        paid[leaders[stays][~free_pairs(problem)[taken]]] = True
        floors[~paid] = 0
        return Biased(biases, choices, np.where(stays, floors[leaders], np.nan))

    def errors_of(self, found: Biased) -> Floats:
        """Bound the error of each gain, and how far the policy falls short of it."""
        graph, stays = self.graph, ~np.isnan(found.floors)
        if self.one_gain:
            least = np.full(graph.n, found.floors[stays].min())
        else:
            taken = ~graph.all_pairs()
            taken[found.choices[~stays & ~graph.terminal]] = True
            ending = self.unpaid._replace(final_values=np.where(stays, found.floors, 0))
            chain = keep_only(ending, graph, np.ones(graph.n, bool), taken).problem
            with aiming_at(self.goal, self.goal.tol and self.goal.tol / 4):
                paid = Reduction(chain, range(graph.n), self.goal).solve()
            least = paid.values - paid.errors - EPSILON * np.abs(paid.values)
        shortfall = (self.best.values - least) * ROUND_UP
        if self.one_gain:
            return np.maximum((self.own.upper - self.middle) * ROUND_UP, shortfall)
        # Paying each component its upper bound keeps the doubts of unused ones out of the result.
        top = _best_stop(
            self.unpaid, graph, self.parts, graph.all_pairs(), self.own.upper, self.goal
        )
        excess = (np.abs(top.values - self.best.values) + top.errors) * ROUND_UP
        return np.maximum(excess, shortfall)


def optimise_average(problem: Problem, goal: Goal, as_one: bool = True) -> tuple[Answer, Floats]:
    """Return the best gains with their bounds and a bias-optimal policy, and its biases.

    With `as_one`, the states that lead to a sole end component are first solved together with it.
    """
    if not len(problem.rows.rewards):
        zeros = np.zeros(problem.rows.n_states)
        return Answer(zeros, np.full(len(zeros), -1), zeros, 0), problem.final_values
    with np.errstate(all="ignore"):
        average = _Average(problem._replace(discount=1.0), goal, as_one)
        own, best = average.own, average.best
        chosen = np.where(best.choices < 0, own.choices, best.choices)
        target = goal.target(scale_of(problem.rows, best.values, chosen))
        factor = _TIE if average.graph.n <= EXACT_STATES else 1
        slack = np.minimum(factor * (own.upper - own.lower), target / 4)
        found = average.best_bias(2 * float(best.errors.max()), slack)
        errors = average.errors_of(found)
        if errors.max() > target and not average.one_gain and not goal.exhausted():
            # What looked like ties added up to a real loss of gain.
            strict = average.best_bias(-np.inf, 0 * slack)
            if (closer := average.errors_of(strict)).max() < errors.max() / 2:
                found, errors = strict, closer
    needed = goal.target(scale_of(problem.rows, best.values, found.choices))
    joined = average.one_gain and average.has_transients
    if joined and errors.max() > target and not goal.exhausted():
        # However long the way to the component is, the graph shows that it changes no gain.
        return optimise_average(problem, goal, as_one=False)
    if errors.max() > needed > 0 and goal.tol is None and average.graph.n > EXACT_STATES:
        # The search took its scale from rewards that the policy turned out not to collect.
        with aiming_at(goal, needed / 2):
            return optimise_average(problem, goal, as_one)
    rewards = problem.rows.rewards
    unpaid = not rewards[found.choices[found.choices >= 0]].any()
    if unpaid and rewards.max() <= 0 and not np.any(problem.reward_error):
        # No policy can gain and this one loses nothing, which needs no arithmetic.
        best, errors = best._replace(values=np.zeros(len(errors))), np.zeros(len(errors))
    return Answer(best.values, found.choices, errors, goal.iterations), found.biases
