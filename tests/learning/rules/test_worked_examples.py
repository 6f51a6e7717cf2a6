"""Each rule against the book's pseudocode, replayed here on the run's own steps, or hand sums."""

from collections import defaultdict

import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, random_policy

MDP = random_mdp(0)
ALPHA, GAMMA, LAMBDA, EPSILON = 0.3, MDP.discount, 0.7, 0.3
SETTINGS = {"step_size": ALPHA, "explore": mk.EpsilonGreedy(EPSILON)}
TARGET, BEHAVIOR = random_policy(MDP, 1), random_policy(MDP, 2)


def episodes_of(learner, count=25):
    run = mk.learn(MDP, learner, episodes=count, seed=3, trajectory_length=1000)
    assert 100 < run.step < 1000
    episodes = [[]]
    for step in run.trajectory:
        episodes[-1].append(step)
        episodes += [[]] * step.ended
    return run, episodes[:-1]


def assert_q(run, q, tolerance=1e-12):
    for state in range(4):
        expected = {action: q[state, action] for action in MDP.actions(state)}
        assert run.q(state) == pytest.approx(expected, abs=tolerance)


def best(q, state):
    return max((q[state, action] for action in MDP.actions(state)), default=0)


def soft(q, state):
    values = [q[state, action] for action in MDP.actions(state)] or [0]
    return (1 - EPSILON) * max(values) + EPSILON * np.mean(values)


def ratio(step):
    chances = (policy.probabilities(step.state)[step.action] for policy in (TARGET, BEHAVIOR))
    return next(chances) / next(chances)


@pytest.mark.parametrize(
    ("kind", "decay", "replacing"),
    [
        (mk.QLearning, 0, True),
        (mk.Sarsa, 0, True),
        (mk.ExpectedSarsa, 0, True),
        (mk.Sarsa, LAMBDA, True),
        (mk.Sarsa, LAMBDA, False),
        (mk.QLearning, LAMBDA, True),
    ],
)
def test_one_step_rules_and_their_traces(kind, decay, replacing):
    run, episodes = episodes_of(kind(trace_decay=decay, replacing=replacing, **SETTINGS))
    q = defaultdict(float)
    for steps in episodes:
        trace = defaultdict(float)
        for (s, a, r, t, *_), following in zip(steps, [*steps[1:], None], strict=True):
            if kind is mk.QLearning and q[s, a] < best(q, s):
                trace.clear()
            sampled = q[t, following.action] if following else 0
            ahead = {mk.QLearning: best(q, t), mk.Sarsa: sampled, mk.ExpectedSarsa: soft(q, t)}
            error = r + GAMMA * ahead[kind] - q[s, a]
            trace[s, a] = 1 if replacing else trace[s, a] + 1
            for pair in trace:
                q[pair] += ALPHA * error * trace[pair]
                trace[pair] *= GAMMA * decay
    assert_q(run, q, 1e-5 if decay else 1e-12)


@pytest.mark.parametrize("n", [1, 3, 4])
def test_n_step_sarsa(n):
    run, episodes = episodes_of(mk.NStepSarsa(n=n, **SETTINGS))
    q = defaultdict(float)
    for steps in episodes:
        for time, step in enumerate(steps):
            target = sum(GAMMA**k * x.reward for k, x in enumerate(steps[time : time + n]))
            if time + n < len(steps):
                target += GAMMA**n * q[steps[time + n][:2]]
            q[step[:2]] += ALPHA * (target - q[step[:2]])
    assert_q(run, q)


def return_of(steps):
    return sum(GAMMA**k * step.reward for k, step in enumerate(steps))


@pytest.mark.parametrize("first_visit", [True, False])
def test_monte_carlo_control_averages_returns(first_visit):
    run, episodes = episodes_of(mk.MonteCarlo(first_visit=first_visit, step_size=mk.ByVisits()))
    returns = defaultdict(list)
    for steps in episodes:
        for time, step in enumerate(steps):
            if not first_visit or step[:2] not in [earlier[:2] for earlier in steps[:time]]:
                returns[step[:2]].append(return_of(steps[time:]))
    assert_q(run, defaultdict(float, {pair: np.mean(g) for pair, g in returns.items()}))


