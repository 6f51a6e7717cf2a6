"""A number or a label is what the sheet shows, or else the file is refused."""

import math
import uuid

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import mdpkit as mk
from tests.support.tables import HEAD, HEADINGS, MACHINE_ROWS, rows_of


def by_xlsxwriter(path, rows, result=0):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for k, row in enumerate(rows):
            for column, cell in enumerate(row):
                is_formula = str(cell).startswith("=")
                sheet.write(k, column, cell, *[None, result] * is_formula)


def by_openpyxl(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize("write", [by_xlsxwriter, by_openpyxl])
@pytest.mark.parametrize(
    ("row", "cell"), [(["s", "sell", "s", 1, "=100-40"], "E3"), (["=A2"] * 5, "A3")]
)
def test_a_formula_that_was_never_calculated_is_refused(tmp_path, write, row, cell):
    write(path := tmp_path / "m.xlsx", [HEADINGS, ["s", "keep", "s", 1, 0], row])
    with pytest.raises(mk.ModelError, match=f"cell {cell}: this formula has never been calculated"):
        mk.load(path, discount=0.9)


def test_formulas_with_a_result_or_outside_the_model_are_no_fault(tmp_path):
    by_xlsxwriter(path := tmp_path / "m.xlsx", [HEADINGS, ["s", "sell", "s", 1, "=100-40"]], 60)
    assert rows_of(mk.load(path, discount=0.9)) == [("s", "sell", "s", 1, 60)]
    rows = [[*HEADINGS, "twice"], ["s", "sell", "s", 1, 60, "=2*E2"], ["Total", "", "", "", "=E2"]]
    by_xlsxwriter(path, rows)
    assert rows_of(mk.load(path, discount=0.9)) == [("s", "sell", "s", 1, 60)]


@pytest.mark.parametrize(
    "row", [["#REF!"] * 5, ["#REF!"], ["b", "go", "#N/A", 1, 1], ["b", "go", "a", 1, "#DIV/0!"]]
)
def test_error_cells_are_named(tmp_path, row):
    by_openpyxl(path := tmp_path / "m.xlsx", [HEADINGS, ["a", "go", "b", 1, 1], row])
    with pytest.raises(mk.ModelError, match=r"row 3: .*#"):
        mk.load(path, discount=0.9)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD},notes\na,go,a,1,1,250.5\na,wait,a,1,300\n",
        f"{HEAD},notes\na,go,a,1,1,250.5\na,wait,a,1,300,cheap\n",
        f"{HEAD},source\na,go,a,1,1,250.5,\na,wait,a,1,300,\n",
        f"{HEAD},\na,go,a,1,1,250.5\na,wait,a,1,300,\n",
        f"{HEAD},source\na,go,a,1,2,5\na,wait,a,1,300\n",
        f"{HEAD},notes\na,go,a,1,1,250.5\n".replace(",", " "),
    ],
)
def test_a_number_that_spills_into_the_next_column_is_refused(load, text):
    with pytest.raises(mk.ModelError, match=r"line 2: .* looks like one number"):
        load(text)


def test_a_column_of_numbers_after_the_reward_is_no_spill(load):
    mdp = load(f"{HEAD},n\na,go,a,1,1,250\na,wait,a,1,300,5\n# checked\nTotal,,,2,301\n")
    assert [row[4] for row in rows_of(mdp)] == [1, 300]


@pytest.mark.parametrize("separator", "\t|; ")
def test_a_point_before_three_digits_needs_a_sign_of_its_meaning(load, separator):
    text = f"{HEAD}\na,go,a,1,1.250\n".replace(",", separator)
    with pytest.raises(mk.ModelError, match=r"line 2: .* could be 1\.25 or 1250"):
        load(text, "m.tsv")
    for other, expected in ("0.5", 1.25), ("0,5", 1250):
        more = separator.join(["a", "stop", "a", "1", other])
        assert rows_of(load(text + more, "m.tsv"))[0][4] == expected


def test_a_saved_tsv_file_needs_none(tmp_path):
    mk.save(mk.MDP.from_rows(rows := [("a", "go", "a", 1, 1.125)], discount=0), tmp_path / "m.tsv")
    assert rows_of(mk.load(tmp_path / "m.tsv", discount=0)) == rows


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("zużyty", "cp1250"),
        ("počkat", "cp1250"),
        ("kırık", "cp1254"),
        ("sugedęs", "cp1257"),
        ("да", "cp1251"),
        ("καλό", "cp1253"),
        ("故障", "shift_jis"),
        ("故障", "gbk"),
        ("고장", "cp949"),
        ("usé", "mac_roman"),
        ("usé", "cp850"),
        ("très usé", "cp1252"),
    ],
)
def test_text_in_a_code_page_is_read_rightly_or_refused(load, label, encoding):
    data = f"{HEAD}\n{label},go,{label},1,1\n".encode(encoding)
    with pytest.raises(mk.ModelError, match=r"not Unicode.*\n.*--encoding"):
        load(data)
    assert load(data, encoding=encoding).states == [label]


