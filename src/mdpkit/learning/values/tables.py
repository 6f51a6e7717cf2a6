"""Value functions, as update rules see them."""

from typing import Any

from numba.extending import overload

from mdpkit.compiling.elements import check_index
from mdpkit.compiling.structs import Struct
from mdpkit.learning.environments.space import Space
from mdpkit.learning.storage import keys
from mdpkit.models.rows import Floats


def check_action(action: int, count: int) -> None:
    """Keep an action from reaching another state's weights. Compiled, it acts in users' rules."""
    if not 0 <= action < count:
        raise IndexError("index is out of bounds")


@overload(check_action, inline="always")
def _check_action(action, count):  # type: ignore[no-untyped-def]
    return lambda action, count: check_index(action, count)


class Values(Struct):
    """Q(s, a) = w·x(s, a), where a table is the case of one feature for each pair.

    A rule that uses only these methods works on tables and on features alike. States are integers
    that stay valid for as long as the rule's ``span`` says. An action is a position among those
    that are available in its state. A function of states alone ignores the action.
    """

    per_action = True
    saved_keys = keys("weights")

    def value(self, state: int, action: int = 0) -> float:
        """Q(s, a)."""
        raise NotImplementedError

    def add(self, state: int, action: int, amount: float) -> None:
        """w ← w + amount·x(s, a)."""
        raise NotImplementedError

    def n_features(self, state: int) -> int:
        """Return how many features of a state may be other than 0."""
        raise NotImplementedError

    def feature(self, state: int, action: int, k: int) -> tuple[int, float]:
        """Return the k-th of them: its index in `weights`, and its value."""
        raise NotImplementedError

    def n_actions(self, state: int) -> int:
        """Return how many actions are available in a state."""
        return self.space.n_actions(self.place(state))

    def position(self, state: int, action: int) -> int:
        """Return where an available action stands among all, of which a mask may bar some."""
        return self.space.position(self.place(state), action)

    def best(self, state: int) -> float:
        """max_a Q(s, a)."""
        best = self.value(state, 0)
        for action in range(1, self.n_actions(state)):
            value = self.value(state, action)
            best = value if value > best else best
        return best

    def greedy(self, state: int, random: Any) -> int:
        """argmax_a Q(s, a), with ties broken at random."""
        best, choice, tied = self.value(state, 0), 0, False
        for action in range(1, self.n_actions(state)):
            value = self.value(state, action)
            tied |= value == best
            choice = action if value > best else choice
            best = value if value > best else best
        if tied:
            ties = 0
            for action in range(choice, self.n_actions(state)):
                if self.value(state, action) == best:
                    ties += 1
                    choice = action if random.below(ties) == 0 else choice
        return choice

    def visits(self, state: int, action: int) -> int:
        """N(s, a): how often the action has been taken in the state."""
        check_action(action, self.n_actions(state))
        return self.space.visits[self.space.first(self.place(state)) + self.position(state, action)]

    def state_visits(self, state: int) -> int:
        """N(s)."""
        total = 0
        for action in range(self.n_actions(state)):
            total += self.visits(state, action)
        return total

    def like(self, per_action: bool | None = None) -> "Values":
        """Return another function with the same features and weights of 0. For Python only."""
        raise NotImplementedError

    def twin(self) -> "Values":
        """Return another function that starts with the same values. For Python only."""
        twin = self.like()
        twin.weights[:] = self.weights

        def copy_initial(place: int) -> None:
            where = self.space.pairs(place) if self.per_action else place
            twin.weights[where] = self.weights[where]

        self.space.when_found(copy_initial)
        return twin

    def follow(self, owner: Struct, *names: str) -> None:
        """Keep arrays as long as `weights`, which grows as states are found. For Python only."""


class Table(Values):
    """A number for each available state and action."""

    binary = True

    def __init__(self, space: Space) -> None:
        super().__init__(space=space, weights=space.zeros(self.per_action))
        self.follow(self, "weights")

    def encode(self, place: int, age: int) -> int:
        return place

    def place(self, state: int) -> int:
        return state

    def step_scale(self) -> float:
        return 1.0

    def index(self, state: int, action: int) -> int:
        if not self.per_action:
            return state
        check_action(action, self.space.n_actions(state))
        return self.space.pair(state, action)

    def value(self, state: int, action: int = 0) -> float:
        return self.weights[self.index(state, action)]

    def add(self, state: int, action: int, amount: float) -> None:
        self.weights[self.index(state, action)] += amount

    def set(self, state: int, action: int, value: float) -> None:
        self.weights[self.index(state, action)] = value

    def n_features(self, state: int) -> int:
        return 1

    def feature(self, state: int, action: int, k: int) -> tuple[int, float]:
        return self.index(state, action), 1.0

    def n_weights(self) -> int:
        return self.space.n_pairs if self.per_action else self.space.n_states

    def like(self, per_action: bool | None = None) -> "Table":
        return table(self.space, self.per_action if per_action is None else per_action)

    def follow(self, owner: Struct, *names: str) -> None:
        self.space.follow(owner, *names, per_pair=self.per_action)

    def tabulate(self, weights: Floats) -> Floats:
        """Return the value of each pair, or each state, under these weights. For Python only."""
        return weights


class StateTable(Table):
    """A number for each state."""

    per_action = False


def table(space: Space, per_action: bool = True) -> Table:
    """Return a table of zeros."""
    return Table(space) if per_action else StateTable(space)
