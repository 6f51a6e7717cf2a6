"""The slips that people make with models, policies and labels."""

from collections import namedtuple

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.cli import main

ROWS = [
    ("ok", "run", "ok", 0.75, 4),
    ("ok", "run", "worn", 0.25, 4),
    ("ok", "fix", "ok", 1, 1),
    ("worn", "run", "worn", 1, 2),
    ("worn", "fix", "ok", 1, -3),
]


@pytest.fixture(scope="module")
def machine():
    return mk.MDP.from_rows(ROWS, discount=0.9)


def test_a_result_or_its_frame_stands_for_its_policy(machine):
    solution = mk.solve(machine)
    for given in (solution, solution.to_frame(), [[1, 0], [0, 1]]):
        assert mk.evaluate(machine, given).values == pytest.approx([190 / 7, 150 / 7])
    mixed = solution.to_frame().iloc[[0, 1, 1]].assign(action=["run", "run", "fix"])
    assert mk.Policy(machine, mixed.assign(probability=[1, 0.25, 0.75]))["worn"]["fix"] == 0.75
    with pytest.raises(mk.ModelError, match="'worn' twice"):
        mk.Policy(machine, mixed)


def test_a_plan_text_or_set_is_not_taken_for_a_policy(machine):
    with pytest.raises(mk.ModelError, match=r"plan\.policy"):
        mk.evaluate(machine, mk.solve_horizon(machine, 3))
    tiger = mk.problems.tiger()
    with pytest.raises(mk.ModelError, match="acts on beliefs"):
        mk.evaluate(tiger.mdp, mk.qmdp(tiger))
    for given in ("uniform", {"run", "fix"}):
        with pytest.raises(mk.ModelError, match=r"Policy\.uniform"):
            mk.evaluate(machine, given)


def test_a_policy_as_an_array_holds_actions_not_states():
    mdp = mk.MDP.from_pairs([0, 0, 1], [0, 1, 0], [[1, 0], [0, 1], [0, 1]], [0, 1, 0], discount=0.5)
    sigma = np.array(mk.solve(mdp).policy)
    assert (sigma.tolist(), sigma.dtype.kind) == ([1, 0], "i")
    ending = mk.MDP.from_rows([("a", (0, 1), "end", 1, 0)], discount=1)
    assert np.array(mk.Policy.uniform(ending)).tolist() == [(0, 1), None]


def test_numpy_numbers_in_labels_print_as_numbers():
    one, place = np.int64(1), namedtuple("Place", "x")
    mdp = mk.MDP.from_function(
        (0, 0), np.arange(2), lambda state, action: [((one, action), 1, 0)], discount=0.5
    )
    assert repr((mdp.states, mdp.action_labels)) == "([(0, 0), (1, 0), (1, 1)], [0, 1])"
    mdp = mk.MDP.from_rows([(one, np.str_("go"), place(one), 1, 0)], discount=0.5)
    assert repr((mdp.states, mdp.action_labels)) == "([1, Place(x=1)], ['go'])"


@pytest.mark.parametrize(
    ("label", "hint"),
    [("Worn", "mean 'worn'"), (["ok"], "is a tuple"), (("ok", [1]), "no state")],
)
def test_an_unknown_label_gets_a_hint(machine, label, hint):
    with pytest.raises(mk.ModelError, match=hint):
        machine.actions(label)


def test_arrays_take_labels():
    arrays = np.full((2, 3, 2), 0.5), [0, 1]
    mdp = mk.MDP.from_arrays(
        *arrays, states=["lo", "hi"], actions=[5, 6, 7], discount=0, start="hi"
    )
    assert mdp.outcomes("hi", 7) == [("lo", 0.5, 1), ("hi", 0.5, 1)]
    with pytest.raises(mk.ModelError, match="3 actions, but 1"):
        mk.MDP.from_arrays(*arrays, actions=["x"], discount=0)


