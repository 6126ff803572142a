"""What every learner of a whole table takes and gives."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Labels, Table
from evorules._model.model import Model


@dataclass(frozen=True)
class Training:
    """One fit's data and resources.

    Every row has a label, and `labels.classes` are in ascending order. `weights` are the user's row
    weights, all above zero; a learner applies its own class weights on top. `deadline` is on the
    clock of `time.monotonic`.
    """

    table: Table
    labels: Labels
    weights: Floats | None = None
    seed: int = 0
    jobs: int = 1
    deadline: float = math.inf

    def take(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        table, labels = self.table.take(rows), self.labels.take(rows)
        return replace(self, table=table, labels=labels, weights=weights)

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


@dataclass(frozen=True)
class Fitted:
    """A model and, from the papers' methods, a record of each generation and the last one."""

    model: Model
    history: Sequence[dict[str, Any]] = ()
    population: Sequence[Any] = ()


class BatchLearner(Protocol):
    """A frozen dataclass of settings, checked when it is made."""

    def fit(self, training: Training) -> Fitted: ...
