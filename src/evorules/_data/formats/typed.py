"""A batch whose numbers are numbers already, and so need no Python object each."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.cells import Cell
from evorules._data.formats.source import Batch, Header
from evorules._data.grids import Grid, Texts, as_numbers, as_texts


class TypedBatch(Batch):
    """`values` has all columns, but for those in `cells` it holds only their place."""

    def __init__(
        self,
        header: Header,
        lines: Ints,
        values: Floats,
        cells: Mapping[int, Grid],
        faults: Mapping[int, str] | None = None,
        records: Sequence[str] = (),
    ) -> None:
        super().__init__(header, lines, None, faults, records)
        self._values, self._cells = values, cells

    @property
    def grid(self) -> Grid:
        if self._grid is None:
            self._grid = self._objects(slice(None), np.arange(len(self.header.names)))
        return self._grid

    def row(self, row: int) -> list[Cell]:
        return self._objects(slice(row, row + 1), np.arange(len(self.header.names)))[0].tolist()

    def numbers(self, columns: Ints) -> tuple[Floats, Bools]:
        values = self._values.take(columns, axis=1)
        strays = np.zeros(values.shape, bool)
        for place, cells in self._cells_among(columns):
            values[:, place], strays[:, place] = as_numbers(cells, self.header.decimal)
        return values, strays

    def texts(self, columns: Ints) -> Texts:
        cells = self._objects(slice(None), columns)
        return as_texts(cells.ravel().tolist(), cells.shape)

    def _objects(self, rows: slice, columns: Ints) -> Grid:
        grid = self._values[rows].take(columns, axis=1).astype(object)
        for place, cells in self._cells_among(columns):
            grid[:, place] = cells[rows]
        return grid

    def _cells_among(self, columns: Ints) -> Iterator[tuple[int, Grid]]:
        for place in np.flatnonzero(np.isin(columns, list(self._cells))).tolist():
            yield place, self._cells[columns[place]]
