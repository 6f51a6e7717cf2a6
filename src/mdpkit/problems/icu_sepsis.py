"""ICU-Sepsis: treatment decisions estimated from clinical records."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from mdpkit.errors import Error
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints
from mdpkit.runtime.threads import parallel_map

DEATH, SURVIVAL, AFTERWARDS = 713, 714, 715
SHAPE = 716, 25, 716


class SepsisModel(MDP):
    """The ICU-Sepsis `MDP`, which also knows how the clinicians in the records acted."""

    _practice: Floats

    @property
    def clinicians(self) -> Policy:
        """The clinicians' policy, as estimated from the records."""
        return Policy(self, self._practice)


def _entries(path: Path, name: str) -> tuple[Ints, Floats]:
    """Return the flat places and the values that are not 0 in a table of 100 MB, read in pieces."""
    places, values, done = [], [], 0
    with np.load(path) as archive, archive.zip.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, is_by_columns, kind = np.lib.format.read_array_header_1_0(file)
        if is_by_columns or shape != SHAPE:
            raise Error(f"{path} is laid out differently from that of icu-sepsis 2.0.")
        while len(piece := np.frombuffer(file.read(2**20), kind)):
            found = np.flatnonzero(piece != 0)
            places.append(done + found)
            values.append(piece[found])
            done += len(piece)
    return np.concatenate(places), np.concatenate(values)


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
    path = Path(spec.origin).parent / "envs" / "assets" / "dynamics.npz"
    (places, chances), (paying, paid) = parallel_map(partial(_entries, path), ["tx_mat", "r_mat"])
    _, here, there = np.intersect1d(places, paying, assume_unique=True, return_indices=True)
    (rewards := np.zeros(len(places)))[here] = paid[there]
    with np.load(path) as data:
        start, practice = data["d_0"], data["expert_policy"]
    columns = *np.unravel_index(places, SHAPE), chances, rewards
    states, actions = map(range, SHAPE[:2])
    terminal = DEATH, SURVIVAL, AFTERWARDS
    mdp = MDP.from_outcomes(
        states, actions, columns, start=start, terminal=terminal, discount=discount
    )
    model = SepsisModel(*mdp.parts())
    vars(model)["_practice"] = practice
    return model
