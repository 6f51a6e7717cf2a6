from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings

import mdpkit as mk
from tests.support import COURSE, exact
from tests.support.checks import small_rows


def first_actions(mdp):
    return {state: "a" for state in mdp.states if mdp.actions(state)}


def walk(n, up, ends):
    """A walk on 0..n that is absorbed or reflected at its ends."""
    states = np.arange(1, n)[:, None] if ends else np.arange(n + 1)[:, None]
    columns = states, 0, np.clip(states + np.array([1, -1]), 0, n), [up, 1 - up], 0.0
    mdp = mk.MDP.from_outcomes(range(n + 1), ["a"], columns, discount=1)
    return mdp, mk.Policy.uniform(mdp)


@settings(max_examples=60)
@given(small_rows())
def test_endings_and_long_run_shares_are_within_their_bounds(rows):
    mdp, model = mk.MDP.from_rows(rows, discount=0.5), exact.build(rows)
    policy = first_actions(mdp)
    endings = mk.ending_chances(mdp, policy, 0)
    shares = mk.long_run_distribution(mdp, policy, 0)
    assert set(endings) >= set(mdp.terminal_states)
    for state in mdp.states:
        counting = {
            s: {a: (Fraction(s == state), d) for a, (_, d) in model[s].items()} for s in model
        }
        truth = exact.evaluate(counting, policy, "average")[0][0]
        assert (
            abs(Fraction(shares[state]) - truth)
            <= shares.errors[mdp.states.index(state)]
            <= max(1e-8 * truth, 1e-288)
        )
        if state in endings:
            assert abs(Fraction(endings[state]) - truth) <= endings.error_bound


@pytest.mark.parametrize("n", [10, 3000])
def test_a_fair_walk_has_its_closed_forms(n):
    mdp, policy = walk(n, 0.5, ends=True)
    assert dict(mk.ending_chances(mdp, policy, 3)) == pytest.approx({0: 1 - 3 / n, n: 3 / n})
    states = np.arange(n + 1)
    assert mk.expected_steps(mdp, policy).values == pytest.approx(states * (n - states))


@pytest.mark.parametrize("up", [0.4, 0.6])
def test_a_long_queue_has_a_geometric_distribution_at_either_end(up):
    shares = mk.long_run_distribution(*walk(20_000, up, ends=False), start=10_000)
    geometric = (2 / 3) ** np.arange(20_001.0) / 3
    assert shares.probabilities == pytest.approx(geometric[:: 1 if up < 0.5 else -1], abs=1e-9)


def test_a_large_chain_that_mixes_fast_is_not_factorised():
    rng, n = np.random.default_rng(0), 30_000
    ahead = np.stack([rng.permutation(n) for _ in range(4)], axis=1)
    columns = np.arange(n)[:, None], 0, ahead, [0.1, 0.2, 0.3, 0.4], 0.0
    mdp = mk.MDP.from_outcomes(range(n), ["a"], columns, discount=1)
    shares = mk.long_run_distribution(mdp, mk.Policy.uniform(mdp))
    assert shares.probabilities == pytest.approx(1 / n)


def test_a_policy_that_may_never_end_says_so():
    rows = [("s", "a", "end", 0.25, 0), ("s", "a", "pit", 0.75, 0), ("pit", "a", "pit", 1, -1)]
    mdp = mk.MDP.from_rows(rows, discount=0.9, start="s")
    assert mk.expected_steps(mdp, first_actions(mdp)).start_value == np.inf
    assert repr(mk.ending_chances(mdp, first_actions(mdp))).endswith("Never ends: 0.75")


@pytest.mark.skipif(not find_spec("icu_sepsis"), reason="icu-sepsis is not installed")
def test_the_clinicians_policy_has_its_reference_survival_steps_and_loss():
    mdp = mk.problems.icu_sepsis()
    assert max(mk.ending_chances(mdp, mdp.clinicians).values()) == pytest.approx(0.781845, abs=1e-6)
    assert mk.expected_steps(mdp, mdp.clinicians).start_value == pytest.approx(9.2379, abs=1e-4)
    loss = mk.policy_loss(mdp, mdp.clinicians)
    assert loss.start_value == pytest.approx(0.875142 - 0.781845, abs=2e-6)


def test_a_loss_is_an_extra_cost_and_equal_infinities_lose_nothing():
    rows = [("s", "a", "end", 1, 5), ("s", "b", "end", 1, 2), ("pit", "a", "pit", 1, 1)]
    mdp = mk.MDP.from_rows(rows, discount=1, minimize=True)
    loss = mk.policy_loss(mdp, first_actions(mdp))
    assert loss.values == pytest.approx([3, 0, 0])
    assert loss.q("s") == pytest.approx({"a": 3, "b": 0})


def test_the_centre_of_the_grid_follows_from_its_rounded_neighbours():
    mdp = mk.problems.sutton_barto_grid()
    uniform, reference = mk.Policy.uniform(mdp), COURSE["sutton_barto_grid"]
    rounded = mk.bellman_terms(mdp, uniform, 13, {8: 2.3, 14: 0.4, 18: -0.4, 12: 0.7})
    assert rounded.total == pytest.approx(0.675)
    assert repr(rounded).endswith("= 0.675")
    assert rounded.to_frame()["next_state"].tolist() == [8, 14, 18, 12]
    for policy, name in (uniform, "uniform_policy_values"), (None, "optimal_values"):
        assert mk.bellman_terms(mdp, policy, 13).total == pytest.approx(reference[name][12])
    with pytest.raises(mk.ModelError, match="value of state 14"):
        mk.bellman_terms(mdp, uniform, 13, {8: 2.3})
