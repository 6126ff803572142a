"""Candidate terms `A > B`, which compare two genes within a sample.

Learning sees only each sample's ranks, so no increasing transformation of a sample changes it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._common.errors import InputError
from evorules._data.table import Table
from evorules._formulas.candidates import NOISE, NOISE_OF_KEPT, ScaledColumns, Signature
from evorules._formulas.screening import Contrast, best_of_each
from evorules._formulas.signature import Imitation
from evorules._formulas.teacher import Classes, Teacher
from evorules._model.expressions import Expression, PairComparison

# The genes that rise most in a class are each paired with those that fall most.
_PAIRS_TRIED, _PAIRS_KEPT = 2500, 400

# Another platform moves a gene by about this share of a sample's ranks. A pair is judged by how it
# would come out after such a move, so those whose genes lie far apart are preferred.
_RANK_NOISE = 0.1


@dataclass(frozen=True, eq=False)
class GenePairs:
    """`ranks` is (genes, rows). The terms are the `kept` columns', and then each (gene, gene)."""

    names: list[str]
    ranks: Floats32
    is_missing: Bools
    kept: ScaledColumns
    most_columns: int

    @classmethod
    def of(cls, table: Table, is_gene: Bools, kept: ScaledColumns, most_columns: int) -> Self:
        genes = table.select(np.flatnonzero(is_gene))
        if len(genes.names) < 2:
            raise InputError("within_sample compares columns of numbers, so it needs at least two")
        ranks, is_missing = np.array(list(map(_ranks, genes.values))).T, np.isnan(genes.values).T
        means = np.nansum(ranks, axis=1) / np.maximum((~is_missing).sum(axis=1), 1)
        ranks = np.where(is_missing, means[:, None], ranks).astype(np.float32)
        return cls(list(genes.names), ranks, is_missing, kept, most_columns)

    def signature(
        self, classes: Classes, random: np.random.Generator | None = None, deadline: float = 0.0
    ) -> Signature:
        kept = self.kept.values * self.kept.units[:, None]
        inputs = np.vstack([kept, self.ranks / max(self.ranks.std(axis=1).mean(), 1e-6)])
        teacher = Teacher.of(inputs, classes, np.arange(len(inputs)) < len(kept))
        pairs = self._promising(classes)
        merits = np.abs(classes.centred(self._expected(pairs)) @ teacher.scores)
        pairs = pairs[best_of_each(merits, max(_PAIRS_KEPT, 4 * self.most_columns))]
        expected = self._expected(pairs)
        centred = classes.centred(np.vstack([kept, expected])).astype(np.float64)
        genes = np.unique(pairs)
        reads = np.vstack(
            [np.zeros((len(kept), len(genes)), np.bool_), (pairs[:, :, None] == genes).any(axis=1)]
        )
        # A comparison is all or nothing about its expected value, and shares its genes' noise.
        flips = (1 - expected**2) @ classes.shares
        own_noise = np.append(np.full(len(kept), NOISE_OF_KEPT / classes.n_rows), flips)
        gene_noise = reads.astype(np.float32) @ reads.T * (NOISE / classes.n_rows / 2)
        imitation = Imitation(
            centred @ centred.T + np.diag(own_noise) + gene_noise,
            centred @ teacher.scores,
            reads,
            np.arange(len(reads)) < len(kept),
            self.most_columns,
            most_terms=self.most_columns // 2,
        )
        chosen = imitation.best(random, deadline)
        weights, best = imitation.weights(chosen), pairs[chosen[len(kept) :] - len(kept)]
        is_turned = _turned_for_ties(weights[len(kept) :])
        weights[len(kept) :][is_turned] *= -1
        first, second = np.where(is_turned[:, None], best[:, ::-1], best).T
        is_above = self.ranks[first] > self.ranks[second]
        is_above &= ~self.is_missing[first] & ~self.is_missing[second]
        return Signature.of(
            np.append(np.arange(len(kept)), len(kept) + first * len(self.names) + second),
            np.vstack([kept, 2 * is_above.astype(np.float32)]),
            np.append(self.kept.units, np.full(len(first), 2.0)),
            weights,
            classes,
        )

    def expression(self, term: int) -> Expression:
        if term < len(self.kept.values):
            return self.kept.expression(term)
        first, second = divmod(term - len(self.kept.values), len(self.names))
        return PairComparison(self.names[first], -1.0, self.names[second], ">", 0.0)

    def _promising(self, classes: Classes) -> Ints:
        """(pairs, 2) of a gene that is high in some class and one that is low in it."""
        count = min(math.isqrt(_PAIRS_TRIED // len(classes.positives)), len(self.names) - 1)
        pairs = []
        for members in classes.members:
            order = np.argsort(Contrast.of(self.ranks, members, classes.weights).t, kind="stable")
            high, low = np.divmod(np.arange(count**2), count)
            is_ordered = len(order) - 1 - high > low
            pairs.append(np.column_stack([order[-1 - high], order[low]])[is_ordered])
        return np.unique(np.vstack(pairs), axis=0)

    def _expected(self, pairs: Ints) -> Floats32:
        """(pairs, rows), from −1 where the first gene is surely the lower to 1."""
        return np.tanh((self.ranks[pairs[:, 0]] - self.ranks[pairs[:, 1]]) / _RANK_NOISE)


def _turned_for_ties(weights: Floats) -> Bools:
    """The pairs to write the other way round, so that ties favour no class.

    A tie fails a comparison, and shallow counts have many. `weights` is (pairs, positives).
    """
    is_turned, total = np.zeros(len(weights), np.bool_), np.zeros(weights.shape[1])
    for pair in np.argsort(-np.abs(weights).max(axis=1), kind="stable"):
        is_turned[pair] = total @ weights[pair] > 0
        total += -weights[pair] if is_turned[pair] else weights[pair]
    return is_turned


def _ranks(sample: Floats) -> Floats:
    """From 0 to 1, the same for equal values, and NaN where missing."""
    is_known, ranks = ~np.isnan(sample), np.full(len(sample), np.nan)
    _, places, counts = np.unique(sample[is_known], return_inverse=True, return_counts=True)
    ranks[is_known] = (counts.cumsum() - counts / 2)[places] / max(len(places), 1)
    return ranks
