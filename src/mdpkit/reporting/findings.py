"""What the sections of a report draw on, each worked out once."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning import AverageEvaluation, LimitedSolution, LotteryEvaluation, Plan, Solution
from mdpkit.planning.explaining.regrets import is_affordable, regrets_of
from mdpkit.planning.explaining.rules import short_rules
from mdpkit.plot.graphs.drawing import is_legible
from mdpkit.reporting.whereabouts import Whereabouts, whereabouts_of
from mdpkit.reporting.wording import amount, label_texts, percent
from mdpkit.results.rules.listing import Rules
from mdpkit.results.text import Bounded

#: Rules that fit the first screen, the most that are listed at all, and how many simplified ones.
FEW_RULES, _MOST_RULES, _SIMPLE_RULES = 10, 60, 6
MOST_MEASURES = 12
#: Beyond this many states times steps, only a few exact rules are sought: more takes minutes.
_SEARCHED = 200_000
#: Simplified rules are shown only if they lose at most this share of the value.
_BEARABLE = 0.05
#: The most transitions of a model that is not stored whose actions are ranked; and of a larger
#: one, the most states.
_RANKED, _RANKED_STATES = 50_000_000, 500


class RunnersUp(NamedTuple):
    """For each state: the second-best action or −1, what it loses, and whether it is tied."""

    actions: Ints
    losses: Floats
    is_tied: Flags
    error: float
    #: Whether every state was looked at, and not only the commonest.
    is_complete: bool


@dataclass(frozen=True)
class Findings:
    """`asked` is the user's result. `result` has its values: it differs only under limits."""

    asked: Any
    result: Any
    #: The analysis that has `asked` as its base, if the report is of one.
    sensitivity: Any = None

    @property
    def mdp(self) -> Any:
        """The model, or that of the first step."""
        return self.result.mdp

    @cached_property
    def parts(self) -> list["Findings"]:
        """The findings on each policy of a lottery; else nothing."""
        is_lottery = isinstance(self.result, LotteryEvaluation)
        return [Findings(part, part) for part in self.result.parts] if is_lottery else []

    @property
    def sample(self) -> Any:
        """A result that tells the objective."""
        return self.parts[0].result if self.parts else self.result

    @property
    def noun(self) -> str:
        """What the values count."""
        return "cost" if self.mdp.minimize else "reward"

    @property
    def moment(self) -> str:
        """The caption of a picture of the states: for a horizon, it shows one step."""
        return "At the first step." * hasattr(self.sample, "horizon")

    @property
    def is_optimised(self) -> bool:
        """Whether the policy was chosen as the best, and not given."""
        is_logit = hasattr(self.asked, "temperature")
        return is_logit or isinstance(self.asked, Solution | LimitedSolution)

    @cached_property
    def is_tiny(self) -> bool:
        """Whether a graph of the model is the best picture of the policy."""
        is_plain = not (self.parts or hasattr(self.result, "horizon") or self.mdp.layout)
        return is_plain and len(self.mdp.action_labels) > 1 and is_legible(self.mdp, 5, 24)

    @property
    def _is_searchable(self) -> bool:
        return len(self.mdp.states) * getattr(self.result, "horizon", 1) <= _SEARCHED

    @cached_property
    def exact_rules(self) -> Rules | None:
        """The policy as rules, unless those are many."""
        with suppress(ModelError):
            most = _MOST_RULES if self._is_searchable else FEW_RULES
            return short_rules(self.result, most, use_ties=self._is_searchable)
        return None

    @cached_property
    def simple_rules(self) -> Rules | None:
        """A few rules that lose little, if any are found."""
        steps = getattr(self.result, "horizon", 1)
        if not (self._is_searchable and is_affordable(self.mdp, 2e7 / steps)):
            return None
        with suppress(ModelError):
            rules, start = self.result.rules(_SIMPLE_RULES), self.result.start_value
            sizes = np.abs(self.result.values)
            loss, size = (rules.start_loss, abs(start)) if start else (rules.loss, np.median(sizes))
            return rules if loss <= _BEARABLE * size < np.inf else None
        return None

    @cached_property
    def whereabouts(self) -> Whereabouts | None:
        """Where the process spends its time."""
        return None if self.parts else whereabouts_of(self.result)

    @cached_property
    def shares(self) -> Floats:
        """Each state's share of the time, or zeros."""
        found = self.whereabouts
        return found.shares.values if found else np.zeros(len(self.mdp.states))

    def commonest(self, count: int) -> Ints:
        """Return the acting states where the most time is spent, the commonest first."""
        acting = np.flatnonzero(~self.mdp.is_terminal)
        return acting[np.argsort(-self.shares[acting], kind="stable")[:count]]

    @cached_property
    def is_ranked(self) -> bool:
        """Whether the result's objective ranks each state's actions by their Q."""
        result = self.result
        if self.parts or self.asked is not result:
            return False
        if hasattr(result, "horizon"):
            return isinstance(result, Plan) and not hasattr(result, "doubt")
        return result._stages()[0].solution is not None

    @cached_property
    def runners_up(self) -> RunnersUp | None:
        """Each state's second-best action, if that has a meaning."""
        if not self.is_ranked:
            return None
        mdp, result, n, some = self.mdp, self.result, len(self.mdp.states), None
        if not isinstance(mdp, MDP) and not is_affordable(mdp, _RANKED):
            work = max(mdp.estimated_transitions(), len(mdp.pair_actions)) / n
            some = np.sort(self.commonest(int(min(_RANKED / work, _RANKED_STATES))))
        menu = regrets_of(result, some)
        menu = menu.taking(menu.actions != self.mdp.pair_actions[result.policy.choices[menu.cases]])
        actions, losses, is_tied = np.full(n, -1), np.full(n, np.inf), np.zeros(n, bool)
        np.minimum.at(losses, menu.cases, menu.regrets)
        cases, codes, _, is_best = menu.taking(
            np.flatnonzero(menu.regrets == losses[menu.cases])[::-1]
        )
        actions[cases], is_tied[cases] = codes, is_best
        is_average = isinstance(result, AverageEvaluation)
        error = result.error_bound + (result.bias_error_bound if is_average else 0)
        return RunnersUp(actions, losses, is_tied, 2 * error, some is None)

    def action_texts(self, states: Ints) -> list[str]:
        """Return what the policy does in some states; for a horizon, at the first step."""
        mdp, policy = self.mdp, self.result.policy
        choices, labels = policy.choices[states], mdp.action_labels
        texts = label_texts(labels, mdp.pair_actions[choices[choices >= 0]])[::-1]
        texts = [texts.pop() if pair >= 0 else "(the end)" for pair in choices.tolist()]
        for k in () if policy.is_deterministic else np.flatnonzero(choices >= 0).tolist():
            if len(mixture := policy.probabilities(mdp.states[int(states[k])])) > 1:
                likeliest = sorted(mixture, key=mixture.get, reverse=True)[:4]
                names = label_texts(labels, [*map(labels.index, likeliest)])
                shares = (
                    f"{x} {percent(mixture[a])}" for x, a in zip(names, likeliest, strict=True)
                )
                texts[k] = ", ".join(shares) + ", …" * (len(mixture) > 4)
        for k in np.flatnonzero(mdp.is_dead_end[states]).tolist() if isinstance(mdp, MDP) else ():
            texts[k] = "(a dead end)"
        return texts

    def choice_columns(self, states: Ints) -> dict[str, list[str]]:
        """Return the columns on some states' actions."""
        if self.parts:
            return {f"policy {k}": x.action_texts(states) for k, x in enumerate(self.parts, 1)}
        first = "first " * hasattr(self.result, "horizon")
        columns = {f"{first}action": self.action_texts(states)}
        if (found := self.runners_up) and (found.actions >= 0).any():
            codes, losses, is_tied = (column[states] for column in found[:3])
            names = label_texts(self.mdp.action_labels, codes.clip(0))
            columns["second best"] = [
                x * (k >= 0) for x, k in zip(names, codes.tolist(), strict=True)
            ]
            columns["it loses"] = [
                "" if code < 0 else "0" if tied else amount(loss, found.error, 4)
                for code, loss, tied in zip(codes.tolist(), losses, is_tied, strict=True)
            ]
        return columns

    def time_column(self, states: Ints) -> dict[str, list[str]]:
        """Return the column with some states' shares of the time, if those are known."""
        if self.whereabouts is None:
            return {}
        return {
            "time spent": [*map(percent, *(x[states].tolist() for x in self.whereabouts.shares))]
        }

    @cached_property
    def numbers(self) -> dict[str, Bounded]:
        """The result's columns of numbers for every state, by heading."""
        result = self.result
        found = {next(iter(result.columns(range(1)))): Bounded(result.values, result.errors)}
        if isinstance(result, AverageEvaluation):
            found["bias"] = Bounded(result.biases, result.bias_errors)
        for name, limits in getattr(result, "_interval_columns", dict)().items():
            found[name] = Bounded(limits, 1e-4 * np.abs(np.nan_to_num(limits)))
        # The space keeps a measure's heading apart from any other.
        measures = list(result._shown_measures().items())[:MOST_MEASURES]
        return found | {f"{name} ": column for name, column in measures}
