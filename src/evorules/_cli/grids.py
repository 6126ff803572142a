"""Tables of results on the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evorules._evaluation.results import Grid


def print_grids(grids: Iterable["Grid"]) -> None:
    print("\n\n".join(map(grid_text, grids)))


def grid_text(grid: "Grid") -> str:
    columns = map(_aligned, zip(grid.header, *grid.rows, strict=True), grid.figure_columns())
    lines = ["  " + "  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n".join([grid.title, *lines, *(f"  {note}" for note in grid.notes)])


def _aligned(column: Sequence[str], holds_figures: bool) -> list[str]:
    """Figures to the right and words to the left, all as wide as the widest."""
    from rich.cells import cell_len

    from evorules._model.notation import printable
    from evorules._model.wrapping import pad

    cells = [printable(cell) for cell in column]
    width = max(map(cell_len, cells))
    return [pad(cell, width, right=holds_figures) for cell in cells]
