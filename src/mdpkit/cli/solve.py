"""``mdpkit solve``."""

from itertools import groupby
from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.answers import (
    answer_options,
    check_table,
    save_result,
    show_result,
    show_route,
)
from mdpkit.cli.guard import writable
from mdpkit.cli.measures import measuring, typed_limits
from mdpkit.cli.output import show, show_json
from mdpkit.cli.pictures import save_plot
from mdpkit.cli.source import Source, as_asked, model_options
from mdpkit.results.text import SHOWN

#: Up to this many states times steps, a plan is printed with its changes of action.
_SMALL_PLAN = 20_000


def _changes(plan: Any, most: int | None) -> list[str]:
    """Return a line for each state whose action depends on the step."""
    lines = []
    for state in plan.mdp.states:
        actions = [plan.action(state, step) for step in range(plan.horizon)]
        spans = [
            f"{x} from step {next(k)}" for x, k in groupby(range(len(actions)), actions.__getitem__)
        ]
        if len(spans) > 1:
            lines.append(f"  {state}: {', '.join(spans)}")
    if not lines:
        return ["The same actions are best at every step."]
    more = [f"  ... and {len(lines) - most:,} more"] if most and len(lines) > most else []
    return ["Actions that change with the step, counted from 0:", *lines[:most], *more]


def _show_plan(
    mdp: Any,
    horizon: int,
    tol: float | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    drawn: bool,
) -> Any:
    in_full = all_states or (not as_json and horizon * len(mdp.states) <= _SMALL_PLAN)
    plan = mk.solve_horizon(
        mdp, horizon, keep="all" if in_full or output or drawn or mdp.measures else "first", tol=tol
    )
    save_result(plan, output)
    if as_json:
        show_json(plan.to_dict(rules=in_full))
    else:
        show_result(plan, plan.optimal_actions, all_states)
        if in_full:
            show("\n".join(_changes(plan, None if all_states else SHOWN)))
    return plan


def _show_solution(result: Any, as_json: bool, all_states: bool, output: str | None) -> None:
    save_result(result, output)
    if as_json:
        show_json(result.to_dict())
    else:
        show_result(result, result.optimal_actions, all_states)


@click.command("solve")
@model_options
@click.option("--average", is_flag=True, help="Optimise the reward per step in the long run.")
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Plan for N steps.")
@click.option(
    "--limit",
    "limit_texts",
    multiple=True,
    metavar="NAME=[LEAST:]MOST",
    help="Keep a measure, or a table's column, within a limit from the start. Repeat for each.",
)
@click.option(
    "--checkpoint",
    metavar="FILE",
    callback=writable,
    help="Save progress here, and resume if it exists.",
)
@click.option(
    "--checkpoint-every",
    type=click.FloatRange(0),
    default=60.0,
    metavar="SECONDS",
    help="The time between checkpoints (60).",
)
@click.option("--mpi", is_flag=True, help="Share the states among the ranks that mpiexec started.")
@answer_options
def command(
    source: Source,
    average: bool,
    horizon: int | None,
    limit_texts: tuple[str, ...],
    checkpoint: str | None,
    checkpoint_every: float,
    mpi: bool,
    tol: float | None,
    time_limit: float | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    plot: str | None,
) -> None:
    """Find the best policy and its values, with a true error bound.

    MODEL is a file, a built-in problem such as beam-grid, gym:ID, or model.py:NAME, which RUNS that
    Python file and takes the model called NAME. For a POMDP, --tol is the gap between the bounds
    (0.001), and --time-limit (10) stops the search with true bounds.
    """
    limits = typed_limits(limit_texts)
    if horizon and average:
        raise click.UsageError("--horizon does not go with --average.")
    if (mpi or checkpoint) and (average or horizon or limits):
        raise click.UsageError(
            "--mpi and --checkpoint go with neither --average, --horizon nor --limit."
        )
    settings: dict[str, Any] = {"tol": tol, "time_limit": time_limit}
    if checkpoint:
        settings |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
    result: Any
    mdp: Any
    if mpi:
        from mdpkit.cli.solve_mpi import solve_together

        result = solve_together(source, settings, output)
        _show_solution(result, as_json, all_states, output)
        show_route(result)
        return save_plot(result, plot)
    model = measuring(source, limits).load(needs_discount=not average)
    average, horizon = as_asked(model, average, horizon)
    if isinstance(model, mk.POMDP) and not (average or checkpoint or limits):
        from mdpkit.cli import solve_pomdp

        return save_plot(solve_pomdp.run(model, horizon, tol, time_limit, as_json, output), plot)
    if isinstance(model, mk.StepModels) and not (average or checkpoint):
        mdp, horizon = model, horizon or len(model)
    else:
        mdp = source.as_mdp(model)
    if horizon and time_limit is not None:
        raise click.UsageError("--time-limit does not go with --horizon, or with a step column.")
    check_table(output)
    if limits:
        if horizon:
            result = mk.solve_horizon(mdp, horizon, tol=tol, limits=limits)
        else:
            result = (mk.solve_average if average else mk.solve)(mdp, limits=limits, **settings)
        save_result(result, output)
        if as_json:
            show_json(result.to_dict())
        else:
            show(result.to_text(None if all_states else SHOWN))
    elif horizon:
        result = _show_plan(mdp, horizon, tol, as_json, all_states, output, plot is not None)
    else:
        result = (mk.solve_average if average else mk.solve)(mdp, **settings)
        _show_solution(result, as_json, all_states, output)
    show_route(result)
    save_plot(result, plot)
