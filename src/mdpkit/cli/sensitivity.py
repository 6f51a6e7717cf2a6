"""``mdpkit sensitivity``."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.answers import check_table, save_result
from mdpkit.cli.options import model_options
from mdpkit.cli.output import json_option, savable, show, show_json
from mdpkit.cli.pictures import plot_option, report_option, save_plot, save_report
from mdpkit.cli.scripts import is_script, maker_in
from mdpkit.cli.source import Source
from mdpkit.cli.typed import assignments, literal
from mdpkit.errors import ModelError
from mdpkit.results.text import SHOWN

_FORMS = "LOW:HIGH, LOW:BASE:HIGH, FIRST..LAST for whole numbers, or a distribution like beta(2,18)"


def _doubtful(name: str, text: str) -> Any:
    """Return the range or the distribution that a setting spells, or None if it is fixed."""
    if ends := re.fullmatch(r"(-?\d{1,15})\.\.(-?\d{1,15})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    numbers = tuple(map(literal, text.split(":")))
    if len(numbers) > 1 and all(isinstance(x, int | float) for x in numbers):
        return numbers
    if not (call := re.fullmatch(r"(\w+)\s*\((.*)\)", text)):
        return None
    from scipy import stats

    family = getattr(stats, {"normal": "norm"}.get(call[1], call[1]), None)
    numbers = tuple(literal(part.strip()) for part in call[2].split(",") if part.strip())
    try:
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise TypeError
        numbers = tuple(map(float, numbers))
        if family is stats.uniform and len(numbers) == 2:
            return family(numbers[0], numbers[1] - numbers[0])
        return family(*numbers)
    except (TypeError, ValueError):
        raise ModelError(
            f"--set {name}={text} is no distribution of scipy.stats with its numbers. Try "
            "beta(2,18), normal(5,1) or uniform(1,3)."
        ) from None


def _builder(source: Source, fixed: dict[str, str], average: bool) -> Callable[..., Any]:
    """Return the function that makes the model, with the problem's own defaults if it has any."""
    options = {name: x for name, x in source.options.items() if name != "set"}
    maker = maker_in(source.name) if is_script(source.name) else None

    def build(**settings: Any) -> Any:
        discount = (
            {} if maker or "discount" not in settings else {"discount": settings.pop("discount")}
        )
        texts = tuple(f"{name}={x}" for name, x in (fixed | settings).items())
        own = options | discount | ({"set": texts} if texts else {})
        model = replace(source, options=own, maker=maker).load(needs_discount=not average)
        return model if isinstance(model, mk.StepModels) else source.as_mdp(model)

    if known := maker or mk.problems.catalogue().get(source.name.lower().replace("_", "-")):
        signature = inspect.signature(known)
        if maker or "discount" in signature.parameters:
            build.__signature__ = signature  # type: ignore[attr-defined]
    return build


@click.command("sensitivity")
@model_options
@click.option("--average", is_flag=True, help="Optimise the reward per step in the long run.")
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Plan for N steps.")
@click.option("--points", type=int, metavar="N", help="Ranges: the settings to solve first (21).")
@click.option("--draws", type=int, metavar="N", help="Distributions: the models to draw (1,000).")
@click.option("--confidence", type=float, help="Distributions: the intervals' level (0.95).")
@click.option("--seed", type=int, default=0, help="Distributions: another seed gives other draws.")
@click.option("--tol", type=float, help="An absolute error bound for each solve.")
@json_option
@click.option("--all", "all_states", is_flag=True, help="Print every state, or every change.")
@click.option(
    "-o", "--output", metavar="FILE", callback=savable, help="Write the result to a table."
)
@plot_option
@report_option
def command(
    source: Source,
    as_json: bool,
    all_states: bool,
    output: str | None,
    plot: str | None,
    report: str | None,
    **settings: Any,
) -> None:
    """Find how the best value and actions depend on settings that are not known exactly.

    \b
    Give each such --set a range, or each a distribution of scipy.stats:
      mdpkit sensitivity forest --set fire=0.02:0.6 --set size=3..10
      mdpkit sensitivity forest --set 'fire=beta(2,8)' --set 'cut_reward=uniform(1,9)'

    A range is LOW:HIGH, LOW:BASE:HIGH, or FIRST..LAST for whole numbers. uniform takes its two
    ends. A file's discount can be varied too, as in --set discount=0.8:0.99.
    """
    check_table(output)
    texts = assignments(source.options.get("set", ()), "--set")
    inputs = {k: found for k, x in texts.items() if (found := _doubtful(k, x)) is not None}
    if len({isinstance(x, tuple | range) for x in inputs.values()}) != 1:
        raise click.UsageError(f"Give --set NAME={_FORMS}. Ranges do not go with distributions.")
    if "discount" in inputs and "discount" in source.options:
        raise click.UsageError("--discount does not go with --set discount=.")
    fixed = {name: text for name, text in texts.items() if name not in inputs}
    result = mk.sensitivity(_builder(source, fixed, settings["average"]), inputs, **settings)
    save_result(result, output)
    if as_json:
        show_json(result.to_dict())
    else:
        show(result.to_text(None if all_states else SHOWN))
    save_plot(result, plot)
    save_report(result, report, source.name)
