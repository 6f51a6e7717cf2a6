import numpy as np

from mdpkit.compiling import kernel
from mdpkit.runtime.heap import pop, rise


@kernel
def drain(offered, offers, items, keys, places, order):
    size = 0
    for item, key in zip(offered, offers):  # noqa: B905
        if places[item] < 0:
            rise(items, keys, places, size, item, key)
            size += 1
        elif key > keys[places[item]]:
            rise(items, keys, places, places[item], item, key)
    for k in range(size):
        order[k] = pop(items, keys, places, size - k)


@kernel
def sort(numbers, items):
    for size in range(len(numbers)):
        rise(items, None, None, size, numbers[size], -numbers[size])
    for k in range(len(numbers)):
        numbers[k] = pop(items, None, None, len(numbers) - k)


def drained(offered, offers):
    n = len(set(offered))
    drain(offered, offers, np.empty(n, int), np.empty(n), np.full(n, -1), order := np.empty(n, int))
    return order.tolist()


def test_items_leave_in_the_order_of_their_highest_keys():
    rng = np.random.default_rng(0)
    offered, offers, best = rng.permutation(1000) % 200, rng.normal(size=1000), np.full(200, -9.0)
    np.maximum.at(best, offered, offers)
    assert drained(offered, offers) == np.argsort(-best).tolist()


def test_no_item_passes_an_equal_one():
    assert drained(np.arange(5), np.ones(5)) == [0, 4, 3, 2, 1]
    assert drained(np.arange(4), np.array([3.0, 2, 2, 1])) == [0, 1, 2, 3]


def test_without_keys_the_least_item_leaves_first():
    numbers = np.random.default_rng(0).integers(50, size=300)
    expected = sorted(numbers)
    sort(numbers, np.empty(300, int))
    assert numbers.tolist() == expected
