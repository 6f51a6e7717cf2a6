"""Making the graph, and making room in it when the search has filled it."""

from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, offsets
from mdpkit.pomdp import graph as records
from mdpkit.pomdp.beliefs import index_nodes, node_at
from mdpkit.pomdp.clock import Clock
from mdpkit.pomdp.dynamics import Dynamics
from mdpkit.pomdp.graph import NONE, Belief, Graph, Scratch
from mdpkit.pomdp.pruning import close_ranks, keep_linked, refresh_nodes, restock
from mdpkit.pomdp.upper import HUGE

DEEPEST_TRIAL = 100_000
#: A trial tries to shrink the gap at the start to this part of what it is.
AMBITION = 0.5
#: Over a horizon, there is a sweep after this many backups a node.
SWEEP_EVERY = 1.5


def _scratch(model: Dynamics) -> Scratch:
    n_actions, n = model.low_rewards.shape
    children = np.diff(model.first_sight[::n]).max()
    return Scratch(
        dense=np.zeros(n),
        inverse=np.full(n, HUGE),
        scores=np.zeros(0),
        states=np.zeros(n + 4, np.uint32),
        weights=np.zeros(n + 4),
        child_states=np.zeros(children, np.uint32),
        child_weights=np.zeros(children),
        child_ends=np.zeros(model.n_observations + 2, np.int64),
        chosen=np.full(model.n_observations, NONE),
        fresh=np.zeros(n_actions, bool),
    )


def new_graph(
    model: Dynamics, block_of: Ints, blind: Floats, informed: Floats, start: Floats
) -> Graph:
    """Return a graph with the first bounds, and the start as node 0. `block_of` must ascend."""
    n_actions, n = blind.shape
    sizes, corners = np.bincount(block_of), informed.max(axis=0)
    blocks = np.zeros(len(sizes), records.BLOCK)
    blocks["first_state"], blocks["size"] = offsets(sizes)[:-1], sizes
    vectors = np.zeros(n_actions, records.VECTOR)
    vectors["action"], vectors["origin"] = np.arange(n_actions), np.arange(n_actions) * n
    vectors["node"], vectors["block"], vectors["kept"] = NONE, NONE, True
    tally = np.zeros(1, records.TALLY)
    tally["vectors"], tally["values"], tally["depth"] = n_actions, blind.size, -1
    tally["ceiling"] = max(corners.max(), 0)
    tally["ambition"] = AMBITION
    graph = Graph(
        tally=tally,
        blocks=blocks,
        block_of=block_of,
        informed=informed,
        corners=corners,
        stakes=corners - blind.min(axis=0),
        nodes=np.zeros(0, records.NODE),
        table=np.zeros(0, np.int64),
        states=np.zeros(0, np.uint32),
        weights=np.zeros(0),
        choices=np.zeros(0, records.CHOICE),
        estimates=np.zeros(0, records.ESTIMATE),
        vectors=vectors,
        values=blind.ravel(),
        links=np.zeros(0, np.int64),
        shelf=np.zeros(0),
        shelved=np.zeros(0, np.int64),
        points=np.zeros(0, records.POINT),
        path=np.zeros(DEEPEST_TRIAL, np.int64),
        scratch=_scratch(model),
    )
    _enlarge_pools(model, graph)
    _lay_out_shelves(graph, np.zeros(0, np.int64))
    support = np.flatnonzero(start)
    belief = Belief(support.astype(np.uint32), start[support])
    node_at(model, graph, belief, int(block_of[start.argmax()]))
    refresh_nodes(model, graph, 0, 1)
    return graph


