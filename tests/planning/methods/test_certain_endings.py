import pytest

import mdpkit as mk
from tests.support.paths import as_if_large


def well(name, ending, depth=60):
    """A walk that drifts away from its only way out, which takes about 9^depth steps to find."""
    rows = [((name, 0), "go", ending, 0.1, 0), ((name, 0), "go", (name, 1), 0.9, 0)]
    for k in range(1, depth + 1):
        rows += [((name, k), "go", (name, k - 1), 0.1, 0)]
        rows += [((name, k), "go", (name, min(k + 1, depth)), 0.9, 0)]
    return rows


@pytest.mark.parametrize("large", [False, True])
def test_an_ending_that_is_certain_counts_however_long_it_takes(large):
    rows = [*well("a", "two"), *well("b", "three")]
    rows += [("s", "safe", ("a", 30), 1, 0), ("s", "bet", ("b", 30), 0.5, 0)]
    rows += [("s", "bet", "nine", 0.25, 0), ("s", "bet", "nothing", 0.25, 0)]
    terminal = {"two": 2, "three": 3, "nine": 9, "nothing": 0}
    with as_if_large(large):
        solution = mk.solve(mk.MDP.from_rows(rows, discount=1, terminal=terminal))
    for state, value in [("s", 3.75), (("a", 60), 2), (("b", 0), 3)]:
        assert abs(solution.value(state) - value) <= solution.error_bound < 1e-7
    assert solution.action("s") == "bet"
