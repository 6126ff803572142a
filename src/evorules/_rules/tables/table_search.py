"""From labelled rows to the lines and whole points of a card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints
from evorules._learning.batch import Training
from evorules._learning.threads import map_on_threads
from evorules._learning.weights import effective_rows
from evorules._model.expressions import CardLine, columns_of
from evorules._model.logistic import (
    RIDGE,
    Outcomes,
    Regression,
    regress,
    regress_with_signs,
    rounded,
)
from evorules._model.refitting import LOG_ODDS_PER_POINT
from evorules._rules.tables.constraints import Constraints
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Sample
from evorules._rules.tables.search import Card, Search
from evorules._rules.tables.teacher import N_FOLDS, teach

# A scorecard has so few numbers to fit that more rows than these would not change it.
_MOST_ROWS = 100_000
# With fewer rows than these, the labels are too noisy a guide.
_ROWS_WITHOUT_TEACHER = 3000

# The log-likelihood that a comparison must add: a base, and so much more per root of the rows.
_BASE_PENALTY, _PENALTY_GROWTH = 1.6, 0.03

# What choosing the best of many adds to a line's Wald statistic, roughly.
_LUCK = 4.0

_N_ISLANDS, _GENERATIONS_APART, _GENERATIONS_TOGETHER = 2, 8, 14
_USUAL_SIZE, _GENERATIONS_TO_MEND = 15, 6

# Work grows with the classes. Beyond these there is no teacher, and there are fewer generations.
_MOST_CLASSES_TAUGHT, _MOST_CLASSES_IN_FULL = 12, 50

# An alternative may give up this share of the log-likelihood that the card gains.
_NEAR_EQUAL = 0.03


class TableSearch:
    """The search on one table, whose rows may have weights, as those of a stream's window do."""

    def __init__(self, training: Training, max_comparisons: int, constraints: Constraints) -> None:
        self._training, self.constraints = training, constraints
        self._random = Random(training.seed)
        table, codes = training.table, training.labels.codes
        weights = np.ones(len(codes)) if training.weights is None else training.weights
        rows, chances = _thinned(codes, np.random.default_rng(training.seed))
        if len(rows) < len(codes):
            table, codes, weights = table.take(rows), codes[rows], weights[rows]
        # A few heavy rows are a small sample, so the weights add up to the effective rows.
        weights = weights / weights.max()
        n_rows = effective_rows(weights)
        weights = (weights * (n_rows / weights.sum())).astype(np.float32)
        outcomes = Outcomes.of(codes, len(training.labels.classes), weights)
        self._sample = Sample.of(table, outcomes, constraints.codes)
        self.names = table.names
        penalty = _BASE_PENALTY + _PENALTY_GROWTH * n_rows**0.5
        self._limits = Limits(
            max_comparisons, penalty, constraints.directions, constraints.codes, constraints.kept
        )
        self._immigrants: list[CardLine] = []
        # Lines are chosen on the thinned rows as they are, but points are for the true mix.
        self._true_outcomes = outcomes._replace(row_weights=(weights / chances).astype(np.float32))
        is_small = N_FOLDS <= len(training.table) < _ROWS_WITHOUT_TEACHER
        self._is_taught = is_small and len(outcomes.targets) <= _MOST_CLASSES_TAUGHT
        if self._is_taught:
            self._sample, self._limits, self._immigrants = teach(
                self._sample, self._limits, training
            )
            self._true_outcomes = self._sample.outcomes

    def evolve(self, start: Sequence[CardLine] = ()) -> list[CardLine]:
        """Cards evolve apart from `start`, and then the best goes on with the others' lines."""
        should_stop = self._training.out_of_time
        effort = _effort(len(self._sample.outcomes.targets), self._limits.max_comparisons)
        apart, together = round(effort * _GENERATIONS_APART), round(effort * _GENERATIONS_TOGETHER)
        islands = [self._search(self._limits, start) for _ in range(_N_ISLANDS)]
        cards = map_on_threads(
            lambda search: search.evolve(apart, should_stop),
            islands,
            self._training.jobs,
        )
        self._immigrants += [line for card in cards for line in card.lines]
        best = min(cards, key=lambda card: card.loss)
        last = self._search(self._limits, best.lines).evolve(together, should_stop)
        return min(last, best, key=lambda card: card.loss).lines

    def alternatives(self, lines: Sequence[CardLine], count: int) -> Iterator[list[CardLine]]:
        """Each bans one column after another, as long as the card stays nearly as good.

        The first begins with the card's most important column, the second with the next, and so on.
        """
        card = self._search(self._limits, lines).card
        bare = regress(self._sample.values([]), self._sample.outcomes).loss
        worst = card.fitted.loss + _NEAR_EQUAL * (bare - card.fitted.loss)
        needed = _columns(self._limits.kept)
        names, seen = self._by_importance(card), [_columns(card.lines)]
        for first in range(len(names)):
            if len(seen) > count or self._training.out_of_time():
                return
            other, banned = card, frozenset[str]()
            for name in (name for name in names[first:] + names[:first] if name not in needed):
                search = self._search(replace(self._limits, banned=banned | {name}), other.lines)
                trial = search.evolve(_GENERATIONS_TO_MEND, self._training.out_of_time)
                if trial.fitted.loss <= worst:
                    other, banned = trial, banned | {name}
                elif not banned:
                    needed.add(name)
                    break
            if _columns(other.lines) not in seen:
                seen.append(_columns(other.lines))
                yield other.lines

    def finished(self, lines: list[CardLine]) -> tuple[list[CardLine], Floats]:
        """The lines with their thresholds off the columns' values, and their whole points."""
        sample, outcomes, n_kept = self._sample, self._true_outcomes, len(self._limits.kept)
        lines = [*lines[:n_kept], *map(sample.settled, lines[n_kept:])]
        values, signs = sample.values(lines), self._limits.signs(lines)
        fitted = regress_with_signs(values, outcomes, signs, ridge=self._limits.ridge)
        if not self._is_taught:
            fitted = _shrunk(values, outcomes, signs, fitted, n_kept)
        return lines, rounded(values, outcomes, fitted, LOG_ODDS_PER_POINT)

    def _search(self, limits: Limits, start: Sequence[CardLine]) -> Search:
        random = Random(self._random.getrandbits(64))
        return Search(self._sample, limits, random, start, self._immigrants)

    def _by_importance(self, card: Card) -> list[str]:
        """The card's columns, by how far their lines move the scores."""
        spreads = self._sample.values(card.lines).std(axis=1)
        moves = (np.abs(card.fitted.weights).sum(axis=0) * spreads)[1:]
        totals: dict[str, float] = {}
        for line, move in zip(card.lines, moves.tolist(), strict=True):
            for name in columns_of(line):
                totals[name] = totals.get(name, 0.0) + move
        return sorted(totals, key=totals.__getitem__, reverse=True)


