"""``mdpkit learn``."""

from typing import Any

import click

import mdpkit as mk
from mdpkit.cli import learners
from mdpkit.cli.answers import save_result
from mdpkit.cli.grids import grids, is_drawable
from mdpkit.cli.messages import note
from mdpkit.cli.options import model_options
from mdpkit.cli.output import json_option, savable, show, show_json, writable
from mdpkit.cli.pictures import plot_option, save_plot
from mdpkit.cli.source import Source
from mdpkit.errors import ModelError
from mdpkit.formats.registry import is_table
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.runs.display import Sheet
from mdpkit.learning.runs.run import Run
from mdpkit.results.text import SHOWN


def _show(run: Run, all_states: bool) -> None:
    if run.has_states and run.mdp and is_drawable(run.mdp) and not all_states:
        picture = grids(run.mdp, run.values, run.optimal_actions)
        show("\n".join([run.headline(), picture, *Sheet(run).notes()]))
        return
    show(run.to_text(None if all_states else SHOWN))
    if run.has_states and len(run.states) > SHOWN and not all_states:
        note("--all prints every state, and -o FILE saves them.")


@click.command("learn", epilog=f"The learners are: {', '.join(learners.learner_names())}.")
@model_options
@click.option("--learner", metavar="NAME", help="With any settings: 'n-step-sarsa(n=8)'.")
@learners.learning_options
@click.option("--seed", type=int, help="The same seed gives the same run.  [default: 0]")
@json_option
@click.option("--all", "all_states", is_flag=True, help="Print every state, in a table.")
@click.option("-o", "--output", metavar="FILE", callback=savable, help="Write values and actions.")
@click.option("--curve", metavar="FILE", callback=savable, help="Write a row for each snapshot.")
@click.option("--save", metavar="RUN.npz", callback=writable, help="Keep the run, also on Ctrl-C.")
@click.option("--resume", metavar="RUN.npz", help="Finish a saved run, or go on for --steps more.")
@plot_option
def command(
    source: Source,
    learner: str | None,
    length: dict[str, Any],
    settings: dict[str, Any],
    memory: int | None,
    seed: int | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    curve: str | None,
    save: str | None,
    resume: str | None,
    plot: str | None,
) -> None:
    """Learn from experience in MODEL, by Q-learning unless --learner says otherwise.

    MODEL is a file, a built-in problem, or gym:ID for a Gymnasium environment.
    """
    for path in (output, curve):
        if path is not None and not is_table(path):
            raise ModelError(f"{path}: -o and --curve write a table, such as a .csv file.")
    if save is not None and not save.lower().endswith((".npz", ".npz.gz")):
        raise ModelError(f"{save}: --save writes an .npz file.")
    rule = learners.typed_learner(learner or "q-learning", settings)
    env, discount = learners.environment(source, memory, rule.averages_rewards)
    if (
        output is not None
        and rule.features is not None
        and task_of(env, discount, timed=True).states is None
    ):
        raise ModelError("These states have no list for -o to write. Use --save or --curve.")
    interrupted = False
    try:
        if resume is None:
            length = learners.with_default_length(length)
            run = mk.learn(env, rule, seed=seed or 0, discount=discount, **length)
        elif learner or settings or seed is not None or length.keys() - {"steps", "episodes"}:
            raise ModelError("A resumed run keeps its learner, seed and settings. Leave them out.")
        else:
            run = mk.load_run(resume, env)
            if source.options.get("discount", run.discount) != run.discount:
                raise ModelError(f"A resumed run keeps its discount, {run.discount}. Leave it out.")
            run = run.resume(**length)
    except KeyboardInterrupt as error:
        if not hasattr(error, "partial"):
            raise
        run, interrupted = error.partial, True
    if as_json:
        show_json(run.to_dict() | {"interrupted": interrupted})
    else:
        _show(run, all_states)
    save_result(run, save)
    save_result(output and run.to_policy_frame(), output)
    save_result(run, curve)
    save_plot(run, plot)
    if interrupted:
        raise KeyboardInterrupt
