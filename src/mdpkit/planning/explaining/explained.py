"""The part of a result that gives its policy as rules."""

from typing import TYPE_CHECKING, Any

from mdpkit.models.mdp import MDP
from mdpkit.results.measured import Measuring
from mdpkit.results.text import SHOWN

if TYPE_CHECKING:
    from mdpkit.planning.explaining.stages import Stage
    from mdpkit.results.rules.listing import Rules

#: Printing a result looks for rules up to this many states × steps and pairs × steps.
_UNASKED_CASES, _UNASKED_PAIRS = 50_000, 1_000_000


class Explained(Measuring):
    """A result whose policy can be put into words."""

    #: Whether any action that `optimal_pairs` allows is as good as the policy's.
    _has_true_ties = False

    def _stages(self) -> list["Stage"]:
        """Return the policy of each step; or the only one."""
        raise NotImplementedError

    def rules(self, max_rules: int | None = None) -> "Rules":
        """Return the policy as a few readable lines, of which the first that fits a state decides.

        Conditions are on the states' variables, their sums and their differences, or on a
        switching curve. Among tied actions they take whichever makes the list shorter. The search
        is greedy (Rivest 1987), so a shorter list may exist. What it finds is evaluated, so the
        stated loss is a true bound.

        Parameters
        ----------
        max_rules : int, optional
            Simplify a solution to at most this many rules, the last "otherwise" included.

        Examples
        --------
        >>> import mdpkit as mk
        >>> mk.solve(mk.problems.cliff()).rules()
        south if column = 11
        north if row = 3
        otherwise east
        """
        from mdpkit.planning.explaining.rules import rules_of

        return rules_of(self, max_rules)

    def _rules_in_brief(self: Any) -> list[str]:
        """Return the rules under a heading, if they are quickly found and shorter than a table."""
        from mdpkit.planning.explaining.regrets import is_affordable
        from mdpkit.planning.explaining.rules import short_rules

        steps, n = getattr(self, "horizon", 1), len(self.values)
        if (room := min(n * steps, SHOWN) // 2) < 2 or n * steps > _UNASKED_CASES or steps > 200:
            return []
        # Tests are tried on each part of a state, and on the sums and differences of two.
        parts = len(self.mdp.states[0]) if isinstance(self.mdp.states[0], tuple) else 1
        if n * steps * parts**2 > 10 * _UNASKED_CASES:
            return []
        if not is_affordable(self.mdp, 5 * _UNASKED_PAIRS / steps):
            return []
        # Finding the ties reads every transition, which printing must not do for a large model.
        is_light = not isinstance(self.mdp, MDP) or self.mdp.rows.n_transitions <= _UNASKED_PAIRS
        rules = short_rules(self, min(room, 10), is_light)
        return [rules.to_text()] if rules and len(repr(rules).splitlines()) <= room else []
