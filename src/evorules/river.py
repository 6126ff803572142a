"""The two stream learners as river classifiers. This needs the `river` extra."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from operator import is_
from secrets import randbits
from typing import Any, ClassVar, Self

import numpy as np

from evorules._common.checks import check_integer
from evorules._common.errors import import_extra
from evorules._common.files import PathLike
from evorules._data.frames import row_table
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._estimators.live import LiveLearner
from evorules._estimators.parameters import (
    AdaptiveParameters,
    IncrementalGEPParameters,
    jobs_from,
    parameters,
    settings_from,
)
from evorules._learning.stream import Forecast, StreamSettings
from evorules._model.model import Model
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP

__all__ = ["AdaptiveRuleClassifier", "IncrementalGEPClassifier"]

_RiverClassifier: Any = import_extra("river.base", extra="river").Classifier

_Row = Mapping[Any, Any]
_PREDICT, _LEARN = np.array([0]), np.array([~0])
_UNLABELLED = Labels(np.array([NO_LABEL]), ())


@parameters
class _Classifier(_RiverClassifier):
    _settings_class: ClassVar[Callable[..., StreamSettings]]

    seed: int | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        seed = randbits(31) if self.seed is None else self.seed
        check_integer("seed", seed, 0)
        settings = settings_from(self, type(self)._settings_class)
        self._live = LiveLearner.start(settings, int(seed), jobs_from(self.n_jobs))
        self._last_forecast: tuple[Table, Forecast] | None = None
        self._last_row: tuple[tuple[Hashable, ...], tuple[Any, ...], Table] = (), (), row_table({})

    def learn_one(self, x: _Row, y: Any) -> None:
        """Learn a row. Its keys may come and go, and a new class may turn up at any time."""
        labels, learner = as_labels([y]), self._live.learner
        if labels.classes:
            table, had_model = self._table(x), learner.version > 0
            forecast, self._last_forecast = self._forecast_of(table), None
            learner.play(table, labels, _LEARN, forecast.evidence if forecast else None)
            if not had_model:
                self._live.count_early(labels.classes[0])

    def predict_one(self, x: _Row, **unused: Any) -> Label | None:
        """The row's label: the commonest so far until there is a model, and None before any."""
        code, _ = self._predict(self._table(x))
        return self._live.early_guess() if code == NO_LABEL else self._live.learner.classes[code]

    def predict_proba_one(self, x: _Row, **unused: Any) -> dict[Label, float]:
        """A probability for each class seen so far."""
        code, probabilities = self._predict(self._table(x))
        if code == NO_LABEL:
            counts = self._live.early_counts
            return {label: counts[label] / sum(counts.values()) for label in sorted(counts)}
        # In ascending order, so that `max` settles a tie as `predict_one` does.
        return dict(sorted(zip(self._live.learner.classes, probabilities, strict=True)))

    def debug_one(self, x: _Row) -> str:
        """The comparisons that decide this row."""
        model = self.model_
        return model.explain([x])[0] if model else "There is no model yet."

    @property
    def model_(self) -> Model | None:
        """The model that predicts the next row, if there is one yet."""
        return self._live.model() if self._live.learner.version else None

    def save_checkpoint(self, path: PathLike) -> None:
        """Write the whole learner, atomically and without pickle, for `load_checkpoint`."""
        self._live.save(path)

    def load_checkpoint(self, path: PathLike) -> Self:
        """Go on from where a checkpoint was written, which was under the same parameters."""
        self._live = LiveLearner.load(path, self._live.settings, self._live.jobs)
        self._last_forecast = None
        return self

    def _table(self, x: _Row) -> Table:
        """A row is usually learned just after it was predicted, so it is converted only once."""
        keys, values, table = self._last_row
        if tuple(x) != keys or not all(map(is_, x.values(), values)):
            table = row_table(x)
            self._live.times.update(table.times)
            self._last_row = tuple(x), tuple(x.values()), table
        return table

    def _predict(self, table: Table) -> tuple[int, list[float]]:
        forecast = self._forecast_of(table) or self._live.learner.play(table, _UNLABELLED, _PREDICT)
        self._last_forecast = table, forecast
        return forecast.labels.item(), forecast.probabilities[0].tolist()

    def _forecast_of(self, table: Table) -> Forecast | None:
        """What was just said of this row, if nothing has been learned since."""
        last = self._last_forecast
        return last[1] if last and last[0] is table else None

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

    def learn_one(self, x: _Row, y: Any) -> None:
        """Learn a row. Its keys may come and go, and a new class may turn up at any time."""
        learner: Any = self._live.learner
        try:
            code = learner.classes.index(y)
        except (ValueError, TypeError):  # a new class, or no label: `pandas.NA` cannot be compared
            super().learn_one(x, y)
        else:
            learner.learn_row(self._table(x), code)

    def _predict(self, table: Table) -> tuple[int, list[float]]:
        learner: Any = self._live.learner
        return learner.predict_row(table)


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
