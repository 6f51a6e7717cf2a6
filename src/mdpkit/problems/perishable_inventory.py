"""Ordering a product that expires."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from mdpkit.compiling import inlined
from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import real, whole


class _Shop(NamedTuple):
    """`next_places` says what a unit in each digit, oldest first, adds to the next state's number.

    `chances` is P(D = d), `tails` is P(D ≥ d) and `shortages` is E[D − d | D ≥ d].
    """

    base: int
    life: int
    top_place: int
    bits: int
    next_places: Ints
    oldest_first: bool
    order_cost: float
    shortage_cost: float
    wastage_cost: float
    holding_cost: float
    chances: Floats
    tails: Floats
    shortages: Floats


@inlined
def _outcomes(state: int, order: int, shop: _Shop) -> Iterator[tuple[Any, float, float]]:
    """Start from no demand, and take one unit after another off the shelf."""
    base, life, bits = np.uint32(shop.base), shop.life, shop.bits
    aged = order * shop.top_place + np.int64(np.uint32(state) // base)
    # Division is slow, so the stock of each age is found once and kept in bit fields.
    rest, shelf, stock = np.uint32(state), np.int64(0), np.int64(0)
    for digit in range(life):
        count, rest = np.int64(rest % base), np.uint32(rest // base)
        shelf, stock = shelf | count << digit * bits, stock + count
    ordering, mask = shop.order_cost * order, (1 << bits) - 1
    sold_out = shop.tails[stock], ordering + shop.shortage_cost * shop.shortages[stock]
    # Whatever is used after a yield is saved at each one, so `shop` is left behind here.
    chances, places, oldest_first = shop.chances, shop.next_places, shop.oldest_first
    wastage, holding = shop.wastage_cost, shop.holding_cost
    demand, expiring, held = 0, shelf & mask, stock - (shelf & mask)
    for turn in range(life):
        digit = turn if oldest_first else life - 1 - turn
        for _ in range(shelf >> digit * bits & mask):
            yield aged, chances[np.uint64(demand)], ordering + wastage * expiring + holding * held
            demand, aged = demand + 1, aged - places[np.uint64(digit)]
            expiring, held = expiring - (digit == 0), held - (digit > 0)
    yield aged, sold_out[0], sold_out[1]


def _demand(mean: float, variation: float, most: int, length: int) -> tuple[Floats, Floats, Floats]:
    """A gamma distribution, rounded to whole units and capped; see `_Shop`."""
    from scipy.special import gammaincc

    tails = np.zeros(max(most, length) + 2)
    edges = np.maximum(np.arange(most + 1) - 0.5, 0)
    tails[: most + 1] = gammaincc(variation**-2, edges / (mean * variation**2))
    tails = np.minimum.accumulate(tails)
    beyond = np.cumsum(tails[:0:-1])[::-1]
    return -np.diff(tails), tails, beyond / np.where(tails > 0, tails, 1)[:-1]


def perishable_inventory(
    life: int = 2,
    lead_time: int = 1,
    max_order: int = 10,
    issue: Literal["lifo", "fifo"] = "lifo",
    demand_mean: float = 4.0,
    demand_variation: float = 0.5,
    max_demand: int = 100,
    order_cost: float = 3.0,
    shortage_cost: float = 5.0,
    wastage_cost: float = 7.0,
    holding_cost: float = 1.0,
    discount: float = 0.99,
) -> ComputedMDP:
    """Order a product that expires, at least cost; computed on the fly (De Moor et al. 2022).

    Each period an order is placed, demand is met from the shelf, the oldest stock expires and the
    rest ages. The defaults are those of mdpax. A state's digits in base ``max_order + 1`` are the
    ``lead_time - 1`` orders in transit and then the stock of each age, both newest first. All
    demands that empty the shelf are one outcome, which pays their mean shortage.

    Parameters
    ----------
    life : int
        The periods for which a unit can be sold.
    lead_time : int
        The periods from an order to its first chance of sale.
    max_order : int
    issue : {"lifo", "fifo"}
        Whether customers take the newest units or the oldest.
    demand_mean, demand_variation, max_demand
        Demand follows a gamma distribution with this mean and coefficient of variation, rounded to
        whole units and capped.
    order_cost, shortage_cost, wastage_cost, holding_cost : float
        For each unit that is ordered, missed, thrown away, and kept for the next period.
    discount : float

    Examples
    --------
    >>> perishable_inventory(life=5, lead_time=2)
    ComputedMDP with 1,771,561 states and 11 actions, discount 0.99, minimising costs
    """
    life, lead_time = whole("life", life, 1, 30), whole("lead_time", lead_time, 1, 30)
    base = whole("max_order", max_order, 1, 10_000) + 1
    if (n_states := base ** (life + lead_time - 1)) > MOST_STATES:
        raise ModelError(
            f"These settings give {n_states:.2g} states, and a model can have {MOST_STATES:,}. "
            "Lower life, lead_time or max_order."
        )
    if (rule := str(issue).lower()) not in ("lifo", "fifo"):
        raise ModelError(f"issue must be 'lifo' or 'fifo', not {issue!r}.")
    shop = _Shop(
        base,
        life,
        n_states // base,
        (base - 1).bit_length(),
        base ** np.arange(life) // base,
        rule == "fifo",
        real("order_cost", order_cost),
        real("shortage_cost", shortage_cost),
        real("wastage_cost", wastage_cost),
        real("holding_cost", holding_cost),
        *_demand(
            real("demand_mean", demand_mean, 1e-6),
            real("demand_variation", demand_variation, 1e-3, 1000),
            whole("max_demand", max_demand, 1, 10**6),
            life * base,
        ),
    )
    return ComputedMDP(
        n_states, base, _outcomes, data=shop, discount=discount, minimize=True, start=0
    )
