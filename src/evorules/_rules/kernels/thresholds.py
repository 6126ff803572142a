"""Thresholds: short numbers that lie between a column's values.

The float32 nearest to 0.1 is above 0.1, so on that value `x > 0.1` would answer by the data's type.
A threshold may lie on a value only if both types hold it exactly, as in `x > 0`.
"""

import math

import numpy as np

from evorules._common.arrays import Floats
from evorules._learning.jit import inlined, step
from evorules._rules.kernels.comparisons import (
    ABOVE,
    AT_LEAST,
    AT_MOST,
    BELOW,
    NO_COLUMN,
    Record,
    Rows,
)

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(309)])

# A float32 keeps any number of this many digits, to within half of this share of it.
_FLOAT32_DIGITS, _FLOAT32_EPSILON = 6, 2.0**-23

# Where a column's values have so few digits, new rows can be expected to have any such number.
_GRID_DIGITS = 3


@inlined
def _shift_point(value: float, places: int) -> float:
    """`value * 10**places`. Dividing by an exact power gives the float that prints shortest."""
    power = _POWERS_OF_TEN[min(abs(places), len(_POWERS_OF_TEN) - 1)]
    return value * power if places >= 0 else value / power


@step
def short_between(low: float, high: float) -> float:
    """A number with as few digits as possible from `low` up to `high`, both finite."""
    gap = high - low
    if not 1e-300 < gap < 1e300:
        return low
    places = math.floor(math.log10(gap))
    for exponent in (places + 1, places):
        multiple = np.ceil(_shift_point(low + 0.5 * gap, -exponent) - 0.5)
        value = _shift_point(multiple, exponent) + 0.0
        if low <= value < high:
            return value
    return low


@inlined
def _is_exact(value: float) -> bool:
    """Whether it is a whole number of quarters that float32 holds too."""
    return bool(np.float64(np.float32(value)) == value and np.rint(4 * value) == 4 * value)


@inlined
def _decimals_for(value: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(max(abs(value), 1e-300)))


@inlined
def _rounded(value: float, decimals: int) -> float:
    return _shift_point(np.rint(_shift_point(value, decimals)), -decimals)


@step
def _survives_float32(value: float) -> bool:
    """Whether it is a number of few enough digits, in either type."""
    rounded = _rounded(value, _decimals_for(value, _FLOAT32_DIGITS))
    is_float32 = np.float64(np.float32(rounded)) == value
    return bool(is_float32 or abs(rounded - value) <= 1e-14 * abs(value))


@inlined
def _columns(comparison: Record, rows: Rows) -> tuple[Floats, Floats]:
    """A lone column stands in for the other too, whose factor is then 0."""
    other = comparison.column if comparison.other == NO_COLUMN else comparison.other
    start, end = rows.start, rows.end
    return rows.columns[comparison.column, start:end], rows.columns[other, start:end]


@inlined
def _error(first: float, factor: float, second: float) -> float:
    """How far the other type may move a left side."""
    return _FLOAT32_EPSILON * (abs(first) + abs(factor * second))


@inlined
def _may_tie(comparison: Record, rows: Rows) -> bool:
    (first, second), factor, value = _columns(comparison, rows), comparison.factor, comparison.value
    n_near = 0
    for row in range(len(first)):
        distance = abs(first[row] + factor * second[row] - value)
        n_near += distance < _error(first[row], factor, second[row])
    return n_near > 0


@step
def _neighbours(comparison: Record, rows: Rows) -> tuple[float, float, float, bool]:
    """The nearest left sides below and above, without ties. Then the ties' error and their side.

    Values with more digits than float32 keeps are truly apart, so they are no ties.
    """
    (first, second), factor, value = _columns(comparison, rows), comparison.factor, comparison.value
    below, above, tie_error, ties_are_above = -math.inf, math.inf, 0.0, False
    for row in range(len(first)):
        left, error = first[row] + factor * second[row], _error(first[row], factor, second[row])
        is_above = left >= value if comparison.operator in (BELOW, AT_LEAST) else left > value
        is_near = abs(left - value) < error
        if is_near and _survives_float32(first[row]) and _survives_float32(second[row]):
            tie_error, ties_are_above = max(tie_error, error), is_above
        else:
            below = left if left > below and not is_above else below
            above = left if left < above and is_above else above
    return below, above, tie_error, ties_are_above


@step
def _clear_ties(comparison: Record, rows: Rows) -> None:
    below, above, error, ties_are_above = _neighbours(comparison, rows)
    value, magnitude = comparison.value, error / _FLOAT32_EPSILON
    low = max(below, value - magnitude) if ties_are_above else value
    high = value if ties_are_above else min(above, value + magnitude)
    if high - low > 4 * error:
        comparison.value = short_between(low + 2 * error, high - 2 * error)


@inlined
def _is_on_grid(comparison: Record, rows: Rows, decimals: int) -> bool:
    """Whether all the left sides have at most so many decimals."""
    (first, second), factor = _columns(comparison, rows), comparison.factor
    for row in range(len(first)):
        left = first[row] + factor * second[row]
        if abs(left - _rounded(left, decimals)) > _error(first[row], factor, second[row]):
            return False
    return True


@step
def _clear_grid(comparison: Record, rows: Rows) -> None:
    """Add half a step to a threshold that a new row could well land on."""
    value = comparison.value
    fewest = _decimals_for(value, 1) if value else 0
    for decimals in range(fewest, fewest + _GRID_DIGITS):
        if _is_on_grid(comparison, rows, decimals):
            if _rounded(value, decimals) == value:
                steps = np.rint(_shift_point(value, decimals))
                comparison.value = _shift_point(10 * steps + 5, -decimals - 1)
            return


@inlined
def _is_safe(comparison: Record) -> bool:
    has_threshold = comparison.operator in (AT_MOST, ABOVE, BELOW, AT_LEAST)
    return not has_threshold or (comparison.other == NO_COLUMN and _is_exact(comparison.value))


@step
def move_off_values(comparison: Record, rows: Rows) -> bool:
    """Put the threshold between two values, and say whether it moved.

    Each row stays on its side, but for ties that rounding had put on both.
    """
    before = comparison.value
    has_ties = not _is_safe(comparison) and _may_tie(comparison, rows)
    if has_ties:
        _clear_ties(comparison, rows)
    is_stuck = has_ties and comparison.value == before
    if not (is_stuck or _is_safe(comparison)):
        _clear_grid(comparison, rows)
    return bool(comparison.value != before)
