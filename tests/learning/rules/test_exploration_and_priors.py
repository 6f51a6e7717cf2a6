import numpy as np
import pytest
from scipy.stats import chisquare

import mdpkit as mk
from tests.support.learning import random_mdp

PAYS = {"a": 1.0, "b": 0.0, "c": 1.0, "d": -1.0}
BANDIT = mk.MDP.from_rows([("s", a, "end", 1, pay) for a, pay in PAYS.items()], discount=0.9)


def visits(explore, steps=40_000):
    run = mk.learn(BANDIT, mk.QLearning(explore=explore, initial={"s": PAYS}), steps=steps)
    return np.array([*run.visits("s").values()])


def test_epsilon_greedy_shares_ties_evenly():
    expected = np.array([0.45, 0.05, 0.45, 0.05]) * 40_000
    assert chisquare(visits(mk.EpsilonGreedy(0.2)), expected)[1] > 1e-3


def test_softmax_follows_boltzmann_and_is_greedy_when_cold():
    odds = np.exp(np.array([*PAYS.values()]) / 0.7)
    assert chisquare(visits(mk.Softmax(0.7)), odds / odds.sum() * 40_000)[1] > 1e-3
    assert visits(mk.Softmax(0)).nonzero()[0].tolist() == [0, 2]


def test_the_count_bonus_tries_everything_first_and_then_evens_out_the_bounds():
    assert visits(mk.CountBonus(2.0), 4).tolist() == [1, 1, 1, 1]
    bounds = np.array([*PAYS.values()]) + 2 * np.sqrt(np.log(40_000) / visits(mk.CountBonus(2.0)))
    assert np.ptp(bounds) < 0.11


def test_the_labs_epsilon_falls_linearly_over_the_run():
    learner = mk.QLearning(explore=mk.EpsilonGreedy(mk.Linear(0.8, 0)), initial={"s": PAYS})
    rewards = mk.learn(BANDIT, learner, steps=400_000, record_every=100_000).to_frame()
    epsilons = np.array([0.7, 0.5, 0.3, 0.1])
    assert rewards["average_reward"].to_numpy() == pytest.approx(1 - 0.75 * epsilons, abs=0.01)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (mk.Linear(0.8, 0.0), [0.8, 0.6, 0.4, 0.2]),
        (mk.Linear(0.5, 0.1, over=2), [0.5, 0.3, 0.1, 0.1]),
        (mk.Exponential(0.8, 0.5, end=0.15), [0.8, 0.4, 0.2, 0.15]),
        (mk.ByVisits(0.6, power=0.5, delay=2), 0.6 * np.sqrt([1, 2 / 3, 2 / 4, 2 / 5])),
        (lambda time: 0.1 * (time + 1), [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_schedules_give_their_formulas(schedule, rates):
    mdp = mk.MDP.from_rows([("s", "go", "end", 1, 1)], discount=0.9)
    run = mk.learn(mdp, mk.TD(step_size=schedule), steps=4, record_every=1)
    values = [snapshot.value("s") for snapshot in run.snapshots]
    assert values == pytest.approx(1 - np.cumprod(1 - np.array(rates)))


def test_starting_values_come_in_many_forms():
    mdp, still = random_mdp(2), {"step_size": 0}
    best, earlier = mk.solve(mdp), mk.learn(mdp, steps=100)

    def start(initial):
        return mk.learn(mdp, mk.QLearning(initial=initial, **still), steps=1)

    for source in (best, earlier):
        assert start(source).q_values.tolist() == source.q_values.tolist()
        assert start(source.q).q_values.tolist() == source.q_values.tolist()
    for source in (best.values, best.value, dict(zip(mdp.states, best.values, strict=True))):
        assert start(source).values.tolist() == best.values.tolist()
    assert start(np.arange(15).reshape(5, 3)).q(1) == {"a": 3, "b": 4, "c": 5}
    with pytest.raises(mk.ModelError, match="no state 'typo'"):
        start({"typo": 1})


def test_shaping_equals_starting_from_the_potential():
    """Wiewiora (2003): both make the same choices and the same updates."""
    mdp = random_mdp(2, minimize=True)
    potential = np.array([3.0, -1, 0.5, 2, 0])
    shaped, started = (
        mk.learn(mdp, mk.QLearning(explore=mk.EpsilonGreedy(1), **{name: potential}), steps=500)
        for name in ("potential", "initial")
    )
    assert shaped.q_values == pytest.approx(started.q_values)
    assert shaped.accumulated_reward == started.accumulated_reward
