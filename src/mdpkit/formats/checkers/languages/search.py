"""A breadth-first search of the states that a network of automata can reach.

A state is its variables, packed into a few words. A hash table finds its number.
"""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.formats.checkers.languages.instructions import run
from mdpkit.models.rows import Floats, Ints

#: The columns of `Program.variables`. `TABLE` is the variable's first row in `allowed`, or −1.
WORD, SHIFT, MASK, LOW, HIGH, TABLE = range(6)
#: The entries of `Found.counts`. After `OUT_OF_RANGE`, the last two say which, and its value.
EXPANDED, STATES, PAIRS, OUTCOMES, VARIABLE, VALUE = range(6)
#: Why `search` returned.
PAUSED, FULL, OUT_OF_RANGE = range(3)

_MIX = np.uint64(0x9E3779B97F4A7C15)
#: 2ᵏ leaves a different remainder by 67 for each k, which gives the place of a word's only bit.
_PLACES = np.zeros(67, np.int64)
_PLACES[[2**k % 67 for k in range(64)]] = range(64)
#: Outcomes that lead to one state are joined among this many.
_JOINED = 16


class Program(NamedTuple):
    """A network in arrays. An expression is three columns: see `Assembler.add`.

    Each `first_…` groups one kind of row by another, as in a CSR matrix.
    """

    code: Ints
    variables: Ints
    #: For each value of a variable, a bit for each command that it leaves possible. Row 0 has all.
    allowed: Ints
    #: The rest of the guard, the reward, and the group.
    commands: Ints
    first_command: Ints
    #: The probability and the reward.
    destinations: Ints
    first_destination: Ints
    #: The value and the variable.
    assignments: Ints
    first_assignment: Ints
    #: The groups that take part in each move.
    parties: Ints
    first_party: Ints
    #: One row: the condition on the states that end the process, whose commands play no part.
    stop: Ints


class Found(NamedTuple):
    """The states and rows so far, with room for more. `slots` has −1 or the number of a state."""

    counts: Ints
    states: Ints
    slots: Any
    first_pair: Ints
    first_outcome: Ints
    moves: Any
    rewards: Floats
    successors: Any
    probabilities: Floats


class Scratch(NamedTuple):
    """Room to work on one state."""

    registers: Floats
    successor: Ints
    #: The enabled commands, at the front of each group's span, and their number in each group.
    enabled: Ints
    n_enabled: Ints
    #: For each party to the move in hand, its command.
    chosen: Ints


@inlined
def _slot(states: Ints, slots: Any, words: Ints) -> int:
    """Return where a state is in the hash table, or would go."""
    digest, last = np.uint64(0), len(slots) - 1
    for k in range(len(words)):
        digest = (digest ^ np.uint64(words[k])) * _MIX
        digest = (digest ^ (digest >> np.uint64(32))) * _MIX
    slot = np.int64(digest >> np.uint64(30)) & last
    while slots[slot] >= 0:
        differs = 0
        for k in range(len(words)):
            differs |= states[slots[slot], k] ^ words[k]
        if not differs:
            break
        slot = (slot + 1) & last
    return slot  # type: ignore[return-value]


@kernel
def enter(states: Ints, count: int, slots: Any) -> None:
    """Fill an empty hash table with the first states."""
    for state in range(count):
        slots[_slot(states, slots, states[state])] = state


@inlined
def _value(program: Program, work: Scratch, table: Ints, row: int, column: int) -> float:
    start, stop, result = table[row, column], table[row, column + 1], table[row, column + 2]
    return run(program.code, work.registers, start, stop, result)


