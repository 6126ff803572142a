"""One measurement of one method. A trial is a few settings, so it is cheap to send and to name."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Labels, Table
from evorules._evaluation.splits import Scheme, Split, shuffle_labels
from evorules._learning import metrics
from evorules._learning.batch import BatchLearner, Training
from evorules._learning.stopwatch import work_seconds
from evorules._learning.stream import StreamSettings
from evorules._model.prediction import probabilities, winners
from evorules._stream.run import run_stream


@dataclass(frozen=True, eq=False)
class Data:
    """Labelled rows. Those with the same number in `groups` stay on one side of a split."""

    table: Table
    labels: Labels
    groups: Ints | None = None

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.table.names, self.labels.classes)).encode())
        for array in (self.table.values, self.table.is_categorical, self.labels.codes, self.groups):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]


class Outcome(Struct, frozen=True, kw_only=True):
    """Scores on rows that the model had not learned. `seconds` is processor time."""

    accuracy: float
    balanced_accuracy: float
    n_comparisons: float
    seconds: float
    # Of a hold-out trial. The last two are int64 and float64 arrays, one entry a held-out row.
    recalls: tuple[float, ...] = ()
    auc: float = math.nan
    features: tuple[str, ...] = ()
    n_nodes: int = 0
    predicted: bytes = b""
    probabilities: bytes = b""
    # Of a learner that works in chunks: the mean of their accuracies.
    chunk_accuracy: float = math.nan


def column(outcomes: Sequence[Outcome], field: str) -> Floats:
    return np.array([getattr(outcome, field) for outcome in outcomes], dtype=np.float64)


class Trial(Protocol):
    """A frozen dataclass whose `repr` tells it from every other trial."""

    def run(self, data: Data) -> Outcome: ...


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

    def labels_and_split(self, data: Data) -> tuple[Labels, Split]:
        labels = data.labels
        if self.shuffling:
            random = np.random.default_rng(
                np.random.SeedSequence(self.seed, spawn_key=[self.shuffling])
            )
            labels = shuffle_labels(labels, data.groups, random)
        return labels, self.scheme.split(labels, data.groups, self.seed, self.number)

    def run(self, data: Data) -> Outcome:
        labels, split = self.labels_and_split(data)
        training = Training(
            data.table.take(split.train),
            labels.take(split.train),
            seed=_learner_seed(self.seed, self.number),
            deadline=time.monotonic() + self.max_time,
        )
        start = work_seconds()
        model = self.settings.fit(training).model
        seconds = work_seconds() - start
        points = model.points(data.table.take(split.test))
        actual, predicted = labels.codes[split.test], winners(points)
        chances = probabilities(points, model.log_odds_per_point)
        confusion = metrics.confusion_matrix(actual, predicted, len(labels.classes))
        return Outcome(
            accuracy=metrics.accuracy(confusion),
            balanced_accuracy=metrics.balanced_accuracy(confusion),
            n_comparisons=float(model.n_comparisons),
            seconds=seconds,
            recalls=tuple(metrics.recalls(confusion).tolist()),
            auc=metrics.auc(actual, chances),
            features=tuple(model.features),
            n_nodes=model.n_nodes,
            predicted=predicted.tobytes() if self.keep_predictions else b"",
            probabilities=chances.tobytes() if self.keep_predictions else b"",
        )


@dataclass(frozen=True)
class StreamTrial:
    """Test-then-train through the whole table. Trials with another `number` have another seed."""

    settings: StreamSettings
    seed: int
    number: int

    def run(self, data: Data) -> Outcome:
        start = work_seconds()
        seed = _learner_seed(self.seed, self.number)
        result = run_stream(self.settings, data.table, data.labels, seed=seed)
        return Outcome(
            accuracy=result.accuracy,
            balanced_accuracy=result.balanced_accuracy,
            n_comparisons=result.mean_comparisons,
            seconds=work_seconds() - start,
            chunk_accuracy=result.mean_chunk_accuracy,
        )


def _learner_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
