"""Models and results as Matplotlib figures.

Each function that draws one picture takes ``ax=`` and returns the axes. None of them changes
Matplotlib's settings.
"""

from mdpkit.plot.animation import Animation, animate
from mdpkit.plot.beliefs import belief_values, bounds
from mdpkit.plot.comparisons import means
from mdpkit.plot.diagrams import model
from mdpkit.plot.frontiers import frontier
from mdpkit.plot.graphs.drawing import graph
from mdpkit.plot.histories import convergence, sweeps
from mdpkit.plot.overviews import overview
from mdpkit.plot.results import policy, values
from mdpkit.plot.saving import save
from mdpkit.plot.sensitivities import chances, tornado, value_curve, value_draws
from mdpkit.plot.studies import curves, heatmap
from mdpkit.plot.traces import trace
from mdpkit.plot.trajectories import trajectory
from mdpkit.plot.variables import distribution

__all__ = [
    "Animation",
    "animate",
    "belief_values",
    "bounds",
    "chances",
    "convergence",
    "curves",
    "distribution",
    "frontier",
    "graph",
    "heatmap",
    "means",
    "model",
    "overview",
    "policy",
    "save",
    "sweeps",
    "tornado",
    "trace",
    "trajectory",
    "value_curve",
    "value_draws",
    "values",
]
