import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import mdpkit as mk
from tests.support import exact
from tests.support.checks import small_rows

# Puterman's example 6.2.1, with one action for state 1; its values are known in closed form.
P = np.array([[[0.5, 0.5], [0, 1], [0, 1]], [[0, 1], [0, 1], [0, 1]]])
R = np.array([[5, 10, -np.inf], [-1, -np.inf, -np.inf]])
ROWS = [(0, 0, 0, 0.5, 5), (0, 0, 1, 0.5, 5), (0, 1, 1, 1, 10), (1, 0, 1, 1, -1)]
PAIRS = np.array([[0.5, 0.5], [0, 1], [0, 1]])
PER_TRANSITION = np.repeat(R[:, :, None], 2, axis=2) + np.array(
    [[[1, -1], [0, 0], [0, 0]], [[0, 0]] * 3]
)
VALUES = [(5 - 5.5 * 0.95) / ((1 - 0.5 * 0.95) * (1 - 0.95)), -1 / (1 - 0.95)]


def by_action(array):
    return [sparse.csr_array(array[:, a]) for a in range(3)]


FORMS = {
    "rows": lambda **o: mk.MDP.from_rows(ROWS, **o),
    "scattered rows": lambda **o: mk.MDP.from_rows([ROWS[k] for k in (0, 3, 2, 1)], **o),
    "arrays": lambda **o: mk.MDP.from_arrays(P, R, **o),
    "action first": lambda **o: mk.MDP.from_arrays(P.swapaxes(0, 1), R, **o),
    "sparse per action": lambda **o: mk.MDP.from_arrays(by_action(P), R, **o),
    "reward per transition": lambda **o: mk.MDP.from_arrays(P, PER_TRANSITION, **o),
    "sparse rewards": lambda **o: mk.MDP.from_arrays(by_action(P), by_action(PER_TRANSITION), **o),
    "pairs": lambda **o: mk.MDP.from_pairs([0, 0, 1], [0, 1, 0], PAIRS, [5, 10, -1], **o),
    "shuffled pairs": lambda **o: mk.MDP.from_pairs(
        [1, 0, 0], [0, 1, 0], sparse.coo_array(PAIRS[::-1]), [-1, 10, 5], **o
    ),
    "function": lambda **o: mk.MDP.from_function(
        0, lambda s: range(2 - s), lambda s, a: [r[2:] for r in ROWS if r[:2] == (s, a)], **o
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_input_form_gives_the_closed_form_values(form):
    mdp = FORMS[form](discount=0.95)
    solution = mk.solve(mdp)
    assert solution.values == pytest.approx(VALUES, rel=1e-12)
    assert dict(solution.policy) == {0: 0, 1: 0}
    assert sorted(mdp.actions(0)) == [0, 1] and mdp.actions(1) == [0]


@pytest.mark.parametrize("form", FORMS)
def test_terminal_states_lose_their_actions_and_pay_their_final_value(form):
    mdp = FORMS[form](discount=0.5, terminal={1: 6})
    assert mdp.terminal_states == [1]
    assert mk.solve(mdp).values == pytest.approx([13, 6])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options", [{}, {"discount": -0.1}, {"discount": np.nan}, {"discount": "1"}]
)
def test_a_discount_is_never_guessed(form, options):
    with pytest.raises(mk.ModelError, match="discount"):
        FORMS[form](**options)


@given(small_rows())
def test_expected_rewards_are_right_to_the_last_bits(rows):
    mdp, model = mk.MDP.from_rows(rows, discount=0.5), exact.build(rows)
    for state, action in {row[:2] for row in rows}:
        truth = model[state][action][0]
        assert (
            abs(Fraction(mdp.rows.rewards[mdp.pair(state, action)]) - truth) <= abs(truth) / 2**51
        )


def test_rewards_that_cancel_almost_wholly_keep_what_is_left():
    rewards = [1e9, 1.0, 1e-4, -1e9, -1.0]
    rows = [("s", "a", "s", 0.2, reward) for reward in rewards]
    assert mk.MDP.from_rows(rows, discount=0).rows.rewards[0] == pytest.approx(
        2e-5, rel=1e-15, abs=0
    )


def test_states_with_actions_come_first_in_order_of_appearance():
    rows = [("b", "go", "end", 1, 0), (("a", 1), "go", "b", 1, 0)]
    assert list(mk.MDP.from_rows(rows, discount=0.9).states) == ["b", ("a", 1), "end"]


@pytest.mark.parametrize("start", [0, {0: 0.25, 1: 0.75}, [0.25, 0.75], np.array([0.25, 0.75])])
def test_the_start_is_a_state_or_a_distribution(start):
    weights = [1, 0] if isinstance(start, int) else [0.25, 0.75]
    solution = mk.solve(mk.MDP.from_rows(ROWS, discount=0.95, start=start))
    assert solution.start_value == pytest.approx(np.dot(weights, VALUES))


@pytest.mark.parametrize("start", ["nowhere", {0: 0.5}, [1, 0, 0], {0: 2, 1: -1}])
def test_a_bad_start_is_refused(start):
    with pytest.raises(mk.ModelError):
        mk.MDP.from_rows(ROWS, discount=0.9, start=start)


def one_pair(*probabilities, **options):
    rows = [("s", "a", k, p, 1) for k, p in enumerate(probabilities)]
    return mk.MDP.from_rows(rows, discount=0.9, **options)


@pytest.mark.parametrize(
    "probabilities",
    [[0.333] * 3, [0.1667] * 6, np.float32([0.1, 0.2, 0.7]), [0.333333, 0.666666, 1.23457e-7]],
)
def test_gaps_that_rounding_explains_are_rescaled_and_reported(probabilities):
    mdp = one_pair(*probabilities)
    assert mdp.rows.probabilities.sum() == pytest.approx(1, abs=1e-15)
    assert "action 'a' in state 's'" in mdp.rescalings[0]


@pytest.mark.parametrize(
    "probabilities", [[0.999], [0.33] * 3, [0.5, 0.499], [3, 1], [0.12345, 0.876]]
)
def test_other_gaps_are_refused_unless_normalised(probabilities):
    with pytest.raises(mk.ModelError, match=r"[Rr]ows? 1.*action 'a' in state 's' sum to"):
        one_pair(*probabilities)
    share = one_pair(*probabilities, normalize=True).outcomes("s", "a")[0][1]
    assert share == pytest.approx(probabilities[0] / sum(probabilities))


@pytest.mark.parametrize(
    "bad", [(np.nan, 0), (-1, 0), (None, 0), ("x", 0), (1, np.nan), (1, np.inf)]
)
def test_a_bad_number_is_named_by_row_state_and_action(bad):
    with pytest.raises(mk.ModelError, match=r"[Rr]ow 2: .*action 'mend' in state 'worn'"):
        mk.MDP.from_rows([("ok", "run", "worn", 1, 1), ("worn", "mend", "ok", *bad)], discount=0.9)


def test_every_fault_is_kept():
    with pytest.raises(mk.ModelError) as error:
        mk.MDP.from_rows([(s, "a", s, 0.5, 0) for s in range(3)], discount=0.9)
    assert len(error.value.faults) == 3


@pytest.mark.parametrize("typo", ["Worn", "wrn", "wron", "worm", "worn "])
def test_a_misspelt_next_state_does_not_become_terminal(typo):
    rows = [("worn", "run", typo, 1, 1)]
    with pytest.raises(mk.ModelError, match="misspelling of 'worn'"):
        mk.MDP.from_rows(rows, discount=0.9)
    assert mk.MDP.from_rows(rows, discount=0.9, terminal=[typo]).terminal_states == [typo]


@pytest.mark.parametrize(
    ("state", "end"), [("state1", "state2"), ("win", "won"), ("roomA", "roomB")]
)
def test_similar_labels_that_are_no_slip_of_letters_may_be_terminal(state, end):
    assert mk.MDP.from_rows([(state, "go", end, 1, 1)], discount=0.9).terminal_states == [end]


def test_an_unlisted_state_without_actions_is_an_error():
    rows = [("a", "go", "end", 0.5, 0), ("a", "go", "lost", 0.5, 0)]
    with pytest.raises(mk.ModelError, match=r"[Rr]ow 2: the state 'lost' has no actions"):
        mk.MDP.from_rows(rows, discount=0.9, terminal=["end"])


def test_a_layout_is_never_guessed():
    square = np.full((2, 2, 2), 0.5)
    with pytest.raises(mk.ModelError, match="action_first"):
        mk.MDP.from_arrays(square, [1, 2], discount=0.9)
    mdp = mk.MDP.from_arrays(square, [1, 2], discount=0, action_first=True)
    assert mk.solve(mdp).values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0, 0], [0, 1, 0], PAIRS, [0] * 3), "action 0 in state 0 is given more than once"),
        (([0, 0, 2], [0, 1, 0], PAIRS, [0] * 3), "state 2 is out of range"),
        (([-1, 0, 1], [0, 1, 0], PAIRS, [0] * 3), "state -1 is out of range"),
        (([0, 0, 1], [0, 1, 0], PAIRS, [0] * 2), "shape"),
        (([0, 0, 1], [0, 1, 0], PAIRS * 0, [0] * 3), "action 0 in state 0 sum to 0"),
        (([0], [0], sparse.csr_array(([1.0], np.int32([5]), np.int32([0, 1])), (1, 1)), [0]), "5"),
    ],
)
def test_bad_pairs_are_refused(arguments, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.MDP.from_pairs(*arguments, discount=0.9)


def test_arrays_are_copied_unless_adopted():
    matrix, rewards = sparse.csr_array(PAIRS), np.array([5.0, 10, -1])
    copied = mk.MDP.from_pairs([0, 0, 1], [0, 1, 0], matrix, rewards, discount=0.9)
    assert not np.shares_memory(copied.rows.probabilities, matrix.data)
    assert not np.shares_memory(copied.rows.rewards, rewards) and rewards.flags.writeable
    adopted = mk.MDP.from_pairs([0, 0, 1], [0, 1, 0], matrix, rewards, discount=0.9, copy=False)
    assert np.shares_memory(adopted.rows.probabilities, matrix.data)
    assert not matrix.data.flags.writeable and not rewards.flags.writeable


def test_adopted_arrays_are_never_written_to():
    counts = sparse.csr_array(PAIRS * 4)
    mk.MDP.from_pairs([0, 0, 1], [0, 1, 0], counts, [0] * 3, discount=0, copy=False, normalize=True)
    assert counts.data.tolist() == [2, 2, 4, 4]


def test_exploring_stops_at_the_limit_on_states():
    with pytest.raises(mk.ModelError, match="More than 50 states"):
        mk.MDP.from_function(
            0, lambda s: ["a"], lambda s, a: [(s + 1, 1, 0)], discount=0.9, max_states=50
        )


def test_outcomes_of_probability_zero_are_not_explored():
    mdp = mk.MDP.from_function(
        0, lambda s: ["a"], lambda s, a: [(s + 1, 0, 0), (s, 1, 0)], discount=0.9
    )
    assert mdp.states == [0]


def test_exploring_across_many_batches_keeps_every_outcome():
    def outcomes(cell, move):
        return [((min(cell[0] + move, 199), (cell[1] + k) % 200), 0.5, cell[0]) for k in (1, 77)]

    mdp = mk.MDP.from_function((0, 0), lambda cell: (0, 1), outcomes, discount=0.5)
    for cell in itertools.islice(mdp.states, 0, None, 997):
        assert mdp.outcomes(cell, 1) == outcomes(cell, 1)
    assert len(mdp.states) == 200 * 200


def test_a_model_survives_pickling_and_stays_immutable():
    mdp = pickle.loads(pickle.dumps(mk.MDP.from_rows(ROWS, discount=0.95)))
    assert mk.solve(mdp).values == pytest.approx(VALUES)
    assert not mdp.rows.rewards.flags.writeable
    with pytest.raises(AttributeError):
        mdp.discount = 0.5


@pytest.mark.parametrize("terminal", [(0, 3), ["goal"], lambda state: state == (0, 3)])
def test_terminal_states_that_are_never_found_are_not_ignored(terminal):
    def outcomes(state, action):
        return [((0, min(state[1] + 1, 3)), 1, -1)]

    with pytest.raises(mk.ModelError, match="No state in terminal= can be reached"):
        mk.MDP.from_function((0, 0), lambda _: ["go"], outcomes, terminal=terminal, discount=0.9)


@pytest.mark.parametrize("limit", [0, -1, 2.5, "ten"])
def test_a_time_limit_must_be_a_count_of_steps(limit):
    with pytest.raises(mk.ModelError, match="time_limit"):
        mk.MDP.from_rows([(0, "stay", 0, 1, 1)], discount=0.9).replace(time_limit=limit)
