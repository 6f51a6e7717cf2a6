"""A fixed number of steps, with the model of each and the policy of each."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.kinds import way_to_a_model, wrong_model
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.reordering import reordered
from mdpkit.models.rows import Floats, frozen
from mdpkit.models.settings import whole
from mdpkit.models.steps import StepModels
from mdpkit.models.timing import refuse_timing
from mdpkit.models.unstored import Model

#: Returns the model of a step.
Models = Callable[[int], Any]

#: More steps than this would take minutes on the smallest model, and are surely a slip.
MOST_STEPS = 100_000_000


class Always(NamedTuple):
    """The `Models` that are one model."""

    mdp: Any

    def __call__(self, step: int, /) -> MDP:
        return self.mdp  # type: ignore[no-any-return]


def is_listed(given: Any) -> bool:
    """Whether models are given as a list, or as anything that reads like one."""
    return isinstance(given, Sequence) and not isinstance(given, str)


def models_by_step(given: Any, horizon: int | None) -> tuple[Models, int]:
    """Return the model of each step, and the horizon."""
    if is_listed(given):
        if not given or horizon not in (None, len(given)):
            raise ModelError(
                f"There are {len(given)} models for {horizon or 'the'} steps. Give one for each "
                "step, as models[:n] does for the first n."
            )
        listed = given if isinstance(given, StepModels) else tuple(given)
        given, horizon = listed.__getitem__, len(given)
    elif isinstance(given, Model):
        horizon = given.time_limit if horizon is None else horizon
    elif not callable(given):
        raise wrong_model(given, "an MDP, a list of them, or a function of the step")
    if horizon is None:
        raise ModelError("The horizon is missing. Pass the number of steps (--horizon N).")
    models: Any = Always(given) if isinstance(given, Model) else given
    return models, whole("horizon", horizon, 1, MOST_STEPS)


class InOrder:
    """Each step's model, checked, and with its states in the order of the last step's."""

    def __init__(self, models: Models, horizon: int) -> None:
        self._models = models
        self._latest: tuple[Any, Any] = None, None
        self.last: Any = None
        self.last = self(horizon - 1)

    def __call__(self, step: int, /) -> Any:
        mdp, last, (given, ordered) = self._models(step), self.last, self._latest
        if mdp is given is not None:
            return ordered
        if not isinstance(mdp, Model):
            name = type(mdp).__name__
            raise ModelError(
                f"The model of step {step} is a {name}, not an MDP.{way_to_a_model(mdp)}"
            )
        refuse_timing(mdp, "A horizon counts steps, so it", "Make the time a part of the state.")
        ordered = mdp
        if last is not None and mdp.states != last.states:
            if not isinstance(mdp, MDP) or set(mdp.states) != set(last.states):
                raise ModelError(
                    f"The model of step {step} has the states {mdp.states}, but the last "
                    f"step's has {last.states}. Give every step the same states."
                )
            ordered = reordered(mdp, last.states)
        if last is not None and mdp.minimize != last.minimize:
            raise ModelError(f"The model of step {step} and the last step's differ in minimize=.")
        self._latest = mdp, ordered
        return ordered


def _is_rule(entry: Any, mdp: Any) -> bool:
    """Whether an entry of a list could be a whole policy."""
    if isinstance(entry, Policy) or callable(entry) or hasattr(entry, "policy"):
        return True
    if hasattr(entry, "items"):
        return hasattr(entry, "columns") or all(key in mdp.states for key, _ in entry.items())
    return isinstance(entry, list | np.ndarray) and len(entry) == len(mdp.states)


def _is_mixture(entry: Any, mdp: Any) -> bool:
    """Whether an entry of a list could be one state's probabilities."""
    if isinstance(entry, Mapping) and not isinstance(entry, Policy):
        fits, weights = all(key in mdp.action_labels for key in entry), list(entry.values())
    elif isinstance(entry, list | np.ndarray):
        fits, weights = len(entry) == len(mdp.action_labels), list(entry)
    else:
        return False
    return fits and all(isinstance(x, Real) for x in weights) and abs(sum(weights) - 1) < 1e-3


