"""Prioritized sweeping on a counted model, with optimism to direct the exploration."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.compiling.structs import Struct
from mdpkit.learning.rules.counted_model import END, Experience
from mdpkit.learning.rules.exploration import EpsilonGreedy, Exploration
from mdpkit.learning.rules.learner import Rule, Step
from mdpkit.learning.rules.priority_queue import Queue
from mdpkit.learning.rules.settings import Running, number, python_only
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.models.settings import real
from mdpkit.runtime.randomness import Random


class Sweeper(Struct):
    """Keeps Q(s, a) = (Σ R + γ Σ_t n(s, a, t) U(t) + k·hope) / (n(s, a) + k).

    U(t) is the value of t when it was last passed on to its predecessors. The states whose values
    have moved furthest from U go first, and each predecessor takes one addition (van Seijen and
    Sutton 2013).
    """

    hope: float

    saved_keys = keys("q", "passed_on", "queue", "hope")

    def __init__(self, q: Values, model: Experience, k: float, threshold: float) -> None:
        space = q.space
        super().__init__(
            q=q,
            model=model,
            passed_on=q.like(False),
            queue=Queue(space),
            discount=space.task.discount,
            threshold=threshold,
            k=k,
            hope=0.0,
        )

    def recompute(self, state: int, action: int) -> None:
        model, ahead = self.model, 0.0
        pair = model.pair(state, action)
        link = pair.first
        while link:
            outcome = model.outcomes[link]
            if outcome.successor != END:
                ahead += outcome.count * self.passed_on.value(outcome.successor)
            link = outcome.sibling
        total = pair.reward_sum + self.discount * ahead + self.k * self.hope
        self.q.set(state, action, total / (pair.count + self.k))
        self.review(state)

    def review(self, state: int) -> None:
        value = self.q.best(state)
        change = abs(value - self.passed_on.value(state))
        if change > self.threshold * abs(value):
            self.queue.offer(state, change)

    def sweep(self, budget: int) -> None:
        model = self.model
        for _ in range(budget):
            if self.queue.length == 0:
                return
            state = self.queue.pop()
            change = self.q.best(state) - self.passed_on.value(state)
            self.passed_on.add(state, 0, change)
            link = model.arrivals[state]
            while link:
                outcome = model.outcomes[link]
                share = outcome.count / (model.pair(outcome.state, outcome.action).count + self.k)
                self.q.add(outcome.state, outcome.action, self.discount * share * change)
                self.review(outcome.state)
                link = outcome.cousin

    def set_hope(self, hope: float, known: Values) -> None:
        """Change the worth of the imagined outcome, in every state that has been met."""
        change, self.hope = hope - self.hope, hope
        for state in range(self.q.space.n_states):
            if known.value(state):
                for action in range(self.q.n_actions(state)):
                    share = self.k / (self.model.pair(state, action).count + self.k)
                    self.q.add(state, action, share * change)
                self.review(state)


@dataclass(frozen=True, kw_only=True)
class PrioritizedSweeping(Rule):
    """Counts transitions, and spreads each surprise back through them (Moore and Atkeson 1993).

    It acts on optimistic values, for which every pair also has `optimism` imagined visits that end
    with a payment of `best_value` (Szita and Lőrincz 2008). That leads it to what it has tried
    least, however far away. The values and the policy that it reports have no optimism in them:
    they are those of the counted model.

    Parameters
    ----------
    planning_steps : int
        The most states whose change is passed on after each real step.
    optimism : float
        The number of imagined visits. At 0 it acts on the plain values.
    best_value : float, optional
        A value that no state exceeds. By default it is the largest reward so far, plus the largest
        value so far.
    curiosity : float
        Where no episode ends, a small reward that can be had again and again would outweigh that
        hope. So the value then counts 1 + `curiosity`·ln t / k times, where k pairs have ever paid.
    threshold : float
        A change is passed on once it exceeds this share of the state's value.
    explore, initial, potential
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> maze = mk.problems.dyna_maze()
    >>> run = mk.learn(maze, mk.PrioritizedSweeping(), steps=2000)
    >>> mk.simulate(maze, run, episodes=1).lengths
    array([14])
    """

    planning_steps: int = number(10, 1, 10**6)
    optimism: float = number(1.0, 0)
    best_value: float | None = python_only()
    curiosity: float = number(0.5, 0)
    threshold: float = number(1e-5, 0, 1)
    explore: Exploration = python_only(EpsilonGreedy(0.05))

    needs_table: ClassVar[bool] = True
    saved_keys = keys("model", "plain", "hopeful", "known", "largest_reward", "covered")
    saved_keys |= keys("paying", "ends")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.best_value is not None:
            real("best_value", self.best_value)

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        model = Experience(q.space)
        hopeful = Sweeper(q.like(), model, self.optimism, self.threshold)
        # Until there is a reward to give the scale, any positive hope leads to the same actions.
        hopeful.hope = 1.0 if self.best_value is None else q.space.task.sign * self.best_value
        return {
            "model": model,
            "plain": Sweeper(q, model, 0.0, self.threshold),
            "hopeful": hopeful,
            "known": q.like(False),
            "largest_reward": 0.0,
            "paying": 0,
            "ends": False,
            "covered": 0.0 if self.best_value is None else math.inf,
        }

    def act(self: Running, state: int) -> int:
        self.meet(state)
        return self.explore.choose(self.hopeful.q if self.optimism else self.q, state)

    def meet(self: Running, state: int) -> None:
        if not self.known.value(state):
            self.known.set(state, 0, 1.0)
            self.plain.passed_on.set(state, 0, self.q.best(state))
            self.hopeful.passed_on.set(state, 0, self.hopeful.hope)
            for action in range(self.q.n_actions(state)):
                self.hopeful.q.set(state, action, self.hopeful.hope)

    def update(self: Running, q: Values, step: Step) -> None:
        self.meet(step.next_state)
        self.paying += self.model.is_first_reward(step)
        self.model.observe(step)
        self.largest_reward = max(self.largest_reward, abs(step.reward))
        self.ends |= step.ended
        doubt = 0.0 if self.ends else math.log(self.clock.steps + 1) / max(self.paying, 1)
        needed = max(q.best(step.state), 0.0) * (1 + self.curiosity * doubt) + self.largest_reward
        if self.optimism and needed > self.covered:
            # The margin keeps these changes, which touch every state, rare.
            self.covered = 1.25 * needed
            self.hopeful.set_hope(self.covered, self.known)
        for turn in range(2 if self.optimism else 1):
            sweeper = self.hopeful if turn else self.plain
            sweeper.recompute(step.state, step.action)
            sweeper.sweep(self.planning_steps)
