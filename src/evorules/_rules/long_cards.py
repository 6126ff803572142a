"""The long memory's cards as plain data: scoring, blending and rounding them."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Floats, Ints
from evorules._learning.schema import Schema
from evorules._learning.stream import Examples
from evorules._model.expressions import CardLine
from evorules._model.prediction import probabilities
from evorules._rules.kernels.judging import brier_of_scores
from evorules._rules.tables.line_values import LineValues
from evorules._rules.tables.shapes import size_of

# The log odds of a class that turned up after the card was fitted.
_UNSEEN = -5.0


class Card(Struct, frozen=True):
    """`weights` are log odds, as (1 + lines, classes by their codes) with the intercepts first."""

    lines: tuple[CardLine, ...] = ()
    weights: tuple[tuple[float, ...], ...] = ((0.0, 0.0),)

    @classmethod
    def of(cls, lines: Iterable[CardLine], weights: Floats) -> Self:
        return cls(tuple(lines), tuple(map(tuple, weights.tolist())))

    @property
    def size(self) -> int:
        return sum(map(size_of, self.lines))

    def matrix(self, n_classes: int) -> Floats:
        weights, n_known = np.zeros((len(self.weights), n_classes)), len(self.weights[0])
        weights[:, :n_known] = self.weights
        weights[0, n_known:] = _UNSEEN
        return weights


def blend(first: Card, second: Card, share: float) -> Card:
    """The card whose scores are `share` of the way from the first's to the second's."""
    if share in (0, 1):
        return second if share else first
    lines = dict.fromkeys([*first.lines, *second.lines])
    place_of = {line: place for place, line in enumerate(lines, 1)}
    n_classes = max(len(first.weights[0]), len(second.weights[0]))
    weights = np.zeros((1 + len(lines), n_classes))
    for card, part in (first, 1 - share), (second, share):
        places = [0, *map(place_of.__getitem__, card.lines)]
        weights[places] += part * card.matrix(n_classes)
    return Card.of(lines, weights)


class Trial:
    """How cards do on some weighted rows that they have not learned."""

    def __init__(self, schema: Schema, rows: Examples, n_classes: int) -> None:
        self.labels, self.weights, self._n_classes = rows.labels, rows.weights, n_classes
        self._lines = LineValues(schema.names, rows.values)
        self._scores: dict[Card, Floats] = {}

    def scores(self, card: Card) -> Floats:
        """Log odds, as (classes, rows)."""
        if card not in self._scores:
            self._scores[card] = card.matrix(self._n_classes).T @ self._lines.of(card.lines)
        return self._scores[card]

    def risks(self, card: Card) -> Floats:
        """As (rows, classes)."""
        return probabilities(self.scores(card).T, 1)

    def losses(self, card: Card) -> Floats:
        return self.weights * brier(self.scores(card), self.labels)


def brier(scores: Floats, labels: Ints) -> Floats:
    """Each row's Brier score, from log odds as (classes, rows)."""
    losses = np.empty(len(labels))
    brier_of_scores(scores, labels, losses)
    return losses
