import pickle

import numba
import numpy as np
import pytest
from loky.backend.reduction import dumps

import mdpkit as mk


def notebook(source, **scope):
    exec(source, scope := {"__name__": "notebook", "numba": numba, **scope})
    return scope


def price_in(model):
    return model.outcomes(0, 0)[0][2]


def test_a_new_model_reads_its_globals_anew_and_an_old_one_keeps_them():
    scope, models = notebook("def outcomes(state, action):\n    yield state, 1.0, PRICE"), []
    for scope["PRICE"] in 1.0, 5.0:
        models.append(mk.ComputedMDP(1, 1, scope["outcomes"], discount=0.9))
        assert mk.solve(models[-1]).value(0) == pytest.approx(10 * scope["PRICE"])
    assert price_in(models[0].replace(discount=0.5)) == 1
    assert price_in(pickle.loads(dumps(models[0]))) == 1


def test_arrays_and_the_globals_of_helpers_are_read_anew_too():
    source = "@numba.njit\ndef tax(): return TAX\n"
    source += "def outcomes(state, action):\n    yield state, 1.0, PRICES[0] - tax()"
    scope = notebook(source, PRICES=np.zeros(1))
    for scope["PRICES"][0], scope["TAX"], net in (8, 1, 7), (9, 1, 8), (9, 3, 6):
        assert price_in(mk.ComputedMDP(1, 1, scope["outcomes"], discount=0.9)) == net
