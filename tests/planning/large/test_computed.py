import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.runtime import memory_budget, threads
from tests.support.computed import as_if_huge, computed, random_tables, stored

TABLES = random_tables()


@pytest.fixture(params=["small", "huge"])
def any_size(request, monkeypatch):
    if request.param == "huge":
        as_if_huge(monkeypatch)


@pytest.fixture
def huge(monkeypatch):
    as_if_huge(monkeypatch)


def assert_agree(result, truth):
    assert np.abs(result.values - truth.values).max() <= result.error_bound + truth.error_bound
    assert result.error_bound <= 1e-8 * np.abs(truth.values).max()


def altered(column, value, place=(7, 1, 0)):
    tables = [table.copy() for table in random_tables(gaps=False)]
    tables[column][place[: tables[column].ndim]] = value
    return tuple(tables)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(("gaps", "discount"), [(True, 0.9), (False, 0.999), (True, 0.0)])
def test_solution_matches_the_stored_model(any_size, minimize, gaps, discount):
    tables, options = random_tables(gaps=gaps), {"minimize": minimize, "discount": discount}
    twin = stored(tables, start=3, **options)
    solution, truth = mk.solve(computed(tables, start=3, **options)), mk.solve(twin)
    assert_agree(solution, truth)
    assert_agree(solution, mk.evaluate(twin, solution.policy))
    assert solution.terminal_states == twin.terminal_states
    assert solution.start_value == pytest.approx(truth.start_value)
    for state in range(40):
        assert solution.q(state) == pytest.approx(truth.q(state), abs=1e-5)
        assert solution.optimal_actions(state) == truth.optimal_actions(state)
    assert solution.to_frame()["action"].tolist() == truth.to_frame()["action"].tolist()
    assert repr(solution).splitlines()[1].split()[0] == "state"


