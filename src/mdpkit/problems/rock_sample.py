"""A rover that must find out which rocks are worth sampling."""

from collections.abc import Sequence

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sensor import build_sensor
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import real, whole

#: Where the rocks of the usual RockSample(7, 8) benchmark lie.
BENCHMARK_ROCKS = ((2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6))
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}
MOST_PAIRS = 20_000_000


def _rock_cells(n: int, k: int, rocks: Sequence[Sequence[int]] | None, seed: int) -> list[int]:
    if rocks is None and (n, k) != (7, 8):
        return np.random.default_rng(whole("seed", seed)).choice(n * n, k, replace=False).tolist()
    try:
        places = [(x, y) for x, y in (BENCHMARK_ROCKS if rocks is None else rocks)]
    except (TypeError, ValueError):
        places = []
    cells = [whole("x", x, 0, n - 1) * n + whole("y", y, 0, n - 1) for x, y in places]
    if not len(cells) == len(set(cells)) == k:
        raise ModelError(f"rocks must be {k} different (x, y) positions, not {rocks!r}.")
    return cells


def rock_sample(
    n: int = 4,
    k: int = 4,
    *,
    rocks: Sequence[Sequence[int]] | None = None,
    half_distance: float = 20.0,
    seed: int = 0,
    discount: float = 0.95,
) -> POMDP:
    """A POMDP: a rover samples the good ones among k rocks (Smith and Simmons 2004).

    A state is (x, y, qualities), where the last has "1" for each good rock and "0" for each bad
    one. The rover starts in the middle of the west edge, and each rock is good with probability ½.
    "sample" pays 10 on a good rock, which then turns bad, and −10 on a bad one. "check-i" tells
    the quality of rock i, rightly with probability (1 + 2^(−distance / half_distance)) / 2.
    Leaving to the east pays 10 and ends the episode. Leaving elsewhere, or sampling where there is
    no rock, ends it at −100.

    Parameters
    ----------
    n, k : int
        The side of the grid, and the number of rocks.
    rocks : sequence of (x, y), optional
        By default those of the usual benchmark for (7, 8), and otherwise drawn using `seed`.
    half_distance : float
    seed : int
    discount : float

    Examples
    --------
    >>> rock_sample(7, 8)
    POMDP with 12,545 states, 13 actions and 3 observations, discount 0.95
    """
    n = whole("n", n, 1, 1000)
    k = whole("k", k, 1, min(n * n, 20))
    half_distance = real("half_distance", half_distance, 1e-9)
    end = n * n * 2**k
    if end * (k + 5) > MOST_PAIRS:
        raise ModelError(
            f"RockSample({n}, {k}) has {end * (k + 5):,} state-action pairs, and the limit is "
            f"{MOST_PAIRS:,}. Use fewer rocks or a smaller grid."
        )
    state = np.arange(end)
    cell, good = np.divmod(state, 2**k)
    x, y = np.divmod(cell, n)
    successors, rewards = np.full((end, k + 5), end), np.full((end, k + 5), -100.0)
    for action, (dx, dy) in enumerate(MOVES.values()):
        inside = (x + dx >= 0) & (x + dx < n) & (y + dy >= 0) & (y + dy < n)
        successors[inside, action] = state[inside] + (dx * n + dy) * 2**k
        rewards[inside, action] = 0
        rewards[x + dx == n, action] = 10
    chances = np.zeros((end + 1, k + 5, 3))
    chances[:, :5, 0] = chances[end, :, 0] = 1
    for rock, place in enumerate(_rock_cells(n, k, rocks, seed)):
        here, bit = cell == place, good & (1 << (k - 1 - rock))
        successors[here, 4], rewards[here, 4] = (state - bit)[here], np.where(bit[here], 10, -10)
        successors[:, 5 + rock], rewards[:, 5 + rock] = state, 0
        right = (1 + 2 ** -(np.hypot(x - place // n, y - place % n) / half_distance)) / 2
        chances[:end, 5 + rock, 1] = np.where(bit, right, 1 - right)
        chances[:end, 5 + rock, 2] = np.where(bit, 1 - right, right)

    qualities = [f"{bits:0{k}b}" for bits in range(2**k)]
    states = [(i, j, text) for i in range(n) for j in range(n) for text in qualities]
    mdp = MDP.from_outcomes(
        [*states, "end"],
        [*MOVES, "sample", *(f"check-{rock}" for rock in range(k))],
        (state[:, None], np.arange(k + 5), successors, 1.0, rewards),
        start=np.append(cell == n // 2, 0) / 2**k,
        discount=discount,
    )
    arrival, action_taken, seen = np.nonzero(chances)
    columns = action_taken, arrival, seen, chances[chances != 0]
    observations = Labels(["nothing", "good", "bad"], "observation")
    return POMDP(mdp, build_sensor(mdp, observations, columns, {}))
