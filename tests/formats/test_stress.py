"""Files, learning and POMDPs under a full disk, many threads and a fork."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import mdpkit as mk
from tests.support import needs_fork, needs_signals
from tests.support.tables import FIXTURES


@needs_signals
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet", "npz", "drn", "mdp"])
def test_a_save_that_runs_out_of_space_says_so_and_keeps_the_old_file(tmp_path, suffix):
    import resource

    mdp, path = mk.problems.beam_grid(), tmp_path / f"grid.{suffix}"
    mk.save(mdp, path)
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, limits[1]))
    try:
        with pytest.raises(mk.ModelError, match=f"grid.{suffix}.*old file is unchanged"):
            mk.save(mdp, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def work(_):
    models = [
        mk.load(FIXTURES / "machine.csv", discount=0.9),
        mk.load(FIXTURES / "machine-v1.npz"),
        mk.load(FIXTURES / "courier.drn", target="done", reward="time"),
        mk.load(FIXTURES / "boiler.pomdp").mdp,
    ]
    return (
        [mdp.rows.rewards.tolist() for mdp in models],
        mk.learn(models[0], steps=5000).values.tolist(),
        mk.solve_pomdp(mk.problems.tiger(), time_limit=None).lower,
    )


def test_threads_get_the_same_results():
    expected = work(0)
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, range(12))) == [expected] * 12


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_the_same_results():
    expected = work(0)
    with multiprocessing.get_context("fork").Pool(1) as processes:
        assert processes.apply_async(work, [0]).get(120) == expected
