"""Grids of settings."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple, cast

from mdpkit.errors import ModelError
from mdpkit.experiments.scoring import OF_STEPS, OF_WEIGHTS
from mdpkit.learning.keywords import no_such_setting
from mdpkit.learning.rules.agents import is_agent_class, rule_of
from mdpkit.learning.rules.learner import Rule
from mdpkit.learning.rules.settings import brief
from mdpkit.learning.schedules import ByVisits, Exponential, Linear

#: A grid may have this many points.
MOST_POINTS = 100_000
_COLUMNS = (
    "learner",
    "seed",
    "step",
    "episode",
    "mean",
    "low",
    "high",
    "diverged",
    *OF_WEIGHTS,
    *OF_STEPS,
)


class Variant(NamedTuple):
    """A learner under its name, and the settings that set it apart within a grid."""

    name: Any
    settings: dict[str, Any]
    learner: Rule

    @property
    def title(self) -> str:
        """The name and the settings, as text."""
        settings = ", ".join(f"{name}={brief(value)}" for name, value in self.settings.items())
        return f"{self.name} ({settings})" if settings else str(self.name)


def adjusted(learner: Rule, **settings: Any) -> Rule:
    """Return a learner with other settings, which may be those of its exploration.

    A number that replaces a schedule becomes its start, unless that was only the default.
    """
    changed: Any = learner
    for name, value in settings.items():
        explore = getattr(changed, "explore", None)
        owners = [x for x in (changed, explore) if x and name in _names(x)]
        if not owners:
            known = [*_names(changed), *(_names(explore) if explore else ())]
            raise no_such_setting(type(learner), name, known)
        old = getattr(owners[0], name)
        is_schedule = isinstance(old, Linear | Exponential | ByVisits)
        if is_schedule and isinstance(value, int | float) and not owners[0].is_default(name):
            value = dataclasses.replace(old, start=value)
        new = dataclasses.replace(owners[0], **{name: value})
        changed = new if owners[0] is changed else dataclasses.replace(changed, explore=new)
    return changed


def _names(settings: Any) -> list[str]:
    return [entry.name for entry in dataclasses.fields(settings)]


def vary(learner: Rule | Callable[..., Rule], **settings: Iterable[Any]) -> list[Variant]:
    """Return a learner at every combination of some settings, for `compare`.

    Parameters
    ----------
    learner : learner, class of agents, or function
        A class or a function gets the settings as keywords. For a learner, they name its own
        settings or those of its exploration; and a number in place of a schedule that you gave
        sets where it starts.
    **settings
        A list of values for each.

    Examples
    --------
    >>> import mdpkit as mk
    >>> lab = mk.QLearning(explore=mk.EpsilonGreedy(mk.Linear(0.2, 0.0)))
    >>> grid = vary(lab, step_size=[0.1, 0.3], epsilon=[0.1, 0.2, 0.4])
    >>> len(grid), grid[-1].learner.explore.epsilon
    (6, Linear(start=0.4, end=0.0, over=None))
    """
    if not (isinstance(learner, Rule) or callable(learner)):
        raise ModelError(f"vary needs a learner, or a function that builds one, not {learner!r}.")
    lists = {}
    for name, values in settings.items():
        if name in _COLUMNS:
            raise ModelError(f"A setting cannot be called {name!r}: a study has such a column.")
        given = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        lists[name] = [x.item() if getattr(x, "shape", None) == () else x for x in given]
        if not given or len({repr(x) for x in given}) < len(given):
            raise ModelError(f"{name} must be a list of different values, not {values!r}.")
    if (size := prod(map(len, lists.values()))) > MOST_POINTS:
        raise ModelError(f"This grid has {size:,} points, and the most is {MOST_POINTS:,}.")
    points = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    if is_agent_class(learner):
        made: list[Any] = [partial(cast(Any, learner), **p) for p in points]
    else:
        made = [learner(**p) if callable(learner) else adjusted(learner, **p) for p in points]
    rules = list(map(rule_of, made))
    return [Variant(_kind(x), p, x) for p, x in zip(points, rules, strict=True)]


def _kind(learner: Rule) -> str:
    return str(learner) if learner.is_interpreted else type(learner).__name__


def variants_of(learners: Any) -> list[Variant]:
    """Flatten a learner, a grid, or a list or a mapping of those."""
    if isinstance(learners, Variant):
        return [learners]
    if isinstance(learners, Mapping):
        found = [v._replace(name=name) for name, x in learners.items() for v in variants_of(x)]
    elif isinstance(learners, list | tuple):
        found = [variant for entry in learners for variant in variants_of(entry)]
    else:
        rule = rule_of(learners)
        return [Variant(str(rule).removesuffix("()"), {}, rule)]
    titles: set[str] = set()
    for variant in found:
        if variant.title in titles:
            raise ModelError(f"Two learners are called {variant.title}. Name them in a dictionary.")
        titles.add(variant.title)
    if not found:
        raise ModelError("There are no learners to compare.")
    return found
