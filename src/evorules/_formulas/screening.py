"""Which terminals tell a class from the rest, and how much of that is likely to be chance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._data.table import Labels, Table
from evorules._formulas.one_vs_rest import positive_classes
from evorules._formulas.terminals import pieces

# Each variance is raised by this share of the mean variance, as a chance low one inflates t.
_MODERATION = 0.3

_PAIR_CANDIDATES = 512
_MOST_PAIRS = 8
_FALSE_PAIRS = 0.5

# Columns with random gaps are taken for informative in fewer than this share of tables.
_FALSE_GAP_TESTS = 0.1

_EFFECT_GRID, _HISTOGRAM_BINS, _EM_STEPS = 61, 150, 60

# A t beyond this needs no correction, and would spread the grid of effects too thinly.
_CERTAIN = 10.0


@dataclass(frozen=True, eq=False)
class Contrast:
    """One class against the rest: each terminal's moderated t statistic."""

    t: Floats

    @classmethod
    def of(
        cls, values: Floats32, in_class: Bools, weights: Floats, *, of_sizes: bool = False
    ) -> Self:
        """`values` is (terminals, rows). `of_sizes` compares them without their signs."""
        shares = np.stack([weights * ~in_class, weights * in_class], axis=1)
        shares = (shares / shares.sum(axis=0)).astype(np.float32)
        means, squares = np.empty((2, len(values), 2))
        for piece in pieces(*values.shape):
            means[piece] = (np.abs(values[piece]) if of_sizes else values[piece]) @ shares
            squares[piece] = np.square(values[piece]) @ shares
        variances = np.maximum(squares - means**2, 0)
        sizes = 1 / (shares.astype(np.float64) ** 2).sum(axis=0)
        # Halfway between the pooled variance, which is steadier, and one that heeds a rare class.
        mix = (sizes / sizes.sum() + 1 / 2) / 2
        variance = variances @ (mix * sizes / np.maximum(sizes - 1, 1))
        variance = (variance + _MODERATION * variance.mean()) / (1 + _MODERATION)
        differences = means[:, 1] - means[:, 0]
        standard_errors = np.sqrt(np.maximum(variance, 1e-12) * (1 / sizes).sum())
        return cls(differences / standard_errors)

    def strongest(self, count: int) -> Ints:
        return np.argsort(-np.abs(self.t), kind="stable")[:count]

    def shrunk_t(self) -> Floats:
        """The part of each t that is expected to come back on new rows.

        The best of thousands are the best partly by chance. This is empirical Bayes: the
        spread of true effects is estimated from all the t statistics by maximum likelihood.
        """
        counts, edges = np.histogram(self.t.clip(-_CERTAIN, _CERTAIN), _HISTOGRAM_BINS)
        seen = ((edges[:-1] + edges[1:]) / 2)[counts > 0]
        effects = np.linspace(-1, 1, _EFFECT_GRID) * np.abs(seen).max()
        likelihood = np.exp(-0.5 * (seen[:, None] - effects) ** 2)
        prior = np.full(len(effects), 1 / len(effects))
        for _ in range(_EM_STEPS):
            prior *= (counts[counts > 0] / (likelihood @ prior)) @ likelihood / counts.sum()
        expected = likelihood @ (prior * effects) / (likelihood @ prior)
        return self.t - np.interp(self.t, seen, seen - expected)


def best_of_each(merits: Floats | Floats32, count: int) -> Ints:
    """The `count` best terms by `merits` (terms, classes), the classes taking turns to choose."""
    ranked = np.argsort(-merits, axis=0, kind="stable")[:count].ravel()
    terms, turns = np.unique(ranked, return_index=True)
    return np.sort(terms[np.argsort(turns)[:count]])


def informatively_missing(table: Table, labels: Labels) -> Ints:
    """The columns whose gaps tell some class from the rest, by a G-test with Bonferroni's bar.

    A test of every column's gaps would crowd the shortlists of a wide table with chance.
    """
    is_gap = np.isnan(table.values)
    columns, codes = np.flatnonzero(is_gap.any(axis=0)), positive_classes(labels)
    is_gap, n_rows, g = is_gap[:, columns], len(labels), np.zeros(len(columns))
    n_gaps = is_gap.sum(axis=0)
    for code in codes:
        n_inside, inside = labels.counts()[code], is_gap[labels.codes == code].sum(axis=0)
        apart = _log_likelihood(inside, n_inside)
        apart += _log_likelihood(n_gaps - inside, n_rows - n_inside)
        g = np.maximum(g, 2 * (apart - _log_likelihood(n_gaps, n_rows)))
    return columns[g > 2 * np.log(max(len(columns) * len(codes), 1) / _FALSE_GAP_TESTS)]


def _log_likelihood(n_gaps: Ints, n_rows: int) -> Floats:
    counts = np.array([n_gaps, n_rows - n_gaps])
    return (counts * np.log(np.maximum(counts, 1) / n_rows)).sum(axis=0)


def interacting_pairs(
    values: Floats32, in_class: Bools, weights: Floats, contrast: Contrast
) -> Ints:
    """(pairs, 2) of terminals that go together differently in the class than in the rest.

    Such terminals may have equal means in both. They tend to differ in spread, though, and that is
    how the candidates are chosen when there are too many to try every pair.
    """
    priority = contrast.t**2 + Contrast.of(values, in_class, weights, of_sizes=True).t ** 2
    candidates = np.argsort(-priority, kind="stable")[:_PAIR_CANDIDATES]
    residuals = values[candidates]
    signed_shares = np.empty(len(weights), np.float32)
    for side, sign in (in_class, 1), (~in_class, -1):
        shares = weights[side] / weights[side].sum()
        residuals[:, side] -= (residuals[:, side] @ shares)[:, None]
        residuals[:, side] /= np.sqrt(residuals[:, side] ** 2 @ shares + 1e-6)[:, None]
        signed_shares[side] = sign * shares
    differences = np.triu((residuals * signed_shares) @ residuals.T, 1).ravel()
    # Under no interaction each difference is about normal, and this bar lets few of them through.
    n_pairs = max(len(candidates) * (len(candidates) - 1) / 2, 1)
    bar = np.sqrt((signed_shares**2).sum() * 2 * np.log(n_pairs / _FALSE_PAIRS))
    found = np.flatnonzero(np.abs(differences) > bar)
    found = found[np.argsort(-np.abs(differences[found]), kind="stable")[:_MOST_PAIRS]]
    return candidates[np.column_stack(np.divmod(found, len(candidates)))]
