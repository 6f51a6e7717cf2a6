"""What a rule can tell one to do: a fixed action, or an amount that follows from the state."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models.label_parts import is_number
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.models.variables import digits_of, variables_of
from mdpkit.results.digits import value_text
from mdpkit.results.rules.features import Feature, feature

#: The most formulas that are tried for each variable and sign, and the fewest different actions
#: that one must stand for.
_FORMULAS, _FEWEST_ACTIONS = 40, 3


class Menu(NamedTuple):
    """Actions that can be taken, as parallel arrays that are sorted by case."""

    cases: Ints
    actions: Ints
    #: What taking the action once loses against the policy.
    regrets: Floats
    is_best: Flags

    def taking(self, entries: Any) -> "Menu":
        """Return only some of the entries."""
        return Menu(*(column[entries] for column in self))


class Verdict(NamedTuple):
    """The words for what to do, and the entries of the menu that agree with them."""

    text: str
    entries: Ints
    is_formula: bool = False


def action_text(labels: Labels, code: int) -> str:
    """Return an action in words: "repair", "order 3" or "ax 1, ay 0"."""
    label, names, digits = labels[code], labels.fields, digits_of(labels)
    if isinstance(label, tuple) and len(names) == len(label):
        return ", ".join(
            f"{x} {value_text(part, digits)}" for x, part in zip(names, label, strict=True)
        )
    text = value_text(label, digits)
    if isinstance(label, str) and not (text[-1].isdigit() and text[0] in "-.0123456789"):
        return text
    return f"{names[0] if len(names) == 1 else 'action'} {text}"


def _groups(keys: Any) -> Iterator[tuple[Any, Ints]]:
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=keys[order[:1]] - 1))
    return zip(keys[order[firsts]].tolist(), np.split(order, firsts[1:]), strict=False)


def _amounts(labels: Labels) -> tuple[str, Floats] | None:
    """Return the name of the one variable that actions are, and each action's amount, or NaN."""
    known, everyone = variables_of(labels), np.arange(len(labels))
    numeric = [x for x, values in known.variables.items() if len(values) and is_number(values[0])]
    if len(numeric) != 1 or len(labels) < _FEWEST_ACTIONS:
        return None
    own = feature(numeric[0], known.variables[numeric[0]], known.places(numeric[0], everyone))
    others = (known.places(name, everyone) >= 0 for name in known.variables if name != own.name)
    if any((present & (own.codes < own.ordered)).any() for present in others):
        return None
    amounts = np.full(own.size, np.nan)
    amounts[: own.ordered] = own.values[: own.ordered]
    return own.name, amounts[own.codes]


def _formula_text(name: str, variable: Feature, sign: int, constant: int) -> str:
    if sign > 0:
        shift = f" {'-' if constant < 0 else '+'} {abs(constant)}" * bool(constant)
        return f"{name} = {variable.name}{shift}"
    term = f"({variable.name})" if variable.is_derived else variable.name
    level = f" (up to {constant} in all)" * (constant > 0)
    return f"{name} = {constant} - {term}{level}"


def _formulas(labels: Labels, features: Sequence[Feature], menu: Menu) -> Iterator[Verdict]:
    """Yield amounts such as 65 − stock, for the constants that suit the most cases."""
    if (found := _amounts(labels)) is None:
        return
    name, amounts = found[0], found[1][menu.actions]
    for variable in features:
        if variable.ordered < _FEWEST_ACTIONS or (numbers := variable.numbers()) is None:
            continue
        for sign in (-1, 1):
            constants = amounts - sign * numbers[menu.cases]
            best = np.flatnonzero(menu.is_best & (constants % 1 == 0))
            values, counts = np.unique(constants[best], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_FORMULAS]
            wanted = values[commonest[counts[commonest] >= _FEWEST_ACTIONS]]
            fitting = np.flatnonzero(np.isin(constants, wanted))
            for constant, group in _groups(constants[fitting]):
                entries = fitting[group]
                if len(np.unique(menu.actions[entries[menu.is_best[entries]]])) >= _FEWEST_ACTIONS:
                    yield Verdict(_formula_text(name, variable, sign, int(constant)), entries, True)


def verdicts_of(labels: Labels, features: Sequence[Feature], menu: Menu) -> list[Verdict]:
    """Return each action of a menu, and the formulas that are worth trying."""
    fixed = [Verdict(action_text(labels, code), at) for code, at in _groups(menu.actions)]
    return [*fixed, *_formulas(labels, features, menu)]
