"""What the table formats share: finding the headings, and turning a table into a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.building.quantities import KEYWORDS
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.quantities import shape_for
from mdpkit.models.building.tables.table import Table, text_of
from mdpkit.models.building.tables.transitions import from_table
from mdpkit.models.mdp import MDP
from mdpkit.models.steps import StepModels
from mdpkit.runtime.files import PathLike

#: The headings must be within this many rows of the top.
HEADING_ROWS = 100
_LAYOUT = ("decimal", "sheet", "encoding")
_OPTIONS = ("discount", "minimize", "start", "terminal", "normalize", "columns", "ignore", *_LAYOUT)


class Header(NamedTuple):
    """The row most like a table's headings. `fit` is how many required columns it has."""

    fit: int
    row: int
    cells: Sequence[Any]


def find_header(rows: Iterable[Sequence[Any]], shape: Shape) -> Header:
    """Return the first row with all the headings, or else the nearest thing to one."""
    best = Header(-1, 0, [])
    for number, cells in enumerate(islice(rows, HEADING_ROWS)):
        if any(str(cell).strip() for cell in cells):
            found = shape.candidates(cells) if len(cells) > 1 else {}
            fit = len(shape.required) - len(shape.missing(found))
            if fit == len(shape.required):
                return Header(fit, number, cells)
            # One match may be chance: "a" is a label as well as a heading.
            if (fit := fit if fit > 1 else 0) > best.fit:
                best = Header(fit, number, cells)
    return best


def _as_written(states: Any) -> Any:
    """Let ``terminal=[3]`` and ``start=3`` mean the label "3"."""
    if isinstance(states, Mapping):
        return {text_of(state): value for state, value in states.items()}
    return text_of(states) if isinstance(states, str | Real | tuple) else states


def read_model(
    read_table: Callable[..., Table], path: PathLike, **options: Any
) -> MDP | StepModels:
    """Read a model with a format's ``read_table(path, shape, **layout)``."""
    check_options(path, options, _OPTIONS + KEYWORDS)
    shape = shape_for(options)
    layout = {name: options.pop(name) for name in _LAYOUT if name in options}
    options["start"] = _as_written(options.get("start"))
    terminal: Any = options.get("terminal")
    is_list = isinstance(terminal, Iterable) and not isinstance(terminal, str | Mapping)
    if is_labelled(terminal):
        raise ModelError(
            "For a file, give terminal= as a list of states (.tolist()), or as a mapping from "
            "states to final values (.to_dict())."
        )
    options["terminal"] = [*map(text_of, terminal)] if is_list else _as_written(terminal)
    settings: Any = options
    found = from_table(read_table(path, shape, **layout), settings, shape)
    return StepModels(MDP(*parts) for parts in found) if isinstance(found, list) else MDP(*found)
