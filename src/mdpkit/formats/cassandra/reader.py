"""From a parsed file to a validated model."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.cassandra.parser import Parser
from mdpkit.formats.cassandra.words import Words
from mdpkit.formats.streams import check_options, read_text
from mdpkit.models.building.from_outcomes import Place, name_lines
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sensor import build_sensor, with_rewards
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints
from mdpkit.runtime.files import PathLike

#: Published files have rows that are off by this much.
SLACK = 1e-5


def read(path: PathLike, **options: Any) -> POMDP | MDP:
    """Return a `POMDP`, or an `MDP` if the file declares no observations.

    The options are those of `MDP`, and override what the file says.
    """
    check_options(path, options)
    parsed = Parser(Words(read_text(path), path))
    try:
        return _build(parsed, {k: x for k, x in options.items() if x is not None}, path)
    except ModelError as error:
        if str(error).startswith(str(path)):
            raise
        raise ModelError(f"{path}: {error}", error.faults) from None


def _build(parsed: Parser, options: Any, path: PathLike) -> POMDP | MDP:
    header, tables = parsed.header, parsed.tables
    states, actions = header["states"], header["actions"]

    def place(lines: Ints) -> Place:
        return lambda positions: f"{path}, {name_lines('line', lines[positions])}"

    action, state, successor, probability, lines = tables["t"].entries()
    given = np.zeros((len(states), len(actions)), bool)
    given[state, action] = True
    raise_faults(
        f"{path}: no T line gives the transitions of action {actions[k % len(actions)]!r} "
        f"in state {states[k // len(actions)]!r}."
        for k in map(int, np.flatnonzero(~given))
    )
    stated = {name: header.get(name) for name in ("discount", "start")}
    options = {**stated, "minimize": header.get("values") == "cost", "slack": SLACK, **options}
    columns = state, action, successor, probability, 0.0
    mdp = MDP.from_outcomes(states, actions, columns, place=place(lines), **options)

    def rewards(s: Ints, a: Ints, t: Ints, o: Any) -> Any:
        return tables["r"].values_at(a, s, t, o)

    if "observations" not in header:
        return with_rewards(mdp, rewards, None)[0]
    *emissions, lines = tables["o"].entries()
    sensor = build_sensor(mdp, header["observations"], emissions, options, place(lines))
    mdp, by_step = with_rewards(mdp, rewards, sensor.rows if tables["r"].names_axis(3) else None)
    return POMDP(mdp, sensor, by_step)
