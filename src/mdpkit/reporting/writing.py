"""Checking what a report is asked for, and writing its page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.runtime.files import PathLike, atomic_write, check_writable


def check_path(path: PathLike) -> None:
    """Raise unless a report can be written there."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ModelError(
            f"Cannot write {path}: a report is a web page, so name an .html file. A browser can "
            "print it as a PDF."
        )
    check_writable(path)


def _findings(result: Any) -> Any:
    from mdpkit import planning
    from mdpkit.planning.questions.over_horizon import HorizonAnswer
    from mdpkit.reporting.findings import Findings

    doubts = planning.OneWaySensitivity | planning.ProbabilisticSensitivity
    asked = result.base if isinstance(result, doubts) else result
    own = asked.evaluation if isinstance(asked, planning.LimitedSolution) else asked
    found = Findings(asked, own, None if asked is result else result)
    is_known = isinstance(found.sample, planning.Evaluation | planning.HorizonEvaluation)
    if not is_known or isinstance(found.sample, planning.Steps | planning.Loss | HorizonAnswer):
        raise ModelError(
            "A report is of a policy's values in a known model, which solve, evaluate and their "
            f"kin return, and not of this {type(result).__name__}. Solve a model first; for a "
            "learned policy, use evaluate(model, run); plot.save draws any other result."
        )
    return found


def _page(found: Any, title: str) -> str:
    from mdpkit import __version__
    from mdpkit.reporting import details, doubts
    from mdpkit.reporting.markup import Html, tag
    from mdpkit.reporting.state_table import state_table
    from mdpkit.reporting.summary import summary

    style, script = (
        Html(files(__package__).joinpath(name).read_text("utf-8"))
        for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # The browser is told to fetch nothing, and to run no script but this one.
    allowed = "img-src data:", "style-src 'unsafe-inline'", f"script-src 'sha256-{digest}'"
    policy = "; ".join(["default-src 'none'", *allowed])
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    sections = (
        summary,
        doubts.sensitivity,
        details.margins,
        details.time_spent,
        details.values,
        details.reading,
        state_table,
    )
    main = tag("main", tag("h1", title), [section(found) for section in sections])
    footer = tag("footer", f"{found.asked.headline()}. Made with mdpkit {__version__}.")
    body = tag("body", main, footer, tag("script", script))
    return f"<!doctype html>\n{tag('html', tag('head', head), body, lang='en')}\n"


def report(result: Any, path: PathLike, *, title: str | None = None) -> None:
    """Write a result as one web page, which works offline, on a phone and in print.

    The first screen says what the policy is worth and what to do, with any measures and prices.
    Then come what the second-best action loses, where the process spends its time, the values with
    their bound, what was read, and a table that can be searched. The page stays under 5 MB: of a
    larger model it lists at most 20,000 states.

    Parameters
    ----------
    result : solution, plan, evaluation or sensitivity
        Of what `sensitivity` returns, the report has the base solution and the analysis.
    path : str or path
        Ends in .html.
    title : str, optional

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.report(mk.solve(mk.problems.blackjack()), "blackjack.html")  # doctest: +SKIP
    """
    check_path(path)
    page = _page(_findings(result), "Decision report" if title is None else str(title))
    with atomic_write(path) as file:
        file.write(page.encode())
