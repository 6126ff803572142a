"""The leaves of trees: robustly scaled columns of numbers, and tests of categories and gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.table import Table
from evorules._formulas.counts import Counts
from evorules._formulas.one_vs_rest import short, shortest_near
from evorules._learning.threads import map_on_threads
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Clip, Comparison, Expression, Feature, Missing

_CATEGORIES_PER_COLUMN = 64
_CELLS_AT_ONCE = 1 << 17

# In place of a category's code, which is never negative: the test is for a missing value.
_GAP = -1.0

# Inputs beyond this are as good as infinite to a float32 search.
_LARGEST_INPUT = 1e30
_USUAL_MAGNITUDE = 1e9

# A normal variable's standard deviation over its mean distance from the median.
_NORMAL_SPREAD = 1.25

# No value counts as farther from the median than this many times the outer tenths are.
_FARTHEST = 10.0

# An even sample of this many rows places a median well enough, and keeps the time linear.
_MOST_SORTED = 512
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True, eq=False)
class Terminals:
    """Each is `(column - centre) / scale` held within ±`limit`, or a test that is 1 or 0.

    `categories` has the code of the category tested for, `_GAP`, or NaN for a number. The
    columns that are `counts` are divided by each row's depth first.
    """

    table: Table
    columns: Ints
    categories: Floats
    centres: Floats
    scales: Floats
    limit: float = _LARGEST_INPUT
    counts: Counts | None = None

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

    def with_gap_tests(self, columns: Ints) -> Self:
        """These terminals, and `is missing` for each of `columns`."""
        return replace(
            self,
            columns=np.append(self.columns, columns),
            categories=np.append(self.categories, np.full(len(columns), _GAP)),
            centres=np.append(self.centres, np.zeros(len(columns))),
            scales=np.append(self.scales, np.ones(len(columns))),
        )

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, chosen: Ints | slice) -> Self:
        return replace(
            self,
            columns=self.columns[chosen],
            categories=self.categories[chosen],
            centres=self.centres[chosen],
            scales=self.scales[chosen],
        )

    @property
    def is_test(self) -> Bools:
        return ~np.isnan(self.categories)

    @property
    def gap_tests(self) -> Ints:
        return np.flatnonzero(self.categories == _GAP)

    def pieces(self) -> Iterator[slice]:
        return pieces(len(self), len(self.table))

    def inputs(self) -> Floats:
        """(terminals, rows), bounded as a model bounds them, unscaled, and NaN where missing."""
        inputs = np.ascontiguousarray(self.table.values.T[self.columns])
        tests = np.flatnonzero(self.is_test)
        cells, wanted = inputs[tests], self.categories[tests, None]
        inputs[tests] = np.where(wanted == _GAP, np.isnan(cells), cells == wanted)
        if self.counts:
            inputs[self.counts.is_count[self.columns] & ~self.is_test] /= self.counts.depths
        inputs[np.abs(inputs) < SMALLEST] = 0.0
        return inputs.clip(-LARGEST, LARGEST, out=inputs)

    def values(self) -> Floats32:
        """(terminals, rows): what `expression` gives on each row, as near as float32 can."""
        values = np.empty((len(self), len(self.table)), np.float32)
        for piece in self.pieces():
            with np.errstate(over="ignore"):
                values[piece] = self.take(piece)._unlimited()
            done = values[piece].clip(-self.limit, self.limit, out=values[piece])
            done[np.isnan(done)] = 0.0
        return values

    def within_float32(self) -> Self:
        """The terminals with a power of ten taken out of those too large or small to multiply."""
        values, scales = self.table.values, np.ones(len(self))
        sizes = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))[self.columns]
        for terminal in np.flatnonzero(_is_extreme(sizes) & ~self.is_test):
            inputs = np.abs(self.take(np.array([terminal])).inputs())
            peak = inputs.max(where=inputs < LARGEST, initial=0.0)
            scales[terminal] = float(f"1e{np.log10(peak):.0f}") if _is_extreme(peak) else 1.0
        return replace(self, scales=scales)

    def without_rows(self) -> Self:
        """Enough for `expression`, without keeping the user's data."""
        return replace(self, table=self.table.take(np.empty(0, np.int64)))

    def evaluate(self, expression: Expression, terminals: Ints) -> Floats:
        """The value on each row of an expression over `terminals`, as a model works it out."""
        columns = np.concatenate([self.columns[terminals], *map(self.references_of, terminals)])
        return evaluate(expression, self.table.select(np.unique(columns)))

    def references_of(self, terminal: int) -> Ints:
        """The columns whose sum the terminal is divided by."""
        if self.counts and self.counts.is_count[self.columns[terminal]]:
            return self.counts.references
        return np.empty(0, np.int64)

    def expression(self, terminal: int) -> Expression:
        name = self.table.names[self.columns[terminal]]
        if np.isnan(code := float(self.categories[terminal])):
            scaling = float(self.centres[terminal]), float(self.scales[terminal])
            references = (self.table.names[at] for at in self.references_of(terminal))
            feature = Feature(name, *scaling, tuple(references))
            return Clip(feature, self.limit) if self.limit < _LARGEST_INPUT else feature
        return Missing(name) if code == _GAP else Comparison(name, "=", self.table.categories[code])

    def _unlimited(self) -> Floats:
        is_scaled = self.counts or self.centres.any() or (self.scales != 1).any()
        if not (is_scaled or self.is_test.any()):
            return self.table.values[:, self.columns].T
        scaled = self.inputs()
        scaled -= self.centres[:, None]
        scaled /= self.scales[:, None]
        return scaled


