"""The rows that a card is fitted to: their values, their bins and their outcomes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.table import Table
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import (
    And,
    CardLine,
    Comparison,
    InSet,
    Missing,
    Not,
    Or,
    Rule,
    SpecialCodes,
)
from evorules._model.logistic import Outcomes
from evorules._rules.kernels import histograms
from evorules._rules.kernels.comparisons import ABOVE, COMPARISON, NO_COLUMN, Rows
from evorules._rules.kernels.histograms import N_BINS, Binning, Bins

_MOST_THRESHOLDS = 200

# A ramp may end once between each two of these quantiles: of the rows, and of the distinct values.
_ROW_QUANTILES = np.array([0, 0.01, 0.04, *np.arange(1, 10) / 10, 0.96, 0.99, 1])
_VALUE_QUANTILES = np.linspace(0, 1, 9)
_MOST_KNOTS = len(_ROW_QUANTILES) + len(_VALUE_QUANTILES)

_CACHED_VALUES = 2**24
_MOSTLY = 0.8


class Grid:
    """The thresholds, ramp ends and categories that a search may use."""

    def __init__(self, table: Table, special: SpecialCodes) -> None:
        n_columns = len(table.names)
        self.names, self.special, self._categories = table.names, special, table.categories
        self.position = {name: column for column, name in enumerate(table.names)}
        self.codes: list[list[float]] = [[] for _ in table.names]
        for name, code in sorted(special):
            self.codes[self.position[name]].append(code)
        first = np.array([1 + len(codes) for codes in self.codes], np.int64)
        self.binning = Binning(
            np.array(table.is_categorical, bool),
            first,
            first.copy(),
            np.zeros((n_columns, N_BINS)),
            np.zeros((n_columns, _MOST_KNOTS)),
            np.zeros(n_columns, np.int64),
        )
        # Each column's thresholds or the codes of its categories, in ascending order.
        self.marks: list[Floats] = []
        self.bins: Bins = np.zeros((n_columns, len(table)), np.uint8)
        for column, values in enumerate(table.values.T):
            is_ordinary = ~np.isnan(values)
            for place, code in enumerate(self.codes[column], 1):
                self.bins[column, values == code] = place
                is_ordinary &= values != code
            add = self._add_categories if table.is_categorical[column] else self._add_numbers
            self.bins[column, is_ordinary] = first[column] + add(column, values[is_ordinary])

    def knots(self, column: int) -> Floats:
        return self.binning.knots[column, : self.binning.n_knots[column]]

    def categories(self, name: str) -> list[str]:
        return [self._categories[code] for code in self.marks[self.position[name]].tolist()]

    def test(self, column: int, kind: int, places: Sequence[int]) -> Rule:
        """What the kernel's test of these bins says in the table's own terms."""
        name, first, marks = self.names[column], self.binning.first[column], self.marks[column]
        if kind == histograms.ALONE:
            [place] = places
            return Comparison(name, "=", self.codes[column][place - 1]) if place else Missing(name)
        if kind in (histograms.UP_TO, histograms.BEYOND):
            threshold = float(marks[places[0] - first])
            return Comparison(name, "<=" if kind == histograms.UP_TO else ">", threshold)
        test = among(name, (self._categories[marks[place - first]] for place in places))
        return test if kind == histograms.INSIDE else Not(test)

    def _add_categories(self, column: int, values: Floats) -> Ints:
        """The rarest of too many categories share a last bin, which no test names."""
        codes, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[: N_BINS - 2])
        kept = kept[counts[kept] > 1]
        self.marks.append(codes[kept])
        self.binning.end[column] += len(kept)
        renumbered = np.full(len(codes), len(kept))
        renumbered[kept] = np.arange(len(kept))
        return renumbered[places]

    def _add_numbers(self, column: int, values: Floats) -> Ints:
        ordered = np.sort(values[np.isfinite(values)])
        distinct = bounds = np.unique(ordered)
        if len(distinct) > _MOST_THRESHOLDS:
            shares = np.linspace(0, 1, _MOST_THRESHOLDS // 2)
            # The tails are cut finer, since a rare class often lies there.
            shares = np.union1d(shares, (1 - np.cos(np.pi * shares)) / 2)
            bounds = _quantiles(ordered, shares)
        thresholds = _short_numbers(bounds)
        self.marks.append(thresholds)
        places = np.searchsorted(thresholds, values)
        first, n_bins = self.binning.first[column], len(thresholds) + 1
        self.binning.end[column] += n_bins
        if len(distinct) > 2:
            knots = _knots(ordered, distinct)
            self.binning.knots[column, : len(knots)] = knots
            self.binning.n_knots[column] = len(knots)
            totals = np.bincount(places, values.clip(-LARGEST, LARGEST), n_bins)
            counts = np.maximum(np.bincount(places, minlength=n_bins), 1)
            self.binning.centres[column, first : first + n_bins] = totals / counts
        return places


class Sample:
    """`columns` and `bins` are (columns, rows)."""

    def __init__(self, grid: Grid, columns: Floats, bins: Bins, outcomes: Outcomes) -> None:
        self.grid, self.columns, self.bins, self.outcomes = grid, columns, bins, outcomes
        self.n_rows = columns.shape[1]
        self._n_gaps = (bins < grid.binning.first[:, None]).sum(axis=1)
        by_name = dict(zip(grid.names, columns, strict=True))
        evaluator = Evaluator(by_name, self.n_rows, grid.special)
        self.truth = evaluator.truth

        @lru_cache(_CACHED_VALUES // self.n_rows)
        def value(line: CardLine) -> Floats32:
            return evaluator.value(line).astype(np.float32)

        self.value = value

    @classmethod
    def of(cls, table: Table, outcomes: Outcomes, special: SpecialCodes = frozenset()) -> Self:
        grid = Grid(table, special)
        return cls(grid, np.ascontiguousarray(table.values.T, np.float64), grid.bins, outcomes)

    def values(self, lines: Iterable[CardLine]) -> Floats32:
        """Ones for the intercept, then each line's values."""
        return np.array([np.ones(self.n_rows, np.float32), *map(self.value, lines)])

    def stands_in_for_gaps(self, line: CardLine) -> bool:
        """Whether a threshold fails on little else than gaps and special codes."""
        if not (isinstance(line, Comparison) and line.operator in ("<=", ">")):
            return False
        n_gaps = self._n_gaps[self.grid.position[line.column]]
        return bool(n_gaps and n_gaps > _MOSTLY * (self.n_rows - self.value(line).sum()))

    def settled(self, line: CardLine) -> CardLine:
        """The line with each threshold between two values, where both types of float agree."""
        match line:
            case And(operands) | Or(operands):
                return type(line)(tuple(map(self.settled, operands)))  # type: ignore[arg-type]
            case Comparison(name, "<=" | ">" as relation, float(value)):
                columns = self.columns[[self.grid.position[name]]]
                rows = Rows(columns, np.zeros(1, np.int64), np.zeros(1, bool), 0, self.n_rows)
                found = np.array([(0, NO_COLUMN, ABOVE, 0.0, value)], COMPARISON)
                histograms.settle_threshold(found, rows)
                return Comparison(name, relation, float(found["value"][0]))
        return line

    def take(self, rows: Ints, outcomes: Outcomes) -> "Sample":
        """`rows` may also be (columns, rows), with a row of its own for each cell."""
        cells = np.broadcast_to(rows, (len(self.columns), rows.shape[-1]))
        columns = np.ascontiguousarray(np.take_along_axis(self.columns, cells, 1))
        bins = np.ascontiguousarray(np.take_along_axis(self.bins, cells, 1))
        return Sample(self.grid, columns, bins, outcomes)


def among(name: str, categories: Iterable[str]) -> Rule:
    texts = tuple(sorted(categories))
    return InSet(name, texts) if len(texts) > 1 else Comparison(name, "=", texts[0])


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    """The distinct values at these shares."""
    return np.unique(ordered[np.rint(shares * (len(ordered) - 1)).astype(np.int64)])


def _short_numbers(bounds: Floats) -> Floats:
    numbers = np.empty(max(len(bounds) - 1, 0))
    histograms.short_numbers(bounds, numbers)
    return numbers


def _knots(ordered: Floats, distinct: Floats) -> Floats:
    knots = np.union1d(
        _short_numbers(_quantiles(ordered, _ROW_QUANTILES)),
        _short_numbers(_quantiles(distinct, _VALUE_QUANTILES)),
    )
    if len(distinct) <= _MOST_KNOTS:  # so that a ramp can climb the whole of a short scale
        knots = np.union1d(knots, [float(f"{distinct[-1]:.3g}")])
    return knots[(knots == 0) | (np.abs(knots) > 1e6 * SMALLEST) & (np.abs(knots) < LARGEST)]
