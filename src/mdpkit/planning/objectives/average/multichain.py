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
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import Components, end_components
from mdpkit.planning.graphs.quotient import keep_only, merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.objectives.average.components import gains_within, scattered
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.loops.renewal import Renewal
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

#: In a small model, differences of up to this many times the rounding noise count as ties.
_TIE = 1000


class Biased(NamedTuple):
    """Biases, a policy, and where it stays for ever, a lower bound on its gain; NaN elsewhere.

    `is_best` says that the search for the policy with the best bias succeeded.
    """

    biases: Floats
    choices: Ints
    floors: Floats
    is_best: bool


def _best_stop(
    problem: Problem, graph: Graph, parts: Components, pairs: Flags, prizes: Floats, goal: Goal
) -> Answer:
    """Find the best total if each component may stop for a prize; its choices are then −1."""
    quotient = merge(problem, graph, parts.leaders, pairs & ~parts.inner, prizes)
    with goal.finer(8):
        answer = Reduction(quotient.problem, range(quotient.graph.n), goal).solve()
    choices, nodes = np.full(graph.n, -1), quotient.nodes
    quotient.leave(graph, parts, answer.choices, choices)
    return Answer(answer.values[nodes], choices, answer.errors[nodes], answer.is_met)


def _is_single(parts: Components) -> bool:
    leaders = parts.leaders[parts.inside]
    return bool(len(leaders) and (leaders == leaders[0]).all())


