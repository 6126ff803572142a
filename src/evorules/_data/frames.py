"""Arrays, data frames and dict rows as tables."""

import math
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._data.cells import MISSING_NUMBER, Cell, cell_text, is_number
from evorules._data.grids import as_texts
from evorules._data.limits import check_cells
from evorules._data.scalars import (
    is_missing,
    plain_value,
    time_of,
    to_category,
    to_days,
    to_number,
)
from evorules._data.table import Table, Time

Names = Collection[str]

_ROWS_TO_SCREEN = 1000
# Text that spells this many different numbers is more likely a quantity than a set of codes.
_MANY_NUMBERS = 50


def as_table(X: Any, *, categorical: Names = (), numeric: Names = ()) -> Table:
    """Any table-like `X` as a `Table`. Unnamed columns are x0, x1, ...

    Text and booleans are categories, and dates are days since 1970, unless the column is named in
    `categorical` or `numeric`. Names that `X` lacks are passed over.
    """
    categorical, numeric = set(categorical), set(numeric)
    if is_mapping(X):
        return _from_mapping(X, categorical, numeric)
    if isinstance(X, Table):
        return _with_kinds(X, categorical, numeric)
    if is_dict_rows(X):
        return _from_columns(*_dict_columns(X), categorical, numeric)
    if (frame := _frame_columns(X)) is not None:
        if isinstance(frame, Table):
            return _with_kinds(frame, categorical, numeric)
        keys, columns, n_rows, declared = frame
        return _from_columns(keys, columns, n_rows, categorical | (declared - numeric), numeric)
    matrix = _as_matrix(X)
    names = default_names(matrix.shape[1])
    if matrix.dtype.kind in "biuf":
        return _with_kinds(_numeric_table(names, matrix), categorical, numeric)
    if matrix.dtype.kind in "SUT":
        # NumPy turns every number into text when one column holds text.
        matrix = matrix.astype(object) if matrix.dtype.kind == "T" else matrix.astype(str)
        numeric |= {n for n, texts in zip(names, matrix.T, strict=True) if _spell_numbers(texts)}
    return _from_columns(names, list(matrix.T), len(matrix), categorical, numeric)


def row_table(row: Mapping[Any, Any], *, categorical: Names = (), numeric: Names = ()) -> Table:
    """One dict row as a table, cheaply. Columns are in order of name; empty ones are left out."""
    names, values, kinds, categories = [], [], [], {}
    times: dict[str, Time] = {}
    for name, key in _in_order(*row):
        value, is_category = row[key], name in categorical
        if type(value) is not float and type(value) is not int:
            if type(value) is not str and not is_category and (time := time_of(value)):
                times[name] = time
            value = plain_value(value, name)
            is_category = is_category or (isinstance(value, str) and name not in numeric)
            if not is_category:
                value = to_number(value, name)
        if value is None or value != value:
            continue
        if is_category:
            if (category := to_category(value)) is None:
                continue
            value, text = category
            categories[value] = text
        names.append(name)
        values.append(value)
        kinds.append(is_category)
    cells = np.array([values], np.float64)
    return Table(tuple(names), cells, np.array(kinds, bool), categories, times)


def is_mapping(X: Any) -> bool:
    return isinstance(X, Mapping) and not hasattr(X, "tocsr")  # a DOK sparse matrix is a dict


def holds_columns(X: Mapping[Any, Any]) -> bool:
    """Whether it is a dict of columns, and not one row."""
    return bool(X) and all(np.ndim(column) == 1 for column in X.values())


def is_dict_rows(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and all(isinstance(row, Mapping) for row in X)


def eager_frame(X: Any) -> Any:
    """Any library's data frame as narwhals' own, or None if `X` is no data frame."""
    if isinstance(X, np.ndarray | list | tuple) or hasattr(X, "tocsr"):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("X has two columns of the same name; rename one") from None
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


@lru_cache(maxsize=4)
def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(count))


