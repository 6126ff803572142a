"""Rows that have been predicted and wait for their labels."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._data.table import Rows, Table

# The columns of a row's notes: its number, its class, and what the model and the baselines said.
ROW, LABEL, MODEL, MAJORITY, NO_CHANGE = range(5)
N_NOTES = 5

_Array = TypeVar("_Array", bound=NDArray[Any])


@dataclass(frozen=True)
class NotedRows:
    """Rows with all that is needed to score and learn them: notes, and the learner's evidence."""

    table: Table
    notes: Ints
    evidence: Floats32

    def take(self, rows: Ints) -> "NotedRows":
        return NotedRows(self.table.take(rows), self.notes[rows], self.evidence[rows])


@dataclass
class WaitingRows:
    """Numbered slots for rows. A call costs time for the rows it moves, not for those that wait."""

    names: tuple[str, ...] = ()
    is_categorical: Bools = field(default_factory=lambda: np.zeros(0, bool))
    categories: dict[float, str] = field(default_factory=dict)
    values: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    notes: Ints = field(default_factory=lambda: np.zeros((0, N_NOTES), np.int64))
    evidence: Floats32 = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def put(self, slots: Ints, rows: NotedRows) -> None:
        values = self._align(rows.table)
        self._make_room(int(slots.max()) + 1, rows.evidence.shape[1])
        self.values[slots] = values
        self.notes[slots] = rows.notes
        self.evidence[slots] = padded_with_nan(rows.evidence, len(slots), self.evidence.shape[1])
        self.categories.update(_categories_in(values, self.is_categorical, rows.table.categories))
        if len(self.categories) > 2 * len(self.values) * self.is_categorical.sum():
            self.categories = _categories_in(self.values, self.is_categorical, self.categories)

    def append_to(self, table: Table, notes: Ints, slots: Ints) -> NotedRows:
        """New rows, which have no evidence yet, followed by the rows in `slots`."""
        if not len(slots):
            return NotedRows(table, notes, np.zeros((len(table), 0), np.float32))
        new_values = self._align(table)
        values = self.values[slots]
        categories = _categories_in(new_values, self.is_categorical, table.categories)
        categories.update(_categories_in(values, self.is_categorical, self.categories))
        no_evidence = np.full((len(table), self.evidence.shape[1]), np.nan, np.float32)
        return NotedRows(
            Table(self.names, np.vstack([new_values, values]), self.is_categorical, categories),
            np.vstack([notes, self.notes[slots]]),
            np.vstack([no_evidence, self.evidence[slots]]),
        )

    def _align(self, table: Table) -> Floats:
        """The table's values under our columns, which take in any new ones."""
        if table.names == self.names:
            self.is_categorical = self.is_categorical | table.is_categorical
            return table.values
        self.names = tuple(dict.fromkeys(self.names + table.names))
        place_of = {name: place for place, name in enumerate(self.names)}
        places = [place_of[name] for name in table.names]
        self.values = padded_with_nan(self.values, len(self.values), len(self.names))
        self.is_categorical = np.pad(
            self.is_categorical, (0, len(self.names) - len(self.is_categorical))
        )
        self.is_categorical[places] |= table.is_categorical
        values = np.full((len(table), len(self.names)), np.nan)
        values[:, places] = table.values
        return values

    def _make_room(self, n_slots: int, evidence_width: int) -> None:
        if n_slots > len(self.values):
            n_slots = max(n_slots, len(self.values) * 5 // 4)
            self.values = padded_with_nan(self.values, n_slots, 0)
            self.notes = np.pad(self.notes, [(0, n_slots - len(self.notes)), (0, 0)])
        self.evidence = padded_with_nan(self.evidence, len(self.values), evidence_width)


def rows_of(table: Table, rows: Rows) -> Table:
    """Some rows, without a long list of the other rows' categories that a learner would copy."""
    values, categories = table.values[rows], table.categories
    if len(categories) > len(values):
        categories = _categories_in(values, table.is_categorical, categories)
    return Table(table.names, values, table.is_categorical, categories)


def padded_with_nan(array: _Array, n_rows: int, width: int) -> _Array:
    """The array padded with NaN to at least this shape."""
    missing = [(0, max(0, n_rows - len(array))), (0, max(0, width - array.shape[1]))]
    if missing == [(0, 0), (0, 0)]:
        return array
    return np.pad(array, missing, constant_values=np.nan)  # type: ignore[return-value]


def _categories_in(values: Floats, is_categorical: Bools, known: Any) -> dict[float, str]:
    codes = values[:, is_categorical]
    return {code: known[code] for code in np.unique(codes[~np.isnan(codes)]).tolist()}
