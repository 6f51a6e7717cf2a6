"""`solve_pomdp`: set up the search, run it within its limits, and read off the plan."""

import math
from functools import partial
from typing import Any

import numpy as np

from mdpkit.errors import ModelError, PrecisionError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.rows import Floats, Ints, frozen, offsets
from mdpkit.models.settings import real, whole
from mdpkit.planning.first_values import last_values
from mdpkit.pomdp import search, upkeep
from mdpkit.pomdp.approximations import guess_blind, guess_informed
from mdpkit.pomdp.clock import Clock
from mdpkit.pomdp.dynamics import check_solvable, ended_states, least_value
from mdpkit.pomdp.first_bounds import blind_vectors, informed_vectors, vectors_by_step
from mdpkit.pomdp.plan import POMDPPlan
from mdpkit.pomdp.policy import BeliefPolicy, Block
from mdpkit.pomdp.pruning import refresh_nodes
from mdpkit.pomdp.stages import stages_of
from mdpkit.runtime import progress


def solve_pomdp(
    pomdp: POMDP,
    *,
    horizon: int | None = None,
    final: Any = None,
    gap: float = 1e-3,
    tol: float | None = None,
    time_limit: float | None = 10.0,
    memory_limit: float = 4.0,
) -> POMDPPlan:
    """Plan when the state is hidden, with bounds that are true whenever the search stops.

    The optimal value of a belief b satisfies

        V(b) = max_a [ r(b, a) + γ Σₒ P(o | b, a) V(b') ],

    where b' is b updated by a and o. Heuristic search value iteration (Smith and Simmons 2005)
    closes in on it at the start belief from both sides.

    Parameters
    ----------
    pomdp : POMDP
        Its discount must be below 1, unless there is a horizon.
    horizon : int, optional
        Plan for this many steps. The plan's `action` and `value` then take the steps elapsed.
    final : number, array or mapping, optional
        What each state is worth at the horizon; 0 by default.
    gap, tol : float
        Stop when ``upper - lower`` is at most this. `tol` is its name in the other solvers.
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
    >>> round(solve_pomdp(mk.problems.tiger().replace(discount=1), horizon=3).value(), 6)
    2.72
    """
    check_solvable(pomdp, horizon)
    if horizon is not None:
        horizon = whole("horizon", horizon, 1, upkeep.DEEPEST_TRIAL)
    elif final is not None:
        raise ModelError("final= is what the states are worth at a horizon, so it needs horizon=.")
    gap = real("gap", gap, 1e-300) if tol is None else real("tol", tol, 1e-300)
    size = 1e9 * real("memory_limit", memory_limit, 0)
    unlimited = time_limit is None or time_limit == math.inf
    seconds = math.inf if unlimited else real("time_limit", time_limit, 0)
    solver = Solver(pomdp, gap, seconds, horizon, final, size)
    plan = solver.plan(solver.run(size))
    if plan.limit == "precision":
        raise PrecisionError(
            f"Float64 cannot certify a gap of {gap:g} for this model. The search reached "
            f"{plan.gap:.2g}; ask for a gap above that.",
            plan,
        )
    return plan


