"""A fixed number of steps: the best values, and those of given policies."""
