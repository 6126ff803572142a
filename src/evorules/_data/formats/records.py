"""A batch of text records, which are split one by one only if they cannot be read in bulk."""

from collections.abc import Callable, Sequence

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.cells import Cell
from evorules._data.formats.bulk import Cells, find_cells
from evorules._data.formats.lines import Lines
from evorules._data.formats.source import Batch, Header, MalformedError, grid_of
from evorules._data.grids import Grid, Texts

Split = Callable[[str], Sequence[Cell]]

_FEWEST_CELLS_IN_BULK = 200


class _BulkBatch(Batch):
    def __init__(self, header: Header, records: Lines, split: Split, cells: Cells) -> None:
        super().__init__(header, records.numbers, None, records=records.texts)
        self._split, self._cells = split, cells

    @property
    def grid(self) -> Grid:
        if self._grid is None:
            self._grid = grid_of(list(map(self._split, self.records)), len(self.header.names))
        return self._grid

    def row(self, row: int) -> list[Cell]:
        return list(self._split(self.records[row]))

    def numbers(self, columns: Ints) -> tuple[Floats, Bools]:
        return self._cells.numbers(columns, self.header.decimal)

    def texts(self, columns: Ints) -> Texts:
        return self._cells.texts(columns)


def bulk_cells(records: Lines, separator: str, width: int) -> Cells | None:
    """The records' cells, if they are regular and enough to repay the array operations."""
    is_enough = len(records) * width >= _FEWEST_CELLS_IN_BULK
    return find_cells(records.texts, separator, width) if is_enough else None


def batch_of(header: Header, records: Lines, split: Split, cells: Cells | None) -> Batch:
    """`cells`, if given, are what `split` would find, and it would refuse no record."""
    if cells is not None:
        return _BulkBatch(header, records, split, cells)
    rows: list[Sequence[Cell]] = []
    faults, width = {}, len(header.names)
    for record in records.texts:
        try:
            rows.append(split(record))
        except MalformedError as error:
            faults[len(rows)] = str(error)
            rows.append([None] * width)
    return Batch(header, records.numbers, grid_of(rows, width), faults, records.texts)
