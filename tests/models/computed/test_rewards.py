from fractions import Fraction

import numpy as np
import pytest

import mdpkit as mk
from tests.support.computed import as_if_huge, computed, random_tables, stored


def expected_rewards(probabilities, rewards, **options):
    p, r = (np.array(x, float)[:, None] for x in (probabilities, rewards))
    tables = np.full((len(p), 1), p.shape[2]), np.zeros(p.shape, int), p, r
    pieces = computed(tables, **options).pieces(range(len(p)))
    return np.concatenate([rows.rewards for rows, _, _ in pieces])


@pytest.mark.parametrize("count", [2, 7, 300])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e6, 1e307])
@pytest.mark.parametrize("mass", [1, 1 + 1e-8, 1e-3])
def test_each_reward_is_right_to_its_last_bits(count, scale, mass):
    rng = np.random.default_rng(count)
    p, r = rng.dirichlet(np.ones(count), 18), rng.normal(size=(18, count))
    r -= ((p * r).sum(axis=1) - 10.0 ** -np.arange(18))[:, None]
    p, r = p * mass, r * scale
    found = expected_rewards(p, r, normalize=mass < 1)
    for chances, paid, mean in zip(p, r, found, strict=True):
        terms = [Fraction(a) * Fraction(b) for a, b in zip(chances, paid, strict=True)]
        is_fair = abs(sum(terms)) <= sum(map(abs, terms)) / 2**50
        truth = 0 if is_fair else sum(terms) / sum(map(Fraction, chances))
        assert abs(Fraction(mean) - truth) <= abs(truth) * Fraction(4, 2**53)


def test_a_forgotten_rare_outcome_is_not_rescaled_away():
    with pytest.raises(mk.ModelError, match=r"sum to 0\.9999999,"):
        expected_rewards([[0.9999999]], [[1]])
    assert expected_rewards(np.float32([[0.1, 0.9]]), [[2, 2]]) == pytest.approx([2], rel=1e-15)


def test_a_fair_bet_in_decimals_is_worth_nothing():
    assert expected_rewards([[0.1, 0.9], [0.7, 0.3]], [[9, -1], [0.3, -0.7]]).tolist() == [0, 0]


@pytest.mark.parametrize("minimize", [False, True])
def test_the_worst_infinity_makes_an_action_unavailable(monkeypatch, minimize):
    as_if_huge(monkeypatch)
    counts, successors, probabilities, rewards = tables = random_tables(gaps=False)
    without = counts.copy()
    without[::2, 0] = without[::3, 2] = 0
    truth = mk.solve(stored((without, *tables[1:]), minimize=minimize))
    rewards[..., 0][without == 0] = np.inf if minimize else -np.inf
    probabilities[6] *= without[6, :, None] > 0
    model = computed((counts, successors, probabilities, rewards), minimize=minimize)
    assert model.actions(0) == model.actions(6) == [1]
    assert mk.solve(model).values == pytest.approx(truth.values, abs=1e-6)
    with pytest.raises(mk.ModelError, match="action 0 in state 0, which is not available"):
        mk.evaluate(model, lambda state: 0)
    with pytest.raises(mk.ModelError, match="action 0 in state 0 is infinite"):
        computed(tables, minimize=not minimize)


@pytest.mark.parametrize("minimize", [False, True])
def test_a_dead_end_is_stored_or_else_refused_by_name(monkeypatch, minimize):
    tables = random_tables(gaps=False)
    tables[3][[0, 7], :, 0] = np.inf if minimize else -np.inf
    tables[2][8] *= 1 + 1e-12
    mdp = computed(tables, minimize=minimize).stored()
    assert np.flatnonzero(mdp.is_dead_end).tolist() == [0, 7]
    assert mdp.actions(7) == [0, 1, 2] and not mdp.is_terminal.any()
    as_if_huge(monkeypatch)
    tables[3][0] = 0
    with pytest.raises(mk.ModelError, match="State 7 is a dead end"):
        mk.solve(computed(tables, minimize=minimize))
