"""From a network of automata to the rows of all the states that it can reach."""

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.actions import distinct_actions
from mdpkit.formats.checkers.answering import System
from mdpkit.formats.checkers.expressions import Tree, value_of
from mdpkit.formats.checkers.languages import search as s
from mdpkit.formats.checkers.languages.instructions import Assembler, constant, names_in
from mdpkit.formats.checkers.languages.network import BeyondError, Command, Network
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.building.draft import Draft
from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.rows import Ints, Rows, make_rows, offsets
from mdpkit.runtime import memory_budget, progress

#: What a guard asks of one variable is looked up, if that has at most this many values.
_TABULATED = 4096
#: The candidates for an initial state that are held at once.
_MOST_TRIED = 2**22
#: The states between looks at Ctrl-C.
_CHUNK = 100_000


def _layout(network: Network, file: str) -> Ints:
    """Return where each variable is in a state's words."""
    rows, word, shift, table = [], 0, 0, 1
    for name, variable in network.variables.items():
        low, high = int(constant(variable.low)), int(constant(variable.high))
        first = low if variable.first is None else int(constant(variable.first))
        if not low <= first <= high:
            raise ModelError(f"{file}: {name} starts at {first}, outside {low} to {high}.")
        if max(-low, high) >= 2**52:
            raise BeyondError
        if shift + (size := (high - low).bit_length()) > 63:
            word, shift = word + 1, 0
        is_small = high - low < _TABULATED
        rows.append((word, shift, 2**size - 1, low, high, table if is_small else -1))
        shift, table = shift + size, table + (high - low + 1) * is_small
    return np.array(rows, np.int64)


def _conjuncts(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, tuple) and tree[0] == "&":
        for part in tree[1:]:
            yield from _conjuncts(part)
    else:
        yield tree


def _initial_states(network: Network, layout: Ints, file: str) -> Ints:
    """Return their words. Variables join one at a time, and each condition prunes when it can."""
    states, waiting = (
        np.zeros((1, layout[-1, s.WORD] + 1), np.int64),
        [*_conjuncts(network.initial)],
    )
    known = set()
    for (name, variable), row in zip(network.variables.items(), layout, strict=True):
        low, high = (
            row[[s.LOW, s.HIGH]] if variable.first is None else [constant(variable.first)] * 2
        )
        if len(states) * (size := int(high) - int(low) + 1) > _MOST_TRIED:
            raise BeyondError
        values = np.tile(np.arange(size) + int(low) - row[s.LOW], len(states))
        states = states.repeat(size, axis=0)
        states[:, row[s.WORD]] |= values << row[s.SHIFT]
        known.add(name)
        for part in [x for x in waiting if names_in(x) <= known]:
            holds = value_of(part, _columns(network, layout, states).__getitem__, str)
            states = states[np.broadcast_to(holds, len(states))]
            waiting.remove(part)
    if waiting:
        raise BeyondError
    if not len(states):
        raise ModelError(f"{file}: no state satisfies the condition on the initial states.")
    return states


