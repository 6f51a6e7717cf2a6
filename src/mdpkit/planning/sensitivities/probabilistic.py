"""Solving many draws of a model: intervals, chances of being best, and the value of knowing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from mdpkit.errors import ModelError, UndefinedValueError
from mdpkit.models.course import is_listed
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.held import held
from mdpkit.models.policies.policy import Policy
from mdpkit.models.posterior import Posterior, Stack
from mdpkit.models.rows import Floats
from mdpkit.planning.sampling_error import at_start, true_value_interval
from mdpkit.planning.sensitivities.questions import Builder, Question, each, size_of
from mdpkit.results.data import by_state, keys, policy_entries
from mdpkit.results.intervals import central_interval
from mdpkit.results.text import Tabular
from mdpkit.runtime import memory_budget

if TYPE_CHECKING:
    import pandas

#: Built models are kept for a second look while they have this many transitions in all.
_KEPT = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilisticSensitivity(Tabular):
    """The best values and actions over many draws of a model.

    Attributes
    ----------
    base : Solution
        For the inputs' medians, or for the estimated model.
    inputs : dict
        Each input's draws; nothing, for an estimated model.
    draws : ndarray
        The best values, with a row for each draw and a column for each state.
    start_values : ndarray
        The best value at the start in each draw.
    pair_chances : ndarray
        For each row of the model, its chance of being best. Tied actions share a draw.
    policy : Policy
        The best on average of three: the base's, the likeliest actions, and the best mean Q.
    value_of_information : float
        What knowing the model would gain over that policy, on average, from the start. A policy
        that is better still on average would lower it.
    information_error : float
        The standard error of that, from the number of draws.
    confidence : float
    """

    base: Any
    inputs: dict[str, Any]
    draws: Floats
    start_values: Floats
    pair_chances: Floats
    policy: Policy
    value_of_information: float
    information_error: float
    confidence: float
    _followed: tuple[Floats, Floats] | None
    _where: str

    @property
    def mdp(self) -> Any:  # type: ignore[override]
        """The base's model."""
        return self.base.mdp

    def _interval(self, best: Floats, followed: Floats | None) -> tuple[Any, Any]:
        if followed is None:
            return central_interval(best, self.confidence)
        return true_value_interval(followed, best, self.mdp.sign, self.confidence)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The low and the high ends of each state's interval."""
        return self._interval(self.draws, self._followed[0] if self._followed else None)

    def interval(self, state: Hashable = None) -> tuple[float, float]:
        """Return the interval for the best value of a state, or of the start."""
        if state is None:
            low, high = self._interval(
                self.start_values, self._followed[1] if self._followed else None
            )
        else:
            low, high = (x[self.mdp.states.index(state)] for x in self.limits)
        return float(low), float(high)

    def chances(self, state: Hashable) -> dict[Any, float]:
        """Return each action's chance of being best in a state."""
        return {self.mdp.action_of(k): float(self.pair_chances[k]) for k in self.mdp.pairs(state)}

    def headline(self) -> str:
        """Return what this result is."""
        source = f"of {', '.join(self.inputs)}" if self.inputs else "of models that fit the log"
        best = "Least costs" if self.mdp.minimize else "Best values"
        return f"{best} over {len(self.draws):,} draws {source}"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        """Return the columns to show beside some states."""

        def text(index: int) -> str:
            ranked = sorted(self.chances(self.mdp.states[index]).items(), key=lambda x: -x[1])
            return ", ".join(f"{a} {p:.1%}" for a, p in ranked[:4] if p) or "(terminal)"

        level, shown = f"{100 * self.confidence:g}%", slice(len(states))
        numbers: Any = self.base.values[shown], *(x[shown] for x in self.limits)
        names = "base" if self.inputs else "estimate", f"{level} low", f"{level} high"
        return dict(zip(names, numbers, strict=True)) | {
            "chance of being best": [*map(text, states)]
        }

    def notes(self) -> list[str]:
        """Return the lines that follow the table."""
        return [
            f"The {100 * self.confidence:g}% interval {self._where} is "
            + "{:.4g} to {:.4g}.".format(*self.interval()),
            f"Perfect information is worth {self.value_of_information:.3g} there (standard error "
            f"{self.information_error:.2g}).",
            *["The chances are for the first step's actions."] * hasattr(self.base, "horizon"),
        ]

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per state and action: the value's interval, and the action's chance."""
        import pandas

        mdp, owners = self.mdp, self.mdp.rows.pair_states()
        labels = {
            "state": mdp.states.take(owners),
            "action": mdp.action_labels.take(mdp.pair_actions),
        }
        values = zip(("value", "low", "high"), (self.base.values, *self.limits), strict=True)
        return pandas.DataFrame(
            labels | {"chance_best": self.pair_chances} | {k: x[owners] for k, x in values}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, with states as text."""
        names, (low, high) = keys(self.mdp.states), self.limits
        chances = [{str(a): p for a, p in self.chances(x).items()} for x in self.mdp.states]
        columns = {"values": self.base.values, "low": low, "high": high, "chances": chances}
        columns["policy"] = policy_entries(self.policy)
        numbers = "confidence", "value_of_information", "information_error"
        return (
            {key: by_state(names, column) for key, column in columns.items()}
            | {name: getattr(self, name) for name in numbers}
            | {
                "draws": len(self.draws),
                "start_interval": list(self.interval()),
                "minimize": self.mdp.minimize,
            }
        )


