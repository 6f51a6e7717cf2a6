"""Value functions that are linear in features."""

import threading
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.compiling.fields import Fixed
from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.storage import enlarge, keys
from mdpkit.learning.values.features.base import Encoder, FeatureMap, Sparse, rows_for
from mdpkit.learning.values.features.custom import Features
from mdpkit.learning.values.priors import finite
from mdpkit.learning.values.tables import Values, check_action
from mdpkit.models.rows import Floats, frozen

#: Many observations are evaluated in blocks of about this many features.
BLOCK = 2**20


class Basis(Struct):
    """Feature vectors in rows. A rule's "state" is the number of a row.

    Listed states each have their own row, filled beforehand. Otherwise the episode's latest states
    take turns in a ring of rows, which grows if the rule looks back without limit. Where actions
    are masked, such a row has a menu: the positions of the available actions, and last their count.
    """

    scale: float

    grows = ("indices", "x", "counts", "menus")

    def __init__(self, task: Task, features: FeatureMap, span: int | None) -> None:
        if task.states is None:
            example = task.world.example(task)
            encoder = features.encoder(example, task.bounds)
            indices, x = rows_for(64 if span is None else 1 << span.bit_length(), len(encoder.x))
            counts, size = np.zeros(len(x), np.int64), encoder.size
            spare = features.encoder(example, task.bounds)
            sample = spare.encode_all([example]).x[0]
        else:
            encoder = spare = Encoder(0, 0, 0)
            acting = np.flatnonzero(np.diff(task.pairs.first))
            sparse = features.of_listed(task.states, acting, task.bounds)
            (indices, x), size = rows_for(len(task.states), sparse.x.shape[1]), sparse.size
            indices[acting], x[acting], sample = sparse.indices, sparse.x, sparse.x[0]
            counts = ((x != 0) * np.arange(1, x.shape[1] + 1)).max(1)
            indices, x, counts = (
                frozen(indices, np.int64),
                frozen(x, float),
                frozen(counts, np.int64),
            )
        has_menus = task.reads_masks and task.states is None
        longest = float((x * x).sum(1).max()) if features.normalize else 1.0
        super().__init__(
            indices=indices,
            x=x,
            counts=counts,
            menus=np.zeros((len(counts) * has_menus, task.width + 1), np.int32),
            has_menus=Fixed(has_menus),
            listed=Fixed(task.states is not None),
            keeps_all=span is None,
            observation=encoder.observation,
            fresh_indices=encoder.indices,
            fresh_x=encoder.x,
            encode=encoder.bind(),
            adapts=features.normalize,
            scale=1 / max(longest, 1e-300),
        )
        self.size, self.encoder, self.features = size, encoder, features
        self.binary = features.is_binary(x if self.listed else None)
        self.constant = features.constant(size, sample)
        self.spare, self.lock = spare, threading.Lock()
        self.saved_keys = keys("scale", "indices", "x", "counts", *["menus"] * has_menus)

    def store(self, observation: Floats, age: int) -> int:
        """Put the latest observation's features in a row, and return its number."""
        if self.keeps_all and age == len(self.counts):
            self.grow()
        for k in range(len(self.observation)):
            self.observation[k] = observation[k]
        row, count, squared = age & (len(self.counts) - 1), self.encode(), 0.0
        for k in range(count):
            self.indices[row, k], self.x[row, k] = self.fresh_indices[k], self.fresh_x[k]
            squared += self.fresh_x[k] * self.fresh_x[k]
        self.counts[row] = count
        if self.adapts and squared * self.scale > 1:
            self.scale = 1 / squared
        return row

    @in_python
    def grow(self) -> None:
        for name in self.grows:
            enlarge(self, name, 2 * len(getattr(self, name)))

    def of(self, observations: Any) -> Sparse:
        """Return the features of observations, without disturbing the run. For Python only."""
        with self.lock:
            return self.spare.encode_all(observations)


