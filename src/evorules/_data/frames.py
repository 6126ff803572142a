"""Arrays, data frames and dict rows as tables and labels."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._data.cells import (
    MISSING_NUMBER,
    as_number,
    category_text,
    days_since_1970,
    is_number,
    number_text,
)
from evorules._data.limits import check_cells, check_classes
from evorules._data.table import NO_LABEL, Label, Labels, Table, category_code

Names = Collection[str]
_Value = str | float | int | None


class _ValueTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError for a value that no column can hold."""


def as_table(X: Any, *, categorical: Names = (), numeric: Names = ()) -> Table:
    """Any table-like `X` as a `Table`. Unnamed columns are x0, x1, ...

    Text and booleans are categories, and dates are days since 1970, unless the column is named in
    `categorical` or `numeric`. Names that `X` lacks are passed over.
    """
    categorical, numeric = set(categorical), set(numeric)
    if isinstance(X, Mapping) and not hasattr(X, "tocsr"):  # a DOK sparse matrix is a dict
        return _from_mapping(X, categorical, numeric)
    if isinstance(X, Table):
        return _with_kinds(X, categorical, numeric)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return _from_columns(*_dict_columns(X), categorical, numeric)
    if (frame := _frame_columns(X)) is not None:
        if isinstance(frame, Table):
            return _with_kinds(frame, categorical, numeric)
        return _from_columns(*frame, categorical, numeric)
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
    for name, key in _in_order(*row):
        value, is_category = row[key], name in categorical
        if type(value) is not float and type(value) is not int:
            value = _plain(value, name)
            is_category = is_category or (isinstance(value, str) and name not in numeric)
            if not is_category:
                value = _number(value, name)
        if value is None or value != value:
            continue
        if is_category:
            value, text = _category(value)
            categories[value] = text
        names.append(name)
        values.append(value)
        kinds.append(is_category)
    return Table(tuple(names), np.array([values], np.float64), np.array(kinds, bool), categories)


def as_labels(y: Any) -> Labels:
    """`y` as `Labels`, with the classes ascending and in their own Python type."""
    if isinstance(y, Labels):
        return y
    column = _label_column(y)
    if column.dtype.kind in "biuU":
        distinct, codes = np.unique(column, return_inverse=True)
        check_classes(len(distinct), "y")
        return Labels(codes.astype(np.int64), tuple(distinct.tolist()))
    labels = [_label(value) for value in column.tolist()]
    found = {label for label in labels if label is not None}
    check_classes(len(found), "y")
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError("y mixes text and numbers; give all labels one type")
    classes = tuple(sorted(found))
    index = {label: code for code, label in enumerate(classes)}
    return Labels(np.array([index.get(label, NO_LABEL) for label in labels], np.int64), classes)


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
    if not X or any(np.ndim(column) != 1 for column in X.values()):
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


def _frame_columns(X: Any) -> Table | tuple[list[str], list[Any], int] | None:
    """A frame's names, columns and length; a table at once if it holds only plain numbers."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("X has two columns of the same name; rename one") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    keys = frame.columns
    unnamed = not any(isinstance(key, str) for key in keys)
    names = list(default_names(len(keys)) if unnamed else map(str, keys))
    if frame.implementation.is_pandas():
        # Asking pandas for 10,000 columns one by one takes longer than a fit.
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(X.dtypes)):
            return _numeric_table(names, X.to_numpy(np.float64))
        return names, [_pandas_column(column) for _, column in X.items()], len(X)
    return names, [_series_column(column) for column in frame.iter_columns()], len(frame)


def _pandas_column(series: Any) -> NDArray[Any]:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.name == "category":
        texts = [_category(_plain(value, str(series.name)))[1] for value in series.cat.categories]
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
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if column.dtype.kind in "Mm":
            column = _days(column)
        if column.dtype.kind in "iuf" and name not in categorical:
            values[:, position] = column
            continue
        distinct, rows = _distinct(column, name)
        if name in categorical or (name not in numeric and _holds_categories(distinct)):
            is_categorical[position] = True
            values[:, position] = _encode(distinct, categories)[rows]
        else:
            values[:, position] = np.array([_number(value, name) for value in distinct])[rows]
    return Table(tuple(names), values, is_categorical, categories)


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
            new = np.array([_number(categories.get(code), name) for code in distinct.tolist()])
        else:
            new = _encode([_plain(number, name) for number in distinct.tolist()], categories)
        values[:, position], kinds[position] = new[rows], not kinds[position]
    return Table(table.names, values, kinds, categories)


def _distinct(column: NDArray[Any], name: str) -> tuple[list[_Value], NDArray[np.intp]]:
    """A column's different values, and which of them each row has."""
    if column.dtype.kind in "biuf":
        found, rows = np.unique(column, return_inverse=True)
        return [_plain(value, name) for value in found.tolist()], rows
    cells = [cell if type(cell) is str else _plain(cell, name) for cell in column.tolist()]
    index = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    return list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))


def _holds_categories(values: list[_Value]) -> bool:
    """Whether there is text, other than the likes of "?" in the gaps between numbers."""
    texts = [value for value in values if isinstance(value, str)]
    if any(isinstance(value, float | int) for value in values):
        return not all(text in MISSING_NUMBER or is_number(text) for text in texts)
    return bool(texts)


def _spell_numbers(texts: NDArray[Any]) -> bool:
    return all(text in MISSING_NUMBER or is_number(text) for text in set(texts.tolist()))


def _encode(values: list[_Value], categories: dict[float, str]) -> Floats:
    """The values' codes, which are also entered in `categories`."""
    codes = np.full(len(values), np.nan)
    for position, value in enumerate(values):
        if value is not None:
            code, categories[code] = _category(value)
            codes[position] = code
    return codes


@lru_cache(maxsize=4096)
def _category(value: str | float | int) -> tuple[float, str]:
    text = category_text(value) if isinstance(value, str) else number_text(value)
    return category_code(text), text


def _number(value: _Value, name: str) -> float:
    if not isinstance(value, str):
        return math.nan if value is None else float(value)
    if (number := as_number(value)) is None:
        raise InputError(f"column {name!r} holds numbers, but here it has {value[:40]!r}")
    return number


def _days(moments: Any) -> Any:
    if moments.dtype.kind == "M":
        moments = moments - np.datetime64(0, "s")
    return moments / np.timedelta64(1, "D")


def _is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
        return True
    return isinstance(value, float | np.floating | Decimal) and math.isnan(value)


def _plain(value: Any, name: str) -> _Value:
    """Any library's scalar as text, a number or None."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = _days(value)
    if _is_missing(value):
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


def _label_column(y: Any) -> NDArray[Any]:
    if hasattr(y, "to_pylist"):
        y = y.to_pylist()
    elif hasattr(y, "to_list"):
        y = y.to_list()
    column = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but its shape is {column.shape}")
    return column


def _label(value: Any) -> Label | None:
    if _is_missing(value):
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, Label) or value in (math.inf, -math.inf):
        raise InputError(f"a label must be text, a finite number or a boolean, not {value!r}")
    return value
