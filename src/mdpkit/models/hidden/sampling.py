"""Drawing the steps of a POMDP, in compiled code."""

from typing import NamedTuple

import numpy as np

from mdpkit.compiling import inlined
from mdpkit.models.hidden.sensor import Hidden, step_columns
from mdpkit.models.rows import Floats, Ints, Rows, frozen
from mdpkit.runtime import randomness


class Tables(NamedTuple):
    """A POMDP's arrays, with the user's signs.

    Outcome k of `rows` pays ``rewards[first_reward[k]]``; if `by_observation`, the rewards for its
    second and later observations follow that. Entering state t also pays ``endings[t]``.
    """

    pairs: Ints
    rows: Rows
    sensor: Rows
    first_reward: Ints
    rewards: Floats
    by_observation: bool
    endings: Floats


def tables_of(pomdp: Hidden) -> Tables:
    """Return the arrays that `draw_step` reads."""
    mdp, sensor = pomdp.mdp, pomdp.sensor.rows
    if pomdp.step_rewards is not None:
        first, rewards = step_columns(mdp, sensor)[0], pomdp.step_rewards
    elif mdp.outcome_rewards is not None:
        first, rewards = np.arange(len(mdp.outcome_rewards)), mdp.outcome_rewards
    else:
        first, rewards = mdp.rows.outcome_pairs(), mdp.rows.rewards
    return Tables(
        frozen(pomdp.pair_table, np.int64),
        mdp.rows,
        sensor,
        frozen(first, np.int64),
        frozen(mdp.sign * rewards + 0.0, float),
        pomdp.step_rewards is not None,
        frozen(mdp.sign * mdp.discount * mdp.final_values, float),
    )


@inlined
def pick(rows: Rows, row: int, luck: float) -> int:
    """Return the entry of a row in which a uniform number from [0, 1) falls."""
    start, stop = rows.first_outcome[row], rows.first_outcome[row + 1]
    return randomness.pick(rows.probabilities, start, stop, luck)


@inlined
def draw_step(
    tables: Tables, state: int, action: int, luck: float, more_luck: float
) -> tuple[np.int64, np.int64, float]:
    """Return the next state, the observation and the reward, given two uniform numbers."""
    outcome = pick(tables.rows, tables.pairs[state, action], luck)
    target = np.int64(tables.rows.successors[outcome])
    arrival = target * tables.pairs.shape[1] + action
    sight = pick(tables.sensor, arrival, more_luck)
    rank = sight - tables.sensor.first_outcome[arrival] if tables.by_observation else 0
    reward = tables.rewards[tables.first_reward[outcome] + rank] + tables.endings[target]
    return target, np.int64(tables.sensor.successors[sight]), reward
