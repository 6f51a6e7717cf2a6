"""PRISM's explicit files: a .tra of transitions, beside its .lab, .sta, .srew and .trew.

Storm's own variant, whose first line names the type of the model, is read too.
"""

import glob
import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.actions import distinct_actions
from mdpkit.formats.checkers.answering import OPTIONS, System, answering, state_labels
from mdpkit.formats.checkers.queries import question_of
from mdpkit.formats.streams import check_options, read_text, suffix_of
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.from_outcomes import name_lines, occurring
from mdpkit.models.building.tables.numerals import read_numbers
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, make_rows, offsets
from mdpkit.runtime.files import PathLike

_TOP = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")
_TYPE = re.compile(r"# Transitions \((\w+)\)")
_REWARD_NAME = re.compile(r'#\s*Reward structure:?\s*"([^"]*)"')


class _Lines(NamedTuple):
    """Rows of whole numbers that end in an amount, and perhaps in a word."""

    path: PathLike
    lines: Ints
    indices: Ints
    amounts: Floats
    words: Any

    def refuse(self, wrong: Any, cause: str) -> None:
        if wrong.any():
            raise ModelError(f"{self.path}, line {self.lines[wrong.argmax()]}: {cause}")


def _split_top(path: PathLike) -> tuple[list[str], str, int]:
    """Return the words of the first line after any comments, the rest, and its line number."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    top = match[0] if (match := _TOP.match(text)) else ""
    if (kind := _TYPE.search(top)) and kind[1] not in ("MDP", "DTMC"):
        raise ModelError(f"{path} has the type {kind[1]}. Only an MDP or a DTMC can be read.")
    first, _, rest = text[len(top) :].partition("\n")
    return first.split(), rest, top.count("\n") + 2


def _read_lines(path: PathLike, text: str, first_line: int, width: int) -> _Lines:
    import pandas

    shape = f"expected {width} whole number{'s' * (width > 1)} and then an amount"
    try:
        frame = pandas.read_csv(
            io.StringIO("0 " * (width + 2) + "\n" + text),
            sep=r"\s+",
            names=range(width + 2),
            dtype={width: "category", width + 1: "category"},
            keep_default_na=False,
            na_values=[""],
            quoting=3,
            skip_blank_lines=False,
            low_memory=False,
        )[1:].dropna(how="all")
    except pandas.errors.ParserError as error:
        line = (
            int(match[1]) + first_line - 2 if (match := re.search(r"line (\d+)", str(error))) else 1
        )
        raise ModelError(f"{path}, line {line}: {shape}, but there is more.") from None
    columns = [
        x.to_numpy(float) if x.dtype.kind in "if" else read_numbers(x.tolist(), ".", True)
        for x in map(frame.get, range(width))
    ]
    indices, texts = np.array(columns), frame[width].cat
    amounts = np.append(read_numbers(texts.categories.tolist(), ".", True), np.nan)[texts.codes]
    found = _Lines(
        path, frame.index.to_numpy() + first_line - 1, indices, amounts, frame[width + 1]
    )
    is_whole = ((indices >= 0) & (indices < 2**31) & (indices == np.rint(indices))).all(axis=0)
    found.refuse(~is_whole | ~np.isfinite(amounts), f"{shape}. Is the file cut off?")
    return found._replace(indices=indices.astype(np.int64))


def _check_count(path: PathLike, found: int, declared: str, what: str) -> None:
    if not declared.isdecimal() or found != float(declared):
        raise ModelError(
            f"{path} has {found:,} {what}, but its first line says {declared[:20]}. Is it cut off?"
        )


def _transitions(path: PathLike) -> tuple[_Lines, int]:
    """Return the lines, and the number of states."""
    top, text, line = _split_top(path)
    kind = " ".join(top).lower()
    if kind not in ("dtmc", "mdp") and not re.fullmatch(r"\d{1,10}( \d{1,12}){1,2}", kind):
        raise ModelError(
            f"{path}, line {line - 1}: expected the numbers of states, choices and transitions of "
            f"an MDP, or of states and transitions of a Markov chain, but found {kind[:60]!r}."
        )
    found = _read_lines(path, text, line, 3 if kind == "mdp" or len(top) == 3 else 2)
    if len(top) > 1:
        _check_count(path, len(found.lines), top[-1], "transitions")
    n = int(top[0]) if len(top) > 1 else int(found.indices[[0, -1]].max(initial=-1)) + 1
    if not 0 < n <= 2 * len(found.lines) + 1000:
        raise ModelError(f"{path} has {len(found.lines):,} transitions for {n:,} states.")
    found.refuse(found.indices[[0, -1]].max(axis=0) >= n, f"there are only {n:,} states, from 0.")
    found.refuse(found.amounts < 0, "a probability cannot be negative.")
    return found, n


def _beside(path: PathLike, ending: str) -> list[Path]:
    """Return the files with the model's name, and an ending that fits a pattern."""
    stem = re.sub(r"(?i)\.tra(\.gz)?$", "", Path(path).name)
    near = Path(path).parent.glob(f"{glob.escape(stem)}*")
    return sorted(x for x in near if re.fullmatch(rf"(?i){ending}(\.gz)?", x.name[len(stem) :]))


