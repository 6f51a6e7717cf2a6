"""Admitting customers to a bank of servers."""

from collections.abc import Sequence
from math import comb

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import flag, probability, reals, whole


def access_control(
    servers: int = 10,
    *,
    priorities: Sequence[float] = (1, 2, 4, 8),
    release: float = 0.06,
    release_at_once: bool = True,
    discount: float = 1.0,
) -> MDP:
    """Which customers to admit to ten servers (Sutton and Barto, example 10.2); use the average.

    The state is (free servers, priority of the customer at the head of the queue). "accept" takes
    a server and pays the priority; "reject" pays nothing. The process never ends, so without a
    discount its total reward is infinite: solve it with `solve_average`.

    Parameters
    ----------
    servers : int
    priorities : sequence of float
        What customers pay. Each kind is equally likely to be next.
    release : float
        The probability that a busy server becomes free in a step.
    release_at_once : bool
        Whether that applies to the server that was assigned in the same step.
    discount : float

    Examples
    --------
    >>> access_control().actions((3, 8)), access_control().actions((0, 8))
    (['reject', 'accept'], ['reject'])
    """
    servers, release = whole("servers", servers, 1, 200), probability("release", release)
    at_once = flag("release_at_once", release_at_once)
    kinds = [int(x) if x.is_integer() else x for x in reals("priorities", priorities)]
    if len(set(kinds)) < len(kinds):
        raise ModelError(f"The priorities must differ from each other, unlike {priorities!r}.")
    rows = []
    for free in range(servers + 1):
        for priority in kinds:
            for taken, action in enumerate(["reject", "accept"] if free else ["reject"]):
                busy = servers - free + (taken if at_once else 0)
                for freed in range(busy + 1):
                    chance = comb(busy, freed) * release**freed * (1 - release) ** (busy - freed)
                    share, reward = chance / len(kinds), priority * taken
                    rows += [
                        ((free, priority), action, (free - taken + freed, kind), share, reward)
                        for kind in kinds
                    ]
    start = {(servers, kind): 1 / len(kinds) for kind in kinds}
    return MDP.from_rows(rows, start=start, discount=discount).named(("free", "priority"))
