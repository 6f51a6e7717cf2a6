"""Trials from the start, and passes over all that the greedy policy can reach."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, entry, in_python
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.runtime.randomness import Random
from mdpkit.runtime.rounding import EPSILON

#: A trial stops after this many steps.
LONGEST_TRIAL = 1000


class Trials(Struct):
    """Optimistic values, which backups only ever lower. NaN is a value not yet guessed.

    ``choices`` is a state's greedy pair, or −1 before its first backup. After `check`,
    ``reached[:n_reached]`` are the states that those choices lead to from the start.
    """

    checks: int

    def __init__(self, mdp: MDP, weights: Floats, guess: Callable[[int], float], seed: int) -> None:
        rows, n, starts = mdp.rows, len(mdp.states), np.flatnonzero(weights)
        super().__init__(
            first_pair=rows.first_pair,
            first_outcome=rows.first_outcome,
            successors=rows.successors,
            probabilities=rows.probabilities,
            rewards=rows.rewards,
            discount=mdp.discount,
            starts=starts,
            start_cuts=np.cumsum(weights[starts]) / weights.sum(),
            random=Random(seed),
            values=np.where(mdp.is_terminal, mdp.final_values, np.nan),
            choices=np.full(n, -1),
            marks=np.zeros(n, np.int64),
            reached=np.zeros(n, np.int64),
            path=np.zeros(LONGEST_TRIAL, np.int64),
            n_reached=0,
            checks=0,
            trials=0,
            backups=0,
        )
        self.guess = guess

    @in_python
    def ask(self, state: int) -> float:
        value = self.values[state] = self.guess(state)
        return value

    def value(self, state: int) -> float:
        return self.ask(state) if math.isnan(self.values[state]) else self.values[state]

    def successor(self, outcome: int) -> Any:
        return np.int64(self.successors[outcome])

    def acts(self, state: int) -> bool:
        return self.first_pair[state] < self.first_pair[state + 1]

    def backup(self, state: int) -> int:
        """V(s) ← max_a r + γ Σ p V, rounded up so that it stays optimistic. Return the argmax."""
        best, choice = -math.inf, self.first_pair[state]
        for pair in range(self.first_pair[state], self.first_pair[state + 1]):
            first, last = self.first_outcome[pair], self.first_outcome[pair + 1]
            ahead, size = 0.0, abs(self.rewards[pair])
            for k in range(first, last):
                term = self.probabilities[k] * self.value(self.successor(k))
                ahead, size = ahead + term, size + abs(term)
            q = (
                self.rewards[pair]
                + self.discount * ahead
                + (2 * (last - first) + 6) * EPSILON * size
            )
            if q > best:
                best, choice = q, pair
        self.values[state] = min(best, self.value(state))
        self.backups += 1
        return choice

    def trial(self) -> None:
        """Follow the greedy policy from a start, with backups on the way there and back."""
        point, low, high = self.random.uniform(), 0, len(self.starts) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if point < self.start_cuts[middle] else (middle + 1, high)
        state, length, factor = self.starts[low], 0, 1.0
        while self.acts(state) and length < LONGEST_TRIAL and factor > 0.01:
            self.path[length], length, factor = state, length + 1, factor * self.discount
            pair = self.choices[state] = self.backup(state)
            k, left = self.first_outcome[pair], self.random.uniform()
            while k + 1 < self.first_outcome[pair + 1] and left >= self.probabilities[k]:
                k, left = k + 1, left - self.probabilities[k]
            state = self.successor(k)
        for k in range(length - 1, -1, -1):
            self.backup(self.path[k])
        self.trials += 1

    def reach(self, state: int) -> None:
        if self.marks[state] != self.checks:
            self.marks[state], self.reached[self.n_reached] = self.checks, state
            self.n_reached += 1

    def check(self) -> float:
        """Back up all that the greedy policy reaches, so that rare states are not left behind.

        Return the largest change; or inf if a new state was met, beyond which it does not look.
        """
        self.checks, self.n_reached, done, change = self.checks + 1, 0, 0, 0.0
        for state in self.starts:
            self.reach(state)
        while done < self.n_reached:
            state, done = self.reached[done], done + 1
            if not self.acts(state):
                continue
            is_new, before = self.choices[state] < 0, self.value(state)
            pair = self.choices[state] = self.backup(state)
            change = math.inf if is_new else max(change, before - self.values[state])
            if not is_new:
                for k in range(self.first_outcome[pair], self.first_outcome[pair + 1]):
                    self.reach(self.successor(k))
        for k in range(self.n_reached - 1, -1, -1):
            if self.acts(self.reached[k]):
                self.backup(self.reached[k])
        return change


@entry
def play_round(trials: Any) -> float:
    """Make trials for about as much work as the last check took, and check again."""
    goal = trials.backups + trials.n_reached
    for _ in range(trials.n_reached + 1):
        trials.trial()
        if trials.backups >= goal:
            break
    return trials.check()
