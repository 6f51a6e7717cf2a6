"""The lab's actions 1 to 4 are north, east, south and west."""

import numpy as np
import pytest

import mdpkit as mk

NAMES = ["north", "east", "south", "west"]


def test_numbers_move_as_names_do():
    grid, env = mk.problems.beam_grid(), mk.problems.mystery_grid()
    assert [grid.outcomes(6, number)[0][0] for number in (1, 2, 3, 4)] == [2, 7, 10, 5]
    for number, name in zip(np.arange(1, 5), NAMES, strict=True):
        steps = [env.step(13, x, np.random.default_rng(0)) for x in (number, name)]
        assert steps[0] == steps[1]
    with pytest.raises(mk.ModelError, match="Action 0 is not available"):
        grid.outcomes(6, 0)


def test_numbers_are_drawn_as_names_are():
    grid, numbers = mk.problems.beam_grid(), np.arange(16) % 4 + 1
    assert list(mk.Policy(grid, numbers).values()) == NAMES * 4
    pictures = []
    for policy, east in ((numbers, 2), (NAMES * 4, "east")):
        left = mk.plot.values(np.arange(16.0), model=grid, policy=policy)
        right = mk.plot.trajectory([(5, east, 0, 6)], model=grid)
        for ax in (left, right):
            ax.figure.canvas.draw()
            pictures.append(bytes(ax.figure.canvas.buffer_rgba()))
    assert pictures[:2] == pictures[2:]
