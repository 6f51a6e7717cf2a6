import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.cli import main
from mdpkit.formats.npz.container import write_archive
from mdpkit.planning import tuning
from mdpkit.planning.large.checkpoints import Checkpoint
from tests.support import needs_signals
from tests.support.computed import as_if_huge, computed, random_tables, stored, worn_machine

TABLES = random_tables(1300)
COSTS = (*TABLES[:3], np.abs(TABLES[3]))
MODELS = {
    "stored": lambda: stored(COSTS, 0.99, minimize=True),
    "total": lambda: stored(COSTS, 1, minimize=True),
    "computed": lambda: computed(COSTS, discount=0.99, minimize=True),
}


@pytest.mark.parametrize("kind", MODELS)
def test_an_interrupted_solve_resumes(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "TOPOLOGICAL_OUTCOMES", 0)  # That one pass is too short to save.
    path, write, truth = tmp_path / "run.npz", Checkpoint.write, mk.solve(MODELS[kind]())
    finite = np.isfinite(truth.values)

    def gap(values):
        return np.abs(values[finite] + truth.values[finite]).max()

    def write_and_interrupt(self, values):
        if gap(values) < 1e-4:
            write(self, values)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(Checkpoint, "write", write_and_interrupt)
        mk.solve(MODELS[kind](), checkpoint=path, checkpoint_every=0)
    assert "offer" in [entry.name for entry in caught.traceback]
    gaps = []
    monkeypatch.setattr(Checkpoint, "write", lambda _, values: gaps.append(gap(values)))
    resumed = mk.solve(MODELS[kind](), checkpoint=path, checkpoint_every=0)
    assert resumed.values == pytest.approx(
        truth.values, abs=resumed.error_bound + truth.error_bound
    )
    first, gaps[:] = gaps[0], []
    mk.solve(MODELS[kind](), checkpoint=tmp_path / "new", checkpoint_every=0)
    assert first < 1e-2 < gaps[0]


@pytest.mark.parametrize("build", [stored, computed])
def test_a_checkpoint_of_another_model_is_refused(build, tmp_path):
    mk.solve(build(TABLES), checkpoint=(path := tmp_path / "run.npz"))
    before, rewards = path.read_bytes(), TABLES[3].copy()
    rewards[np.flatnonzero(TABLES[0][:, 0])[-1], 0, 0] += 1e-9
    for other, cause in [
        (build((*TABLES[:3], rewards)), "other transitions or rewards"),
        (build(TABLES, minimize=True), "other transitions or rewards"),
        (build(TABLES, discount=0.5), "discount 0.9, not 0.5"),
        (build(random_tables()), "1,300 states, not 300"),
    ]:
        with pytest.raises(mk.ModelError, match=f"checkpoint of another model, with {cause}"):
            mk.solve(other, checkpoint=path)
    assert path.read_bytes() == before


def test_other_files_are_never_overwritten(tmp_path, capsys):
    mk.save(mk.problems.forest(), model := tmp_path / "model.npz")
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path in (model, notes):
        before = path.read_bytes()
        assert main(["solve", str(model), "--checkpoint", str(path)]) == 2
        assert "another" in capsys.readouterr().err
        assert path.read_bytes() == before


KILLED_WHILE_WRITING = """
import os, signal, sys, numpy, mdpkit as mk
def die(member, array, **options):
    member.write(array.tobytes()[:100])
    os.kill(os.getpid(), signal.SIGKILL)
numpy.lib.format.write_array = die
mk.solve(mk.problems.beam_grid(), checkpoint=sys.argv[1])
"""


@needs_signals
def test_a_kill_while_writing_leaves_the_previous_checkpoint(tmp_path):
    mk.solve(mk.problems.beam_grid(), checkpoint=(path := tmp_path / "run.npz"))
    before = path.read_bytes()
    status = subprocess.call([sys.executable, "-c", KILLED_WHILE_WRITING, path], timeout=300)
    assert (status, path.read_bytes()) == (-signal.SIGKILL, before)


def test_version_1_still_opens(tmp_path):
    path = tmp_path / "run.npz"
    path.write_bytes((Path(__file__).parents[2] / "fixtures/checkpoint-v1.npz").read_bytes())
    mdp = mk.MDP.from_rows([("s", "stay", "s", 1, 1)], discount=0.5)
    assert mk.solve(mdp, checkpoint=path).value("s") == 2


def test_version_1_of_a_computed_model_had_another_checksum(tmp_path):
    path, mdp = tmp_path / "run.npz", MODELS["computed"]()
    truth = mk.solve(mdp, checkpoint=tmp_path / "new.npz")
    header = {"states": 1300, "discount": 0.99, "checksum": 0}
    write_archive(path, "Checkpoint", 1, header, {"values": -truth.values})
    with pytest.raises(mk.ModelError, match="other transitions"):
        mk.solve(MODELS["stored"](), checkpoint=path)
    with pytest.raises(mk.ModelError, match=r"discount 0\.99"):
        mk.solve(mdp.replace(discount=0.5), checkpoint=path)
    assert mk.solve(mdp, checkpoint=path).iterations < truth.iterations


@pytest.mark.parametrize(("prefix", "build"), [("", stored), ("computed-", computed)])
def test_a_released_checkpoint_gives_its_values_to_its_own_model_only(
    prefix, build, tmp_path, monkeypatch
):
    as_if_huge(monkeypatch)
    fixture = Path(__file__).parents[2] / f"fixtures/{prefix}checkpoint-v2.npz"
    (path := tmp_path / "run.npz").write_bytes(fixture.read_bytes())
    *layout, rewards = worn_machine()
    with pytest.raises(mk.ModelError, match="other transitions"):
        mk.solve(build((*layout, rewards + 1)), checkpoint=path)

    opened, read = [], Checkpoint.open

    def noting(*arguments):
        opened.append(np.array(values := read(*arguments)))
        return values

    monkeypatch.setattr(Checkpoint, "open", noting)
    mk.solve(build((*layout, rewards)), checkpoint=path)
    # Run when new and else repair: v = 0.98 + 0.9·(0.7·v + 0.3·(0.9·v − 1)).
    new = 0.71 / 0.127
    assert opened[0] == pytest.approx([new, 0.9 * new - 1, 0.9 * new - 2])
