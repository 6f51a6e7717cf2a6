"""Where a Markov chain goes: expected visits, endings and the long-run distribution.

These are equations about flows into each state, the transpose of Bellman's. Visits that fail to
balance by ρ are exact for a start that is wrong by ρ, so the visits from a start of |ρ| bound their
errors. A small chain for which float64 cannot show enough is eliminated in more digits.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from mdpkit.models.rows import Flags, Floats, Rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.digits.elimination import (
    Elimination,
    Numbers,
    exact_chances,
    is_small,
    precision,
    sensitivity,
    widened,
)
from mdpkit.planning.evaluation.incomplete_lu import Factors, eliminate, solve_transposed
from mdpkit.planning.evaluation.policy_chain import Chain
from mdpkit.planning.evaluation.policy_copy import restrict
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import Components, end_components
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import first_guess
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import EPSILON, ROUND_UP, UNDERFLOW, allowance

#: Sums of flows are taken in long doubles, where they exist.
_WIDE = np.longdouble

#: The imbalance that is left at a state, as a share of its flow: first the usual, then the least.
_ACCURACIES = 1e-14, 0.0


def guides(problem: Problem) -> Iterator[Callable[[Floats], Floats]]:
    """Yield ever better rough solvers of x = b + γPᵀx, while they fit a budget."""
    graph, choices, arranged = Graph(problem.rows), problem.first_pairs(), Chain()
    arranged.follow(problem.rows, choices, first_guess(problem, graph)[0], choices)
    order = arranged.order()
    chain = restrict(problem.rows, choices, order)

    def solve(factors: Factors, right: Floats) -> Floats:
        x, solution = right[order], np.empty(graph.n)
        solve_transposed(factors, x)
        solution[order] = x
        return solution

    small = graph.n <= tuning.EXACT_STATES
    for threshold in [0.0] if small else [1.0, 0.03, 1e-3, 1e-5, 0.0]:
        budget = 2e9 if small else 2e7 + 300 * len(chain.successors)
        if not (factors := eliminate(chain, problem.discount, threshold, budget)):
            return
        yield partial(solve, factors)


class _Balance:
    """Solves x = start + γPᵀx on some states, by GMRES."""

    def __init__(self, flows: "Flows", among: Flags, discount: float = 1.0) -> None:
        from scipy.sparse import linalg

        n, self._flows, self._among, self._discount = len(among), flows, among, discount
        self._outflow = 1 - discount + discount * flows.leaving
        steps = Problem(flows.chain, discount, np.zeros(n)).paying(
            -np.ones(len(flows.chain.rewards))
        )
        self._guides = guides(with_pairs(steps, np.flatnonzero(flows.graph.pairs_of(among))))
        self._guide = next(self._guides, np.copy)
        outflow, arriving = self._outflow.astype(float), flows.arriving.astype(float)

        def net_outflow(x: Floats) -> Floats:
            x = self._guide(x) * among
            return (outflow * x - discount * (arriving @ x)) * among

        self._operator = linalg.LinearOperator((n, n), net_outflow, dtype=float)

    def imbalance(self, start: Floats, visits: Floats) -> tuple[Floats, Floats]:
        """Return inflow less outflow at each state, and about their sum."""
        inflow = start + self._discount * (self._flows.arriving @ visits)
        outflow = self._outflow * visits
        return (inflow - outflow) * self._among, np.abs(inflow) + np.abs(outflow)

    def solve(self, start: Floats, allowed: Callable[[Floats], Floats]) -> Floats:
        """Return visits whose imbalance is as `allowed` says, given the flow through each state.

        Each round corrects only the states that exceed theirs, so small flows get their turn.
        """
        from scipy.sparse import linalg

        visits: np.ndarray = np.zeros(len(start), _WIDE)
        failures = 0.0
        while failures < 2:
            imbalance, flow = self.imbalance(start, visits)
            imbalance[np.abs(imbalance) <= np.maximum(allowed(flow), self._flows.noise * flow)] = 0
            if not 0 < (size := np.abs(imbalance).sum()) < np.inf:
                break
            progress.report("following the policy", 0, note=f"imbalance {size:.1e}")
            right = (imbalance / size).astype(float)
            step = linalg.gmres(self._operator, right, rtol=1e-10, restart=40, maxiter=1)[0]
            if (fall := np.abs(right - self._operator @ step).sum()) < 1:
                visits += size * self._guide(step) * self._among
            failures += 0.01
            if not fall < 1 / 30:
                self._guide, last = next(self._guides, self._guide), self._guide
                failures += self._guide is last and not fall < 0.5
        return visits


class Flows:
    """The moves between different states of a chain that has at most one pair per state."""

    def __init__(self, chain: Rows, goal: Goal) -> None:
        from scipy import sparse

        self.chain, self.graph, self.goal = chain, Graph(chain), goal
        n, self.sources = chain.n_states, self.graph.owners[chain.outcome_pairs()]
        chances = np.where(self.sources == chain.successors, 0, chain.probabilities).astype(_WIDE)
        self.arriving = sparse.csr_array((chances, (chain.successors, self.sources)), (n, n))
        self.leaving = self.arriving.T @ np.ones(n, _WIDE)
        longest = np.diff(chain.first_outcome).max(initial=0)
        #: The rounding of a state's flow, as a share of it.
        self.noise = (np.diff(self.arriving.indptr) + longest + 4) * np.finfo(_WIDE).eps
        # The stored probabilities' errors add up over the states or over time, whichever is less.
        self._doubt, self._doubt_per_step = sensitivity(chain) + allowance(longest), 0.0
        if self._doubt > goal.share / 2:
            self._doubt, self._doubt_per_step = 2 * EPSILON, allowance(longest)
        self.classes: Components = end_components(self.graph, self.graph.all_pairs())
        self.accuracy = _ACCURACIES[0]

    def _numbers(self, floats: Floats) -> Floats:
        return floats.astype(_WIDE)

    def _arrivals(self, visits: Floats) -> Floats:
        return self.arriving @ visits

    def _visits(self, start: Floats, among: Flags) -> tuple[Floats, Floats]:
        """Return the expected visits to some states before leaving them, and their errors."""
        if not (start[among] > 0).any():
            return 0 * start, 0 * start
        balance = _Balance(self, among)
        floor = max(1e-18 * (self.goal.tol or 0), LEAST_SLACK / 64)
        visits = np.maximum(balance.solve(start, lambda flow: self.accuracy * flow + floor), 0)
        imbalance, flow = balance.imbalance(start, visits)
        doubts = np.abs(imbalance) + (2 * self.noise + self._doubt_per_step) * flow + floor
        # An even margin is much quicker to solve for than the imbalances themselves.
        margins = (doubts + self.accuracy * flow) * among
        errors = balance.solve(2 * margins, lambda _: margins / 2)
        excess, flow = balance.imbalance(doubts, errors)
        holds = (excess + (self.noise + self._doubt_per_step) * flow <= 0)[among].all()
        return visits, errors if holds else np.where(among, np.inf, 0)

    def busiest(self, wanted: Flags, visits: Floats | None = None) -> Flags:
        """Return the most often entered state of each `wanted` class; about, without `visits`."""
        if visits is None:
            balance = _Balance(self, wanted, 1 - 1e-9)
            visits = balance.solve(wanted.astype(float), lambda _: np.full(len(wanted), 1e-2))
        states, homes = np.flatnonzero(wanted), np.zeros(len(wanted), bool)
        ranked = states[np.argsort(-(visits * self.leaving)[wanted], kind="stable")]
        homes[ranked[np.unique(self.classes.leaders[ranked], return_index=True)[1]]] = True
        return homes

    def _totals(self, numbers: Floats) -> Floats:
        """Return for each state the sum over its class."""
        totals = 0 * self._numbers(np.zeros(len(numbers)))
        np.add.at(totals, self.classes.leaders, numbers)
        return totals[self.classes.leaders]

    def settling(self, start: Floats) -> tuple[Floats, Floats]:
        """Return the chance that each state is the first terminal or recurrent one, and errors."""
        transient, start = ~self.graph.terminal & ~self.classes.inside, self._numbers(start)
        visits, errors = self._visits(start, transient)
        chances = np.where(transient, 0, start + self._arrivals(visits))
        return chances, np.where(transient, 0, self._arrivals(errors))

    def passing(self, start: Floats) -> tuple[Floats, Floats]:
        """Return numbers in proportion to the expected visits before settling, and errors."""
        transient = ~self.graph.terminal & ~self.classes.inside
        visits, errors = self._visits(self._numbers(start), transient)
        return visits / (total := visits.sum() or 1), errors / total

    def long_run(self, start: Floats) -> tuple[Floats, Floats]:
        """Return the long-run share of time in each state, and errors.

        Within a class it is in proportion to the visits between two returns to one state, its home.
        """
        shares, errors = self.settling(start)
        weights, doubts = self._totals(shares), self._totals(errors)
        if not (wanted := self.classes.inside & (weights + doubts > 0)).any():
            return shares, errors
        # Returns to a rarely visited state would take too long to bound.
        homes = self._numbers((is_home := self.busiest(wanted)).astype(float))
        visits, slips = self._visits(self._arrivals(homes), wanted & ~is_home)
        times, slack = self._totals(visits + homes) + ~wanted, self._totals(slips)
        parts = (visits + homes) / times
        spread = (slips + parts * slack) / np.maximum(times - slack, 1)
        errors = np.where(wanted, doubts * (parts + spread) + weights * spread, errors)
        return np.where(wanted, weights * parts, shares), errors

    def answer(self, question: str, start: Floats) -> Answer:
        """Return the shares that a method of this class finds, as floats with all their errors."""
        shares, errors = (x.astype(float) for x in getattr(self, question)(start))
        relative = self._doubt + float(self.noise.max()) + len(start) * np.finfo(_WIDE).eps
        errors = np.fmin((errors + float(relative) * shares) * ROUND_UP + UNDERFLOW, 1)
        shares = np.nan_to_num(shares).clip(0, 1)
        return Answer(shares, np.empty(0, np.int64), errors, are_within(errors, shares, self.goal))


class _PreciseFlows(Flows):
    """The same in more digits, where the errors of elimination are too small to count."""

    def _numbers(self, floats: Floats) -> Floats:
        return widened(floats)

    @cached_property
    def _chances(self) -> Numbers:
        return exact_chances(self.chain)

    def _arrivals(self, visits: Floats) -> Floats:
        moving, arrivals = self.sources != self.chain.successors, 0 * visits
        flows = (self._chances * visits[self.sources])[moving]
        np.add.at(arrivals, self.chain.successors[moving], flows)
        return arrivals

    def _visits(self, start: Floats, among: Flags) -> tuple[Floats, Floats]:
        choices = np.where(among, self.chain.first_pair[:-1], -1)
        return Elimination(self.chain, self._chances, 0, choices).visits(start), 0 * start


def follow_flows(chain: Rows, goal: Goal, question: str, start: Floats) -> Answer:
    """Answer "settling", "passing" or "long_run", as nearly to the goal as may be."""
    flows = Flows(chain, goal)
    with np.errstate(all="ignore"):
        goal.using("balancing the flows")
        for flows.accuracy in _ACCURACIES:
            if (answer := flows.answer(question, start)).is_met:
                return answer
        if not is_small(chain):
            return answer
        goal.using("elimination in more digits")
        with precision(128):
            return _PreciseFlows(chain, goal).answer(question, start)
