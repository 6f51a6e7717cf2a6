"""Moving one input at a time over its range, and finding where the best actions change."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.steps import step_naming
from mdpkit.planning.sampling_error import at_start
from mdpkit.planning.sensitivities.questions import Builder, Question, each, setting_text, size_of
from mdpkit.results.digits import number_text
from mdpkit.results.plain import plain_data
from mdpkit.results.text import SHOWN, Listing, label_text, quoted

if TYPE_CHECKING:
    import pandas

#: A change of action is narrowed down to this share of its input's range.
_FINEST = 1e-7

#: That stops after this many solves for an input, or fewer if they would hold more transitions.
_MOST_SOLVES, _MOST_WORK = 2000, 20_000_000

#: A plan's later steps are compared up to this many steps, and transitions in them all.
_LATER_STEPS, _LATER_WORK = 200, 200_000
_LATER_SHOWN = 6


class Switch(NamedTuple):
    """As an input rises past `at`, give or take `within`, a state's best action changes."""

    input: str
    at: float
    within: float
    state: Hashable
    before: Any
    after: Any


class Span(NamedTuple):
    """The settings of an input at which to solve first. Whole numbers stay whole."""

    grid: Sequence[Any]
    is_whole: bool

    def between(self, low: Any, high: Any) -> Any:
        """Return the setting halfway between two, or None if they are close enough."""
        if self.is_whole:
            return (low + high) // 2 if high - low > 1 else None
        is_wide = high - low > _FINEST * (self.grid[-1] - self.grid[0])
        return middle if is_wide and low < (middle := (low + high) / 2) < high else None


@dataclass(frozen=True, eq=False, repr=False)
class OneWaySensitivity(Listing):
    """The best value and the best actions as each input moves, with the others at their base.

    Attributes
    ----------
    base : Solution
        For the base `settings`.
    settings : dict
    start_value : float
        The best value at the base settings.
    curves : dict
        For each input, the settings that were solved, in order, and the best value at each.
    switches : list of Switch
        Where best actions change. A change that comes and goes between two settings is missed.
        For a horizon, these are the first step's actions.
    later_changes : dict
        For each input, the states whose best action changes at later steps, with those steps. It is
        empty if there are no later steps, or over 200 of them or 200,000 transitions in all.
    """

    base: Any
    settings: dict[str, Any]
    start_value: float
    curves: dict[str, tuple[Floats, Floats]]
    switches: list[Switch]
    later_changes: dict[str, dict[Hashable, list[int]]]
    _where: str

    @property
    def mdp(self) -> Any:
        """The model at the base settings."""
        return self.base.mdp

    def ranked(self) -> list[str]:
        """Return the inputs, from the one that moves the value most."""
        with np.errstate(invalid="ignore"):
            return sorted(
                self.curves, key=lambda name: -np.nan_to_num(np.ptp(self.curves[name][1]))
            )

    def headline(self) -> str:
        """Return what this result is."""
        best = "Least cost" if self.mdp.minimize else "Best value"
        return f"{best} {self._where} as each input moves ({self.start_value:.6g} at the base)"

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        names, kind = self.ranked(), "cost" if self.mdp.minimize else "value"
        columns: dict[str, Any] = {
            "input": names,
            "base": [setting_text(self.settings[x]) for x in names],
        }
        for end, word in (0, "low"), (-1, "high"):
            columns[word] = [setting_text(self.curves[x][0][end].item()) for x in names]
        for end, word in (0, "low"), (-1, "high"):
            columns[f"{kind} at {word}"] = np.array([self.curves[x][1][end] for x in names])
        return columns, [
            x for name in names for x in self._changes(name, limit) + self._later(name)
        ]

    def _later(self, name: str) -> list[str]:
        if getattr(self.base, "horizon", 1) == 1:
            return []
        if name not in self.later_changes:
            return ["The later steps' actions were not compared."]
        if not (found := self.later_changes[name]):
            return ["No later action changes with it."]
        unit, first = step_naming(self.mdp)
        text = partial(quoted, self.mdp.states)
        lines = [
            f"  in state {text(state)} at {unit} {name_some([first + k for k in steps])}"
            for state, steps in islice(found.items(), _LATER_SHOWN)
        ]
        more = [f"  ... and {len(found) - len(lines):,} more"] * (len(found) > len(lines))
        return [f"Later actions change with {name}:", *lines, *more]

    def _changes(self, name: str, limit: int | None) -> list[str]:
        own, lines = [x for x in self.switches if x.input == name], []
        for (at, within, before, after), group in groupby(own, lambda x: (*x[1:3], *x[4:])):
            states = [switch.state for switch in group]
            is_sharp = within <= 1e-3 * abs(at)
            place = (
                f"at {number_text(at, within, 5)}"
                if is_sharp
                else f"between {at - within:.5g} and {at + within:.5g}"
            )
            old, new = (label_text(self.mdp.action_labels, x) for x in (before, after))
            where = name_some(states, text=partial(quoted, self.mdp.states))
            lines.append(f"  {place}: {old} to {new} in state{'s' * (len(states) > 1)} {where}")
        action = "first action" if getattr(self.base, "horizon", 1) > 1 else "action"
        if not lines:
            return [f"No best {action} changes with {name}."]
        most = len(lines) if limit is None else limit * 12 // SHOWN
        more = [f"  ... and {len(lines) - most:,} more"] * (len(lines) > most)
        return [f"As {name} rises, the best {action} changes:", *lines[:most], *more]

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per solve: the input, its setting and the best value."""
        import pandas

        rows = [(name, *x) for name, curve in self.curves.items() for x in zip(*curve, strict=True)]
        return pandas.DataFrame(rows, columns=["input", "setting", "value"])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data."""
        curves = {k: {"settings": x, "values": y} for k, (x, y) in self.curves.items()}
        data = {"settings": self.settings, "start_value": self.start_value, "curves": curves}
        switches = [switch._asdict() for switch in self.switches]
        if later := self.later_changes:
            data["later_changes"] = {k: {str(s): y for s, y in x.items()} for k, x in later.items()}
        return plain_data(data | {"minimize": self.mdp.minimize, "switches": switches})  # type: ignore[no-any-return]


