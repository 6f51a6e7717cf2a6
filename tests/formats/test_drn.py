import csv
import gzip
import tarfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.formats.drn import scanner
from mdpkit.formats.drn.reader import parse_drn
from tests.support import DATA, needs_data

FIXTURES = Path(__file__).parents[1] / "fixtures"
COURIER = (FIXTURES / "courier.drn").read_text()


def parse(text, **options):
    return parse_drn(text.encode(), "m.drn", **options)


def table(mdp):
    return {(s, a): mdp.outcomes(s, a) for s in mdp.states for a in mdp.actions(s)}


TIMES = {
    (0, "road"): [(1, 1, 4)],
    (0, "ferry"): [(2, 0.9, 1), (3, 0.1, 1)],
    (0, "ferry (2)"): [(0, 1 / 3, 2), (2, 2 / 3, 2)],
    (1, "road"): [(1, 0.25, 3), (2, 0.75, 3)],
}


def test_a_step_earns_the_states_reward_plus_the_actions_until_the_target():
    mdp = mk.load(FIXTURES / "courier.drn", target="done", reward="time", minimize=True)
    assert table(mdp) == TIMES
    assert mdp.states == range(4) and mdp.terminal_states == [2, 3]
    assert (mdp.discount, mdp.minimize, mdp.must_terminate) == (1, True, True)
    assert mdp.start.tolist() == [1, 0, 0, 0] and not mdp.final_values.any()
    assert parse(COURIER, reward="fare").outcomes(1, "road")[0] == (1, 0.25, 0.5)


@pytest.mark.parametrize("minimize", [False, True])
def test_without_a_reward_the_target_is_worth_one(minimize):
    mdp = parse(COURIER, target="half way", minimize=minimize)
    assert (mdp.sign * mdp.final_values).tolist() == [0, 1, 0, 0]
    assert not mdp.rows.rewards.any() and not mdp.must_terminate


def test_options_override_the_file():
    mdp = parse(COURIER, target="delivered", discount=0.5, start=1, terminal={3: -2})
    assert mdp.discount == 0.5 and mdp.start.tolist() == [0, 1, 0, 0]
    assert mdp.final_values.tolist() == [0, 0, 1, -2] and mdp.terminal_states == [2, 3]


def test_several_initial_states_are_equally_likely():
    assert parse(COURIER.replace("lost", "init"), target="done").start.tolist() == [0.5, 0, 0, 0.5]
    assert parse(COURIER.replace("init", ""), target="done").start is None


SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no final newline": lambda text: text.rstrip().encode(),
    "empty lines": lambda text: text.replace("\n", "\n \n").encode(),
    "indented": lambda text: text.replace("\n", "\n  ").encode(),
    "comments": lambda text: text.replace("\n", " // é [1] : x\n//[x=0\t& y=1]\n").encode(),
    "tight": lambda text: text.replace(" : ", ":").replace(", ", ",").replace(" [", "[").encode(),
    "case": lambda text: text.replace("MDP", "mdp").replace("action", "Action").encode(),
    "no counts": lambda text: text.replace("@nr_states\n4\n@nr_choices\n6\n", "").encode(),
    "placeholders": lambda text: (
        text.replace("0.25", "$0").replace("@reward", "@placeholders\n$0 : 1/4\n@reward").encode()
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ["m.drn", "M.DRN.gz"])
def test_other_spellings_give_the_same_model(tmp_path, spelling, name):
    data = SPELLINGS[spelling](COURIER)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert table(mk.load(tmp_path / name, target="done", reward="time")) == TIMES


def test_chunks_do_not_change_the_model_or_the_line_numbers(monkeypatch):
    monkeypatch.setattr(scanner, "_CHUNK_BYTES", 20)
    assert table(parse(COURIER, target="done", reward="time")) == TIMES
    with pytest.raises(mk.ModelError, match="line 24: 'x'"):
        parse(COURIER.replace("0.75", "x"), target="done")


def test_a_chain_may_omit_its_action_lines_and_its_rewards_name():
    mdp = parse("@type: DTMC\n@reward_models\n \n@model\nstate 0 [2]\n0:.5\n1:.5\nstate 1\n1:1")
    assert table(mdp) == {(0, 0): [(0, 0.5, 2), (1, 0.5, 2)], (1, 0): [(1, 1, 0)]}


@pytest.mark.parametrize("names", [["", "a", "b"], ["a", "", "b"], ["a", "b", ""]])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_unnamed_reward_model_may_stand_anywhere(names, end):
    line = "".join(f"{name} " for name in names)
    text = f"@type: DTMC\n@reward_models\n{line}\n@model\nstate 0 [0, 1, 2]\n0 : 1\n"
    for position, name in enumerate(names):
        assert parse(text.replace("\n", end), reward=name).rows.rewards[0] == position
    with pytest.raises(mk.ModelError, match="line 3: cannot tell which"):
        parse(text.replace(line, " a  b "), reward="a")


