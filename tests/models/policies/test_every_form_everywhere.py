"""Every form of policy, given to everything that takes one."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import mdpkit as mk

#: From state 0 to 1 to the end. Action 1 and then action 0 earn 2 + 30; no other way does.
PAYS = ((1, 2), (30, 10))
ROWS = [(s, a, s + 1, 1, PAYS[s][a]) for s in (0, 1) for a in (0, 1)]
MODEL = mk.MDP.from_rows(ROWS, discount=1, start=0)
MATRIX = [[0.0, 1.0], [1.0, 0.0], [0.0, 0.0]]


def outcomes(state, action):
    if state < 2:
        yield state + 1, 1.0, PAYS[state][action]


COMPUTED = mk.ComputedMDP(3, 2, outcomes, discount=1)
SIMULATOR = mk.Simulator(
    lambda rng: 0, lambda s, a, rng: (s + 1, PAYS[s][a], s == 1), 2, states=3, discount=1
)


class Env(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state += 1
        return self.state, PAYS[self.state - 1][action], self.state == 2, False, {}


def learned(env):
    return mk.learn(env, mk.QLearning(step_size=1, initial=99), episodes=20, discount=1)


FORMS = {
    "mapping": lambda: {1: 0, 0: 1},
    "mixtures": lambda: {0: {0: 0, 1: 1}, 1: pd.Series({1: 0.0, 0: 1.0})},
    "function": lambda: lambda state: 1 - state,
    "list": lambda: [1, 0, None],
    "array": lambda: np.array([1, 0, 0]),
    "matrix": lambda: np.array(MATRIX),
    "nested lists": lambda: MATRIX,
    "sparse matrix": lambda: csr_array(MATRIX),
    "series": lambda: pd.Series({1: 0, 0: 1}),
    "frame": lambda: pd.DataFrame({"action": [0, 1], "state": [1, 0]}),
    "indexed frame": lambda: pd.DataFrame({"action": [0, 1]}, index=[1, 0]),
    "frame of pairs": lambda: pd.DataFrame({"state": [1, 0], "action": [0, 1], "probability": 1}),
    "wide frame": lambda: pd.DataFrame(MATRIX).iloc[[1, 0], [1, 0]].iloc[::-1],
    "policy": lambda: mk.Policy(MODEL, [1, 0, None]),
    "computed policy": lambda: mk.Policy.of(COMPUTED, [1, 0, None]),
    "solution": lambda: mk.solve(MODEL),
    "frame of a solution": lambda: mk.solve(MODEL).to_frame(),
    "run": lambda: learned(MODEL),
    "run in a simulator": lambda: learned(SIMULATOR),
    "policy of a run": lambda: learned(SIMULATOR).policy,
    "fit": lambda: mk.lspi([(s, a, r, t, t == 2) for s, a, t, _, r in ROWS], discount=1),
}


def predicted(env):
    return lambda x: mk.learn(env, mk.TD(x, step_size=1), episodes=2, discount=1).value(0)


CONSUMERS = {
    "evaluate": lambda x: mk.evaluate(MODEL, x).value(0),
    "evaluate a computed model": lambda x: mk.evaluate(COMPUTED, x).value(0),
    "simulate a model": lambda x: mk.simulate(MODEL, x, episodes=3).mean,
    "simulate a simulator": lambda x: mk.simulate(SIMULATOR, x, episodes=3).mean,
    "simulate Gymnasium": lambda x: mk.simulate(Env(), x, episodes=3, discount=1).mean,
    "play": lambda x: mk.play(Env(), x, episodes=3).mean,
    "predict in a model": predicted(MODEL),
    "predict in a simulator": predicted(SIMULATOR),
    "predict in Gymnasium": predicted(Env()),
}
everywhere = pytest.mark.parametrize("worth", CONSUMERS.values(), ids=CONSUMERS)


@everywhere
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_policy_means_the_same_everywhere(form, worth):
    assert worth(form()) == pytest.approx(32)


@everywhere
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: 1}, "no action for state 1"),
        ({0: 7, 1: 0}, "action 7"),
        ({0: {0: 0.5, 1: 0.4}, 1: 0}, "state 0 sum to 0.9"),
        ({0: {0: 1.5, 1: -0.5}, 1: 0}, "In state 0, the policy's probabilities"),
        (np.ones((3, 3)) / 3, r"must have shape \(3, 2\)"),
        ([1, 0], "sequence of 3 actions"),
        ("greedy", "must be a result"),
        (pd.Series([1, 0, 1], [0, 1, 0]), "lists state 0 twice"),
        (pd.DataFrame({"left": [0, 1], "up": [1, 0]}, index=[0, 1]), "'left'"),
    ],
)
def test_a_bad_policy_is_refused_everywhere(policy, message, worth):
    with pytest.raises(mk.ModelError, match=message):
        worth(policy)


def test_a_plan_acts_by_the_step_in_gymnasium_and_stops_at_its_horizon():
    for follow in (mk.play, mk.simulate):
        result = follow(Env(), mk.solve_horizon(MODEL, 1), episodes=2, discount=1)
        assert (result.totals.tolist(), result.cut.tolist()) == ([2, 2], [True, True])
