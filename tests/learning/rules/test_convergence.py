"""With decaying step sizes, each rule reaches its own fixed point as the planner computes it."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, random_policy

SEEDS = (11, 12, 13)
STEPS = 8_000_000
DECAY = {"step_size": mk.Linear(0.0005, 0)}
EXPLORE = {"explore": mk.EpsilonGreedy(0.4)}
TOLERANCE = 0.04


@pytest.mark.parametrize(
    "learner",
    [
        mk.QLearning(**DECAY, **EXPLORE),
        mk.QLearning(step_size=mk.ByVisits(power=0.8), explore=mk.Softmax(2.0)),
        mk.QLearning(trace_decay=0.6, **DECAY, **EXPLORE),
        mk.DoubleQLearning(**DECAY, **EXPLORE),
        mk.DynaQ(planning_steps=2, **DECAY, **EXPLORE),
        mk.DynaQPlus(planning_steps=2, forgets=False, bonus=mk.Linear(1e-3), **DECAY, **EXPLORE),
        mk.PrioritizedSweeping(planning_steps=2, **EXPLORE),
    ],
    ids=str,
)
def test_off_policy_control_finds_the_optimal_values(learner):
    for seed in SEEDS:
        run = mk.learn(
            mdp := random_mdp(seed),
            learner,
            steps=STEPS // (1 + 2 * learner.needs_table),
            seed=seed,
        )
        assert run.q_values == pytest.approx(mk.solve(mdp).q_values, abs=TOLERANCE)


@pytest.mark.parametrize(
    "learner",
    [
        mk.Sarsa(**DECAY, **EXPLORE),
        mk.ExpectedSarsa(**DECAY, **EXPLORE),
        mk.Sarsa(trace_decay=0.6, **DECAY, **EXPLORE),
        mk.TrueOnlineSarsa(trace_decay=0.6, **DECAY, **EXPLORE),
        mk.NStepSarsa(n=3, **DECAY, **EXPLORE),
        mk.MonteCarlo(step_size=mk.ByVisits(), **EXPLORE),
    ],
    ids=str,
)
def test_on_policy_control_finds_the_best_soft_values(learner):
    for seed in SEEDS:
        mdp = random_mdp(seed)
        soft = mk.evaluate(mdp, mk.policy_iteration(mdp, epsilon_soft=0.4).policy).q_values
        assert np.abs(soft - mk.solve(mdp).q_values).max() > 5 * TOLERANCE
        run = mk.learn(mdp, learner, steps=STEPS, seed=seed)
        assert run.q_values == pytest.approx(soft, abs=TOLERANCE)


@pytest.mark.parametrize("off_policy", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (mk.TD, DECAY),
        (mk.TD, {"trace_decay": 0.6, **DECAY}),
        (mk.MonteCarloPrediction, {}),
        (mk.TDC, {"step_size": mk.Linear(0.005), "helper_step_size": mk.Linear(0.01)}),
        (mk.LSTD, {}),
    ],
)
def test_prediction_finds_the_given_policys_values(kind, settings, off_policy):
    for seed in SEEDS:
        mdp = random_mdp(seed, ends=0.3)
        policy, behavior = random_policy(mdp, seed), mk.Policy.uniform(mdp) if off_policy else None
        features = np.eye(5) if kind in (mk.TDC, mk.LSTD) else None
        learner = kind(policy, behavior=behavior, features=features, **settings)
        run = mk.learn(mdp, learner, steps=STEPS, seed=seed)
        assert run.values == pytest.approx(mk.evaluate(mdp, policy).values, abs=TOLERANCE / 2)


def test_differential_q_learning_finds_the_gain_and_the_relative_values():
    for seed in SEEDS:
        mdp = random_mdp(seed, discount=1, ends=0)
        run = mk.learn(mdp, mk.DifferentialQLearning(**DECAY, **EXPLORE), steps=STEPS, seed=seed)
        best = mk.solve_average(mdp)
        assert run.gain == pytest.approx(best.gain(0), abs=0.01)
        biases = [best.bias(state) - best.bias(0) for state in mdp.states]
        assert run.values - run.values[0] == pytest.approx(biases, abs=TOLERANCE)


@pytest.mark.parametrize(
    "learner",
    [
        mk.Reinforce(step_size=0.002),
        mk.ActorCritic(step_size=0.01),
        mk.CrossEntropy(trials=300, population=20),
    ],
    ids=str,
)
def test_policy_search_comes_close_to_the_optimum(learner):
    for seed in SEEDS:
        run = mk.learn(mdp := random_mdp(seed), learner, steps=STEPS // 8, seed=seed)
        best, uniform = mk.solve(mdp).values, mk.evaluate(mdp, mk.Policy.uniform(mdp)).values
        assert (best - mk.evaluate(mdp, run.policy).values).mean() < 0.05 * (best - uniform).mean()


def test_costs_and_final_values_are_learned_in_the_users_terms():
    mdp = random_mdp(11, minimize=True, terminal={"end": 5.0})
    run, best = mk.learn(mdp, mk.QLearning(**DECAY, **EXPLORE), steps=STEPS), mk.solve(mdp)
    assert run.values == pytest.approx(best.values, abs=TOLERANCE)
    assert run.policy == best.policy
