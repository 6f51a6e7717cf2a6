"""Settings for the tests and the doctests."""

import gc
import signal
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Most of the tests' time is Numba's compiling, whose many small objects keep the collector busy.
gc.set_threshold(100_000, 20, 20)

# A shell's background jobs ignore Ctrl-C, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--site", metavar="FOLDER", help="build the site, and test the pages it ran")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "site" in getattr(item, "fixturenames", ()):
            item.add_marker("gallery")


@pytest.fixture(scope="session")
def site(request):
    """With --site, the gallery's pages run once, for the site and for their tests."""
    if folder := request.config.getoption("site"):
        from tests.support.gallery import build_site

        assert build_site(folder) == 0, "Sphinx failed: see its messages in the captured stderr"


@pytest.fixture(autouse=True)
def close_figures():
    """Pyplot keeps every figure until it is closed, and warns when there are many."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def doctests_write_elsewhere(request, monkeypatch):
    """Examples that save files must not litter the clone."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
