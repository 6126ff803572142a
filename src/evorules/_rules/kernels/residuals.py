"""A scorecard's residuals as bit planes, so that genes can be scored against them by counting."""

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats32, Words
from evorules._learning import simd
from evorules._learning.jit import inlined, step
from evorules._learning.random import random_below
from evorules._rules.kernels.bits import LINE, WORD, line_start, zero_line
from evorules._rules.kernels.fitness import (
    CURVATURE,
    CURVATURE_BITS,
    IS_NEGATIVE,
    N_PLANES,
    RESIDUAL,
    RESIDUAL_BITS,
    Gain,
    sum_levels,
)
from evorules._rules.kernels.logistic import START_RIDGE

Levels = NDArray[np.uint8]

_ALL_ROWS = np.uint64(2**64 - 1)
_TOP_RESIDUAL = 2**RESIDUAL_BITS - 1
_TOP_CURVATURE = 2**CURVATURE_BITS - 1


@inlined
def _largest_magnitude(values: Floats32) -> float:
    """Floats without their signs sort like their bit patterns, whose maximum vectorises."""
    largest = np.int32(0)
    for row in range(len(values)):
        largest = max(largest, np.int32(np.float32(values[row]).view(np.int32) & 0x7FFFFFFF))
    return max(float(np.int32(largest).view(np.float32)), 1e-9)


@inlined
def _dither(row: int) -> np.float32:
    """Evenly spread fractions below 1. Added before rounding down, they keep sums unbiased."""
    return np.float32(np.int32(np.int32(row) * np.int32(157)) & np.int32(255)) / np.float32(256.0)


@step
def slice_into_planes(
    residuals: Floats32, curvatures: Floats32, levels: Levels, planes: Words, first: int
) -> tuple[float, float]:
    """Fill `planes` from word `first` on, with zeros around. Return each quantity's level size."""
    residual_unit = _largest_magnitude(residuals) / _TOP_RESIDUAL
    curvature_unit = _largest_magnitude(curvatures) / _TOP_CURVATURE
    per_residual, per_curvature = np.float32(1 / residual_unit), np.float32(1 / curvature_unit)
    for row in range(len(residuals)):
        residual = np.int32(abs(residuals[row]) * per_residual + _dither(row))
        curvature = np.int32(curvatures[row] * per_curvature + _dither(row))
        levels[row] = (
            residual << RESIDUAL | curvature << CURVATURE | (residuals[row] < 0) << IS_NEGATIVE
        )
    n_words = len(residuals) // WORD
    for plane in range(N_PLANES):
        simd.store(planes[plane], line_start(first), zero_line())
        simd.store(planes[plane], line_start(first + n_words - 1), zero_line())
    for word in range(n_words):
        row_levels = simd.load(levels, word * WORD, WORD)
        for plane in range(N_PLANES):
            bit = np.uint8(1 << plane)
            planes[plane, np.uint64(first + word)] = simd.pack(row_levels & bit == bit)
    return residual_unit, curvature_unit


@step
def gain_of_planes(
    planes: Words,
    first: int,
    last: int,
    units: tuple[float, float],
    ridge: float,
    price: float,
    max_comparisons: int,
) -> Gain:
    negative = magnitude = curvature = 0
    for word in range(line_start(first), last, LINE):
        is_negative = simd.load(planes[IS_NEGATIVE], word, LINE)
        negative += simd.sum_lanes(sum_levels(is_negative, planes, word, RESIDUAL, RESIDUAL_BITS))
        magnitude += simd.sum_lanes(sum_levels(_ALL_ROWS, planes, word, RESIDUAL, RESIDUAL_BITS))
        curvature += simd.sum_lanes(sum_levels(_ALL_ROWS, planes, word, CURVATURE, CURVATURE_BITS))
    residual_unit, curvature_unit = units
    return Gain(
        float(negative),
        float(magnitude - 2 * negative),
        curvature + START_RIDGE / curvature_unit,
        ridge / curvature_unit,
        0.5 * residual_unit**2 / curvature_unit,
        price,
        max_comparisons,
    )


@step
def draw_hard_row(generator: Words, planes: Words, first: int, last: int, negative: bool) -> int:
    """A row whose residual has the given sign, the large ones first; -1 if none turns up."""
    for attempt in range(2 * RESIDUAL_BITS):
        word = first + random_below(generator, last - first)
        rows = planes[IS_NEGATIVE, word] if negative else ~planes[IS_NEGATIVE, word]
        large = np.uint64(0)
        for bit in range(max(RESIDUAL_BITS - 2 - attempt // 2, 0), RESIDUAL_BITS):
            large |= planes[RESIDUAL + bit, word]
        rows &= large
        if rows:
            for _ in range(random_below(generator, simd.popcount(rows))):
                rows &= rows - np.uint64(1)
            return word * WORD + simd.popcount(~rows & (rows - np.uint64(1)))
    return -1
