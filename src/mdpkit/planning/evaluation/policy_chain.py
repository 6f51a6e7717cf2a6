"""The Markov chain that a policy makes of a model, copied in a good order for solving it."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.sweeps import prefetch_chosen, settled_q
from mdpkit.planning.evaluation.ordering import Layout, ordered, peeled
from mdpkit.planning.evaluation.policy_copy import PolicyCopy
from mdpkit.planning.tuning import DISORDER, DRIFT, LARGE_CORE


@kernel
def substitute(rows: Rows, discount: float, values: Floats, choices: Ints, order: Ints) -> None:
    """Give each state in turn its value under the policy, from the values of its successors."""
    for place in range(len(order)):
        if place + 24 < len(order):
            prefetch_chosen(rows, choices, order, place, 1)
        state = order[place]
        if choices[state] >= 0:
            values[state] = settled_q(rows, state, choices[state], discount, values)


class Chain(PolicyCopy):
    """A policy's chain in a good order, which follows changes of the policy and of its rewards.

    Attributes
    ----------
    core : ndarray
        The states on or below a cycle, which no transition leaves; or all, if most are such. They
        are ordered as `layout` says.
    rows : Rows
        A row for each state of the core, renumbered. A terminal state's is empty.
    rest : ndarray
        The other states. Each depends only on itself, on earlier ones and on the core.
    drift : int
        How many actions have changed since the states were ordered.
    """

    _may_split = True

    def __init__(self) -> None:
        super().__init__()
        self.core = self.rest = self._choices = self._members = np.empty(0, np.int64)
        self.drift, self._rewards, self.layout = 0, np.empty(0), Layout(self.core)

    def _arrange(self, model: Rows, choices: Ints, values: Floats) -> None:
        self._members, self.rest = peeled(model, choices)
        if len(self._members) >= LARGE_CORE * len(choices):
            self._members, self.rest = np.arange(len(choices)), self.rest[:0]
        self.core = self._members
        if len(self._members):
            found = ordered(model, choices, self._members, values, self._may_split)
            self.core, self.layout = found
            self.hold(model, choices, self._members, self.core)
        if not len(self.rest):
            self._probes = self.order()[:: len(self.core) // 500 + 1]
            self._falls = np.diff(values[self._probes]) < 0

    def _is_in_order(self, values: Floats) -> bool:
        """Whether a sample of the states stand by value as they did when they were ordered."""
        return bool(np.mean((np.diff(values[self._probes]) < 0) != self._falls) <= DISORDER)

    def follow(self, model: Rows, choices: Ints, values: Floats, pairs: Ints) -> bool:
        """Become the chain of a policy; return whether the order is as it was.

        `choices` are its rows in `model`, and `pairs` their numbers in the whole model.
        """
        if kept := len(self.core) > 0 and len(self._choices) > 0:
            changed, is_whole = pairs != self._choices, not len(self.rest)
            self.drift += int(np.count_nonzero(changed))
            if model.rewards is not self._rewards:
                changed[self.core] = True
            kept = self.drift <= DRIFT * len(self.core) or (is_whole and self._is_in_order(values))
            fits = kept and self.rewrite(model, choices, np.flatnonzero(changed))
            if (kept := kept and (fits or is_whole)) and not fits:
                self.hold(model, choices, self._members, self.core)
        if not kept:
            self.drift = 0
            self._arrange(model, choices, values)
        self._choices, self._rewards = pairs.copy(), model.rewards
        return kept

    def stop_splitting(self) -> None:
        """From the next policy on, order the states in one run."""
        self._may_split, self._choices = False, self._choices[:0]

    def order(self) -> Ints:
        """Return all states, with successors first as far as may be."""
        core = np.empty_like(self.core)
        core[self.layout.places[: len(core)]] = self.core
        return np.append(core[::-1], self.rest)
