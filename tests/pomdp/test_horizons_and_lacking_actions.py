"""Finite horizons, and states that lack actions, against a recursion over beliefs."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import mdpkit as mk

FIXTURES = Path(__file__).parents[1] / "fixtures"


def random_arrays(seed, lacking, n=3):
    """Return P[s, a, t] and O[t, a, o] in quarters, and whole rewards, some of them −inf."""
    rng = np.random.default_rng(seed)
    moves = rng.multinomial(4, rng.dirichlet(np.full(n, 0.3), (n, 3))) / 4
    sensor = rng.multinomial(4, rng.dirichlet(np.full(2, 0.4), (n, 3))) / 4
    rewards = rng.integers(-9, 10, (n, 3)).astype(float)
    for state in range(n * lacking):
        rewards[state, rng.choice(3, rng.integers(3), replace=False)] = -np.inf
    return moves, sensor, rewards


def recursion(arrays, discount, final, weights, steps, choose=None, step=0):
    """Return the exact value of a belief times its chance: the best, or that of `choose`."""
    moves, sensor, rewards = arrays
    held = [s for s, weight in enumerate(weights) if weight]
    if step == steps or not held:
        return sum(weights[s] * Fraction(final[s]) for s in held)
    best = -np.inf
    for a in [choose(np.array(weights, float) / float(sum(weights)), step)] if choose else range(3):
        if np.isfinite(rewards[held, a]).all():
            value = sum(weights[s] * Fraction(rewards[s, a]) for s in held)
            arrived = [sum(weights[s] * Fraction(p[s]) for s in held) for p in moves[:, a].T]
            for seen in sensor[:, a].T:
                after = [weight * Fraction(p) for weight, p in zip(arrived, seen, strict=True)]
                value += discount * recursion(
                    arrays, discount, final, after, steps, choose, step + 1
                )
            best = max(best, value)
    return best


def build(arrays, discount, start, sign=1):
    moves, sensor, rewards = arrays
    options = {"discount": float(discount), "start": np.array(start, float), "minimize": sign < 0}
    return mk.POMDP.from_arrays(moves, sensor, sign * rewards, action_first=False, **options)


@pytest.mark.parametrize("lacking", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_a_horizon_has_the_value_of_the_recursion_and_the_plan_earns_it(seed, lacking):
    arrays, discount = random_arrays(seed, lacking), [Fraction(1), Fraction(3, 4)][seed % 2]
    start = [[Fraction(1, 4), Fraction(3, 4), 0], [1, 0, 0], [1, 0, 0]][seed % 3]
    final, sign, steps = (
        np.array([3.0, -2, 7]) * (seed > 5),
        (-1) ** (seed // 4),
        4 - (seed == 0) * 3,
    )
    pomdp, exact = (
        build(arrays, discount, start, sign),
        recursion(arrays, discount, final, start, steps),
    )
    settings = {"horizon": steps, "final": sign * final, "gap": 1e-9}
    if exact == -np.inf:
        with pytest.raises(mk.ModelError, match="no action in common"):
            mk.solve_pomdp(pomdp, **settings)
        return
    plan = mk.solve_pomdp(pomdp, **settings)
    assert plan.converged and plan.lower <= sign * exact <= plan.upper
    earned = recursion(arrays, discount, final, start, steps, plan.action)
    assert earned >= min(sign * plan.lower, sign * plan.upper)
    early = mk.solve_pomdp(pomdp, **settings, time_limit=0)
    assert early.lower <= sign * exact <= early.upper
    earned = recursion(arrays, discount, final, start, steps, early.action)
    assert earned >= min(sign * early.lower, sign * early.upper)


@pytest.mark.parametrize("seed", range(8))
def test_without_a_horizon_lacking_actions_give_the_limit_of_the_recursion(seed):
    arrays, discount, start = random_arrays(seed, True), Fraction(1, 16), [1, 0, 0]
    arrays[2][:, 0] = np.maximum(arrays[2][:, 0], -9)
    pomdp, near = build(arrays, discount, start), recursion(arrays, discount, [0] * 3, start, 4)
    plan, tail = mk.solve_pomdp(pomdp, gap=1e-6), 10 / 16**4
    assert plan.converged and plan.lower - tail <= near <= plan.upper + tail
    assert recursion(arrays, discount, [0] * 3, start, 4, plan.action) >= plan.lower - tail
    assert mk.qmdp(pomdp).value() >= plan.lower <= mk.fast_informed_bound(pomdp).value()


def test_an_action_that_is_almost_surely_there_is_still_not_allowed():
    rows = [(s, "listen", s, 1, -1) for s in "lr"] + [("l", "open", "out", 1, 1000)]
    mdp = mk.MDP.from_rows(rows, discount=0.99, start={"l": 0.5, "r": 0.5})
    noisy = mk.POMDP.from_mdp(mdp, lambda a, s: {s == "l": 0.999, s != "l": 0.001})
    plan = mk.solve_pomdp(noisy)
    assert plan.lower <= -100 <= plan.upper and plan.action({"l": 1}) == "listen"
    with pytest.raises(mk.ModelError, match="not available in state 'r'"):
        noisy.update(noisy.start, "open", True)
    clear = mk.solve_pomdp(mk.POMDP.from_mdp(mdp, lambda a, s: {s: 1}))
    assert clear.lower <= -1 + 0.99 * (1000 - 100) / 2 <= clear.upper


def test_a_state_in_plain_view_gives_the_mdps_values_with_its_own_actions():
    mdp = mk.problems.gambler(goal=12).replace(start=5, discount=0.9)
    pomdp = mk.POMDP.from_mdp(mdp, lambda a, s: {s: 1})
    for horizon, best in (None, mk.solve(mdp)), (3, mk.solve_horizon(mdp, 3)):
        plan = mk.solve_pomdp(pomdp, horizon=horizon, gap=1e-7)
        assert plan.value() == pytest.approx(best.start_value, abs=2e-7)
    with pytest.raises(mk.ModelError, match="Solve again"):
        plan.action({1: 0.5, 6: 0.5})
    with pytest.raises(mk.ModelError, match="needs every action"):
        mk.learn(pomdp, steps=10)


@pytest.mark.parametrize("lacking", [False, True])
def test_a_plan_for_a_horizon_is_followed_simulated_and_saved(lacking, tmp_path):
    arrays = random_arrays(3, lacking)
    arrays[2][:, 0] = 1
    plan = mk.solve_pomdp(build(arrays, 1, [1, 0, 0]), horizon=5, final=[0, 30, 0], gap=1e-8)
    run = plan.simulate(4000)
    low, high = run.interval(0.999)
    assert low - 1e-6 < plan.lower < high and set(run.lengths) == {5}
    mk.save(plan, tmp_path / "plan.npz")
    again = mk.load(tmp_path / "plan.npz")
    assert again.to_frame().equals(plan.to_frame()) and again.simulate(4000).mean == run.mean
    agent = again.agent()
    for _ in range(5):
        agent.observe(next(iter(plan.pomdp.observation_probabilities(agent.belief, agent.act()))))
    with pytest.raises(mk.ModelError, match="step"):
        agent.act()


def test_a_plan_saved_before_horizons_goes_on_for_ever():
    plan = mk.load(FIXTURES / "tiger-plan-v1.npz")
    assert plan.horizon is None and plan.action(step=1000) == "listen"


def test_measures_are_simulated_weighted_and_saved(tmp_path):
    moves, sensor, rewards = random_arrays(1, False)
    by_observation = rewards[:, :, None, None] + np.zeros((3, 2)) + [1, -1]
    options = {"measures": {"same": rewards, "steps": 1}, "discount": 0.5, "action_first": False}
    mk.save(mk.POMDP.from_arrays(moves, sensor, rewards, **options), tmp_path / "model.npz")
    run = mk.solve_pomdp(mk.load(tmp_path / "model.npz"), horizon=3).simulate(50)
    assert (run.measures["same"] == run.returns).all() and run.measure("steps") == 1.75
    blend = mk.POMDP.from_arrays(moves, sensor, by_observation, **options).weighted(
        reward=2, steps=3
    )
    direct = mk.POMDP.from_arrays(moves, sensor, 2 * by_observation + 3, **options)
    assert blend.step_rewards == pytest.approx(direct.step_rewards)
    assert blend.mdp.rows.rewards == pytest.approx(direct.mdp.rows.rewards)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "--horizon N"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 10**9}, "horizon must be"),
        ({"horizon": 3, "final": [1, 2, 3]}, "final values must have shape"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.solve_pomdp(mk.problems.tiger().replace(discount=1), **settings)
