"""Choosing a file's format from its name."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.streams import checked_path, suffix_of, top_of
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.ranks import Ranks

#: The module for each suffix. It has ``read(path, **options)`` and, if the format can be written,
#: ``write(thing, path)``.
FORMATS = {
    ".csv": "mdpkit.formats.tables.csv",
    ".tsv": "mdpkit.formats.tables.csv",
    ".txt": "mdpkit.formats.tables.csv",
    ".xlsx": "mdpkit.formats.tables.workbook",
    ".xlsm": "mdpkit.formats.tables.workbook",
    ".xls": "mdpkit.formats.tables.workbook",
    ".ods": "mdpkit.formats.tables.workbook",
    ".parquet": "mdpkit.formats.tables.parquet",
    ".pomdp": "mdpkit.formats.cassandra",
    ".mdp": "mdpkit.formats.cassandra",
    ".alpha": "mdpkit.formats.alpha",
    ".npz": "mdpkit.formats.npz.kinds",
    ".drn": "mdpkit.formats.drn",
    **dict.fromkeys([".prism", ".nm", ".pm", ".sm", ".jani"], "mdpkit.formats.checkers.languages"),
    ".mat": "mdpkit.formats.matlab",
    **dict.fromkeys([".grid", ".map", ".maze"], "mdpkit.formats.maps"),
    ".umb": "mdpkit.formats.checkers.umb",
    **dict.fromkeys([".tra", ".lab", ".sta", ".srew", ".trew"], "mdpkit.formats.checkers.explicit"),
}
#: The readers that no suffix names. One serves all the table formats.
_READERS = {
    "table": "mdpkit.formats.tables.models",
    "keywords": "mdpkit.formats.keywords",
    "maps": "mdpkit.formats.maps",
}
_SHARED = (".txt", ".mdp", ".grid", ".map", ".maze")


def is_parquet_folder(path: PathLike) -> bool:
    """Whether the name is that of a folder with Parquet files in it, or in its partitions."""
    folder = checked_path(path)
    return folder.is_dir() and any(any(folder.glob(x)) for x in ("*.parquet", "*=*/**/*.parquet"))


def format_of(path: PathLike) -> ModuleType:
    """Return the module that reads and writes a file, or raise with the known types."""
    if is_parquet_folder(path):
        return import_module(FORMATS[".parquet"])
    if (suffix := suffix_of(path)) not in FORMATS:
        hint = " For a picture, use plot.save (--plot)." * (suffix in (".png", ".pdf", ".svg"))
        hint += " For a page, use report (--report) or plot.save (--plot)." * (suffix == ".html")
        raise ModelError(
            f"{path}: cannot tell the type of this file from its name. "
            f"The known types are {', '.join(FORMATS)}, each also with .gz added.{hint}"
        )
    return import_module(FORMATS[suffix])


def is_table(path: PathLike) -> bool:
    """Whether a file's format is one of rows and columns."""
    return hasattr(format_of(path), "read_table")


def kind_of(path: PathLike) -> str:
    """Return the name of the format that reads a file: "table", "racetrack", or a module's.

    Several formats share a suffix such as .txt, and there the top of the file decides.
    """
    if (suffix := suffix_of(path)) == ".racetrack":
        return "racetrack"
    if suffix in _SHARED and checked_path(path).is_file():
        from mdpkit.formats import keywords, maps

        top = top_of(path)
        for kind, pattern in ("keywords", keywords.TOP), ("racetrack", maps.TRACK):
            if pattern.match(top):
                return kind
        if suffix == ".txt" and maps.TOP.match(top):
            return "maps"
    return "table" if is_table(path) else family_of(path)


def family_of(path: PathLike) -> str:
    """Return the name of a file's format, such as "csv" or "workbook"."""
    return format_of(path).__name__.rpartition(".")[2]


def load(path: PathLike, *, mmap: bool | str = False, comm: Any = None, **options: Any) -> Any:
    """Read a model, or a saved result, from a file.

    The name gives the format: a table (.csv, .tsv, .txt, .xlsx, .parquet), .npz, .mat, .pomdp,
    .mdp, a map, or a model checker's .prism, .jani, .umb, .drn or .tra; each also gzipped; or a
    folder of Parquet files. Loading never runs code from the file.

    Parameters
    ----------
    path : str, path or mapping
        For a table for each action, a name with ``{action}`` in it, or a mapping from actions to
        files.
    mmap : bool or "auto"
        Leave a model's transitions in its .npz file, for the system to fetch as they are needed.
        "auto" does so for a large model, where that is possible.
    comm : mpi4py.MPI.Comm, optional
        Load on all these ranks at once. Of an .npz model, each maps the file and reads only the
        rows that `solve` will give it.
    **options
        Those of `MDP`; they override what the file says. Tables also take ``columns``, such as
        ``{"reward": "Net profit"}``, ``ignore`` (headings to pass over) and ``decimal`` ("." or
        ","); text tables take ``encoding``, and workbooks ``sheet``. ``rewards`` names a table
        of rewards, and ``transpose`` reads a matrix by columns. For a table,
        ``measures`` lists headings, and a step column gives `StepModels`.
        A model checker's files take a ``query``, such as ``'Pmax=? [F "done"]'``, or else
        ``target``, ``avoid`` and ``reward``. PRISM and JANI also take ``constants``.
        A map takes the keywords of `GridWorld`, or of `problems.racetrack`.
    """
    with Ranks(comm).together():
        if isinstance(path, Mapping):
            return import_module(_READERS["table"]).read(path, **options)
        if suffix_of(path) == ".npz":
            return format_of(path).read(path, mmap, comm, **options)
        if mmap and mmap != "auto":
            raise ModelError(f"Cannot map {path}. Convert it to .npz first (mdpkit convert).")
        module = import_module(_READERS[x]) if (x := kind_of(path)) in _READERS else format_of(path)
        if not hasattr(module, "read"):
            raise ModelError(f"Cannot read {path}: {suffix_of(path)} files can only be written.")
        return module.read(path, **options)


def save(thing: Any, path: PathLike) -> None:
    """Write a model, a policy or a result, in the format that the file's name gives.

    A table holds a model's transitions, or a result's ``to_frame()``. An .npz file holds the whole
    of a model. An existing file is replaced only once the new one is complete.
    """
    module = format_of(path)
    if not hasattr(module, "write"):
        raise ModelError(f"Cannot write {path}: {suffix_of(path)} files can only be read.")
    if suffix_of(path) != ".npz" and isinstance(thing, UnstoredMDP):
        thing = thing.stored()
    module.write(thing, path)
