"""What planning returns: frozen values, policies and bounds that know their model's labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mdpkit.models import display
from mdpkit.models.blending import counting
from mdpkit.models.held import held_chain
from mdpkit.models.mdp import MDP
from mdpkit.models.neighbourhood import neighbourhood
from mdpkit.models.policies.policy import Policy
from mdpkit.models.posterior import Stack
from mdpkit.models.product_labels import ProductLabels, by_variable, columns_of
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.variables import field_columns
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.explaining.explained import Explained
from mdpkit.planning.explaining.stages import Stage
from mdpkit.planning.goal import Goal, Route
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem, is_timed_discount
from mdpkit.planning.objectives.sums import best_sum, policy_sum
from mdpkit.planning.sampling_error import Estimating, rough
from mdpkit.results.data import by_state, chosen_actions, keys, policy_entries
from mdpkit.results.digits import number_text, number_texts
from mdpkit.results.notes import accuracy_text, dead_ends_of, discount_text, notes_on_reading
from mdpkit.results.text import SHOWN, Bounded, label_text
from mdpkit.runtime.rounding import EPSILON

if TYPE_CHECKING:
    import pandas


#: From this many transitions on, a question about one state reads only that state's rows.
_LARGE = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Estimating, Explained):
    """The value of a policy in each state, with a true error bound.

    Attributes
    ----------
    mdp : MDP
    values : ndarray
        In the order of ``mdp.states``. They are costs if the model minimises.
    policy : Policy
    iterations : int
    route : Route
        The methods that found it, and their work.
    """

    mdp: MDP
    values: Floats
    policy: Policy
    _errors: Floats
    iterations: int
    route: Route
    #: Whether each error is known to be small at its state's own scale.
    _is_accurate: bool

    #: Whether the values are sums of the model's rewards.
    _sums_rewards: ClassVar[bool] = True

    @classmethod
    def of(
        cls, mdp: Any, answer: Answer, goal: Goal, policy: Policy | None = None, **more: Any
    ) -> Self:
        """Turn an answer in the model's states and pairs into a result with the user's signs."""
        is_cost = mdp.minimize and cls._sums_rewards
        values = frozen(0.0 - answer.values if is_cost else answer.values, float)
        policy = Policy.from_choices(mdp, answer.choices) if policy is None else policy
        work = goal.iterations, goal.route(), answer.is_met and not goal.tol
        return cls(mdp, values, policy, frozen(answer.errors, float), *work, **more)

    @property
    def errors(self) -> Floats:
        """A bound on each value's error, rounding included."""
        return self._errors

    @cached_property
    def error_bound(self) -> float:
        """A bound on the error of every value, and on how far the policy falls short of it."""
        return float(self.errors[self.errors.argmax()])

    @property
    def start_value(self) -> float | None:
        """The expected value at the start, or None if the model has no start."""
        if (start := self.mdp.start) is None:
            return None
        with np.errstate(invalid="ignore"):
            return float(start[start > 0] @ self.values[start > 0])

    @property
    def terminal_states(self) -> list[Any]:
        """The states where the process ends."""
        return self.mdp.terminal_states

    @by_variable
    def value(self, state: Hashable) -> float:
        """Return the value of a state."""
        return float(self.values[self.mdp.states.index(state)])

    @by_variable
    def action(self, state: Hashable) -> Any:
        """Return the policy's (most likely) action in a state, or None in a terminal one."""
        return self.policy.action(state)

    @by_variable
    def q(self, state: Hashable) -> dict[Any, float]:
        """Return Q(s, a) = r(s, a) + γ Σ p(t | s, a) v(t) for each action of a state."""
        near, pairs = self._around(state)
        return {near.mdp.action_of(k): float(near.q_values[k]) for k in pairs}

    def _stages(self) -> list[Stage]:
        return [Stage(self.policy)]

    def _counting(self, name: str) -> Policy:
        """Return the policy in the model whose reward is a measure."""
        policy = held_chain(self.policy)
        return Policy.of(counting(policy.mdp, name), policy)

    def _count(self, name: str) -> Bounded:
        values, _, errors, _ = policy_sum(self._counting(name), Goal())
        return Bounded(values, errors)

    def _shown_measures(self) -> dict[str, Bounded]:
        return super()._shown_measures() if self._sums_rewards else {}

    def _is_estimate(self) -> bool:
        return self._sums_rewards and super()._is_estimate()

    def _followed_in(self, stack: Stack) -> Floats:
        guess = stack.guess(self.values)
        return self.mdp.sign * policy_sum(stack.policy(self.policy), rough(), guess).values

    def _around(self, state: Hashable) -> tuple[Self, range]:
        """Return a result that covers a state's pairs, and their rows in it.

        For a large model it holds only that state and its successors, so nothing is kept per pair.
        """
        mdp = self.mdp
        if isinstance(mdp, MDP) and (len(mdp.rows.successors) < _LARGE or mdp.timing):
            return self, mdp.pairs(state)
        small, places = neighbourhood(mdp, mdp.states.index(state))
        choices, pairs = np.full(len(places), -1), list(mdp.pairs(state))
        if pairs and self.policy.is_deterministic:
            choices[0] = pairs.index(self.policy.choices[places[0]])
        policy = Policy.from_choices(small, choices)
        return replace(self, mdp=small, policy=policy, **self._at(places)), range(len(pairs))

    def _at(self, places: Ints) -> dict[str, Any]:
        """Return the fields that have an entry for each state, for some states only."""
        return {"values": self.values[places], "_errors": self.errors[places]}

    def _ahead(self, values: Floats, discount: float | None = None) -> Floats:
        """γ Σ p(t | s, a) values(t) for each pair. An infinite value counts at any discount."""
        rows, timing = self.mdp.rows, self.mdp.timing
        with np.errstate(invalid="ignore"):
            terms = rows.probabilities * values[rows.successors]
            if timing and discount is None:
                later, discount = timing.discounting(self.mdp.discount).later.astype(float), 1
                terms = np.where(np.isinf(terms), terms, later * terms)
            sums = np.add.reduceat(terms, rows.first_outcome[:-1])
            return np.where(
                np.isinf(sums), sums, sums * (self.mdp.discount if discount is None else discount)
            )

    @cached_property
    def q_values(self) -> Floats:
        """Q for every pair, in the order of the model's rows."""
        rows = discounted_problem(self.mdp).rows if self.mdp.timing else self.mdp.rows
        return frozen(self.mdp.sign * rows.rewards + self._ahead(self.values), float)

    def _actions(self, states: range) -> list[Any]:
        if not self.policy.is_deterministic:
            return [self.policy.get(self.mdp.states[index]) for index in states]
        return chosen_actions(self.mdp, self.policy.choices[: len(states)])

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per state: its label, value, action and any measures.

        A factored model's states and actions have a column for each variable. Named tuples add one
        for each field.
        """
        measures = {k: x.values for k, x in self._shown_measures().items()}
        return self._frame().assign(**self._interval_columns(), **measures)

    def _frame(self) -> "pandas.DataFrame":
        import pandas

        mdp, choices, n = self.mdp, self.policy.choices, len(self.values)
        columns = columns_of(mdp.states, np.arange(n)) | {"value": self.values}
        codes, labels = np.full(n, -1), mdp.action_labels
        codes[choices >= 0] = mdp.pair_actions[choices[choices >= 0]]
        if isinstance(labels, ProductLabels) and self.policy.is_deterministic:
            return pandas.DataFrame(columns | labels.columns(codes))
        actions = self._actions(range(n))
        columns["action"] = pandas.Series(actions, dtype=object if None in actions else None)
        columns |= field_columns(mdp.states, np.arange(n), mdp.measures)
        if self.policy.is_deterministic:
            columns |= field_columns(labels, codes, [*columns, *mdp.measures])
        return pandas.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, with states as text. ``--json`` prints this."""
        mdp, names = self.mdp, keys(self.mdp.states)
        return (
            {
                "values": by_state(names, self.values),
                "policy": by_state(names, policy_entries(self.policy)),
                "start_value": self.start_value,
                "error_bound": self.error_bound,
                "minimize": mdp.minimize,
                "terminal_states": mdp.terminal_states,
                "discount": mdp.discount,
                "time_limit": mdp.time_limit,
            }
            | self._measure_data()
            | self._interval_data()
        )

    def _shown(self, states: range) -> Bounded:
        return Bounded(self.values[: len(states)], self.errors[: len(states)])

    def _subject(self) -> str:
        return "Values of the policy"

    def headline(self) -> str:
        mdp = self.mdp
        objective = discount_text(mdp) + " per unit of time" * is_timed_discount(mdp)
        return (
            f"{self._subject()} for {len(mdp.states):,} state{'s' * (len(mdp.states) > 1)}, "
            f"{objective} {accuracy_text(mdp, self.error_bound)}"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        def text(entry: Any, pair: int) -> str:
            if isinstance(entry, dict):
                return ", ".join(f"{action} {weight:.3g}" for action, weight in entry.items())
            return label_text(self.mdp.action_labels, entry) if pair >= 0 else "(terminal)"

        actions = list(map(text, self._actions(states), self.policy.choices))
        return {"cost" if self.mdp.minimize else "value": self._shown(states), "action": actions}

    def _start_note(self, words: str = "At the start") -> list[str]:
        if (start := self.mdp.start) is None or self.start_value is None:
            return []
        error = float(start[start > 0] @ self.errors[start > 0])
        return [f"{words}: {number_text(self.start_value, error)}"]

    def notes(self) -> list[str]:
        mdp = self.mdp
        notes = (
            self._start_note()
            + self._measure_notes()
            + notes_on_reading(mdp)
            + self._interval_notes()
        )
        if (
            self._sums_rewards
            and mdp.discount == 1
            and np.isinf(self.values).any()
            and not len(dead_ends_of(mdp))
        ):
            notes.append(
                "A value is infinite where the target may be missed."
                if mdp.must_terminate
                else "A total is infinite where the process may go on for ever. Use the average "
                "reward (--average, solve_average), a horizon, or a discount below 1."
            )
        if mdp.time_limit is not None:
            notes.append(
                f"This is for unlimited time. The environment stops after {mdp.time_limit} steps: "
                "use solve_horizon (--horizon) for that limit."
            )
        return notes


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Evaluation):
    """Optimal values and a policy that earns them, both within `error_bound`.

    It has the attributes of an `Evaluation`.
    """

    def _best_in(self, stack: Stack) -> Floats:
        return self.mdp.sign * best_sum(stack.mdp, rough(), stack.guess(self.values)).values

    @cached_property
    def optimal_pairs(self) -> Flags:
        """For every row of the model, whether it cannot be told from the best in its state."""
        mdp, finite = self.mdp, np.isfinite(self.values)
        values = np.where(finite, mdp.sign * self.values, 0)
        deltas, doubts = residuals(discounted_problem(mdp), np.append(values, 0))
        doubts += self._ahead(self.errors) * (1 + 1e-9) + 2 * EPSILON * np.abs(deltas)
        if not finite.all():
            ahead = self._ahead(np.where(finite, 0, mdp.sign * self.values))
            deltas = np.where(np.isnan(ahead), -np.inf, deltas + ahead)
            doubts[ahead != 0] = 0
        counts, starts = np.diff(mdp.rows.first_pair), mdp.rows.first_pair[:-1]
        if not len(deltas):
            return np.zeros(0, bool)
        surely = np.maximum.reduceat(deltas - doubts, starts[counts > 0])
        optimal = deltas + doubts >= np.repeat(surely, counts[counts > 0])
        optimal[self.policy.choices[counts > 0]] = True
        return frozen(optimal, bool)

    @by_variable
    def optimal_actions(self, state: Hashable) -> list[Any]:
        """Return every action that cannot be told from the best at the accuracy reached."""
        near, pairs = self._around(state)
        return [near.mdp.action_of(k) for k in pairs if near.optimal_pairs[k]]

    @property
    def _is_optimal(self) -> bool:
        """Whether the bounds are small enough, at every state, for the policy to be called so."""
        return self._is_accurate or are_within(self.errors, self.values, Goal())

    @property
    def _has_true_ties(self) -> bool:  # type: ignore[override]
        return self._is_optimal

    def _stages(self) -> list[Stage]:
        return [Stage(self.policy, self if self.policy.is_deterministic else None)]

    def _worths(self) -> Floats:
        """Return a number for each pair by which a state's actions rank, the largest first."""
        return self.mdp.sign * self.q_values

    def _later(self) -> tuple[Floats, float]:
        """Return what each next state adds to those numbers, and the discount on that."""
        return self.mdp.sign * self.values, self.mdp.discount

    def _earned(self, policies: Sequence[Policy]) -> Bounded:
        """Return another policy's values under the same objective, times the model's sign."""
        values, _, errors, _ = policy_sum(policies[0], Goal())
        return Bounded(values, errors)

    def to_text(self, limit: int | None = SHOWN) -> str:
        """Return the result as text. If that leaves states out, short rules follow."""
        is_cut = limit is not None and len(self.values) > limit
        return "\n".join([super().to_text(limit), *(self._rules_in_brief() if is_cut else ())])

    def _subject(self) -> str:
        return "Optimal policy" if self._is_optimal else "Best policy found"

    def _repr_html_(self) -> str:
        mdp, layout = self.mdp, self.mdp.layout
        if layout is None or not display.fits_map(mdp) or len(self.columns(range(1))) > 2:
            return super()._repr_html_()
        numbers = number_texts(*(x.tolist() for x in self._shown(range(len(self.values)))))

        def lines(index: int) -> list[str]:
            return [numbers[index], display.arrows(layout, self.optimal_actions(mdp.states[index]))]

        return display.html_map(self.headline(), layout, lines, self.notes())

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        def text(index: int) -> str:
            state = self.mdp.states[index]
            if not (best := self.optimal_actions(state)):
                return "(terminal)"
            if self.mdp.discount == 1:
                # Not every mixture of tied actions finishes, so the policy's own comes first.
                best.sort(key=lambda action: action != self.action(state))
            names = (label_text(self.mdp.action_labels, action) for action in best[:8])
            return ", ".join(names) + f" and {len(best) - 8} more" * (len(best) > 8)

        name, values = next(iter(super().columns(states).items()))
        return {name: values, "best actions": [text(index) for index in states]}
