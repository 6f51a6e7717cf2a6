"""Playing a policy in a real Gymnasium environment."""

from collections import deque
from collections.abc import Callable, Mapping
from inspect import signature
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError
from mdpkit.models.building.assembly import checked_discount
from mdpkit.models.settings import whole
from mdpkit.runtime import progress

if TYPE_CHECKING:
    from mdpkit.learning.simulation import Simulation

#: Without ``max_steps``, an episode this long is taken never to end.
ENDLESS = 200_000


def play(
    env: Any,
    policy: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int | None = None,
    discount: float | None = None,
    trajectory_length: int = 1000,
) -> "Simulation":
    """Run a policy in a Gymnasium environment, with its own wrappers, time limit and rendering.

    Unlike `simulate`, this takes any spaces and a finite-horizon plan. The result is the same kind.

    Parameters
    ----------
    env : gymnasium.Env
    policy : result, Policy, mapping or callable
        The result of `solve_horizon` acts by the number of steps elapsed.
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
    from mdpkit.learning.engine.recording import Transition
    from mdpkit.learning.simulation import Simulation

    if not hasattr(env, "observation_space") or hasattr(env, "num_envs"):
        raise ModelError(
            f"play needs one Gymnasium environment, not {type(env).__name__}. "
            "For a model or a simulator, use simulate."
        )
    episodes, seed = whole("episodes", episodes, 1), whole("seed", seed)
    limit = ENDLESS if max_steps is None else whole("max_steps", max_steps, 1)
    if discount is None:
        discount = getattr(getattr(policy, "mdp", None), "discount", 1.0)
    discount = checked_discount(discount)
    # The environment seeds its generator with `seed` itself, so the policy's stream must differ.
    act = _actor(policy, np.random.default_rng([seed, 1]))

    records = []
    latest: deque[Transition] = deque(maxlen=whole("trajectory_length", trajectory_length))
    for episode in range(episodes):
        state, _ = env.reset(seed=None if episode else seed)
        discounted = total = 0.0
        for step in count():
            before, action = state, act(state, step)
            state, reward, ended, cut, _ = env.step(action)
            discounted, total = discounted + discount**step * float(reward), total + float(reward)
            last = bool(ended or cut or step + 1 == limit)
            ending = bool(ended), last and not ended
            latest.append(Transition(before, action, float(reward), state, *ending))
            if last:
                break
        if not (ended or cut or max_steps):
            raise ConvergenceError(
                f"An episode has not ended after {limit:,} steps, and may never. Pass max_steps=."
            )
        records.append((discounted, total, step + 1, not ended))
        progress.report("Playing", episode + 1, episodes)
    returns, totals, lengths, cuts = map(np.array, zip(*records, strict=True))
    return Simulation(returns, totals, lengths, cuts, list(latest))


def _actor(policy: Any, rng: np.random.Generator) -> Callable[[Any, int], Any]:
    """Return a function from the state and the steps elapsed to an action."""
    if hasattr(policy, "action") and "step" in signature(policy.action).parameters:
        return policy.action
    rule = getattr(policy, "policy", policy)
    if not callable(rule) and not hasattr(rule, "__getitem__"):
        raise ModelError(f"A policy must be a result, a mapping or a function, not {policy!r}.")

    def act(state: Any, step: int) -> Any:
        try:
            entry = rule(state) if callable(rule) else rule[state]
        except LookupError:
            raise ModelError(f"The policy has no action for state {state!r}.") from None
        if isinstance(entry, Mapping):
            return list(entry)[rng.choice(len(entry), p=list(entry.values()))]
        return entry

    return act
