"""A policy's table with a column for each variable of a factored model, as in its results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.table import BLANK, Codes, Table, text_of
from mdpkit.models.product_labels import ProductLabels

Read = Callable[[Mapping[str, str] | None], Table]


def _joined(labels: ProductLabels, tables: list[Table]) -> tuple[list[str], Codes]:
    """Return the distinct labels that one column of each table spells, and each row's."""
    cells = np.stack([table.codes[labels.kind] for table in tables], axis=1)
    distinct, codes = np.unique(cells, axis=0, return_inverse=True)
    parts = []
    for table, values, column in zip(tables, labels.variables.values(), distinct.T, strict=True):
        known = {text_of(value): value for value in values.tolist()}
        texts = [*(table.states if labels.kind == "state" else table.actions), ""]
        parts.append([known.get(texts[code], texts[code]) for code in column.tolist()])
    spelled = [text_of(x if len(x) > 1 else x[0]) for x in zip(*parts, strict=True)]
    return spelled, np.where((cells == BLANK).all(axis=1), BLANK, codes.ravel()).astype(np.int32)


def policy_table(read: Read, mdp: Any, columns: Mapping[str, str] | None) -> Table:
    """Read a policy's table, by variable if the model and the table have those."""
    both = mdp.states, mdp.action_labels
    if columns or not all(isinstance(labels, ProductLabels) for labels in both):
        return read(columns)
    first = {labels.kind: labels.heading(next(iter(labels.variables))) for labels in both}
    try:
        table = read(first)
    except ModelError:
        return read(columns)
    (states, state_codes), (actions, action_codes) = (
        _joined(x, [table, *(read(first | {x.kind: x.heading(n)}) for n in [*x.variables][1:])])
        for x in both
    )
    codes = {"state": state_codes, "action": action_codes}
    return replace(table, states=states, actions=actions, codes=codes)
