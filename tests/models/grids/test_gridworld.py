import pickle
from collections import defaultdict

import numpy as np
import pytest

import mdpkit as mk


def landings(grid, cell, action):
    """Return {(cell, reward): probability}."""
    found = defaultdict(float)
    for state, chance, reward in grid.outcomes(grid.state_at(*cell), action):
        found[grid.cell(state), reward] += chance
    return pytest.approx(dict(found))


@pytest.mark.parametrize(
    "text",
    [
        "S.#\n..G",
        "\n   S . #\n   . . G\n  ",
        ["SF#", "FFG"],
        "S.#  \r\n..G\r\n",
        "S\t.\t#\n.\t.\tG",
    ],
)
def test_ways_of_drawing_a_map_agree(text):
    grid = mk.GridWorld(text, discount=0.9)
    assert grid.layout.cells.tolist() == [[0, 1, -1], [2, 3, 4]]
    assert (grid.terminal_states, grid.start.tolist()) == ([5], [1, 0, 0, 0, 0])
    assert grid.outcomes(4, "east") == [(5, 1, 1)]
    assert grid.actions(1) == ["north", "east", "south", "west"]
    assert grid.layout.marks == {0: "S", 4: "G"}


def test_spaces_are_floor_in_a_compact_map():
    grid = mk.GridWorld(["#S  ", "## G"], discount=0.9)
    assert grid.layout.cells.tolist() == [[-1, 0, 1, 2], [-1, -1, 3, 4]]


@pytest.mark.parametrize(
    ("spaces", "dots"),
    [
        (["    ", "S# G"], "....\nS#.G"),
        ("    \nS# G", "....\nS#.G"),
        ("S#G\r\n   \r\n", "S#G\n..."),
        (["S#G\n", "   \n"], "S#G\n..."),
        ("\n     \n  S#G\n     ", "...\nS#G"),
        ("S# \n#G ", "S#.\n#G."),
        ([" S#", " #G"], ".S#\n.#G"),
        ([" S G "], ".S.G."),
        (["     ", "S # G"], ".....\nS.#.G"),
        ("S   G", "S...G"),
        ("  ####\n  #S G", "####\n#S.G"),
    ],
)
def test_spaces_at_the_edge_of_a_map_are_floor(spaces, dots):
    one, other = (mk.GridWorld(text, discount=0.9) for text in (spaces, dots))
    assert one.layout.cells.tolist() == other.layout.cells.tolist()


def test_a_way_along_the_edge_is_found():
    grid = mk.GridWorld(["    ", "S# G"], discount=0.9)
    assert mk.solve(grid).start_value == pytest.approx(0.9**4)


def test_russell_and_norvig_grid_has_the_published_values():
    grid = mk.GridWorld(
        "...+\n.#.-\nS...",
        terminal={"+": 1, "-": -1},
        step_reward=-0.04,
        slip=0.2,
        slip_to="sideways",
        discount=1,
    )
    published = [0.812, 0.868, 0.918, 1, 0.762, 0.660, -1, 0.705, 0.655, 0.611, 0.388]
    assert mk.solve(grid).values == pytest.approx(published, abs=5e-4)


def test_a_slip_may_be_the_chosen_step_or_hit_the_edge():
    expected = {((0, 3), 0): 0.775, ((1, 3), -1): 0.075, ((2, 3), 0): 0.075, ((1, 2), 0): 0.075}
    assert landings(mk.problems.beam_grid(slip=0.3), (1, 3), "north") == expected


def test_teleports_ignore_the_action_and_the_slip():
    grid = mk.problems.beam_grid(slip=0.3)
    assert all(grid.outcomes(3, action) == [(11, 1, 5)] for action in grid.actions(3))
    assert grid.layout.teleports == {0: 12, 2: 10}


