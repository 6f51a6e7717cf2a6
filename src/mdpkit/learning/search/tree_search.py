"""`TreeSearch`."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError
from mdpkit.learning.environments.kinds import is_gymnasium, task_of
from mdpkit.learning.environments.space import Space
from mdpkit.learning.search.tree import Tree, search
from mdpkit.learning.search.walkers import walker_for
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.mdp import MDP
from mdpkit.models.observations import as_label
from mdpkit.models.settings import real, whole
from mdpkit.results.plain import plain_data
from mdpkit.runtime.randomness import Random, generator

if TYPE_CHECKING:
    import pandas

#: By default a simulation stops once the discount has fallen to this, or after so many steps.
FADED, DEEPEST = 0.01, 200
#: Ctrl-C is seen after at most about this many steps.
CHUNK = 1_000_000


@dataclass(frozen=True, repr=False)
class Search:
    """What a tree search found in one state. These are estimates, without a bound.

    Attributes
    ----------
    state, action
        The action is the most visited one.
    q : dict
        The mean return after each action that was tried, exploration included.
    visits : dict
    route : str
        The work that was done.
    """

    state: Any
    action: Any
    q: dict[Any, float]
    visits: dict[Any, int]
    route: str

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        return plain_data(vars(self))

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per action, with its visits and its mean return."""
        import pandas

        rows = [(action, n, self.q.get(action, math.nan)) for action, n in self.visits.items()]
        return pandas.DataFrame(rows, columns=["action", "visits", "mean"])

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=False)
        return f"In state {self.state!r}, take {self.action!r}\n{table}\n{self.route}"


class TreeSearch:
    """Chooses each action by Monte Carlo tree search: UCT (Kocsis and Szepesvári 2006).

    In the tree it takes the action with the largest Q + c w √(ln N / n), where w is the width of
    the returns seen from that node. Beyond it, actions are random. It is a policy for `simulate`
    and `evaluate`, and the same state always gets the same search.

    Parameters
    ----------
    model : MDP, ComputedMDP or Simulator
        A simulator's ``step`` must depend only on its arguments. If it is compiled, so is the
        whole search.
    simulations : int
        For each decision.
    depth : int, optional
        The steps in a simulation. By default, until the discount has fallen to 1%; at most 200.
    exploration : float
        c.
    heuristic : function, optional
        A guess at a state's value, to use in place of the random actions.
    discount : float, optional
        Overrides the model's own.
    seed : int

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.TreeSearch(mk.problems.beam_grid(), simulations=2000).action(5)
    'north'
    """

    def __init__(
        self,
        model: Any,
        simulations: int = 1000,
        *,
        depth: int | None = None,
        exploration: float = 1.0,
        heuristic: Callable[[Any], float] | None = None,
        discount: float | None = None,
        seed: int = 0,
    ) -> None:
        if is_gymnasium(model):
            raise ModelError(
                "A Gymnasium environment cannot be put back in a state, as a search needs. "
                "Use from_gymnasium(env, discount=), or write a Simulator."
            )
        self._task = task = task_of(model, discount)
        if getattr(task.source, "observe", None) is not None:
            raise ModelError(
                "This process hides its state, and a search starts from one. For a POMDP use "
                "solve_pomdp, or pomdp.mdp; for a simulator, leave out observe=."
            )
        if isinstance(task.source, MDP):
            refuse_dead_ends(task.source, "A search can only average finite rewards: use solve.")
        if heuristic is not None and not callable(heuristic):
            raise ModelError(f"heuristic must be a function of the state, not {heuristic!r}.")
        if depth is None:
            fades = math.log(FADED) / math.log(task.discount) if 0 < task.discount < 1 else math.inf
            depth = (
                math.ceil(min(fades, DEEPEST, task.time_limit or DEEPEST)) if task.discount else 1
            )
        self.simulations = whole("simulations", simulations, 1, 10**7)
        self.depth, self.seed = whole("depth", depth, 1, 10**6), whole("seed", seed)
        anonymous = task.states is None and not callable(task.actions)
        space = Space(task, Struct(steps=0), anonymous, 0)
        self._world, self._lock = task.world(task, space, seed), threading.Lock()
        self._tree = Tree(
            walker_for(self._world, space),
            self.simulations,
            self.depth,
            random=Random(seed),
            discount=task.discount,
            exploration=real("exploration", exploration, 0),
            guesses=heuristic is not None,
        )
        if heuristic is not None:
            self._tree.heuristic = lambda s: task.sign * real(f"heuristic({s!r})", heuristic(s))

    def action(self, state: Any) -> Any:
        """Return the action to take in a state, or None in a terminal one."""
        return self.search(state).action

    def search(self, state: Any) -> Search:
        """Search from a state, and return what was found for each of its actions."""
        with self._lock:
            began, tree = time.perf_counter(), self._tree
            place = self._begin(state)
            actions, size = tree.space.actions(place), max(CHUNK // self.depth, 1)
            for done in range(0, self.simulations if actions else 0, size):
                search(tree, place, min(size, self.simulations - done))
            edges, steps = tree.edges[: len(actions)].tolist(), tree.steps
        found, sign = dict(zip(actions, edges, strict=True)), self._task.sign
        return Search(
            state,
            max(found, key=found.__getitem__, default=None),
            {action: sign * mean + 0.0 for action, (visits, mean) in found.items() if visits},
            {action: visits for action, (visits, _) in found.items()},
            f"UCT: {self.simulations:,} simulations, {steps:,} steps, "
            f"{time.perf_counter() - began:.2g} s.",
        )

    def _begin(self, state: Any) -> int:
        """Empty the tree, rewind the random numbers, and return the place of the root."""
        tree, world, source = self._tree, self._world, self._task.source
        tree.clear()
        tree.random = Random(self.seed)
        if isinstance(source, MDP):
            world.random = Random(self.seed, 1)
            return source.states.index(state)
        rng = world.stepper.rng if world.is_interpreted else world.rng
        rng.bit_generator.state = generator(self.seed, 1).bit_generator.state
        space, place = tree.space, 0
        if not space.anonymous:
            label = as_label(state)
            place = space.locate(label, False) if space.finding else space.states.index(label)
        try:
            tree.walker.set_root(place if source.numbered and source.states else state)
        except (TypeError, ValueError):
            raise ModelError(
                f"{state!r} is not a state of this simulator, whose states are like "
                f"{world.example(self._task)!r}."
            ) from None
        return place

    def __repr__(self) -> str:
        return f"TreeSearch with {self.simulations:,} simulations of up to {self.depth:,} steps"
