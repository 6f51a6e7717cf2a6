"""Rounding is rescaled, a forgotten outcome is refused, and the advice fits the fault."""

import numpy as np
import pytest

import mdpkit as mk


def model(*rows, **options):
    table = [(s, "run", t, p, 1) for s, row in enumerate(rows) for t, p in enumerate(row)]
    return mk.MDP.from_rows(table, discount=0.9, **options)


FORGOTTEN = [
    [0.9999999],
    [1 - 1e-9],
    [0.9, 0.05, 0.049],
    [0.95, 0.03, 0.019],
    [0.8, 0.1, 0.05, 0.025, 0.024],
    [0.5, 0.4999999],
    [1 / 3, 2 / 3 - 1e-8],
]


@pytest.mark.parametrize("row", FORGOTTEN)
@pytest.mark.parametrize("others", [[], [[0.333] * 3, [0.5, 0.25, 0.25]]])
def test_a_forgotten_rare_outcome_is_not_rescaled_away(row, others):
    with pytest.raises(mk.ModelError, match=r"in state 0 sum to 0\.9.*\nAdd the missing outcome"):
        model(row, *others)


def test_round_numbers_are_not_excused_by_a_table_of_exact_long_ones():
    with pytest.raises(mk.ModelError, match="in state 0 sum to"):
        model([0.9, 0.05, 0.049], [0.123, 0.456, 0.421], [0.871, 0.112, 0.017])


def test_a_last_digit_may_be_zero_in_a_table_that_uses_it():
    assert model([0.25, 0.333, 0.416], [0.123, 0.456, 0.421], [0.871, 0.112, 0.017]).rescalings


PRINTS = {
    "3 decimals": lambda p: f"{p:.3f}",
    "4 decimals": lambda p: f"{p:.4f}",
    "8 decimals": lambda p: f"{p:.8f}",
    "4 digits": lambda p: f"{p:.4g}",
    "6 digits": lambda p: f"{p:g}",
    "10 digits": lambda p: f"{p:.10g}",
    "float32": np.float32,
    "float32 as text": lambda p: str(np.float32(p)),
    "float32 mixed in float64": lambda p: 0.9 * float(np.float32(p)) + 0.1 * p,
}


@pytest.mark.parametrize("form", PRINTS)
@pytest.mark.parametrize(("height", "width"), [(1000, 2), (1000, 3), (30, 4), (8, 8)])
def test_matrices_rounded_for_print_load(form, height, width):
    exact = np.random.default_rng(0).dirichlet(np.ones(width), height)
    mdp = model(*([float(PRINTS[form](p)) for p in row] for row in exact))
    for state, row in enumerate(exact):
        for successor, chance, _ in mdp.outcomes(state, "run"):
            assert abs(chance - row[successor]) < 2e-3


@pytest.mark.parametrize(
    ("row", "advised"),
    [
        ([3, 1], True),
        ([1, 1, 1], True),
        ([33.3, 66.6], True),
        ([0.5, 0.4], False),
        ([1, 1], False),
        ([5, 0.5], False),
    ],
)
def test_normalize_is_advised_only_for_counts(row, advised):
    with pytest.raises(mk.ModelError) as error:
        model(row)
    assert ("normalize" in str(error.value)) == advised


def test_normalize_is_not_advised_for_a_start_which_it_leaves_alone():
    with pytest.raises(mk.ModelError) as error:
        model([1, 0], [0, 1], start=[3, 1])
    assert "normalize" not in str(error.value)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_row_of_zeros_is_told_about_infinity(normalize):
    with pytest.raises(mk.ModelError, match=r"action 1 in state 0 sum to 0, .*\n.*-inf"):
        mk.MDP.from_arrays([[[1], [0]]], [[1, 0]], discount=0.9, normalize=normalize)
