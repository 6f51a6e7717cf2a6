"""Studies: many learners, settings and seeds, with honest statistics."""

from mdpkit.experiments.comparison import compare
from mdpkit.experiments.study import Interval, Study
from mdpkit.experiments.variants import Variant, vary

__all__ = ["Interval", "Study", "Variant", "compare", "vary"]
