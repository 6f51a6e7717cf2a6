"""Ordering stock against random demand."""

from collections.abc import Sequence

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import real, reals, whole


def inventory(
    capacity: int = 3,
    *,
    demand: Sequence[float] = (0.25, 0.5, 0.25),
    price: float = 8.0,
    order_cost: float = 4.0,
    unit_cost: float = 2.0,
    holding_cost: float = 1.0,
    discount: float = 1.0,
) -> MDP:
    """How much stock to order each month (Puterman, section 3.2); use a horizon or the average.

    The state is the stock, and the action is the order, which arrives at once. Demand that cannot
    be met is lost. The process never ends, so without a discount its total reward is infinite:
    solve it with `solve_average` or `solve_horizon`.

    Parameters
    ----------
    capacity : int
    demand : sequence of float
        The probabilities that 0, 1, 2, … units are asked for.
    price : float
        The income from a unit sold.
    order_cost, unit_cost : float
        The cost of placing an order, and of each unit in it.
    holding_cost : float
        The cost of each unit in stock once the order has arrived.
    discount : float

    Examples
    --------
    >>> inventory().outcomes(0, 2)
    [(2, 0.25, -10.0), (1, 0.5, -2.0), (0, 0.25, 6.0)]
    """
    capacity, chances = whole("capacity", capacity, 1), reals("demand", demand, None, 0, 1)
    if abs(sum(chances) - 1) >= 0.005:
        raise ModelError(f"The probabilities in demand sum to {sum(chances):.10g}, not 1.")
    if capacity**2 * len(chances) > 100_000_000:
        raise ModelError("capacity² × len(demand) must be at most 100,000,000.")
    levels = np.arange(capacity + 1)
    stock, order = np.nonzero(levels[:, None] + levels <= capacity)
    stock, order = stock[:, None], order[:, None]
    sold = np.minimum(stock + order, np.arange(len(chances)))
    costs = (
        real("order_cost", order_cost) * (order > 0)
        + real("unit_cost", unit_cost) * order
        + real("holding_cost", holding_cost) * (stock + order)
    )
    columns = stock, order, stock + order - sold, chances, real("price", price) * sold - costs
    units = range(capacity + 1)
    return MDP.from_outcomes(units, units, columns, start=0, discount=discount).named(
        "stock", "order"
    )
