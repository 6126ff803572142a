"""The dense model that a signature imitates: ridge regression on every column.

A few dozen labels single out the best of thousands of genes largely by chance. The teacher's score
pools all the genes, so a gene that follows it has the support of the others as well.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._data.table import Labels
from evorules._formulas.one_vs_rest import balanced, positive_classes
from evorules._formulas.screening import Contrast, best_of_each
from evorules._learning.weights import effective_rows

# The share of the prior variance that all columns have alike, since one whose classes' means are
# equal may still help beside others.
_EVEN_SHARE = 0.1

# Tall tables give the teacher only their most promising columns, which bounds its time.
_MOST_CELLS, _FEWEST_COLUMNS = 1 << 21, 512

_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Classes:
    """Each row's class among those with rows, and its weight, which is 0 if it is held out.

    Scores are for the classes in `positives`: the rarer of two, or else all.
    """

    codes: Ints
    positives: Ints
    weights: Floats

    @classmethod
    def of(cls, labels: Labels, weights: Floats) -> Self:
        present, codes = np.unique(labels.codes, return_inverse=True)
        return cls(codes, present.searchsorted(positive_classes(labels)), weights)

    @cached_property
    def shares(self) -> Floats:
        """The weights, adding up to 1 and to the same for each class."""
        shares = balanced(self.weights, self.codes)
        return shares / shares.sum()

    @cached_property
    def n_rows(self) -> float:
        """How many rows of equally common classes would tell as much."""
        return effective_rows(self.shares)

    @cached_property
    def members(self) -> Bools:
        """(positives, rows)."""
        return self.codes == self.positives[:, None]

    def centred(self, values: Floats32) -> Floats32:
        """`values` (terms, rows), centred and weighted so that their products are covariances."""
        centred = values - (values @ self.shares.astype(np.float32))[:, None]
        centred *= np.sqrt(self.shares, dtype=np.float32)
        return centred


@dataclass(frozen=True, eq=False)
class Teacher:
    """`weights` is (terms, positives). `scores` is (rows, positives), centred by `Classes`."""

    weights: Floats32
    scores: Floats32

    @classmethod
    def of(cls, values: Floats32, classes: Classes, is_kept: Bools) -> Self:
        """`values` is (terms, rows). The prior's variance is 1, and the penalty one row's."""
        prior = _prior_variances(values, classes, is_kept)
        used = best_of_each(prior, max(_MOST_CELLS // values.shape[1], _FEWEST_COLUMNS))
        spreads = np.sqrt(prior[used].mean(axis=1), dtype=np.float32)[:, None]
        inputs = classes.centred(values[used]) * spreads
        size = np.float32(np.sqrt(max(np.square(inputs).sum(), _LEAST_VARIANCE)))
        inputs /= size
        targets = classes.centred(classes.members.astype(np.float32)).T
        solution = _ridge(inputs, targets, 1 / classes.n_rows)
        weights = np.zeros((len(values), len(classes.positives)), np.float32)
        weights[used] = solution * spreads / size
        return cls(weights, inputs.T @ solution)


def _prior_variances(values: Floats32, classes: Classes, is_kept: Bools) -> Floats:
    """(terms, positives): in proportion to the square of the effect that is likely to come back.

    So the teacher is sparse where a few genes stand out, and dense where many differ a little. A
    kept column was not picked from thousands, so none of its effect is put down to chance.
    """
    contrasts = (Contrast.of(values, members, classes.weights) for members in classes.members)
    effects = np.column_stack([np.where(is_kept, c.t, c.shrunk_t()) for c in contrasts])
    squares = effects**2 / ((effects**2).sum(axis=0) + _LEAST_VARIANCE)
    prior = (1 - _EVEN_SHARE) * squares + _EVEN_SHARE / len(values)
    # A kept column counts for as much of the prior as it explains of the classes by itself.
    explained = (effects[is_kept] ** 2 + 1) / (effects[is_kept] ** 2 + classes.n_rows)
    prior[is_kept] = np.maximum(prior[is_kept], explained)
    return prior


def _ridge(inputs: Floats32, targets: Floats32, penalty: float) -> Floats32:
    """Solved over the terms or over the rows, whichever are fewer."""

    def solve(products: Floats32, right: Floats32) -> Floats32:
        return np.linalg.solve(products + penalty * np.eye(len(products)), right).astype(np.float32)

    if len(inputs) < len(targets):
        return solve(inputs @ inputs.T, inputs @ targets)
    return inputs @ solve(inputs.T @ inputs, targets)