@pytest.mark.parametrize(
    ("actions", "outcomes", "message"),
    [
        (lambda s: "wait", lambda s, a: [(0, 1, 0)], "list of actions, not 'wait'"),
        (lambda s: None, lambda s, a: [(0, 1, 0)], "list of actions, not None"),
        (["go"], lambda s, a: None, r"outcomes\(0, 'go'\) gave None"),
        (["go"], [(0, 1, 0)], "must be a function"),
    ],
)
def test_faulty_functions_are_named(actions, outcomes, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.MDP.from_function(0, actions, outcomes, discount=0.9)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"gamma": 0.9}, "no keyword 'gamma'"),
        (ROWS, {"minimize": "no"}, "true or false"),
        (ROWS, {"normalize": "no"}, "true or false"),
        ("machine.csv", {}, r"load\(path\)"),
        (None, {}, "NoneType"),
    ],
)
def test_faulty_arguments_are_named(rows, options, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.MDP.from_rows(rows, discount=0.9, **options)


def test_swapped_arguments_of_save_are_named(machine):
    with pytest.raises(mk.ModelError, match="comes last when saving"):
        mk.save("machine.csv", machine)
    with pytest.raises(mk.ModelError, match="comes last when saving"):
        mk.plot.save("machine.png", machine)


def test_a_learner_given_by_name_is_refused():
    with pytest.raises(mk.ModelError, match="needs a learner"):
        mk.vary("sarsa", step_size=[0.1])


def test_an_infinite_total_points_to_the_average_reward(machine):
    assert "--average" in str(mk.solve(mk.problems.inventory()))
    assert "--average" not in str(mk.solve(machine))


def test_a_distribution_as_an_array_holds_probabilities(machine):
    shares = mk.long_run_distribution(machine, {"ok": "run", "worn": "fix"})
    assert np.array(shares) == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize(
    "call",
    [
        mk.solve,
        mk.solve_average,
        lambda model: mk.evaluate(model, {}),
        mk.value_iteration,
        mk.check,
        lambda model: mk.plot.values([0, 1], model=model),
        mk.Simulator.from_mdp,
        lambda model: mk.POMDP.from_mdp(model, dict),
        mk.Policy.uniform,
        lambda model: mk.Policy(model, {}),
        lambda model: mk.evaluate_average(model, {}),
        lambda model: mk.iterative_evaluation(model, {}),
        lambda model: mk.direct_evaluation(model, {}),
        lambda model: mk.ending_chances(model, {}),
        lambda model: mk.long_run_distribution(model, {}),
        lambda model: mk.expected_steps(model, {}),
        lambda model: mk.bellman_terms(model, None, 0),
        lambda model: mk.load_policy("policy.csv", model),
    ],
)
def test_a_model_of_the_wrong_kind_is_told_the_way_out(call, machine):
    for given, way_out in [
        (mk.problems.tiger(), "solve_pomdp"),
        (mk.problems.mystery_grid(), r"env\.reveal\(\)"),
        ("machine.csv", r"load\(path\)"),
        (mk.problems.gambler, "call it"),
        (mk.Policy.uniform(machine), "first argument"),
    ]:
        with pytest.raises(mk.ModelError, match=way_out):
            call(given)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("FrozenLake-v1", "mean gym:FrozenLake-v1?"),
        ("queue", "mean queue.csv?"),
        ("mystery-grid", "`mdpkit learn`"),
    ],
)
def test_the_command_line_suggests_what_was_meant(name, hint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.csv").touch()
    assert main(["solve", name]) == 2
    assert hint in capsys.readouterr().err


@pytest.mark.parametrize("length", [{"steps": 5000}, {"episodes": 2000}])
def test_a_learner_is_not_stuck_in_an_absorbing_end(length):
    moves = np.eye(3)[[[1, 2], [2, 2], [2, 2]]]
    mdp = mk.MDP.from_arrays(moves, [[0, 1], [5, 5], [0, 0]], discount=0.9, start=0)
    run = mk.learn(mdp, mk.QLearning(initial=9), **length)
    assert run.values == pytest.approx([4.5, 5, 0])
    assert run.q(2) == {0: 0, 1: 0}
    assert mk.evaluate(mdp, run).start_value == pytest.approx(4.5)
    assert repr(mk.simulate(mdp, run, episodes=1)) == "Return 4.5 in one episode of 2 steps"


def test_an_absorbing_state_that_pays_is_no_end():
    mdp = mk.MDP.from_rows([("a", "go", "b", 1, 0), ("b", "stay", "b", 1, 1)], discount=0.5)
    assert mk.learn(mdp, steps=5000).value("b") == pytest.approx(2)


def test_states_drawn_by_numpy_print_as_numbers():
    env = mk.Simulator(
        lambda rng: (0, 0), lambda s, a, rng: ((rng.integers(2), 1), 0, False), 1, discount=0.5
    )
    assert repr(sorted(mk.learn(env, steps=100).states)) == "[(0, 0), (0, 1), (1, 1)]"


def test_a_simulator_without_rng_is_told_its_signature():
    with pytest.raises(mk.ModelError, match=r"step\(state, action, rng\)"):
        mk.Simulator(lambda rng: 0, lambda s, a: (s, 0, False), 2, discount=0.9)


def test_a_computed_model_takes_a_result_as_its_policy():
    model = mk.problems.perishable_inventory(life=2, max_order=3)
    solution = mk.solve(model)
    assert mk.evaluate(model, solution).values == pytest.approx(solution.values)


def test_a_misspelt_terminal_state_among_right_ones_is_refused():
    def build(terminal):
        ends = [("goal", 0.5, 1), ("cliff", 0.5, -1)]
        return mk.MDP.from_function("a", ["go"], lambda s, a: ends, discount=0.9, terminal=terminal)

    with pytest.raises(mk.ModelError, match=r"'clif' is never reached.*misspelling of 'cliff'"):
        build(["goal", "clif"])
    assert list(build(["goal", "cliff", "swamp", "goals"]).terminal_states) == ["goal", "cliff"]


def test_arguments_of_the_wrong_kind_are_named(machine):
    with pytest.raises(mk.ModelError, match="whole number from 1, not '2'"):
        mk.set_threads("2")
    with pytest.raises(mk.ModelError, match="one Matplotlib Axes, not this list"):
        mk.plot.values(mk.solve(machine), ax=[])


def test_a_misspelt_command_gets_a_suggestion(capsys):
    assert main(["Solv", "beam-grid"]) == 2
    assert "Did you mean 'solve'?" in capsys.readouterr().err


def test_a_generator_of_actions_is_advanced_between_calls_for_outcomes():
    current = {}

    def actions(state):
        for action, current["reward"] in ("a", 1), ("b", 5):
            yield action

    mdp = mk.MDP.from_function(0, actions, lambda s, a: [(0, 1, current["reward"])], discount=0.5)
    assert [mdp.outcomes(0, action)[0][2] for action in "ab"] == [1, 5]
