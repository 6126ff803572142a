"""Playing steps one version of the model at a time, so that each version can be put on record."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats32, Ints
from evorules._data.table import NO_LABEL, Labels, Table
from evorules._experiments.streams.waiting import enlarged
from evorules._learners.stream import Forecast, StreamLearner
from evorules._models.model import Model


@dataclass(frozen=True)
class Recorder:
    """Calls `on_version` with the model and its version before these make predictions.

    The learner may update after each of its first `interval` labels, and then at every multiple.
    """

    learner: StreamLearner
    interval: int
    n_learned: int
    on_version: Callable[[int, Model], None]

    def play(
        self, table: Table, labels: Labels, steps: Ints, evidence: Floats32 | None
    ) -> Forecast:
        said, versions, sizes = np.full((3, len(table)), NO_LABEL)
        probabilities = np.zeros((len(table), len(labels.classes)))
        evidence = np.zeros((len(table), 0), np.float32) if evidence is None else evidence.copy()
        recorded = 0
        for part in np.split(steps, self._cuts(steps)):
            asked = part[part >= 0]
            if len(asked) and self.learner.version != recorded and (model := self.learner.model()):
                recorded = self.learner.version
                self.on_version(recorded, model)
            rows = np.unique(np.maximum(part, ~part))
            places = rows.searchsorted(np.maximum(part, ~part))
            forecast = self.learner.play(
                table.take(rows),
                labels.take(rows),
                np.where(part >= 0, places, ~places),
                evidence[rows] if evidence.size else None,
            )
            places = places[part >= 0]
            said[asked], versions[asked] = forecast.labels[places], forecast.versions[places]
            sizes[asked] = forecast.n_comparisons[places]
            probabilities[asked, : forecast.probabilities.shape[1]] = forecast.probabilities[places]
            evidence = enlarged(evidence, len(table), forecast.evidence.shape[1])
            evidence[asked, : forecast.evidence.shape[1]] = forecast.evidence[places]
        return Forecast(said, probabilities, versions, sizes, evidence)

    def _cuts(self, steps: Ints) -> Ints:
        is_learning = steps[:-1] < 0
        counts = self.n_learned + is_learning.cumsum()
        may_update = (counts < self.interval) | (counts % self.interval == 0)
        return np.flatnonzero(is_learning & may_update) + 1
