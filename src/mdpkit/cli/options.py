"""The MODEL argument and its options, which every command shares."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mdpkit.cli.messages import note
from mdpkit.cli.source import Source

#: Up to this, a discount may well be meant as a rate.
_LIKE_A_RATE = 0.12


def _factor(rate: float) -> str:
    return f"For a rate of {100 * rate:g}% a step, pass --discount {1 / (1 + rate):.6g}."


def _discount(text: str) -> float:
    """Read --discount, which those who think in rates mistake for one."""
    if percent := re.fullmatch(r"(\d+\.?\d*) ?%", text):
        raise ValueError(f"it is a factor from 0 to 1. {_factor(float(percent[1]) / 100)}")
    if 0 < (discount := float(text)) <= _LIKE_A_RATE:
        note(f"The next step counts only {100 * discount:g}% as much. {_factor(discount)}")
    return discount


_OPTIONS: dict[str, Any] = {
    "discount": {
        "type": _discount,
        "metavar": "FACTOR",
        "help": "From 0 to 1; 1 means the total reward.",
    },
    "minimize": {"is_flag": True, "help": "The rewards are costs."},
    "normalize": {"is_flag": True, "help": "Rescale probabilities that are counts or weights."},
    "start": {"metavar": "STATE", "help": "The state where the process starts."},
    "terminal": {
        "multiple": True,
        "metavar": "STATE[=VALUE]",
        "help": "A terminal state, with its final value if that is not 0. Repeat for each.",
    },
    "set": {
        "multiple": True,
        "metavar": "NAME=VALUE",
        "help": "A setting of a built-in problem, an environment, a map or a function, such as "
        "p=0.25; or a constant of a PRISM or JANI model.",
    },
    "column": {
        "multiple": True,
        "metavar": "ROLE=HEADING",
        "help": "Tables: the column of the state, action, next_state, probability, reward, cost, "
        "terminal flag, rate, duration, reward_rate, cost_rate or step; or its number, if there "
        "are no headings. Repeat state and next_state for states in several columns.",
    },
    "rewards": {
        "metavar": "NAME",
        "help": "The table, sheet or Matlab variable that has the rewards.",
    },
    "transitions": {"metavar": "NAME", "help": "Matlab files: the variable to read as P."},
    "transpose": {"is_flag": True, "help": "Matrices: each column is a state, and sums to 1."},
    "ignore": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: a column to pass over, whatever it seems to mean. Repeat for each.",
    },
    "measure": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: a column that counts something beside the reward. Repeat for each.",
    },
    "measure_rate": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: the same for an amount per unit of time.",
    },
    "encoding": {"metavar": "NAME", "help": "Text tables: the code page, such as cp1250."},
    "sheet": {
        "multiple": True,
        "metavar": "NAME",
        "help": "Workbooks: the sheet to read. Repeat it for a sheet for each action.",
    },
    "decimal": {"type": click.Choice([".", ","]), "help": "Tables: the decimal mark."},
    "query": {
        "metavar": "TEXT",
        "help": """Model checkers' files: the question, as in 'Pmax=? [F "done"]', or """
        "the name of a JANI property.",
    },
    "constants": {
        "multiple": True,
        "metavar": "NAME=VALUE,...",
        "help": "PRISM and JANI: the same as --set, for several constants at once.",
    },
    "target": {"metavar": "LABEL", "help": "Model checkers' files: the states to reach."},
    "avoid": {"metavar": "LABEL", "help": "With --target: the states not to enter first."},
    "reward": {"metavar": "NAME", "help": "Model checkers' files: the reward model to use."},
}


_SCRIPTS = (
    "MODEL may also be FILE.py:NAME. That runs the Python file, so name only one that you trust. "
    "NAME is a model in it, or a function that returns one."
)


def shared_options(*names: str) -> Callable[[Any], Any]:
    """Return a decorator that gives a command some of a model's options."""

    def decorate(function: Any) -> Any:
        for name in reversed(names):
            click.option(f"--{name.replace('_', '-')}", **_OPTIONS[name])(function)
        return function

    return decorate


def model_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the MODEL argument and its options, as a `Source` in its first parameter."""

    @wraps(function)
    def command(model: str, **arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        options = {k: x for k, x in given.items() if x is not None and x is not False and x != ()}
        return function(Source(model, options), **arguments)

    decorated: Any = command
    own = vars(decorated).pop("__click_params__", [])
    shared_options(*_OPTIONS)(decorated)
    # Click lists parameters last first: MODEL, the command's own, then the shared ones.
    decorated.__click_params__ += own
    decorated.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{_SCRIPTS}"
    return click.argument("model")(decorated)
