"""What is asked of each of many models, and how they are built and shared among the cores."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mdpkit.errors import Error, ModelError
from mdpkit.models.building.arguments import start_distribution
from mdpkit.models.course import is_listed
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.average import evaluate_average, solve_average
from mdpkit.planning.horizon.evaluate import evaluate_horizon
from mdpkit.planning.horizon.solve import solve_horizon
from mdpkit.planning.solve import evaluate, solve
from mdpkit.results.text import quoted
from mdpkit.runtime import progress
from mdpkit.runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")

#: With fewer transitions, a solve is mostly Python, and threads would only wait for each other.
_WORTH_THREADS = 10_000


class Question(NamedTuple):
    """An objective, and the start whose value is reported."""

    average: bool
    horizon: int | None
    start: Any
    tol: float | None

    def _has_steps(self, model: Any) -> bool:
        has_steps = self.horizon is not None or is_listed(model)
        if has_steps and self.average:
            raise ModelError("average= does not go with a horizon, or with a model for each step.")
        return has_steps

    def best(self, model: Any, guess: Any = None) -> Any:
        """Solve a model, from a guess of its values where the method can use one."""
        if self._has_steps(model):
            return solve_horizon(model, self.horizon, tol=self.tol)
        if self.average:
            return solve_average(model, tol=self.tol)
        return solve(
            model, tol=self.tol, initial=None if getattr(model, "objective", None) else guess
        )

    def follow(self, model: Any, rules: list[Any], guess: Any) -> Floats:
        """Return the values of a rule for each step, or of the only one."""
        if self._has_steps(model) or model.objective == "horizon":
            return evaluate_horizon(model, rules, keep="first", tol=self.tol).values
        if self.average or model.objective:
            return evaluate_average(model, rules[0], tol=self.tol).values
        return evaluate(model, rules[0], tol=self.tol, initial=guess).values

    def starting(self, mdp: Any) -> tuple["Question", str]:
        """Return the question with the first state for a start if there is none, and its name."""
        if self.start is None and mdp.start is None:
            first = mdp.states[0]
            return self._replace(start={first: 1.0}), f"in state {quoted(mdp.states, first)}"
        if self.start is not None and self.start in mdp.states:
            return self, f"in state {quoted(mdp.states, self.start)}"
        return self, "at the start"

    def chances(self, mdp: Any) -> Floats:
        """Return the chance of starting in each state."""
        return mdp.start if self.start is None else start_distribution(mdp.states, self.start)  # type: ignore[no-any-return, return-value]


class Builder:
    """The caller's function. It runs in one thread at a time, and its errors name its settings."""

    def __init__(self, build: Callable[..., Any]) -> None:
        self._build, self._lock = build, threading.Lock()

    def using(self, settings: Mapping[str, Any], work: Callable[[Any], R]) -> R:
        """Return the result of some work on the model for some settings."""
        where = "With " + ", ".join(f"{name}={setting_text(x)}" for name, x in settings.items())
        try:
            with self._lock:
                model = self._build(**settings)
            return work(model)
        except Error as error:
            error.args = (f"{where}: {error.args[0]}", *error.args[1:])
            raise
        except Exception as error:
            error.add_note(f"{where}.")
            raise


def setting_text(setting: Any, digits: int = 6) -> str:
    """Return a setting as short text."""
    return f"{setting:.{digits}g}" if isinstance(setting, float) else str(setting)


def size_of(result: Any) -> int:
    """Return about the work of one backup of a solved model, times any steps."""
    mdp = result.mdp
    size = mdp.rows.n_transitions if isinstance(mdp, MDP) else len(mdp.pair_actions)
    return int(size * np.ceil(getattr(result, "horizon", 1) / 100))


def each(work: Callable[[T], R], items: Sequence[T], size: int) -> list[R]:
    """Do some work for every item: on all cores, if the models have that `size`."""
    results: list[R] = []
    for first in range(0, len(items), 32):
        some = items[first : first + 32]
        with progress.listening(None):
            results += parallel_map(work, some) if size >= _WORTH_THREADS else map(work, some)
        progress.report("solving models", len(results), len(items))
    return results