class LinearValues(Values):
    """Q(s, a) = w_a·x(s): the features of the state, and a column of weights for each action."""

    saved_keys = keys("weights", "basis")

    def __init__(self, space: Space, basis: Basis) -> None:
        columns = len(space.action_labels) if self.per_action else 1
        weights = np.zeros(basis.size * columns)
        super().__init__(space=space, basis=basis, columns=columns, weights=weights)
        self.binary = basis.binary

    def encode(self, place: int, age: int) -> int:
        basis, space = self.basis, self.space
        if basis.listed:
            return place
        row = basis.store(space.observation, age)
        if basis.has_menus:
            count = basis.menus[row, basis.menus.shape[1] - 1] = space.n_actions(place)
            for action in range(count):
                basis.menus[row, action] = space.position(place, action)
        return row

    def n_actions(self, state: int) -> int:
        if self.basis.has_menus:
            return self.basis.menus[state, self.basis.menus.shape[1] - 1]
        return self.space.n_actions(self.place(state))

    def position(self, state: int, action: int) -> int:
        if self.basis.has_menus:
            return self.basis.menus[state, action]
        return self.space.position(self.place(state), action)

    def place(self, state: int) -> int:
        return state if self.basis.listed else 0

    def step_scale(self) -> float:
        return self.basis.scale

    def column(self, state: int, action: int) -> int:
        if not self.per_action:
            return 0
        check_action(action, self.n_actions(state))
        if not self.basis.listed:
            return self.position(state, action)
        return self.space.pair_actions[self.space.pair(state, action)]

    def n_features(self, state: int) -> int:
        return self.basis.counts[state]

    def feature(self, state: int, action: int, k: int) -> tuple[int, float]:
        index = self.basis.indices[state, k] * self.columns + self.column(state, action)
        return index, self.basis.x[state, k]

    def value(self, state: int, action: int = 0) -> float:
        total = 0.0
        for k in range(self.n_features(state)):
            index, x = self.feature(state, action, k)
            total += self.weights[index] * x
        return total

    def add(self, state: int, action: int, amount: float) -> None:
        for k in range(self.n_features(state)):
            index, x = self.feature(state, action, k)
            self.weights[index] += amount * x

    def n_weights(self) -> int:
        return len(self.weights)

    def like(self, per_action: bool | None = None) -> "LinearValues":
        per_action = self.per_action if per_action is None else per_action
        return (LinearValues if per_action else LinearStateValues)(self.space, self.basis)

    def _times(self, weights: Floats, indices: Any, x: Floats) -> Floats:
        # The terms are added in the compiled loop's order, so that both see the same ties.
        terms = weights.reshape(-1, self.columns)[indices] * x[..., None]
        return terms.cumsum(1)[:, -1]

    def tabulate(self, weights: Floats) -> Floats:
        """Return the value of each listed pair, or state, under these weights. For Python only."""
        basis, space = self.basis, self.space
        size = max(BLOCK // basis.x.shape[1], 1)
        blocks = (slice(k, k + size) for k in range(0, len(basis.x), size))
        values = np.concatenate(
            [self._times(weights, basis.indices[b], basis.x[b]) for b in blocks]
        )
        if not self.per_action:
            return values[:, 0]
        return values[np.arange(len(values)).repeat(np.diff(space.first_pair)), space.pair_actions]

    def evaluate(self, weights: Floats, observations: Any) -> Floats:
        """Return a row of values for each observation. For Python only."""
        size = max(BLOCK // self.basis.x.shape[1], 1)
        blocks = (observations[k : k + size] for k in range(0, max(len(observations), 1), size))
        return np.concatenate([self._times(weights, *self.basis.of(b)[:2]) for b in blocks])


class LinearStateValues(LinearValues):
    """V(s) = w·x(s)."""

    per_action = False


def _initial_weights(q: LinearValues, initial: Any) -> Floats:
    """Return the weights to start from, with the user's signs."""
    shape = (q.basis.size, q.columns)
    if isinstance(initial, Real):
        if initial and q.basis.constant is None:
            raise ModelError("With features of your own, give initial as weights, not as a number.")
        one = q.basis.constant if initial else np.zeros(shape[0])
        return np.outer(one, np.full(shape[1], finite(initial, "initial")))
    if hasattr(initial, "_reader"):
        theirs, own = initial._reader.rule.features, q.basis.features
        if type(feature_map(theirs)) is not type(own) or (
            type(own) is not Features and theirs != own
        ):
            raise ModelError("initial is a run with other features, so its weights do not fit.")
        initial = initial.weights
    elif callable(initial) or hasattr(initial, "items") or hasattr(initial, "value"):
        raise ModelError(
            "With features, initial must be a number, the weights, or a run with the same "
            "features. To use a guess at the values, pass it as potential=."
        )
    weights = finite(initial, "initial")
    if weights.shape not in (shape, shape[:1]):
        wanted = shape if q.per_action else shape[:1]
        raise ModelError(f"initial must be weights of shape {wanted}, not {weights.shape}.")
    return np.broadcast_to(weights.reshape(shape[0], -1), shape)


def feature_map(features: Any) -> FeatureMap | None:
    """Return what was given as ``features=``, with a bare function or matrix wrapped."""
    return features if isinstance(features, FeatureMap | None) else Features(features)


def linear_values(task: Task, rule: Any, clock: Struct, per_action: bool) -> LinearValues:
    """Return a rule's main value function, at its initial weights."""
    features, anonymous = feature_map(rule.features), task.states is None
    assert features is not None
    basis = Basis(task, features, rule.span)
    dimensions = len(basis.observation if task.bounds is None else task.bounds) * anonymous
    basis.encoder.space = space = Space(task, clock, anonymous, dimensions)
    q = (LinearValues if per_action else LinearStateValues)(space, basis)
    q.weights[:] = rule.sign_in(task) * _initial_weights(q, rule.initial).ravel() + 0.0
    return q
