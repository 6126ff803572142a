"""Parquet, Excel and MATLAB files, each through its own library."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from evorules._common.errors import InputError, import_extra
from evorules._common.phrases import listed, shown
from evorules._data.arrow import arrow_batch, declared_kinds
from evorules._data.batch import (
    Batch,
    Numbers,
    Objects,
    Sparse,
    as_cells,
    row_spans,
    rows_per_batch,
)
from evorules._data.cells import Cell, as_cell, cell_text
from evorules._data.formats.layout import find_layout
from evorules._data.formats.source import Batches, Source
from evorules._data.limits import check_cells
from evorules._data.names import default_names

_SAMPLE_CELLS = 20_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')
_SMALL_SHEET, _MOST_CELLS_FOR_EACH_VALUE = 1_000_000, 100


def read_parquet(source: Source) -> Batches:
    """A file, or a folder of parts in the order of their names."""
    from pyarrow import dataset, types

    with reading(source, "Parquet"):
        parts = dataset.dataset(source.path, format="parquet", partitioning="hive")
        if not parts.files:
            raise source.error("this folder has no Parquet files")
        schema = parts.schema
        # pandas writes its index last, where it would be taken for the labels.
        indexes = [*(schema.pandas_metadata or {}).get("index_columns", ()), "__index_level_0__"]
        in_files = next(parts.get_fragments()).physical_schema.names
        order = sorted(
            range(len(schema)),
            key=lambda at: (schema[at].name not in indexes, schema[at].name in in_files),
        )
        fields = list(map(schema.field, order))
        header = source.header((field.name for field in fields), decimal=".", is_typed=True)
        names = header.names
        kinds = declared_kinds(names, [field.type for field in fields])
        is_list = [types.is_nested(field.type) for field in fields]
        header = replace(
            header,
            kinds=kinds | {name: "unused" for name, no in zip(names, is_list, strict=True) if no},
            index=names[: sum(field.name in indexes for field in fields)],
            quotes_codes=True,
            n_rows=parts.count_rows(),
        )
        done = 0
        for part in parts.get_fragments():
            size = rows_per_batch(len(names))
            for rows in part.to_batches(schema, batch_size=size, use_threads=False):
                columns = [
                    None if no else rows.column(at) for at, no in zip(order, is_list, strict=True)
                ]
                yield arrow_batch(header, np.arange(done + 1, done + 1 + len(rows)), columns)
                done += len(rows)


def read_excel(source: Source) -> Batches:
    calamine = import_extra("python_calamine", extra="excel")
    with reading(source, "Excel"), Path(source.path).open("rb") as file:
        try:
            sheet = _choose_sheet(source, calamine, calamine.CalamineWorkbook.from_filelike(file))
        except calamine.CalamineError as error:
            file.seek(0)
            is_locked = "EncryptedPackage".encode("utf-16-le") in file.read()
            if is_locked or isinstance(error, calamine.PasswordError):
                raise source.error("it has a password; save a copy without one") from None
            raise
        check_cells(sheet.height * sheet.width, source.name)
        rows = [[as_cell(value, "") for value in row] for row in sheet.to_python()]
    sample = rows[: max(10, _SAMPLE_CELLS // max(1, sheet.width))]
    header, start = find_layout(source, [list(map(cell_text, row)) for row in sample], None)
    width, nothing = len(header.names), ([""] * len(header.names), list(header.written))
    rows = [row[:width] for row in rows[start:]]
    lines = np.arange(len(rows)) + start + sheet.start[0] + 1
    for span in [slice(0), *row_spans(len(rows), width)]:
        texts = (
            [cell.strip() if isinstance(cell, str) else cell for cell in r] for r in rows[span]
        )
        empty = [row for row, cells in enumerate(texts) if cells in nothing]
        yield Batch(header, lines[span], Objects(rows[span], width), skipped=empty)


def _choose_sheet(source: Source, calamine: Any, book: Any) -> Any:
    """The sheet that was asked for, or else the first visible one with more than one column."""

    def load(name: str) -> Any:
        if zipfile.is_zipfile(source.path):
            _refuse_far_cell(source, name)
        return book.get_sheet_by_name(name)

    names, wanted = book.sheet_names, source.options.sheet
    if wanted is not None:
        if not (matching := [name for name in names if name.casefold() == wanted.casefold()]):
            raise source.error(f"there is no sheet {shown(wanted)}, only {listed(names)}")
        return load(matching[0])
    visible = [
        s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
    ]
    sheet = next((found for found in map(load, visible) if found.width > 1), None)
    sheet = sheet or load([*visible, *names][0])
    if len(names) > 1:
        source.note(f"Reading sheet {shown(sheet.name)}; --sheet chooses another.")
    return sheet


def _refuse_far_cell(source: Source, name: str) -> None:
    """The library makes room for every cell up to the last, and aborts if there is none."""
    with zipfile.ZipFile(source.path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        ids = next(sheet.attrib.values() for sheet in sheets if sheet.get("name") == name)
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") in ids)
        n_values, lowest, rightmost = 0, (b"A", b"1"), (b"A", b"1")
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as xml:
            for cells in map(_FILLED_CELL.findall, iter(partial(xml.read, 2**24), b"")):
                n_values, lowest = n_values + len(cells), [lowest, *cells][-1]
                rightmost = max([rightmost, *cells], key=lambda cell: (len(cell[0]), cell[0]))
    width = reduce(lambda number, letter: 26 * number + letter - 64, rightmost[0], 0)
    if width * int(lowest[1]) > max(_SMALL_SHEET, _MOST_CELLS_FOR_EACH_VALUE * n_values):
        far = " and ".join(b"".join(cell).decode() for cell in dict.fromkeys([lowest, rightmost]))
        raise source.error(
            f"sheet {shown(name)} has a value in {far}, far from the rest; delete it"
        )


def read_matlab(source: Source) -> Batches:
    from scipy.io.matlab import loadmat, matfile_version

    with reading(source, "MATLAB"), Path(source.path).open("rb") as file:
        if matfile_version(file)[0] == 2:
            raise source.error("MATLAB 7.3 files cannot be read; save it with the option -v7")
        found = {name: value for name, value in loadmat(file).items() if name[:2] != "__"}
    X, Y = found.get("X", found.get("x")), found.get("Y", found.get("y"))
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise source.error(f"it needs a matrix of numbers called X, and has {listed(list(found))}")
    labels = None if Y is None else _matlab_labels(source, Y)
    if labels is not None and len(labels) != X.shape[0]:
        if len(labels) != X.shape[1]:
            raise source.error(f"X has {X.shape[0]:,} rows, but Y has {len(labels):,} labels")
        X = X.T
    if is_sparse := hasattr(X, "tocsr"):
        X = X.tocsr()
    names = default_names(X.shape[1]) + (() if labels is None else ("Y",))
    header = source.header(names, target="Y", decimal=".", n_rows=X.shape[0], is_typed=True)
    for span in row_spans(*X.shape):
        grid = Sparse(X[span]) if is_sparse else Numbers.of(X[span])
        apart = {} if labels is None else {X.shape[1]: as_cells(labels[span])}
        yield Batch(header, np.arange(span.start, span.stop) + 1, grid, apart)


def _matlab_labels(source: Source, Y: Any) -> list[Cell]:
    """Numbers, a one-hot matrix, a matrix of characters or a cell array, as one column."""
    Y = Y.toarray() if hasattr(Y, "toarray") else Y
    if Y.ndim > 1 and Y.size != max(Y.shape):
        is_hot = (Y == 1) if Y.dtype.kind in "biuf" and np.isin(Y, [-1, 0, 1]).all() else None
        for axis in (1, 0):
            if is_hot is not None and (is_hot.sum(axis=axis) == 1).all():
                return (is_hot.argmax(axis=axis) + 1).tolist()
        raise source.error(f"Y has the shape {Y.shape}, but is not one-hot; give one label a row")
    cells = [np.ravel(label).tolist() for label in Y.ravel()]
    return [as_cell(cell[0], "Y") if cell else None for cell in cells]


@contextmanager
def reading(source: Source, format_name: str) -> Iterator[None]:
    if source.is_pipe:
        raise source.error(f"{format_name} data must be in a file, not a pipe")
    Path(source.path).stat()
    try:
        yield
    except (InputError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # these libraries raise all kinds on damaged bytes
        cause = f"it is damaged, or no {format_name} file: {shown(str(error))}"
        raise source.error(f"{cause}; if it is text, use --format csv") from None
