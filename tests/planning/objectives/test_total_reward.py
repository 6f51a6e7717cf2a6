import csv
import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from tests.support import COURSE, DATA, TRAPS, exact, needs_data
from tests.support.checks import assert_within_bounds, small_rows
from tests.support.paths import PATHS, as_if_large, best_effort

TOTAL = [trap for trap in TRAPS if trap["criterion"] == "total"]
REWARDS = [
    [0, 0, 0, 1, -1, 2.5, -3, 0.1, 1e-9, -1e6],
    [0, 0, -1, -2],
    [0, 0, 0, 1],
    [0, 1, -1, -1],
    [-1, -0.1, -7],
]
MODELS = st.sampled_from(REWARDS).flatmap(lambda rewards: small_rows(st.sampled_from(rewards)))


@pytest.mark.parametrize("trap", [t for t in TOTAL if "values" in t], ids=lambda t: t["name"])
def test_traps_get_their_values_and_a_policy_that_earns_them(trap):
    solution = mk.solve(mk.MDP.from_rows(trap["rows"], discount=1))
    truth = {state: float(value) for state, value in trap["values"].items()}
    assert dict(zip(solution.mdp.states, solution.values, strict=True)) == pytest.approx(
        truth, 1e-13
    )
    assert_within_bounds(
        solution, exact.evaluate(exact.build(trap["rows"]), solution.policy, "total")
    )
    for state, action in trap["policy"].items():
        assert action in solution.optimal_actions(state)


@pytest.mark.parametrize("trap", [t for t in TOTAL if "error" in t], ids=lambda t: t["name"])
def test_undefined_traps_name_a_state_on_the_loop(trap):
    with pytest.raises(mk.UndefinedValueError) as error:
        mk.solve(mk.MDP.from_rows(trap["rows"], discount=1))
    assert any(repr(label) in str(error.value) for label in trap["mentions"])


@settings(max_examples=400)
@given(MODELS, PATHS, st.booleans())
def test_the_four_rules_hold_and_the_policy_earns_the_value(rows, large, minimize):
    given = [(*row[:4], -row[4]) for row in rows] if minimize else rows
    mdp, model = mk.MDP.from_rows(given, discount=1, minimize=minimize), exact.build(rows)
    truth = exact.optimise(model, "total", 1, None)[0]
    with as_if_large(large):
        if truth is None:
            with pytest.raises(mk.UndefinedValueError):
                mk.solve(mdp)
            return
        solution = best_effort(mk.solve, mdp) if large else mk.solve(mdp)
    for values in truth, exact.evaluate(model, solution.policy, "total"):
        assert_within_bounds(solution, {s: -v if minimize else v for s, v in values.items()})


@settings(max_examples=150)
@given(small_rows(st.sampled_from([0, 0, 1, 2.5]) | st.just(1)), st.booleans(), PATHS)
def test_missing_the_target_is_infinite_under_the_model_checkers_rule(rows, minimize, large):
    mdp = mk.MDP.from_rows(rows, discount=1, minimize=minimize).replace(must_terminate=True)
    model = exact.build(rows)

    def worth(policy):
        chain = {s: model[s][policy.get(s)][1] for s in model}
        ends = {s for s in model if exact.reachable(chain, s) & set(mdp.terminal_states)}
        values = exact.evaluate(model, policy, "total")
        return {s: values[s] if exact.reachable(chain, s) <= ends else math.inf for s in model}

    every = [worth(dict(zip(model, p, strict=True))) for p in product(*model.values())]
    with as_if_large(large):
        solution = best_effort(mk.solve, mdp)
    assert_within_bounds(
        solution, {s: (min if minimize else max)(w[s] for w in every) for s in model}
    )
    assert_within_bounds(solution, worth(solution.policy))


@settings(max_examples=100)
@given(small_rows(st.sampled_from([0, 0, -1, -2.5])), st.sampled_from([0, 3, -2]), PATHS)
def test_a_stochastic_policy_collects_final_values_within_its_bound(rows, final, large):
    ends = dict.fromkeys({row[2] for row in rows} - {row[0] for row in rows}, final)
    mdp = mk.MDP.from_rows(rows, discount=1, terminal=ends)
    model, chain = exact.build([(*r[:4], r[4] + ends.get(r[2], 0)) for r in rows]), {}
    for state, actions in model.items():
        after = {t: sum(d.get(t, 0) for _, d in actions.values()) / len(actions) for t in model}
        reward = sum(r for r, _ in actions.values()) / len(actions)
        chain[state] = {None: (reward, {t: p for t, p in after.items() if p})}
    with as_if_large(large):
        result = best_effort(mk.evaluate, mdp, mk.Policy.uniform(mdp))
    assert_within_bounds(result, exact.evaluate(chain, {}, "total") | ends)


def cycle(*rewards):
    rows = [(s, "on", (s + 1) % len(rewards), 1, r) for s, r in enumerate(rewards)]
    return mk.MDP.from_rows([*rows, (0, "off", "end", 1, 5)], discount=1)


