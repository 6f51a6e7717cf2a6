"""A model for each step, as a table with a step column or arrays with a step axis give."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building import from_frame
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.building.arguments import checked_discount, numbers, start_distribution
from mdpkit.models.building.quantities import by_pair, given_quantities
from mdpkit.models.building.validation import inspect
from mdpkit.models.labels import Labels, named
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, frozen, make_rows
from mdpkit.models.settings import flag
from mdpkit.models.timing import Amounts

#: With no other options, all the steps' arrays are checked and stored as one.
_STACKABLE = {"discount", "minimize", "start", "measures"}

#: The first step's attributes stand for all the steps'.
_SHARED = "action_labels", "discount", "minimize", "measures", "time_limit", "must_terminate"


def step_naming(mdp: Any) -> tuple[str, int]:
    """Return what to call the steps that begin with a model, and the number of the first."""
    return getattr(mdp, "step_label", None) or ("step", 0)


def with_step_names(frame: Any, mdp: Any) -> Any:
    """Add a column such as "Age" to a frame with a step column, if the model's table had one."""
    name, first = step_naming(mdp)
    if name not in frame:
        frame.insert(1, name, frame["step"] + first)
    return frame


def _array(data: Any, what: str) -> Floats:
    if is_labelled(data) or (isinstance(data, list | tuple) and any(map(is_labelled, data))):
        raise ModelError(
            f"The {what} must be a plain array. To read frames by their labels, build a list with "
            "MDP.from_arrays for each step."
        )
    return numbers(data, what)


def _like_transitions(data: Any, what: str, shape: tuple[int, ...], is_chain: bool) -> Floats:
    """Return amounts with the transitions' four axes, of which any may have one entry."""
    array = given = _array(data, what)
    if is_chain and array.ndim == 3:
        array = array[:, :, None]
    fits = (
        given.ndim in (0, 2, 3, 3 if is_chain else 4) and array.shape[1:] == shape[1 : array.ndim]
    )
    if not fits or array.shape[:1] not in ((), (1,), shape[:1]):
        raise ModelError(
            f"The {what} have shape {given.shape}. They need the transitions' first two or more "
            f"axes, starting with the {shape[0]} steps; or with 1, if they are the same at each."
        )
    return array.reshape(array.shape + (1,) * (4 - array.ndim))


def _stacked(
    chances: Floats, amounts: dict[str, Floats], actions: Labels, options: Any
) -> MDP | None:
    """Return one model with each step's states in turn; None if anything needs a closer look."""
    steps, n, width, _ = shape = chances.shape
    places, pairs = chances.ravel().nonzero()[0], steps * n * width
    found = {}
    for name, array in amounts.items():
        if not np.isfinite(array).all():
            return None
        whole = np.empty(shape)
        whole[...] = array
        found[name] = frozen(whole.take(places), float)
    layout = np.arange(0, pairs + 1, width), places.searchsorted(np.arange(0, pairs * n + 1, n))
    rows = make_rows(*layout, places % n, chances.take(places), np.zeros(pairs))
    if not inspect(rows, n).clean:
        return None
    minimize = flag("minimize", options.get("minimize") or False)
    rewards, own = by_pair(rows, frozen(0.0 - found.pop(""), float) if minimize else found.pop(""))
    return MDP(
        Labels(range(steps * n)),
        actions,
        rows._replace(rewards=frozen(rewards, float)),
        frozen(np.arange(pairs) % width, np.int32),
        own,
        frozen(np.zeros(steps * n), float),
        checked_discount(options.get("discount")),
        minimize,
        measures={name: Amounts(lumps) for name, lumps in found.items()},
    )