class Draws(Protocol):
    """Drawn models, a few in each stack."""

    counts: list[int]
    inputs: dict[str, Any]

    def using(self, number: int, work: Callable[[Stack], Any]) -> Any:
        """Return the result of some work on a stack."""


class Estimates(Posterior):
    """The draws of an estimated model."""

    def __init__(self, mdp: EstimatedMDP, draws: int, seed: int) -> None:
        super().__init__(mdp, draws, seed)
        self.inputs: dict[str, Any] = {}

    def using(self, number: int, work: Callable[[Stack], Any]) -> Any:
        """Return the result of some work on a stack."""
        return work(self.stack(number))


def stored(model: Any) -> Any:
    """Return a model, or one for each step, with its transitions stored."""
    return model if is_listed(model) else held(model)


class Builds:
    """The models for drawn inputs, each in a stack of its own."""

    def __init__(self, builder: Builder, settings: Any, inputs: dict[str, Any], base: Any) -> None:
        self._builder, self._settings, self.inputs, self._mdp = builder, settings, inputs, base.mdp
        self.counts = [1] * len(next(iter(inputs.values())))
        self._kept: dict[int, Stack] = {}
        self._room = _KEPT // size_of(base)

    def _checked(self, number: int, model: Any) -> Stack:
        stack, mdp = Stack(model := stored(model), 1), self._mdp
        first = model[0] if is_listed(model) else model
        is_alike = (first.states, first.action_labels) == (mdp.states, mdp.action_labels)
        arrays = (
            (first.rows.first_pair, mdp.rows.first_pair),
            (first.pair_actions, mdp.pair_actions),
        )
        if not (is_alike and all(np.array_equal(*both) for both in arrays)):
            raise ModelError(
                "The model has other states or actions than at the inputs' medians, so no one "
                "policy fits all draws. Keep them the same, or give this input a range."
            )
        return self._kept.setdefault(number, stack) if number < self._room else stack

    def using(self, number: int, work: Callable[[Stack], Any]) -> Any:
        """Return the result of some work on a stack."""
        if number in self._kept:
            return work(self._kept[number])
        settings = self._settings | {name: x[number].item() for name, x in self.inputs.items()}
        return self._builder.using(settings, lambda model: work(self._checked(number, model)))


class _Solved(NamedTuple):
    """For each draw of a stack: the best values, those of the base's policy, both at the start."""

    best: Floats
    followed: Floats
    best_start: Floats
    followed_start: Floats


