"""Telling which kind of environment was given."""

import sys
from typing import Any

from mdpkit.learning.environments.compiled import CompiledWorld, is_compiled
from mdpkit.learning.environments.gym import gymnasium_task
from mdpkit.learning.environments.interpreted import InterpretedWorld
from mdpkit.learning.environments.sampled import SampledWorld
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.timed import TimedWorld
from mdpkit.models.building.arguments import checked_discount
from mdpkit.models.held import held_if_timed
from mdpkit.models.kinds import wrong_model
from mdpkit.models.mdp import MDP
from mdpkit.models.simulator import Simulator
from mdpkit.models.timing import refuse_timing


def is_gymnasium(env: Any) -> bool:
    """Whether this is one Gymnasium environment, told without importing Gymnasium."""
    gymnasium = sys.modules.get("gymnasium")
    return gymnasium is not None and isinstance(env, gymnasium.Env)


def gymnasium_discount(env: Any, discount: float | None) -> float:
    """Return the discount. Only an environment from `to_gymnasium` has one of its own."""
    if discount is None and getattr(env.unwrapped.spec, "namespace", None) == "mdpkit":
        discount = env.unwrapped.discount
    return checked_discount(discount)


def task_of(env: Any, discount: float | None = None, timed: bool = False) -> Task:
    """Describe an `MDP`, a `Simulator`, anything with ``as_simulator()``, or a Gymnasium env.

    Only a caller that is `timed` may be given durations or rates.
    """
    if isinstance(env, Task):
        return env
    if hasattr(env := held_if_timed(env), "as_simulator"):
        env = env.as_simulator()
    if is_gymnasium(env):
        return gymnasium_task(env, gymnasium_discount(env, discount))
    if not isinstance(env, MDP | Simulator):
        raise wrong_model(env, "an MDP, a Simulator or a Gymnasium environment")
    if not timed:
        refuse_timing(env, "This call counts steps, so it")
    if discount is not None and discount != env.discount:
        env = env.replace(discount=discount)
    shared: Any = {"sign": -1.0 if env.minimize else 1.0, "time_limit": env.time_limit}
    if isinstance(env, MDP) or env.hides_model:
        mdp = env if isinstance(env, MDP) else env.reveal()
        sampled = TimedWorld if mdp.timing else SampledWorld
        return Task(mdp, sampled, mdp.discount, mdp.states, mdp.actions, mdp=mdp, **shared)
    world = CompiledWorld if is_compiled(env) else InterpretedWorld
    described = env.discount, env.states, env.actions, env.bounds
    return Task(env, world, *described, mdp=env.model, **shared)
