"""From a labelled model and a question about it, to the `MDP` whose values are the answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.expressions import Tree, value_of
from mdpkit.formats.checkers.queries import ASKING, Question, listing
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.assembly import Options, assemble
from mdpkit.models.building.dead_ends import staying_put
from mdpkit.models.building.draft import Draft
from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, frozen, make_rows, offsets

OPTIONS = (*ASKING, *Options.__annotations__)


class System(NamedTuple):
    """What a file holds. The draft and `state_rewards` pay the question's reward model.

    `labels` has a function for each label, which returns the states that have it.
    """

    file: str
    draft: Draft
    labels: Mapping[str, Callable[[], Flags]]
    reward_names: Sequence[str]
    variables: Mapping[str, Any] = {}
    state_rewards: Floats | None = None

    def label(self, name: Any) -> Flags:
        """Return which states have a label."""
        if not isinstance(name, str) or name not in self.labels:
            known = listing("label", sorted(self.labels))
            raise ModelError(f"{self.file} has no state labelled {name!r}. {known}")
        return self.labels[name]()

    def variable(self, name: str) -> Any:
        """Return a variable's value in each state."""
        if name not in self.variables:
            hint = f' A label goes in quotes: "{name}".' * (name in self.labels)
            known = listing("variable", self.variables)
            raise ModelError(f"{self.file} has no variable {name!r}. {known}{hint}")
        return self.variables[name]

    def where(self, condition: Tree) -> Flags:
        """Return the states in which a condition holds."""
        try:
            holds = np.asarray(value_of(condition, self.variable, self.label))
        except (TypeError, RecursionError):
            holds = np.zeros(1)
        if holds.dtype != bool:
            raise ModelError(f"{self.file}: the query needs a condition that is true or false.")
        return np.broadcast_to(holds, len(self.draft.states))


def state_labels(variables: Mapping[str, Any], count: int) -> Labels:
    """Return states that are named by their variables, or else numbered."""
    return FieldLabels(variables) if variables else Labels(range(count))


def _with_deadlocks_staying(draft: Draft, ends: Flags) -> Draft:
    """Let a state without choices stay put, as model checkers do, unless it is an end."""
    rows, actions = draft.rows, draft.action_labels
    if not (stuck := (np.diff(rows.first_pair) == 0) & ~ends).any():
        return draft
    places = rows.first_pair[:-1][stuck]
    name = 0 if all(isinstance(x, int) for x in actions) else "0"
    actions = actions if name in actions else Labels([*actions, name], "action")
    wider = make_rows(
        rows.first_pair + offsets(stuck),
        np.insert(rows.first_outcome, places, rows.first_outcome[places]),
        rows.successors,
        rows.probabilities,
        np.insert(rows.rewards, places, 0),
    )
    known = np.arange(len(rows.successors)) if draft.origins is None else draft.origins
    return replace(
        draft,
        action_labels=actions,
        rows=staying_put(wider, np.insert(np.zeros(len(rows.rewards), bool), places, True)),
        pair_actions=np.insert(draft.pair_actions, places, actions.index(name)),
        origins=np.insert(known, rows.first_outcome[places], 0),
    )


def _with_endings(terminal: Any, ends: Ints, worth: Any, states: Labels) -> dict[Any, float]:
    """Add the question's terminal states to the caller's. A final value that is given stands."""
    reached = dict(zip(states.take(ends).tolist(), worth[ends].tolist(), strict=True))
    listed = terminal_states(states, terminal)
    return reached | listed if isinstance(listed, dict) else dict.fromkeys(listed, 0.0) | reached


def _settings(system: System, question: Question, options: Mapping[str, Any]) -> Any:
    settings = {"slack": 1e-5, "discount": 1.0}
    settings |= {name: x for name, x in options.items() if x is not None}
    for name in "minimize", "discount":
        if (asked := getattr(question, name)) is not None:
            if options.get(name) not in (None, asked):
                raise ModelError(f"The query {question.text} settles {name}, so leave that out.")
            settings[name] = asked
    has_choice = np.diff(system.draft.rows.first_pair).max() > 1
    if question.text and has_choice and "minimize" not in settings:
        raise ModelError(
            f"{system.file} has choices, so the query {question.text} needs min=? or max=?."
        )
    if (
        "start" not in settings
        and "init" in system.labels
        and (first := system.label("init")).any()
    ):
        settings["start"] = first / first.sum()
    return settings


def answering(system: System, question: Question, options: Mapping[str, Any]) -> MDP:
    """Return the model whose values answer a question.

    By default the discount is 1, and the start is the states labelled ``init``. Where rewards are
    counted until a goal, missing it counts as an infinite total.
    """
    is_chance = question.reward is None and question.paid is None
    if is_chance and question.goal is None:
        raise ModelError(
            f"{system.file} does not say what to optimise. Pass target=, reward= or both "
            f"(--target, --reward), or query= (--query). {listing('label', sorted(system.labels))} "
            f"{listing('reward model', system.reward_names)}"
        )
    settings = _settings(system, question, options)
    goal = system.where(False if question.goal is None else question.goal)
    ends = goal | ~system.where(question.safe) | (question.steps == 0)
    draft = _with_deadlocks_staying(system.draft, ends)
    counts = np.diff(draft.rows.first_pair)
    paid: Any = system.state_rewards
    if question.paid is not None:
        paid = system.where(question.paid if question.average else True)
    if paid is not None:
        rewards = frozen(draft.rows.rewards + paid.repeat(counts), float)
        draft = replace(draft, rows=draft.rows._replace(rewards=rewards))
    worth = np.where(goal, float(is_chance), 0.0)
    if counts[ends].any():
        draft = draft.keeping_pairs(np.repeat(~ends, counts))
    if is_listed := "terminal" in settings:
        found = np.flatnonzero(ends)
        settings["terminal"] = _with_endings(settings["terminal"], found, worth, draft.states)
    parts = assemble(draft, settings)
    if is_chance and not is_listed:
        parts = parts._replace(final_values=frozen(0.0 - worth if parts.minimize else worth, float))
    return MDP(
        *parts,
        time_limit=question.steps or None,
        must_terminate=question.goal is not None and not is_chance,
        objective="horizon" if question.steps else "average" if question.average else None,
    )