def test_a_loop_is_balanced_only_within_two_to_the_minus_fifty():
    for rewards in (0.1, 0.2, -0.3), (1, -1 - 2.0**-50), (*[1] * 1500, -1500):
        with pytest.raises(mk.UndefinedValueError, match="cancel for ever"):
            mk.solve(cycle(*rewards))
    assert mk.solve(cycle(1, -1 + 2.0**-48)).value(0) == math.inf
    assert mk.solve(cycle(1, -1 - 2.0**-40)).value(0) == pytest.approx(5)


def test_prizes_that_cancel_are_worth_exactly_nothing():
    rows = [("s", "bet", "won", 0.5, 1), ("s", "bet", "lost", 0.5, -1), ("s", "go", "lost", 1, -1)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=1))
    assert (solution.value("s"), solution.error_bound) == (0, 0)


def test_a_mixture_of_gains_and_losses_that_cancel_has_no_total():
    mdp = mk.MDP.from_rows([("s", "win", "s", 1, 1), ("s", "lose", "s", 1, -1)], discount=1)
    with pytest.raises(mk.UndefinedValueError, match="'s'"):
        mk.evaluate(mdp, mk.Policy.uniform(mdp))


def test_the_way_round_a_gaining_loop_avoids_a_loss_that_would_cancel_it():
    rows = [(0, "a", 1, 0.5, 0), (0, "a", 2, 0.5, 0), (1, "a", 0, 1, -1), (1, "b", 0, 1, 0)]
    assert mk.solve(mk.MDP.from_rows([*rows, (2, "a", 0, 1, 1)], discount=1)).action(1) == "b"


@pytest.mark.parametrize("allow_zero", [False, True])
@pytest.mark.parametrize("p", [0.25, 0.4, 0.55])
def test_the_gambler_has_the_course_values_and_ties_and_finishes(p, allow_zero):
    mdp, course = mk.problems.gambler(p=p, allow_zero=allow_zero), COURSE[f"gambler_p_{p}"]
    solution = mk.solve(mdp)
    for capital, value in course["values"].items():
        assert solution.value(int(capital)) == pytest.approx(value, rel=1e-12)
        stakes = [stake for stake in solution.optimal_actions(int(capital)) if stake]
        assert stakes == course["optimal_stakes"][capital]
    assert mk.evaluate(mdp, solution.policy).values == pytest.approx(solution.values)
    assert np.isfinite(mk.expected_steps(mdp, solution.policy).values).all()


def test_a_long_favourable_game_has_the_gamblers_ruin_formula():
    solution = mk.solve(mk.problems.gambler(p=0.55, goal=5000, allow_zero=True))
    truth = 1 - (0.45 / 0.55) ** np.arange(5001.0)
    assert np.abs(solution.values - truth).max() <= solution.error_bound + 1e-15 < 1e-8


@pytest.mark.parametrize(
    ("holes", "slip", "slip_to"),
    [(0.1, 2 / 3, "sideways"), (0.05, 0.2, "sideways"), (0.002, 0.1, "any")],
)
def test_a_big_frozen_lake_is_certified_although_a_policy_can_hide_for_ages(holes, slip, slip_to):
    cells = np.where(np.random.default_rng(0).random((100, 100)) < holes, "H", ".")
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    text = "\n".join(map("".join, cells))
    lake = mk.GridWorld(text, discount=1, slip=slip, slip_to=slip_to, rewards={"G": 1})
    solution = mk.solve(lake)
    earned = mk.ending_chances(lake, solution.policy)[lake.state_at(99, 99)]
    assert solution.start_value == pytest.approx(earned, abs=1e-8)
    assert (solution.values >= mk.solve_horizon(lake, 3000, keep="first").values - 1e-8).all()


@pytest.mark.parametrize("size", [1, 3])
def test_a_long_chain_of_components_needs_neither_recursion_nor_a_pass_for_each(size):
    """Each link is a ring to rest in, from which a fair step leads to a neighbouring link."""
    links = 30_000
    states = np.arange(size, links * size)
    doors, around = states[::size], states - states % size + (states + 1) % size
    columns = (
        np.concatenate([states, doors, doors]),
        np.repeat([0, 1], [len(states), 2 * len(doors)]),
        np.concatenate([around, doors - size, doors + size]),
        np.repeat([1, 0.5], [len(states), 2 * len(doors)]),
        0.0,
    )
    ends = dict.fromkeys(range(size), 0) | {links * size: 1}
    labels = range(links * size + 1), ["wait", "step"]
    solution = mk.solve(mk.MDP.from_outcomes(*labels, columns, discount=1, terminal=ends))
    truth = np.arange(links * size + 1) // size / links
    assert np.abs(solution.values - truth).max() <= solution.error_bound + 1e-15
    assert {solution.action(door) for door in doors[::100]} == {"step"}


def queries():
    if not DATA.is_dir():
        return []
    with open(DATA / "drn" / "reference.csv", newline="") as file:
        return list(csv.DictReader(file))


@needs_data
@pytest.mark.parametrize("query", queries(), ids=lambda q: "-".join(list(q.values())[:6]))
def test_model_checking_queries_match_their_exact_values(query):
    mdp = mk.load(
        DATA / "drn" / query["file"],
        target=query["target_label"],
        reward=query["reward_model"] or None,
        minimize=query["direction"] == "min",
    )
    assert mk.solve(mdp).start_value == pytest.approx(float(query["value"]), rel=1e-6, abs=0)
