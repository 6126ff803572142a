"""The rows that formulas are evolved and calibrated on: the training rows, made harder.

A few dozen rows and thousands of columns can be fitted perfectly in countless ways. So the columns
are shortlisted, the luck is taken out of their class means, and each row is shown several times
with noise. The noise does for any formula what a ridge penalty does for a linear one.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._data.table import Labels
from evorules._formulas import votes
from evorules._formulas.scaling import scaled_robustly, with_short_numbers
from evorules._formulas.screening import Contrast, interacting_pairs
from evorules._formulas.terminals import Terminals
from evorules._learning.weights import effective_rows

# A class's shortlist has the terminals whose t is still this large without its luck. Where rows are
# plenty it also has others, which may be of use only beside those.
_LEAST_T = 1.0
_LONGEST_LIST, _SHORTEST_LIST, _ROWS_PER_TERMINAL = 150, 8, 10

# The noise's variance is this over the number of rows. A class is shown until it has so many rows.
_NOISE = 10.0
_ROWS_PER_CLASS = 256


@dataclass(frozen=True, eq=False)
class Leads:
    """Where to look for a class: terminals, and (pairs, 2) of them to multiply.

    `luck` is that of all terminals. `n_rows` is how many rows the class against the rest is worth.
    """

    terminals: Ints
    pairs: Ints
    luck: Floats
    n_rows: float

    @classmethod
    def of(cls, values: Floats32, in_class: Bools, weights: Floats) -> Self:
        contrast = Contrast.of(values, in_class, weights)
        luck, n_rows = contrast.luck(), effective_rows(votes.balanced(weights, in_class))
        n_promising = int(np.sum(np.abs(contrast.t) * (1 - luck) >= _LEAST_T))
        length = max(n_promising, _SHORTEST_LIST, int(n_rows / _ROWS_PER_TERMINAL))
        pairs = interacting_pairs(values, in_class, weights, contrast)
        terminals = np.union1d(contrast.strongest(min(length, _LONGEST_LIST)), pairs)
        return cls(terminals, pairs, luck * contrast.gaps, n_rows)

    def among(self, kept: Ints) -> Self:
        """The leads, renumbered for when only the terminals in `kept` are left."""
        terminals, pairs = kept.searchsorted(self.terminals), kept.searchsorted(self.pairs)
        return replace(self, terminals=terminals, pairs=pairs, luck=self.luck[kept])


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`values` is (terminals, rows). `weights` add up to 1, and are worth `n_rows` real rows."""

    terminals: Terminals
    leads: dict[int, Leads]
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
        terminals, leads = _shortlist(terminals, labels, weights)
        values = terminals.values()
        for code, lead in leads.items():
            _take_out(lead.luck, values, labels.codes == code, both_sides=len(leads) == 1)
        n_rows = effective_rows(weights)
        rows, noise = _repeat_with_noise(labels.codes, len(terminals), random)
        # A test spans 0 to 1, half of what a number spans.
        noise *= math.sqrt(_NOISE / max(n_rows, _NOISE)) / (1 + terminals.is_test[:, None])
        weights = (weights / np.bincount(rows) / weights.sum())[rows]
        return cls(terminals, leads, values[:, rows] + noise, labels.codes[rows], weights, n_rows)


def _shortlist(
    terminals: Terminals, labels: Labels, weights: Floats
) -> tuple[Terminals, dict[int, Leads]]:
    values = terminals.values()
    leads = {
        code: Leads.of(values, labels.codes == code, weights) for code in votes.contests(labels)
    }
    kept = np.unique(np.concatenate([lead.terminals for lead in leads.values()]))
    renumbered = {code: lead.among(kept) for code, lead in leads.items()}
    return with_short_numbers(terminals.take(kept)), renumbered


def _take_out(luck: Floats, values: Floats32, in_class: Bools, *, both_sides: bool) -> None:
    """Narrow each gap by its luck. The side with fewer rows owes more of its mean to chance."""
    values[:, in_class] -= luck[:, None] * (1 - in_class.mean())
    if both_sides:
        values[:, ~in_class] += luck[:, None] * in_class.mean()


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
