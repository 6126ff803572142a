"""The adaptive kernel on one row at a time, where setting up a call costs more than the row."""

from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._data.table import NO_LABEL
from evorules._rules.adaptive_design import no_evidence
from evorules._rules.kernels import adaptive as kernels

_PREDICT, _LEARN = np.array([0], np.int64), np.array([~0], np.int64)


class OneRow:
    """Keeps the call's arrays. Rows must be writable float64 in C order, as `Schema` gives them."""

    def __init__(self, arrays: kernels.Learner, n_classes: int) -> None:
        self.arrays = arrays
        self._code = np.zeros(1, np.int64)
        self._weight = np.ones(1)
        self._evidence = no_evidence(1, n_classes)
        self._facts = np.full((3, 1), NO_LABEL, np.int64)
        self._probabilities = np.zeros((1, n_classes))
        self._outputs = self._evidence, self._facts, self._probabilities
        self._play = _compiled_for(
            arrays, np.zeros((1, 1)), self._code, self._weight, _PREDICT, *self._outputs
        )

    def predict(self, row: Floats) -> tuple[int, list[float]]:
        self._play(self.arrays, row, self._code, self._weight, _PREDICT, *self._outputs)
        return self._facts.item(kernels.LABEL), self._probabilities.tolist()[0]

    def learn(self, row: Floats, code: int) -> None:
        self._code[0] = code
        self._evidence.fill(np.nan)
        self._play(self.arrays, row, self._code, self._weight, _LEARN, *self._outputs)


def _compiled_for(*arguments: object) -> Any:
    """The kernel without Numba's look at the type of each of its arrays on every call."""
    play: Any = kernels.process
    if not hasattr(play, "compile"):  # NUMBA_DISABLE_JIT
        return play
    return play.compile(tuple(map(play.typeof_pyval, arguments)))
