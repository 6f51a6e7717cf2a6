"""Policy iteration for models whose product with a policy's matrix costs far less than its rows.

Each policy is evaluated roughly, by minimal-residual steps over polynomials in its matrix. This
only brings values near the answer: the general search and the certificate follow.
"""

import math

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.operator import Ahead
from mdpkit.planning.bellman.progress import Progress, residual_of
from mdpkit.planning.bellman.unstored import UnstoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.planning.search.modified_policy_iteration import Wanted
from mdpkit.runtime import progress

#: The sweeps in a direction, which spread the cost of orthogonalising it; and the directions before
#: a restart (`savings` in benchmarks/factored.py).
SWEEPS, DIRECTIONS = 4, 12

#: A policy's evaluation ends after this many restarts, or once one gains less than a tenth.
RESTARTS = 20

#: The share of the Bellman residual to which a policy is evaluated while the residual falls slowly.
FORCING = 0.1


@kernel
def _accumulate(term: Floats, discount: float, total: Floats) -> None:
    for k in range(len(term)):
        term[k] *= discount
        total[k] += term[k]


@kernel(reorder=True)
def _project(images: Floats, last: int, overlaps: Floats, residual: Floats) -> tuple[float, float]:
    """Make an image orthonormal to those before, and take it out of the residual.

    Returns how much of it was taken, and the square of what is left. If it is not new, that is NaN.
    """
    image, known = images[last], 0.0
    for j in range(last):
        other, overlap = images[j], 0.0
        for k in range(len(image)):
            overlap += other[k] * image[k]
        for k in range(len(image)):
            image[k] -= overlap * other[k]
        overlaps[j], known = overlap, known + overlap**2
    square = share = left = 0.0
    for k in range(len(image)):
        square, share = square + image[k] ** 2, share + image[k] * residual[k]
    if not square > 1e-18 * known:
        return 0.0, np.nan
    overlaps[last] = math.sqrt(square)
    scale = 1 / overlaps[last]
    share *= scale
    for k in range(len(image)):
        image[k] *= scale
        residual[k] -= share * image[k]
        left += residual[k] ** 2
    return share, left


class _Corrector:
    """Solves (I − γP)x = residual roughly, by GCR (Eisenstat, Elman and Schultz 1983)."""

    def __init__(self, discount: float, goal: Goal, n: int) -> None:
        self._discount, self._goal = discount, goal
        self._directions, self._images = np.empty((2, DIRECTIONS + 1, n))

    def _extend(self, ahead: Ahead, source: Floats, direction: Floats, image: Floats) -> None:
        """direction = Σ_j<m (γP)ʲ·source, whose image is source − (γP)ᵐ·source."""
        direction[:] = term = source
        for _ in range(SWEEPS - 1):
            _accumulate(term := ahead(term), self._discount, direction)
        image[:] = source
        _accumulate(ahead(term), -self._discount, image)
        self._goal.count("policy sweeps", SWEEPS)

    def _cycle(
        self, ahead: Ahead, acting: Flags, residual: Floats, slack: float
    ) -> tuple[Floats, float]:
        """Lower `residual` in place; return the correction, and its norm or 0 within `slack`."""
        directions, images = self._directions, self._images
        triangle, shares = np.eye(DIRECTIONS + 1), np.zeros(DIRECTIONS + 1)
        # Raising all values alike is the slowest direction, so it is searched first.
        level = directions[0]
        level[:] = acting
        np.subtract(level, self._discount * (1 if acting.all() else ahead(level)), out=images[0])
        used, source, left = 0, residual, math.nan
        while used <= DIRECTIONS and not self._goal.exhausted():
            if used:
                self._extend(ahead, source, directions[used], images[used])
            shares[used], left = _project(images, used, triangle[used], residual)
            if math.isnan(left):
                break
            is_slow = used and shares[used] ** 2 < 0.1 * left
            source, used = images[used] if is_slow else residual, used + 1
            if left <= slack**2 * len(residual) and np.ptp(residual) <= slack:
                left = 0.0
                break
        weights = np.linalg.solve(triangle[:used, :used].T, shares[:used])
        return np.einsum("j,ji", weights, directions[:used]), math.sqrt(left)

    def correction(self, ahead: Ahead, choices: Ints, residual: Floats, slack: float) -> Floats:
        """Return an x that leaves a residual whose span is about `slack`, if that comes quickly."""
        scale = float(np.abs(residual).max())
        residual, x, before = residual / scale, np.zeros(len(residual)), math.inf
        for _ in range(RESTARTS):
            step, norm = self._cycle(ahead, choices >= 0, residual, slack / scale)
            x += step
            if not 0 < norm < 0.9 * before:
                break
            before = norm
        return scale * x


def approach(
    model: UnstoredOperator, goal: Goal, values: Floats, choices: Ints, wanted: Wanted
) -> tuple[Floats, Ints]:
    """Improve values until a backup changes them by what is `wanted`, or progress stops.

    The discount must be below 1. A cheaper way to `improve` is used while it gains anything.
    """
    corrector, new = _Corrector(model.discount, goal, len(values)), np.empty(len(values))
    goal.using("policy iteration without a matrix")
    course, best, may_skimp = Progress(math.inf), (math.inf, values), True
    while not goal.exhausted():
        rough = model.improve(values, new, choices) if may_skimp else None
        change = rough or model.backup(values, new, choices)
        goal.count("local searches" if rough else "backups")
        goal.iterations += 1
        slack = wanted(change, new, choices)
        residual = residual_of(model.discount, change, values, new, slack)
        if not change.size < math.inf:
            return best[1], choices
        best = (residual.largest, values) if residual.largest < best[0] else best
        course.note(residual.largest, new, slack, False)
        if goal.keep:
            goal.keep(new.view)
        progress.report("solving", goal.iterations, note=f"residual {residual.largest:.1e}")
        if residual.is_small_enough or course.is_stalled:
            if not rough:
                break
            may_skimp, course = False, Progress(math.inf)
            continue
        may_skimp = True
        aim = max(min(FORCING, max(course.fall**2, 1e-4)) * residual.largest, residual.finest / 3)
        ahead = model.ahead(choices)
        assert ahead
        values = values + corrector.correction(ahead, choices, new - values, aim)
    return values, choices
