"""ICU-Sepsis: treatment decisions estimated from clinical records."""

import math
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mdpkit.errors import Error
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats

DEATH, SURVIVAL, AFTERWARDS = 713, 714, 715


class SepsisModel(MDP):
    """The ICU-Sepsis `MDP`, which also knows how the clinicians in the records acted."""

    _practice: Floats

    @property
    def clinicians(self) -> Policy:
        """The clinicians' policy, as estimated from the records."""
        return Policy(self, self._practice)


def _by_state(data: Any, name: str) -> Iterator[Floats]:
    """Yield a dense table of 100 MB one state at a time, which is quicker than to hold it all."""
    with data.zip.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        (n_states, *shape), is_by_columns, kind = np.lib.format.read_array_header_1_0(file)
        if is_by_columns:
            yield from data[name]
            return
        for _ in range(n_states):
            yield np.frombuffer(file.read(math.prod(shape) * kind.itemsize), kind).reshape(shape)


def _outcomes(data: Any) -> Iterator[tuple[Any, ...]]:
    """Yield each state's columns: state, action, next state, probability and reward."""
    tables = zip(_by_state(data, "tx_mat"), _by_state(data, "r_mat"), strict=True)
    for state, (chances, rewards) in enumerate(tables):
        where = np.divmod(np.flatnonzero(chances != 0), chances.shape[1])
        yield np.full(len(where[0]), state), *where, chances[where], rewards[where]


def icu_sepsis(*, discount: float = 1.0) -> SepsisModel:
    """Fluids and vasopressors for sepsis, from clinical records (needs the icu-sepsis package).

    This is the benchmark of Choudhary, Gupta and Thomas (2024), with their numbers for its 716
    states and 25 actions. State 713 is death and 714 is survival, which pays 1, so a value is the
    chance of surviving. The result's ``clinicians`` is the policy seen in the records.

    Parameters
    ----------
    discount : float

    Examples
    --------
    >>> icu_sepsis().terminal_states  # doctest: +SKIP
    [713, 714, 715]
    """
    # Only the package's data is read: importing it would need the retired `gym` as well.
    spec = find_spec("icu_sepsis")
    if spec is None or spec.origin is None:
        raise Error("This needs ICU-Sepsis's data. Run: pip install --no-deps icu-sepsis")
    with np.load(Path(spec.origin).parent / "envs" / "assets" / "dynamics.npz") as data:
        columns = tuple(map(np.concatenate, zip(*_outcomes(data), strict=True)))
        start, practice = data["d_0"], data["expert_policy"]
    states, actions = map(range, practice.shape)
    terminal = DEATH, SURVIVAL, AFTERWARDS
    mdp = MDP.from_outcomes(
        states, actions, columns, start=start, terminal=terminal, discount=discount
    )
    model = SepsisModel(*mdp.parts())
    vars(model)["_practice"] = practice
    return model
