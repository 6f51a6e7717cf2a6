"""The compass of Hoffmann and Ekeberg's lab, which numbers its actions clockwise from 1."""

from numbers import Real
from typing import Any, TypeVar

from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP

M = TypeVar("M", bound=MDP)


class NumberedActions(Labels):
    """Named actions that also answer to their place in the list, counted from 1."""

    def find(self, label: Any) -> int | None:
        if isinstance(label, Real) and label in range(1, len(self) + 1):
            return int(float(label)) - 1
        return super().find(label)


def with_numbers(mdp: M) -> M:
    """Let a model that has just been built take its actions' numbers too."""
    vars(mdp)["action_labels"] = NumberedActions(mdp.action_labels, "action")
    return mdp
