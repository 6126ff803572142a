"""The best comparison and the best ramp of each column, from histograms of the derivatives.

Gains are the second-order estimate of gradient boosting, for a term whose intercept moves with it.
"""

from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints, Records
from evorules._learning import simd
from evorules._learning.jit import inlined, kernel
from evorules._rules.kernels.binning import N_BINS, Bins
from evorules._rules.kernels.comparisons import Rows
from evorules._rules.kernels.thresholds import move_off_values

LARGEST_SET = 8

# What a test does with its bin: holds up to it, above it, in it alone, or in or outside a set.
UP_TO, BEYOND, ALONE, INSIDE, OUTSIDE = range(5)

TEST = np.dtype([("gain", "f8"), ("kind", "i8"), ("size", "i8"), ("bins", "i8", (LARGEST_SET,))])
RAMP = np.dtype([("gain", "f8"), ("low", "f8"), ("high", "f8")])

# In hessian. It keeps a handful of rows from looking like a find.
_SHRINKAGE = 1.0

# A test and its opposite often gain the same. Then `>` wins, and not whichever rounding favours.
_SECOND_CHOICE = 1 - 1e-6

# Columns whose histograms are filled together. In one alone, each row of a common bin would wait
# for the sum of the row before it.
_ABREAST = 4


class Binning(NamedTuple):
    """Each column's bins: gaps in bin 0, then special codes, then from `first` up to `end` its
    numbers in order or its categories. `centres` has their means, and `knots` a ramp's ends.
    """

    is_categorical: Bools
    first: Ints
    end: Ints
    centres: Floats
    knots: Floats
    n_knots: Ints


class Sums(NamedTuple):
    """Of the rows that a term covers whatever its new test says, and of all the rows."""

    gradient: float
    hessian: float
    total_gradient: float
    total_hessian: float


class Scratch(NamedTuple):
    """`pairs` and `histograms` have a gradient and a hessian for each of `rows` and each bin."""

    rows: Ints
    pairs: Floats
    histograms: Floats
    members: Ints
    rates: Floats

    @classmethod
    def allocate(cls, n_rows: int) -> Self:
        return cls(
            np.empty(n_rows, np.int64),
            np.empty((n_rows, 2)),
            np.empty((_ABREAST, N_BINS, 2)),
            np.empty(LARGEST_SET + 1, np.int64),
            np.empty(LARGEST_SET + 1),
        )


@kernel
def settle_threshold(comparisons: Records, rows: Rows) -> None:
    move_off_values(comparisons[0], rows)


@inlined
def _gather(
    always: Bools, at_most: Bools, derivatives: Floats32, scratch: Scratch
) -> tuple[Ints, Sums]:
    """The rows that the new test decides. Their derivatives go to `scratch.pairs`."""
    rows, pairs, n_rows = scratch.rows, scratch.pairs, 0
    covered_gradient = covered_hessian = total_gradient = total_hessian = 0.0
    for row in range(len(always)):
        gradient, hessian = np.float64(derivatives[0, row]), np.float64(derivatives[1, row])
        total_gradient, total_hessian = total_gradient + gradient, total_hessian + hessian
        covered_gradient += gradient * always[row]
        covered_hessian += hessian * always[row]
        place = np.uint64(n_rows)
        rows[place], pairs[place, 0], pairs[place, 1] = row, gradient, hessian
        n_rows += at_most[row] > always[row]
    sums = Sums(covered_gradient, covered_hessian, total_gradient, total_hessian + 1e-9)
    return rows[:n_rows], sums


@inlined
def _fill_histograms(bins: Bins, columns: Ints, rows: Ints, scratch: Scratch) -> None:
    """Of the first `_ABREAST` columns. If there are fewer, the last is repeated."""
    histograms, last = scratch.histograms, len(columns) - 1
    abreast = columns[0], columns[min(1, last)], columns[min(2, last)], columns[min(3, last)]
    for slot in range(_ABREAST):
        for sums in histograms[slot]:
            sums[0] = sums[1] = 0.0
    for index in range(len(rows)):
        row, pair = np.uint64(rows[index]), simd.load(scratch.pairs[index], 0, 2)
        for slot in range(_ABREAST):
            sums = histograms[slot, bins[abreast[slot], row]]
            simd.store(sums, 0, simd.load(sums, 0, 2) + pair)


@inlined
def _gain(gradient: float, hessian: float, square: float, sums: Sums) -> float:
    """From the sums of gradient × value, hessian × value and hessian × value².

    It has the sign that the term's weight would have.
    """
    mean = hessian / sums.total_hessian
    centred = gradient - mean * sums.total_gradient
    return 0.5 * centred * abs(centred) / (max(square - mean * hessian, 0.0) + _SHRINKAGE)


@inlined
def _rule_gain(gradient: float, hessian: float, sums: Sums) -> float:
    return _gain(sums.gradient + gradient, sums.hessian + hessian, sums.hessian + hessian, sums)


@inlined
def _permitted(gain: float, sign: int) -> float:
    """Its size, unless the weight must have the other sign."""
    return abs(gain) if gain * sign >= 0 else 0.0


@inlined
def _offer(tests: Records, index: int, gain: float, kind: int, place: int) -> None:
    test = tests[index]
    if gain > test.gain:
        test.gain, test.kind, test.size = gain, kind, 1
        test.bins[0] = place


@inlined
def _totals(histogram: Floats, first: int, end: int) -> tuple[float, float]:
    gradient = hessian = 0.0
    for place in range(first, end):
        gradient, hessian = gradient + histogram[place, 0], hessian + histogram[place, 1]
    return gradient, hessian


