"""Policies: what to do in each state."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models import display
from mdpkit.models.building.assembly import numbers
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.kinds import check_known
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, frozen, make_rows, offsets
from mdpkit.models.settings import probability


class Policy(Mapping[Any, Any]):
    """A deterministic or stochastic rule for acting in a model.

    It reads like a dictionary over the states that have actions. An entry is an action, or a
    dictionary of probabilities where the policy mixes several. ``np.array(policy)`` holds each
    state's most likely action, in the order of ``mdp.states``.

    Parameters
    ----------
    mdp : MDP
    rule : mapping, sequence, callable, data frame or result
        For each state that has actions, an action or a mapping of actions to probabilities. A
        sequence follows the order of ``mdp.states``; a matrix holds π(a | s), with a column for
        each of ``mdp.action_labels``. A solution or a run stands for its policy.

    Attributes
    ----------
    choices : ndarray
        The row of each state's most likely action, or −1 in a terminal state.
    weights : ndarray
        The probability π(a | s) of each row of the model.

    Examples
    --------
    >>> mdp = MDP.from_rows([("s", "go", "s", 1, 1), ("s", "rest", "s", 1, 0)], discount=0.9)
    >>> Policy(mdp, {"s": "go"})["s"], Policy.uniform(mdp)["s"]
    ('go', {'go': 0.5, 'rest': 0.5})
    """

    mdp: MDP

    def __init__(self, mdp: MDP, rule: Any) -> None:
        if not isinstance(mdp, MDP):
            check_known(mdp)
            raise ModelError(
                "Policy takes an MDP. For a computed model, use Policy.of(model, rule)."
            )
        self.mdp = mdp
        self.weights = _checked(mdp, _weights_of(mdp, _rule_of(rule)))

    @classmethod
    def of(cls, mdp: MDP, rule: Any) -> "Policy":
        """Return `rule` as a policy of `mdp`, without work if it already is one."""
        if not isinstance(mdp, MDP):
            from mdpkit.models.policies.computed import policy_of

            check_known(mdp)
            return policy_of(mdp, _rule_of(rule))
        rule = _rule_of(rule)
        if isinstance(rule, Policy) and _same_pairs(rule.mdp, mdp):
            return rule if rule.mdp is mdp else cls._holding(mdp, **{**vars(rule), "mdp": mdp})
        return cls(mdp, rule)

    @classmethod
    def uniform(cls, mdp: MDP) -> "Policy":
        """Return the policy that picks each available action equally often."""
        if not isinstance(mdp, MDP):
            return _computed(mdp)
        counts = np.diff(mdp.rows.first_pair)
        return cls._holding(mdp, weights=frozen(1 / np.repeat(counts, counts), float))

    @classmethod
    def from_choices(cls, mdp: MDP, choices: Ints) -> "Policy":
        """Return the policy that takes row ``choices[s]`` in state s; the rows are trusted."""
        if not isinstance(mdp, MDP):
            return _computed(mdp, choices)
        return cls._holding(mdp, choices=frozen(choices, np.int64), is_deterministic=True)

    @classmethod
    def from_weights(cls, mdp: MDP, weights: Floats) -> "Policy":
        """Return the policy with the given probability for each row of the model."""
        return cls._holding(mdp, weights=_checked(mdp, weights))

    @classmethod
    def _holding(cls, model: MDP, /, **fields: Any) -> "Policy":
        policy = cls.__new__(cls)
        vars(policy).update(fields, mdp=model)
        return policy

    @cached_property
    def weights(self) -> Floats:
        weights = np.zeros(len(self.mdp.pair_actions))
        weights[self.choices[self.choices >= 0]] = 1
        return frozen(weights, float)

    @cached_property
    def choices(self) -> Ints:
        first_pair, acting = self.mdp.rows.first_pair, ~self.mdp.is_terminal
        choices = np.full(len(acting), -1)
        if acting.any():
            starts = first_pair[:-1][acting]
            largest = np.repeat(
                np.maximum.reduceat(self.weights, starts), np.diff(first_pair)[acting]
            )
            likeliest = np.flatnonzero(self.weights == largest)
            choices[acting] = likeliest[np.searchsorted(likeliest, starts)]
        return frozen(choices, np.int64)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether the policy takes one action in every state."""
        return bool(np.count_nonzero(self.weights) == len(self))

    def action(self, state: Hashable) -> Any:
        """Return the most likely action in a state, or None in a terminal one."""
        pair = self.choices[self.mdp.states.index(state)]
        return self.mdp.action_of(pair) if pair >= 0 else None

    def probabilities(self, state: Hashable) -> dict[Any, float]:
        """Return π(a | s) for each action that the policy may take in a state."""
        pairs, weights = self.mdp.pairs(state), self.weights
        return {self.mdp.action_of(k): float(weights[k]) for k in pairs if weights[k] > 0}

    def softened(self, epsilon: float) -> "Policy":
        """Return the policy that acts uniformly at random with probability `epsilon`."""
        epsilon = probability("epsilon", epsilon)
        mixed = (1 - epsilon) * self.weights + epsilon * Policy.uniform(self.mdp).weights
        return Policy.from_weights(self.mdp, mixed)

    def __getitem__(self, state: Hashable) -> Any:
        if state not in self.mdp.states or not self.mdp.pairs(state):
            raise KeyError(state)
        if self.is_deterministic or len(mixture := self.probabilities(state)) == 1:
            return self.action(state)
        return mixture

    def __iter__(self) -> Iterator[Any]:
        return (self.mdp.states[int(index)] for index in np.flatnonzero(~self.mdp.is_terminal))

    def __len__(self) -> int:
        return int(np.count_nonzero(~self.mdp.is_terminal))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """Each state's most likely action, or None. Without this, NumPy would list the states."""
        acting = self.choices >= 0
        chosen = self.mdp.action_labels.take(self.mdp.pair_actions[self.choices[acting]])
        actions = np.empty(len(acting), chosen.dtype if acting.all() else object)
        actions[acting] = chosen
        return actions if dtype is None else actions.astype(dtype)

    def _repr_html_(self) -> str:
        mdp, headline = self.mdp, f"Policy for {len(self):,} states"
        if self.is_deterministic and (layout := mdp.layout) and display.fits_map(mdp):
            return display.html_map(
                headline,
                layout,
                lambda k: [display.arrows(layout, self.probabilities(mdp.states[k]))],
            )
        rows = ((state, *entry) for state in self for entry in self.probabilities(state).items())
        header = "state", "action", "probability"
        return display.html_excerpt(headline, header, rows, int(np.count_nonzero(self.weights)))

    def __repr__(self) -> str:
        shown = [f"{state!r}: {self[state]!r}" for state, _ in zip(self, range(20), strict=False)]
        return f"Policy({{{', '.join(shown)}{', ...' if len(self) > 20 else ''}}})"


