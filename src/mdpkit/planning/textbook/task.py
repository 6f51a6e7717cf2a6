"""What a textbook method works on, and the way from its iterates back to the user's model."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mdpkit.models.kinds import check_stored
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.problem import EXACT_STATES, Answer, Goal, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import EPSILON, Sweeper
from mdpkit.planning.bounds.certificate import ROUND_UP, constant_bound
from mdpkit.planning.engine import certify, optimise
from mdpkit.planning.graphs.proper_policies import can_stop, keep_stopping
from mdpkit.planning.objectives.total.reduction import Reduction, optimise_total
from mdpkit.planning.solutions import Evaluation
from mdpkit.planning.solve import initial_values, under_policy
from mdpkit.planning.textbook.soft import softened
from mdpkit.planning.textbook.steps import greedy

R = TypeVar("R", bound=Evaluation)


class Task:
    """A model to optimise, perhaps over ε-soft policies, or one of its policies to evaluate.

    Without a discount, answers are certified in the model's `Reduction`, and methods run there too.
    The exception is plain `sweeping` wherever that is sure to converge on the model as it stands:
    its values are then those that a reader of the book computes.

    Attributes
    ----------
    problem : Problem
        What the method runs on.
    first_values : ndarray
        The `initial` values, for that problem.
    """

    def __init__(
        self,
        mdp: MDP,
        initial: Any = None,
        *,
        policy: Policy | None = None,
        epsilon: float = 0.0,
        sweeping: bool = False,
    ) -> None:
        check_stored(mdp)
        self.mdp, self.policy, self.epsilon = mdp, policy, epsilon
        if self.policy is not None:
            self.original = under_policy(self.policy)
        else:
            self.original = softened(mdp, epsilon) if epsilon else Problem.of(mdp)
        self.problem = self._core = self.original
        self.first_values = initial_values(mdp, initial)
        self._reduction = None
        if mdp.discount == 1:
            with np.errstate(all="ignore"):
                self._reduction = Reduction.of(mdp, problem=self.original)
            self._core = self._reduction.problem
            changed = self._core.rows is not self.original.rows
            if not (sweeping and changed and self._sweeps_converge(self._reduction.known)):
                self.problem = self._core
                self.first_values = self._reduction.project(self.first_values)

    def _sweeps_converge(self, known: Floats) -> bool:
        """From 0 they do for a policy, and if all rewards have one sign (Puterman, chapter 7)."""
        mdp = self.mdp
        if mdp.must_terminate or np.isinf(known).any() or self.first_values[~mdp.is_terminal].any():
            return False
        pay = np.append(self.original.rows.rewards, mdp.final_values)
        return self.policy is not None or bool(pay.min() >= 0 or pay.max() <= 0)

    @cached_property
    def _proper(self) -> Ints:
        """A policy of the core that finishes."""
        if self._reduction is None:
            return first_pairs(self._core)
        with np.errstate(all="ignore"):
            return self._reduction.first_guess()[1]

    def first_policy(self, values: Floats, given: Policy | None = None) -> Ints:
        """Return the given policy, else the greedy one, changed wherever it would not finish."""
        policy = greedy(Sweeper(self._core), values)
        if given is not None:
            taken = np.flatnonzero(given.weights)
            if self._reduction is not None:
                taken = np.flatnonzero(np.isin(self._reduction.quotient.origins, taken))
            policy[self._core.rows.pair_states()[taken]] = taken
        keep_stopping(self._core, policy, self._proper.copy())
        return policy

    def _in_core(self, values: Floats, policy: Ints) -> tuple[Floats, Ints]:
        if self._reduction is None or self.problem is self._core:
            return values, policy.copy()
        values = self._reduction.project(values)
        return values, greedy(Sweeper(self._core), values)

    def answer(
        self, values: Floats, policy: Ints, *, final: bool, certified: bool = True
    ) -> Answer:
        """Return an iterate in the model's own states and pairs. A `final` policy finishes."""
        core_values, policy = self._in_core(values, policy)
        if final:
            keep_stopping(self._core, policy, self._proper.copy())
        errors = self._errors(core_values, policy) if certified else np.full(len(policy), np.inf)
        answer = Answer(core_values, policy, errors, 0)
        if self._reduction is None:
            return answer
        answer = self._reduction.lift(answer)
        if self.problem is self._core:
            return answer
        errors = (answer.errors + np.abs(values - answer.values)) * ROUND_UP
        return answer._replace(values=values, errors=errors)

    def _errors(self, values: Floats, policy: Ints) -> Floats:
        if len(values) > EXACT_STATES and self._core.discount < 1:
            # A tight bound costs as much as a solve, so it is kept for when rounding is the limit.
            bound = constant_bound(self._core, values, policy)
            if bound * (1 - self._core.discount) > 1e3 * EPSILON * np.abs(values).max():
                return np.where(policy < 0, 0, bound)
        return certify(self._core, values, policy)

    def tightened(self, answer: Answer) -> Answer:
        """Without a discount, also bound an answer by its distance from V* and from V^π.

        Residuals say too little where some policy can dawdle for very long at no cost.
        """
        if self._reduction is None:
            return answer
        followed = under_policy(self.result(Evaluation, answer).policy)
        distances = [
            np.abs(answer.values - truth.values) + truth.errors
            for problem in (self.original, followed)
            for truth in [optimise_total(self.mdp, problem, Goal())]
        ]
        return answer._replace(errors=np.fmin(answer.errors, np.maximum(*distances) * ROUND_UP))

    def result(self, kind: type[R], answer: Answer, **more: Any) -> R:
        """Return an `answer` as the user sees it."""
        policy = self.policy
        if self.epsilon:
            policy = Policy.from_choices(self.mdp, answer.choices).softened(self.epsilon)
        return kind.of(self.mdp, answer, policy, **more)

    @cached_property
    def _optimal_pairs(self) -> Flags:
        """The pairs of the core that cannot be told from the best at its optimum."""
        core = self._core
        values, _, errors, _ = optimise(core, Goal(), None, self._proper)
        deltas, etas = residuals(core, values)
        # This is γ·Σ p·error(t) + error(s): how far the errors can move each residual.
        doubts = residuals(core.paying(2 * errors[core.rows.pair_states()]), errors)[0]
        return deltas + etas + doubts >= 0

    def is_optimal(self, values: Floats, policy: Ints) -> bool:
        """Whether an iterate's policy is optimal in every state."""
        policy = self._in_core(values, policy)[1]
        if not self._optimal_pairs[policy[policy >= 0]].all():
            return False
        return self._core.discount < 1 or bool(can_stop(self._core.rows, policy).all())


def first_pairs(problem: Problem) -> Ints:
    """Return the policy that takes each state's first action."""
    starts = problem.rows.first_pair
    return np.where(starts[:-1] < starts[1:], starts[:-1], -1)
