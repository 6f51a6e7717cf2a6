"""Finding what the agent always knows, such as a rover's own position.

A *block* is a set of states such that every belief that can be reached lies within one block. A
vector then needs entries only for its block. This gains what declaring fully observed variables
gains (Ong, Png, Hsu and Lee 2010), and needs no declaration.
"""

from typing import Any

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Flags, Ints
from mdpkit.pomdp.dynamics import Dynamics

#: A model this small is one block, so that its plan has something to say about every belief.
SMALL = 64


@inlined
def _leader(leaders: Ints, state: Any) -> int:
    while leaders[state] != state:
        leaders[state] = leaders[leaders[state]]
        state = leaders[state]
    return state


@kernel
def _merge_confusable(model: Dynamics, leaders: Ints, ring: Ints, work: Ints, first: int) -> None:
    """Merge blocks until, from each block, every action and observation lead into only one.

    `leaders` is a union-find forest with −1 for states not yet reached, and `ring` links the
    members of each block in a circle.
    """
    n_actions, n = model.low_rewards.shape
    todo, waiting, members, met_in, met = work[0], work[1], work[2], work[3], work[4]
    todo[0], n_todo, visit = first, 1, 0
    while n_todo:
        n_todo -= 1
        block = todo[n_todo]
        waiting[block] = 0
        if leaders[block] != block:
            continue
        members[0], size = block, 1
        while ring[members[size - 1]] != block:
            members[size] = ring[members[size - 1]]
            size += 1
        for action in range(n_actions):
            visit += 1
            for row in range(size):
                row = action * n + members[row]
                for move in range(model.first_move[row], model.first_move[row + 1]):
                    target = np.int64(model.targets[move])
                    changed = leaders[target] < 0
                    if changed:
                        leaders[target] = target
                    home, arrival = _leader(leaders, target), action * n + target
                    for sight in range(model.first_sight[arrival], model.first_sight[arrival + 1]):
                        seen = model.sights[sight]
                        other = _leader(leaders, met[seen]) if met_in[seen] == visit else home
                        met_in[seen], met[seen] = visit, target
                        if other != home:
                            ring[other], ring[home] = ring[home], ring[other]
                            leaders[home], home, changed = other, other, True
                    if changed and not waiting[home]:
                        todo[n_todo], waiting[home] = home, 1
                        n_todo += 1
    for state in range(n):
        if leaders[state] >= 0:
            leaders[state] = _leader(leaders, state)


def confusable_sets(model: Dynamics, starts: Flags) -> Ints:
    """Return a state of each state's block, or −1 if it cannot be reached."""
    n, support = len(starts), np.flatnonzero(starts) if starts.any() else np.zeros(1, np.int64)
    leaders, ring = np.full(n, -1), np.arange(n)
    leaders[support], ring[support] = support[0], np.roll(support, 1)
    work = np.zeros((5, max(n, model.n_observations)), np.int64)
    _merge_confusable(model, leaders, ring, work, int(support[0]))
    return leaders


def find_blocks(model: Dynamics, starts: Flags) -> Ints:
    """Return the number of each state's block. States that cannot be reached share one."""
    if len(starts) <= SMALL or not starts.any():
        return np.zeros(len(starts), np.int64)
    return np.unique(confusable_sets(model, starts), return_inverse=True)[1]
