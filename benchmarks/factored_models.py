"""Six kinds of factored model, each written three ways.

``described`` is for mdpkit. ``flat`` builds QuantEcon's arrays with vectorised NumPy. The other
methods are the same model factored by hand, for NumPy or JAX as ``xp``: ``tables`` is computed
once, ``q`` gives every action's value, and ``follow`` applies a policy whose arrays ``chosen`` has
picked. All maximise.
"""

from typing import Any

import numpy as np
from scipy import sparse, stats

import mdpkit as mk


def poisson(mean: float, most: int) -> np.ndarray:
    """Return the chances of 0 to `most`, where the last takes the whole tail."""
    return np.append(stats.poisson.pmf(np.arange(most), mean), stats.poisson.sf(most - 1, mean))


def pick(xp: Any, table: Any, actions: Any) -> Any:
    return xp.take_along_axis(table, actions[..., None], -1)[..., 0]


def pairs_form(rewards: np.ndarray, outcomes: Any) -> tuple:
    """Return QuantEcon's R, Q, states and actions; ``outcomes`` gives (pairs, m) arrays."""
    rewards = rewards.reshape(-1, rewards.shape[-1])
    states, actions = np.nonzero(rewards > -np.inf)
    columns, chances = np.broadcast_arrays(*outcomes(states.astype("i4"), actions.astype("i4")))
    starts = np.arange(len(states) + 1, dtype="i4") * columns.shape[1]
    parts = chances.ravel(), columns.ravel(), starts
    matrix = sparse.csr_matrix(parts, (len(states), len(rewards)))
    return rewards[states, actions], matrix, states, actions


class Savings:
    """A household chooses next period's wealth, and its income follows an AR(1)."""

    discount = 0.98

    def __init__(self, points: int = 150, incomes: int = 100) -> None:
        self.grid = np.linspace(0.01, 5, points)
        self.income = mk.tauchen(incomes, persistence=0.9, deviation=0.1)

    @staticmethod
    def utility(wealth: Any, income: Any, saved: Any, xp: Any = np) -> Any:
        eaten = 1.01 * wealth + xp.exp(income) - saved
        return xp.where(eaten > 0, -1 / eaten, -np.inf)

    def described(self) -> mk.FactoredMDP:
        return mk.FactoredMDP(
            states={"wealth": self.grid, "income": self.income},
            actions={"saved": self.grid},
            reward=self.utility,
            transitions={"wealth": lambda saved: saved},
            discount=self.discount,
        )

    def tables(self, xp: Any) -> Any:
        grid, incomes = xp.asarray(self.grid), xp.asarray(self.income.values)
        return self.utility(grid[:, None, None], incomes[:, None], grid, xp)

    def q(self, xp: Any, rewards: Any, v: Any) -> Any:
        return rewards + self.discount * self.income.matrix @ v.T

    def chosen(self, xp: Any, rewards: Any, actions: Any) -> Any:
        n = len(self.income.values)
        return pick(xp, rewards, actions), actions * n + xp.arange(n)

    def follow(self, xp: Any, rewards: Any, chosen: Any, v: Any) -> Any:
        return chosen[0] + self.discount * (v @ self.income.matrix.T).take(chosen[1])

    def flat(self) -> tuple:
        matrix, n = self.income.matrix, len(self.income.values)
        return pairs_form(
            self.tables(np), lambda s, a: (a[:, None] * n + np.arange(n, dtype="i4"), matrix[s % n])
        )


