"""REINFORCE and actor-critic: climbing the gradient of a softmax policy."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.compiling.structs import Struct
from mdpkit.learning.rules.episode_history import History
from mdpkit.learning.rules.exploration import Softmax
from mdpkit.learning.rules.learner import PREFERENCES, Rule, Step
from mdpkit.learning.rules.settings import Running, rate
from mdpkit.learning.schedules import Rate, Schedule
from mdpkit.learning.storage import Log, keys
from mdpkit.learning.values.tables import Values
from mdpkit.learning.values.traces import Trace
from mdpkit.runtime.randomness import Random

#: The length of an episode's vector of steps, where `Reinforce` chooses its own step size; and
#: the episodes after which it begins to shrink.
PACE, SETTLING = 0.2, 1000
#: The step size that a `Brake` begins with, and the largest error that leaves it so. A lower limit
#: makes fewer runs miss a rare large reward, and slows the tasks of benchmarks/defaults.py.
FIRST_STEP, PLAIN_ERROR = 0.1, 5.0


@dataclass(frozen=True, kw_only=True)
class PolicyGradient(Rule):
    """π(a | s) ∝ exp h(s, a), where ``q`` holds the preferences h and ``critic`` estimates V.

    Parameters
    ----------
    step_size, critic_step_size : float or schedule
        For the preferences and for V. The first multiplies a return, so one that you give must
        be smaller where rewards are larger.
    discounts_gradient : bool
        Weight step t of an episode by γᵗ, as the exact gradient of the start's value does. By
        default all steps count alike, so that learning goes on in long episodes.
    initial, potential, features
        See `Learner`; `initial` gives preferences.
    """

    step_size: Schedule = rate(0.1)
    critic_step_size: Schedule = rate(0.1)
    discounts_gradient: bool = False

    learns: ClassVar[str] = PREFERENCES
    is_softmax: ClassVar[bool] = True
    saved_keys = keys("critic")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {
            "critic": q.like(False),
            "softmax": Softmax().struct(q.space, random=random),
            "slopes": Log(),
            "fade": q.space.task.discount if self.discounts_gradient else 1.0,
        }

    def act(self: Running, state: int) -> int:
        return self.softmax.choose(self.q, state)

    def score(self: Running, state: int, action: int) -> Any:
        """Return ∂ ln π(A | s) / ∂ h(s, a) = [a = A] − π(a | s), for each action a."""
        q, slopes, total = self.q, self.slopes, 0.0
        best, slopes.length = q.best(state), 0
        for other in range(q.n_actions(state)):
            slopes.append(math.exp(q.value(state, other) - best))
            total += slopes.values[other]
        for other in range(slopes.length):
            slopes.values[other] = (other == action) - slopes.values[other] / total
        return slopes

    def estimate(self: Running, state: int, action: int) -> float:
        return self.critic.value(state) + 0.0 * self.q.value(state, action)

    def record(self: Running, log: Any) -> None:
        log.extend(self.q.weights, self.q.n_weights())
        log.extend(self.critic.weights, self.critic.n_weights())
        log.append(self.critic.n_weights())


class _Pace(Struct):
    """A step size that follows the size of the advantages, as RMSprop does that of gradients."""

    def __init__(self, adapts: bool) -> None:
        super().__init__(adapts=adapts, squares=0.0, weight=0.0)
        self.saved_keys = keys("squares", "weight") if adapts else keys()

    def after(self, squares: float, episodes: int) -> float:
        """Return the step size for an episode whose squared advantages have this sum."""
        self.squares, self.weight = 0.99 * self.squares + squares, 0.99 * self.weight + 1
        usual = max(self.squares / self.weight, squares)
        return PACE / math.sqrt(usual * (1 + episodes / SETTLING)) if usual else 0.0


@dataclass(frozen=True, kw_only=True)
class Reinforce(PolicyGradient):
    """After each episode, θ ← θ + α (Gₜ − V(Sₜ)) ∇ ln π(Aₜ | Sₜ) for each step (Williams 1992).

    An episode that was cut short ends on the estimate V.

    Parameters
    ----------
    baseline : bool
        Subtract V, which lowers the variance and adds no bias.
    step_size : float or schedule, optional
        By default 0.2 over the usual length of an episode's vector of advantages Gₜ − V(Sₜ), so
        that it suits rewards of any size and episodes of any length. It falls as 1/√(1 + k/1000)
        with the number k of episodes.
    critic_step_size, discounts_gradient, initial, potential, features
        See `PolicyGradient`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> learner = mk.Reinforce(features=mk.Aggregation(1), step_size=mk.Linear(0.0003, 0))
    >>> run = mk.learn(mk.problems.short_corridor(), learner, episodes=50_000)
    >>> round(run.probabilities(1)["right"], 1)
    0.6
    """

    step_size: Schedule | None = rate(None)  # type: ignore[assignment]
    critic_step_size: Schedule = rate(0.02)
    baseline: bool = True

    needs_episodes: ClassVar[bool] = True
    saved_keys = keys("history", "pace")

    @property
    def span(self) -> None:
        return None

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {
            "history": History(),
            "pace": _Pace(self.step_size is None),
        }

    def update(self: Running, q: Values, step: Step) -> None:
        self.history.add(step)
        if not step.last:
            return
        critic, total, squares = self.critic, self.critic.value(step.next_state), 0.0
        # The advantages come first: V must not have learned from the return that it is taken from.
        for age in range(step.age, -1, -1):
            past = self.history.at(age)
            total = past.total = past.reward + past.discount * total
            past.advantage = total - critic.value(past.state) if self.baseline else total
            squares += past.advantage**2
        pace = self.pace.after(squares, self.clock.episodes) * q.step_scale()
        for age in range(step.age + 1):
            past = self.history.at(age)
            share = self.critic_step_size.at(q.visits(past.state, past.action)) * q.step_scale()
            critic.add(past.state, 0, share * (past.total - critic.value(past.state)))
            push = (pace if self.pace.adapts else past.step_size) * past.advantage
            slopes = self.score(past.state, past.action)
            for action in range(slopes.length):
                q.add(past.state, action, self.fade**age * push * slopes.values[action])


class Brake(Struct):
    """Shrinks all steps alike where errors are large, lest one step settle the policy for good."""

    def __init__(self, adapts: bool) -> None:
        super().__init__(adapts=adapts, largest=PLAIN_ERROR)
        self.saved_keys = keys("largest") if adapts else keys()

    @staticmethod
    def memory_for(step_size: Schedule | None, q: Values) -> dict[str, Any]:
        """Return a rule's ``brake``, which acts only if the rule was given no step size."""
        if step_size is not None:
            return {"brake": Brake(False)}
        return {"brake": Brake(True), "step_size": Rate("step_size", FIRST_STEP, 1, q.space.clock)}

    def applied(self, error: float) -> float:
        """Return the error in units in which none so far is above `PLAIN_ERROR`."""
        if not self.adapts:
            return error
        self.largest = max(self.largest, abs(error))
        return error * (PLAIN_ERROR / self.largest)


