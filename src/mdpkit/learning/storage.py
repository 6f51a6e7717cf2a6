"""Arrays that grow during a run, and the keys under which a run's state is saved."""

import numpy as np

from mdpkit.compiling.elements import copy_into
from mdpkit.compiling.structs import Struct, in_python
from mdpkit.models.rows import Floats


def keys(*same: str, **fields: str) -> dict[str, str]:
    """Declare, as ``saved_keys``, the fields of a struct that a resumed run needs.

    Each keyword is a key in the file, and its value is the field; a bare name is both. Keys are
    the file format and never change: to rename a field, write ``old_key="new_field"``. A struct
    declares only what it owns and what changes. The rest is built again from the settings.
    """
    return dict(zip(same, same, strict=True)) | fields


def enlarge(owner: Struct, name: str, length: int) -> None:
    """Lengthen an array field with zeros."""
    old = getattr(owner, name)
    if len(old) < length:
        new = np.zeros((length, *old.shape[1:]), old.dtype)
        new[: len(old)] = old
        setattr(owner, name, new)


class Log(Struct):
    """A list of floats that compiled code appends to."""

    values: Floats

    saved_keys = keys("values", "length")
    grows = ("values",)

    def __init__(self, room: int = 64) -> None:
        super().__init__(values=np.zeros(room), length=0)

    def reserve_more(self, count: int) -> None:
        if self.length + count > len(self.values):
            self.reserve(self.length + count)

    def append(self, value: float) -> None:
        self.reserve_more(1)
        self.values[self.length] = value
        self.length += 1

    def extend(self, values: Floats, count: int) -> None:
        self.reserve_more(count)
        copy_into(self.values, self.length, values, count)
        self.length += count

    @in_python
    def reserve(self, room: int) -> None:
        if room > len(self.values):
            values = np.zeros(max(room, 2 * len(self.values)))
            values[: self.length] = self.written()
            self.values = values

    def written(self) -> Floats:
        """Return what has been appended. For Python only."""
        return self.values[: self.length]
