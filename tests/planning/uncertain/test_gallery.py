"""What the gallery says of uncertain models is true."""

from tests.support import gallery

run = gallery.run


def test_thin_log(run):
    page = run("17_thin_log.py")
    assert sum(low <= page.least_cost <= high for low, high in page.limits) >= 17
    assert list(page.guarantees.values()) == sorted(page.guarantees.values(), reverse=True)
    assert min(page.guarantees.values()) > page.least_cost


def test_bus_engines(run):
    page = run("18_bus_engines.py")
    for name, truth in {"RC": 10.075, "theta": 2.293}.items():
        assert abs(page.fit.weights[name] - truth) < 2 * page.fit.standard_errors[name]
    assert page.demand[0.5] > page.demand[0.75] > page.demand[1]
