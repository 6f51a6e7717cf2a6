import numpy as np
import pytest

import mdpkit as mk
from mdpkit.plot import cells, histories, style
from tests.support import COURSE
from tests.support.figures import artist, assert_legible, drawn_texts, key, numbers


def loops(rewards, **options):
    """A model whose states stay put, given each one's reward for each action."""
    rows = [(s, a, s, 1, r) for s, actions in rewards.items() for a, r in actions.items()]
    return mk.MDP.from_rows(rows, discount=0.5, **options)


def test_a_line_shows_the_values_and_every_tied_stake():
    solution, expected = mk.solve(mk.problems.gambler(0.4)), COURSE["gambler_p_0.4"]
    curve = dict(artist(mk.plot.values(solution), "value").get_xydata().tolist())
    dots = artist(mk.plot.policy(solution), "actions").get_offsets()
    for capital, value in expected["values"].items():
        assert curve[int(capital)] == pytest.approx(value)
        assert dots[dots[:, 0] == int(capital), 1].tolist() == expected["optimal_stakes"][capital]


def test_numbers_from_a_file_are_put_in_order():
    model = loops({"10": {"a": 3}, "9": {"a": 2}, "0.5": {"a": 1}})
    line = artist(mk.plot.values(mk.solve(model)), "value")
    np.testing.assert_allclose(line.get_xydata(), [[0.5, 2], [9, 4], [10, 6]])


def test_a_plane_has_the_first_number_across_and_the_second_up():
    solution = mk.solve(mk.problems.car_rental())
    ax = mk.plot.values(solution)
    table = ax.images[0].get_array()
    assert [table[0, 0], table[10, 10]] == pytest.approx([421.41406, 574.94832])
    assert table[0, 20] == solution.value((20, 0)) and not ax.yaxis_inverted()
    moves = numbers(mk.plot.policy(solution))
    assert (moves[0, 20], moves[20, 0], moves[10, 10]) == ("5", "−4", "0")


def test_a_tie_splits_its_cell_of_a_plane():
    model = loops({(0, 0): {"a": 1, "b": 1}, (1, 0): {"a": 0, "b": 1}, (0, 1): {"a": 1, "b": 0}})
    ax = mk.plot.policy(mk.solve(model))
    picture = ax.images[0].get_array()
    a, b = (patch.get_facecolor() for patch in ax.get_legend().get_patches())
    quarter = picture.shape[1] // 4
    np.testing.assert_allclose(picture[:, ::quarter], [[a, b, b, b], [a, a, [1] * 4, [1] * 4]])


def test_position_picks_a_plane_out_of_other_states():
    solution = mk.solve(mk.problems.blackjack())
    ax = mk.plot.policy(solution, position=lambda s: (s[1], s[0]) if s[2] is False else None)
    assert (numbers(ax)[8, 4], numbers(ax)[0, 9]) == ("stick", "hit")
    with pytest.raises(mk.ModelError, match="its own number"):
        mk.plot.values(solution, position=lambda state: 0)


def test_other_states_get_a_bar_and_their_actions():
    model = loops({"new": {"run": 1, "rest": 1}, "old": {"run": 5, "rest": 3}}, minimize=True)
    ax = mk.plot.values(mk.solve(model))
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([2, 6])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["new", "old"]
    assert [text.get_text() for text in ax.texts][-2:] == ["run, rest", "rest"]
    assert ax.get_xlabel() == "cost"


def test_many_other_states_are_ranked_and_their_actions_counted():
    solution = mk.solve(loops({f"{k}th": {"a": 30, "b": k} for k in range(99, -1, -1)}))
    ranked = artist(mk.plot.values(solution), "value").get_ydata()
    np.testing.assert_allclose(ranked, 2 * np.maximum(np.arange(100), 30))
    assert [bar.get_width() for bar in mk.plot.policy(solution).patches] == [70, 31]


def test_a_common_gain_is_named_and_the_bias_is_drawn():
    cycle = mk.MDP.from_rows([("a", "go", "b", 1, 6), ("b", "go", "a", 1, 0)], discount=1)
    ax = mk.plot.values(mk.solve_average(cycle))
    assert ax.get_xlabel() == "bias (the gain is 3)"
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1.5, -1.5])


def test_a_plan_shows_its_orders_at_every_step():
    ax = mk.plot.overview(mk.solve_horizon(mk.problems.inventory(), 3)).axes[1]
    # Puterman, section 4.6.1: with an empty store, order 3, then 2, then nothing.
    assert [numbers(ax)[0, step] for step in range(3)] == ["3", "2", "0"]


def test_a_small_model_shows_its_probabilities():
    rows = [("a", "go", "a", 0.25, 0), ("a", "go", "b", 0.75, 0), ("b", "stay", "b", 1, 0)]
    ax = mk.plot.model(mk.MDP.from_rows(rows, discount=0.9))
    assert numbers(ax) == {(0, 0): "0.25", (0, 1): "0.75", (1, 1): "1.00"}


def test_a_large_model_shows_where_each_state_leads():
    states = np.arange(50)
    ring = mk.MDP.from_outcomes(range(50), "a", (states, 0, (states + 1) % 50, 1, 0), discount=0.9)
    table = mk.plot.model(ring).images[0].get_array().filled(0)
    np.testing.assert_array_equal(table, np.roll(np.eye(50), 1, axis=1))


