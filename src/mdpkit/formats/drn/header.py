"""The sections of a DRN file that come before ``@model``."""

import io
import re
from dataclasses import dataclass

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import MOST_STATES

_KEYS = (
    *("type", "value_type", "parameters", "placeholders"),
    *("reward_models", "nr_states", "nr_choices", "model"),
)
_OTHER_TYPES = {
    "CTMC": "a continuous-time Markov chain (CTMC)",
    "MA": "a Markov automaton (MA)",
    "MARKOV AUTOMATON": "a Markov automaton (MA)",
    "POMDP": "a partially observable model (POMDP)",
    "SMG": "a stochastic multiplayer game (SMG)",
    "S2PG": "a stochastic two-player game (S2PG)",
}
_NUMBERS = ("double", "rational", "parametric")
_INTERVAL = re.compile(rb"\[[^\[\]\n]*\]")
_FIRST_REWARDS = re.compile(
    rb"^[ \t]*(?:state|action)[ \t]+\S+[ \t]*\[((?:%b|[^\]\n])*)" % _INTERVAL.pattern, re.I | re.M
)
# Older versions of Storm do not declare the type.
_FIRST_INTERVAL = re.compile(rb"^[ \t]*\d+[ \t]*:[ \t]*\[", re.M)


@dataclass(frozen=True)
class Header:
    """What a file declares. Its states begin at byte `offset`, which is on line `first_line`."""

    is_chain: bool
    reward_names: list[str]
    placeholders: dict[bytes, bytes]
    n_states: int | None
    n_choices: int | None
    offset: int
    first_line: int
    has_intervals: bool


@dataclass
class _Section:
    line: int
    text: str
    spaced: str = ""


def fault(file: str, line: int, cause: str) -> ModelError:
    """Return an error that names its place."""
    return ModelError(f"{file}, line {line}: {cause}")


def excerpt(text: bytes | str) -> str:
    """Quote some of the file for a message."""
    text = (text if isinstance(text, str) else text.decode(errors="replace")).strip()
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _sections(data: bytes, file: str) -> tuple[dict[str, _Section], dict[bytes, bytes], int]:
    """Return the sections by name, the placeholders, and where the states begin."""
    stream, key, number = io.BytesIO(data), "", 1
    sections: dict[str, _Section] = {}
    placeholders: dict[bytes, bytes] = {}
    for number, raw in enumerate(stream, 1):
        spaced = raw.partition(b"//")[0].decode(errors="replace").rstrip("\r\n")
        if not (line := spaced.strip()):
            continue
        if match := re.match(r"@(\w*)\s*:?\s*", line):
            key = match[1].lower()
            if key not in _KEYS or key in sections:
                cause = "comes twice" if key in sections else "is not a section of a DRN file"
                raise fault(file, number, f"{excerpt(line)} {cause}.")
            sections[key] = _Section(number, line[match.end() :])
            if key == "model":
                return sections, placeholders, stream.tell()
        elif key == "placeholders" and line.startswith("$") and ":" in line:
            name, _, value = line.encode().partition(b":")
            placeholders[name.strip()] = value.strip()
        elif key not in ("", "placeholders") and not sections[key].text:
            sections[key] = _Section(number, line, spaced)
        else:
            expected = "'@model' before the states" if key else "'@type: MDP' to begin a DRN file"
            raise fault(file, number, f"expected {expected}, but found {excerpt(line)}.")
    raise fault(file, number, "the file ends before '@model'. Is it cut off?")


def _refuse_other_models(sections: dict[str, _Section], file: str) -> None:
    if "type" not in sections:
        raise fault(file, sections["model"].line, "'@type: MDP' or '@type: DTMC' must come first.")
    kind = sections["type"]
    if kind.text.upper() not in ("MDP", "DTMC"):
        what = _OTHER_TYPES.get(kind.text.upper(), f"a model of type {excerpt(kind.text)}")
        raise fault(file, kind.line, f"this is {what}. Only MDP and DTMC files can be read.")
    if (parameters := sections.get("parameters")) and parameters.text:
        raise fault(
            file,
            parameters.line,
            f"this is a parametric model, with parameters {excerpt(parameters.text)}. "
            "Give them values in Storm, and export it again.",
        )
    values = sections.get("value_type")
    if values and values.text.lower().removesuffix("-interval") not in _NUMBERS:
        raise fault(
            file,
            values.line,
            f"the values are of type {excerpt(values.text)}. Only double and rational can be read, "
            "or intervals of them.",
        )


def _count(section: _Section | None, what: str, size: int, file: str) -> int | None:
    if section is None or not section.text:
        return None
    if not re.fullmatch("[0-9]+", section.text):
        cause = f"the number of {what} must be a whole number, not {excerpt(section.text)}."
        raise fault(file, section.line, cause)
    if float(section.text) > min(size, MOST_STATES):
        cause = f"a file of {size:,} bytes cannot hold {excerpt(section.text)} {what}."
        raise fault(file, section.line, f"{cause} Is it cut off?")
    return int(float(section.text)) or None


def _reward_names(section: _Section | None, data: bytes, offset: int, file: str) -> list[str]:
    """Storm writes a space after each name, so a reward model without one is an extra space."""
    names = section.text.split() if section else []
    first = _FIRST_REWARDS.search(data, offset, offset + 10_000)
    if not first or _INTERVAL.sub(b"", first[1]).count(b",") != len(names):
        return names
    if not section or not names:
        return [""]
    fields = re.split(r"\s", section.spaced.removesuffix(" ")) if section.spaced else []
    places = {sum(map(bool, fields[:k])) for k, field in enumerate(fields) if not field}
    if len(places) > 1:
        cause = "cannot tell which reward model has no name. Give it one."
        raise fault(file, section.line, cause)
    for place in places:
        names.insert(place, "")
    return names


def read_header(data: bytes, file: str) -> Header:
    """Read up to ``@model``, and refuse what is neither an MDP nor a Markov chain."""
    sections, placeholders, offset = _sections(data, file)
    _refuse_other_models(sections, file)
    return Header(
        is_chain=sections["type"].text.upper() == "DTMC",
        reward_names=_reward_names(sections.get("reward_models"), data, offset, file),
        placeholders=placeholders,
        n_states=_count(sections.get("nr_states"), "states", len(data), file),
        n_choices=_count(sections.get("nr_choices"), "choices", len(data), file),
        offset=offset,
        first_line=sections["model"].line + 1,
        has_intervals="interval" in sections.get("value_type", _Section(0, "")).text.lower()
        or bool(_FIRST_INTERVAL.search(data, offset, offset + 10_000)),
    )
