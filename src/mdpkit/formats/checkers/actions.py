"""Distinct labels for the choices of a state, which model checkers may name alike or not at all."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Ints, frozen

Codes = NDArray[np.int32]


@kernel
def _number_choices(first_pair: Ints, actions: Codes, n_names: int, work: Codes) -> int:
    """Give each use of a name in a state a code of its own, and return how many codes exist.

    A choice without a name, −1, is named by its position; those names have the first codes.
    ``following[code]`` becomes the code of the next use, and ``seen[code]`` is the last state that
    used it. ``latest[name]`` is the code of the name's latest use.
    """
    following, seen, latest = work[0], work[1], work[2]
    count = n_names
    for state in range(len(first_pair) - 1):
        for pair in range(first_pair[state], first_pair[state + 1]):
            name = actions[pair] if actions[pair] >= 0 else pair - first_pair[state]
            code = name
            if seen[name] == state:
                if following[latest[name]] < 0:
                    following[latest[name]] = count
                    count += 1
                code = following[latest[name]]
            seen[name], latest[name], actions[pair] = state, code, code
    return count


def distinct_actions(first_pair: Ints, words: Sequence[str], choices: Any) -> tuple[Labels, Codes]:
    """Return the labels and each pair's index among them, given its index in `words`.

    A name that a state uses again becomes "send (2)". An empty one becomes its position.
    """
    widest = int(np.diff(first_pair).max(initial=0))
    names = {str(position): position for position in range(widest)}
    codes = [names.setdefault(word, len(names)) if word else -1 for word in words]
    actions = np.array(codes, np.int32)[choices]
    work = np.full((3, len(names) + min(len(actions), len(names) * widest)), -1, np.int32)
    count = _number_choices(frozen(first_pair, np.int64), actions, len(names), work)
    labels: dict[int, Any] = {}
    for name in [*filter(None, words), *map(str, range(widest))]:
        code, use = names[name], 1
        while code >= 0 and work[1, names[name]] >= 0 and code not in labels:
            labels[code] = f"{name} ({use})" if use > 1 else name
            code, use = int(work[0, code]), use + 1
    order, texts = np.zeros(count, np.int32), list(labels.values())
    order[list(labels)] = np.arange(len(labels))
    are_numbers = all(re.fullmatch("0|[1-9][0-9]{0,17}", text) for text in texts)
    return Labels(map(int, texts) if are_numbers else texts, "action"), order[actions]
