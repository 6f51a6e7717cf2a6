"""One binary max-heap for compiled code, kept in arrays that the caller owns.

``items[:size]`` are whole numbers, with the top at 0, and ``keys[place]`` is the key of
``items[place]``. ``places[item]`` follows where an item stands, so that its key can be raised.
Without `places` (None) nothing is followed. Without `keys` the least item is the top.

The order among ties is fixed, and saved runs rely on it: no item passes one with an equal key,
and of two equal children the first moves up.
"""

from typing import Any

import numpy as np

from mdpkit.compiling import inlined


@inlined
def _key(items: Any, keys: Any, place: Any) -> Any:
    if keys is None:
        return -items[place]
    return keys[place]


@inlined
def _put(items: Any, keys: Any, places: Any, place: Any, item: int, key: Any) -> None:
    items[place] = item
    if keys is not None:
        keys[place] = key
    if places is not None:
        places[np.uint64(item)] = place


@inlined
def rise(items: Any, keys: Any, places: Any, place: int, item: int, key: Any) -> None:
    """Give the item at `place` a higher key; or add an item, where `place` is the heap's size.

    Without `keys`, the key must be minus the item.
    """
    one, here = np.uint64(1), np.uint64(place)
    while here > 0:
        parent = (here - one) >> one
        above = _key(items, keys, parent)
        if not above < key:
            break
        _put(items, keys, places, here, items[parent], above)
        here = parent
    _put(items, keys, places, here, item, key)


@inlined
def pop(items: Any, keys: Any, places: Any, size: int) -> int:
    """Remove and return the top of a heap of `size` items. Its entry in `places` is left stale."""
    one, last = np.uint64(1), np.uint64(size - 1)
    top, key = items[0], _key(items, keys, last)
    here, child = np.uint64(0), one
    while child < last:
        if child + one < last:
            child += np.uint64(_key(items, keys, child + one) > _key(items, keys, child))
        below = _key(items, keys, child)
        if below <= key:
            break
        _put(items, keys, places, here, items[child], below)
        here, child = child, child + child + one
    _put(items, keys, places, here, items[last], key)
    return top
