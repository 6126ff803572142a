"""Tables of text, and the figures in their cells."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from evorules._common.arrays import Floats
from evorules._model.notation import printable
from evorules._model.wrapping import pad

Format = Callable[[float], str]

_FIGURE = re.compile(r"(.*: )?[<+-]?\d[\d.,e%±+ -]*(of \d+|to [+-]?[\d.%]+)?")


@dataclass(frozen=True)
class Grid:
    """A table for a terminal or a page. `notes` are sentences that go under it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def figure_columns(self) -> list[bool]:
        """Whether each column holds mostly figures, which are set to the right."""
        columns = ([row[n] for row in self.rows if row[n]] for n in range(len(self.header)))
        return [2 * sum(map(bool, map(_FIGURE.fullmatch, each))) >= len(each) for each in columns]

    def __str__(self) -> str:
        columns = map(_aligned, zip(self.header, *self.rows, strict=True), self.figure_columns())
        lines = ["  " + "  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        return "\n".join([self.title, *lines, *(f"  {note}" for note in self.notes)])


def _aligned(column: Sequence[str], holds_figures: bool) -> list[str]:
    cells = [printable(cell) for cell in column]
    width = max(map(cell_len, cells))
    return [pad(cell, width, right=holds_figures) for cell in cells]


def paragraphs(parts: Iterable[Grid | str]) -> str:
    return "\n\n".join(map(str, parts))


def percent(score: float, decimals: int = 1) -> str:
    return "" if math.isnan(score) else f"{100 * score:.{decimals}f}"


def significant(number: float) -> str:
    """At least three significant digits, without an exponent."""
    return f"{number:,.{max(0, 2 - math.floor(math.log10(abs(number) or 1)))}f}"


def amount(rows: float) -> str:
    """A number of rows, or the sum of their weights."""
    return f"{rows:,.0f}" if rows % 1 == 0 else significant(rows)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def deviation(scores: Floats) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else math.nan


def spread(scores: Floats, show: Format = percent) -> str:
    """The mean and, of several scores, the standard deviation."""
    return show(scores.mean()) + (f" ± {show(deviation(scores))}" if len(scores) > 1 else "")
