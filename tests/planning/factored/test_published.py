"""Published problems, the declaration of a monotone policy, and models beyond their tables."""

import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from benchmarks.factored_models import Growth, Savings
from mdpkit.models.factored import model as factored
from mdpkit.models.factored import pairs


def test_savings():
    solution = mk.solve(Savings().described())
    assert solution.values[0] == pytest.approx(-57.732190, abs=1e-6)


def lost_sales(lead, penalty):
    """No best order is above 9, and no stock above 36."""
    due = [f"due{k}" for k in range(1, lead)]
    line, chances = [*due, "order"], stats.poisson.pmf(range(25), 5)
    return mk.FactoredMDP(
        states={"stock": range(37), **dict.fromkeys(due, range(10))},
        actions={"order": range(10 if due else 16)},
        shocks={"demand": {**dict(enumerate(chances)), 25: stats.poisson.sf(24, 5)}},
        derived={"left": lambda stock, demand: np.maximum(stock - demand, 0)},
        reward=lambda left, stock, demand: left + penalty * (demand - stock + left),
        transitions={
            "stock": (lambda left, new: np.minimum(left + new, 36), "left", line[0]),
            **{name: (np.asarray, later) for name, later in zip(due, line[1:], strict=True)},
        },
        minimize=True,
        discount=1,
    )


@pytest.mark.parametrize("lead", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("penalty", "costs"), [(4, [4.04, 4.40, 4.60, 4.73]), (9, [5.44, 6.09, 6.53, 6.84])]
)
def test_lost_sales(lead, penalty, costs):
    gains = mk.solve_average(lost_sales(lead, penalty)).gains
    assert gains == pytest.approx(costs[lead - 1], abs=0.005)


def test_stochastic_growth():
    solution, grid = mk.solve(Growth().described()), Growth.grid
    closed_form = 0.95 / 3 * np.outer(grid ** (1 / 3), Growth.levels).ravel()
    # The closed form is for a continuum, and the grid has steps of 1e-5.
    assert np.abs(solution.to_frame()["kept"] - closed_form).max() < 2e-5
    assert "rests on the declaration" in str(solution) and "summed to 1.0001" in str(solution)


def test_the_growth_papers_check_value():
    """It comes from a row that sums to 1.0001. That is a higher discount, which other rows lose."""
    matrix, grid = np.pad(Growth.matrix / 1.0001, (0, 1)), Growth.grid
    matrix[:, -1] = np.maximum(1 - matrix.sum(axis=1), 0)
    model = mk.FactoredMDP(
        states={"capital": grid, "level": mk.MarkovShock([*Growth.levels, 2], matrix)},
        actions={"kept": grid},
        reward=Growth().utility,
        transitions={"capital": lambda kept: kept},
        terminal=lambda level: level == 2,
        monotone="capital",
        discount=0.95 * 1.0001,
    )
    assert mk.solve(model).action(capital=grid[999], level=1) == pytest.approx(0.146549, abs=1e-6)


def cake(size=120, **more):
    return mk.FactoredMDP(
        states={"taste": mk.MarkovShock([1, 2], [[0.7, 0.3], [0.4, 0.6]]), "left": range(size)},
        actions={"kept": range(size)},
        transitions={"left": lambda kept: kept},
        **{"reward": lambda taste, left, kept: taste * np.sqrt(left - kept), "discount": 0.9}
        | {"available": lambda left, kept: kept <= left}
        | more,
    )


@pytest.mark.parametrize("size", [1, 2, 3, 9, 120])
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"terminal": lambda left: left % 7 == 0},
        {"available": lambda left, kept: (kept <= left) & (left > 1)},
    ],
)
def test_a_true_declaration_changes_no_answer(size, more):
    if "terminal" in more:
        more = more | {"final": lambda left: np.sqrt(left)}
    declared, twin = cake(size, monotone="left", **more), cake(size, **more).stored()
    for method in mk.solve, lambda mdp: mk.solve_horizon(mdp, 4):
        assert method(declared).values == pytest.approx(method(twin).values, rel=1e-8)


@pytest.mark.parametrize(
    "method", [mk.solve, mk.solve_average, lambda mdp: mk.solve_horizon(mdp, 2)]
)
def test_a_false_declaration_is_an_error(method):
    model = cake(
        reward=lambda left, kept: -((kept - abs(left - 60)) ** 2), available=None, monotone="left"
    )
    with pytest.raises(mk.ModelError, match=r"monotone='left' does not hold. In the state taste="):
        method(model)


