import numpy as np
import pytest

import mdpkit as mk

gym = pytest.importorskip("gymnasium")
toy_text = pytest.importorskip("gymnasium.envs.toy_text")
TAXI = max(name for name in gym.registry if name.startswith("Taxi-"))
CLIFF = max(name for name in gym.registry if name.startswith("CliffWalking-"))


class Corridor(gym.Env):
    """States 5 to 7. State 7 is entered by walking, which goes on, and by jumping, which ends."""

    observation_space = gym.spaces.Discrete(3, start=5)
    action_space = gym.spaces.Discrete(2, start=1)
    initial_state_distrib = (1, 0, 0)

    def __init__(self, bias=0.5):
        self.bias = bias
        walk = {s: [(0.5, s, -1, False), (0.5, min(s + 1, 7), -1, False)] for s in (5, 6, 7)}
        self.P = {s: {1: walk[s], 2: [(1.0, 7, s, True)]} for s in (5, 6, 7)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 5
        return self.place, {}

    def step(self, action):
        outcome = self.P[self.place][action][-int(self.np_random.random() < self.bias)]
        _, self.place, reward, ended = outcome
        return self.place, reward, ended, False, {}


@pytest.mark.parametrize(
    ("name", "total", "discounted"),
    [("FrozenLake8x8-v1", 1, 0.414640), (TAXI, 7.93, 6.327464), (CLIFF, -13, -12.247898)],
)
def test_values_at_the_start(name, total, discounted):
    for discount, value in [(0.99, discounted), (1, total)]:
        mdp = mk.from_gymnasium(gym.make(name), discount=discount)
        assert mk.solve(mdp).start_value == pytest.approx(value, abs=1e-6)


def test_the_time_limit_is_kept_and_answered_by_a_horizon():
    env = gym.make("FrozenLake8x8-v1")
    mdp = mk.from_gymnasium(env, discount=1)
    plan = mk.solve_horizon(mdp, mdp.time_limit)
    assert plan.value(0) == pytest.approx(0.9132, abs=5e-5)
    assert "unlimited time" in repr(mk.solve(mdp))
    played = mk.play(env, plan, episodes=300)
    low, high = played.interval(0.9999)
    assert low < 0.9132 < high


def test_the_policy_for_unlimited_time_really_reaches_the_goal():
    env = gym.make("FrozenLake8x8-v1").unwrapped
    played = mk.play(env, mk.solve(mk.from_gymnasium(env, discount=1)), episodes=10)
    assert played.mean == 1
    assert not played.cut.any()


def test_a_state_entered_both_ways_gets_a_terminal_twin():
    mdp = mk.from_gymnasium(Corridor(), discount=0.9)
    assert (mdp.states, mdp.terminal_states, mdp.actions(7)) == ([5, 6, 7, 8], [8], [1, 2])
    assert (mdp.outcomes(6, 1)[1], mdp.outcomes(6, 2)) == ((7, 0.5, -1), [(8, 1, 6)])
    assert mdp.start.tolist() == [1, 0, 0, 0]
    assert mk.from_gymnasium(TAXI, discount=1).terminal_states == [500]


def test_grids_get_a_layout_that_matches_their_moves():
    for env in (gym.make("FrozenLake-v1", is_slippery=False), gym.make(CLIFF)):
        mdp = mk.from_gymnasium(env, discount=1)
        state = mdp.layout.cells[1, 2]
        for action, (down, right) in mdp.layout.moves.items():
            assert mdp.outcomes(state, action)[0][0] == mdp.layout.cells[1 + down, 2 + right]
    assert np.flatnonzero(mdp.layout.hazards).tolist() == list(range(37, 47))
    assert mdp.layout.marks == {36: "S", 47: "G"}


def test_wrappers_that_change_nothing_are_seen_through():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    env = gym.wrappers.TimeLimit(gym.Wrapper(env), 30)
    assert mk.from_gymnasium(env, discount=1).time_limit == 30


class ShapedLake(toy_text.FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 10 * reward, *rest


def broken(**entries):
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[2][1] = entries["outcomes"]
    return env


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("Blackjack-v1"), "Blackjack-v1 has no transition table"),
        (lambda: gym.make(TAXI, fickle_passenger=True), "fickle_passenger"),
        (lambda: gym.wrappers.ClipReward(gym.make(TAXI), -1, 1), "wrapper ClipReward"),
        (lambda: gym.wrappers.Autoreset(gym.make(TAXI)), "wrapper Autoreset"),
        (lambda: gym.make_vec("FrozenLake-v1", 2), "one Gymnasium environment"),
        (lambda: ShapedLake(map_name="8x8"), "gave state 63, reward 10"),
        (lambda: Corridor(bias=0.9), "does not follow its table: action 1 in state 5"),
        (lambda: broken(outcomes=[(0.5, 1, 0, False)]), r"P\[2\]\[1\].* sum to 0.5"),
        (lambda: broken(outcomes=[(1, 99, 0, False)]), r"P\[2\]\[1\].* 99 is out of range"),
        (lambda: broken(outcomes=[(1, 3)]), r"P\[2\]\[1\]: expected"),
        (lambda: "Nowhere-v0", "cannot make 'Nowhere-v0'"),
    ],
)
def test_a_table_that_is_missing_or_untrue_is_refused(make, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.from_gymnasium(make(), discount=0.9)


def test_checking_a_table_leaves_the_environment_alone():
    env = Corridor()
    env.reset(seed=3)
    env.place, before = 6, env.np_random.bit_generator.state
    mk.from_gymnasium(env, discount=0.9)
    assert (env.place, env.np_random.bit_generator.state) == (6, before)


def test_playback_of_a_stochastic_policy_is_seeded_and_agrees_with_the_model():
    mdp = mk.from_gymnasium(Corridor(), discount=0.5)
    policy = mk.Policy.uniform(mdp)
    played, again = (mk.play(Corridor(), policy, episodes=1000, seed=1) for _ in range(2))
    assert played.returns.tolist() == again.returns.tolist()
    low, high = played.interval(0.9999)
    assert low < mk.evaluate(mdp, policy).start_value < high


def test_a_policy_that_never_ends_is_cut_short_or_reported():
    played = mk.play(Corridor(), lambda state: 1, episodes=2, max_steps=7)
    assert (played.totals.tolist(), played.cut.tolist()) == ([-7, -7], [True, True])
    assert [step.cut for step in played.trajectory] == 2 * ([False] * 6 + [True])
    with pytest.raises(mk.ConvergenceError, match="max_steps"):
        mk.play(Corridor(), lambda state: 1)
    with pytest.raises(mk.ModelError, match="no action for state 5"):
        mk.play(Corridor(), {})
