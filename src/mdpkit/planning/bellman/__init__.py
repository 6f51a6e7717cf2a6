"""The Bellman operator: the problem, its sweeps and its residuals."""
