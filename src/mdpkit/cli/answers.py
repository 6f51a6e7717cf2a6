"""What ``solve`` and ``evaluate`` share: their options, and how their results are shown."""

from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from typing import Any

import click
import numpy as np

from mdpkit.cli.grids import grids, is_drawable
from mdpkit.cli.messages import note
from mdpkit.cli.output import json_option, savable, show
from mdpkit.cli.pictures import plot_option
from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels
from mdpkit.models.policies.policy import Policy
from mdpkit.planning.solutions import SHOWN, Evaluation


def answer_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add --tol, --time-limit, --json, --all, --output and --plot."""
    options = [
        click.option("--tol", type=float, help="The absolute error bound to reach."),
        click.option("--time-limit", type=float, metavar="SECONDS", help="Give up after this."),
        json_option,
        click.option("--all", "all_states", is_flag=True, help="Print every state, in a table."),
        click.option(
            "-o",
            "--output",
            metavar="FILE",
            callback=savable,
            help="Write values and actions to a .csv, .tsv, .xlsx or .parquet file.",
        ),
        plot_option,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def keys(labels: Labels) -> list[str]:
    """Return labels as the keys of a JSON object; as `repr`, if 1 and "1" are both among them."""
    texts = list(map(str, labels))
    return texts if len(set(texts)) == len(texts) else list(map(repr, labels))


def policy_entries(policy: Policy) -> list[Any]:
    """Return each state's action or mixture of actions, and None for a terminal state."""
    mdp, pairs = policy.mdp, policy.choices
    if policy.is_deterministic:
        actions = np.full(len(pairs), None)
        actions[pairs >= 0] = mdp.action_labels.take(mdp.pair_actions[pairs[pairs >= 0]])
        return list(actions.tolist())
    used, names = np.flatnonzero(policy.weights), keys(mdp.action_labels)
    codes = mdp.pair_actions[used].tolist()
    entries = zip(map(names.__getitem__, codes), policy.weights[used].tolist(), strict=True)
    counts = np.diff(np.searchsorted(used, mdp.rows.first_pair)).tolist()
    return [dict(islice(entries, count)) or None for count in counts]


def by_state(names: list[str], entries: Any) -> dict[str, Any]:
    """Return a list or array over the states, keyed by their names."""
    return dict(zip(names, entries if isinstance(entries, list) else entries.tolist(), strict=True))


def facts_of(result: Evaluation) -> dict[str, Any]:
    """Return a result as the entries of a JSON object."""
    mdp, names = result.mdp, keys(result.mdp.states)
    facts = {
        "values": by_state(names, result.values),
        "policy": by_state(names, policy_entries(result.policy)),
        "start_value": result.start_value,
        "error_bound": result.error_bound,
        "minimize": mdp.minimize,
        "terminal_states": mdp.terminal_states,
    }
    if hasattr(result, "biases"):
        return {**facts, "gains": facts["values"], "biases": by_state(names, result.biases)}
    return {**facts, "discount": mdp.discount, "time_limit": mdp.time_limit}


def show_result(
    result: Evaluation, actions: Callable[[Hashable], Sequence[Hashable]], all_states: bool
) -> None:
    """Print a result as grids if its model is one, and else as a table."""
    mdp = result.mdp
    if is_drawable(mdp) and not all_states and not hasattr(result, "biases"):
        show("\n".join([result.headline(), grids(mdp, result.values, actions), *result.notes()]))
        return
    show(result.to_text(None if all_states else SHOWN))
    if len(mdp.states) > SHOWN and not all_states:
        note("--all prints every state, and -o FILE saves them.")


def check_table(output: str | None) -> None:
    """Raise, before any work, unless a table can be written to the output."""
    if output is not None:
        from mdpkit.formats.registry import is_table

        if not is_table(output):
            raise ModelError(f"Cannot write {output}: name a .csv, .tsv, .xlsx or .parquet file.")


def save_result(result: Any, output: str | None) -> None:
    """Write a result's table, if the user named a file."""
    if output is not None:
        from mdpkit.formats.registry import save

        save(result, output)
        note(f"Wrote {output}.")
