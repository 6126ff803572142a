"""Rows in the forms that the Boolean engine takes: columns of numbers, and rows of bits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Words, aligned_empty
from evorules._common.bounds import LARGEST
from evorules._data.table import Table
from evorules._rules.kernels.bits import LINE, WORD, pack_rows
from evorules._rules.kernels.fitness import Accuracy


@dataclass(frozen=True)
class Sample:
    """Rows, which of them are of class 1, and the weights of that class and of the rest."""

    table: Table
    is_positive: Bools
    class_weights: tuple[float, float] = (1.0, 1.0)

    def reduced(self, random: np.random.Generator, percent: float) -> Self:
        """So many percent of the rows, drawn with replacement."""
        rows = random.integers(len(self.table), size=max(round(len(self.table) * percent / 100), 1))
        return replace(self, table=self.table.take(rows), is_positive=self.is_positive[rows])

    def select(self, columns: Ints) -> Self:
        return replace(self, table=self.table.select(columns))

    @cached_property
    def columns(self) -> Floats:
        return padded_columns(self.table.values, LINE * WORD)

    @cached_property
    def ranges(self) -> Floats:
        """(2, columns): each one's least and greatest finite value, or NaN."""
        finite = np.where(np.isfinite(self.columns), self.columns, np.nan)
        extremes = [extreme.reduce(finite, axis=1) for extreme in (np.fmin, np.fmax)]
        return np.clip(extremes, -LARGEST, LARGEST)

    @cached_property
    def planes(self) -> Words:
        return pack_rows(np.array([self.is_positive, ~self.is_positive]))

    @cached_property
    def accuracy(self) -> Accuracy:
        positive, negative = self.class_weights
        n_positive = int(np.count_nonzero(self.is_positive))
        n_negative = len(self.is_positive) - n_positive
        total = n_positive * positive + n_negative * negative or 1.0
        return Accuracy(n_negative * negative / total, positive / total, negative / total)


def padded_columns(rows: Floats, multiple: int = WORD) -> Floats:
    """(rows, columns) as (columns, rows), with missing values up to a multiple of rows."""
    columns = aligned_empty((rows.shape[1], -(-len(rows) // multiple) * multiple), np.float64)
    columns[:, : len(rows)], columns[:, len(rows) :] = rows.T, np.nan
    return columns
