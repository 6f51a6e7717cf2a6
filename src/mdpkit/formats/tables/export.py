"""Models, policies and results as Arrow tables, which every table format can write."""

from typing import Any

import numpy as np
import pyarrow as pa

from mdpkit.errors import ModelError
from mdpkit.models.blending import reward_amounts
from mdpkit.models.building.from_frame import is_frame
from mdpkit.models.building.from_outcomes import occurring
from mdpkit.models.building.misspellings import (
    hashed_labels,
    is_error_cell,
    means_missing,
    misspellings,
    respellings,
)
from mdpkit.models.building.tables.comments import verdicts
from mdpkit.models.building.tables.headings import role_of
from mdpkit.models.building.tables.table import as_texts, text_of
from mdpkit.models.building.tables.transitions import TERMINAL
from mdpkit.models.kinds import kind_text
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats
from mdpkit.models.steps import StepModels


def label_texts(labels: Labels) -> list[str]:
    """Return labels as a file holds them, or raise if they could not be told apart there."""
    if isinstance(labels.items, range):
        return list(map(str, labels))
    texts = [text_of(label) for label in labels]
    seen: dict[str, Any] = {}
    for label, text in zip(labels, texts, strict=True):
        if not text or seen.setdefault(text, label) is not label:
            fault = f"the same as {seen[text]!r}" if text else "an empty cell"
            raise ModelError(
                f"As text, the {labels.kind} {label!r} would be {fault}. Rename it, or use .npz."
            )
    return texts


def _coded(texts: list[str], codes: Any) -> pa.Array:
    indices = pa.array(codes.astype(np.int32, copy=False), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(texts, pa.string()))


def _needs_terminal_rows(mdp: MDP, texts: list[str], entered: Flags) -> bool:
    """Whether the transitions alone would read back as another model, or not at all."""
    ends = np.flatnonzero(mdp.is_terminal).tolist()
    if not ends:
        return False
    return bool(
        mdp.final_values.any()
        or not entered[ends].all()
        or any(means_missing(texts[k]) for k in ends)
        or any(misspellings(texts, ends, np.flatnonzero(~entered).tolist()))
        or respellings(texts, np.flatnonzero(~entered).tolist())
    )


def _check_hashes(states: list[str], actions: list[str], entered: Flags) -> None:
    """Raise if a label would read back as a comment or as a spreadsheet's error."""
    hashed = hashed_labels(states)
    comments = verdicts(states, {k for k in hashed if entered[k]})
    errors = [x[k] for x in (states, actions) for k in hashed_labels(x) if is_error_cell(x[k])]
    if wrong := [*(states[k] for k, _ in comments), *errors]:
        raise ModelError(
            f"In a table, the label {wrong[0]!r} would read as a comment or an error. Rename it, "
            "or use .npz."
        )


def _numbers(mdp: MDP) -> dict[str, Floats]:
    """Return the columns of numbers, by heading."""
    rows, timing, gain = mdp.rows, mdp.timing, "cost" if mdp.minimize else "reward"
    lumps, rates = reward_amounts(mdp)
    dead = np.repeat(rows.rewards == -np.inf, np.diff(rows.first_outcome))
    columns = {"probability": rows.probabilities, gain: np.where(dead, -mdp.sign * np.inf, lumps)}
    if timing and timing.exponential:
        with np.errstate(divide="ignore"):
            columns = {"rate": columns.pop("probability") / timing.durations, **columns}
    elif timing:
        columns["duration"] = timing.durations
    if mdp.intervals:
        columns |= mdp.intervals._asdict()
    if rates is not None:
        columns[f"{gain}_rate"] = rates
    for name, (lumps, rates) in mdp.measures.items():
        own = {name: lumps} if rates is None or lumps.any() else {}
        for heading, column in (own | ({} if rates is None else {f"{name}_rate": rates})).items():
            # Under a heading with a meaning, it would read back as a part of the model.
            columns[f"measure {heading}" if role_of(heading) or heading in columns else heading] = (
                column
            )
    return columns


