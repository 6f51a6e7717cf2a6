"""The distributions from which nature chooses, and the plain models that its choices make."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.models.building.quantities import by_pair
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen, gather, make_rows
from mdpkit.planning.bellman.policies import mixed
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.robust.replies import Limits, Reply, drop_zeros, reply, room_for
from mdpkit.runtime.threads import get_threads, parallel_map

#: What nature wants of the values.
WORST, BEST = -1.0, 1.0

#: A discount under which an endless loop's gain outweighs what is collected on the way.
NEARLY_ONE = 1 - 2.0**-20

#: Stands in for an infinite value where outcomes are only compared.
_HUGE = 1e200


def comparable(values: Floats) -> Floats:
    """Return values with no infinities, which rank as these do."""
    return values if np.isfinite(values).all() else values.clip(-_HUGE, _HUGE)


def plain(mdp: MDP, **changes: Any) -> MDP:
    """Return a model with other fields, as an `MDP` that has no intervals."""
    own: Any = {field.name: getattr(mdp, field.name) for field in fields(MDP)}
    own |= {"intervals": None, **changes}
    return MDP(**own)


@dataclass(frozen=True)
class Sets:
    """For each pair, the distributions that are within some limits of a model's.

    The model's own give every outcome a chance. With `weights`, a policy mixes each state's pairs,
    and the problems that are made here have one row for each state.
    """

    mdp: MDP
    limits: Limits
    weights: Floats | None = None

    @classmethod
    def around(cls, mdp: MDP, low: Any, high: Any, budget: float = 1.0) -> "Sets":
        """Return the sets with given intervals, in which at most `budget` is moved."""
        rows, paid = mdp.rows, mdp.outcome_rewards
        if paid is None:
            paid = np.repeat(rows.rewards, np.diff(rows.first_outcome))
        if len(paid) and paid.min() == -np.inf:
            paid = np.where(paid == -np.inf, 0, paid)
        arrays = (frozen(np.broadcast_to(x, paid.shape), float) for x in (paid, low, high))
        return cls(mdp, Limits(*arrays, float(budget)))  # type: ignore[call-arg, arg-type]

    @cached_property
    def counts(self) -> Ints:
        """How many outcomes each pair has."""
        return np.diff(self.mdp.rows.first_outcome)

    @cached_property
    def owners(self) -> Ints:
        """The state that each outcome leaves."""
        return np.repeat(self.mdp.rows.pair_states(), self.counts)

    def by_pair(self, amounts: Any) -> Floats:
        """Return the sum over each pair's outcomes."""
        return np.add.reduceat(np.asarray(amounts, float), self.mdp.rows.first_outcome[:-1])

    def by_row(self, amounts: Floats) -> Floats:
        """Return amounts for the rows of a problem, given those of the pairs."""
        if self.weights is None:
            return amounts
        starts = self.mdp.rows.first_pair[:-1][~self.mdp.is_terminal]
        return np.add.reduceat(self.weights * amounts, starts)

    def by_outcome(self, amounts: Any) -> Any:
        """Return amounts for the outcomes, given those of the rows of a problem."""
        if self.weights is not None:
            amounts = np.repeat(amounts, np.diff(self.mdp.rows.first_pair)[~self.mdp.is_terminal])
        return np.repeat(amounts, self.counts)

    def _reply(
        self, values: Floats, side: float, centres: Floats, choices: Ints, found: Reply
    ) -> Reply:
        arrays = frozen(values, float), frozen(centres, float), frozen(choices, np.int64)
        given = self.limits, self.mdp.discount, side, *arrays
        parallel_map(
            lambda block: reply(block, *given, room_for(self._longest), found),
            self.mdp.rows.blocks(get_threads()),
        )
        return found

    @cached_property
    def _longest(self) -> int:
        return int(self.counts.max(initial=0))

    def reply(self, values: Floats, side: float, centres: Floats | None = None) -> Reply:
        """Return the choice that makes each Q least or greatest; see `replies.reply`."""
        rows, centres = self.mdp.rows, values if centres is None else centres
        found = Reply(np.empty(len(rows.successors)), *np.empty((2, len(rows.rewards))))
        return self._reply(values, side, centres, np.empty(0, np.int64), found)

    def reply_again(self, values: Floats, side: float, choices: Ints, last: Reply | None) -> Reply:
        """Return a reply for a policy's pairs and any that may beat them, in the `last` arrays."""
        if last is None or side == BEST or self.weights is not None:
            return self.reply(values, side)
        return self._reply(values, side, values, choices, last)

    def avoiding(self, outcomes: Flags) -> tuple[Floats, Flags]:
        """Return choices that shun some outcomes and keep all others, and the rows that succeed."""
        marked = replace(self, limits=self.limits._replace(paid=frozen(outcomes, float)))
        found = marked.reply(np.zeros(len(self.mdp.states)), WORST)
        return found.chances, self.by_row(found.rewards) == 0

    def _rows(self, chances: Floats, rewards: Floats) -> Rows:
        rows = self.mdp.rows
        if chances.all():
            return make_rows(*rows[:3], chances, rewards)
        starts, size = np.empty(len(rewards) + 1, np.int64), len(chances)
        successors, kept = np.empty(size, np.uint32), np.empty(size)
        drop_zeros(rows, frozen(chances, float), starts, successors, kept)
        size = starts[-1]
        return make_rows(rows.first_pair, starts, successors[:size], kept[:size], rewards)

    def model(self, chances: Floats) -> MDP:
        """Return the model in which nature has made a choice."""
        mdp, kept = self.mdp, ... if chances.all() else chances > 0
        rows, paid = self._rows(chances, mdp.rows.rewards), mdp.outcome_rewards
        if paid is not None:
            rewards, paid = by_pair(rows, self.limits.paid[kept])
            rewards = np.where(rows.rewards == -np.inf, -np.inf, rewards)
            rows = rows._replace(rewards=frozen(rewards, float))
            paid = paid if paid is None else frozen(mdp.outcome_rewards[kept], float)  # type: ignore[index]
        measures = {name: amounts.taking(kept) for name, amounts in mdp.measures.items()}
        return plain(mdp, rows=rows, outcome_rewards=paid, measures=measures)

    def _followed(self, problem: Problem) -> Problem:
        return problem if self.weights is None else mixed(problem, self.weights)

    def problem(self, chances: Floats) -> Problem:
        """Return what is left to decide once nature has made a choice."""
        return self._followed(Problem.of(self.model(chances)))

    def facing(self, found: Reply, keeps_zeros: bool = False) -> Problem:
        """Return the problem whose backup is the robust one, at the values that were replied to.

        Outcomes that cannot happen do no harm to sweeps of finite values, but mislead the graph.
        """
        mdp, rewards = self.mdp, found.rewards
        if self.has_dead_ends:
            rewards = np.where(mdp.rows.rewards == -np.inf, -np.inf, rewards)
        if keeps_zeros:
            rows = make_rows(*mdp.rows[:3], found.chances, rewards)
        else:
            rows = self._rows(found.chances, rewards)
        return self._followed(Problem(rows, mdp.discount, mdp.final_values, found.errors))

    @cached_property
    def keeps_graph(self) -> bool:
        """Whether every outcome stays possible, whatever nature chooses."""
        chances, limits = self.mdp.rows.probabilities, self.limits
        return bool(((limits.low > 0) | (chances > 2 * limits.budget)).all())

    @cached_property
    def has_dead_ends(self) -> bool:
        """Whether any pair pays −inf."""
        return bool(self.mdp.rows.rewards.min(initial=0) == -np.inf)

    def keeping(self, pairs: Ints, weights: Floats | None = None) -> tuple["Sets", Ints]:
        """Return the sets of some pairs, which are in order, and where their outcomes are here."""
        mdp, rows = self.mdp, self.mdp.rows
        starts, outcomes = gather(rows.first_outcome, pairs)
        own = rows.successors[outcomes], rows.probabilities[outcomes], rows.rewards[pairs]
        paid = mdp.outcome_rewards
        fewer = plain(
            mdp,
            rows=make_rows(np.searchsorted(pairs, rows.first_pair), starts, *own),
            pair_actions=mdp.pair_actions[pairs],
            outcome_rewards=paid if paid is None else frozen(paid[outcomes], float),
            measures={},
        )
        arrays: Any = [frozen(x[outcomes], float) for x in self.limits[:3]]
        weights = self.weights if weights is None else weights
        mixture = None if weights is None or (weights[pairs] == 1).all() else weights[pairs]
        return Sets(fewer, Limits._make([*arrays, self.limits.budget]), mixture), outcomes

    def paying(self, paid: Floats, **changes: Any) -> "Sets":
        """Return the same sets with other rewards, and other fields of the model."""
        rewards, own = by_pair(self.mdp.rows, paid := frozen(paid, float))
        rows = self.mdp.rows._replace(rewards=frozen(rewards, float))
        mdp = plain(self.mdp, rows=rows, outcome_rewards=own, measures={}, **changes)
        return Sets(mdp, self.limits._replace(paid=paid), self.weights)

    def discounted(self, discount: float) -> "Sets":
        """Return the same sets with another discount."""
        return replace(self, mdp=plain(self.mdp, discount=discount))

    def opposed(self) -> "Sets":
        """Return the sets as nature sees them, for whom the agent's loss is a gain."""
        ends = frozen(0.0 - self.mdp.final_values, float)
        return self.paying(
            0.0 - self.limits.paid, final_values=ends, minimize=not self.mdp.minimize
        )

    @property
    def endless(self) -> float:
        """What never ending is worth under the model checkers' rule, and 0 under no such rule."""
        mdp = self.mdp
        return mdp.sign * np.inf if mdp.must_terminate and mdp.discount == 1 else 0.0
