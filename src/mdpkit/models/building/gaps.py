"""Which gaps between a sum of probabilities and 1 are rounding, and which a forgotten outcome.

A forgotten outcome always leaves a sum short, so a sum over 1 needs only to be within what rounding
could cause. A short one also needs a sign that its numbers were rounded at all: in the row itself,
as in 0.333 three times but not in 0.9, 0.05 and 0.049, or else in the rest of the table.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Flags, Floats, Ints, Rows, gather
from mdpkit.runtime.threads import parallel_map

#: Float64 arithmetic explains a gap up to the first, and nothing explains one from the second on.
NOISE, WIDEST = 1e-12, 0.005
#: Other programs' files often have ten digits, give or take one.
NOISE_IN_FILES = 1e-10

#: The decimals of a number that is not a short decimal.
_ENDLESS = 30
#: The columns of `_measure`: how far a sum could move if only the entries that use the row's last
#: digit were rounded, or also those that stop one short of it, or all; and that digit's place.
_FULL, _NEARLY, _ALL, _PLACE = range(4)
#: At most this many rows are read as evidence about a table.
_SAMPLE = 5_000


@inlined
def _decimals(p: float, tens: Floats) -> int:
    """How many decimals spell a number, if it has at most 13 significant digits."""
    for places in range(_ENDLESS):
        scaled = p * tens[places]
        if scaled < 1e13 and abs(scaled - np.rint(scaled)) <= 5e-16 * scaled:
            return places
    return _ENDLESS


@inlined
def _leading_zeros(p: float, tens: Floats) -> int:
    """The zeros between the decimal point and the first digit; −1 from 1 on."""
    places = 0
    while places < _ENDLESS and p * tens[places] < 1 - 4e-16:
        places += 1
    return places - 1


@kernel
def _measure(rows: Rows, pairs: Ints, tens: Floats, found: Floats, single: Flags) -> None:
    """Fill in each pair's allowances, and whether it is in float32 or looks printed from it."""
    for index in range(len(pairs)):
        start, stop = rows.first_outcome[pairs[index]], rows.first_outcome[pairs[index] + 1]
        most_decimals = most_digits = long = 0
        for k in range(start, stop):
            decimals = _decimals(rows.probabilities[k], tens)
            digits = decimals - _leading_zeros(rows.probabilities[k], tens)
            most_decimals, most_digits = max(most_decimals, decimals), max(most_digits, digits)
            long += 7 <= digits <= 9 and decimals < _ENDLESS
        single[index], found[index, _PLACE] = long >= 2, most_decimals
        for k in range(start, stop):
            shown = most_decimals
            # Programs often print a fixed number of significant digits, rather than of decimals.
            if most_digits >= 4:
                shown = min(shown, most_digits + _leading_zeros(rows.probabilities[k], tens))
            unused = shown - _decimals(rows.probabilities[k], tens)
            for column in range(min(unused, _ALL), _ALL + 1):
                found[index, column] += 0.5 / tens[shown]
            found[index, _PLACE] = min(found[index, _PLACE], shown)


@kernel
def _in_float32(rows: Rows, pairs: Ints, exact: Flags) -> None:
    for index in range(len(pairs)):
        for k in range(rows.first_outcome[pairs[index]], rows.first_outcome[pairs[index] + 1]):
            exact[index] &= np.float32(rows.probabilities[k]) == rows.probabilities[k]


def _measured(rows: Rows, pairs: Ints) -> tuple[Floats, Flags]:
    found, single = np.zeros((len(pairs), 4)), np.empty(len(pairs), bool)
    tens = np.array([float(10**k) for k in range(_ENDLESS + 1)])
    parts = [slice(k, k + 50_000) for k in range(0, len(pairs), 50_000)]
    parallel_map(lambda k: _measure(rows, pairs[k], tens, found[k], single[k]), parts)
    return found, single


def _distinct_fractions(rows: Rows, pairs: Ints) -> Floats:
    sample = pairs[:: len(pairs) // _SAMPLE + 1]
    values = np.unique(rows.probabilities[gather(rows.first_outcome, sample)[1]])
    return values[(values > 0) & (values < 1)]


def _mostly_use(values: Floats, place: int) -> bool:
    """Whether most of a table's numbers, and not just two or three, reach a decimal place."""
    using = np.count_nonzero(np.abs(values - values.round(place - 1)) > 10.0**-place / 2)
    return bool(using >= 4 and 2 * using > len(values))


def explained(rows: Rows, pairs: Ints, excess: Floats, slack: float) -> Flags:
    """Return, for pairs whose sums are ``1 + excess``, whether rounding is the cause.

    A format's own tolerance is `slack`. Within it, digits may also have been cut off.
    """
    gaps, counts = np.abs(excess), np.diff(rows.first_outcome)[pairs]
    within_float32 = gaps <= (2 + 2 * np.sqrt(counts)) * 2.0**-23
    tolerated = within_float32 | (gaps <= slack)
    noise = NOISE_IN_FILES if slack else NOISE
    settled = (gaps <= noise + counts * 2.0**-52) | (tolerated & (excess > 0))
    if (exact := within_float32 & ~settled).any():
        _in_float32(rows, pairs, exact)
        settled |= exact
    near = np.flatnonzero(~settled & (gaps < WIDEST))
    if not near.size:
        return settled
    found, single = _measured(rows, pairs[near])
    needed = gaps[near] / np.where(gaps[near] <= slack, 2, 1) * (1 + 1e-3)
    fits = needed[:, None] < found[:, :_PLACE]
    settled[near] = np.where(excess[near] > 0, fits[:, _ALL], fits[:, _FULL])
    settled[near] |= single & within_float32[near]

    # In a table that is printed to some digit throughout, a last digit may be 0 by chance.
    if (doubtful := ~settled[near] & fits[:, _NEARLY]).any():
        values = _distinct_fractions(rows, np.arange(len(rows.first_outcome) - 1))
        for place in np.unique(found[doubtful, _PLACE]):
            if _mostly_use(values, int(place)):
                settled[near[doubtful & (found[:, _PLACE] == place)]] = True
    # Where several different rows are as far off by rounding, so may any be, even through
    # an entry that was rounded to 0.
    possible = needed < found[:, _ALL] * (1 + 1 / counts[near])
    doubtful = near[~settled[near] & (possible | tolerated[near])]
    decades, witnesses = np.floor(np.log10(gaps[doubtful]) - 0.5), settled.copy()
    for decade in np.unique(decades):
        if len(_distinct_fractions(rows, pairs[witnesses & (gaps >= 10**decade)])) >= 6:
            settled[doubtful[decades == decade]] = True
    return settled
