"""The likelihood of observed choices under the logit policy, with its exact derivatives.

The rewards are r + Σ_k θ_k φ_k. Differentiating the Bellman equation gives ∂V/∂θ_k as the policy's
value for the reward φ_k, and ∂²V/∂θ_j∂θ_k as its value for the covariance of the scores.
"""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.blending import counting
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.newton import Linear, Newton
from mdpkit.planning.logit.operator import StoredLogit
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem

#: A linear solve that is not direct leaves this share of its right side.
_SLACK = 1e-11


class Likelihood:
    """A model, its measures, and how often each pair was chosen."""

    def __init__(self, mdp: MDP, counts: Floats, goal: Goal) -> None:
        safe, self.goal = WithoutDeadEnds(discounted_problem(mdp)), goal
        kept = np.arange(len(counts)) if safe.doomed is None else safe.pairs
        for pair in np.setdiff1d(np.flatnonzero(counts), kept, assume_unique=True)[:1].tolist():
            raise ModelError(
                f"The choices have action {mdp.action_of(pair)!r} in state "
                f"{mdp.states[int(mdp.rows.pair_states()[pair])]!r}, which may lead to a dead end "
                "and so is never chosen. Correct the model, or leave those rows out."
            )
        features = [discounted_problem(counting(mdp, x)).rows.rewards[kept] for x in mdp.measures]
        self.features, self.counts = mdp.sign * np.array(features), counts[kept]
        self.model, self.known = StoredLogit(safe.problem, 1.0), safe.problem.rows.rewards
        self.newton, self.owners = Newton(self.model, goal), safe.problem.rows.pair_states()
        #: For each pair, how many choices were made in its state.
        self.visits = np.bincount(self.owners, self.counts)[self.owners]
        self.choices = self.model.choices()

    def at(self, weights: Floats, guess: Floats | None = None, noise: float = 0.0) -> "Point":
        """Solve the model for some weights, from a guess, allowing the likelihood some `noise`."""
        model = self.model
        model.rewards = self.known + weights @ self.features
        slack = min(max(1e-11, 1e-3 * noise / self.counts.sum()), 1e-3)
        guess = model.final_values if guess is None else guess
        return Point(self, weights, self.newton.evaluate(model, guess, self.choices, slack), slack)


class Point:
    """The likelihood at some weights. Ask for derivatives before the model is solved again."""

    def __init__(self, whole: Likelihood, weights: Floats, values: Floats, slack: float) -> None:
        self._whole, self.weights, self.values, model = whole, weights, values, whole.model
        self.is_exact = slack <= 1e-9
        change = model.backup(values, soft := np.empty(len(values)), whole.choices)
        is_solved = (
            change.largest <= slack + 1e-10 * (1 + change.size) < np.inf and change.size < 1e12
        )
        total = float(whole.counts @ (model.q(values) - soft[whole.owners]))
        self.log_likelihood = total if is_solved else -np.inf

    @cached_property
    def _linear(self) -> Linear:
        return self._whole.newton.linearised()

    def _value_of(self, amounts: Floats) -> Floats:
        """Return the policy's value, if each pair paid some amount."""
        right = self._whole.model.mean(amounts)
        return self._linear(right, _SLACK * float(np.abs(right).max()))

    @cached_property
    def slopes(self) -> Floats:
        """∂V/∂θ, with a row for each weight."""
        return np.array([self._value_of(feature) for feature in self._whole.features])

    @cached_property
    def scores(self) -> Floats:
        """∂ log π(a | s)/∂θ = ∂Q/∂θ − Σ_a π ∂Q/∂θ. What is only rounding counts as 0."""
        whole, model, scores = self._whole, self._whole.model, []
        for feature, slope in zip(whole.features, self.slopes, strict=True):
            q = feature + model.q(slope, 0.0)
            score = q - model.mean(q)[whole.owners]
            scores.append(score * (np.abs(score[whole.visits > 0]).max() > 1e-11 * np.abs(q).max()))
        return np.array(scores)

    @cached_property
    def gradient(self) -> Floats:
        """The derivative of the log-likelihood."""
        return self.scores @ self._whole.counts

    @cached_property
    def expected_information(self) -> Floats:
        """The covariance of the scores in the observed states."""
        whole = self._whole
        return (self.scores * (whole.visits * whole.model.weights)) @ self.scores.T  # type: ignore[no-any-return]

    @cached_property
    def information(self) -> Floats:
        """Minus the second derivative of the log-likelihood."""
        whole, found = self._whole, self.expected_information.copy()
        surprises = whole.counts - whole.visits * whole.model.weights
        for j, k in combinations_with_replacement(range(len(found)), 2):
            curvature = self._value_of(self.scores[j] * self.scores[k])
            found[j, k] = found[k, j] = found[j, k] - surprises @ whole.model.q(curvature, 0.0)
        return found
