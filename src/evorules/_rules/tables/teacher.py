"""A steadier target than the labels, for a table with few rows.

A card fitted to few labels chooses its lines by luck. The mean of several cards and ridge models
does not, but cannot be read. So the card is fitted to what that teacher says, on the rows and on
copies of them that are mixed with other rows.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats32, Ints
from evorules._learning.batch import Training
from evorules._learning.threads import map_on_threads
from evorules._model.expressions import CardLine, Ramp
from evorules._model.logistic import Outcomes, regress, risks_and_loss
from evorules._rules.kernels import histograms
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Grid, Sample
from evorules._rules.tables.search import Search

N_FOLDS, _GENERATIONS, _FEWEST_COMPARISONS = 5, 5, 30
_N_COPIES, _SWAPPED_SHARE = 3000, 1 / 3

# From strong to weak. A fold's model has only the lines that say most on their own.
_RIDGES = 4.0 ** np.arange(4, -4, -1)
_MOST_RIDGE_LINES, _MOST_RIDGE_CATEGORIES = 300, 64
_N_BENDS, _STRAIGHT_SCALE = 4, 2.0

# The cards' shares of the blend to try. Held-out rows judge single cards, whose mean is better, so
# the cards get a little more than the share that does best there.
_SHARES, _BAGGING_BONUS = (0.0, 0.25, 0.5, 0.75, 1.0), 0.1

# If the teacher leaves less than this share of the loss on held-out rows, the labels have so little
# noise that they are the better guide. Copies would only take the card to rows that never occur.
_NOISE_FREE = 0.15

# Risks have no noise to fit, so a line has only to be worth its reader's time, and needs no prior.
_TAUGHT_PENALTY, _TAUGHT_RIDGE = 0.5, 0.02


class Lesson(NamedTuple):
    """What to fit a card to and at what price, and the lines of the teacher's own cards."""

    sample: Sample
    limits: Limits
    lines: list[CardLine]


def teach(sample: Sample, limits: Limits, training: Training) -> Lesson:
    """Each member leaves out one fold of the rows, on which the ridge and the blend are chosen."""
    random, outcomes = np.random.default_rng(training.seed), sample.outcomes
    folds = np.argsort(np.lexsort((random.random(sample.n_rows), *outcomes.targets))) % N_FOLDS
    seeds, mixed = random.integers(2**32, size=N_FOLDS).tolist(), _with_copies(sample, random)
    roomy = replace(limits, max_comparisons=max(limits.max_comparisons, _FEWEST_COMPARISONS))

    def card_and_scores(fold: int) -> tuple[list[CardLine], Floats32]:
        rows = np.flatnonzero(folds != fold)
        search = Search(sample.take(rows, outcomes.take(rows)), roomy, Random(seeds[fold]))
        lines, fitted, _ = search.evolve(_GENERATIONS, training.out_of_time)
        return lines, fitted.weights.astype(np.float32) @ mixed.values(lines)

    cards = map_on_threads(card_and_scores, range(N_FOLDS), training.jobs)
    by_cards = np.array([scores for _, scores in cards])
    lines = [line for its, _ in cards for line in its]
    by_ridge = _ridge_scores(sample, mixed, folds, training.out_of_time)

    def blend(share: float) -> Floats32:
        return share * by_cards + (1 - share) * by_ridge

    share = min(_SHARES, key=lambda share: _held_out_loss(blend(share), outcomes, folds))
    bare_loss = regress(sample.values([]), outcomes).loss
    if _held_out_loss(blend(share), outcomes, folds) < _NOISE_FREE * bare_loss:
        return Lesson(
            sample, replace(limits, penalty=limits.penalty / 2, ridge=_TAUGHT_RIDGE), lines
        )
    scores = blend(min(share + _BAGGING_BONUS, 1.0)).mean(axis=0)
    risks, _ = risks_and_loss(scores, mixed.outcomes)
    mixed.outcomes = mixed.outcomes._replace(targets=risks)
    return Lesson(mixed, replace(limits, penalty=_TAUGHT_PENALTY, ridge=_TAUGHT_RIDGE), lines)


