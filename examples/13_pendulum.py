"""
Swinging up a pendulum
======================

Optimal control of a continuous system, with its state on a ``Grid``.

The motor is too weak to lift the pendulum directly. The angle is 0 when it is upright. A next state
seldom falls on a point of the grid, so it is split between its neighbours, which interpolates the
values.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

STEP = 0.05  # Seconds.


def spun(angle, speed, torque):
    return np.clip(speed + STEP * (15 * np.sin(angle) + 3 * torque), -8, 8)


def turned(angle, spun):
    return (angle + STEP * spun + np.pi) % (2 * np.pi) - np.pi


angles, speeds = np.linspace(-np.pi, np.pi, 121), np.linspace(-8, 8, 121)
pendulum = mk.FactoredMDP(
    states={"angle": mk.Grid(angles), "speed": mk.Grid(speeds)},
    actions={"torque": np.linspace(-2, 2, 9)},
    derived={"spun": spun},
    reward=lambda angle, speed, torque: angle**2 + 0.1 * speed**2 + 0.1 * torque**2,
    transitions={"angle": turned, "speed": lambda spun: spun},
    minimize=True,
    discount=0.99,
)
best = mk.solve(pendulum)
print(best.headline())

# %%
# The bound is for the model on this grid. To see what the grid itself costs, try a finer one.
#
# On the real pendulum
# --------------------
# Start at rest at the bottom, follow the true equations, and act as at the nearest point.

angle, speed, path = np.pi, 0.0, []
for _ in range(120):
    path.append((angle, speed))
    nearest = angles[np.abs(angles - angle).argmin()], speeds[np.abs(speeds - speed).argmin()]
    speed = spun(angle, speed, best.action(nearest))
    angle = turned(angle, speed)

ax = mk.plot.values(best, title="Cost to go, and the swing from the bottom")
ax.plot(*np.transpose(path), "w.", markersize=4)
mk.plot.policy(best, title="Best torque")

# %%
# Near the bottom it pushes with the motion, to pump in energy. Along the valley that leads to the
# top, it brakes just enough to stop there.

plt.show()