class _Analysis:
    def __init__(self, source: Draws, question: Question, base: Any) -> None:
        self._source, self._question, self._base, self._mdp = source, question, base, base.mdp
        self._later = [base.rule(step) for step in range(1, getattr(base, "horizon", 1))]
        self._owners, self._size = base.mdp.rows.pair_states(), size_of(base) * source.counts[0]
        self._guess = np.nan_to_num(base.values, posinf=0, neginf=0)
        #: Summed over the draws, for each pair: its share in being best, and its Q.
        self.wins, self.worths = np.zeros((2, len(self._owners)))

    def _start(self, stack: Stack) -> Floats:
        model: Any = stack.mdp
        own = model[0] if is_listed(model) else model
        return self._question.chances(own if self._source.inputs else self._mdp)

    def _follow(self, stack: Stack, policy: Policy) -> Floats:
        rules, guess = [policy, *self._later], np.tile(self._guess, stack.count)
        rules = rules if self._source.inputs else [*map(stack.policy, rules)]
        try:
            values = self._question.follow(stack.mdp, rules, guess)
        except UndefinedValueError:
            values = np.full(len(guess), -self._mdp.sign * np.inf)
        return values.reshape(stack.count, -1)

    def _solve(self, stack: Stack) -> tuple[_Solved, Floats, Floats]:
        result = self._question.best(stack.mdp, np.tile(self._guess, stack.count))
        is_best, owners = result.optimal_pairs, result.mdp.rows.pair_states()
        shares = is_best / np.bincount(owners, is_best)[owners]
        wins, worths = (x.reshape(stack.count, -1).sum(axis=0) for x in (shares, result.q_values))
        both = result.values.reshape(stack.count, -1), self._follow(stack, self._base.policy)
        return _Solved(*both, *(at_start(x, self._start(stack)) for x in both)), wins, worths

    def solved(self) -> _Solved:
        """Solve every draw."""
        numbers, parts = range(len(self._source.counts)), []
        for found, wins, worths in each(
            lambda k: self._source.using(k, self._solve), numbers, self._size
        ):
            parts.append(found)
            self.wins, self.worths = self.wins + wins, self.worths + worths
        return _Solved._make(map(np.concatenate, zip(*parts, strict=True)))

    def rivals(self) -> list[Policy]:
        """Return the policies of the likeliest actions and of the best mean Q, if they are new."""
        mdp, own, found = self._mdp, self._base.policy.choices, {}
        for scores in self.wins, np.nan_to_num(mdp.sign * self.worths, nan=-np.inf):
            order, acting = np.lexsort((-scores, self._owners)), own >= 0
            choices = own.copy()
            tops = order[mdp.rows.first_pair[:-1][acting]]
            choices[acting] = np.where(scores[tops] > scores[own[acting]], tops, own[acting])
            found[choices.tobytes()] = Policy.from_choices(mdp, choices)
        return [policy for key, policy in found.items() if key != own.tobytes()]

    def earned(self, policy: Policy) -> Floats:
        """Return what a policy earns from the start in each draw."""

        def work(stack: Stack) -> Floats:
            return at_start(self._follow(stack, policy), self._start(stack))

        numbers = range(len(self._source.counts))
        return np.concatenate(each(lambda k: self._source.using(k, work), numbers, self._size))


def probabilistic(
    source: Draws, question: Question, base: Any, confidence: float
) -> ProbabilisticSensitivity:
    """Solve every draw, and find the policy to follow without knowing which is true."""
    mdp, count = base.mdp, sum(source.counts)
    size = 40 * count * len(mdp.states) + 16 * len(source.counts) * len(mdp.pair_actions)
    memory_budget.require(
        size, f"{count:,} draws of this model", "Use fewer, with draws= (--draws)."
    )
    question, where = question.starting(mdp)
    with np.errstate(invalid="ignore"):
        found = (analysis := _Analysis(source, question, base)).solved()
        options = [
            (base.policy, found.followed_start),
            *((x, analysis.earned(x)) for x in analysis.rivals()),
        ]
        gains = [
            np.where(x == found.best_start, 0, mdp.sign * (found.best_start - x)).clip(0)
            for _, x in options
        ]
        least = int(np.argmin([x.mean() for x in gains]))
        worth = float(gains[least].mean()), float(gains[least].std(ddof=1) / count**0.5)
    followed = None if source.inputs else (found.followed, found.followed_start)
    draws = source.inputs, found.best, found.best_start, analysis.wins / count
    return ProbabilisticSensitivity(
        base, *draws, options[least][0], *worth, confidence, followed, where
    )
