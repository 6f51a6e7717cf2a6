"""
Maintaining several parts
=========================

When a visit by the crew costs the same however many parts it replaces, it pays to replace early.

A machine has four parts. Each week, each may wear by one stage, and at stage 5 it has failed and
must be replaced. A new part costs 10, a failure 40 more, and a visit 30.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

rates = {"belt": 0.25, "pump": 0.2, "valve": 0.15, "motor": 0.1}
swaps = [f"new_{part}" for part in rates]
FAILED = 5


def worn(stage, swap, wear):
    return np.where(swap, 0, stage) + wear


def is_mended(*both):
    stages, swapped = both[:4], both[4:]
    return sum((x == FAILED) & (swap == 0) for x, swap in zip(stages, swapped, strict=True)) == 0


# %%
# The functions serve every part, so a tuple gives the names of their arguments. The parts share no
# shock, and the solver averages over one at a time.

machine = mk.FactoredMDP(
    states={part: range(FAILED + 1) for part in rates},
    actions={swap: [0, 1] for swap in swaps},
    shocks={f"wear_{part}": {0: 1 - rate, 1: rate} for part, rate in rates.items()},
    reward=[
        (lambda *stages: 40 * sum(stage == FAILED for stage in stages), *rates),
        (lambda *swapped: 10 * sum(swapped) + 30 * (sum(swapped) > 0), *swaps),
    ],
    transitions={part: (worn, part, f"new_{part}", f"wear_{part}") for part in rates},
    available=(is_mended, *rates, *swaps),
    minimize=True,
    discount=1,
)
best = mk.solve_average(machine)
machine

# %%
# Opportunistic replacement
# -------------------------
# By itself the pump is replaced at stage 4. If the crew comes for the belt anyway, sooner.

others = {"valve": 0, "motor": 0}
mk.plot.policy(best, x="belt", y="pump", at=others, action="new_pump", title="Replace the pump?")

# %%
# Against treating each part alone
# --------------------------------


def each_alone(limit):
    return lambda belt, pump, valve, motor: [x >= limit for x in (belt, pump, valve, motor)]


rules = {"at failure": each_alone(5), "at stage 4": each_alone(4), "optimal": best}
weekly = {name: mk.evaluate_average(machine, rule).gains[0] for name, rule in rules.items()}
for name, cost in weekly.items():
    print(f"{name:10} {cost:6.2f} a week")
plt.show()
