"""Cells as every source gives them, before anything has been decided about their meaning."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.errors import InputError
from evorules._data.cells import (
    MISSING,
    MISSING_NUMBER,
    Cell,
    category_text,
    cell_text,
    parse_number,
)
from evorules._data.sparse import SparseValues

# A "date" is its days since 1970, and a "duration" its days.
Kind = Literal["number", "date", "duration", "category", "unused"]

_CELLS_IN_CACHE, _MOST_CELLS_IN_BATCH, _FEWEST_ROWS = 140_000, 4_000_000, 1024


@dataclass(frozen=True, eq=False)
class Header:
    """A batch's columns, with whatever its source says of them."""

    names: tuple[str, ...]
    # The file's name, or None for data from Python, which has no options to advise.
    file: str | None = None
    # What a record's place is called, and how many records the source says that it has.
    unit: str = "row"
    n_rows: int | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    # The declared categories that have no list of values, and so may be only names.
    free_text: Collection[str] = ()
    target: str | None = None
    # The columns that only name the rows, and what to call those whose kind is "unused".
    index: Collection[str] = ()
    unused_as: str = "lists"
    # The names as they were written, before blank and repeated ones were replaced.
    written: Sequence[str] = ()
    is_unnamed: bool = False
    # Where each batch has only the columns that its records mention, the value of the others.
    absent: float | None = None
    # A typed source means what it says: "NA" is text. Where `quotes_codes`, "12" is text too;
    # that is None for JSON or Python data with nothing but text, perhaps an unconverted CSV file's.
    is_typed: bool = False
    quotes_codes: bool | None = False
    decimal: str | None = None
    na_values: Collection[str] | None = None
    na_gaps: Collection[str] = ()

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def number_gaps(self) -> frozenset[str]:
        return MISSING_NUMBER.union(self.na_values or ())

    @cached_property
    def gap_numbers(self) -> Floats:
        return np.array([parse_number(t, self.decimal) for t in self.na_values or ()], np.float64)

    def gaps(self, name: str, na_is_text: bool = False) -> frozenset[str]:
        """The texts that are missing values in a column of categories or labels."""
        if self.na_values is not None or self.is_typed or self.kinds.get(name) == "category":
            return frozenset(["", *(self.na_values or ())])
        return MISSING - {"NA"} if na_is_text else MISSING

    def error(self, cause: str, line: int | None = None) -> InputError:
        place = "" if line is None else f", {self.unit} {line}"
        return InputError(f"{self.file or 'X'}{place}: {cause}")


@dataclass(frozen=True)
class Cells:
    """A column as places in a list of `distinct` cells, so that each is interpreted once."""

    distinct: list[Cell]
    which: Ints

    def __getitem__(self, row: int) -> Cell:
        return self.distinct[self.which[row]]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells as categories."""
        return list(map(category_text, self.distinct))

    def each(self, function: Callable[[Any], Any], dtype: type) -> NDArray[Any]:
        """The function's result for each row."""
        return np.array(list(map(function, self.distinct)), dtype)[self.which]

    def counts(self, rows: Bools) -> Iterator[tuple[Cell, int]]:
        counts = np.bincount(self.which[rows])
        return ((self.distinct[place], int(counts[place])) for place in np.flatnonzero(counts))

    def numbers(self, header: Header) -> tuple[Floats, Bools]:
        """The plain numbers, and where a cell is neither that nor missing."""
        found = [_plain_number(cell, header) for cell in self.distinct]
        is_text = np.array([number is None for number in found], bool)
        return np.array(found, np.float64)[self.which], is_text[self.which]


def as_cells(cells: Sequence[Cell]) -> Cells:
    index: dict[Cell, int] = defaultdict(count().__next__)
    which = np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))
    return Cells(list(index), which)


def _plain_number(cell: Cell, header: Header) -> float | None:
    if isinstance(cell, str):
        if cell.strip() in header.number_gaps:
            return math.nan
        return parse_number(cell, header.decimal) if header.quotes_codes is False else None
    if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 1e308):
        return cell
    return math.nan if cell is None else None


class Grid(Protocol):
    """Rows and columns of cells. A wide table's numbers must be read many columns at a time."""

    def numbers(self, columns: Ints, header: Header) -> tuple[Floats, Bools]: ...

    def cells(self, column: int) -> Cells: ...

    def row(self, row: int, columns: Ints) -> list[Cell]: ...


class Objects:
    """A grid of Python's own values."""

    def __init__(self, rows: Sequence[Sequence[Cell]], width: int) -> None:
        self._cells = np.array(rows, dtype=object).reshape(len(rows), width)

    def numbers(self, columns: Ints, header: Header) -> tuple[Floats, Bools]:
        cells = self._cells.take(columns, axis=1)
        values, is_text = as_cells(cells.ravel().tolist()).numbers(header)
        return values.reshape(cells.shape), is_text.reshape(cells.shape)

    def cells(self, column: int) -> Cells:
        return as_cells(self._cells[:, column].tolist())

    def row(self, row: int, columns: Ints) -> list[Cell]:
        return self._cells[row, columns].tolist()


