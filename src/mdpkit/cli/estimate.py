"""``mdpkit estimate``."""

from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.answers import check_table
from mdpkit.cli.doubts import doubt_options
from mdpkit.cli.messages import note
from mdpkit.cli.options import shared_options
from mdpkit.cli.output import json_option, savable, show, show_json
from mdpkit.cli.pictures import plot_option, report_option
from mdpkit.cli.solve import Wishes
from mdpkit.cli.typed import final_values, named_columns


def _answer(mdp: Any, objective: dict[str, Any], doubts: Any, draws: int | None) -> Any:
    if doubts is not None:
        if objective["average"] or draws:
            raise click.UsageError("--robust goes with neither --average nor --draws.")
        level = {} if doubts.keys() & {"interval", "l1"} else {"confidence": 0.95}
        return mk.solve_robust(mdp, horizon=objective["horizon"], **level | doubts)
    if draws:
        return mk.sensitivity(mdp, draws=draws, **objective)
    if objective["horizon"]:
        return mk.solve_horizon(mdp, objective["horizon"])
    return mk.solve_average(mdp) if objective["average"] else mk.solve(mdp)


@click.command("estimate")
@click.argument("log")
@shared_options("discount", "minimize", "start", "terminal", "encoding", "decimal", "ignore")
@click.option(
    "--column",
    multiple=True,
    metavar="ROLE=HEADING",
    help="The column of the state, action, reward, cost, next_state, id, time, ended or truncated.",
)
@click.option(
    "--gaps",
    type=click.Choice(["step", "skip", "stay"]),
    help="A gap in a log's times is one step, missing data, or time in which the state held.",
)
@click.option("--sheet", metavar="NAME", help="Workbooks: the sheet to read.")
@click.option(
    "--state", "states", multiple=True, help="List every state, even if it was never seen."
)
@click.option("--prior", type=float, metavar="COUNT", help="Add this to every next state's count.")
@click.option(
    "--never-left",
    type=click.Choice(["error", "terminal", "drop", "unknown"]),
    default="error",
    help="What to make of a state that the log enters and never leaves.",
)
@click.option("--average", is_flag=True, help="Optimise the reward per step in the long run.")
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Plan for N steps.")
@click.option(
    "--draws",
    type=click.IntRange(1),
    metavar="N",
    help="Find each action's chance of being best, from N models.",
)
@doubt_options
@click.option("--confidence", type=float, help="With --robust: how sure the bound is (0.95).")
@click.option(
    "--reward-range",
    type=(float, float),
    metavar="LEAST MOST",
    help="With --robust: what a step can pay or cost, if the log does not show the extremes.",
)
@json_option
@click.option("--all", "all_states", is_flag=True, help="Print every state.")
@click.option(
    "-o", "--output", metavar="FILE", callback=savable, help="Write the model, without its counts."
)
@click.option(
    "--answer", metavar="FILE", callback=savable, help="Write values and actions to a table."
)
@plot_option
@report_option
def command(
    log: str,
    average: bool,
    horizon: int | None,
    draws: int | None,
    doubts: dict[str, Any] | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    answer: str | None,
    plot: str | None,
    report: str | None,
    **options: Any,
) -> None:
    """Estimate a model from a log, solve it, and say how far the answer can be trusted.

    LOG is a table with a row for each observed step, and the columns state, action, reward (or
    cost) and next_state; or id, time and state. --robust gives a policy whose true value is at
    least the one shown, with 95% confidence.
    """
    if horizon and average:
        raise click.UsageError("--horizon does not go with --average.")
    options = {name: x for name, x in options.items() if x is not None and x != ()}
    if more := {
        name: options.pop(name) for name in options.keys() & {"confidence", "reward_range"}
    }:
        doubts = (doubts or {}) | more
    check_table(answer)
    is_asked = average or horizon or draws or doubts is not None or answer or plot or report
    only_saves = bool(output) and not (is_asked or "discount" in options)
    if average or (only_saves and mk.formats.registry.is_table(str(output))):
        options.setdefault("discount", 1.0)
    columns, terminal = (
        named_columns(options.pop("column", ())),
        final_values(options.pop("terminal", ())),
    )
    mdp = mk.estimate(log, columns=columns, terminal=terminal, **options)
    if not (output or mdp.rows.rewards.any() or mdp.final_values.any()):
        note("The log has no rewards. Write its chain with -o chain.csv, and `evaluate` that.")
    if only_saves:
        data = {"states": len(mdp.states), "steps": int(mdp.outcome_counts.sum())}
        show_json(data) if as_json else show(mdp.evidence())
    else:
        result = _answer(mdp, {"average": average, "horizon": horizon}, doubts, draws)
        Wishes(as_json, all_states, False, None, answer, plot, report, log).answer(result)
    if output:
        mk.save(mdp, output)
        note(f"Wrote {output}. It has no counts, so answers from it will show no uncertainty.")