class Firm:
    """A firm chooses its capital at a fixed and a convex cost, under two independent shocks."""

    discount = 0.96

    def __init__(self, points: int = 80, levels: int = 11) -> None:
        self.grid = np.geomspace(1, 60, points)
        self.price = mk.rouwenhorst(levels, persistence=0.9, deviation=0.08)
        self.skill = mk.rouwenhorst(levels, persistence=0.7, deviation=0.15)

    @staticmethod
    def profit(capital: Any, price: Any, skill: Any, target: Any, xp: Any = np) -> Any:
        bought = target - 0.9 * capital
        cost = bought + 0.3 * bought**2 / capital + 0.02 * capital * (target > capital)
        return xp.exp(price + skill) * capital**0.6 - cost

    def described(self) -> mk.FactoredMDP:
        return mk.FactoredMDP(
            states={"capital": self.grid, "price": self.price, "skill": self.skill},
            actions={"target": self.grid},
            reward=self.profit,
            transitions={"capital": lambda target: target},
            discount=self.discount,
        )

    def tables(self, xp: Any) -> Any:
        axes = self.grid, self.price.values, self.skill.values, self.grid
        return self.profit(*map(xp.asarray, np.ix_(*axes)), xp)

    def _expected(self, v: Any) -> Any:
        return self.discount * (self.price.matrix @ v @ self.skill.matrix.T)

    def q(self, xp: Any, rewards: Any, v: Any) -> Any:
        return rewards + self._expected(v).transpose(1, 2, 0).copy()

    def chosen(self, xp: Any, rewards: Any, actions: Any) -> Any:
        n = len(self.price.values)
        return pick(xp, rewards, actions), actions * n * n + xp.arange(n * n).reshape(n, n)

    def follow(self, xp: Any, rewards: Any, chosen: Any, v: Any) -> Any:
        return chosen[0] + self._expected(v).take(chosen[1])

    def flat(self) -> tuple:
        n = len(matrix := np.kron(self.price.matrix, self.skill.matrix))
        return pairs_form(
            self.tables(np), lambda s, a: (a[:, None] * n + np.arange(n, dtype="i4"), matrix[s % n])
        )


class Inventory:
    """Orders arrive at once and have a fixed cost, and demand that is not met is lost."""

    discount = 0.99

    def __init__(self, size: int = 1000, demand: int = 60) -> None:
        self.size, self.chances = size, poisson(demand, 2 * demand)
        self.demands = np.arange(len(self.chances), dtype="i4")

    @staticmethod
    def sales(level: Any, demand: Any, xp: Any = np) -> Any:
        return 4 * xp.minimum(level, demand) - 0.02 * xp.maximum(level - demand, 0)

    def described(self) -> mk.FactoredMDP:
        return mk.FactoredMDP(
            states={"stock": range(self.size)},
            actions={"level": range(self.size)},
            shocks={"demand": dict(enumerate(self.chances))},
            reward=[self.sales, lambda stock, level: stock - level - 60 * (level > stock)],
            transitions={"stock": lambda level, demand: np.maximum(level - demand, 0)},
            available=lambda stock, level: level >= stock,
            discount=self.discount,
        )

    def tables(self, xp: Any) -> Any:
        stock, level = xp.arange(self.size)[:, None], xp.arange(self.size)
        sales = self.sales(stock, self.demands, xp) @ self.chances
        rewards = xp.where(level >= stock, sales + stock - level - 60 * (level > stock), -np.inf)
        return rewards, xp.maximum(stock - self.demands, 0)

    def q(self, xp: Any, tables: Any, v: Any) -> Any:
        return tables[0] + self.discount * (v.take(tables[1]) @ self.chances)

    def chosen(self, xp: Any, tables: Any, actions: Any) -> Any:
        return pick(xp, tables[0], actions), tables[1][actions]

    def follow(self, xp: Any, tables: Any, chosen: Any, v: Any) -> Any:
        return chosen[0] + self.discount * (v.take(chosen[1]) @ self.chances)

    def flat(self) -> tuple:
        rewards, left = self.tables(np)
        return pairs_form(rewards, lambda s, a: (left.astype("i4")[a], self.chances))


