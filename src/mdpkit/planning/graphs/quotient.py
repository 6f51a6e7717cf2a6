"""Making a smaller problem by merging states and leaving out pairs."""

from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints, make_rows, offsets
from mdpkit.planning.bellman.policies import copy_outcomes
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.graphs.end_components import Components
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import walk


class Quotient(NamedTuple):
    """A problem whose states, the nodes, stand for sets of another problem's states.

    `nodes` gives each state's node, or −1 if it was left out; `members` gives a state of each node;
    `origins` gives the pair that each pair was, or is negative for a pair that stops.
    """

    problem: Problem
    graph: Graph
    nodes: Ints
    members: Ints
    origins: Ints

    def leave(self, graph: Graph, merged: Components, chosen: Ints, choices: Ints) -> None:
        """Make `choices` do as the nodes have `chosen`: walk to the chosen pair, and take it.

        The members of a node that stops keep the choices that they have.
        """
        exits = self.origins[chosen[chosen >= 0]]
        exits = exits[exits >= 0]
        choices[graph.owners[exits]] = exits
        doors = np.zeros(graph.n, bool)
        doors[graph.owners[exits]] = True
        walk(graph, doors & merged.inside, merged.inner, choices)


def merge(
    problem: Problem, graph: Graph, leaders: Ints, kept: Flags, stops: Floats | None = None
) -> Quotient:
    """Merge the states that share a leader, and leave out those whose leader is −1.

    No kept pair may lead to a state that is left out. A leader whose entry of `stops` is not NaN
    gets one more pair, which leads to a new terminal node with that final value.
    """
    rows, states = problem.rows, np.arange(graph.n)
    members, origins = np.flatnonzero(leaders == states), np.flatnonzero(kept)
    stoppers = states[:0] if stops is None else np.flatnonzero(~np.isnan(stops[members]))
    if len(members) == graph.n and len(origins) == len(kept) and not len(stoppers):
        return Quotient(problem, graph, states, members, origins)

    numbers = np.full(graph.n + 1, -1)
    numbers[members] = np.arange(len(members))
    nodes = numbers[leaders]
    owners, rewards = nodes[graph.owners[origins]], rows.rewards[origins]
    errors, final_values = problem.reward_error, problem.final_values[members]
    errors = errors if errors is None else errors[origins]
    if stops is not None and len(stoppers):
        prizes, which = np.unique(stops[members[stoppers]], return_inverse=True)
        origins, owners = np.append(origins, which - len(prizes)), np.append(owners, stoppers)
        rewards, final_values = np.pad(rewards, (0, len(which))), np.append(final_values, prizes)
        errors = errors if errors is None else np.pad(errors, (0, len(which)))
    if (owners[1:] < owners[:-1]).any():
        order = np.argsort(owners, kind="stable")
        origins, rewards = origins[order], rewards[order]
        errors = errors if errors is None else errors[order]

    targets = np.append(nodes, np.arange(len(members), len(final_values)))
    first_pair = offsets(np.bincount(owners, minlength=len(final_values)))
    room = len(rows.successors) + len(stoppers)
    merged = make_rows(first_pair, *copy_outcomes(rows, origins, targets, room), rewards)
    smaller = Problem(merged, problem.discount, final_values, errors)
    return Quotient(smaller, Graph(merged), nodes, members, origins)


def keep_only(problem: Problem, graph: Graph, states: Flags, pairs: Flags) -> Quotient:
    """Return the part of a problem that some states make, with pairs that stay among them."""
    return merge(problem, graph, np.where(states, np.arange(graph.n), -1), pairs)
