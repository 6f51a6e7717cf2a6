"""What `PosteriorSampling` and `UCRL2` share: plan in a plausible model, and keep to that plan."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.rules.counted_model import END, Experience
from mdpkit.learning.rules.learner import Rule, Step
from mdpkit.learning.rules.settings import Running, number, python_only
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.models.settings import real
from mdpkit.runtime.randomness import Random

#: Each new plan visits every pair many times, and there are more plans than pairs.
MOST_PAIRS = 5000
#: Value iteration stops here, as it must where an undiscounted model has a loop that pays.
MOST_SWEEPS = 1000
#: Without a discount, a sweep goes only this far, so that periodic models settle too.
DAMPING = 0.9


class Iteration(Struct):
    """Value iteration from zero, for any model that has ``prepare`` and ``backup``."""

    saved_keys = keys()

    def __init__(self, space: Any) -> None:
        super().__init__(
            space=space,
            values=space.zeros(False),
            changes=space.zeros(False),
            discount=space.task.discount,
        )

    def run(self, model: Any, q: Values, tolerance: float, ends: bool) -> None:
        """Fill `q`, until the changes of a sweep are within `tolerance` of one another."""
        values, changes, discount = self.values, self.changes, self.discount
        low = high = 0.0
        for state in range(len(values)):
            values[state] = 0.0
        for _ in range(MOST_SWEEPS):
            model.prepare(values)
            low, high = (0.0, 0.0) if ends else (math.inf, -math.inf)
            for state in range(len(values)):
                changes[state] = 0.0
                if model.covers(state):
                    for action in range(q.n_actions(state)):
                        q.set(state, action, model.backup(state, action, values, discount))
                    changes[state] = q.best(state) - values[state]
                    low, high = min(low, changes[state]), max(high, changes[state])
            if high - low <= tolerance:
                break
            for state in range(len(values)):
                values[state] += changes[state] * (DAMPING if discount == 1 else 1.0)
        if discount < 1 and not ends:
            # What is left of the change is the same everywhere, and fades with the discount.
            for state in range(len(values)):
                for action in range(q.n_actions(state) if model.covers(state) else 0):
                    q.add(state, action, (low + high) / 2 * discount / (1 - discount))


class _Frequencies(Struct):
    """The counted model. An action that was never tried is worse than staying for the least."""

    saved_keys = keys()

    def prepare(self, values: Any) -> None:
        pass

    def covers(self, state: int) -> bool:
        return self.q.state_visits(state) > 0

    def backup(self, state: int, action: int, values: Any, discount: float) -> float:
        model = self.model
        pair = model.pair(state, action)
        if pair.count == 0:
            return self.least + discount * values[state]
        link, ahead = pair.first, 0.0
        while link:
            outcome = model.outcomes[link]
            if outcome.successor != END:
                ahead += outcome.count * values[outcome.successor]
            link = outcome.sibling
        return (pair.reward_sum + discount * ahead) / pair.count


class _Guard(Struct):
    saved_keys = keys()

    @in_python
    def refuse_reward(self, reward: float) -> None:
        raise self.space.fault(
            f"the reward {self.space.task.sign * reward} is outside reward_range. "
            "Widen it, or leave it out."
        )


@dataclass(frozen=True, kw_only=True)
class CountedPlanner(Rule):
    """Counts transitions, and acts greedily on a plan that it renews now and then.

    A subclass is the model that is planned in: `imagine` sets it up, and `backup` gives its Q.
    Plans are for the environment's discount. At 1 they are for the total reward, or for the
    average if no episode ends. What is reported is the optimum of the plain counted model.
    """

    reward_range: Any = python_only()
    curiosity: float = number(0.5, 0)

    needs_table: ClassVar[bool] = True
    sums_rewards: ClassVar[bool] = False
    saved_keys = keys("model", "plan", "before", "stale", "planned_at")
    saved_keys |= keys("low", "high", "ends", "earned", "paying")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.initial, int | float) or self.initial:
            raise ModelError(
                f"{type(self).__name__} plans from its counts alone, so it cannot use initial. "
                "Pass a guess at the values as potential=."
            )
        if (given := self.reward_range) is not None:
            if not isinstance(given, tuple | list) or len(given) != 2:
                raise ModelError(f"reward_range must be (low, high), not {given!r}.")
            low = real("The low end of reward_range", given[0])
            vars(self)["reward_range"] = low, real("The high end of reward_range", given[1], low)

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        space, name = q.space, type(self).__name__
        if space.finding:
            raise ModelError(
                f"{name} must know the states beforehand. Give the simulator states=, or use "
                "PrioritizedSweeping."
            )
        if space.n_pairs > MOST_PAIRS:
            raise ModelError(
                f"{name} solves a model again and again, and {space.n_pairs:,} pairs of a state "
                f"and an action are more than its limit of {MOST_PAIRS:,}. Use PrioritizedSweeping."
            )
        low, high = math.inf, -math.inf
        if self.reward_range is not None:
            low, high = sorted(space.task.sign * end for end in self.reward_range)
        model = Experience(space)
        return {
            "model": model,
            "frequencies": _Frequencies(model=model, q=q, least=0.0),
            "iteration": Iteration(space),
            "guard": _Guard(space=space),
            "plan": q.like(),
            "before": q.like(),
            "is_told": self.reward_range is not None,
            "low": low,
            "high": high,
            "ends": False,
            "earned": 0.0,
            "paying": 0,
            "stale": True,
            "planned_at": 0,
        }

    def top(self: Running) -> float:
        """Return the largest reward that is known of."""
        return self.high if self.high >= self.low else 0.0

    def spread(self: Running) -> float:
        """Return the width of the rewards. Until two differ, any width leads to exploring."""
        return self.high - self.low if self.high > self.low else max(abs(self.top()), 1e-100)

    def unseen(self: Running) -> float:
        """Return how much more than `top` a pair might yet pay, if the range was not given.

        It is a multiple of what 20 steps usually pay. That grows with ln t and falls as more pairs
        pay. Without it, a small reward that never ends would keep the learner from looking further.
        """
        if self.is_told or self.ends:
            return 0.0
        steps = self.clock.steps + 1
        usual = max(self.earned, 0.0) / steps / max(1 - self.iteration.discount, 0.05)
        return self.curiosity * usual * math.log(steps) / max(self.paying, 1) ** 2

    def is_due(self: Running, state: int, action: int) -> bool:
        """Whether to plan again: once a pair has been taken twice as often as at the last plan."""
        return self.q.visits(state, action) >= max(2 * self.before.value(state, action), 1)

    def imagine(self: Running) -> None:
        """Set up the model to plan in."""
        raise NotImplementedError

    def prepare(self: Running, values: Any) -> None:
        """Get ready for a sweep with these values."""

    def covers(self: Running, state: int) -> bool:
        return self.q.n_actions(state) > 0

    def act(self: Running, state: int) -> int:
        if self.stale:
            for place in range(self.q.space.n_states):
                for action in range(self.q.n_actions(place)):
                    self.before.set(place, action, self.q.visits(place, action))
            self.imagine()
            tolerance = self.spread() * min(1e-3, 0.1 / math.sqrt(self.clock.steps + 1))
            self.iteration.run(self, self.plan, tolerance, self.ends)
            self.stale, self.planned_at = False, self.clock.steps
        return self.plan.greedy(state, self.random)

    def update(self: Running, q: Values, step: Step) -> None:
        self.count(step)

    def count(self: Running, step: Step) -> None:
        self.paying += self.model.is_first_reward(step)
        self.earned += step.reward
        self.model.observe(step)
        self.ends |= step.ended
        self.stale = self.is_due(step.state, step.action)
        if not self.low <= step.reward <= self.high:
            if self.is_told:
                self.guard.refuse_reward(step.reward)
            self.low, self.high = min(self.low, step.reward), max(self.high, step.reward)

    def estimate(self: Running, state: int, action: int) -> float:
        return 0.0

    def record(self: Running, log: Any) -> None:
        self.frequencies.least = min(self.low, 0.0) - self.spread()
        self.iteration.run(self.frequencies, self.q, 1e-9 * self.spread(), self.ends)
        log.extend(self.q.weights, self.q.n_weights())
