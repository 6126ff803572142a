"""What every learner of a stream takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Floats32, Ints
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._model.model import Model


@dataclass(frozen=True)
class Forecast:
    """What a learner said of each row of a table, at the moment it was asked.

    `labels` index the learner's `classes`; they are `NO_LABEL` where the row was not predicted or
    there was no model yet. `probabilities` is (rows, classes). `evidence` is (rows, any width):
    what the learner wants back with a row's label, to judge itself by what it knew at the time.
    """

    labels: Ints
    probabilities: Floats
    versions: Ints
    n_comparisons: Ints
    evidence: Floats32


@dataclass(frozen=True)
class LearnerState:
    """A learner between two steps, as data.

    `kept` and `window` are the user's: classes, columns, counts and the newest labelled rows.
    `search` is only of use to the search named `search_name`; any other regrows from the window.
    """

    kept: Mapping[str, Any]
    window: Mapping[str, NDArray[Any]]
    search_name: str
    search: Mapping[str, NDArray[Any]]


class StreamLearner(Protocol):
    """Columns are matched by name, so they may come, go and change places between tables."""

    @property
    def names(self) -> tuple[str, ...]:
        """The columns in the order in which they were first seen."""

    @property
    def classes(self) -> list[Label]:
        """The classes in the order in which they were first learned."""

    @property
    def version(self) -> int:
        """0 until there is a model, then one more each time the model changes."""

    @property
    def mean_chunk_accuracy(self) -> float | None:
        """The 2018 paper's score, if the learner has chunks and has scored one."""

    def play(
        self, table: Table, labels: Labels, steps: Ints, evidence: Floats32 | None = None
    ) -> Forecast:
        """Carry out `steps` in order: `row` predicts that row, and `~row` learns its label.

        A row that is learned here but was predicted in an earlier call comes with the `evidence` of
        that forecast, padded with NaN to a common width. All NaN means that there is none.
        """

    def model(self) -> Model | None:
        """The model that predicts the next row, with its classes in ascending order."""

    def early_model(self) -> Model | None:
        """The model or, while there is none, the best that the rows so far allow."""

    def state(self) -> LearnerState: ...

    def restore(self, state: LearnerState) -> None: ...


class Rhythm(NamedTuple):
    """In labels. `haste` is 1 for a learner that works hard on each row, and more if quicker."""

    first_model_after: int
    update_every: int
    haste: int


@runtime_checkable
class StreamSettings(Protocol):
    """A frozen dataclass of settings, checked when it is made."""

    def rhythm(self) -> Rhythm: ...

    def start(self, seed: int = 0, jobs: int = 1) -> StreamLearner: ...


def predict_then_learn(labels: Labels) -> Ints:
    """The steps of test-then-train: each row is predicted and, if it has a label, then learned."""
    rows = np.arange(len(labels))
    steps = np.column_stack([rows, ~rows])
    return steps[(steps >= 0) | (labels.codes != NO_LABEL)[:, None]]
