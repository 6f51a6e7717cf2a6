"""``mdpkit convert``."""

import click

from mdpkit.cli.messages import note
from mdpkit.cli.options import model_options
from mdpkit.cli.output import savable
from mdpkit.cli.source import Source
from mdpkit.formats.registry import is_table
from mdpkit.saving import save


@click.command("convert")
@model_options
@click.argument("output", callback=savable)
def command(source: Source, output: str) -> None:
    """Write MODEL in the format that the name OUTPUT gives.

    An .npz file holds the whole model and loads fastest. A table holds no discount or start.
    """
    model = source.load(needs_discount=not is_table(output))
    save(model, output)
    note(f"Wrote {output}.")
    if is_table(output):
        lost = {
            f"the discount, {model.discount}": not source.lacks_discount,
            "the start": model.start is not None,
            "the time limit": model.time_limit is not None,
            "the rule that missing the target counts as infinite": model.must_terminate,
        }
        if any(lost.values()):
            note(f"A table leaves out {'; '.join(k for k in lost if lost[k])}. An .npz keeps all.")
