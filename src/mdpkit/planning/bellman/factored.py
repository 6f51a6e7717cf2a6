"""The Bellman operator of a factored model: average the values once, and look each pair up."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.factored.flattening import rows_of_pairs
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.checksum import digest
from mdpkit.planning.bellman.factored_chain import Chain
from mdpkit.planning.bellman.factored_monotone import best_monotone, check_monotone
from mdpkit.planning.bellman.operator import Ahead, Change, Sweep
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.sweeps import widen
from mdpkit.planning.bellman.unstored import AbandonedSweepError, UnstoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import COST_OF_OUTCOME
from mdpkit.runtime.rounding import EPSILON, UNDERFLOW

#: The pairs on which a declaration is checked: in an answer, and in each step of a horizon.
_FINAL_SAMPLE, _RUNNING_SAMPLE = 2**20, 2**15

#: The pairs whose Q is held at a time.
_HELD = 2**20

#: A local search is tried from this many actions on, if their rewards are too many to keep.
_MANY_ACTIONS = 64

#: A sweep may run for so many seconds whatever the time limit, since a bound needs a whole one.
_GRACE = 1.0

_SIDES = {Sweep.ABOVE: 1.0, Sweep.BELOW: -1.0}


@kernel
def _finish(old: Floats, found: Floats, new: Floats, choices: Ints) -> tuple[float, float, float]:
    change = (np.inf, -np.inf, 0.0)
    for state in range(len(old)):
        value = found[state] if choices[state] >= 0 else old[state]
        change = widen(change, old[state], value)
        new[state] = value
    return change


class FactoredOperator(UnstoredOperator):
    """Sweeps a factored model. States that `first_guess` finds to be worth −inf are idle."""

    def __init__(self, mdp: FactoredMDP) -> None:
        self.mdp, self.discount, self.final_values = mdp, mdp.discount, mdp.final_values
        self._tables, self._chain, known = mdp.tables, Chain(mdp), mdp.description
        self._states, self._width = np.arange(len(mdp.states)), len(mdp.action_labels)
        self.policy_size = len(mdp.states) * known.outcome_count(list(known.transitions))
        self.cost_of_rows = COST_OF_OUTCOME * self.policy_size / len(mdp.states)
        self._guess: Ints | None = None
        self._last_backup: tuple[Floats, Ints, Change] | None = None
        self._check_time: Callable[[], None] | None = None
        self._doomed: Flags | None = None
        self._idle = mdp.is_terminal
        self._samples, self._is_searching, self._is_guessing = 0, False, False
        self._climbs = not (mdp.tables.are_kept or self._width < _MANY_ACTIONS or mdp.monotone)
        self._relative = mdp.tables.dynamics.allowance + 2 * mdp.tables.rewards.roundings * EPSILON
        if mdp.monotone:
            # A near tie that rounding decides can narrow the search at each later level.
            self._relative *= 1 + math.log2(len(mdp.states.variables[mdp.monotone]))

    def rounding(self) -> tuple[float, float]:
        return self._relative, self._tables.rewards.error

    def _expected(self, values: Floats, pad: float = 0.0, discount: float | None = None) -> Floats:
        """Return γ times the expected values, each moved by `pad` of its terms' size.

        They are −inf wherever a state may follow that is doomed, or whose value is not finite.
        """
        dynamics, blocked = self._tables.dynamics, self._doomed
        if blocked is None and not np.isfinite(values).all():
            blocked = ~np.isfinite(values)
        values = values if blocked is None else np.where(blocked, 0, values)
        values = values + pad * np.abs(values) if pad else values
        expected = dynamics.expected((self.discount if discount is None else discount) * values)
        if blocked is not None:
            expected[dynamics.expected(blocked.astype(float)) > 0] = -np.inf
        return expected

    def _pairs(self, actions: Ints, choices: Ints) -> None:
        """Write actions as pairs. A dead end takes its first, unless it is known to be doomed."""
        np.add(self._states * self._width, np.maximum(actions, 0), out=choices)
        choices[self._idle] = -1

    def _check(self, values: Floats, expected: Floats, found: Any, pairs: int, doubt: Any) -> None:
        self._samples += 1
        states = self.mdp.sample(pairs, self._samples)
        size = np.abs(values).max(initial=0, where=np.isfinite(values))
        own = np.abs(np.nan_to_num(found[0][states], neginf=0))
        noise = 4 * (self._relative * (own + 2 * size) + self.rounding()[1]) + doubt
        check_monotone(self.mdp, states, expected, found, noise)

    def _best(self, values: Floats, pad: float) -> tuple[Floats, Ints]:
        """Return max_a Q(s, a), with each term moved by `pad` of its size, and the actions."""
        mdp, expected = self.mdp, self._expected(values, pad)
        if self._is_guessing:
            found = self._tables.guessed(self._states, expected)
        elif mdp.monotone is None:
            found = self._tables.best(self._states, expected, pad, self._guess, self._check_time)
            self._guess = found[1]
        else:
            found = best_monotone(mdp, self._idle, expected, pad)
            if not self._is_searching:
                self._check(values, expected, found, _RUNNING_SAMPLE, 0.0)
        if self._doomed is None:
            mdp.note_dead_ends(self._states, found[1])
        return found

    def _followed(self, values: Floats, choices: Ints, paid: float, pad: float) -> Floats:
        """Return Q(s, π(s)), with the reward counted `paid` times and its size `pad` times."""
        chain, moved = self._chain.become(choices), pad if paid else 0.0
        if self._doomed is None and np.isfinite(values).all():
            ahead = chain.ahead(
                self.discount * (values + moved * np.abs(values) if moved else values)
            )
        else:
            ahead = chain.look_up(self._expected(values, moved))
        if not paid:
            return np.abs(chain.rewards) + np.abs(ahead)
        return ahead + (
            chain.rewards * (1 + pad * np.sign(chain.rewards)) if pad else chain.rewards
        )

    def _time_check(self, values: Floats, choices: Ints) -> Callable[[], None] | None:
        """Return a function that abandons the sweep which starts now, once it is too late."""
        goal, started = self.hurried_by, time.monotonic()
        if goal is None or goal.time_limit is None or self._tables.are_kept:
            return None

        def check() -> None:
            if goal.is_out_of_time() and time.monotonic() - started > _GRACE:
                raise AbandonedSweepError(*(self._last_backup or (values, choices, None)))

        return check

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        side = _SIDES.get(kind, 0.0)
        pad, self._check_time = 2 * side * self._relative, self._time_check(values, choices)
        if kind in (Sweep.BACKUP, Sweep.ABOVE):
            found, actions = self._best(values, pad)
            choices = choices if kind is Sweep.BACKUP else np.empty_like(choices)
            self._pairs(actions, choices)
        else:
            found = self._followed(values, choices, *((0, 1) if kind is Sweep.WEIGH else (1, pad)))
        if side:
            found = found + side * (2 * self.rounding()[1] + UNDERFLOW)
        change = Change(*_finish(np.require(values, float, ["C", "W"]), found, new_values, choices))
        if self._check_time and kind is Sweep.BACKUP:
            self._last_backup = new_values.copy(), choices.copy(), change
        return change

    def first_guess(self, values: Floats, goal: Goal) -> tuple[Floats, Ints]:
        self._is_searching, self._is_guessing = True, self._climbs
        while True:
            found, choices = super().first_guess(values, goal)
            if not (len(self.mdp.known_dead_ends) and (lost := found == -np.inf).any()):
                self._is_guessing = False
                return values, choices
            self._doomed = lost if self._doomed is None else self._doomed | lost
            self._idle = self._doomed | self.mdp.is_terminal

    def ahead(self, choices: Ints) -> Ahead:
        return self._chain.become(choices).ahead

    def climb(self, values: Floats, choices: Ints) -> float | None:
        if not self._climbs or self.discount == 1:
            return None
        tables, states = self._tables, np.flatnonzero(choices >= 0)
        actions = choices[states] - states * self._width
        found, actions = tables.climbed(states, self._expected(values), actions)
        choices[states] = states * self._width + actions
        gains, values[states] = found - values[states], found
        return float(np.ptp(gains)) if len(states) else None

    def lift(self, answer: Answer) -> Answer:
        values, choices, errors, _ = answer
        if self.mdp.monotone and errors.max() < np.inf:
            expected = self._expected(values)
            self._check(
                values, expected, self._greedy(expected, choices), _FINAL_SAMPLE, 2 * errors.max()
            )
        return self._with_doomed(answer)

    def _greedy(self, expected: Floats, choices: Ints) -> tuple[Floats, Ints]:
        chain = self._chain.become(choices)
        return chain.look_up(expected) + chain.rewards, np.maximum(choices, 0) % self._width

    def _with_doomed(self, answer: Answer) -> Answer:
        if self._doomed is None:
            return answer
        states, choices = np.flatnonzero(self._doomed), answer.choices.copy()
        first = self._tables.best(states, np.full(self._tables.dynamics.size, -np.inf))[1]
        choices[states] = states * self._width + np.maximum(first, 0)
        return answer._replace(
            values=np.where(self._doomed, -np.inf, answer.values), choices=choices
        )

    def _problem(self, states: range, pairs: Ints, rewards: Floats) -> Problem:
        rows = rows_of_pairs(self.mdp.description, states, pairs, rewards)[0]
        error = self.rounding()[1]
        doubts = np.where(rewards == 0, 0, error) if error else None
        return Problem(rows, self.discount, np.array(self.final_values), doubts)

    def rows_of_policy(self, choices: Ints) -> Problem:
        rewards, acting = self._chain.become(choices).rewards, choices >= 0
        return self._problem(range(len(choices)), choices[acting], rewards[acting])

    def _runs(self) -> list[range]:
        step, states = max(1, _HELD // self._width), range(len(self._states))
        return [states[k : k + step] for k in range(0, len(states), step)]

    def near_best(
        self, gains: Floats, biases: Floats, choices: Ints, tie: float
    ) -> list[tuple[Problem, Ints]]:
        parts, later = [], self._expected(biases)
        earned = self._expected(gains) if np.ptp(gains) > tie else None
        for run in self._runs():
            q = self._tables.q(states := self._states[run.start : run.stop], None, later)
            if earned is not None:
                kept = self._tables.q(states, None, earned, paid=0)
                q[kept < kept.max(axis=1, keepdims=True) - tie] = -np.inf
            is_near = (q >= q.max(axis=1, keepdims=True) - tie) & (q > -np.inf)
            own = choices[states]
            is_near.reshape(-1)[own[own >= 0] - run.start * self._width] = True
            pairs = np.flatnonzero(is_near) + run.start * self._width
            owners, actions = np.divmod(pairs, self._width)
            rewards = self.mdp.rewards(owners, actions[:, None])[:, 0]
            parts.append((self._problem(run, pairs, rewards), pairs))
        return parts

    def checksum(self) -> int:
        states = self.mdp.sample(max(_RUNNING_SAMPLE, 64 * self._width)).tolist()
        return sum(digest(self.mdp.rows_of(state)[0]) for state in states[:: len(states) // 64 + 1])
