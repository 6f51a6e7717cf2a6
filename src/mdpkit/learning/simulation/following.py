"""Following a policy in the learners' loop, as a rule that learns nothing."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np

from mdpkit.learning.engine.session import Plan, Session, check
from mdpkit.learning.environments.gym import listed
from mdpkit.learning.environments.kinds import is_gymnasium, task_of
from mdpkit.learning.environments.task import Task
from mdpkit.learning.rules.exploration import Softmax
from mdpkit.learning.rules.learner import PREFERENCES, STATE_VALUES, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.storage import Log
from mdpkit.learning.values.tables import Values
from mdpkit.models.mdp import MDP
from mdpkit.results.simulation import Simulation
from mdpkit.runtime.randomness import Random, generator


@dataclass(frozen=True, kw_only=True)
class _Tally(Rule):
    """Learns nothing, and logs each episode."""

    has_values: ClassVar[bool] = False
    sums_rewards: ClassVar[bool] = False

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        counters = {"log": Log(), "worth": 0.0, "total": 0.0, "factor": 1.0}
        return super().memory(q, random) | counters

    def update(self: Running, q: Values, step: Step) -> None:
        self.worth += self.factor * step.reward if step.reward > -math.inf else step.reward
        self.total += step.reward
        # Subnormal numbers are slow.
        self.factor = self.factor * step.discount if self.factor > 1e-280 else 0.0
        if step.last:
            for number in (self.worth, self.total, step.age + 1.0, 1.0 - step.ended):
                self.log.append(number)
            self.worth, self.total, self.factor = 0.0, 0.0, 1.0

    def estimate(self: Running, state: int, action: int) -> float:
        return 0.0


@dataclass(frozen=True, kw_only=True)
class Follow(_Tally, Predictor):
    """Follows a given policy."""


@dataclass(frozen=True, kw_only=True)
class _Replay(_Tally):
    """Follows learned weights of features, without leaving compiled code."""

    samples: bool = False

    learns: ClassVar[str] = PREFERENCES

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {"softmax": Softmax().struct(q.space, random=random)}

    def act(self: Running, state: int) -> int:
        if self.samples:
            return self.softmax.choose(self.q, state)
        choice = 0
        for action in range(self.q.n_actions(state)):
            choice = action if self.q.value(state, action) > self.q.value(state, choice) else choice
        return choice


def replay_of(env: Any, policy: Any, discount: float | None) -> tuple[Task, Rule] | None:
    """Return a task and a rule for learned weights of features, if they fit the environment."""
    reader = policy._reader if isinstance(policy, Estimates) else None
    if reader is None or not reader.space.anonymous or reader.learns == STATE_VALUES:
        return None
    reader.need_policy()
    if is_gymnasium(env) and listed(env.action_space, "action") is None:
        return None
    task: Any = task_of(env, discount)
    own, rule = cast(Any, reader.task), reader.rule
    if task.states or task.actions != own.actions or not np.array_equal(task.bounds, own.bounds):
        return None
    preferences = policy.weights * rule.sign_in(own)
    return task, _Replay(features=rule.features, initial=preferences, samples=rule.is_softmax)


def follow(task: Task, rule: Rule, plan: Plan) -> Simulation:
    """Run the loop with a rule that learns nothing, and read its log."""
    check(task, rule, plan)
    session = Session(task, rule, plan)
    session.run(plan.length)
    returns, totals, lengths, cut = session.agent.log.written().reshape(-1, 4).T.copy()
    if isinstance(mdp := task.source, MDP) and mdp.start is not None:
        # The loop always starts where it can act. An episode that starts at the end has no steps.
        starts = generator(plan.seed, 2).choice(len(mdp.start), plan.length, p=mdp.start)
        over = mdp.is_terminal[starts]
        returns[over] = totals[over] = mdp.final_values[starts[over]]
        lengths[over] = cut[over] = 0
    returns, totals = task.sign * returns + 0.0, task.sign * totals + 0.0
    trajectory = session.world.relabel(session.recorder.trajectory(session.recorder.rows()[-1]))
    return Simulation(returns, totals, lengths.astype(np.int64), cut != 0, trajectory)
