"""Following a policy, to see what it earns."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Plan, Session, check
from mdpkit.learning.environments.gym import first_seed, listed
from mdpkit.learning.environments.kinds import gymnasium_discount, is_gymnasium, task_of
from mdpkit.learning.environments.played import Played
from mdpkit.learning.environments.task import Task
from mdpkit.learning.episodes import needs_episodes, simulate_known
from mdpkit.learning.in_step import goes_in_step, simulate_in_step
from mdpkit.learning.rules.exploration import Softmax
from mdpkit.learning.rules.learner import PREFERENCES, STATE_VALUES, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.storage import Log
from mdpkit.learning.values.tables import Values
from mdpkit.models.building.assembly import checked_discount
from mdpkit.models.mdp import MDP
from mdpkit.results.simulation import Simulation
from mdpkit.runtime.randomness import Random, generator

#: In `play` without ``max_steps``, an episode this long is taken never to end.
ENDLESS = 200_000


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


def _replay(env: Any, policy: Any, discount: float | None) -> tuple[Task, Rule] | None:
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


def _follow(task: Task, rule: Rule, plan: Plan) -> Simulation:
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
    env : MDP, Simulator, POMDP, gymnasium.Env, or a list with a model for each step
    policy : optional
        Anything that `Policy` takes, a finite-horizon plan, a list with a policy for each step, or
        a `Lottery`. By default, every available action is equally likely.
    episodes, seed, max_steps, discount, trajectory_length
        As for `learn`. Episodes that may never end need `max_steps`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> cliff = mk.problems.cliff()
    >>> mk.simulate(cliff, mk.solve(cliff.replace(discount=0.99)), episodes=10)
    Mean return -13 (95% interval -13 to -13) over 10 episodes of 13.0 steps
    """
    plan = Plan("episode", episodes, seed, episodes, max_steps, trajectory_length)
    if hasattr(policy, "alpha_vectors"):
        # A policy over beliefs needs the model in order to track them.
        env = env if discount is None else env.replace(discount=discount)
        result = policy.simulate(episodes, seed=seed, max_steps=max_steps, pomdp=env)
        first = max(len(result.trajectory) - plan.trajectory_length, 0)
        return replace(result, trajectory=result.trajectory[first:])
    if goes_in_step(env, policy) and not isinstance(policy, Estimates):
        return simulate_in_step(env, policy, plan, discount)
    if needs_episodes(env, policy):
        return simulate_known(env, policy, plan, discount)
    if replay := _replay(env, policy, discount):
        return _follow(*replay, plan)
    if is_gymnasium(env):
        played = Played(env, policy, first_seed(seed), plan.trajectory_length)
        return _follow(played.task(gymnasium_discount(env, discount)), _Follow(), plan)
    return _follow(task_of(env, discount), _Follow(policy=policy), plan)


def play(
    env: Any,
    policy: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int | None = None,
    discount: float | None = None,
    trajectory_length: int = 1000,
) -> Simulation:
    """Run a policy in a Gymnasium environment, with its own wrappers, time limit and rendering.

    This is `simulate` on the environment's own terms: it gets `seed` itself, a function gets each
    observation as it comes, and no discount is needed.

    Parameters
    ----------
    env : gymnasium.Env
        Its spaces may be of any kind.
    policy
        Anything that `Policy` takes. The result of `solve_horizon` acts by the number of steps
        elapsed, and the episode is cut short at its horizon.
    episodes : int
    seed : int
        Seeds the environment and a stochastic policy.
    max_steps : int, optional
        Cut each episode short after this many steps.
    discount : float, optional
        By default that of the policy's model, or 1 if it has none.
    trajectory_length : int
        How many of the last steps to keep.

    Examples
    --------
    >>> import gymnasium
    >>> route = {36: 0, **dict.fromkeys(range(24, 35), 1), 35: 2}
    >>> play(gymnasium.make("CliffWalking-v1"), route, episodes=2).mean
    -13.0
    """
    if not hasattr(env, "observation_space") or hasattr(env, "num_envs"):
        raise ModelError(
            f"play needs one Gymnasium environment, not {type(env).__name__}. "
            "For a model or a simulator, use simulate."
        )
    plan = Plan("episode", episodes, seed, episodes, max_steps, trajectory_length)
    if discount is None:
        discount = getattr(getattr(policy, "mdp", None), "discount", 1.0)
    patience = ENDLESS if max_steps is None else None
    played = Played(env, policy, plan.seed, plan.trajectory_length, True, patience)
    return _follow(played.task(checked_discount(discount)), _Follow(), plan)
