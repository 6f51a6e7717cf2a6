"""Telling a misspelt state from one that is meant to be terminal."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

#: Given texts that each start and end with a NUL, removes differences that may mean nothing.
Fold = Callable[[str], str]

# A capital after a small letter starts a new word, so "goalA" and "goalB" are not a slip apart.
_WORD = re.compile(r"[A-Z]*[^\W\d_A-Z]+|[A-Z]+")
_LONGEST_WORD = 40
_ERROR_CELL = re.compile(r"#(?:[A-Z¡¿][A-Z/0_]+[!?]|N/[AD]|NV|NB)")
_MISSING = ("nan", "NaN", "<NA>", "NULL")
_DECIMAL = re.compile(r"(?<![\d.])(?:\d*\.\d+(?:e[+-]?\d+)?|\d+e[+-]\d+)(?![\d.])")
_UNSEEN = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
#: What to replace, in order, each after a character without which it cannot occur.
_TIDYINGS = [
    ("0", re.compile(r"0(?<![\d.]0)0*(?=\d)"), ""),
    ("-", re.compile(r"-(?:(?=0(?![\d.]))(?<!\d-)|(?<=[^\W\d]-)(?=[^\W\d]))"), ""),
    ("_", re.compile("_"), " "),
    (" ", re.compile(r" (?<=\d ) *(?=\d)"), ","),
    ("(", re.compile(r"\0\(([^\0()]*)\)(?=\0)"), "\0\\1"),
    ("[", re.compile(r"\0\[([^\0\[\]]*)\](?=\0)"), "\0\\1"),
]


def hashed_labels(labels: Sequence[Any]) -> list[int]:
    """Return the positions of the labels that start with "#"."""
    try:
        if "#" not in "".join(labels):
            return []
    except TypeError:
        pass
    return [k for k, label in enumerate(labels) if isinstance(label, str) and label[:1] == "#"]


def is_error_cell(label: Any) -> bool:
    """Whether a label is what a spreadsheet shows for a formula that failed, such as #N/A."""
    return isinstance(label, str) and bool(_ERROR_CELL.fullmatch(label))


def means_missing(label: Any) -> bool:
    """Whether a label is what programs print for a missing value."""
    return isinstance(label, str) and label in _MISSING


def _fold_case(text: str) -> str:
    """Fold letter case, width, a final stop or ".0", and quotes."""
    text = text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
    if "." in text:
        text = text.replace(".0\0", "\0").replace(".\0", "\0")
    return text.replace('"', "")


def _rounded(match: re.Match[str]) -> str:
    number = float(match[0])
    if number.is_integer():
        return str(int(number))
    return "0" if number < 1e-14 else f"{number:.13g}"


def _fold_layout(text: str) -> str:
    """Also fold accents, outer brackets, what parts words, and how a number is written."""
    text = _fold_case(text)
    if not text.isascii():
        text = _UNSEEN.sub("", unicodedata.normalize("NFD", text))
        text = re.sub("[−‐–—]", "-", text)
    if "." in text or "e-" in text or "e+" in text:
        text = _DECIMAL.sub(_rounded, text)
    for needed, pattern, replacement in _TIDYINGS:
        text = pattern.sub(replacement, text) if needed in text else text
    return text.replace(" ", "")


def _keys(labels: Sequence[Any], fold: Fold) -> Sequence[Any]:
    """Return every label's folded text, or the labels themselves if that changes none."""
    try:
        texts, joined = labels, "\0".join(chain([""], labels, [""]))
    except TypeError:
        # Other objects may print alike and still differ.
        texts = [str(x) if isinstance(x, str | int | float | tuple) else str(id(x)) for x in labels]
        joined = "\0".join(["", *texts, ""])
    if joined.count("\0") != len(labels) + 1:
        return labels
    tidy = "\0".join(["", *map(str.strip, texts), ""]) if " " in joined else joined
    folded = fold(tidy)
    return labels if folded == joined and texts is labels else folded.split("\0")[1:-1]


def lookalikes(labels: Sequence[Any]) -> Iterator[list[int]]:
    """Yield groups of positions whose texts differ only in letter case, width or a full stop."""
    if (keys := _keys(labels, _fold_case)) is not labels and len(set(keys)) < len(keys):
        groups = defaultdict(list)
        for position, key in enumerate(keys):
            if isinstance(labels[position], str):
                groups[key].append(position)
        yield from (group for group in groups.values() if len(group) > 1)


def _are_counts(labels: Sequence[Any]) -> bool:
    """Whether the labels are all integers, or all tuples of them, which have one spelling."""
    kinds = set(map(type, labels))
    if all(issubclass(kind, tuple) for kind in kinds):
        kinds = set(map(type, chain.from_iterable(labels)))
    return kinds <= {int, bool}


