"""Models that release 0.2.0 saved must go on opening, with all that they held."""

from pathlib import Path

import numpy as np
import pytest

import mdpkit as mk
from tests.support.computed import stored, worn_machine

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("mmap", [False, True])
def test_a_computed_model_that_was_written_in_blocks(mmap):
    saved, model = mk.load(FIXTURES / "computed-v1.npz", mmap=mmap), stored(worn_machine())
    assert (list(saved.states), saved.discount) == ([0, 1, 2], 0.9)
    for mine, theirs in zip(saved.rows[:5], model.rows[:5], strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-15)


def test_a_model_with_intervals():
    saved = mk.load(FIXTURES / "intervals-v2.npz")
    assert saved.outcomes("s", "bet") == [("won", 0.5, 8), ("lost", 0.5, 0)]
    assert np.array(saved.intervals).tolist() == [[0.25, 0.25], [0.75, 0.75]]


def test_a_pomdp_with_a_measure():
    saved, tiger = mk.load(FIXTURES / "tiger-v2.npz"), mk.problems.tiger()
    assert list(saved.observations) == list(tiger.observations)
    assert np.all(saved.mdp.measures["steps"].lumps == 1)
    for mine, theirs in (saved.mdp, tiger.mdp), (saved.sensor, tiger.sensor):
        assert all(map(np.array_equal, mine.rows[:5], theirs.rows[:5]))
