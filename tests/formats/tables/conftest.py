import pytest

import mdpkit as mk
from mdpkit.formats.tables.csv import blocks, reader
from mdpkit.models.building.tables import numbering


@pytest.fixture(params=["small", "large"])
def load(request, tmp_path, monkeypatch):
    """Load a text as a small file is read, and again as a large one is."""
    monkeypatch.chdir(tmp_path)
    if request.param == "large":
        monkeypatch.setattr(reader, "LARGE_BYTES", 0)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 40)
        monkeypatch.setattr(numbering, "MANY_LABELS", 1)

    def load(text, name="m.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return mk.load(name, **{"discount": 0.9, **options})

    return load
