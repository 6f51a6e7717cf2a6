"""Confidence intervals for a mean, and from draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers


def checked_confidence(confidence: Any) -> float:
    """Return a level of confidence, or raise."""
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise ModelError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    return confidence


def central_interval(draws: Any, confidence: float) -> tuple[Any, Any]:
    """Return two of the draws along axis 0, between which another falls with at least that chance.

    With too few draws for that, they are the least and the greatest.
    """
    rank = max(int((len(draws) + 1) * (1 - checked_confidence(confidence)) / 2 + 1e-9), 1)
    ordered = np.sort(draws, axis=0)
    return ordered[rank - 1], ordered[-rank]


def mean_interval(samples: ArrayLike, confidence: float = 0.95) -> tuple[Any, Any, Any]:
    """Return the mean of independent samples along axis 0, and Student's t interval for it.

    NaN stands for a missing sample. With fewer than two samples, or an infinite one, nothing is
    known of the spread, and both ends are NaN.

    Examples
    --------
    >>> [round(float(x), 3) for x in mean_interval([1, 2, 3, 4])]
    [2.5, 0.446, 4.554]
    """
    from scipy.special import stdtrit

    confidence, samples = checked_confidence(confidence), numbers(samples, "samples")
    present = ~np.isnan(samples)
    count = present.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = samples.sum(0, where=present) / count
        variance = ((samples - mean) ** 2).sum(0, where=present) / (count - 1)
        half = stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt(variance / count)
        return mean, mean - half, mean + half
