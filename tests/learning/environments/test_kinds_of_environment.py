from collections import Counter

import gymnasium
import numba
import numpy as np
import pytest
from scipy.stats import chisquare

import mdpkit as mk
from tests.support.learning import assert_same_run, random_mdp, random_policy, ring


@pytest.mark.parametrize("others", [0, 3000], ids=["padded rows", "ragged rows"])
def test_a_model_is_sampled_with_its_probabilities_and_rewards(others):
    chances = [0.5, 0.001, 0.2, 0.099, 0.2]
    rows = [("s", "go", f"end {k % 4}", p, k) for k, p in enumerate(chances)]
    rows += [(k, "go", "s", 1, 0) for k in range(others)]
    mdp = mk.MDP.from_rows(rows, discount=1, start="s", terminal=[f"end {k}" for k in range(4)])
    result = mk.simulate(mdp, episodes=200_000)
    assert chisquare(np.bincount(result.returns.astype(int)), np.multiply(chances, 2e5))[1] > 1e-3
    assert all(step.next_state == f"end {step.reward % 4:.0f}" for step in result.trajectory)


def test_simulation_agrees_with_evaluation():
    start = {0: 0.5, 1: 0.2, "end": 0.3}
    mdp = random_mdp(1, minimize=True, terminal={"end": 4.0}, start=start)
    policy = random_policy(mdp, 0)
    low, high = mk.simulate(mdp, policy, episodes=200_000).interval(0.999)
    assert low < mk.evaluate(mdp, policy).start_value < high < low + 0.05


def test_without_a_start_episodes_begin_anywhere_that_is_not_terminal():
    steps = mk.simulate(
        random_mdp(1), episodes=4000, max_steps=1, trajectory_length=4000
    ).trajectory
    counts = Counter(step.state for step in steps)
    assert sorted(counts) == [0, 1, 2, 3]
    assert chisquare(list(counts.values()))[1] > 1e-3


@pytest.mark.parametrize("options", [{}, {"states": 6}, {"states": [5, 3, 1, 0, 2, 4]}])
def test_a_compiled_simulator_gives_the_bits_of_the_plain_one(options):
    plain, compiled = ring(**options), ring(COMPILED.get, **options)
    assert_same_run(*(mk.learn(env, steps=2000, seed=1) for env in (plain, compiled)))


COMPILED = {function: numba.njit(function) for function in (ring().reset, ring().step)}


@numba.njit
def reset_pair(rng, limits):
    return 0, 0


@numba.njit
def step_pair(state, action, rng, limits):
    if state[0] == limits[1]:
        raise OverflowError("too far")
    return (state[0] + 1, state[1] + 0.5 * action), 1.0 * action, state[0] + 1 == limits[0]


def pairs(*limits):
    options = {"discount": 1, "numbered": True, "data": np.array(limits)}
    return mk.Simulator(reset_pair, step_pair, ["rest", "climb"], **options)


def test_compiled_states_may_be_tuples_that_start_as_whole_numbers():
    run = mk.learn(pairs(40, -1), mk.QLearning(explore=mk.EpsilonGreedy(1)), episodes=300)
    assert len(run.states) == len(set(run.states)) > 300
    for (x, y), action, _, following, *_ in run.trajectory:
        assert following == (x + 1, y + 0.5 * (action == "climb"))


def test_compiled_states_may_be_arrays_and_their_run_resumes(tmp_path):
    @numba.njit
    def step(state, action, rng):
        following = np.array([(state[0] + action) % 4, (state[-1] + 1) % 3], np.int32)
        return following, rng.random(), False

    env = mk.Simulator(numba.njit(lambda rng: np.zeros(2, np.int32)), step, 2, discount=0.9)
    whole = mk.learn(env, steps=600)
    assert sorted(whole.states) == list(np.ndindex(4, 3))
    mk.learn(env, steps=600, pause_at=7).save(tmp_path / "run.npz")
    assert_same_run(mk.load_run(tmp_path / "run.npz", env).resume(), whole)