def test_wind_follows_the_books_formula_in_every_cell():
    wind = [0, 1, 2, -1, 5]
    grid = mk.GridWorld(["....."] * 4, wind=wind, gusts=0.25, king_moves=True, discount=0.9)
    for row, column in np.ndindex(4, 5):
        for action, (down, right) in grid.layout.moves.items():
            expected = defaultdict(float)
            for gust, chance in [(-1, 0.25), (0, 0.5), (1, 0.25)] if wind[column] else [(0, 1)]:
                cell = np.clip([row + down - wind[column] - gust, column + right], 0, [3, 4])
                expected[tuple(cell), 0] += chance
            assert landings(grid, (row, column), action) == expected


def test_walls_stop_steps_and_wind():
    grid = mk.GridWorld("..\n#.\n..\n..", wind=[3, 0], edge_penalty=2, discount=0.9)
    assert landings(grid, (3, 0), "north") == {((2, 0), 0): 1}
    assert landings(grid, (1, 1), "west") == {((1, 1), -2): 1}


def test_a_king_passes_between_walls_and_slides_along_them():
    grid = mk.GridWorld(".#.\n#..", king_moves=True, discount=0.9)
    assert landings(grid, (0, 0), "south-east") == {((1, 1), 0): 1}
    assert landings(grid, (1, 2), "north-west") == {((1, 1), 0): 1}


def test_costs_keep_penalties_bad_and_goals_good():
    rewards = mk.GridWorld("S.G\nCCH", edge_penalty=1, slip=0.2, discount=0.9)
    costs = mk.GridWorld("S.G\nCCH", edge_penalty=1, slip=0.2, discount=0.9, minimize=True)
    assert costs.outcomes(1, "south") == [(t, p, -r) for t, p, r in rewards.outcomes(1, "south")]
    assert landings(costs, (0, 1), "south") == {
        ((0, 0), 100): 0.85,
        ((0, 0), 0): 0.05,
        ((0, 1), 1): 0.05,
        ((0, 2), -1): 0.05,
    }
    assert costs.layout.hazards.tolist() == [[False] * 3, [True] * 3]


def test_characters_and_states_both_name_starts_and_ends():
    grid = mk.GridWorld("xxGy", start={"x": 0.5, 3: 0.5}, terminal="y", discount=0.9)
    assert (grid.start.tolist(), grid.terminal_states) == ([0.25, 0.25, 0.5, 0], [4])
    assert mk.GridWorld("...", terminal=[1, 3], start=2, discount=1).terminal_states == [1, 3]
    assert mk.GridWorld("GG", discount=1).terminal_states == [1, 2]


def test_a_grid_stays_a_grid_when_copied():
    grid = pickle.loads(pickle.dumps(mk.problems.cliff().replace(discount=0.5)))
    assert (grid.discount, grid.cell(38)) == (0.5, (3, 11))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n  S . .\n  . x G", {}, "Line 3, column 5 of the map: 'x' has no meaning"),
        ("S..\n.G", {}, "Line 2 of the map has 2 cells, but line 1 has 3"),
        ("S..\n\n..G", {}, "Line 2 of the map has 0 cells"),
        (" \n", {}, "empty"),
        (" S#\n #G", {}, "floor or indentation"),
        ("S.G", {"gusts": 0.1}, "need wind="),
        ("S.G", {"teleports": {"G": "S"}}, "column 3 of the map: a terminal cell"),
        ("##", {}, "no cell"),
        (5, {}, "must be text"),
        (".CG", {}, "column 2 of the map: a cliff .* exactly one S"),
        ("S.G", {"rewards": {"g": 1}}, "rewards names 'g', which is not on the map"),
        ("S.G", {"rewards": {"G": np.nan}}, "reward of 'G' must be a finite number"),
        ("S.G", {"rewards": [1]}, "must be a mapping"),
        ("Aaa", {"teleports": {"A": "a"}}, "column 3 of the map: a second 'a'"),
        ("S.G", {"slip": 1.5}, "slip must be a finite number from 0 to 1"),
        ("S.G", {"slip_to": "left"}, "slip_to"),
        ("S.G", {"wind": [1, 2]}, "each of the 3 columns"),
        ("S.G", {"terminal": [9]}, "no state 9"),
        ("S.G", {"discount": None}, "discount is missing"),
    ],
)
def test_bad_maps_and_keywords_are_named(text, options, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.GridWorld(text, **{"discount": 0.9, **options})
