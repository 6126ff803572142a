"""A batch's cells as numbers and as text."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.cells import MISSING, MISSING_NUMBER, Cell, cell_text, parse_number, tidy
from evorules._data.formats.source import Batch, Grid, Header, Source

_GAPS: dict[Cell, Cell] = dict.fromkeys([*MISSING_NUMBER, None], math.nan)


def read_cells(batch: Batch, numeric: Ints, textual: Ints) -> tuple[Floats, Bools, Grid]:
    """The `numeric` columns' numbers, where they hold something else, and the `textual` cells."""
    grid, cells = batch.columns(numeric, textual)
    numbers, strays = _numbers(grid, batch.header.decimal)
    return numbers + 0.0, strays, cells  # the sum has one zero, however -0 was parsed


def text_of(cell: Cell, header: Header) -> str | None:
    """What a cell says, or None if it is missing."""
    if cell is None or cell != cell:
        return None
    if header.verbatim:
        return cell_text(cell)
    text = tidy(cell_text(cell))
    return None if text in MISSING else text


def distinct_texts(cells: Grid, header: Header) -> tuple[list[str | None], Ints]:
    """What the different cells say, in order of first appearance, and which each cell is."""
    index: dict[Cell, int] = defaultdict(count().__next__)
    which = np.fromiter(map(index.__getitem__, cells.ravel().tolist()), np.int64, cells.size)
    return [text_of(cell, header) for cell in index], which.reshape(cells.shape)


def refuse_faults(source: Source, batch: Batch, faults: Mapping[int, str]) -> None:
    if faults:
        raise source.error(faults[min(faults)], batch.place(min(faults)))


def _numbers(grid: Grid, decimal: str | None) -> tuple[Floats, Bools]:
    if grid.dtype != object:
        return grid, np.zeros(grid.shape, bool)
    cells = grid.ravel().tolist()
    if (numbers := _plain_numbers(cells, decimal)) is not None:
        return numbers.reshape(grid.shape), np.zeros(grid.shape, bool)
    parsed = {cell: _number(cell, decimal) for cell in set(cells)}
    found = np.array(list(map(parsed.__getitem__, cells)), dtype=object).reshape(grid.shape)
    return found.astype(np.float64), np.equal(found, np.array(None))


def _plain_numbers(cells: list[Cell], decimal: str | None) -> Floats | None:
    """The numbers, if float() reads every cell as `_number` would."""
    cells = list(map(_GAPS.get, cells, cells))
    text = "".join(filter(str.__instancecheck__, cells))  # type: ignore[arg-type]
    if "_" in text or (decimal == "," and "." in text):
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
