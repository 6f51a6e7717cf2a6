"""Planning with durations and rates, against publications, closed forms and exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import mdpkit as mk
from tests.support.applications import MAINTENANCE, QUEUE, random_arrays, solve_exactly


def table(tmp_path, text, **options):
    (path := tmp_path / "model.csv").write_text(text)
    return mk.load(path, **{"discount": 1} | options)


def test_maintenance_costs_95_in_219_days(tmp_path):
    best = mk.solve_average(table(tmp_path, MAINTENANCE))
    assert abs(Fraction(best.gain("1")) - Fraction(95, 219)) <= best.error_bound < 1e-9
    assert [best.action(s) for s in "234"] == ["run", "run", "repair"]
    assert "per unit of time" in repr(best)


def test_a_queue_with_room_for_two(tmp_path):
    queue = table(tmp_path, QUEUE)
    best = mk.solve_average(queue)
    assert abs(Fraction(best.gain("0")) - Fraction(14, 19)) <= best.error_bound < 1e-9
    shares = mk.long_run_distribution(queue, best)
    assert list(shares.values()) == pytest.approx(np.array([9, 6, 4]) / 19, rel=1e-12)


def test_switching_a_system_on_and_off_at_an_instant():
    def outcomes(state, action):
        n, on = state
        if action == "switch":
            return [((n, not on), math.inf, 100)]
        return [((min(n + 1, 80), on), 2, 0), ((n - 1, on), n * on, 0)]

    def actions(state):
        # Whoever has just switched must wait, or time could stand still.
        return ["wait", "switch"] if (state[0] < 20) == state[1] else ["wait"]

    def cost(state, action):
        return state[0] + 100 * state[1]

    mdp = mk.MDP.from_function(
        (0, False), actions, outcomes, rates=True, cost_rate=cost, discount=1
    )
    best = mk.solve_average(mdp)
    assert best.start_value == pytest.approx(43.172606, abs=1e-6)
    assert max(n for n in range(20) if best.action((n, True)) == "switch") == 4
    assert min(n for n in range(20, 80) if best.action((n, False)) == "switch") == 38


def timed_arrays(seed, instant):
    rng = np.random.default_rng(seed)
    chances, rewards, _ = random_arrays(rng, 4, 2)
    durations = rng.integers(1, 4, (4, 2)).astype(float)
    for state in range(3 if instant else 0):
        chances[state, 0] = 0
        chances[state, 0, state + 1 :] = rng.multinomial(8, np.ones(3 - state) / (3 - state)) / 8
        durations[state, 0] = 0
    return chances, rewards - 4, durations


def exact_values(chances, rewards, later, policy):
    rows = [
        [(s == t) - later[s][a] * Fraction(chances[s, a, t]) for t in range(4)]
        for s, a in enumerate(policy)
    ]
    return solve_exactly(rows, [rewards[s][a] for s, a in enumerate(policy)])


def assert_best(result, candidates):
    for state, (value, error) in enumerate(zip(result.values, result.errors, strict=True)):
        assert abs(Fraction(value) - max(x[state] for x in candidates.values())) <= error < 1e-7


POLICIES = list(itertools.product(range(2), repeat=4))


@pytest.mark.parametrize("instant", [False, True])
@pytest.mark.parametrize("discount", [0, 0.5, 1 - 2**-12])
def test_discounted_durations_agree_with_exact_arithmetic(discount, instant):
    for seed in range(8):
        chances, rewards, durations = timed_arrays(seed, instant)
        mdp = mk.MDP.from_arrays(chances, rewards, durations=durations, discount=discount)
        later = [[Fraction(discount) ** int(time) for time in row] for row in durations]
        exact = {p: exact_values(chances, rewards, later, p) for p in POLICIES}
        assert_best(best := mk.solve(mdp), exact)
        assert_best(mk.evaluate(mdp, POLICIES[6]), {0: exact[POLICIES[6]]})
        assert max(best.q(0).values()) == pytest.approx(best.value(0), abs=1e-9)
        assert best.action(0) in best.optimal_actions(0)


@pytest.mark.parametrize("instant", [False, True])
def test_gains_and_biases_agree_with_the_limit_of_exact_discounting(instant):
    """With interest β, V = g/β + h + O(β) in a model with rates."""
    interest = Fraction(1, 10**40)
    for seed in range(25):
        chances, rewards, durations = timed_arrays(seed, instant)
        mdp = mk.MDP.from_arrays(chances, rewards, durations=durations, discount=1)

        def values(policy, beta, d=durations, p=chances, r=rewards):
            return exact_values(p, r, [[1 / (1 + beta * int(t)) for t in row] for row in d], policy)

        gains = {p: [interest * v for v in values(p, interest)] for p in POLICIES}
        best = mk.solve_average(mdp)
        for state in range(4):
            exact = max(x[state] for x in gains.values())
            assert abs(Fraction(best.gain(state)) - exact) <= best.errors[state] + 1e-30 < 1e-7
        if np.ptp(best.gains) < 1e-12:
            for state in range(4):
                assert best.q(state)[best.action(state)] == pytest.approx(
                    best.bias(state), abs=1e-8
                )
                assert max(best.q(state).values()) == pytest.approx(best.bias(state), abs=1e-8)
        shares = mk.long_run_distribution(mdp, best, 0)
        assert sum(shares.values()) == pytest.approx(1)
        assert np.array(shares) @ best.biases == pytest.approx(0, abs=1e-9)
        assert best.bias_error_bound < 1e-8


def test_discounted_rates_match_the_generators_equation():
    rng = np.random.default_rng(0)
    generator = rng.random((5, 5)) * (1 - np.eye(5))
    jump_rewards, flow = rng.random((5, 5)), rng.random(5)
    paid = flow + (generator * jump_rewards).sum(axis=1)
    generator -= np.diag(generator.sum(axis=1))
    mdp = mk.MDP.from_rates(
        generator[:, None], jump_rewards[:, None], reward_rate=flow, discount=0.8
    )
    exact = np.linalg.solve(-math.log(0.8) * np.eye(5) - generator, paid)
    assert mk.solve(mdp).values == pytest.approx(exact, rel=1e-12)
    played = mk.simulate(mdp.replace(start=0), episodes=4000, max_steps=150)
    low, high = played.interval(0.999)
    assert low < exact[0] < high


def test_a_reward_rate_is_integrated_over_a_duration():
    rows = [("a", "go", "end", 1, 3)]
    mdp = mk.MDP.from_rows(rows, durations=2.5, reward_rate=4, terminal={"end": 10}, discount=0.5)
    exact = 3 + 4 * (1 - 0.5**2.5) / math.log(2) + 10 * 0.5**2.5
    assert mk.solve(mdp).value("a") == pytest.approx(exact, rel=1e-14)
    assert mk.simulate(mdp, episodes=2).mean == pytest.approx(exact, rel=1e-14)
    assert mk.simulate(mdp, episodes=2).times.tolist() == [2.5, 2.5]
    assert mk.solve(mdp.replace(discount=1)).value("a") == pytest.approx(23)
    assert mk.expected_time(mdp, {"a": "go"}).value("a") == pytest.approx(2.5)
    assert mk.expected_steps(mdp, {"a": "go"}).value("a") == pytest.approx(1)


def test_a_state_without_rates_pays_its_rate_for_ever():
    rates = np.array([[[0, 2.0]], [[0, 0]]])
    mdp = mk.MDP.from_rates(rates, [5, 7], reward_rate=[0, 3], discount=1 / math.e)
    assert mk.solve(mdp).values == pytest.approx([(5 + 3) * 2 / 3, 3])
    assert mk.solve_average(mdp).gains == pytest.approx([3, 3])


def test_a_dead_end_stays_one_however_long_the_way_to_it():
    rows = [("a", "far", "pit", 1, 9), ("a", "stay", "a", 1, 1), ("pit", "x", "pit", 1, -np.inf)]
    mdp = mk.MDP.from_rows(rows, durations=[5000, 1, 1], discount=0.5)
    assert mk.solve(mdp).values.tolist() == pytest.approx([2, -np.inf])
    assert mk.solve_average(mdp).gains.tolist() == pytest.approx([1, -np.inf])


def flickering_queue(speed, size, discount):
    """A queue beside a mode that flips at some rate, and changes nothing."""
    n, mode, fast, move = np.ogrid[:size, :2, :2, :3]
    targets = 2 * np.clip(n + (move == 0) - (move == 1), 0, size - 1) + (mode ^ (move == 2))
    rates = np.where(move == 0, 1.0, np.where(move == 1, 0.9 + fast, speed * (1 + mode)))
    columns = 2 * n + mode, fast, targets, rates, 0
    return mk.MDP.from_outcomes(
        range(2 * size), range(2), columns, rates=True, cost_rate=n + 5.0 * fast, discount=discount
    )


@pytest.mark.parametrize("solve", [mk.solve, mk.solve_average])
def test_rates_a_million_times_apart_do_not_multiply_the_work_alike(solve):
    slow, stiff = (solve(flickering_queue(speed, 1000, 0.95)) for speed in (1, 1e6))
    assert stiff.values == pytest.approx(slow.values, rel=3e-8)
    assert sum(stiff.route.work.values()) < 100 * sum(slow.route.work.values())


@pytest.mark.parametrize(
    "call",
    [
        lambda mdp, _: mk.solve_horizon(mdp, 3),
        lambda mdp, _: mk.evaluate_horizon(mdp, None, 3),
        lambda mdp, _: mk.value_iteration(mdp),
        lambda mdp, _: mk.linear_program(mdp),
        lambda mdp, _: mk.bellman_terms(mdp, None, "0"),
        lambda mdp, _: mk.Simulator.from_mdp(mdp),
        lambda mdp, _: mk.POMDP.from_mdp(mdp, lambda a, t: {0: 1}),
        lambda mdp, folder: mk.solve(mdp, checkpoint=folder / "c.npz"),
        lambda mdp, folder: mk.save(mdp, folder / "m.drn"),
        lambda mdp, folder: mk.save(mdp, folder / "m.mdp"),
    ],
)
def test_what_cannot_use_time_refuses_by_name(call, tmp_path):
    with pytest.raises(mk.ModelError, match="durations or rates"):
        call(table(tmp_path, QUEUE, discount=0.9), tmp_path)
