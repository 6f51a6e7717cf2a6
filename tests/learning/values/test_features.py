import gymnasium
import numba
import numpy as np
import pytest
from scipy.sparse import eye_array

import mdpkit as mk
from mdpkit.results.intervals import mean_interval
from tests.support.learning import random_mdp, ring

MDP = random_mdp(6)
CAR = mk.problems.mountain_car()
TILED = mk.Sarsa(features=mk.Tiles(), trace_decay=0.9)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (mk.QLearning, {}),
        (mk.Sarsa, {"trace_decay": 0.8}),
        (mk.ExpectedSarsa, {}),
        (mk.DoubleQLearning, {}),
        (mk.NStepSarsa, {"step_size": 0.1}),
        (mk.TD, {}),
        (mk.ActorCritic, {}),
    ],
)
def test_one_hot_features_reproduce_the_tabular_learner(kind, settings):
    table = mk.learn(MDP, kind(**settings), steps=3000)
    for features in (np.eye(5), eye_array(5), mk.Aggregation(4), lambda s: np.arange(4) == s):
        run = mk.learn(MDP, kind(features=features, **settings), steps=3000)
        assert run.values.tolist() == table.values.tolist()
        assert (run.trajectory, run.policy) == (table.trajectory, table.policy)


@pytest.mark.parametrize(
    "learner",
    [mk.NStepSarsa(n=3, step_size=0.1), mk.MonteCarlo(step_size=0.1, first_visit=False)],
    ids=str,
)
def test_one_hot_features_of_unlisted_states_do_too(learner):
    slow = mk.Simulator(
        lambda rng: 0,
        lambda s, a, r: ((s + a) % 6, s / 5, r.random() < 0.01),
        [-1, 1],
        discount=0.9,
    )
    table = mk.learn(slow, learner, steps=2000)
    linear = type(learner)(**vars(learner) | {"features": lambda state: np.eye(6)[state]})
    run = mk.learn(slow, linear, steps=2000)
    assert [run.q(state) for state in range(6)] == [table.q(state) for state in range(6)]


def visit_counts(walk):
    rows, n = walk.rows, len(walk.states)
    p = np.zeros((n, n))
    np.add.at(p, (rows.pair_states()[rows.outcome_pairs()], rows.successors), rows.probabilities)
    return p, np.linalg.solve(np.eye(n) - p.T, walk.start)


def test_lstd_reaches_the_closed_form_fixed_point_on_the_long_walk():
    walk = mk.problems.long_walk()
    p, visits = visit_counts(walk)
    x = np.pad(np.eye(10).repeat(100, 0), [(1, 1), (0, 0)])
    rewards = np.pad(walk.rows.rewards, 1)
    fixed_point = np.linalg.solve(x.T * visits @ (x - p @ x), x.T * visits @ rewards)
    run = mk.learn(walk, mk.LSTD(features=mk.Aggregation(10)), episodes=100_000, record_every=10**5)
    assert run.weights == pytest.approx(fixed_point, abs=0.008)
    assert np.abs(x @ fixed_point - mk.solve(walk).values).max() > 0.2


def baird_learner(kind, **settings):
    baird = mk.problems.baird()
    features = mk.Features(baird.features, normalize=False)
    given = {"behavior": baird.behavior, "features": features, "initial": baird.weights}
    return baird, kind(baird.target, **given, **settings)


def test_bairds_example_diverges_with_td():
    baird, td = baird_learner(mk.TD, step_size=0.01)
    weights = mk.expected_updates(baird, td, 1000)[-1]
    assert weights == pytest.approx([114.4337] * 6 + [6.85, 335.0012], abs=5e-5)
    with pytest.raises(mk.DivergenceError, match=r"At step [\d,]+, .* TDC or LSTD"):
        mk.learn(baird, td, steps=100_000)


def test_bairds_example_does_not_diverge_with_tdc():
    baird, tdc = baird_learner(mk.TDC, step_size=0.005, helper_step_size=0.05)
    assert np.abs(mk.expected_updates(baird, tdc, 1000)).max() < 11
    errors = [np.abs(x.values).max() for x in mk.learn(baird, tdc, steps=20_000_000).snapshots]
    assert errors[-1] < errors[0] / 4 < 1


def test_reinforce_finds_the_best_mixture_in_the_corridor():
    corridor = mk.problems.short_corridor()
    settings = {"step_size": mk.Linear(0.0003), "initial": np.array([[1.0, 0.0]])}
    learner = mk.Reinforce(features=mk.Aggregation(1), **settings)
    runs = [mk.learn(corridor, learner, episodes=100_000, seed=seed) for seed in range(8)]
    _, low, high = mean_interval([run.probabilities(1)["right"] for run in runs])
    assert [low, high] == pytest.approx([2 - 2**0.5] * 2, abs=0.015)
    assert mk.evaluate(corridor, runs[0].policy).start_value == pytest.approx(-11.656854, abs=0.05)


def test_reinforce_at_its_defaults_does_not_collapse_in_the_corridor():
    corridor, learner = mk.problems.short_corridor(), mk.Reinforce(features=mk.Aggregation(1))
    for seed in range(20):
        run = mk.learn(corridor, learner, steps=200_000, seed=seed)
        assert run.probabilities(1)["right"] == pytest.approx(2 - 2**0.5, abs=0.12)


