"""Timing and printing that every benchmark shares."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence


def median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time of `work`. Warm it up first if it compiles."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row as soon as it is measured."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for cells in rows:
        print(f"| {' | '.join(map(_format, cells))} |", flush=True)


def print_target(
    name: str, measured: float, *, low: float | None = None, high: float | None = None
) -> None:
    """Print a figure beside the bound that it should keep."""
    met = (low is None or measured >= low) and (high is None or measured <= high)
    bound = f"at least {_format(low)}" if high is None else f"at most {_format(high)}"
    print(f"- {'met' if met else 'MISSED'}: {name} is {_format(measured)} ({bound})", flush=True)


def _format(cell: object) -> str:
    if not isinstance(cell, float):
        return f"{cell:,}" if isinstance(cell, int) else str(cell)
    if abs(cell) >= 1000:
        return f"{cell:,.0f}"
    return f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:.3g}"
