"""One table from a table for each action."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.comments import commented_rows
from mdpkit.models.building.tables.table import BLANK, Table
from mdpkit.models.rows import Ints, offsets


def _uncommented(table: Table) -> Table:
    comments = commented_rows(table)
    return table if comments is None else table.taking(np.flatnonzero(~comments))


def stacked(name: str, by_action: Mapping[Any, Table]) -> Table:
    """Return the tables one below another, each with its action."""
    first, *_ = tables = [*map(_uncommented, by_action.values())]
    for table in tables:
        if "action" in table.headings:
            raise ModelError(
                f"{table.name} has an action column, so it is not the table of one action. Read it "
                "alone; for a workbook, choose one sheet with --sheet (sheet=)."
            )
        if differing := table.numbers.keys() ^ first.numbers.keys():
            raise ModelError(
                f"Only one of {first.name} and {table.name} has a {min(differing)} column. Give "
                "each action's table the same columns."
            )
    states = {x: k for k, x in enumerate(dict.fromkeys(x for t in tables for x in t.states))}
    starts = offsets(sizes := [len(table.codes["state"]) for table in tables])
    places = [np.array([*map(states.get, table.states), BLANK], np.int32) for table in tables]
    codes = {
        role: np.concatenate([own[t.codes[role]] for own, t in zip(places, tables, strict=True)])
        for role in ("state", "next state")
    }
    owners = np.arange(len(tables), dtype=np.int32).repeat(sizes)
    codes["action"] = np.where(codes["next state"] == BLANK, BLANK, owners)

    def place(rows: Ints) -> str:
        k = owners[rows[0]]
        return tables[k].place(rows[owners[rows] == k] - starts[k])

    def joined(columns: list[Mapping[str, Any]], role: str) -> Any:
        parts = zip(columns, sizes, strict=True)
        return np.concatenate([own.get(role, np.zeros(size, np.int8)) for own, size in parts])

    flagged = [table for table in tables if "terminal" in table.flags][:1]
    return replace(
        first,
        name=name,
        headings={"action": "action", **(flagged or tables)[0].headings},
        states=[*states],
        actions=[*by_action],
        codes=codes,
        numbers={role: joined([t.numbers for t in tables], role) for role in first.numbers},
        flags={"terminal": joined([t.flags for t in tables], "terminal")} if flagged else {},
        cell=lambda role, row: tables[owners[row]].cell(role, row - starts[owners[row]]),
        place=place,
        unused=tuple(dict.fromkeys(heading for table in tables for heading in table.unused)),
        keys={},
        state_rewards={k: x for table in tables for k, x in table.state_rewards.items()},
    )
