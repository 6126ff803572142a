"""What a column holds, and its cells as that. Whole tables, streams and models all ask here."""

import math
import re
import warnings
from collections.abc import Callable, Collection
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.phrases import shown
from evorules._data.batch import Batch, Cells, Header, Kind
from evorules._data.cells import (
    EITHER_MARK,
    Cell,
    as_days,
    as_number,
    category_text,
    cell_text,
    has_unit,
    is_date,
    is_number,
)
from evorules._data.table import Table, category_code

# So many different numbers, beside so few different words, are a quantity and not a set of codes.
MANY_NUMBERS, FEW_WORDS = 20, 5
# Whole numbers that a source has quoted need more to overrule it.
MANY_QUOTED_NUMBERS = 50
# Whole numbers that only rise for so many rows are taken for the rows' own.
ROWS_THAT_SHOW_AN_ID = 20

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|no|nr)\.?|index|row|#|unnamed: 0"
    r"|(sample|patient|subject|row)[ _.-]?(id|no)?)"
    r"|.*[a-z]I[dD]"
)
_LEADING_ZERO = re.compile("0[0-9]+")
_FEWEST_NAMES, _NEARLY_ALL, _IN_ORDER, _ROWS_TO_SCREEN = 5, 0.95, 0.9, 1000


def kind_of_cell(cell: Cell, header: Header) -> Kind | None:
    """What a cell says of its column. "-" is a gap among numbers and else a category: nothing."""
    if not isinstance(cell, str):
        if isinstance(cell, date | timedelta):
            return "date" if isinstance(cell, date) else "duration"
        return None if cell is None else "number"
    if (text := cell.strip()) in header.number_gaps:
        return None
    return "number" if is_number(text) else "date" if is_date(text) else "category"


def is_quantity(texts: Collection[str], are_quoted: bool) -> bool:
    """Whether a column's different texts are measurements, perhaps with units and a few words."""
    numbers = [text for text in texts if is_number(text) or has_unit(text)]
    if len(numbers) < MANY_NUMBERS or len(texts) - len(numbers) > FEW_WORDS:
        return False
    if len({text.lstrip("-+0123456789., ") for text in numbers if not is_number(text)}) > FEW_WORDS:
        return False  # so many units are the letters of codes
    if not are_quoted or not all(map(str.isdigit, numbers)):
        return True
    are_even = len(set(map(len, numbers))) == 1 and len(numbers[0]) > 2
    return len(numbers) >= MANY_QUOTED_NUMBERS and not (are_even or has_leading_zeros(numbers))


def has_leading_zeros(texts: Collection[str]) -> bool:
    return any(map(_LEADING_ZERO.fullmatch, texts))


def read_numbers(
    batch: Batch, places: Ints, dates: Collection[int] = ()
) -> tuple[Floats, dict[int, Bools]]:
    """The columns as numbers, or as days for those at `dates`; and each one's stray cells.

    A stray cannot be read as that, and counts as missing. The results go by position in `places`.
    """
    header, strays = batch.header, {}
    values, is_text = batch.numbers(places)
    names = [(at, header.names[places[at]]) for at in dates if places[at] >= 0]
    undeclared = [at for at, name in names if header.kinds.get(name) != "date"]
    unread = {*np.flatnonzero(is_text.any(axis=0)).tolist(), *undeclared}
    values = values.copy(order="K") if unread else values
    for at in unread:
        cells = batch.cells(places[at])
        found = [number_in(header, cell, at in dates) for cell in cells.distinct]
        values[:, at] = np.array(found, np.float64)[cells.which]
        if None in found:
            strays[at] = np.array([number is None for number in found])[cells.which]
    return values, strays


def number_in(header: Header, cell: Cell, are_dates: bool) -> float | None:
    if header.na_values and category_text(cell) in header.na_values:
        return math.nan
    return (as_days if are_dates else as_number)(cell, header.decimal)


def is_word(cell: Cell) -> bool:
    """Whether a stray says that there is no value, rather than being one that was not read."""
    text = cell_text(cell)
    return not (is_number(text) or has_unit(text) or is_date(cell))


