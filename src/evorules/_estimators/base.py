"""What all six scikit-learn classes do alike."""

import html
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._data.tabulate import as_table
from evorules._estimators.arguments import RandomState
from evorules._estimators.parameters import parameters
from evorules._model.model import Model


@parameters
class Classifier(ClassifierMixin, BaseEstimator):
    """Every prediction is that of `model_`."""

    random_state: RandomState = None
    n_jobs: int | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label. Columns are matched by name where there are names."""
        return self._model_for(X).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        return self._model_for(X).predict_proba(X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):  # a declared class that has not turned up
            return np.log(self.predict_proba(X))

    def _model_for(self, X: Any) -> Model:
        check_is_fitted(self)
        if isinstance(X, np.ndarray) or hasattr(X, "tocsr"):
            self._check_width(X.shape[1] if X.ndim == 2 else as_table(X).shape[1])
        return self.model_

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise InputError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _note_columns(self, names: tuple[str, ...], *, are_users: bool) -> None:
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if are_users:
            self.feature_names_in_ = np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return len(getattr(self, "classes_", ())) > 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _repr_html_(self) -> str:
        """In a notebook, a fitted estimator shows its model."""
        if not self.__sklearn_is_fitted__():
            return estimator_html_repr(self)
        return f"<pre><b>{html.escape(repr(self))}</b></pre>{self.model_._repr_html_()}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": f"{self!r}\n\n{self.model_}", "text/html": self._repr_html_()}