def _enlarge_pools(model: Dynamics, graph: Graph) -> None:
    """Double each pool that is nearly full."""
    tally, (n_actions, n), nodes = graph.tally[0], graph.informed.shape, graph.nodes

    def grown(pool: Any, used: int, step: int, scale: int = 1) -> Any:
        if len(pool) > (used + used // 8 + step) * scale:
            return pool
        larger = np.empty((2 * used + step + 4096) * scale, pool.dtype)
        # NumPy copies records field by field, and bytes much faster.
        larger[: used * scale].view(np.uint8)[:] = pool[: used * scale].view(np.uint8)
        return larger

    branches = n_actions * model.n_observations
    graph.nodes = grown(graph.nodes, tally["nodes"], 1)
    graph.choices = grown(graph.choices, tally["nodes"], 1, n_actions)
    graph.states = grown(graph.states, tally["states"], n)
    graph.weights = grown(graph.weights, tally["states"], n)
    graph.estimates = grown(graph.estimates, tally["estimates"], branches + 1)
    graph.vectors = grown(graph.vectors, tally["vectors"], 1)
    graph.values = grown(graph.values, tally["values"], n)
    graph.links = grown(graph.links, tally["links"], model.n_observations)
    if graph.nodes is not nodes:
        graph.table = np.full(2 * len(graph.nodes) + 1, NONE)
        index_nodes(graph)


def _lay_out_shelves(graph: Graph, vectors: Ints) -> None:
    """Lay out each block's vectors and points afresh, with room for more."""
    blocks, nodes = graph.blocks, graph.nodes[: graph.tally["nodes"][0]]
    homes = graph.estimates["block"][nodes["estimate"]]
    points = np.flatnonzero(nodes["point"] != NONE)
    points = points[np.argsort(nodes["point"][points])]

    def count(members: Any) -> Ints:
        return np.bincount(members, minlength=len(blocks))

    # Pruning visits every node, so the more nodes there are, the less often it may happen.
    spare = (count(homes) + len(nodes) // len(blocks)) // 8 + max(8, min(256, 4096 // len(blocks)))
    room = len(graph.informed) + count(graph.vectors["block"][vectors]) + spare
    # An odd number of cache lines a row keeps the rows from competing for the same lines.
    blocks["vector_room"] = (room + 7) // 8 * 8 | 8
    blocks["point_room"] = count(homes[points]) + 2 * spare
    blocks["n_vectors"] = blocks["n_points"] = 0
    entries = offsets(blocks["vector_room"] * blocks["size"])
    columns, slots = offsets(blocks["vector_room"]), offsets(blocks["point_room"])
    blocks["first_entry"], blocks["first_vector"] = entries[:-1], columns[:-1]
    blocks["first_point"] = slots[:-1]
    if len(graph.shelf) < entries[-1]:
        graph.shelf = np.empty(entries[-1] * 3 // 2)
    graph.shelved = np.empty(columns[-1], np.int64)
    graph.points = np.empty(slots[-1], records.POINT)
    graph.scratch.scores = np.empty(blocks["vector_room"].max())
    restock(graph, vectors, points)


def mark_needed(graph: Graph) -> Ints:
    """Keep the vectors that are best at some node, and those that they need. Return the former."""
    tally, n_actions = graph.tally[0], len(graph.informed)
    best = np.zeros(tally["vectors"], bool)
    best[:n_actions] = True
    chosen = graph.estimates["vector"][graph.nodes["estimate"][: tally["nodes"]]]
    best[chosen[chosen != NONE]] = True
    vectors = np.flatnonzero(best)
    todo, heirs = np.empty((2, tally["vectors"]), np.int64)
    todo[: len(vectors)] = vectors
    keep_linked(graph, todo, len(vectors), heirs)
    return vectors[n_actions:]


def prune(model: Dynamics, graph: Graph, clock: Clock) -> None:
    """Drop the vectors and points that others have overtaken, unless time runs out first."""
    n_nodes = int(graph.tally["nodes"][0])
    for first in range(0, n_nodes, 256):
        refresh_nodes(model, graph, first, min(first + 256, n_nodes))
        if clock.left <= 0:
            return
    vectors = mark_needed(graph)
    close_ranks(graph)
    _lay_out_shelves(graph, vectors)


def make_room(model: Dynamics, graph: Graph, clock: Clock) -> None:
    """Prune if a block is full, and enlarge the pools."""
    blocks = graph.blocks
    spare = blocks["vector_room"] - blocks["n_vectors"], blocks["point_room"] - blocks["n_points"]
    if not np.all(spare):
        prune(model, graph, clock)
    _enlarge_pools(model, graph)


def queue_sweep(graph: Graph) -> int:
    """Have the search back up every node, the last block first; return when to do so again.

    Over a horizon, a trial leaves all the other nodes of the earlier steps out of date. A sweep
    mends that (Walraven and Spaan 2019). It takes the place of the trial's way home.
    """
    tally = graph.tally[0]
    homes = graph.estimates["block"][graph.nodes["estimate"][: tally["nodes"]]]
    graph.path = np.append(np.argsort(homes, kind="stable"), np.zeros(DEEPEST_TRIAL, np.int64))
    tally["depth"], tally["descending"] = len(homes) - 1, False
    tally["changes"] += 1
    return int(tally["backups"] + SWEEP_EVERY * len(homes))


def size_of(graph: Graph) -> int:
    """Return how many bytes the pools take."""
    return sum(pool.nbytes for pool in vars(graph).values() if isinstance(pool, np.ndarray))