@inlined
def _offer_thresholds(
    histogram: Floats, first: int, end: int, sums: Sums, direction: int, tests: Records, index: int
) -> None:
    all_gradient, all_hessian = _totals(histogram, first, end)
    gradient = hessian = 0.0
    for place in range(first, end - 1):
        if histogram[place, 1] > 0:
            gradient, hessian = gradient + histogram[place, 0], hessian + histogram[place, 1]
            above = _rule_gain(all_gradient - gradient, all_hessian - hessian, sums)
            below = _rule_gain(gradient, hessian, sums)
            _offer(tests, index, _permitted(above, direction), BEYOND, place)
            _offer(tests, index, _permitted(below, -direction) * _SECOND_CHOICE, UP_TO, place)


@inlined
def _rank_categories(histogram: Floats, first: int, end: int, sign: float, scratch: Scratch) -> int:
    """Put the categories with the highest rates times `sign` in `members`, and count them."""
    members, rates, n_ranked = scratch.members, scratch.rates, 0
    for place in range(first, end):
        if histogram[place, 1] > 0:
            rate, rank = (
                sign * histogram[place, 0] / (histogram[place, 1] + 5 * _SHRINKAGE),
                n_ranked,
            )
            while rank > 0 and rate > rates[rank - 1]:
                members[rank], rates[rank] = members[rank - 1], rates[rank - 1]
                rank -= 1
            members[rank], rates[rank] = place, rate
            n_ranked = min(n_ranked + 1, LARGEST_SET)
    return n_ranked


@inlined
def _offer_sets(
    histogram: Floats,
    first: int,
    end: int,
    sums: Sums,
    tests: Records,
    index: int,
    scratch: Scratch,
) -> None:
    """The best set is among the categories with the highest or lowest rates (Fisher 1958)."""
    (all_gradient, all_hessian), members = _totals(histogram, 0, N_BINS), scratch.members
    for sign in (1.0, -1.0):
        n_ranked = _rank_categories(histogram, first, end, sign, scratch)
        gradient = hessian = 0.0
        for size in range(1, min(n_ranked, max(end - first - 1, 1)) + 1):
            chosen = members[size - 1]
            gradient, hessian = gradient + histogram[chosen, 0], hessian + histogram[chosen, 1]
            inside = abs(_rule_gain(gradient, hessian, sums))
            outside = abs(_rule_gain(all_gradient - gradient, all_hessian - hessian, sums))
            # Each further category must add a little, or a set would take in every rare one.
            gain, test = max(inside, outside) - 0.25 * (size - 1), tests[index]
            if gain > test.gain:
                test.gain, test.size = gain, size
                test.kind = OUTSIDE if outside > inside * (1 + 1e-6) else INSIDE
                for member in range(size):
                    test.bins[member] = members[member]


@inlined
def _find_ramp(
    histogram: Floats,
    binning: Binning,
    column: int,
    sums: Sums,
    direction: int,
    ramps: Records,
    index: int,
) -> None:
    knots, centres = binning.knots[column, : binning.n_knots[column]], binning.centres[column]
    start, end, best = binning.first[column], binning.end[column], ramps[index]
    for lower in range(len(knots) - 1):
        low = knots[lower]
        while start < end and centres[start] <= low:
            start += 1
        top_gradient, top_hessian = _totals(histogram, start, end)
        place, gradient, hessian, square = start, 0.0, 0.0, 0.0
        for high in knots[lower + 1 :]:
            while place < end and centres[place] < high:
                rise = centres[place] - low
                gradient += histogram[place, 0] * rise
                hessian += histogram[place, 1] * rise
                square += histogram[place, 1] * rise * rise
                top_gradient -= histogram[place, 0]
                top_hessian -= histogram[place, 1]
                place += 1
            width = high - low
            gain = _gain(
                gradient / width + top_gradient,
                hessian / width + top_hessian,
                square / width / width + top_hessian,
                sums,
            )
            gain = _permitted(gain, direction)
            if square > 0 and gain > best.gain:  # with no row on its slope it would be a step
                best.gain, best.low, best.high = gain, low, high


@kernel
def scan_columns(
    bins: Bins,
    binning: Binning,
    directions: Ints,
    columns: Ints,
    always: Bools,
    at_most: Bools,
    derivatives: Floats32,
    tests: Records,
    ramps: Records,
    scratch: Scratch,
) -> None:
    """For each of `columns`, the best test and, unless `ramps` is empty, the best ramp.

    Both start with no gain. The test is for a rule that holds on the rows `always` if it fails, and
    on those of `at_most` if it passes. `bins` is (columns, rows) and `derivatives` (2, rows).
    `directions` has 1 or -1 for a column with which the score may only rise or fall.
    """
    rows, sums = _gather(always, at_most, derivatives, scratch)
    for index, column in enumerate(columns):
        if index % _ABREAST == 0:
            _fill_histograms(bins, columns[index:], rows, scratch)
        histogram = scratch.histograms[index % _ABREAST]
        first, end = binning.first[column], binning.end[column]
        for place in range(first if len(ramps) else 1):  # a special code is a line of its own
            if histogram[place, 1] > 0:
                gain = abs(_rule_gain(histogram[place, 0], histogram[place, 1], sums))
                _offer(tests, index, gain, ALONE, place)
        if binning.is_categorical[column]:
            _offer_sets(histogram, first, end, sums, tests, index, scratch)
        else:
            _offer_thresholds(histogram, first, end, sums, directions[column], tests, index)
            if len(ramps):
                _find_ramp(histogram, binning, column, sums, directions[column], ramps, index)
