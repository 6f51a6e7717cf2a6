"""Limits and frontiers, against HiGHS on the occupancy program and against exact arithmetic."""

import itertools
import json
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import mdpkit as mk
from benchmarks.limits import budget
from mdpkit.planning import frontiers
from mdpkit.planning.limits.objectives import Objective
from tests.support.applications import random_arrays, roads, solve_exactly

N, A, STEPS = 4, 3, 4
FIRST = np.eye(N)[0]


def program(chances, objective, durations):
    """Return the flow equations, and how to spread a table of amounts over their variables."""
    leaving, arriving = np.kron(np.eye(N), np.ones(A)), chances.reshape(-1, N).T
    if objective == "discounted":
        return leaving - arriving * 0.9 ** durations.ravel(), FIRST, np.ravel
    if objective == "total":
        return leaving - 0.75 * arriving, FIRST, np.ravel
    if objective == "horizon":
        matrix = np.kron(np.eye(STEPS), leaving) - 0.9 * np.kron(np.eye(STEPS, k=-1), arriving)
        return matrix, np.pad(FIRST, (0, N * (STEPS - 1))), lambda x: np.tile(x.ravel(), STEPS)
    # The multichain program of Hordijk and Kallenberg, with frequencies per unit of time.
    balance = leaving - arriving
    matrix = np.block([[balance, 0 * balance], [leaving * durations.ravel(), balance]])
    return matrix, np.append(np.zeros(N), FIRST), lambda x: np.pad(x.ravel(), (0, N * A))


def case(seed, objective, timed):
    rng = np.random.default_rng(seed)
    chances, rewards, measures = random_arrays(rng)
    durations = rng.integers(1, 4, (N, A)) if timed else np.ones((N, A))
    options = {"start": 0, "minimize": bool(seed % 2), "durations": durations if timed else None}
    if objective == "total":
        ending = np.pad(0.75 * chances, ((0, 1), (0, 0), (0, 1)))
        ending[:, :, -1] = 1 - ending.sum(axis=2)
        padded = {k: np.pad(x, ((0, 1), (0, 0))) for k, x in ({"": rewards} | measures).items()}
        mdp = mk.MDP.from_arrays(
            ending, padded.pop(""), measures=padded, terminal=[N], discount=1, **options
        )
    else:
        mdp = mk.MDP.from_arrays(chances, rewards, measures=measures, discount=0.9, **options)
    matrix, right, spread = program(chances, objective, durations)

    def highs(limits):
        sides = [
            (s * spread(measures[k]), s * x)
            for k, ends in limits.items()
            for s, x in zip((-1, 1), ends, strict=True)
            if x is not None
        ]
        found = linprog(
            -mdp.sign * spread(rewards),
            *(zip(*sides, strict=True) if sides else (None, None)),
            matrix,
            right,
        )
        return -mdp.sign * found.fun if found.success else None

    return mdp, highs, rng


CALLS = {
    "discounted": (mk.solve, mk.evaluate, {}),
    "total": (mk.solve, mk.evaluate, {}),
    "average": (mk.solve_average, mk.evaluate_average, {}),
    "horizon": (mk.solve_horizon, mk.evaluate_horizon, {"horizon": STEPS}),
}
KINDS = [(name, False) for name in CALLS] + [("discounted", True), ("average", True)]


