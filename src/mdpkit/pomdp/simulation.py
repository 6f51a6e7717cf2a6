"""Following a policy over beliefs in many episodes at once."""

import math
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sampling import Tables, draw_step, pick, tables_of
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import whole
from mdpkit.pomdp.dynamics import ended_states
from mdpkit.results.simulation import Simulation, Transition
from mdpkit.runtime import progress
from mdpkit.runtime.randomness import generator

#: From this weight on, a step is discounted by a chance of stopping instead.
LIGHTEST = 0.01
#: A batch of episodes has at most this many episodes, and about this many numbers in its beliefs.
MOST_EPISODES, MOST_NUMBERS = 1024, 2**21


@kernel
def _advance(
    tables: Tables,
    states: Ints,
    actions: Ints,
    luck: Floats,
    old: Floats,
    new: Floats,
    paid: Floats,
    outcomes: Ints,
) -> None:
    """Take a step in each episode, and put b'(t) ∝ O(o | a, t) Σₛ P(t | s, a) b(s) in `new`."""
    rows, sensor, (n, n_actions) = tables.rows, tables.sensor, tables.pairs.shape
    for episode in range(len(states)):
        action, before, after = actions[episode], old[episode], new[episode]
        outcomes[episode] = pick(rows, tables.pairs[states[episode], action], luck[0, episode])
        states[episode], seen, paid[episode] = draw_step(
            tables, states[episode], action, luck[0, episode], luck[1, episode]
        )
        for state in range(n):
            if before[state] > 1e-200 and tables.pairs[state, action] >= 0:
                pair = tables.pairs[state, action]
                for k in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                    after[rows.successors[k]] += before[state] * rows.probabilities[k]
        total = 0.0
        for state in range(n):
            if after[state] > 0:
                arrival, likelihood = state * n_actions + action, 0.0
                for k in range(sensor.first_outcome[arrival], sensor.first_outcome[arrival + 1]):
                    likelihood += sensor.probabilities[k] * (sensor.successors[k] == seen)
                after[state] *= likelihood
                total += after[state]
        for state in range(n):
            after[state] *= 1 / total


class _Episodes:
    """The record of every episode, which `play` fills in a batch at a time."""

    def __init__(self, policy: Any, pomdp: POMDP, count: int, seed: int) -> None:
        self.policy, self.pomdp, self.rng = policy, pomdp, generator(seed)
        self.final: Any = policy.final_values if policy.horizon else 0.0
        self.tables, self.ended = tables_of(pomdp), ended_states(pomdp, self.final)
        self.measures = {name: np.zeros(count) for name in pomdp.mdp.measures}
        for amounts in pomdp.mdp.measures.values():
            counting = pomdp.mdp.rows.pair_states()[pomdp.mdp.rows.outcome_pairs()]
            self.ended[counting[amounts.lumps != 0]] = False
        self.starts = self.rng.choice(len(pomdp.states), count, p=pomdp.start)
        self.returns = pomdp.mdp.sign * pomdp.mdp.final_values[self.starts] + 0.0
        self.totals, self.lengths = self.returns.copy(), np.zeros(count, np.int64)
        self.cut = np.zeros(count, bool)
        self.trajectory: list[Transition] = []

    def play(self, going: Ints, max_steps: float) -> None:
        pomdp, going = self.pomdp, going[~self.ended[self.starts[going]]]
        states, beliefs = self.starts[going], np.tile(pomdp.start, (len(going), 1))
        weight, step = 1.0, 0
        while going.size:
            (values, actions), before = self.policy.at(step).best(beliefs), int(states[-1])
            if np.isinf(values).any() or (pomdp.pair_table[states, actions] < 0).any():
                raise ModelError(
                    f"At step {step} the policy has no action that every possible state has. "
                    "Use solve_pomdp on this model, whose plan looks ahead to avoid that."
                )
            old, beliefs, paid = beliefs, np.zeros(beliefs.shape), np.empty(len(going))
            luck, outcomes = self.rng.random((3, len(going))), np.empty(len(going), np.int64)
            _advance(self.tables, states, actions, luck, old, beliefs, paid, outcomes)
            for name, sums in self.measures.items():
                sums[going] += weight * pomdp.mdp.measures[name].lumps[outcomes]
            self.returns[going] += weight * paid
            self.totals[going] += paid
            self.lengths[going] = step = step + 1
            stop = self.ended[states]
            if step == self.policy.horizon:
                final = np.where(stop, 0, self.final[states])
                self.returns[going] += weight * pomdp.discount * final
                self.totals[going] += final
                stop = np.ones_like(stop)
            elif step == max_steps:
                self.cut[going], stop = ~stop, np.ones_like(stop)
            elif weight >= LIGHTEST or max_steps < math.inf or self.policy.horizon:
                weight *= pomdp.discount
            else:
                stop = stop | (luck[2] >= pomdp.discount)
            if going[-1] == len(self.starts) - 1:
                self._log(before, int(actions[-1]), float(paid[-1]), int(states[-1]))
            if stop.any():
                going, states, beliefs = going[~stop], states[~stop], beliefs[~stop]

    def _log(self, state: int, action: int, reward: float, target: int) -> None:
        pomdp = self.pomdp
        step = pomdp.states[state], pomdp.actions[action], reward, pomdp.states[target]
        self.trajectory.append(Transition(*step, bool(self.ended[target]), bool(self.cut[-1])))


def simulate(policy: Any, pomdp: POMDP, episodes: Any, seed: int, max_steps: Any) -> Simulation:
    """See `BeliefPolicy.simulate`."""
    count = whole("episodes", episodes, 1, 10**8)
    limit = math.inf if max_steps is None else whole("max_steps", max_steps, 1)
    if pomdp.discount == 1 and max_steps is None and not policy.horizon:
        raise ModelError("At discount 1 an episode may never end. Pass max_steps=.")
    record = _Episodes(policy, pomdp, count, seed)
    batch = min(MOST_EPISODES, 1 + MOST_NUMBERS // len(pomdp.states))
    for first in range(0, count, batch):
        progress.report("simulating", first, count, "episodes")
        record.play(np.arange(first, min(first + batch, count)), limit)
    sums = record.returns, record.totals, record.lengths, record.cut
    return Simulation(*sums, record.trajectory, record.measures)
