"""How good a snapshot really is, where the model is known."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError, PrecisionError, UndefinedValueError
from mdpkit.learning.environments.task import Task
from mdpkit.learning.rules.given_policy import policy_on
from mdpkit.learning.rules.learner import STATE_VALUES, Rule
from mdpkit.learning.runs.run import Run
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.simulator import start_weights
from mdpkit.planning import evaluate, evaluate_average, solve, solve_average


def _worth(mdp: MDP, policy: Policy | None, average: bool) -> Floats:
    """Return each state's true value, or gain, under a policy or at best; NaN if it has none."""
    try:
        if not average:
            return (solve(mdp) if policy is None else evaluate(mdp, policy)).values
        if policy is None:
            return solve_average(mdp).gains
        return evaluate_average(mdp, policy).gains
    except (UndefinedValueError, PrecisionError):
        return np.full(len(mdp.states), np.nan)


class Scorer:
    """Scores the runs of one learner against the truth.

    ``loss`` is the optimal value at the start less that of the snapshot's policy, exactly; for a
    learner of the average reward, the same for the gain. ``value_error`` is the root mean square
    error of the values: against the optimal ones, or for a prediction against its policy's.
    """

    def __init__(self, model: MDP, learner: Rule, solved: dict[bool, Floats]) -> None:
        self.model, self.average = model, learner.averages_rewards
        self.predicts = learner.learns == STATE_VALUES
        if self.predicts:
            self.truth = _worth(model, policy_on(model, getattr(learner, "policy", None)), False)
        else:
            if self.average not in solved:
                solved[self.average] = _worth(model, None, self.average)
            self.truth = solved[self.average]
        weights = start_weights(model) if model.start is None else model.start
        self.starts = np.flatnonzero(weights)
        self.weights = weights[self.starts] / weights.sum()

    def score(self, run: Run, task: Task) -> dict[str, Floats]:
        """Return the loss and the value error of each snapshot."""
        model, losses, errors = self.model, [], []
        places, pairs = self._match(run) if task.source is not model else (None, None)
        scored = ~model.is_terminal & np.isfinite(self.truth) & (places is None or places >= 0)
        known: dict[bytes, float] = {}
        for snapshot in run.snapshots:
            if scored.any() and not self.average:
                values = snapshot.values if places is None else snapshot.values[places]
                errors.append(np.sqrt(np.mean((values - self.truth)[scored] ** 2)))
            if self.predicts:
                continue
            chances = snapshot.pair_chances
            if pairs is not None:
                chances = np.append(chances, [1.0, 0.0])[pairs]
            if (key := chances.tobytes()) not in known:
                known = {} if len(known) * len(key) > 2**24 else known
                known[key] = self._loss(chances, run.learner.is_softmax)
            losses.append(known[key])
        scores = {"loss": losses, "value_error": errors}
        return {name: np.array(column) for name, column in scores.items() if column}

    def _loss(self, chances: Floats, mixed: bool) -> float:
        model = self.model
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
                pairs[model.pair(state, run.action(state))] = -2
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
