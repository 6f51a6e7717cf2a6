"""Results, policies, files, simulation and learning, in a factored model's own terms."""

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.models.factored import model as factored
from mdpkit.planning.goal import Goal


def machine(**more):
    return mk.FactoredMDP(
        states={
            "age": range(4),
            "market": mk.MarkovShock(["slow", "busy"], [[0.9, 0.1], [0.3, 0.7]]),
        },
        actions={"job": ["run", "renew"], "staff": [1, 2]},
        shocks={"wear": {0: 0.5, 1: 0.5}},
        reward=lambda age, market, job, staff, wear: (
            np.where(market == "busy", 3, 0.5) * staff - staff - age * wear - 2 * (job == "renew")
        ),
        transitions={"age": lambda age, job, wear: np.where(job == "run", age + wear, 0)},
        available=lambda age, job: (age < 3) | (job == "renew"),
        **{"discount": 0.8, "start": {"age": 0, "market": "slow"}} | more,
    )


@pytest.fixture(params=["small", "large"])
def model(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(factored, "SMALL", 0)
        monkeypatch.setattr(factored, "MEDIUM", 0)
    return machine()


def test_states_by_name(model):
    solution, plan = mk.solve(model), mk.solve_horizon(model, 3)
    assert solution.value(market="busy", age=2) == solution.value((2, "busy")) == solution.values[5]
    assert list(solution.value(age=..., market="slow")) == list(solution.values[::2])
    assert solution.action(age=3, market="busy") == ("renew", 2)
    assert plan.value(age=0, market="busy", step=2) == pytest.approx(4)
    assert mk.solve_average(model).gain(age=..., market=...).shape == (4, 2)
    for wrong, words in [
        ({"age": 9, "market": "slow"}, "age has no value 9"),
        ({"age": 1}, "Give each of age, market"),
        ({"age": 1, "markt": "slow"}, "no state variable 'markt'"),
    ]:
        with pytest.raises(mk.ModelError, match=words):
            solution.value(**wrong)


def test_a_policy_as_a_function_of_variables(model):
    def rule(age, market):
        return np.where(age >= 2, "renew", "run"), 1 + (market == "busy")

    listed = {state: (str(rule(*state)[0]), rule(*state)[1]) for state in model.states}
    assert mk.evaluate(model, rule).values == pytest.approx(
        mk.evaluate(model.stored(), listed).values
    )
    assert dict(mk.Policy.of(model, lambda state: listed[state])) == listed
    with pytest.raises(mk.ModelError, match="not available"):
        mk.evaluate(model, lambda age: {"job": "run", "staff": 1})
    with pytest.raises(mk.ModelError, match="staff=3 in the state age=2"):
        mk.evaluate(model, lambda age: ("renew", age + 1))


def test_means_marginals_and_ends(model):
    shares = mk.long_run_distribution(model, lambda age: (np.where(age >= 2, "renew", "run"), 1))
    # A cycle is two steps at each of the ages 0 and 1, and one at 2.
    assert shares.marginal("age") == pytest.approx({0: 0.4, 1: 0.4, 2: 0.2, 3: 0})
    assert shares.marginal("market") == pytest.approx({"slow": 0.75, "busy": 0.25})
    assert (shares.mean("age"), *shares.at_ends("age")) == pytest.approx((0.8, 0.4, 0))
    assert "age: mean 0.8; 0.4 at its lowest, 0; 0 at its highest, 3" in str(shares)
    assert list(shares.to_frame()) == ["age", "market", "probability"]
    assert shares.to_dict()["means"] == pytest.approx({"age": 0.8})


def test_frames_and_files(model, tmp_path):
    frame = (solution := mk.solve(model)).to_frame()
    assert list(frame) == ["age", "market", "value", "job", "staff"]
    assert dict(mk.Policy.of(model, frame[::-1])) == dict(solution.policy)
    mk.save(solution, tmp_path / "best.csv")
    assert (tmp_path / "best.csv").read_text().startswith("age,market,value,job,staff\n0,slow,")
    assert dict(mk.load_policy(tmp_path / "best.csv", model)) == dict(solution.policy)
    for name in "model.npz", "model.csv":
        mk.save(model, tmp_path / name)
        twin = mk.solve(mk.load(tmp_path / name, discount=0.8))
        assert sorted(twin.values) == pytest.approx(sorted(solution.values))


@pytest.mark.parametrize("more", [{}, {"terminal": lambda age: age == 2, "final": 5}])
def test_simulated_returns_match_the_values(model, more):
    model = machine(**more)
    for policy in mk.solve(model).policy, mk.Policy.uniform(model):
        run = mk.simulate(model, policy, episodes=4000, max_steps=60)
        low, high = run.interval(0.9999)
        assert low < mk.evaluate(model, policy).start_value < high
        for state, action, reward, reached, ended, _ in run.trajectory[-20:]:
            paid = [r + 4 * ended for t, _, r in model.outcomes(state, action) if t == reached]
            assert reward in paid


def test_endless_episodes_need_a_length(model):
    with pytest.raises(mk.ModelError, match="max_steps"):
        mk.simulate(model)


def test_learning(model):
    run = mk.learn(model.replace(discount=0), mk.QLearning(explore=mk.EpsilonGreedy(1)), steps=1500)
    assert run.action((0, "busy")) == ("run", 2) and run.action((0, "slow")) == ("run", 1)


def test_means_of_actions_and_of_functions(model):
    shares = mk.long_run_distribution(model, lambda age: (np.where(age >= 2, "renew", "run"), 1))
    assert shares.marginal("job") == pytest.approx({"run": 0.8, "renew": 0.2})
    assert shares.mean("staff") == pytest.approx(1)
    assert shares.mean(lambda age, market: age**2 * (market == "busy")) == pytest.approx(0.3)
    assert shares.mean(lambda age, job: age * (job == "renew")) == pytest.approx(0.4)
    mixed = mk.long_run_distribution(model, lambda _: {("renew", 1): 0.25, ("renew", 2): 0.75})
    assert mixed.mean("staff") == pytest.approx(1.75)
    with pytest.raises(mk.ModelError, match="no variable 'size', only 'age', 'market', 'job'"):
        shares.mean("size")


@pytest.mark.parametrize("whole_passes", [0, 1])
def test_a_time_limit_cuts_a_pass_short(monkeypatch, whole_passes):
    monkeypatch.setattr("mdpkit.models.factored.pairs.MOST_KEPT", 0)
    monkeypatch.setattr("mdpkit.planning.bellman.factored._GRACE", -1)
    grid = np.linspace(0.1, 5, 70)
    model = mk.FactoredMDP(
        states={"wealth": grid, "wage": mk.rouwenhorst(3, persistence=0.5, deviation=0.2)},
        actions={"saved": grid},
        # The ripples leave the local search short of the best, so one pass is not enough.
        reward=lambda wealth, wage, saved: (
            np.log(wealth + 1 + wage - saved) + np.sin(40 * saved * wealth)
        ),
        available=lambda wealth, wage, saved: wealth + 1 + wage > saved,
        transitions={"wealth": lambda saved: saved},
        discount=0.9,
    )
    exact = mk.solve(model.stored()).values
    vars(model).update(if_small=None, if_medium=None)
    monkeypatch.setattr(Goal, "exhausted", lambda goal: goal.is_cut)
    monkeypatch.setattr(Goal, "is_cut", False, raising=False)

    def is_out_of_time(goal):
        goal.is_cut = goal.iterations >= whole_passes
        return goal.is_cut

    monkeypatch.setattr(Goal, "is_out_of_time", is_out_of_time)
    with pytest.raises(mk.ConvergenceError) as raised:
        mk.solve(model, time_limit=1)
    partial = raised.value.partial
    assert partial.iterations == whole_passes
    assert (partial.error_bound < np.inf) == bool(whole_passes)
    for values in (partial.values, mk.evaluate(model.stored(), partial.policy).values):
        assert np.abs(values - exact).max() <= 2 * partial.error_bound
