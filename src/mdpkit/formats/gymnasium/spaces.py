"""The members of Gymnasium's discrete spaces as labels and back, and its action masks."""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.observations import as_label
from mdpkit.models.rows import Flags

#: A Box of more whole numbers than this, such as a picture, is not taken as discrete.
LARGEST_BOARD = 256


def _grid(space: Any) -> tuple[Any, Any] | None:
    """Return the least and greatest of each entry, if the members are arrays of whole numbers."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int), np.ones(space.shape, int)
    is_whole = isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub"
    return (space.low, space.high) if is_whole and space.low.size <= LARGEST_BOARD else None


def _parts(space: Any) -> list[Any] | None:
    """Return the spaces within a Tuple or a Dict, in the order of their labels."""
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        return [space[name] for name in sorted(space.spaces, key=str)]
    return list(space.spaces) if isinstance(space, spaces.Tuple) else None


def count(space: Any) -> int | None:
    """Return how many members a space has, or None unless it is discrete."""
    if (parts := _parts(space)) is not None:
        counts: list[Any] = [count(part) for part in parts]
        return None if None in counts else math.prod(counts)
    if (grid := _grid(space)) is None:
        return None
    return math.prod(int(b) - int(a) + 1 for a, b in zip(*map(np.ravel, grid), strict=True))


def members(space: Any) -> Any:
    """Return the labels of a discrete space, with the last coordinate running fastest."""

    def between(low: Any, high: Any) -> Any:
        if not np.ndim(low):
            return range(int(low), int(high) + 1)
        return tuple(product(*map(between, low, high)))

    if (parts := _parts(space)) is None:
        return between(*_grid(space) or ())
    labels = tuple(product(*map(members, parts)))
    if not isinstance(space.spaces, Mapping):
        return labels
    names = sorted(space.spaces, key=str)
    return tuple(as_label(dict(zip(names, label, strict=True))) for label in labels)


def member(space: Any, label: Any) -> Any:
    """Return a label as the type that the space's own members have."""
    if type(label) is int and space.shape == () and hasattr(space, "n"):
        return label
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        if not isinstance(label, Mapping):
            label = dict(zip(sorted(space.spaces, key=str), label, strict=True))
        return {name: member(part, label[name]) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(member(*pair) for pair in zip(space.spaces, label, strict=True))
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.array(label, space.dtype).reshape(space.shape)
    return label


def _allowed(space: Any, mask: Any) -> Flags:
    """Read a mask in the form that the space's ``sample`` takes."""
    from gymnasium import spaces

    size = count(space)
    if isinstance(space, spaces.MultiBinary):
        # Here 0 and 1 fix an entry, and 2 leaves it free.
        entries = np.reshape(mask, space.shape).ravel()
        masks = [np.array([entry in (0, 2), entry in (1, 2)]) for entry in entries]
    elif isinstance(space, spaces.MultiDiscrete) and len(mask) == len(space):
        masks = [_allowed(space[k], mask[k]) for k in range(len(space))]
    elif (parts := _parts(space)) is not None:
        masks = [_allowed(*pair) for pair in zip(parts, as_label(mask), strict=True)]
    else:
        flags = np.ones(size or 0, bool) if mask is None else np.asarray(mask)
        if flags.shape != (size,) or not ((flags == 0) | (flags == 1)).all():
            raise ValueError
        return flags.astype(bool)
    return reduce(np.logical_and.outer, masks).ravel()


class Masks:
    """Reads which actions an environment offers, from its ``action_mask``."""

    def __init__(self, action_space: Any) -> None:
        self.space = action_space
        self.known: dict[Any, Flags] = {}

    def read(self, observation: Any, info: Any) -> Flags | None:
        """Return a flag for each of `members`, or None if there is no mask."""
        mask = info.get("action_mask") if isinstance(info, dict) else None
        if mask is None and isinstance(observation, dict):
            mask = observation.get("action_mask")
        if mask is None:
            return None
        key = (mask.dtype, mask.tobytes()) if isinstance(mask, np.ndarray) else as_label(mask)
        if key not in self.known:
            if len(self.known) > 10_000:
                self.known.clear()
            try:
                self.known[key] = _allowed(self.space, mask)
            except (TypeError, ValueError):
                raise ModelError(
                    f"The action_mask {mask!r} does not fit the actions {self.space}. It must have "
                    "the form that action_space.sample(mask) takes, with 1 for an available action."
                ) from None
        return self.known[key]


def two_masks(state: Any) -> str:
    """Return the cause and the way out, where one state comes with different masks."""
    return (
        f"the state {state!r} has come with two different action masks. "
        "Put what the mask depends on into the observation."
    )
