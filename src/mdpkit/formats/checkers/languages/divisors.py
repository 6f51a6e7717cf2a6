"""Finding a division by a constant 0 in a PRISM model, at which Storm would end the process."""

import re
from contextlib import suppress
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.expressions import OPERAND, Words, value_of


def check_divisors(printed: str, definitions: str, file: str) -> None:
    """Raise for such a division, given the model as Storm prints it, and ``N=2,p=0.5``."""
    values: dict[str, Any] = {}

    def value(text: str, binding: int) -> Any:
        with suppress(KeyError, ModelError, RecursionError):
            return value_of(Words(text).expression(binding), values.__getitem__, str)
        return float("nan")

    given = re.findall("([^,=]+)=([^,]+)", definitions)
    for name, text in given + re.findall(r"(?m)^const \w+ (\w+) = (.*);", printed):
        values[name] = value(text, 0)
    for line in printed.splitlines():
        # Storm leaves alone a division that a condition rules out.
        signs = " % " if " ? " in line else " [/%] "
        if any(value(x, OPERAND) == 0 for x in re.findall(f"{signs}(?=(.{{1,80}}))", line)):
            raise ModelError(
                f"{file}: with these constants, this divides by 0: {line.strip()[:200]}"
            )
