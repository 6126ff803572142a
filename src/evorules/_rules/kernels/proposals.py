"""New comparisons, drawn from a window's rows, with short numbers."""

import math

import numpy as np

from evorules._common.arrays import Floats, Records, Words
from evorules._learning.jit import inlined, step
from evorules._learning.random import random_below, random_fraction
from evorules._rules.kernels.comparisons import (
    ABOVE,
    AT_LEAST,
    AT_MOST,
    BELOW,
    EQUAL,
    IS_MISSING,
    NO_COLUMN,
    UNEQUAL,
    Record,
    Rows,
    bounded,
)
from evorules._rules.kernels.thresholds import short_between

_RELATIONS = np.array((AT_MOST, ABOVE, EQUAL, UNEQUAL, BELOW, AT_LEAST))
_EQUALITIES = np.array((EQUAL, UNEQUAL) * 3)

_COLUMN_ATTEMPTS = 24
_WIDEST_FACTOR = 1e12


@inlined
def _two_digits(value: float) -> float:
    return short_between(abs(value) * 0.97, abs(value) * 1.03) * math.copysign(1.0, value)


@inlined
def any_row(generator: Words, rows: Rows) -> int:
    return rows.start + random_below(generator, rows.end - rows.start)


@inlined
def _any_column(generator: Words, rows: Rows) -> int:
    return rows.usable[random_below(generator, len(rows.usable))]


@inlined
def _left_side(comparison: Record, rows: Rows, row: int) -> float:
    value = rows.columns[comparison.column, row]
    if comparison.other == NO_COLUMN:
        return value
    return bounded(value) + comparison.factor * bounded(rows.columns[comparison.other, row])


@inlined
def _cut_between(comparison: Record, one: float, two: float) -> bool:
    low, high = min(one, two), max(one, two)
    if not (math.isfinite(one) and math.isfinite(two) and low < high):
        return False
    comparison.value = short_between(low, high)
    return True


@step
def separate(generator: Words, rows: Rows, row: int, rival: int, comparison: Record) -> bool:
    """Make a comparison that holds on `row` and not on `rival`, or the other way round."""
    comparison.other, comparison.factor = NO_COLUMN, 0.0
    for _ in range(_COLUMN_ATTEMPTS):
        comparison.column = column = _any_column(generator, rows)
        value, rival_value = rows.columns[column, row], rows.columns[column, rival]
        if math.isnan(value) != math.isnan(rival_value):
            comparison.operator, comparison.value = IS_MISSING, 0.0
            return True
        if math.isnan(value) or value == rival_value:
            continue
        if rows.is_categorical[column]:
            comparison.operator, comparison.value = EQUAL, value
            return True
        if _cut_between(comparison, value, rival_value):
            comparison.operator = ABOVE if value > rival_value else AT_MOST
            return True
    return False


@step
def _nearest(
    generator: Words, rows: Rows, comparison: Record, n_draws: int
) -> tuple[int, float, float]:
    """Among random rows, the nearest to the threshold, its left side and the next nearest one."""
    nearest_row, nearest, second = rows.start, math.inf, math.inf
    for _ in range(n_draws):
        row = any_row(generator, rows)
        left = _left_side(comparison, rows, row)
        distance = abs(left - comparison.value)
        if distance < abs(nearest - comparison.value):
            nearest_row, nearest, second = row, left, nearest
        elif distance < abs(second - comparison.value) and left != nearest:
            second = left
    return nearest_row, nearest, second


@step
def move_threshold(generator: Words, rows: Rows, comparison: Record) -> bool:
    """Move the threshold between two rows near it. More draws make a finer move."""
    n_draws = min(2 << random_below(generator, 6), rows.end - rows.start)
    before = comparison.value
    _, nearest, second = _nearest(generator, rows, comparison, n_draws)
    if (nearest > before) != (second > before):
        second = nearest + (nearest - before)
    return _cut_between(comparison, nearest, second) and comparison.value != before


@inlined
def _spread(generator: Words, rows: Rows, column: int) -> float:
    values, spread = rows.columns[column], 0.0
    for _ in range(3):
        spread += abs(values[any_row(generator, rows)] - values[any_row(generator, rows)])
    return spread


@step
def make_oblique(generator: Words, rows: Rows, comparison: Record) -> bool:
    """Turn the boundary about a point on it: bring in a second column, or change its factor."""
    pivot = _nearest(generator, rows, comparison, 4)[0]
    other, factor = comparison.other, comparison.factor
    if other == NO_COLUMN:
        other = _any_column(generator, rows)
        if other == comparison.column or rows.is_categorical[other]:
            return False
        ratio = _spread(generator, rows, comparison.column) / _spread(generator, rows, other)
        factor = ratio * (3.0 * random_fraction(generator) - 1.5)
    else:
        factor *= 1.0 + (random_fraction(generator) - 0.5) * random_fraction(generator)
    if not 1 / _WIDEST_FACTOR < abs(factor) < _WIDEST_FACTOR:
        return False
    factor = _two_digits(factor)
    turn = factor - comparison.factor
    value = comparison.value + turn * rows.columns[other, pivot]
    slack = 0.03 * abs(turn) * _spread(generator, rows, other)
    comparison.other, comparison.factor = other, factor
    return _cut_between(comparison, value - slack, value + slack)


@step
def vary_comparison(generator: Words, rows: Rows, oblique_rate: float, comparison: Record) -> bool:
    """A small change to a comparison of numbers."""
    if comparison.operator not in (AT_MOST, ABOVE):
        return False
    if random_fraction(generator) >= (oblique_rate if comparison.other == NO_COLUMN else 0.5):
        return move_threshold(generator, rows, comparison)
    if comparison.other != NO_COLUMN and random_below(generator, 8) == 0:
        pivot = _nearest(generator, rows, comparison, 4)[0]
        comparison.other, comparison.factor = NO_COLUMN, 0.0
        comparison.value = rows.columns[comparison.column, pivot]
        return math.isfinite(comparison.value) and move_threshold(generator, rows, comparison)
    return make_oblique(generator, rows, comparison)


@step
def draw_uniformly(generator: Words, rows: Rows, ranges: Floats, comparisons: Records) -> None:
    """The 2018 paper's terminals. `ranges` is (2, columns): each one's least and greatest value."""
    for comparison in comparisons:
        column = _any_column(generator, rows)
        drawn = random_below(generator, len(_RELATIONS))
        operator = (_EQUALITIES if rows.is_categorical[column] else _RELATIONS)[drawn]
        low, high = ranges[0, column], ranges[1, column]
        if math.isnan(low):
            operator, low = IS_MISSING, 0.0
        value = rows.columns[column, any_row(generator, rows)]
        if operator not in (EQUAL, UNEQUAL, IS_MISSING):
            value = low + (high - low) * random_fraction(generator)
            value = short_between(value, min(value + (high - low) / 200, high))
        comparison.column, comparison.other = column, NO_COLUMN
        comparison.operator, comparison.value = operator, value if math.isfinite(value) else low
