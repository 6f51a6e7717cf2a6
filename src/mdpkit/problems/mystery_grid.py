"""A grid whose rules have to be discovered."""

import numpy as np

from mdpkit.models.layout import COMPASS, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import whole
from mdpkit.models.simulator import Simulator
from mdpkit.problems.lab_actions import with_numbers

SIDE = 5
#: Prizes and pits are scaled until the optimal values span about this range.
LOWEST, HIGHEST = -5, 15
HEADINGS = ("north", "east", "south", "west")


def mystery_grid(seed: int = 0, discount: float = 0.9) -> Simulator:
    """An unknown 5×5 world to learn in, different for every seed.

    The states are 1 to 25, row by row, and the actions north, east, south and west, or 1 to 4.
    The process starts anywhere and never ends. A move slips to a random heading 10% to 30% of the
    time, and walking into the edge costs 1. Some cells are special, whatever is done in them:

    - a large and a small prize pay, and then jump to a distant cell;
    - three pits charge a penalty;
    - two trapdoors jump, half of the time, to a cell that is not a neighbour.

    The optimal values run from about −5 to 15. The family is mdpkit's own. It stands in for the
    unknown world of a lab exercise from KTH's course 2D1431, whose dynamics were never published.

    Examples
    --------
    >>> env = mystery_grid(seed=0)
    >>> env.actions(1), len(env.reveal().states)
    (['north', 'east', 'south', 'west'], 25)
    """
    from mdpkit.planning.solve import solve

    rng, n = np.random.default_rng(whole("seed", seed)), SIDE * SIDE
    cells = np.stack(np.divmod(np.arange(n), SIDE), 1)
    distances = np.abs(cells[:, None] - cells).sum(2)
    large, small, *others = rng.permutation(n)[:7]
    pits, trapdoors = others[:3], others[3:]

    pay, jumps, targets = np.zeros(n), np.zeros(n), np.zeros(n, np.int64)
    pay[[large, small]] = rng.uniform([6.5, 2], [8, 3.5])
    pay[pits] = -rng.uniform([4, 7, 11], [7, 11, 14])
    jumps[[large, small]], jumps[trapdoors] = 1, 0.5
    for cell, least in [(large, 4), (small, 3), *((trapdoor, 2) for trapdoor in trapdoors)]:
        targets[cell] = rng.choice(np.flatnonzero((distances[cell] >= least) & (pay == 0)))

    moves = {heading: COMPASS[heading] for heading in HEADINGS}
    landing = np.clip(cells[:, None] + list(moves.values()), 0, SIDE - 1) @ [SIDE, 1]
    bumps = landing == np.arange(n)[:, None]
    slip = rng.uniform(0.1, 0.3)
    headings = (1 - slip) * np.eye(4) + slip / 4
    # The axes are the state, the action, and five outcomes: the four headings and the jump.
    chances = np.concatenate(
        [(1 - jumps)[:, None, None] * headings, np.tile(jumps[:, None, None], (1, 4, 1))], 2
    )
    successors = np.column_stack([landing, targets])[:, None]
    edges = np.column_stack([bumps, np.zeros(n)])

    def model(discount: float) -> MDP:
        rewards = (pay.round(1)[:, None] - edges)[:, None]
        columns = np.arange(n)[:, None, None], np.arange(4)[:, None], successors, chances, rewards
        return MDP.from_outcomes(range(1, n + 1), HEADINGS, columns, discount=discount)

    for _ in range(4):
        pay[pay > 0] *= np.clip(HIGHEST / max(solve(model(0.9)).values.max(), 1), 0.5, 1.5)
        pay[pits] *= max(1 + (solve(model(0.9)).values.min() - LOWEST) / -pay.min(), 0.5)
    layout = Layout(
        np.arange(n).reshape(SIDE, SIDE),
        moves,
        teleports={cell: int(targets[cell]) for cell in np.flatnonzero(jumps).tolist()},
        marks=dict.fromkeys(map(int, trapdoors), "50%"),
        payoffs={cell: float(pay.round(1)[cell]) for cell in np.flatnonzero(pay).tolist()},
        is_secret=True,
    )
    return Simulator.from_mdp(with_numbers(model(discount)).replace(layout=layout))
