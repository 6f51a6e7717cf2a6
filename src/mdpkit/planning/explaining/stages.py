"""A result's decisions as the cases that rules must settle, and the way back to policies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Ints, offsets
from mdpkit.planning.bellman.kinds import first_pairs
from mdpkit.planning.explaining.regrets import regrets_of
from mdpkit.results.digits import value_text
from mdpkit.results.rules.covering import Cases
from mdpkit.results.rules.features import features_of
from mdpkit.results.rules.verdicts import Menu, action_text, verdicts_of


class Stage(NamedTuple):
    """The policy of one step, and the solution that ranks the other actions there, if any."""

    policy: Policy
    solution: Any = None


def _own_menu(policy: Policy, codes: dict[Any, int]) -> Menu:
    """Return the policy's own action in each state. A mixture counts as one more action."""
    mdp, states = policy.mdp, np.flatnonzero(~policy.mdp.is_terminal)
    known = np.array([codes[label] for label in mdp.action_labels], int)
    actions, labels = known[mdp.pair_actions[policy.choices[states]]], mdp.action_labels
    if not policy.is_deterministic:
        is_mixed = (
            policy.weights[policy.choices[states]] < 1 if isinstance(mdp, MDP) else states >= 0
        )
        for k in np.flatnonzero(is_mixed).tolist():
            if len(mixture := policy.probabilities(mdp.states[int(states[k])])) > 1:
                shares = (
                    f"{action_text(labels, labels.index(a))} {p:.2%}" for a, p in mixture.items()
                )
                actions[k] = codes.setdefault(f"at random ({', '.join(shares)})", len(codes))
    return Menu(states, actions, np.zeros(len(states)), np.ones(len(states), bool))


@dataclass(frozen=True, eq=False)
class Decisions:
    """A case for each step and state that has a choice to make."""

    stages: Sequence[Stage]
    labels: Labels
    steps: Ints
    states: Ints
    menu: Menu
    #: For each entry of the menu, whether the policy takes it.
    is_own: Flags
    #: The state and the action, wherever there is only one.
    forced: Ints

    @staticmethod
    def of(stages: Sequence[Stage]) -> "Decisions":
        """Gather the decisions of a policy, or of one for each step."""
        first = stages[0].policy.mdp.action_labels
        every = {id(x.policy.mdp.action_labels): x.policy.mdp.action_labels for x in stages}
        listed = dict.fromkeys(label for labels in every.values() for label in labels)
        codes, count = {label: code for code, label in enumerate(listed)}, 0
        parts: list[Any] = []
        for step, (policy, solution) in enumerate(stages):
            mdp, own = policy.mdp, _own_menu(policy, codes)
            menu = own if solution is None else regrets_of(solution)
            choices = np.diff(first_pairs(mdp)) * ~mdp.is_terminal
            if solution is not None:
                known = np.array([codes[label] for label in mdp.action_labels], int)
                menu = menu._replace(actions=known[menu.actions])
                choices = np.bincount(menu.cases, minlength=len(choices))
            is_own = menu.actions == own.actions[own.cases.searchsorted(menu.cases)]
            kept, states = choices[menu.cases] > 1, np.flatnonzero(choices > 1)
            forced = np.column_stack([menu.cases[~kept], menu.actions[~kept]])
            menu = menu._replace(cases=count + offsets(choices > 1)[menu.cases]).taking(kept)
            parts.append((np.full(len(states), step), states, is_own[kept], forced, *menu))
            count += len(states)
        steps, states, is_own, forced, *columns = map(np.concatenate, zip(*parts, strict=True))
        labels = first if len(codes) == len(first) else Labels(codes, "action", first.fields)
        return Decisions(stages, labels, steps, states, Menu(*columns), is_own, forced)

    def cases(self, entries: Any, is_best: Flags) -> Cases:
        """Return the task of finding rules among some entries of the menu."""
        features = features_of(mdp := self.stages[0].policy.mdp, self.states, self.steps)
        menu = self.menu._replace(is_best=is_best).taking(entries)
        # On a grid a numbered action is a direction, and no amount to work out.
        verdicts = verdicts_of(self.labels, () if mdp.layout else features, menu)
        return Cases(len(self.states), features, menu, verdicts)

    def policies(self, actions: Ints) -> list[Policy]:
        """Return each step's policy, given the action of each case."""
        policies, changed = [], actions != self.menu.actions[self.is_own]
        edges = self.steps.searchsorted(np.arange(len(self.stages) + 1))
        for (policy, _), start, stop in zip(self.stages, edges, edges[1:], strict=False):
            if len(cases := start + np.flatnonzero(changed[start:stop])):
                mdp, choices = policy.mdp, policy.choices.copy()
                known = np.zeros(len(self.labels), int)
                known[[self.labels.index(x) for x in mdp.action_labels]] = range(
                    len(mdp.action_labels)
                )
                choices[self.states[cases]] = _pairs(mdp, self.states[cases], known[actions[cases]])
                policy = Policy.from_choices(mdp, choices)
            policies.append(policy)
        return policies

    def on_forced_states(self) -> str:
        """Return a sentence on the states that have only one action, which the rules leave out."""
        if not len(self.states):
            return "No state has a choice of actions."
        if not len(self.forced):
            return ""
        states, used = (np.unique(column) for column in self.forced.T)
        does = f": {action_text(self.labels, used[0])}" * (len(used) == 1)
        if len(states) > 3 or len(self.forced) < len(states) * len(self.stages):
            return f"Where there is only one action, take it{does}."
        names = map(value_text, self.stages[0].policy.mdp.states.take(states))
        return (
            f"There is only one action in state{'s' * (len(states) > 1)} {', '.join(names)}{does}."
        )


def _pairs(mdp: Any, states: Ints, actions: Ints) -> Ints:
    """Return the pair of an available action in each of some states, which are in order."""
    if not isinstance(mdp, MDP):
        return states * len(mdp.action_labels) + actions
    wanted = np.full(len(mdp.states), -1)
    wanted[states] = actions
    return np.flatnonzero(mdp.pair_actions == wanted[mdp.rows.pair_states()])
