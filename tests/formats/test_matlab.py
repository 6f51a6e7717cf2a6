"""The MDP Toolbox's arrays, for its forest example, whose values at discount 0.9 are published."""

import numpy as np
import pytest
from scipy import io, sparse

import mdpkit as mk
from mdpkit.cli import main

WAIT, CUT = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
P, R = np.dstack([WAIT, CUT]), np.array([[0, 0], [0, 1], [4, 2]])
BY_MOVE = np.repeat(R[:, None], 3, axis=1)


def cells(array):
    found = np.empty(array.shape[2], object)
    found[:] = [sparse.csc_array(array[:, :, k].astype(float)) for k in range(len(found))]
    return found


@pytest.fixture
def saved(tmp_path):
    def save(**variables):
        io.savemat(path := tmp_path / "m.mat", variables, do_compression=True)
        return path

    return save


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"P": P, "R": R, "p": 0.1, "r": 4}, {}),
        ({"P": P, "R": BY_MOVE}, {}),
        ({"P": cells(P), "R": sparse.csc_array(R)}, {}),
        ({"P": cells(P), "R": cells(BY_MOVE)}, {}),
        ({"forest": {"P": P, "R": R}}, {}),
        ({"moves": P, "pay": R}, {"transitions": "moves", "rewards": "pay"}),
    ],
)
def test_each_layout_gives_the_published_values(saved, variables, options):
    solution = mk.solve(mk.load(saved(gamma=0.9, **variables), **options))
    assert [solution.value(k) for k in (1, 2, 3)] == pytest.approx([26.244, 29.484, 33.484])
    assert solution.action(3) == 1


def test_a_chain_needs_neither_rewards_nor_a_discount(saved, capsys):
    assert main(["evaluate", str(saved(P=WAIT)), "--long-run"]) == 0
    assert "0.81" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"Q": P}, "no variable P, only 'Q'.*--transitions"),
        ({"P": P}, "no variable R"),
        ({"P": P.transpose(0, 2, 1), "R": R}, "permute"),
        ({"P": P / 2, "R": R}, "m.mat: .*action 1 in state 1 sum to 0.5"),
        ({"P": P, "R": R.T}, "do not fit"),
        ({"P": "text"}, "size"),
    ],
)
def test_faults_are_named(saved, variables, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.load(saved(**variables), discount=0.9)


def test_damaged_and_newer_files_are_refused(saved):
    whole = (path := saved(P=P, R=R)).read_bytes()
    for size in range(0, len(whole) - 8, 7):
        path.write_bytes(whole[:size])
        with pytest.raises(mk.ModelError):
            mk.load(path, discount=0.9)
    path.write_bytes(whole[:124] + b"\0\2IM")
    with pytest.raises(mk.ModelError, match="-v7"):
        mk.load(path, discount=0.9)
