"""How good a gene is, from population counts over its outcomes and over bit planes of the rows.

For accuracy the planes are the two classes. For a scorecard they are its quantised derivatives.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Floats32, Words
from evorules._learning import simd
from evorules._learning.jit import inlined, step
from evorules._learning.random import random_below
from evorules._rules.kernels.bits import LINE, WORD, line_start, zero_line
from evorules._rules.kernels.genes import FIRST_TERMINAL, CodingPart, Genes, evaluate
from evorules._rules.kernels.logistic import INTERCEPT_RIDGE

# Rows of `planes` for `Accuracy`.
POSITIVE, NEGATIVE = range(2)

# Rows of `planes` for `Gain`: each row's gradient as a sign and four bits, its hessian as three.
GRADIENT, GRADIENT_BITS = 0, 4
HESSIAN, HESSIAN_BITS = 4, 3
IS_NEGATIVE = 7
N_PLANES = 8

Levels = NDArray[np.uint8]

_TOP_GRADIENT = 2**GRADIENT_BITS - 1
_TOP_HESSIAN = 2**HESSIAN_BITS - 1
_ALL_ROWS, _HALF = np.uint64(2**64 - 1), np.uint64(32)


class Accuracy(NamedTuple):
    """The 2018 paper's fitness: `floor`, plus or minus a share for each row that a gene covers."""

    floor: float
    positive_share: float
    negative_share: float


class Gain(NamedTuple):
    """The log-likelihood that a rule would add to a scorecard, less a penalty for its comparisons.

    It is the second-order estimate of gradient boosting, in the units of the planes.
    """

    negative_gradient: float
    total_gradient: float
    total_hessian: float
    ridge: float
    unit: float
    penalty: float
    max_comparisons: int


class Objective(NamedTuple):
    """A fitness and the rows, words `first` up to `last`, that it is measured on.

    Elsewhere in the lines that these words touch, `planes` are zero. `costs` has each terminal's
    share of the penalty. When it is empty, fitness is `accuracy`.
    """

    bits: Words
    planes: Words
    first: int
    last: int
    costs: Floats
    accuracy: Accuracy
    gain: Gain


NO_ACCURACY = Accuracy(0.0, 0.0, 0.0)
NO_GAIN = Gain(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0)


@inlined
def _sum_levels(
    rows: simd.Vector | np.uint64, planes: Words, word: int, low: int, n_bits: int
) -> simd.Vector:
    """For each word of `rows`, the sum of their numbers, which are stored one bit to a plane."""
    total = zero_line()
    for bit in range(n_bits):
        counts = simd.popcounts(rows & simd.load(planes[low + bit], word, LINE))
        total = total + (counts << np.uint64(bit))
    return total


@inlined
def _add_up_both(low: simd.Vector, high: simd.Vector) -> tuple[int, int]:
    """Two totals below 2**32 in one pass, each in half a word."""
    both = np.uint64(simd.sum_lanes(low + (high << _HALF)))
    return int(np.uint32(both)), int(np.uint32(both >> _HALF))


@inlined
def _accuracy(covered: Words, objective: Objective) -> float:
    planes, positives, negatives = objective.planes, zero_line(), zero_line()
    for word in range(line_start(objective.first), objective.last, LINE):
        rows = simd.load(covered, word, LINE)
        positives = positives + simd.popcounts(rows & simd.load(planes[POSITIVE], word, LINE))
        negatives = negatives + simd.popcounts(rows & simd.load(planes[NEGATIVE], word, LINE))
    n_positive, n_negative = _add_up_both(positives, negatives)
    floor, positive_share, negative_share = objective.accuracy
    return floor + n_positive * positive_share - n_negative * negative_share


@inlined
def _gain(covered: Words, objective: Objective) -> float:
    planes, gain = objective.planes, objective.gain
    agreements, hessians = zero_line(), zero_line()
    for word in range(line_start(objective.first), objective.last, LINE):
        rows = simd.load(covered, word, LINE)
        agreeing = rows ^ simd.load(planes[IS_NEGATIVE], word, LINE)
        agreements = agreements + _sum_levels(agreeing, planes, word, GRADIENT, GRADIENT_BITS)
        hessians = hessians + _sum_levels(rows, planes, word, HESSIAN, HESSIAN_BITS)
    agreement, hessian = _add_up_both(agreements, hessians)
    # The scorecard's intercept moves with the rule's, so only the centred rule counts.
    share = hessian / gain.total_hessian
    gradient = agreement - gain.negative_gradient - share * gain.total_gradient
    return gain.unit * gradient * gradient / (hessian * (1.0 - share) + gain.ridge)


