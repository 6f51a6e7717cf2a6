"""Finding out which column is which."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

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
}
_ROLE_OF = {word: role for role, words in SYNONYMS.items() for word in words.split()}
_OWN_NAMES = {role.replace(" ", ""): role for role in SYNONYMS}
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def _key(heading: Any) -> str:
    text = unicodedata.normalize("NFKC", str(heading)).casefold().strip()
    return re.sub(r"[\W_]", "", text) + "'" * (text.endswith(("'", "’", "′")) and text[0] != "'")


def _usual_role(heading: Any) -> tuple[str | None, int]:
    """Return a heading's role, and a rank that is lower the surer that is."""
    keys = _key(heading), _key(_BRACKETS.sub("", str(heading)[:200]))
    for key in keys:
        for rank, roles in enumerate((_OWN_NAMES, _ROLE_OF), start=1):
            if key in roles:
                return roles[key], rank
    return None, 0


@dataclass(frozen=True)
class Shape:
    """The columns that a table must and may have.

    `named` gives the user's heading for a role. `endings` are headings that may not be ignored,
    since they say where episodes end.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    description: str
    endings: tuple[str, ...] = ()
    named: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """All the roles. A cost may stand in for a reward."""
        return self.required + self.optional

    def naming(self, columns: Mapping[str, Any] | None, terminal: Any = None) -> "Shape":
        """Return the shape under the user's ``columns=`` and ``terminal=``."""
        if not isinstance(columns, Mapping | None):
            raise ModelError('columns= maps roles to headings, as in {"reward": "Net profit"}.')
        named = {}
        for given, heading in (columns or {}).items():
            role = _usual_role(given)[0]
            if role is None or role not in self.roles:
                raise ModelError(
                    f"A column's role is one of {name_some(self.roles)}, not {given!r}. "
                    "Give the role first and then the heading."
                )
            named[role] = heading
        return replace(self, named=named, endings=self.endings if terminal is None else ())

    def candidates(self, headings: Sequence[Any]) -> dict[str, list[int]]:
        """Return, for each role that some heading fits, the columns that fit it best."""
        found = {}
        for role, wanted in self.named.items():
            exact = [i for i, h in enumerate(headings) if str(h).strip() == str(wanted).strip()]
            found[role] = exact or [i for i, h in enumerate(headings) if _key(h) == _key(wanted)]
        taken = {column for columns in found.values() for column in columns}
        settled = {*self.named, *(("reward", "cost") if {"reward", "cost"} & {*found} else ())}
        usual = [(*_usual_role(h), i) for i, h in enumerate(headings) if i not in taken and h != ""]
        for role in set(self.roles) - settled:
            best = min((rank for other, rank, _ in usual if other == role), default=0)
            found[role] = [i for other, rank, i in usual if (other, rank) == (role, best)]
        return {role: found[role] for role in self.roles if found.get(role)}

    def missing(self, found: Mapping[str, Any]) -> list[str]:
        """Return the roles that are needed and were not found."""
        present = {*found, *(["reward"] if "cost" in found else [])}
        return [role for role in self.required if role not in present]

    def match(self, headings: Sequence[Any], where: str) -> dict[str, int]:
        """Return the column of each role, or raise."""
        found = self.candidates(headings)
        shown = name_some([h for h in headings if str(h).strip()], 20)
        advice = 'with --column ROLE=HEADING (columns={"ROLE": "HEADING"})'
        for role in self.named.keys() - found.keys():
            raise ModelError(f"{where}: no column is headed {self.named[role]!r}, only {shown}.")
        if missing := self.missing(found):
            raise ModelError(
                f"{where}: found no {' or '.join(missing)} column among {shown[:400]}.\n"
                f"{self.description} The headings go above the rows; name unusual ones {advice}."
            )
        if "reward" in found and "cost" in found:
            raise ModelError(
                f"{where}: there is both a reward column, {headings[found['reward'][0]]!r}, and a "
                f"cost column, {headings[found['cost'][0]]!r}.\n"
                f"Combine them, or choose one {advice}."
            )
        for role, columns in found.items():
            if len(columns) > 1:
                raise ModelError(
                    f"{where}: the columns {name_some([headings[i] for i in columns])} could each "
                    f"be the {role}.\nRename one, or choose {advice}."
                )
        for index, heading in enumerate(headings):
            if _key(heading) in self.endings and [index] not in found.values():
                raise ModelError(
                    f"{where}: the column {heading!r} seems to say where episodes end, and is not "
                    "read.\nList those states with --terminal (terminal=), or remove the column."
                )
        return {role: columns[0] for role, columns in found.items()}


TRANSITIONS = Shape(
    ("state", "action", "next state", "probability", "reward"),
    ("cost",),
    "Expected the long shape: a row per outcome, with the columns state, action, next state, "
    "probability and reward (or cost). A wide table, with a column per next state, must be "
    "unpivoted first.",
    ("done", "isdone", "terminated", "terminal", "isterminal"),
)
POLICY = Shape(
    ("state", "action"),
    ("probability",),
    "A policy has the columns state and action, and probability if it mixes actions.",
)
