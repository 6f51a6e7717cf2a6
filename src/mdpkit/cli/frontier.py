"""``mdpkit frontier``."""

import click

import mdpkit as mk
from mdpkit.cli.answers import answer_options, check_table, save_result, show_route
from mdpkit.cli.measures import first_steps, load_with_steps, measuring
from mdpkit.cli.options import model_options
from mdpkit.cli.output import show, show_json
from mdpkit.cli.pictures import save_plot
from mdpkit.cli.source import Source
from mdpkit.results.text import SHOWN


@click.command("frontier")
@model_options
@click.argument("name", metavar="[MEASURE]", required=False)
@click.option("--average", is_flag=True, help="Use the long-run averages.")
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Use the sums over N steps.")
@click.option("--maximize", is_flag=True, help="More of the measure is better, as of health.")
@answer_options
def command(
    source: Source,
    name: str | None,
    average: bool,
    horizon: int | None,
    maximize: bool,
    tol: float | None,
    time_limit: float | None,
    as_json: bool,
    all_states: bool,
    output: str | None,
    plot: str | None,
) -> None:
    """Find the best value from the start for every limit on a measure.

    MEASURE is a table's column, or one of the model's measures. If the model has only one, it
    need not be named. --tol is the gap to reach, and --all prints every corner.
    """
    check_table(output)
    model = load_with_steps(measuring(source, [name] if name else []), not average)
    model = first_steps(model, horizon)
    if name is None and len(model.measures) != 1:
        raise click.UsageError("Name the measure to trade against: mdpkit frontier MODEL MEASURE.")
    settings = {"maximize": maximize, "tol": tol, "time_limit": time_limit}
    name = name or next(iter(model.measures))
    front = mk.frontier(model, name, average=average, horizon=horizon, **settings)  # type: ignore[arg-type]
    save_result(front, output)
    if as_json:
        show_json(front.to_dict())
    else:
        show(front.to_text(None if all_states else SHOWN))
    show_route(front)
    save_plot(front, plot)
