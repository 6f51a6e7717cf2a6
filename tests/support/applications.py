"""Published decision problems with durations, rates, measures and limits, and random small ones."""

from fractions import Fraction

import numpy as np

import mdpkit as mk

#: Tijms (2003), example 6.1.1.
MAINTENANCE = """state,action,next_state,probability,cost,duration
1,run,1,0.9,0,1
1,run,2,0.1,0,1
2,run,2,0.8,0,1
2,run,3,0.1,0,1
2,run,4,0.05,0,1
2,run,5,0.05,0,1
3,run,3,0.7,0,1
3,run,4,0.1,0,1
3,run,5,0.2,0,1
4,run,4,0.5,0,1
4,run,5,0.5,0,1
2,repair,1,1,7,1
3,repair,1,1,7,1
4,repair,1,1,5,1
5,repair,1,1,10,2
"""

QUEUE = """state,action,next_state,rate,cost_rate
0,serve,1,2,0
1,serve,2,2,1
1,serve,0,3,1
2,serve,1,3,2
"""


def road_rows():
    """Return (state, action, next state, probability, loss, spend) for a wearing road."""
    worsens, losses = (0.2, 0.25, 0.3, 0.4, 0), (0, 1, 4, 10, 25)
    works = {
        "leave": (range(5), (0,) * 5),
        "patch": ((0, 0, 1, 2, 4), (4, 5, 9, 16, 20)),
        "rebuild": ((0,) * 5, (30, 30, 30, 35, 45)),
    }
    return [
        (state, work, after[state] + worse, chance, losses[state], spend[state])
        for state in range(5)
        for work, (after, spend) in works.items()
        for worse, chance in enumerate((1 - worsens[after[state]], worsens[after[state]]))
        if chance
    ]


def roads(discount=1):
    rows = road_rows()
    spend = [row[5] for row in rows]
    return mk.MDP.from_rows(
        [row[:5] for row in rows],
        measures={"spend": spend},
        minimize=True,
        start=0,
        discount=discount,
    )


def roads_csv():
    lines = [",".join(map(str, row)) for row in road_rows()]
    return "\n".join(["state,action,next_state,probability,cost,spend", *lines, ""])


def random_arrays(rng, n=4, actions=3, measures=2):
    """Return chances in eighths, and whole rewards and measures."""
    chances = rng.multinomial(8, rng.dirichlet(np.full(n, 0.25), (n, actions))) / 8
    amounts = rng.integers(0, 10, (1 + measures, n, actions)).astype(float)
    return chances, amounts[0], {f"m{k}": x for k, x in enumerate(amounts[1:])}


def solve_exactly(matrix, right):
    """Solve a linear system in fractions."""
    rows = [[*map(Fraction, row), Fraction(b)] for row, b in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        own = [x / rows[k][k] for x in rows[k]]
        rows = [[x - row[k] * y for x, y in zip(row, own, strict=True)] for row in rows]
        rows[k] = own
    return [row[-1] for row in rows]