def _model_table(mdp: MDP) -> pa.Table:
    rows, states, actions = mdp.rows, label_texts(mdp.states), label_texts(mdp.action_labels)
    counts = np.diff(rows.first_outcome)
    numbers = _numbers(mdp)
    columns: list[Any] = [
        np.repeat(rows.pair_states().astype(np.int32), counts),
        np.repeat(mdp.pair_actions, counts),
        rows.successors.view(np.int32),
        *numbers.values(),
    ]
    _check_hashes(states, actions, occurring(columns[2], len(states)))
    entered = occurring(columns[2][columns[2] != columns[0]], len(states))
    if _needs_terminal_rows(mdp, states, entered):
        ends = np.flatnonzero(mdp.is_terminal)
        actions = actions if TERMINAL in actions else [*actions, TERMINAL]
        extra: Any = (
            ends,
            actions.index(TERMINAL),
            -1,
            np.nan,
            mdp.sign * mdp.final_values[ends] + 0.0,
        )
        extra += (np.nan,) * (len(numbers) - 2)
        columns = [
            np.append(column, np.broadcast_to(more, len(ends)))
            for column, more in zip(columns, extra, strict=True)
        ]
    return pa.table(
        {
            "state": _coded(states, columns[0]),
            "action": _coded(actions, columns[1]),
            "next_state": _coded(states, columns[2]),
            **{
                name: pa.array(x, from_pandas=True)
                for name, x in zip(numbers, columns[3:], strict=True)
            },
        }
    )


def _steps_table(models: StepModels) -> pa.Table:
    tables = [_model_table(mdp) for mdp in models]
    for step, (mdp, table) in enumerate(zip(models, tables, strict=True)):
        ends = dict(zip(mdp.terminal_states, mdp.final_values[mdp.is_terminal], strict=True))
        if not step:
            first = table.column_names, ends, mdp.discount
        if (table.column_names, ends, mdp.discount) != first:
            raise ModelError(
                f"Steps 0 and {step} differ in their measures, terminal states or discount, which "
                "one table cannot hold. Use .npz."
            )
    steps = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return (
        pa.concat_tables(tables)
        .unify_dictionaries()
        .combine_chunks()
        .add_column(0, "step", [steps])
    )


def _policy_table(policy: Policy) -> pa.Table:
    mdp, pairs = policy.mdp, np.flatnonzero(policy.weights)
    columns = {
        "state": _coded(label_texts(mdp.states), mdp.rows.pair_states()[pairs]),
        "action": _coded(label_texts(mdp.action_labels), mdp.pair_actions[pairs]),
    }
    if not policy.is_deterministic:
        columns["probability"] = policy.weights[pairs]
    return pa.table(columns)


def _with_a_row_per_action(frame: Any) -> Any:
    """Spread mixtures of actions over rows, as the table of a policy has them."""
    if not any(isinstance(entry, dict) for entry in frame["action"]):
        return frame
    mixtures = [
        x if isinstance(x, dict) else {x: None if x is None else 1} for x in frame["action"]
    ]
    frame = frame.iloc[np.repeat(np.arange(len(frame)), list(map(len, mixtures)))]
    actions = [action for mixture in mixtures for action in mixture]
    weights = [weight for mixture in mixtures for weight in mixture.values()]
    return frame.assign(
        action=np.fromiter(actions, object, len(actions)), probability=np.array(weights, float)
    )


def _frame_table(frame: Any) -> pa.Table:
    """Keep a frame's numbers, and turn all its other cells into text."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        frame = pa.table(frame).to_pandas()
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if "action" in frame and frame["action"].dtype == object:
        frame = _with_a_row_per_action(frame)
    columns = []
    for _, series in frame.items():
        if series.dtype.kind in "iufb":
            columns.append(pa.array(series, from_pandas=True))
        else:
            codes, labels = series.factorize()
            texts = as_texts(labels.tolist())
            columns.append(_coded([text or "" for text in texts], codes))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def to_arrow(thing: Any) -> pa.Table:
    """Return what a table file holds of a thing. Text columns are dictionary-encoded."""
    if isinstance(thing, MDP):
        return _model_table(thing)
    if isinstance(thing, StepModels):
        return _steps_table(thing)
    if isinstance(thing, Policy):
        return _policy_table(thing)
    if is_frame(thing):
        return _frame_table(thing)
    if hasattr(thing, "to_frame"):
        return _frame_table(thing.to_frame())
    raise ModelError(
        f"A table holds an MDP, a policy, a result or a data frame, not {kind_text(thing)}."
    )
