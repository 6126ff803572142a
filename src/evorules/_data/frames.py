"""Arrays, data frames and dict rows as batches."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Ints
from evorules._common.errors import InputError
from evorules._data.batch import (
    Batch,
    Cells,
    Header,
    Kind,
    Numbers,
    Sparse,
    as_cells,
    rows_per_batch,
)
from evorules._data.cells import as_cell
from evorules._data.limits import check_columns
from evorules._data.names import default_names, name_key
from evorules._data.sparse import SparseValues
from evorules._data.table import Table

_Row = Mapping[Any, Any]
_TIMES: dict[str, Kind] = {"M": "date", "m": "duration"}
_NO_NUMBERS = Numbers.of(np.empty((0, 0)))


def as_batches(X: Any) -> list[Batch]:
    """Any table-like `X`, of which only the columns that are asked for get converted."""
    if isinstance(X, list) and X and isinstance(X[0], Batch):
        return X
    if isinstance(X, Table):
        return [_from_table(X)]
    if is_mapping(X):
        if not holds_columns(X):
            return list(_from_dicts([X]))
        if len(lengths := {len(column) for column in X.values()}) > 1:
            raise InputError("the columns of X differ in length")
        return [_from_columns(_header(list(X)), list(X.values()), np.arange(lengths.pop()))]
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return list(_from_dicts(X))
    frame = _eager_frame(X)
    return [_from_matrix(X) if frame is None else _from_frame(frame)]


def is_mapping(X: Any) -> bool:
    return isinstance(X, Mapping) and not hasattr(X, "tocsr")  # a DOK sparse matrix is a dict


def holds_columns(X: _Row) -> bool:
    """Whether it is a dict of columns, and not one row."""
    return bool(X) and all(np.ndim(column) == 1 for column in X.values())


def runs_of_records(records: Sequence[_Row]) -> Iterator[tuple[slice, list[Any]]]:
    """Runs of records and their keys, cut so that new keys cost no more than they take to read.

    A run also ends before a key that it has in another spelling, which may be the same column.
    """
    start, keys, spellings = 0, dict[Any, None](), set[str]()
    most_rows = math.inf
    for row, record in enumerate(records):
        is_known = record.keys() <= keys.keys()
        new = () if is_known else [name_key(str(key)) for key in record if key not in keys]
        if row - start >= most_rows or (row > start and not spellings.isdisjoint(new)):
            yield slice(start, row), list(keys)
            start, keys, spellings, is_known = row, {}, set(), False
        if not is_known:
            keys |= dict.fromkeys(record)
            spellings.update(name_key(str(key)) for key in record)
            most_rows = rows_per_batch(len(keys))
    yield slice(start, len(records)), list(keys)


def _from_dicts(rows: Sequence[_Row]) -> Iterator[Batch]:
    for span, keys in runs_of_records(rows):
        header, part = replace(_header(keys), absent=math.nan, is_unnamed=False), rows[span]
        columns = [[row.get(key) for row in part] for key in keys]
        yield _from_columns(header, columns, np.arange(span.start, span.stop))


def _unnamed(width: int) -> Header:
    return Header(default_names(width), is_unnamed=True)


def _header(keys: list[Any]) -> Header:
    return _unnamed(len(keys)) if keys == list(range(len(keys))) else Header(tuple(map(str, keys)))


def _from_columns(header: Header, columns: list[Any], lines: Ints) -> Batch:
    apart = {at: partial(_cells, column, header.names[at]) for at, column in enumerate(columns)}
    firsts = (next(iter(column), None) for column in columns)
    has_numbers = any(isinstance(v, Real) and v == v and type(v) is not bool for v in firsts)
    return Batch(replace(header, quotes_codes=has_numbers or None), lines, _NO_NUMBERS, apart)


def _cells(column: Iterable[Any], name: str) -> Cells:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return Numbers.of(column[:, None]).cells(0)
    return as_cells([value if type(value) is str else as_cell(value, name) for value in column])


def _from_table(table: Table) -> Batch:
    def texts(column: int) -> Cells:
        codes = grid.cells(column)
        return Cells([table.categories.get(code) for code in codes.distinct], codes.which)  # type: ignore[arg-type]

    values, places = table.values, np.flatnonzero(table.is_categorical).tolist()
    grid = Sparse(values.matrix) if isinstance(values, SparseValues) else Numbers.of(values)
    kinds: dict[str, Kind] = {**table.times, **{table.names[at]: "category" for at in places}}
    apart = {at: partial(texts, at) for at in places}
    is_unnamed = table.names == default_names(len(table.names))
    header = Header(table.names, kinds=kinds, is_unnamed=is_unnamed, na_gaps=table.na_gaps)
    return Batch(header, np.arange(len(table)), grid, apart, weights=table.weights)


def _from_matrix(X: Any) -> Batch:
    if hasattr(X, "tocsc") and X.ndim == 2:
        check_columns(X.shape[1], "X")
        header = _unnamed(X.shape[1])
        return Batch(header, np.arange(X.shape[0]), Sparse(X))
    matrix = _as_matrix(X)
    header, lines = _unnamed(matrix.shape[1]), np.arange(len(matrix))
    if matrix.dtype.kind in "biuf":
        return Batch(header, lines, Numbers.of(matrix))
    batch = _from_columns(header, list(matrix.T), lines)
    return batch if matrix.dtype == object else replace(batch, header=header)  # NumPy's text


def _as_matrix(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        matrix = np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    if matrix.dtype.kind == "U" and isinstance(X, list | tuple):
        matrix = np.array(X, dtype=object)  # NumPy turns every number into text beside text
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if matrix.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
        )
    return matrix


def _eager_frame(X: Any) -> Any:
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


def _from_frame(frame: Any) -> Batch:
    header, lines = _header(frame.columns), np.arange(len(frame))
    if frame.implementation.is_pandas():
        batch = _from_pandas(frame.to_native(), header, lines)
    else:
        from evorules._data.arrow import arrow_batch, declared_kinds

        table = frame.to_arrow()
        header = replace(header, kinds=declared_kinds(header.names, table.schema.types))
        batch = arrow_batch(header, lines, table.columns)
    has_numbers = len(batch.apart) < len(header.names)
    return replace(batch, header=replace(batch.header, quotes_codes=has_numbers or None))


def _from_pandas(X: Any, header: Header, lines: Ints) -> Batch:
    def take(columns: Ints) -> NDArray[Any]:
        # Asking for 10,000 columns one by one takes longer than a fit.
        part = X if np.array_equal(columns, np.arange(len(names))) else X.iloc[:, columns]
        if any(names[place] in kinds for place in columns.tolist() if kinds):
            return np.column_stack([_pandas_numbers(series) for _, series in part.items()])
        is_plain = all(isinstance(dtype, np.dtype) for dtype in set(part.dtypes))
        return part.to_numpy() if is_plain else part.to_numpy(np.float64, na_value=np.nan)

    def cells(place: int) -> Cells:
        series = X.iloc[:, place]
        if series.dtype == object:  # whose True and 1 pandas would take for one value
            return _cells(series.to_numpy(), names[place])
        which, distinct = series.factorize(use_na_sentinel=False)
        return Cells([as_cell(value, names[place]) for value in distinct], which)

    names, kinds, apart = header.names, dict[str, Kind](), {}
    for place, dtype in enumerate(X.dtypes):
        if dtype.kind in _TIMES and dtype.type.__name__ != "date":
            kinds[names[place]] = _TIMES[dtype.kind]
        elif dtype.kind not in "iuf":
            apart[place] = partial(cells, place)
            if dtype.name.startswith(("category", "dictionary")):
                kinds[names[place]] = "category"
    return Batch(replace(header, kinds=kinds), lines, Numbers(take), apart)


def _pandas_numbers(series: Any) -> NDArray[Any]:
    if series.dtype.kind not in _TIMES:
        return series.to_numpy(np.float64, na_value=np.nan)
    unit = f"{series.dtype.kind}8[us]"
    moments = series.to_numpy(unit, na_value=np.array("NaT", unit)[()])
    return (moments - np.zeros((), unit)) / np.timedelta64(1, "D")
