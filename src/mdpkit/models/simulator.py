"""A process that can be sampled, but whose probabilities are not on show."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from dataclasses import replace as replaced
from inspect import signature
from typing import Any, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import checked_discount, numbers
from mdpkit.models.kinds import check_stored
from mdpkit.models.labels import Labels, counted_or_listed, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, frozen
from mdpkit.models.settings import flag, whole
from mdpkit.models.timing import refuse_time_and_measures


@dataclass(frozen=True, eq=False, repr=False)
class Simulator:
    """An environment given by two functions, for `learn`, `compare` and `simulate`.

    If the functions are compiled with ``numba.njit``, a run never enters the interpreter. The state
    must then be a number, a tuple of numbers or a one-dimensional array, and the actions numbers.

    Parameters
    ----------
    reset : callable
        ``reset(rng)`` returns the first state of an episode. `rng` is a NumPy generator, and must
        be the only source of randomness if seeds are to repeat.
    step : callable
        ``step(state, action, rng)`` returns ``(next_state, reward, ended)``.
    actions : sequence, int or callable
        The actions, their number, or a function that lists those of a state.
    discount : float
        γ, from 0 to 1.
    states : sequence or int, optional
        All the states, or their number. Without it they are found as they occur.
    bounds : sequence of (low, high), optional
        The range of each coordinate, if the states are vectors of real numbers.
    names : sequence of str, optional
        What those coordinates are called, for plots.
    observe : callable, optional
        ``observe(state)`` is what the learner sees in place of the state. `states`, `bounds` and
        `actions` then speak of observations.
    data : tuple, optional
        Arrays and numbers that `reset`, `step` and `observe` receive as a last argument.
    numbered : bool
        The functions take and return positions in `states` and `actions`, which only name them.
    minimize : bool
        The rewards are costs.
    time_limit : int, optional
        Cut episodes short after this many steps, unless ``max_steps=`` says otherwise.
    model : MDP, optional
        The true model. Learners never see it; `compare` scores their policies with it.

    Examples
    --------
    >>> def step(stock, order, rng):
    ...     sold = min(stock + order, int(rng.integers(3)))
    ...     return min(stock + order - sold, 4), 3.0 * sold - order, False
    >>> Simulator(lambda rng: 0, step, [0, 1, 2], discount=0.9)
    Simulator with 3 actions, discount 0.9
    """

    reset: Callable[..., Any]
    step: Callable[..., tuple[Any, float, bool]]
    actions: Any
    _: KW_ONLY
    discount: float = None  # type: ignore[assignment]
    states: Any = None
    bounds: Any = None
    names: Any = ()
    observe: Callable[..., Any] | None = None
    data: tuple[Any, ...] | None = None
    numbered: bool = False
    minimize: bool = False
    time_limit: int | None = None
    model: MDP | None = None

    def __post_init__(self) -> None:
        for name in ("reset", "step", "observe")[: 2 if self.observe is None else 3]:
            _check_function(name, getattr(self, name), self.data is not None)
        if not isinstance(self.model, MDP | None):
            raise ModelError(f"model must be an MDP, not a {type(self.model).__name__}.")
        states = self.model.states if self.states is None and self.model else self.states
        limit = self.time_limit
        vars(self).update(
            actions=self.actions
            if callable(self.actions)
            else counted_or_listed(self.actions, "action"),
            discount=checked_discount(self.discount),
            states=None if states is None else counted_or_listed(states, "state"),
            bounds=None if self.bounds is None else checked_ranges(self.bounds, "bounds"),
            names=Labels(()).with_fields(self.names).fields,
            numbered=flag("numbered", self.numbered),
            minimize=flag("minimize", self.minimize),
            time_limit=None if limit is None else whole("time_limit", limit, 1),
        )
        if self.names and (self.bounds is None or len(self.names) != len(self.bounds)):
            raise ModelError(f"names must have an entry for each of bounds, not {self.names!r}.")
        if self.numbered and callable(self.actions):
            raise ModelError("With numbered=True, actions must be a sequence.")

    @staticmethod
    def from_mdp(mdp: MDP) -> "Simulator":
        """Hide a model behind `reset` and `step`; `reveal` gives it back.

        Examples
        --------
        >>> env = Simulator.from_mdp(MDP.from_rows([("a", "go", "b", 1, 5)], discount=0.9))
        >>> env.step("a", "go", np.random.default_rng(0))
        ('b', 5.0, True)
        """
        check_stored(mdp)
        refuse_time_and_measures(mdp, "A Simulator")
        sampler = _Sampler(mdp)
        return Simulator(
            sampler.reset,
            sampler.step,
            mdp.actions,
            discount=mdp.discount,
            minimize=mdp.minimize,
            time_limit=mdp.time_limit,
            model=mdp,
        )

    @property
    def hides_model(self) -> bool:
        """Whether this came from `from_mdp`, so that compiled code can sample the model itself."""
        return getattr(self.step, "__func__", None) is _Sampler.step

    def reveal(self) -> MDP:
        """Return the true model, for scoring what was learned."""
        if self.model is None:
            raise ModelError("This simulator has no model to reveal. Give it one with model=.")
        return self.model

    def replace(self, **changes: Any) -> Self:
        """Return the same simulator with another ``discount`` or ``time_limit``."""
        if unknown := [name for name in changes if name not in ("discount", "time_limit")]:
            raise ModelError(f"Cannot replace {name_some(unknown)}, only discount and time_limit.")
        model = self.model.replace(**changes) if self.model else None
        if model and self.hides_model:
            sampler = _Sampler(model)
            changes.update(reset=sampler.reset, step=sampler.step)
        return replaced(self, model=model, **changes)

    def __repr__(self) -> str:
        sizes = [
            f"{len(labels):,} {noun}"
            for labels, noun in ((self.states, "states"), (self.actions, "actions"))
            if isinstance(labels, Labels)
        ]
        return (
            f"Simulator{' with ' if sizes else ''}{' and '.join(sizes)}, discount {self.discount}"
        )


def checked_ranges(ranges: Any, name: str) -> Floats:
    """Return a (low, high) row for each coordinate, or raise."""
    rows = np.atleast_2d(numbers(ranges, name))
    if rows.ndim != 2 or rows.shape[1] != 2 or not (rows[:, 0] < rows[:, 1]).all():
        raise ModelError(
            f"{name} must be a (low, high) pair for each coordinate, with low below high, "
            f"not {rows.tolist()}."
        )
    return frozen(rows.copy(), float)


@dataclass(frozen=True)
class _Sampler:
    """Steps through a model by hand. A final value is paid, discounted, with the last reward."""

    mdp: MDP

    def reset(self, rng: np.random.Generator) -> Any:
        weights = start_weights(self.mdp)
        return self.mdp.states[int(rng.choice(len(weights), p=weights / weights.sum()))]

    def step(
        self, state: Hashable, action: Hashable, rng: np.random.Generator
    ) -> tuple[Any, float, bool]:
        mdp, outcomes = self.mdp, self.mdp.outcomes(state, action)
        next_state, _, reward = outcomes[rng.choice(len(outcomes), p=[p for _, p, _ in outcomes])]
        pairs = mdp.pairs(next_state)
        if pairs and mdp.rows.rewards[pairs.start] == -np.inf:
            return next_state, -mdp.sign * np.inf if mdp.discount else reward, True
        final = mdp.sign * float(mdp.final_values[mdp.states.index(next_state)])
        return next_state, reward + mdp.discount * final, not pairs


def _check_function(name: str, function: Any, has_data: bool) -> None:
    if not callable(function):
        raise ModelError(f"{name} must be a function, not {function!r}.")
    own = {"reset": ["rng"], "step": ["state", "action", "rng"], "observe": ["state"]}[name]
    arguments = own + ["data"] * has_data
    try:
        signature(function).bind(*arguments)
    except ValueError:
        return  # A built-in function need not tell its signature.
    except TypeError as error:
        raise ModelError(
            f"{name} is called as {name}({', '.join(arguments)}), which does not fit: {error}."
        ) from None


def start_weights(mdp: MDP) -> Floats:
    """Return each state's weight as the first of an episode, which is never a terminal one."""
    weights = np.where(mdp.is_terminal, 0.0, 1.0 if mdp.start is None else mdp.start)
    if not weights.any():
        raise ModelError("The process starts in a terminal state, so there is nothing to do.")
    return weights
