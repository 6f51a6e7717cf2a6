"""Each verdict in examples/myths follows from its page's results."""

from importlib.util import find_spec

import numpy as np
import pytest

import mdpkit as mk
from tests.support import gallery

run_example = gallery.run


def ends(study, metric, at=None):
    """Return each learner's mean, low and high."""
    return study.summary(metric, at=at).set_index("learner")[["mean", "low", "high"]]


def test_learning_needs_no_temporal_differences(run_example):
    page = run_example("myths/a_only_td.py")
    loss = ends(page.study, "loss")
    assert loss.high.max() < 0.05 * page.random_loss
    assert loss.high["Q-learning"] < loss.low.drop("Q-learning").min()


def test_soft_policies_and_predictions_are_aims_too(run_example):
    page = run_example("myths/b_only_optimal.py")
    cost, exact = -ends(page.study, "episode_reward"), page.exact
    assert cost.low["SARSA"] < cost.high["Q-learning"] / 2
    assert -cost["mean"]["SARSA"] == pytest.approx(exact["best ε-soft"], rel=0.1)
    for name, samples in page.predicted.items():
        assert mk.mean_interval(samples)[1:] == pytest.approx([exact[name]] * 2, rel=0.05)
    q_losses, sarsa_losses = page.study.columns["loss"][..., -1]
    assert q_losses.max() < 1e-9 and sarsa_losses.min() > 1

    learned = mk.learn(page.cliff, page.learners["Q-learning"], episodes=3000).policy
    softened = mk.evaluate(page.cliff, learned.softened(page.epsilon)).start_value
    assert softened == pytest.approx(-cost["mean"]["Q-learning"], rel=0.05)
    ties = mk.solve(page.cliff).optimal_actions
    first, last = (mk.Policy(page.cliff, lambda s, k=k: ties(s)[k]) for k in (0, -1))
    worths = [mk.evaluate(page.cliff, x.softened(page.epsilon)).start_value for x in (first, last)]
    assert np.ptp(worths) > 1


def by_step_size(study, metric, at=None):
    """Return the mean, low and high, each with step sizes down and learners across."""
    frame = study.summary(metric, at=at).pivot(index="step_size", columns="learner")
    return frame["mean"], frame["low"], frame["high"]


def test_hints_help_at_first_and_must_be_unlearned(run_example):
    study, sensible = (
        run_example("myths/c_blank_slate.py").study,
        ["shaped by distance", "from a rough model"],
    )
    early, _, _ = by_step_size(study, "accumulated_reward", 2500)
    loss, low, high = by_step_size(study, "loss")
    assert (early[sensible].min(axis=1) > 2 * early["no hint"]).all()
    assert high[sensible].min().max() < loss["no hint"].min()
    assert (loss[sensible].min(axis=1) > loss["no hint"])[[0.03, 0.1]].all()
    assert (low["shaped the wrong way"] > 3 * high["no hint"]).all()


def test_a_model_helps_and_a_wrong_one_needs_small_steps(run_example):
    study = run_example("myths/d_model_free.py").study
    (_, _, early), (loss, low, high) = (by_step_size(study, "loss", t) for t in (10_000, 20_000))
    assert early["model of the chances"].min() < low["no model"].min()
    assert high["model without chance"].min() < loss["no model"].min()
    assert loss["no model"].idxmin() in (0.1, 0.3)
    assert (low["model without chance"] > high["no model"])[[0.1, 0.3]].all()


def test_tiles_beat_every_table_at_its_best(run_example):
    steps, _, _ = by_step_size(run_example("myths/e_tables.py").study, "episode_length")
    coarse, *_ = tables = [steps[f"table of {n} × {n} cells"].min() for n in (8, 16, 64)]
    assert steps["8 tilings of 8 × 8"].min() < 0.75 * min(tables) and coarse < 300


def test_structure_matters_and_size_does_not(run_example):
    page = run_example("myths/f_many_states.py")
    few, many = (
        {name: ends(study, "episode_length").iloc[0] for name, study in page.studies[size].items()}
        for size in (200, 2_000_000)
    )
    assert many["groups"].high < few["groups"].low + 0.5
    assert min(many["table"].low, many["groups, shuffled"].low) > 5 * many["groups"].high


def test_computing_stands_in_for_experience(run_example):
    page = run_example("myths/g_slow.py")
    plain = page.steps.pop("Q-learning")
    for steps in page.steps.values():
        assert mk.mean_interval(steps)[2] < mk.mean_interval(plain)[1] / 2
        assert min(steps.min(), plain.min()) > 10_000
    moves = mk.expected_steps(page.track, mk.solve(page.track).policy).start_value
    assert round(moves) == 9


def test_traces_cope_with_aliasing_and_memory_with_the_past(run_example):
    page = run_example("myths/h_not_markov.py")
    steps = ends(page.in_maze, "episode_length")
    assert len(page.dim_maze.observations) < len(page.maze.states)
    assert steps.high["traces"] < page.shortest + 4
    assert steps.low["one step"] > 5 * steps.high["traces"]
    guessing, knowing = (ends(study, "episode_reward") for study in page.in_corridor.values())
    np.testing.assert_allclose(guessing, (4 - 0.1) / 2, atol=0.1)
    assert knowing.low.min() > 0.95 * 4


@pytest.mark.skipif(find_spec("icu_sepsis") is None, reason="icu-sepsis is not installed")
def test_one_idea_serves_backgammon_and_sepsis(run_example):
    page = run_example("myths/i_one_success.py")
    untrained, _, trained = map(mk.mean_interval, page.wins.values())
    assert untrained[2] < 0.15 and trained[1] > 0.5
    assert ends(page.study, "loss").high.item() < page.clinicians_loss / 2


def test_the_features_decide_between_values_and_search(run_example):
    page = run_example("myths/j_policy_search.py")
    fine, coarse = ends(page.fine, "episode_length"), ends(page.coarse, "episode_length")
    searches = ["REINFORCE", "cross-entropy"]
    assert 1.5 * fine.high["SARSA"].min() < fine["mean"][searches].min()
    assert fine.high["actor-critic"].min() < fine["mean"]["SARSA"].min()
    assert coarse["mean"]["cross-entropy"].min() < 1.25 * fine["mean"]["SARSA"].min()
    assert coarse["mean"][["SARSA", "actor-critic"]].min() > 700


def test_only_off_policy_td_diverges(run_example):
    page = run_example("myths/k_divergence.py")
    early, late = ends(page.study, "value_error", 1000), ends(page.study, "value_error")
    assert late.low["TD, off-policy"] > 100 * page.first_error
    assert late.high.drop("TD, off-policy").max() < page.first_error / 2
    for errors in (early, late):
        np.testing.assert_allclose(errors.loc["TDC, off-policy"], 2, atol=0.1)


def test_beliefs_solve_the_tiger_and_memory_comes_near(run_example):
    page = run_example("myths/l_hidden_state.py")
    # SARSOP finds 19.37 too.
    assert page.plan.gap <= 0.001 and page.plan.lower == pytest.approx(19.37, abs=0.005)
    low, high = page.returns["planning on beliefs"].interval(0.999)
    assert low < page.plan.lower < high
    one, three, five = (mk.mean_interval(page.returns[f"memory of {k}"]) for k in (1, 3, 5))
    assert one[2] < 0 and three[1] > 0.7 * page.plan.upper and five[2] < page.plan.lower
    assert page.sizes["memory of 5"] / page.sizes["memory of 3"] == pytest.approx(36, rel=0.01)
