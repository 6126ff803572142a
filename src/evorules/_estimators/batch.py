"""Fitting a whole table, for the four classes that do."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from evorules._common.arrays import Floats
from evorules._common.checks import check_number
from evorules._common.errors import InputError
from evorules._data.frames import as_batches
from evorules._data.table import NO_LABEL, Table
from evorules._data.tabulate import as_table
from evorules._estimators import arguments
from evorules._estimators.base import Classifier
from evorules._estimators.parameters import jobs_from, parameters, settings_from
from evorules._evaluation.data import Data
from evorules._learning.batch import BatchLearner, Fitted, Training
from evorules._learning.importance import Importances
from evorules._model.model import with_training
from evorules._model.prediction import label_array


@parameters
class BatchClassifier(Classifier):
    _settings_class: ClassVar[Callable[..., BatchLearner]]

    max_time: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a model.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list of dicts
            Text, booleans and categorical columns are categories. Values may be missing.
        y : array-like of shape (n_samples,)
            Text, whole numbers or booleans, with no label missing.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts against the others. Rows of weight 0 are left out.
        """
        settings = settings_from(self, type(self)._settings_class)
        training = self._training(labelled_data(X, y, sample_weight))
        fitted = settings.fit(training)
        model = with_training(fitted.model, training.table, training.labels, training.weights)
        self._keep(replace(fitted, model=model))
        self._importances = Importances(self.model_, training.table.values, training.weights)
        self._note_columns(training.table.names, are_users=not as_batches(X)[0].header.is_unnamed)
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of how far the probabilities move when one column's value changes."""
        check_is_fitted(self)
        return self._importances.shares.copy()

    def _training(self, data: Data) -> Training:
        seed, jobs = arguments.seed_from(self.random_state), jobs_from(self.n_jobs)
        return data.training(seed, jobs, seconds_from(self.max_time))

    def _keep(self, fitted: Fitted) -> None:
        self.model_ = fitted.model
        self.classes_ = label_array(fitted.model.classes)


def labelled_data(X: Any, y: Any, sample_weight: Any) -> Data:
    given = arguments.labelled(X, y)
    given.check_not_empty()
    table, labels = as_table(X if isinstance(X, Table) else given.batches), given.labels
    if n_unlabelled := int((labels.codes == NO_LABEL).sum()):
        raise InputError(f"y has no label (NaN or None) in {n_unlabelled:,} of its rows")
    name = getattr(y, "name", None)
    data = Data(table, labels, target=name if isinstance(name, str) and name else table.target)
    if sample_weight is None:
        return data.weighted(table.weights)
    return data.weighted(arguments.row_weights_from(sample_weight, len(table)))


def seconds_from(max_time: float | None) -> float:
    if max_time is None:
        return math.inf
    check_number("max_time", max_time, 0)
    return max_time
