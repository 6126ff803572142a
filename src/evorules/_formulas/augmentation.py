"""The rows that formulas are evolved and calibrated on: the training rows, with noise.

A few dozen rows and thousands of columns can be fitted perfectly in countless ways. So the columns
are shortlisted, their class means are shrunk together, and each row is shown several times
with noise. The noise does for any formula what a ridge penalty does for a linear one.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._data.table import Labels
from evorules._formulas.one_vs_rest import positive_classes
from evorules._formulas.screening import Shortlist
from evorules._formulas.terminals import Terminals, scaled_robustly, with_short_numbers
from evorules._learning.weights import effective_rows

# The noise's variance is this over the number of rows. A class is shown until it has so many rows.
_NOISE = 10.0
_ROWS_PER_CLASS = 256


@dataclass(frozen=True, eq=False)
class AugmentedData:
    """`values` is (terminals, rows). `weights` add up to 1, and are worth `n_rows` real rows."""

    terminals: Terminals
    shortlists: dict[int, Shortlist]
    values: Floats32
    codes: Ints
    weights: Floats
    n_rows: float

    @classmethod
    def of(
        cls,
        terminals: Terminals,
        labels: Labels,
        weights: Floats,
        random: np.random.Generator,
        jobs: int,
    ) -> Self:
        terminals = scaled_robustly(terminals, _limit(len(labels), len(terminals)), jobs)
        terminals, shortlists = _screen(terminals, labels, weights)
        values = terminals.values()
        for code, shortlist in shortlists.items():
            in_class = labels.codes == code
            _shrink_means(shortlist.bias, values, in_class, both_sides=len(shortlists) == 1)
        n_rows = effective_rows(weights)
        rows, noise = _repeat_with_noise(labels.codes, len(terminals), random)
        variance = _NOISE / max(n_rows, _NOISE)
        # A test spans 0 to 1, half of what a number spans.
        noise *= math.sqrt(variance) / (1 + terminals.is_test[:, None])
        weights = (weights / np.bincount(rows) / weights.sum())[rows]
        noisy = values[:, rows] + noise
        # Tests of gaps are flipped instead: with noise, their powers would pass for new formulas.
        gaps = terminals.take(terminals.gap_tests).values()[:, rows] != 0
        noisy[terminals.gap_tests] = gaps ^ (random.random(gaps.shape) < variance / 4)
        return cls(terminals, shortlists, noisy, labels.codes[rows], weights, n_rows)


def _screen(
    terminals: Terminals, labels: Labels, weights: Floats
) -> tuple[Terminals, dict[int, Shortlist]]:
    values = terminals.values()
    shortlists = {
        code: Shortlist.of(values, labels.codes == code, weights)
        for code in positive_classes(labels)
    }
    kept = np.unique(np.concatenate([shortlist.terminals for shortlist in shortlists.values()]))
    renumbered = {code: shortlist.among(kept) for code, shortlist in shortlists.items()}
    return with_short_numbers(terminals.take(kept)), renumbered


def _shrink_means(bias: Floats, values: Floats32, in_class: Bools, *, both_sides: bool) -> None:
    """Take `bias` off each difference. The smaller side owes more of its mean to chance."""
    values[:, in_class] -= bias[:, None] * (1 - in_class.mean())
    if both_sides:
        values[:, ~in_class] += bias[:, None] * in_class.mean()


def _limit(n_rows: int, n_terminals: int) -> float:
    """How many spreads from its centre a number may be. With few rows, outliers mislead most."""
    return 1.0 if n_rows < n_terminals else 2.0


def _repeat_with_noise(
    codes: Ints, n_terminals: int, random: np.random.Generator
) -> tuple[Ints, Floats32]:
    """Row numbers, and standard noise for them. It comes in opposite pairs, so it moves no mean."""
    pairs = np.ceil(_ROWS_PER_CLASS / 2 / np.bincount(codes)[codes]).astype(np.int64)
    half = np.repeat(np.arange(len(codes)), pairs)
    noise = random.standard_normal((n_terminals, len(half)), np.float32)
    return np.tile(half, 2), np.hstack([noise, -noise])
