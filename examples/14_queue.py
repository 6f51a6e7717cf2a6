"""
Control of a queue
==================

Continuous time, written as rates: how fast to serve for each length of the queue.

Customers arrive at 5 an hour, and there is room for 25. The server can finish 4, 6, 8 or 10 an
hour, and speed is dear. A customer's hour costs 3, and one who finds no room costs 50.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

ROOM, HOURLY_COST = 25, {4: 10, 6: 25, 8: 50, 10: 90}
SPEEDS = list(HOURLY_COST)


def jumps(present, speed):
    """List each next state, the rate of going there, and what that costs."""
    arrival = (present + 1, 5, 0) if present < ROOM else (present, 5, 50)
    return [arrival, (present - 1, speed, 0)] if present else [arrival]


queue = mk.MDP.from_function(
    0,
    SPEEDS,
    jumps,
    rates=True,
    cost_rate=lambda present, speed: 3 * present + HOURLY_COST[speed],
    measure_rates={"customers": lambda present, speed: present},
    discount=1,
)
best = mk.solve_average(queue)
print(f"The least cost is {best.start_value:.2f} an hour.")

# %%
# Nothing was uniformised. The cost is per hour, and the long-run distribution is the share of the
# hours that are spent at each length.

lengths, shares = range(ROOM + 1), mk.long_run_distribution(queue, best)
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
left.step(lengths, [best.action(n) for n in lengths], where="mid")
left.set(xlabel="customers present", ylabel="speed", yticks=SPEEDS)
right.bar(lengths, [shares[n] for n in lengths])
right.set(xlabel="customers present", ylabel="share of the time")

# %%
# Against a fixed speed
# ---------------------

fixed = {speed: mk.evaluate_average(queue, dict.fromkeys(lengths, speed)) for speed in SPEEDS}
for name, result in (fixed | {"best": best}).items():
    print(
        f"{name:>4}: {result.start_value:6.2f} an hour, {result.measure('customers'):5.2f} present"
    )

# %%
# A promise of service
# --------------------
# By Little's law, a mean stay of 24 minutes is 2 customers present. The price says what the
# promise costs at the margin. The policy tosses a coin at one length only.

prompt = mk.solve_average(queue, limits={"customers": 2})
print(f"{prompt.start_value:.2f} an hour, at a price of {prompt.prices['customers']:.2f}")
for present in range(9):
    print(present, prompt.policy[present])

# %%
# Learning it
# -----------
# A learner sees only the jumps, what they cost and how long they took.

learner = mk.DifferentialQLearning(step_size=mk.Linear(0.05, 0), explore=mk.EpsilonGreedy(0.3))
run = mk.learn(queue, learner, steps=2_000_000)
learned = mk.evaluate_average(queue, run.policy)
print(f"The learned policy costs {learned.start_value:.2f} an hour.")
plt.show()
