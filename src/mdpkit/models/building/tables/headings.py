"""Finding out which column is which."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from mdpkit.errors import ModelError
from mdpkit.models.labels import name_some

#: Other headings for each role, in lower case and without spaces or punctuation.
SYNONYMS = {
    "state": "s st states from fromstate statefrom idstatefrom idstate stateid currentstate "
    "current source sourcestate origin startstate statet",
    "action": "a at actions idaction actionid act decision choice control policy bestaction "
    "optimalaction",
    "next state": "s' s2 sp st1 sprime snext nexts next to tostate stateto idstateto statenext "
    "state' statet1 nextstateid newstate endstate successor destination target targetstate",
    "probability": "p pr prob probs proba probabilities chance likelihood transitionprob "
    "transitionprobability count frequency weight",
    "reward": "r rt rewards immediatereward expectedreward payoff profit utility",
    "cost": "costs immediatecost expectedcost",
    "terminal": "isterminal terminalstate isfinal done isdone terminated ended",
    "rate": "rates transitionrate",
    "duration": "durations holdingtime sojourntime",
    "reward rate": "rewardrates",
    "cost rate": "costrates",
    "step": "timestep",
    "low": "lower lowerbound pmin plow minprobability probabilitylow",
    "high": "upper upperbound pmax phigh maxprobability probabilityhigh",
}
#: The role of a measure's column is this and then its name.
MEASURE = "measure "
#: The start of the role of a further column of labels, such as "key state 2" or "key time".
KEY = "key "
#: Roles that may stand in for a required one.
_STAND_INS = {
    "cost": "reward",
    "reward rate": "reward",
    "cost rate": "reward",
    "rate": "probability",
    "low": "probability",
    f"{KEY}id": f"{KEY}time",
}
#: Roles that do not go together.
_RIVALS = [
    *((a, b) for a in ("reward", "reward rate") for b in ("cost", "cost rate")),
    ("probability", "rate"),
    ("duration", "rate"),
]
#: Headings that would change the model if they were read, so that they cannot be passed over.
_UNREAD = {"a discount for each row": "discount discountfactor"}
_MEANING_OF = {word: meaning for meaning, words in _UNREAD.items() for word in words.split()}
_INCOME = re.compile(r"revenue|income|earning|benefit|profit|payoff|reward|^(gains?|sales)$")
_NOTES = re.compile(r"(note|comment|remark|description|explanation|memo)s?|")

#: In place of a role: a first column that holds no labels. A "#" there comments its row out.
MARGIN = "margin"
LABEL_ROLES = ("state", "action", "next state")

_ROLE_OF = {word: role for role, words in SYNONYMS.items() for word in words.split()}
_OWN_NAMES = {role.replace(" ", ""): role for role in SYNONYMS}
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


class HeadingsError(ModelError):
    """The table lacks a heading that its shape needs, and may have another shape."""


def _key(heading: Any) -> str:
    return _text_key(str(heading))


@lru_cache(maxsize=10_000)
def _text_key(heading: str) -> str:
    text = unicodedata.normalize("NFKC", heading).casefold().strip()
    return re.sub(r"[\W_]", "", text) + "'" * (text.endswith(("'", "’", "′")) and text[0] != "'")


def bare_key(heading: Any) -> str:
    """Return a heading in lower case, without spaces, punctuation or units in brackets."""
    return _key(_BRACKETS.sub("", str(heading)[:200]))


def _spaced(heading: Any) -> str:
    """Return a heading as words in lower case: "customer id" for "CustomerId"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _BRACKETS.sub("", str(heading)[:200]))
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def is_notes(heading: Any) -> bool:
    """Whether a heading is that of remarks in words, or empty."""
    return bool(_NOTES.fullmatch(bare_key(heading)))


def role_of(heading: Any) -> str | None:
    """Return the role that a heading has unless the user says otherwise."""
    return _usual_role(heading)[0]