def test_the_compiled_car_moves_as_gymnasiums_does():
    env, rng = gymnasium.make("MountainCar-v0").unwrapped, np.random.default_rng(0)
    for state in rng.uniform([-1.2, -0.07], [0.5, 0.07], (500, 2)):
        env.state, action = state, int(rng.integers(3))
        seen, reward, ended, *_ = env.step(action)
        assert CAR.step(tuple(state), action - 1, rng) == (
            pytest.approx(seen, abs=1e-6),
            reward,
            ended,
        )


def test_tiles_at_their_defaults_solve_the_mountain_car():
    run = mk.learn(CAR, TILED, steps=300_000, max_steps=200)
    played = mk.simulate(CAR, run, episodes=200, max_steps=200)
    assert played.lengths.mean() <= 120
    assert all(run.action(step.state) == step.action for step in played.trajectory[-100:])


def test_box_observations_are_accepted():
    env = gymnasium.make("CartPole-v1")
    tiles = mk.Tiles(ranges=[None, (-3, 3), None, (-3, 3)])
    run = mk.learn(env, mk.Sarsa(features=tiles, trace_decay=0.9), steps=10_000, discount=0.99)
    assert run.action(env.reset(seed=0)[0]) in (0, 1)
    assert mk.simulate(env, run, episodes=10, discount=1).mean > 60


def features_at(features, points, bounds):
    indices, x, size = features.encoder(points[0], np.array(bounds, float)).encode_all(points)
    dense = np.zeros((len(points), size))
    np.add.at(dense, (np.arange(len(points))[:, None], indices), x)
    return dense


def test_tiles_overlap_in_proportion_to_nearness():
    x = features_at(mk.Tiles(8, 4), (0.01 + np.arange(10)[:, None] / 32), [(0, 1)])
    assert (x @ x[0]).tolist() == [8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
    edges = features_at(mk.Tiles(), np.array([[1.0, 1], [7, 9]]), [(0, 1), (0, 1)])
    assert (edges[0] == edges[1]).all()


def test_large_tilings_are_hashed_evenly():
    points = np.random.default_rng(0).random((2000, 12))
    x = features_at(mk.Tiles(size=512), points, [(0, 1)] * 12)
    assert x.shape[1] == 512
    assert 0.7 < x.sum(0).min() / 250 < x.sum(0).max() / 250 < 1.3


def test_fourier_features_are_scaled_cosines():
    points = np.random.default_rng(0).random((5, 2))
    c = np.array([(i, j) for j in range(4) for i in range(4)])
    expected = np.cos(np.pi * points @ c.T) / np.maximum(np.linalg.norm(c, axis=1), 1) ** 0.5
    assert features_at(mk.Fourier(3), 2 * points, [(0, 2), (0, 2)]) == pytest.approx(expected)


def test_a_compiled_feature_function_gives_the_bits_of_the_plain_one():
    def features(state):
        return np.array([1.0, state[0], 10 * state[1]])

    learners = (mk.Sarsa(features=f, trace_decay=0.9) for f in (features, numba.njit(features)))
    plain, compiled = (mk.learn(CAR, learner, steps=500) for learner in learners)
    assert plain.weights.tolist() == compiled.weights.tolist()
    assert plain.q((-0.5, 0.01)) == compiled.q((-0.5, 0.01))


def test_features_start_from_a_number_or_an_earlier_run():
    still = {"features": mk.Tiles(), "trace_decay": 0.9, "step_size": 0}
    assert mk.learn(CAR, mk.Sarsa(initial=-40, **still), steps=1).value((0.3, 0)) == -40
    earlier = mk.learn(CAR, TILED, steps=500)
    assert (
        mk.learn(CAR, mk.Sarsa(initial=earlier, **still), steps=1).weights == earlier.weights
    ).all()


@pytest.mark.parametrize(
    ("env", "features", "message"),
    [
        (gymnasium.make("CartPole-v1"), mk.Tiles(), "Coordinates 1, 3 .* unbounded.*ranges="),
        (ring(), mk.Fourier(), "Coordinate 0 .* unbounded"),
        (CAR, mk.Tiles(ranges=[(0, 1)]), "1 ranges, and the states have 2 coordinates"),
        (CAR, mk.Features(lambda state: state, size=3), "must be 3 numbers, not 2"),
        (CAR, np.eye(3), "needs listed states"),
        (MDP, np.eye(3), "3 rows, and there are 5 states"),
        (MDP, lambda state: np.ones(2 + (state == 3)), "state 3 must be 2 numbers, not 3"),
        (MDP, lambda state: [np.nan], "must be finite"),
        (mk.problems.maximization_bias(), mk.Tiles(), "states that are numbers"),
    ],
)
def test_features_that_do_not_fit_are_refused_before_the_run(env, features, message):
    with pytest.raises(mk.ModelError, match=message) as caught:
        mk.learn(env, mk.Sarsa(features=features), steps=10**9, discount=0.9)
    assert "At step" not in str(caught.value)


def test_faults_in_observations_during_the_run_name_the_step():
    def counting(**options):
        step = lambda state, action, rng: (state + 1, 0.0, False)  # noqa: E731
        return mk.Simulator(lambda rng: 0.0, step, 3, discount=0.9, **options)

    with pytest.raises(mk.ModelError, match=r"At step 3, .* outside its bounds \[0.0, 2.0\]"):
        mk.learn(counting(bounds=[(0, 2)]), TILED, steps=10)
    learner = mk.Sarsa(features=lambda state: np.ones(2 + (state == 4)), trace_decay=0.9)
    with pytest.raises(mk.ModelError, match=r"At step 4, the features of state 4.0 must be 2"):
        mk.learn(counting(bounds=[(0, 20)]), learner, steps=10)
