"""What the plots need to know about a result, whatever its type."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.models.building.alignment import by_label, is_labelled
from mdpkit.models.building.arguments import numbers
from mdpkit.models.kinds import check_known
from mdpkit.models.labels import Labels
from mdpkit.models.layout import Chart, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.models.unstored import Model
from mdpkit.planning import (
    AverageEvaluation,
    Evaluation,
    HorizonEvaluation,
    LimitedSolution,
    LotteryEvaluation,
    Solution,
)


@dataclass(frozen=True)
class Choices:
    """The actions to draw, as parallel arrays that are sorted by state."""

    labels: Labels
    states: Ints
    actions: Ints
    #: 1 for an optimal action; for a mixed policy, the probability over the state's largest.
    weights: Floats
    name: str

    @property
    def title(self) -> str:
        """The name, with the actions' own if they have one: "best stake"."""
        fields = self.labels.fields
        return self.name.replace("action", fields[0]) if len(fields) == 1 else self.name


@dataclass(frozen=True)
class Content:
    """Values and chosen actions over some states. Either may be missing."""

    states: Labels
    layout: Layout | None
    terminal: Flags
    values: Floats | None = None
    name: str = "value"
    choices: Choices | None = None
    #: The model that has these states, if it is known.
    model: Any = None

    @property
    def chart(self) -> Chart | None:
        """How the model asks to be drawn."""
        return getattr(self.model, "chart", None)


def of_model(mdp: MDP, *more: Any) -> Content:
    """Return the content of a model, with any of its values, their name and the choices."""
    return replace(Content(mdp.states, mdp.layout, mdp.is_terminal, *more), model=mdp)


def _of_pairs(mdp: MDP, weights: Any, name: str) -> Choices:
    # In a dead end all actions are alike, and none is worth an arrow.
    pairs = np.flatnonzero((weights != 0) & (mdp.rows.rewards > -np.inf))
    states, weights = mdp.rows.pair_states()[pairs], np.asarray(weights[pairs], float)
    largest = np.zeros(len(mdp.states))
    np.maximum.at(largest, states, weights)
    actions = mdp.pair_actions[pairs].astype(np.int64)
    return Choices(mdp.action_labels, states, actions, weights / largest[states], name)


def _of_choices(policy: Policy, name: str, shown: Any = True) -> Choices:
    """Return one action a state, which needs nothing for each pair."""
    mdp, states = policy.mdp, np.flatnonzero((policy.choices >= 0) & shown)
    actions = mdp.pair_actions[policy.choices[states]].astype(np.int64)
    return Choices(mdp.action_labels, states, actions, np.ones(len(states)), name)


def _of_policy(policy: Policy) -> Choices:
    if not isinstance(policy.mdp, MDP):
        return _of_choices(policy, "action")
    return _of_pairs(policy.mdp, policy.weights, "action")


def _of_numbers(given: Any, mdp: MDP) -> Content:
    check_known(mdp)
    if isinstance(given, Mapping):
        table = np.full(len(mdp.states), np.nan)
        table[[mdp.states.index(state) for state in given]] = numbers([*given.values()], "values")
        return of_model(mdp, table)
    if is_labelled(given):
        given = by_label(given, "values", mdp.states, mdp.action_labels, fill=np.nan)
    table = np.asarray(numbers(given, "values"), float)
    if table.shape == (len(mdp.states), len(mdp.action_labels)) and table.size > len(table):
        q = mdp.sign * table[mdp.rows.pair_states(), mdp.pair_actions]
        best = np.where(mdp.is_terminal, mdp.final_values, -np.inf)
        np.maximum.at(best, mdp.rows.pair_states(), q)
        greedy = _of_pairs(mdp, q == best[mdp.rows.pair_states()], "greedy action")
        return of_model(mdp, mdp.sign * best, "value", greedy)
    if table.size != len(mdp.states):
        raise ModelError(
            f"Expected a value for each of the model's {len(mdp.states)} states, or a table of Q "
            f"with {len(mdp.action_labels)} columns, not an array of shape {table.shape}."
        )
    return of_model(mdp, table.ravel())