def _numeric_table(names: Sequence[str], matrix: NDArray[Any]) -> Table:
    return Table(tuple(names), np.asarray(matrix, np.float64), np.zeros(len(names), bool))


def _as_matrix(X: Any) -> NDArray[Any]:
    if hasattr(X, "toarray"):
        check_cells(math.prod(X.shape), "X")
        X = X.toarray()
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        matrix = np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    if matrix.dtype.kind == "U" and isinstance(X, list | tuple):
        matrix = np.array(X, dtype=object)
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if matrix.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
        )
    return matrix


def _from_mapping(X: Mapping[Any, Any], categorical: Names, numeric: Names) -> Table:
    """A dict of columns, or one dict row."""
    if not holds_columns(X):
        return row_table(X, categorical=categorical, numeric=numeric)
    if len(lengths := {len(column) for column in X.values()}) > 1:
        raise InputError("the columns of X differ in length")
    columns = [np.array(column, dtype=object) for column in X.values()]
    return _from_columns(list(map(str, X)), columns, lengths.pop(), categorical, numeric)


def _dict_columns(rows: Sequence[Mapping[Any, Any]]) -> tuple[list[str], list[Any], int]:
    keys = _in_order(*set().union(*rows))
    check_cells(len(rows) * len(keys), "X")
    columns = [np.fromiter((row.get(key) for row in rows), object) for _, key in keys]
    return [name for name, _ in keys], columns, len(rows)


@lru_cache(maxsize=64, typed=True)
def _in_order(*keys: Any) -> list[tuple[str, Any]]:
    return sorted(((str(key), key) for key in keys), key=lambda pair: pair[0])


def _frame_columns(X: Any) -> Table | tuple[list[str], list[Any], int, set[str]] | None:
    """A frame's names, columns, length and categorical columns, or a table if all are numbers."""
    if (frame := eager_frame(X)) is None:
        return None
    import narwhals as nw

    keys = frame.columns
    unnamed = keys == list(range(len(keys)))
    names = list(default_names(len(keys)) if unnamed else map(str, keys))
    if frame.implementation.is_pandas():
        # Asking pandas for 10,000 columns one by one takes longer than a fit.
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(X.dtypes)):
            return _numeric_table(names, X.to_numpy(np.float64))
        columns = [_pandas_column(column) for _, column in X.items()]
        is_declared = [dtype.name == "category" for dtype in X.dtypes]
    else:
        columns = [_series_column(column) for column in frame.iter_columns()]
        is_declared = [dtype in (nw.Categorical, nw.Enum) for dtype in frame.schema.dtypes()]
    return names, columns, len(frame), set(compress(names, is_declared))


def _pandas_column(series: Any) -> NDArray[Any]:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.name == "category":
        texts = [cell_text(plain_value(value, str(series.name))) for value in series.cat.categories]
        return np.array([*texts, None], dtype=object)[series.cat.codes.to_numpy()]
    return series.to_numpy(dtype=object, na_value=None)


def _series_column(series: Any) -> NDArray[Any]:
    if series.dtype.is_float() or series.dtype.is_integer():
        return series.to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def _from_columns(
    names: Sequence[str],
    columns: Iterable[NDArray[Any]],
    n_rows: int,
    categorical: Names,
    numeric: Names,
) -> Table:
    values = np.empty((n_rows, len(names)), order="F")
    is_categorical = np.zeros(len(names), bool)
    categories: dict[float, str] = {}
    times: dict[str, Time] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if column.dtype.kind in "MmO" and (time := _time_in(column)):
            times[name] = time
        if column.dtype.kind in "Mm":
            column = to_days(column)
        if column.dtype.kind in "iuf" and name not in categorical:
            values[:, position] = column
            continue
        distinct, rows = _distinct(column, name)
        if name in categorical or (name not in numeric and _holds_categories(distinct)):
            is_categorical[position] = True
            values[:, position] = _encode(distinct, categories)[rows]
            times.pop(name, None)
            if name not in categorical:
                _warn_of_numbers(name, distinct, rows)
        else:
            values[:, position] = np.array([to_number(value, name) for value in distinct])[rows]
    return Table(tuple(names), values, is_categorical, categories, times)


