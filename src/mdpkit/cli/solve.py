"""``mdpkit solve``."""

from dataclasses import dataclass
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
from mdpkit.cli.doubts import doubt_options
from mdpkit.cli.guard import writable
from mdpkit.cli.measures import first_steps, measuring, typed_limits
from mdpkit.cli.options import model_options
from mdpkit.cli.output import show, show_json
from mdpkit.cli.pictures import report_option, save_plot, save_report
from mdpkit.cli.source import Source, as_asked
from mdpkit.models.steps import step_naming
from mdpkit.results.text import SHOWN

#: Up to this many states times steps, a plan is printed with its changes of action.
_SMALL_PLAN = 20_000


def _changes(plan: Any, most: int | None) -> list[str]:
    """Return a line for each state whose action depends on the step."""
    lines, (name, first) = [], step_naming(plan.mdp)
    for state in plan.mdp.states:
        actions = [plan.action(state, step) for step in range(plan.horizon)]
        spans = [
            f"{x} from {name} {first + next(k)}"
            for x, k in groupby(range(len(actions)), actions.__getitem__)
        ]
        if len(spans) > 1:
            lines.append(f"  {state}: {', '.join(spans)}")
    if not lines:
        return ["The same actions are best at every step."]
    more = [f"  ... and {len(lines) - most:,} more"] if most and len(lines) > most else []
    unit = "the step, counted from 0" if name == "step" else name
    return [f"Actions that change with {unit}:", *lines[:most], *more]


@dataclass(frozen=True)
class Wishes:
    """How the answer is to be given."""

    as_json: bool
    all_states: bool
    as_rules: bool
    max_rules: int | None
    output: str | None
    plot: str | None
    report: str | None
    #: What the model is called.
    name: str

    @property
    def needs_every_step(self) -> bool:
        """Whether a file, or the rules, will hold all of a plan."""
        return bool(self.as_rules or self.output or self.plot or self.report)

    def answer(self, result: Any) -> None:
        """Print a solution, and write its files."""
        save_result(result, self.output)
        self._show(result)
        show_route(result)
        save_plot(result, self.plot)
        save_report(result, self.report, self.name)

    def lists_steps(self, mdp: Any, horizon: int) -> bool:
        """Whether a plan's every step is printed."""
        is_small = not self.as_json and horizon * len(mdp.states) <= _SMALL_PLAN
        return self.all_states or is_small

    def _show(self, result: Any) -> None:
        rules = result.rules(self.max_rules) if self.as_rules else None
        is_plan, limit = isinstance(result, mk.Plan), None if self.all_states else SHOWN
        in_full = is_plan and self.lists_steps(result.mdp, result.horizon)
        if self.as_json:
            data = result.to_dict(rules=in_full) if is_plan else result.to_dict()
            show_json(data if rules is None else data | {"as_rules": rules.to_dict()})
        elif rules is not None:
            table = [result.to_text(None)] if self.all_states else []
            show("\n".join([*(table or [result.headline(), *result.notes()]), rules.to_text()]))
        elif isinstance(result, mk.Solution):
            show_result(result, result.optimal_actions, self.all_states)
            if in_full:
                show("\n".join(_changes(result, limit)))
        else:
            later = result._rules_in_brief() if isinstance(result, mk.LimitedSolution) else []
            show("\n".join([result.to_text(limit), *later]))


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
@click.option(
    "--rules", "as_rules", is_flag=True, help="Print the policy as rules, not as a table."
)
@click.option(
    "--max-rules",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Simplify the policy to N rules, and say how much they may lose.",
)
@doubt_options
@click.option("--temperature", type=float, metavar="T", help="Choose at random, by the logit rule.")
@answer_options
@report_option
def command(
    source: Source,
    average: bool,
    horizon: int | None,
    limit_texts: tuple[str, ...],
    checkpoint: str | None,
    checkpoint_every: float,
    mpi: bool,
    as_rules: bool,
    max_rules: int | None,
    doubts: dict[str, Any] | None,
    temperature: float | None,
    tol: float | None,
    time_limit: float | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Find the best policy and its values, with a true error bound.

    MODEL is a file, a built-in problem such as beam-grid, or gym:ID. For a POMDP, --tol is the gap
    between the bounds (0.001), and --time-limit (10) stops the search with true bounds.
    """
    limits = typed_limits(limit_texts)
    if limits and max_rules:
        raise click.UsageError("--max-rules does not go with --limit: it could break the limit.")
    if horizon and average:
        raise click.UsageError("--horizon does not go with --average.")
    if (mpi or checkpoint) and (average or horizon or limits):
        raise click.UsageError(
            "--mpi and --checkpoint go with neither --average, --horizon nor --limit."
        )
    settings: dict[str, Any] = {"tol": tol, "time_limit": time_limit}
    is_special = doubts is not None or temperature is not None
    if is_special and (average or limits or mpi or checkpoint):
        raise click.UsageError(
            "--robust and --temperature go with none of --average, --limit, --mpi and --checkpoint."
        )
    if checkpoint:
        settings |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
    wishes = Wishes(
        as_json,
        all_states,
        as_rules or bool(max_rules),
        max_rules,
        output,
        plot,
        report,
        source.name,
    )
    result: Any
    mdp: Any
    if mpi:
        from mdpkit.cli.solve_mpi import solve_together

        result = solve_together(source, settings, output)
        return wishes.answer(result)
    model = measuring(source, limits).load(needs_discount=not average)
    average, horizon = as_asked(model, average, horizon)
    if isinstance(model, mk.POMDP) and not (average or checkpoint or limits or is_special):
        from mdpkit.cli import solve_pomdp

        if wishes.as_rules or report:
            raise click.UsageError(
                "A POMDP's plan acts on beliefs, so it has no rules or report on states."
            )
        return save_plot(solve_pomdp.run(model, horizon, tol, time_limit, as_json, output), plot)
    if isinstance(model, mk.StepModels) and not (average or checkpoint):
        mdp, horizon = first_steps(model, horizon), horizon or len(model)
    else:
        mdp = source.as_mdp(model)
    if horizon and time_limit is not None:
        raise click.UsageError("--time-limit does not go with --horizon, or with a step column.")
    check_table(output)
    if temperature is not None:
        if horizon or doubts is not None:
            raise click.UsageError("--temperature goes with neither a horizon nor --robust.")
        result = mk.solve(mdp, temperature=temperature, **settings)
    elif doubts is not None:
        result = mk.solve_robust(mdp, horizon=horizon, **settings, **doubts)
    elif horizon and limits:
        result = mk.solve_horizon(mdp, horizon, tol=tol, limits=limits)
    elif horizon:
        is_whole = wishes.lists_steps(mdp, horizon) or wishes.needs_every_step or mdp.measures
        result = mk.solve_horizon(mdp, horizon, keep="all" if is_whole else "first", tol=tol)
    else:
        settings |= {"limits": limits} if limits else {}
        result = (mk.solve_average if average else mk.solve)(mdp, **settings)
    wishes.answer(result)
