"""A model from tables of any shape, in one file or several.

Each table format has ``read_table(path, shape)`` for columns with headings, and ``read_sheets`` for
its cells as they stand.
"""

from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.registry import family_of, format_of, is_table
from mdpkit.formats.streams import check_options, checked_path, files_by_action
from mdpkit.formats.tables.sheets import SheetsError
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.building.from_frame import is_frame, sheet_of_frame
from mdpkit.models.building.quantities import KEYWORDS
from mdpkit.models.building.tables.fields import joined
from mdpkit.models.building.tables.headings import HeadingsError, Shape, role_of
from mdpkit.models.building.tables.quantities import shape_for
from mdpkit.models.building.tables.rewards import with_rewards
from mdpkit.models.building.tables.sheet import Sheet
from mdpkit.models.building.tables.stacking import stacked
from mdpkit.models.building.tables.table import Table, spelling, text_of
from mdpkit.models.building.tables.transitions import from_table
from mdpkit.models.building.tables.wide import check_not_turned, layout_of, table_of_sheet
from mdpkit.models.mdp import MDP
from mdpkit.models.steps import StepModels
from mdpkit.runtime.files import PathLike, is_same_file

_LAYOUT = ("decimal", "sheet", "encoding")
_OPTIONS = ("discount", "minimize", "start", "terminal", "normalize", "columns", "ignore")
_OPTIONS += ("rewards", "transpose", *_LAYOUT, *KEYWORDS)  # type: ignore[assignment]


def _format(path: PathLike) -> Any:
    if not is_table(path):
        raise ModelError(f"{path} is no table. Name a .csv, .txt, .xlsx or .parquet file.")
    return format_of(path)


def _pays(title: str) -> bool:
    return role_of(title) in ("reward", "cost") and len(title) > 2


def _table(path: PathLike, shape: Shape, layout: Any, turn: bool | None, options: Any) -> Table:
    """Read a table with a row for each outcome, or a column for each next state."""
    try:
        table = joined(_format(path).read_table(path, shape, **layout))
    except HeadingsError:
        sheets = format_of(path).read_sheets(path, True, **layout)
        sheets = {k: x for k, x in sheets.items() if not _pays(k) or "sheet" in layout}
        found = {k: x for k, sheet in sheets.items() if (x := layout_of(sheet, shape))}
        if not found:
            raise
    else:
        check_not_turned(table, turn)
        return table
    if len(found) > 1:
        raise SheetsError.of(path, [*found])
    return table_of_sheet(sheets[min(found)], found[min(found)], shape, turn, options)


def _transitions(source: Any, shape: Shape, layout: Any, *reading: Any) -> tuple[Table, Any]:
    """Return the table, and an error to raise if it turns out to have no rewards."""
    doubt = None
    if isinstance(source, Mapping):
        tables = {action: _table(path, shape, layout, *reading) for action, path in source.items()}
        return stacked(" and ".join(map(str, [*source.values()][:3])), tables), None
    if not isinstance(titles := layout.get("sheet"), list | tuple):
        try:
            return _table(source, shape, layout, *reading), None
        except SheetsError as error:
            titles, doubt = error.titles, error
    tables = {str(x): _table(source, shape, layout | {"sheet": x}, *reading) for x in titles}
    if doubt and any("action" in table.headings for table in tables.values()):
        raise doubt
    return stacked(str(source), tables), doubt


def _reward_sheets(rewards: Any, source: Any, layout: Any) -> dict[str, Sheet]:
    """Return the sheets that may be meant by ``rewards=``, or else a workbook's own."""
    decimal = layout.get("decimal")
    is_book = not isinstance(source, Mapping) and family_of(source) == "workbook"
    if rewards is None:
        return format_of(source).read_sheets(source, False, decimal, _pays) if is_book else {}
    if is_frame(rewards) or is_labelled(rewards):
        frame = rewards.to_frame("reward") if getattr(rewards, "ndim", 2) == 1 else rewards
        return {"": sheet_of_frame(frame, decimal, "the rewards")}
    if is_book and not checked_path(rewards).suffix:
        return format_of(source).read_sheets(source, False, decimal, rewards)
    own = {k: x for k, x in layout.items() if k == "encoding" and family_of(rewards) == "csv"}
    sheets = _format(rewards).read_sheets(rewards, False, decimal, **own)
    titled = {title: sheet for title, sheet in sheets.items() if _pays(title)}
    return titled or ({Path(rewards).stem: sheets[min(sheets)]} if len(sheets) == 1 else sheets)


def _as_in_table(options: dict[str, Any], table: Table) -> None:
    """Let ``terminal=[3]`` and ``start=3`` mean the label "3", and "3,4" the state (3, 4)."""
    start, terminal = options.get("start"), options.get("terminal")
    if is_labelled(terminal):
        raise ModelError(
            "For a file, give terminal= as a list of states (.tolist()), or as a mapping from "
            "states to final values (.to_dict())."
        )
    is_text = not table.states or isinstance(table.states[0], str)
    known = {} if is_text else {spelling(state): state for state in table.states}

    def label(state: Any) -> Any:
        return known.get(spelling(state).strip("()").replace(", ", ","), text_of(state))

    def meant(states: Any) -> Any:
        if isinstance(states, Mapping):
            return {label(state): value for state, value in states.items()}
        return label(states) if isinstance(states, str | Real | tuple) else states

    is_list = isinstance(terminal, Iterable) and not isinstance(terminal, str | Mapping)
    options["start"] = meant(start)
    options["terminal"] = [*map(label, terminal)] if is_list else meant(terminal)  # type: ignore[arg-type]


def read(source: Any, **options: Any) -> MDP | StepModels:
    """Read a table, or a mapping from actions to tables, or the tables that ``{action}`` names."""
    check_options(source, options, _OPTIONS)
    shape, rewards = shape_for(options), options.pop("rewards", None)
    layout = {name: x for name in _LAYOUT if (x := options.pop(name, None)) is not None}
    if not isinstance(source, Mapping) and (files := files_by_action(source)) is not None:
        is_file = isinstance(rewards, str | Path)
        pattern = source
        source = {k: x for k, x in files.items() if not (is_file and is_same_file(x, rewards))}
        if not source:
            raise ModelError(f"No file is named like {pattern}, with an action for {{action}}.")
    elif not source:
        raise ModelError("Give a file for at least one action.")
    reading = options.pop("transpose", None), options
    table, doubt = _transitions(source, shape.excusing(*shape.spare), layout, *reading)
    pays = any(role.split()[0] in ("reward", "cost") for role in table.numbers)
    if sheets := {} if pays and rewards is None else _reward_sheets(rewards, source, layout):
        if len(sheets) > 1:
            raise ModelError(
                f"The rewards could be in any of the sheets {[*sheets]}. Keep one, or for the "
                "model's own workbook name it with --rewards (rewards=)."
            )
        table = with_rewards(table, sheets[min(sheets)], min(sheets))
    elif doubt and not pays:
        raise ModelError(f"{doubt} If each is an action, name them all, or give rewards.")
    shape.check_rest(shape.missing(table.headings), table.unused, table.name)
    _as_in_table(options, table)
    settings: Any = options
    found = from_table(table, settings, shape)
    return StepModels(MDP(*parts) for parts in found) if isinstance(found, list) else MDP(*found)
