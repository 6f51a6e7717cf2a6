"""A graph is read back from its boxes, arrows and words."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support.figures import assert_legible, drawn_texts, key


def read_back(ax):
    """Return the (state, action, next state) of each arrow, and the chosen (state, action)."""
    boxes = [x for x in ax.patches if x.get_label()]
    kinds, names = zip(*(box.get_label().split(" ", 1) for box in boxes), strict=True)

    def touched(point):
        gaps = [np.abs(point - np.clip(point, *box.get_bbox().get_points())).max() for box in boxes]
        assert min(gaps) < 0.3
        return int(np.argmin(gaps))

    ends = [[touched(line.get_xydata()[k]) for k in (0, -1)] for line in ax.lines]
    owners = {head: names[tail] for tail, head in ends if kinds[head] in ("action", "chosen")}
    arrows = {(owners[a], names[a], names[b]) for a, b in ends if a in owners}
    return arrows, {(state, names[k]) for k, state in owners.items() if kinds[k] == "chosen"}


def tangle(count):
    rng = np.random.default_rng(1)
    rows = [
        (f"s{state}", action, f"s{after}", chance, (state + len(action)) % 5)
        for state in range(count)
        for action in ("go", "rest")
        for after, chance in zip(rng.choice(count, 2, replace=False), (0.7, 0.3), strict=True)
    ]
    return mk.MDP.from_rows(rows, discount=0.9)


@pytest.mark.parametrize("mdp", [mk.problems.forest(), mk.problems.forest(12), tangle(14)])
def test_every_arrow_is_there_the_best_actions_are_marked_and_no_text_overlaps(mdp):
    ax = mk.plot.graph(solution := mk.solve(mdp))
    arrows, chosen = read_back(ax)
    pairs = [(s, a) for s in mdp.states for a in mdp.actions(s)]
    assert arrows == {(str(s), a, str(t)) for s, a in pairs for t, *_ in mdp.outcomes(s, a)}
    assert chosen == {(str(s), a) for s in mdp.states for a in solution.optimal_actions(s)}
    assert_legible(ax.figure)
    assert min(text.get_fontsize() for text in ax.texts) > 8


def test_a_chain_has_chances_and_costs_on_its_arrows_and_labels_stay_text():
    rows = [("$a$", "go", "$a$", 0.25, 0), ("$a$", "go", r"$\frac$", 0.75, 2.5)]
    ax = mk.plot.graph(mk.MDP.from_rows(rows, discount=1, minimize=True))
    texts = {text.get_text() for text in drawn_texts(ax.figure)}
    assert texts == {"$a$", r"$\frac$", "0.25", "0.75: cost 2.5", "terminal"}


def test_what_is_left_out_is_said():
    solution = mk.solve(mk.problems.gambler(0.4))
    ax = mk.plot.graph(solution, states=[50], actions="best", least=0.5)
    assert read_back(ax)[0] == {("50", "stake 50", "0")} and "best action" in key(ax)
    assert ax.get_xlabel() == "49 other actions not drawn; 1 arrow with chances under 0.5 not drawn"


def test_a_factored_model_is_drawn_too():
    switch = mk.FactoredMDP(
        states={"on": range(2)},
        actions={"flip": range(2)},
        reward=lambda on: 1.0 * on,
        transitions={"on": lambda on, flip: (on + flip) % 2},
        discount=0.5,
    )
    assert read_back(mk.plot.graph(mk.solve(switch)))[1] == {("0", "flip 1"), ("1", "flip 0")}


def test_refusals():
    forest = mk.problems.forest()
    for thing, options, message in [
        (mk.problems.gambler(), {}, "at most 40 states, not 101"),
        (mk.problems.gambler(), {"states": [50]}, "lead to 101"),
        (mk.problems.tiger(), {}, "pomdp.mdp"),
        (mk.problems.mountain_car(), {}, "Simulator"),
        (forest, {"actions": "best"}, "needs a policy"),
        (forest, {"actions": "some"}, "'all' or 'best'"),
        (forest, {"states": 0}, "a list"),
        (forest, {"least": 2}, "least"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            mk.plot.graph(thing, **options)