class _Average:
    """With `as_one`, the states that lead to a sole end component are solved together with it."""

    def __init__(self, problem: Problem, goal: Goal, as_one: bool) -> None:
        self.problem, self.goal, self.graph = problem, goal, Graph(problem.rows)
        graph, pairs = self.graph, self.graph.all_pairs()
        self.parts = end_components(graph, pairs)
        self.one_gain = as_one and _is_single(self.parts) and not graph.terminal.any()
        self.is_joined = self.one_gain and not self.parts.inside.all()
        if self.one_gain:
            self.parts = Components(np.zeros(graph.n, np.int64), pairs, ~graph.terminal)
        self.own = own = gains_within(problem, graph, self.parts, goal, insist=not self.is_joined)
        # A gain that may well be 0 is reported as 0, so that resting can be exact.
        self.middle = np.where((own.lower <= 0) & (own.upper == 0), 0, (own.lower + own.upper) / 2)
        # A policy's own gain is usually much nearer the best than a trial gain is.
        self.middle = np.where(own.is_shaped, own.lower, self.middle)
        self.best = Answer(self.middle, own.choices, (own.upper - self.middle) * ROUND_UP)
        if not self.one_gain:
            self.unpaid = problem.paying(np.zeros(len(pairs)))
            best = _best_stop(self.unpaid, graph, self.parts, pairs, self.middle, goal)
            # Paying each component its upper bound keeps unused ones' doubts out of the result.
            top = _best_stop(self.unpaid, graph, self.parts, pairs, own.upper, goal)
            excess = (np.abs(top.values - best.values) + top.errors) * ROUND_UP
            self.best = best._replace(errors=excess + best.errors)

    def _keeping_gain(self, doubts: Floats) -> Flags:
        """Return the pairs that lose no gain, or at most `doubts` each time the gain changes."""
        rows, gains, choices = self.problem.rows, self.best.values, self.best.choices
        keeping = self.parts.inner.copy()
        keeping[choices[choices >= 0]] = True
        if doubts.min() >= 0 and not keeping.all():
            changes = gains[rows.successors] != gains[self.graph.owners[rows.outcome_pairs()]]
            chances = np.add.reduceat(rows.probabilities * changes, rows.first_outcome[:-1])
            deltas, etas = residuals(self.unpaid, gains)
            keeping |= deltas + etas >= -self.graph.per_pair(doubts) * chances
        return keeping

    def best_bias(self, is_strict: bool) -> Biased:
        """Find the best bias. Unless `is_strict`, gains and pairs that nearly tie count as tied."""
        problem, graph, own, gains = self.problem, self.graph, self.own, self.best.values
        doubts = np.full(graph.n, -np.inf) if is_strict else 2 * self.best.errors
        staying = self.parts.inside & ((self.best.choices < 0) | (gains - self.middle <= doubts))
        gap, sure = own.upper - own.lower, own.deltas - own.etas
        slack = np.maximum(gap, self.goal.target(np.abs(self.middle)) / 4)
        slack = np.minimum(slack, gap * (_TIE if graph.n <= tuning.EXACT_STATES else 1))
        tight = sure >= graph.per_pair(
            np.where(staying, own.lower - slack * (not is_strict), np.inf)
        )
        if is_strict and own.is_shaped.any():
            tight &= ~graph.pairs_of(own.is_shaped)
            tight[own.choices[own.is_shaped & staying]] = True
        # Where staying is surely worse no h is needed, and its rounding could add up.
        is_left = gains - 4 * self.best.errors - own.upper > 8 * gap
        h = np.where(self.parts.inside & ~is_left, own.relative_values, problem.final_values)

        part = keep_only(problem, graph, staying, tight)
        found = end_components(part.graph, part.graph.all_pairs())
        levels = part.problem.paying(-part.graph.per_pair(h[part.members]))
        # Each step counts at least a gain's size towards a bias's scale.
        least = max(self.goal.floor, np.abs(gains).min())
        with self.goal.aiming_at(floor=least):
            means = gains_within(levels, part.graph, found, self.goal, insist=False)
        members, choices = part.members[found.inside], own.choices.copy()
        choices[members] = part.origins[means.choices[found.inside]]
        offsets = scattered((means.lower + means.upper) / 2, part.members, graph.n, np.nan)
        leaders, stays, is_best = np.arange(graph.n), ~np.isnan(offsets), True
        leaders[part.members] = part.members[found.leaders]

        if self.one_gain and _is_single(found) and not np.isnan(sure).any():
            biases = h + offsets[members[0]]
        else:
            losses = np.minimum(sure - graph.per_pair(gains), -(2.0**-900))
            others = residuals(problem, h)[0] - graph.per_pair(gains)
            shaped = problem.paying(
                np.where(
                    tight, 0, np.where(np.isnan(sure) | graph.pairs_of(is_left), others, losses)
                )
            )
            loops = Components(leaders, scattered(found.inner, part.origins, len(tight), 0), stays)
            with self.goal.aiming_at(floor=least):
                total = _best_stop(
                    shaped, graph, loops, self._keeping_gain(doubts), offsets, self.goal
                )
            biases, stays = h + total.values, stays & (total.choices < 0)
            choices = np.where(total.choices < 0, choices, total.choices)
            is_best = total.is_met or total.errors.max() <= 1e-6 * np.abs(biases).max() < np.inf

        floors, taken = np.full(graph.n, np.inf), choices[stays]
        np.minimum.at(floors, leaders[stays], sure[taken])
        paid = np.zeros(graph.n, bool)
        paid[leaders[stays][~problem.free_pairs()[taken]]] = True
        floors[~paid] = 0
        return Biased(biases, choices, np.where(stays, floors[leaders], np.nan), bool(is_best))

    def _earned(self, found: Biased) -> Floats:
        """Return at most the gain of a policy, given that of the loops on which it stays."""
        graph, stays = self.graph, ~np.isnan(found.floors)
        if self.one_gain:
            return np.full(graph.n, found.floors[stays].min())
        taken = found.choices[~stays & ~graph.terminal]
        ending = self.unpaid._replace(final_values=np.where(stays, found.floors, 0))
        with self.goal.finer(8):
            paid = Reduction(with_pairs(ending, taken), range(graph.n), self.goal).solve()
        return paid.values - paid.errors - EPSILON * np.abs(paid.values)

    def _scales(self, found: Biased) -> Floats:
        """Return the long-run mean |reward| of the best policy, or of one that ties with it."""
        graph, own, doubts = self.graph, self.own, 2 * self.best.errors
        tight = own.deltas + own.etas >= graph.per_pair(2 * own.lower - own.upper)
        loops = end_components(
            graph, tight & graph.pairs_of(self.best.values - self.middle <= doubts)
        )
        sizes = self.problem.paying(self.problem.reward_sizes())
        with self.goal.aiming_at(share=0.1):
            means = gains_within(sizes, graph, loops, self.goal).lower
            unpaid = self.problem.paying(np.zeros(len(tight)))
            keeping = graph.all_pairs() if self.one_gain else self._keeping_gain(doubts)
            scales = _best_stop(unpaid, graph, loops, keeping, means, self.goal)
        return np.fmax(scales.values - scales.errors, np.abs(self.best.values))

    def answer(self, is_strict: bool) -> tuple[Answer, Biased]:
        """Return the gains with a bound that also covers how far the policy falls short of them."""
        found, gains, goal = self.best_bias(is_strict), self.best.values, self.goal
        # Without finite biases, nothing is known of where the policy stays.
        if self.own.is_shaped.any() or not np.isfinite(found.biases).all():
            cycles = Renewal(with_pairs(self.problem, found.choices[found.choices >= 0]), goal)
            earned = cycles.means(cycles.rewards)
            found = found._replace(biases=cycles.biases(earned).values)
            least = earned.values - earned.errors - EPSILON * np.abs(earned.values)
        else:
            least = self._earned(found)
        errors = np.maximum(self.best.errors, (gains - least) * ROUND_UP)
        errors = np.where(self.graph.terminal, 0, np.where(errors < np.inf, errors, np.inf))
        is_met = are_within(errors, gains, goal)
        if not (is_met or goal.tol or goal.exhausted()) and errors.max() < np.inf:
            is_met = are_within(errors, self._scales(found), goal)
        return Answer(gains, found.choices, errors, is_met), found


def _optimise(problem: Problem, goal: Goal, as_one: bool) -> tuple[Answer, Biased]:
    average = _Average(problem, goal, as_one)
    answer, found = average.answer(is_strict=False)
    if answer.is_met or goal.exhausted():
        return answer, found
    if average.is_joined:
        # However long the way to the component is, the graph shows that it changes no gain.
        return _optimise(problem, goal, as_one=False)
    # What looked like ties may have added up to a real loss of gain.
    strict = average.answer(is_strict=True)
    is_closer = strict[0].is_met or strict[0].errors.max() < answer.errors.max() / 2
    return strict if is_closer else (answer, found)


def optimise_average(problem: Problem, goal: Goal) -> tuple[Answer, Floats, bool]:
    """Return the best gains and a bias-optimal policy; its biases; and whether those were found."""
    safe = WithoutDeadEnds(problem._replace(discount=1.0))
    if len(safe.problem.rows.rewards):
        with np.errstate(all="ignore"):
            answer, (biases, _, _, is_best) = _optimise(safe.problem, goal, as_one=True)
    else:
        zeros = np.zeros(problem.rows.n_states)
        answer = Answer(zeros, np.full(len(zeros), -1), zeros, True)
        biases, is_best = problem.final_values, True
    answer = safe.lift(answer)
    return answer, np.where(answer.values == -np.inf, -np.inf, biases), is_best