@pytest.mark.parametrize("most_kept", [0, pairs.MOST_KEPT])
def test_a_peak_that_no_local_search_finds(monkeypatch, most_kept):
    monkeypatch.setattr(pairs, "MOST_KEPT", most_kept)
    model = cake(
        200,
        reward=lambda taste, left, kept: (
            taste * np.sqrt(left - kept) + 40 * (left == 151) * (kept == 3)
        ),
    )
    solution = mk.solve(model)
    assert ("local searches" in solution.route.work) == (most_kept == 0)
    assert solution.action(taste=1, left=151) == 3
    assert solution.values == pytest.approx(mk.solve(model.stored()).values, rel=1e-8)


def corridor(**more):
    return mk.FactoredMDP(
        states={"x": range(40), "y": range(30)},
        actions={"dx": [-1, 0, 1], "dy": [-1, 0, 1]},
        shocks={"gust": {0: 0.8, 1: 0.2}, "drift": {0: 0.9, -1: 0.1}},
        transitions={
            "x": lambda x, dx, gust: np.clip(x + dx + gust, 0, 39),
            "y": lambda y, dy, drift: np.clip(y + dy + drift, 0, 29),
        },
        terminal=lambda x, y: (x == 0) & (y == 29),
        discount=1,
        **more,
    )


def test_a_total_reward_needs_no_stored_model_if_every_loop_loses(monkeypatch):
    monkeypatch.setattr(factored, "MEDIUM", 0)
    monkeypatch.setattr(factored, "SMALL", 0)
    truth = mk.solve((model := corridor(reward=lambda dx, dy: -1 - dx**2 - dy**2)).stored())
    # With free loops, only the graph shows that the goal can be reached for sure.
    assert mk.solve(corridor(reward=lambda dx, dy: 0 * dx, final=1)).values == pytest.approx(1)
    monkeypatch.setattr(mk.FactoredMDP, "_store", None)
    solution = mk.solve(model)
    assert (np.abs(solution.values - truth.values) <= solution.errors + truth.errors).all()
    assert (solution.errors <= 1e-8 * np.abs(truth.values)).all()


def test_small_values_have_their_own_digits(monkeypatch):
    monkeypatch.setattr(factored, "MEDIUM", 0)
    model = mk.FactoredMDP(
        states={"x": range(200), "noise": mk.rouwenhorst(20, persistence=0.5, deviation=1)},
        actions={"go": [0, 1]},
        reward=lambda x: x == 0,
        transitions={"x": lambda x, go: np.maximum(x - go, 0)},
        discount=0.5,
    )
    values = mk.solve(model).value(x=..., noise=...)
    assert values[:, 3] == pytest.approx(2 * 0.5 ** np.arange(200), rel=1e-8, abs=0)


def test_limits_checkpoints_and_guesses(tmp_path):
    truth = mk.solve(model := cake(), checkpoint=(path := tmp_path / "cake.npz"))
    for resumed in mk.solve(model, checkpoint=path), mk.solve(model, initial=truth):
        assert resumed.iterations < truth.iterations
    with pytest.raises(mk.ModelError, match="another model"):
        mk.solve(cake(reward=lambda left, kept: left - kept), checkpoint=path)
    with pytest.raises(mk.ConvergenceError) as caught:
        mk.solve(model, max_iterations=1)
    assert (
        np.abs(caught.value.partial.values - truth.values).max() <= caught.value.partial.error_bound
    )


@pytest.mark.parametrize("most_kept", [0, pairs.MOST_KEPT])
def test_many_actions_of_which_few_are_available(monkeypatch, most_kept):
    """No first guess finds the two that are, and some states have none."""
    monkeypatch.setattr(pairs, "MOST_KEPT", most_kept)
    model = mk.FactoredMDP(
        states={"place": range(200), "wind": mk.tauchen(5, persistence=0.5, deviation=1)},
        actions={"to": range(200)},
        reward=lambda place, wind, to: 3 + np.sin(place * to + wind),
        transitions={"place": lambda to: to},
        available=lambda place, to: (abs(to - place + 2) == 1) & (place % 7 > 0),
        terminal=lambda place: place == 20,
        minimize=True,
        discount=0.9,
    )
    truth = mk.solve(model.stored()).values
    assert 0 < np.isinf(truth).mean() < 0.5
    assert mk.solve(model).values == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("medium", [0, 10**7])
def test_a_simulated_plan_earns_its_final_values(monkeypatch, medium):
    monkeypatch.setattr("mdpkit.models.factored.model.SMALL", 0)
    monkeypatch.setattr("mdpkit.models.factored.model.MEDIUM", medium)
    model = mk.FactoredMDP(
        states={"age": range(9)},
        actions={"wait": [0]},
        reward=1,
        transitions={"age": lambda age: np.minimum(age + 1, 8)},
        discount=0.5,
        start=0,
    )
    run = mk.simulate(model, mk.solve_horizon(model, 2, final=100 * np.arange(9)), episodes=3)
    assert run.returns.tolist() == [1 + 0.5 + 200 / 4] * 3 and not run.trajectory[-1].cut
