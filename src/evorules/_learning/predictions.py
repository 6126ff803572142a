"""A model's predictions of labelled rows, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._data.table import Label, Labels
from evorules._learning import metrics
from evorules._model.model import Model
from evorules._model.prediction import probabilities, winners


@dataclass(frozen=True, eq=False)
class Predictions:
    """`actual` and `predicted` are codes into `classes`. Each row counts by its weight.

    `probabilities` has a column for each of the model's classes. These come first in `classes`,
    before any labels that the model does not know.
    """

    classes: Sequence[Label]
    actual: Ints
    predicted: Ints
    probabilities: Floats
    weights: Floats | None = None

    @classmethod
    def of(cls, model: Model, X: Any, labels: Labels, weights: Floats | None = None) -> Self:
        points = model.points(X)
        if len(points) != len(labels):
            raise InputError(f"there are {len(labels):,} labels for {len(points):,} rows")
        classes = tuple(dict.fromkeys([*model.classes, *labels.classes]))
        chances = probabilities(points, model.log_odds_per_point)
        return cls(classes, labels.codes_in(classes), winners(model, points), chances, weights)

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
        n_unknown = len(self.classes) - self.probabilities.shape[1]
        chances = np.pad(self.probabilities, [(0, 0), (0, n_unknown)])
        return metrics.auc(self.actual, chances, self.weights)

    def roc_curve(self, code: int) -> tuple[Floats, Floats]:
        return metrics.roc_curve(self.actual == code, self.probabilities[:, code], self.weights)
