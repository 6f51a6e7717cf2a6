"""Running a gallery page once: in the site's build if there is one, and otherwise as a script.

With ``pytest -m gallery --site FOLDER`` the tests build the site, and check the variables and the
figures of the very runs that it shows.
"""

import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot

import mdpkit as mk
from tests.support.figures import assert_legible

ROOT = Path(__file__).parents[2]

#: For each page that the site's build ran, its variables and what is wrong with its figures.
_built = {}


def scrape(block, block_vars, gallery_conf):
    """Sphinx-Gallery calls this after each block of a page, for the figures."""
    from sphinx_gallery.scrapers import matplotlib_scraper

    names, faults = _built.setdefault(Path(block_vars["src_file"]).resolve(), ({}, []))
    names.update(block_vars["example_globals"])
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    text = matplotlib_scraper(block, block_vars, gallery_conf)
    for figure in figures:
        try:
            assert_legible(figure)
        except AssertionError as fault:
            faults.append(str(fault))
    return text


def build_site(folder):
    """Build the site, and return Sphinx's exit status. Any warning of its own is a failure."""
    from sphinx.cmd.build import build_main

    scraper = f"sphinx_gallery_conf.image_scrapers={__name__}.scrape"
    with warnings.catch_warnings(action="ignore"):
        return build_main(["-qW", "--keep-going", "-D", scraper, str(ROOT / "docs"), folder])


@pytest.fixture
def run(site, tmp_path, monkeypatch):
    """Return a function from a page's name to its variables. It enters the page's own folder."""

    def run(name):
        path = (ROOT / "examples" / name).resolve()
        if path in _built:
            names, faults = _built[path]
            assert not faults
            monkeypatch.chdir(path.parent)
            return SimpleNamespace(**names)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(pyplot, "show", lambda: None)
        # Drawing every frame is slow, and the site's build does it.
        animate = mk.plot.animate
        monkeypatch.setattr(mk.plot, "animate", lambda *a, **k: animate(*a, **k | {"frames": 2}))
        names = runpy.run_path(str(path), run_name="__main__")
        for number in pyplot.get_fignums():
            assert_legible(pyplot.figure(number))
        return SimpleNamespace(**names)

    return run