@pytest.mark.parametrize(("objective", "timed"), KINDS)
def test_limits_agree_with_highs_and_are_met(objective, timed):
    (solve, evaluate, more), binding, refused = CALLS[objective], 0, 0
    for seed in range(14):
        mdp, highs, rng = case(seed, objective, timed)
        random = evaluate(mdp, mk.Policy.uniform(mdp), **more)
        low, high = (random.measure(name) * rng.uniform(0.45, 1.1) for name in ("m0", "m1"))
        limits = [{"m0": (None, low)}, {"m0": (low, 1.1 * low), "m1": (None, high)}][seed % 4 // 2]
        if (expected := highs(limits)) is None:
            refused += 1
            with pytest.raises(mk.ModelError, match="nearest that can be met"):
                solve(mdp, limits=limits, **more)
            continue
        best = solve(mdp, limits=limits, **more)
        assert best.start_value == pytest.approx(expected, abs=1e-7)
        assert best.error_bound < 1e-6
        own = evaluate(mdp, best.policy, **more)
        assert own.start_value == pytest.approx(best.start_value, abs=1e-9)
        for name, (least, most) in limits.items():
            assert (least or -1) - 1e-9 <= own.measure(name) <= most + 1e-9
            assert best.measure(name) - best.measure(name).error_bound <= most
            moved = highs(limits | {name: (least and least + 1e-4, most + 1e-4)})
            assert best.prices[name] == pytest.approx((moved - expected) / 1e-4, abs=1e-4)
            binding += best.prices[name] != 0
        assert isinstance(best.policy, mk.Policy | tuple) or objective == "average"
        json.dumps(best.to_dict())
        assert "Price of m0" in repr(best)
        assert len(best.to_frame())
    assert binding >= 4 and refused


@pytest.mark.parametrize(("objective", "timed"), KINDS)
def test_a_frontier_has_the_best_value_at_every_limit(objective, timed):
    _, evaluate, more = CALLS[objective]
    for seed in range(4):
        mdp, highs, _ = case(seed, objective, timed)
        maximize = seed >= 2
        front = mk.frontier(mdp, "m0", average=objective == "average", maximize=maximize, **more)
        assert front.gap < 1e-6
        for amount in np.linspace(front.amounts[0], front.amounts[-1] + 1 - 2 * maximize, 6):
            expected = highs({"m0": (amount - 1e-10, None) if maximize else (None, amount + 1e-10)})
            assert front.value(amount) == pytest.approx(expected, abs=1e-6)
        for policy, (value, amount, _) in zip(
            front.policies, front.to_frame().to_numpy(), strict=True
        ):
            own = evaluate(mdp, policy, **more)
            assert (own.start_value, own.measure("m0")) == pytest.approx((value, amount), abs=1e-9)


def exact_points(chances, tables):
    for policy in itertools.product(range(A), repeat=N):
        rows = [
            [(s == t) - Fraction(7, 8) * Fraction(chances[t, policy[t], s]) for t in range(N)]
            for s in range(N)
        ]
        visits = solve_exactly(rows, FIRST)
        yield [sum(visits[s] * int(x[s, a]) for s, a in enumerate(policy)) for x in tables]


@pytest.mark.parametrize("seed", range(4))
def test_bounds_and_gaps_hold_in_exact_arithmetic(seed):
    chances, rewards, measures = random_arrays(np.random.default_rng(seed), measures=1)
    mdp = mk.MDP.from_arrays(chances, rewards, measures=measures, discount=7 / 8, start=0)
    points = list(exact_points(chances, (rewards, measures["m0"])))
    limit = float(sum(x for _, x in points) / len(points))
    low, high = ([p for p in points if (p[1] <= limit) == side] for side in (True, False))
    mixtures = [a + (b - a) * (Fraction(limit) - x) / (y - x) for a, x in low for b, y in high]
    exact = max(mixtures + [value for value, _ in low])
    for tol in None, 3.0:
        best = mk.solve(mdp, limits={"m0": limit}, tol=tol)
        assert abs(Fraction(best.start_value) - exact) <= best.error_bound <= (tol or 1e-6)
        front = mk.frontier(mdp, "m0", tol=tol)
        line = [np.interp(float(x), front.amounts, front.values) for _, x in points]
        assert (
            max(v - Fraction(y) for (v, _), y in zip(points, line, strict=True))
            <= front.gap + 1e-12
        )
        assert front.gap <= (tol or 1e-6)


def test_a_budget_that_splits_the_chain_needs_a_lottery():
    best = mk.solve_average(mdp := roads(), limits={"spend": 0.7})
    assert (best.start_value, best.prices["spend"]) == pytest.approx((7.64, -24.8), rel=1e-9)
    assert best.policy.chances == pytest.approx([0.7, 0.3])
    assert mk.evaluate_average(mdp, best.policy).measure("spend") == pytest.approx(0.7)
    assert mk.long_run_distribution(mdp, best)[4] == pytest.approx(0.3)
    played = mk.simulate(mdp, best, episodes=400, max_steps=500)
    assert played.measure("spend") / 500 == pytest.approx(0.7, abs=0.08)
    with pytest.raises(mk.ModelError, match="drawn once"):
        mk.Policy(mdp, best.policy)


def test_a_limit_that_is_just_met_is_met():
    rows = [("s", action, "s", 1, reward) for action, reward in zip("abc", (0, 5, 9), strict=True)]
    mdp = mk.MDP.from_rows(rows, measures={"m": [0.3, 0.1 + 0.2, 1]}, discount=0.9, start="s")
    best = mk.solve(mdp, limits={"m": 3})
    assert best.policy["s"] == "b"
    assert (best.start_value, best.prices["m"]) == pytest.approx((50, 4 / 0.7))
    assert mk.solve(mdp, limits={"m": (None, None)}).prices == {"m": 0}
    with pytest.raises(mk.ModelError, match=r"m at most 2\.9 .* nearest that can be met is m 3\."):
        mk.solve(mdp, limits={"m": 2.9})


def test_waiting_for_ever_is_no_way_to_meet_a_limit():
    rows = [("s", "wait", "s", 1, 1), ("s", "walk", "end", 1, 9), ("s", "ride", "end", 1, 1)]
    mdp = mk.MDP.from_rows(rows, measures={"fare": [0, 0, 4]}, minimize=True, discount=1, start="s")
    assert mk.solve(mdp, limits={"fare": 1}).start_value == pytest.approx(7)
    assert mk.frontier(mdp, "fare").values == pytest.approx([9, 1])


def test_final_values_count_under_a_horizon():
    rows = [
        ("poor", "rest", "poor", 1, 0),
        ("poor", "work", "rich", 1, 0),
        ("rich", "rest", "rich", 1, 0),
    ]
    mdp = mk.MDP.from_rows(rows, measures={"toil": [0, 1, 0]}, discount=1, start="poor")
    best = mk.solve_horizon(mdp, 3, final={"rich": 8}, limits={"toil": 0.25})
    assert (best.start_value, best.prices["toil"]) == pytest.approx((2, 8))
    assert best.trace()["rich"].iloc[-1] == pytest.approx(0.25)
    assert mk.simulate(mdp, best, episodes=4000).mean == pytest.approx(2, abs=0.25)


def test_the_linear_programs_occupancies_balance_and_give_the_value():
    chances, rewards, _ = random_arrays(np.random.default_rng(1))
    result = mk.linear_program(mk.MDP.from_arrays(chances, rewards, discount=0.9, start=0))
    matrix, right, _ = program(chances, "discounted", np.ones((N, A)))
    assert matrix @ result.occupancies == pytest.approx(right, abs=1e-12)
    assert rewards.ravel() @ result.occupancies == pytest.approx(result.start_value)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: mk.solve(m, limits={"cash": 1}), "no measure 'cash'. Its measures are 'spend'"),
        (lambda m: mk.frontier(m, "cash"), "no measure 'cash'"),
        (lambda m: mk.solve(m).measure("cash"), "no measure 'cash'"),
        (lambda m: m.weighted(cash=1), "no measure 'cash'"),
        (lambda m: mk.solve(m.replace(start=None), limits={"spend": 1}), "start="),
        (lambda m: mk.solve(m.replace(start=None)).measure("spend"), "Name a state"),
        (lambda m: mk.solve(m, limits={"spend": (2, 1)}), r"\(low, high\)"),
        (lambda m: mk.solve(m, limits={"spend": "1"}), "must be a number"),
        (lambda m: mk.solve(m, limits={"spend": np.nan}), "must be a number"),
        (lambda m: mk.solve(m, limits=0.7), "maps measures to limits"),
        (lambda m: mk.solve(m, limits={"spend": -1}), "nearest that can be met is spend 0"),
        (lambda m: mk.solve(m.replace(discount=1), limits={"spend": 1}), "is infinite"),
        (lambda m: mk.frontier(m, "spend", average=True, horizon=3), "no horizon"),
    ],
)
def test_bad_limits_are_refused_with_the_way_out(call, words):
    with pytest.raises(mk.ModelError, match=words):
        call(roads(0.9))


