"""Jack's car rental."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.models.settings import real, reals, whole


def car_rental(
    capacity: int = 20,
    *,
    max_move: int = 5,
    requests: Sequence[float] = (3, 4),
    returns: Sequence[float] = (3, 2),
    price: float = 10.0,
    move_cost: float = 2.0,
    discount: float = 0.9,
) -> MDP:
    """How many cars to move overnight between two rental sites (Sutton and Barto, example 4.2).

    The state is the pair of cars at the sites A and B in the evening. The action is how many go
    from A to B; a negative number goes the other way. Requests and returns are Poisson,
    with no tail cut off. A returned car can be rented the next day, and cars beyond the capacity
    vanish. The reward is the day's expected profit.

    Parameters
    ----------
    capacity : int
        The most cars that a site holds.
    max_move : int
        The most cars that can be moved in a night.
    requests, returns : pair of float
        The daily means at the two sites.
    price, move_cost : float
        The income from a rental, and the cost of moving a car.
    discount : float

    Examples
    --------
    >>> car_rental(capacity=4).actions((2, 1))
    [-1, 0, 1, 2]
    """
    capacity = whole("capacity", capacity, 1, 40)
    max_move = min(whole("max_move", max_move), capacity)
    asked, brought = reals("requests", requests, 2, 0, 100), reals("returns", returns, 2, 0, 100)
    evening_1, rented_1 = _day(capacity, asked[0], brought[0])
    evening_2, rented_2 = _day(capacity, asked[1], brought[1])

    states = list(product(range(capacity + 1), repeat=2))
    cars_1, cars_2 = np.array(states).T
    moves = np.arange(-max_move, max_move + 1)
    state, action = np.nonzero((moves <= cars_1[:, None]) & (-moves <= cars_2[:, None]))
    morning_1 = np.minimum(cars_1[state] - moves[action], capacity)
    morning_2 = np.minimum(cars_2[state] + moves[action], capacity)
    chances = evening_1[morning_1, :, None] * evening_2[morning_2, None, :]
    income = real("price", price) * (rented_1[morning_1] + rented_2[morning_2])
    profit = income - real("move_cost", move_cost) * np.abs(moves[action])
    columns = (
        state[:, None],
        action[:, None],
        np.arange(len(states)),
        chances.reshape(len(state), -1),
        profit[:, None],
    )
    mdp = MDP.from_outcomes(states, range(-max_move, max_move + 1), columns, discount=discount)
    return mdp.named(("cars at A", "cars at B"), "move")


def _poisson(mean: float) -> Floats:
    """Return the probabilities of 0, 1, 2, … as far as they matter in float64."""
    return math.exp(-mean) * np.cumprod([1, *(mean / np.arange(1, 400))])


def _day(capacity: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """Return P(cars in the evening | cars in the morning) at a site, and its expected rentals."""
    asked, brought = _poisson(requests), _poisson(returns)
    counts, size = np.arange(len(asked)), capacity + 1
    after_renting = np.array(
        [np.bincount(np.maximum(cars - counts, 0), asked, size) for cars in range(size)]
    )
    after_returns = np.array(
        [np.bincount(np.minimum(cars + counts, capacity), brought, size) for cars in range(size)]
    )
    return after_renting @ after_returns, np.minimum.outer(np.arange(size), counts) @ asked
