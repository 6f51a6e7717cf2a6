"""What a textbook method works on, and the way from its iterates back to the user's model."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mdpkit.models.kinds import check_stored, refuse_query
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.models.timing import refuse_timing
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.under_policy import under_policy
from mdpkit.planning.bounds.certificate import constant_bound
from mdpkit.planning.bounds.scales import judged, least_scale
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import RELATIVE_TOLERANCE, Goal
from mdpkit.planning.graphs.proper_policies import can_stop, keep_stopping
from mdpkit.planning.methods.given_values import certify
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.sums import optimise_sum
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.planning.solutions import Evaluation
from mdpkit.planning.textbook.soft import softened
from mdpkit.planning.textbook.steps import greedy
from mdpkit.planning.tuning import EXACT_STATES, NARROW
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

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
        refuse_timing(mdp, "A textbook method")
        refuse_query(mdp, "A textbook method")
        self.mdp, self.policy, self.epsilon = mdp, policy, epsilon
        if self.policy is not None:
            self.original = under_policy(self.policy)
        else:
            self.original = softened(mdp, epsilon) if epsilon else Problem.of(mdp)
        self._safe = WithoutDeadEnds(self.original)
        self.problem = self._core = self.original = self._safe.problem
        acting = self.original.first_pairs() >= 0
        self.first_values = np.where(acting, given_values(mdp, initial), mdp.final_values)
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
            return self._core.first_pairs()
        with np.errstate(all="ignore"):
            return self._reduction.first_guess()[1]

    def first_policy(self, values: Floats, given: Policy | None = None) -> Ints:
        """Return the given policy, else the greedy one, changed wherever it would not finish."""
        policy = greedy(StoredOperator(self._core), values)
        if given is not None:
            taken = np.flatnonzero(given.weights)
            if self._safe.doomed is not None:
                taken = np.flatnonzero(np.isin(self._safe.pairs, taken))
            if self._reduction is not None:
                taken = np.flatnonzero(np.isin(self._reduction.quotient.origins, taken))
            policy[self._core.rows.pair_states()[taken]] = taken
        keep_stopping(self._core, policy, self._proper.copy())
        return policy

    def _in_core(self, values: Floats, policy: Ints) -> tuple[Floats, Ints]:
        if self._reduction is None or self.problem is self._core:
            return values, policy.copy()
        values = self._reduction.project(values)
        return values, greedy(StoredOperator(self._core), values)

    def answer(
        self, values: Floats, policy: Ints, *, final: bool, certified: bool = True
    ) -> Answer:
        """Return an iterate in the states and pairs of `original`. A `final` policy finishes."""
        core_values, policy = self._in_core(values, policy)
        if final:
            keep_stopping(self._core, policy, self._proper.copy())
        errors = self._errors(core_values, policy) if certified else np.full(len(policy), np.inf)
        answer = Answer(core_values, policy, errors)
        if self._reduction is None:
            return answer
        answer = self._reduction.lift(answer)
        if self.problem is self._core:
            return answer
        errors = (answer.errors + np.abs(values - answer.values)) * ROUND_UP
        return answer._replace(values=values, errors=errors)

    def _errors(self, values: Floats, policy: Ints) -> Floats:
        if len(values) > EXACT_STATES and self._core.discount < 1:
            # A tight bound costs as much as a solve, so it is kept for when small values need it.
            bound, sizes = constant_bound(self._core, values, policy), np.abs(values)
            is_rough = bound > 10 * RELATIVE_TOLERANCE * sizes.max()
            is_narrow = sizes.max() < NARROW * least_scale(sizes, policy)
            if is_rough or (
                is_narrow and bound * (1 - self._core.discount) > 1e3 * EPSILON * sizes.max()
            ):
                return np.where(policy < 0, 0, bound)
        return certify(self._core, values, policy)

    def judged(self, answer: Answer, goal: Goal) -> Answer:
        """Return an answer that says whether it meets a goal."""
        finite = answer._replace(values=np.nan_to_num(answer.values, posinf=0, neginf=0))
        return answer._replace(is_met=judged(StoredOperator(self.original), goal, finite).is_met)

    def tightened(self, answer: Answer, goal: Goal) -> Answer:
        """Also bound an answer by its distance from V* and from V^π, as `solve` finds them.

        Residuals say too little where some policy can linger for very long at no cost.
        """
        followed = with_pairs(self.original, answer.choices[answer.choices >= 0])
        with (finer := Goal(goal.tol)).finer(4):
            best, own = (optimise_sum(self.mdp, x, finer) for x in (self.original, followed))
        gaps = [np.abs(answer.values - truth.values) + truth.errors for truth in (best, own)]
        errors = np.fmin(answer.errors, np.maximum(*gaps) * ROUND_UP)
        answer = self.judged(answer._replace(errors=errors), goal)
        # Where tied actions set the scale, errors as small as the solver's own are small enough.
        return answer._replace(
            is_met=answer.is_met or (best.is_met and bool((errors <= 4 * best.errors).all()))
        )

    def result(self, kind: type[R], answer: Answer, goal: Goal, **more: Any) -> R:
        """Return an `answer` as the user sees it."""
        policy, answer = self.policy, self._safe.lift(answer)
        if self.epsilon:
            policy = Policy.from_choices(self.mdp, answer.choices).softened(self.epsilon)
        return kind.of(self.mdp, answer, goal, policy, **more)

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
