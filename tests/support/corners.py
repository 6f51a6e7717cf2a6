"""Robust values in rational arithmetic, by trying every policy against every corner of nature's."""

from collections import defaultdict
from fractions import Fraction
from itertools import permutations, product
from math import isnan

from tests.support import exact


def corners(outcomes, interval=None, l1=None):
    """Every distribution that is the worst for some ranking of a pair's outcomes."""
    nominal = [Fraction(p).limit_denominator(10**6) for _, p, _ in outcomes]
    width = Fraction(1 if interval is None else str(interval))
    found = set()
    for order in permutations(range(len(outcomes))):
        q, left = list(nominal), Fraction(2 if l1 is None else str(l1)) / 2
        for place, taker in enumerate(order):
            for giver in reversed(order[place + 1 :]):
                room = min(nominal[taker] + width, 1) - q[taker]
                step = min(room, q[giver] - max(nominal[giver] - width, 0), left)
                q[taker], q[giver], left = q[taker] + step, q[giver] - step, left - step
        found.add(tuple(q))
    return [[(t, p, r) for (t, _, r), p in zip(outcomes, q, strict=True)] for q in sorted(found)]


def choices_of(rows, **limits):
    """Return {state: {action: its corners}}."""
    model = {}
    for s, a, *outcome in rows:
        model.setdefault(s, {}).setdefault(a, []).append(outcome)
    return {s: {a: corners(x, **limits) for a, x in own.items()} for s, own in model.items()}


def policy_values(choices, policy, discount, pick=min):
    """A policy's values against the worst, or best, corners; None if any has no value."""
    criterion, worths = "total" if discount == 1 else "discounted", []
    for taken in product(*(choices[s][policy[s]] for s in choices)):
        rows = [(s, policy[s], *x) for s, own in zip(choices, taken, strict=True) for x in own]
        worths.append(exact.evaluate(exact.build(rows), policy, criterion, discount))
    if any(isnan(x) for worth in worths for x in worth.values()):
        return None
    return defaultdict(int, {s: pick(worth[s] for worth in worths) for s in choices})


def best_values(choices, discount, pick=min):
    """The best of those over all policies."""
    policies = (dict(zip(choices, p, strict=True)) for p in product(*choices.values()))
    worths = [policy_values(choices, policy, discount, pick) for policy in policies]
    if None in worths:
        return None
    return defaultdict(int, {s: max(worth[s] for worth in worths) for s in choices})


def horizon_values(choices, states, discount, horizon, pick=min):
    """Backward induction over the corners."""
    v = dict.fromkeys(states, Fraction(0))
    for _ in range(horizon):
        v = v | {
            s: max(
                pick(sum(p * (Fraction(r) + Fraction(discount) * v[t]) for t, p, r in q) for q in x)
                for x in own.values()
            )
            for s, own in choices.items()
        }
    return v


def random_rows(rng, rewards, n=3):
    """Rows with probabilities in tenths; state n is terminal."""
    rows = []
    for state in range(n):
        for action in "ab"[: rng.integers(1, 3)]:
            shares = [[10], [5, 5], [1, 9], [3, 7], [2, 2, 6]][rng.integers(5)]
            targets = rng.choice(n + 1, len(shares), replace=False).tolist()
            paid = rng.choice(rewards, len(shares) if rng.random() < 0.5 else 1).tolist() * 3
            rows += [
                (state, action, *x)
                for x in zip(targets, [k / 10 for k in shares], paid, strict=False)
            ]
    return rows