@pytest.mark.parametrize("tol", [None, 1e-3, 50.0])
def test_a_tolerance_in_the_rewards_units_leaves_a_tight_limit_within_reach(tol):
    task = budget("slippery_grid", 400, seed=1)
    task = task._replace(work=task.work._replace(rewards=100 * task.work.rewards))
    task = task._replace(limit=task.limit - 0.49)
    best = mk.solve(task.model(), limits={"spend": task.limit}, tol=tol)
    assert isinstance(best.policy, mk.Policy)
    assert abs(best.start_value - task.by_highs()) <= best.error_bound + 1e-4


@pytest.mark.parametrize("sign", [1, -1])
def test_the_nearest_limit_can_be_met_as_it_is_printed(sign):
    mdp = mk.MDP.from_rows([(0, 0, 0, 1, 1)], measures={"x": sign}, discount=0.7, start=0)
    with pytest.raises(mk.ModelError) as caught:
        mk.solve(mdp, limits={"x": (None, 1) if sign > 0 else (-1, None)})
    nearest = float(re.findall(r"met is x (\S+)\. ", str(caught.value))[0])
    assert mk.solve(mdp, limits={"x": (None, nearest) if sign > 0 else (nearest, None)})
    assert nearest == pytest.approx(sign / 0.3, rel=1e-5)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_saved_lottery_is_not_taken_for_a_mixture_of_actions(suffix, tmp_path):
    mdp = roads(0.9)
    lottery = mk.Lottery([["leave"] * 5, ["patch"] * 5], [0.25, 0.75])
    mk.save(saved := mk.evaluate(mdp, lottery), path := tmp_path / f"lottery.{suffix}")
    assert mk.evaluate(mdp, mk.load_policy(path, mdp)).values == pytest.approx(saved.values)


def test_the_wider_gap_is_enough_though_a_solve_fell_short_far_from_the_start(monkeypatch):
    monkeypatch.setattr(frontiers, "MANY_SOLVES", 5)
    monkeypatch.setattr(Objective, "is_met", property(lambda _: False, lambda *_: None), False)
    efforts = np.linspace(0, 1, 400)
    rows = [("s", k, "end", 1, x) for k, x in enumerate(efforts)]
    mdp = mk.MDP.from_rows(rows, measures={"spend": efforts**2}, discount=1, start="s")
    front = mk.frontier(mdp, "spend")
    assert 1e-8 < front.gap <= 1e-4
    assert front.value(0.25) == pytest.approx(0.5, abs=1.1e-4)
