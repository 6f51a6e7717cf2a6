"""Workbooks, Parquet, data frames and policies, and models written as tables."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import mdpkit as mk
from mdpkit.formats.tables import workbook
from mdpkit.models.building.tables import numbering
from tests.support.tables import HEADINGS, MACHINE_ROWS, rows_of

TABLES = ["csv", "tsv", "xlsx", "parquet", "csv.gz", "xlsx.gz", "parquet.gz"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    return pd.DataFrame(MACHINE_ROWS, columns=HEADINGS)


@pytest.fixture
def machine():
    return mk.MDP.from_rows(MACHINE_ROWS, discount=0.9)


def write_book(merge=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save("m.xlsx")


@pytest.mark.parametrize("suffix", TABLES)
def test_a_model_of_costs_reads_back(suffix):
    mk.save(mk.MDP.from_rows(MACHINE_ROWS, discount=0.9, minimize=True), f"m.{suffix}")
    mdp = mk.load(f"m.{suffix}", discount=0.9)
    assert (rows_of(mdp), mdp.minimize) == (MACHINE_ROWS, True)


@pytest.mark.parametrize("suffix", TABLES[:4])
@pytest.mark.parametrize("terminal", [{"gold": 3.5}, {"gold": 0}])
def test_final_values_and_similar_labels_read_back(suffix, terminal):
    mdp = mk.MDP.from_rows([("cold", 1, "gold", 1, 2)], discount=0.5, terminal=terminal)
    mk.save(mdp, f"m.{suffix}")
    assert mk.solve(mk.load(f"m.{suffix}", discount=0.5)).value("cold") == 2 + terminal["gold"] / 2


def test_pandas_reads_what_is_written_and_the_reverse(frame, machine):
    for name, read, write in [
        ("m.csv", pd.read_csv, frame.to_csv),
        ("m.parquet", pd.read_parquet, frame.to_parquet),
        ("m.xlsx", lambda name: pd.read_excel(name, engine="openpyxl"), frame.to_excel),
    ]:
        mk.save(machine, name)
        assert list(read(name).itertuples(index=False, name=None)) == MACHINE_ROWS
        write(name)
        assert rows_of(mk.load(name, discount=0.9)) == MACHINE_ROWS


def test_labels_that_are_the_same_as_text_are_not_written():
    with pytest.raises(mk.ModelError, match="'1' would be the same as 1"):
        mk.save(mk.MDP.from_rows([(1, 0, 1, 1, 0), ("1", 0, 1, 1, 0)], discount=0), "m.csv")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_cut_off_file_is_refused(tmp_path, machine, suffix, kept):
    mk.save(machine, path := tmp_path / f"m.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(mk.ModelError, match=r"cut off|empty"):
        mk.load(path, discount=0.9)


def test_unknown_and_missing_files_are_refused(machine):
    with pytest.raises(mk.ModelError, match=r"known types are .*\.csv, .*\.npz"):
        mk.load("m.pickle")
    with pytest.raises(mk.ModelError, match=r"Cannot read m\.csv: No such file"):
        mk.load("m.csv", discount=0.9)
    with pytest.raises(mk.ModelError, match=r"only \.xlsx is written"):
        mk.save(machine, "m.ods")


def test_the_sheet_with_the_table_is_found_and_rows_keep_their_numbers():
    rows = [["Title"], [], *([None, *row] for row in [HEADINGS, *MACHINE_ROWS])]
    write_book(Notes=[["state", "of play"]], Data=rows)
    assert rows_of(mk.load("m.xlsx", discount=0.9)) == MACHINE_ROWS
    rows[4][4] = datetime.date(2024, 1, 3)
    write_book(Data=rows)
    with pytest.raises(mk.ModelError, match=r"sheet 'Data', row 5: the probability .* a fraction"):
        mk.load("m.xlsx", discount=0.9)


def test_two_tables_need_a_choice_of_sheet():
    write_book(A=[HEADINGS, [1, 2, 1, 1, 0]], B=[HEADINGS, ["007", 1.5, "007", "100%", 0]])
    with pytest.raises(mk.ModelError, match=r"'A', 'B' each hold.*--sheet"):
        mk.load("m.xlsx", discount=0.9)
    assert rows_of(mk.load("m.xlsx", discount=0.9, sheet="A")) == [("1", "2", "1", 1, 0)]
    assert rows_of(mk.load("m.xlsx", discount=0.9, sheet="b")) == [("007", "1.5", "007", 1, 0)]


def test_a_merged_cell_counts_in_each_of_its_rows():
    write_book(merge="A2:A4", Data=[HEADINGS, *MACHINE_ROWS])
    assert rows_of(mk.load("m.xlsx", discount=0.9)) == MACHINE_ROWS


def test_labels_in_a_workbook_are_text_cells():
    labels = ["=1+1", "{=A1}", "http://example.com", "007", "<r><t>x</t></r>"]
    mk.save(mk.solve(mk.MDP.from_rows([(x, x, x, 1, 1) for x in labels], discount=0)), "m.xlsx")
    cells = openpyxl.load_workbook("m.xlsx").active["A"][1:]
    assert [(c.value, c.data_type, c.hyperlink) for c in cells] == [(x, "s", None) for x in labels]


def test_a_table_too_long_for_a_sheet_is_refused(machine, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 9)
    with pytest.raises(mk.ModelError, match=r"Use \.csv or \.parquet"):
        mk.save(machine, "m.xlsx")


FRAMES = {
    "plain": lambda f: f,
    "objects": lambda f: f.astype(object),
    "text": lambda f: f.astype(str),
    "categories": lambda f: f.astype({"state": "category", "next_state": "category"}),
    "indexed": lambda f: f.set_index(["state", "action"]),
    "other headings": lambda f: f.set_axis(["From", "a", "To", "Prob", "R"], axis=1).iloc[:, ::-1],
    "empty row": lambda f: f.reindex(range(10)),
    "arrow": pa.table,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_data_frames(frame, kind):
    assert rows_of(mk.MDP.from_rows(FRAMES[kind](frame), discount=0.9)) == MACHINE_ROWS


def test_a_frames_labels_keep_their_types_and_its_numbers_are_copied():
    frame = pd.DataFrame([(0, (1, 2), 1.0, 1.0, 5.0)], columns=[*HEADINGS[:4], "gain"])
    mdp = mk.MDP.from_rows(frame, discount=0.9, columns={"cost": "gain"})
    frame.loc[0, "probability"] = 7
    assert (rows_of(mdp), mdp.minimize) == ([(0, (1, 2), 1, 1, 5)], True)


def test_faults_in_a_frame_name_the_row(frame):
    frame.loc[3, "reward"] = np.nan
    with pytest.raises(mk.ModelError, match="row 4: the reward of action 'run' in state 'worn'"):
        mk.MDP.from_rows(frame, discount=0.9)
    frame.loc[1, "next_state"] = None
    with pytest.raises(mk.ModelError, match="row 2: this row has no next state"):
        mk.MDP.from_rows(frame, discount=0.9)
    with pytest.raises(mk.ModelError, match="no rows"):
        mk.MDP.from_rows(frame[:0], discount=0.9)


@pytest.mark.parametrize("suffix", TABLES[:4])
def test_solutions_evaluations_and_policies_read_back_as_policies(suffix):
    rows = [((0, s), a, (0, s + 1), 1, a * s) for s in range(3) for a in (-1, 0, 1)]
    mdp = mk.MDP.from_rows(rows, discount=0.9)
    best = mk.solve(mdp)
    mixed = mk.Policy(mdp, {(0, 0): 1, (0, 1): {-1: 0.25, 1: 0.75}, (0, 2): 0})
    for thing, policy in (best, best.policy), (mixed, mixed), (mk.evaluate(mdp, mixed), mixed):
        mk.save(thing, f"p.{suffix}")
        assert dict(mk.load_policy(f"p.{suffix}", mdp)) == dict(policy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ngood,run\nworn,scrap", "line 3: action 'scrap' is not available in state 'worn'"),
        ("\ngood,run\nnew,run", "line 3: there is no state 'new'"),
        ("\ngood,run\nworn,run", "no action for state 'broken'"),
        ("\ngood,run\ngood,repair", "lines 2-3: the state 'good' is listed more than once"),
        (",p\ngood,run,half", "line 2: the probability .* is 'half'"),
        (",p\ngood,run,50%\nworn,run,1\nbroken,scrap,1", "state 'good' sum to 0.5"),
    ],
)
def test_a_faulty_policy_is_refused(tmp_path, machine, text, message):
    (tmp_path / "p.csv").write_text("state,action" + text)
    with pytest.raises(mk.ModelError, match=message):
        mk.load_policy("p.csv", machine)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_a_slice_of_a_large_frame_keeps_its_labels(monkeypatch, frame, kind):
    monkeypatch.setattr(numbering, "MANY_LABELS", 1)
    table = pa.table(frame.reindex(range(-2, 10)).reset_index(drop=True))
    table = table.cast(pa.schema(zip(HEADINGS, [kind] * 3 + [pa.float64()] * 2, strict=True)))
    assert rows_of(mk.MDP.from_rows(table[1:], discount=0.9)) == MACHINE_ROWS
