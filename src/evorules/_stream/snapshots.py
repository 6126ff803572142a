"""A stream's models at even intervals, in bounded space."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evorules._model.model import Model

MAX_SNAPSHOTS = 200


@dataclass
class Snapshots:
    """The models in use after `first_row`, by row. Every other one is dropped as they pile up."""

    first_row: int = 0
    models: dict[int, Model] = field(default_factory=dict)
    _offered: int = 0
    _stride: int = 1

    def offer(self, row: int, current_model: Callable[[], Model | None]) -> None:
        self._offered += 1
        if self._offered % self._stride == 0:
            self.add(row, current_model())
        if len(self.models) >= MAX_SNAPSHOTS:
            self.models = dict(list(self.models.items())[1::2])
            self._stride *= 2

    def add(self, row: int, model: Model | None) -> None:
        if model and row > self.first_row:
            self.models[row] = model
