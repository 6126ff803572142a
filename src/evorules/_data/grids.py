"""A grid of cells as numbers, and as a list of the different ones."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.cells import EITHER_MARK, MISSING_NUMBER, Cell, parse_number

# (rows, columns) of `Cell`s, or of plain numbers.
Grid = NDArray[Any]

_GAPS: dict[Cell, Cell] = dict.fromkeys([*MISSING_NUMBER, None], math.nan)


@dataclass(frozen=True)
class Texts:
    """Cells as their places in a list of `distinct` ones, so that each is interpreted once."""

    distinct: list[Cell]
    which: Ints

    def __getitem__(self, index: Any) -> "Texts":
        return Texts(self.distinct, self.which[index])

    def used(self) -> list[int]:
        """The places that occur."""
        return np.bincount(self.which.ravel()).nonzero()[0].tolist()

    def cells(self) -> Grid:
        return np.fromiter(self.distinct, object, len(self.distinct))[self.which]


def as_texts(cells: list[Cell], shape: tuple[int, ...]) -> Texts:
    index: dict[Cell, int] = defaultdict(count().__next__)
    which = np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))
    return Texts(list(index), which.reshape(shape))


def as_numbers(grid: Grid, decimal: str | None) -> tuple[Floats, Bools]:
    """The cells' numbers, and where a cell is neither a number nor missing."""
    if grid.dtype != object:
        return grid, np.zeros(grid.shape, bool)
    cells = grid.ravel().tolist()
    if (numbers := _plain_numbers(cells, decimal)) is not None:
        return numbers.reshape(grid.shape), np.zeros(grid.shape, bool)
    return parse_texts(as_texts(cells, grid.shape), decimal)


def parse_texts(texts: Texts, decimal: str | None) -> tuple[Floats, Bools]:
    """`as_numbers` for any spelling, at the price of a Python call for each different cell."""
    parsed = [_number(cell, decimal) for cell in texts.distinct]
    is_stray = np.array([number is None for number in parsed], bool)
    return np.array(parsed, np.float64)[texts.which], is_stray[texts.which]


def _plain_numbers(cells: list[Cell], decimal: str | None) -> Floats | None:
    """The numbers, if float() reads every cell as `_number` would."""
    cells = list(map(_GAPS.get, cells, cells))
    text = "".join(filter(str.__instancecheck__, cells))  # type: ignore[arg-type]
    if "_" in text or not text.isascii() or (decimal in (",", EITHER_MARK) and "." in text):
        return None
    if decimal == ",":
        cells = [cell.replace(",", ".") if isinstance(cell, str) else cell for cell in cells]
    try:
        return np.array(cells, dtype=object).astype(np.float64)
    except ValueError:
        return None


def _number(cell: Cell, decimal: str | None) -> float | None:
    if not isinstance(cell, str):
        return math.nan if cell is None else cell
    return math.nan if (text := cell.strip()) in MISSING_NUMBER else parse_number(text, decimal)
