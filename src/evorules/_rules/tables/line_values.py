"""The values of a search's lines on its rows. The same tests come up in line after line."""

from collections.abc import Iterable, Sequence

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import CardLine, Ramp, Rule, SpecialCodes

_CACHED_BYTES = 2**26


class LineValues(Evaluator):
    """Each rule, part of a rule and ramp is worked out once, until the cache is full."""

    def __init__(
        self, names: Sequence[str], rows: Floats, special: SpecialCodes = frozenset()
    ) -> None:
        self.columns = np.ascontiguousarray(rows.T, np.float64)
        super().__init__(dict(zip(names, self.columns, strict=True)), len(rows), special)
        self._ones = np.ones(len(rows), np.float32)
        self._cache: dict[CardLine, np.ndarray] = {}
        self._n_bytes = 0

    def of(self, lines: Iterable[CardLine]) -> Floats32:
        """Ones for the intercept, then each line's values."""
        return np.array([self._ones, *map(self.of_one, lines)], np.float32)

    def of_one(self, line: CardLine) -> np.ndarray:
        """A rule's truths or a ramp's float32. They are shared, so they must not be changed."""
        values = self._cache.get(line)
        if values is None:
            if isinstance(line, Ramp):
                values = self.value(line).astype(np.float32)
            else:
                values = super().truth(line)
            if self._n_bytes > _CACHED_BYTES:
                self._cache, self._n_bytes = {}, 0
            self._cache[line] = values
            self._n_bytes += values.nbytes
        return values

    def truth(self, rule: Rule) -> Bools:
        return self.of_one(rule)
