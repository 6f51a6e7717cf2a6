import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from tests.support.figures import arrows, artist, assert_legible, key, numbers, outlined

BEAM = mk.problems.beam_grid(slip=0.3)


@pytest.fixture(scope="module")
def study():
    tried = mk.vary(mk.QLearning(), step_size=[0.1, 0.3, 0.9], initial=[0, 20])
    return mk.compare(BEAM, {"q": tried}, steps=600, seeds=5, record_every=200)


def test_a_runs_curves_show_the_average_and_the_sum():
    steady = mk.MDP.from_rows([("s", "stay", "s", 1, 2)], discount=0.5)
    run = mk.learn(steady, mk.QLearning(), steps=300, record_every=100)
    assert mk.plot.curves(run).lines[0].get_xydata().tolist() == [[100, 2], [200, 2], [300, 2]]
    assert list(mk.plot.curves(run, "accumulated_reward").lines[0].get_ydata()) == [200, 400, 600]
    assert key(mk.plot.curves({"$a": run, "b": run})) == ["$a", "b"]
    with pytest.raises(mk.ModelError, match="accumulated_reward"):
        mk.plot.curves(run, "returns")
    with pytest.raises(mk.ModelError, match=r"mk\.compare"):
        mk.plot.curves(run, "loss")


def test_a_study_of_prediction_shows_the_error_and_equal_cells_have_no_best():
    tried = mk.vary(mk.TD(), step_size=[0.001, 0.1], initial=[0, 50])
    study = mk.compare(BEAM, tried, steps=600, seeds=2)
    (errors,) = [ax for ax in mk.plot.overview(study).axes if ax.images]
    expected = study.summary("value_error")["mean"].to_numpy().reshape(2, 2).T
    np.testing.assert_allclose(errors.images[0].get_array(), expected)
    assert errors.patches and not mk.plot.heatmap(study, "average_reward").patches


def test_a_snapshot_shows_its_own_values_actions_and_steps():
    run = mk.learn(BEAM, mk.QLearning(initial=0.1), steps=1000, record_every=100)
    early = run.snapshots[0]
    ax = mk.plot.values(early, decimals=3)
    for state in BEAM.states:
        q = early.q(state)
        assert arrows(ax)[BEAM.cell(state)] == {a for a in q if q[a] == max(q.values())}
        assert numbers(ax)[BEAM.cell(state)] == f"{max(q.values()):.3f}".replace("-", "−")
    spots = [line.get_xydata()[0, ::-1].round() for line in mk.plot.trajectory(early, 12).lines]
    cells = [BEAM.cell(step.state) for step in early.trajectory[-12:]]
    np.testing.assert_array_equal(spots[:-1], cells)
    assert mk.plot.animate(run, frames=2).captions == ["step 100", "step 1,000"]
    assert_legible(mk.plot.overview(run))


def test_a_band_is_students_interval_for_the_mean(study):
    ax = mk.plot.curves(study, "accumulated_reward", confidence=0.9)
    rows = study.to_frame().query("step_size == 0.1 and initial == 0 and step == 600")
    samples = rows["accumulated_reward"]
    assert artist(ax, "step_size=0.1, initial=0").get_ydata()[-1] == pytest.approx(samples.mean())
    band = ax.collections[0].get_paths()[0].vertices
    ends = band[band[:, 0] == 600, 1]
    expected = stats.t.interval(0.9, 4, samples.mean(), samples.sem())
    assert (ends.min(), ends.max()) == pytest.approx(expected)
    assert len(ax.lines) == 6 and key(ax)[-1] == "90% confidence"
    assert_legible(ax.figure)


@pytest.mark.parametrize(("metric", "best"), [("loss", np.argmin), ("average_reward", np.argmax)])
def test_a_map_shows_each_pairs_mean_and_frames_the_best(study, metric, best):
    ax = mk.plot.heatmap(study, metric)
    last = study.to_frame().query("step == 600")
    means = last.pivot_table(metric, index="initial", columns="step_size").to_numpy()
    np.testing.assert_allclose(ax.images[0].get_array(), means)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.1", "0.3", "0.9"]
    assert artist(ax, "best").get_center()[::-1] == pytest.approx(divmod(best(means), 3))
    np.testing.assert_allclose(
        mk.plot.heatmap(study, metric, x="initial").images[0].get_array(), means.T
    )


def test_with_costs_the_least_is_best():
    rows = [("s", "cheap", "s", 1, 1), ("s", "dear", "s", 1, 9)]
    model = mk.MDP.from_rows(rows, discount=0.5, minimize=True)
    tried = mk.vary(mk.QLearning(), epsilon=[1, 0], step_size=[0.5])
    ax = mk.plot.heatmap(mk.compare(model, tried, steps=200, seeds=2), "accumulated_reward")
    assert artist(ax, "best").get_center() == pytest.approx((1, 0))
    assert ax.child_axes[0].get_ylabel() == "accumulated cost"


def test_a_studys_overview_is_legible(study):
    assert_legible(mk.plot.overview(study))


def test_a_run_on_gymnasiums_lake_has_no_arrows_where_episodes_end():
    lake = pytest.importorskip("gymnasium").make("FrozenLake-v1")
    ax = mk.plot.values(mk.learn(lake, mk.QLearning(), steps=50, discount=0.9))
    ends = {(1, 1), (1, 3), (2, 3), (3, 0), (3, 3)}
    assert outlined(ax, "terminal") == ends and not ends & arrows(ax).keys()
