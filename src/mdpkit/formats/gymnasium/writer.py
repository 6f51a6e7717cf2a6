"""`to_gymnasium`."""

from typing import Any

from mdpkit.errors import import_extra
from mdpkit.models.kinds import wrong_model
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import whole
from mdpkit.models.simulator import Simulator
from mdpkit.models.timing import refuse_timing


def to_gymnasium(model: Any, *, max_steps: int | None = None) -> Any:
    """Return a model as a Gymnasium environment, for the agents of other libraries.

    Observations and actions are positions, from 0, in ``env.unwrapped.states`` and ``.actions``; a
    simulator with `bounds` gives real vectors. Costs are negated, and a final value is paid,
    discounted, with the last reward. ``info["action_mask"]`` and ``action_masks()`` say which
    actions are available. One that is not stands for the state's first, so an agent that ignores
    the masks gains nothing by it.

    ``env.unwrapped.policy(act)`` turns a function from observations to actions into a `Policy` of
    the model, which `policy_loss` scores exactly.

    Parameters
    ----------
    model : MDP, Simulator, POMDP, or anything else with ``as_simulator()``
    max_steps : int, optional
        Cut episodes short after this many steps; by default, at the model's own time limit.

    Examples
    --------
    >>> import mdpkit as mk
    >>> env = to_gymnasium(mk.problems.inventory())
    >>> observation, info = env.reset(seed=0, options={"state": 2})
    >>> observation, info["action_mask"].tolist()
    (2, [1, 1, 0, 0])
    """
    gymnasium = import_extra("gymnasium", "gymnasium")
    from mdpkit.formats.gymnasium.environments import ModelEnv, SimulatorEnv

    if hasattr(model, "as_simulator"):
        model = model.as_simulator()
    if not isinstance(model, MDP | Simulator):
        raise wrong_model(model, "an MDP or a Simulator")
    refuse_timing(model, "A Gymnasium environment")
    if isinstance(model, Simulator) and model.hides_model:
        model = model.reveal()
    kind = ModelEnv if isinstance(model, MDP) else SimulatorEnv
    env = kind(model)
    env.spec = gymnasium.envs.registration.EnvSpec("mdpkit/Model-v0", kind, kwargs={"model": model})
    limit = model.time_limit if max_steps is None else whole("max_steps", max_steps, 1)
    return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)