def _computed(mdp: Any, choices: Ints | None = None) -> Policy:
    from mdpkit.models.policies.computed import ComputedPolicy

    check_known(mdp)
    return ComputedPolicy(mdp, choices)


def _rule_of(given: Any) -> Any:
    """Return a result's policy, nested lists as a matrix, and any other rule as it is."""
    if isinstance(given, Mapping):
        return given
    if isinstance(given, str | set | frozenset):
        raise ModelError(
            f"A policy must be a result, a mapping, a function or a list, not {given!r}. "
            "Policy.uniform(mdp) acts at random, and load_policy(path, mdp) reads a file."
        )
    if hasattr(given, "columns") and hasattr(given, "iloc"):
        if list(given.columns).count("state") != 1 or "action" not in given.columns:
            raise ModelError("A policy's data frame needs the columns 'state' and 'action'.")
        return _rule_in_frame(given)
    if hasattr(given, "action"):
        if hasattr(given, "alpha_vectors"):
            raise ModelError(
                "A POMDP's plan acts on beliefs, not on states. "
                "Use plan.value(belief), or simulate(pomdp, plan)."
            )
        if hasattr(given, "horizon"):
            raise ModelError(
                "A finite-horizon plan acts differently at each step, so it is not one policy. "
                "Pass plan.policy to follow its first step throughout."
            )
        return getattr(given, "policy", given.action)
    if isinstance(given, list) and given and all(isinstance(row, list) for row in given):
        return numbers(given, "policy's probabilities")
    return given


