import numpy as np
import pytest

import mdpkit as mk
from tests.support.saved_runs import TAXI

gym = pytest.importorskip("gymnasium")
spaces = gym.spaces


class Booth(gym.Env):
    """Two rooms in a row. In each, the action that pays most is masked, and must not be taken."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(3)
    masks = ((0, 1, 1), (1, 0, 1), (1, 1, 1))
    pays = ((9, -2, -1), (-3, 9, -5))
    initial_state_distrib = (1, 0, 0)

    def __init__(self):
        self.P = {
            room: {a: [(1.0, room + 1, pay, room == 1)] for a, pay in enumerate(pays)}
            for room, pays in enumerate(self.pays)
        } | {2: {}}

    def seen(self):
        return self.room

    def info(self):
        return {"action_mask": np.array(self.masks[self.room], np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = 0
        return self.seen(), self.info()

    def step(self, action):
        assert self.masks[self.room][action]
        reward, self.room = self.pays[self.room][action], self.room + 1
        return self.seen(), reward, self.room == 2, False, self.info()


class RealBooth(Booth):
    observation_space = spaces.Box(0, 2, (1,))

    def seen(self):
        return np.array([self.room], np.float32)


EXPLORING = {"explore": mk.EpsilonGreedy(0.5)}


@pytest.mark.parametrize(
    "learner",
    [mk.QLearning(**EXPLORING), mk.DynaQPlus(bonus=0, **EXPLORING), mk.PrioritizedSweeping()],
    ids=str,
)
def test_a_masked_action_is_neither_taken_nor_maximised_over(learner):
    run = mk.learn(Booth(), learner, episodes=1500, discount=0.5)
    assert run.q(0) == pytest.approx({1: -3.5, 2: -2.5}, abs=1e-3)
    assert run.q(1) == pytest.approx({0: -3, 2: -5}, abs=1e-3)
    assert run.values[:2] == pytest.approx([-2.5, -3], abs=1e-3)
    assert (run.policy[0], run.policy[1], sum(run.visits(1).values())) == (2, 0, 1500)
    assert all(Booth.pays[step.state][step.action] == step.reward for step in run.trajectory)


def test_masks_hold_with_features_of_real_observations():
    learner = mk.QLearning(features=mk.Tiles(1, 3), **EXPLORING)
    run = mk.learn(RealBooth(), learner, episodes=1500, discount=0.5)
    assert [run.q([0])[a] for a in (1, 2)] == pytest.approx([-3.5, -2.5])
    assert mk.simulate(RealBooth(), run, episodes=2, discount=1).mean == -4
    assert mk.play(RealBooth(), run.policy, episodes=2).mean == -4


def test_the_default_policy_is_uniform_over_what_the_mask_allows():
    low, high = mk.simulate(Booth(), episodes=2000, discount=1).interval(0.9999)
    assert low < -1.5 - 4 < high
    run = mk.learn(Booth(), mk.TD(step_size=mk.ByVisits()), episodes=3000, discount=1)
    assert run.value(0) == pytest.approx(-5.5, abs=0.1)


def test_a_policy_that_takes_a_masked_action_is_refused():
    for follow in (mk.play, mk.simulate):
        with pytest.raises(mk.ModelError, match="action 1 is not available in state 1"):
            follow(Booth(), lambda state: 1, discount=1)


def test_a_run_keeps_to_the_mask_in_states_that_it_never_met():
    env = gym.make(TAXI)
    played = mk.play(env, mk.learn(env, steps=1, discount=0.9), episodes=5)
    assert all(env.unwrapped.action_mask(step.state)[step.action] for step in played.trajectory)


def test_a_model_lacks_the_masked_actions():
    booth = mk.from_gymnasium(Booth(), discount=0.5)
    assert (booth.actions(0), booth.actions(1)) == ([1, 2], [0, 2])
    taxi, core = mk.from_gymnasium(TAXI, discount=1), gym.make(TAXI).unwrapped
    assert all(taxi.actions(s) == np.flatnonzero(core.action_mask(s)).tolist() for s in range(500))
    study = mk.compare(Booth(), mk.QLearning(**EXPLORING), episodes=500, seeds=1, discount=0.5)
    assert study.summary("loss")["mean"].item() == 0


class Moody(Booth):
    def info(self):
        return {"action_mask": np.array([0, self.np_random.integers(2), 1], np.int8)}


class Garbled(Booth):
    def info(self):
        return {"action_mask": [1, 0]}


@pytest.mark.parametrize(
    ("env", "message"), [(Moody, "two different action masks"), (Garbled, "does not fit")]
)
def test_a_mask_that_a_table_cannot_follow_is_refused(env, message):
    env.masks = np.ones((3, 3))
    with pytest.raises(mk.ModelError, match=message):
        mk.learn(env(), episodes=50, discount=1)
    with pytest.raises(mk.ModelError, match=message):
        mk.from_gymnasium(env(), discount=1)


class Levers(gym.Env):
    """Pays the sum of an action, which must be a member of the space."""

    observation_space = spaces.Discrete(1)

    def __init__(self, action_space, mask=None):
        self.action_space, self.mask = action_space, mask

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": self.mask}

    def step(self, action):
        sample = self.action_space.sample()
        assert action in self.action_space
        assert type(action) is type(sample)
        parts = action.values() if isinstance(action, dict) else action
        return 0, float(sum(np.sum(part) for part in parts)), True, False, {}


@pytest.mark.parametrize(
    ("space", "mask", "best"),
    [
        (spaces.MultiDiscrete([2, 2]), None, 2),
        (spaces.MultiDiscrete([2, 3]), (np.int8([1, 0]), np.int8([1, 1, 0])), 1),
        (spaces.MultiBinary(3), np.int8([0, 2, 1]), 2),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]), None, 3),
        (spaces.Dict(b=spaces.Discrete(3), a=spaces.Discrete(2)), None, 3),
        (spaces.Box(-1, 1, (2,), int), None, 2),
    ],
    ids=str,
)
def test_actions_have_the_type_of_their_space(space, mask, best):
    env = Levers(space, mask)
    run = mk.learn(env, mk.QLearning(**EXPLORING), steps=1500, discount=0.9)
    assert mk.play(env, run, episodes=3).mean == best
    assert mk.simulate(env, run, episodes=3, discount=1).mean == best


def test_play_takes_real_actions_and_passes_observations_as_they_come():
    def push(observation):
        assert observation.dtype == np.float32
        return [-0.5 * observation[2]]

    env, total = gym.make("Pendulum-v1"), 0.0
    observation, _ = env.reset(seed=3)
    for _ in range(200):
        observation, reward, *_ = env.step(np.array(push(observation), np.float32))
        total += reward
    assert mk.play(env, push, episodes=1, seed=3).totals.tolist() == [pytest.approx(total)]


def test_a_function_is_asked_at_every_step():
    answers = iter([(0, 0), (1, 1), (0, 1)])
    env = Levers(spaces.MultiDiscrete([2, 2]))
    assert mk.play(env, lambda state: next(answers), episodes=3).totals.tolist() == [0, 2, 1]


class KeyedBooth(Booth):
    observation_space = spaces.Dict(room=spaces.Discrete(3), lamp=spaces.MultiBinary(1))

    def seen(self):
        return {"room": self.room, "lamp": np.ones(1, np.int8)}


class BoardBooth(Booth):
    observation_space = spaces.Box(0, 2, (2, 2), np.int8)

    def seen(self):
        return np.diag([self.room, 1]).astype(np.int8)


class WideBooth(BoardBooth):
    observation_space = spaces.Box(0, 100, (2, 2), np.int8)


@pytest.mark.parametrize("make", [KeyedBooth, BoardBooth, WideBooth])
def test_discrete_dicts_and_whole_boxes_are_tables(make, tmp_path):
    learner = mk.QLearning(**EXPLORING)
    mk.learn(make(), learner, steps=3000, discount=0.5, pause_at=101).save(tmp_path / "run.npz")
    run = mk.load_run(tmp_path / "run.npz", make()).resume()
    assert run.q(make().reset()[0]) == pytest.approx({1: -3.5, 2: -2.5})
    assert mk.play(make(), run, episodes=2).mean == -4


def test_a_function_reads_a_dict_by_its_keys_wherever_it_is_followed():
    def policy(state):
        return 2 - 2 * state["room"]

    assert mk.play(KeyedBooth(), policy, episodes=1).mean == -4
    assert mk.simulate(KeyedBooth(), policy, episodes=1, discount=1).mean == -4
    run = mk.learn(KeyedBooth(), mk.TD(policy, step_size=1), episodes=2, discount=1)
    assert run.value(KeyedBooth().reset()[0]) == -4
