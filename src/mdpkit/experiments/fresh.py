"""A new environment for each seed."""

from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.environments.task import Task


@dataclass(frozen=True)
class Fresh:
    """A function that builds an environment from a seed."""

    build: Any
    by_name: bool
    discount: float | None

    @staticmethod
    def of(env: Any, discount: float | None) -> "Fresh | None":
        """Return None unless `env` is a function with an argument ``seed``, or that needs one."""
        try:
            parameters = signature(env).parameters
        except (TypeError, ValueError):
            return None
        if "seed" in parameters and parameters["seed"].kind != Parameter.POSITIONAL_ONLY:
            return Fresh(env, True, discount)
        # A built-in problem that was not called has only defaults, and must not get the seed.
        needed = [
            x for x in parameters.values() if x.default is x.empty and x.kind < x.VAR_POSITIONAL
        ]
        return Fresh(env, False, discount) if len(needed) == 1 else None

    def task(self, seed: int) -> Task:
        """Return the task for a seed."""
        return task_of(self.build(seed=seed) if self.by_name else self.build(seed), self.discount)
