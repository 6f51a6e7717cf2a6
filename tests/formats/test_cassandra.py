import gzip
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from tests.support import DATA, needs_data
from tests.support.hidden import dense_of, random_dense, references

FIXTURES = Path(__file__).parents[1] / "fixtures"
BOILER = (FIXTURES / "boiler.pomdp").read_text()
HEAD = "discount: 0.5\nstates: a b c\nactions: go\nobservations: 2\n"
BODY = "T: * identity\nO: * uniform\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cassandra")


@pytest.fixture(scope="module")
def load(folder):
    def load(text, name="model.pomdp", **options):
        (folder / name).write_bytes(text.encode())
        return mk.load(folder / name, **options)

    return load


def assert_same(one, other):
    for mine, theirs in zip(dense_of(one), dense_of(other), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-15)
    np.testing.assert_allclose(one.start, other.start, rtol=1e-15)
    assert (one.discount, one.minimize) == (other.discount, other.minimize)


def test_a_file_with_most_forms_gives_its_numbers(load):
    boiler = load(BOILER)
    P, Z, R = dense_of(boiler)
    assert (boiler.minimize, boiler.discount, boiler.start.tolist()) == (True, 0.9, [0.5, 0.5, 0])
    assert P[:, 1].tolist() == [[0, 0.5, 0.5], [0, 1, 0], [1, 0, 0]]
    assert Z[1].tolist() == [[0.875, 0.125], [0.25, 0.75], [0, 1]]
    assert R[1, 1, 1].tolist() == [0.25, 0.5]
    assert boiler.mdp.outcomes("worn", "inspect") == [("worn", 1.0, 0.4375)]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: re.sub(r" *: *", ":", text),
        lambda text: text.partition("\n")[2].replace("\n", " "),
        lambda text: text.replace(" ", "\t").replace("values:\tcost", "Values : COSTS"),
        lambda text: text.replace("0.25", "2.5e-1").replace("0.5", ".5").replace(" 8", " +8."),
    ],
)
def test_other_ways_of_typing_give_the_same_model(load, change):
    assert_same(load(change(BOILER)), load(BOILER))


def test_names_in_any_letter_case_and_gzipped(load, folder):
    (folder / "Boiler.POMDP.GZ").write_bytes(gzip.compress(BOILER.encode()))
    assert_same(mk.load(folder / "Boiler.POMDP.GZ"), load(BOILER))


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: 0.25 0 0.75", [1, 0, 3]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start include: 0 b", [1, 1, 0]),
        ("start exclude: a", [0, 1, 1]),
    ],
)
def test_every_form_of_start_is_also_where_reset_leads(load, start, expected):
    model = load(f"{HEAD}{start}\n{BODY}T: go : a reset")
    np.testing.assert_allclose(model.start, np.divide(expected, sum(expected)))
    np.testing.assert_allclose(dense_of(model).P[0, 0], model.start)


def test_the_discount_comes_from_the_caller_or_the_file(load):
    assert load(BOILER, discount=0.5).discount == 0.5
    without = BOILER.replace("discount: 0.9", "")
    assert load(without, discount=0.7).discount == 0.7
    with pytest.raises(mk.ModelError, match=r"model\.pomdp: The discount is missing"):
        load(without)


@pytest.mark.parametrize("tail", ["* - 1", "*-1", "*-\n1", "0-1", "0- 1", "0 4R:0:0:0-1"])
def test_a_sign_needs_no_space_before_it_and_may_have_one_after(load, tail):
    model = load(f"discount: 0.5 states: 1 actions: 1 T:*:*:*1 R: 0 : 0 : {tail}", "signs.mdp")
    assert model.outcomes(0, 0) == [(0, 1, -1)]


def test_signs_part_the_numbers_of_a_matrix(load):
    model = load("discount: + 0.5 states: 2 actions: 1 T: 0 uniform R: 0 1e-1-2+ 3 - 4", "m.mdp")
    assert model.outcome_rewards.tolist() == [0.1, -2, 3, -4]


