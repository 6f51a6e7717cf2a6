"""What a model holds, for a person to check against what they meant."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.models.kinds import check_known
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags


@dataclass(frozen=True, repr=False)
class Report:
    """A summary of a model. Print it to read it.

    Attributes
    ----------
    states, actions, pairs, transitions : int
        How many of each there are.
    minimize : bool
    reward_range : tuple of float, or None
        The least and the greatest expected reward, or cost, of a pair outside the dead ends.
    start_states, terminal_states : list
    absorbing_states : list
        States that have actions, none of which leaves them.
    dead_ends : list
        States whose actions all pay −inf.
    unreachable_states : list
        Those that no policy can reach from the start. Where the model has no start, those that
        no other state leads to.
    rescalings : tuple of str
        The pairs whose probabilities were rescaled by more than 1e-9.
    unused_columns : tuple of str
        The headings in the model's table that played no part.
    measures : list of str
    duration_range : tuple of float, or None
        The shortest and the longest (mean) duration, if the model has durations or rates.
    """

    states: int
    actions: int
    pairs: int
    transitions: int
    minimize: bool
    reward_range: tuple[float, float] | None
    start_states: list[Any]
    terminal_states: list[Any]
    absorbing_states: list[Any]
    unreachable_states: list[Any]
    rescalings: tuple[str, ...]
    dead_ends: list[Any]
    unused_columns: tuple[str, ...]
    measures: list[str]
    duration_range: tuple[float, float] | None

    def facts(self, with_counts: bool = True) -> dict[str, str]:
        """Return the summary as words, by heading."""

        def listed(states: list[Any]) -> str:
            return f"{len(states):,}: " * with_counts + name_some(states, 12) if states else "none"

        span = "{:.10g} to {:.10g}".format(*self.reward_range) if self.reward_range else "none"
        unreachable = "Unreachable from the start" if self.start_states else "Never entered"
        facts = {
            "States": f"{self.states:,}",
            "Actions": f"{self.actions:,}",
            "State-action pairs": f"{self.pairs:,}",
            "Transitions": f"{self.transitions:,}",
            "Expected costs" if self.minimize else "Expected rewards": span,
            "Start states": listed(self.start_states),
            "Terminal states": listed(self.terminal_states),
            "Absorbing states": listed(self.absorbing_states),
            **({"Dead ends": listed(self.dead_ends)} if self.dead_ends else {}),
            unreachable: listed(self.unreachable_states),
            "Rescaled to sum to 1": "\n  ".join(["", *self.rescalings]) or "none",
        }
        if self.duration_range:
            facts["Durations"] = "{:.10g} to {:.10g}".format(*self.duration_range)
        if self.measures:
            facts["Measures"] = name_some(self.measures, 40)
        if self.unused_columns:
            facts["Columns not used"] = name_some(self.unused_columns, 40)
        return facts

    def __repr__(self) -> str:
        width = max(map(len, facts := self.facts()))
        return "\n".join(f"{name:{width}}   {text}" for name, text in facts.items())


def _reached(mdp: MDP, starts: Any) -> Flags:
    """Search breadth first from an added state that leads to every start."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    rows, n = mdp.rows, len(mdp.states)
    targets = np.append(rows.successors.view(np.int32), starts.astype(np.int32))
    edges = np.append(rows.first_outcome[rows.first_pair], len(targets)).astype(np.int32)
    graph = csr_array((np.ones(len(targets)), targets, edges), shape=(n + 1, n + 1))
    reached = np.zeros(n + 1, bool)
    reached[breadth_first_order(graph, n, return_predecessors=False)] = True
    return reached[:n]


def check(mdp: MDP) -> Report:
    """Summarise a model: its sizes, its terminal and unreachable states, and any rescaling.

    A model that exists is valid. Building an invalid one raises a `ModelError`, whose ``faults``
    lists what is wrong.

    Examples
    --------
    >>> rows = [("new", "use", "old", 1, 5), ("spare", "use", "old", 1, 5)]
    >>> report = check(MDP.from_rows(rows, discount=0.9, start="new"))
    >>> report.terminal_states, report.unreachable_states
    (['old'], ['spare'])
    """
    check_known(mdp := getattr(mdp, "if_small", None) or mdp)
    rows, n = mdp.rows, len(mdp.states)

    def labels(flags: Flags) -> list[Any]:
        return list(mdp.states.take(np.flatnonzero(flags)).tolist())

    sources = np.repeat(np.arange(n, dtype=np.uint32), np.diff(rows.first_outcome[rows.first_pair]))
    moving = sources != rows.successors
    starts = np.zeros(n, bool) if mdp.start is None else mdp.start > 0
    left, reached = np.zeros(n, bool), np.zeros(n, bool)
    left[sources[moving]] = True
    if starts.any():
        reached = _reached(mdp, np.flatnonzero(starts))
    else:
        reached[rows.successors[moving]] = True
    rewards, dead = mdp.sign * rows.rewards[np.isfinite(rows.rewards)] + 0.0, mdp.is_dead_end
    times = mdp.timing.durations if mdp.timing else np.ones(1)
    return Report(
        n,
        len(mdp.action_labels),
        len(rows.rewards),
        rows.n_transitions,
        mdp.minimize,
        (float(rewards.min()), float(rewards.max())) if len(rewards) else None,
        labels(starts),
        labels(mdp.is_terminal),
        labels(~left & ~mdp.is_terminal & ~dead),
        labels(~reached),
        mdp.rescalings,
        labels(dead),
        mdp.unused_columns,
        list(mdp.measures),
        mdp.timing and (float(times.min(initial=np.inf)), float(times.max(initial=0))),
    )
