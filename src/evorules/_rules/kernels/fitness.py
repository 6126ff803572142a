"""How good a gene is, from population counts over its outcomes."""

import math
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Words
from evorules._learning import simd
from evorules._learning.jit import inlined
from evorules._rules.kernels.bits import LINE, line_start, zero_line
from evorules._rules.kernels.genes import FIRST_TERMINAL, CodingPart, Genes, evaluate

# Rows of `planes` for `Accuracy`.
POSITIVE, NEGATIVE = range(2)

# Rows of `planes` for `Gain`: each row's residual as a sign and four bits, its curvature as three.
RESIDUAL, RESIDUAL_BITS = 0, 4
CURVATURE, CURVATURE_BITS = 4, 3
IS_NEGATIVE = 7
N_PLANES = 8

_HALF = np.uint64(32)


class Accuracy(NamedTuple):
    """The 2018 paper's fitness: `floor`, plus or minus a share for each row that a gene covers."""

    floor: float
    positive_share: float
    negative_share: float


class Gain(NamedTuple):
    """The log-likelihood that a rule would add to a scorecard, less a price for its comparisons.

    It is the second-order estimate of gradient boosting, in the units of the planes.
    """

    negative_residual: float
    total_residual: float
    total_curvature: float
    ridge: float
    unit: float
    price: float
    max_comparisons: int


class Objective(NamedTuple):
    """A fitness and the rows, words `first` up to `last`, that it is measured on.

    Elsewhere in the lines that these words touch, `planes` are zero. `costs` has each terminal's
    share of the price. When it is empty, fitness is `accuracy`.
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
def sum_levels(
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
    """Two totals below 2**32 for the price of one, each in half a word."""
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
    agreements, curvatures = zero_line(), zero_line()
    for word in range(line_start(objective.first), objective.last, LINE):
        rows = simd.load(covered, word, LINE)
        agreeing = rows ^ simd.load(planes[IS_NEGATIVE], word, LINE)
        agreements = agreements + sum_levels(agreeing, planes, word, RESIDUAL, RESIDUAL_BITS)
        curvatures = curvatures + sum_levels(rows, planes, word, CURVATURE, CURVATURE_BITS)
    agreement, curvature = _add_up_both(agreements, curvatures)
    # The scorecard's starting points move with the rule's, so only the centred rule counts.
    share = curvature / gain.total_curvature
    residual = agreement - gain.negative_residual - share * gain.total_residual
    return gain.unit * residual * residual / (curvature * (1.0 - share) + gain.ridge)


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
    return _gain(covered, objective) - objective.gain.price * cost
