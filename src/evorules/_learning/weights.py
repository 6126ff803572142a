"""Class weights, as scikit-learn spells them."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.checks import check_number
from evorules._common.errors import InputError
from evorules._data.labels import as_row_weights
from evorules._data.table import Label, Labels
from evorules._learning.batch import Training

ClassWeight = Literal["balanced"] | Mapping[Label, float] | None

_HEAVIEST = 1e18


def check_class_weight(class_weight: object) -> None:
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, 0, 1e12)
    elif class_weight is not None and class_weight != "balanced":
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")


def stated_weight(class_weight: ClassWeight, label: Label) -> float:
    """A class's weight in a dict of them; otherwise 1."""
    return float(class_weight.get(label, 1.0)) if isinstance(class_weight, Mapping) else 1.0


def class_weights(
    labels: Labels, class_weight: ClassWeight, weights: Floats | None = None
) -> Floats:
    """Each class's weight. Balanced weights give each class with rows the same total."""
    if class_weight != "balanced":
        return np.array([stated_weight(class_weight, label) for label in labels.classes])
    totals = np.bincount(labels.codes, weights, minlength=len(labels.classes))
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)


def stream_weights(sample_weight: Any, n_rows: int) -> Floats:
    """A new array, whose weights a float32 can hold and multiply."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_row_weights(sample_weight, n_rows)
    if (weights > _HEAVIEST).any():
        raise InputError(f"a row's weight must be at most {_HEAVIEST:g}; scale them all down")
    return np.where(weights > 0, np.maximum(weights, 1 / _HEAVIEST), 0.0)


def row_weights(training: Training, class_weight: ClassWeight) -> Floats:
    """The user's row weights times the class weights, scaled to average 1."""
    labels = training.labels
    if isinstance(class_weight, Mapping) and not set(labels.classes) <= set(class_weight):
        for label in set(class_weight) - set(labels.classes):
            raise InputError(f"class_weight names {label!r}, which is not a class")
    weights = class_weights(labels, class_weight, training.weights)[labels.codes]
    if training.weights is not None:
        weights = weights * training.weights
    if not weights.any():
        raise InputError("class_weight gives every row a weight of zero")
    return weights / weights.mean()


def effective_rows(weights: Floats) -> float:
    """How many equally weighted rows would give as steady a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights))
