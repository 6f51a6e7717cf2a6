import gymnasium
import numba
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, ring


@pytest.mark.parametrize("minimize", [False, True])
def test_the_search_finds_the_optimal_action_and_nears_its_value(minimize):
    mdp = random_mdp(7, discount=0.5, minimize=minimize)
    best, search = mk.solve(mdp), mk.TreeSearch(mdp, simulations=100_000, exploration=0.5)
    for state in range(4):
        found = search.search(state)
        assert found.action == best.action(state) and sum(found.visits.values()) == 100_000
        assert found.q[found.action] == pytest.approx(best.value(state), abs=0.15)
    assert search.action("end") is None
    assert mk.policy_loss(mdp, mk.TreeSearch(mdp, 5000)).values.max() < 0.1


def test_a_compiled_simulator_gives_the_bits_of_a_plain_one_whatever_was_asked_before():
    plain, fast = mk.TreeSearch(ring(), 300), mk.TreeSearch(ring(numba.njit), 300)
    assert [fast.action(state) for state in (2, 4)] == [1, -1]
    assert fast.search(1).q == plain.search(1).q
    assert fast.search(1).to_frame().visits.sum() == 300


def test_real_states_are_searched_with_a_heuristic():
    car = mk.problems.mountain_car()
    search = mk.TreeSearch(car, 50, depth=3, heuristic=lambda state: 1e4 * abs(state[1]))
    assert (search.action((-0.5, 0.01)), search.action((-0.5, -0.01))) == (1, -1)
    assert not mk.simulate(car, search, episodes=1, max_steps=300).cut.any()
    with pytest.raises(mk.ModelError, match="not a state of this simulator"):
        search.action((1, 2, 3))


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(mk.ModelError, match="cannot be put back"):
        mk.TreeSearch(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(mk.ModelError, match="hides its state"):
        mk.TreeSearch(mk.problems.tiger())
