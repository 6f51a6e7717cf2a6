"""A whole `MDP` in an .npz archive."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import (
    Archive,
    label_from_json,
    label_to_json,
    labels_from_json,
    labels_to_json,
)
from mdpkit.formats.streams import check_options
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.assembly import Options, assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.intervals import HIGH, LOW
from mdpkit.models.building.quantities import DURATION, REWARD_RATE
from mdpkit.models.layout import Chart, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, Rows, frozen, make_rows

#: Version 2 adds durations, measures and intervals. A model without them is written as version 1.
VERSION = 2

#: The members that hold the arrays of `Rows`, in order, with their types.
ROWS = {
    "first_pair": np.int64,
    "first_outcome": np.int64,
    "successors": np.uint32,
    "probabilities": np.float64,
    "rewards": np.float64,
}


def header_of(mdp: Any) -> dict[str, Any]:
    """Return what is stored of a model beside its arrays and its layout."""
    return {
        "version": 1,
        "states": labels_to_json(mdp.states),
        "actions": labels_to_json(mdp.action_labels),
        "fields": [mdp.states.fields, mdp.action_labels.fields],
        "discount": mdp.discount,
        "minimize": mdp.minimize,
        "time_limit": None if mdp.time_limit is None else int(mdp.time_limit),
        "must_terminate": bool(mdp.must_terminate),
    }


def pack(mdp: MDP) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays. Costs are stored negated, so that they can be mapped."""
    header = header_of(mdp) | ({"objective": mdp.objective} if mdp.objective else {})
    arrays = {
        "first_pair": mdp.rows.first_pair,
        "first_outcome": mdp.rows.first_outcome,
        "successors": mdp.rows.successors,
        "probabilities": mdp.rows.probabilities,
        "rewards": mdp.rows.rewards,
        "outcome_rewards": mdp.outcome_rewards,
        "pair_actions": mdp.pair_actions,
        "final_values": mdp.final_values,
        "start": mdp.start,
    }
    if chart := mdp.chart:
        header["chart"] = vars(chart) | {"ticks": list(chart.ticks.items())}
    if layout := mdp.layout:
        header["layout"] = {
            "moves": [[label_to_json(a), *map(int, step)] for a, step in layout.moves.items()],
            "teleports": [[int(a), int(b)] for a, b in layout.teleports.items()],
            "marks": [[int(state), text] for state, text in layout.marks.items()],
            "wind": layout.wind,
            "payoffs": [[int(state), float(pay)] for state, pay in layout.payoffs.items()],
            "is_secret": layout.is_secret,
        }
        arrays |= {"cells": np.asarray(layout.cells, np.int64), "hazards": layout.hazards}
    if mdp.timing or mdp.measures or mdp.intervals:
        columns: dict[Any, Any] = dict(zip((LOW, HIGH), mdp.intervals or (), strict=False))
        for name, (lumps, rates) in mdp.measures.items():
            columns |= {("measures", name): lumps, ("measure_rates", name): rates}
        if timing := mdp.timing:
            columns |= {DURATION: timing.durations, REWARD_RATE: timing.reward.rates}
            arrays["outcome_rewards"] = mdp.sign * timing.reward.lumps + 0.0
        columns = {key: column for key, column in columns.items() if column is not None}
        arrays |= {f"quantity_{k}": column for k, column in enumerate(columns.values())}
        exponential = bool(timing and timing.exponential)
        header |= {"version": 2, "quantities": list(columns), "exponential": exponential}
    return header, arrays


def _with_quantities(draft: Draft, archive: Archive, options: Mapping[str, Any]) -> Draft:
    """Attach the durations and measures, of which a file of version 1 has none."""
    columns = {}
    for k, (keyword, name) in enumerate(archive.header.get("quantities", ())):
        columns[keyword, name] = column = archive.array(f"quantity_{k}", np.float64, 1)
        is_named = keyword in ("measures", "measure_rates") and isinstance(name, str) and name
        _require(is_named or (keyword, name) in (DURATION, REWARD_RATE, LOW, HIGH), "measures")
        _require(len(column) == len(draft.rows.successors), "durations or measures")
    if DURATION in columns:
        for keyword in ("durations", "rates"):
            if options.get(keyword) is not None:
                raise ModelError(f"{archive.path} has its own durations, so leave {keyword}= out.")
    return replace(draft, columns=columns)


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the {what} do not fit the rest of the model")


def _check_offsets(starts: Ints, name: str, members: int) -> None:
    inside = starts[0] >= 0 and starts[-1] <= members
    _require(inside and (starts[1:] >= starts[:-1]).all(), f"offsets in {name}")


def read_draft(archive: Archive, vector: Callable[[str, Any], Any]) -> Draft:
    """Return the rows as stored, from arrays that `vector` gives by name and type.

    Only what has an entry per state is checked; `check_pairs` does the rest.
    """
    states = labels_from_json(archive.header["states"])
    actions = labels_from_json(archive.header["actions"], "action")
    fields = archive.header.get("fields", ((), ()))
    states, actions = states.with_fields(fields[0]), actions.with_fields(fields[1])
    codes = vector("pair_actions", np.int32)
    rows = make_rows(*(vector(name, dtype) for name, dtype in ROWS.items()))
    size = len(rows.successors)
    for name, groups, members in [
        ("first_pair", len(states), len(codes)),
        ("first_outcome", len(codes), size),
    ]:
        starts = getattr(rows, name)
        spans_all = len(starts) == groups + 1 and starts[0] == 0 and starts[-1] == members
        _require(spans_all, f"offsets in {name}")
    _check_offsets(rows.first_pair, "first_pair", len(codes))
    _require(len(rows.probabilities) == size, "probabilities")
    _require(len(rows.rewards) == len(codes), "rewards")
    rewards = vector("outcome_rewards", np.float64) if "outcome_rewards" in archive else None
    _require(rewards is None or len(rewards) == size, "outcome rewards")
    return Draft(states, actions, rows, codes, rewards, lambda _: str(archive.path))


