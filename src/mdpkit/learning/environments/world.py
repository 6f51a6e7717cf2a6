"""What the loop asks of an environment."""

from typing import Any

from mdpkit.compiling.structs import Bound, Struct, entry
from mdpkit.learning.environments.task import Task
from mdpkit.learning.storage import keys
from mdpkit.models.mdp import MDP
from mdpkit.results.simulation import Transition

#: How a step leaves the episode. Ending stops bootstrapping; being cut short does not.
GOING, ENDED, CUT = range(3)


class World(Struct):
    """An environment in one run. It is made as ``World(task, space, seed)``.

    The loop calls it through pointers, so a learner is compiled once for all environments.
    """

    is_interpreted = False
    saved_keys = keys()

    def reset(self) -> int:
        """Begin an episode, and return the place of its first state."""
        raise NotImplementedError

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        """Return the next state's place, the reward to be maximised, and GOING, ENDED or CUT."""
        raise NotImplementedError

    @staticmethod
    def example(task: Task) -> Any:
        """Return some observation, so that features can be checked before the run starts."""
        raise NotImplementedError

    @staticmethod
    def published_model(task: Task) -> MDP | None:
        """Return a model that the environment publishes, if it has one that can be trusted."""
        return None

    @staticmethod
    def tabular(task: Task) -> Task:
        """Return the task as a learner with a table needs it."""
        return task

    def handle(self) -> Struct:
        """Return what the loop calls `reset` and `step` on."""
        return Struct(reset=Bound(_reset, self), step=Bound(_step, self))

    def relabel(self, trajectory: list[Transition]) -> list[Transition]:
        """Return the latest steps as the user knows them, given those that the loop recorded."""
        return trajectory

    def checkpoint(self) -> Any:
        """Return, as JSON data, any state that the struct's own fields do not hold."""
        return None

    def restore(self, checkpoint: Any) -> None:
        """The inverse of `checkpoint`."""


@entry
def _reset(world: Any) -> int:
    return world.reset()


@entry
def _step(world: Any, place: int, action: int) -> tuple[int, float, int]:
    return world.step(place, action)
