"""One measurement of one method. A trial is a few settings, so it is cheap to send and to name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Floats
from evorules._data.table import NO_LABEL
from evorules._evaluation.data import Data
from evorules._evaluation.splits import Scheme, shuffle_labels
from evorules._learning import metrics
from evorules._learning.batch import BatchLearner
from evorules._learning.effects import chosen_features
from evorules._learning.predictions import Predictions
from evorules._learning.stopwatch import work_seconds
from evorules._learning.stream import LearnerSetup, StreamSettings
from evorules._model.inputs import own_rows
from evorules._model.model import Model, with_training
from evorules._stream.runner import StreamRunner

MOST_RUNS = 10_000
# A report shows the columns of so many splits' models.
_MODELS_KEPT = 100


class Measurement(Struct, frozen=True, kw_only=True):
    """Scores on rows that the model had not learned. `seconds` is processor time."""

    accuracy: float
    balanced_accuracy: float
    n_comparisons: float
    seconds: float
    # Of a hold-out trial. The last three are arrays of int64, int64 and float64, by held-out row.
    recalls: tuple[float, ...] = ()
    auc: float = math.nan
    log_loss: float = math.nan
    model: Model | None = None
    features: tuple[str, ...] = ()
    n_features: int = 0
    n_nodes: int = 0
    rows: bytes = b""
    predicted: bytes = b""
    probabilities: bytes = b""
    # Of a learner that works in chunks: the mean of their accuracies.
    chunk_accuracy: float = math.nan


def column(measured: Sequence[Measurement], field: str) -> Floats:
    return np.array([getattr(each, field) for each in measured], dtype=np.float64)


class Trial(Protocol):
    """A frozen dataclass whose `repr` tells it from every other trial."""

    @property
    def settings(self) -> object: ...

    def run(self, data: Data) -> Measurement: ...


Task = tuple[Data, Trial]


@dataclass(frozen=True)
class HoldOutTrial:
    """Fit on the training part of split `number`, and score on the rest.

    A `shuffling` above 0 first shuffles the labels, in the same way for every split.
    """

    settings: BatchLearner
    scheme: Scheme
    seed: int
    number: int
    shuffling: int = 0
    max_time: float = math.inf
    keep_predictions: bool = False

    def run(self, data: Data) -> Measurement:
        if self.shuffling:
            seeds = np.random.SeedSequence(self.seed, spawn_key=[self.shuffling])
            shuffled = shuffle_labels(data.labels, data.groups, np.random.default_rng(seeds))
            data = replace(data, labels=shuffled)
        split = self.scheme.split(data.labels, data.groups, self.seed, self.number)
        train, test = data.take(split.train), data.take(split.test)
        seed, start = _learner_seed(self.seed, self.number), work_seconds()
        model = self.settings.fit(train.training(seed, max_time=self.max_time)).model
        seconds = work_seconds() - start
        held_out = Predictions.of(model, own_rows(model, test.table), test.labels, test.weights)
        is_shown = self.keep_predictions and self.number < _MODELS_KEPT
        return Measurement(
            accuracy=held_out.accuracy,
            balanced_accuracy=held_out.balanced_accuracy,
            n_comparisons=float(model.n_comparisons),
            seconds=seconds,
            recalls=tuple(metrics.recalls(held_out.confusion).tolist()),
            auc=held_out.auc,
            log_loss=held_out.log_loss,
            model=with_training(model, train.table) if is_shown else None,
            features=tuple(chosen_features(model)),
            n_features=len(model.features),
            n_nodes=model.n_nodes,
            rows=split.test.tobytes() if self.keep_predictions else b"",
            predicted=held_out.predicted.tobytes() if self.keep_predictions else b"",
            probabilities=held_out.probabilities.tobytes() if self.keep_predictions else b"",
        )


@dataclass(frozen=True)
class StreamTrial:
    """Test-then-train through the whole table. Trials with another `number` have another seed."""

    settings: StreamSettings
    seed: int
    number: int

    def run(self, data: Data) -> Measurement:
        start = work_seconds()
        seed = _learner_seed(self.seed, self.number)
        runner = StreamRunner(LearnerSetup(self.settings, seed, 1))
        runner.snapshots, runner.scores_copies = None, False
        predicted = runner.feed(data.table, data.labels, None, data.weights).labels
        result, schema, scored = runner.result(), runner.schema, predicted != NO_LABEL
        # The runner's own scores count every row alike.
        actual = schema.recognise(data.labels).codes_in(schema.classes)[scored]
        weights = None if data.weights is None else data.weights[scored]
        confusion = metrics.confusion_matrix(
            actual, predicted[scored], len(schema.classes), weights
        )
        return Measurement(
            accuracy=metrics.accuracy(confusion),
            balanced_accuracy=metrics.balanced_accuracy(confusion),
            n_comparisons=result.mean_comparisons,
            seconds=work_seconds() - start,
            chunk_accuracy=result.mean_chunk_accuracy,
        )


def _learner_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
