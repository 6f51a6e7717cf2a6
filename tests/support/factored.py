"""Random descriptions of factored models, and a flattening that shares no code with them."""

from itertools import product
from math import inf, prod

import numpy as np

import mdpkit as mk
from mdpkit.models.factored import averaging, model, pairs, rewards


def never_stored(monkeypatch, *, in_blocks=False):
    """Make small models take the paths of large ones."""
    monkeypatch.setattr(model, "SMALL", 0)
    monkeypatch.setattr(model, "_PIECE", 100)
    if in_blocks:
        monkeypatch.setattr(pairs, "MOST_KEPT", 0)
        monkeypatch.setattr(averaging, "MOST_ENTRIES", 4)
        for module in averaging, pairs, rewards:
            monkeypatch.setattr(module, "BLOCK", 24)


def random_description(seed, *, ends=False, dead_ends=False):
    """Return the keywords of a model with at most 12 states, whose functions look up tables."""
    rng = np.random.default_rng(seed)
    sizes = [[4], [2, 3], [3, 2], [2, 2, 2], [2, 3, 2]][rng.integers(5)]
    counts = dict(zip("xyz", sizes, strict=False))
    actions = {"a": 3} if rng.random() < 0.6 else {"a": 2, "b": 2}
    ranges = {name: np.arange(n) for name, n in (counts | actions).items()}

    def table(names, draw, needed=""):
        names = [x for x in names if x in needed or rng.random() < 0.5]
        entries = np.asarray(draw([len(ranges[x]) for x in names]))
        return lambda *at: entries[tuple(np.asarray(x).astype(int) for x in at)], *names

    def chances(shape):
        weights = rng.choice([0, 1, 2, 5], shape) + np.eye(shape[-1])[rng.integers(shape[-1])]
        return weights / weights.sum(axis=-1, keepdims=True)

    settled = list(ranges)
    odds, *parents = table(settled, lambda shape: rng.choice([0, 0.25, 0.3, 1], shape))
    shocks = {
        "e": dict(enumerate(chances([3]).tolist())),
        "f": (lambda *at: {0: odds(*at), 1: 1 - odds(*at)}, *parents),
    }
    ranges |= {"e": range(3), "f": range(2), "d": range(3)}
    kinds = {name: rng.choice(["list", "list", "grid", "chain"]) for name in counts}
    ranges |= {f"next_{x}": ranges[x] for x in counts if kinds[x] == "chain"}
    derived = {"d": table([*settled, "e"], lambda shape: rng.integers(3, size=shape))}
    states, transitions = {}, {}
    for name, n in counts.items():
        if kinds[name] == "chain":
            states[name] = mk.MarkovShock(range(n), chances([n, n]))
            continue
        is_grid = kinds[name] == "grid"
        states[name] = mk.Grid(range(n)) if is_grid else range(n)
        spots = np.arange(-1, 4 * n) / 4 if is_grid else np.arange(n)
        names = [x for x in ranges if x in settled or rng.random() < 0.5]
        transitions[name] = table(names, lambda shape, spots=spots: rng.choice(spots, shape))
    minimize, prizes = bool(rng.integers(2)), [-3, -1, -0.25, 0.5, 2.5, 7]
    paid = [-3, -1, -0.25] if ends else prizes
    reward = [
        table(ranges, lambda shape: rng.choice(paid, shape) * (-1 if minimize else 1), needed)
        for needed in ("abd", "ef")
    ]
    given = {"states": states, "actions": {x: range(n) for x, n in actions.items()}}
    given |= {"shocks": shocks, "derived": derived, "transitions": transitions, "reward": reward}
    allowed, *names = table(settled, lambda shape: rng.random(shape) < 0.7, "ax")
    at = names.index("a")
    given["available"] = lambda *x: allowed(*x) | ((x[at] == 0) & (not dead_ends)), *names
    if ends:
        given["terminal"] = lambda x: x == 0
        given["final"] = table(counts, lambda shape: rng.choice(prizes, shape))
    return given | {"minimize": minimize}


def _call(function, values):
    if not isinstance(function, tuple):
        function = function, *function.__code__.co_varnames[: function.__code__.co_argcount]
    return function[0](*(values[name] for name in function[1:]))


def _label(values):
    return tuple(values) if len(values) > 1 else values[0]


def _spread(variable, value):
    """Return the (point, chance) pairs of a next value."""
    if not isinstance(variable, mk.Grid):
        return [(int(value), 1.0)]
    value = min(max(float(value), 0), len(variable.points) - 1)
    return [(float(int(value)), 1 - value % 1), (int(value) + 1.0, value % 1)]


def _outcomes(given, values):
    chains = {x: v for x, v in given["states"].items() if isinstance(v, mk.MarkovShock)}
    draws = {f"next_{x}": dict(enumerate(v.matrix[values[x]])) for x, v in chains.items()}
    for name, shock in given["shocks"].items():
        draws[name] = shock if isinstance(shock, dict) else _call(shock, values)
    for drawn in product(*(chances.items() for chances in draws.values())):
        known = values | dict(zip(draws, (value for value, _ in drawn), strict=True))
        known |= {name: _call(f, known) for name, f in given["derived"].items()}
        paid = float(sum(_call(term, known) for term in given["reward"]))
        ahead = [
            _spread(v, known[f"next_{x}"] if x in chains else _call(given["transitions"][x], known))
            for x, v in given["states"].items()
        ]
        for points in product(*ahead):
            if chance := float(prod(p for _, p in (*drawn, *points))):
                yield _label([point for point, _ in points]), chance, paid


def flattened(given, discount):
    """Return a `random_description` as an MDP and as its rows, one pair and outcome at a time."""
    rows, final, states = [], {}, []
    for state in product(*(getattr(v, "values", v) for v in given["states"].values())):
        values = dict(zip(given["states"], np.array(state, object).tolist(), strict=True))
        states.append(label := _label(list(values.values())))
        if "terminal" in given and _call(given["terminal"], values):
            final[label] = float(_call(given["final"], values))
            continue
        for action in product(*given["actions"].values()):
            known = values | dict(zip(given["actions"], action, strict=True))
            if _call(given["available"], known):
                rows += [(label, _label(action), *x) for x in _outcomes(given, known)]
            else:
                rows.append((label, _label(action), label, 1.0, inf if given["minimize"] else -inf))
    actions = list(map(_label, product(*given["actions"].values())))
    columns = [*zip(*rows, strict=True)]
    for place, labels in (0, states), (1, actions), (2, states):
        columns[place] = [labels.index(x) for x in columns[place]]
    options = {"discount": discount, "minimize": given["minimize"], "terminal": final}
    twin = mk.MDP.from_outcomes(states, actions, columns, **options)
    # The oracle maximises, and has no final values: they are paid with the step that ends.
    sign = -1 if given["minimize"] else 1
    kept = [(s, a, t, p, sign * (r + discount * final.get(t, 0))) for s, a, t, p, r in rows]
    return twin, [row for row in kept if row[4] > -inf]
