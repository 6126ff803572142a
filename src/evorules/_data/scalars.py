"""What one Python, NumPy or pandas value means: text, a number, a label or nothing."""

import math
import sys
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from evorules._common.errors import InputError
from evorules._data.cells import Cell, as_number, category_of, days_since_1970
from evorules._data.table import Label, Time, category_code


class _ValueTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError for a value that no column can hold."""


@lru_cache(maxsize=4096, typed=True)
def to_category(value: Cell) -> tuple[float, str] | None:
    """A category's code and text, or None if the value is missing."""
    return None if (text := category_of(value)) is None else (category_code(text), text)


def time_of(value: Any) -> Time | None:
    if isinstance(value, date | np.datetime64):
        return "date"
    return "duration" if isinstance(value, timedelta | np.timedelta64) else None


def to_number(value: Cell, name: str) -> float:
    if not isinstance(value, str):
        return math.nan if value is None else float(value)
    if (number := as_number(value)) is None:
        raise InputError(f"column {name!r} holds numbers, but here it has {value[:40]!r}")
    return number


def to_days(moments: Any) -> Any:
    if moments.dtype.kind == "M":
        moments = moments - np.datetime64(0, "s")
    return moments / np.timedelta64(1, "D")


def is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
        return True
    return isinstance(value, float | np.floating | Decimal) and math.isnan(value)


def plain_value(value: Any, name: str) -> Cell:
    """Any library's scalar as text, a number or None."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = to_days(value)
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | Real | Decimal):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, date):
        return days_since_1970(value)
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, complex | Collection):
        raise _ValueTypeError(
            f"each value of the X argument must be a string, a number, a boolean or a date, "
            f"but column {name!r} holds a {type(value).__name__}"
        )
    return str(value)


def to_label(value: Any) -> Label | None:
    if is_missing(value):
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, Label) or value in (math.inf, -math.inf):
        raise InputError(f"a label must be text, a finite number or a boolean, not {value!r}")
    return value
