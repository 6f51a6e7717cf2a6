"""Sending small models, whose exact answers are known, down the path that large ones take."""

from contextlib import contextmanager

import pytest
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.planning import tuning

#: Without a discount, a large model takes one path if its cycles are few and another if not.
PATHS = st.sampled_from([False, True, "cyclic"])


@contextmanager
def as_if_large(large=True):
    with pytest.MonkeyPatch.context() as patch:
        for limit in ("TINY_STATES", "DIRECT_STATES", "EXACT_STATES", "DIGITS_STATES") * bool(
            large
        ):
            patch.setattr(tuning, limit, 0)
        if large == "cyclic":
            patch.setattr(tuning, "TOPOLOGICAL_OUTCOMES", 0)
        yield


def best_effort(function, *arguments):
    """Return the result, or the partial one of a refusal, whose bound must be true as well."""
    try:
        return function(*arguments)
    except mk.PrecisionError as error:
        assert error.partial is not None
        return error.partial
