"""Arrow's tables as batches, for CSV, JSON Lines, Parquet and frames.

Arrow's own conversions from Python and to NumPy import pandas, which takes longer than most files.
"""

import re
from collections.abc import Callable, Sequence, Set
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv, json, types

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.batch import Batch, Cells, Header, Kind, Numbers, as_cells
from evorules._data.cells import EITHER_MARK, Cell, as_cell, is_decoded

_WITH_MARK = r"^-?[0-9]+({}[0-9]+)?([eE][-+]?[0-9]+)?$"
_PLAIN_NUMBER = {",": _WITH_MARK.format(","), EITHER_MARK: "^-?[0-9]+$"}
_NUMBER = re.compile(r"( *-?[0-9.]+([eE][-+]?[0-9]+)?)?$")
_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_LARGEST_EXACT = 2**53


class CsvParser:
    """Parses runs of one file's records, whose first `width` cells are the columns.

    A column that starts with a number or a gap is parsed as numbers, unless it was wanted as text.
    """

    def __init__(self, header: Header, separator: str, null: str = "") -> None:
        self._header, self._separator, self._null = header, separator, null
        self._as_text = {len(header.names) - 1}

    def parse(self, records: str, n_rows: int, first: Sequence[str]) -> "CsvGrid | None":
        """None unless each record has as many cells as the `first`, and any spare are empty."""
        width, n_cells = len(self._header.names), max(len(self._header.names), len(first))
        # Arrow lets the end of the text close a quoted cell, so a row is added for it to swallow.
        text = f"{records}{self._separator * (n_cells - 1)}\n"
        if not is_decoded(text) or ' "' in text:  # Arrow takes a mark after a space literally
            return None
        read = partial(self._read, text.encode(), n_cells, n_rows)
        has_points = self._header.decimal in (None, ".")
        numeric = {
            at for at, cell in enumerate(first[:width]) if has_points and _NUMBER.match(cell)
        }
        if not (columns := read(numeric - self._as_text)):
            self._as_text.update(at for at in numeric if not first[at])
            columns = read(set())
        if not columns or any(spare.null_count < n_rows for spare in columns[width:]):
            return None
        return CsvGrid(columns, cache(partial(read, frozenset())), self._as_text)

    def _read(self, text: bytes, n_cells: int, n_rows: int, numeric: Set[int]) -> list[Any]:
        names, number, string = list(map(str, range(n_cells))), pa.float64(), pa.string()
        kinds = {name: number if at in numeric else string for at, name in enumerate(names)}
        try:
            table = csv.read_csv(
                pa.py_buffer(text),
                csv.ReadOptions(use_threads=False, block_size=len(text), column_names=names),
                csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    ignore_empty_lines=n_cells > 1,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=kinds,
                    null_values=["", self._null],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowException:
            return []
        rows = table.combine_chunks().to_batches()[0]
        return rows.slice(0, n_rows).columns if len(rows) == n_rows + 1 else []


class CsvGrid:
    """Columns of numbers or text, with nulls for empty cells. `as_text` has them all as text."""

    def __init__(
        self, columns: list[Any], as_text: Callable[[], list[Any]], wanted_as_text: set[int]
    ) -> None:
        self._columns, self._as_text, self._wanted_as_text = columns, as_text, wanted_as_text
        self._is_text = np.array([types.is_string(column.type) for column in columns])

    def numbers(self, columns: Ints, header: Header) -> tuple[Floats, Bools]:
        values = np.empty((len(columns), len(self._columns[0])))
        is_text, are_texts = np.zeros(values.shape, bool), self._is_text[columns]
        if not are_texts.all():
            values[~are_texts] = _floats(self._joined(columns[~are_texts])).reshape(
                -1, values.shape[1]
            )
        if are_texts.any():
            parsed = _parse_numbers(self._joined(columns[are_texts]), header)
            values[are_texts], is_text[are_texts] = (p.reshape(-1, values.shape[1]) for p in parsed)
        values += 0.0  # which makes -0 into 0
        return values.T, is_text.T

    def cells(self, column: int) -> Cells:
        self._wanted_as_text.add(column)
        return _cells((self._columns if self._is_text[column] else self._as_text())[column], "")

    def row(self, row: int, columns: Ints) -> list[Cell]:
        return [self._columns[column][row].as_py() for column in columns.tolist()]

    def rows_starting(self, *starts: str) -> list[int]:
        """The rows whose first cell is empty or has one of these starts."""
        first = self._columns[0]
        found = _flags(first.is_null())
        for start in starts if self._is_text[0] else ():
            found = found | _flags(pc.starts_with(first, start))
        return np.flatnonzero(found).tolist()

    def _joined(self, columns: Ints) -> Any:
        return pa.concat_arrays([self._columns[column] for column in columns.tolist()])


def parse_json(records: str, n_records: int, schema: Any) -> Any:
    """The records as a flat table. None unless each fits the `schema` and loses no digit."""
    table = _read_json(
        records, json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    )
    if table is None or len(table) != n_records:
        return None
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()
    floats = (_floats(column) for column in table.columns if types.is_floating(column.type))
    return None if any((abs(values) >= _LARGEST_EXACT).any() for values in floats) else table


def widen_json_schema(schema: Any, records: str) -> Any:
    """A schema that these records fit too, or None if they hold lists or mix types."""
    if (table := _read_json(records, json.ParseOptions())) is None:
        return None
    try:
        found = pa.schema(map(_as_written, table.schema))
        return pa.unify_schemas([schema or found, found], promote_options="permissive")
    except (pa.ArrowException, TypeError):
        return None


def _read_json(records: str, options: Any) -> Any:
    try:
        data = pa.py_buffer(records.encode())
        whole = json.ReadOptions(use_threads=False, block_size=data.size)
        return json.read_json(pa.BufferReader(data), whole, options)
    except (pa.ArrowException, UnicodeEncodeError):
        return None


def _as_written(field: Any) -> Any:
    """Arrow takes some text for timestamps, but that is for the columns' policy to decide."""
    if types.is_list(field.type):
        raise TypeError(field.name)
    if types.is_struct(field.type):
        return field.with_type(pa.struct(map(_as_written, field.type)))
    return field.with_type(pa.string()) if types.is_timestamp(field.type) else field


def declared_kinds(names: Sequence[str], arrow_types: Sequence[Any]) -> dict[str, Kind]:
    tests: dict[Kind, Callable[[Any], bool]] = {
        "date": types.is_timestamp,
        "duration": types.is_duration,
        "category": types.is_dictionary,
    }
    pairs = zip(names, arrow_types, strict=True)
    return {name: kind for name, found in pairs for kind, test in tests.items() if test(found)}


def arrow_batch(header: Header, lines: Ints, columns: Sequence[Any]) -> Batch:
    """Numbers stay in Arrow's memory until they are asked for. A column of None has no values."""

    def take(wanted: Ints) -> Floats:
        values = np.empty((len(lines), len(wanted)), order="F")
        for at, place in enumerate(wanted.tolist()):
            values[:, at] = _floats(columns[place])
        return values

    apart = {
        place: partial(_cells, pa.nulls(len(lines)) if column is None else column, name)
        for place, (column, name) in enumerate(zip(columns, header.names, strict=True))
        if column is None or not _fits_floats(column)
    }
    return Batch(header, lines, Numbers(take), apart)


def _fits_floats(column: Any) -> bool:
    if types.is_integer(column.type) and column.type.bit_width == 64:
        return not (abs(_floats(column)) >= _LARGEST_EXACT).any()
    tests = types.is_integer, types.is_floating, types.is_timestamp, types.is_duration
    return any(test(column.type) for test in tests)


def _floats(column: Any) -> Floats:
    """With NaN for nulls, and times as days."""
    if types.is_timestamp(column.type) or types.is_duration(column.type):
        return _floats(column.cast(pa.int64())) / _TICKS_PER_DAY[column.type.unit]
    values = _values(column.cast(pa.float64(), safe=False), np.float64)
    return np.where(_flags(column.is_null()), np.nan, values) if column.null_count else values


def _flags(column: Any) -> Bools:
    return _values(column.cast(pa.uint8()), np.bool_)


def _values(column: Any, dtype: type) -> NDArray[Any]:
    if not len(column):
        return np.empty(0, dtype)
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def _cells(column: Any, name: str) -> Cells:
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    try:
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        coded = array.dictionary_encode(null_encoding="encode")
    except pa.ArrowNotImplementedError:  # lists and the like
        return as_cells([as_cell(value, name) for value in column.to_pylist()])
    distinct = coded.dictionary.to_pylist()
    if not types.is_string(column.type):
        distinct = [as_cell(value, name) for value in distinct]
    return Cells(distinct, _values(coded.indices, np.int32).astype(np.int64))


def _parse_numbers(texts: Any, header: Header) -> tuple[Floats, Bools]:
    """Arrow reads the usual spellings, and leaves each other one to `Cells.numbers`."""
    pattern = _PLAIN_NUMBER.get(header.decimal or ".")
    if pattern is None:
        try:
            return _floats(texts), np.zeros(len(texts), bool)
        except pa.ArrowInvalid:
            pattern = _WITH_MARK.format(r"\.")
    texts = pc.ascii_trim_whitespace(texts)
    matches = pc.and_kleene(texts.is_valid(), pc.match_substring_regex(texts, pattern))
    plain, is_plain = texts.filter(matches), _flags(matches)
    values, is_text = np.empty(len(texts)), np.zeros(len(texts), bool)
    values[is_plain] = _floats(pc.replace_substring(plain, ",", "."))
    others = _cells(texts.filter(pc.invert(matches)), "")
    values[~is_plain], is_text[~is_plain] = others.numbers(header)
    return values, is_text
