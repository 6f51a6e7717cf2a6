"""
A Markov chain from a matrix
============================

How long a tool lasts, from a table of percentages.

Each year a tool may wear, be overhauled or be scrapped. :download:`wear.csv
<../../examples/wear.csv>` has a row for each state, and a column for where it goes.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

chain = mk.load("wear.csv", discount=1)
mk.plot.graph(chain, title="A year in the life of a tool")
plt.show()

# %%
# There is nothing to choose, so the questions need no policy.

years = mk.expected_steps(chain)
print(years)

# %%
# By hand: n = 1 + n/2 + u/2 from new, and u = 1 + n/4 + u/2 from used, so n = 8 and u = 6.
# The chance of each state in the first years shows how the tools go.

print(mk.evaluate_horizon(chain.replace(start="new"), horizon=5).trace())
