"""How well each tree tells a minority class from the rest.

Trees are computed block by block, so every fitness is put together from a few running sums.
"""

import math
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Floats32
from evorules._formulas.kernels.forest import Forest
from evorules._formulas.kernels.program import NO_TREE, Program, block_width, execute
from evorules._learning.jit import inlined, kernel, step, summing

ACCURACY, BALANCED_ACCURACY, CORR_MIN, GAIN = range(4)
WORST = -np.inf

# A tree's tally is (2 classes, 5 fields). Four are weighted sums over a class's rows: of the
# outputs, their squares, their products with the baseline, and the outputs that clear a bar. PEAK
# is the greatest `_rank` of an output.
MAJORITY, MINORITY = range(2)
SUM, SQUARES, PRODUCTS, ABOVE, PEAK = range(5)
_BELOW_ZERO = -1

# Outputs whose variance is a smaller share of their mean square are constant but for rounding.
_LEAST_VARIATION = 1e-10
_LEAST_VARIANCE_LEFT = 1e-4


class Problem(NamedTuple):
    """The rows to learn from, the majority first, and what counts as doing well on them.

    `columns` is (terminals, rows and `LANES` more). Each node takes `size_penalty` off a fitness.

    `GAIN` is the squared partial correlation of a tree with the class, given `baseline`: the share
    of what the baseline leaves unexplained that the tree explains. The baseline is all 0, or has a
    weighted mean of 0 and variance of 1; `baseline_fit` is its correlation with the class.
    """

    columns: Floats32
    weights: Floats32
    n_majority: int
    majority_weight: float
    minority_weight: float
    measure: int
    size_penalty: float
    baseline: Floats32
    baseline_fit: float


@inlined
def clear(tallies: Floats) -> None:
    for tree in range(len(tallies)):
        for side in range(2):
            tally = tallies[tree, side]
            tally[SUM] = tally[SQUARES] = tally[PRODUCTS] = tally[ABOVE] = 0.0
            tally[PEAK] = _BELOW_ZERO


@step
def tally_rows(
    program: Program, problem: Problem, row: int, stop: int, slots: Floats32, tallies: Floats
) -> None:
    """Add the rows up to `stop` to `tallies`. Corr_Min's minority needs the majority's peak."""
    instructions = program.instructions[program.start[0] :]
    while row < stop:
        width = block_width(program, stop - row)
        end = min(row + width, stop)
        split = min(max(problem.n_majority, row), end)
        for index in range(len(instructions)):
            instruction = instructions[index]
            execute(instruction, problem.columns, row, width, slots)
            if instruction["tree"] != NO_TREE:
                outputs = slots[instruction["target"] * width :]
                tally = tallies[instruction["tree"]]
                _tally_side(problem, outputs, row, split, tally[MAJORITY], _BELOW_ZERO)
                bar = int(tally[MAJORITY, PEAK]) if problem.measure == CORR_MIN else _BELOW_ZERO
                _tally_side(problem, outputs[split - row :], split, end, tally[MINORITY], bar)
        row = end


@kernel
def tally_stripe(
    program: Program,
    problem: Problem,
    row: int,
    stop: int,
    slots: Floats32,
    totals: Floats,
    tallies: Floats,
) -> None:
    """Tally some rows on their own, but for the majority's peak, which comes from `totals`."""
    clear(tallies)
    for tree in range(len(tallies)):
        tallies[tree, MAJORITY, PEAK] = totals[tree, MAJORITY, PEAK]
    tally_rows(program, problem, row, stop, slots, tallies)


@kernel
def add_stripes(stripes: Floats, totals: Floats) -> None:
    """Add the stripes' tallies to `totals` in their order, whichever was finished first."""
    for tallies in stripes:
        for tree in range(len(totals)):
            for side in range(2):
                tally, total = tallies[tree, side], totals[tree, side]
                for field in range(PEAK):
                    total[field] += tally[field]
                total[PEAK] = max(total[PEAK], tally[PEAK])


@inlined
def _tally_side(
    problem: Problem, outputs: Floats32, row: int, stop: int, tally: Floats, bar: int
) -> None:
    if problem.measure == GAIN:
        _tally_with_baseline(outputs, problem.weights[row:stop], problem.baseline[row:stop], tally)
    else:
        _tally_with_bar(outputs, problem.weights[row:stop], bar, tally)


@summing
def _tally_with_baseline(
    outputs: Floats32, weights: Floats32, baseline: Floats32, tally: Floats
) -> None:
    total, squares, products = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        weighted = np.float64(outputs[i]) * weights[i]
        total += weighted
        squares += weighted * outputs[i]
        products += weighted * baseline[i]
    tally[SUM] += total
    tally[SQUARES] += squares
    tally[PRODUCTS] += products


@summing
def _tally_with_bar(outputs: Floats32, weights: Floats32, bar: int, tally: Floats) -> None:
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


@inlined
def _rank(output: np.float32) -> np.int32:
    """A whole number that is negative if the output is, and otherwise rises with it.

    Unlike a maximum of floats, one of whole numbers can be vectorised. Adding 0 turns −0 into 0.
    """
    return np.float32(output + np.float32(0)).view(np.int32)


@kernel
def compute_fitness(
    forest: Forest, program: Program, problem: Problem, tallies: Floats, fitness: Floats
) -> None:
    """Turn the tallies of all rows into each tree's fitness."""
    for tree, root in enumerate(forest.roots):
        penalty = problem.size_penalty * forest.nodes[root]["size"]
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
    fit = gap * math.sqrt(problem.majority_weight * problem.minority_weight / weight / spread)
    if problem.measure == CORR_MIN:
        # With two classes, the correlation ratio is the size of the correlation with the class.
        return abs(fit) + minority_recall
    correlation = (majority[PRODUCTS] + minority[PRODUCTS]) / math.sqrt(weight * spread)
    new_variance, unexplained = 1 - correlation**2, 1 - problem.baseline_fit**2
    if min(new_variance, unexplained) < _LEAST_VARIANCE_LEFT:
        return 0.0
    return (fit - problem.baseline_fit * correlation) ** 2 / (new_variance * unexplained)
