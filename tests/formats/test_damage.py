"""A saved model with one wrong byte opens as it was, or is refused with a clear error."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mdpkit as mk
from tests.support.tables import HEADINGS, MACHINE_ROWS, rows_of


@pytest.mark.parametrize("suffix", ["parquet", "npz", "xlsx", "csv.gz"])
def test_a_wrong_byte_never_gives_another_model(tmp_path, suffix):
    mdp, path = mk.MDP.from_rows(MACHINE_ROWS, discount=0.9), tmp_path / f"m.{suffix}"
    mk.save(mdp, path)
    data = path.read_bytes()
    for place in np.random.default_rng(0).permutation(len(data))[:400].tolist():
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x81]) + data[place + 1 :])
        with suppress(mk.ModelError):
            assert rows_of(mk.load(path, discount=0.9)) == rows_of(mdp)


def test_an_array_with_a_garbled_header_is_refused(tmp_path):
    mk.save(mk.MDP.from_rows(MACHINE_ROWS, discount=0.9), path := tmp_path / "m.npz")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"'shape': (", b"'shape': '"))
    with pytest.raises(mk.ModelError, match="damaged"):
        mk.load(path)


def test_parquet_labels_stored_as_bytes_are_text(tmp_path):
    columns = [
        [cell.encode() if isinstance(cell, str) else float(cell) for cell in column]
        for column in zip(*MACHINE_ROWS, strict=True)
    ]
    pq.write_table(pa.table(columns, HEADINGS), path := tmp_path / "m.parquet")
    assert rows_of(mk.load(path, discount=0.9)) == MACHINE_ROWS


def test_a_missing_sheet_is_not_called_damage(tmp_path):
    mk.save(mk.MDP.from_rows(MACHINE_ROWS, discount=0.9), path := tmp_path / "m.xlsx")
    with pytest.raises(mk.ModelError, match="has no sheet 'other'") as refusal:
        mk.load(path, discount=0.9, sheet="other")
    assert "damaged" not in str(refusal.value)
