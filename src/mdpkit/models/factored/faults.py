"""Saying what is wrong with a description, at one state, action and shock."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.frames import Frame
from mdpkit.models.factored.functions import Function
from mdpkit.models.labels import name_some
from mdpkit.models.rows import Flags

_RULE_OUT = "If the action is not meant to be taken there, rule it out with available=."


def _where(frame: Frame, outcome: int = 0) -> str:
    known = frame.description
    drawn = (f"{name}={_entry(frame, frame[name], outcome)!r}" for name in frame.shocks)
    return (
        f"in the state {known.states.describe(frame.states[0])} with the action "
        f"{known.actions.describe(frame.actions[0])}"
        + f" and the shock {', '.join(drawn)}"
        * bool(frame.shocks)
    )


def _entry(frame: Frame, array: Any, outcome: int) -> Any:
    return frame.flat(array)[outcome, 0].item()


def _first(frame: Frame, is_wrong: Flags) -> Iterator[int]:
    """Yield the first outcome that is wrong and can happen, if there is one."""
    yield from np.flatnonzero(frame.flat(is_wrong & (frame.joint_chances() > 0)))[:1].tolist()


def _not_a_number(frame: Frame, function: Function, outcome: int) -> str:
    """Blame the first derived quantity that is NaN, if the function reads one."""
    known = frame.description
    for name in known.among(known.derived, [function]):
        if (value := _entry(frame, frame[name], outcome)) != value:
            function = known.derived[name]
            break
    return f"{function.subject} is NaN {_where(frame, outcome)}. {_RULE_OUT}"


def _faults(known: Description, sign: float, state: int, action: int) -> Iterator[str]:
    pair = np.array([state]), np.array([action])
    for name in known.shocks:
        if np.isnan((frame := Frame(known, *pair, [name])).chances(name)).any():
            values, chances = (x.ravel().tolist() for x in frame.listed_chances(name))
            listed = ", ".join(
                f"{x!r}: {p:.10g}" for x, p in zip(values[:12], chances, strict=False)
            )
            fault = f"sum to {sum(chances):.12g}, not 1"
            fault = fault if all(p >= 0 for p in chances) else "must each be from 0 to 1"
            where = _where(Frame(known, *pair))
            if name == known.jump:
                fault = "must each be at least 0, and only one may be infinite"
                yield f"The rates of the shock {name} {fault}, {where}: {listed}."
            yield f"The chances of the shock {name} {fault}, {where}: {listed}."
    for term in known.reward:
        paid = (frame := Frame(known, *pair, known.shocks_of([term]))).numbers(term)
        for outcome in _first(frame, np.isnan(paid)):
            yield _not_a_number(frame, term, outcome)
        for outcome in _first(frame, sign * paid == np.inf):
            yield (
                f"{term.subject} is {sign * np.inf:+} {_where(frame, outcome)}. Only "
                f"{-sign * np.inf:+}, which makes the action unavailable, may be infinite."
            )
    for term in known.counted()[len(known.reward) :]:
        amounts = (frame := Frame(known, *pair, known.shocks_of([term]))).numbers(term)
        for outcome in _first(frame, ~np.isfinite(amounts)):
            yield f"{term.subject} is not a finite number {_where(frame, outcome)}. {_RULE_OUT}"
    for name, function in known.transitions.items():
        frame, values = (
            Frame(known, *pair, known.shocks_of([function])),
            known.states.variables[name],
        )
        for outcome in _first(frame, frame.next_places(name)[0] < 0):
            if (value := _entry(frame, frame.call(function), outcome)) != value:
                yield _not_a_number(frame, function, outcome)
            way_out = f"They are {name_some(values.tolist())}."
            if values.dtype.kind in "if" and not isinstance(value, str):
                low, high = values.min().item(), values.max().item()
                way_out = (
                    f"They run from {low!r} to {high!r}: clip it with np.clip, or widen the range."
                )
                if low <= value <= high:
                    way_out = "To split it between its neighbours, make the variable a Grid."
            yield (
                f"{function.subject} gives {value!r} {_where(frame, outcome)}, which is not one of "
                f"the values of {name}. {way_out} {_RULE_OUT}"
            )
    yield (
        f"The reward or a next state is not valid {_where(Frame(known, *pair))}, though each "
        "function is when called again. They must give the same answers every time, and not "
        "overflow."
    )


def explain(known: Description, sign: float, state: int, action: int) -> ModelError:
    """Return the error for an available pair whose reward or next states are not valid."""
    with np.errstate(all="ignore"):
        return ModelError(next(_faults(known, sign, state, action)))


def probe(known: Description) -> None:
    """Find the values of the shocks that are functions, and try each function on a few pairs.

    One that adds up or shuffles its arguments' entries would otherwise pass for another model.
    """
    rng = np.random.default_rng(0)
    states, actions = (
        rng.integers(len(labels), size=7) for labels in (known.states, known.actions)
    )

    def compare(function: Function, shocks: Any, evaluate: Any) -> None:
        frames = [
            Frame(known, states[run], actions[run], shocks) for run in (slice(7), slice(5, 7))
        ]
        many, few = (frame.flat(evaluate(frame))[:, -2:] for frame in frames)
        is_text = many.dtype.kind == "U"
        if not (many == few if is_text else np.isclose(many, few, 1e-6, 1e-12, True)).all():
            raise ModelError(
                f"{function.subject} gives different answers for the same arguments. It gets "
                "arrays with many states at once, and must treat each entry by itself: use "
                "np.maximum(a, b), not np.max, and a + b, not np.sum. Whatever is random belongs "
                "in shocks=."
            )

    for name, shock in known.shocks.items():
        if isinstance(shock.chances, Function):
            values = Frame(known, states, actions).listed_chances(name)[0]
            known.shocks[name] = shock._replace(values=values)
            compare(shock.chances, [name], lambda frame, name=name: frame.chances(name))
    for function in known.functions():
        compare(function, known.shocks_of([function]), lambda frame, f=function: frame.call(f))
