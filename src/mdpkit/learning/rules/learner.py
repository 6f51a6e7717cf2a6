"""What an update rule is."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError
from mdpkit.learning.rules.exploration import CountBonus, EpsilonGreedy, Exploration
from mdpkit.learning.rules.settings import Running, Settings, python_only, rate
from mdpkit.learning.schedules import Rate, Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random

ACTION_VALUES, STATE_VALUES, PREFERENCES = "action values", "state values", "preferences"


class Step(NamedTuple):
    """One transition, as an update rule sees it.

    Attributes
    ----------
    state, action, reward, next_state
        S, A, R and S′. A cost arrives negated.
    discount : float
        γ, or 0 if the episode ended. Being cut short leaves it at γ.
    next_action : int
        A′, if the rule sets ``looks_ahead``.
    step_size : float
        α, from the learner's schedule.
    visits : int
        How often A has been taken in S, this time included.
    age : int
        The number of earlier steps in the episode.
    ended, last : bool
        The episode ended; it ended or was cut short.
    duration : float
        T, in a model with durations or rates. `discount` is then γ^T, and `reward` is discounted
        to the start of the step.
    """

    state: int
    action: int
    reward: float
    discount: float
    next_state: int
    next_action: int
    step_size: float
    visits: int
    age: int
    ended: bool
    last: bool
    duration: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Rule(Settings):
    """The base of everything that the learning loop can run. Control methods extend `Learner`.

    Methods whose ``self`` is annotated ``Running`` are compiled. There, ``self`` holds the numeric
    settings, ``q``, ``random``, ``clock``, and whatever `memory` returns.
    """

    initial: Any = python_only(0.0)
    potential: Any = python_only()
    features: Any = python_only()

    #: What the weights of ``q`` stand for.
    learns: ClassVar[str] = ACTION_VALUES
    #: Whether the next action is chosen before the update, as on-policy rules need.
    looks_ahead: ClassVar[bool] = False
    #: Whether the rule needs a table, and whether it needs episodes that end.
    needs_table: ClassVar[bool] = False
    needs_episodes: ClassVar[bool] = False
    #: Whether the rule estimates a sum of rewards, which the discount must keep finite.
    sums_rewards: ClassVar[bool] = True
    #: Whether it seeks the best average reward, so that the discount plays no part.
    averages_rewards: ClassVar[bool] = False
    #: Whether the policy is the softmax of the weights, rather than their argmax.
    is_softmax: ClassVar[bool] = False
    #: False for a rule that only follows a policy.
    has_values: ClassVar[bool] = True
    #: Whether its steps run in the interpreter. It then gets real states as they come.
    is_interpreted: ClassVar[bool] = False
    #: A step size to use with features, where the default one counts visits.
    step_size_with_features: ClassVar[float | None] = None
    #: What a saved run keeps of `memory`, beside what the base classes keep. A user's rule need
    #: not declare it: all that it holds is kept, under its own names.
    saved_keys = keys("q", "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(explore := getattr(self, "explore", Exploration()), Exploration):
            raise ModelError(
                "explore must be EpsilonGreedy(...), Softmax(...) or CountBonus(...), "
                f"not {explore!r}."
            )
        has_other = self.features is not None and self.step_size_with_features
        if has_other and self.is_default("step_size"):
            vars(self)["step_size"] = self.step_size_with_features
        if self.needs_table and self.features is not None:
            raise ModelError(
                f"{type(self).__name__} learns a model of single states, so it cannot use "
                "features. Use Sarsa or QLearning."
            )

    @property
    def span(self) -> int | None:
        """How many of an episode's latest states the rule refers to; None for all of them."""
        return 2

    def sign_in(self, task: Any) -> float:
        """Return the factor between the weights of ``q`` and the user's numbers."""
        return 1.0 if self.learns == PREFERENCES else task.sign

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        """Return what the rule keeps between steps: numbers, arrays, or tables from `q.like`."""
        return {}

    def start(self, q: Values, random: Random) -> Struct:
        """Return the rule's ``self`` for a new run."""
        clock = q.space.clock
        members = {"q": q, "random": random, "clock": clock, **self.memory(q, random)}
        if explore := getattr(self, "explore", None):
            if isinstance(explore, CountBonus) and q.space.anonymous:
                raise ModelError("CountBonus needs states that can be counted. Use EpsilonGreedy.")
            members["explore"] = explore.struct(q.space, random=random)
        if not hasattr(self, "step_size"):
            members["step_size"] = Rate("step_size", 1.0, 1, clock)
        agent = self.struct(q.space, **members)
        agent.saved_keys |= keys("explore") if explore else {}
        return agent

    def act(self: Running, state: int) -> int:
        """Return the action to take."""
        raise NotImplementedError

    def update(self: Running, q: Values, step: Step) -> None:
        """Learn from one transition."""
        raise NotImplementedError

    def estimate(self: Running, state: int, action: int) -> float:
        """Return the value that is watched for divergence."""
        return self.q.value(state, action)

    def record(self: Running, log: Any) -> None:
        """Append the weights that a snapshot keeps: those of ``q``; then any critic's, counted."""
        log.extend(self.q.weights, self.q.n_weights())


@dataclass(frozen=True, kw_only=True)
class Learner(Rule):
    """Frozen settings for learning action values, and the base for a rule of your own.

    Parameters
    ----------
    step_size : float or schedule
        α. With features it is divided by the largest squared length of a feature vector, so that
        it is still the share of an error that one update removes.
    explore : EpsilonGreedy, Softmax or CountBonus
    initial : number, mapping, array, function, Run or Solution
        The values to start from. A mapping or a function gives, for a state, a number or a mapping
        of actions to numbers. With features: a number, an earlier run, or the weights.
    potential : mapping, array, function, Run or Solution, optional
        Φ, a guess at the states' values. Each reward gains γΦ(S′) − Φ(S), which leaves the optimal
        policy as it is (Ng, Harada and Russell 1999). Results are reported without it.
    features : Tiles, Fourier, Aggregation, Features, function or matrix, optional
        Learn a linear function of these instead of a table.

    Examples
    --------
    Subclass it and write `update`, which is compiled into the loop.

    >>> import mdpkit as mk
    >>> @dataclass(frozen=True)
    ... class Hysteretic(mk.Learner):
    ...     caution: float = 0.5
    ...
    ...     def update(self, q, step):
    ...         target = step.reward + step.discount * q.best(step.next_state)
    ...         error = target - q.value(step.state, step.action)
    ...         share = 1.0 if error > 0 else self.caution
    ...         q.add(step.state, step.action, share * step.step_size * error)
    >>> mdp = mk.MDP.from_rows([("s", "stay", "s", 1, 1)], discount=0.5)
    >>> round(mk.learn(mdp, Hysteretic(), steps=1000).value("s"), 6)
    2.0
    """

    step_size: Schedule = rate(0.1)
    explore: Exploration = python_only(EpsilonGreedy())

    def act(self: Running, state: int) -> int:
        return self.explore.choose(self.q, state)