def scaled_robustly(terminals: Terminals, limit: float, jobs: int) -> Terminals:
    """Numbers centred on their median, in units of their mean distance from it, within ±`limit`."""

    def measure(piece: slice) -> tuple[Floats, Floats]:
        return _median_and_spread(terminals.take(piece).inputs())

    medians, spreads = np.hstack(
        [np.empty((2, 0)), *map_on_threads(measure, terminals.pieces(), jobs)]
    )
    return replace(
        terminals,
        centres=np.where(terminals.is_test, 0.0, medians),
        scales=np.where(terminals.is_test | (spreads < SMALLEST), 1.0, spreads),
        limit=limit,
    )


def with_short_numbers(terminals: Terminals) -> Terminals:
    pairs = zip(terminals.centres.tolist(), terminals.scales.tolist(), strict=True)
    return replace(
        terminals,
        centres=np.array([shortest_near(centre, scale / 50) for centre, scale in pairs]),
        scales=np.array([short(scale) for scale in terminals.scales.tolist()]),
    )


def _median_and_spread(inputs: Floats) -> tuple[Floats, Floats]:
    """Of each row of `inputs`, which is spoilt. Missing values are left out."""
    median, outer = _median_and_outer(_some_rows(inputs))
    counts = np.count_nonzero(~np.isnan(inputs), axis=1)
    inputs -= median[:, None]
    distances = np.abs(inputs, out=inputs)
    farthest = np.where(outer > 0, _FARTHEST * outer, LARGEST)[:, None]
    total = np.minimum(distances, farthest).sum(axis=1, where=distances < LARGEST / 2)
    return median, _NORMAL_SPREAD * total / np.maximum(counts, 1)


def _some_rows(inputs: Floats) -> Floats:
    """Steps by the golden ratio spread evenly, and fall in with no period that a file may have."""
    if (n_rows := inputs.shape[1]) <= _MOST_SORTED:
        return inputs
    shares = np.sort(np.arange(_MOST_SORTED) * _GOLDEN_RATIO % 1)
    return inputs.take((shares * n_rows).astype(np.int64), axis=1)


def _median_and_outer(inputs: Floats) -> tuple[Floats, Floats]:
    """Each row's median, and its distance from the farther of the outer tenths."""
    ordered, counts = np.sort(inputs, axis=1), np.count_nonzero(~np.isnan(inputs), axis=1)
    last, rows = np.maximum(counts - 1, 0), np.arange(len(inputs))
    median = np.nan_to_num(ordered[rows, last // 2] + ordered[rows, counts // 2]) / 2
    tenths = ordered[rows, [counts // 10, last - counts // 10]]
    return median, np.abs(tenths - median).max(axis=0)


def pieces(n_terminals: int, n_rows: int) -> Iterator[slice]:
    """The terminals a few at a time, so that work on a wide table stays in cache."""
    step = max(_CELLS_AT_ONCE // n_rows, 1)
    return (slice(start, start + step) for start in range(0, n_terminals, step))


def _is_extreme(sizes: Floats) -> Bools:
    return (sizes > _USUAL_MAGNITUDE) | ((sizes > 0) & (sizes < 1 / _USUAL_MAGNITUDE))


def _commonest(column: Floats) -> Floats:
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:_CATEGORIES_PER_COLUMN]]
