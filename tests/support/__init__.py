"""Reference answers and helpers shared by the tests."""

import json
import multiprocessing
import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COURSE = json.loads((HERE / "course.json").read_text())
TRAPS = json.loads((HERE / "traps.json").read_text())

DATA = HERE.parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data files are not in ../shared/data"
)
needs_signals = pytest.mark.skipif(os.name != "posix", reason="Windows has no POSIX signals")
needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)
