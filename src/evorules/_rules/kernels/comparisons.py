"""Comparisons as records, and their outcomes on one row or as bits."""

import math
from collections.abc import Callable
from operator import eq, ge, gt, le, lt
from typing import Any, NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Words, aligned_empty
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._learning import simd
from evorules._learning.jit import inlined, step
from evorules._rules.kernels.bits import WORD

Record = Any

AT_MOST, ABOVE, EQUAL, UNEQUAL, BELOW, AT_LEAST, IS_MISSING = range(7)
NO_COLUMN = -1

# Each operator's opposite, for all but `IS_MISSING`.
OPPOSITES = np.array((ABOVE, AT_MOST, UNEQUAL, EQUAL, AT_LEAST, BELOW))

# Without AVX-512, LLVM carries a vector of more truths than this out of a branch a lane at a time.
_LANES = 16

# `column operator value`, or with another column `column + factor * other operator value`.
COMPARISON = np.dtype(
    [("column", "i4"), ("other", "i4"), ("operator", "i8"), ("factor", "f8"), ("value", "f8")],
    align=True,
)


class Rows(NamedTuple):
    """Rows `start` up to `end` of `columns`, which is (columns, rows padded to words).

    Comparisons are drawn on the columns in `usable`.
    """

    columns: Floats
    usable: Ints
    is_categorical: Bools
    start: int
    end: int


def padded_columns(rows: Floats, multiple: int = WORD) -> Floats:
    """(rows, columns) as (columns, rows), with missing values up to a multiple of rows."""
    columns = aligned_empty((rows.shape[1], -(-len(rows) // multiple) * multiple), np.float64)
    columns[:, : len(rows)], columns[:, len(rows) :] = rows.T, np.nan
    return columns


@inlined
def bounded(value: float) -> float:
    if abs(value) < SMALLEST:
        return 0.0
    return math.copysign(LARGEST, value) if abs(value) > LARGEST else value


@inlined
def left_side(comparison: Record, row: Floats) -> float:
    """What a comparison holds against its value, computed exactly as a model does."""
    if comparison.other == NO_COLUMN:
        return row[comparison.column]
    return bounded(row[comparison.column]) + comparison.factor * bounded(row[comparison.other])


@inlined
def relates(left: float, operator: int, value: float) -> bool:
    """It has no branch that depends on the data."""
    below, equal, above = left < value, left == value, left > value
    outcomes = (
        (below | equal) << AT_MOST
        | above << ABOVE
        | equal << EQUAL
        | (below | above) << UNEQUAL
        | below << BELOW
        | (above | equal) << AT_LEAST
        | math.isnan(left) << IS_MISSING
    )
    return outcomes >> operator & 1 == 1


@inlined
def holds(comparison: Record, row: Floats) -> bool:
    return relates(left_side(comparison, row), comparison.operator, comparison.value)


def _packer(relation: Callable[..., Any]) -> Callable[[Floats, int, float], np.uint64]:
    @inlined
    def pack(values: Floats, start: int, value: float) -> np.uint64:
        """Compare a word of values from `start` with `value`. NaN fails."""
        word = np.uint64(0)
        for first in range(0, WORD, _LANES):
            outcomes = relation(simd.load(values, start + first, _LANES), value)
            word |= simd.pack(outcomes) << np.uint64(first)
        return word

    return pack


_pack_below, _pack_equal, _pack_above = map(_packer, (lt, eq, gt))
_pack_at_most, _pack_at_least = map(_packer, (le, ge))


@inlined
def _pack_outcomes(operator: int, values: Floats, start: int, value: float) -> np.uint64:
    if operator == AT_MOST:
        return _pack_at_most(values, start, value)
    if operator == ABOVE:
        return _pack_above(values, start, value)
    if operator == EQUAL:
        return _pack_equal(values, start, value)
    if operator == UNEQUAL:
        return _pack_below(values, start, value) | _pack_above(values, start, value)
    if operator == BELOW:
        return _pack_below(values, start, value)
    if operator == AT_LEAST:
        return _pack_at_least(values, start, value)
    return ~_pack_at_most(values, start, math.inf)


@step
def compare_rows(
    comparison: Record, columns: Floats, first: int, last: int, sums: Floats, outcomes: Words
) -> None:
    """Fill words `first` up to `last` of `outcomes`. `sums` is room for one word of rows."""
    column, operator, value = columns[comparison.column], comparison.operator, comparison.value
    if comparison.other == NO_COLUMN:
        for word in range(first, last):
            outcomes[word] = _pack_outcomes(operator, column, word * WORD, value)
        return
    other, factor = columns[comparison.other], comparison.factor
    for word in range(first, last):
        start = np.uint64(word * WORD)
        for lane in range(np.uint64(len(sums))):
            sums[lane] = bounded(column[start + lane]) + factor * bounded(other[start + lane])
        outcomes[word] = _pack_outcomes(operator, sums, 0, value)


@inlined
def compare_run(comparison: Record, rows: Floats, left_sides: Floats) -> np.uint64:
    """The outcomes on up to a word of `rows`, which is (rows, columns). Later bits mean nothing."""
    if comparison.other == NO_COLUMN:
        column = np.uint64(comparison.column)
        for lane in range(len(rows)):
            left_sides[lane] = rows[lane, column]
    else:
        for lane in range(len(rows)):
            left_sides[lane] = left_side(comparison, rows[lane])
    return _pack_outcomes(comparison.operator, left_sides, 0, comparison.value)