def test_the_last_discount_and_kind_of_values_hold(load):
    model = load(f"values: cost {HEAD}discount: 0.25 values: reward actions: go {BODY}")
    assert (model.discount, model.minimize) == (0.25, False)


@pytest.mark.parametrize("name", ["Reset", "UNIFORM", "Start", "Include", "t"])
def test_keywords_are_reserved_only_in_their_own_case(folder, name):
    rows = [(name, "go", name, 1, 1), ("Idle", "go", "Idle", 1, 0)]
    mk.save(mk.MDP.from_rows(rows, discount=0.9, start=name), folder / "model.mdp")
    assert mk.solve(mk.load(folder / "model.mdp")).start_value == pytest.approx(10)


def test_an_mdp_file_is_written_with_one_start_state(load, folder):
    mdp = load("discount: 0.5 states: 2 actions: 1 start: 0.5 0.5 T: * identity", "two.mdp")
    with pytest.raises(mk.ModelError, match="one start state"):
        mk.save(mdp, folder / "several.mdp")


def test_one_name_may_be_a_state_an_action_and_an_observation(load):
    model = load(
        "discount: 0.5 values: rewards states: y x actions: x y observations: z y x\n"
        f"{BODY} R: x : x : x : x 6"
    )
    assert model.mdp.outcomes("x", "x") == [("x", 1.0, 2.0)]


def test_a_plain_mdp_has_rewards_as_entries_rows_or_matrices(load):
    mdp = load(
        "discount: 0.5 states: 2 actions: a b c start: 1 T: * uniform\n"
        "R: a : 0 : 1 4  R: b : 1 2 6  R: c 1 2 3 4  R: a : 1 : * : * 7",
        "plain.mdp",
    )
    assert isinstance(mdp, mk.MDP) and mdp.start.tolist() == [0, 1]
    assert mdp.rows.rewards.tolist() == [2, 0, 1.5, 7, 4, 3.5]


@st.composite
def statements(draw):
    """Lines with wildcards, rows and matrices, and the arrays that they give when done in order."""
    tables = {"T": np.zeros((2, 3, 3)), "O": np.zeros((2, 3, 2)), "R": np.zeros((2, 3, 3, 2))}
    lines = []
    for name in draw(st.lists(st.sampled_from("TOR"), max_size=14)):
        table = tables[name]
        given = draw(st.integers(table.ndim - 2, table.ndim))
        fields = [draw(st.sampled_from(["*", *range(size)])) for size in table.shape[:given]]
        shape = table.shape[given:]
        size = int(np.prod(shape))
        values = np.reshape(draw(st.lists(st.integers(0, 3), min_size=size, max_size=size)), shape)
        text = " ".join(map(str, values.ravel()))
        word = draw(st.sampled_from(["", "uniform", "identity"]))
        if name != "R" and shape and word == "uniform":
            values, text = 1 / shape[-1], word
        elif name == "T" and len(shape) == 2 and word == "identity":
            values, text = np.eye(3), word
        table[tuple(slice(None) if field == "*" else field for field in fields)] = values
        lines.append(f"{name}: {' : '.join(map(str, fields))} {text}")
    for name in "TO":
        for a, s in np.argwhere(~tables[name].any(2)):
            tables[name][a, s, 0] = 1
            lines.append(f"{name}: {a} : {s} : 0 1")
        tables[name] /= tables[name].sum(2, keepdims=True)
    return "\n".join(lines), *tables.values()


@settings(max_examples=150)
@given(statements())
def test_later_lines_override_earlier_ones(load, case):
    text, P, Z, R = case
    found = dense_of(
        load(f"discount: 1 states: 3 actions: 2 observations: 2\n{text}", normalize=True)
    )
    possible = P[..., None] * Z[:, None] > 0
    for mine, expected in zip(found, (P, Z, R * possible), strict=True):
        np.testing.assert_allclose(mine, expected, rtol=1e-14)


