"""A finite horizon: the best plan, the values of a given one, and the questions about it."""