def respellings(
    labels: Sequence[Any], suspects: Sequence[int], orphans: Sequence[int] = ()
) -> dict[int, int]:
    """Map each suspect that is another label written differently to that label's position.

    A kind of difference counts only if it tells no two sound states apart, as the gaps in "x_o"
    and "xo_" do. Sound states are those that are neither suspects nor `orphans`.
    """
    if not suspects or _are_counts(labels):
        return {}
    unsound = {*suspects, *orphans}
    for fold in _fold_layout, _fold_case:
        keys = _keys(labels, fold)
        if keys is labels or len(set(keys)) == len(keys):
            break
        sound = {key: k for k, key in enumerate(keys) if k not in unsound}
        if len(sound) + len(unsound) == len(keys):
            first = {keys[k]: k for k in chain(reversed(suspects), orphans)} | sound
            last = {keys[k]: k for k in chain(orphans, suspects)}
            twins = {k: first[keys[k]] if first[keys[k]] != k else last[keys[k]] for k in suspects}
            return {k: twin for k, twin in twins.items() if twin != k}
    return {}


def _shortenings(word: str) -> set[str]:
    return {word, *(word[:i] + word[i + 1 :] for i in range(len(word)))}


def _one_slip(a: str, b: str) -> bool:
    """Whether one letter added, dropped, changed or swapped with the next turns `a` into `b`."""
    i = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[i:], b[i:]
    swapped = a[:2] == b[:2][::-1] and a[2:] == b[2:]
    return a != b and (a[1:] == b[1:] or a[1:] == b or a == b[1:] or swapped)


def _rhyme(a: str, b: str) -> bool:
    """Short words that differ only at the start are usually two words: hold, old and sold."""
    return max(len(a), len(b)) < 6 and a[0] != b[0] and sorted(a) != sorted(b)


def _slips(
    labels: Sequence[Any], suspects: Sequence[int], orphans: Sequence[int]
) -> dict[int, int]:
    """Map each suspect that has one letter wrong to the label that it would be."""
    suspects = [k for k in suspects if isinstance(labels[k], str) and _WORD.search(labels[k])]
    if not suspects:
        return {}
    texts = [label for label in labels if isinstance(label, str)]
    by_shortening = defaultdict(set)
    for word in {word.casefold() for word in set(_WORD.findall("\n".join(texts)))}:
        for short in _shortenings(word) if 3 <= len(word) <= _LONGEST_WORD else ():
            by_shortening[short].add(word)

    @cache
    def near_words(word: str) -> list[str]:
        shorts = _shortenings(word) if len(word) <= _LONGEST_WORD else ()
        near = {other for short in shorts for other in by_shortening.get(short, ())}
        return sorted(x for x in near if max(len(word), len(x)) >= 4 and _one_slip(word, x))

    guesses = [
        (
            k,
            labels[k][: match.start()] + other + labels[k][match.end() :],
            _rhyme(match[0].casefold(), other),
        )
        for k in suspects
        for match in _WORD.finditer(labels[k])
        for other in near_words(match[0].casefold())
    ]
    known = {key: k for k, key in enumerate(_keys(labels, _fold_case))} if guesses else {}
    keys, stranded = _keys([text for _, text, _ in guesses], _fold_case), set(orphans)
    return {
        k: known[key]
        for (k, _, rhymes), key in zip(guesses, keys, strict=True)
        if known.get(key, k) != k and (not rhymes or known[key] in stranded)
    }


def _short_forms(label: Any) -> list[str]:
    """Return what a label may be cut to: "weak" or "poor" for "weak/poor" and "weak (poor)"."""
    parts = re.split(r"[/()|]", label.casefold()) if isinstance(label, str) else []
    return [part.strip() for part in parts if len(parts) > 1 and _WORD.search(part)]


def _abbreviations(
    labels: Sequence[Any], suspects: Sequence[int], orphans: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Yield each suspect that is a short or a long form of an orphan, and that orphan."""
    whole = {labels[k].casefold(): k for k in orphans if isinstance(labels[k], str)}
    short = {form: k for k in whole.values() for form in _short_forms(labels[k])}
    for k in suspects if whole else ():
        twins = [short.get(str(labels[k]).casefold()), *map(whole.get, _short_forms(labels[k]))]
        yield from ((k, twin) for twin in twins if twin is not None)


def misspellings(
    labels: Sequence[Any], suspects: Sequence[int], orphans: Sequence[int] = ()
) -> Iterator[tuple[int, Any]]:
    """Yield the position of each suspect that resembles another label, and that label.

    `orphans` are the states that have actions but that nothing leads to, the start apart. They are
    what a misspelt next state leaves behind, so a looser likeness to one of them is enough.
    """
    twins = dict(_abbreviations(labels, suspects, orphans))
    twins |= _slips(labels, suspects, orphans) | respellings(labels, suspects, orphans)
    yield from ((k, labels[twins[k]]) for k in suspects if k in twins)
