"""Numbers that are codes, such as -9 for "no record" in a column of counts."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Literal

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._common.phrases import shown
from evorules._data.table import Table

# Each column's codes. The other columns' are recognised, unless this is False.
Special = Mapping[str, Iterable[float]] | Literal[False] | None

MOST_CODES = 32

# What surveys and credit bureaus write for "not applicable", "refused" and "no record".
_CUSTOMARY = [-1, *(last - 10**digits for digits in range(1, 10) for last in (1, 2, 3))]
_FEWEST_ROWS, _FEWEST_ORDINARY_VALUES = 5, 3


def check_special(special: object) -> None:
    if special is None or special is False:
        return
    if not isinstance(special, Mapping):
        raise InputError(f"special must be a dict such as {{'income': [-7, -8]}}, not {special!r}")
    for name, codes in special.items():
        if isinstance(codes, str) or not (
            isinstance(codes, Collection)
            and len(codes) <= MOST_CODES
            and all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes)
        ):
            raise InputError(
                f"the special codes of {shown(name)} must be a list of up to {MOST_CODES} "
                f"numbers, not {codes!r}"
            )


def recognised_codes(table: Table, exempt: Collection[str]) -> dict[str, tuple[float, ...]]:
    """The obvious codes in the numeric columns that are not `exempt`."""
    has_negatives = (table.values < 0).any(axis=0) & ~table.is_categorical
    return {
        table.names[column]: tuple(_codes_among(table.values[:, column]))
        for column in np.flatnonzero(has_negatives)
        if table.names[column] not in exempt
    }


def _codes_among(values: Floats) -> list[float]:
    """A column's negative values, if all are customary codes and a gap parts them from the rest."""
    negatives = values[values < 0]
    if len(negatives) < _FEWEST_ROWS or not np.isin(negatives, _CUSTOMARY).all():
        return []
    ordinary = np.unique(values[values >= 0])
    if len(ordinary) < _FEWEST_ORDINARY_VALUES or ordinary[0] - negatives.max() < 2:
        return []
    return np.unique(negatives).tolist()
