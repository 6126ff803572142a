"""The leaves of trees: scaled columns of numbers, and tests of categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.table import Table
from evorules._models.expressions import Clip, Comparison, Expression, Feature

_CATEGORIES_PER_COLUMN = 64
_CELLS_AT_ONCE = 1 << 17

# Inputs beyond this are as good as infinite to a float32 search.
_LARGEST_INPUT = 1e30
_USUAL_MAGNITUDE = 1e9


@dataclass(frozen=True, eq=False)
class Terminals:
    """Each is `(column - centre) / scale` held within ±`limit`, or a test for a category.

    `categories` has the code of the category tested for, or NaN.
    """

    table: Table
    columns: Ints
    categories: Floats
    centres: Floats
    scales: Floats
    limit: float = _LARGEST_INPUT

    @classmethod
    def of(cls, table: Table) -> Self:
        """Every column of numbers, unscaled, and the commonest categories of the others."""
        numeric = np.flatnonzero(~table.is_categorical)
        tests = [
            (column, code)
            for column in np.flatnonzero(table.is_categorical)
            for code in _commonest(table.values[:, column])
        ]
        columns = np.append(numeric, [column for column, _ in tests]).astype(np.int64)
        categories = np.append(np.full(len(numeric), np.nan), [code for _, code in tests])
        return cls(table, columns, categories, np.zeros(len(columns)), np.ones(len(columns)))

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, chosen: Ints | slice) -> Self:
        arrays = self.columns, self.categories, self.centres, self.scales
        return type(self)(self.table, *(array[chosen] for array in arrays), self.limit)

    @property
    def is_test(self) -> Bools:
        return ~np.isnan(self.categories)

    def pieces(self) -> Iterator[slice]:
        """The terminals a few at a time, so that work on a wide table stays in cache."""
        step = max(_CELLS_AT_ONCE // len(self.table), 1)
        return (slice(start, start + step) for start in range(0, len(self), step))

    def inputs(self) -> Floats:
        """(terminals, rows), bounded as a model bounds them, unscaled, and NaN where missing."""
        inputs = np.ascontiguousarray(self.table.values.T[self.columns])
        tests = np.flatnonzero(self.is_test)
        inputs[tests] = inputs[tests] == self.categories[tests, None]
        inputs[np.abs(inputs) < SMALLEST] = 0.0
        return inputs.clip(-LARGEST, LARGEST, out=inputs)

    def values(self) -> Floats32:
        """(terminals, rows): what `expression` gives on each row, as near as float32 can."""
        values = np.empty((len(self), len(self.table)), np.float32)
        for piece in self.pieces():
            scaled = self.take(piece).inputs()
            scaled -= self.centres[piece, None]
            scaled /= self.scales[piece, None]
            scaled[np.isnan(scaled)] = 0.0
            values[piece] = scaled.clip(-self.limit, self.limit, out=scaled)
        return values

    def within_float32(self) -> Self:
        """The terminals with a power of ten taken out of those too large or small to multiply."""
        scales = np.ones(len(self))
        for piece in self.pieces():
            sizes = np.abs(self.take(piece).inputs())
            peaks = np.max(sizes, axis=1, where=sizes < LARGEST, initial=0.0)
            extreme = (peaks > _USUAL_MAGNITUDE) | ((peaks > 0) & (peaks < 1 / _USUAL_MAGNITUDE))
            scales[piece][extreme] = [float(f"1e{np.log10(peak):.0f}") for peak in peaks[extreme]]
        return replace(self, scales=scales)

    def expression(self, terminal: int) -> Expression:
        name = self.table.names[self.columns[terminal]]
        if np.isnan(code := float(self.categories[terminal])):
            feature = Feature(name, float(self.centres[terminal]), float(self.scales[terminal]))
            return Clip(feature, self.limit) if self.limit < _LARGEST_INPUT else feature
        return Comparison(name, "=", self.table.categories[code])


def _commonest(column: Floats) -> Floats:
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:_CATEGORIES_PER_COLUMN]]
