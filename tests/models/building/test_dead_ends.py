"""A reward of −inf makes an action unavailable, and a state without any other a dead end."""

import numpy as np
import pytest
from scipy import sparse

import mdpkit as mk

INF = np.inf
#: State 0 has a forbidden action, and state 1 only such actions: one moves, one has no outcome.
P = np.array([[[0.5, 0, 0.5], [0, 1, 0]], [[0.3, 0, 0.7], [0, 0, 0]], [[0, 1, 0], [0, 0, 1]]])
R = np.array([[1, -INF], [-INF, -INF], [2, 3]])


def rows_of(sign):
    return [(s, a, t, P[s, a, t], sign * R[s, a]) for s, a, t in np.ndindex(3, 2, 3)]


BUILDERS = {
    "arrays": lambda sign, **o: mk.MDP.from_arrays(P, sign * R, **o),
    "transition rewards": lambda sign, **o: mk.MDP.from_arrays(
        P, sign * np.repeat(R[:, :, None], 3, 2), **o
    ),
    "pairs": lambda sign, **o: mk.MDP.from_pairs(
        [0, 0, 1, 1, 2, 2], [0, 1] * 3, sparse.csr_array(P.reshape(6, 3)), sign * R.ravel(), **o
    ),
    "rows": lambda sign, **o: mk.MDP.from_rows(rows_of(sign), **o),
    "outcomes": lambda sign, **o: mk.MDP.from_outcomes(
        range(3), range(2), list(zip(*rows_of(sign)[::-1], strict=True)), **o
    ),
}


def uneven():
    """A model that keeps a reward for each outcome."""
    rows = [("a", "x", "a", 0.5, 1), ("a", "x", "pit", 0.5, 3), ("pit", "x", "a", 1, INF)]
    return mk.MDP.from_rows(rows, discount=0.5, minimize=True)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("form", BUILDERS)
def test_every_constructor_keeps_a_dead_end(form, sign):
    mdp = BUILDERS[form](sign, discount=0.9, minimize=sign < 0)
    assert mdp.is_dead_end.tolist() == [False, True, False] and not mdp.terminal_states
    assert mdp.actions(0) == [0] and sorted(mdp.actions(1)) == [0, 1]
    assert mdp.outcomes(1, 0) == mdp.outcomes(1, 1) == [(1, 1, -sign * INF)]
    assert mdp.outcomes(2, 1) == [(2, 1, sign * 3)]


@pytest.mark.parametrize("form", BUILDERS)
def test_a_listed_dead_end_is_terminal(form):
    mdp = BUILDERS[form](1, discount=0.9, terminal=[1])
    assert mdp.terminal_states == [1] and np.isfinite(mdp.rows.rewards).all()


def test_functions_may_forbid_actions():
    mdp = mk.MDP.from_function(
        1, ["eat", "wait"], lambda n, a: [(0, 1, 0 if n and a == "eat" else -INF)], discount=1
    )
    assert mdp.actions(1) == ["eat"] and mdp.is_dead_end.tolist() == [False, True]


def test_only_a_possible_outcome_forbids():
    rows = [(0, "x", 0, 1, 1), (0, "x", 1, 0, -INF), (0, "y", 0, 0.9, 1), (0, "y", 1, 0.1, -INF)]
    assert mk.MDP.from_rows(rows, discount=0.5).actions(0) == ["x"]


def test_an_infinite_gain_is_refused_at_its_row():
    with pytest.raises(mk.ModelError, match=r"row 3: .*'y' in state 1 is infinite"):
        mk.MDP.from_rows(
            [(0, "x", 0, 0.5, -INF), (0, "x", 1, 0.5, 0), (1, "y", 0, 1, INF)], discount=0.5
        )


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("build", [lambda: BUILDERS["arrays"](1, discount=0.9), uneven])
def test_dead_ends_are_saved(tmp_path, build, mmap):
    mk.save(mdp := build(), tmp_path / "model.npz")
    loaded = mk.load(tmp_path / "model.npz", mmap=mmap)
    assert loaded.is_dead_end[1]
    for state in mdp.states:
        for action in mdp.actions(state):
            assert loaded.outcomes(state, action) == mdp.outcomes(state, action)


@pytest.mark.parametrize("name", ["model.drn", "model.mdp"])
def test_formats_of_finite_numbers_refuse(tmp_path, name):
    with pytest.raises(mk.ModelError, match="'pit' is a dead end"):
        mk.save(uneven(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_pomdp_refuses():
    with pytest.raises(mk.ModelError, match="'pit' is a dead end"):
        mk.POMDP.from_mdp(uneven(), lambda action, state: {0: 1})


@pytest.mark.parametrize("size", range(1, 7))
@pytest.mark.parametrize("count", [4, 6])
def test_a_writer_finds_dead_ends_across_its_blocks(tmp_path, size, count):
    columns = *np.divmod(np.arange(count), 2), P.reshape(6, 3)[:count], -R.ravel()[:count]
    with mk.ModelWriter(tmp_path / "model.npz", 3, 2, discount=0.9, minimize=True) as writer:
        for start in range(0, count, size):
            writer.add(*(column[start : start + size] for column in columns))
    whole = mk.MDP.from_pairs(*columns, discount=0.9, minimize=True)
    np.testing.assert_equal(mk.load(writer.path, mmap=True).rows[:5], whole.rows[:5])