class Numbers:
    """A grid of numbers. `take` fetches columns, so those that nobody wants cost nothing."""

    def __init__(self, take: Callable[[Ints], NDArray[Any]]) -> None:
        self._take = take

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> "Numbers":
        def take(columns: Ints) -> NDArray[Any]:
            if len(columns) == matrix.shape[1] and (columns == np.arange(len(columns))).all():
                return matrix
            # `take` is quicker along rows, but would first copy an array in any other order.
            return matrix.take(columns, axis=1) if matrix.flags.c_contiguous else matrix[:, columns]

        return cls(take)

    def numbers(self, columns: Ints, header: Header) -> tuple[Floats, Bools]:
        values = np.asarray(self._take(columns), np.float64)
        return values, np.zeros(values.shape, bool)

    def cells(self, column: int) -> Cells:
        found, which = np.unique(self._take(np.array([column]))[:, 0], return_inverse=True)
        return Cells([None if number != number else number for number in found.tolist()], which)

    def row(self, row: int, columns: Ints) -> list[Cell]:
        return self._take(columns)[row].tolist()


class Sparse(Numbers):
    """A grid in a SciPy matrix, which a large table is made of without its zeros."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.tocsr()
        super().__init__(lambda columns: np.asarray(SparseValues(self.matrix)[:, columns]))


@dataclass(eq=False)
class Batch:
    """Consecutive records. Their cells are in the `grid`, but for the columns that are `apart`.

    `faults` has the cause for each malformed record, whose cells are None. `records` are as they
    were written, if they were text. Rows are `skipped` if they are empty or repeat the header, and
    `n_blank` lines were left out among them. The last record `is_open` if it has no line end.
    """

    header: Header
    lines: Ints
    grid: Grid
    apart: Mapping[int, Cells | Callable[[], Cells]] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)
    records: Sequence[str] = ()
    weights: Floats | None = None
    skipped: Sequence[int] = ()
    n_blank: int = 0
    is_open: bool = False

    def __post_init__(self) -> None:
        self._cells: dict[int, Cells] = {}

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def counts(self) -> Bools:
        """The rows that are neither skipped nor malformed."""
        counts = np.ones(len(self), bool)
        counts[[*self.skipped, *self.faults]] = False
        return counts

    def cells(self, column: int) -> Cells:
        """The cells of a column, where -1 is one that this batch lacks."""
        if column < 0:
            return Cells([0 if self.header.absent == 0 else None], np.zeros(len(self), np.int64))
        if column not in self._cells:
            found = self.apart.get(column) or self.grid.cells(column)
            self._cells[column] = found() if callable(found) else found
        return self._cells[column]

    def numbers(self, columns: Ints) -> tuple[Floats, Bools]:
        """Like `Cells.numbers`. Unless there is text, the values may be the user's own array."""
        is_apart = np.zeros(len(columns), bool)
        if self.apart:
            is_apart[:] = [column in self.apart for column in columns.tolist()]
        in_grid = ~is_apart & (columns >= 0)
        if in_grid.all() and len(columns):
            values, is_text = self.grid.numbers(columns, self.header)
        else:
            absent = 0.0 if self.header.absent == 0 else np.nan
            values = np.full((len(self), len(columns)), absent, order="F")
            is_text = np.zeros(values.shape, bool, order="F")
            if in_grid.any():
                found = self.grid.numbers(columns[in_grid], self.header)
                values[:, in_grid], is_text[:, in_grid] = found
            for at in np.flatnonzero(is_apart):
                values[:, at], is_text[:, at] = self.cells(columns[at]).numbers(self.header)
        if self.header.na_values:
            values = np.where(np.isin(values, self.header.gap_numbers), np.nan, values)
        return values, is_text

    def row(self, row: int) -> list[Cell]:
        cells = np.empty(len(self.header.names), object)
        if len(in_grid := np.delete(np.arange(len(cells)), list(self.apart))):
            cells[in_grid] = self.grid.row(row, in_grid)
        for column in self.apart:
            cells[column] = self.cells(column)[row]
        return cells.tolist()

    def text(self, row: int) -> str:
        """The record as it was written."""
        return self.records[row] if self.records else ",".join(map(cell_text, self.row(row)))

    def error(self, row: int, cause: str) -> InputError:
        return self.header.error(cause, int(self.lines[row]))

    def refuse_first(self, faults: Mapping[int, str]) -> None:
        """Stop at the first of these rows, if there is any."""
        if faults:
            raise self.error(min(faults), faults[min(faults)])


def rows_per_batch(n_columns: int) -> int:
    """Few enough to stay in cache, yet enough to repay the work done for each column."""
    width = max(1, n_columns)
    return max(1, _CELLS_IN_CACHE // width, min(_FEWEST_ROWS, _MOST_CELLS_IN_BATCH // width))


def row_spans(n_rows: int, n_columns: int) -> Iterator[slice]:
    step = rows_per_batch(n_columns)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))
