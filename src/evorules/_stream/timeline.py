"""A stream's past in bounded space: accuracy over time, and the models along the way."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._model.model import Model
from evorules._stream.changes import Change
from evorules._stream.waiting import LABEL, MAJORITY, MODEL, NO_CHANGE, PLACE, ROW

MAX_POINTS = 400
MAX_CHANGES = 100
MAX_SNAPSHOTS = 200

_GUESSES = [MODEL, MAJORITY, NO_CHANGE]


@dataclass(frozen=True)
class Curves:
    """The accuracy in each stretch of the stream, which ends at the matching entry of `rows`."""

    rows: Ints
    accuracy: Floats
    majority_accuracy: Floats
    no_change_accuracy: Floats


@dataclass(frozen=True)
class Period:
    """The rows between two changes of concept, and a model from late in that time."""

    first_row: int
    last_row: int
    model: Model


@dataclass
class Timeline:
    """Stretches of `span` scored rows, merged in pairs as they pile up, and the latest changes."""

    span: int = 10
    scored: int = 0
    last_rows: Ints = field(default_factory=lambda: np.zeros(MAX_POINTS, np.int64))
    right: Ints = field(default_factory=lambda: np.zeros((MAX_POINTS, len(_GUESSES)), np.int64))
    first_row: int = 1
    changes: list[Change] = field(default_factory=list)
    n_changes: int = 0

    def add_outcomes(self, notes: Ints) -> None:
        while self.scored + len(notes) > self.span * len(self.right):
            self._merge_pairs()
        starts = np.arange(-(self.scored % self.span), len(notes), self.span).clip(0)
        points = slice(self.scored // self.span, self.scored // self.span + len(starts))
        for place, guess in enumerate(_GUESSES):
            is_right = notes[:, guess] == notes[:, LABEL]
            self.right[points, place] += np.add.reduceat(is_right, starts, dtype=np.int64)
        last_rows = np.maximum.reduceat(notes[:, ROW], starts)
        self.last_rows[points] = np.maximum(self.last_rows[points], last_rows)
        self.scored += len(notes)

    def correct(self, note: Ints, label: int) -> None:
        gains = (note[_GUESSES] == label).astype(int) - (note[_GUESSES] == note[LABEL])
        self.right[note[PLACE] // self.span] += gains

    def add_change(self, change: Change) -> None:
        self.changes.append(change)
        self.n_changes += 1
        if len(self.changes) > MAX_CHANGES:
            self.first_row = self.changes.pop(0).began_at

    def curves(self) -> Curves:
        sizes = np.diff(np.arange(0, self.scored, self.span), append=self.scored)
        # Labels that come out of order may leave a stretch with none but older rows.
        rows = np.maximum.accumulate(self.last_rows[: len(sizes)])
        return Curves(rows, *(self.right[: len(sizes)].T / sizes))

    def periods(self, last_row: int, last_model: Model) -> list[Period]:
        starts = [self.first_row, *(change.began_at for change in self.changes), last_row + 1]
        models = [*(change.before for change in self.changes), last_model]
        return [Period(starts[i], starts[i + 1] - 1, model) for i, model in enumerate(models)]

    def _merge_pairs(self) -> None:
        half = len(self.right) // 2
        self.right[:half] = self.right[::2] + self.right[1::2]
        self.last_rows[:half] = np.maximum(self.last_rows[::2], self.last_rows[1::2])
        self.right[half:] = self.last_rows[half:] = 0
        self.span *= 2


@dataclass
class Snapshots:
    """The models in use after `first_row`, by row. Every other one is dropped as they pile up."""

    first_row: int = 0
    models: dict[int, Model] = field(default_factory=dict)
    _offered: int = 0
    _stride: int = 1

    def offer(self, row: int, current_model: Callable[[], Model | None]) -> None:
        self._offered += 1
        if self._offered % self._stride == 0 and (model := current_model()):
            self.models[row] = model
        if len(self.models) >= MAX_SNAPSHOTS:
            self.models = dict(list(self.models.items())[1::2])
            self._stride *= 2

    def ending_with(self, row: int, model: Model | None) -> "Snapshots":
        last = {row: model} if model and row > self.first_row else {}
        return Snapshots(self.first_row, self.models | last)
