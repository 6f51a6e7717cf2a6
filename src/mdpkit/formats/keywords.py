"""The keyword format of IIT Bombay's course CS747.

Its lines are ``numStates S``, ``numActions A``, ``start s``, ``end s …``, ``mdptype``,
``discount γ`` and ``transition s a t reward probability``. States and actions count from 0.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, read_text
from mdpkit.models.building.from_outcomes import name_lines, occurring
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.runtime.files import PathLike

#: How such a file begins.
TOP = re.compile(
    r"(\s*#.*\n)*\s*(numStates|numActions|states)[ \t]+\d+\s*\n\s*(num|actions )", re.I
)
_KEYWORDS = {"numstates": "numStates", "numactions": "numActions", "start": "start", "end": "end"}
_KEYWORDS |= {"discount": "discount", "gamma": "discount"}
_KEYWORDS |= {"states": "numStates", "actions": "numActions"}
_TYPES = ("mdptype", "episodic", "continuing")


def _parsed(path: PathLike) -> tuple[dict[str, Any], Floats, list[int]]:
    """Return the settings, a row for each transition, and the line of each."""
    settings, lines = {}, []
    cells: list[float] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (words := line.partition("#")[0].split()) or (key := words[0].lower()) in _TYPES:
            continue
        try:
            if key in ("transition", "tran") and len(words) == 6:
                cells += map(float, words[1:])
                lines.append(number)
                continue
            name = _KEYWORDS[key]
            values = [(float if name == "discount" else int)(word) for word in words[1:]]
            if name in settings or (name != "end" and len(values) != 1):
                raise ValueError
            settings[name] = values if name == "end" else values[0]
        except (KeyError, ValueError):
            raise ModelError(
                f"{path}, line {number}: cannot read {line.strip()[:80]!r}. Expected 'transition "
                "state action next_state reward probability'; or, once each, numStates, "
                "numActions, start, end or discount with its number."
            ) from None
    return settings, np.array(cells).reshape(-1, 5), lines


def read(path: PathLike, **options: Any) -> MDP:
    """Read a model. The options are those of `MDP`, and override what the file says."""
    check_options(path, options)
    settings, table, lines = _parsed(path)
    counts = [settings.get(name, 0) for name in ("numStates", "numActions")]
    if not all(0 < count <= 10**6 + 10 * len(lines) for count in counts) or not lines:
        raise ModelError(f"{path} needs transitions, and a numStates and numActions that fit them.")
    ends = [state for state in settings.get("end", ()) if state != -1]
    stated = {"discount": settings.get("discount"), "start": settings.get("start"), "slack": 1e-5}
    options = stated | {name: x for name, x in options.items() if x is not None}

    def place(rows: Any) -> str:
        return f"{path}, {name_lines('line', np.array(lines)[rows])}"

    def faults() -> Iterator[str]:
        yield from (f"{path}: there is no end state {x}." for x in ends if not 0 <= x < counts[0])
        for row in np.flatnonzero((table[:, :3] != np.rint(table[:, :3])).any(axis=1)):
            yield f"{place([row])}: states and actions are whole numbers."

    raise_faults(faults())
    if "discount" not in settings and options["discount"] is None:
        raise ModelError(f"{path} has no discount line. Is it cut off? Or pass --discount.")
    if "terminal" not in options:
        # The course's planners give 0 to a state without transitions, listed as an end or not.
        acting = occurring(table[:, 0].clip(0, counts[0] - 1).astype(int), counts[0])
        options["terminal"] = sorted({*ends, *np.flatnonzero(~acting).tolist()})
    columns = *table.T[:3], table[:, 4], table[:, 3]
    return MDP.from_outcomes(range(counts[0]), range(counts[1]), columns, place=place, **options)
