"""States that lack actions: an action is allowed only if every possible state has it.

That depends only on the belief's *support*, the set of states with any chance. There are finitely
many, and each follows from the one before, the action and the observation. An action is *safe* in a
support if all its states have it, and every support that may follow has a safe action.
"""

from typing import NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.rows import Flags, Floats, Ints, gather, offsets
from mdpkit.pomdp.dynamics import Dynamics, changed
from mdpkit.runtime import progress

#: The limits on the actions looked into, and on their transitions times their observations.
MOST_ACTIONS, MOST_ENTRIES = 50_000, 10_000_000

_WAY_OUT = "Let the observation tell which actions there are, or give every state each action."


class _Branches(NamedTuple):
    """What an action does in a support. Its `outcomes` are (next support, observation).

    Each entry has an outcome and a chance, and states by their places in the two supports.
    """

    outcomes: list[tuple[int, int]]
    outcome: Ints
    sources: Ints
    targets: Ints
    chances: Floats


class _Supports:
    """Every support that can be reached, with the branches of each action that it allows."""

    def __init__(self, model: Dynamics, first: Ints) -> None:
        self.model, self.sets, self._numbers = model, [first], {first.tobytes(): 0}
        self.actions: list[dict[int, _Branches]] = []
        self._n_actions = self._n_entries = 0
        has = model.low_rewards > -np.inf
        for states in self.sets:
            common = np.flatnonzero(has[:, states].all(axis=1)).tolist()
            self.actions.append({action: self._branches(states, action) for action in common})
            progress.report("listing the supports", len(self.actions))

    def _branches(self, states: Ints, action: int) -> _Branches:
        model, first = self.model, action * self.model.low_rewards.shape[1]
        starts, moves = gather(model.first_move, first + states)
        sources = np.arange(len(states)).repeat(np.diff(starts))
        starts, sights = gather(model.first_sight, first + model.targets[moves].astype(np.int64))
        self._n_actions, self._n_entries = self._n_actions + 1, self._n_entries + len(sights)
        _check_size(self._n_actions, self._n_entries)
        sources, moves = sources.repeat(np.diff(starts)), moves.repeat(np.diff(starts))
        seen, outcome = np.unique(model.sights[sights], return_inverse=True)
        targets, outcomes = model.targets[moves].astype(np.int64), []
        for k, observation in enumerate(seen.tolist()):
            support, targets[outcome == k] = np.unique(targets[outcome == k], return_inverse=True)
            number = self._numbers.setdefault(support.tobytes(), len(self.sets))
            if number == len(self.sets):
                self.sets.append(support)
            outcomes.append((number, observation))
        chances = model.chances[moves] * model.likelihoods[sights]
        return _Branches(outcomes, outcome, sources, targets, chances)

    def keep_safe(self) -> None:
        """Drop each action that may lead to a support without any."""
        into: list[list[tuple[int, int]]] = [[] for _ in self.sets]
        for number, actions in enumerate(self.actions):
            for action, branches in actions.items():
                for support, _ in branches.outcomes:
                    into[support].append((number, action))
        stuck = [number for number, actions in enumerate(self.actions) if not actions]
        for support in stuck:
            for number, action in into[support]:
                if self.actions[number].pop(action, None) and not self.actions[number]:
                    stuck.append(number)


def _check_size(actions: int, entries: int) -> None:
    if actions > MOST_ACTIONS or entries > MOST_ENTRIES:
        raise ModelError(
            "The agent cannot always tell which actions it has, and the sets of states that it may "
            f"think possible are too many to list: the limit is {MOST_ACTIONS:,} of their actions, "
            f"with {MOST_ENTRIES:,} outcomes. {_WAY_OUT}"
        )


def _safe_supports(model: Dynamics, starts: Flags, labels: Labels, states: Ints) -> _Supports:
    found = _Supports(model, np.flatnonzero(starts) if starts.any() else np.zeros(1, np.int64))
    bare = next((k for k, actions in enumerate(found.actions) if not actions), 0)
    found.keep_safe()
    if not found.actions[0]:
        names = name_some([labels[state] for state in states[found.sets[bare]].tolist()])
        raise ModelError(
            "Whatever the agent does, it may have to act while it cannot tell apart states that "
            f"have no action in common, such as {names}. {_WAY_OUT}"
        )
    return found


def by_support(
    model: Dynamics, starts: Flags, labels: Labels, states: Ints
) -> tuple[Dynamics, Ints, Ints]:
    """Return a model whose blocks have only safe actions, and each state's original and block.

    A block is a support with the observation that led to it; block 0 is the start's. For errors,
    ``labels[states[s]]`` names state s.
    """
    found, n_actions = _safe_supports(model, starts, labels, states), len(model.low_rewards)
    blocks, firsts, size, entries = [(0, 0)], {(0, 0): 0}, len(found.sets[0]), 0
    moves: list[list[tuple[Ints, Ints, Floats]]] = [[] for _ in range(n_actions)]
    for block in blocks:
        for action, own in found.actions[block[0]].items():
            for outcome in own.outcomes:
                if outcome not in firsts:
                    blocks.append(outcome)
                    firsts[outcome], size = size, size + len(found.sets[outcome[0]])
            arrivals = np.array([firsts[outcome] for outcome in own.outcomes], np.int64)
            targets = arrivals[own.outcome] + own.targets
            moves[action].append((firsts[block] + own.sources, targets, own.chances))
            _check_size(0, entries := entries + len(targets))

    copied = np.concatenate([found.sets[support] for support, _ in blocks])
    block_of = np.arange(len(blocks)).repeat(np.diff([*firsts.values(), size]))
    is_safe = np.array([[a in found.actions[k] for k, _ in blocks] for a in range(n_actions)])
    parts = [(a * size + rows, *rest) for a, own in enumerate(moves) for rows, *rest in own]
    rows, targets, chances = map(np.concatenate, zip(*parts, strict=True))
    counts = np.bincount(rows, minlength=n_actions * size)
    low, high = (
        np.ascontiguousarray(np.where(is_safe[:, block_of], rewards[:, copied], -np.inf))
        for rewards in (model.low_rewards, model.high_rewards)
    )
    copy = changed(
        model,
        first_move=offsets(counts),
        targets=targets.astype(np.uint32),
        chances=chances,
        first_sight=np.arange(n_actions * size + 1),
        sights=np.tile(np.array([seen for _, seen in blocks], np.uint32)[block_of], n_actions),
        likelihoods=np.ones(n_actions * size),
        low_rewards=low,
        high_rewards=high,
        may_end=True,
        rounding=model.rounding + float(counts.max() + 2) * 2.0**-50,
    )
    return copy, copied, block_of
