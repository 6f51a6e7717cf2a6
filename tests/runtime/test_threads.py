import pytest

from mdpkit.runtime.threads import parallel_map


def test_nested_maps_keep_their_order_and_pass_errors_on():
    table = parallel_map(lambda i: parallel_map(lambda j: i * j, range(4)), range(5))
    assert table == [[i * j for j in range(4)] for i in range(5)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda i: 1 / i, range(-20, 20))
