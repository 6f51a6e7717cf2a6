"""Where a Markov chain goes: expected visits, endings and the long-run distribution.

These are equations about flows into each state, the transpose of Bellman's. A flow that fails to
balance by ρ is the exact answer for a start that is wrong by ρ, and that gives the error bounds.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mdpkit.models.rows import Flags, Floats, Rows
from mdpkit.planning.bellman.problem import EXACT_STATES, Goal, Problem
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.evaluation.incomplete_lu import Factors, eliminate, solve_transposed
from mdpkit.planning.evaluation.policy_chain import Chain, restrict
from mdpkit.planning.graphs.end_components import Components, end_components
from mdpkit.planning.graphs.quotient import keep_only
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import first_guess
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.runtime import progress


def _guides(problem: Problem) -> Iterator[Callable[[Floats], Floats]]:
    """Yield ever better rough solvers of x = b + γPᵀx, while they fit a budget."""
    graph = Graph(problem.rows)
    choices = np.where(graph.terminal, -1, problem.rows.first_pair[:-1])
    arranged = Chain(problem.rows)
    arranged.follow(problem.rows, choices, first_guess(problem, graph)[0])
    order = arranged.order()
    chain = restrict(problem.rows, choices, order)

    def solve(factors: Factors, right: Floats) -> Floats:
        x, solution = right[order], np.empty(graph.n)
        solve_transposed(factors, x)
        solution[order] = x
        return solution

    small = graph.n <= EXACT_STATES
    for threshold in [0.0] if small else [1.0, 0.03, 1e-3, 1e-5, 0.0]:
        budget = 2e9 if small else 2e7 + 300 * len(chain.successors)
        if not (factors := eliminate(chain, problem.discount, threshold, budget)):
            return
        yield partial(solve, factors)


class Flows:
    """The moves between different states of a chain that has at most one pair per state."""

    def __init__(self, chain: Rows) -> None:
        from scipy import sparse

        self.chain, self.graph = chain, Graph(chain)
        n, sources = chain.n_states, self.graph.owners[chain.outcome_pairs()]
        chances = np.where(sources == chain.successors, 0, chain.probabilities)
        self.arriving = sparse.csr_array((chances, (chain.successors, sources)), (n, n))
        self.leaving = np.bincount(sources, chances, n)
        self.allowance = (2 * np.diff(chain.first_outcome).max(initial=0) + 8) * EPSILON
        self.classes: Components = end_components(self.graph, self.graph.all_pairs())

    def inflow(self, start: Floats, visits: Floats) -> Floats:
        """Return what starts in or enters each state."""
        # Long doubles, where they exist, keep a sum over very many sources accurate.
        return (start + self.arriving @ visits.astype(np.longdouble)).astype(float)

    def _steps_among(self, states: Flags) -> Problem:
        """Return the problem that pays −1 a step until it leaves some states."""
        n, graph = self.graph.n, self.graph
        steps = Problem(self.chain, 1.0, np.zeros(n)).paying(np.full(len(graph.owners), -1))
        return keep_only(steps, graph, np.ones(n, bool), graph.pairs_of(states)).problem

    def _balance(self, start: Floats, among: Flags, discount: float, accuracy: float) -> Floats:
        """Solve x = start + γPᵀx on some states, by GMRES, as nearly as `accuracy` asks."""
        from scipy.sparse import linalg

        n, outflow = len(start), 1 - discount + discount * self.leaving
        visits, imbalance = np.zeros(n), np.where(among, start, 0)
        guides = _guides(self._steps_among(among)._replace(discount=discount))
        guide: Callable[[Floats], Floats] = np.copy
        slow, failures = True, 0

        def net_outflow(x: Floats) -> Floats:
            x = guide(x) * among
            return (outflow * x - discount * (self.arriving @ x)) * among

        operator = linalg.LinearOperator((n, n), net_outflow, dtype=float)
        enough = accuracy * start.sum()
        while (size := np.abs(imbalance).sum()) > enough and failures < 2:
            progress.report("following the policy", 0, note=f"imbalance {size:.1e}")
            if slow:
                guide, last = next(guides, guide), guide
                failures += guide is last
            step = linalg.gmres(operator, imbalance / size, rtol=1e-8, restart=40, maxiter=1)[0]
            better = visits + size * guide(step) * among
            left = (self.inflow(start, discount * better) - outflow * better) * among
            slow, moving = not np.abs(left).sum() < size / 30, outflow @ np.abs(better)
            if np.abs(left).sum() < size or moving > 1e-3 * size / EPSILON:
                visits, imbalance = better, left
                enough = max(enough, 2 * EPSILON * moving)
        return visits

    def visits(self, start: Floats, among: Flags) -> tuple[Floats, Floats]:
        """Return the expected visits to some states before leaving, and bounds on the imbalance."""
        visits = self._balance(start, among, 1.0, 0.0)
        imbalance = (self.inflow(start, visits) - self.leaving * visits) * among
        terms = np.diff(self.arriving.indptr) * float(np.finfo(np.longdouble).eps) + self.allowance
        flows = self.inflow(np.abs(start), np.abs(visits)) + self.leaving * np.abs(visits)
        return visits, np.abs(imbalance) + terms * flows

    def settling(self, start: Floats) -> tuple[Floats, float]:
        """Return the chance that each state is the first terminal or recurrent one, and a bound."""
        transient = ~self.graph.terminal & ~self.classes.inside
        visits, imbalance = self.visits(start, transient)
        return np.where(transient, 0, self.inflow(start, visits)).clip(0, 1), float(imbalance.sum())

    def stationary(self, wanted: Flags) -> tuple[Floats, Floats]:
        """Return the stationary distribution of the `wanted` classes, and a bound for each.

        It is proportional to the visits between two returns to one state of the class, its home.
        """
        n, leaders = self.graph.n, self.classes.leaders
        # Returns to a rarely visited state would take too long to bound.
        busy = self._balance(wanted.astype(float), wanted, 1 - 1e-9, 1e-2)
        ranked = np.flatnonzero(wanted)[np.argsort(-(busy * self.leaving)[wanted], kind="stable")]
        homes = np.zeros(n, bool)
        homes[ranked[np.unique(leaders[ranked], return_index=True)[1]]] = True
        away = wanted & ~homes
        visits, imbalance = self.visits(self.arriving @ homes.astype(float), away)
        visits = np.maximum(visits, 0) + homes

        times = Reduction(self._steps_among(away), range(n), Goal(), -np.inf).solve()
        doubts = np.where(away, imbalance * (times.errors - times.values), 0)
        totals = np.bincount(leaders, visits, n)[leaders] + ~wanted
        return visits / totals, 2 * np.bincount(leaders, doubts, n)[leaders] / totals + n * EPSILON

    def long_run(self, start: Floats) -> tuple[Floats, float]:
        """Return the long-run share of time in each state, and a bound on each share's error."""
        shares, bound = self.settling(start)
        leaders, n = self.classes.leaders, self.graph.n
        weights = np.bincount(leaders, shares, n)[leaders]
        wanted = self.classes.inside & (weights > 0)
        if wanted.any():
            stationary, errors = self.stationary(wanted)
            shares = np.where(wanted, weights * stationary, shares)
            bound += float((weights * errors)[wanted].max())
        return shares, bound
