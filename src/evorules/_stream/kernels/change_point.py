"""The point at which a model's rate of errors rose."""

import math

from evorules._common.arrays import Ints
from evorules._learning.jit import inlined, kernel

FEWEST_BINS_BEFORE = 5
FEWEST_BINS_AFTER = 2


@inlined
def _log_likelihood(n_errors: int, n_rows: int) -> float:
    total = 0.0
    for count in (n_errors, n_rows - n_errors):
        total += count * math.log(count / n_rows) if count else 0.0
    return total


@kernel
def sharpest_rise(counts: Ints, size: int) -> tuple[int, float]:
    """The split of the bins that best shows a rise, and the root of its likelihood-ratio test.

    `counts` are the errors in bins of `size` rows.
    """
    total, before, best, best_gain = 0, 0, FEWEST_BINS_BEFORE, 0.0
    for count in counts:
        total += count
    unsplit = _log_likelihood(total, size * len(counts))
    for n_before in range(1, len(counts) - FEWEST_BINS_AFTER + 1):
        before += counts[n_before - 1]
        after, n_after = total - before, len(counts) - n_before
        if n_before >= FEWEST_BINS_BEFORE and after * n_before > before * n_after:
            gain = _log_likelihood(before, size * n_before) + _log_likelihood(after, size * n_after)
            if gain - unsplit > best_gain:
                best, best_gain = n_before, gain - unsplit
    return best, math.sqrt(2 * best_gain)
