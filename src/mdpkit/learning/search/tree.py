"""The tree of UCT, and one simulation through it."""

import math
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, entry, in_python
from mdpkit.learning.environments.world import GOING
from mdpkit.learning.storage import enlarge

#: A node's edges are ``first:first + count``. ``low`` and ``high`` span the returns from it.
_NODE = np.dtype(
    [("first", "i8"), ("count", "i8"), ("visits", "i8"), ("low", "f8"), ("high", "f8")]
)
_EDGE = np.dtype([("visits", "i8"), ("worth", "f8")])
#: An entry of the hash table: the node that an edge leads to where the state is `identity`.
_CHILD = np.dtype([("edge", "i8"), ("identity", "i8"), ("node", "i8")])
_MOVE = np.dtype([("node", "i8"), ("edge", "i8"), ("reward", "f8")])


class Tree(Struct):
    """Each simulation adds one node. Node 0 is the root."""

    n_nodes: int
    n_edges: int

    def __init__(self, walker: Any, simulations: int, depth: int, **fields: Any) -> None:
        super().__init__(
            walker=walker,
            space=walker.space,
            nodes=np.zeros(simulations + 1, _NODE),
            edges=np.zeros(256, _EDGE),
            children=np.zeros(2 << simulations.bit_length(), _CHILD),
            path=np.zeros(depth, _MOVE),
            n_nodes=0,
            n_edges=0,
            steps=0,
            **fields,
        )

    def clear(self) -> None:
        """Forget the last search. For Python only."""
        self.edges[: self.n_edges], self.children[:] = 0, 0
        self.n_nodes = self.n_edges = self.steps = 0

    def add_node(self, place: int) -> None:
        node, count = self.nodes[self.n_nodes], self.space.n_actions(place)
        if self.n_edges + count > len(self.edges):
            self.grow(self.n_edges + count)
        node.first, node.count, node.visits = self.n_edges, count, 0
        node.low, node.high = math.inf, -math.inf
        self.n_nodes, self.n_edges = self.n_nodes + 1, self.n_edges + count

    def child(self, edge: int, identity: int) -> Any:
        """Return the table's entry for an outcome of an edge. Its node is 0 if it is new."""
        mixed = (np.uint64(identity) + (np.uint64(edge) << np.uint64(32))) * np.uint64(
            0x9E3779B97F4A7C15
        )
        mask = len(self.children) - 1
        slot = np.int64(mixed >> np.uint64(32)) & mask
        while self.children[slot].node:
            if self.children[slot].edge == edge and self.children[slot].identity == identity:
                break
            slot = (slot + 1) & mask
        found = self.children[slot]
        found.edge, found.identity = edge, identity
        return found

    def select(self, node: Any) -> int:
        """Try each action once, in random order; then take the largest upper confidence bound."""
        edges = self.edges
        if node.visits < node.count:
            skip = self.random.below(node.count - node.visits)
            for action in range(node.count):
                skip -= edges[node.first + action].visits == 0
                if skip < 0:
                    return action
        # Where all returns so far are equal, any width prefers the least tried action.
        spread = node.high - node.low if node.high > node.low else max(abs(node.high), 1.0)
        width = self.exploration * spread * math.sqrt(math.log(node.visits))
        best, choice = -math.inf, 0
        for action in range(node.count):
            edge = edges[node.first + action]
            bound = edge.worth + width / math.sqrt(edge.visits)
            if bound > best:
                best, choice = bound, action
        return choice

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        reached, reward, status = self.walker.world.step(place, action)
        if not math.isfinite(reward):
            self.refuse_reward(reward)
        self.steps += 1
        return reached, reward, status != GOING or self.space.n_actions(reached) == 0

    def roll_out(self, place: int, steps: int) -> float:
        """Return the discounted reward of random actions."""
        total, factor = 0.0, 1.0
        for _ in range(steps):
            place, reward, ended = self.move(place, self.random.below(self.space.n_actions(place)))
            total, factor = total + factor * reward, factor * self.discount
            if ended:
                break
        return total

    def simulate(self, place: int) -> None:
        """Descend to a new node, estimate its worth, and average the return into the path."""
        self.walker.restart()
        path, node, length, total = self.path, 0, 0, 0.0
        while True:
            action = self.select(self.nodes[node])
            move, length = path[length], length + 1
            move.node, move.edge = node, self.nodes[node].first + action
            place, move.reward, ended = self.move(place, action)
            if ended:
                break
            if length < len(path):
                found = self.child(move.edge, self.walker.identity(place))
                node = found.node
                if node:
                    continue
                found.node = self.n_nodes
                self.add_node(place)
            total = self.guess(place) if self.guesses else self.roll_out(place, len(path) - length)
            break
        for k in range(length - 1, -1, -1):
            total = path[k].reward + self.discount * total
            above, edge = self.nodes[path[k].node], self.edges[path[k].edge]
            above.visits, edge.visits = above.visits + 1, edge.visits + 1
            above.low, above.high = min(above.low, total), max(above.high, total)
            edge.worth += (total - edge.worth) / edge.visits

    @in_python
    def grow(self, room: int) -> None:
        enlarge(self, "edges", 2 * room)

    @in_python
    def guess(self, place: int) -> float:
        return self.heuristic(self.space.label(place))

    @in_python
    def refuse_reward(self, reward: float) -> None:
        raise self.space.fault(f"a reward is {self.space.task.sign * reward}, not finite.")


@entry
def search(tree: Any, root: int, simulations: int) -> None:
    """Make some more simulations from the root."""
    if tree.n_nodes == 0:
        tree.add_node(root)
    for _ in range(simulations):
        tree.simulate(root)