class LostSales:
    """An order takes four periods to arrive, so the state holds the three that are on their way."""

    discount = 0.995

    def __init__(self, size: int = 36, orders: int = 13) -> None:
        self.size, self.orders, self.chances = size, orders, poisson(5, 20)
        self.demands = np.arange(len(self.chances), dtype="i4")

    @staticmethod
    def reward(stock: Any, demand: Any) -> Any:
        return -np.maximum(stock - demand, 0) - 9 * np.maximum(demand - stock, 0)

    def stocked(self, stock: Any, first: Any, demand: Any) -> Any:
        return np.minimum(np.maximum(stock - demand, 0) + first, self.size - 1)

    def described(self) -> mk.FactoredMDP:
        amounts = range(self.orders)
        return mk.FactoredMDP(
            states={
                "stock": range(self.size),
                "first": amounts,
                "second": amounts,
                "third": amounts,
            },
            actions={"order": amounts},
            shocks={"demand": dict(enumerate(self.chances))},
            reward=self.reward,
            transitions={
                "stock": self.stocked,
                "first": lambda second: second,
                "second": lambda third: third,
                "third": lambda order: order,
            },
            discount=self.discount,
        )

    def _small(self) -> tuple:
        stock, first, demand = np.ix_(range(self.size), range(self.orders), self.demands)
        rewards = (self.reward(stock, demand) @ self.chances)[..., None, None]
        return rewards, self.stocked(stock, first, demand)

    def tables(self, xp: Any) -> Any:
        rewards, stocked = self._small()
        matrix = np.einsum("sfdt,d->sft", stocked[..., None] == np.arange(self.size), self.chances)
        return xp.asarray(rewards), xp.asarray(self.discount * matrix.reshape(-1, self.size))

    def q(self, xp: Any, tables: Any, v: Any) -> Any:
        ahead = tables[1] @ v.reshape(self.size, -1)
        return tables[0][..., None] + ahead.reshape(*v.shape, self.orders)

    def chosen(self, xp: Any, tables: Any, actions: Any) -> Any:
        return xp.arange(actions.size).reshape(actions.shape) * self.orders + actions

    def follow(self, xp: Any, tables: Any, chosen: Any, v: Any) -> Any:
        return tables[0] + (tables[1] @ v.reshape(self.size, -1)).take(chosen)

    def flat(self) -> tuple:
        (rewards, stocked), n = self._small(), self.orders
        stocked = stocked.reshape(self.size * n, -1).astype("i4") * n**3
        return pairs_form(
            np.broadcast_to(rewards[..., None], (self.size, n, n, n, n)),
            lambda s, a: (stocked[s // n**2] + (s % n**2 * n + a)[:, None], self.chances),
        )


class Parts:
    """Each part wears by stages. Replacing any of them has a shared cost."""

    discount = 0.98

    def __init__(self, count: int = 5, stages: int = 8) -> None:
        self.count, self.stages, self.rates = count, stages, np.linspace(0.1, 0.3, count)
        self.running = np.arange(stages) ** 2 / 4 + 40 * (np.arange(stages) == stages - 1)
        self.swaps = np.indices((2,) * count).reshape(count, -1)

    def described(self) -> mk.FactoredMDP:
        parts = range(self.count)

        def worn(wear: Any, swap: Any, shock: Any) -> Any:
            return np.minimum(wear * (1 - swap) + shock, self.stages - 1)

        return mk.FactoredMDP(
            states={f"wear{k}": range(self.stages) for k in parts},
            actions={f"swap{k}": [0, 1] for k in parts},
            shocks={f"shock{k}": {0: 1 - rate, 1: rate} for k, rate in enumerate(self.rates)},
            reward=[
                (lambda *wear: -sum(self.running[x] for x in wear), *(f"wear{k}" for k in parts)),
                (lambda *swap: -8 * sum(swap) - 20 * (sum(swap) > 0), *(f"swap{k}" for k in parts)),
            ],
            transitions={f"wear{k}": (worn, f"wear{k}", f"swap{k}", f"shock{k}") for k in parts},
            discount=self.discount,
        )

    def tables(self, xp: Any) -> Any:
        wear = xp.indices((self.stages,) * self.count).reshape(self.count, -1)
        swapped = self.swaps.sum(0)
        rewards = -xp.asarray(self.running)[wear].sum(0)[:, None] - (
            8 * swapped + 20 * (swapped > 0)
        )
        strides = self.stages ** np.arange(self.count)[::-1]
        return rewards, ((wear.T * 1.0 * strides) @ (1.0 - self.swaps)).astype(int)

    def _expected(self, v: Any) -> Any:
        later = np.eye(self.stages)[np.minimum(np.arange(self.stages) + 1, self.stages - 1)]
        for rate in self.rates:
            v = v.reshape(self.stages, -1).T @ ((1 - rate) * np.eye(self.stages) + rate * later).T
        return self.discount * v.ravel()

    def q(self, xp: Any, tables: Any, v: Any) -> Any:
        return tables[0] + self._expected(v).take(tables[1])

    def chosen(self, xp: Any, tables: Any, actions: Any) -> Any:
        return pick(xp, tables[0], actions), pick(xp, tables[1], actions)

    def follow(self, xp: Any, tables: Any, chosen: Any, v: Any) -> Any:
        return chosen[0] + self._expected(v).take(chosen[1])

    def flat(self) -> tuple:
        (rewards, after), shape = self.tables(np), (self.stages,) * self.count
        wear = np.indices(shape).reshape(self.count, -1, 1) + self.swaps[:, None]
        columns = np.ravel_multi_index(wear, shape, mode="clip").astype("i4")
        chances = np.where(self.swaps, self.rates[:, None], 1 - self.rates[:, None]).prod(0)
        return pairs_form(rewards, lambda s, a: (columns[after[s, a]], chances))


class Pendulum:
    """A weak motor swings a pendulum up. Both variables are interpolated, and nothing factors."""

    discount = 0.99

    def __init__(self, points: int = 201, torques: int = 15) -> None:
        self.angles, self.speeds = np.linspace(-np.pi, np.pi, points), np.linspace(-8, 8, points)
        self.torques = np.linspace(-2, 2, torques)

    @staticmethod
    def spun(angle: Any, speed: Any, torque: Any, xp: Any = np) -> Any:
        return xp.clip(speed + 0.05 * (15 * xp.sin(angle) + 3 * torque), -8, 8)

    @staticmethod
    def turned(angle: Any, spun: Any) -> Any:
        return (angle + 0.05 * spun + np.pi) % (2 * np.pi) - np.pi

    @staticmethod
    def reward(angle: Any, speed: Any, torque: Any) -> Any:
        return -(angle**2 + 0.1 * speed**2) - 0.001 * torque**2

    def described(self) -> mk.FactoredMDP:
        return mk.FactoredMDP(
            states={"angle": mk.Grid(self.angles), "speed": mk.Grid(self.speeds)},
            actions={"torque": self.torques},
            derived={"spun": self.spun},
            reward=self.reward,
            transitions={"angle": self.turned, "speed": lambda spun: spun},
            discount=self.discount,
        )

    def tables(self, xp: Any) -> Any:
        angle, speed, torque = map(xp.asarray, np.ix_(self.angles, self.speeds, self.torques))
        spun, n = self.spun(angle, speed, torque, xp), len(self.angles)
        x = (self.turned(angle, spun) + np.pi) * ((n - 1) / (2 * np.pi))
        y = (spun + 8) * ((n - 1) / 16)
        i, j = xp.minimum(x.astype(int), n - 2), xp.minimum(y.astype(int), n - 2)
        x, y, corner = x - i, y - j, i * n + j
        weights = xp.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])
        places = xp.stack([corner, corner + 1, corner + n, corner + n + 1])
        return self.reward(angle, speed, torque), places, weights

    def q(self, xp: Any, tables: Any, v: Any) -> Any:
        return self.follow(xp, None, tables, v)

    def chosen(self, xp: Any, tables: Any, actions: Any) -> Any:
        return pick(xp, tables[0], actions), *(pick(xp, x, actions[None]) for x in tables[1:])

    def follow(self, xp: Any, tables: Any, chosen: Any, v: Any) -> Any:
        return chosen[0] + xp.einsum("k...,k...", chosen[2], (self.discount * v).take(chosen[1]))

    def flat(self) -> tuple:
        rewards, places, weights = self.tables(np)
        columns = places.reshape(4, -1).T.astype("i4")
        return pairs_form(rewards, lambda s, a: (columns, weights.reshape(4, -1).T))


