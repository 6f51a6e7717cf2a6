"""``mdpkit evaluate``."""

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
from mdpkit.cli.measures import first_steps, load_with_steps
from mdpkit.cli.options import model_options
from mdpkit.cli.output import show, show_json
from mdpkit.cli.pictures import report_option, save_plot, save_report
from mdpkit.cli.source import Source, as_asked
from mdpkit.cli.typed import typed_label
from mdpkit.models.course import models_by_step
from mdpkit.models.policies.policy import Policy
from mdpkit.planning.solutions import Evaluation
from mdpkit.results.text import SHOWN, Tabular


def _policy(mdp: Any, name: str, average: bool, horizon: int | None) -> Any:
    """Return the policy; for a horizon, a plan or a list with a policy for each step."""
    if name == "optimal":
        if horizon:
            return mk.solve_horizon(mdp, horizon)
        return (mk.solve_average if average else mk.solve)(mdp).policy
    if name == "uniform" and isinstance(mdp, mk.StepModels):
        return list(map(Policy.uniform, mdp))
    policy = Policy.uniform(mdp) if name == "uniform" else mk.load_policy(name, mdp)
    if isinstance(policy, list) and horizon not in (None, len(policy)):
        raise mk.ModelError(f"{name} covers {len(policy):,} steps, not {horizon:,}.")
    return [policy] * horizon if horizon and not isinstance(policy, list | mk.Lottery) else policy


def _show_trace(frame: Any, as_json: bool, all_steps: bool) -> None:
    if as_json:
        show_json({"trace": {str(state): frame[state].tolist() for state in frame.columns}})
    else:
        most = None if all_steps else SHOWN
        show(
            frame.to_string(
                max_rows=most, min_rows=most, max_cols=most, float_format="{:.6g}".format
            )
        )


def _show(answer: Any, all_states: bool) -> None:
    if isinstance(answer, Evaluation):
        show_result(answer, lambda state: [*answer.policy.probabilities(state)], all_states)
    elif isinstance(answer, Tabular):
        show(answer.to_text(None if all_states else SHOWN))
    else:
        show(answer)


@click.command("evaluate")
@model_options
@click.argument("policy_name", metavar="[POLICY]", required=False)
@click.option("--policy", "policy_option", metavar="POLICY", help="The same as the argument.")
@click.option("--average", is_flag=True, help="Find the reward per step in the long run.")
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Follow it for N steps.")
@click.option("--trace", is_flag=True, help="Ask for the chance of each state at each step.")
@click.option(
    "--endings", is_flag=True, help="Ask for the chance of ending in each terminal state."
)
@click.option("--steps", is_flag=True, help="Ask for the expected steps before the end.")
@click.option("--time", "duration", is_flag=True, help="Ask for the expected time before the end.")
@click.option("--long-run", is_flag=True, help="Ask for the share of time in each state.")
@click.option(
    "--loss",
    is_flag=True,
    help="Ask how far the policy falls short of the best; per step with --average.",
)
@click.option("--terms", metavar="STATE", help="Ask for a state's Bellman equation, term by term.")
@doubt_options
@answer_options
@report_option
def command(
    source: Source,
    policy_name: str | None,
    policy_option: str | None,
    average: bool,
    horizon: int | None,
    trace: bool,
    endings: bool,
    steps: bool,
    duration: bool,
    long_run: bool,
    loss: bool,
    terms: str | None,
    doubts: dict[str, Any] | None,
    tol: float | None,
    time_limit: float | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Find the values of a policy, or answer questions about it.

    POLICY is `uniform` (the default), `optimal`, or a table with the columns state and action, and
    probability if it mixes actions. What `mdpkit solve -o` writes is such a table. With a
    step column in the model or the policy, the horizon is their number of steps.
    """
    name = policy_name or policy_option or "uniform"
    discounted = loss or terms is not None
    questions = endings + steps + duration + long_run + loss + (terms is not None)
    for wrong, advice in [
        (policy_name and policy_option, "Give the policy once."),
        (average and terms is not None, "--terms does not go with --average."),
        (questions and time_limit is not None, "--time-limit does not apply to questions."),
        (report and (trace or questions), "--report is of the values, so leave the questions out."),
        (
            doubts is not None and (average or trace or questions),
            "--robust goes with neither --average nor a question.",
        ),
        (trace and questions, "--trace goes with no other question."),
        (questions > 1 and (output or plot), "-o and --plot take one question at a time."),
    ]:
        if wrong:
            raise click.UsageError(advice)
    check_table(output)
    sums = discounted or not (questions or trace) or name == "optimal"
    mdp = first_steps(load_with_steps(source, sums and not average), horizon)
    average, horizon = as_asked(mdp, average, horizon)
    if isinstance(mdp, mk.StepModels):
        horizon = models_by_step(mdp, horizon)[1]
    policy = _policy(mdp, name, average, horizon)
    horizon = len(policy) if isinstance(policy, list) else horizon
    if horizon and (average or terms is not None or time_limit is not None):
        raise click.UsageError("A horizon goes with neither --average, --terms nor --time-limit.")
    if trace:
        if not horizon:
            raise click.UsageError("--trace needs --horizon N, or a step column.")
        result = mk.evaluate_horizon(mdp, policy, horizon, keep="first", tol=tol)
        save_result(frame := result.trace(), output)
        save_plot(result, plot)
        return _show_trace(frame, as_json, all_states)

    answers: dict[str, Any] = {}
    for asked, question in [
        (endings, mk.ending_chances),
        (steps, mk.expected_steps),
        (duration, mk.expected_time),
        (long_run, mk.long_run_distribution),
    ]:
        if asked:
            answers[question.__name__] = question(mdp, policy, tol=tol)  # type: ignore[operator]
    if loss:
        answers["policy_loss"] = mk.policy_loss(mdp, policy, average=average, tol=tol)
    if terms is not None:
        answers["bellman_terms"] = mk.bellman_terms(mdp, policy, typed_label(mdp.states, terms))
    if doubts is not None:
        settings = {"horizon": horizon, "tol": tol, "time_limit": time_limit, **doubts}
        answers["values"] = mk.evaluate_robust(mdp, policy, **settings)
    elif horizon and not questions:
        keep: Any = "all" if output else "first"
        answers["values"] = mk.evaluate_horizon(mdp, policy, horizon, keep=keep, tol=tol)
    elif not questions:
        evaluate = mk.evaluate_average if average else mk.evaluate
        answers["values"] = evaluate(mdp, policy, tol=tol, time_limit=time_limit)

    first = next(iter(answers.values()))
    save_result(first, output)
    save_plot(first, plot)
    save_report(first, report, source.name)
    for answer in answers.values():
        show_route(answer)
    if as_json:
        show_json(
            {key: x.to_dict() for key, x in answers.items()} if questions else first.to_dict()
        )
        return
    for answer in answers.values():
        if answer is not first:
            show("")
        _show(answer, all_states)
