"""The two stream learners as river classifiers. This needs the `river` extra."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from operator import is_
from secrets import randbits
from typing import Any, ClassVar, Self

import numpy as np

from evorules._common.checks import check_integer
from evorules._common.errors import import_extra
from evorules._common.files import PathLike
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Label
from evorules._estimators.parameters import (
    AdaptiveParameters,
    IncrementalGEPParameters,
    jobs_from,
    parameters,
    settings_from,
)
from evorules._learning.stream import LearnerSetup, StreamSettings
from evorules._model.model import Model
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._stream.runner import KeyedRow, StreamRunner, stream_weights

__all__ = ["AdaptiveRuleClassifier", "IncrementalGEPClassifier"]

_RiverClassifier: Any = import_extra("river.base", extra="river").Classifier

_Row = Mapping[Any, Any]


@parameters
class _Classifier(_RiverClassifier):
    _settings_class: ClassVar[Callable[..., StreamSettings]]

    seed: int | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        self._begin(StreamRunner(self))

    def learn_one(self, x: _Row, y: Any, w: float = 1.0) -> None:
        """Learn a row of weight `w`. Its keys may come and go, and a new class may turn up.

        If an equal row was predicted earlier, the learner judges itself by what it said then.
        """
        schema, weight = self._runner.schema, 1.0 if w == 1 else stream_weights(w, 1).item()
        try:
            code = schema.code_of[y]
        except (KeyError, TypeError):  # a new class, or no label
            labels = schema.recognise(as_labels([y]))
            self._aligned(x)  # a row that is refused brings no class
            code = schema.encode(labels, np.array([weight > 0])).item()
        if code != NO_LABEL and weight:
            self._runner.learn_row(self._aligned(x), code, weight)
            self._last_answer: tuple[int, list[float]] | None = None

    def predict_one(self, x: _Row, **unused: Any) -> Label | None:
        """The row's label: the commonest so far until there is a model, and None before any."""
        schema, (code, _) = self._runner.schema, self._predict(x)
        if code != NO_LABEL:
            return schema.shown(schema.classes[code])
        shares = self.predict_proba_one(x)
        return max(shares, key=shares.__getitem__, default=None)

    def predict_proba_one(self, x: _Row, **unused: Any) -> dict[Label, float]:
        """A probability for each class seen so far."""
        schema, (code, probabilities) = self._runner.schema, self._predict(x)
        if code == NO_LABEL:
            counts = np.trim_zeros(self._runner.state.baselines.counts, "b")
            probabilities = (counts / counts.sum()).tolist()
        # In ascending order, so that `max` settles a tie as `predict_one` does.
        return dict(sorted(zip(map(schema.shown, schema.classes), probabilities, strict=False)))

    def debug_one(self, x: _Row) -> str:
        """The comparisons that decide this row."""
        model = self.model_
        return model.explain([x])[0] if model else "There is no model yet."

    @property
    def model_(self) -> Model | None:
        """The model that predicts the next row, if there is one yet."""
        return self._runner.model

    def save_checkpoint(self, path: PathLike) -> None:
        """Write the whole learner, atomically and without pickle, for `load_checkpoint`."""
        self._runner.save(path)

    def load_checkpoint(self, path: PathLike) -> Self:
        """Go on from where a checkpoint was written, which was under the same parameters."""
        self._begin(StreamRunner.load(path, self))
        return self

    def _learner_setup(self) -> LearnerSetup:
        seed = randbits(31) if self.seed is None else self.seed
        check_integer("seed", seed, 0)
        settings = settings_from(self, type(self)._settings_class)
        return LearnerSetup(settings, int(seed), jobs_from(self.n_jobs))

    def _begin(self, runner: StreamRunner) -> None:
        self._runner = runner
        self._last_row: tuple[tuple[Hashable, ...] | None, tuple[Any, ...], KeyedRow]
        self._last_row = None, (), (np.zeros((1, 0)), b"")
        self._last_answer = None

    def _aligned(self, x: _Row, is_question: bool = False) -> KeyedRow:
        """A row is usually learned just after it was predicted, so it is converted only once."""
        keys, values, row = self._last_row
        if tuple(x) != keys or not all(map(is_, x.values(), values)):
            row, self._last_answer = self._runner.align_row(x, is_question=is_question), None
            self._last_row = tuple(x), tuple(x.values()), row
        return row

    def _predict(self, x: _Row) -> tuple[int, list[float]]:
        """Asking for a row's label and for its probabilities is one prediction."""
        row = self._aligned(x, is_question=True)
        if self._last_answer is None:
            self._last_answer = self._runner.predict_row(row)
        return self._last_answer

    @property
    def _multiclass(self) -> bool:
        return True


@parameters
class AdaptiveRuleClassifier(AdaptiveParameters, _Classifier):
    """A few rules that keep themselves current on a drifting stream.

    The parameters are those of `evorules.AdaptiveRuleClassifier`, with `seed` for `random_state`.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from evorules.river import AdaptiveRuleClassifier
    >>> model = AdaptiveRuleClassifier(seed=0)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    True
    """

    _settings_class = Adaptive


@parameters
class IncrementalGEPClassifier(IncrementalGEPParameters, _Classifier):
    """Inc-GEP1, Inc-GEP2 and Inc-GEP3 of Jędrzejowicz and Jędrzejowicz (2018).

    The parameters are those of `evorules.IncrementalGEPClassifier`, with `seed` for `random_state`.
    There is no model until two chunks have been learned.

    Examples
    --------
    >>> from river import datasets, drift, evaluate, metrics
    >>> from evorules.river import IncrementalGEPClassifier
    >>> model = IncrementalGEPClassifier(chunk_size=100, detector=drift.ADWIN(), seed=0)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.7
    True
    """

    _settings_class = IncrementalGEP

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"chunk_size": 50, "base_rules": 3, "population_size": 20, "generations": 10}