def _effort(n_scores: int, max_comparisons: int) -> float:
    """A larger card takes more generations to settle, and many classes make each of them dear."""
    if n_scores == 1:
        return float(np.clip(max_comparisons / _USUAL_SIZE, 1, 4)) ** 0.5
    return min(_MOST_CLASSES_IN_FULL / n_scores, 1) ** 0.5


def _shrunk(
    values: Floats32, outcomes: Outcomes, signs: Ints, fitted: Regression, n_kept: int
) -> Regression:
    """A line was chosen partly by luck, which matters most to one that barely earned its place.

    With a prior as wide as its own weight, a line of Wald statistic z² keeps z² / (z² + `_LUCK`).
    """
    scales = np.sqrt((fitted.weights**2).mean(axis=0) / _LUCK).clip(0.01, RIDGE**-0.5)
    scales[0], scales[1 : 1 + n_kept] = 1, RIDGE**-0.5
    scaled = values * scales[:, None].astype(np.float32)
    shrunk = regress_with_signs(scaled, outcomes, signs, fitted.weights / scales, ridge=1.0)
    return shrunk._replace(weights=shrunk.weights * scales)


def _columns(lines: Sequence[CardLine]) -> set[str]:
    return {name for line in lines for name in columns_of(line)}


def _thinned(codes: Ints, random: np.random.Generator) -> tuple[Ints, Floats]:
    """A sample of the rows in which rare classes stay whole, and each one's chance of being in."""
    if len(codes) <= _MOST_ROWS:
        return np.arange(len(codes)), np.ones(len(codes))
    counts = np.bincount(codes)
    chances = np.minimum(_MOST_ROWS / np.count_nonzero(counts) / np.maximum(counts, 1), 1)[codes]
    rows = np.flatnonzero(random.random(len(codes)) < chances)
    return rows, chances[rows]
