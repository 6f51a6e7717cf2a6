"""The compiled equations of `bandit`, which are imported only when it is built."""

import numpy as np

from mdpkit.compiling import compiled
from mdpkit.models.rows import Floats

Arms = tuple[Floats, float]


@compiled
def reset(rng: np.random.Generator, arms: Arms) -> int:
    """Stand before the machines."""
    return 0


@compiled
def pull(state: int, arm: int, rng: np.random.Generator, arms: Arms) -> tuple[int, float, bool]:
    """Draw one arm's payment."""
    values, noise = arms
    return 1, values[arm] + noise * rng.standard_normal(), True
