"""From what the user typed to numbers, labels and settings."""

import ast
import re
from collections.abc import Hashable
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels


def assignments(texts: tuple[str, ...], option: str) -> dict[str, str]:
    """Return the NAME=VALUE arguments of an option as a dictionary."""
    for text in texts:
        if "=" not in text:
            raise ModelError(f"{option} takes NAME=VALUE, not {text!r}.")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip().replace("-", "_"): value.strip() for name, value in pairs}


def named_columns(texts: tuple[str, ...]) -> dict[str, Any]:
    """Return the --column arguments, with a list for a role that is repeated."""
    found: dict[str, list[str]] = {}
    for text in texts:
        for role, heading in assignments((text,), "--column").items():
            found.setdefault(role, []).append(heading)
    return {role: x if len(x) > 1 else x[0] for role, x in found.items()}


def literal(text: str) -> Any:
    """Return a number, truth value, None or tuple if the text spells one, and else the text."""
    if fraction := re.fullmatch(r"(-?\d{1,18})/([1-9]\d{0,17})", text):
        return int(fraction[1]) / int(fraction[2])
    try:
        return ast.literal_eval(
            text.title() if text.lower() in ("true", "false", "none") else text.strip()
        )
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return text


def typed_label(labels: Labels, text: str) -> Hashable:
    """Return the state or action that the user typed: 7 for "7", (0, 1) for "0,1"."""
    return labels[labels.index(text if text in labels else literal(text))]


def final_values(texts: tuple[str, ...]) -> dict[Any, float]:
    """Return the --terminal arguments as states and their values."""
    values = {}
    for text in filter(None, texts):
        state, equals, value = text.rpartition("=")
        if equals and isinstance(number := literal(value), int | float):
            values[state.strip()] = float(number)
        else:
            values[text.strip()] = 0.0
    return values
