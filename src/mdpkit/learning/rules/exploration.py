"""How a learner turns its action values into the action that it tries."""

import math
from dataclasses import dataclass

from mdpkit.compiling.elements import either
from mdpkit.learning.rules.settings import Running, Settings, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.values.tables import Values


@dataclass(frozen=True)
class Exploration(Settings):
    """The base of exploration rules. Its methods are compiled; ``self.random`` draws numbers."""

    def choose(self: Running, q: Values, state: int) -> int:
        """Return the position of an action among those of the state."""
        raise NotImplementedError

    def expectation(self: Running, q: Values, state: int) -> float:
        """Σ_a π(a | s) Q(s, a), or an unbiased sample of it."""
        return q.value(state, self.choose(q, state))


@dataclass(frozen=True)
class EpsilonGreedy(Exploration):
    """With probability ε take any available action, and otherwise a best one.

    Ties are broken at random.

    Parameters
    ----------
    epsilon : float or schedule

    Examples
    --------
    >>> from mdpkit import Linear
    >>> EpsilonGreedy(Linear(0.2, 0.0))
    EpsilonGreedy(epsilon=Linear(start=0.2, end=0.0, over=None))
    """

    epsilon: Schedule = rate(0.1)

    def choose(self: Running, q: Values, state: int) -> int:
        chance, any_action = self.random.uniform_and_below(q.n_actions(state))
        explores = chance < self.epsilon.in_state(q, state)
        return either(explores, any_action, q.greedy(state, self.random))

    def expectation(self: Running, q: Values, state: int) -> float:
        epsilon, total = self.epsilon.in_state(q, state), 0.0
        for action in range(q.n_actions(state)):
            total += q.value(state, action)
        return (1 - epsilon) * q.best(state) + epsilon * total / q.n_actions(state)


@dataclass(frozen=True)
class Softmax(Exploration):
    """Boltzmann exploration: π(a | s) ∝ exp(Q(s, a) / temperature).

    Parameters
    ----------
    temperature : float or schedule
        In the units of the values. At 0 the choice is greedy.

    Examples
    --------
    >>> Softmax(0.5)
    Softmax(temperature=0.5)
    """

    temperature: Schedule = rate(1.0, math.inf)

    def choose(self: Running, q: Values, state: int) -> int:
        temperature = self.temperature.in_state(q, state)
        best, total, choice = q.best(state), 0.0, 0
        for action in range(q.n_actions(state)):
            weight = self.weight(q.value(state, action) - best, temperature)
            total += weight
            # A reservoir of one: each action ends up chosen in proportion to its weight.
            choice = action if self.random.uniform() * total < weight else choice
        return choice

    def expectation(self: Running, q: Values, state: int) -> float:
        temperature = self.temperature.in_state(q, state)
        best, total, weighted = q.best(state), 0.0, 0.0
        for action in range(q.n_actions(state)):
            weight = self.weight(q.value(state, action) - best, temperature)
            total += weight
            weighted += weight * q.value(state, action)
        return weighted / total

    def weight(self: Running, shortfall: float, temperature: float) -> float:
        return math.exp(shortfall / temperature) if shortfall < 0 else 1.0


@dataclass(frozen=True)
class CountBonus(Exploration):
    """Take the largest Q(s, a) + c·√(ln(N(s) + 1) / N(s, a)), and untried actions first.

    N counts the earlier visits, so N(s) + 1 is the t of the upper confidence bound in Sutton and
    Barto (2018, equation 2.10), in each state.

    Parameters
    ----------
    bonus : float or schedule
        c, in the units of the values.

    Examples
    --------
    >>> CountBonus(2.0)
    CountBonus(bonus=2.0)
    """

    bonus: Schedule = rate(1.0, math.inf)

    def choose(self: Running, q: Values, state: int) -> int:
        width = self.bonus.in_state(q, state) * math.sqrt(math.log(q.state_visits(state) + 1))
        best, choice, ties = -math.inf, 0, 0
        for action in range(q.n_actions(state)):
            visits = q.visits(state, action)
            bound = q.value(state, action) + width / math.sqrt(visits) if visits else math.inf
            if bound >= best:
                best, ties = bound, 1 if bound > best else ties + 1
                choice = action if self.random.below(ties) == 0 else choice
        return choice
