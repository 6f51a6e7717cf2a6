"""What a report says of a sensitivity analysis."""

from typing import Any

import numpy as np

from mdpkit.planning import OneWaySensitivity
from mdpkit.plot import overviews
from mdpkit.reporting.findings import Findings
from mdpkit.reporting.markup import Html, card, picture, table, tag
from mdpkit.reporting.wording import amount

#: The most rows of its table, lines under that, and pictures.
_ROWS, _LINES, _PICTURES = 12, 40, 3


def _range(low: float, high: float) -> str:
    return f"{amount(low, 0, 4)} to {amount(high, 0, 4)}"


def doubt_cards(found: Findings) -> list[Html]:
    """Return the figures for the first screen."""
    doubts: Any = found.sensitivity
    if doubts is None:
        return []
    if isinstance(doubts, OneWaySensitivity):
        values = np.concatenate([values for _, values in doubts.curves.values()])
        later = [name for name, states in doubts.later_changes.items() if states]
        moving = ", ".join(dict.fromkeys([*(switch.input for switch in doubts.switches), *later]))
        first = "first " * (getattr(doubts.base, "horizon", 1) > 1 and not doubts.later_changes)
        advice = (
            f"the best actions change with {moving}" if moving else f"no best {first}action changes"
        )
        remark = f"{doubts._where}; {advice}"
        return [card("As one input at a time varies", _range(values.min(), values.max()), remark)]
    draws = f"{doubts._where}, over {len(doubts.draws):,} draws"
    error = amount(doubts.information_error, 0, 2)
    return [
        card(f"{100 * doubts.confidence:g}% interval", _range(*doubts.interval()), draws),
        card(
            "Worth of knowing more",
            amount(doubts.value_of_information, 0, 3),
            f"what the true model would gain on average (standard error {error})",
        ),
    ]


def sensitivity(found: Findings) -> Html | None:
    """How the answer depends on inputs that are not known exactly."""
    if (doubts := found.sensitivity) is None:
        return None
    columns, numeric, lines = doubts._cells(_ROWS)
    panels = [panel for row in overviews.sensitivity_rows(doubts) for panel in row][:_PICTURES]
    pictures = [picture(panel, "How the answer depends on the inputs") for panel in panels]
    remarks = [tag("p.inset" if x.startswith(" ") else "p", x) for x in lines[:_LINES]]
    more = tag("p.note", "… and more changes.") if len(lines) > _LINES else None
    content = tag("p", f"{doubts.headline()}."), table(columns, numeric), remarks, more
    return tag("section", tag("h2", "How sure this is"), content, tag("div.charts", pictures))
