import pickle

import numpy as np
import pytest
from scipy import sparse

import mdpkit as mk
from tests.support.hidden import dense_of, random_dense

DENSE = random_dense(1, 4, 3, 2)
P, Z, R = DENSE


def test_the_update_is_bayes_rule():
    model, belief = DENSE.model(discount=0.9), np.array([0.1, 0.2, 0.3, 0.4])
    for a, o in np.ndindex(3, 2):
        joint = belief @ P[a] * Z[a, :, o]
        np.testing.assert_allclose(model.update(belief, a, o), joint / joint.sum())
        assert model.observation_probabilities(belief, a)[o] == pytest.approx(joint.sum())


def test_every_layout_and_functions_give_the_same_model():
    rewards = R[..., 0]
    listed = [[sparse.csr_array(matrix) for matrix in array] for array in (P, Z, rewards)]
    models = [
        mk.POMDP.from_arrays(P, Z, rewards, discount=0.9),
        mk.POMDP.from_arrays(*(array.swapaxes(0, 1) for array in (P, Z, rewards)), discount=0.9),
        mk.POMDP.from_arrays(*listed, discount=0.9),
        mk.POMDP.from_function(
            dict.fromkeys(range(4), 0.25),
            range(3),
            lambda s, a: zip(range(4), P[a, s], rewards[a, s], strict=True),
            lambda a, t: dict(enumerate(Z[a, t])),
            discount=0.9,
        ),
    ]
    possible = P[..., None] * Z[:, None]
    for model in [*models, pickle.loads(pickle.dumps(models[0]))]:
        found = dense_of(model)
        np.testing.assert_allclose(found.P[..., None] * found.Z[:, None], possible)
        np.testing.assert_allclose(found.R, rewards[..., None] * (possible > 0))


def test_the_underlying_mdp_averages_rewards_over_observations():
    mdp = DENSE.model(discount=0.9, minimize=True).mdp
    np.testing.assert_allclose(mdp.sign * mdp.rows.rewards.reshape(4, 3), DENSE.rewards().T)


def test_an_impossible_observation_is_an_error_that_lists_the_possible_ones():
    sure = mk.problems.tiger(accuracy=1)
    with pytest.raises(mk.ModelError, match=r"'hear-right' is impossible .* follow: 'hear-left'\."):
        sure.update("tiger-left", "listen", "hear-right")


@pytest.mark.parametrize(
    ("belief", "action", "observation", "message"),
    [
        ([0.5, 0.4], "listen", "hear-left", "the belief sum to 0.9"),
        ([0.5, np.nan], "listen", "hear-left", "the belief is missing or not a number"),
        ([1, 0, 0], "listen", "hear-left", "The belief must be a state, a mapping, or 2 prob"),
        (None, "listen", "hear-left", "not None"),
        ([1, 0], "wait", "hear-left", "There is no action 'wait'"),
        ([1, 0], "listen", "roar", "There is no observation 'roar'"),
    ],
)
def test_a_bad_update_says_what_is_wrong(belief, action, observation, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.problems.tiger().update(belief, action, observation)


def test_nothing_can_be_done_after_the_end():
    with pytest.raises(mk.ModelError, match="the process has ended"):
        mk.problems.t_maze().update("end", "east", "corridor")


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((P, 0.5 * Z, R), {}, "observations after action 0 in state 0 sum to 0.5"),
        ((P, Z[:2], R), {}, r"Observation probabilities of shape \(2, 4, 2\)"),
        ((P, Z, np.zeros(7)), {}, r"Rewards of shape \(7,\)"),
        ((P, Z, R * np.nan), {}, "reward of action 0 in state 0 is not a finite number"),
        ((P * [[[1]], [[0]], [[1]]], Z, R), {}, "Action 1 has no transitions in state 0"),
        ((P, Z, R), {"states": "ab"}, "have 4 states, but 2 are named"),
        ((P, Z, R), {"observations": "aa"}, "observation 'a' is listed twice"),
    ],
)
def test_bad_arrays_are_refused(arrays, options, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.POMDP.from_arrays(*arrays, discount=0.9, **options)


def test_a_bad_sensor_function_is_named():
    with pytest.raises(mk.ModelError, match=r"observe\('wait', 0\) gave 3, not \(observation"):
        mk.POMDP.from_mdp(mk.problems.forest(), lambda action, state: 3)
