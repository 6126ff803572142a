"""Playing steps one version of the model at a time, so that each version can be put on record."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats32, Ints
from evorules._data.table import NO_LABEL, Labels, Table
from evorules._learning.stream import Forecast, StreamLearner
from evorules._model.model import Model
from evorules._stream.waiting import padded_with_nan, rows_of


@dataclass
class Recorder:
    """Calls `on_version` with the model and its version before these make predictions.

    The learner may update after each of its first `interval` labels, and then at every multiple.
    """

    learner: StreamLearner
    interval: int
    n_learned: int
    on_version: Callable[[int, Model], None]
    recorded: int = 0

    def play(
        self, table: Table, labels: Labels, steps: Ints, evidence: Floats32 | None = None
    ) -> Forecast:
        if not len(cuts := self._cuts(steps)):
            if (steps >= 0).any():
                self._record()
            return self.learner.play(table, labels, steps, evidence)
        evidence = np.zeros((len(table), 0), np.float32) if evidence is None else evidence.copy()
        said, versions, sizes = np.full((3, len(table)), NO_LABEL)
        probabilities = np.zeros((len(table), len(labels.classes)))
        for rows, part, places in _parts(steps, cuts, len(table)):
            if len(places):
                self._record()
            forecast = self.learner.play(
                rows_of(table, rows),
                Labels(labels.codes[rows], labels.classes),
                part,
                evidence[rows] if evidence.size else None,
            )
            asked = rows[places]
            said[asked], versions[asked] = forecast.labels[places], forecast.versions[places]
            sizes[asked] = forecast.n_comparisons[places]
            probabilities[asked, : forecast.probabilities.shape[1]] = forecast.probabilities[places]
            evidence = padded_with_nan(evidence, len(table), forecast.evidence.shape[1])
            evidence[asked, : forecast.evidence.shape[1]] = forecast.evidence[places]
        return Forecast(said, probabilities, versions, sizes, evidence)

    def _record(self) -> None:
        if self.learner.version != self.recorded and (model := self.learner.model()):
            self.recorded = self.learner.version
            self.on_version(self.recorded, model)

    def _cuts(self, steps: Ints) -> Ints:
        is_learning = steps[:-1] < 0
        counts = self.n_learned + is_learning.cumsum()
        may_update = (counts < self.interval) | (counts % self.interval == 0)
        return np.flatnonzero(is_learning & may_update) + 1


def _parts(steps: Ints, cuts: Ints, n_rows: int) -> Iterator[tuple[Ints, Ints, Ints]]:
    """For each part: the rows that it touches, its steps on those alone, and which it asks for."""
    part_of_step = cuts.searchsorted(np.arange(len(steps)), side="right")
    touched, places = np.unique(
        part_of_step * n_rows + np.maximum(steps, ~steps), return_inverse=True
    )
    firsts = touched.searchsorted(np.arange(len(cuts) + 1) * n_rows)
    places -= firsts[part_of_step]
    own_steps = np.where(steps >= 0, places, ~places)
    for rows, part in zip(
        np.split(touched % n_rows, firsts[1:]), np.split(own_steps, cuts), strict=True
    ):
        yield rows, part, part[part >= 0]
