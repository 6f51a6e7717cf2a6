"""A car on a racetrack that is drawn as a map."""

from itertools import product

import numpy as np

from mdpkit.models.building.arguments import checked_discount
from mdpkit.models.building.assembly import Options, assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.labels import Labels
from mdpkit.models.layout import Chart
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.models.settings import flag, probability, whole
from mdpkit.problems.racetrack.track import HAIRPIN, read_track
from mdpkit.runtime.files import PathLike

ACCELERATIONS = list(product((-1, 0, 1), repeat=2))


def racetrack(
    track: PathLike = HAIRPIN,
    *,
    error: float | None = None,
    wind: bool | None = None,
    scale: int = 1,
    discount: float | None = None,
    max_states: int = 5_000_000,
) -> MDP:
    """Drive from start to finish in the fewest moves (after Barto, Bradtke and Singh, 1995).

    The state is (x, y, vx, vy), with x the column and y the row from the top, or "finished". The
    action is an acceleration (ax, ay), each from −1 to 1, and costs 1. The velocity changes first.
    The car then follows the straight line between the cells' centres, and the first finish or wall
    that it enters decides. The start, and a crash, put it at rest on a random start cell. Only
    states that the car can reach are built.

    Parameters
    ----------
    track : str or path
        A map, or a file that holds one: ``@`` or ``#`` is a wall, ``S`` a start, ``F`` a finish,
        and a space or ``.`` the road. Lines such as ``errorProbability 0.1``,
        ``useErrorIsWind 1`` and ``discount 1`` may come first, ended by ``---``. The keywords
        override them.
    error : float
        The probability that the acceleration is (0, 0) instead; 0.1 by default.
    wind : bool
        An error adds one of the eight non-zero steps to the acceleration instead.
    scale : int
        Make each cell this many times as wide and high, but keep one start for each. The default
        track has a million states at 6.
    discount : float
        1 by default.
    max_states : int
        Stop with an error on finding more states than this.

    Examples
    --------
    >>> racetrack("s..f", error=0.25).outcomes((0, 0, 0, 0), (1, 0))
    [((0, 0, 0, 0), 0.25, 1.0), ((1, 0, 1, 0), 0.75, 1.0)]
    """
    from mdpkit.problems.racetrack.driving import explore

    course = read_track(track).scaled(whole("scale", scale, 1, 100))
    discount = checked_discount(course.discount if discount is None else discount)
    error = probability("error", course.error if error is None else error)
    odds = _odds(error, flag("wind", course.wind if wind is None else wind))
    cars, rows = explore(course, odds, whole("max_states", max_states, 1, 500_000_000))

    states = Labels(
        [*zip(*cars.T.tolist(), strict=True), "finished"], fields=("x", "y", "vx", "vy")
    )
    start = np.zeros(len(states))
    start[: len(course.starts)] = 1 / len(course.starts)
    actions = np.tile(np.arange(len(ACCELERATIONS), dtype=np.int32), len(cars))
    draft = Draft(states, Labels(ACCELERATIONS, "action", ("ax", "ay")), rows, actions)
    symbols = np.select([course.is_wall, course.is_start, course.is_finish], [*"#SF"], " ")
    chart = Chart("x", "y", ({"vx": 0, "vy": 0},), track=tuple(map("".join, symbols.tolist())))
    return MDP(
        *assemble(draft, Options(discount=discount, minimize=True, start=start)), chart=chart
    )


def _odds(error: float, wind: bool) -> Floats:
    """Return, for each action, the chance of each real acceleration from (−2, −2) to (2, 2)."""
    odds = np.zeros((len(ACCELERATIONS), 5, 5))
    for chances, (ax, ay) in zip(odds, ACCELERATIONS, strict=True):
        if wind:
            chances[ax + 1 : ax + 4, ay + 1 : ay + 4] = error / 8
            chances[ax + 2, ay + 2] = 0
        else:
            chances[2, 2] = error
        chances[ax + 2, ay + 2] += 1 - error
    return odds.reshape(len(odds), -1)
