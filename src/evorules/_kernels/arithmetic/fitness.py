"""How well each tree tells a minority class from the rest.

Trees are computed block by block, so every fitness is put together from a few running sums.
"""

import math
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Floats32
from evorules._kernels.arithmetic.forest import SIZE, Forest
from evorules._kernels.arithmetic.program import (
    NO_TREE,
    TARGET,
    TREE,
    Program,
    block_width,
    execute,
)
from evorules._kernels.jit import inlined, kernel, step, summing

ACCURACY, BALANCED_ACCURACY, CORR_MIN, SEPARATION = range(4)
WORST = -np.inf

# A tree's tally is (2 classes, 4 fields). SUM, SQUARES and ABOVE are weighted sums over a class's
# rows: of the outputs, of their squares, and of the outputs that clear a bar. PEAK is the greatest
# `_rank` of an output.
MAJORITY, MINORITY = range(2)
SUM, SQUARES, ABOVE, PEAK = range(4)
_BELOW_ZERO = -1

# Outputs whose variance is a smaller share of their mean square are constant but for rounding.
_LEAST_VARIATION = 1e-10


class Problem(NamedTuple):
    """The rows to learn from, the majority first, and what counts as doing well on them.

    `columns` is (terminals, rows and `LANES` more). `SEPARATION` is the share of the outputs'
    variance that lies between the classes. Each node takes `size_penalty` off any fitness.
    """

    columns: Floats32
    weights: Floats32
    n_majority: int
    majority_weight: float
    minority_weight: float
    measure: int
    size_penalty: float


@inlined
def clear(tallies: Floats) -> None:
    for tally in tallies:
        for side in tally:
            side[SUM] = side[SQUARES] = side[ABOVE] = 0.0
            side[PEAK] = _BELOW_ZERO


@kernel
def tally_rows(
    program: Program, problem: Problem, row: int, stop: int, slots: Floats32, tallies: Floats
) -> None:
    """Add the rows up to `stop` to `tallies`. Corr_Min's minority needs the majority's peak."""
    while row < stop:
        width = block_width(program, stop - row)
        weights = problem.weights[row : min(row + width, stop)]
        split = min(max(problem.n_majority - row, 0), len(weights))
        for index in range(program.start[0], len(program.instructions)):
            instruction = program.instructions[index]
            execute(instruction, problem.columns, row, width, slots)
            if instruction[TREE] != NO_TREE:
                outputs, tally = slots[instruction[TARGET] * width :], tallies[instruction[TREE]]
                majority, minority = tally[MAJORITY], tally[MINORITY]
                _add_to_tally(majority, outputs[:split], weights[:split], _BELOW_ZERO)
                bar = int(majority[PEAK]) if problem.measure == CORR_MIN else _BELOW_ZERO
                _add_to_tally(minority, outputs[split:], weights[split:], bar)
        row += width


@inlined
def _rank(output: np.float32) -> np.int32:
    """A whole number that is negative if the output is, and otherwise rises with it.

    Unlike a maximum of floats, one of whole numbers can be vectorised. Adding 0 turns −0 into 0.
    """
    return np.float32(output + np.float32(0)).view(np.int32)


@summing
def _add_to_tally(tally: Floats, outputs: Floats32, weights: Floats32, bar: int) -> None:
    total, squares, above, peak = 0.0, 0.0, np.float32(0), np.int32(tally[PEAK])
    for i in range(len(weights)):
        output, weight, rank = outputs[i], weights[i], _rank(outputs[i])
        weighted = np.float64(output) * weight
        total += weighted
        squares += weighted * output
        above += weight if rank > np.int32(bar) else np.float32(0)
        peak = max(peak, rank)
    tally[SUM] += total
    tally[SQUARES] += squares
    tally[ABOVE] += above
    tally[PEAK] = peak


@kernel
def rate(
    forest: Forest, program: Program, problem: Problem, tallies: Floats, fitness: Floats
) -> None:
    """Turn the tallies of all rows into each tree's fitness."""
    for tree, root in enumerate(forest.roots):
        penalty = problem.size_penalty * forest.nodes[root, SIZE]
        fitness[tree] = _measure(problem, tallies[program.twins[tree]]) - penalty


@step
def _measure(problem: Problem, tally: Floats) -> float:
    majority, minority = tally[MAJORITY], tally[MINORITY]
    weight = problem.majority_weight + problem.minority_weight
    squares = majority[SQUARES] + minority[SQUARES]
    spread = squares - (majority[SUM] + minority[SUM]) ** 2 / weight
    if not spread > _LEAST_VARIATION * squares:  # also when an output was not finite
        return WORST
    majority_right = problem.majority_weight - majority[ABOVE]
    minority_recall = minority[ABOVE] / problem.minority_weight
    if problem.measure == ACCURACY:
        return (majority_right + minority[ABOVE]) / weight
    if problem.measure == BALANCED_ACCURACY:
        return (majority_right / problem.majority_weight + minority_recall) / 2
    gap = minority[SUM] / problem.minority_weight - majority[SUM] / problem.majority_weight
    separation = problem.majority_weight * problem.minority_weight / weight * gap**2 / spread
    return math.sqrt(separation) + minority_recall if problem.measure == CORR_MIN else separation
