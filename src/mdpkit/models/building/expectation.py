"""Expected rewards that are right to the last bits, so that a fair bet is worth exactly 0."""

from fractions import Fraction

import numpy as np

from mdpkit.compiling import fma, inlined, kernel
from mdpkit.models.rows import PIECE, Floats, Ints, frozen
from mdpkit.runtime.rounding import TYPED
from mdpkit.runtime.threads import parallel_map


@inlined
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Return a + b and its rounding error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@kernel
def _weighted_means(
    starts: Ints, weights: Floats, values: Floats, fair: float, means: Floats
) -> None:
    """Σ w·x / Σ w per group in doubled precision; NaN where even that is not enough."""
    for group in range(len(means)):
        total = low = lost = mass = mass_low = size = 0.0
        for k in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            product = weights[k] * values[k]
            size += abs(product)
            total, carry = _two_sum(total, product)
            carry, first_loss = _two_sum(carry, fma(weights[k], values[k], -product))
            low, second_loss = _two_sum(low, carry)
            lost += abs(first_loss) + abs(second_loss)
            mass, carry = _two_sum(mass, weights[k])
            mass_low += carry
        total += low
        if abs(total) + lost < 0.999 * fair * size:
            means[group] = 0.0
        elif lost <= 2.0**-55 * abs(total) and abs(total) >= 1.001 * fair * size:
            means[group] = total / (mass + mass_low)
        else:
            means[group] = np.nan


def weighted_means(starts: Ints, weights: Floats, values: Floats, fair: float = TYPED) -> Floats:
    """Return each group's weighted mean within a relative 4·2⁻⁵³. All inputs must be finite.

    A mean of at most `fair` times the mean |value| is 0, so that a fair bet in decimals is fair.
    """
    means = np.empty(len(starts) - 1)
    arrays = frozen(starts, np.int64), frozen(weights, float), frozen(values, float)
    step = max(1, len(means) * PIECE // max(1, len(weights)))
    parallel_map(
        lambda k: _weighted_means(arrays[0][k:], *arrays[1:], fair, means[k : k + step]),
        range(0, len(means) or 1, step),
    )
    for group in np.flatnonzero(~np.isfinite(means)):
        span = slice(starts[group], starts[group + 1])
        terms = [
            (Fraction(w), Fraction(x)) for w, x in zip(weights[span], values[span], strict=True)
        ]
        total, size = sum(w * x for w, x in terms), sum(w * abs(x) for w, x in terms)
        is_fair = -Fraction(fair) * size <= total <= Fraction(fair) * size
        means[group] = 0 if is_fair else total / sum(w for w, _ in terms)
    return means