def test_a_final_value_that_is_given_for_a_target_stands():
    assert parse(COURIER, target="done", terminal={3: 5}).final_values.tolist() == [0, 0, 1, 5]


def test_repeated_and_missing_names_become_distinct():
    names = [["a", "b", "a", "a"], ["a", "__NOLABEL__", "1", "a"]]
    body = "".join(
        f"state {s}\n" + "".join(f"action {a} [1]\n0 : 1\n" for a in names[s]) for s in (0, 1)
    )
    mdp = parse("@type: MDP\n@model\n" + body)
    assert mdp.actions(0) == ["a", "b", "a (2)", "a (3)"]
    assert mdp.actions(1) == ["a", "1", "1 (2)", "a (2)"]


def test_numbers_are_correctly_rounded_even_where_their_hashes_collide():
    rng = np.random.default_rng(0)
    floats = rng.normal(size=20_000) * 10.0 ** rng.integers(-300, 300, 20_000)
    usual = rng.normal(size=30_000) * 10.0 ** rng.integers(-12, 6, 30_000)
    words = [f"{x:.{k % 25}e}" for k, x in enumerate(floats)] + [str(k) for k in range(5000)]
    words += [f"{x:.{1 + k % 19}g}" for k, x in enumerate(usual)]
    words += [f"{2**53 + k}.{k % 7}"[: 16 + k % 3] for k in range(500)]
    words += [f"{2**52 + k}.5" for k in range(500)]  # ties
    words += [f"{3**k}/{7**k + 1}" for k in range(500)]
    words = rng.choice(words, 60_000).tolist()
    body = "".join(f"state {s} [{word}]\n0 : 1\n" for s, word in enumerate(words))
    rewards = parse("@type: DTMC\n@model\n" + body).rows.rewards
    assert rewards.tolist() == [float(Fraction(word)) for word in words]


