"""The rows that a card is fitted to: their values, their bins and their outcomes."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.table import Table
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
from evorules._rules.kernels import binning, histograms
from evorules._rules.kernels.binning import N_BINS, Bins, Marks
from evorules._rules.kernels.comparisons import ABOVE, COMPARISON, NO_COLUMN, Rows
from evorules._rules.kernels.histograms import Binning
from evorules._rules.tables.line_values import LineValues

# Where a column has more values, the tails are cut finer, since a rare class often lies there.
_MOST_THRESHOLDS = 200
_EVEN_SHARES = np.linspace(0, 1, _MOST_THRESHOLDS // 2)
_THRESHOLD_QUANTILES = np.union1d(_EVEN_SHARES, (1 - np.cos(np.pi * _EVEN_SHARES)) / 2)

# A ramp may end once between each two of these quantiles: of the rows, and of the distinct values.
_ROW_QUANTILES = np.array([0, 0.01, 0.04, *np.arange(1, 10) / 10, 0.96, 0.99, 1])
_VALUE_QUANTILES = np.linspace(0, 1, 9)
_MOST_KNOTS = len(_ROW_QUANTILES) + len(_VALUE_QUANTILES)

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
        for column, cells in enumerate(table.values.T):
            values = cells.astype(np.float64)
            for place, code in enumerate(self.codes[column], 1):
                is_code = values == code
                self.bins[column, is_code], values[is_code] = place, np.nan
            add = self._add_categories if table.is_categorical[column] else self._add_numbers
            add(column, values)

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

    def _add_categories(self, column: int, values: Floats) -> None:
        """The rarest of too many categories share a last bin, which no test names."""
        codes, counts = _runs(_sorted_finite(values))
        codes, counts = codes[counts > 1], counts[counts > 1]
        codes = np.sort(codes[np.argsort(-counts, kind="stable")[: N_BINS - 2]])
        self.marks.append(codes)
        self.binning.end[column] += len(codes)
        first = int(self.binning.first[column])
        binning.bin_categories(values, Marks.of(codes), first, self.bins[column])

    def _add_numbers(self, column: int, values: Floats) -> None:
        ordered = _sorted_finite(values)
        distinct, _ = _runs(ordered)
        if len(distinct) > _MOST_THRESHOLDS:
            thresholds = _cuts(ordered, _THRESHOLD_QUANTILES)
        else:
            thresholds = _cuts(distinct, np.arange(len(distinct)) / max(len(distinct) - 1, 1))
        self.marks.append(thresholds)
        self.binning.end[column] += len(thresholds) + 1
        first, centres = int(self.binning.first[column]), self.binning.centres[column]
        counts = np.zeros(N_BINS, np.int64)
        binning.bin_numbers(values, Marks.of(thresholds), first, self.bins[column], centres, counts)
        if len(distinct) > 2:
            knots = _knots(ordered, distinct)
            self.binning.knots[column, : len(knots)] = knots
            self.binning.n_knots[column] = len(knots)


class Sample:
    """`bins` is (the grid's columns, rows). `lines` may have other columns too."""

    def __init__(self, grid: Grid, lines: LineValues, bins: Bins, outcomes: Outcomes) -> None:
        self.grid, self.bins, self.outcomes, self.n_rows = grid, bins, outcomes, lines.n_rows
        self.truth, self.value, self.values = lines.truth, lines.of_one, lines.of
        self._cells = lines.cells
        firsts = zip(bins, grid.binning.first.tolist(), strict=True)
        self._n_gaps = [np.count_nonzero(its < first) for its, first in firsts]

    @classmethod
    def of(cls, table: Table, outcomes: Outcomes, special: SpecialCodes = frozenset()) -> Self:
        grid = Grid(table, special)
        return cls(grid, LineValues(table.names, table.values, special), grid.bins, outcomes)

    def stands_in_for_gaps(self, line: CardLine) -> bool:
        """Whether a threshold fails on little else than gaps and special codes."""
        if not (isinstance(line, Comparison) and line.operator in ("<=", ">")):
            return False
        n_gaps = self._n_gaps[self.grid.position[line.column]]
        return bool(n_gaps and n_gaps > _MOSTLY * np.count_nonzero(~self.truth(line)))

    def settled(self, line: CardLine) -> CardLine:
        """The line with each threshold between two values, where both types of float agree."""
        match line:
            case And(operands) | Or(operands):
                return type(line)(tuple(map(self.settled, operands)))  # type: ignore[arg-type]
            case Comparison(name, "<=" | ">" as relation, float(value)):
                columns = np.array([self._cells(name)])
                rows = Rows(columns, np.zeros(1, np.int64), np.zeros(1, bool), 0, self.n_rows)
                found = np.array([(0, NO_COLUMN, ABOVE, 0.0, value)], COMPARISON)
                histograms.settle_threshold(found, rows)
                return Comparison(name, relation, float(found["value"][0]))
        return line

    def take(self, rows: Ints, outcomes: Outcomes) -> "Sample":
        """`rows` may also be (columns, rows), with a row of its own for each cell."""
        grid, cells = self.grid, np.broadcast_to(rows, (len(self.bins), rows.shape[-1]))
        columns = np.empty(cells.shape)
        for column, name in enumerate(grid.names):
            columns[column] = self._cells(name)[cells[column]]
        bins = np.ascontiguousarray(np.take_along_axis(self.bins, cells, 1))
        return Sample(grid, LineValues(grid.names, columns.T, grid.special), bins, outcomes)


def among(name: str, categories: Iterable[str]) -> Rule:
    texts = tuple(sorted(categories))
    return InSet(name, texts) if len(texts) > 1 else Comparison(name, "=", texts[0])


def _sorted_finite(values: Floats) -> Floats:
    ordered = np.sort(values)
    return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]


def _runs(ordered: Floats) -> tuple[Floats, Ints]:
    """The distinct values and their counts."""
    is_edge = np.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = np.flatnonzero(is_edge)
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def _cuts(ordered: Floats, shares: Floats) -> Floats:
    cuts = np.empty(len(shares))
    return cuts[: binning.cut_at_shares(ordered, shares, cuts)] if len(ordered) else cuts[:0]


def _knots(ordered: Floats, distinct: Floats) -> list[float]:
    knots = {*_cuts(ordered, _ROW_QUANTILES).tolist(), *_cuts(distinct, _VALUE_QUANTILES).tolist()}
    if len(distinct) <= _MOST_KNOTS:  # so that a ramp can climb the whole of a short scale
        knots.add(float(f"{distinct[-1]:.3g}"))
    return sorted(knot for knot in knots if knot == 0 or 1e6 * SMALLEST < abs(knot) < LARGEST)