def test_sweeps_over_a_line_are_curves_of_chosen_iterations():
    result = mk.value_iteration(mk.problems.gambler(0.4), sweeps=2, history=True)
    ax = mk.plot.sweeps(result, at=[1, 2])
    assert artist(ax, "1").get_ydata().tolist() == [0] * 49 + [0.4] * 50
    assert artist(ax, "2").get_ydata()[[24, 74]] == pytest.approx([0.16, 0.64])
    with pytest.raises(mk.ModelError, match="from 0 to 2"):
        mk.plot.sweeps(result, at=[3])


def test_sweeps_and_the_bound_follow_a_geometric_series():
    result = mk.value_iteration(loops({"s": {"a": 1}, "t": {"a": 0}}), sweeps=6, history=True)
    halves = 0.5 ** np.arange(7)
    np.testing.assert_allclose(mk.plot.sweeps(result).lines[0].get_ydata(), 2 - 2 * halves)
    ax = mk.plot.convergence(result)
    np.testing.assert_allclose(artist(ax, "error bound").get_ydata(), 2 * halves)
    np.testing.assert_allclose(artist(ax, "change").get_ydata()[1:], halves[:-1])


def test_the_iteration_that_made_the_policy_optimal_is_ringed():
    result = mk.value_iteration(mk.problems.beam_grid(), sweeps=40, history=True)
    ax = mk.plot.convergence({"_plain": result})
    expected = COURSE["beam_grid"]["sweeps_until_policy_stays_optimal"]["two_arrays"]
    assert artist(ax, "optimal").get_xdata() == [expected]
    assert key(ax)[0] == "_plain"


@pytest.mark.parametrize("count", [1, 2, 5, 8, 9, 1000])
@pytest.mark.parametrize("most", [2, 3, 8])
def test_thinning_keeps_both_ends_and_fills_the_allowance(count, most):
    picked = histories.thinned(count, most)
    assert picked == sorted(set(picked)) and (picked[0], picked[-1]) == (0, count - 1)
    assert len(picked) == min(count, most)


def test_labels_stay_text():
    awkward = ["$5 to $6", r"$\frac$", "<script>", "=1+1", "_x"]
    model = loops({label: {label: 1} for label in awkward})
    result = mk.value_iteration(model, sweeps=2, history=True)
    walk = [(s, s, 0, t) for s, t in zip(awkward, [*awkward[1:], "_x"], strict=True)]
    drawings = [mk.plot.values, mk.plot.policy, mk.plot.sweeps]
    figures = [draw(result, title="$a^$").figure for draw in drawings]
    for figure in [*figures, mk.plot.model(model).figure, mk.plot.trajectory(walk).figure]:
        texts = drawn_texts(figure)
        assert set(awkward) <= {text.get_text() for text in texts}
        assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([29.078, -0.01], ["29.1", "0.0"]),
        ([-14, 0], ["−14", "0"]),
        ([100.12, 100.37], ["100.12", "100.37"]),
        ([1234567.0, -2e-7], ["1.23e6", "−2e−7"]),
    ],
)
def test_numbers_have_enough_digits_to_differ(values, texts):
    assert cells.number_texts(np.array(values, float)) == texts


def test_long_labels_are_shortened_in_the_middle():
    assert style.short("a" * 50 + "\n7", 9) == "aaaa…aa 7"


@pytest.mark.parametrize(
    "make",
    [
        lambda: mk.solve(mk.problems.cliff()),
        lambda: mk.solve(mk.problems.gambler()),
        lambda: mk.solve(mk.problems.blackjack()),
        lambda: mk.solve(mk.GridWorld("G", discount=0.9)),
        lambda: mk.solve(mk.GridWorld(["."] * 30 + ["G"], discount=0.9)),
        lambda: mk.solve(mk.problems.random_walk()),
        lambda: mk.solve(loops({f"{'long ' * 20}{k}": {"act " * 20: -k} for k in range(40)})),
        lambda: mk.solve_average(mk.problems.access_control()),
        lambda: mk.solve_horizon(loops({"a": {"x": 1}, "b": {"y": 2}}), 300),
        lambda: mk.value_iteration(mk.problems.beam_grid(), sweeps=30, history=True),
        lambda: mk.Policy.uniform(mk.problems.forest()),
        lambda: mk.problems.inventory(),
    ],
)
def test_nothing_in_an_overview_overlaps_or_is_cut_off(make):
    assert_legible(mk.plot.overview(make()))


def test_the_wrong_object_is_refused_with_a_way_out():
    model = mk.problems.forest()
    for draw, thing, message in [
        (mk.plot.values, model, r"mk.solve\(model\)"),
        (mk.plot.values, [1, 2, 3], "model="),
        (mk.plot.values, mk.Policy.uniform(model), "mk.evaluate"),
        (mk.plot.sweeps, mk.solve(model), "history=True"),
        (mk.plot.animate, mk.solve(model), "history=True"),
        (mk.plot.trajectory, mk.solve(model), "mk.simulate"),
        (mk.plot.curves, mk.solve(model), "mk.learn"),
        (mk.plot.heatmap, mk.solve(model), "mk.vary"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            draw(thing)