def test_a_simulators_exception_comes_through_unchanged():
    error = ZeroDivisionError("mine")

    def step(state, action, rng):
        raise error

    with pytest.raises(ZeroDivisionError) as caught:
        mk.learn(mk.Simulator(lambda rng: 0, step, 2, discount=0.9), steps=5)
    assert caught.value is error
    with pytest.raises(OverflowError, match="too far"):
        mk.learn(pairs(40, 5), steps=100)


def nim():
    """Take one to three of 100 sticks; only emptying the pile pays. States are text."""

    def step(pile, take, rng):
        assert 1 <= take <= len(pile)
        return pile[take:], -1.0, False

    return mk.Simulator(
        lambda rng: "|" * 100, step, lambda p: range(1, min(len(p), 3) + 1), discount=1
    )


@pytest.mark.parametrize(
    "learner",
    [
        mk.QLearning(step_size=1, initial=-1),
        mk.DoubleQLearning(step_size=1, explore=mk.EpsilonGreedy(1), initial=lambda p: -len(p)),
        mk.QLearning(step_size=0.5, trace_decay=0.5),
        mk.PrioritizedSweeping(),
    ],
    ids=str,
)
def test_tables_grow_with_the_states_and_unavailable_actions_play_no_part(learner):
    run = mk.learn(nim(), learner, episodes=1500, record_every=1)
    assert run.value("|" * 100) == pytest.approx(-34, abs=0.01)
    assert run.q("|") == pytest.approx({1: -1})
    assert run.action("") is None
    assert run.snapshots[0].values.shape == run.values.shape == (101,)


def test_listed_states_that_were_never_visited_are_covered():
    run = mk.learn(ring(states=8), mk.QLearning(initial=0.25), steps=50)
    assert list(run.policy) == list(range(8))
    assert run.q(7) == {-1: 0.25, 1: 0.25}


class OneStep(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(2, start=5)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def __init__(self, ends):
        self.ends = ends

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 5, {}

    def step(self, action):
        assert action in (-1, 0)
        return np.int64(5), np.float32(1), np.bool_(self.ends), not self.ends, {}


def test_ending_stops_bootstrapping_and_being_cut_short_does_not():
    for ends, value in [(True, 1), (False, 2)]:
        run = mk.learn(OneStep(ends), steps=2000, discount=0.5)
        assert (run.value(5), run.episode) == (pytest.approx(value), 2000)


@pytest.mark.parametrize(
    "learner", [mk.Sarsa(trace_decay=0.9), mk.NStepSarsa(), mk.MonteCarlo(), mk.DynaQ()], ids=str
)
def test_max_steps_does_not_stop_bootstrapping(learner):
    loop = mk.MDP.from_rows([(0, "stay", 0, 1, 1), (1, "go", 2, 1, 0)], discount=0.5, start=0)
    assert mk.learn(loop, learner, episodes=3000, max_steps=3).value(0) == pytest.approx(2, 0.01)


def test_frozen_lake_is_learned_and_scored_against_its_table():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    learner = mk.QLearning(step_size=1, initial=1)
    run = mk.learn(env, learner, steps=3000, discount=0.9)
    assert run.value(0) == pytest.approx(0.9**5)
    assert run.layout.cells.shape == (4, 4)
    assert mk.simulate(env, run, episodes=3, discount=1).mean == 1
    losses = mk.compare(env, learner, steps=3000, seeds=2, discount=0.9).curves("loss")["mean"]
    assert losses.iloc[0] > losses.iloc[-1] == 0


def test_blackjacks_tuples_are_states():
    env = gymnasium.make("Blackjack-v1")
    run = mk.learn(env, mk.QLearning(explore=mk.EpsilonGreedy(1)), episodes=4000, discount=1)
    assert len(run.policy) == 32 * 11 * 2
    assert (run.action((20, 10, 0)), run.action((6, 10, 0))) == (0, 1)


def test_a_hidden_model_can_be_stepped_by_hand():
    env, rng = mk.problems.mystery_grid(), np.random.default_rng(0)
    state = env.reset(rng)
    following, reward, ended = env.step(state, "north", rng)
    assert (following, reward) in [(t, r) for t, _, r in env.reveal().outcomes(state, "north")]
    assert not ended