def test_a_comment_may_be_in_any_code_page(load):
    assert load(f"# très usé\n{HEAD}\na,go,a,1,1\n".encode("cp1252")).states == ["a"]


def test_a_wrong_encoding_is_refused(load):
    for encoding, message in ("latin-0x", "no encoding"), ("ascii", "as ascii"):
        with pytest.raises(mk.ModelError, match=message):
            load(f"{HEAD}\né,go,é,1,1\n", encoding=encoding)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("minimize", [False, True])
def test_a_dead_end_reads_back(tmp_path, suffix, minimize):
    worst = math.inf if minimize else -math.inf
    rows = [("a", "stay", "a", 1, 1), ("a", "jump", "pit", 1, 2), ("pit", "climb", "pit", 1, worst)]
    mk.save(mk.MDP.from_rows(rows, discount=0.5, minimize=minimize), tmp_path / f"m.{suffix}")
    report = mk.check(mdp := mk.load(tmp_path / f"m.{suffix}", discount=0.5))
    assert rows_of(mdp) == rows
    assert (report.dead_ends, report.absorbing_states, report.reward_range) == (["pit"], [], (1, 2))


@pytest.mark.parametrize("text", ["-inf", "-Inf", "-Infinity", "−∞"])
def test_minus_infinity_makes_an_action_unavailable(load, text):
    assert load(f"{HEAD}\na,stay,a,1,1\na,jump,a,1,{text}\n").actions("a") == ["stay"]


def test_a_function_may_rule_an_action_out_with_no_possible_outcome():
    outcomes = {"stay": [(0, 1, 1)], "jump": [(9, 0, -math.inf)]}
    mdp = mk.MDP.from_function(0, list(outcomes), lambda _, a: outcomes[a], discount=0.5)
    assert rows_of(mdp) == [(0, "stay", 0, 1, 1)]


KEYS = [uuid.UUID(int=2**127 + k) for k in range(2)]
LABEL_COLUMNS = {
    "large binary": (pa.array([b"up", b"down"], pa.large_binary()), ["up", "down"]),
    "fixed binary": (pa.array([b"up\0\0", b"down"], pa.binary(4)), ["up", "down"]),
    "binary categories": (pa.array([b"up", b"down"]).dictionary_encode(), ["up", "down"]),
    "raw bytes": (pa.array([x.bytes for x in KEYS], pa.binary(16)), [x.hex for x in KEYS]),
    "periods": (pa.array(pd.period_range("2024-01", periods=2, freq="M")), ["2024-01", "2024-02"]),
    "intervals": (pa.array(pd.interval_range(0, 2).array), ["(0, 1]", "(1, 2]"]),
}


@pytest.mark.parametrize("kind", LABEL_COLUMNS)
def test_labels_in_parquet_are_what_they_show(tmp_path, kind):
    column, (first, second) = LABEL_COLUMNS[kind]
    table = pa.table([column, ["go"] * 2, column.take([1, 0]), [1, 1], [3, 4]], HEADINGS)
    pq.write_table(table, path := tmp_path / "m.parquet")
    expected = [(first, "go", second, 1, 3), (second, "go", first, 1, 4)]
    assert rows_of(mk.load(path, discount=0.9)) == expected


@pytest.mark.parametrize("name", ["m.parquet", "model"])
@pytest.mark.parametrize("keys", [None, ["action"], ["state", "action"]])
def test_a_folder_of_parquet_files_is_one_table(tmp_path, name, keys):
    numbers = {"good": "007", "worn": "8", "broken": "9", "sold": "10"}
    rows = [(numbers[s], a, numbers[t], p, r) for s, a, t, p, r in MACHINE_ROWS]
    pq.write_to_dataset(pa.table(pd.DataFrame(rows, columns=HEADINGS)), tmp_path / name, keys)
    (tmp_path / name / "_SUCCESS").touch()
    assert sorted(rows_of(mk.load(tmp_path / name, discount=0.9))) == sorted(rows)