@pytest.mark.parametrize("weighted", [True, False])
def test_importance_sampling(weighted):
    learner = mk.MonteCarloPrediction(TARGET, behavior=BEHAVIOR, weighted=weighted)
    run, episodes = episodes_of(learner)
    for state in range(4):
        visits = [(x, [step.state for step in x]) for x in episodes]
        tails = [steps[states.index(state) :] for steps, states in visits if state in states]
        weights = np.array([np.prod([*map(ratio, tail)]) for tail in tails])
        total = weights @ [*map(return_of, tails)]
        assert run.value(state) == pytest.approx(total / (sum(weights) if weighted else len(tails)))


@pytest.mark.parametrize("decay", [0, LAMBDA])
def test_off_policy_td(decay):
    run, episodes = episodes_of(mk.TD(TARGET, behavior=BEHAVIOR, step_size=0.1, trace_decay=decay))
    v = np.zeros(5)
    for steps in episodes:
        trace = np.zeros(5)
        for step in steps:
            trace = ratio(step) * (GAMMA * decay * trace + np.eye(5)[step.state])
            ahead = 0 if step.ended else v[step.next_state]
            v = v + 0.1 * (step.reward + GAMMA * ahead - v[step.state]) * trace
    assert run.values == pytest.approx(v, abs=1e-5)


X = np.random.default_rng(4).uniform(0, 1, (5, 3)) * [[1], [1], [1], [1], [0]]
FEATURES = mk.Features(X, normalize=False)


def vectors(step):
    return X[step.state], X[MDP.states.index(step.next_state)]


def test_true_online_td_equals_the_online_lambda_return_algorithm():
    learner = mk.TrueOnlineTD(TARGET, features=FEATURES, step_size=ALPHA, trace_decay=LAMBDA)
    run, episodes = episodes_of(learner)
    w = np.zeros(3)
    for steps in episodes:
        diagonal = [w]
        for horizon in range(1, len(steps) + 1):
            targets, later = [], None
            for k in reversed(range(horizon)):
                ahead = vectors(steps[k])[1] @ diagonal[k]
                mixed = ahead if later is None else (1 - LAMBDA) * ahead + LAMBDA * later
                targets.insert(0, later := steps[k].reward + GAMMA * mixed)
            w = diagonal[0]
            for step, target in zip(steps, targets, strict=False):
                w = w + ALPHA * (target - X[step.state] @ w) * X[step.state]
            diagonal.append(w)
    assert run.weights == pytest.approx(w, abs=1e-5)


def test_true_online_sarsa():
    run, episodes = episodes_of(mk.TrueOnlineSarsa(trace_decay=LAMBDA, **SETTINGS))
    w, one_hot = np.zeros(10), np.eye(10)
    for steps in episodes:
        z, old = np.zeros(10), 0
        xs = [*(one_hot[MDP.pair(*step[:2])] for step in steps), np.zeros(10)]
        for step, x, x_next in zip(steps, xs, xs[1:], strict=False):
            now, ahead = w @ x, w @ x_next
            z = GAMMA * LAMBDA * z + (1 - ALPHA * GAMMA * LAMBDA * z @ x) * x
            w = w + ALPHA * (step.reward + GAMMA * ahead - old) * z - ALPHA * (now - old) * x
            old = ahead
    assert run.q_values == pytest.approx(w, abs=1e-5)


def test_tdc():
    rates = {"step_size": 0.05, "helper_step_size": 0.2}
    run, episodes = episodes_of(mk.TDC(TARGET, behavior=BEHAVIOR, features=FEATURES, **rates))
    w, h = np.zeros((2, 3))
    for step in (step for steps in episodes for step in steps):
        x, x_next = vectors(step)
        error = step.reward + GAMMA * x_next @ w - x @ w
        w = w + 0.05 * ratio(step) * (error * x - GAMMA * x_next * (x @ h))
        h = h + 0.2 * ratio(step) * (error - h @ x) * x
    assert run.weights == pytest.approx(w)


