import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp


def assert_within_bounds(result):
    best = mk.solve(result.mdp)
    places = [result.mdp.states.index(state) for state in result.states]
    assert (
        np.abs(result.values - best.values[places]) <= result.errors + best.errors[places]
    ).all()
    earned = mk.evaluate(result.mdp, result.policy)
    assert earned.start_value == pytest.approx(result.start_value, rel=1e-7)


def test_the_racetrack_is_solved_on_fewer_states_and_fewer_still_with_a_heuristic():
    track = mk.problems.racetrack()
    blind = mk.rtdp(track)
    assert_within_bounds(blind)
    assert blind.error_bound <= 1e-8 * blind.values.max()
    dry = mk.solve(mk.problems.racetrack(error=0))
    guided = mk.rtdp(track, heuristic=lambda s: 0.8 * dry.value(s) if s in dry.mdp.states else 0)
    assert guided.start_value == pytest.approx(blind.start_value)
    assert guided.touched < blind.touched < len(track.states) - 1
    assert len(blind.to_frame()) == len(blind.to_dict()["policy"]) < blind.touched


@pytest.mark.parametrize("tol", [None, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_the_bound_holds_with_rewards_of_both_signs_and_final_values(seed, tol):
    mdp = random_mdp(seed, 0.95, start=0, terminal={"end": 7}, minimize=seed % 2 == 1)
    assert_within_bounds(result := mk.rtdp(mdp, tol=tol))
    assert result.error_bound <= (tol or 1e-6)


def test_what_has_no_bound_is_refused():
    with pytest.raises(mk.ModelError, match="has none"):
        mk.rtdp(mk.problems.beam_grid())
    with pytest.raises(mk.ModelError, match="every step to cost"):
        mk.rtdp(mk.problems.gambler().replace(start=50))
    with pytest.raises(mk.ModelError, match="not optimistic"):
        mk.rtdp(mk.problems.dyna_maze(), heuristic=lambda state: 0.1)
    with pytest.raises(mk.ModelError, match="never reaches 1,"):
        mk.rtdp(mk.problems.cliff()).action(1)
    with pytest.raises(mk.ConvergenceError):
        mk.rtdp(mk.MDP.from_rows([(0, "go", 0, 1, -1)], discount=1, start=0), max_iterations=50)
