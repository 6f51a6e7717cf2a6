"""The textbook's experiments, each shown with a confidence interval over seeds."""

import numpy as np

import mdpkit as mk
from mdpkit.results.intervals import mean_interval


def test_on_the_cliff_q_learning_walks_the_edge_and_sarsa_earns_more():
    cliff = mk.problems.cliff()
    learners = {"q": mk.QLearning(step_size=0.5), "sarsa": mk.Sarsa(step_size=0.5)}
    study = mk.compare(cliff, learners, episodes=500, seeds=30, record_every=250)
    q, sarsa = study.summary("episode_reward").itertuples()
    assert -56 < q.low < q.high < -44
    assert -31 < sarsa.low < sarsa.high < -22
    assert study.difference("sarsa", "q", "episode_reward").low > 15
    assert study.summary("loss")["mean"][0] == 0
    safe = mk.learn(cliff, mk.Sarsa(step_size=0.1), episodes=2000)
    assert 13 < mk.simulate(cliff, safe, episodes=1, max_steps=99).lengths[0] <= 17


def test_double_q_learning_removes_the_maximisation_bias():
    def share_of_left(learner):
        runs = (mk.learn(bets, learner, episodes=100, seed=seed) for seed in range(100))
        return mean_interval([run.visits("A")["left"] / 100 for run in runs])

    bets = mk.problems.maximization_bias()
    assert share_of_left(mk.QLearning())[1] > 0.55
    assert share_of_left(mk.DoubleQLearning())[2] < 0.45


def test_on_the_random_walk_a_middling_trace_beats_both_ends():
    def errors(decay):
        grid = mk.vary(mk.TD(trace_decay=decay), step_size=[0.02, 0.05, 0.1, 0.2, 0.4, 0.8])
        usable = grid if decay == 0 else grid[:5] if decay < 1 else grid[:2]
        study = mk.compare(mk.problems.random_walk(), usable, episodes=10, seeds=30)
        by_seed = study.columns["value_error"].mean(2)
        return by_seed[by_seed.mean(1).argmin()]

    middling = errors(0.7)
    assert mean_interval(errors(0) - middling)[1] > 0
    assert mean_interval(errors(1) - middling)[1] > 0


def test_planning_shortens_the_maze():
    grid = mk.vary(mk.DynaQ(), planning_steps=[0, 5, 50])
    study = mk.compare(mk.problems.dyna_maze(), grid, episodes=5, seeds=30, model=False)
    none, few, many = study.summary("episode_length").itertuples()
    assert 14 <= many.low < many.high < 20
    assert many.mean < few.mean <= few.high < none.low


def test_dyna_plus_finds_a_shortcut_that_opens_later():
    def earnings(learner, seed):
        def step(state, action, rng):
            place, time = state
            if action == "door":
                return (0, time + 1), float(place == 1 and time > 1000), False
            return ((place + 1) % 6, time + 1), float(place == 5), False

        options = {"discount": 0.9, "observe": lambda state: state[0]}
        env = mk.Simulator(lambda rng: (0, 0), step, ["on", "door"], **options)
        return mk.learn(env, learner, steps=2000, seed=seed, record_every=500).average_reward

    greedy = {"explore": mk.EpsilonGreedy(0), "step_size": 0.5, "forgets": True}
    plain, plus = mk.DynaQ(**greedy), mk.DynaQPlus(bonus=0.01, **greedy)
    assert mean_interval([earnings(plus, s) - earnings(plain, s) for s in range(8)])[1] > 0.2


def test_sweeping_for_4000_steps_loses_less_than_the_labs_20000():
    lab = mk.QLearning(step_size=0.1, explore=mk.EpsilonGreedy(mk.Linear(0.2, 0.0)), initial=0.1)

    def loss(env, learner, steps):
        best = mk.solve(env.reveal()).values
        policy = mk.learn(env, learner, steps=steps).policy
        return np.mean(best - mk.evaluate(env.reveal(), policy).values)

    grids = [mk.problems.mystery_grid(seed) for seed in range(900, 930)]
    gaps = [loss(env, lab, 20_000) - loss(env, mk.PrioritizedSweeping(), 4000) for env in grids]
    assert mean_interval(gaps)[1] > 0


def test_mystery_grids_differ_and_have_the_promised_shape():
    models = [mk.problems.mystery_grid(seed).reveal() for seed in range(5)]
    assert len({model.rows.rewards.tobytes() for model in models}) == 5
    for model in models:
        values = mk.solve(model).values
        assert list(model.states) == list(range(1, 26))
        assert -7 < values.min() < -3
        assert 13 < values.max() < 17
        cells = np.divmod(
            [model.rows.pair_states()[model.rows.outcome_pairs()], model.rows.successors], 5
        )
        assert np.abs(np.diff(cells, axis=1)).sum(0).max() >= 4
