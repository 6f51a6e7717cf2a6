"""Monte Carlo control and prediction: learning from the returns of whole episodes."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.episode_history import History
from mdpkit.learning.rules.exploration import EpsilonGreedy, Exploration
from mdpkit.learning.rules.learner import Learner, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running, python_only, rate
from mdpkit.learning.schedules import ByVisits, Linear, Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values, table
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class _Returns(Rule):
    """Walks back through each finished episode. One that was cut short ends on an estimate."""

    step_size: Schedule = rate(ByVisits())
    first_visit: bool = True

    needs_episodes: ClassVar[bool] = True
    step_size_with_features: ClassVar[float] = 0.01
    saved_keys = keys("seen_in", "count", "mass", "history")

    @property
    def span(self) -> None:
        return None

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        tallies = {name: table(q.space, q.per_action) for name in ("seen_in", "count", "mass")}
        every_visit = q.space.anonymous or not self.first_visit
        own = {"history": History(), "every_visit": every_visit}
        return super().memory(q, random) | tallies | own

    def ratio(self: Running) -> float:
        return 1.0

    def update(self: Running, q: Values, step: Step) -> None:
        entry, place, episode = self.history.add(step), q.place(step.state), self.clock.episodes + 1
        entry.ratio = self.ratio()
        entry.counts = self.every_visit or self.seen_in.value(place, step.action) != episode
        self.seen_in.set(place, step.action, episode)
        if not step.last:
            return
        total, weight = q.value(step.next_state, step.next_action), 1.0
        for age in range(step.age, -1, -1):
            past = self.history.at(age)
            total, weight = past.reward + past.discount * total, weight * past.ratio
            if past.counts:
                self.average_in(q, past.state, past.action, total, weight)

    def average_in(self: Running, q: Values, state: int, action: int, g: float, w: float) -> None:
        """Move toward the return g, whose importance weight is w."""
        place = q.place(state)
        self.count.add(place, action, 1.0)
        self.mass.add(place, action, w)
        count, mass = self.count.value(place, action), self.mass.value(place, action)
        share = self.step_size.at(count)
        if not self.weighted:
            q.add(state, action, share * q.step_scale() * (w * g - q.value(state, action)))
        elif w > 0:
            # With a step size of 1/n this is W/C, the weighted average.
            share = min(share * w * count / mass, 1.0)
            q.add(state, action, share * q.step_scale() * (g - q.value(state, action)))


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(_Returns, Learner):
    """On-policy control: Q(S, A) ← Q(S, A) + α [G − Q(S, A)] (Sutton and Barto 2018, §5.4).

    Parameters
    ----------
    first_visit : bool
        Count only the first visit to a pair in each episode, where states can be told apart.
    step_size : float or schedule
        By default 1/n^0.7, so that the returns of early, poor policies fade; with features, 0.01.
        ``ByVisits()`` gives the book's plain mean.
    explore : EpsilonGreedy, Softmax or CountBonus
        By default ε falls from 0.5 to 0 during the run.
    initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> chain = mk.MDP.from_rows([(1, "go", 2, 1, 1), (2, "go", 3, 1, 8)], discount=0.5, start=1)
    >>> mk.learn(chain, mk.MonteCarlo(), episodes=1).values
    array([5., 8., 0.])
    """

    step_size: Schedule = rate(ByVisits(power=0.7))
    explore: Exploration = python_only(EpsilonGreedy(Linear(0.5, 0.0)))

    looks_ahead: ClassVar[bool] = True
    weighted: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class MonteCarloPrediction(_Returns, Predictor):
    """V(S) is the mean return after it, weighted by W = Π ρ (Sutton and Barto 2018, §5.1, §5.6).

    Parameters
    ----------
    policy, behavior, initial, potential, features
        See `Predictor`.
    weighted : bool
        Weighted importance sampling, Σ W G / Σ W. Otherwise the ordinary kind, Σ W G / n, which has
        no bias and far more variance.
    first_visit : bool
        See `MonteCarlo`.
    step_size : float or schedule
        By default 1/n, for the mean; with features, 0.01.

    Examples
    --------
    >>> import mdpkit as mk
    >>> bet = mk.MDP.from_rows([("s", "safe", "end", 1, 1), ("s", "bold", "end", 1, 5)], discount=1)
    >>> learner = mk.MonteCarloPrediction({"s": "bold"}, behavior=mk.Policy.uniform(bet))
    >>> mk.learn(bet, learner, episodes=20).value("s")
    5.0
    """

    weighted: bool = True

    def ratio(self: Running) -> float:
        return self.given.ratio
