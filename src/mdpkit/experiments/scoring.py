"""How good a run really is, where the model is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.errors import ModelError, PrecisionError, UndefinedValueError
from mdpkit.experiments.small_losses import SmallLosses
from mdpkit.learning.environments.task import Task
from mdpkit.learning.rules.given_policy import policy_on
from mdpkit.learning.rules.learner import STATE_VALUES, Rule
from mdpkit.learning.runs.run import Run
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.simulator import start_weights
from mdpkit.models.timing import refuse_timing
from mdpkit.planning import evaluate, evaluate_average, solve, solve_average

#: The metrics that need a model: those of a snapshot's weights, and those of the steps taken.
OF_WEIGHTS, OF_STEPS = ("loss", "value_error"), ("regret", "optimal_action")


def _worth(mdp: MDP, policy: Policy, average: bool) -> Floats:
    """Return each state's true value, or gain, under a policy; NaN if it has none."""
    try:
        return (evaluate_average if average else evaluate)(mdp, policy).values
    except (UndefinedValueError, PrecisionError):
        return np.full(len(mdp.states), np.nan)


class Truth:
    """A model, and its optima once they are needed. The learners of a study share it."""

    def __init__(self, model: MDP, cuts: bool) -> None:
        self.model, self.cuts, self._solved = model, cuts, dict[bool, Any]()
        weights = start_weights(model) if model.start is None else model.start
        self.starts = np.flatnonzero(weights)
        self.weights = weights[self.starts] / weights.sum()

    @cached_property
    def never_ends(self) -> bool:
        """Whether the model has no state in which the process is over."""
        return not (self.model.is_terminal.any() or resting_states(self.model).any())

    def best(self, average: bool) -> Any:
        """Return the solution for the gain or for the value, or None if there is none."""
        if average not in self._solved:
            try:
                self._solved[average] = (solve_average if average else solve)(self.model)
            except (UndefinedValueError, PrecisionError):
                self._solved[average] = None
        return self._solved[average]

    @cached_property
    def regrets(self) -> Floats | None:
        """What taking each pair once gives up.

        That is V* − Q*. In one endless run it is the same for the biases, with any gain that has
        been lost since the start, so that the sum is T·gain less the rewards, without their noise.
        """
        return self._gaps(self.never_ends and (not self.cuts or self.model.discount == 1))

    @cached_property
    def small_losses(self) -> SmallLosses | None:
        """A quicker way to the loss in value, if the model allows it."""
        gaps = self._gaps(False) if SmallLosses.suits(self.model) else None
        if gaps is None or not np.isfinite(gaps).all():
            return None
        return SmallLosses(self.model, gaps)

    def _gaps(self, average: bool) -> Floats | None:
        if (best := self.best(average)) is None:
            return None
        sign, states = self.model.sign, self.model.rows.pair_states()
        with np.errstate(invalid="ignore"):
            gaps = sign * ((best.biases if average else best.values)[states] - best.q_values)
            gaps[best.optimal_pairs] = 0
            if average:
                fallen = sign * (self.weights @ best.gains[self.starts] - best.gains)
                gaps += np.where(np.abs(fallen) > 2 * best.error_bound, fallen, 0)[states]
        return gaps


@dataclass(frozen=True)
class Grading:
    """What `compare` was asked to score, and against which model."""

    model: MDP | bool
    metrics: tuple[str, ...]
    max_steps: int | None

    def truth(self, task: Task) -> Truth | None:
        """Return the truth about a task, if it is known and wanted."""
        if not (self.model and self.metrics):
            return None
        model = self.model if isinstance(self.model, MDP) else task.model
        if model is None:
            return None
        refuse_timing(model, "A study")
        if model.discount != task.discount:
            model = model.replace(discount=task.discount)
        return Truth(model, bool(self.max_steps or task.time_limit or model.time_limit))

    def scorer(self, truth: Truth | None, task: Task, learner: Rule) -> "Scorer | None":
        """Return what scores a learner's runs, if they can be."""
        task = task.for_rule(learner)
        is_counted = learner.features is None and task.bounds is None
        has_states = task.states is not None or is_counted
        return Scorer(truth, learner, self.metrics) if truth and has_states else None


