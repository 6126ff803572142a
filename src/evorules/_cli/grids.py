"""Tables of results on the terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evorules._experiments.results import Grid

_FIGURE = re.compile(r"(.*: )?[<+-]?\d[\d.,e%±+ -]*(of \d+)?")


def print_grids(grids: Iterable["Grid"]) -> None:
    print("\n\n".join(map(grid_text, grids)))


def grid_text(grid: "Grid") -> str:
    columns = [_aligned(cells) for cells in zip(grid.header, *grid.rows, strict=True)]
    lines = ["  " + "  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n".join([grid.title, *lines, *(f"  {note}" for note in grid.notes)])


def printable(text: str) -> str:
    from evorules._models.notation import quoted

    return text if text.isprintable() else quoted(text)


def _aligned(column: Sequence[str]) -> list[str]:
    """Figures to the right and words to the left, all as wide as the widest."""
    from rich.cells import cell_len

    from evorules._models.wrapping import pad

    cells = [printable(cell) for cell in column]
    are_figures = [bool(_FIGURE.fullmatch(cell)) for cell in cells[1:] if cell]
    width = max(map(cell_len, cells))
    return [pad(cell, width, right=2 * sum(are_figures) >= len(are_figures)) for cell in cells]
