"""A bounded, weighted sample of a stream's rows, in which a rare class stays whole."""

import math
from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints, enlarged

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 5000, 1000, 2_000_000
_FEWEST_OF_A_CLASS = 20


class Reservoir(NamedTuple):
    """Rows, oldest first, whose `weights` make up for the rows that were thinned out.

    A row's `importance` is high if it was predicted badly, and makes it likelier to stay.
    """

    values: Floats
    labels: Ints
    weights: Floats
    ages: Floats
    importance: Floats

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 0)), np.zeros(0, np.int64), *np.zeros((3, 0)))

    def take(self, rows: Ints) -> Self:
        return type(self)._make(part.take(rows, axis=0) for part in self)

    def younger_than(self, age: float) -> Self:
        first = np.count_nonzero(self.ages >= age)
        return type(self)._make(part[first:] for part in self)

    def fading(self, half_life: float) -> Floats32:
        """What is left of each row's weight at its age. NumPy's `exp` is fastest on float32."""
        return np.exp((self.ages * (math.log(0.5) / half_life)).astype(np.float32))

    def widened(self, n_columns: int) -> Self:
        if self.values.shape[1] == n_columns:
            return self
        return self._replace(values=enlarged(self.values, (len(self.values), n_columns), np.nan))

    def followed_by(self, newer: "Reservoir") -> Self:
        older = self.widened(newer.values.shape[1])
        return type(self)._make(map(np.concatenate, zip(older, newer, strict=True)))

    def thinned(self, half_life: float, generator: np.random.Generator) -> Self:
        """The larger classes share the room that the smaller leave. Expected weights are kept."""
        room = np.clip(_MOST_CELLS // max(self.values.shape[1], 1), _FEWEST_ROWS, _MOST_ROWS)
        counts, weights = np.bincount(self.labels), np.zeros(len(self.labels))
        classes, counts = np.flatnonzero(counts), counts[counts > 0]
        smaller = np.cumsum([0, *np.sort(counts)[:-1]])
        share = max(((room - smaller) // np.arange(len(counts), 0, -1)).max(), _FEWEST_OF_A_CLASS)
        sizes = self.weights * self.importance * self.fading(half_life)
        for label in classes:
            rows = np.flatnonzero(self.labels == label)
            chances = _chances(sizes[rows], share)
            # Systematic sampling spreads the rows that stay evenly over time.
            marks = np.floor(generator.random() + np.cumsum(chances))
            staying = np.flatnonzero(np.diff(marks, prepend=0) > 0)
            weights[rows[staying]] = self.weights[rows[staying]] / chances[staying]
        return self._replace(weights=weights).take(np.flatnonzero(weights > 0))


def _chances(sizes: Floats, total: int) -> Floats:
    """In proportion to `sizes` but at most 1, and adding up to at most `total`."""
    if len(sizes) <= total:
        return np.ones(len(sizes))
    # With the k largest sure to stay, the others share total - k places. The right k gives least.
    size_of_a_place = np.cumsum(np.sort(sizes))[-total:] / np.arange(1, total + 1)
    return np.minimum(sizes / size_of_a_place.min(), 1)