def describe_stray(header: Header, name: str, cell: Cell, are_dates: bool, advice: str) -> str:
    """Why the cell cannot be read. `advice` is for a word in a file, with {} for the column."""
    text = cell_text(cell)
    problem = f"column {shown(name)} holds {'dates' if are_dates else 'numbers'}"
    problem += f", but here it has {shown(text)}"
    if are_dates and not is_word(cell):
        return f"{problem}, which can be read in two ways; write dates as 2024-01-31"
    if is_date(cell):
        return f"{problem}, which is a date"
    if header.file is None:
        return f"{problem}; convert it, as with pandas.to_numeric, or give it a categorical type"
    if is_number(text) and header.decimal in (None, EITHER_MARK):
        return f"{shown(text)} in column {shown(name)} can be read in two ways; give --decimal"
    if is_number(text):
        return f"{problem}, and the file's decimal mark is {shown(header.decimal)}; see --decimal"
    if has_unit(text):
        return f"{problem}; take the units off, or use --categorical or --ignore"
    return f"{problem}; {advice.replace('{}', shown(name))}"


def encode(cells: Cells, spelling: Callable[[str], str | None], found: dict[float, str]) -> Floats:
    """Each row's code, which is also entered in `found`. A gap has no `spelling`."""
    codes = []
    for category in map(spelling, cells.texts):
        if category is None:
            codes.append(math.nan)
        else:
            codes.append(code := category_code(category))
            found[code] = category
    return np.array(codes, np.float64)[cells.which]


def are_names(codes: Floats) -> bool:
    """Whether a column's categories are nearly all different."""
    filled = codes[~np.isnan(codes)]
    return len(filled) >= _FEWEST_NAMES and len(np.unique(filled)) > _NEARLY_ALL * len(filled)


def id_columns(table: Table, by_values: bool = True) -> list[str]:
    """The columns whose numbers only tell the rows apart, and so give away how they were sorted.

    They are whole and nearly all different. They also have a name such as id, or run in the order
    of the rows, or leave few gaps between them.
    """
    if len(table) < _FEWEST_NAMES:
        return []
    values = table.values
    # A sparse table's columns must be ruled out before many rows of them are written out.
    is_filled = np.count_nonzero(np.asarray(values[:_FEWEST_NAMES]), axis=0) > _FEWEST_NAMES / 2
    is_whole = values[0] == np.floor(values[0])
    suspects = np.flatnonzero(~table.is_categorical & is_filled & is_whole)
    if len(table) > _ROWS_TO_SCREEN:
        suspects = suspects[_are_distinct(values[:_ROWS_TO_SCREEN, suspects])]
    is_id = _have_id_names(table.names)[suspects]
    if by_values and len(table) >= ROWS_THAT_SHOW_AN_ID:
        may_count = _may_count_rows(values[: len(table) // 4, suspects], len(table))
        may_count[may_count] = _may_count_rows(values[:, suspects[may_count]], len(table))
        is_id |= may_count
    found = suspects[is_id][_are_distinct(values[:, suspects[is_id]])]
    return [table.names[at] for at in found if table.names[at] not in table.times]


def _may_count_rows(first: Floats, n_rows: int) -> Bools:
    """Whether columns of `n_rows` that start with these may be in order, or leave few gaps."""
    first = np.ascontiguousarray(first)
    trend = (first[1:] > first[:-1]).sum(axis=0) - (first[1:] < first[:-1]).sum(axis=0)
    is_in_order = (abs(trend) + n_rows - len(first)) / (n_rows - 1) >= _IN_ORDER
    with np.errstate(invalid="ignore"):
        return is_in_order | (np.ptp(first, axis=0) < 2 * n_rows)


@lru_cache(maxsize=1)  # every fold of a wide table has the same thousands of names
def _have_id_names(names: tuple[str, ...]) -> Bools:
    return np.fromiter(map(bool, map(_ID_NAME.fullmatch, names)), bool)


def _are_distinct(numbers: Floats) -> Bools:
    ordered = np.sort(numbers, axis=0)
    n_distinct = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    return (numbers == np.floor(numbers)).all(axis=0) & (n_distinct >= _NEARLY_ALL * len(numbers))


def warn_of_id(name: str) -> None:
    warnings.warn(
        f"Column {shown(name)} looks like an id of the rows. A model that uses it learns only how "
        "they were sorted, so drop it unless it is a measurement.",
        stacklevel=2,
    )