class _Point(NamedTuple):
    """One solve. For each of the base's states: the action taken, or −1; and keys of the best."""

    setting: Any
    value: float
    taken: Ints
    best: Ints


class _Explorer:
    """Solves along inputs. States and actions are known by their numbers here, in every model."""

    def __init__(self, builder: Builder, question: Question, settings: Any, base: Any) -> None:
        self._builder, self._question, self._settings, self._base = (
            builder,
            question,
            settings,
            base,
        )
        self._states, self._size, self._codes = base.mdp.states, size_of(base), dict[Any, int]()

    def _read(self, setting: Any, result: Any) -> tuple[Any, ...]:
        mdp, choices = result.mdp, result.policy.choices
        is_stored = isinstance(mdp, MDP)
        pairs = np.flatnonzero(result.optimal_pairs) if is_stored else choices[choices >= 0]
        owners = mdp.rows.pair_states()[pairs] if is_stored else np.flatnonzero(choices >= 0)
        places = np.arange(len(mdp.states))
        if mdp.states != self._states:
            places = np.array(
                [-1 if (k := self._states.find(x)) is None else k for x in mdp.states]
            )
        value = float(at_start(result.values, self._question.chances(mdp)))
        is_taken = choices[owners] == pairs
        return setting, value, mdp.action_labels, places[owners], mdp.pair_actions[pairs], is_taken

    def _point(self, setting: Any, value: float, labels: Any, *pairs: Any) -> _Point:
        states, actions, is_taken = (x[pairs[0] >= 0] for x in pairs)
        codes = np.array([self._codes.setdefault(x, len(self._codes)) for x in labels])[actions]
        taken = np.full(n := len(self._states), -1)
        taken[states[is_taken]] = codes[is_taken]
        return _Point(setting, value, taken, codes * n + states)

    def _solved(self, name: str, settings: Sequence[Any]) -> list[_Point]:
        def work(setting: Any) -> tuple[Any, ...]:
            return self._builder.using(
                self._settings | {name: setting},
                lambda model: self._read(setting, self._question.best(model, self._base)),
            )

        return [self._point(*found) for found in each(work, settings, self._size)]

    def _changes(self, points: list[_Point]) -> list[tuple[int, Ints, Ints, Ints]]:
        """Return each gap in which actions change, the states, and their actions on both sides.

        An action is kept for as long as it is among the best, so ties change nothing.
        """
        kept, n, found = points[0].taken, len(self._states), []
        for gap, point in enumerate(points[1:]):
            differ = np.flatnonzero(kept != point.taken)
            differ = differ[~np.isin(kept[differ] * n + differ, point.best)]
            if len(states := differ[(kept[differ] >= 0) & (point.taken[differ] >= 0)]):
                found.append((gap, states, kept[states], point.taken[states]))
            kept = kept.copy()
            kept[differ] = point.taken[differ]
        return found

    def later(self, name: str, span: Span) -> dict[Hashable, list[int]]:
        """Return the steps after the first at which each state's best action differs on a grid."""

        def work(setting: Any) -> list[tuple[Any, ...]]:
            plan = self._builder.using(self._settings | {name: setting}, self._question.best)
            return [self._read(setting, plan.at(k)) for k in range(1, plan.horizon)]

        found: dict[Hashable, list[int]] = {}
        for step, reads in enumerate(zip(*each(work, span.grid, self._size), strict=False), 1):
            changes = self._changes([self._point(*read) for read in reads])
            for state in sorted({int(x) for _, states, *_ in changes for x in states}):
                found.setdefault(self._states[state], []).append(step)
        return found

    def along(self, name: str, span: Span) -> tuple[tuple[Floats, Floats], list[Switch]]:
        """Solve on a grid, and then halve each gap in which an action changes."""
        points, budget = self._solved(name, span.grid), min(_MOST_SOLVES, _MOST_WORK // self._size)
        while True:
            changes, gaps = self._changes(points), list(pairwise(x.setting for x in points))
            middles = [x for gap, *_ in changes if (x := span.between(*gaps[gap])) is not None]
            if not middles or (budget := budget - len(middles)) < 0:
                break
            points = sorted(points + self._solved(name, middles), key=lambda x: x.setting)
        labels, switches = list(self._codes), []
        for gap, states, before, after in changes:
            (low, high), rows = gaps[gap], sorted(zip(before, after, states.tolist(), strict=True))
            place = name, (low + high) / 2, (high - low) / 2
            switches += [Switch(*place, self._states[s], labels[a], labels[b]) for a, b, s in rows]
        return (
            np.array([x.setting for x in points]),
            np.array([x.value for x in points]),
        ), switches


def one_way(
    builder: Builder, question: Question, settings: dict[str, Any], spans: Mapping[str, Span]
) -> OneWaySensitivity:
    """Move each input over its span, with the others at their `settings`."""
    base = builder.using(settings, question.best)
    question, where = question.starting(base.mdp)
    value = float(at_start(base.values, question.chances(base.mdp)))
    explorer = _Explorer(builder, question, settings, base)
    found = {name: explorer.along(name, span) for name, span in spans.items()}
    curves, switches = (
        {k: x[0] for k, x in found.items()},
        [y for x in found.values() for y in x[1]],
    )
    steps = getattr(base, "horizon", 1)
    is_light = 1 < steps <= _LATER_STEPS and steps * size_of(base) <= _LATER_WORK
    later = {name: explorer.later(name, span) for name, span in spans.items() if is_light}
    return OneWaySensitivity(base, settings, value, curves, switches, later, where)