class Solver:
    """One search, in the model's `Stages`."""

    def __init__(
        self,
        pomdp: POMDP,
        gap: float,
        seconds: float,
        horizon: int | None = None,
        final: Any = None,
        most_bytes: float = math.inf,
    ) -> None:
        self.pomdp, self.gap, self.clock, self.horizon = pomdp, gap, Clock(seconds), horizon
        self.final = last_values(pomdp.mdp, final)
        if np.abs(self.final).max() > 1e200:
            raise ModelError("The final values are too large to add up. Scale them to below 1e200.")
        stages = self.stages = stages_of(pomdp, horizon, self.final, most_bytes)
        self.model, start = stages.model, pomdp.start
        first = vectors_by_step(self.model, stages.steps) if horizon else self._first_vectors()
        self.graph = upkeep.new_graph(self.model, stages.block_of, *first, stages.start)
        finals = start * pomdp.mdp.final_values
        self._settled, self._settled_size = float(finals.sum()), float(np.abs(finals).sum())
        self.history: list[tuple[float, float, float]] = []

    def _first_vectors(self) -> tuple[Floats, Floats]:
        # Slack in the first bounds reaches every belief, and the search is slow to remove it.
        tolerance, where = self.gap / 200, (self.pomdp, self.stages.states)
        blind = blind_vectors(
            self.model, tolerance, self.clock.left / 4, partial(guess_blind, *where)
        )
        guess = partial(guess_informed, *where)
        return blind, informed_vectors(self.model, tolerance, self.clock.left / 2, guess)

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
        steps, status, next_sweep = 8, search.PAUSED, 0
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
                if self.horizon and self.graph.tally[0]["backups"] >= next_sweep:
                    next_sweep = upkeep.queue_sweep(self.graph)
            began = self.clock.elapsed
            status = search.search(self.model, self.graph, steps)
            # A call takes about a twentieth of the time so far, which makes a smooth history.
            wanted = min(max(began / 20, 1e-4), 0.02)
            brief = self.clock.elapsed - began < wanted and status == search.PAUSED
            steps = steps + 1 + steps // 2 if brief else 1 + steps // 2
        return None

    def _policies(self) -> list[BeliefPolicy]:
        """Return the vectors in use and all that they rely on, for each step."""
        graph, stages, pomdp = self.graph, self.stages, self.pomdp
        upkeep.mark_needed(graph)
        n_actions, n_steps = len(pomdp.actions), self.horizon or 1
        blind = graph.values[: graph.informed.size].reshape(n_actions, -1)
        vectors = graph.vectors[n_actions : graph.tally[0]["vectors"]]
        vectors = vectors[vectors["kept"] != 0]
        vectors = vectors[np.argsort(vectors["block"], kind="stable")]
        starts = offsets(np.bincount(vectors["block"], minlength=len(graph.blocks)))
        blocks: list[list[Block]] = [[] for _ in range(n_steps)]
        # No plan does worse than this, so it is a true entry for a state outside a vector's block.
        floor = min(
            least_value(self.model, self.horizon), blind.min(), pomdp.mdp.final_values.min()
        )
        for number, (first, size) in enumerate(graph.blocks[["first_state", "size"]].tolist()):
            own, span = vectors[starts[number] : starts[number + 1]], slice(first, first + size)
            entries, actions = _rows(graph.values, own["origin"] + first, size), own["action"]
            if pomdp.lacks_actions:
                actions = np.append(np.arange(n_actions), actions)
                usable = stages.allowed[actions, first]
                entries, actions = np.vstack([blind[:, span], entries])[usable], actions[usable]
            floor = min(floor, entries.min(initial=floor))
            states = frozen(stages.states[span], np.int64)
            block = Block(states, frozen(entries, float), frozen(actions, np.int64))
            blocks[stages.steps[first]].append(block)
        by_action = np.tile(pomdp.mdp.final_values, (n_steps, n_actions, 1))
        if pomdp.lacks_actions:
            # Outside its block, a vector's plan may call for an action that is not there.
            floor = by_action[:, :, ~ended_states(pomdp, self.final)] = -np.inf
        else:
            by_action[stages.steps, :, stages.states] = blind.T
        return [
            BeliefPolicy(pomdp, frozen(full, float), tuple(own), float(floor))
            for full, own in zip(by_action, blocks, strict=True)
        ]

    def plan(self, limit: str | None) -> POMDPPlan:
        """Return the policy with the bounds."""
        if limit:
            # The trial that was cut short may have found something already.
            refresh_nodes(self.model, self.graph, 0, 1)
        policies = self._policies()
        limit = limit if self._record() > self.gap else None
        final = frozen(self.pomdp.mdp.sign * self.final + 0.0, float) if self.horizon else None
        return POMDPPlan.of(policies, limit, frozen(self.history, float), final)


def _rows(pool: Floats, starts: Ints, size: int) -> Floats:
    return frozen(np.lib.stride_tricks.sliding_window_view(pool, size)[starts], float)
