import numpy as np
import pytest

import mdpkit as mk


def ledge(discount=0.5, minimize=False, start=0):
    """In state 0, action 0 goes home for 1. Action 1 pays 5, and falls into 1 one time in 4."""
    moves = np.zeros((3, 2, 3))
    moves[0] = [0, 0, 1], [0, 0.25, 0.75]
    moves[1, :, 1] = moves[2, :, 2] = 1
    rewards = np.array([[1, 5], [-np.inf, -np.inf], [0, 0]]) * (-1 if minimize else 1)
    options = {"discount": discount, "minimize": minimize, "start": start}
    return mk.MDP.from_arrays(moves, rewards, action_first=False, **options)


@pytest.mark.parametrize("minimize", [False, True])
def test_an_episode_that_reaches_a_dead_end_stops_with_an_infinite_return(minimize):
    mdp = ledge(minimize=minimize)
    result = mk.simulate(mdp, [1, 0, 0], episodes=4000)
    assert set(mdp.sign * result.returns) == {5, -np.inf}
    assert np.isinf(result.returns).mean() == pytest.approx(0.25, abs=0.03)
    assert (result.lengths.max(), result.cut.any()) == (1, False)
    assert repr(result).endswith(" of 4,000 episodes reached a dead end")
    assert mk.simulate(mdp, [0, 0, 0], episodes=5).mean == mdp.sign


def test_without_a_future_only_starting_in_a_dead_end_counts():
    assert mk.simulate(ledge(discount=0), [1, 0, 0], episodes=50).mean == 5
    assert mk.simulate(ledge(discount=0, start=1), episodes=2).mean == -np.inf


def test_a_dead_end_ends_an_episode_that_is_stepped_by_hand():
    env, rng = mk.Simulator.from_mdp(ledge()), np.random.default_rng(0)
    assert (1, -np.inf, True) in {env.step(0, 1, rng) for _ in range(50)}


def test_learning_refuses_a_dead_end_that_it_can_reach():
    for attempt in (
        lambda: mk.learn(ledge(), steps=10),
        lambda: mk.compare(ledge(), mk.Sarsa(), steps=10),
        lambda: mk.learn(ledge(), mk.TD([1, 0, 0]), steps=10),
        lambda: mk.expected_updates(ledge(), mk.TD([0, 0, 0]), 1),
    ):
        with pytest.raises(mk.ModelError, match="State 1 is a dead end"):
            attempt()
    run = mk.learn(ledge(), mk.TD([0, 0, 0], step_size=1), steps=10)
    assert run.values.tolist() == [1, -np.inf, 0]