def test_policies_in_every_form(any_size):
    model, twin = computed(TABLES), stored(TABLES)
    last = {s: twin.actions(s)[-1] for s in twin.states if twin.actions(s)}
    soft = mk.Policy(twin, last).softened(0.3)
    matrix = np.zeros(TABLES[0].shape)
    matrix[twin.rows.pair_states(), twin.pair_actions] = soft.weights
    array = np.array([last.get(s, 0) for s in twin.states])
    for rule in (last, last.get, array, array.tolist(), matrix, dict(soft), soft):
        assert_agree(mk.evaluate(model, rule), mk.evaluate(twin, rule))
    uniform = mk.evaluate(model, mk.Policy.uniform(model))
    assert_agree(uniform, mk.evaluate(twin, mk.Policy.uniform(twin)))
    assert dict(uniform.policy) == dict(mk.Policy.uniform(twin))
    assert "0.333" in repr(uniform)
    assert_agree(mk.evaluate(model.replace(start=0), mk.solve(model).policy), mk.solve(twin))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (np.zeros(300, int), r"[Aa]ction 0 .*in state \d+"),
        (np.full(300, 3), "no action 3"),
        (np.full((300, 3), 1 / 3), r"Action \d is not available in state"),
        (0.4 * (TABLES[0] > 0), r"policy in state \d+ sum to"),
        ({}, "no action for state"),
    ],
)
def test_a_bad_policy_is_refused(any_size, rule, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.evaluate(computed(TABLES), rule)


def test_horizon_matches_the_stored_model(huge):
    plan = mk.solve_horizon(computed(TABLES, discount=1, minimize=True), 6)
    truth = mk.solve_horizon(stored(TABLES, discount=1, minimize=True), 6)
    assert_agree(plan, truth)
    for state, step in np.ndindex(20, 6):
        assert plan.action(state, step) == truth.action(state, step)
        assert plan.optimal_actions(state, step) == truth.optimal_actions(state, step)
        assert plan.q(state, step) == pytest.approx(truth.q(state, step))


@pytest.mark.parametrize(
    ("gaps", "actions"), [(False, ["a", "b", "c"]), (True, None), (True, ["a", "b", "c"])]
)
def test_simulation_earns_the_value(any_size, gaps, actions):
    model = computed(
        random_tables(20, gaps=gaps), actions, 0.7, minimize=True, start={1: 0.3, 2: 0.7}
    )
    solution = mk.solve(model)
    low, high = mk.simulate(model, solution, episodes=500, max_steps=30).interval(0.999)
    assert low < solution.start_value < high


def test_learning_finds_a_good_policy(any_size):
    model = computed(random_tables(10, gaps=False), discount=0.7)
    run = mk.learn(model, mk.QLearning(), steps=200_000, max_steps=5, seed=0)
    assert mk.evaluate(model, run.action).values == pytest.approx(mk.solve(model).values, abs=0.3)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (altered(2, 2.0), r"probabilities of action 1 in state 7 sum to 2\."),
        (altered(2, -0.1), "probability of action 1 in state 7 is -0.1"),
        (altered(2, np.nan), "probability of action 1 in state 7 is missing"),
        (altered(1, 300), "next state 300 of action 1 in state 7 is out of range"),
        (altered(1, -1), "next state -1 of action 1 in state 7"),
        (altered(1, 2**32), "of action 1 in state 7 is out of range"),
        (altered(3, np.inf), "reward of action 1 in state 7 is infinite"),
        (altered(0, 6), "failed for action 1 in state 7: IndexError"),
    ],
)
def test_faults_name_their_place(any_size, tables, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.solve(computed(tables))
    with pytest.raises(mk.ModelError, match=message):
        mk.simulate(computed(tables), max_steps=5)


def test_sums_are_rescaled_as_in_a_stored_model(any_size):
    counts, successors, probabilities, rewards = TABLES
    rounded = counts, successors, probabilities.round(4), rewards
    assert_agree(mk.solve(computed(rounded)), mk.solve(stored(rounded)))
    weights = counts, successors, 7 * probabilities, rewards
    assert_agree(mk.solve(computed(weights, normalize=True)), mk.solve(stored(TABLES)))


def test_a_function_that_cannot_be_compiled_is_explained():
    def outcomes(state, action):
        yield state / 2, 1.0, 0.0

    with pytest.raises(mk.ModelError, match="must yield"):
        mk.ComputedMDP(5, 1, outcomes, discount=0.5)


def test_dividing_by_zero_is_an_error():
    def outcomes(state, action):
        yield 10 // (state - 5) % 3, 1.0, 0.0

    with pytest.raises(mk.ModelError, match="action 0 in state 5: ZeroDivisionError"):
        mk.solve(mk.ComputedMDP(9, 1, outcomes, discount=0.5))


def test_a_huge_penalty_loosens_nothing(huge):
    tables = altered(3, -1e18, (7, 1))
    assert_agree(mk.solve(computed(tables)), mk.solve(stored(tables)))


def test_the_bound_covers_rewards_that_cancel(huge):
    p, r = [0.1, 0.2, 0.7], [7e12, 1e-1, -1e12]
    tables = np.full((1, 1), 3), np.zeros((1, 1, 3), int), np.array([[p]]), np.array([[r]])
    mean = sum(Fraction(a) * Fraction(b) for a, b in zip(p, r, strict=True)) / sum(map(Fraction, p))
    solution = mk.solve(computed(tables, discount=0.5))
    assert abs(solution.values[0] - 2 * mean) <= solution.error_bound + abs(mean) * 2**-50


def two_loops(discount):
    counts, successors = np.ones((2, 1), int), np.arange(2).reshape(2, 1, 1)
    return computed((counts, successors, np.ones((2, 1, 1)), successors - 1.0), discount=discount)


def test_slow_mixing_is_solved_or_refused_with_a_true_bound(huge, monkeypatch):
    solution = mk.solve(two_loops(0.998))
    assert abs(solution.values[0] + 1 / (1 - 0.998)) <= solution.error_bound <= 5e-6
    solution = mk.solve(two_loops(1 - 2**-18))
    assert abs(solution.values[0] + 2**18) <= solution.error_bound <= 1e-8 * 2**18
    monkeypatch.setattr(memory_budget, "available", lambda: 100)
    with pytest.raises(mk.ConvergenceError, match="too slowly for sweeps") as caught:
        mk.solve(two_loops(1 - 2**-30))
    assert abs(caught.value.partial.values[0] + 2**30) <= caught.value.partial.error_bound


def test_limits_raise_with_a_true_bound(huge):
    truth = mk.solve(stored(TABLES)).values
    for limit, error in [
        ({"max_iterations": 1}, mk.ConvergenceError),
        ({"time_limit": 1e-9}, mk.ConvergenceError),
        ({"tol": 1e-17}, mk.PrecisionError),
    ]:
        with pytest.raises(error) as caught:
            mk.solve(computed(TABLES), **limit)
        partial = caught.value.partial
        assert np.abs(partial.values - truth).max() <= partial.error_bound < np.inf


def test_total_reward_needs_a_small_model(monkeypatch):
    tables = (*TABLES[:3], -np.abs(TABLES[3]))
    assert_agree(mk.solve(computed(tables, discount=1)), mk.solve(stored(tables, discount=1)))
    as_if_huge(monkeypatch)
    with pytest.raises(mk.ModelError, match="discount below 1"):
        mk.solve(computed(tables, discount=1))


def test_other_methods_point_to_the_stored_model():
    model = pickle.loads(pickle.dumps(computed(TABLES)))
    with pytest.raises(mk.ModelError, match=r"model\.stored\(\)"):
        mk.linear_program(model)
    assert_agree(mk.policy_iteration(model.stored()), mk.solve(stored(TABLES)))


def wide(state, action):
    for step in range(4):
        yield (31 * state + 7 * action + step) % 20_000, 0.25, np.float64(state * action % 5)


def test_memory_does_not_grow_with_the_pairs(monkeypatch):
    as_if_huge(monkeypatch, block=2**16)
    monkeypatch.setattr(threads, "_count", 1)
    model = mk.ComputedMDP(20_000, 100, wide, discount=0.5)
    repr(mk.solve(model, tol=10))
    tracemalloc.start()
    repr(mk.solve(model))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 100


def test_what_cannot_fit_is_refused_beforehand(monkeypatch):
    monkeypatch.setattr(memory_budget, "available", lambda: 10**9)
    model = mk.ComputedMDP(2 * 10**9, 100, wide, discount=0.5)
    with pytest.raises(mk.ModelError, match=r"needs about 84.0 GB of memory, and 1.0 GB is av"):
        mk.solve(model)
    with pytest.raises(mk.ModelError, match=r"8e\+11 transitions needs about .* TB.*mmap=True"):
        model.stored()
    with pytest.raises(mk.ModelError, match=r"GB of memory.*keep='first'"):
        mk.solve_horizon(model, 3)
    columns = np.arange(10**5)[:, None], 0, np.arange(10**5), 1e-5, 0.0
    with pytest.raises(mk.ModelError, match=r"10,000,000,000 outcomes needs .*ModelWriter"):
        mk.MDP.from_outcomes(range(10**5), ["go"], columns, discount=0.5)


@pytest.mark.parametrize("gaps", [False, True])
def test_the_average_and_the_questions_match_the_stored_model(any_size, gaps):
    tables = random_tables(gaps=gaps)
    model, twin = computed(tables), stored(tables)
    best, truth = mk.solve_average(model), mk.solve_average(twin)
    assert_agree(best, truth)
    assert best.biases == pytest.approx(truth.biases, abs=1e-6)
    assert best.bias_error_bound < 1e-6 and best.q(3) == pytest.approx(truth.q(3), abs=1e-6)
    assert best.optimal_actions(3) == truth.optimal_actions(3)
    for policy, same in (best.policy, truth.policy), map(mk.Policy.uniform, (model, twin)):
        for question in mk.evaluate_average, mk.expected_steps, mk.policy_loss:
            answer, expected = question(model, policy), question(twin, same)
            assert answer.values == pytest.approx(expected.values, abs=1e-6)
            assert answer.q(3) == pytest.approx(expected.q(3), abs=1e-6)
        for question in mk.ending_chances, mk.long_run_distribution:
            assert dict(question(model, policy)) == pytest.approx(dict(question(twin, same)))


def queue(length, speed):
    served = 0.2 + 0.2 * speed
    yield min(length + 1, 4999), 0.3, -length / 100 - speed
    yield max(length - 1, 0), served, -length / 100 - speed
    yield length, 0.7 - served, -length / 100 - speed


def test_slow_mixing_needs_only_a_policys_rows(monkeypatch):
    as_if_huge(monkeypatch, block=2**14)
    twin = (model := mk.ComputedMDP(5000, 3, queue, discount=0.99999)).stored()
    monkeypatch.setattr(mk.ComputedMDP, "_store", None)
    vars(model)["if_small"] = None
    solution = mk.solve(model)
    assert_agree(solution, mk.solve(twin))
    assert solution.route.work["policy sweeps"] < 200 and solution.route.work["Krylov steps"]
    assert_agree(mk.solve_average(model), mk.solve_average(twin))
