"""The charts of `--report`, as functions. They need the `report` extra.

Each draws on `ax`, or on a new pyplot figure of a size that suits it, and returns the axes. A
`model` is a fitted estimator's `model_`, or what `evorules.load` gives.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.checks import check_choice
from evorules._common.errors import InputError, import_extra
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Labels, Table
from evorules._learning.effects import Probe, Sampler, chosen_features, effect
from evorules._learning.predictions import Predictions
from evorules._model.inputs import matched
from evorules._model.model import Model
from evorules._report import columns
from evorules._report.charts import scores, timeline
from evorules._report.charts.chart import HALF, Axes, Chart, name
from evorules._report.charts.tree import tree as tree_chart
from evorules._stream.scores import Baselines

import_extra("matplotlib", extra="report")

__all__ = [
    "accuracy_over_time",
    "calibration",
    "column_points",
    "columns_over_time",
    "confusion_matrix",
    "feature_counts",
    "heat_map",
    "main_effects",
    "roc",
    "score_distributions",
    "tree",
]


def tree(model: Model, *, ax: Axes | None = None) -> Axes:
    """The model as a tree, from the vote on the left to the columns on the right."""
    return _show(tree_chart(_checked(model)), ax)


def accuracy_over_time(
    y: Any, predictions: Any, *, changes: Sequence[int] = (), ax: Axes | None = None
) -> Axes:
    """The accuracy of `test_then_train`'s predictions along a stream, and of both baselines.

    `changes` are row numbers to mark.
    """
    labels = as_labels(y)
    predicted = as_labels(predictions).codes_in(labels.classes)
    if len(predicted) != len(labels):
        raise InputError(f"there are {len(labels):,} labels for {len(predicted):,} predictions")
    rows = np.flatnonzero(labels.codes != NO_LABEL)
    actual = labels.codes[rows]
    majority, no_change = Baselines().follow(actual, len(labels.classes))
    guesses = np.array([predicted[rows], majority[:-1], no_change[:-1]])
    model, commonest, last = (guesses == actual).astype(float)
    return _show(timeline.accuracy_over_time(rows + 1, model, commonest, last, changes), ax)


def columns_over_time(models: Mapping[int, Model], *, ax: Axes | None = None) -> Axes:
    """Which columns a stream's model leaned on. `models` maps a row number to the model then."""
    if not models:
        raise InputError("models is empty, so there is nothing to draw")
    return _show(timeline.columns_over_time({row: _checked(m) for row, m in models.items()}), ax)


def score_distributions(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """For each true class, a histogram of the probabilities that the model gives."""
    return _show(scores.score_distributions(_predictions(model, X, y)), ax)


def roc(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of the positive class, or of each of many against the rest."""
    return _show(scores.roc(_predictions(model, X, y)), ax)


def calibration(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How often the positive class, or each of many, occurs against the risk that it was given."""
    return _show(scores.calibration(_predictions(model, X, y)), ax)


def column_points(model: Model, X: Any, column: str, *, ax: Axes | None = None) -> Axes:
    """The points that one column gives. `X` sets its range, and any others in its terms."""
    check_choice("column", column, chosen_features(_checked(model)))
    table = matched(model, X)
    probes = [_probe(model, table, np.zeros(len(table), np.int64))]
    positive = model.positive_index
    chart = columns.points_chart(effect(probes, column, positive), probes, positive)
    ax = _show(replace(chart, size=(HALF[0], 1.5 * chart.size[1])), ax)
    ax.set_title(name(column), loc="left")
    return ax


def heat_map(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Each sample's rank in the model's features, with the samples in order of true class."""
    if not _checked(model).features:
        raise InputError("the model uses no feature, so there is nothing to draw")
    predictions = _predictions(model, table := matched(model, X), y)
    probe = _probe(model, table, predictions.actual)
    weights = columns.feature_weights(probe, predictions.positive)
    return _show(columns.heat_map_chart([probe], weights, model.classes), ax)


def confusion_matrix(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows of each true class get each prediction."""
    counts = _predictions(model, X, y).confusion
    return _show(scores.confusion_matrix(counts, model.classes), ax)


def feature_counts(models: Iterable[Model], *, ax: Axes | None = None) -> Axes:
    """How many of the models, such as those of a cross-validation, use each feature."""
    features = [chosen_features(_checked(model)) for model in models]
    if not features:
        raise InputError("models is empty, so there is nothing to draw")
    counts = Counter(name for names in features for name in names)
    return _show(scores.feature_counts(dict(counts.most_common()), len(features)), ax)


def main_effects(
    search: Any,
    *,
    response: Literal["score", "signal_to_noise", "seconds"] = "score",
    ax: Axes | None = None,
) -> Axes:
    """The mean response at each level of each parameter of a fitted `TaguchiSearchCV`."""
    if (study := getattr(search, "_study", None)) is None:
        raise InputError("main_effects needs a fitted TaguchiSearchCV")
    known = {"score": study.means, "signal_to_noise": study.signal_to_noise, "seconds": study.times}
    check_choice("response", response, known)
    if known[response] is None:
        raise InputError("a signal-to-noise ratio needs scores above 0")
    levels = {factor.name: factor.levels for factor in study.factors}
    return _show(scores.main_effects(levels, known[response].means, response.replace("_", " ")), ax)


def _show(chart: Chart, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=chart.size, layout="constrained").add_subplot()
    chart.draw(ax)
    return ax


def _checked(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model, such as a fitted model_, not {type(model).__name__}")
    return model


def _labels(model: Model, y: Any) -> Labels:
    labels = as_labels(y)
    for row in np.flatnonzero(labels.codes_in(_checked(model).classes) == NO_LABEL)[:1]:
        raise InputError(f"y[{row}] is none of the model's classes, {list(model.classes)}")
    return labels


def _predictions(model: Model, X: Any, y: Any) -> Predictions:
    return Predictions.of(model, X, _labels(model, y))


def _probe(model: Model, table: Table, actual: Ints) -> Probe:
    if not len(table):
        raise InputError("X has no rows, so there is nothing to draw")
    sampler = Sampler(model)
    sampler.offer(table.values, actual)
    return sampler.probe
