"""What ``rules()`` returns."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from mdpkit.models.product_labels import by_variable
from mdpkit.models.settings import whole
from mdpkit.results.digits import bound_text

if TYPE_CHECKING:
    import pandas

_WIDTH = 96


class PolicyRule(NamedTuple):
    """One line of `Rules`.

    Attributes
    ----------
    action : str
    conditions : tuple of str
        All must hold. The last rule has none.
    states : int
        How many states it decides, counted at each step for a horizon.
    thresholds : tuple of pairs
        For a switching curve: two headings, then each span of a variable with its threshold.
    """

    action: str
    conditions: tuple[str, ...]
    states: int
    thresholds: tuple[tuple[str, str], ...] = ()

    def _table(self) -> Iterator[str]:
        heads, *columns = ([cell.rjust(max(map(len, x))) for cell in x] for x in self.thresholds)
        rows = blank = [f"    {head}:" for head in heads]
        for column in columns:
            if len(rows[0]) + len(column[0]) > _WIDTH and rows is not blank:
                yield from rows
                rows = blank
            rows = [f"{row}   {cell}" for row, cell in zip(rows, column, strict=True)]
        yield from rows

    def __str__(self) -> str:
        if not self.conditions:
            return f"otherwise {self.action}"
        line = f"{self.action} if {' and '.join(self.conditions)}"
        return "\n".join([line, *(self._table() if self.thresholds else ())])


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """A policy as a list of rules. The first that fits a state decides.

    It can be iterated over, and used wherever a policy can.

    Attributes
    ----------
    mdp : MDP
    policy : Policy, or for a horizon a tuple with one for each step
        What following the rules does.
    is_exact : bool
        Whether they do as well as the result that they came from, to within the error bounds.
    loss, start_loss : float
        True bounds on how much worse they do: from the worst state, and from the start. Without a
        start, the second is None.
    """

    mdp: Any
    policy: Any
    is_exact: bool
    loss: float
    start_loss: float | None
    _rules: Sequence[PolicyRule]
    #: A sentence on the states that have only one action, or nothing.
    _forced: str

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[PolicyRule]:
        return iter(self._rules)

    def __getitem__(self, position: int) -> PolicyRule:
        return self._rules[position]

    @by_variable
    def action(self, state: Hashable, step: int = 0) -> Any:
        """Return what the rules do in a state; for a horizon, after `step` steps."""
        if isinstance(self.policy, tuple):
            return self.policy[whole("step", step, 0, len(self.policy) - 1)].action(state)
        return self.policy.action(state)

    def lines(self) -> list[str]:
        """Return the text of each rule."""
        return [f"always {self[0].action}"] if len(self) == 1 else list(map(str, self))

    def notes(self) -> list[str]:
        """Return what else a reader of the rules must know."""
        notes = [self._forced] * bool(self._forced)
        if not self.is_exact:
            start = "" if self.start_loss is None else bound_text(self.start_loss)
            notes.append(
                f"These simplified rules lose at most {start and f'{start} from the start, and '}"
                f"{bound_text(self.loss)} from any state."
            )
        return notes

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row for each rule: its action, its condition, and how many states it decides."""
        import pandas

        def condition(rule: PolicyRule) -> str:
            curve = "; ".join(f"{span}: {limit}" for span, limit in rule.thresholds)
            return " and ".join(rule.conditions) + f" ({curve})" * bool(curve) or "otherwise"

        rows = [(rule.action, condition(rule), rule.states) for rule in self]
        return pandas.DataFrame(rows, columns=["do", "if", "states"])

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        facts = {name: getattr(self, name) for name in ("is_exact", "loss", "start_loss")}
        return {"lines": self.lines(), "notes": self.notes(), **facts}

    def to_text(self) -> str:
        """Return the rules under a heading."""
        heading = "As rules" + " (the first that fits decides)" * (len(self) > 2)
        return "\n  ".join([f"{heading}:", *repr(self).splitlines()])

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *self.notes()])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
