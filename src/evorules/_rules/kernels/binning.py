"""Cutting a column into bins."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints, enlarged
from evorules._common.bounds import LARGEST
from evorules._learning import simd
from evorules._learning.jit import inlined, kernel
from evorules._rules.kernels.thresholds import short_between

Bins = NDArray[np.uint8]

_FAN_OUT = 16
N_BINS = _FAN_OUT**2


class Marks(NamedTuple):
    """Ascending numbers as a search tree of two levels, padded with infinity."""

    size: int
    leaves: Floats
    root: Floats

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        leaves = enlarged(numbers, (N_BINS,), np.inf)
        return cls(len(numbers), leaves, leaves[_FAN_OUT - 1 :: _FAN_OUT].copy())


@kernel
def cut_at_shares(ordered: Floats, shares: Floats, cuts: Floats) -> int:
    """Write a short number between each two distinct quantiles of `ordered`, and count them."""
    n_cuts, low = 0, ordered[0]
    for share in shares:
        high = ordered[int(np.rint(share * (len(ordered) - 1)))]
        if high > low:
            cuts[n_cuts] = short_between(low, high)
            n_cuts, low = n_cuts + 1, high
    return n_cuts


@inlined
def _count_below(marks: Marks, value: float) -> int:
    """Two vector comparisons, where a binary search would mispredict half of its branches."""
    start = _FAN_OUT * simd.popcount(simd.pack(simd.load(marks.root, 0, _FAN_OUT) < value))
    return start + simd.popcount(simd.pack(simd.load(marks.leaves, start, _FAN_OUT) < value))


@kernel
def bin_numbers(
    values: Floats, thresholds: Marks, first: int, bins: Bins, centres: Floats, counts: Ints
) -> None:
    """Give each value but NaN its bin from `first` on, and each of those bins its mean.

    `centres` and the scratch `counts` start at zero.
    """
    for row, value in enumerate(values):
        if value == value:
            bins[row] = place = first + _count_below(thresholds, value)
            centres[place] += min(max(value, -LARGEST), LARGEST)
            counts[place] += 1
    for place in range(len(counts)):
        centres[place] /= max(counts[place], 1)


@kernel
def bin_categories(values: Floats, codes: Marks, first: int, bins: Bins) -> None:
    """Give each value but NaN its bin from `first` on. Those not in `codes` share the next."""
    for row, value in enumerate(values):
        if value == value:
            place = _count_below(codes, value)
            bins[row] = first + (place if codes.leaves[place] == value else codes.size)
