"""How much a model's answers hang on each column."""

from functools import cached_property

import numpy as np

from evorules._common.arrays import Floats
from evorules._model.inputs import UsedColumns
from evorules._model.model import Model
from evorules._model.prediction import points, probabilities

_DRAWS = 1000


class Importances:
    """For each column, how far the probabilities move when it alone takes another of its values.

    `values` are training rows. For large trees this takes longer than the fit, so it waits until
    it is asked for. Each column is drawn from on its own, so that nobody's row is kept meanwhile.
    """

    def __init__(self, model: Model, values: Floats, weights: Floats | None = None) -> None:
        chances = None if weights is None else weights / weights.sum()
        self._model, self._n_columns = model, values.shape[1]
        self._positions = np.array([column.position for column in model.columns], np.int64)
        shape = _DRAWS, len(self._positions)
        rows = np.random.default_rng(0).choice(len(values), shape, p=chances)
        self._draws = values[rows, self._positions]

    @cached_property
    def shares(self) -> Floats:
        """They sum to 1, unless the model gives every row the same probabilities."""
        moved, before = np.zeros(self._n_columns), self._probabilities(self._draws)
        for place, position in enumerate(self._positions):
            changed = self._draws.copy()
            changed[:, place] = np.roll(changed[:, place], 1)
            moved[position] = np.abs(self._probabilities(changed) - before).sum()
        return moved / (moved.sum() or 1)

    def _probabilities(self, draws: Floats) -> Floats:
        places = {name: place for place, name in enumerate(self._model.features)}
        totals = points(self._model, UsedColumns(draws, places))
        return probabilities(totals, self._model.log_odds_per_point)
