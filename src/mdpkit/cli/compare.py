"""``mdpkit compare``."""

from typing import Any

import click

import mdpkit as mk
from mdpkit.cli import learners
from mdpkit.cli.answers import save_result
from mdpkit.cli.options import model_options
from mdpkit.cli.output import json_option, savable, show, show_json
from mdpkit.cli.pictures import is_moving, plot_option, save_plot
from mdpkit.cli.source import Source
from mdpkit.cli.typed import assignments
from mdpkit.errors import ModelError
from mdpkit.formats.registry import is_table

DEFAULT_LEARNERS = ("q-learning", "sarsa", "dyna-q", "prioritized-sweeping")


@click.command("compare", epilog=f"The learners are: {', '.join(learners.learner_names())}.")
@model_options
@click.option("--learner", "names", multiple=True, metavar="NAME", help="Repeat for each.")
@click.option("--vary", multiple=True, metavar="NAME=A,B,...", help="Try each value of a setting.")
@learners.learning_options
@click.option("--seeds", type=int, default=30, show_default=True, help="The runs of each learner.")
@click.option("--folder", metavar="DIR", help="Keep finished runs here, and make only the rest.")
@click.option("--no-loss", is_flag=True, help="Do not score the policies against the model.")
@json_option
@click.option("-o", "--output", metavar="FILE", callback=savable, help="Write every snapshot.")
@plot_option
def command(
    source: Source,
    names: tuple[str, ...],
    vary: tuple[str, ...],
    length: dict[str, int],
    settings: dict[str, Any],
    memory: int | None,
    seeds: int,
    folder: str | None,
    no_loss: bool,
    as_json: bool,
    output: str | None,
    plot: str | None,
) -> None:
    """Run learners and settings in MODEL for many seeds, and report means with intervals.

    \b
    mdpkit compare mystery-grid --learner q-learning --learner 'sarsa(trace-decay=0.9)'
    mdpkit compare mystery-grid --vary step-size=0.05,0.1,0.3 --vary epsilon=0.1,0.3
    """
    if output is not None and not is_table(output):
        raise ModelError(f"{output}: -o writes a table, such as a .csv file.")
    if is_moving(plot):
        raise ModelError(f"{plot}: a study is drawn as one picture, such as a .png file.")
    grid = {name: learners.parse(f"[{text}]") for name, text in assignments(vary, "--vary").items()}
    names = names or DEFAULT_LEARNERS[: 1 if grid or settings else None]
    if len(set(names)) < len(names):
        raise ModelError("A learner is given twice.")
    rules = {name: learners.typed_learner(name, settings) for name in names}
    averages = all(rule.averages_rewards for rule in rules.values())
    env, discount = learners.environment(source, memory, averages)
    study = mk.compare(
        env,
        {name: mk.vary(rule, **grid) for name, rule in rules.items()},
        seeds=seeds,
        discount=discount,
        model=not no_loss,
        folder=folder,
        **learners.with_default_length(length),
    )
    if as_json:
        show_json(study.to_dict())
    else:
        show(study)
    save_result(study, output)
    save_plot(study, plot)
