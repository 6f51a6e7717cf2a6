"""Writing an `MDP` for Storm.

DRN has no place for a discount, a direction or terminal states. A comment on the first line holds
the first two; terminal states get the label ``terminal`` and an action that leads back to them.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import writing
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.kinds import kind_text
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags
from mdpkit.models.timing import refuse_time_and_measures
from mdpkit.runtime.files import PathLike

_QUESTION = re.compile(
    rb"\s*// mdpkit 1: (minimize|maximize), discount (\d\.\d+|\d(?:\.\d+)?e-\d+)"
    rb"(, until terminal)?(, must terminate)?"
)


def saved_question(data: bytes) -> tuple[dict[str, Any], bool] | None:
    """Return the options and ``must_terminate`` of a file that `write` made."""
    if not (match := _QUESTION.match(data)):
        return None
    options = {"minimize": match[1] == b"minimize", "discount": float(match[2]), "reward": "reward"}
    return options | {"target": "terminal" if match[3] else None}, bool(match[4])


def _initial_states(mdp: MDP, path: PathLike) -> Flags:
    if mdp.start is None:
        return np.zeros(len(mdp.states), bool)
    if np.ptp(mdp.start[mdp.start > 0]) > 1e-15:
        raise ModelError(
            f"Cannot write {path}: DRN cannot hold start states of unequal probability. "
            "Choose one with mdp.replace(start=...), or --start on the command line."
        )
    return mdp.start > 0


def _header(mdp: MDP, extra_states: int) -> str:
    n_terminal = int(mdp.is_terminal.sum())
    return (
        f"// mdpkit 1: {'minimize' if mdp.minimize else 'maximize'}, discount {mdp.discount!r}"
        f"{', until terminal' if n_terminal else ''}"
        f"{', must terminate' if mdp.must_terminate else ''}\n"
        # Storm reads doubles by default, and older versions refuse a line that says so.
        "@type: MDP\n@parameters\n\n@reward_models\nreward\n"
        f"@nr_states\n{len(mdp.states) + extra_states}\n"
        f"@nr_choices\n{len(mdp.pair_actions) + n_terminal + extra_states}\n@model\n"
    )


def _states(mdp: MDP, initial: Flags) -> Iterator[str]:
    """Yield the text of each state. A final value is paid on the way to one more state."""
    from scipy.sparse import csr_array

    rows, n = mdp.rows, len(mdp.states)
    # Storm expects each successor once, in order.
    matrix = csr_array(
        (rows.probabilities, rows.successors, rows.first_outcome), (len(rows.rewards), n), copy=True
    )
    matrix.sum_duplicates()
    names = [re.sub(r'[\s\[\]"]|//', "_", str(label)) or "_" for label in mdp.action_labels]
    rewards, final_values = mdp.sign * rows.rewards + 0.0, mdp.sign * mdp.final_values
    for state, label in enumerate(mdp.states):
        pairs, final = range(*rows.first_pair[state : state + 2]), final_values.item(state)
        marks = (" init" if initial[state] else "") + ("" if pairs or final else " terminal")
        text = [f"state {state}{marks}\n"]
        if label != state:
            text.append(f"//[{' '.join(str(label).split())}]\n")
        for pair in pairs:
            text.append(f"\taction {names[mdp.pair_actions[pair]]} [{rewards.item(pair)}]\n")
            span = slice(matrix.indptr[pair], matrix.indptr[pair + 1])
            outcomes = zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True)
            text += [f"\t\t{successor} : {p}\n" for successor, p in outcomes]
        if not pairs:
            text.append(f"\taction 0 [{final + 0.0}]\n\t\t{n if final else state} : 1\n")
        yield "".join(text)


def write(mdp: Any, path: PathLike) -> None:
    """Write a model whose states have the same values as those of `mdp`, numbered in order."""
    if not isinstance(mdp, MDP):
        raise ModelError(f"Cannot write {path}: DRN holds an MDP, not {kind_text(mdp)}.")
    refuse_time_and_measures(mdp, f"The DRN file {path}", "An .npz file or a table holds them.")
    refuse_dead_ends(mdp, f"Cannot write {path}: DRN has only finite numbers. Use .npz.")
    if mdp.objective:
        raise ModelError(f"Cannot write {path}: DRN has no place for this model's query. Use .npz.")
    initial, n = _initial_states(mdp, path), len(mdp.states)
    has_final_values = bool(mdp.final_values.any())
    with writing(path) as file:
        file.write(_header(mdp, int(has_final_values)).encode())
        file.writelines(text.encode() for text in _states(mdp, initial))
        if has_final_values:
            file.write(f"state {n} terminal\n\taction 0 [0]\n\t\t{n} : 1\n".encode())
