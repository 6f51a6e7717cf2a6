"""`solve_pomdp`: set up the search, run it within its limits, and read off the plan."""

import math
from functools import partial

import numpy as np

from mdpkit.errors import PrecisionError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.rows import Floats, Ints, frozen, offsets
from mdpkit.models.settings import real
from mdpkit.pomdp import search, upkeep
from mdpkit.pomdp.approximations import guess_blind, guess_informed
from mdpkit.pomdp.blocks import find_blocks
from mdpkit.pomdp.clock import Clock
from mdpkit.pomdp.dynamics import check_solvable, dynamics_of, ended_states
from mdpkit.pomdp.first_bounds import blind_vectors, informed_vectors
from mdpkit.pomdp.plan import POMDPPlan
from mdpkit.pomdp.policy import Block
from mdpkit.pomdp.pruning import refresh_nodes
from mdpkit.runtime import progress


def solve_pomdp(
    pomdp: POMDP, *, gap: float = 1e-3, time_limit: float | None = 10.0, memory_limit: float = 4.0
) -> POMDPPlan:
    """Plan when the state is hidden, with bounds that are true whenever the search stops.

    The optimal value of a belief b satisfies

        V(b) = max_a [ r(b, a) + γ Σₒ P(o | b, a) V(b') ],

    where b' is b updated by a and o. Heuristic search value iteration (Smith and Simmons 2005)
    closes in on it at the start belief from both sides.

    Parameters
    ----------
    pomdp : POMDP
        Its discount must be below 1.
    gap : float
        Stop when ``upper - lower`` is at most this.
    time_limit : float or None
        Stop after this many seconds, compilation aside, with ``converged`` false.
    memory_limit : float
        Likewise, once the search holds this many gigabytes.

    Raises
    ------
    PrecisionError
        If float64 cannot certify so small a gap. Its ``partial`` is the plan.

    Examples
    --------
    >>> import mdpkit as mk
    >>> plan = solve_pomdp(mk.problems.tiger(), gap=1e-5)
    >>> round(plan.lower, 3), round(plan.upper, 3), plan.converged
    (19.371, 19.371, True)
    >>> plan.action([0.5, 0.5]), plan.action([0.99, 0.01])
    ('listen', 'open-right')
    """
    check_solvable(pomdp)
    gap, size = real("gap", gap, 1e-300), 1e9 * real("memory_limit", memory_limit, 0)
    unlimited = time_limit is None or time_limit == math.inf
    seconds = math.inf if unlimited else real("time_limit", time_limit, 0)
    solver = Solver(pomdp, gap, seconds)
    plan = solver.plan(solver.run(size))
    if plan.limit == "precision":
        raise PrecisionError(
            f"Float64 cannot certify a gap of {gap:g} for this model. The search reached "
            f"{plan.gap:.2g}; ask for a gap above that.",
            plan,
        )
    return plan


