"""Following a policy, to see what it earns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mdpkit.learning.engine.recording import Log, Transition
from mdpkit.learning.engine.session import Plan, Session, check
from mdpkit.learning.environments.task import task_of
from mdpkit.learning.exploration import Softmax
from mdpkit.learning.intervals import mean_interval
from mdpkit.learning.learner import PREFERENCES, STATE_VALUES, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.runs.run import finish
from mdpkit.learning.settings import Running
from mdpkit.learning.values.tables import Values
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.runtime.randomness import Random, generator

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """What a policy earned in each of many episodes.

    Attributes
    ----------
    returns : ndarray
        Σ γᵗ Rₜ₊₁, whose mean estimates the policy's value at the start.
    totals : ndarray
        Σ Rₜ₊₁, without the discount.
    lengths : ndarray
    cut : ndarray of bool
        Whether the episode was cut short, so that its return lacks what would have followed.
    trajectory : list of Transition
        The last steps.
    """

    returns: Floats
    totals: Floats
    lengths: Ints
    cut: Flags
    trajectory: list[Transition]

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return Student's t interval for the expected return."""
        _, low, high = mean_interval(self.returns, confidence)
        return float(low), float(high)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per episode."""
        import pandas

        columns = {"return": self.returns, "total": self.totals, "length": self.lengths}
        episodes = np.arange(1, len(self.returns) + 1)
        return pandas.DataFrame({"episode": episodes, **columns, "cut": self.cut})

    def __repr__(self) -> str:
        if len(self.returns) == 1:
            how = ", cut short" * bool(self.cut[0])
            return f"Return {self.mean:.5g} in one episode of {self.lengths[0]:,} steps{how}"
        (low, high), cut = self.interval(), int(self.cut.sum())
        return (
            f"Mean return {self.mean:.5g} (95% interval {low:.5g} to {high:.5g}) over "
            f"{len(self.returns):,} episodes of {self.lengths.mean():,.1f} steps"
            + f"; {cut:,} were cut short"
            * (cut > 0)
        )


@dataclass(frozen=True, kw_only=True)
class _Tally(Rule):
    """Learns nothing, and logs each episode."""

    has_values: ClassVar[bool] = False
    sums_rewards: ClassVar[bool] = False

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        counters = {"log": Log(), "worth": 0.0, "total": 0.0, "factor": 1.0}
        return super().memory(q, random) | counters

    def update(self: Running, q: Values, step: Step) -> None:
        self.worth += self.factor * step.reward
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
class _Follow(_Tally, Predictor):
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


def _follower(task: Any, policy: Any) -> Rule:
    reader = policy._reader if isinstance(policy, Estimates) else None
    if reader is None or not reader.space.anonymous or reader.learns == STATE_VALUES:
        return _Follow(policy=policy)
    own: Any = reader.task
    if task.states or task.actions != own.actions or not np.array_equal(task.bounds, own.bounds):
        return _Follow(policy=policy)
    rule = reader.rule
    preferences = policy.weights * rule.sign_in(own)
    return _Replay(features=rule.features, initial=preferences, samples=rule.is_softmax)


def simulate(
    env: Any,
    policy: Any = None,
    *,
    episodes: int = 1000,
    seed: int = 0,
    max_steps: int | None = None,
    discount: float | None = None,
    trajectory_length: int = 1000,
) -> Simulation:
    """Follow a policy for many episodes.

    Parameters
    ----------
    env : MDP, Simulator, POMDP or gymnasium.Env
    policy : Policy, mapping, function, Solution or Run, optional
        By default, every available action is equally likely.
    episodes, seed, max_steps, discount, trajectory_length
        As for `learn`. Episodes that may never end need `max_steps`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> cliff = mk.problems.cliff()
    >>> mk.simulate(cliff, mk.solve(cliff.replace(discount=0.99)), episodes=10)
    Mean return -13 (95% interval -13 to -13) over 10 episodes of 13.0 steps
    """
    if hasattr(policy, "alpha_vectors"):
        # A policy over beliefs needs the model in order to track them.
        env = env if discount is None else env.replace(discount=discount)
        return policy.simulate(episodes, seed=seed, max_steps=max_steps, pomdp=env)
    task = task_of(env, discount)
    rule = _follower(task, policy)
    plan = Plan("episode", episodes, seed, episodes, max_steps, trajectory_length)
    check(task, rule, plan)
    run = finish(session := Session(task, rule, plan), plan.length)
    returns, totals, lengths, cut = session.agent.log.written().reshape(-1, 4).T.copy()
    if isinstance(mdp := task.source, MDP) and mdp.start is not None:
        # The loop always starts where it can act. An episode that starts at the end has no steps.
        starts = generator(seed, 2).choice(len(mdp.start), plan.length, p=mdp.start)
        over = mdp.is_terminal[starts]
        returns[over] = totals[over] = mdp.final_values[starts[over]]
        lengths[over] = cut[over] = 0
    returns, totals = task.sign * returns + 0.0, task.sign * totals + 0.0
    return Simulation(returns, totals, lengths.astype(np.int64), cut != 0, run.trajectory)