def _part(role: str, k: int) -> str:
    """Return the role of one of the columns that a state is spread over."""
    return f"{KEY}{role} {k + 1}" if k else role


def _paired(headings: Sequence[Any]) -> dict[str, list[int]]:
    """Return the roles of columns in pairs, such as x and next_x, which make up the states."""
    places = {_key(heading): k for k, heading in enumerate(headings)}
    found: dict[str, list[int]] = {}
    for key, k in places.items():
        stem = re.sub("^(from|current)", "", key)
        partners = [f"next{stem}", f"{stem}next", f"{stem}'", *[f"to{stem}"] * (stem != key)]
        partner = next((places[x] for x in partners if x in places), None)
        if stem and partner is not None and _OWN_NAMES.get(stem, "state") == "state":
            count = len(found) // 2
            found |= {_part("state", count): [k], _part("next state", count): [partner]}
    return found


def _usual_role(heading: Any) -> tuple[str | None, int]:
    """Return a heading's role, and a rank that is lower the surer that is."""
    for key in _key(heading), bare_key(heading):
        for rank, roles in enumerate((_OWN_NAMES, _ROLE_OF), start=1):
            if key in roles:
                return roles[key], rank
    return None, 0


class Columns(NamedTuple):
    """A table's headings, and the position of each role's column."""

    headings: Sequence[Any]
    positions: Mapping[str, int]

    @property
    def named(self) -> dict[str, Any]:
        """The heading of each role, from left to right."""
        roles = sorted(self.positions, key=self.positions.__getitem__)
        return {role: self.headings[self.positions[role]] for role in roles}

    @property
    def unused(self) -> tuple[str, ...]:
        """The headings that have no role."""
        taken = set(self.positions.values())
        texts = (str(x).strip() for k, x in enumerate(self.headings) if k not in taken)
        return tuple(text for text in texts if text and not text.startswith("__index_level_"))

    def with_margin(self, first: int = 0) -> dict[str, int]:
        """Return the positions to read in a table that people type, given its first column."""
        has_labels = any(self.positions.get(role) == first for role in LABEL_ROLES)
        return {**self.positions, **({} if has_labels else {MARGIN: first})}


