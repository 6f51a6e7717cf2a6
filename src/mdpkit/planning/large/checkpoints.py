"""Saving a long solve's values now and then, so that it can resume.

A checkpoint is only a first guess: the certificate answers for the result, whatever it held.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.rows import Floats
from mdpkit.models.settings import real
from mdpkit.runtime.files import PathLike, check_writable

KIND, VERSION = "Checkpoint", 2


class Checkpoint:
    """The file for one solve. Values are to be maximised."""

    def __init__(self, path: PathLike, every: float) -> None:
        self.path, self.every = path, real("checkpoint_every", every, 0)
        self._identity: dict[str, object] = {}
        self._due = np.inf

    def open(self, mdp: Any, checksum: int) -> Floats | None:
        """Take the file for a model with this `digest`; return the values in it if it exists."""
        from mdpkit.formats.npz.container import open_archive

        check_writable(self.path)
        n_states, checksum = len(mdp.states), checksum + int(mdp.final_values.view(np.uint64).sum())
        self._identity = {
            "states": n_states,
            "discount": mdp.discount,
            "checksum": checksum % 2**64,
        }
        self._due = time.monotonic() + self.every
        if not Path(self.path).exists():
            return None
        try:
            with open_archive(self.path) as archive:
                archive.expect(KIND, VERSION)
                known = dict(self._identity)
                if archive.header["version"] == 1 and isinstance(mdp, ComputedMDP):
                    # Its checksum covers mean rewards that were summed less accurately.
                    del known["checksum"]
                for name, own in known.items():
                    if (other := archive.header[name]) != own:
                        raise ModelError(
                            f"{self.path} is a checkpoint of another model, with "
                            + _DIFFERENCES[name].format(other, own)
                        )
                values = archive.array("values", np.float64, 1).reshape(n_states)
        except ModelError as error:
            raise ModelError(
                f"{error} Delete it, or name another file for the checkpoint."
            ) from None
        return np.nan_to_num(values, copy=False, posinf=0, neginf=0)

    def offer(self, values: Callable[[], Floats]) -> None:
        """Fetch the values and write them, if it is time to."""
        if time.monotonic() >= self._due:
            self.write(values())

    def write(self, values: Floats) -> None:
        """Replace the file, which stays whole if the process is killed meanwhile."""
        from mdpkit.formats.npz.container import write_archive

        write_archive(self.path, KIND, VERSION, self._identity, {"values": values})
        self._due = time.monotonic() + self.every


_DIFFERENCES = {
    "states": "{:,} states, not {:,}.",
    "discount": "discount {}, not {}.",
    "checksum": "other transitions or rewards.",
}
