"""Random descriptions agree with an independent flattening, and with exact arithmetic."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support import exact
from tests.support.factored import flattened, never_stored, random_description


@pytest.fixture(params=range(16))
def seed(request, monkeypatch):
    """Of every four, one is stored at once, and one has no tables and tiny blocks."""
    if request.param % 4:
        never_stored(monkeypatch, in_blocks=request.param % 4 == 1)
    return request.param


def both(seed, discount, **kind):
    given = random_description(seed, **kind)
    return mk.FactoredMDP(**given, discount=discount), *flattened(given, discount)


def assert_agree(result, truth):
    finite = np.isfinite(truth.values)
    assert np.array_equal(result.values[~finite], truth.values[~finite])
    gaps = np.abs(result.values[finite] - truth.values[finite])
    assert (gaps <= (result.errors + truth.errors)[finite] + 1e-14).all()


def assert_exact(result, truth):
    """Products of chances are rounded in the oracle's rows, hence the 1e-14."""
    mdp = result.mdp
    for state in (state for state in mdp.states if mdp.actions(state)):
        error = result.errors[mdp.states.index(state)]
        assert abs(mdp.sign * result.value(state) - truth[state]) <= error + 1e-14


def test_discounted_values_and_policies(seed):
    discount = [0.9, 0.5, 0.999, 0.0, 0.75][seed % 5]
    model, twin, rows = both(seed, discount, ends=seed % 3 == 0)
    solution, oracle = mk.solve(model), exact.build(rows)
    assert (model.if_small is None) == (seed % 4 > 0)
    assert_agree(solution, truth := mk.solve(twin))
    assert_exact(solution, exact.evaluate(oracle, solution.policy, "discounted", discount))
    if len(model.states) < 5 or len(model.states) > 6:
        assert_exact(solution, exact.optimise(oracle, "discounted", discount, None)[0])
    for state in model.states[-2:]:
        assert solution.q(state) == pytest.approx(truth.q(state), rel=1e-6)
        assert solution.optimal_actions(state) == truth.optimal_actions(state)


def test_given_policies(seed):
    model, twin, _ = both(seed, 0.9, ends=seed % 3 == 0, dead_ends=seed % 5 == 0)
    last = {state: twin.actions(state)[-1] for state in mk.Policy.uniform(twin)}
    mixture = dict(mk.Policy(twin, last).softened(0.3))
    for own, theirs in (last, last), (mixture, mixture), map(mk.Policy.uniform, (model, twin)):
        for question in mk.evaluate, mk.evaluate_average, mk.expected_steps:
            assert_agree(question(model, own), question(twin, theirs))
    for question in mk.long_run_distribution, mk.ending_chances:
        assert dict(question(model, last)) == pytest.approx(dict(question(twin, last)))


def test_total_reward(seed):
    model, twin, rows = both(seed, 1, ends=True)
    assert_agree(solution := mk.solve(model), mk.solve(twin))
    earned = exact.evaluate(exact.build(rows), solution.policy, "total")
    if np.isfinite(solution.values).all():
        assert_exact(solution, earned)


def test_average_reward(seed):
    model, twin, rows = both(seed, 1)
    assert_agree(solution := mk.solve_average(model), truth := mk.solve_average(twin))
    assert solution.biases == pytest.approx(truth.biases, abs=1e-6)
    earned = exact.evaluate(exact.build(rows), solution.policy, "average")
    assert_exact(solution, {state: gain for state, (gain, _) in earned.items()})


def test_finite_horizon(seed):
    model, twin, rows = both(seed, discount := [1, 0.75][seed % 2])
    assert_agree(plan := mk.solve_horizon(model, 5), mk.solve_horizon(twin, 5))
    assert_exact(plan, exact.optimise(exact.build(rows), "finite", discount, 5)[0])


def test_dead_ends(seed):
    model, twin, _ = both(100 + seed, 0.9, ends=seed % 3 == 0, dead_ends=True)
    for method in mk.solve, mk.solve_average, lambda mdp: mk.solve_horizon(mdp, 3):
        assert_agree(result := method(model), truth := method(twin))
        assert ("Dead ends" in str(result)) == ("Dead ends" in str(truth))
    assert_agree(mk.evaluate(model, mk.solve(model)), mk.solve(twin))


def test_the_stored_model_has_the_same_outcomes(seed):
    model, twin, _ = both(seed, 0.9, ends=seed % 3 == 0, dead_ends=seed % 2 == 0)
    stored = model.stored()
    assert list(stored.states) == list(twin.states)
    assert np.array_equal(stored.final_values, twin.final_values)

    def merged(mdp, state, action):
        chances = {}
        for successor, chance, reward in mdp.outcomes(state, action):
            chances[successor, reward] = chances.get((successor, reward), 0) + chance
        return chances

    for state in twin.states:
        assert model.actions(state) == stored.actions(state) == twin.actions(state)
        for action in twin.actions(state):
            expected = pytest.approx(merged(twin, state, action))
            assert merged(stored, state, action) == expected == merged(model, state, action)