def _guards(commands: list[Command], layout: Mapping[str, Ints]) -> tuple[Ints, list[Tree]]:
    """Return `Program.allowed`, and what is left of each guard."""
    tables = {name: x for name, x in layout.items() if x[s.TABLE] >= 0}
    height = 1 + sum(x[s.HIGH] - x[s.LOW] + 1 for x in tables.values())
    allowed, rests = np.zeros((height, 64 * (len(commands) // 64 + 1)), bool), []
    allowed[:, : len(commands)] = True
    for k, command in enumerate(commands):
        rest = []
        for part in _conjuncts(command.guard):
            if len(names := names_in(part)) == 1 and (x := tables.get(min(names))) is not None:
                values = {min(names): np.arange(x[s.LOW], x[s.HIGH] + 1)}
                holds = value_of(part, values.__getitem__, str) != 0
                allowed[x[s.TABLE] : x[s.TABLE] + len(holds), k] &= holds
            else:
                rest.append(part)
        rests.append(reduce(lambda a, b: ("&", a, b), rest or [True]))
    return np.packbits(allowed, axis=1, bitorder="little").view("<i8"), rests


def _program(
    network: Network, layout: Ints, reward: str, stop: Tree
) -> tuple[s.Program, s.Scratch]:
    places = {name: k for k, name in enumerate(network.variables)}
    add = (assembler := Assembler(places)).add
    commands = [command for group in network.groups for command in group]
    sizes = [len(group) for group in network.groups]
    allowed, guards = _guards(commands, dict(zip(places, layout, strict=True)))
    owned = zip(commands, guards, np.repeat(np.arange(len(sizes)), sizes), strict=True)
    destinations = [x for command in commands for x in command.destinations]
    changes = [[x for x in d.assignments.items() if x[0] in places] for d in destinations]

    def table(rows: Any, width: int) -> Ints:
        return np.array(list(rows), np.int64).reshape(-1, width)

    arrays = (
        table(((*add(guard), *add(x.assignments.get(reward, 0)), k) for x, guard, k in owned), 7),
        offsets(sizes),
        table(((*add(x.probability), *add(x.assignments.get(reward, 0))) for x in destinations), 6),
        offsets([len(command.destinations) for command in commands]),
        table(((*add(value), places[name]) for own in changes for name, value in own), 4),
        offsets([*map(len, changes)]),
        np.array([group for _, groups in network.moves for group in groups], np.int64),
        offsets([len(groups) for _, groups in network.moves]),
        table([add(stop)], 3),
    )
    lengths = layout[-1, s.WORD] + 1, len(commands), len(sizes), len(sizes)
    work = s.Scratch(np.array(assembler.registers), *(np.zeros(n, np.int64) for n in lengths))
    return s.Program(table(assembler.code, 5), layout, allowed, *arrays), work


def _with_room(found: s.Found, file: str) -> s.Found:
    """Return what was found, with the arrays that are full made larger."""
    _, states, pairs, outcomes, _, needed = found.counts.tolist()
    sizes: dict[str, int] = {}
    if states + needed > len(found.states):
        size = 1 << (2 * (states + needed) - 1).bit_length()
        sizes |= {"states": size, "first_pair": size + 1, "slots": 2 * size}
    if pairs == len(found.rewards):
        sizes |= {"moves": 4 * pairs + 1, "rewards": 4 * pairs + 1, "first_outcome": 4 * pairs + 2}
    if outcomes + needed > len(found.successors):
        sizes |= dict.fromkeys(("successors", "probabilities"), 4 * (outcomes + needed))
    way_out = "Choose smaller constants, or bound the variables."
    if states + needed > MOST_STATES:
        raise ModelError(f"{file} has over {MOST_STATES:,} states. {way_out}")
    size = sum(n * getattr(found, name).strides[0] for name, n in sizes.items())
    memory_budget.require(size, f"Exploring {file} beyond {states:,} states", way_out)
    for name, size in sizes.items():
        old = getattr(found, name)
        new = np.empty((size, *old.shape[1:]), old.dtype)
        if name == "slots":
            new.fill(-1)
            s.enter(found.states, states, new)
        else:
            new[: len(old)] = old
        found = found._replace(**{name: new})
    return found


def _columns(network: Network, layout: Ints, states: Ints) -> dict[str, Any]:
    """Unpack states into a column for each variable."""
    words, columns = np.ascontiguousarray(states.T), {}
    for (name, variable), (word, shift, mask, low, high, _) in zip(
        network.variables.items(), layout.tolist(), strict=True
    ):
        kind = np.min_scalar_type(-max(mask, -low, high) - 1)
        column = ((words[word] >> shift).astype(kind) & mask) + low
        columns[name] = column.view(bool) if variable.is_bool else column
    return columns


def _search(
    network: Network, layout: Ints, first: Ints, reward: str, stop: Tree, file: str
) -> tuple[Rows, Any, dict[str, Any]]:
    program, work = _program(network, layout, reward, stop)
    counts, starts = np.array([0, len(first), 0, 0, 0, 1000]), np.zeros(1, np.int64)
    codes, numbers = np.zeros(0, np.int32), np.zeros(0)
    found = s.Found(counts, first, codes, starts, starts.copy(), codes, numbers, codes, numbers)
    status = s.FULL
    while counts[s.EXPANDED] < counts[s.STATES]:
        found = _with_room(found, file) if status == s.FULL else found
        if (status := s.search(program, work, found, _CHUNK)) == s.OUT_OF_RANGE:
            state = FieldLabels(_columns(network, layout, found.states[counts[:1]]))[0]
            name, row = [*network.variables][counts[s.VARIABLE]], layout[counts[s.VARIABLE]]
            raise ModelError(
                f"{file}: in {state}, a command sets {name} to {counts[s.VALUE]}, outside its "
                f"range of {row[s.LOW]} to {row[s.HIGH]}. Widen the range, or guard the command."
            )
        progress.report("Exploring", int(counts[s.STATES]), note="states")
    n, pairs, size = counts[s.STATES : s.VARIABLE]
    rows = make_rows(
        found.first_pair[: n + 1],
        found.first_outcome[: pairs + 1],
        found.successors[:size],
        found.probabilities[:size],
        found.rewards[:pairs],
    )
    return rows, found.moves[:pairs], _columns(network, layout, found.states[:n])


def _as_chain(rows: Rows) -> Rows:
    """Let each state take one of its enabled commands at random."""
    counts, owners = np.diff(rows.first_pair), rows.pair_states()
    return make_rows(
        offsets(acting := counts > 0),
        rows.first_outcome[np.append(rows.first_pair[:-1][acting], len(owners))],
        rows.successors,
        rows.probabilities / counts[owners].repeat(np.diff(rows.first_outcome)),
        np.bincount(owners, rows.rewards, len(counts))[acting] / counts[acting],
    )


def _stop(network: Network, ends: Tree) -> Tree:
    """Return a condition in terms of the variables, or False if it needs more than those."""

    def spelled(tree: Tree) -> Tree:
        if not isinstance(tree, tuple):
            return tree
        if tree[0] == "label":
            return network.labels.get(tree[1], "") if isinstance(tree[1], str) else ""
        return tree[0], *map(spelled, tree[1:])

    return stop if names_in(stop := spelled(ends)) <= network.variables.keys() else False


def explore(
    network: Network, rewards: Mapping[str, str], reward: str | None, ends: Tree, file: str
) -> System:
    """Return the states that can be reached before the condition `ends` holds.

    `rewards` gives the variable of each reward model, and `reward` is the one to pay.
    """
    if not all(names_in(x) <= network.variables.keys() for x in network.labels.values()):
        raise BeyondError
    paying = "" if reward is None else rewards[reward]
    first = _initial_states(network, layout := _layout(network, file), file)
    rows, moves, variables = _search(network, layout, first, paying, _stop(network, ends), file)
    words = [name for name, _ in network.moves]
    if network.is_chain:
        words, moves = [""], np.zeros(len((rows := _as_chain(rows)).rewards), np.int32)
    names, actions = distinct_actions(rows.first_pair, words, moves)
    draft = Draft(FieldLabels(variables), names, rows, actions, place=lambda _: file)
    labels: dict[str, Any] = {
        "init": lambda: np.arange(rows.n_states) < len(first),
        "deadlock": lambda: np.diff(rows.first_pair) == 0,
    }
    system = System(file, draft, labels, list(rewards), variables)
    labels |= {name: partial(system.where, tree) for name, tree in network.labels.items()}
    if (tree := network.rewards.get(paying, 0)) == 0:
        return system
    paid = np.asarray(value_of(tree, system.variable, system.label), float)
    return system._replace(state_rewards=np.broadcast_to(paid, rows.n_states))
