import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import mdpkit as mk
from tests.support.computed import random_tables, stored

MPIEXEC = shutil.which(
    "mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.getenv('PATH')}"
)
pytestmark = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="needs MPI: pip install mpi4py mpich"
)


def launch(ranks, *arguments):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-m", *map(str, arguments)]
    root = Path(__file__).parents[3]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=root)


@pytest.fixture(scope="module")
def model():
    return stored(random_tables(), minimize=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("mpi")
    mk.save(model, folder / "model.npz")
    data = bytearray((folder / "model.npz").read_bytes())
    data[data.index(b"probabilities.npy") + 8 * len(model.rows.probabilities)] ^= 1
    (folder / "damaged.npz").write_bytes(data)
    return folder


def test_ranks_agree_and_fail_together(folder, model):
    finished = launch(4, "tests.support.mpi_cases", folder)
    assert finished.returncode == 0, finished.stderr
    truth = mk.solve(model)
    for size in (1, 2, 4):
        ranks = [json.loads((folder / f"{size}-{rank}.json").read_text()) for rank in range(size)]
        for case in ("mapped", "on_the_fly", "only_own_rows", "resumed"):
            answer = ranks[0][case]
            assert all(rank[case] == answer for rank in ranks)
            assert answer["bound"] <= 1e-8 * np.abs(truth.values).max(), case
            for values in (truth.values, mk.evaluate(model, dict(answer["policy"])).values):
                assert np.abs(answer["values"] - values).max() <= answer["bound"]
        assert (ranks[0]["resumed"]["iterations"] <= 2) == (size > 1)
        for rank in ranks:
            assert rank["fewer_states_than_ranks"]["values"] == pytest.approx([2])
            powers = sorted(rank["far_goal"]["values"], reverse=True)
            assert powers == pytest.approx(0.5 ** np.arange(200), rel=1e-8, abs=0)
            for case, message in [
                ("bad_sum", "ModelError.*action 2 in state 299 sum to 0.5"),
                ("failure_in_mid_solve", "OSError: the disk is on fire"),
                ("missing_file", "ModelError.*absent.npz"),
                ("damaged_file", "ModelError.*checksum of probabilities"),
                ("foreign_checkpoint", "ModelError.*another model"),
                ("out_of_time", "ConvergenceError"),
                ("other_settings", "ModelError.*same settings"),
                ("other_rewards", "ModelError.*same rewards"),
                ("other_data", "ModelError.*same rewards"),
            ][: 6 + 3 * (size > 1)]:
                assert re.search(message, rank[case]["error"]), (size, case)


def test_the_command_speaks_once(folder, model):
    finished = launch(2, "mdpkit", "solve", folder / "model.npz", "--mpi", "--json")
    assert finished.returncode == 0, finished.stderr
    answer = json.loads(finished.stdout)
    error = np.abs(list(answer["values"].values()) - mk.solve(model).values).max()
    assert error <= answer["error_bound"]
    failed = launch(2, "mdpkit", "solve", folder / "damaged.npz", "--mpi")
    assert (failed.returncode, failed.stdout, failed.stderr.count("damaged (")) == (2, "", 1)
    assert "Traceback" not in failed.stderr