class Solver:
    """One search. The model's states that have not ended are `states`, sorted by block."""

    def __init__(self, pomdp: POMDP, gap: float, seconds: float) -> None:
        self.pomdp, self.gap, self.clock = pomdp, gap, Clock(seconds)
        ended, start = ended_states(pomdp), pomdp.start
        self.states = np.flatnonzero(~ended)
        self.model = dynamics_of(pomdp, self.states)
        block_of = find_blocks(self.model, start[self.states] > 0)
        if (np.diff(block_of) < 0).any():
            self.states = self.states[np.argsort(block_of, kind="stable")]
            self.model, block_of = dynamics_of(pomdp, self.states), np.sort(block_of)
        # Slack in the first bounds reaches every belief, and the search is slow to remove it.
        tolerance = gap / 200
        guess = partial(guess_blind, pomdp, self.states)
        blind = blind_vectors(self.model, tolerance, self.clock.left / 4, guess)
        guess = partial(guess_informed, pomdp, self.states)
        informed = informed_vectors(self.model, tolerance, self.clock.left / 2, guess)
        self.graph = upkeep.new_graph(self.model, block_of, blind, informed, start[self.states])
        finals = start * pomdp.mdp.final_values
        self._settled, self._settled_size = float(finals.sum()), float(np.abs(finals).sum())
        self.history: list[tuple[float, float, float]] = []

    def _record(self) -> float:
        """Note the bounds at the start, with the user's signs, and return their gap."""
        root, tally = self.graph.estimates[0], self.graph.tally[0]
        # The margin covers the sums at the start, and the same sums when the plan picks a vector.
        rounding = self.model.rounding + len(self.pomdp.states) * 2.0**-51
        low, high = (
            float(bound + self._settled)
            + side * rounding * float(abs(bound) + 2 * tally["ceiling"] + self._settled_size)
            for bound, side in ((root["lower"], -2), (root["upper"], 2))
        )
        tally["target"] = self.gap - 1.01 * ((high - low) - (root["upper"] - root["lower"]))
        if self.pomdp.minimize:
            low, high = 0.0 - high, 0.0 - low
        row = self.clock.elapsed, low, high
        if len(self.history) > 1 and self.history[-2][1:] == row[1:]:
            self.history.pop()
        self.history.append(row)
        return high - low

    def run(self, most_bytes: float) -> str | None:
        """Search until the gap is reached, or return the limit that was reached first."""
        steps, status = 8, search.PAUSED
        while (gap := self._record()) > self.gap:
            progress.report("searching", int(self.graph.tally[0]["backups"]), note=f"gap {gap:.3g}")
            if status == search.STALLED:
                return "precision"
            if self.clock.left <= 0:
                return "time"
            if status == search.FULL:
                if upkeep.size_of(self.graph) > most_bytes:
                    return "memory"
                upkeep.make_room(self.model, self.graph, self.clock)
            began = self.clock.elapsed
            status = search.search(self.model, self.graph, steps)
            # A call takes about a twentieth of the time so far, which makes a smooth history.
            wanted = min(max(began / 20, 1e-4), 0.02)
            brief = self.clock.elapsed - began < wanted and status == search.PAUSED
            steps = steps + 1 + steps // 2 if brief else 1 + steps // 2
        return None

    def plan(self, limit: str | None) -> POMDPPlan:
        """Return the vectors in use and all that they rely on, with the bounds."""
        graph, model, n_actions = self.graph, self.model, len(self.pomdp.actions)
        if limit:
            # The trial that was cut short may have found something already.
            refresh_nodes(model, graph, 0, 1)
        upkeep.mark_needed(graph)
        by_action = np.tile(self.pomdp.mdp.final_values, (n_actions, 1))
        by_action[:, self.states] = graph.values[: graph.informed.size].reshape(n_actions, -1)
        vectors = graph.vectors[n_actions : graph.tally[0]["vectors"]]
        vectors = vectors[vectors["kept"] != 0]
        vectors = vectors[np.argsort(vectors["block"], kind="stable")]
        starts = offsets(np.bincount(vectors["block"], minlength=len(graph.blocks)))
        blocks = []
        for number, (first, size) in enumerate(graph.blocks[["first_state", "size"]].tolist()):
            own = vectors[starts[number] : starts[number + 1]]
            entries = _rows(graph.values, own["origin"] + first, size)
            actions = frozen(own["action"], np.int64)
            blocks.append(
                Block(frozen(self.states[first : first + size], np.int64), entries, actions)
            )
        # No plan does worse than this, so it is a true entry for a state outside a vector's block.
        worst = min(model.low_rewards.min(), 0) / (1 - model.discount) * (1 + model.rounding)
        floor = min(by_action.min(), *(block.vectors.min(initial=worst) for block in blocks))
        limit = limit if self._record() > self.gap else None
        _, lower, upper = self.history[-1]
        policy = self.pomdp, frozen(by_action, float), tuple(blocks), float(floor)
        return POMDPPlan(*policy, lower, upper, limit, frozen(self.history, float))


def _rows(pool: Floats, starts: Ints, size: int) -> Floats:
    return frozen(np.lib.stride_tricks.sliding_window_view(pool, size)[starts], float)
