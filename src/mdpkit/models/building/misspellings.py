"""Telling a misspelt state from one that is meant to be terminal."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

# A capital after a small letter starts a new word, so "goalA" and "goalB" are not a slip apart.
_WORD = re.compile(r"[A-Z]*[^\W\d_A-Z]+|[A-Z]+")
_LONGEST_WORD = 40


def _folded(text: str) -> str:
    """Fold texts that each end with a NUL: letter case, width, a final stop or ".0", and quotes."""
    text = text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
    if "." in text:
        text = text.replace(".0\0", "\0").replace(".\0", "\0")
    return text.replace('"', "")


def _key(label: Any) -> str:
    return _folded(str(label).strip() + "\0")[:-1]


def _keys(labels: Sequence[Any]) -> Sequence[Any]:
    """Return every label's `_key`, or the labels themselves if they are their own keys."""
    try:
        joined = "\0".join(labels) + "\0"
    except TypeError:
        return list(map(_key, labels))
    tidy = "\0".join(map(str.strip, labels)) + "\0" if " " in joined else joined
    if (folded := _folded(tidy)) == joined:
        return labels
    keys = folded.split("\0")[:-1]
    return keys if len(keys) == len(labels) else list(map(_key, labels))


def lookalikes(labels: Sequence[Any]) -> Iterator[list[int]]:
    """Yield groups of positions whose texts differ only in letter case, width or a full stop."""
    if (keys := _keys(labels)) is not labels and len(set(keys)) < len(keys):
        groups = defaultdict(list)
        for position, key in enumerate(keys):
            if isinstance(labels[position], str):
                groups[key].append(position)
        yield from (group for group in groups.values() if len(group) > 1)


def _shortenings(word: str) -> set[str]:
    return {word, *(word[:i] + word[i + 1 :] for i in range(len(word)))}


def _one_slip(a: str, b: str) -> bool:
    """Whether one letter added, dropped, changed or swapped with the next turns `a` into `b`."""
    i = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[i:], b[i:]
    swapped = a[:2] == b[:2][::-1] and a[2:] == b[2:]
    return a != b and (a[1:] == b[1:] or a[1:] == b or a == b[1:] or swapped)


def misspellings(labels: Sequence[Any], suspects: Sequence[int]) -> Iterator[tuple[int, Any]]:
    """Yield the position of each suspect that resembles another label, and that label."""
    texts = [label for label in labels if isinstance(label, str)] if suspects else []
    if not texts:
        return
    keys = _keys(labels)
    by_shortening = defaultdict(set)
    if _WORD.search("\n".join(str(labels[position]) for position in suspects)):
        for word in {word.casefold() for word in set(_WORD.findall("\n".join(texts)))}:
            for short in _shortenings(word) if 3 <= len(word) <= _LONGEST_WORD else ():
                by_shortening[short].add(word)

    @cache
    def slips(word: str) -> list[str]:
        shorts = _shortenings(word) if len(word) <= _LONGEST_WORD else ()
        near = {other for short in shorts for other in by_shortening.get(short, ())}
        return sorted(x for x in near if max(len(word), len(x)) >= 4 and _one_slip(word, x))

    def near_keys(text: str) -> Iterator[str]:
        if keys is not labels:
            yield _key(text)
        for match in _WORD.finditer(text):
            for other in slips(match.group().casefold()):
                yield _key(text[: match.start()] + other + text[match.end() :])

    near = {position: list(near_keys(str(labels[position]))) for position in suspects}
    wanted, spellings = set().union(*near.values()), defaultdict(list)
    for key, label in zip(keys, labels, strict=True) if wanted else ():
        if key in wanted:
            spellings[key].append(label)
    for position, nearby in near.items():
        twins = (twin for key in nearby for twin in spellings.get(key, ()))
        if (twin := next((twin for twin in twins if twin != labels[position]), None)) is not None:
            yield position, twin