class StepModels(Sequence[MDP]):
    """A model for each step. It reads like a list, and goes wherever a list of models does.

    `load` returns one for a table with a step column. `from_arrays` builds all the steps at once,
    which is far quicker than one at a time.

    Attributes
    ----------
    states, action_labels, discount, minimize, start, measures
        Those of the first step.
    stack : MDP or None
        The storage, where the steps were built at once: each step's states in turn, with the
        successors counted from 0 in each.
    """

    stack: MDP | None = None

    def __init__(self, models: Iterable[MDP]) -> None:
        self._models: list[Any] = list(models)
        if not self._models or not all(isinstance(mdp, MDP) for mdp in self._models):
            raise ModelError(
                "StepModels takes a list with an MDP for each step. solve_horizon also takes a "
                "plain list of computed or factored models."
            )
        self.states, self.start = self._models[0].states, self._models[0].start

    @classmethod
    def _of_stack(cls, stack: MDP, states: Labels, start: Floats | None) -> "StepModels":
        models = cls.__new__(cls)
        models.stack, models.states, models.start = stack, states, start
        models._models = [None] * (len(stack.states) // len(states))
        return models

    @staticmethod
    def from_rows(frame: Any, **options: Any) -> "StepModels":
        """Build the models from a data frame with a step column, as `load` does from a file."""
        found = from_frame.is_frame(frame) and from_frame.from_frame(frame, options)
        if not isinstance(found, list):
            raise ModelError("StepModels.from_rows needs a data frame with a step column.")
        return StepModels(MDP(*parts) for parts in found)

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> "StepModels":
        """Build the models from arrays whose first axis is the step k.

        Parameters
        ----------
        transitions : array
            ``P[k, s, a, t]``, or ``P[k, s, t]`` for a Markov chain.
        rewards : array
            With the first two or more axes of `transitions`, such as ``R[k, s]``. The first may
            have one entry, for all the steps. Measures have the same form.
        states, actions : sequence, optional
            The labels, in the arrays' order.
        **options
            See `MDP`.

        Examples
        --------
        >>> ageing = [[[1 - p, p], [0, 1]] for p in (0.1, 0.2, 0.5)]
        >>> models = StepModels.from_arrays(ageing, [[1, 0]], states=["alive", "dead"], discount=1)
        >>> len(models), models[2].outcomes("alive", 0)
        (3, [('alive', 0.5, 1.0), ('dead', 0.5, 1.0)])
        """
        chances = _array(transitions, "transitions")
        if chances.ndim not in (3, 4) or chances.shape[1] != chances.shape[-1] or not chances.size:
            raise ModelError(
                "The transitions must be P[step, state, action, next state] or P[step, state, "
                f"next state], not of shape {chances.shape}."
            )
        is_chain = chances.ndim == 3
        chances = chances[:, :, None] if is_chain else chances
        given = {("", ""): rewards} | given_quantities(options)
        arrays = {
            key: _like_transitions(
                x, f"amounts of {key[1] or key[0] or 'reward'}", chances.shape, is_chain
            )
            for key, x in given.items()
            if not callable(x)
        }
        labels = (
            named(states, chances.shape[1], "state"),
            named(actions, chances.shape[2], "action"),
        )
        if options.keys() <= _STACKABLE and len(arrays) == len(given):
            by_name = {name: array for (_, name), array in arrays.items()}
            if stack := _stacked(chances, by_name, labels[1], options):
                start = start_distribution(labels[0], options.get("start"))
                return StepModels._of_stack(stack, labels[0], start)
        return StepModels(
            _at_step(k, chances, arrays, labels, options) for k in range(len(chances))
        )

    def _view(self, step: int) -> MDP:
        assert self.stack is not None
        stack, n = self.stack, len(self.states)
        rows = stack.rows.part(step * n, (step + 1) * n)._replace(first_state=0)
        first = stack.rows.first_outcome[stack.rows.first_pair[step * n]]
        span, own = slice(first, first + len(rows.successors)), stack.outcome_rewards
        return replace(
            stack,
            states=self.states,
            rows=rows,
            pair_actions=stack.pair_actions[: len(rows.rewards)],
            outcome_rewards=own if own is None else own[span],
            final_values=stack.final_values[:n],
            start=self.start,
            measures={name: amounts.taking(span) for name, amounts in stack.measures.items()},
        )

    def __len__(self) -> int:
        return len(self._models)

    @overload
    def __getitem__(self, step: int) -> MDP: ...
    @overload
    def __getitem__(self, step: slice) -> "StepModels": ...
    def __getitem__(self, step: int | slice) -> "MDP | StepModels":
        if isinstance(step, slice):
            return StepModels(self[k] for k in range(len(self))[step])
        if self._models[step] is None:
            self._models[step] = self._view(step % len(self))
        return self._models[step]  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name in _SHARED:
            return getattr(self.stack or self[0], name)
        raise AttributeError(f"StepModels has no {name!r}. Each step's model is models[step].")

    def weighted(self, /, **weights: float) -> "StepModels":
        """Return the models with a blend as their reward; see `MDP.weighted`."""
        if self.stack is None:
            return StepModels(mdp.weighted(**weights) for mdp in self)
        return StepModels._of_stack(self.stack.weighted(**weights), self.states, self.start)

    def replace(self, **changes: Any) -> "StepModels":
        """Return the models with another ``discount`` or ``start``; see `MDP.replace`."""
        return StepModels(mdp.replace(**changes) for mdp in self)

    def __repr__(self) -> str:
        return f"Models for {len(self):,} steps. The first: {self[0]!r}"


def _at_step(step: int, chances: Floats, arrays: Any, labels: Any, options: Any) -> MDP:
    """Build one step's model, with every check."""
    own: Any = {
        key: dict(x) if key.startswith("measure") and x else x for key, x in options.items()
    }
    for (keyword, name), array in arrays.items():
        amounts = np.broadcast_to(array, chances.shape)[step]
        (own[keyword] if name else own)[name or keyword] = amounts
    names: Any = {"states": labels[0], "actions": labels[1], "action_first": False}
    try:
        return MDP.from_arrays(chances[step], own.pop(""), **names | own)
    except ModelError as error:
        raise ModelError(
            f"Step {step}: {error}", [f"Step {step}: {x}" for x in error.faults]
        ) from None