def _with_copies(sample: Sample, random: np.random.Generator) -> Sample:
    """The rows, then copies of as much weight in all, in which some cells come from other rows."""
    (n_columns, n_rows), (targets, weights) = sample.bins.shape, sample.outcomes
    chances = weights.astype(np.float64) / weights.sum(dtype=np.float64)
    originals = random.choice(n_rows, _N_COPIES, p=chances)
    donors = random.choice(n_rows, (n_columns, _N_COPIES), p=chances)
    copies = np.where(random.random(donors.shape) < _SWAPPED_SHARE, donors, originals)
    cells = np.hstack([np.broadcast_to(np.arange(n_rows), (n_columns, n_rows)), copies])
    weights = np.concatenate([weights, np.full(_N_COPIES, weights.sum() / _N_COPIES)])
    return sample.take(cells, Outcomes(np.hstack([targets, targets[:, originals]]), weights))


def _ridge_lines(grid: Grid) -> dict[CardLine, float]:
    """Gaps, codes and categories, and for each number a long ramp and short ones that bend it.

    Each has a scale, which sets how freely its weight grows.
    """
    scales: dict[CardLine, float] = {}
    for column, name in enumerate(grid.names):
        first, end = grid.binning.first[column], grid.binning.end[column]
        counts, knots = np.bincount(grid.bins[column])[:end], grid.knots(column).tolist()
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for place in commonest[:_MOST_RIDGE_CATEGORIES].tolist():
            if place < first:
                scales[grid.test(column, histograms.ALONE, [place])] = 1
            elif grid.binning.is_categorical[column]:
                scales[grid.test(column, histograms.INSIDE, [place])] = 1
            elif len(knots) < 2 and place < end - 1:
                scales[grid.test(column, histograms.BEYOND, [place])] = 1
        if len(knots) >= 2:
            places = np.linspace(0, len(knots) - 1, _N_BENDS + 1).round().astype(int)
            ends = sorted({knots[place] for place in places})
            scales |= {Ramp(name, *pair): 1 for pair in pairwise(ends)}
            scales[Ramp(name, ends[0], ends[-1])] = _STRAIGHT_SCALE
    return scales


def _ridge_scores(
    sample: Sample, mixed: Sample, folds: Ints, should_stop: Callable[[], bool]
) -> Floats32:
    """Each fold's model's scores of `mixed`, under the ridge that does best on held-out rows."""
    scales = _ridge_lines(sample.grid)
    lines, outcomes = list(scales), sample.outcomes
    parts = []
    for fold, chosen in enumerate(_strongest_in_each_fold(sample, lines, folds)):
        its = [lines[index] for index in chosen]
        values = mixed.values(its) * np.array([1, *map(scales.get, its)], np.float32)[:, None]
        rows = np.flatnonzero(folds != fold)
        parts.append((values, values[:, rows], outcomes.take(rows)))
    weights = [np.zeros((len(outcomes.targets), len(values))) for values, *_ in parts]
    path: list[tuple[float, Floats32]] = []
    for ridge in _RIDGES:
        scores = []
        for fold, (values, own, its_outcomes) in enumerate(parts):
            fitted = regress(own, its_outcomes, weights[fold], ridge=ridge, tolerance=3.0)
            weights[fold] = fitted.weights
            scores.append(fitted.weights.astype(np.float32) @ values)
        path.append((_held_out_loss(np.array(scores), outcomes, folds), np.array(scores)))
        if should_stop() or (len(path) > 1 and path[-1][0] >= path[-2][0]):
            break
    return min(path, key=lambda step: step[0])[1]


def _strongest_in_each_fold(sample: Sample, lines: list[CardLine], folds: Ints) -> Ints:
    """(folds, lines): those that on their own say most about the labels outside each fold."""
    targets, row_weights = sample.outcomes
    weights = (folds != np.arange(N_FOLDS)[:, None]) * row_weights
    totals = np.maximum(weights.sum(axis=1), 1e-30)
    errors = (targets - (weights @ targets.T / totals[:, None])[:, :, None]) * weights[:, None]
    strengths = np.empty((N_FOLDS, len(lines)))
    for first in range(0, len(lines), _MOST_RIDGE_LINES):  # a wide table has too many to hold
        batch = slice(first, first + _MOST_RIDGE_LINES)
        values = sample.values(lines[batch])[1:].T
        variances = weights @ values**2 - (weights @ values) ** 2 / totals[:, None]
        strengths[:, batch] = ((errors @ values) ** 2).sum(axis=1) / (variances + 1)
    return np.argsort(-strengths, axis=1, kind="stable")[:, :_MOST_RIDGE_LINES]


def _held_out_loss(scores: Floats32, outcomes: Outcomes, folds: Ints) -> float:
    """`scores` is (folds, scored classes, rows)."""
    return risks_and_loss(scores[folds, :, np.arange(len(folds))].T, outcomes)[1]
