"""Learning row after row, for the two classes that do."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evorules._common.arrays import Floats, Ints, enlarged, running_leader
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._data.labels import as_labels
from evorules._data.names import default_names
from evorules._data.table import NO_LABEL, Label, Labels
from evorules._estimators import arguments
from evorules._estimators.base import Classifier
from evorules._estimators.parameters import jobs_from, settings_from
from evorules._learning.importance import Importances
from evorules._learning.stream import LearnerSetup, StreamSettings
from evorules._model.model import Model
from evorules._model.prediction import label_array
from evorules._stream.runner import StreamRunner, stream_weights


class StreamClassifier(Classifier):
    _settings_class: ClassVar[Callable[..., StreamSettings]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget what was learned, then learn the rows in order, as `partial_fit` does."""
        rows = arguments.labelled(X, y)
        rows.check_not_empty()
        if not rows.labels.classes:
            raise InputError("y has no label (NaN or None) in any of its rows")
        if sample_weight is not None:
            sample_weight = arguments.row_weights_from(sample_weight, len(rows.labels))
        self._begin(StreamRunner(self))
        self._feed(rows, None, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning. How the stream is cut into calls changes nothing.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list of dicts
            Named columns may come, go and change places between calls.
        y : array-like of shape (n_samples,)
            A new class may turn up at any time. Rows without a label teach nothing.
        classes : array-like, default=None
            Never needed. Classes named here are in `classes_` before they turn up.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts against the others. Rows of weight 0 teach nothing.
        """
        self._feed(arguments.labelled(X, y), classes, sample_weight)
        return self

    def test_then_train(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> NDArray[Any]:
        """Like `partial_fit`, but returns each row's prediction as made before learning it.

        Until there is a model, that is the commonest class so far. Before the stream's very first
        label it is the lowest of `classes` or, without those, of the later rows' labels.
        """
        labels = (rows := arguments.labelled(X, y)).labels
        counts = self._runner.state.baselines.counts if hasattr(self, "_runner") else np.zeros(0)
        codes = self._feed(rows, classes, sample_weight)
        schema, is_early = self._runner.schema, codes == NO_LABEL
        actual = schema.recognise(labels).codes_in(schema.classes)
        actual[stream_weights(sample_weight, len(actual)) == 0] = NO_LABEL
        order = np.array(schema.ascending(len(schema.classes)), np.int64)
        codes[is_early] = _commonest_before(actual[is_early], counts, order)
        known = list(map(schema.shown, schema.classes))
        return label_array([*known, self._blind_guess(labels)])[codes]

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
        model = self._runner.early_model()
        assert model is not None
        return model

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of how far the probabilities move when one column's value changes."""
        model, newest = self.model_, self._runner.learner.state().window
        values = enlarged(newest["values"], (len(newest["values"]), self.n_features_in_), np.nan)
        return Importances(model, values, newest["weights"]).shares

    def save_checkpoint(self, path: PathLike) -> None:
        """Write the whole learner, atomically and without pickle, for `load_checkpoint`."""
        check_is_fitted(self)
        self._runner.save(path)

    def load_checkpoint(self, path: PathLike) -> Self:
        """Go on from where a checkpoint was written, which was under the same parameters."""
        self._begin(StreamRunner.load(path, self))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_runner") and self._runner.learner.n_learned > 0

    def _settings(self) -> StreamSettings:
        return settings_from(self, type(self)._settings_class)

    def _learner_setup(self) -> LearnerSetup:
        seed, jobs = arguments.seed_from(self.random_state), jobs_from(self.n_jobs)
        return LearnerSetup(self._settings(), seed, jobs)

    def _begin(self, runner: StreamRunner) -> None:
        self._runner, runner.snapshots = runner, None
        runner.scores_copies = runner.reports_changes = False
        self._describe(has_names=False)

    def _feed(self, rows: arguments.Labelled, classes: Any, weights: Any) -> Ints:
        if not hasattr(self, "_runner"):
            self._begin(StreamRunner(self))
        elif self._settings() != self._runner.setup.settings:
            raise InputError("the parameters have changed in mid-stream; call fit to start anew")
        runner, is_named, labels = self._runner, rows.has_names, rows.labels
        was_named = hasattr(self, "feature_names_in_") if self.n_features_in_ else is_named
        batches = rows.batches
        if self.n_features_in_ and rows.n_columns and not (is_named and was_named):
            self._check_width(rows.n_columns)
            batches = [replace(b, header=replace(b.header, is_unnamed=True)) for b in batches]
        named = () if classes is None else as_labels(classes).classes
        declared = _ascending(runner.state.declared, named)
        _ascending(declared, labels.classes)  # refuses a mix of text and numbers
        try:
            answers = runner.feed(batches, labels, None, weights, at_once=True)
            runner.state.declared = declared
        finally:  # after Ctrl-C too, the attributes describe what was learned
            self._describe(has_names=was_named)
        return answers.labels

    def _describe(self, *, has_names: bool) -> None:
        runner, schema = self._runner, self._runner.schema
        are_users = has_names or schema.names != default_names(len(schema.names))
        self._note_columns(schema.names, are_users=are_users)
        learned = map(schema.shown, schema.classes[: runner.learner.n_classes])
        self.classes_ = label_array(_ascending(learned, runner.state.declared))

    def _blind_guess(self, labels: Labels) -> Any:
        """A label that exists. It is the first row's own only if there is no other."""
        codes = labels.codes[labels.codes != NO_LABEL]
        later = [labels.classes[code] for code in np.unique(codes[1:]).tolist()]
        return min(self._runner.state.declared or later or self.classes_.tolist(), default=None)


def _ascending(*groups: Iterable[Label]) -> list[Label]:
    labels = {label for group in groups for label in group}
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("the labels mix text and numbers; give them all one type")
    return sorted(labels)


def _commonest_before(codes: Ints, counts: NDArray[Any], order: Ints) -> Ints:
    """For each row, the commonest class so far, the first of `order` in a tie.

    `counts` are of the labels before all of these.
    """
    if not len(order):
        return codes
    is_labelled, before = codes != NO_LABEL, enlarged(counts, order.shape)[order]
    leaders = order[running_leader(before, order.argsort()[codes[is_labelled]])]
    if not before.any():
        leaders[0] = NO_LABEL
    return leaders[is_labelled.cumsum() - is_labelled]
