"""CSV files as people save and type them. Each test runs through both readers."""

import csv
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.formats.tables.csv import blocks, reader
from mdpkit.models.building.tables import numbering
from mdpkit.models.building.tables.headings import TRANSITIONS
from tests.support.tables import MACHINE, MACHINE_ROWS, rows_of

HEAD, *LINES = MACHINE.splitlines()
SEMICOLONS = MACHINE.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",")


SPELLINGS = {
    "plain": MACHINE,
    "windows": MACHINE.replace("\n", "\r\n"),
    "mixed line ends": MACHINE.replace("\n", "\r\n").replace("600\r\n", "600\r\r"),
    "old mac": MACHINE.replace("\n", "\r"),
    "no last line end": MACHINE.rstrip(),
    "byte-order mark": MACHINE.encode("utf-8-sig"),
    "utf-16 with tabs": MACHINE.replace(",", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "bars": MACHINE.replace(",", "|"),
    "spaces": MACHINE.replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250").replace("1500", "1.500"),
    "thousands commas": MACHINE.replace("1250.5", '"$1,250.50"').replace("1000", '"1,000"'),
    "padded": MACHINE.replace(",", "  , "),
    "quoted": re.sub(r"([^,\n]+)", r'"\1"', MACHINE),
    "quoted after spaces": re.sub(r"([^,\n]+)", r' "\1"', MACHINE),
    "title": "Machine, as of May\nState: draft\n\n" + MACHINE,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": MACHINE.replace("\nworn,run,w", "\n\n   \n,,,,\nworn,run,w") + ",,,,\n\n",
    "comment and total": MACHINE + "# checked\nTotal,,,6,-2499\n",
    "trailing separators": MACHINE.replace("\n", ",\n"),
    "row numbers": f",{HEAD}\n" + "".join(f"{k},{line}\n" for k, line in enumerate(LINES)),
    "notes": f"{HEAD},Source\n" + "".join(f'{line},"a, ""b""\nc"\n' for line in LINES),
    "reversed": "\n".join(",".join(line.split(",")[::-1]) for line in [HEAD, *LINES]),
    "craam": MACHINE.replace(HEAD, "idstatefrom,idaction,idstateto,probability,reward"),
    "words": MACHINE.replace(HEAD, "Current State,ACTION,Next State,Prob.,Reward (EUR)"),
    "symbols": MACHINE.replace(HEAD, "s,a,s',p,r"),
    "percentages": MACHINE.replace("0.7,", "70%,").replace("0.625", "62.5 %"),
    "fractions": MACHINE.replace("0.3,", "3/10,").replace("0.375", "3 / 8"),
    "negatives": MACHINE.replace("-400", "(400)").replace("-3000", "3000-").replace("-", "−"),
    "exponents": MACHINE.replace("0.625", "6.25E-01").replace("1000", "+1e3"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_model(load, spelling):
    mdp = load(SPELLINGS[spelling])
    assert rows_of(mdp) == MACHINE_ROWS
    assert mdp.states == ["good", "worn", "broken", "sold"]


FAULTS = {
    "": "m.csv is empty",
    HEAD: "no rows of transitions",
    "\n".join(LINES): "line 1: found no state or next state",
    MACHINE.replace("0.3,", "0.2,"): "lines 2-3: .* action 'run' in state 'good' sum to 0.9",
    "\n\n" + MACHINE.replace("0.1", "-0.1"): "line 10: .*'repair' in state 'worn' is -0.1",
    f"{HEAD}\r\ra,go,a,1,?": "line 3: the reward",
    MACHINE.replace("0.9", ""): "line 7: the probability of .*'repair' in state 'worn' is empty",
    MACHINE.replace("600", "n/a"): "line 5: the reward of .*'run' in state 'worn' is 'n/a'",
    MACHINE.replace("600", "NaN"): "line 5: the reward .* not a number",
    MACHINE.replace("600", "1/0"): "line 5: the reward .* not a number",
    MACHINE.replace("600", "inf"): "line 5: the reward .* infinite",
    MACHINE.replace("1250.5", "1,250.5"): "line 2 has 6 cells",
    MACHINE.replace("\n", ",\n").replace("1000", "1,000"): "line 3 has 7 cells",
    MACHINE[:-14]: "line 10: this row has no next state .*\n.*cut off",
    MACHINE[:-8]: "line 10: the reward .* is empty",
    MACHINE.replace("-400\n", '"-400\n', 1): "line 7: a quotation is never closed",
    MACHINE.replace("run,broken", "run,borken"): "line 6: .*'borken'.* misspelling of 'broken'",
    MACHINE.replace("run,broken", "run,Broken"): "line 6: .*'Broken'.* misspelling of 'broken'",
    MACHINE.replace("good,repair", "Good,repair"): "line 4: .*'Good'.* misspelling of 'good'",
    MACHINE.replace(HEAD, HEAD + ",cost"): "both a reward column, 'reward', and a cost column",
    MACHINE.replace(HEAD, HEAD + ",Reward"): "'reward', 'Reward' could each be the reward",
    "state,action,x,y,reward\nlow,a,0.5,0.5,1": "no next state or prob.*\n.*row per outcome",
    f"{HEAD}\n" + 's,a,s,1,"1,250"\n' * 2: "line 2: .* could be 1250 or 1.25.\n.*--decimal",
    f"{HEAD}\ns,a,s,1,1.250\n".replace(",", ";"): "line 2: .* could be 1.25 or 1250",
    MACHINE.replace("0.7,", '"0,7",').replace("600", "1.600"): "line 5: .* could be 1.6 or 1600",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=range(len(FAULTS)))
def test_a_fault_is_named_with_its_place(load, text, message):
    with pytest.raises(mk.ModelError, match=message):
        load(text)


def test_faults_of_different_kinds_are_listed_together(load):
    text = MACHINE.replace("0.3,", "0.2,").replace("600", "?").replace("run,broken", "run,brokn")
    with pytest.raises(mk.ModelError) as caught:
        load(text)
    places = [fault.split(":")[0] for fault in caught.value.faults]
    assert places == ["m.csv, line 5", "m.csv, lines 2-3", "m.csv, line 6"]


def test_lines_are_right_after_sorting_and_dropping_zeros(load):
    text = f"{HEAD}\nb,go,a,0,0\na,go,a,0,0\nb,go,a,1,0\n\na,go,b,0.5,0\nb,go,b,0,0\n"
    with pytest.raises(mk.ModelError, match=r"line 6: .*state 'a' sum to 0\.5"):
        load(text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_lines_of_every_length_are_split_alike(load, line_end, quote):
    rows = [("s" * k, "go", f"t{k}", 1.0, float(k)) for k in range(1, 150)]
    lines = [f"{s},{a},{quote}{t}{quote},{p},{r}" for s, a, t, p, r in rows]
    mdp = load(line_end.join([HEAD, *lines]), terminal=[row[2] for row in rows])
    assert rows_of(mdp) == rows


@pytest.mark.parametrize("length", [40, 50, 60, 110, 115, 120])
def test_a_long_line_with_a_cell_too_many_is_refused(load, length):
    with pytest.raises(mk.ModelError, match="line 2 has 6 cells"):
        load(f"{HEAD}\n{'s' * length},go,end,1,0,5\n")


def test_labels_stay_text(load):
    labels = ["NA", "007", "7", "None", "1e3", "true", "nan", "-1", "123456789012"]
    mdp = load("\n".join([HEAD, *(f"{x},{x},{x},1,0" for x in labels)]))
    assert mdp.states == labels == mdp.action_labels


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_that_excel_writes(load, encoding):
    text = MACHINE.replace("worn", "usé").replace("scrap", "€ Müll")
    mdp = load(text.encode(encoding))
    assert (mdp.states[1], mdp.action_labels[-1]) == ("usé", "€ Müll")


def test_both_forms_of_an_accent_are_one_label(load):
    assert len(load(f"{HEAD}\nus\u00e9,a,use\u0301,1,0\n").states) == 1


def test_a_cost_column_means_minimising(load):
    text = MACHINE.replace("reward", "Cost")
    assert load(text).minimize
    assert rows_of(load(text)) == MACHINE_ROWS
    assert not load(text, columns={"reward": "cost"}).minimize
    with pytest.raises(mk.ModelError, match="means minimising"):
        load(text, minimize=False)


def test_columns_can_be_named(load):
    text = MACHINE.replace(HEAD, "Zustand,action,Ziel,probability,Net gain,cost")
    columns = {"state": "Zustand", "next_state": "ziel", "reward": "Net gain"}
    assert rows_of(load(text, columns=columns)) == MACHINE_ROWS
    with pytest.raises(mk.ModelError, match="no column is headed 'Profit'"):
        load(text, columns={**columns, "reward": "Profit"})
    with pytest.raises(mk.ModelError, match="role first"):
        load(text, columns={"Zustand": "state"})


def test_the_decimal_mark_can_be_given(load):
    text = f"{HEAD}\ns,a,s,1,1.250\ns,b,s,1,0\n".replace(",", ";")
    assert [rows_of(load(text, decimal=mark))[0][4] for mark in ".,"] == [1.25, 1250]


def test_a_heading_in_per_cent_scales_its_column(load):
    mdp = load("state,action,next,Probability (%),reward\ns,a,s,70,0\ns,a,t,30,0\n")
    assert [row[3] for row in rows_of(mdp)] == [0.7, 0.3]


def test_terminal_rows_give_final_values_and_forbid_others(load):
    mdp = load(MACHINE + "sold,(terminal),,,12.5\n")
    assert mdp.final_values.tolist() == [0, 0, 0, 12.5]
    with pytest.raises(mk.ModelError, match="'sold' has no actions"):
        load(MACHINE + "lost,(terminal),,,\n")


def test_listing_terminal_states_allows_similar_labels(load):
    assert load(f"{HEAD}\ncold,a,gold,1,0\n", terminal=["gold"]).terminal_states == ["gold"]
    assert load(f"{HEAD}\n1,a,2,1,0\n", terminal={2: 5}, start=1).final_values.tolist() == [0, 5]


def test_gzipped_files(load):
    packed = gzip.compress(MACHINE.encode())
    assert rows_of(load(packed, "M.CSV.gz")) == MACHINE_ROWS
    with pytest.raises(mk.ModelError, match="cut off"):
        load(packed[:-12], "m.csv.gz")


def test_options_that_do_not_apply_are_refused(load):
    for option in "sheet", "target":
        with pytest.raises(mk.ModelError, match=f"'{option}' does not apply"):
            load(MACHINE, **{option: "x"})
    with pytest.raises(mk.ModelError, match="discount is missing"):
        load(MACHINE, discount=None)


def test_written_labels_never_start_a_formula_and_read_back(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "'=x", "-1", "a;=b", 'say "x", y', "two\nlines"]
    mdp = mk.MDP.from_rows([(x, x, x, 1, -1 / 3) for x in labels], discount=0.5)
    for name, separator in ("m.csv", ","), ("m.tsv", "\t"):
        mk.save(mdp, path := tmp_path / name)
        cells = [row[0] for row in csv.reader(io.StringIO(path.read_text()), delimiter=separator)]
        assert cells[1:7] == ["'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", "''=x", "-1"]
        assert rows_of(mk.load(path, discount=0.5)) == rows_of(mdp)


def read_in_bulk(path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LARGE_BYTES", 0)
        patch.setattr(blocks, "BLOCK_BYTES", 5000)
        patch.setattr(numbering, "MANY_LABELS", 1)
        patch.delattr(blocks, "split_records")
        return reader.read_table(path, TRANSITIONS)


def test_numbers_in_a_large_file_are_rounded_as_python_rounds_them(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=4000) * 10.0 ** rng.integers(-300, 300, 4000)
    values = np.append(values, rng.random(4000) * 10.0 ** rng.integers(-5, 18, 4000)).tolist()
    texts = [form % x for x in values for form in ("%r", "%.18e", "%.6g", "%.4f", "%.22g")]
    texts += [str(2**53 + k) for k in range(9)] + [str(2**64 + k) for k in range(-2, 2)]
    texts += ["1e23", "5e-324", "1e999", "-0", "1.", ".5", "0" * 30 + "1", "9007199254740992.5"]
    (path := tmp_path / "m.csv").write_text("\n".join([HEAD, *(f"s,a,s,1,{x}" for x in texts)]))
    assert read_in_bulk(path).numbers["reward"].tolist() == list(map(float, texts))


@pytest.mark.parametrize("letter", ["x", ""])
def test_many_labels_are_numbered_by_first_appearance(tmp_path, letter):
    rng = np.random.default_rng(1)
    names = [f"{k}{letter * (k % 90) * (k % 3 > 0)}" for k in range(6000)]
    states, nexts = ([names[k] for k in rng.integers(n, size=20_000)] for n in (3000, 6000))
    lines = [f"{state},a,{after},1,0" for state, after in zip(states, nexts, strict=True)]
    (path := tmp_path / "m.csv").write_text("\n".join([HEAD, *lines]))
    table = read_in_bulk(path)
    assert table.states == list(dict.fromkeys(states + nexts))
    assert [table.states[code] for code in table.codes["next state"]] == nexts


CELLS = ["1", "0", "07", "1.5", "2,500", "1.250", "-3e2", "5%", "a", "é", "", " ", "x" * 70]
cell = st.builds(
    str.format,
    st.sampled_from(["{}", "{}", "{}", '"{}"', " {} ", ' "{}" ', '"{}"""', '{}"', '"{};"', '"{}']),
    st.sampled_from(CELLS),
)
row = st.one_of(st.lists(cell, min_size=5, max_size=5), st.lists(cell, max_size=7))


@settings(max_examples=400)
@given(
    st.lists(row, max_size=6),
    st.sampled_from(";\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([1, 40]),
)
def test_both_readers_agree_on_untidy_files(
    tmp_path_factory, rows, separator, line_end, block_bytes
):
    path = tmp_path_factory.getbasetemp() / "untidy.csv"
    path.write_bytes(line_end.join(map(separator.join, [HEAD.split(","), *rows, []])).encode())

    def contents():
        try:
            table = reader.read_table(path, TRANSITIONS)
        except mk.ModelError as error:
            return str(error)
        found = {
            table.at(k): [table.label(role, k) for role in sorted(table.codes)]
            + [str(table.numbers[role][k]) for role in sorted(table.numbers)]
            for k in range(len(table.codes["state"]))
        }
        return table.states, {k: x for k, x in found.items() if x != [None] * 3 + ["nan"] * 2}

    expected = contents()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LARGE_BYTES", 0)
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        patch.setattr(numbering, "MANY_LABELS", 1)
        assert contents() == expected
