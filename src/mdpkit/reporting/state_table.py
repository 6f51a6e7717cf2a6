"""The table of states, which the page's script searches and sorts."""

import json

import numpy as np

from mdpkit.models.rows import Ints
from mdpkit.reporting.findings import Findings
from mdpkit.reporting.markup import Html, plain, table, tag
from mdpkit.reporting.wording import amount, state_texts

#: The most rows and bytes that a page holds, and the rows that it shows at first.
MOST_ROWS, _MOST_BYTES, _FIRST = 20_000, 1_800_000, 50


def _chosen(found: Findings, most: int) -> Ints:
    """Return every state; or the start, the commonest, and others at random, in their order."""
    if (n := len(found.shares)) <= most:
        return np.arange(n)
    start = 0 if found.mdp.start is None else found.mdp.start == 1
    met = found.shares + start
    busiest = np.argpartition(-met, most // 2)[: most // 2]
    busiest = busiest[met[busiest] > 0]
    others = np.random.default_rng(0).choice(n, most, replace=False)
    return np.union1d(busiest, np.setdiff1d(others, busiest, True)[: most - len(busiest)])


def _columns(found: Findings, states: Ints) -> tuple[dict[str, list[str]], list[str]]:
    """Return the columns, and the headings of those that hold numbers."""
    numbers = {
        name: [*map(amount, values[states].tolist(), errors[states].tolist())]
        for name, (values, errors) in found.numbers.items()
    }
    choices = found.choice_columns(states)
    first = dict([next(iter(choices.items()))])
    columns = {"state": state_texts(found.mdp, states), **first, **numbers, **choices}
    return columns | found.time_column(states), [*numbers, "it loses", "time spent"]


def state_table(found: Findings) -> Html:
    """Return the section. Its first rows are markup, so that they show without the script."""
    most, n = MOST_ROWS, len(found.mdp.states)
    while True:
        columns, numeric = _columns(found, states := _chosen(found, most))
        rows = list(zip(*columns.values(), strict=True))
        # With no "<", nothing in the data can end the element that holds it.
        data = json.dumps(rows, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
        if (size := len(data.encode())) <= _MOST_BYTES:
            break
        most = int(0.9 * len(states) * _MOST_BYTES / size)
    remark = None
    if len(states) < n:
        kinds = "the commonest, and others" if found.whereabouts else "states"
        remark = tag(
            "p",
            f"To keep this page small, it holds {len(states):,} of the {n:,} states: {kinds} drawn "
            "at random. The option -o FILE, or mdpkit.save, writes them all.",
        )
    shown = {plain(name): column[:_FIRST] for name, column in columns.items()}
    box = tag(
        "input", type="search", id="search", placeholder="Search", aria_label="Search", hidden=""
    )
    return tag(
        "section",
        tag("h2", "Every state" if len(states) == n else "The states"),
        remark,
        box,
        table(shown, numeric, id="states"),
        tag(
            "p.note",
            f"Showing {min(len(states), _FIRST):,} of {len(states):,}.",
            id="count",
            aria_live="polite",
        ),
        tag("button", "Show more", id="more", type="button", hidden=""),
        tag("script", Html(data), type="application/json", id="rows"),
    )
