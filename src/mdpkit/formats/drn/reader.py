"""Turning a DRN file and a question about it into an `MDP`."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdpkit.formats.checkers.actions import distinct_actions
from mdpkit.formats.checkers.answering import System, answering
from mdpkit.formats.checkers.queries import question_of
from mdpkit.formats.drn.header import Header, excerpt, fault, read_header
from mdpkit.formats.drn.scanner import ACTION, OUTCOME, STATE, Codes, Lines, scan
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.intervals import HIGH, LOW
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Ints, make_rows

_LABEL = re.compile(r'"([^"]*)"|(\S+)')


class _Outline(NamedTuple):
    """The line of each state, pair and outcome, and how they are grouped, as in `Rows`."""

    states: Ints
    pairs: Ints
    outcomes: Ints
    first_pair: Ints
    first_outcome: Ints


def _outline(lines: Lines, header: Header, file: str) -> _Outline:
    """Group the lines, and check them against the declared counts."""

    def refuse(wrong: Flags, places: Ints, cause: Callable[[int], str]) -> None:
        if wrong.any():
            k = int(wrong.argmax())
            raise fault(file, header.first_line + int(places[k]), cause(k))

    used = np.flatnonzero(lines.kinds != 0)
    kinds = lines.kinds[used]
    refuse(kinds[:1] != STATE, used, lambda _: "expected 'state 0' after '@model'.")
    is_outcome, opens_pair = kinds == OUTCOME, kinds == ACTION
    # A state with a single action may leave out its `action` line.
    opens_pair[1:] |= is_outcome[1:] & (kinds[:-1] == STATE)
    states, pairs, outcomes = (
        np.flatnonzero(flags) for flags in (kinds == STATE, opens_pair, is_outcome)
    )
    n, last_line = len(states), header.first_line + len(lines.kinds) - 1
    numbers = lines.states[used[states]]
    refuse(
        numbers != np.arange(n),
        used[states],
        lambda k: f"expected state {k}, not {numbers[k]}: states are numbered in order from 0.",
    )
    if not n or not is_outcome[-1]:
        raise fault(file, last_line, "the file ends where more should follow. Is it cut off?")
    for found, declared, what in (
        (n, header.n_states, "states"),
        (len(pairs), None if header.is_chain else header.n_choices, "choices"),
    ):
        if declared not in (None, found):
            advice = "Is it cut off?" if found < (declared or 0) else "Correct or remove the count."
            cause = f"the file ends after {found:,} {what}, but '@nr_{what}' says {declared:,}."
            raise fault(file, last_line, f"{cause} {advice}")
    refuse(
        ~opens_pair[states + 1],
        used[states],
        lambda k: f"state {k} has no action. Give a dead end one that leads back to it.",
    )
    refuse(
        (kinds[:-1] == ACTION) & ~is_outcome[1:],
        used,
        lambda _: "this action has no lines of the form '3 : probability'.",
    )
    first_pair = np.append(np.cumsum(opens_pair)[states], len(pairs))
    first_outcome = np.append(np.cumsum(is_outcome)[pairs - 1], len(outcomes))
    if header.is_chain:
        refuse(
            np.diff(first_pair) > 1,
            used[states],
            lambda k: f"state {k} of this Markov chain has several actions. Use '@type: MDP'.",
        )
    outline = _Outline(used[states], used[pairs], used[outcomes], first_pair, first_outcome)
    successors = lines.states[outline.outcomes]
    refuse(
        successors >= n,
        outline.outcomes,
        lambda k: f"there is no state {successors[k]}: the file ends with state {n - 1}.",
    )
    return outline


def _distinct(codes: Codes) -> list[int]:
    return np.flatnonzero(np.bincount(codes)).tolist()


def _state_labels(lines: Lines, outline: _Outline, first_line: int, file: str) -> dict[str, Any]:
    """Return, for each label, the texts that contain it."""
    texts = lines.texts[outline.states]
    labels: dict[str, list[int]] = {}
    for code in _distinct(texts):
        for quoted, bare in _LABEL.findall(lines.words[code].decode(errors="replace")):
            if bare.startswith("["):
                line = first_line + outline.states[np.argmax(texts == code)]
                cause = f"the rewards in {excerpt(lines.words[code])} must come before the labels."
                raise fault(file, line, cause)
            labels.setdefault(quoted or bare, []).append(code)
    return labels


def _actions(lines: Lines, outline: _Outline) -> tuple[Labels, Codes]:
    """Return distinct labels for the actions, and each pair's index among them."""
    texts, words = lines.texts[outline.pairs], [""] * len(lines.words)
    for text in _distinct(texts):
        if lines.words[text] != b"__NOLABEL__":
            words[text] = lines.words[text].decode(errors="replace")
    return distinct_actions(outline.first_pair, words, texts)


def parse_drn(data: bytes, file: str, **options: Any) -> MDP:
    """Build the model that answers a question about the contents of a DRN file, in UTF-8."""
    header = read_header(data, file)
    question = question_of(file, options, rewards := header.reward_names)
    reward = -1 if question.reward is None else rewards.index(question.reward)
    lines = scan(data, header, reward, file)
    outline = _outline(lines, header, file)

    def labelled(texts: list[int]) -> Flags:
        has_label = np.zeros(len(lines.words), bool)
        has_label[texts] = True
        return has_label[lines.texts[outline.states]]

    def place(outcomes: Ints) -> str:
        first, last = header.first_line + outline.outcomes[[outcomes.min(), outcomes.max()]]
        return f"{file}, line {first}" if first == last else f"{file}, lines {first}-{last}"

    counts = np.diff(outline.first_pair)
    action_rewards = np.where(lines.kinds[outline.pairs] == ACTION, lines.values[outline.pairs], 0)
    with np.errstate(over="ignore"):
        step_rewards = np.repeat(lines.values[outline.states], counts) + action_rewards
    if np.isinf(step_rewards).any():
        line = header.first_line + int(outline.pairs[np.isinf(step_rewards).argmax()])
        raise fault(file, line, "the state's reward plus the action's is too large for float64.")
    chances, limits = lines.values[outline.outcomes], {}
    if header.has_intervals:
        limits = {LOW: chances, HIGH: lines.highs[outline.outcomes]}
        chances = np.full(len(chances), np.nan)
    rows = make_rows(
        outline.first_pair,
        outline.first_outcome,
        lines.states[outline.outcomes],
        chances,
        step_rewards,
    )
    action_labels, actions = _actions(lines, outline)
    draft = Draft(
        Labels(range(len(counts))), action_labels, rows, actions, place=place, columns=limits
    )
    found = _state_labels(lines, outline, header.first_line, file)
    labels = {name: partial(labelled, texts) for name, texts in found.items()}
    return answering(System(file, draft, labels, rewards), question, options)
