"""Keeping text from becoming a formula when a spreadsheet opens a CSV file.

As OWASP advises, such text is written with an apostrophe in front. Reading takes it off again.
"""

import re
from typing import Any

_FORMULA = re.compile(r"'*(?:[=@]|[+-](?!\d*\.?\d*(?:e[+-]?\d+)?\Z))")


def escaped(text: str) -> str:
    """Return a cell that a spreadsheet shows as text.

    >>> escaped("=1+1"), escaped("-1")
    ("'=1+1", '-1')
    """
    return "'" + text if _FORMULA.match(text) else text


def unescaped(labels: list[Any]) -> list[Any]:
    """The `Tidy` that undoes `escaped`."""
    if "'" not in "".join(labels):
        return labels
    return [x[1:] if x.startswith("'") and _FORMULA.match(x) else x for x in labels]
