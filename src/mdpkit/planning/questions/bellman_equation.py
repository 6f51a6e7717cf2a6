"""One state's Bellman equation, term by term."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import by_label
from mdpkit.models.building.arguments import numbers
from mdpkit.models.kinds import check_known, refuse_query
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.timing import refuse_timing
from mdpkit.planning.solutions import Evaluation
from mdpkit.planning.solve import evaluate, solve

if TYPE_CHECKING:
    import pandas


class Term(NamedTuple):
    """One outcome of one action. `term` is probability × (reward + γ × next_value)."""

    action: Any
    next_state: Any
    probability: float
    reward: float
    next_value: float
    term: float


@dataclass(frozen=True, repr=False)
class BellmanTerms:
    """The right-hand side of one state's Bellman equation.

    Attributes
    ----------
    state : label
    terms : list of Term
    q : dict
        The sum of each action's terms.
    weights : dict or None
        π(a | s), or None for the optimality equation.
    total : float
        The policy's mean of `q`, or the best of them.
    """

    mdp: MDP
    state: Any
    terms: list[Term]
    q: dict[Any, float]
    weights: dict[Any, float] | None
    total: float

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per term."""
        import pandas

        return pandas.DataFrame(self.terms, columns=Term._fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the equation as plain data, with actions as text."""
        return {
            "state": self.state,
            "terms": [term._asdict() for term in self.terms],
            "q": {str(action): value for action, value in self.q.items()},
            "total": self.total,
        }

    def __repr__(self) -> str:
        def text(number: float) -> str:
            return f"({number:.6g})" if number < 0 else f"{number:.6g}"

        lines, best = [], "min" if self.mdp.minimize else "max"
        for action, q in self.q.items():
            terms = [term for term in self.terms if term.action == action]
            lines.append(f"Q({self.state}, {action}) = {q:.6g}")
            lines += [
                f"  {'+' if place else '='} {text(p)} × ({text(r)} + {text(self.mdp.discount)} × "
                f"{text(v)})   to {successor}"
                for place, (_, successor, p, r, v, _) in enumerate(terms)
            ]
        if not self.q:
            return f"V({self.state}) = {self.total:.6g}, the final value of a terminal state"
        if self.weights is None:
            right = f"{best}({', '.join(f'{q:.6g}' for q in self.q.values())})"
        else:
            right = " + ".join(f"{text(self.weights[a])} × {text(q)}" for a, q in self.q.items())
        return "\n".join([*lines, f"V({self.state}) = {right} = {self.total:.6g}"])


def _value_of(mdp: MDP, values: Any, state: Hashable) -> float:
    index = mdp.states.index(state)
    if isinstance(values, Evaluation):
        return values.value(state)
    if not isinstance(values, Mapping):
        values = {} if np.isnan(values[index]) else {state: values[index]}
    if state in values:
        return float(numbers(values[state], "values"))
    if mdp.pairs(state):
        raise ModelError(f"The equation needs the value of state {state!r}, which is not given.")
    return mdp.sign * float(mdp.final_values[index]) + 0.0


def bellman_terms(mdp: MDP, policy: Any, state: Hashable, values: Any = None) -> BellmanTerms:
    """Lay out one state's Bellman equation, to be read or checked by hand.

    V(s) = Σ_a π(a | s) Σ_t p(t | s, a) [r(s, a, t) + γ V(t)] (Sutton and Barto, equation 3.14).

    Parameters
    ----------
    mdp : MDP
    policy : Policy, mapping or None
        None gives the optimality equation, with the best action in place of the policy's mean.
    state : label
    values : mapping, array or result, optional
        The V to put on the right-hand side; a mapping needs only the next states. By default they
        are the policy's true values, or the optimal ones.

    Examples
    --------
    >>> rows = [("s", "bet", "s", 0.5, 3), ("s", "bet", "end", 0.5, -1), ("s", "quit", "end", 1, 2)]
    >>> bellman_terms(MDP.from_rows(rows, discount=0.9), None, "s", values={"s": 4})
    Q(s, bet) = 2.8
      = 0.5 × (3 + 0.9 × 4)   to s
      + 0.5 × ((-1) + 0.9 × 0)   to end
    Q(s, quit) = 2
      = 1 × (2 + 0.9 × 0)   to end
    V(s) = max(2.8, 2) = 2.8
    """
    check_known(mdp)
    refuse_timing(mdp, "bellman_terms", "A result's q(state) gives the worth of each action.")
    refuse_query(mdp, "bellman_terms")
    weights = None if policy is None else (policy := Policy.of(mdp, policy)).probabilities(state)
    actions = mdp.actions(state) if weights is None else list(weights)
    if values is None:
        values = solve(mdp) if policy is None else evaluate(mdp, policy)
    elif not isinstance(values, Evaluation | Mapping):
        values = numbers(by_label(values, "values", mdp.states, fill=np.nan), "values")
        if values.shape != (len(mdp.states),):
            raise ModelError(
                f"The values must have shape {(len(mdp.states),)}, not {values.shape}."
            )
    terms, q = [], dict.fromkeys(actions, 0.0)
    for action in actions:
        for successor, probability, reward in mdp.outcomes(state, action):
            ahead = _value_of(mdp, values, successor)
            term = probability * (reward + mdp.discount * ahead)
            terms.append(Term(action, successor, probability, reward, ahead, term))
            q[action] += term
    if not actions:
        total = _value_of(mdp, {}, state)
    elif weights is None:
        total = (min if mdp.minimize else max)(q.values())
    else:
        total = sum(weights[action] * q[action] for action in actions)
    return BellmanTerms(mdp, state, terms, q, weights, total)
