import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mdpkit as mk
from tests.support.learning import random_mdp, ring

P = mk.problems


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make", [P.gambler, P.mystery_grid, P.mountain_car, P.tiger, P.bandit, lambda: ring(states=6)]
)
def test_every_kind_of_model_passes_gymnasiums_check(make):
    check_env(mk.to_gymnasium(make()).unwrapped)


def test_the_environment_pays_what_the_model_says_with_costs_negated():
    mdp = random_mdp(2, minimize=True, start=1, terminal={"end": 3})
    env, best = mk.to_gymnasium(mdp), mk.solve(mdp)

    def act(seen):
        return env.actions.index(best.action(env.states[seen]))

    low, high = mk.play(env, act, episodes=2000, discount=mdp.discount).interval(0.999)
    assert low < -best.start_value < high
    assert dict(env.policy(act)) == dict(best.policy)
    again = mk.solve(mk.from_gymnasium(env, discount=mdp.discount))
    assert again.start_value == pytest.approx(-best.start_value)


def test_a_masked_action_stands_for_the_first_and_a_limit_cuts():
    env = mk.to_gymnasium(P.gambler(p=1.0), max_steps=1)
    _, info = env.reset(options={"state": 2})
    assert np.flatnonzero(info["action_mask"]).tolist() == [0, 1]
    assert env.step(40)[:4] == (3, 0, False, True)
    assert env.unwrapped.policy(lambda seen: 40).action(2) == 1
    with pytest.raises(mk.ModelError, match="from 0 to 49"):
        env.step("north")
    with pytest.raises(mk.ModelError, match="spaces beforehand"):
        mk.to_gymnasium(ring())


class Timid:
    def __init__(self, task, rng):
        self.task = task

    def act(self, state):
        return self.task.actions(state)[0]

    greedy = act

    def observe(self, step):
        pass


@pytest.mark.parametrize(
    "mdp",
    [P.gambler().replace(start=50), random_mdp(2, minimize=True, start=1, terminal={"end": 3})],
    ids=["masks", "costs"],
)
def test_a_study_takes_the_discount_and_the_truth_from_the_environment(mdp):
    env = mk.to_gymnasium(mdp, max_steps=50)
    loss = mk.compare(env, {"mine": Timid}, steps=50, seeds=1).columns["loss"][0, 0, -1]
    expected = mk.policy_loss(mdp, env.unwrapped.policy(lambda seen: 0)).start_value
    assert loss == pytest.approx(expected) and expected > 0


def test_durations_are_refused_and_not_passed_over():
    rows = [(0, "wait", 0, 1, 1)]
    plain, timed = (mk.MDP.from_rows(rows, discount=0.9, start=0, durations=x) for x in (None, [5]))
    for call in (mk.to_gymnasium, mk.rtdp, lambda x: mk.compare(plain, Timid, steps=5, model=x)):
        with pytest.raises(mk.ModelError, match="durations"):
            call(timed)
