"""Packed files cost what their content costs, or are refused before they do."""

import gzip
import tarfile
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

import mdpkit as mk
from mdpkit.formats import streams
from tests.support.tables import HEADINGS, MACHINE, MACHINE_ROWS, rows_of


def test_storm_gzips_a_tar(tmp_path):
    mk.save(mk.MDP.from_rows([(0, "go", 0, 1, 1)], discount=0.9), plain := tmp_path / "m.drn")
    with tarfile.open(path := tmp_path / "m.drn.gz", "w:gz") as archive:
        archive.add(plain, "m.drn")
    assert mk.solve(mk.load(path)).value(0) == pytest.approx(10)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(plain, "one.drn")
        archive.add(plain, "two.drn")
    with pytest.raises(mk.ModelError, match="tar archive of 2 files"):
        mk.load(path)


@pytest.mark.parametrize(
    "name", ["m.csv.gz", "m.drn.gz", "m.mdp.gz", "m.npz.gz", "m.umb", "m.tra.gz"]
)
def test_a_file_that_unpacks_to_gigabytes_is_refused(tmp_path, name):
    (path := tmp_path / name).write_bytes(gzip.compress(b"a,go,a,1,1\n" * 10**6) * 500)
    with pytest.raises(mk.ModelError, match="over 64 MB and over 100 times its size"):
        mk.load(path, discount=0.9)


def test_ordinary_content_may_unpack_to_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREELY_UNPACKED", 10)
    (path := tmp_path / "m.csv.gz").write_bytes(gzip.compress(MACHINE.encode()))
    assert rows_of(mk.load(path, discount=0.9)) == MACHINE_ROWS


def machine_book():
    book = openpyxl.Workbook()
    for row in HEADINGS, *MACHINE_ROWS:
        book.active.append(row)
    return book


@pytest.mark.parametrize(("column", "row"), [("XFD", 1_048_576), ("Z", 10**6), ("XFD", 2000)])
def test_a_sheet_with_a_stray_far_cell_is_refused(tmp_path, column, row):
    (book := machine_book()).active[f"{column}{row}"] = " "
    book.save(path := tmp_path / "m.xlsx")
    with pytest.raises(mk.ModelError, match=f"row {row:,} and column {column}, .* 2,000,000 cells"):
        mk.load(path, discount=0.9)


def test_a_far_cell_costs_nothing_if_it_is_empty_or_on_another_sheet(tmp_path):
    (book := machine_book()).active["XFD1048576"].font = Font(bold=True)
    book.create_sheet("Notes")["XFD1048576"] = "x"
    book.save(path := tmp_path / "m.xlsx")
    assert rows_of(mk.load(path, discount=0.9, sheet="Sheet")) == MACHINE_ROWS


@pytest.mark.parametrize(
    "last", ["", '<table:table-cell office:value-type="float" office:value="1"/>']
)
def test_repeated_cells_in_opendocument_count_only_before_a_filled_one(tmp_path, last):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    gap = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = ["".join(map(cell.format, row)) + gap for row in (HEADINGS, *MACHINE_ROWS)]
    content = (
        '<office:document-content><office:body><office:spreadsheet><table:table table:name="A">'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        + f'<table:table-row table:number-rows-repeated="50000">{gap}</table:table-row>'
        + f"<table:table-row>{gap}{last}</table:table-row>"
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(path := tmp_path / "m.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    if last:
        with pytest.raises(mk.ModelError, match="row 50,011 and column ALM"):
            mk.load(path, discount=0.9)
    else:
        assert rows_of(mk.load(path, discount=0.9)) == MACHINE_ROWS