@inlined
def size_and_cost(gene: Genes, length: int, costs: Floats) -> tuple[int, float]:
    size, cost = 0, 0.0
    for position in range(length):
        if gene[position] >= FIRST_TERMINAL:
            size += 1
            cost += costs[np.uint64(gene[position] - FIRST_TERMINAL)]
    return size, cost


@inlined
def fitness_of(gene: Genes, coding: CodingPart, objective: Objective) -> float:
    bits = objective.bits
    covered = bits[evaluate(gene, coding, bits, objective.first, objective.last)]
    if len(objective.costs) == 0:
        return _accuracy(covered, objective)
    size, cost = size_and_cost(gene, coding.length, objective.costs)
    if size > objective.gain.max_comparisons:
        return -math.inf
    return _gain(covered, objective) - objective.gain.penalty * cost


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
    gradients: Floats32, hessians: Floats32, levels: Levels, planes: Words, first: int
) -> tuple[float, float]:
    """Fill `planes` from word `first` on, with zeros around. Return each quantity's level size."""
    gradient_unit = _largest_magnitude(gradients) / _TOP_GRADIENT
    hessian_unit = _largest_magnitude(hessians) / _TOP_HESSIAN
    per_gradient, per_hessian = np.float32(1 / gradient_unit), np.float32(1 / hessian_unit)
    for row in range(len(gradients)):
        gradient = np.int32(abs(gradients[row]) * per_gradient + _dither(row))
        hessian = np.int32(hessians[row] * per_hessian + _dither(row))
        levels[row] = (
            gradient << GRADIENT | hessian << HESSIAN | (gradients[row] < 0) << IS_NEGATIVE
        )
    n_words = len(gradients) // WORD
    for plane in range(N_PLANES):
        simd.store(planes[plane], line_start(first), zero_line())
        simd.store(planes[plane], line_start(first + n_words - 1), zero_line())
    for word in range(n_words):
        row_levels = simd.load(levels, word * WORD, WORD)
        for plane in range(N_PLANES):
            bit = np.uint8(1 << plane)
            planes[plane, np.uint64(first + word)] = simd.pack(row_levels & bit == bit)
    return gradient_unit, hessian_unit


@step
def gain_of_planes(
    planes: Words,
    first: int,
    last: int,
    units: tuple[float, float],
    ridge: float,
    penalty: float,
    max_comparisons: int,
) -> Gain:
    negative = magnitude = hessian = 0
    for word in range(line_start(first), last, LINE):
        is_negative = simd.load(planes[IS_NEGATIVE], word, LINE)
        negative += simd.sum_lanes(_sum_levels(is_negative, planes, word, GRADIENT, GRADIENT_BITS))
        magnitude += simd.sum_lanes(_sum_levels(_ALL_ROWS, planes, word, GRADIENT, GRADIENT_BITS))
        hessian += simd.sum_lanes(_sum_levels(_ALL_ROWS, planes, word, HESSIAN, HESSIAN_BITS))
    gradient_unit, hessian_unit = units
    return Gain(
        float(negative),
        float(magnitude - 2 * negative),
        hessian + INTERCEPT_RIDGE / hessian_unit,
        ridge / hessian_unit,
        0.5 * gradient_unit**2 / hessian_unit,
        penalty,
        max_comparisons,
    )


@step
def draw_hard_row(generator: Words, planes: Words, first: int, last: int, negative: bool) -> int:
    """A row whose gradient has the given sign, the large ones first; -1 if none turns up."""
    for attempt in range(2 * GRADIENT_BITS):
        word = first + random_below(generator, last - first)
        rows = planes[IS_NEGATIVE, word] if negative else ~planes[IS_NEGATIVE, word]
        large = np.uint64(0)
        for bit in range(max(GRADIENT_BITS - 2 - attempt // 2, 0), GRADIENT_BITS):
            large |= planes[GRADIENT + bit, word]
        rows &= large
        if rows:
            for _ in range(random_below(generator, simd.popcount(rows))):
                rows &= rows - np.uint64(1)
            return word * WORD + simd.popcount(~rows & (rows - np.uint64(1)))
    return -1
