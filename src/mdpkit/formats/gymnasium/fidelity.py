"""Making sure that an environment's table is what the environment really does."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.gymnasium.spaces import Masks, two_masks
from mdpkit.models.rows import Floats

#: Wrappers whose `step` and `reset` pass observations, rewards and endings through unchanged.
PASSIVE_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)
TRIAL_STEPS, TRIAL_STARTS = 5000, 200

#: A state and action, or None for a reset; then what was seen.
Sample = tuple[tuple[int, int] | None, Any]


class Table(NamedTuple):
    """An environment's (state, action, next state, probability, reward, terminated) rows."""

    name: str
    states: range
    actions: range
    outcomes: list[tuple[int, int, float, float, float, bool]]
    start: Floats | None


def unwrap(env: Any) -> tuple[Any, int | None]:
    """Return the bare environment and its time limit, or raise if a wrapper may change it."""
    import gymnasium
    from gymnasium import wrappers

    if not isinstance(env, gymnasium.Env):
        raise ModelError(
            f"Expected one Gymnasium environment, as from gymnasium.make, not {type(env).__name__}."
        )
    passive = [gymnasium.Wrapper, *(getattr(wrappers, name) for name in PASSIVE_WRAPPERS)]
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if not _runs_as(env, passive):
            raise ModelError(
                f"The wrapper {type(env).__name__} may change observations, actions, rewards or "
                "endings, which the environment's table does not show. Pass env.unwrapped to plan "
                "without it, or learn from the wrapped environment with mk.learn."
            )
        if isinstance(env, wrappers.TimeLimit):
            limits.append(int(env._max_episode_steps))
        env = env.env
    return env, min(limits, default=None)


def _runs_as(env: Any, classes: list[type[Any]]) -> bool:
    """Whether `step` and `reset` are those of some of the classes."""
    return all(
        getattr(getattr(env, method), "__func__", None) in [getattr(c, method) for c in classes]
        for method in ("step", "reset")
    )


def followed_table(env: Any, table: Table) -> Table:
    """Return the table without the actions that the environment masks.

    Raise if the environment is known, or seen in a trial run, to depart from its table.
    """
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

    if getattr(env, "fickle_passenger", False) and getattr(env, "fickle_probability", 1) > 0:
        raise ModelError(
            f"{table.name}'s table does not show what fickle_passenger does. "
            "Make it with fickle_passenger=False, or learn from it with mk.learn."
        )
    readers = CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
    offers = _Offers(env, table)
    if _runs_as(env, list(readers)):
        for state in table.states if isinstance(env, TaxiEnv) else ():
            offers.note(state, {"action_mask": env.action_mask(state)})
        return offers.restricted()
    promised: dict[Any, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    for state, action, successor, chance, reward, ends in table.outcomes:
        promised[state, action][_seen(successor, reward, ends)] += chance
    pairs = list(promised)
    if table.start is not None:
        promised[None].update(zip(table.states, table.start.tolist(), strict=True))
    counts: dict[Any, Counter[Any]] = defaultdict(Counter)
    for cause, outcome in _trial(_spare(env), pairs, offers, isinstance(env, readers)):
        counts[cause][outcome] += 1
    for cause, seen in counts.items():
        if cause in promised:
            _compare(table.name, cause, seen, promised[cause])
    return offers.restricted()


class _Offers:
    """The actions of each state in the table, less those that its mask was seen to bar."""

    def __init__(self, env: Any, table: Table) -> None:
        self.table, self.masks = table, Masks(env.action_space)
        self.barred: dict[int, set[int]] = {}

    def note(self, state: Any, info: Any) -> int:
        """Remember the mask that came with a state, and return the state."""
        flags, state = self.masks.read(state, info), int(state)
        barred = set() if flags is None else {self.table.actions[k] for k in np.flatnonzero(~flags)}
        if self.barred.setdefault(state, barred) != barred:
            raise ModelError(f"In {self.table.name}, {two_masks(state)}")
        return state

    def allows(self, state: int, action: int) -> bool:
        return action not in self.barred.get(state, ())

    def restricted(self) -> Table:
        """Return the table of the available actions, or raise if a mask that matters is unknown."""
        table = self.table
        outcomes = [row for row in table.outcomes if self.allows(row[0], row[1])]
        if len(outcomes) < len(table.outcomes):
            entered = {int(row[2]) for row in outcomes if row[0] in self.barred and not row[5]}
            if table.start is not None:
                entered |= {table.states[k] for k in np.flatnonzero(table.start)}
            if unseen := sorted(entered & {row[0] for row in outcomes} - set(self.barred)):
                raise ModelError(
                    f"{table.name} masks actions that its table lists, and a trial run never saw "
                    f"the action_mask of state {unseen[0]}. Leave the masked actions out of P."
                )
        return table._replace(outcomes=outcomes)


def _seen(successor: Any, reward: Any, ends: Any) -> tuple[float, float, bool]:
    # Rewards are compared in single precision, in which some environments return them.
    return float(successor), float(np.float32(reward)), bool(ends)


def _spare(env: Any) -> Any:
    """Return a copy to try out, which draws nothing."""
    try:
        spare = copy.deepcopy(env, {id(env.P): env.P})
    except (TypeError, copy.Error):  # It holds a window or a file.
        spare = copy.copy(env)
    spare.render_mode = None
    return spare


def _trial(
    env: Any, pairs: list[tuple[int, int]], offers: _Offers, can_be_placed: bool
) -> Iterator[Sample]:
    """Act at random; then, where the state can be set, try the pairs that this may have missed."""
    rng, listed = np.random.default_rng(0), defaultdict(list)
    for state, action in pairs:
        listed[state].append(action)

    def step(state: int, action: int) -> tuple[Sample, int | None]:
        successor, reward, ends, cut, info = env.step(action)
        if not ends:
            offers.note(successor, info)
        sample = (state, action), _seen(successor, reward, ends)
        return sample, None if ends or cut else int(successor)

    env.reset(seed=0)
    for _ in range(TRIAL_STARTS):
        yield None, (state := offers.note(*env.reset()))
    going_on = {state}
    for _ in range(TRIAL_STEPS):
        following = None
        if actions := [action for action in listed[state] if offers.allows(state, action)]:
            sample, following = step(state, actions[rng.integers(len(actions))])
            yield sample
        state = offers.note(*env.reset()) if following is None else following
    if can_be_placed:
        going_on |= {o[1] for s, a in pairs for o in env.P[s][a] if not o[3]}
        for state, action in [pair for pair in pairs if pair[0] in going_on] * 3:
            if offers.allows(state, action):
                env.reset()
                env.s = state
                yield step(state, action)[0]


def _compare(name: str, cause: Any, seen: Counter[Any], promised: dict[Any, float]) -> None:
    # By Hoeffding's inequality, a true table strays this far with probability under 1e-12.
    tries, total = seen.total(), sum(promised.values())
    allowed = math.sqrt(tries * math.log(2e12) / 2)
    for outcome in [*seen, *promised]:
        chance = promised.get(outcome, 0) / (total or 1)
        if abs(seen[outcome] - tries * chance) > (allowed if chance else 0):
            event = f"reset gave state {outcome}"
            if cause is not None:
                event = (
                    f"action {cause[1]} in state {cause[0]} gave state {outcome[0]:.0f}, reward "
                    f"{outcome[1]:g} and terminated={outcome[2]}"
                )
            raise ModelError(
                f"{name} does not follow its table: {event} in {seen[outcome]} of {tries} tries, "
                f"but the table's probability for that is {chance:.3g}. "
                "Correct the table, or learn from the environment with mk.learn."
            )
