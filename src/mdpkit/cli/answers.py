"""What ``solve`` and ``evaluate`` share: their options, and how their results are shown."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import click

from mdpkit.cli.grids import grids, is_drawable
from mdpkit.cli.messages import note
from mdpkit.cli.output import json_option, savable, show
from mdpkit.cli.pictures import plot_option
from mdpkit.errors import ModelError
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.results.text import SHOWN


def answer_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add --tol, --time-limit, --json, --all, --output, --plot and --verbose."""
    options = [
        click.option(
            "--tol",
            type=float,
            help="An absolute error bound, in place of 1e-8 of each state's scale.",
        ),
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
        click.option(
            "--verbose",
            is_flag=True,
            expose_value=False,
            callback=_verbose,
            help="Also say which methods were used, and their work.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def _verbose(context: click.Context, _option: click.Parameter, is_set: bool) -> None:
    context.meta["mdpkit.verbose"] = is_set


def show_route(result: Any) -> None:
    """With --verbose, say how a result was found."""
    if click.get_current_context().meta.get("mdpkit.verbose") and hasattr(result, "route"):
        note(str(result.route))


def show_result(
    result: Evaluation, actions: Callable[[Hashable], Sequence[Hashable]], all_states: bool
) -> None:
    """Print a result as grids if its model is one, and else as a table."""
    mdp = result.mdp
    if (
        is_drawable(mdp)
        and not all_states
        and not hasattr(result, "biases")
        and not (mdp.measures and mdp.start is None)
    ):
        drawn = grids(mdp, result.values, actions, result.errors)
        show("\n".join([result.headline(), drawn, *result.notes()]))
        return
    show(result.to_text(None if all_states else SHOWN))
    if isinstance(result, Solution) and not all_states and len(mdp.states) <= SHOWN:
        for rules in result._rules_in_brief():
            show(rules)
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
        from mdpkit.saving import save

        save(result, output)
        note(f"Wrote {output}.")
