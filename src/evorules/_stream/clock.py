"""How long an event waits for its label, and the times of records as numbers on the same scale."""

import math
import re
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any, Self

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._common.phrases import shown
from evorules._data.batch import Cells, as_cells
from evorules._data.cells import Cell, as_cell, as_days, as_number, cell_text

NEEDS_A_UNIT = "the wait needs a unit"

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_WAIT = re.compile(r"([0-9]+\.?[0-9]*(?:e[-+]?[0-9]{1,2})?) *(w|d|h|m|s|ms|)")
# As seconds since 1970 this is in the year 5138, so a larger number is in a finer unit.
_LATEST_SECOND = 1e11
# A cell that is neither a time nor a gap is refused, like an infinite one.
_NO_TIME = math.inf
_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


class Wait(Struct, frozen=True):
    """In seconds if it `is_duration`, and otherwise in whatever the times count."""

    length: float
    is_duration: bool

    @classmethod
    def of(cls, wait: str | float | timedelta) -> Self:
        text = f"{wait.total_seconds()}s" if isinstance(wait, timedelta) else str(wait)
        if (found := _WAIT.fullmatch(text.strip())) is None:
            raise InputError(
                f"the wait must be a duration such as 90s, 30m, 12h, 3d or 2w, or a plain number "
                f"in the units of the times, not {wait!r}"
            )
        return cls(float(found[1]) * _SECONDS.get(found[2], 1), bool(found[2]))

    def __str__(self) -> str:
        if not self.is_duration:
            return f"{self.length:.15g}"
        unit = next((unit for unit, size in _SECONDS.items() if not self.length % size), "s")
        return f"{self.length / _SECONDS[unit]:.15g}{unit}"

    def read(self, cells: Cells, decimal: str | None = None) -> tuple[Floats, dict[int, str]]:
        """Each record's time, or NaN if it has none, and the cause for each that is refused."""
        read = _seconds if self.is_duration else _count
        times = np.fromiter(map(read, cells.distinct, repeat(decimal)), np.float64)[cells.which]
        refused = np.flatnonzero(np.isinf(times)).tolist()
        times[refused] = np.nan
        return times, {row: self._refusal(cells[row]) for row in refused}

    def as_times(self, times: Any) -> Floats:
        """Times from Python, which are read like a file's."""
        plain = times.to_pylist() if hasattr(times, "to_pylist") else times
        if isinstance(plain, str) or not hasattr(plain, "__iter__"):
            raise InputError(f"times must be a list with a time for each row, not {times!r}")
        numbers, causes = self.read(as_cells([as_cell(time, "times") for time in plain]))
        if causes:
            raise InputError(causes[min(causes)])
        return numbers

    def _refusal(self, cell: Cell) -> str:
        time = f"the time {shown(cell_text(cell))}"
        if self.is_duration:
            return f"{time} is neither a number nor a date such as 2026-01-31T09:30:00Z"
        return f"{time} is no number, so {NEEDS_A_UNIT}, as in {self}d or {self}s"


def _count(cell: Cell, decimal: str | None) -> float:
    number = None if isinstance(cell, timedelta) else as_number(cell, decimal)
    return _NO_TIME if number is None else number


def _seconds(cell: Cell, decimal: str | None) -> float:
    """Since 1970, unless the cell is a duration."""
    if isinstance(cell, str) and cell[4:5] == "-":
        try:  # noqa: SIM105, as `suppress` takes longer than the parsing
            cell = datetime.fromisoformat(cell)
        except ValueError:
            pass
    if isinstance(cell, datetime):
        return (cell - (_EPOCH_IN_UTC if cell.tzinfo else _EPOCH)).total_seconds()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if (number := as_number(cell, decimal)) is None:
        days = as_days(cell)
        return _NO_TIME if days is None else round(days * _SECONDS["d"])
    while _LATEST_SECOND < number < math.inf:
        number /= 1000
    return number
