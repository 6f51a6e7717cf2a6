"""What the commands share for measures, their limits, and a model for each step."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import mdpkit as mk
from mdpkit.cli.source import Source
from mdpkit.cli.typed import literal
from mdpkit.errors import ModelError


def typed_limits(texts: tuple[str, ...]) -> dict[str, Any]:
    """Read NAME=MOST and NAME=LEAST:MOST, of which either end may be empty."""
    limits = {}
    for text in texts:
        name, equals, span = (part.strip() for part in text.rpartition("="))
        ends = [literal(end) if end.strip() else None for end in span.split(":")]
        is_numbers = all(end is None or isinstance(end, int | float) for end in ends)
        if not (
            equals and name[-1:] not in "<>" and len(ends) <= 2 and is_numbers and span.strip(":")
        ):
            raise ModelError(
                f"--limit takes NAME=MOST, NAME=LEAST:MOST or NAME=LEAST:, such as spend=0.7; not "
                f"{text!r}."
            )
        if name in limits:
            raise ModelError(f"--limit names {name!r} twice. Give both ends as {name}=LEAST:MOST.")
        limits[name] = (None, *ends)[-2:]
    return limits


def measuring(source: Source, names: Iterable[str]) -> Source:
    """Return the source with some more of a table's columns read as measures."""
    options = source.options
    known = (*options.get("measure", ()), *options.get("measure_rate", ()))
    new = [name for name in names if name not in known]
    if not (new and source.kind == "table"):
        return source
    return replace(source, options={**options, "measure": (*options.get("measure", ()), *new)})


def load_with_steps(source: Source, needs_discount: bool) -> Any:
    """Return an MDP, or a model for each step."""
    model = source.load(needs_discount)
    return model if isinstance(model, mk.StepModels) else source.as_mdp(model)


def first_steps(model: Any, horizon: int | None) -> Any:
    """Return a model for each step cut off at --horizon, and any other as it is."""
    return model[:horizon] if horizon and isinstance(model, mk.StepModels) else model
