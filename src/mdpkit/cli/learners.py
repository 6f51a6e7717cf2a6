"""What ``learn`` and ``compare`` share: learners as people type them, and the environment."""

import ast
import dataclasses
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import wraps
from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.source import Source
from mdpkit.errors import ModelError
from mdpkit.experiments.variants import adjusted
from mdpkit.learning.rules.exploration import Exploration
from mdpkit.learning.rules.learner import Rule
from mdpkit.learning.values.features.base import FeatureMap

DEFAULT_STEPS = 20_000
_BASES = (mk.Learner, mk.Predictor, mk.TemporalDifference, mk.PolicyGradient, Exploration)
_WORDS = {"true": True, "false": False, "none": None}
_SETTINGS = {
    "step_size": "α: a number, or a schedule such as 'linear(0.5, 0)' or 'by-visits(power=0.7)'.",
    "epsilon": "ε of ε-greedy exploration: a number, or a schedule such as 'linear(0.2, 0)'.",
    "trace_decay": "λ, for eligibility traces.",
    "initial": "The value that every action starts with.",
    "features": "Learn a linear function of tiles, 'fourier(5)' or 'aggregation(10)'.",
}


def count(text: str) -> int:
    """Read a whole number, which may be written like 1e6."""
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise ValueError(f"{text!r} is not a whole number, such as 20000 or 2e4.")


def _classes() -> dict[str, type]:
    """Return the learners, and what they are built from, by their names on the command line."""
    kinds = Rule, Exploration, FeatureMap, mk.Linear, mk.Exponential, mk.ByVisits
    found = (getattr(mk.learning, name) for name in mk.learning.__all__)
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "-", kind.__name__).lower(): kind
        for kind in found
        if isinstance(kind, type) and issubclass(kind, kinds) and kind not in _BASES
    }


def learner_names() -> list[str]:
    """Return the names that --learner takes."""
    return sorted(name for name, kind in _classes().items() if issubclass(kind, Rule))


def _build(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    classes = _classes()
    known = {key.replace("-", ""): kind for key, kind in classes.items()}
    if (kind := known.get(name.lower().replace("_", ""))) is None:
        close = get_close_matches(name.lower().replace("_", "-"), classes, 1)
        advice = f"Did you mean {close[0]}?" if close else f"The names are {', '.join(classes)}."
        raise ModelError(f"There is nothing called {name.replace('_', '-')!r}. {advice}")
    try:
        own = {entry.name for entry in dataclasses.fields(kind)}
        if not issubclass(kind, Rule):
            return kind(*arguments, **keywords)
        learner = kind(*arguments, **{key: x for key, x in keywords.items() if key in own})
        return adjusted(learner, **{key: x for key, x in keywords.items() if key not in own})
    except ModelError:
        raise
    except TypeError as error:
        names = ", ".join(entry.name for entry in dataclasses.fields(kind))
        raise ModelError(f"Cannot make {name} ({error}). Its settings are {names}.") from None


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        word = node.id.lower()
        return _WORDS[word] if word in _WORDS else _build(node.id, [], {})
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        keywords = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
        return _build(node.func.id, [_value(argument) for argument in node.args], keywords)
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_value, node.elts))
    return ast.literal_eval(node)


def parse(text: str) -> Any:
    """Read a number, or a name with settings such as ``sarsa(trace-decay=0.9)``. Nothing is run."""
    try:
        source = re.sub(r"(?<=[A-Za-z])-(?=[A-Za-z])", "_", text.strip())
        return _value(ast.parse(source, mode="eval").body)
    except ModelError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ModelError(
            f"Cannot read {text[:80]!r}. Write a number, or a name with any settings in brackets, "
            "such as 'sarsa(step-size=0.2)' or 'linear(0.2, 0)'."
        ) from None


def typed_learner(text: str, settings: dict[str, Any]) -> Rule:
    """Return the learner that the user typed, with the settings from other options."""
    if not isinstance(learner := parse(text), Rule):
        raise ModelError(f"{text!r} is not a learner. They are {', '.join(learner_names())}.")
    return adjusted(learner, **settings)


def environment(source: Source, memory: int | None, averages: bool) -> tuple[Any, float | None]:
    """Return what to learn in, and the discount if that has none of its own."""
    if source.is_gymnasium:
        for name in source.options.keys() - {"set", "discount"}:
            raise ModelError(f"--{name} does not apply to {source.name}.")
        env, discount = (
            source.environment(),
            source.options.get("discount", 1 if averages else None),
        )
    else:
        env, discount = source.load(needs_discount=not averages), None
    if memory is not None and not isinstance(env, mk.POMDP):
        raise ModelError(f"--memory is for POMDPs, and {source.name} is not one.")
    return env if memory is None else mk.Memory(env, memory), discount


def learning_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for a run's length, as a dict `length`, and for a learner, as `settings`."""

    @wraps(function)
    def command(*arguments: Any, **given: Any) -> Any:
        texts = {name: given.pop(name) for name in _SETTINGS}
        settings = {name: parse(text) for name, text in texts.items() if text is not None}
        names = "steps", "episodes", "max_steps", "record_every"
        length = {name: value for name in names if (value := given.pop(name)) is not None}
        return function(*arguments, length=length, settings=settings, **given)

    options = [
        click.option(
            "--steps", type=count, help=f"The length of a run.  [default: {DEFAULT_STEPS}]"
        ),
        click.option("--episodes", type=count, help="The length of a run, instead of --steps."),
        click.option("--max-steps", type=count, help="Cut episodes short after this many steps."),
        click.option("--record-every", type=count, help="The steps or episodes between snapshots."),
        *(
            click.option(f"--{name.replace('_', '-')}", metavar="VALUE", help=text)
            for name, text in _SETTINGS.items()
        ),
        click.option("--memory", type=int, metavar="K", help="POMDPs: recall K observations."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def with_default_length(length: dict[str, int]) -> dict[str, Any]:
    """Return the keywords for a run's length, with the default if the user gave none."""
    return length if "episodes" in length else {"steps": DEFAULT_STEPS, **length}
