"""Learning row after row, for the two classes that do."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._data.frames import default_names
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._estimators import arguments
from evorules._estimators.base import Classifier
from evorules._estimators.live import LiveLearner
from evorules._estimators.parameters import jobs_from, settings_from
from evorules._learning.stream import StreamSettings, predict_then_learn
from evorules._model.model import Model
from evorules._model.prediction import label_array


class StreamClassifier(Classifier):
    _settings_class: ClassVar[Callable[..., StreamSettings]]

    def fit(self, X: Any, y: Any) -> Self:
        """Forget what was learned, then learn the rows in order, as `partial_fit` does."""
        table, labels = arguments.labelled_table(X, y)
        arguments.check_not_empty(table)
        if not labels.classes:
            raise InputError("y has no label (NaN or None) in any of its rows")
        self._begin(self._new_learner())
        self._play(X, table, labels, None)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on learning. How the stream is cut into calls changes nothing.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list of dicts
            Named columns may come, go and change places between calls.
        y : array-like of shape (n_samples,)
            A new class may turn up at any time. Rows without a label teach nothing.
        classes : array-like, default=None
            Never needed. Classes named here are in `classes_` before they turn up.
        """
        self._play(X, *arguments.labelled_table(X, y), classes)
        return self

    def test_then_train(self, X: Any, y: Any, classes: Any = None) -> NDArray[Any]:
        """Like `partial_fit`, but returns each row's prediction as made before learning it.

        Until there is a model, that is the commonest class so far. Before the stream's very first
        label it is the lowest of `classes` or, without those, the labels' empty value: "", 0 or
        False.
        """
        table, labels = arguments.labelled_table(X, y)
        codes, guesses = self._play(X, table, labels, classes)
        known = self._live.learner.classes
        codes[: len(guesses)] = guesses.codes_in(known)
        return label_array([*known, self._blind_guess()])[codes]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        known, classes = super().predict_proba(X), self.classes_.tolist()
        probabilities = np.zeros((len(known), len(classes)))
        probabilities[:, [classes.index(label) for label in self.model_.classes]] = known
        return probabilities

    @property
    def model_(self) -> Model:
        """The model that predicts the next row."""
        check_is_fitted(self)
        model = self._live.model()
        assert model is not None
        return model

    def save_checkpoint(self, path: PathLike) -> None:
        """Write the whole learner, atomically and without pickle, for `load_checkpoint`."""
        check_is_fitted(self)
        self._live.save(path)

    def load_checkpoint(self, path: PathLike) -> Self:
        """Go on from where a checkpoint was written, which was under the same parameters."""
        self._begin(LiveLearner.load(path, self._settings(), jobs_from(self.n_jobs)))
        names = self._live.learner.names
        self._note_columns(names, are_users=names != default_names(len(names)))
        self._note_classes()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_live") and bool(self._live.learner.classes)

    def _settings(self) -> StreamSettings:
        return settings_from(self, type(self)._settings_class)

    def _new_learner(self) -> LiveLearner:
        seed, jobs = arguments.seed_from(self.random_state), jobs_from(self.n_jobs)
        return LiveLearner.start(self._settings(), seed, jobs)

    def _begin(self, live: LiveLearner) -> None:
        self._live = live
        self._note_columns((), are_users=False)
        self._note_classes()

    def _play(self, X: Any, table: Table, labels: Labels, classes: Any) -> tuple[Ints, Labels]:
        """The learner's predictions, and guesses for the first rows if it had no model for them."""
        if not hasattr(self, "_live"):
            self._begin(self._new_learner())
        elif self._settings() != self._live.settings:
            raise InputError("the parameters have changed in mid-stream; call fit to start anew")
        learner = self._live.learner
        table, are_users = self._line_up(table, arguments.has_names(X, table))
        named = () if classes is None else as_labels(classes).classes
        declared = _ascending(self._live.declared, named)
        _ascending(declared, learner.classes, labels.classes)  # refuses a mix of text and numbers
        self._live.declared = declared
        self._live.times.update(table.times)
        try:
            forecast = learner.play(table, labels, predict_then_learn(labels))
        finally:  # after Ctrl-C too, the attributes describe what was learned
            self._note_columns(learner.names, are_users=are_users)
            self._note_classes()
        early = labels.take(forecast.labels == NO_LABEL)
        return forecast.labels, self._live.guess_then_count(early)

    def _line_up(self, table: Table, is_named: bool) -> tuple[Table, bool]:
        """Columns go by position unless they have names both now and in the earlier calls."""
        was_named = hasattr(self, "feature_names_in_")
        if not self.n_features_in_ or not table.names or (is_named and was_named):
            return table, is_named or was_named
        self._check_width(len(table.names))
        return replace(table, names=self._live.learner.names), was_named

    def _note_classes(self) -> None:
        self.classes_ = label_array(_ascending(self._live.learner.classes, self._live.declared))

    def _blind_guess(self) -> Any:
        if self._live.declared:
            return self._live.declared[0]
        return type(self._live.learner.classes[0])() if self._live.learner.classes else None


def _ascending(*groups: Iterable[Label]) -> list[Label]:
    return list(as_labels([label for group in groups for label in group]).classes)