MODELS = {
    "savings": Savings,
    "firm": Firm,
    "inventory": Inventory,
    "lost_sales": LostSales,
    "parts": Parts,
    "pendulum": Pendulum,
}


class Growth:
    """The stochastic growth model of Aruoba and Fernández-Villaverde (2015)."""

    alpha, discount = 1 / 3, 0.95
    levels = np.array([0.9792, 0.9896, 1.0000, 1.0106, 1.0212])
    matrix = np.array(
        [
            [0.9727, 0.0273, 0, 0, 0],
            [0.0041, 0.9806, 0.0153, 0, 0],
            [0, 0.0082, 0.9837, 0.0082, 0],
            [0, 0, 0.0153, 0.9806, 0.0041],
            [0, 0, 0, 0.0273, 0.9727],
        ]
    )
    grid = 0.5 * (alpha * discount) ** (1 / (1 - alpha)) + 1e-5 * np.arange(17_820)

    def utility(self, capital: Any, level: Any, kept: Any) -> Any:
        return (1 - self.discount) * np.log(level * capital**self.alpha - kept)

    def described(self) -> mk.FactoredMDP:
        return mk.FactoredMDP(
            states={"capital": self.grid, "level": mk.MarkovShock(self.levels, self.matrix)},
            actions={"kept": self.grid},
            reward=self.utility,
            transitions={"capital": lambda kept: kept},
            monotone="capital",
            discount=self.discount,
        )