def _is_plan(policy: Any) -> bool:
    return hasattr(policy, "horizon") and hasattr(policy, "rule")


def final_values_of(policy: Any) -> Floats | None:
    """Return what a plan takes each state to be worth at its horizon, with the user's sign."""
    plan = getattr(policy, "evaluation", policy)
    return plan.final_values if _is_plan(plan) else None  # type: ignore[no-any-return]


def rules_by_step(policy: Any, mdp: Any) -> tuple[Callable[[int], Any], int] | None:
    """Return each step's policy and their number, if `policy` is a plan or a list of policies."""
    if _is_plan(policy):
        return policy.rule, policy.horizon
    if isinstance(own := getattr(policy, "__dict__", {}).get("policy"), tuple):
        policy = own
    if not (isinstance(policy, list | tuple) and policy and all(_is_rule(x, mdp) for x in policy)):
        return None
    if len(policy) == len(mdp.states) and all(_is_mixture(entry, mdp) for entry in policy):
        raise ModelError(
            "This list could hold a policy for each step, or probabilities for each state. Make "
            "each step's a Policy, or the whole of it one Policy."
        )
    return tuple(policy).__getitem__, len(policy)


def has_steps(models: Any, policy: Any) -> bool:
    """Whether the model or the policy depends on the step."""
    if isinstance(models, Model):
        return rules_by_step(policy, models) is not None
    return (is_listed(models) and len(models) > 0 and isinstance(models[0], Model)) or (
        callable(models) and _is_plan(policy)
    )


def only_policy(mdp: Any) -> Policy:
    """Return the policy of a model in which there is nothing to choose, or raise."""
    return Policy.of(mdp, None)


class Course:
    """What is followed at each step, and in which model.

    With no policy, a model must leave nothing to choose, unless it is to be `uniform`.

    Attributes
    ----------
    horizon : int
    first : MDP
        The model of step 0.
    is_constant : bool
        Whether neither the model nor the policy depends on the step.
    """

    def __init__(
        self, models: Any, policy: Any, horizon: int | None, uniform: bool = False
    ) -> None:
        self._default = Policy.uniform if uniform else only_policy
        if horizon is None and _is_plan(policy):
            horizon = None if is_listed(models) else policy.horizon
        listed = horizon is None and isinstance(models, Model) and rules_by_step(policy, models)
        by_step, self.horizon = models_by_step(models, listed[1] if listed else horizon)
        self.stack: MDP | None = models.stack if isinstance(models, StepModels) else None
        self.model: Models = by_step if self.stack else InOrder(by_step, self.horizon)
        self.first = self.model(0)
        self._given, self._rules = policy, rules_by_step(policy, self.first)
        if self._rules and self._rules[1] != self.horizon:
            raise ModelError(f"The policy covers {self._rules[1]:,} steps, not {self.horizon:,}.")
        self.is_constant = isinstance(by_step, Always) and not self._rules
        self._latest: Any = None

    def policy(self, step: int) -> Policy:
        """Return the policy of a step, as one of that step's model."""
        mdp, rule = self.model(step), self._rules[0](step) if self._rules else self._given
        if not (self._latest and self._latest[0] is rule and self._latest[1].mdp is mdp):
            try:
                self._latest = rule, self._default(mdp) if rule is None else Policy.of(mdp, rule)
            except ModelError as error:
                raise ModelError(f"Step {step}: {error}" if step else str(error)) from None
        return self._latest[1]  # type: ignore[no-any-return]

    @cached_property
    def stacked_weights(self) -> Floats | None:
        """π(a | s) for each pair of the models' stack, if they have one."""
        if self.stack is None:
            return None
        if self._rules:
            weights = np.concatenate([self.policy(step).weights for step in range(self.horizon)])
        elif self._given is None and len(self.stack.action_labels) == 1:
            weights = np.ones(len(self.stack.pair_actions))
        else:
            weights = np.tile(self.policy(0).weights, self.horizon)
        return frozen(weights, float)
