import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mdpkit as mk

ROWS = [("a", "x", "b", 1, 0), ("a", "y", "b", 1, 0), ("b", "x", "a", 1, 0)]
MODEL = mk.MDP.from_rows(ROWS, discount=0.5)


def bars(thing, **options):
    ax = mk.plot.values(thing, ax=Figure().add_subplot(), **options)
    return [bar.get_width() for bar in ax.patches], [text.get_text() for text in ax.texts]


def test_values_and_tables_of_q_go_by_label():
    assert bars(pd.Series({"b": 2.0, "a": 1.0}), model=MODEL)[0] == [1, 2]
    q = pd.DataFrame({"y": [np.nan, 7], "x": [3, 1]}, index=["b", "a"])
    widths, texts = bars(q, model=MODEL)
    assert (widths, texts[-2:]) == ([7, 3], ["y", "x"])
    with pytest.raises(mk.ModelError, match="'c' in the values"):
        bars(pd.Series({"c": 1.0, "a": 1.0}), model=MODEL)


def test_a_dead_end_shows_its_infinite_value_and_no_action():
    moves = np.broadcast_to(np.eye(2), (2, 2, 2))
    rewards = [[1, 2], [-np.inf, -np.inf]]
    names = {"states": ["home", "pit"], "actions": ["sit", "work"]}
    mdp = mk.MDP.from_arrays(moves, rewards, action_first=False, discount=0.5, **names)
    widths, texts = bars(np.array([4, -np.inf]), model=mdp, policy=["work", "work"])
    assert (widths, texts) == ([4, 0], ["4", "−∞", "action", "work", "(no way out)"])


def test_infinite_cells_have_a_colour_of_their_own_which_the_scale_explains():
    grid = mk.problems.corner_grid()
    values = np.where(np.arange(16) == 6, -np.inf, -np.arange(16))
    ax = mk.plot.values(values, model=grid, ax=Figure().add_subplot())
    (cover,) = [image for image in ax.images if image.get_label() == "infinite"]
    assert np.flatnonzero(cover.get_array()[..., 3]).tolist() == [6]
    assert ax.images[0].colorbar.ax.get_ylabel() == "value (pink is −∞)"


def test_a_fit_is_drawn_as_a_run_is():
    fit = mk.lspi([("s", "go", 1, "s")], discount=0.5)
    assert bars(fit)[0] == pytest.approx([2], abs=1e-4)


def test_what_a_plot_cannot_use_is_refused():
    env = mk.Simulator(lambda rng: 0, lambda *_: (0, 1, False), 1, discount=0.5)
    run = mk.learn(env, steps=2)
    with pytest.raises(mk.ModelError, match="policy= needs a model"):
        bars(run, policy={0: 0})
    with pytest.raises(mk.ModelError, match="no keyword 'colourbar'"):
        mk.plot.animate(run, colourbar=False)
