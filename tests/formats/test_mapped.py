import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import mdpkit as mk
from mdpkit.cli import main
from mdpkit.formats.npz import container, kinds, mapped
from mdpkit.formats.npz.mdp import ROWS, pack
from mdpkit.runtime import memory_budget
from tests.support.computed import as_if_huge, computed, random_tables, stored

TABLES = random_tables()


def everything(mdp):
    outcomes = {(s, a): mdp.outcomes(s, a) for s in mdp.states for a in mdp.actions(s)}
    start = None if mdp.start is None else mdp.start.tolist()
    return outcomes, mdp.rows.rewards.tolist(), mdp.final_values.tolist(), start, repr(mdp)


@pytest.fixture
def path(tmp_path):
    mk.save(stored(TABLES, minimize=True, start=4), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_mapped_model_is_the_saved_one(path, monkeypatch):
    monkeypatch.setattr(mapped, "_PIECE", 1000)
    assert everything(mk.load(path, mmap=True)) == everything(
        stored(TABLES, minimize=True, start=4)
    )
    changed = mk.load(path, mmap=True, discount=0.5, start=1)
    assert (changed.discount, changed.start[1]) == (0.5, 1)
    mk.save(grid := mk.GridWorld("S.\n.G", discount=0.9, terminal={4: 3.0}), path)
    assert mk.solve(mk.load(path, mmap=True))._repr_html_() == mk.solve(grid)._repr_html_()


def test_mapping_and_printing_copy_no_transitions(tmp_path, monkeypatch):
    monkeypatch.setattr("mdpkit.planning.solutions._LARGE", 0)
    matrix = np.random.default_rng(0).dirichlet(np.ones(1300), 1300)
    mdp = mk.MDP.from_pairs(range(1300), [0] * 1300, matrix, matrix[0], discount=0.5, minimize=True)
    mk.save(mdp, tmp_path / "m.npz")
    expected = repr(mk.solve(mk.load(tmp_path / "m.npz", mmap=True)))
    tracemalloc.start()
    assert repr(mk.solve(mk.load(tmp_path / "m.npz", mmap=True))) == expected
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.size


def test_questions_about_one_state_get_the_same_answers(path, monkeypatch):
    solution = mk.solve(mk.load(path))
    whole = [(solution.q(s), solution.optimal_actions(s)) for s in range(50)]
    monkeypatch.setattr("mdpkit.planning.solutions._LARGE", 0)
    assert [(solution.q(s), solution.optimal_actions(s)) for s in range(50)] == whole


@pytest.mark.parametrize("name", [*ROWS, "pair_actions", "outcome_rewards"])
def test_one_damaged_bit_is_noticed(path, name):
    data = bytearray(path.read_bytes())
    data[data.index(f"{name}.npy".encode()) + 600] ^= 1
    path.write_bytes(data)
    with pytest.raises(mk.ModelError, match="damaged"):
        mk.load(path, mmap=True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("successors", 300, "next state 300 of action . in state"),
        ("probabilities", 5.0, r"of action . in state \d+ sum to 5"),
        ("first_outcome", 10**9, "damaged"),
        ("pair_actions", 3, "actions do not fit"),
        ("outcome_rewards", np.nan, "need repair"),
    ],
)
def test_a_mapped_model_is_validated(path, name, value, message):
    header, arrays = pack(stored(TABLES))
    arrays[name] = arrays[name].copy()
    arrays[name][100] = value
    container.write_archive(path, "MDP", 1, header, arrays)
    with pytest.raises(mk.ModelError, match=message):
        mk.load(path, mmap=True)


def test_what_cannot_be_mapped_says_why_unless_mapping_is_automatic(path, monkeypatch):
    monkeypatch.setattr(kinds, "LARGE", 0)
    mk.save(mk.load(path), packed := path.with_name("m.npz.gz"))
    mk.save(mk.load(path), table := path.with_name("m.csv"))
    mk.save(mk.problems.tiger(), tiger := path.with_name("tiger.npz"))
    for file, options, message in [
        (packed, {}, "compressed"),
        (table, {"discount": 0.9}, "Convert it"),
        (tiger, {}, "holds a POMDP"),
        (path, {"minimize": False}, "minimize= would change"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            mk.load(file, mmap=True, **options)
        assert repr(mk.load(file, mmap="auto", **options)) == repr(mk.load(file, **options))


def test_a_file_that_cannot_fit_is_refused_and_the_command_line_maps_it(path, monkeypatch):
    monkeypatch.setattr(memory_budget, "SMALL", 0)
    monkeypatch.setattr(memory_budget, "available", lambda: 1000)
    monkeypatch.setattr(kinds, "LARGE", 0)
    with pytest.raises(mk.ModelError, match=r"needs about 0.1 MB of memory.*mmap=True"):
        mk.load(path)
    assert main(["solve", str(path)]) == 0


def test_blocks_make_the_same_model_as_one_matrix(tmp_path):
    rows = stored(TABLES).rows
    columns = rows.pair_states(), stored(TABLES).pair_actions
    matrix = sparse.csr_array((rows.probabilities, rows.successors, rows.first_outcome))
    options = {"discount": 0.9, "minimize": True, "start": 2}
    with mk.ModelWriter(tmp_path / "m.npz", 300, 3, **options) as writer:
        for part in (slice(0, 100), slice(100, 100), slice(100, 101), slice(101, None)):
            writer.add(*(column[part] for column in columns), matrix[part], rows.rewards[part])
    whole = mk.MDP.from_pairs(*columns, matrix, rows.rewards, **options)
    for mmap in (False, True):
        assert everything(mk.load(tmp_path / "m.npz", mmap=mmap)) == everything(whole)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (([1], [0], [[0.5, 0.4]], [0]), "action 'a' in state 1 sum to 0.9"),
        (([0], [0], [[0.5, 0.5]], [0]), "Add each pair once"),
        (([2], [0], [[0.5, 0.5]], [0]), "no state number 2"),
        (([1], ["a"], [[0.5, 0.5]], [0]), "actions must be 1 integers"),
        (([1], [0], [[1.0]], [0]), "row of 2 probabilities"),
        (([1], [0], [[0.5, 0.5]], [np.nan]), "reward of action 'a' in state 1"),
    ],
)
def test_a_bad_block_leaves_the_old_file(path, block, message):
    before = path.read_bytes()
    writer = mk.ModelWriter(path, 2, ["a"], discount=0.9)
    writer.add([0], [0], [[1, 0]], [0])
    with pytest.raises(mk.ModelError, match=message), writer:
        writer.add(*block)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_computed_model_is_saved_block_by_block(path, monkeypatch):
    as_if_huge(monkeypatch)
    expected = everything(mk.load(path))
    mk.save(computed(TABLES, minimize=True, start=4), path)
    assert everything(mk.load(path, mmap=True)) == expected
