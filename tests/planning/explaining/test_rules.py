"""Rules are read back from their text, and what they earn is found in exact arithmetic."""

from collections import namedtuple
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import betabinom, poisson

import mdpkit as mk
from mdpkit.cli import main
from tests.support import exact
from tests.support.checks import small_rows
from tests.support.reading import follow

Cell = namedtuple("Cell", "x y")
#: Ways to label the states 0 to 6, each with the variables that a reader sees in a label.
LABELS = [
    lambda k: (k, {"state": k}),
    lambda k: (f"at {'zyxwvut'[k]}", {"state": f"at {'zyxwvut'[k]}"}),
    lambda k: (Cell(k % 3, k // 3), {"x": k % 3, "y": k // 3}),
    lambda k: (1 + k / 3e7, {"state": 1 + k / 3e7}),
    lambda k: (f"{'uv'[k % 2]}_{k}", {"uv"[k % 2]: k}),
    lambda k: ((k % 2 == 0, k), {"state[0]": k % 2 == 0, "state[1]": k}),
]
TIED = st.sampled_from([0, 0, 0, 1, -1, -2])


def read(rules, rows, facts, **more):
    """The policy that a person gets from the text."""
    offered = {}
    for state, action, *_ in rows:
        offered.setdefault(state, set()).add(action)
    return {
        state: follow(repr(rules), facts[state] | more) if len(actions) > 1 else actions.pop()
        for state, actions in offered.items()
    }


def labelled(rows, label):
    return [(label(s)[0], a, label(t)[0], p, r) for s, a, t, p, r in rows], dict(
        map(label, range(7))
    )


@settings(max_examples=100)
@given(
    small_rows(TIED, 5),
    st.sampled_from(LABELS),
    st.sampled_from(["discounted", "total", "average"]),
    st.sampled_from([None, None, 1, 2]),
    st.booleans(),
)
def test_the_rules_as_printed_are_optimal_or_lose_no_more_than_stated(
    rows, label, criterion, most, minimize
):
    rows, facts = labelled(rows, label)
    discount, model = 0.75 if criterion == "discounted" else 1, exact.build(rows)
    if (best := exact.optimise(model, criterion, discount, None)[0]) is None:
        return
    signed = [(*row[:4], -row[4]) for row in rows] if minimize else rows
    mdp = mk.MDP.from_rows(signed, discount=discount, minimize=minimize, start=rows[0][0])
    rules = (mk.solve_average if criterion == "average" else mk.solve)(mdp).rules(most)
    policy = read(rules, rows, facts)
    assert policy == dict(rules.policy) and len(rules) <= (most or 5)
    earned = exact.evaluate(model, policy, criterion, discount)
    if criterion == "average":
        best, earned = ({s: x[s][0] for s in x} for x in (best, earned))
    losses = {s: 0 if best[s] == earned[s] else best[s] - earned[s] for s in best}
    assert rules.loss == np.inf or all(loss <= Fraction(rules.loss) for loss in losses.values())
    assert rules.start_loss == np.inf or losses[rows[0][0]] <= Fraction(rules.start_loss)
    if most is None or rules.is_exact:
        assert rules.is_exact and max(losses.values()) <= 1e-7 and rules.loss <= 1e-4


@settings(max_examples=25)
@given(small_rows(TIED), st.sampled_from(LABELS), st.sampled_from([None, 2]))
def test_rules_for_a_horizon_take_the_step_into_account(rows, label, most):
    rows, facts = labelled(rows, label)
    model, rules = (
        exact.build(rows),
        mk.solve_horizon(mk.MDP.from_rows(rows, discount=1), 3).rules(most),
    )
    earned = dict.fromkeys(model, 0)
    for step in (2, 1, 0):
        policy, q = read(rules, rows, facts, step=step), exact.q_values(model, earned, 1)
        earned = {s: q[s][policy.get(s)] for s in model}
        assert all(rules.action(s, step) == action for s, action in policy.items())
    best = exact.optimise(model, "finite", 1, 3)[0]
    assert max(best[s] - earned[s] for s in model) <= rules.loss < (np.inf if most else 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_any_pattern_on_a_plane_is_described_exactly(seed):
    rng, cells = np.random.default_rng(seed), [Cell(*x) for x in product(range(9), range(7))]
    wanted = {
        s: [rng.integers(4), max(5 - s.x - s.y, 0), s.x > 8 * np.sin(s.y / 2)][seed % 3]
        for s in cells
    }
    rows = [(s, a, "end", 1, float(a == wanted[s])) for s in cells for a in range(6)]
    rules = mk.solve(mk.MDP.from_rows(rows, discount=1)).rules()
    assert all(follow(repr(rules), s._asdict()) == f"action {wanted[s]:d}" for s in cells)
    assert seed % 3 == 0 or len(rules) == 2


def job_search():
    """McCall's model with the numbers of QuantEcon's lecture, whose reservation wage is 47.3."""
    offers = dict(zip(range(10, 61), betabinom(50, 200, 100).pmf(range(51)), strict=True))
    rows = [(w, "reject", v, p, 25) for w in offers for v, p in offers.items()]
    rows += [(w, "accept", "hired", 1, w / 0.01) for w in offers]
    return mk.MDP.from_rows(rows, discount=0.99).named("wage")


def test_a_reservation_wage_is_printed_where_the_table_stops_short():
    solution = mk.solve(job_search())
    assert solution.rules().lines() == ["accept if wage ≥ 48", "otherwise reject"]
    assert repr(solution).endswith("accept if wage ≥ 48\n  otherwise reject")
    assert mk.evaluate(solution.mdp, solution.rules()).values == pytest.approx(solution.values)


def test_the_command_line_finds_the_threshold_in_a_files_text(tmp_path, capsys):
    mk.save(job_search(), path := tmp_path / "job.csv")
    for more in [], ["--rules"], ["--max-rules", "2", "--json"], ["--horizon", "1", "--rules"]:
        assert main(["solve", str(path), "--discount", "0.99", *more]) == 0
    plain, rules, data, one_step = (
        capsys.readouterr().out.replace('{"v', "Optimal").split("Optimal")[1:]
    )
    assert "accept if state ≥ 48" in plain and "accept if state \\u2265 48" in data
    assert len(rules.splitlines()) == 5 and "always accept" in one_step


def test_an_s_S_rule_has_the_levels_that_a_search_over_all_such_rules_finds():
    demand = poisson(3).pmf(range(14))
    shop = mk.problems.inventory(16, demand=demand / demand.sum(), order_cost=12, price=12)

    def gain(levels):
        rule = [levels[1] - stock if stock <= levels[0] else 0 for stock in range(17)]
        return mk.evaluate_average(shop, rule).gain(0)

    s, S = max(product(range(5), range(6, 14)), key=gain)
    lines = mk.solve_average(shop).rules().lines()
    assert lines == [f"order = {S} - stock (up to {S} in all) if stock ≤ {s}", "otherwise order 0"]


def test_ties_give_the_gambler_bold_play_which_finishes():
    for allow_zero in (False, True):
        rules = mk.solve(mk.problems.gambler(0.4, allow_zero=allow_zero)).rules()
        assert len(rules) == 2 and all(rules.action(k) == min(k, 100 - k) for k in range(1, 100))


def test_a_tie_that_never_finishes_is_not_used():
    rows = [(k, "wait", k, 1, 0) for k in range(5)] + [
        (k, "ab"[k % 2], k + 1, 1, k // 4) for k in range(5)
    ]
    rules = mk.solve(mk.MDP.from_rows(rows, discount=1)).rules()
    assert [rules.action(k) for k in range(5)] == list("ababa")


def test_blackjack_is_the_books_and_fewer_rules_lose_little():
    solution = mk.solve(mk.problems.blackjack())
    assert len(solution.rules()) == 5
    simple = solution.rules(max_rules=3)
    loss = solution.start_value - mk.evaluate(solution.mdp, simple).start_value
    assert len(simple) == 3 and loss <= simple.start_loss < loss + 1e-9 < 0.01
    assert "lose at most" in repr(simple)


def test_mixtures_are_described_and_never_simplified():
    rows = [("s", "save", "end", 1, 0), ("s", "buy", "end", 1, 6)]
    mdp = mk.MDP.from_rows(rows, measures={"spend": [0, 1]}, discount=1, start="s")
    best = mk.solve(mdp, limits={"spend": 0.25})
    assert best.rules().lines() == ["always at random (save 75.00%, buy 25.00%)"]
    with pytest.raises(mk.ModelError, match="max_rules= weighs"):
        best.rules(max_rules=1)


def test_refusals(monkeypatch):
    rows = [(k, a + 2 * k, "end", 1, a) for k in (0, 1) for a in (0, 1)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=1))
    with pytest.raises(mk.ModelError, match="available wherever they apply"):
        solution.rules(max_rules=1)
    with pytest.raises(mk.ModelError, match="max_rules"):
        solution.rules(max_rules=0)
    monkeypatch.setattr("mdpkit.planning.explaining.rules.MOST_RULES", 10)
    noise = np.random.default_rng(0).random((140, 4))
    columns = np.arange(140)[:, None], np.arange(4), 140, 1.0, noise
    with pytest.raises(mk.ModelError, match="more than 10 rules"):
        mk.solve(mk.MDP.from_outcomes(range(141), "abcd", columns, discount=1)).rules()


def test_a_factored_model_has_a_switching_curve_in_its_own_variables():
    offers = mk.FactoredMDP(
        states={"price": range(40), "age": range(12)},
        actions={"choice": ["keep", "sell"]},
        reward=lambda price, age, choice: (choice == "sell") * (price - 36.5 + age * age / 4),
        transitions={"price": lambda price: price, "age": lambda age: age},
        discount=0.5,
    )
    rules = mk.solve(offers).rules()
    assert len(rules) == 2 and rules[0].thresholds
    for price, age in offers.states:
        wanted = "sell" if price > 36.5 - age * age / 4 else "keep"
        assert follow(repr(rules), {"price": price, "age": age}) == wanted
        assert rules.action(price=price, age=age) == wanted


def test_many_states_are_sampled_first_and_a_rare_exception_is_still_found(monkeypatch):
    monkeypatch.setattr("mdpkit.results.rules.covering._SAMPLE", 20)
    rows = [(k, a, "end", 1, a == "ab"[k > 200 or k == 7]) for k in range(300) for a in "ab"]
    rules = mk.solve(mk.MDP.from_rows(rows, discount=1)).rules()
    assert [k for k in range(300) if follow(repr(rules), {"state": k}) == "b"] == [
        7,
        *range(201, 300),
    ]
