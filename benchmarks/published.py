"""Ten well-known models of different fields, at sizes and with numbers of our own choosing.

They have the form of workloads.py.
"""

import numpy as np
from scipy import sparse, stats

from benchmarks.harder import tauchen
from benchmarks.workloads import Workload, _all_pairs, _from_outcomes


def between(position, n):
    """The two grid points about a position in 0..n-1, and their weights, on a new last axis."""
    position = np.clip(position, 0, n - 1)
    low = np.minimum(position.astype(int), n - 2)
    return np.stack([low, low + 1], -1), np.stack([low + 1 - position, position - low], -1)


def flat(array):
    return array.reshape(len(array), -1)


def _lot(n, requests, returns):
    """One lot's cars at night given those in the morning, and its expected rentals."""
    cars, kept = np.arange(n + 1), np.zeros((n + 1, n + 1))
    for morning in cars:
        kept[morning, : morning + 1] = stats.poisson.pmf(morning - cars[: morning + 1], requests)
        kept[morning, 0] = stats.poisson.sf(morning - 1, requests)
    back = stats.poisson.pmf(cars - cars[:, None], returns)
    back[:, n] = stats.poisson.sf(n - 1 - cars, returns)
    return kept @ back, cars - kept @ cars


def car_rental(n=30, seed=0):
    """Logistics: Jack's two lots of up to n cars, with up to n/4 moved overnight."""
    rates = np.random.default_rng(seed).uniform(0.9, 1.1, 4) * [3, 3, 4, 2] * n / 20
    (first, rented), (second, also) = _lot(n, *rates[:2]), _lot(n, *rates[2:])
    s, a = _all_pairs((n + 1) ** 2, 2 * (n // 4) + 1)
    moved = a - n // 4
    x, y = s // (n + 1) - moved, s % (n + 1) + moved
    s, a, moved, x, y = (column[(x >= 0) & (y >= 0)] for column in (s, a, moved, x, y))
    x, y = np.minimum(x, n), np.minimum(y, n)
    rows = sparse.csr_matrix(np.kron(first, second))[x * (n + 1) + y]
    return Workload(s, a, rows, 10 * (rented[x] + also[y]) - 2 * abs(moved), 0.9)


def bus_engines(n=6000, seed=0):
    """Econometrics: Rust's engine replacement, with mileage in n steps."""
    rng = np.random.default_rng(seed)
    s, a = _all_pairs(n, 2)
    miles = np.arange(n // 30 + 1)
    p = stats.gamma.pdf(miles + 0.5, 3, scale=n / 450)
    after = s * (1 - a)
    cost = rng.uniform(0.18, 0.24) * after / n + rng.uniform(9, 11) * a
    return _from_outcomes(
        s, a, np.minimum(after[:, None] + miles, n - 1), p / p.sum(), -cost, 0.9999
    )


def fishery(n=800, seed=0):
    """Ecology: how many fish to leave, with Beverton-Holt growth and lognormal recruitment."""
    rng = np.random.default_rng(seed)
    s, a = np.tril_indices(n)
    left, growth = a / (n - 1) * 2, rng.uniform(1.4, 1.6)
    shocks, p = np.polynomial.hermite_e.hermegauss(7)
    stock = (growth * left / (1 + (growth - 1) * left))[:, None] * np.exp(0.15 * shocks)
    to, weights = between(stock / 2 * (n - 1), n)
    weights = flat(weights * p[:, None] / p.sum())
    return _from_outcomes(s, a, flat(to), weights, (s - a) / (n - 1), 0.97)


def fresh_data(n=200, seed=0):
    """Telecoms: when a sensor on harvested energy should send, to keep the age of its data low."""
    rng = np.random.default_rng(seed)
    channel = np.array([[0.9, 0.1], [0.3, 0.7]])
    s, a = _all_pairs(n * n * 2, 2)
    battery, age, fading = np.unravel_index(s, (n, n, 2))
    s, a, battery, age, fading = (c[battery >= 3 * a] for c in (s, a, battery, age, fading))
    harvest, heard = rng.uniform(0.15, 0.25), a * np.array([0.9, 0.4])[fading]
    to, p = [], []
    for gained, received, following in np.ndindex(2, 2, 2):
        charge = np.minimum(battery - 3 * a + gained, n - 1)
        to.append((charge * n + (1 - received) * np.minimum(age + 1, n - 1)) * 2 + following)
        luck = (harvest if gained else 1 - harvest) * (heard if received else 1 - heard)
        p.append(luck * channel[fading, following])
    return _from_outcomes(s, a, np.stack(to, 1), np.stack(p, 1), -age / 10, 0.999)


def mountain_car(n=300, seed=0):
    """Control: the underpowered car, interpolated on an n x n grid of positions and speeds."""
    force = np.random.default_rng(seed).uniform(0.0009, 0.0011)
    s, a = _all_pairs(n * n, 3)
    x, v = -1.2 + 1.7 * (s // n) / (n - 1), -0.07 + 0.14 * (s % n) / (n - 1)
    v = np.clip(v + force * (a - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    x, done = x + v, s // n == n - 1
    row, down = between((x + 1.2) / 1.7 * (n - 1), n)
    column, across = between((np.where(x < -1.2, 0, v) + 0.07) / 0.14 * (n - 1), n)
    to = np.where(done[:, None], s[:, None], flat(row[:, :, None] * n + column[:, None]))
    return _from_outcomes(s, a, to, flat(down[:, :, None] * across[:, None]), done - 1.0, 0.999)


def investment(n=130, seed=0):
    """Economics: a monopolist's output with adjustment costs, and 25 levels of demand."""
    rng = np.random.default_rng(seed)
    output, (demand, chain) = np.linspace(0, 20, n), tauchen(25, rng.uniform(0.85, 0.95), 1.0)
    s, a = _all_pairs(n * 25, n)
    y, z = output[s // 25], demand[s % 25]
    profit = (9 - y + z) * y - 25 * (output[a] - y) ** 2
    return _from_outcomes(s, a, a[:, None] * 25 + np.arange(25), chain[s % 25], profit, 1 / 1.04)


def epidemic(n=350, seed=0):
    """Health: three levels of distancing in an SIRS epidemic among n people, event by event."""
    rng = np.random.default_rng(seed)
    total, ill = np.tril_indices(n + 1)
    s, a = _all_pairs(len(ill), 3)
    total, ill = total[s], ill[s]
    infect = rng.uniform(2.2, 2.8) * (1 - 0.35 * a) * (total - ill) * (ill + 0.1) / n
    rates = np.stack([infect, ill, 0.1 * (n - total)], 1) / (1.5 * n)
    # `total` people are not immune. The events: infection, recovery, loss of immunity, or none.
    totals = np.clip(total[:, None] + [0, -1, 1, 0], 0, n)
    to = totals * (totals + 1) // 2 + np.clip(ill[:, None] + [1, -1, 0, 0], 0, totals)
    cost = ill / n + 4 * np.maximum(ill / n - 0.1, 0) + 0.04 * a**2
    return _from_outcomes(s, a, to, np.c_[rates, 1 - rates.sum(1)], -cost, 0.9995)


def two_asset_option(n=300, seed=0):
    """Finance: when to exercise a perpetual put on the mean of two correlated prices."""
    rho = np.random.default_rng(seed).uniform(0.2, 0.5)
    s, a = _all_pairs(n * n + 1, 2)
    s, a, end = s[:-1], a[:-1], n * n
    i, j = np.divmod(s, n)
    up, right = np.array([[1, 1, -1, -1, 0], [1, -1, 1, -1, 0]])
    to = np.clip(i[:, None] + up, 0, n - 1) * n + np.clip(j[:, None] + right, 0, n - 1)
    to[(a == 1) | (s == end)] = end
    mean = (np.exp(4 * i / n - 2) + np.exp(4 * j / n - 2)) / 2
    p = np.array([1 + rho, 1 - rho, 1 - rho, 1 + rho, 1]) / 5
    return _from_outcomes(s, a, to, p, 100 * a * np.maximum(1 - mean, 0), 0.9998)


def reservoir(n=150, seed=0):
    """Hydrology: monthly releases for power, with n storage levels and seasonal Markov inflow."""
    rng = np.random.default_rng(seed)
    wetness, chain = tauchen(9, rng.uniform(0.5, 0.7), 0.3)
    s, a = _all_pairs(12 * n * 9, n // 5)
    month, level, wet = np.unravel_index(s, (12, n, 9))
    water = level + np.rint(n / 12 * (1 + 0.7 * np.sin(month * np.pi / 6)) * np.exp(wetness[wet]))
    s, a, month, level, wet, water = (c[a <= water] for c in (s, a, month, level, wet, water))
    after = (month + 1) % 12 * n + np.minimum(water - a, n - 1).astype(int)
    power = 10 * a / n * np.sqrt(0.3 + level / n) - 200 * np.maximum(0.05 - a / n, 0) ** 2
    return _from_outcomes(s, a, after[:, None] * 9 + np.arange(9), chain[wet], power, 0.995)


def call_admission(n=110, seed=0):
    """Networks: which of three classes of call to admit to a link of n circuits."""
    rng = np.random.default_rng(seed)
    widths, holding = np.array([1, 2, 4]), np.array([1.0, 0.5, 0.25])
    calls = np.indices(n // widths + 1)
    fits = np.tensordot(widths, calls, 1) <= n
    numbers = np.cumsum(fits).reshape(fits.shape) - 1
    s, a = _all_pairs(int(fits.sum()), 8)
    calls = calls[:, fits].T[s]
    admitted = (a[:, None] >> np.arange(3) & 1) * ((calls @ widths)[:, None] + widths <= n)
    arrive, unit = rng.uniform(0.35, 0.45, 3) * n * holding / widths, np.eye(3, dtype=int)
    more = calls[:, None] + unit * admitted[:, :, None]
    fewer = np.maximum(calls[:, None] - unit, 0)
    to = numbers[tuple(np.concatenate([more, fewer], 1).transpose(2, 0, 1))]
    p = np.c_[np.tile(arrive, (len(s), 1)), calls * holding] / (arrive.sum() + n + 1)
    income = (p[:, :3] * admitted) @ [1.0, 6.0, 30.0]
    return _from_outcomes(s, a, np.c_[to, s], np.c_[p, 1 - p.sum(1)], income, 0.9995)


_FIRST = car_rental, bus_engines, fishery, fresh_data, mountain_car
_SECOND = investment, epidemic, two_asset_option, reservoir, call_admission
PUBLISHED = {f.__name__: f for f in (*_FIRST, *_SECOND)}
