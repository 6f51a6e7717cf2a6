"""Dead ends: states whose actions all pay −inf. So does any action that may lead to one."""

import numpy as np

from mdpkit.models.rows import Rows
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.graphs.reachability import Graph


def has_dead_ends(rows: Rows) -> bool:
    """Whether any state's actions pay −inf. No other action does."""
    return len(rows.rewards) > 0 and rows.rewards.min() == -np.inf


class WithoutDeadEnds:
    """A problem less the pairs that are worth −inf, and the way back. States keep their numbers."""

    def __init__(self, original: Problem) -> None:
        self.problem, self.doomed = original, None
        if has_dead_ends(original.rows):
            graph, safe = Graph(original.rows), original.rows.rewards > -np.inf
            self.doomed = graph.cannot_avoid(graph.states_with(~safe), safe)
            self.pairs = np.flatnonzero(safe & ~graph.pairs_of(self.doomed))
            self.problem, self._first = with_pairs(original, self.pairs), original.first_pairs()

    def lift(self, answer: Answer) -> Answer:
        """Turn an answer to the smaller problem into one to the original."""
        if self.doomed is None:
            return answer
        choices = np.where(self.doomed, self._first, np.append(self.pairs, -1)[answer.choices])
        return answer._replace(
            values=np.where(self.doomed, -np.inf, answer.values), choices=choices
        )
