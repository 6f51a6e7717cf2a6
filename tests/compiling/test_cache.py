import os
import shutil
import subprocess
import sys
from pathlib import Path

import mdpkit as mk

JOB = """
import mdpkit as mk
print(mk.MDP.from_rows([(0, 0, 0, 0.5, 1), (0, 0, 0, 0.5, 3)], discount=0).rows.rewards[0])
"""


def start(cache, job=JOB, **settings):
    environment = {**os.environ, "MDPKIT_CACHE": str(cache), **settings}
    return subprocess.Popen([sys.executable, "-c", job], env=environment, stdout=subprocess.PIPE)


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


def test_an_upgrade_under_a_running_process_does_not_poison_the_cache(tmp_path):
    copy = shutil.copytree(Path(mk.__file__).parent, tmp_path / "mdpkit")
    module = copy / "price.py"
    module.write_text("from mdpkit.compiling import kernel\n@kernel\ndef price(): return 1.0\n")
    job = "from mdpkit.price import price\n{}\nprint(price())"
    upgrade = f"text = open({str(module)!r}).read(); open({str(module)!r}, 'w')"
    upgrade += ".write(text.replace('1.0', '25.0'))"
    settings = {"cache": tmp_path / "cache", "PYTHONPATH": str(tmp_path)}
    assert output(start(job=job.format(upgrade), **settings)) == 1
    assert output(start(job=job.format(""), **settings)) == 25
    assert len(list(settings["cache"].iterdir())) == 1