def _time_in(column: NDArray[Any]) -> Time | None:
    """Whether the first value that is there is a date or a duration."""
    if column.dtype != object:
        return "date" if column.dtype.kind == "M" else "duration"
    return time_of(next((value for value in column if not is_missing(value)), None))


def _warn_of_numbers(name: str, distinct: list[Cell], rows: Ints) -> None:
    """One word or blank among numbers is enough for pandas to read them all as text."""
    cells = (distinct[place] for place in rows[:_ROWS_TO_SCREEN].tolist())
    texts = [text for cell in cells if (text := cell_text(cell).strip()) not in MISSING_NUMBER]
    spells_number = {text: is_number(text) for text in set(texts)}
    if 2 * sum(map(spells_number.__getitem__, texts)) <= len(texts):
        return
    stray = next((cell for cell in distinct if isinstance(cell, str) and not is_number(cell)), None)
    if stray is not None or len(distinct) >= _MANY_NUMBERS:
        cause = "they are text" if stray is None else f"it also has {stray[:40]!r}"
        warnings.warn(
            f"Column {name!r} holds numbers, but is read as categories because {cause}. Convert "
            "it, as with pandas.to_numeric(..., errors='coerce'), or give it a categorical type.",
            stacklevel=2,
        )


def _with_kinds(table: Table, categorical: Names, numeric: Names) -> Table:
    """`table` with the named columns turned into the other kind where they need to be."""
    if not categorical and not (numeric and table.is_categorical.any()):
        return table
    changes = [
        (position, name)
        for position, name in enumerate(table.names)
        if name in (numeric if table.is_categorical[position] else categorical)
    ]
    if not changes:
        return table
    values, kinds = table.values.copy(order="K"), table.is_categorical.copy()
    categories = dict(table.categories)
    for position, name in changes:
        distinct, rows = np.unique(values[:, position], return_inverse=True)
        if kinds[position]:
            new = np.array([to_number(categories.get(code), name) for code in distinct.tolist()])
        else:
            new = _encode([plain_value(number, name) for number in distinct.tolist()], categories)
        values[:, position], kinds[position] = new[rows], not kinds[position]
    return Table(table.names, values, kinds, categories, table.times)


def _distinct(column: NDArray[Any], name: str) -> tuple[list[Cell], Ints]:
    """A column's different values, and which of them each row has."""
    if column.dtype.kind in "biuf":
        found, rows = np.unique(column, return_inverse=True)
        return [plain_value(value, name) for value in found.tolist()], rows
    cells = column.tolist()
    if not {str, type(None)}.issuperset(map(type, cells)):
        cells = [cell if type(cell) is str else plain_value(cell, name) for cell in cells]
    texts = as_texts(cells, column.shape)
    return texts.distinct, texts.which


def _holds_categories(values: list[Cell]) -> bool:
    """Whether there is text, other than the likes of "?" in the gaps between numbers."""
    texts = [value for value in values if isinstance(value, str)]
    if any(isinstance(value, float | int) for value in values):
        return not all(map(_may_be_number, texts))
    return any(map(to_category, texts))


def _spell_numbers(texts: NDArray[Any]) -> bool:
    return all(map(_may_be_number, set(texts.tolist())))


def _may_be_number(text: str) -> bool:
    return text.strip() in MISSING_NUMBER or is_number(text)


def _encode(values: list[Cell], categories: dict[float, str]) -> Floats:
    """The values' codes, which are also entered in `categories`."""
    codes = np.full(len(values), np.nan)
    for position, value in enumerate(values):
        if category := to_category(value):
            code, categories[code] = category
            codes[position] = code
    return codes