class Scorer:
    """Scores the runs of one learner against the truth.

    ``loss`` is the optimal value at the start less that of the snapshot's policy, exactly; for a
    learner of the average reward, the same for the gain. ``value_error`` is the root mean square
    error of the values: against the optimal ones, or for a prediction against its policy's.
    ``regret`` sums `Truth.regrets` over the steps so far, and ``optimal_action`` is the share of
    the steps since the last snapshot whose action was an optimal one.
    """

    def __init__(self, truth: Truth, learner: Rule, metrics: tuple[str, ...]) -> None:
        model = self.model = truth.model
        self.starts, self.weights = truth.starts, truth.weights
        self.predicts = learner.learns == STATE_VALUES
        self.average = not self.predicts and (
            learner.averages_rewards or (model.discount == 1 and truth.never_ends)
        )
        self.metrics, self.per_pair = metrics, dict[str, Floats]()
        if self.predicts:
            self.truth = _worth(model, policy_on(model, getattr(learner, "policy", None)), False)
            return
        best = truth.best(self.average)
        self.truth = np.full(len(model.states), np.nan) if best is None else best.values
        self.quick = truth.small_losses if "loss" in metrics and not self.average else None
        if "regret" in metrics and truth.regrets is not None:
            self.per_pair["regret"] = truth.regrets
        if "optimal_action" in metrics and best is not None:
            self.per_pair["optimal_action"] = 1.0 * best.optimal_pairs

    @property
    def needs_weights(self) -> bool:
        """Whether the snapshots must keep their weights."""
        return any(name in self.metrics for name in OF_WEIGHTS)

    def score(self, run: Run, task: Task, count: int) -> dict[str, Floats]:
        """Return each metric at the first `count` snapshots."""
        places, pairs = self._match(run) if task.source is not self.model else (None, None)
        scores = {}
        if self.needs_weights and run.has_states:
            scores = self._of_weights(run, count, places, pairs)
        if self.per_pair:
            visits = run._session.recorder.visits()[:count]
            if pairs is not None:
                visits = np.where(pairs >= 0, visits[:, pairs.clip(0)], 0)
            for name, amounts in self.per_pair.items():
                with np.errstate(invalid="ignore"):
                    scores[name] = np.where(visits > 0, visits * amounts, 0).sum(1)
            if "optimal_action" in scores:
                steps = np.diff(visits.sum(1), prepend=0).clip(1)
                scores["optimal_action"] = np.diff(scores["optimal_action"], prepend=0) / steps
        return scores

    def _of_weights(self, run: Run, count: int, places: Any, pairs: Any) -> dict[str, Floats]:
        losses, errors = [], []
        scored = ~self.model.is_terminal & np.isfinite(self.truth) & (places is None or places >= 0)
        has_errors = "value_error" in self.metrics and scored.any() and not self.average
        has_loss = "loss" in self.metrics and not self.predicts
        known: dict[bytes, float] = {}
        for snapshot in run.snapshots[:count]:
            if has_errors:
                values = snapshot.values if places is None else snapshot.values[places]
                with np.errstate(over="ignore"):
                    errors.append(np.sqrt(np.mean((values - self.truth)[scored] ** 2)))
            if not has_loss:
                continue
            chances = snapshot.pair_chances
            if pairs is not None:
                chances = np.append(chances, [1.0, 0.0])[pairs]
            if (key := chances.tobytes()) not in known:
                known = {} if len(known) * len(key) > 2**24 else known
                known[key] = self._loss(chances, run.learner.is_softmax)
            losses.append(known[key])
        scores = {"loss": np.array(losses)} if has_loss else {}
        return scores | ({"value_error": np.array(errors)} if has_errors else {})

    def _loss(self, chances: Floats, mixed: bool) -> float:
        model = self.model
        if self.quick:
            return float(self.weights @ self.quick.of(chances)[self.starts])
        if mixed:
            policy = Policy.from_weights(model, chances)
        else:
            choices = np.full(len(model.states), -1)
            choices[~model.is_terminal] = np.flatnonzero(chances)
            policy = Policy.from_choices(model, choices)
        best, own = self.truth[self.starts], _worth(model, policy, self.average)[self.starts]
        differs = best != own
        gaps = model.sign * (best[differs] - own[differs])
        return float(self.weights[differs] @ np.maximum(gaps, 0))

    def _match(self, run: Run) -> tuple[Ints, Ints]:
        """Return the run's place for each of the model's states, and its pair for each pair.

        In a state that the run never met, the first action has pair −2 and the others −1.
        """
        model, reader = self.model, run._reader
        places, pairs = np.full(len(model.states), -1), np.full(len(model.pair_actions), -1)
        for index in np.flatnonzero(~model.is_terminal).tolist():
            state: Any = model.states[index]
            if (place := reader.find(state)) is None:
                action = run.action(state) if run.has_states else model.actions(state)[0]
                pairs[model.pair(state, action)] = -2
                continue
            actions, first = reader.space.actions(place), reader.space.pairs(place).start
            every = reader.space.actions(place, masked=False)
            if not actions:
                raise ModelError(f"State {state!r} has actions in the model, and none in the run.")
            places[index] = place
            if reader.space.masked and not set(actions) <= set(model.actions(state)):
                # The run never saw this state's mask, so it has tried nothing there.
                pairs[model.pair(state, model.actions(state)[0])] = -2
                continue
            for action in actions:
                pairs[model.pair(state, action)] = first + every.index(action)
        return places, pairs
