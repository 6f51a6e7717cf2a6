"""`sensitivity`."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.labels import name_some
from mdpkit.models.settings import flag, reals, whole
from mdpkit.planning.sensitivities.one_way import OneWaySensitivity, Span, one_way
from mdpkit.planning.sensitivities.probabilistic import (
    Builds,
    Estimates,
    ProbabilisticSensitivity,
    probabilistic,
    stored,
)
from mdpkit.planning.sensitivities.questions import Builder, Question
from mdpkit.results.intervals import checked_confidence
from mdpkit.runtime.randomness import generator


def defaults_of(build: Callable[..., Any], names: Any) -> dict[str, Any]:
    """Return a function's defaults; raise if it has no keyword for one of some names."""
    try:
        known = inspect.signature(build).parameters
    except (TypeError, ValueError):
        return {}
    is_open = any(x.kind is x.VAR_KEYWORD for x in known.values())
    if unknown := [name for name in names if name not in known and not is_open]:
        raise ModelError(
            f"The model has no setting {name_some(unknown)}, only "
            f"{name_some(list(known), 20) or 'none'}."
        )
    return {name: x.default for name, x in known.items()}


def _span(name: str, given: Any, default: Any, points: int) -> tuple[Any, Span]:
    """Return an input's base, and the settings at which to solve first."""
    if is_whole := isinstance(given, range):
        ends: list[Any] = [given[0], given[-1]] if given and given.step == 1 else []
    else:
        ends = reals(f"the range of {name}", given)
    if len(ends) not in (2, 3) or sorted(ends) != ends or ends[0] == ends[-1]:
        raise ModelError(
            f"The range of {name} must be (low, high), (low, base, high) or range(low, stop), "
            f"rising. It is {given!r}."
        )
    grid, low, high = np.linspace(ends[0], ends[-1], points), ends[0], ends[-1]
    is_inside = isinstance(default, Real) and low <= default <= high
    base = ends[1] if len(ends) == 3 else default if is_inside else (low + high) / 2
    if is_whole:
        grid, base = grid.round().astype(int), int(base)
    return base, Span(np.union1d(grid, [base]).tolist(), is_whole)


def _drawn(name: str, distribution: Any, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return an input's median, and a draw from each of `count` slices of equal chance."""
    shares = (rng.permutation(count) + rng.uniform(1e-12, 1, count)) / count
    try:
        quantiles = np.asarray(
            (getattr(distribution, "ppf", None) or distribution.icdf)([0.5, *shares])
        )
    except TypeError:
        quantiles = np.array(np.nan)
    if quantiles.shape != (count + 1,) or not np.isfinite(quantiles).all():
        raise ModelError(
            f"The distribution of {name} needs valid parameters, one number each, "
            "as in stats.beta(2, 18)."
        )
    if hasattr(distribution, "pmf") and (quantiles == quantiles.round()).all():
        quantiles = quantiles.astype(int)
    return quantiles[0].item(), quantiles[1:]


def _refuse(what: str, **given: Any) -> None:
    for name in (name for name, value in given.items() if value is not None):
        option = "set" if name == "inputs" else name
        raise ModelError(f"{name}= (--{option}) does not apply to {what}.")


def sensitivity(
    build: Callable[..., Any] | EstimatedMDP,
    inputs: Mapping[str, Any] | None = None,
    *,
    draws: int | None = None,
    points: int | None = None,
    confidence: float | None = None,
    seed: int = 0,
    start: Any = None,
    average: bool = False,
    horizon: int | None = None,
    tol: float | None = None,
) -> OneWaySensitivity | ProbabilisticSensitivity:
    """Find how the best value and the best actions depend on what is not known exactly.

    Over ranges, it moves one input at a time and finds where best actions change. Over draws, it
    gives intervals, each action's chance of being best, and the expected value of perfect
    information, E[max_π V] − max_π E[V] (Raiffa and Schlaifer 1961). Each solve starts from the
    base's values, and large ones share the cores.

    Parameters
    ----------
    build : callable or EstimatedMDP
        ``build(**settings)`` returns a model, or one for each step.
    inputs : mapping
        For each keyword of `build`, a range: (low, high), (low, base, high), or a ``range`` of
        whole numbers. The base is `build`'s default if that is in the range, and else the middle.
        Or for each a SciPy distribution; they are drawn independently. Anything else is fixed.
    draws : int, optional
        How many models to draw; 1,000 by default.
    points : int, optional
        How many settings of a range to solve before narrowing down the changes; 21 by default.
    confidence : float, optional
        For the intervals; 0.95 by default.
    seed : int
    start : optional
        The state or states whose value is reported; by default the model's start, or first state.
    average, horizon, tol : optional
        Use `solve_average` or `solve_horizon`; and as for `solve`.

    Examples
    --------
    >>> from mdpkit import MDP
    >>> def offer(luck):
    ...     rows = [("s", "bet", "won", luck, 10), ("s", "bet", "lost", 1 - luck, 0)]
    ...     return MDP.from_rows([*rows, ("s", "sell", "won", 1, 4)], discount=1)
    >>> sensitivity(offer, {"luck": (0.1, 0.8)})
    Best value in state 's' as each input moves (4.5 at the base)
    input   base   low   high   value at low   value at high
    luck    0.45   0.1   0.8           4.000           8.000
    As luck rises, the best action changes:
      at 0.4: sell to bet in state 's'
    """
    question = Question(flag("average", average), horizon, start, tol)
    level = 0.95 if confidence is None else checked_confidence(confidence)
    fewest = math.ceil(2 / (1 - level) - 1 - 1e-9)
    count = max(1000, fewest) if draws is None else whole("draws", draws, fewest, 10_000_000)
    if isinstance(build, EstimatedMDP):
        _refuse("an estimated model", inputs=inputs, points=points)
        return probabilistic(Estimates(build, count, seed), question, question.best(build), level)
    if not callable(build):
        raise ModelError(
            "sensitivity needs a function that builds the model from its inputs, or a model from "
            f"estimate(log), not this {type(build).__name__}. For doubts about one model's "
            "probabilities, use solve_robust."
        )
    settings = dict(inputs) if isinstance(inputs, Mapping) else {}
    defaults, builder = defaults_of(build, settings), Builder(build)
    ranges = [name for name, x in settings.items() if isinstance(x, tuple | list | range)]
    random = [name for name, x in settings.items() if hasattr(x, "ppf") or hasattr(x, "icdf")]
    if bool(ranges) == bool(random):
        raise ModelError(
            'Give the inputs ranges, as in {"fire": (0.02, 0.3)}, or distributions, as in '
            '{"fire": stats.beta(2, 18)}, but not both.'
        )
    if ranges:
        _refuse("ranges, only to distributions", draws=draws, confidence=confidence)
        spans, points = {}, 21 if points is None else whole("points", points, 2, 100_000)
        for name in ranges:
            settings[name], spans[name] = _span(name, settings[name], defaults.get(name), points)
        return one_way(builder, question, settings, spans)
    _refuse("distributions, only to ranges", points=points)
    drawn, rng = {}, generator(seed)
    for name in random:
        settings[name], drawn[name] = _drawn(name, settings[name], count, rng)
    base = builder.using(settings, lambda model: question.best(stored(model)))
    return probabilistic(Builds(builder, settings, drawn, base), question, base, level)
