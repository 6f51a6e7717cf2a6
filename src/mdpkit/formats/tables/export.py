"""Models, policies and results as Arrow tables, which every table format can write."""

from typing import Any

import numpy as np
import pyarrow as pa

from mdpkit.errors import ModelError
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
from mdpkit.models.building.tables.table import as_texts, text_of
from mdpkit.models.building.tables.transitions import TERMINAL
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags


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


def _model_table(mdp: MDP) -> pa.Table:
    rows, states, actions = mdp.rows, label_texts(mdp.states), label_texts(mdp.action_labels)
    counts = np.diff(rows.first_outcome)
    rewards = mdp.outcome_rewards
    columns: list[Any] = [
        np.repeat(rows.pair_states().astype(np.int32), counts),
        np.repeat(mdp.pair_actions, counts),
        rows.successors.view(np.int32),
        rows.probabilities,
        np.repeat(rows.rewards, counts) if rewards is None else rewards,
    ]
    _check_hashes(states, actions, occurring(columns[2], len(states)))
    entered = occurring(columns[2][columns[2] != columns[0]], len(states))
    if _needs_terminal_rows(mdp, states, entered):
        ends = np.flatnonzero(mdp.is_terminal)
        actions = actions if TERMINAL in actions else [*actions, TERMINAL]
        extra: Any = ends, actions.index(TERMINAL), -1, np.nan, mdp.final_values[ends]
        columns = [
            np.append(column, np.broadcast_to(more, len(ends)))
            for column, more in zip(columns, extra, strict=True)
        ]
    return pa.table(
        {
            "state": _coded(states, columns[0]),
            "action": _coded(actions, columns[1]),
            "next_state": _coded(states, columns[2]),
            "probability": pa.array(columns[3], from_pandas=True),
            "cost" if mdp.minimize else "reward": mdp.sign * columns[4] + 0.0,
        }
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
    if isinstance(thing, Policy):
        return _policy_table(thing)
    if is_frame(thing):
        return _frame_table(thing)
    if hasattr(thing, "to_frame"):
        return _frame_table(thing.to_frame())
    raise ModelError(
        f"A table holds an MDP, a policy, a result or a data frame, not a {type(thing).__name__}."
    )
