"""`simulate` and `play`, which choose how a policy is followed."""

from dataclasses import replace
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Plan
from mdpkit.learning.environments.gym import first_seed
from mdpkit.learning.environments.kinds import gymnasium_discount, is_gymnasium, task_of
from mdpkit.learning.environments.played import Played
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.simulation.episodes import needs_episodes, simulate_known
from mdpkit.learning.simulation.following import Follow, follow, replay_of
from mdpkit.learning.simulation.in_step import goes_in_step, simulate_in_step
from mdpkit.models.building.arguments import checked_discount
from mdpkit.results.simulation import Simulation

#: In `play` without ``max_steps``, an episode this long is taken never to end.
ENDLESS = 200_000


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
    if replay := replay_of(env, policy, discount):
        return follow(*replay, plan)
    if is_gymnasium(env):
        played = Played(env, policy, first_seed(seed), plan.trajectory_length)
        return follow(played.task(gymnasium_discount(env, discount)), Follow(), plan)
    return follow(task_of(env, discount), Follow(policy=policy), plan)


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
    return follow(played.task(checked_discount(discount)), Follow(), plan)
