"""`solve` with a temperature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ModelError, PrecisionError
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.held import held, held_if_timed
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.models.settings import real
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.progress import LEAST_SLACK
from mdpkit.planning.bounds.certificate import span_bound
from mdpkit.planning.bounds.enclosure import enclosed
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.newton import Newton
from mdpkit.planning.logit.operator import FactoredLogit, StoredLogit
from mdpkit.planning.methods.iteration import iterate
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem
from mdpkit.planning.objectives.sums import best_sum
from mdpkit.planning.refusals import checked
from mdpkit.planning.solutions import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class LogitSolution(Evaluation):
    """Logit values within `error_bound`, and the policy π(a | s) = exp((Q(s, a) − V(s)) / T).

    It has the attributes of an `Evaluation`. The values count T times the policy's entropy at each
    step; `evaluate` gives what the policy earns without that. Each log π is within 2 ×
    ``error_bound`` / T, but for rounding.

    Attributes
    ----------
    temperature : float
    """

    temperature: float

    def _is_estimate(self) -> bool:
        return False  # Draws would be solved without the entropy.

    def _subject(self) -> str:
        return f"Logit policy at temperature {self.temperature:g}"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        def text(index: int) -> str:
            chances = self.policy.probabilities(self.mdp.states[index])
            shown = sorted(chances, key=lambda action: -chances[action])[:5]
            parts = [f"{action} {chances[action]:.3g}" for action in shown]
            return ", ".join(parts + ["..."] * (len(chances) > 5)) or "(terminal)"

        name = "cost" if self.mdp.minimize else "value"
        return {name: self._shown(states), "chances of actions": [*map(text, states)]}

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, with states as text."""
        return super().to_dict() | {"temperature": self.temperature}


def _by_newton(model: StoredLogit, goal: Goal, values: Floats) -> Answer:
    """Solve to rounding level; bound by one backup, or else state by state."""
    newton, choices, new = Newton(model, goal), model.choices(), np.empty(len(values))
    goal.using("Newton's method")
    values = newton.evaluate(model, values, choices, 0.0)
    change = model.backup(values, new, choices)
    new[model.acting] += change.shift(model.discount)
    errors = np.where(model.acting, span_bound(model, change), 0)
    answer = judged(model, goal, Answer(new, choices, errors))
    for share in 1e-4, 1e-8:
        if answer.is_met or goal.exhausted() or not change.size < np.inf:
            break
        targets = goal.target(model.sizes(values, choices))
        slack = share * targets + LEAST_SLACK
        attempt = enclosed(model, newton, answer._replace(values=values), slack, targets)
        answer = judged(model, goal, attempt)
    return answer


def _stored(mdp: MDP, temperature: float, goal: Goal, initial: Any) -> tuple[Answer, Floats]:
    """Return the answer, and each pair's probability."""
    whole, n = discounted_problem(mdp), len(mdp.states)
    safe = WithoutDeadEnds(whole)
    if initial is None or mdp.discount == 1:
        # The plain values are just below the logit ones, and their policy ends.
        with goal.aiming_at(tol=None, share=1e-4, is_rough=True):
            initial = mdp.sign * np.nan_to_num(best_sum(mdp, goal).values, posinf=0, neginf=0)
    values, model = whole.final_values.copy(), StoredLogit(safe.problem, temperature)
    values[:n] = given_values(mdp, initial)
    answer = _by_newton(model, goal, np.where(model.acting, values, whole.final_values))
    if mdp.discount == 1 and not answer.errors.max() < np.inf and not goal.exhausted():
        raise PrecisionError(
            f"No finite logit values were found at temperature {temperature:g}. Without a "
            "discount, every state must be able to end, and each loop must cost more than its "
            "choices add in entropy. Lower the temperature, or use a discount below 1.",
            None,
        )
    model.applied(Sweep.BACKUP, answer.values, answer.choices)
    weights = model.weights
    if safe.doomed is not None:
        weights = np.zeros(len(whole.rows.rewards))
        weights[safe.pairs], weights[whole.first_pairs()[safe.doomed]] = model.weights, 1
        answer = answer._replace(values=np.where(safe.doomed, -np.inf, answer.values))
    return Answer(answer.values[:n], answer.choices[:n], answer.errors[:n], answer.is_met), weights


def _factored(mdp: Any, temperature: float, goal: Goal, initial: Any) -> tuple[Answer, Floats]:
    """Return the answer, and the matrix of probabilities."""
    model = FactoredLogit(mdp, temperature)
    values, choices = np.where(model.doomed, 0, given_values(mdp, initial)), model.choices()
    goal.using("modified policy iteration")
    answer = iterate(model, goal, model.applied(Sweep.BACKUP, values, choices), choices)
    model.applied(Sweep.BACKUP, answer.values, choices)
    matrix, lost = model.weights.reshape(len(values), -1), np.flatnonzero(model.doomed)
    if len(lost):
        matrix[lost, mdp.rewards(lost).argmax(axis=1)] = 1
    return answer._replace(values=np.where(model.doomed, -np.inf, answer.values)), matrix


def solve_logit(mdp: Any, temperature: float, goal: Goal, initial: Any = None) -> LogitSolution:
    """Solve V(s) = T log Σ_a exp(Q(s, a) / T) (Rust 1987; Ziebart 2010)."""
    check_known(mdp)
    if not 1e-100 <= real("temperature", temperature) <= 1e15:
        raise ModelError(
            f"temperature must be above 0 and at most 1e15, not {temperature!r}. For the best "
            "actions only, leave it out."
        )
    mdp, temperature = held_if_timed(mdp), float(temperature)
    with np.errstate(all="ignore"):
        if isinstance(mdp, FactoredMDP) and mdp.discount < 1 and not mdp.if_small:
            answer, matrix = _factored(mdp, temperature, goal, initial)
            policy = Policy.of(mdp, matrix)  # type: ignore[arg-type]
        else:
            answer, weights = _stored(stored := held(mdp), temperature, goal, initial)
            if not np.isfinite(weights).all():
                raise PrecisionError("The logit values overflow. Scale the rewards down.", None)
            policy = Policy.from_weights(stored, weights)
            if stored is not mdp:
                every = np.bincount(mdp.pairs_of(stored), weights, len(mdp.pair_actions))
                policy = Policy.of(mdp, every.reshape(len(mdp.states), -1))
    return checked(
        LogitSolution.of(mdp, answer, goal, policy, temperature=temperature), answer, goal
    )
