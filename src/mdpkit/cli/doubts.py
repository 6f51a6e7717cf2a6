"""The options that ask for the worst case, which several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_OPTIONS = {
    "robust": {
        "is_flag": True,
        "help": "Take the worst probabilities within the model's own intervals, or the next two.",
    },
    "interval": {"type": float, "metavar": "WIDTH", "help": "Each probability may be off by this."},
    "l1": {
        "type": float,
        "metavar": "SUM",
        "help": "An action's probabilities may be off by this in all.",
    },
    "optimistic": {"is_flag": True, "help": "Take the best probabilities instead."},
}


def doubt_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. `doubts` gets the keywords of `solve_robust`, or None if none was given."""

    @wraps(function)
    def command(*first: Any, **arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        doubts = {name: x for name, x in given.items() if x is not None and x is not False}
        is_asked = doubts.pop("robust", False) or bool(doubts)
        return function(*first, doubts=doubts if is_asked else None, **arguments)

    for name, settings in reversed(_OPTIONS.items()):
        click.option(f"--{name}", **settings)(command)  # type: ignore[arg-type]
    return command
