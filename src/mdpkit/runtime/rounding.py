"""How much float64 arithmetic may be off. docs/bounds.md derives the allowance."""

from mdpkit.compiling import inlined

EPSILON = 2.0**-52

#: Multiplying by this covers the few roundings in forming a bound.
ROUND_UP = 1 + 8 * EPSILON

#: Adding this covers products that underflow.
UNDERFLOW = 2.0**-1000

#: Typed decimals are known only to their last bit: a sum under this share of its terms counts as 0.
TYPED = 2.0**-50


@inlined
def allowance(outcomes: int) -> float:
    """The relative error of a backup over this many outcomes."""
    return (2 * outcomes + 8) * EPSILON
