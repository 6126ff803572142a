"""A model's predictions of labelled rows, and their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.errors import InputError
from evorules._data.table import Label, Labels
from evorules._learning import metrics
from evorules._model.model import Model
from evorules._model.prediction import probabilities, winners


@dataclass(frozen=True, eq=False)
class Predictions:
    """`actual` and `predicted` are codes into `classes`. Each row counts by its weight.

    `probabilities` has a column for each of the model's classes. These come first in `classes`,
    before any labels that the model does not know. `named_positive` is the class of interest.
    """

    classes: Sequence[Label]
    actual: Ints
    predicted: Ints
    probabilities: Floats
    weights: Floats | None = None
    named_positive: int | None = None

    @classmethod
    def of(cls, model: Model, X: Any, labels: Labels, weights: Floats | None = None) -> Self:
        points = model.points(X)
        if len(points) != len(labels):
            raise InputError(f"there are {len(labels):,} labels for {len(points):,} rows")
        classes = tuple(dict.fromkeys([*model.classes, *labels.classes]))
        chances = probabilities(points, model.log_odds_per_point)
        positive = None if model.positive is None else model.positive_index
        actual, predicted = labels.codes_in(classes), winners(model, points)
        return cls(classes, actual, predicted, chances, weights, positive)

    @cached_property
    def confusion(self) -> Ints:
        n_classes = len(self.classes)
        return metrics.confusion_matrix(self.actual, self.predicted, n_classes, self.weights)

    @property
    def accuracy(self) -> float:
        return metrics.accuracy(self.confusion)

    @property
    def balanced_accuracy(self) -> float:
        return metrics.balanced_accuracy(self.confusion)

    @property
    def auc(self) -> float:
        return metrics.auc(self.actual, self._chances, self.weights)

    @property
    def log_loss(self) -> float:
        return metrics.log_loss(self.actual, self._chances, self.row_weights)

    @property
    def brier_score(self) -> float:
        """Undefined if some rows are of no class that the model knows."""
        if self.actual.max() >= self.probabilities.shape[1]:
            return math.nan
        return metrics.brier_score(self.actual, self.probabilities, self.row_weights)

    @property
    def _chances(self) -> Floats:
        n_unknown = len(self.classes) - self.probabilities.shape[1]
        return np.pad(self.probabilities, [(0, 0), (0, n_unknown)])

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.actual)) if self.weights is None else self.weights

    @property
    def positive(self) -> int | None:
        """The class that was named, or else the rarer of two."""
        if self.named_positive is not None or self.probabilities.shape[1] != 2:
            return self.named_positive
        counts = self.confusion.sum(axis=1)
        return int(counts[1] <= counts[0])

    def against_rest(self, code: int) -> tuple[Bools, Floats, Floats]:
        """Whether each row is of this class, its risk of being so, and its weight."""
        return self.actual == code, self.probabilities[:, code], self.row_weights