def test_wildcards_keep_a_sparse_model_sparse(load):
    text = (
        "discount: 0.5 states: 20000 actions: 2 observations: 20000\n"
        "T: * uniform  T: * : * : * 0  T: * : * : 7 1  O: * uniform  O: * identity\n"
        "R: * : * : * : * -1  R: 1 : * : * : 7 3"
    )
    load(BOILER)
    tracemalloc.start()
    model = load(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.mdp.rows.n_transitions == 40_000 and peak < 30e6
    assert model.mdp.outcomes(5, 1) == [(7, 1.0, 3.0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected 'states:' by now, not the end of the file"),
        ("A title\n" + HEAD, "line 1: expected one of discount, values"),
        (HEAD + "states: a b", "line 5: 'states' is given for a second time"),
        (HEAD + BODY + "R: go : a : a : 0 - -1", "line 7: expected a number, not '-1'"),
        ("discount: 1.5", "line 1: the discount must be a number from 0 to 1"),
        ("discount: 0,9", "line 1: expected a discount .* decimal points"),
        ("values: profit", "line 1: expected 'reward' or 'cost', not 'profit'"),
        ("states: a b a", "line 1: the state 'a' is listed twice"),
        ("states: a, b", "line 1: expected the number of states, or their names, not 'a,'"),
        ("states: 1 2 3", "line 1: expected one count or a list of names"),
        ("states:\nactions: 2", "line 2: expected the number of states"),
        ("\nstates: 99999999999999", "line 2: expected from 1 to 20,000,000 states"),
        ("states: 9000000\nactions: 9000000", "line 2: the model is too large"),
        ("states: 100000 actions: 2\nT: * uniform", "line 2: this makes 20,000,000,000 entries"),
        (HEAD + "start: 0.5 0.5\n" + BODY, r"line 6: expected 3 start probabilities \(found 2\)"),
        (HEAD + "start: 0.5 0.2 0.1", "line 5: the probabilities of the start sum to 0.8"),
        (HEAD + "start exclude: *", "line 5: the start excludes every state"),
        (HEAD + BODY + "start: a", "line 7: expected T, O or R.* come first"),
        (HEAD + "T: go : d : a 1", r"line 5: expected one of the states \('a', 'b', 'c'\)"),
        (HEAD + "T: 1 identity", "line 5: expected one of the actions"),
        (HEAD + "T: go\n1 0 0\n0 1 0\n0 0\nO:", "line 9: expected 3 probabilities in a row"),
        (HEAD + "T: go : a 1 0 0 0", "line 5: expected T, O or R, not '0'. Is there a number"),
        (HEAD + BODY + "R: go : a : a : 0 nan", "line 7: expected a number, not 'nan'"),
        (HEAD + BODY + "R: go 1 2 3", "line 7: expected ':' and a state"),
        (HEAD + BODY + "T: go : b : a 0.5", "lines 5, 7: .* 'go' in state 'b' sum to 1.5"),
        (HEAD + BODY + "O: go : b : 0 -0.5", "line 7: a probability of the observations after"),
        (HEAD + "T: go : a : a 1", "no T line gives the transitions of action 'go' in state 'b'"),
        (HEAD + "T: * identity", "observations after action 'go' in state 'a' are missing"),
        ("states: 2 actions: 1\nO: * uniform", "line 2: expected 'observations:'"),
    ],
)
def test_a_fault_is_reported_with_its_line_and_what_was_expected(load, text, message):
    with pytest.raises(mk.ModelError, match=message):
        load(text)


def test_rows_that_are_off_by_a_few_millionths_are_rescaled_and_listed(load):
    model = load(f"{HEAD}{BODY}O: go : a 0.5 0.500005")
    assert dense_of(model).Z[0, 0].sum() == pytest.approx(1, abs=1e-15)
    assert "line 7" in model.rescalings[0] and "1.000005" in model.rescalings[0]


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.tuples(*[st.integers(1, 4)] * 3),
    st.booleans(),
    st.sampled_from([1e-30, 1 / 3, 1, 1e25]),
    st.sampled_from(["a.pomdp", "a.pomdp.gz", "a.npz"]),
    st.sampled_from([np.s_[...], np.s_[..., :1], np.s_[..., :1, :1]]),
)
def test_writing_then_reading_gives_the_same_model(folder, seed, sizes, costs, scale, name, part):
    dense = random_dense(seed, *sizes)
    dense = dense._replace(R=np.broadcast_to(scale * dense.R[part], dense.R.shape))
    names = ["x", "y-1", "Z_z", "w"][: sizes[0]] if seed % 2 else None
    model = dense.model(discount=seed / 10**6, minimize=costs, start=dense.P[0, 0], states=names)
    mk.save(model, folder / name)
    again = mk.load(folder / name)
    assert_same(again, model)
    assert (again.states, again.observations) == (model.states, model.observations)


