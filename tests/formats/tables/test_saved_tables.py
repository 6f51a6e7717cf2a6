"""Files that an earlier release wrote must go on opening."""

from pathlib import Path

import pytest

import mdpkit as mk

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_saved_model_opens_whole(suffix):
    mdp = mk.load(FIXTURES / f"saved.{suffix}", discount=0.95)
    assert list(mdp.states) == ["ok", "worn", "broken"]
    assert sorted(mdp.outcomes("worn", "run")) == [("broken", 0.2, 2), ("worn", 0.8, 2)]
    # Run when ok and service when worn: v = 4 + 0.95·(0.75·v + 0.25·(0.95·v − 3)).
    assert mk.solve(mdp).value("ok") == pytest.approx(3.2875 / 0.061875)
