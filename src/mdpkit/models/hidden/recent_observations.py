"""A POMDP as an environment for a learner that remembers its last few steps."""

from dataclasses import dataclass, replace
from typing import Any, Self

from mdpkit.errors import ModelError
from mdpkit.models.hidden.histories import Histories
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.kinds import kind_text
from mdpkit.models.settings import flag, whole


@dataclass(frozen=True, eq=False)
class Memory(Histories):
    """An environment for `learn` in which the learner's state is its last few steps in a POMDP.

    A state is a tuple of (action, observation) pairs, oldest first. It is shorter early in an
    episode, and ``()`` at the start. A `POMDP` given to `learn` by itself shows only the latest
    observation, and ``()`` at the start. If the POMDP has no terminal state, the short histories
    would occur only once, so an episode is cut where γᵗ falls below 0.001, or at ``max_steps``.

    Parameters
    ----------
    pomdp : POMDP
    length : int
        How many steps to remember.
    actions : bool
        If false, remember only the observations, which makes far fewer states.

    Examples
    --------
    >>> import mdpkit as mk
    >>> Memory(mk.problems.tiger(), 2, actions=False).states[:4]
    ((), ('hear-left',), ('hear-right',), ('hear-left', 'hear-left'))
    """

    pomdp: POMDP

    def __post_init__(self) -> None:
        if not isinstance(self.pomdp, POMDP):
            raise ModelError(f"Memory needs a POMDP, not {kind_text(self.pomdp)}.")
        vars(self).update(
            length=whole("The length of a memory", self.length, 1, 62),
            actions=flag("actions", self.actions),
        )

    def replace(self, **changes: Any) -> Self:
        """Return the same memory of a model with another ``discount`` or ``start``."""
        return replace(self, pomdp=self.pomdp.replace(**changes))
