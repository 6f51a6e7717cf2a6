"""``mdpkit check``."""

from dataclasses import replace
from typing import Any

import click

from mdpkit.cli.messages import note
from mdpkit.cli.options import model_options
from mdpkit.cli.output import json_option, show, show_json
from mdpkit.cli.source import Source
from mdpkit.errors import ModelError
from mdpkit.formats.checkers.queries import ASKING
from mdpkit.models.building.validation import MOST_LISTED
from mdpkit.models.mdp import MDP
from mdpkit.models.report import check
from mdpkit.models.steps import StepModels


@click.command("check")
@model_options
@json_option
def command(source: Source, as_json: bool) -> int:
    """Say what MODEL holds, or list its faults.

    The exit status is 2 if there are faults. A table needs no discount here, and a PRISM model
    no query.
    """
    asks = not source.options.keys().isdisjoint(ASKING)
    try:
        if not asks and source.kind in ("languages", "umb", "explicit"):
            # Nothing satisfies this query, so the whole model is read.
            source = replace(source, options=source.options | {"query": "Pmax=? [F false]"})
        model = source.load(needs_discount=False)
        survey = getattr(model, "survey", None)
    except ModelError as error:
        count = len(error.faults)
        if as_json:
            show_json({"valid": False, "faults": error.faults})
        shown = f"The first {count:,} faults" if count >= MOST_LISTED else f"{count:,} fault"
        note(f"{shown}{'s' * (1 < count < MOST_LISTED)} in {source.name}:")
        for fault in error.faults:
            note("- " + fault.replace("\n", "\n  "))
        return 2
    steps = len(model) if isinstance(model, StepModels) else None
    model = model[0] if steps else model
    if not hasattr(model, "discount"):
        raise ModelError(f"{source.name} holds a {type(model).__name__}, not a model.")
    report: Any = check(model) if isinstance(model, MDP) else model
    discount = None if source.lacks_discount else model.discount
    if as_json:
        facts = vars(report) if isinstance(model, MDP) else {"summary": repr(model)}
        show_json(
            {
                "valid": True,
                "faults": [],
                "discount": discount,
                **facts,
                **({"steps": steps} if steps else {}),
            }
        )
    else:
        show(f"{source.name} is valid" + (f", discount {discount}" if discount is not None else ""))
        if steps:
            show(f"It has a model for each of {steps:,} steps. The first:")
        show(report)
        if survey:
            show(f"{survey.n_pairs:,} state-action pairs and {survey.n_transitions:,} transitions")
        for line in getattr(report, "rescalings", ()) if report is model else ():
            show(f"Rescaled to sum to 1: {line}")
    return 0
