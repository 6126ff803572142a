"""How good a gene is, from population counts over its outcomes."""

import math
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Words
from evorules._kernels.boolean.bits import count_ones
from evorules._kernels.boolean.genes import FIRST_TERMINAL, Genes, evaluate
from evorules._kernels.jit import inlined

# Rows of `planes` for `Accuracy`.
POSITIVE, NEGATIVE = range(2)

# Rows of `planes` for `Gain`: each row's residual as a sign and four bits, its curvature as three.
RESIDUAL, RESIDUAL_BITS = 0, 4
CURVATURE, CURVATURE_BITS = 4, 3
IS_NEGATIVE = 7
N_PLANES = 8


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

    `costs` has each terminal's share of the price. When it is empty, fitness is `accuracy`.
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
def sum_levels(rows: np.uint64, planes: Words, word: int, low: int, n_bits: int) -> int:
    """The sum over `rows` of numbers that are stored one bit to a plane."""
    total = 0
    for bit in range(n_bits):
        total += count_ones(rows & planes[np.uint64(low + bit), word]) << bit
    return total


@inlined
def _accuracy(covered: Words, objective: Objective) -> float:
    planes, positives, negatives = objective.planes, 0, 0
    for word in range(np.uint64(objective.first), np.uint64(objective.last)):
        positives += count_ones(covered[word] & planes[POSITIVE, word])
        negatives += count_ones(covered[word] & planes[NEGATIVE, word])
    floor, positive_share, negative_share = objective.accuracy
    return floor + positives * positive_share - negatives * negative_share


@inlined
def _gain(covered: Words, objective: Objective) -> float:
    planes, gain, agreement, curvature = objective.planes, objective.gain, 0, 0
    for word in range(np.uint64(objective.first), np.uint64(objective.last)):
        agreeing = covered[word] ^ planes[IS_NEGATIVE, word]
        agreement += sum_levels(agreeing, planes, word, RESIDUAL, RESIDUAL_BITS)
        curvature += sum_levels(covered[word], planes, word, CURVATURE, CURVATURE_BITS)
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
def fitness_of(gene: Genes, length: int, objective: Objective) -> float:
    bits = objective.bits
    covered = bits[evaluate(gene, length, bits, objective.first, objective.last)]
    if len(objective.costs) == 0:
        return _accuracy(covered, objective)
    size, cost = size_and_cost(gene, length, objective.costs)
    if size > objective.gain.max_comparisons:
        return -math.inf
    return _gain(covered, objective) - objective.gain.price * cost
