"""Five well-known models that are timed only for the published tables, in the form of workloads.py.

Never profile them or tune on them. To do so, first move them to published.py and write new ones.
"""

import numpy as np

from benchmarks.harder import tauchen
from benchmarks.published import between, flat
from benchmarks.workloads import _all_pairs, _from_outcomes


def battery(n=80, seed=0):
    """Energy: hourly trading with a store of n levels, at 31 Markov prices about a daily cycle."""
    rng = np.random.default_rng(seed)
    shocks, chain = tauchen(31, rng.uniform(0.75, 0.9), 0.15)
    reach = max(n // 16, 1)
    s, a = _all_pairs(24 * n * 31, 2 * reach + 1)
    hour, charge, shock = np.unravel_index(s, (24, n, 31))
    after = charge + a - reach
    s, a, hour, shock, after = (c[(after >= 0) & (after < n)] for c in (s, a, hour, shock, after))
    price = (1 + 0.4 * np.sin(hour * np.pi / 12)) * np.exp(shocks[shock])
    bought = (a - reach) / n
    near = np.clip(shock - 5, 0, 20)[:, None] + np.arange(11)
    p = chain[shock[:, None], near]
    to = ((hour + 1) % 24 * n + after)[:, None] * 31 + near
    paid = price * np.where(bought > 0, bought / 0.92, bought * 0.92)
    return _from_outcomes(s, a, to, p / p.sum(1, keepdims=True), -paid, 0.9995)


def routing(n=40, seed=0):
    """Computing: to which of three unequal servers, each with room for n - 1, to send a job."""
    rng = np.random.default_rng(seed)
    s, a = _all_pairs(n**3, 3)
    strides, speeds = np.array([n * n, n, 1]), np.array([0.25, 0.15, 0.1])
    jobs = s[:, None] // strides % n
    is_full = jobs[np.arange(len(s)), a] == n - 1
    to = np.c_[s + strides[a] * ~is_full, s[:, None] - strides * (jobs > 0), s]
    arrive = rng.uniform(0.42, 0.48)
    cost = jobs @ [1.0, 0.8, 0.6] / n + 5 * is_full
    return _from_outcomes(s, a, to, np.r_[arrive, speeds, 0.5 - arrive], -cost, 0.999)


def pendulum(n=200, seed=0):
    """Robotics: swinging up with five weak torques and noise, on n angles and n speeds."""
    limit = np.random.default_rng(seed).uniform(1.8, 2.2)
    s, a = _all_pairs(n * n, 5)
    angle, speed = 2 * np.pi * (s // n) / n - np.pi, 16 * (s % n) / (n - 1) - 8
    torque = limit * (a - 2) / 2
    cost = angle**2 + 0.1 * speed**2 + 0.001 * torque**2
    speed = (speed + 0.05 * (15 * np.sin(angle) + 3 * torque))[:, None] + [-0.1, 0.1]
    turned = (angle[:, None] + 0.05 * speed + np.pi) / (2 * np.pi) * n % n
    (row, down), (column, across) = between(turned, n + 1), between((speed + 8) / 16 * (n - 1), n)
    to = row[..., None] % n * n + column[..., None, :]
    p = down[..., None] * across[..., None, :] / 2
    return _from_outcomes(s, a, flat(to), flat(p), -cost / 10, 0.99)


def transplant(n=250, seed=0):
    """Medicine: whether to accept an organ, with n levels of health and n / 5 of offer."""
    rng = np.random.default_rng(seed)
    kinds = n // 5
    end, offers = n * kinds, np.r_[np.full(kinds - 1, 0.1 / (kinds - 1)), 0.9]
    s, a = _all_pairs(end + 1, 2)
    s, a = (c[(a == 0) | ((s % kinds < kinds - 1) & (s < end))] for c in (s, a))
    health, offer = np.divmod(np.minimum(s, end - 1), kinds)
    leaves = np.where((a == 1) | (s == end), 1, rng.uniform(0.004, 0.006) * np.exp(3 * health / n))
    later = np.clip(health[:, None] + [-1, 0, 1, 3], 0, n - 1)
    to = np.c_[flat(later[:, :, None] * kinds + np.arange(kinds)), np.full(len(s), end)]
    p = np.c_[(1 - leaves[:, None]) * np.outer([0.2, 0.45, 0.3, 0.05], offers).ravel(), leaves]
    years = 12 * (1 - 0.4 * health / n) * (1 - 0.7 * offer / kinds)
    return _from_outcomes(s, a, to, p, np.where(a == 1, years, (s < end) / 52), 0.9994)


def revenue(n=60, seed=0):
    """Marketing: which of n / 3 prices to ask, with stock, a remembered price and restocking."""
    rng = np.random.default_rng(seed)
    prices = np.linspace(1, 3, max(n // 3, 2))
    s, a = _all_pairs(4 * n * n, len(prices))
    stock, remembered = s // n, 1 + 2 * (s % n) / (n - 1)
    gap = remembered - prices[a]
    buys = 1 / (1 + np.exp(rng.uniform(1.3, 1.7) * (prices[a] - 2) - np.minimum(gap, 2 * gap)))
    sales = np.stack([(1 - buys) ** 2, 2 * buys * (1 - buys), buys**2], 1)
    left = np.maximum(stock[:, None] - np.arange(3), 0)
    level, weights = between((remembered - 0.2 * gap - 1) / 2 * (n - 1), n)
    later = np.c_[left, np.full(len(s), 4 * n - 1)]
    chances = np.c_[(1 - 1 / (4 * n)) * sales, np.full(len(s), 1 / (4 * n))]
    to, p = later[:, :, None] * n + level[:, None], chances[:, :, None] * weights[:, None]
    income = prices[a] * ((stock[:, None] - left) * sales).sum(1) - 0.001 * stock
    return _from_outcomes(s, a, flat(to), flat(p), income, 0.998)


HELD_OUT = {f.__name__: f for f in (battery, routing, pendulum, transplant, revenue)}