PIECES = [*"*:#\n-T0R9.", "", "OO", "1e999", "reset", "identity", "start", "²", "\0", "9" * 5000]


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(PIECES)), min_size=1, max_size=4))
def test_damaged_text_gives_a_valid_model_or_a_model_error(load, edits):
    words = re.split(r"(\s+|:)", BOILER)
    for place, piece in edits:
        words[place % len(words)] = piece
    try:
        P, Z, R = dense_of(load("".join(words)))
    except mk.ModelError as error:
        assert "model.pomdp" in str(error)
    else:
        assert np.allclose(P.sum(2), 1) and np.allclose(Z.sum(2), 1) and np.isfinite(R).all()


def test_labels_that_the_grammar_forbids_are_renamed(folder):
    states = [(0, 1), "reset", "a b", "a_b", 3]
    mk.save(random_dense(0, 5, 1, 1).model(discount=0.5, states=states), folder / "odd.pomdp")
    names = mk.load(folder / "odd.pomdp").states
    assert names == ["s_0_1_0", "s_reset_1", "a_b_2", "a_b_3", "s_3_4"]


def test_an_mdp_keeps_its_values_with_terminal_states_and_repeated_outcomes(folder):
    rows = [("a", "go", "a", 0.25, 1), ("a", "go", "a", 0.25, 3), ("a", "go", "end", 0.5, 0)]
    mk.save(mk.MDP.from_rows(rows, discount=0.5, terminal={"end": 8}), folder / "m.mdp")
    mdp = mk.load(folder / "m.mdp")
    assert mdp.outcomes("a", "go") == [("a", 0.5, 2.0), ("end", 0.5, 0.0)]
    assert mdp.outcomes("end", "go") == [("end", 1.0, 4.0)]


def test_what_the_format_cannot_hold_is_refused(folder):
    uneven = mk.MDP.from_rows([(0, "a", 1, 1, 0), (1, "b", 0, 1, 0)], discount=0.5)
    with pytest.raises(mk.ModelError, match="Action 'b' has no transitions in state 0"):
        mk.save(uneven, folder / "uneven.mdp")
    with pytest.raises(mk.ModelError, match=r"Name it \.pomdp"):
        mk.save(mk.problems.tiger(), folder / "tiger.mdp")
    assert not list(folder.glob("uneven*")) + list(folder.glob("tiger*"))


def test_the_saved_fixture_opens(load):
    assert_same(mk.load(FIXTURES / "boiler-v1.npz"), load(BOILER))


@needs_data
@pytest.mark.parametrize("row", references(), ids=lambda row: row["file"])
def test_public_files_load(row):
    path = DATA / "pomdp" / row["file"]
    if row["file"].startswith("floatreset"):
        with pytest.raises(mk.ModelError, match="line 41: expected T, O or R, not 'OO'"):
            mk.load(path)
    elif isinstance(model := mk.load(path), mk.MDP):
        assert mk.solve(model).start_value == pytest.approx(float(row["lower"]), abs=1e-8)
    else:
        sizes = [len(getattr(model, name)) for name in ("states", "actions", "observations")]
        assert sizes == [int(row[name]) for name in ("states", "actions", "observations")]
