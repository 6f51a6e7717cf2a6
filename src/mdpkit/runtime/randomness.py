"""Random numbers that depend on the seed alone, never on threads or workers."""

import math
from numbers import Integral

import numpy as np

from mdpkit.compiling import inlined
from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError


def seed_sequence(seed: int, stream: int) -> np.random.SeedSequence:
    """Return one of the independent streams that a seed stands for."""
    if not isinstance(seed, Integral) or seed < 0:
        raise ModelError(f"The seed must be a whole number of at least 0, not {seed!r}.")
    return np.random.SeedSequence(int(seed), spawn_key=(stream,))


def generator(seed: int, stream: int = 0) -> np.random.Generator:
    """Return a NumPy generator for one stream of a seed."""
    return np.random.Generator(np.random.PCG64(seed_sequence(seed, stream)))


class Random(Struct):
    """Doty-Humphrey's SFC64 generator, for compiled loops. Its bits equal NumPy's ``SFC64``."""

    a: np.uint64
    b: np.uint64
    c: np.uint64

    def __init__(self, seed: int, stream: int = 0) -> None:
        a, b, c, counter = np.random.SFC64(seed_sequence(seed, stream)).state["state"]["state"]
        super().__init__(a=a, b=b, c=c, counter=counter)

    def bits(self) -> np.uint64:
        """Return 64 random bits."""
        b, c = self.b, self.c
        result = self.a + b + self.counter
        self.counter += np.uint64(1)
        self.a = b ^ (b >> np.uint64(11))
        self.b = c + (c << np.uint64(3))
        self.c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result
        return result

    def uniform(self) -> float:
        """Return a number from [0, 1)."""
        return float(np.int64(self.bits() >> np.uint64(11))) * 2.0**-53

    def below(self, count: int) -> np.int64:
        """Return one of 0, …, count − 1, each with a chance within 2⁻³² of 1/count."""
        return np.int64(((self.bits() >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))

    def uniform_and_below(self, count: int) -> tuple[float, np.int64]:
        """Return `uniform`, to 32 bits, and `below`, from the two halves of one draw."""
        bits = self.bits()
        high = np.int64(bits >> np.uint64(32))
        return float(np.uint32(bits)) * 2.0**-32, (high * count) >> 32

    def normal(self) -> float:
        """Return a standard normal number (Box and Muller 1958)."""
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return radius * math.cos(2 * math.pi * self.uniform())


@inlined
def pick(chances: np.ndarray, start: int, stop: int, luck: float) -> int:
    """Return the place in which `luck` falls; the last possible one, if rounding leaves it out."""
    found = start
    for place in range(start, stop):
        if chances[place] > 0:
            found, luck = place, luck - chances[place]
            if luck < 0:
                break
    return found
