"""JSON Lines: one object a line, whose keys may come and go."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evorules._data.cells import Cell
from evorules._data.formats.lines import Lines
from evorules._data.formats.source import (
    Batch,
    Batches,
    Header,
    MalformedError,
    Source,
    grid_of,
    rows_per_batch,
)
from evorules._data.formats.text import check_decoded
from evorules._data.limits import MAX_LATER_KEYS, check_columns

# Numbers stay as they were written, as in CSV, because a number may be a label or an id.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_PLAIN = {str, type(None)}

# A line's cells by key, or what is wrong with it.
_Record = dict[str, Cell] | str


def read_jsonl(source: Source, chunks: Iterator[Lines]) -> Batches:
    """A batch ends where a new key first comes, so that no row knows of later columns."""
    header = Header((), absent=math.nan, decimal=source.options.decimal or ".")
    most_keys, most_rows = math.inf, 1
    for lines in map(Lines.without_blanks, chunks):
        records: list[_Record] = []
        for row, text in enumerate(lines.texts):
            record: _Record
            try:
                record = _parse(text)
                wider = _widen(header, record, most_keys)
            except MalformedError as error:
                record, wider = str(error), header
            if records and (wider is not header or len(records) >= most_rows):
                yield _batch(header, lines[row - len(records) : row], records)
                records = []
            if wider is not header:
                check_columns(len(wider.names), source.name)
                most_keys = min(most_keys, len(wider.names) + MAX_LATER_KEYS)
                header, most_rows = wider, rows_per_batch(len(wider.names))
            records.append(record)
        yield _batch(header, lines[-len(records) :], records) if records else None


def _parse(text: str) -> dict[str, Cell]:
    check_decoded(text)
    if text.lstrip()[0] == "[":
        raise MalformedError("it is a JSON array; JSON Lines has one object a line")
    try:
        record = _DECODER.decode(text)
        if not isinstance(record, dict):
            raise MalformedError("it is not a JSON object; JSON Lines has one object a line")
        if not _PLAIN.issuperset(map(type, record.values())):
            record = dict(_flatten(record))
    except json.JSONDecodeError as error:
        raise MalformedError(f"it is not JSON at character {error.pos + 1}: {error.msg}") from None
    except RecursionError:
        raise MalformedError("it is nested too deeply") from None
    if "\\u" in text:  # an escape can spell half a character
        check_decoded("".join([*record, *filter(None, record.values())]))
    return record


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """Nested values under names such as user.age and tags.0."""
    for key, value in record.items():
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value


def _widen(header: Header, record: dict[str, Cell], most_keys: float) -> Header:
    if record.keys() <= header.positions.keys():
        return header
    names = (*header.names, *(key for key in record if key not in header.positions))
    if len(names) > most_keys:
        raise MalformedError(f"later records may add at most {MAX_LATER_KEYS:,} new keys")
    return replace(header, names=names)


def _batch(header: Header, lines: Lines, records: list[_Record]) -> Batch:
    faults = {row: record for row, record in enumerate(records) if isinstance(record, str)}
    objects = ({} if isinstance(record, str) else record for record in records)
    rows = [list(map(record.get, header.names)) for record in objects]
    return Batch(header, lines.numbers, grid_of(rows, len(header.names)), faults, lines.texts)