def test_digits_that_were_cut_off_are_rescaled_but_a_forgotten_outcome_is_not():
    mdp = parse(COURIER.replace("0.75", "0.666666").replace("0.25", "0.333333"), target="done")
    assert "m.drn, lines 23-24" in mdp.rescalings[0]
    assert mdp.outcomes(1, "road")[0][1] == pytest.approx(1 / 3, rel=1e-15)
    with pytest.raises(mk.ModelError, match=r"sum to 0\.999991"):
        parse(COURIER.replace("0.75", "0.749991"), target="done")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "CTMC", "line 2: .*continuous-time"),
        ("MDP", "Markov Automaton", "line 2: .*Markov automaton"),
        ("MDP", "POMDP", "line 2: .*POMDP"),
        ("MDP", "DTMC", "line 12: state 0 .* several actions"),
        ("@type: MDP", "", "line 11: '@type"),
        ("@parameters\n", "@parameters\np q", "line 4: .*parametric"),
        ("@parameters", "@value_type: complex", "line 3: .*complex"),
        ("@parameters", "@type: MDP", "line 3: .*twice"),
        ("@model\n", "", "line 11: expected '@model'"),
        ("states\n4", "states\n" + "9" * 5000, "line 8: .*cannot hold"),
        ("states\n4", "states\nfour", "line 8: .*whole number"),
        ("states\n4", "states\n3", "after 4 states, but '@nr_states' says 3"),
        ("choices\n6", "choices\n7", "after 6 choices.*cut off"),
        ("state 1", "state 2", "line 21: expected state 1"),
        ("state 0 [1, 0] init\n", "", "line 12: expected 'state 0'"),
        ("[1, 0] init", "init [1, 0]", "line 12: .*before the labels"),
        ("[1, 0] init", "[1, 0 init", "line 12: cannot read"),
        ("[2, 0.5]", "[2, 0,5]", "line 22: .*more rewards than the 2"),
        ("[2, 0.5]", "[inf, 0]", "line 22: 'inf' is not a finite"),
        ("road [3", "long road [3", "line 13: cannot read"),
        ("0.9", "0,9", "line 16: '0,9' is not a finite number"),
        *[("0.9", x, f"line 16: '{x}' is not") for x in ("-", ".", "0.9.", "9e-0x", "e-01", "--1")],
        ("1/3", "1/0", "line 19: '1/0'"),
        ("2 : 0.9", "2 0.9", "line 16: cannot read '2 0.9'"),
        ("2 : 0.9", "4294967298 : 0.9", "line 16: there is no state 4294967298"),
        ("0.9", "0.8", "lines 16-17: .*'ferry' in state 0 sum to 0.9"),
        ("0.1", "-0.1", "line 17: .*outside 0 to 1"),
        ("\t\t1 : 1\n", "", "line 13: this action has no lines"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(mk.ModelError, match=message):
        parse(COURIER.replace(old, new), target="done", reward="time")


def test_unknown_names_list_those_in_the_file():
    labels = "'delivered', 'done', 'half way', 'init', 'lost'"
    for options, message in [
        ({"target": "Done"}, labels),
        ({"reward": "cost"}, "'time', 'fare'"),
        ({}, f"{labels}.*'time', 'fare'"),
        ({"sheet": 1}, "'sheet' does not apply"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            mk.load(FIXTURES / "courier.drn", **options)


def test_a_file_cut_off_anywhere_is_refused():
    for size in range(len(COURIER) - 1):
        with pytest.raises(mk.ModelError, match=r"m\.drn, line \d+"):
            parse(COURIER[:size], target="done")


DAMAGE = st.one_of(
    st.binary(max_size=3),
    st.sampled_from([*'\n\r\t []",:/$@-0123', "//", "state ", "action ", "1e308", "9" * 30]).map(
        str.encode
    ),
)


@settings(max_examples=1000)
@given(
    st.lists(st.tuples(st.integers(0, len(COURIER)), st.integers(0, 12), DAMAGE), max_size=4),
    st.sampled_from([{"target": "done"}, {"reward": "time"}, {"target": "lost", "reward": "fare"}]),
)
def test_damaged_text_gives_a_valid_model_or_a_model_error(edits, options):
    data = COURIER.encode()
    for place, size, insert in edits:
        data = data[:place] + insert + data[place + size :]
    try:
        mdp = parse_drn(data, "m.drn", **options)
    except mk.ModelError as error:
        assert "m.drn" in str(error)
    else:
        assert len(table(mdp)) == len(mdp.pair_actions)
        for outcomes in table(mdp).values():
            assert sum(p for _, p, _ in outcomes) == pytest.approx(1)


def test_a_written_file_keeps_the_question(tmp_path):
    mdp = parse(COURIER, target="done", reward="time", minimize=True, discount=0.75)
    mk.save(mdp, tmp_path / "m.drn.gz")
    for path in tmp_path / "m.drn.gz", FIXTURES / "courier_saved.drn":
        copy = mk.load(path)
        assert list(table(copy).values()) == list(TIMES.values())
        assert (copy.discount, copy.minimize, copy.must_terminate) == (0.75, True, True)
        assert copy.terminal_states == [2, 3] and copy.start.tolist() == [1, 0, 0, 0]


def test_a_written_final_value_is_paid_on_the_way_to_one_more_state(tmp_path):
    rows = [("a\nb", "go [on]", "end", 0.25, 4), ("a\nb", "go [on]", "end", 0.75, 0)]
    mdp = mk.MDP.from_rows(rows, discount=1e-5, terminal={"end": 3})
    mk.save(mdp, tmp_path / "m.drn")
    copy = mk.load(tmp_path / "m.drn")
    assert table(copy) == {(0, "go__on_"): [(1, 1, 1)], (1, "0"): [(2, 1, 3)]}
    assert copy.discount == 1e-5 and not copy.must_terminate
    with pytest.raises(mk.ModelError, match="unequal"):
        mk.save(mdp.replace(start=[0.3, 0.7]), tmp_path / "m.drn")


def test_storm_reads_what_is_written(tmp_path):
    stormpy = pytest.importorskip("stormpy", reason="stormpy is a benchmark dependency")
    mk.save(parse(COURIER, target="done", reward="time"), tmp_path / "m.drn")
    assert "@value_type" not in (tmp_path / "m.drn").read_text()  # Older versions refuse it.
    model = stormpy.build_model_from_drn(str(tmp_path / "m.drn"))
    query = stormpy.parse_properties('Rmax=? [F "terminal"]')[0]
    assert stormpy.model_checking(model, query)[0] == pytest.approx(4 + 3 / 0.75, rel=1e-5)


def test_what_storm_writes_is_read(tmp_path):
    stormpy = pytest.importorskip("stormpy", "2.0", reason="stormpy is a benchmark dependency")
    (tmp_path / "m.nm").write_text(
        "mdp module m s: [0..1]; [] true -> (s'=1); endmodule\n"
        'rewards "a" s=0: 1; endrewards rewards s=0: 2; endrewards rewards "b" s=0: 3; endrewards'
    )
    model = stormpy.build_model(stormpy.parse_prism_program(tmp_path / "m.nm"))
    stormpy.io.export_to_drn(model, path := tmp_path / "m.drn")
    paid = [mk.load(path, reward=reward).rows.rewards[0] for reward in ("a", "", "b")]
    assert paid == [1, 2, 3]


def test_a_gzipped_tar_is_unpacked(tmp_path):
    with tarfile.open(tmp_path / "m.drn.gz", "w:gz") as archive:
        archive.add(FIXTURES / "courier.drn", "m.drn")
    assert table(mk.load(tmp_path / "m.drn.gz", target="done", reward="time")) == TIMES


@needs_data
def test_the_public_files_have_their_published_sizes():
    with open(DATA / "drn" / "reference.csv") as file:
        queries = {row["file"]: row for row in csv.DictReader(file)}
    for name, row in queries.items():
        mdp = mk.load(DATA / "drn" / name, target=row["target_label"])
        assert len(mdp.states) == int(row["states"]) and mdp.start.max() == 1
