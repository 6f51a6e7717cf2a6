"""The compile cache, atomic writes and the thread pool."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mdpkit as mk
from mdpkit.runtime.files import atomic_write
from mdpkit.runtime.threads import parallel_map

JOB = """
import mdpkit as mk
print(mk.MDP.from_rows([(0, 0, 0, 0.5, 1), (0, 0, 0, 0.5, 3)], discount=0).rows.rewards[0])
"""


def start(cache, **settings):
    environment = {**os.environ, "MDPKIT_CACHE": str(cache), **settings}
    return subprocess.Popen([sys.executable, "-c", JOB], env=environment, stdout=subprocess.PIPE)


def output(process):
    return float(process.communicate()[0])


def test_the_cache_survives_races_and_damage_and_follows_changes_in_other_files(tmp_path):
    cache = tmp_path / "cache"
    assert [output(process) for process in [start(cache) for _ in range(3)]] == [2, 2, 2]
    entries = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    assert output(start(cache)) == 2
    assert entries and {path: path.stat().st_mtime_ns for path in cache.iterdir()} == entries

    for path in entries:
        path.write_bytes(path.read_bytes()[:100])
    assert output(start(cache)) == 2

    copy = shutil.copytree(Path(mk.__file__).parent, tmp_path / "source" / "mdpkit")
    callee = copy / "compiling" / "__init__.py"
    callee.write_text(callee.read_text().replace("builder.fma(*arguments)", "arguments[1]"))
    assert output(start(cache, PYTHONPATH=str(copy.parent))) == 6


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert output(start(tmp_path / "file" / "cache")) == 2


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "policy.csv"
    path.write_text("old")
    with pytest.raises(mk.ModelError, match=r"policy.csv: No space"), atomic_write(path) as file:
        file.write(b"half of the new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("policy.csv", "old")]


def test_nested_maps_keep_their_order_and_pass_errors_on():
    table = parallel_map(lambda i: parallel_map(lambda j: i * j, range(4)), range(5))
    assert table == [[i * j for j in range(4)] for i in range(5)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda i: 1 / i, range(-20, 20))