def _of_planned(result: Evaluation) -> Content:
    mdp = result.mdp
    if isinstance(result, Solution) and not isinstance(mdp, MDP):
        choices = _of_choices(result.policy, "best action", mdp.sign * result.values > -np.inf)
    elif isinstance(result, Solution):
        doomed = (mdp.sign * result.values == -np.inf)[mdp.rows.pair_states()]
        shown = result.optimal_pairs if doomed.all() else result.optimal_pairs & ~doomed
        choices = _of_pairs(mdp, shown, "best action")
    else:
        choices = _of_policy(result.policy)
    if not isinstance(result, AverageEvaluation):
        return of_model(mdp, result.values, next(iter(result.columns(range(1)))), choices)
    if np.isinf(result.gains).any() or np.ptp(result.gains) > 2 * result.error_bound:
        return of_model(mdp, result.gains, "gain", choices)
    return of_model(mdp, result.biases, f"bias (the gain is {result.gains[0]:z.5g})", choices)


def map_of(thing: Any) -> Content | None:
    """Return the content of a grid, or of the grid that a run took place on; else None."""
    if getattr(thing, "layout", None) is None:
        return None
    if isinstance(mdp := getattr(thing, "mdp", thing), MDP):
        return replace(of_model(mdp), layout=thing.layout)
    return Content(thing.states, thing.layout, thing.is_terminal)


def _of_learned(run: Estimates) -> Content:
    def weighted(state: Any) -> dict[Any, float]:
        if run.has_q:
            return dict.fromkeys(run.optimal_actions(state), 1.0)
        chances = run.probabilities(state)
        return {action: chance / max(chances.values()) for action, chance in chances.items()}

    ends = run.is_terminal
    chosen = [{} if end else weighted(state) for state, end in zip(run.states, ends, strict=True)]
    actions = [action for entry in chosen for action in entry]
    known = [] if run.mdp is None else run.mdp.action_labels
    labels = Labels(dict.fromkeys([*known, *actions]), "action", getattr(known, "fields", ()))
    counts = np.array([len(entry) for entry in chosen], int)
    choices = Choices(
        labels,
        np.repeat(np.arange(len(chosen)), counts),
        np.array([labels.index(action) for action in actions], int),
        np.array([weight for entry in chosen for weight in entry.values()], float),
        "greedy action" if run.has_q else "action",
    )
    # A policy gradient without a critic learns no values.
    values = None if np.isnan(run.values[~ends]).all() else run.values
    model = run.mdp if run.mdp is not None and run.mdp.states == run.states else None
    states = run.states if model is None else model.states
    return Content(states, run.layout, ends, values, "learned value", choices, model)


def content_of(thing: Any, model: MDP | None = None, policy: Any = None) -> Content:
    """Return what there is to draw of a result, a policy, or values of the caller's own."""
    if isinstance(thing, Content):
        return thing
    if isinstance(thing, Policy):
        content = of_model(thing.mdp, None, "value", _of_policy(thing))
    elif isinstance(thing, Evaluation):
        content, model = _of_planned(thing), thing.mdp
    elif isinstance(thing, LimitedSolution):
        return content_of(thing.evaluation, model, policy)
    elif isinstance(thing, HorizonEvaluation | LotteryEvaluation):
        choices = _of_policy(thing.policy) if isinstance(thing.policy, Policy) else None
        model, name = thing.mdp, next(iter(thing.columns(range(1))))
        content = of_model(thing.mdp, thing.values, name, choices)
    elif isinstance(thing, Estimates):
        content, model = _of_learned(thing), thing.mdp
    elif isinstance(thing, Model):
        raise ModelError("A model has no values yet. Plot mk.solve(model), or use mk.plot.model.")
    elif model is None:
        raise ModelError(
            f"Cannot plot an object of type {type(thing).__name__}. Pass a solution, an "
            "evaluation, a run or a snapshot; or an array of values together with model=."
        )
    else:
        content = _of_numbers(thing, model)
    if policy is None:
        return content
    if model is None:
        raise ModelError("policy= needs a model, and this run has none.")
    return of_model(model, content.values, content.name, _of_policy(Policy.of(model, policy)))
