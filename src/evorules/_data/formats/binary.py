"""Parquet, Excel and MATLAB files, each through its own library."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from evorules._common.errors import InputError, import_extra
from evorules._common.phrases import listed, shown
from evorules._data.cells import Cell, Kind, cell_text
from evorules._data.formats.layout import find_layout
from evorules._data.formats.source import (
    Batch,
    Batches,
    Header,
    Source,
    grid_of,
    row_spans,
    rows_per_batch,
)
from evorules._data.formats.typed import TypedBatch
from evorules._data.frames import default_names
from evorules._data.grids import Grid
from evorules._data.limits import check_cells, check_columns

_SAMPLE_CELLS = 20_000


def read_parquet(source: Source) -> Batches:
    arrow = import_extra("pyarrow", extra="parquet")
    parquet = import_extra("pyarrow.parquet", extra="parquet")
    with _opened(source, "Parquet") as file:
        table = parquet.ParquetFile(file)
        schema = table.schema_arrow
        # pandas writes its index last, where it would be taken for the labels.
        indexes = [*(schema.pandas_metadata or {}).get("index_columns", ()), "__index_level_0__"]
        is_index = [name in indexes for name in schema.names]
        order = sorted(range(len(schema)), key=is_index.__getitem__, reverse=True)
        names = source.distinct_names(schema.field(place).name for place in order)
        kinds = [_arrow_kind(arrow.types, schema.field(place).type) for place in order]
        header = Header(
            names,
            dict(zip(names, kinds, strict=True)),
            index=names[0] if any(is_index) else None,
            verbatim=True,
            decimal=".",
            unit="row",
            n_rows=table.metadata.num_rows,
        )
        done = 0
        for rows in table.iter_batches(rows_per_batch(len(names))):
            values, cells = np.zeros((len(rows), len(names))), {}
            for position, column in enumerate(map(rows.column, order)):
                if (found := _arrow_cells(arrow.types, column)).dtype == object:
                    cells[position] = found
                else:
                    values[:, position] = found
            yield TypedBatch(header, np.arange(done + 1, done + 1 + len(rows)), values, cells)
            done += len(rows)


def _arrow_kind(types: Any, found: Any) -> Kind:
    if types.is_integer(found) or types.is_floating(found) or types.is_decimal(found):
        return "number"
    return "unused" if types.is_temporal(found) or types.is_nested(found) else "category"


def _arrow_cells(types: Any, column: Any) -> Grid:
    """Numbers where a float holds them exactly, and otherwise cells."""
    if types.is_nested(column.type):
        return np.full(len(column), None)
    if types.is_floating(column.type) or types.is_integer(column.type):
        numbers = column.to_numpy(zero_copy_only=False).astype(np.float64)
        if types.is_floating(column.type) or not (np.abs(numbers) >= 2**53).any():
            return numbers
    return np.fromiter(map(_cell, column.to_pylist()), object, len(column))


def read_excel(source: Source) -> Batches:
    calamine = import_extra("python_calamine", extra="excel")
    with _opened(source, "Excel") as file:
        sheet = _choose_sheet(source, calamine.CalamineWorkbook.from_filelike(file))
        check_cells(sheet.height * sheet.width, source.name)
        rows = [list(map(_cell, row)) for row in sheet.to_python()]
    sample = rows[: max(10, _SAMPLE_CELLS // max(1, sheet.width))]
    layout = find_layout(source, [list(map(cell_text, row)) for row in sample], separator=None)
    lines = np.arange(layout.start, len(rows)) + sheet.start[0] + 1
    grid = grid_of(rows[layout.start :], sheet.width)[:, : len(layout.header.names)]
    for span in row_spans(*grid.shape):
        yield Batch(layout.header, lines[span], grid[span])


def _choose_sheet(source: Source, book: Any) -> Any:
    """The sheet that was asked for, or else the first with more than one column."""
    names, wanted = book.sheet_names, source.options.sheet
    if wanted is not None:
        if not (matching := [name for name in names if name.casefold() == wanted.casefold()]):
            raise source.error(f"there is no sheet {shown(wanted)}, only {listed(names)}")
        return book.get_sheet_by_name(matching[0])
    tables = (sheet for sheet in map(book.get_sheet_by_name, names) if sheet.width > 1)
    sheet = next(tables, None) or book.get_sheet_by_index(0)
    if len(names) > 1:
        source.note(f"Reading sheet {shown(sheet.name)}; --sheet chooses another.")
    return sheet


def read_matlab(source: Source) -> Batches:
    from scipy.io.matlab import loadmat, matfile_version

    with _opened(source, "MATLAB") as file:
        if matfile_version(file)[0] == 2:
            raise source.error("MATLAB 7.3 files cannot be read; save it with the option -v7")
        found = {name: value for name, value in loadmat(file).items() if name[:2] != "__"}
    X, Y = found.get("X", found.get("x")), found.get("Y", found.get("y"))
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise source.error(f"it needs a matrix of numbers called X, and has {listed(list(found))}")
    labels = None if Y is None else _matlab_labels(Y)
    if labels is not None and len(labels) != X.shape[0]:
        if len(labels) != X.shape[1]:
            raise source.error(f"X has {X.shape[0]:,} rows, but Y has {len(labels):,} values")
        X = X.T
    check_columns(X.shape[1], source.name)
    if is_sparse := hasattr(X, "tocsr"):
        X = X.tocsr()
    names = default_names(X.shape[1]) + (() if labels is None else ("Y",))
    header = Header(names, target="Y", decimal=".", unit="row", n_rows=X.shape[0])
    for span in row_spans(*X.shape):
        values = np.zeros((span.stop - span.start, len(names)))
        values[:, : X.shape[1]] = X[span].toarray() if is_sparse else X[span]
        cells = {} if labels is None else {X.shape[1]: labels[span]}
        yield TypedBatch(header, np.arange(span.start, span.stop) + 1, values, cells)


def _matlab_labels(Y: Any) -> Grid:
    """Numbers, a matrix of characters or a cell array, as one column."""
    labels = (Y.toarray() if hasattr(Y, "toarray") else Y).ravel()
    if labels.dtype.kind in "biuf":
        return labels.astype(np.float64)
    cells = [np.ravel(label).tolist() for label in labels]
    return np.array([_cell(cell[0]) if cell else None for cell in cells], dtype=object)


def _cell(value: Any) -> Cell:
    if value is None or type(value) in (str, float, int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date | time) else str(value)


@contextmanager
def _opened(source: Source, format_name: str) -> Iterator[BinaryIO]:
    if source.is_pipe:
        raise source.error(f"{format_name} data must be in a file, not a pipe")
    with Path(source.path).open("rb") as file:
        try:
            yield file
        except InputError:
            raise
        except Exception as error:  # these libraries raise all kinds on damaged bytes
            cause = f"it is damaged, or no {format_name} file: {shown(str(error))}"
            raise source.error(f"{cause}; if it is text, use --format csv") from None
