"""A model from the transition table of a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from mdpkit.errors import ModelError, import_extra
from mdpkit.formats.gymnasium.fidelity import Table, followed_table, unwrap
from mdpkit.models.building.alignment import is_labelled, terminal_states
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.assembly import Options
from mdpkit.models.building.from_outcomes import check_range, indices
from mdpkit.models.labels import Labels
from mdpkit.models.layout import COMPASS, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints


def from_gymnasium(env: Any, **options: Unpack[Options]) -> MDP:
    """Build a model from the table ``P`` of a Gymnasium environment, keeping its numbers.

    A state that is only ever entered with ``terminated`` is terminal. If some state is entered both
    with and without it, as in Taxi, one more state follows the environment's own, and the
    transitions that terminate there lead to it. A ``TimeLimit`` becomes ``mdp.time_limit``.
    An action that the environment's ``action_mask`` bars is unavailable.

    Parameters
    ----------
    env : gymnasium.Env or str
        An environment or its id. It is left as it is.
    **options
        See `MDP`. The start is the environment's ``initial_state_distrib`` unless given.

    Raises
    ------
    ModelError
        If there is no table, or a wrapper or the environment's own code departs from it.

    Examples
    --------
    >>> lake = from_gymnasium("FrozenLake-v1", discount=0.99)
    >>> lake.terminal_states, lake.time_limit
    ([5, 7, 11, 12, 15], 100)
    """
    gymnasium = import_extra("gymnasium", "gymnasium")
    if isinstance(env, str):
        try:
            env = gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise ModelError(f"Gymnasium cannot make {env!r}: {error}") from None
    core, time_limit = unwrap(env)
    table = followed_table(core, _read_table(core))

    states, first = table.states, table.states.start
    state, action, successor, chance, reward, ends = np.array(table.outcomes).reshape(-1, 6).T

    def place(outcomes: Ints) -> str:
        return f"{table.name}, P[{state[outcomes[0]]:.0f}][{action[outcomes[0]]:.0f}]"

    successor, ends = indices(successor, "next states") - first, ends != 0
    check_range(successor, len(states), "next state", place)
    start: Any = table.start if options.get("start") is None else options["start"]
    goes_on = np.zeros(len(states), bool) if table.start is None else table.start > 0
    goes_on[successor[~ends]] = True
    terminal = np.setdiff1d(successor[ends], np.flatnonzero(goes_on))
    if (both_ways := ends & goes_on[successor]).any():
        successor[both_ways] = len(states)
        if np.shape(start) == (len(states),) and not is_labelled(start):
            start = np.append(start, 0)
        states = range(first, states.stop + 1)

    idle = np.setdiff1d(states, state)
    extra: Any = options.get("terminal")
    extra = terminal_states(Labels(table.states), () if extra is None else extra)
    extra = extra if isinstance(extra, Mapping) else dict.fromkeys(extra, 0.0)
    final_values = {**dict.fromkeys([*(terminal + first).tolist(), *idle.tolist()], 0.0), **extra}
    columns = state - first, action - table.actions.start, successor, chance, reward
    options = {**options, "start": start, "terminal": final_values}
    mdp = MDP.from_outcomes(states, table.actions, columns, place=place, **options)
    return mdp.replace(time_limit=time_limit, layout=_layout(core))


def _read_table(env: Any) -> Table:
    from gymnasium.spaces import Discrete

    name = env.spec.id if env.spec else type(env).__name__
    if getattr(env, "P", None) is None:
        raise ModelError(
            f"{name} has no transition table (env.unwrapped.P), so it cannot be planned in. "
            "Learn from it with mk.learn (mdpkit learn), or see `mdpkit problems` for a model."
        )
    spaces = env.observation_space, env.action_space
    if not all(isinstance(space, Discrete) for space in spaces):
        raise ModelError(f"{name} must have Discrete spaces, not {spaces[0]} and {spaces[1]}.")
    states, actions = (range(int(space.start), int(space.start + space.n)) for space in spaces)
    outcomes, where = [], "P"
    try:
        for state in states:
            where = f"P[{state}]"
            entries = env.P[state]
            for action in entries if isinstance(entries, Mapping) else range(len(entries)):
                where = f"P[{state}][{action}]"
                outcomes += [
                    (state, int(action), float(successor), float(chance), float(reward), bool(ends))
                    for chance, successor, reward, ends in entries[action]
                    if chance != 0
                ]
    except (LookupError, TypeError, ValueError):
        raise ModelError(
            f"{name}, {where}: expected P[state][action] to be a list of "
            "(probability, next state, reward, terminated)."
        ) from None
    start = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if start is not None and (start := numbers(start, "start")).shape != (len(states),):
        raise ModelError(f"{name}'s start distribution must hold {len(states)} probabilities.")
    return Table(name, states, actions, outcomes, start)


def _layout(env: Any) -> Layout | None:
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    if isinstance(env, FrozenLakeEnv):
        symbols, headings = np.array(env.desc, str), ("west", "south", "east", "north")
    elif isinstance(env, CliffWalkingEnv):
        symbols, headings = np.where(env._cliff, "C", "F"), ("north", "east", "south", "west")
        symbols.flat[int(env.start_state_index)], symbols.flat[-1] = "S", "G"
    else:
        return None
    return Layout(
        np.arange(symbols.size).reshape(symbols.shape),
        {action: COMPASS[heading] for action, heading in enumerate(headings)},
        marks={state: str(mark) for state, mark in enumerate(symbols.flat) if mark not in "FC"},
        hazards=np.isin(symbols, ["H", "C"]),
    )
