"""Where the boxes, curves and labels of a graph go. All lengths are in points.

States take the sites of a ring or a lattice, so that the drawing is compact. Everything else tries
many places in turn, and takes the one where it is least in the way.
"""

import math
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Floats, Ints

_TURN = np.exp(2j * np.pi * np.arange(24) / 24)
_ALONG = np.linspace(0, 1, 120)[:, None]
_BENDS = (0, 0.1, -0.1, 0.2, -0.2, 0.32, -0.32, 0.48, -0.48, 0.7, -0.7)


class Boxes(NamedTuple):
    """Rounded boxes: a row each of the centre and of half the size, and the corners' radius."""

    centres: Floats
    halves: Floats
    radii: Floats

    def gaps(self, points: Floats) -> Floats:
        """Return how far each point is outside each box, along a new last axis."""
        beyond = np.abs(points[..., None, :] - self.centres) - self.halves + self.radii[:, None]
        return np.asarray(np.linalg.norm(np.maximum(beyond, 0), axis=-1) - self.radii)

    def taking(self, which: Ints | list[int]) -> "Boxes":
        """Return only some of the boxes."""
        return Boxes(*(column[which] for column in self))


def _xy(points: np.ndarray) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def _overlaps(centres: Floats, half: Floats, others: Boxes, margin: float) -> Floats:
    """Return how deep a box at each of some centres reaches into the others, in all."""
    depths = half + others.halves + margin - np.abs(centres[:, None] - others.centres)
    return np.asarray(np.maximum(depths.min(axis=-1), 0).sum(axis=-1))


def _cross(a: Floats, b: Floats, c: Floats, d: Floats) -> np.ndarray:
    """Whether the segments ab and cd cross, other than at their ends."""

    def side(p: Floats, q: Floats, r: Floats) -> Floats:
        u, v = q - p, r - p
        return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]

    return (side(a, b, c) * side(a, b, d) < -1e-6) & (side(c, d, a) * side(c, d, b) < -1e-6)


def _away(points: Floats, a: Floats, b: Floats) -> Floats:
    """Return the distance of points from the segments ab."""
    step = b - a
    share = ((points - a) * step).sum(axis=-1) / ((step * step).sum(axis=-1) + 1e-9)
    return np.asarray(np.linalg.norm(points - a - share.clip(0, 1)[..., None] * step, axis=-1))


def _sites(count: int, is_path: bool) -> Floats:
    if count <= 2 or (is_path and count <= 5):
        return _xy(np.arange(count) + 0j)
    if count <= 7:
        turns = -np.exp(-2j * np.pi * np.arange(count) / count)
        return _xy(turns / abs(turns[1] - turns[0]))
    columns = math.ceil(math.sqrt(1.2 * count))
    rows, across = np.divmod(np.arange(columns * math.ceil(count / columns)), columns)
    # Every other row runs backwards, so that states in their own order wind through the lattice.
    return _xy(np.where(rows % 2, columns - 1 - across, across) - 1j * rows)


def state_sites(count: int, links: Ints) -> Floats:
    """Return a site for each state, with neighbours 1 apart and linked states close together.

    This is a quadratic assignment, sought by swaps from the states' own order and from shuffles.
    """
    sites = _sites(count, bool((np.abs(links[:, 0] - links[:, 1]) <= 1).all()))
    size, rng = len(sites), np.random.default_rng(0)
    linked = np.zeros((size, size))
    linked[tuple(links.T)] = linked[tuple(links.T[::-1])] = 1
    np.fill_diagonal(linked, 0)
    a, b = sites[:, None], sites[None]
    blocking = (_away(sites[:, None, None], a, b) < 0.2).sum(axis=0) - 2
    lengths = np.linalg.norm(a - b, axis=-1) ** 2 + 3 * blocking.clip(0)
    best, least = np.arange(size), np.inf
    for attempt in range(150):
        order = best.copy()
        shuffled = rng.permutation(size)[: (attempt > 0) * (size if attempt % 3 else 5)]
        order[shuffled] = order[np.roll(shuffled, 1)]
        while True:
            apart = lengths[order[:, None], order]
            pulls = linked @ apart
            own = np.diag(pulls)
            changes = pulls + pulls.T - own - own[:, None] + 2 * linked * apart
            if changes.min() > -1e-9:
                break
            pair = list(divmod(int(changes.argmin()), size))
            order[pair] = order[pair[::-1]]
        if own.sum() < least - 1e-9:
            best, least = order, own.sum()
    return sites[best[:count]]


def _trouble(
    node: int, tried: Floats, boxes: Boxes, edges: Ints, placed: np.ndarray, least: float
) -> Floats:
    """Return what is wrong with each of some places for a node, in points of arrow."""
    centres, shown = boxes.centres, np.flatnonzero(placed)
    ends = np.concatenate([edges[edges[:, 0] == node, 1], edges[edges[:, 1] == node, 0]])
    ends, rest = ends[placed[ends]], edges[placed[edges].all(axis=1)]
    here, there, (a, b) = tried[:, None, None], centres[ends, None], centres[rest.T]
    cost = 25 * _overlaps(tried, boxes.halves[node], boxes.taking(shown), 12)
    lengths = np.linalg.norm(here - there, axis=-1)[..., 0]
    room = lengths - boxes.halves[ends].mean(axis=1) - boxes.halves[node].mean()
    cost += (0.3 * lengths + lengths**2 / 500 + 4 * np.maximum(least - room, 0)).sum(axis=1)
    cost += 22 * _cross(here, there, a, b).sum(axis=(1, 2))
    reach = boxes.halves.mean(axis=1) + 8
    cost += 2 * np.maximum(reach[node] - _away(tried[:, None], a, b), 0).sum(axis=1)
    grazed = np.maximum(reach[shown] - _away(centres[shown], here, there), 0)
    return np.asarray(cost + 2 * (grazed * (shown != ends[:, None])).sum(axis=(1, 2)))