def _labels(path: Path, n: int) -> dict[str, Callable[[], Flags]]:
    text = read_text(path)
    if match := re.search(r"#DECLARATION(.*?)#END", text, re.DOTALL):
        names, start = {name: name for name in match[1].split()}, match.end()
    elif match := re.search(r'(?m)^[ \t]*\d+=".*', text):
        names, start = dict(re.findall(r'(\d+)="([^"]*)"', match[0])), match.end()
    else:
        raise ModelError(f'{path} does not begin with its labels, as in 0="init" 1="deadlock".')
    members: dict[str, list[int]] = {key: [] for key in names}
    for number, line in enumerate(text[start:].splitlines(), text.count("\n", 0, start) + 1):
        state, *keys = line.replace(":", " ").split() or ["0"]
        if not (state.isdecimal() and float(state) < n and members.keys() >= set(keys)):
            raise ModelError(f"{path}, line {number}: expected a state and some of the labels.")
        for key in keys:
            members[key].append(int(state))
    return {names[k]: partial(occurring, np.array(x, int), n) for k, x in members.items()}


def _variables(path: Path, n: int) -> dict[str, Any]:
    import pandas

    top, text, _ = _split_top(path)
    names = "".join(top).strip("()").split(",")
    if not all(names):
        raise ModelError(f"{path} does not begin with its variables, as in (x,done).")
    cells = io.StringIO(text.replace(":(", ",").replace(")", ""))
    try:
        frame = pandas.read_csv(cells, names=["", *names], index_col="").sort_index()
    except (ValueError, TypeError):
        frame = pandas.DataFrame()
    is_typed = all(kind.kind in "bi" for kind in frame.dtypes)
    if not (is_typed and np.array_equal(frame.index, range(n))) or frame.duplicated().any():
        raise ModelError(f"{path} must list each of the {n:,} states once, as in 0:(3,false).")
    return {name: frame[name].to_numpy() for name in names}


def _reward_files(path: PathLike) -> dict[str, list[Path]]:
    """Return the files of each reward model. PRISM numbers them if there are several."""
    found: dict[str, list[Path]] = {}
    for file in _beside(path, r"\d*\.[st]rew"):
        number = re.split(r"(?i)\.[st]rew", file.name)[0][len(Path(path).name.split(".tra")[0]) :]
        is_another_models = number and _beside(path, rf"{number}\.tra")
        if not is_another_models:
            named = _REWARD_NAME.search(read_text(file)[:1000])
            found.setdefault(named[1] if named else number, []).append(file)
    return found


def _reward_lines(path: Path, width: int) -> _Lines:
    top, text, line = _split_top(path)
    found = _read_lines(path, text, line, width)
    _check_count(path, len(found.lines), "".join(top[-1:]), "rewards")
    return found


def _by_outcome(paid: _Lines, indices: Ints) -> Floats:
    import pandas

    keys, wanted = (pandas.MultiIndex.from_arrays(list(x)) for x in (paid.indices, indices))
    paid.refuse(keys.duplicated(), "this transition has a reward already.")
    paid.refuse(~keys.isin(wanted), "the model has no such transition.")
    return np.append(paid.amounts, 0)[keys.get_indexer(wanted)]


def _by_state(path: Path, n: int) -> Floats:
    paid = _reward_lines(path, 1)
    paid.refuse(paid.indices[0] >= n, f"there are only {n:,} states, from 0.")
    return np.bincount(paid.indices[0], paid.amounts, n).astype(float)


def _draft(found: _Lines, variables: dict[str, Any], n: int, reward_files: list[Path]) -> Draft:
    order = np.lexsort(found.indices[-2::-1])
    indices = found.indices[:, order]
    firsts = np.flatnonzero(np.diff(indices[:-1], prepend=-1).any(axis=0))
    first_pair = offsets(np.bincount(indices[0, firsts], minlength=n))
    starts, chances = np.append(firsts, len(order)), found.amounts[order]
    rewards = np.zeros(len(firsts))
    for file in reward_files:
        amounts = _by_outcome(_reward_lines(file, len(indices)), indices)
        rewards += weighted_means(starts, chances, amounts)
    words = ["", *found.words.cat.categories]
    # In a Markov chain each transition has its own action, which is no choice.
    choices = (found.words.cat.codes.to_numpy()[order[firsts]] + np.int32(1)) * (len(indices) == 3)
    names, actions = distinct_actions(first_pair, words, choices)
    return Draft(
        state_labels(variables, n),
        names,
        make_rows(first_pair, starts, indices[-1], chances, rewards),
        actions,
        place=lambda rows: f"{found.path}, {name_lines('line', found.lines[rows])}",
        origins=order,
    )


def read(path: PathLike, **options: Any) -> MDP:
    """Read a .tra file, and those of its name beside it."""
    check_options(path, options, OPTIONS)
    if suffix_of(path) != ".tra":
        raise ModelError(f"{path} is a part of a model. Name the .tra file that is beside it.")
    (found, n), rewards = _transitions(path), _reward_files(path)
    question = question_of(str(path), options, list(rewards))
    labels = next((_labels(file, n) for file in _beside(path, r"\.lab")), {})
    variables = next((_variables(file, n) for file in _beside(path, r"\.sta")), {})
    files = [] if question.reward is None else rewards[question.reward]
    paid = next((_by_state(file, n) for file in files if suffix_of(file) == ".srew"), None)
    draft = _draft(found, variables, n, [file for file in files if suffix_of(file) == ".trew"])
    system = System(str(path), draft, labels, list(rewards), variables, paid)
    return answering(system, question, options)
