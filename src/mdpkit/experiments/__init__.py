"""Studies: many learners, settings and seeds, with honest statistics."""

from mdpkit.experiments.comparison import compare
from mdpkit.experiments.offline.logs import evaluate_log, learn_from_log
from mdpkit.experiments.offline.result import LogValue
from mdpkit.experiments.study import Interval, Study
from mdpkit.experiments.variants import Variant, vary

__all__ = [
    "Interval",
    "LogValue",
    "Study",
    "Variant",
    "compare",
    "evaluate_log",
    "learn_from_log",
    "vary",
]
