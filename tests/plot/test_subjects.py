"""Pictures show what their problem is about, also after a trip through a file."""

from collections import namedtuple
from itertools import product

import numpy as np
import pytest

import mdpkit as mk
from tests.support.figures import artist, drawn_texts, numbers, outlined


def reloaded(mdp, folder):
    mk.save(mdp, folder / "model.npz")
    return mk.load(folder / "model.npz")


def test_the_revealed_grid_shows_its_secrets_and_a_run_does_not(tmp_path):
    world = mk.problems.mystery_grid(3)
    ax = mk.plot.model(mdp := reloaded(world.reveal(), tmp_path))
    # From the best direction, a step pays only what its cell does.
    pays = [max(r for _, _, r in mdp.outcomes(state, "north")) for state in mdp.states]
    signed = [text.get_text().replace("−", "-") for text in ax.texts]
    assert [float(x) for x in signed if x[0] in "+-"] == pytest.approx([x for x in pays if x])
    assert len(outlined(ax, "teleport")) == len(ax.patches) == 4
    run = mk.learn(world, mk.QLearning(), steps=20)
    for ax in mk.plot.values(run), mk.plot.trajectory(run):
        assert not outlined(ax, "teleport") and "50%" not in [x.get_text() for x in ax.texts]


def test_the_wind_stands_under_its_columns(tmp_path):
    ax = mk.plot.values(mk.solve(reloaded(mk.problems.windy_grid(), tmp_path)))
    assert " ".join(x.get_text() for x in ax.get_xticklabels()) == "0 0 0 ↑1 ↑1 ↑1 ↑2 ↑2 ↑1 0"


def test_the_cliffs_numbers_are_a_fiftieth_of_the_pictures_width():
    drawn_texts(figure := (ax := mk.plot.values(mk.solve(mk.problems.cliff()))).figure)
    sizes = [text.get_fontsize() for text in ax.texts if text.get_text().startswith("−")]
    assert len(sizes) == 37 and min(sizes) > 0.018 * 72 * figure.get_figwidth()


def test_a_racetrack_shows_the_lap_between_its_walls(tmp_path):
    solution = mk.solve(reloaded(mk.problems.racetrack("@@@@@@@\ns.....f", error=0), tmp_path))
    ax = mk.plot.policy(solution)
    assert artist(ax, "lap").get_xydata().tolist() == [[0, 1], [1, 1], [3, 1], [6, 1]]
    assert len(np.unique(artist(ax, "track").get_array().reshape(-1, 4), axis=0)) == 4
    assert mk.plot.values(solution).images[0].get_array()[1, 0] == pytest.approx(3)


def test_blackjack_is_the_books_two_tables(tmp_path):
    figure = mk.plot.overview(mk.solve(reloaded(mk.problems.blackjack(), tmp_path)))
    hard, soft = figure.axes[2:]
    assert hard.get_xlabel() == "dealer\n(without usable ace)" and soft.get_ylabel() == "total"
    assert hard.get_xticklabels()[0].get_text() == "A"
    # Sutton and Barto, figure 5.2: the least total to stick on, against an ace, a 2 and so on.
    for ax, least in (hard, "7332227777"), (soft, "9888888899"):
        sticks = [[r for r in range(10) if numbers(ax)[r, c] == "stick"] for c in range(10)]
        assert "".join(str(min(rows) + 2) for rows in sticks) == least


def test_the_names_of_states_reach_the_axes():
    Shop = namedtuple("Shop", "stock due day")
    rows = [(Shop(*x), "wait", Shop(*x), 1, x[0] + 10 * x[2]) for x in product(range(7), repeat=3)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=0.5))
    ax = mk.plot.values(solution, x="stock", at={"due": 1})
    assert ax.get_xlabel() == "stock\n(due = 1, averaged over day)"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2 * np.arange(7) + 60)
    ax = mk.plot.values(solution, position=lambda s: None if s.due else (s.day, s.stock))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "stock")
    with pytest.raises(mk.ModelError, match="no value 9"):
        mk.plot.values(solution, at={"day": 9})


def test_numbers_in_a_files_labels_make_a_line_and_a_stray_state_is_named():
    rows = [(f"offer_{k}", "take", "hired", 1, k) for k in range(50)]
    mdp = mk.MDP.from_rows([*rows, ("hired", "work", "hired", 1, 0)], discount=0.5)
    assert mk.plot.policy(mk.solve(mdp)).get_xlabel() == "offer (not drawn: hired)"


def test_a_simulator_names_its_coordinates():
    def named(names):
        functions = (lambda rng: np.zeros(2)), (lambda state, action, rng: (state, 1.0, True))
        return mk.Simulator(*functions, 1, discount=1, bounds=[(0, 1)] * 2, names=names)

    run = mk.learn(named(["heat", "load"]), mk.Sarsa(features=mk.Tiles()), steps=2)
    assert mk.plot.values(run, ranges=[0.5, None]).get_xlabel() == "load, at heat = 0.5"
    with pytest.raises(mk.ModelError, match="names"):
        named(["heat"])
