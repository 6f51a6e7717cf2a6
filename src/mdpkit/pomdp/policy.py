"""Acting on beliefs by the best of a set of alpha vectors."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.models.settings import whole

if TYPE_CHECKING:
    import pandas

    from mdpkit.results.simulation import Simulation

#: The most numbers that writing out every vector in full may take.
MOST_WRITTEN = 200_000_000


class Block(NamedTuple):
    """Vectors that have entries only for some states: a row each, and the action of each."""

    states: Ints
    vectors: Floats
    actions: Ints


@dataclass(frozen=True, eq=False, repr=False)
class BeliefPolicy:
    """A policy over beliefs: take the action of the vector α with the best α·b.

    Attributes
    ----------
    pomdp : POMDP
    by_action, blocks, floor
        The storage, with costs negated: a full vector for each action, and more vectors for blocks
        of states. Those are worth `floor` in other blocks, and like the full ones in no block.
        Where states lack actions, an entry is −inf if its plan may call for one of those. So is
        `floor`, and blocks may then overlap.
    """

    pomdp: POMDP
    by_action: Floats
    blocks: tuple[Block, ...]
    floor: float

    @property
    def discount(self) -> float:
        """The model's γ."""
        return self.pomdp.discount

    @property
    def horizon(self) -> int | None:
        """How many steps the policy covers, or None if it goes on for ever."""
        return None

    def at(self, step: int) -> "BeliefPolicy":
        """Return the policy to follow after `step` steps."""
        whole("step", step, 0)
        return self

    @property
    def _n_full(self) -> int:
        """How many of the full vectors are of any use."""
        return len(self.by_action) if self.floor > -np.inf else 0

    @property
    def n_vectors(self) -> int:
        """How many vectors there are."""
        return self._n_full + sum(len(block.actions) for block in self.blocks)

    @cached_property
    def _block_of(self) -> Ints:
        """Each state's block, or ``len(blocks)`` if it is in none."""
        numbers = np.full(len(self.pomdp.states), len(self.blocks))
        for number, block in enumerate(self.blocks):
            numbers[block.states] = number
        return numbers

    def _best_allowed(self, beliefs: Floats) -> tuple[Floats, Ints]:
        """Do what `best` does, among the vectors that are finite wherever a belief is not 0."""
        held, barred = beliefs > 0, self.by_action == -np.inf
        scores = beliefs @ np.where(barred, 0, self.by_action).T
        settled, scores = scores[:, 0], np.where(held @ barred.T, -np.inf, scores)
        values, actions = scores.max(axis=1), scores.argmax(axis=1)
        counts = (held & barred[0]).sum(axis=1)
        for block in self.blocks:
            rows = np.flatnonzero(held[:, block.states].sum(axis=1) == counts)
            for some in np.array_split(rows, 1 + len(rows) * len(block.actions) // 2**20):
                scores = beliefs[np.ix_(some, block.states)] @ block.vectors.T + settled[some, None]
                better = scores.max(axis=1) > values[some]
                values[some[better]] = scores.max(axis=1)[better]
                actions[some[better]] = block.actions[scores.argmax(axis=1)[better]]
        return self.pomdp.mdp.sign * values + 0.0, actions

    def best(self, beliefs: Floats) -> tuple[Floats, Ints]:
        """Return the value and the action's index for each row of `beliefs`, which is unchecked."""
        if self.pomdp.lacks_actions:
            return self._best_allowed(beliefs)
        held = np.flatnonzero(beliefs.any(axis=0))
        scores = beliefs[:, held] @ self.by_action[:, held].T
        values, actions = scores.max(axis=1), scores.argmax(axis=1)
        homes = self._block_of[held]
        ended = held[homes == len(self.blocks)]
        present = [self.blocks[number] for number in np.unique(homes[homes < len(self.blocks)])]
        parts = [beliefs[:, block.states] for block in present]
        masses = [part.sum(axis=1) for part in parts]
        total, settled = np.sum(masses, axis=0), beliefs[:, ended] @ self.by_action[0, ended]
        for block, part, mass in zip(present, parts, masses, strict=True):
            # Scores are made a few megabytes at a time.
            rows, step = np.flatnonzero(mass), 1 + 2**20 // max(len(block.actions), 1)
            for first in range(0, len(rows) if len(block.actions) else 0, step):
                some = rows[first : first + step]
                scores = part[some] @ block.vectors.T
                winners = scores.argmax(axis=1)
                elsewhere = settled[some] + self.floor * (total[some] - mass[some])
                found = scores[np.arange(len(some)), winners] + elsewhere
                better = found > values[some]
                values[some[better]] = found[better]
                actions[some[better]] = block.actions[winners[better]]
        return self.pomdp.mdp.sign * values + 0.0, actions

    def _best_at(self, belief: Any, step: int) -> tuple[float, int]:
        belief = self.pomdp.start if belief is None else self.pomdp.belief(belief)
        values, actions = self.at(step).best(belief[None])
        return float(values[0]), int(actions[0])

    def action(self, belief: Any = None, step: int = 0) -> Any:
        """Return the action for a belief (array, mapping or state); by default, the start."""
        value, action = self._best_at(belief, step)
        if np.isinf(value):
            raise ModelError(
                "This policy has no action for this belief that every possible state is sure to "
                "have, now and later. Solve again from it, with pomdp.replace(start=belief)."
            )
        return self.pomdp.actions[action]

    def value(self, belief: Any = None, step: int = 0) -> float:
        """Return the best α·b at a belief, by default the start, after `step` steps."""
        return self._best_at(belief, step)[0]

    def measure(self, name: str) -> float:
        """Raise: what a policy over beliefs counts of a measure can only be simulated."""
        raise ModelError(
            f"A policy over beliefs has no exact total of {name!r}. Estimate it with "
            f"simulate().measure({name!r})."
        )

    def agent(self, belief: Any = None) -> "Agent":
        """Return an agent that follows this policy and tracks its own belief."""
        return Agent(self, belief)

    def simulate(
        self,
        episodes: int = 1000,
        *,
        seed: int = 0,
        max_steps: int | None = None,
        pomdp: POMDP | None = None,
    ) -> "Simulation":
        """Run episodes from the start, and return their discounted returns.

        Parameters
        ----------
        episodes, seed : int
        max_steps : int, optional
            Cut each episode short. By default none is: once γᵗ is under 0.01, an episode goes on
            with probability γ a step, without more discounting, which leaves the mean unbiased.
            A plan with a horizon ends there.
        pomdp : POMDP, optional
            Another model with the same states and actions, to act and to update beliefs in.

        Examples
        --------
        >>> import mdpkit as mk
        >>> plan = mk.solve_pomdp(mk.problems.tiger())
        >>> low, high = plan.simulate(episodes=2000, seed=0).interval(0.999)
        >>> low < plan.lower < high
        True
        """
        from mdpkit.pomdp.simulation import simulate

        own, pomdp = self.pomdp, self.pomdp if pomdp is None else pomdp
        if not isinstance(pomdp, POMDP) or (pomdp.states, pomdp.actions) != (
            own.states,
            own.actions,
        ):
            raise ModelError("This policy needs a POMDP with the states and actions of its own.")
        return simulate(self, pomdp, episodes, seed, max_steps)

    def alpha_vectors(self) -> Iterator[tuple[int, Floats]]:
        """Return each action's index with its vector, over all states and with costs negated."""
        if (size := self.n_vectors * len(self.pomdp.states)) > MOST_WRITTEN:
            raise ModelError(
                f"In full these vectors have {size:,} entries, and the limit is {MOST_WRITTEN:,}. "
                "Save the plan as .npz, or solve to a wider gap."
            )
        return self._full_vectors()

    def _full_vectors(self) -> Iterator[tuple[int, Floats]]:
        yield from enumerate(self.by_action[: self._n_full])
        outside = np.where(self._block_of < len(self.blocks), self.floor, self.by_action[0])
        for block in self.blocks:
            for action, entries in zip(block.actions.tolist(), block.vectors, strict=True):
                vector = outside.copy()
                vector[block.states] = entries
                yield action, vector

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per vector: its action, and its value in each state."""
        import pandas

        actions, vectors = zip(*self.alpha_vectors(), strict=True)
        columns = pandas.Index(list(self.pomdp.states), tupleize_cols=False)
        frame = pandas.DataFrame(self.pomdp.mdp.sign * np.array(vectors) + 0.0, columns=columns)
        frame.insert(0, "action", self.pomdp.actions.take(np.array(actions)), allow_duplicates=True)
        return frame

    def __repr__(self) -> str:
        return (
            f"Policy over beliefs with {self.n_vectors:,} vectors: "
            f"{self.action()} at the start, where they give {self.value():.6g}"
        )


class Agent:
    """Follows a `BeliefPolicy`: call `act`, then `observe` what happened, and so on.

    Attributes
    ----------
    belief : ndarray
        The probability of each state, given all that has been done and seen.
    step : int
        How many steps have been taken.

    Examples
    --------
    >>> import mdpkit as mk
    >>> agent = mk.solve_pomdp(mk.problems.tiger()).agent()
    >>> while agent.act() == "listen":
    ...     agent.observe("hear-left")
    >>> agent.act(), agent.belief.round(2)
    ('open-right', array([0.97, 0.03]))
    """

    def __init__(self, policy: BeliefPolicy, belief: Any = None) -> None:
        self.policy = policy
        self.reset(belief)

    def reset(self, belief: Any = None) -> None:
        """Begin again from a belief; by default, the start."""
        pomdp = self.policy.pomdp
        self.belief = pomdp.start if belief is None else pomdp.belief(belief)
        self.step = 0

    def act(self) -> Any:
        """Return the action for the current belief."""
        return self.policy.action(self.belief, self.step)

    def observe(self, observation: Hashable, action: Hashable = None) -> None:
        """Update the belief. Give `action` if the one taken was not the agent's own."""
        action = self.act() if action is None else action
        self.belief = frozen(self.policy.pomdp.update(self.belief, action, observation), float)
        self.step += 1
