import threading
import time

import pytest

from mdpkit.runtime.threads import at_most, parallel_map


def test_nested_maps_keep_their_order_and_pass_errors_on():
    table = parallel_map(lambda i: parallel_map(lambda j: i * j, range(4)), range(5))
    assert table == [[i * j for j in range(4)] for i in range(5)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda i: 1 / i, range(-20, 20))


@pytest.mark.parametrize("pause", [0, 0.02])
def test_items_run_side_by_side_whether_the_threads_are_awake_or_asleep(pause):
    meeting = threading.Barrier(3, timeout=60)
    with at_most(3):
        for _ in range(5):
            time.sleep(pause)
            assert sorted(parallel_map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_an_error_is_raised_only_once_the_other_items_have_ended():
    started, ended = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        time.sleep(0.05)
        ended.append(item)

    with at_most(2), pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(2))
    assert ended == [1]


@pytest.mark.parametrize("later, raised", [(KeyError, ValueError), (SystemExit, SystemExit)])
def test_the_first_item_s_error_is_raised_even_if_it_comes_last_but_an_exit_wins(later, raised):
    failing = threading.Event()

    def work(item):
        if item == 1:
            failing.set()
            raise later
        failing.wait(60)
        time.sleep(0.05)
        raise ValueError

    with at_most(2), pytest.raises(raised):
        parallel_map(work, range(2))