@dataclass(frozen=True)
class Shape:
    """The columns that a table must and may have.

    `named` gives the user's heading for a role. `ignored` are the headings that the user said to
    pass over. A `whole` table is a whole model, so no other column may seem to be a part of it.
    Of the `required` roles, the `spare` ones may be absent, if no column is left that could be
    theirs or if they are `excused`. `words` has patterns for the headings of more roles.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    description: str
    whole: bool = False
    ignored: tuple[str, ...] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    spare: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()
    words: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """All the roles. A cost may stand in for a reward."""
        return self.required + self.optional

    def naming(self, columns: Mapping[str, Any] | None, ignore: Any = None) -> "Shape":
        """Return the shape under the user's ``columns=`` and ``ignore=``."""
        if isinstance(columns, list | tuple):
            columns = {role: k + 1 for k, role in enumerate(columns) if role}
        if not isinstance(columns, Mapping | None):
            raise ModelError('columns= maps roles to headings, as in {"reward": "Net profit"}.')
        named: dict[str, Any] = {}
        for given, heading in (columns or {}).items():
            role = f"{KEY}{given}" if f"{KEY}{given}" in self.roles else _usual_role(given)[0]
            if role is None or role not in self.roles:
                roles = [role.removeprefix(KEY) for role in self.roles]
                raise ModelError(
                    f"A column's role is one of {name_some(roles, 20)}, not {given!r}. "
                    "Give the role first and then the heading."
                )
            is_spread = isinstance(heading, list | tuple) and role in ("state", "next state")
            if isinstance(heading, list) and not is_spread:
                raise ModelError(f"The {role} is in one column, not in {name_some(heading)}.")
            named |= {_part(role, k): x for k, x in enumerate(heading if is_spread else [heading])}
        is_list = isinstance(ignore, Iterable) and not isinstance(ignore, str)
        ignored = () if ignore is None else ignore if is_list else [ignore]
        return replace(self, named={}, ignored=tuple(map(str, ignored))).with_columns(named)

    def excusing(self, *roles: str) -> "Shape":
        """Return the shape of a table that need not have some roles, which may be elsewhere."""
        return replace(self, excused=self.excused + roles)

    @cached_property
    def positions(self) -> dict[str, int] | None:
        """Each role's column, if the user gave those by number. They count from 1, or from 0."""
        texts = {role: str(heading).strip() for role, heading in self.named.items()}
        if self.lacking(texts) or not all(re.fullmatch("[0-9]{1,4}", x) for x in texts.values()):
            return None
        base = min(1, *map(int, texts.values()))
        return {role: int(text) - base for role, text in texts.items()}

    def with_columns(self, named: Mapping[str, Any]) -> "Shape":
        """Return the shape with the headings of more roles, which may be new ones."""
        new = tuple(role for role in named if role not in self.roles)
        return replace(self, optional=self.optional + new, named={**self.named, **named})

    def ignores(self, heading: Any) -> bool:
        """Whether the user said to pass over a column."""
        return any(_key(heading) == _key(ignored) for ignored in self.ignored)

    def candidates(self, headings: Sequence[Any]) -> dict[str, list[int]]:
        """Return, for each role that some heading fits, the columns that fit it best."""
        found = {}
        for role, wanted in self.named.items():
            exact = [i for i, h in enumerate(headings) if str(h).strip() == str(wanted).strip()]
            found[role] = exact or [i for i, h in enumerate(headings) if _key(h) == _key(wanted)]
        taken = {column for columns in found.values() for column in columns}
        taken |= {i for i, heading in enumerate(headings) if self.ignores(heading)}
        free = ["" if i in taken else heading for i, heading in enumerate(headings)]
        ends = {"state", "next state"}
        if ends <= {*self.roles} - {*found} and not ends <= {*map(role_of, free)}:
            found |= _paired(free)
            taken |= {column for columns in found.values() for column in columns}
        settled = {*found, *(("reward", "cost") if {"reward", "cost"} & {*found} else ())}
        usual = [(*_usual_role(h), i) for i, h in enumerate(headings) if i not in taken and h != ""]
        for role in set(self.roles) - settled:
            best = min((rank for other, rank, _ in usual if other == role), default=0)
            found[role] = [i for other, rank, i in usual if (other, rank) == (role, best)]
        for role in self.words.keys() & {*self.roles} - {role for role in found if found[role]}:
            fits = (re.fullmatch(self.words[role], _spaced(headings[i])) for *_, i in usual)
            found[role] = [i for (*_, i), fit in zip(usual, fits, strict=True) if fit]
        if not (found.get("low") and found.get("high")) and not self.named.keys() & {"low", "high"}:
            found |= {"low": [], "high": []}  # Only both make an interval.
        return {role: found[role] for role in (*self.roles, *found) if found.get(role)}

    def missing(self, found: Mapping[str, Any]) -> list[str]:
        """Return the roles that are needed and were not found."""
        present = {*found, *(_STAND_INS.get(role) for role in found)}
        return [role for role in self.required if role not in present]

    def lacking(self, found: Mapping[str, Any]) -> list[str]:
        """Return the missing roles that are not spare."""
        return [role for role in self.missing(found) if role not in self.spare]

    def match(self, headings: Sequence[Any], where: str) -> dict[str, int]:
        """Return the column of each role, or raise."""
        found = self.candidates(headings)
        shown = name_some([h for h in headings if str(h).strip()], 20)
        advice = 'with --column ROLE=HEADING (columns={"ROLE": "HEADING"})'
        for role in self.named.keys() - found.keys():
            raise HeadingsError(f"{where}: no column is headed {self.named[role]!r}, only {shown}.")
        for ignored in self.ignored:
            if _key(ignored) not in map(_key, headings):
                raise HeadingsError(f"{where}: no column is headed {ignored!r}, only {shown}.")
        if self.whole and not self.lacking(found):
            self._check_the_rest(headings, found, where)
        missing = [role for role in self.missing(found) if role not in self.excused]
        if self.lacking(found):
            raise HeadingsError(
                f"{where}: found no {' or '.join(missing)} column among {shown[:400]}.\n"
                f"{self.description} Name unusual headings {advice}. If there are none, give each "
                "column's number, as in --column state=1."
            )
        used = {str(k): k for some in found.values() for k in some}
        self.check_rest(missing, Columns(headings, used).unused, where)
        for one, other in _RIVALS:
            if one in found and other in found:
                first, second = headings[found[one][0]], headings[found[other][0]]
                way_out = f"Keep one, and pass over the other, as with {ignoring(second)}."
                if other == "cost" and one == "reward":
                    way_out = f"Combine them, or choose one {advice}."
                raise ModelError(
                    f"{where}: there is both a {one} column, {first!r}, and a {other} column, "
                    f"{second!r}.\n{way_out}"
                )
        for role, columns in found.items():
            if len(columns) > 1:
                raise ModelError(
                    f"{where}: the columns {name_some([headings[i] for i in columns])} could each "
                    f"be the {role.removeprefix(KEY)}.\nRename one, or choose {advice}."
                )
        return {role: columns[0] for role, columns in found.items()}

    def check_rest(self, missing: Sequence[str], unused: Sequence[str], where: str) -> None:
        """Raise if a spare role may be in a column whose heading is not understood."""
        patterns = self.words.values()
        rest = [x for x in unused if not (is_notes(x) or self.ignores(x) or role_of(x))]
        rest = [x for x in rest if not any(re.fullmatch(word, _spaced(x)) for word in patterns)]
        if (missing := [role for role in missing if role in self.spare]) and rest:
            raise ModelError(
                f"{where}: found no {' or '.join(missing)} column, but there is "
                f"{name_some(rest)}.\nName the column with --column {missing[-1]}=HEADING "
                f'(columns={{"{missing[-1]}": "HEADING"}}). If there is none, pass '
                f"{ignoring(rest[0])}."
            )

    def _check_the_rest(
        self, headings: Sequence[Any], found: Mapping[str, list[int]], where: str
    ) -> None:
        """Raise if leaving out a column would give another model than the table describes."""
        taken = {column for columns in found.values() for column in columns}
        for index, heading in enumerate(headings):
            if index in taken or self.ignores(heading):
                continue
            key, way_out = bare_key(heading), f"pass over it with {ignoring(heading)}"
            if key in _MEANING_OF:
                raise ModelError(
                    f"{where}: the column {heading!r} seems to give {_MEANING_OF[key]}, which "
                    f"mdpkit does not read.\nIf it is no part of the model, {way_out}."
                )
            only_costs = {"cost", "cost rate"} & {*found} and not {"reward", "reward rate"} & {
                *found
            }
            only_costs = only_costs and "cost" not in self.named
            if only_costs and _INCOME.search(key):
                raise ModelError(
                    f"{where}: the cost column would be minimised, and the column {heading!r} left "
                    f"out.\nPut their difference in one reward column, or {way_out}."
                )


def ignoring(heading: Any) -> str:
    """Return the option that passes over a column, for a message."""
    return f"--ignore {heading!r} (ignore=[{heading!r}])"


TRANSITIONS = Shape(
    ("state", "action", "next state", "probability", "reward"),
    ("cost", "terminal", "rate", "duration", "reward rate", "cost rate", "step", "low", "high"),
    "Expected a row per outcome, with the columns state, action, next state, probability and "
    "reward (or cost); or a column per next state, headed by its label; or a square matrix. If "
    "the rows are observed steps, use `mdpkit estimate`.",
    whole=True,
    spare=("action", "reward"),
)
POLICY = Shape(
    ("state", "action"),
    ("probability", "step"),
    "A policy has the columns state and action, and probability if it mixes actions.",
)
