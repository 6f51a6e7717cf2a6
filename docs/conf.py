"""Settings for the site. Build it with: sphinx-build -W docs docs/_build/html"""

import inspect
import shutil
from importlib import import_module
from pathlib import Path

from docutils import nodes
from matplotlib.sphinxext.plot_directive import PlotDirective

import mdpkit

project = "mdpkit"
release = mdpkit.__version__
html_title = "mdpkit"
html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["site.css"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "py:obj"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "matplotlib.sphinxext.plot_directive",
    "sphinx_gallery.gen_gallery",
]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False

plot_include_source = True
plot_html_show_formats = plot_html_show_source_link = False
plot_formats = [("png", 110)]
plot_pre_code = "import mdpkit as mk"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    # Stable-Baselines3 is no dependency, so its page is shown and not run.
    "filename_pattern": r"(?<!stable_baselines3)\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "remove_config_comments": True,
    "download_all_examples": False,
    "image_srcset": ["2x"],
    "ignore_repr_types": r"matplotlib\.",
    "write_computation_times": False,
}

#: The sections of the reference: a title, the package, and the name that users import it by.
SECTIONS = [
    ("Models", "models", "mdpkit"),
    ("Planning", "planning", "mdpkit"),
    ("Learning", "learning", "mdpkit"),
    ("Experiments", "experiments", "mdpkit"),
    ("Partial observability", "pomdp", "mdpkit"),
    ("Loading and saving", "saving", "mdpkit"),
    ("Files and Gymnasium", "formats", "mdpkit"),
    ("Reports", "reporting", "mdpkit"),
    ("Plots", "plot", "mdpkit.plot"),
    ("Problems", "problems", "mdpkit.problems"),
    ("Backgammon", "backgammon", "mdpkit.backgammon"),
    ("Threads", "runtime", "mdpkit"),
    ("Errors", "errors", "mdpkit"),
]


def write_reference(app):
    """List the functions and classes in ``__all__``, so that the reference cannot miss one."""
    if missing := set(mdpkit._PARTS) - {package for _, package, _ in SECTIONS}:
        raise ValueError(f"SECTIONS in docs/conf.py lacks {sorted(missing)}.")
    lines = ["Reference", "=========", ""]
    for title, package, namespace in SECTIONS:
        module = import_module(f"mdpkit.{package}")
        public = {name: getattr(module, name) for name in sorted(module.__all__)}
        kinds = inspect.isfunction, inspect.isclass
        names = [name for kind in kinds for name, thing in public.items() if kind(thing)]
        if names:
            lines += [title, "-" * len(title), "", f".. currentmodule:: {namespace}", ""]
            lines += [".. autosummary::", "   :toctree:", "   :nosignatures:", ""]
            lines += [f"   {name}" for name in names] + [""]
    page, text = Path(app.srcdir, "generated", "index.rst"), "\n".join(lines)
    if not page.exists() or page.read_text("utf-8") != text:
        # The page of a name that is gone would be an orphan.
        shutil.rmtree(page.parent, ignore_errors=True)
        page.parent.mkdir()
        page.write_text(text, "utf-8")
    app.config.autosummary_generate = ["generated/index.rst"]


def trim_code_blocks(app, doctree):
    """Drop the blank line that doctest needs before a closing fence."""
    for block in doctree.findall(nodes.literal_block):
        if block.rawsource.endswith("\n\n"):
            block.rawsource = block.rawsource.rstrip()
            block[:] = [nodes.Text(block.rawsource)]


class NumberedPlot(PlotDirective):
    """MyST parses each block as a new document, so all of a page's plots would be its first."""

    def run(self):
        document = self.state_machine.document
        document["_plot_counter"] = document.settings.env.new_serialno("plot")
        return super().run()


def setup(app):
    app.add_directive("plot", NumberedPlot, override=True)
    app.connect("doctree-read", trim_code_blocks)
    app.connect("builder-inited", write_reference, priority=100)
