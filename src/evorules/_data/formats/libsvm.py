"""LIBSVM: a label, then index:value for each value that is not zero."""

from collections.abc import Iterator

import numpy as np

from evorules._common.phrases import shown
from evorules._data.cells import Kind, as_number
from evorules._data.formats.lines import Lines
from evorules._data.formats.source import (
    Batch,
    Batches,
    Header,
    MalformedError,
    Source,
    rows_per_batch,
)
from evorules._data.formats.text import check_decoded
from evorules._data.formats.typed import TypedBatch
from evorules._data.limits import MAX_COLUMNS

_Record = tuple[str | None, dict[int, float]]


def read_libsvm(source: Source, chunks: Iterator[Lines]) -> Batches:
    """A batch ends where a higher index first comes, so that no row knows of later columns."""
    columns: dict[int, int] = {}
    header = _header(columns)
    for lines in chunks:
        lines = lines.without_comments("#")
        records: list[_Record | str] = []
        for row, text in enumerate(lines.texts):
            record = _parse(text)
            is_wider = not isinstance(record, str) and not record[1].keys() <= columns.keys()
            if records and (is_wider or len(records) == rows_per_batch(len(columns))):
                yield _batch(header, columns, lines[row - len(records) : row], records)
                records = []
            if is_wider and not isinstance(record, str):
                for index in range(0 if 0 in record[1] else 1, max(record[1]) + 1):
                    columns.setdefault(index, len(columns) + 1)
                header = _header(columns)
            records.append(record)
        yield _batch(header, columns, lines[-len(records) :], records) if records else None


def _header(columns: dict[int, int]) -> Header:
    names = [f"x{index}" for index in columns]
    kinds: dict[str, Kind] = dict.fromkeys(names, "number")
    return Header(("label", *names), kinds, target="label", absent=0.0, decimal=".")


def _parse(text: str) -> _Record | str:
    """The label and values, or what is wrong."""
    try:
        check_decoded(text)
    except MalformedError as error:
        return str(error)
    pairs = text.partition("#")[0].split()
    label = None if ":" in pairs[0] else pairs.pop(0)
    values = {}
    for pair in pairs:
        index, _, value = pair.partition(":")
        if index == "qid":
            continue
        if not index.isdecimal() or not value:
            return f"expected index:value, not {shown(pair)}"
        if (number := float(index)) > MAX_COLUMNS:
            return f"index {shown(index)} is over the limit of {MAX_COLUMNS:,} columns"
        if (found := as_number(value, ".")) is None:
            return f"the value in {shown(pair)} is not a number"
        values[int(number)] = found
    return label, values


def _batch(
    header: Header, columns: dict[int, int], lines: Lines, records: list[_Record | str]
) -> Batch:
    values = np.zeros((len(records), len(header.names)))
    labels, faults = np.full(len(records), None), {}
    for row, record in enumerate(records):
        if isinstance(record, str):
            values[row], faults[row] = np.nan, record
        else:
            labels[row], found = record
            values[row, [columns[index] for index in found]] = list(found.values())
    return TypedBatch(header, lines.numbers, values, {0: labels}, faults, lines.texts)