def _rule_in_frame(frame: Any) -> dict[Any, Any]:
    if "probability" not in frame.columns:
        for state in frame["state"][frame["state"].duplicated()]:
            raise ModelError(f"The policy lists state {state!r} twice, without probabilities.")
        return dict(zip(frame["state"], frame["action"], strict=True))
    rule: dict[Any, Any] = {}
    for state, action, weight in frame[["state", "action", "probability"]].itertuples(index=False):
        mixture = rule.setdefault(state, {})
        mixture[action] = mixture.get(action, 0) + weight
    return rule


def _same_pairs(a: MDP, b: MDP) -> bool:
    return a is b or (
        isinstance(a, MDP)
        and a.states == b.states
        and a.action_labels == b.action_labels
        and np.array_equal(a.rows.first_pair, b.rows.first_pair)
        and np.array_equal(a.pair_actions, b.pair_actions)
    )


def _weights_of_matrix(mdp: MDP, matrix: Floats) -> Floats:
    shape = (len(mdp.states), len(mdp.action_labels))
    if matrix.shape != shape:
        raise ModelError(f"A policy's matrix must have shape {shape}, not {matrix.shape}.")
    available = mdp.rows.pair_states(), mdp.pair_actions
    stray = (matrix != 0) & ~mdp.is_terminal[:, None]
    stray[available] = False
    for state, action in np.argwhere(stray)[:1].tolist():
        mdp.pair(mdp.states[state], mdp.action_labels[action])
    return matrix[available]


def _weights_of(mdp: MDP, rule: Any) -> Floats:
    terminal = mdp.is_terminal
    if isinstance(rule, np.ndarray) and rule.ndim == 2:
        return _weights_of_matrix(mdp, numbers(rule, "policy's probabilities"))
    if hasattr(rule, "items"):
        entries = rule.items()
    elif callable(rule):
        entries = ((s, rule(s)) for s, end in zip(mdp.states, terminal, strict=True) if not end)
    elif hasattr(rule, "__len__") and len(rule) == len(mdp.states):
        entries = zip(mdp.states, rule.tolist() if hasattr(rule, "tolist") else rule, strict=True)
    else:
        raise ModelError(
            f"A policy must be a mapping, a function, or a sequence of {len(mdp.states)} actions."
        )
    weights, covered = np.zeros(len(mdp.pair_actions)), terminal.copy()
    for state, entry in entries:
        if not terminal[index := mdp.states.index(state)]:
            covered[index] = True
            for action, weight in entry.items() if isinstance(entry, Mapping) else [(entry, 1.0)]:
                if weight != 0:
                    weights[mdp.pair(state, action)] = numbers(weight, "policy's probabilities")
    if not covered.all():
        missing = mdp.states.take(np.flatnonzero(~covered)).tolist()
        raise ModelError(f"The policy has no action for state {name_some(missing)}.")
    return weights


def _checked(mdp: MDP, weights: Floats) -> Floats:
    """Validate and rescale a policy's probabilities by the same rules as a model's."""
    used, acting = np.flatnonzero(weights), np.flatnonzero(~mdp.is_terminal)
    starts = offsets(weights != 0)[np.append(mdp.rows.first_pair[acting], len(weights))]
    rows = make_rows(
        [0, len(acting)], starts, np.zeros(len(used)), weights[used], np.zeros(len(acting))
    )
    names = Namer(lambda k: f"the policy in state {mdp.states[int(acting[k])]!r}")
    checked = np.zeros(len(weights))
    checked[used] = repaired_probabilities(rows, None, 1, names, False, 0.0)[0]
    return frozen(checked, float)