@inlined
def _digit(number: int, base: int) -> tuple[int, int]:
    """Return a number's last digit and the rest. Most bases are 1, and dividing is slow."""
    rest = number if base == 1 else np.int64(np.uint32(number) // np.uint32(base))
    return number - rest * base, rest  # type: ignore[return-value]


@inlined
def _enable(program: Program, work: Scratch, words: Ints) -> None:
    """Unpack a state, and list the commands whose guards hold."""
    variables, allowed = program.variables, program.allowed
    for k in range(len(variables)):
        bits = words[variables[k, WORD]] >> variables[k, SHIFT] & variables[k, MASK]
        work.registers[k] = bits + variables[k, LOW]
    for group in range(len(work.n_enabled)):
        work.n_enabled[group] = 0
    for word in range(allowed.shape[1]):
        possible = allowed[0, word]
        for k in range(len(variables)):
            if variables[k, TABLE] >= 0:
                row = variables[k, TABLE] + np.int64(work.registers[k]) - variables[k, LOW]
                possible &= allowed[row, word]
        while possible:
            bit = possible & -possible
            command = 64 * word + _PLACES[np.uint64(bit) % np.uint64(67)]
            possible ^= bit
            if _value(program, work, program.commands, command, 0):
                group = program.commands[command, 6]
                work.enabled[program.first_command[group] + work.n_enabled[group]] = command
                work.n_enabled[group] += 1


@inlined
def _assign(program: Program, work: Scratch, counts: Ints, destination: int) -> None:
    """Change the successor as a destination says, and note any value that is out of range."""
    first, variables = program.first_assignment, program.variables
    for row in range(first[destination], first[destination + 1]):
        value, k = _value(program, work, program.assignments, row, 0), program.assignments[row, 3]
        if not variables[k, LOW] <= value <= variables[k, HIGH]:
            counts[VARIABLE], counts[VALUE] = k, np.int64(value)
        word, shift = variables[k, WORD], variables[k, SHIFT]
        kept = work.successor[word] & ~(variables[k, MASK] << shift)
        work.successor[word] = kept | (np.int64(value) - variables[k, LOW]) << shift


@inlined
def _add_outcome(found: Found, words: Ints, chance: float) -> None:
    counts, slot = found.counts, _slot(found.states, found.slots, words)
    if found.slots[slot] < 0:
        found.slots[slot] = counts[STATES]
        for k in range(len(words)):
            found.states[counts[STATES], k] = words[k]
        counts[STATES] += 1
    successor, size = found.slots[slot], counts[OUTCOMES]
    for k in range(max(found.first_outcome[counts[PAIRS]], size - _JOINED), size):
        if found.successors[k] == successor and min(chance, found.probabilities[k]) > 0:
            found.probabilities[k] += chance
            return
    found.successors[size], found.probabilities[size] = successor, chance
    counts[OUTCOMES] += 1


@inlined
def _add_pair(program: Program, work: Scratch, found: Found, state: int, parties: int) -> int:
    """Add the chosen commands as one action, with an outcome for each mix of their destinations."""
    counts, first = found.counts, program.first_destination
    size, reward = 1, 0.0
    for k in range(parties):
        size = min(size * (first[work.chosen[k] + 1] - first[work.chosen[k]]), 2**40)
        reward += _value(program, work, program.commands, work.chosen[k], 3)
    room = min(len(found.states) - counts[STATES], len(found.successors) - counts[OUTCOMES])
    if size > room or counts[PAIRS] == len(found.rewards):
        counts[VALUE] = size
        return FULL
    for mix in range(size):
        for k in range(len(work.successor)):
            work.successor[k] = found.states[state, k]
        chance, paid, left = 1.0, 0.0, mix
        counts[VARIABLE] = -1
        for k in range(parties):
            place, left = _digit(left, first[work.chosen[k] + 1] - first[work.chosen[k]])
            destination = first[work.chosen[k]] + place
            chance *= _value(program, work, program.destinations, destination, 0)
            paid += _value(program, work, program.destinations, destination, 3)
            _assign(program, work, counts, destination)
        if chance != 0:
            if counts[VARIABLE] >= 0:
                return OUT_OF_RANGE
            reward += chance * paid
            _add_outcome(found, work.successor, chance)
    found.rewards[counts[PAIRS]] = reward
    counts[PAIRS] += 1
    found.first_outcome[counts[PAIRS]] = counts[OUTCOMES]
    return PAUSED


@kernel
def search(program: Program, work: Scratch, found: Found, most: int) -> int:
    """Find the actions of up to `most` more states. One that does not fit is left for later."""
    counts = found.counts
    for state in range(counts[EXPANDED], counts[EXPANDED] + most):
        if state == counts[STATES]:
            break
        _enable(program, work, found.states[state])
        counts[PAIRS] = found.first_pair[state]
        counts[OUTCOMES] = found.first_outcome[counts[PAIRS]]
        is_end = _value(program, work, program.stop, 0, 0)
        for move in range(0 if is_end else len(program.first_party) - 1):
            start, ways = program.first_party[move], 1
            parties = program.first_party[move + 1] - start
            for k in range(parties):
                ways = min(ways * work.n_enabled[program.parties[start + k]], 2**31)
            for way in range(ways):
                left = way
                for k in range(parties):
                    group = program.parties[start + k]
                    place, left = _digit(left, work.n_enabled[group])
                    work.chosen[k] = work.enabled[program.first_command[group] + place]
                status = _add_pair(program, work, found, state, parties)
                if status != PAUSED:
                    return status
                found.moves[counts[PAIRS] - 1] = move
        found.first_pair[state + 1] = counts[PAIRS]
        counts[EXPANDED] += 1
    return PAUSED
