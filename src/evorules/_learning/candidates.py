"""Choosing the columns of a large sparse table that a learner gets, as a dense one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from msgspec import structs

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.bounds import LARGEST
from evorules._data.sparse import DENSE_COLUMNS, SparseValues
from evorules._learning.batch import Fitted, Training
from evorules._model.model import Model

# A learner needs several times the memory of its table.
CANDIDATE_CELLS = 5_000_000

Learner = TypeVar("Learner")
Fit = Callable[[Learner, Training], Fitted]


def on_candidates(fit: Fit[Learner]) -> Fit[Learner]:
    """Has a learner's `fit` work on the candidates alone, if its table is sparse."""

    @wraps(fit)
    def fit_any_table(learner: Learner, training: Training) -> Fitted:
        if not isinstance(training.table.values, SparseValues):
            return fit(learner, training)
        kept = getattr(learner, "keep_features", None) or ()
        columns = candidates(training, np.flatnonzero(np.isin(training.table.names, kept)))
        fitted = fit(learner, replace(training, table=training.table.select(columns).dense()))
        return replace(fitted, model=_renumbered(fitted.model, columns, len(training.table.names)))

    return fit_any_table


def _renumbered(model: Model, positions: Ints, n_inputs: int) -> Model:
    columns = (structs.replace(c, position=int(positions[c.position])) for c in model.columns)
    return structs.replace(model, columns=tuple(columns), n_inputs=n_inputs)


def candidates(training: Training, required: Ints) -> Ints:
    """The `required` and categorical columns, and those that head any ranking, in their order."""
    table: Any = training.table
    best_place = np.full(len(table.names), len(table.names))
    for scores in _rankings(table.values.matrix, training):
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        best_place[order] = np.minimum(best_place[order], np.arange(len(order)))
    chosen = np.argsort(best_place, kind="stable")[
        : max(CANDIDATE_CELLS // len(table), DENSE_COLUMNS)
    ]
    return np.union1d(chosen, np.append(required, np.flatnonzero(table.is_categorical)))


def _rankings(matrix: Any, training: Training) -> Iterator[Floats]:
    """Scores of the columns: for each class against the rest in each view, and for being filled.

    The fullest columns are those that can measure a row's depth, or be of use only beside others.
    """
    codes = training.labels.codes
    weights = np.ones(len(codes)) if training.weights is None else training.weights
    present = np.unique(codes)
    for view in _views(matrix, training.table.is_categorical):
        moments = [weights @ view, weights @ view.power(2)]
        for code in present[1:] if len(present) <= 2 else present:
            yield _welch_squared(view, moments, weights, codes == code)
    yield np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float64)


def _views(matrix: Any, is_categorical: Bools) -> Iterator[Any]:
    """Whether a cell is filled, its size, and its share of its row; each about 1 where it is.

    A deeper sample has more and larger counts in every column, but on average the same shares.
    """

    def holding(data: Floats) -> Any:
        return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)

    def relative(data: Floats) -> Floats:
        sums = np.bincount(matrix.indices, np.abs(data), matrix.shape[1])
        return data * (n_filled / np.where(sums > 0, sums, 1))[matrix.indices]

    n_filled = np.bincount(matrix.indices, minlength=matrix.shape[1])
    numbers = np.nan_to_num(matrix.data).clip(-LARGEST, LARGEST) * ~is_categorical[matrix.indices]
    yield holding(np.ones(matrix.nnz))
    yield holding(np.arcsinh(relative(numbers)))
    totals = holding(np.abs(numbers)).sum(axis=1)
    numbers /= np.repeat(np.where(totals > 0, totals, 1), np.diff(matrix.indptr))
    yield holding(relative(numbers))


def _welch_squared(view: Any, moments: list[Floats], weights: Floats, in_class: Bools) -> Floats:
    """Each side's variance has one more filled cell, so that a few by chance count for little."""
    part = view[in_class]
    inside = np.array([weights[in_class] @ part, weights[in_class] @ part.power(2)])
    means, variance = [], np.zeros(view.shape[1])
    for sums, its in (inside, weights[in_class]), (moments - inside, weights[~in_class]):
        (mean, square), n_rows = sums / its.sum(), its.sum() ** 2 / (its @ its)
        variance += (np.maximum(square - mean**2, 0) + 1 / n_rows) / n_rows
        means.append(mean)
    return (means[0] - means[1]) ** 2 / variance