@dataclass(frozen=True, kw_only=True)
class ActorCritic(PolicyGradient):
    """At each step, δ = R + γ V(S′) − V(S) moves V, and θ ← θ + α δ ∇ ln π(A | S).

    With `trace_decay`, both have eligibility traces (Sutton and Barto 2018, §13.5).

    Parameters
    ----------
    trace_decay : float or schedule
    step_size : float or schedule, optional
        By default 0.1, or 0.5 over the largest size of δ so far if that is less.
    critic_step_size, discounts_gradient, initial, potential, features
        See `PolicyGradient`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> bet = mk.MDP.from_rows([("s", "safe", "end", 1, 1), ("s", "bold", "end", 1, 5)], discount=1)
    >>> mk.learn(bet, mk.ActorCritic(), episodes=500).action("s")
    'bold'
    """

    step_size: Schedule | None = rate(None)  # type: ignore[assignment]
    trace_decay: Schedule = rate(0.0)

    saved_keys = keys("trace", "critic_trace", "brake")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        memory = super().memory(q, random) | Brake.memory_for(self.step_size, q)
        return memory | {"trace": Trace(q), "critic_trace": Trace(memory["critic"])}

    def update(self: Running, q: Values, step: Step) -> None:
        critic, decay = self.critic, self.trace_decay.at(step.visits)
        error = (
            step.reward + step.discount * critic.value(step.next_state) - critic.value(step.state)
        )
        push, slopes = self.fade**step.age * step.step_size, self.score(step.state, step.action)
        for action in range(slopes.length):
            self.trace.mark(q, step.state, action, push * slopes.values[action])
        self.trace.spend(q, step, self.brake.applied(error), decay)
        share = self.critic_step_size.at(step.visits) * q.step_scale()
        self.critic_trace.learn(critic, step, share, error, decay)
