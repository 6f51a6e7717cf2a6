"""Frozen settings that are checked when made, and become a struct when a run starts."""

import math
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any

from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError
from mdpkit.learning.keywords import KnownKeywords
from mdpkit.learning.schedules import ByVisits, Rate, checked_schedule
from mdpkit.learning.storage import keys
from mdpkit.models.settings import flag, real, whole

#: In a compiled method, ``self`` is the struct that `Settings.struct` made.
Running = Any

_fields: Any = cache(fields)


def rate(default: Any, high: float = 1) -> Any:
    """Declare a setting that may be a schedule. Compiled code reads it with ``.at(visits)``."""
    return field(default=default, metadata={"rate": high})


def number(default: float, low: float = -math.inf, high: float = math.inf) -> Any:
    """Declare a number in a range: a whole number, if its default is one."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Settings(KnownKeywords):
    """The base of learners and exploration rules."""

    def __post_init__(self) -> None:
        for entry in _fields(type(self)):
            name, value = entry.name, getattr(self, entry.name)
            if value is None and entry.default is None:
                continue
            if "rate" in entry.metadata:
                value = checked_schedule(name, value, entry.metadata["rate"])
            elif "range" in entry.metadata:
                check = whole if isinstance(entry.default, int) else real
                value = check(name, value, *entry.metadata["range"])
            elif isinstance(entry.default, bool):
                value = flag(name, value)
            vars(self)[name] = value

    def is_default(self, name: str) -> bool:
        """Whether a schedule is its class's own, and not one that was passed."""
        return getattr(self, name) is getattr(type(self), name, None)

    def struct(self, space: Any, **memory: Any) -> Struct:
        """Return what ``self`` is in compiled methods: the numbers, the rates and `memory`."""
        members: dict[str, Any] = {}
        for entry in _fields(type(self)):
            name, value = entry.name, getattr(self, entry.name)
            if "rate" in entry.metadata:
                if isinstance(value, ByVisits) and space.anonymous:
                    raise ModelError(
                        f"{name} is ByVisits, but these states have no list in which to count "
                        "visits. Use a number, Linear or Exponential."
                    )
                members[name] = Rate(name, value, entry.metadata["rate"], space.clock)
            elif isinstance(value, int | float) and not entry.metadata.get("python"):
                members[name] = float(value) if isinstance(entry.default, float) else value
        struct = Struct(type(self), **members | memory)
        declared: dict[str, str] = {}
        for owner in reversed(type(self).__mro__):
            declared |= vars(owner).get("saved_keys", {})
        if not type(self).__module__.startswith("mdpkit."):
            declared |= keys(*(x for x in struct.field_names() if x not in declared.values()))
        struct.saved_keys = declared
        return struct

    def __str__(self) -> str:
        return describe(self)


def describe(settings: Any) -> str:
    """Return a dataclass as a call, without the settings that are at their defaults."""
    entries = sorted(_fields(type(settings)), key=lambda entry: bool(entry.kw_only))
    parts: list[str] = []
    for position, entry in enumerate(entries):
        value = getattr(settings, entry.name)
        is_plain = type(value) is type(entry.default)
        if value is not entry.default and not (is_plain and value == entry.default):
            bare = not entry.kw_only and position == len(parts)
            parts.append(brief(value) if bare else f"{entry.name}={brief(value)}")
    return f"{type(settings).__name__}({', '.join(parts)})"


def python_only(default: Any = None, kw_only: bool = True) -> Any:
    """Declare a setting that is used while a run is set up, and that compiled code never sees."""
    return field(default=default, kw_only=kw_only, metadata={"python": True})


def brief(value: Any) -> str:
    """Return a setting's value as short text."""
    if is_dataclass(value) and type(value).__module__.startswith("mdpkit.learning"):
        return describe(value)
    text = getattr(value, "__name__", None) or str(value)
    return text if len(text) <= 70 and "\n" not in text else f"<{type(value).__name__}>"
