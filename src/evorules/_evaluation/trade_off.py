"""What a scorecard's size buys: its held-out accuracy under ever larger limits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evorules._common.errors import InputError
from evorules._learning import metrics
from evorules._learning.batch import Training
from evorules._model.prediction import winners
from evorules._rules.rule import Rules

_HELD_OUT_EVERY = 4
_LIMITS = (1, 2, 3, 5, 8, 12, 20, 40, 80)


class SizeAndScore(NamedTuple):
    """A model fitted under a limit, and how it did on rows held out from it."""

    max_comparisons: int
    n_comparisons: int
    accuracy: float
    balanced_accuracy: float


def sizes_and_scores(rules: Rules, training: Training) -> list[SizeAndScore]:
    """Fit on three quarters of each class, and score on the rest."""
    part, held_out = _split(training)
    scores, n_classes = [], len(training.labels.classes)
    for limit in [
        *(size for size in _LIMITS if size < rules.max_comparisons),
        rules.max_comparisons,
    ]:
        model = replace(rules, max_comparisons=limit).fit(part).model
        predicted = winners(model.points(held_out.table))
        confusion = metrics.confusion_matrix(held_out.labels.codes, predicted, n_classes)
        accuracies = metrics.accuracy(confusion), metrics.balanced_accuracy(confusion)
        scores.append(SizeAndScore(limit, model.n_comparisons, *accuracies))
    return scores


def _split(training: Training) -> tuple[Training, Training]:
    """Unlike an evaluation's splits, this one also takes a class of a single row."""
    codes = training.labels.codes
    if len(codes) < _HELD_OUT_EVERY:
        raise InputError(f"the trade-off needs at least {_HELD_OUT_EVERY} rows")
    shuffled = np.random.default_rng(training.seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    held_out = by_class[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    return training.take(np.setdiff1d(by_class, held_out)), training.take(held_out)