def test_lstd_solves_the_sampled_system():
    run, episodes = episodes_of(mk.LSTD(TARGET, behavior=BEHAVIOR, features=X, trace_decay=LAMBDA))
    a, b = np.zeros((3, 3)), np.zeros(3)
    for steps in episodes:
        z = np.zeros(3)
        for step in steps:
            x, x_next = vectors(step)
            z = ratio(step) * (GAMMA * LAMBDA * z + x)
            a, b = a + np.outer(z, x - GAMMA * x_next), b + z * step.reward
    assert run.weights == pytest.approx(np.linalg.solve(a, b), rel=1e-4)


@pytest.mark.parametrize("kind", [mk.Reinforce, mk.ActorCritic])
def test_policy_gradients(kind):
    run, episodes = episodes_of(kind(step_size=0.05, critic_step_size=0.2, discounts_gradient=True))
    h, v = {s: np.zeros(len(MDP.actions(s))) for s in range(4)}, defaultdict(float)
    for steps in episodes:
        baseline = v.copy()
        for time, (s, a, r, t, *_) in enumerate(steps):
            target = return_of(steps[time:]) if kind is mk.Reinforce else r + GAMMA * v[t]
            advantage = target - (baseline if kind is mk.Reinforce else v)[s]
            v[s] += 0.2 * (target - v[s])
            slope = np.equal(MDP.actions(s), a) - np.exp(h[s]) / np.exp(h[s]).sum()
            h[s] += 0.05 * GAMMA**time * advantage * slope
    for s in range(4):
        assert [*run.probabilities(s).values()] == pytest.approx(np.exp(h[s]) / np.exp(h[s]).sum())
        assert run.value(s) == pytest.approx(v[s])


def test_differential_q_learning():
    mdp = random_mdp(0, ends=0)
    learner = mk.DifferentialQLearning(gain_share=0.5, **SETTINGS)
    run, q, gain = mk.learn(mdp, learner, steps=200, trajectory_length=200), defaultdict(float), 0
    for s, a, r, t, *_ in run.trajectory:
        error = r - gain + best(q, t) - q[s, a]
        q[s, a], gain = q[s, a] + ALPHA * error, gain + 0.5 * ALPHA * error
    assert_q(run, q)
    assert run.gain == pytest.approx(gain)


CHAIN = mk.MDP.from_rows([(1, "go", 2, 1, 0), (2, "go", 3, 1, 8)], discount=0.5, start=1)


def test_double_q_learning_values_one_table_with_the_other():
    # One table has Q(2) = 4 after an episode. Q(1) then moves only in the other: ½·½·4, halved.
    learner = mk.DoubleQLearning(step_size=0.5)
    outcomes = {mk.learn(CHAIN, learner, steps=3, seed=seed).value(1) for seed in range(20)}
    assert outcomes == {0, 0.5}


def test_dyna_replays_what_it_has_seen():
    learner = mk.DynaQ(step_size=0.5, planning_steps=2)
    assert mk.learn(CHAIN.replace(start=2), learner, steps=1).value(2) == 8 * (1 - 0.5**3)
    assert mk.learn(CHAIN, mk.DynaQ(planning_steps=999), steps=2).values == pytest.approx([4, 8, 0])


def test_dyna_plus_pays_the_root_of_the_wait():
    # Pair 1 was last tried two steps before the third, so it is imagined to pay 0.1·√2.
    rows = [(1, "go", 2, 1, 0), (2, "go", 3, 1, 0), (3, "go", 4, 1, 0)]
    chain = mk.MDP.from_rows(rows, discount=0.5, start=1)
    run = mk.learn(chain, mk.DynaQPlus(step_size=1, bonus=0.1, planning_steps=99), steps=3)
    assert run.values == pytest.approx([0.1 * 2**0.5 + 0.5 * 0.1, 0.1, 0, 0])


def test_prioritized_sweeping_solves_the_counted_model():
    run, episodes = episodes_of(mk.PrioritizedSweeping(planning_steps=1000, threshold=1e-13))
    counted = mk.solve(mk.estimate(run.trajectory, discount=GAMMA))
    assert len(episodes) == 25
    for state in range(4):
        assert run.q(state) == pytest.approx(counted.q(state), abs=1e-9)
