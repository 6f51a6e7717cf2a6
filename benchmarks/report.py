"""Reports of a million states: their size, the time to write them, and how a browser shows them.

    python -m benchmarks.report

It needs Chromium and `pip install playwright`. The browser is offline throughout.
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import mdpkit as mk
from benchmarks.harness import duration, publish, table

MILLION = 1_000_000
#: A phone's width and a desktop's, in CSS pixels.
WIDTHS = 360, 1280


def grid():
    cells = np.full((1000, 1000), ".")
    cells[0, 0], cells[60, 80] = "S", "G"
    return mk.GridWorld(["".join(row) for row in cells], slip=0.1, step_reward=-1, discount=0.9)


def noise():
    """Nothing about it can be put briefly, and each label tries to break out of the page."""
    rng, hostile = np.random.default_rng(0), '"></script><img src=x onerror=window.hijacked=1>'
    states = [f"{hostile}{k:x}ż{'€' * 30}" for k in rng.permutation(MILLION).tolist()]
    pairs = np.arange(MILLION)[:, None, None], np.arange(3)[:, None]
    outcomes = rng.integers(MILLION, size=(MILLION, 3, 2)), 0.5, rng.random((MILLION, 3, 1))
    actions = [hostile + x for x in "abc"]
    return mk.MDP.from_outcomes(states, actions, (*pairs, *outcomes), discount=0.8)


def shop():
    return mk.FactoredMDP(
        states={"stock": range(100), "due": range(100), "sent": range(100)},
        actions={"order": range(0, 100, 10)},
        shocks={"demand": {10: 0.2, 23: 0.5, 47: 0.3}},
        derived={"left": lambda stock, demand: np.maximum(stock - demand, 0)},
        reward=lambda left, stock, demand: left + 9 * np.maximum(demand - stock, 0),
        transitions={
            "stock": lambda left, due: np.minimum(left + due, 99),
            "due": lambda sent: sent,
            "sent": lambda order: order,
        },
        minimize=True,
        discount=0.9,
    )


MODELS = {
    "forest": lambda: mk.problems.forest(MILLION),
    "grid": grid,
    "racetrack": lambda: mk.problems.racetrack(scale=6),
    "factored inventory": shop,
    "noise, with hostile labels": noise,
}


def faults(browser, path: Path, width: int) -> list[str]:
    """Open a page, search it and print it; return what went wrong."""
    context = browser.new_context(viewport={"width": width, "height": 800}, offline=True)
    page, found = context.new_page(), []
    page.on("request", lambda x: found.extend([x.url] * (x.url != path.as_uri())))
    page.on("console", lambda message: found.append(message.text))
    page.on("pageerror", lambda error: found.append(str(error)))
    page.goto(path.as_uri())
    is_wide = page.evaluate("document.documentElement.scrollWidth") > width
    page.fill("#search", last := page.evaluate("rows.at(-1)[0]"))
    checks = {
        "scrolls sideways": is_wide,
        "broken picture": page.evaluate("[...document.images].some(x => !x.naturalWidth)"),
        "a label ran": page.evaluate("'hijacked' in window"),
        "search fails": last not in page.locator("#states td").all_text_contents(),
        "does not print": not page.pdf(format="A4").startswith(b"%PDF"),
    }
    context.close()
    return found + [f"{name} at {width}" for name, is_wrong in checks.items() if is_wrong]


def main() -> None:
    from playwright.sync_api import sync_playwright

    rows = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "report.html")
        mk.report(mk.solve(mk.problems.blackjack()), path)
        for name, build in MODELS.items():
            solution, start = mk.solve(build()), time.process_time()
            mk.report(solution, path, title=name)
            seconds, size = time.process_time() - start, f"{path.stat().st_size / 1e6:.1f} MB"
            wrong = "; ".join(x for width in WIDTHS for x in faults(browser, path, width)) or "none"
            rows.append([name, f"{len(solution.values):,}", size, duration(seconds), wrong])
    header = "Model", "States", "Page", "CPU time to write", "Faults in Chromium"
    method = (
        "One run each. Each page was opened offline at widths of 360 and 1,280 pixels, searched, "
        "and printed to PDF."
    )
    publish("report", table(header, rows), method, packages=["matplotlib"])


if __name__ == "__main__":
    main()
