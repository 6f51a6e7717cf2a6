"""Turning a DRN file and a question about it into an `MDP`."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.errors import ModelError
from mdpkit.formats.drn.header import Header, excerpt, fault, read_header
from mdpkit.formats.drn.scanner import ACTION, OUTCOME, STATE, Codes, Lines, scan
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.assembly import Draft, Options, assemble
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Ints, frozen, make_rows

_LABEL = re.compile(r'"([^"]*)"|(\S+)')
_MOST_NAMED = 50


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


@kernel
def _number_repeats(first_pair: Ints, actions: Codes, n_names: int, work: Codes) -> int:
    """Give the second, third, … use of a name in a state a code of its own; return how many exist.

    ``following[code]`` becomes the code of the next use, and ``seen[code]`` is the last state that
    used it. ``latest[name]`` is the code of the name's latest use.
    """
    following, seen, latest = work[0], work[1], work[2]
    count = n_names
    for state in range(len(first_pair) - 1):
        for pair in range(first_pair[state], first_pair[state + 1]):
            name = actions[pair]
            if seen[name] == state:
                if following[latest[name]] < 0:
                    following[latest[name]] = count
                    count += 1
                actions[pair] = following[latest[name]]
            seen[name], latest[name] = state, actions[pair]
    return count


def _actions(lines: Lines, outline: _Outline) -> tuple[Labels, Codes]:
    """Return distinct labels for the actions, and each pair's index among them."""
    first_pair, texts = outline.first_pair, lines.texts[outline.pairs]
    names: dict[str, int] = {}
    codes = np.full(len(lines.words), -1, np.int32)
    for text in _distinct(texts):
        if lines.words[text] not in (b"", b"__NOLABEL__"):
            codes[text] = names.setdefault(lines.words[text].decode(errors="replace"), len(names))
    actions = codes[texts]
    unnamed = np.flatnonzero(actions < 0)
    positions = unnamed - np.repeat(first_pair[:-1], np.diff(first_pair))[unnamed]
    codes = np.zeros(positions.max(initial=0) + 1, np.int32)
    for position in _distinct(positions):
        codes[position] = names.setdefault(str(position), len(names))
    actions[unnamed] = codes[positions]

    work = np.full((3, len(names) + len(actions)), -1, np.int32)
    labels: list[Any] = [None] * _number_repeats(first_pair, actions, len(names), work)
    for name, code in names.items():
        use = 1
        while code >= 0:
            labels[code] = f"{name} ({use})" if use > 1 else name
            code, use = work[0, code], use + 1
    if all(re.fullmatch("0|[1-9][0-9]{0,17}", label) for label in labels):
        labels = [int(label) for label in labels]
    return Labels(labels, "action"), actions


def _listing(kind: str, names: Iterable[str]) -> str:
    listed = name_some(list(names), _MOST_NAMED)
    return f"Its {kind}s are {listed}." if listed else f"It has no {kind}s."


def _with_targets(terminal: Any, targets: Ints, worth: float) -> dict[Any, float]:
    """Add the targets to the caller's terminal states. A final value that is given stands."""
    reached = dict.fromkeys(targets.tolist(), worth)
    return (
        reached | terminal if isinstance(terminal, dict) else dict.fromkeys(terminal, 0.0) | reached
    )


def parse_drn(
    data: bytes,
    file: str,
    *,
    target: str | None = None,
    reward: str | None = None,
    **options: Unpack[Options],
) -> MDP:
    """Build the model that answers a question about the contents of a DRN file.

    Parameters
    ----------
    data : bytes
        The contents, in UTF-8.
    file : str
        The name to use in messages.
    target : str, optional
        The label of the states where the process ends. Without `reward`, the value of a state is
        the probability of reaching them.
    reward : str, optional
        The reward model. A step earns the state's reward plus the action's. With `target`, missing
        the target counts as an infinite total. With neither, the file's only reward model is used.
    **options
        See `MDP`. By default the discount is 1, and the start is the states labelled ``init``.
    """
    header = read_header(data, file)
    rewards = header.reward_names
    if reward is not None and reward not in rewards:
        known = _listing("reward model", rewards)
        raise ModelError(f"{file} has no reward model {reward!r}. {known}")
    if target is None and reward is None and len(rewards) == 1:
        reward = rewards[0]
    lines = scan(data, header, -1 if reward is None else rewards.index(reward), file)
    outline = _outline(lines, header, file)
    labels = _state_labels(lines, outline, header.first_line, file)
    if target is None and reward is None:
        raise ModelError(
            f"{file} does not say what to optimise. Pass target=, reward= or both (--target, "
            f"--reward). {_listing('label', sorted(labels))} {_listing('reward model', rewards)}"
        )
    if target is not None and (not isinstance(target, str) or target not in labels):
        known = _listing("label", sorted(labels))
        raise ModelError(f"{file} has no state labelled {target!r}. {known}")

    def labelled(label: str | None) -> Flags:
        has_label = np.zeros(len(lines.words), bool)
        has_label[labels.get(label or "", [])] = True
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
    rows = make_rows(
        outline.first_pair,
        outline.first_outcome,
        lines.states[outline.outcomes],
        lines.values[outline.outcomes],
        step_rewards,
    )
    action_labels, actions = _actions(lines, outline)
    draft = Draft(Labels(range(len(counts))), action_labels, rows, actions, place=place)
    is_target, is_start = labelled(target), labelled("init")
    listed = options.get("terminal") is not None
    if target is not None:
        draft = draft.keeping_pairs(np.repeat(~is_target, counts))
        if listed:
            terminal = terminal_states(draft.states, options["terminal"])
            worth = float(reward is None)
            options["terminal"] = _with_targets(terminal, np.flatnonzero(is_target), worth)
    if options.get("start") is None and is_start.any():
        options["start"] = is_start / is_start.sum()
    if options.get("discount") is None:
        options["discount"] = 1.0
    options.setdefault("slack", 1e-5)
    parts = assemble(draft, options)
    if reward is None and not listed:
        final_values = np.where(is_target, -1.0 if parts.minimize else 1.0, parts.final_values)
        parts = parts._replace(final_values=frozen(final_values, float))
    return MDP(*parts, must_terminate=target is not None and reward is not None)