def check_pairs(draft: Draft, states: range) -> None:
    """Check all that kernels take on trust about some states' pairs, a few at a time."""
    rows, n_actions = draft.rows, len(draft.action_labels)
    step = max(1, 2**18 * rows.n_states // max(1, len(rows.rewards)))
    for start in states[::step]:
        block = rows.block(start, min(start + step, states.stop))
        first, last = block.first_pair[0], block.first_pair[-1]
        _check_offsets(rows.first_outcome[first : last + 1], "first_outcome", len(rows.successors))
        codes = draft.pair_actions[first:last]
        _require(((codes >= 0) & (codes < n_actions)).all(), "actions")
        keys = block.pair_states() * n_actions + codes
        _require((keys[1:] > keys[:-1]).all() or np.diff(np.sort(keys)).all(), "actions")


def _layout(archive: Archive, n_states: int) -> Layout:
    stored, cells = archive.header["layout"], archive.array("cells", np.int64, 2)
    hazards = archive.array("hazards", np.bool_, 2) if "hazards" in archive else None
    teleports = {int(a): int(b) for a, b in stored["teleports"]}
    marks = {int(state): str(text) for state, text in stored["marks"]}
    _require(cells.min() >= -1 and cells.max() < n_states, "cells")
    _require(hazards is None or hazards.shape == cells.shape, "hazards")
    _require(all(0 <= s < n_states for s in (*teleports, *teleports.values(), *marks)), "marks")
    moves = {label_from_json(a): (int(down), int(right)) for a, down, right in stored["moves"]}
    wind = tuple(map(int, stored.get("wind", ())))
    payoffs = {int(state): float(pay) for state, pay in stored.get("payoffs", ())}
    _require(len(wind) in (0, cells.shape[1]) and np.isin([*payoffs], cells).all(), "marks")
    is_secret = bool(stored.get("is_secret"))
    return Layout(cells, moves, teleports, marks, hazards, wind, payoffs, is_secret)


def _chart(stored: Any) -> Chart:
    ticks, track = {int(k): str(x) for k, x in stored["ticks"]}, tuple(map(str, stored["track"]))
    _require(len(set(map(len, track))) <= 1, "rows of the track")
    return Chart(str(stored["x"]), str(stored["y"]), (*map(dict, stored["slices"]),), ticks, track)


def settings_of(archive: Archive, options: Mapping[str, Any]) -> Options:
    """Return the stored settings, with those that the options override."""
    check_options(archive.path, options)
    stored: Any = {name: archive.header[name] for name in ("discount", "minimize")}
    if "start" in archive:
        stored["start"] = archive.array("start", np.float64, 1)
    return stored | {name: x for name, x in options.items() if x is not None}


def final_values_of(archive: Archive, rows: Rows) -> Floats:
    """Return the final values as stored."""
    final_values = archive.array("final_values", np.float64, 1)
    _require(len(final_values) == rows.n_states, "final values")
    _require(np.isfinite(final_values).all(), "final values")
    _require(not final_values[rows.first_pair[1:] > rows.first_pair[:-1]].any(), "final values")
    return frozen(final_values, float)


def completed(mdp: MDP, archive: Archive) -> MDP:
    """Return a model with the stored layout, time limit and rule for missing the target."""
    header = archive.header
    return replace(
        mdp,
        layout=_layout(archive, len(mdp.states)) if "layout" in header else None,
        chart=_chart(header["chart"]) if "chart" in header else None,
        must_terminate=bool(header["must_terminate"]),
    ).replace(time_limit=header["time_limit"], objective=header.get("objective"))


def unpack(archive: Archive, **options: Any) -> MDP:
    """Return the model, validated like any other. Options override what is stored."""
    settings, sign = settings_of(archive, options), -1 if archive.header["minimize"] else 1

    def vector(name: str, dtype: Any) -> Any:
        array = archive.array(name, dtype, 1)
        return np.subtract(0.0, array, out=array) if "rewards" in name and sign < 0 else array

    draft = _with_quantities(read_draft(archive, vector), archive, options)
    check_pairs(draft, range(len(draft.states)))
    if settings.get("terminal") is not None:
        settings["terminal"] = terminal_states(draft.states, settings["terminal"])
    mdp, final_values = MDP(*assemble(draft, settings)), final_values_of(archive, draft.rows)
    if mdp.timing and archive.header.get("exponential"):
        mdp = replace(mdp, timing=mdp.timing._replace(exponential=True))
    if not isinstance(settings.get("terminal"), dict):
        mdp = replace(mdp, final_values=frozen(mdp.sign * sign * final_values + 0.0, float))
    return completed(mdp, archive)
