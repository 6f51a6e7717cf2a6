"""What the benchmarks share: timing, and printing and storing their tables."""

import math
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def median_time(work: Callable[[], Any], seconds: float = 1.0, most: int = 200) -> float:
    """Return the median of as many runs as fit in about `seconds`, and at least one."""
    times: list[float] = []
    while len(times) < most and sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed(work: Callable[[], Any], runs: int, seconds: float = math.inf) -> tuple[float, Any]:
    """Return the `median_time` of at most `runs` runs, and the last result."""
    kept: list[Any] = []

    def run() -> None:
        kept.clear()  # so that two large results are never held at once
        kept.append(work())

    return median_time(run, seconds, runs), kept[0]


def geometric_mean(ratios: Iterable[float]) -> float:
    logs = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logs) / len(logs))


def duration(seconds: float) -> str:
    """Return a time with three digits and a fitting unit."""
    if seconds >= 0.9995:
        return f"{seconds:.3g} s" if seconds < 999 else f"{seconds:.0f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a Markdown table with aligned columns."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def _machine(packages: Sequence[str]) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", *packages))
    processor = names[0] if names else platform.processor()
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}"


def publish(name: str, *parts: str, packages: Sequence[str] = ()) -> None:
    """Print tables and paragraphs, and store them as ``results/NAME.md`` with the machine."""
    text = "\n\n".join([*parts, f"Measured on {_machine(packages)}."]) + "\n"
    print(text)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