def settle(boxes: Boxes, anchors: Ints, edges: Ints, spacing: float, least: float) -> None:
    """Move each box that has an anchor, which is an earlier box, to a good place around that.

    States are `spacing` apart, and an arrow needs a length of `least` for its label.
    """
    placed = anchors < 0
    for _ in range(4):
        for node in np.flatnonzero(anchors >= 0).tolist():
            near = boxes.halves[[node, anchors[node]]].mean(axis=1).sum() + 14
            rings = np.linspace(near, max(near + 40, 0.6 * spacing), 5)
            tried = boxes.centres[anchors[node]] + _xy(np.outer(rings, _TURN).ravel())
            placed[node] = False
            boxes.centres[node] = tried[_trouble(node, tried, boxes, edges, placed, least).argmin()]
            placed[node] = True


def crossings(boxes: Boxes, edges: Ints) -> int:
    """Return how many pairs of edges would cross, if they were straight."""
    a, b = boxes.centres[edges.T]
    return int(_cross(a[:, None], b[:, None], a, b).sum()) // 2


def _curves(boxes: Boxes, tail: int, head: int) -> Floats:
    """Return some cubic Bézier curves from one centre to another, the straightest first."""
    start, end = (complex(*boxes.centres[k]) for k in (tail, head))
    if tail == head:
        out = 1j * _TURN[::2] * (2 * boxes.halves[tail].max() + 42)
        first, second = start + out * np.exp(0.55j), start + out * np.exp(-0.55j)
    else:
        aside = 1j * np.array(_BENDS) * (end - start)
        first, second = (3 * start + end) / 4 + aside, (start + 3 * end) / 4 + aside
    t, u = _ALONG, 1 - _ALONG
    return _xy((u**3 * start + 3 * u * t * (u * first + t * second) + t**3 * end).T)


def _evenly(path: Floats, step: float) -> Floats:
    run = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    at = np.linspace(0, run[-1], max(int(run[-1] / step), 4) + 1)
    return np.column_stack([np.interp(at, run, column) for column in path.T])


def routes(boxes: Boxes, edges: Ints) -> list[Floats]:
    """Return a curve for each edge, from rim to rim, that avoids the boxes and the other curves."""
    from scipy.spatial import KDTree

    options = []
    for tail, head in edges.tolist():
        curves = _curves(boxes, tail, head)
        outside = boxes.taking([tail, head]).gaps(curves).min(axis=-1) > 0.3
        paths = [
            _evenly(x[kept] if kept.sum() > 1 else x, 3)
            for x, kept in zip(curves, outside, strict=True)
        ]
        others = boxes.taking(np.setdiff1d(np.arange(len(boxes.radii)), [tail, head]))
        costs = [8 * (others.gaps(x) < 5).sum() + 0.4 * len(x) for x in paths]
        options.append((paths, np.array(costs) + 0.5 * np.arange(len(paths))))
    chosen = [np.zeros((0, 2))] * len(edges)
    for k in [*range(len(edges))] * 2:
        paths, costs = options[k]
        chosen[k] = np.full((1, 2), 1e9)
        taken = KDTree(np.concatenate(chosen))
        near = [np.maximum(1 - taken.query(x, distance_upper_bound=9)[0] / 9, 0) for x in paths]
        chosen[k] = paths[int(np.argmin(costs + [3 * x.sum() + 4 * x[-1] for x in near]))]
    return chosen


def label_centres(boxes: Boxes, paths: list[Floats], halves: Floats) -> Floats:
    """Return a place on or beside each curve for a label of some size, which may be none."""
    points = np.concatenate([np.zeros((0, 2)), *paths])
    owners = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    labels = Boxes(np.full((len(paths), 2), 1e9), halves, np.zeros(len(paths)))
    for k in np.flatnonzero(halves[:, 0]).tolist() * 2:
        path, labels.centres[k] = paths[k], 1e9
        shares = np.linspace(0.1, 0.9, 17)
        at = (shares * (len(path) - 2)).astype(int)
        normals = (path[at + 1] - path[at])[:, ::-1] * (1, -1)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        beside = normals * (np.abs(normals) @ halves[k] + 1)[:, None]
        tried = np.concatenate([path[at], path[at] + beside, path[at] - beside])
        covered = (np.abs(points - tried[:, None]) < halves[k] + 2).all(axis=-1)
        tips = (np.abs([x[-2] for x in paths] - tried[:, None]) < halves[k] + 4).all(axis=-1)
        cost = np.tile(3 * np.abs(shares - 0.45), 3) + np.repeat([0, 2, 2], len(shares))
        cost += 1.2 * (covered & (owners != k)).sum(axis=1) + 10 * tips.sum(axis=1)
        cost += 15 * sum(_overlaps(tried, halves[k], x, 1.5) for x in (boxes, labels))
        labels.centres[k] = tried[cost.argmin()]
    return labels.centres
