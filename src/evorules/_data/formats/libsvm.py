"""LIBSVM: a label, then index:value for each value that is not zero."""

import sys
from collections.abc import Iterator

import numpy as np

from evorules._common.phrases import shown
from evorules._data.batch import Batch, Sparse, as_cells, rows_per_batch
from evorules._data.cells import as_number
from evorules._data.formats.source import Batches, MalformedError, Source
from evorules._data.formats.text import Lines, check_decoded
from evorules._data.limits import MAX_COLUMNS, MAX_STREAM_COLUMNS

TARGET = "label"

_Record = tuple[str | None, dict[int, float]]


def read_libsvm(source: Source, chunks: Iterator[Lines]) -> Batches:
    """A batch has the indices that its records use.

    A stream's also has all the lower ones, whose zeros a learner should see. It ends where a higher
    index first comes, so that no row knows of later columns.
    """
    known = range(1, 1)
    for lines in chunks:
        lines, start = lines.without_comments("#"), 0
        records: list[_Record | str] = []
        indices = set(known)
        for row, text in enumerate(lines.texts):
            record = _parse(text)
            used = () if isinstance(record, str) else record[1].keys()
            low = [index for index in used if index <= MAX_STREAM_COLUMNS] if source.live else []
            is_wider = not indices.issuperset(used if source.live else ())
            is_full = source.live and len(records) >= rows_per_batch(len(indices))
            if records and (is_wider or is_full):
                yield _batch(source, sorted(indices), lines[start:row], records)
                records, start, indices = [], row, set(known)
            if low and is_wider:
                known = range(min(known.start, *low), max(known.stop, max(low) + 1))
                indices.update(known)
            indices.update(used)
            records.append(record)
        yield _batch(source, sorted(indices), lines[start:], records) if records else None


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


def _batch(source: Source, indices: list[int], lines: Lines, records: list[_Record | str]) -> Batch:
    from scipy.sparse import csr_array

    labels, faults, used, values, starts = [], {}, list[int](), list[float](), [0]
    for row, record in enumerate(records):
        label, found = (None, {}) if isinstance(record, str) else record
        labels.append(label)
        used += found
        values += found.values()
        starts.append(len(used))
        if isinstance(record, str):
            faults[row] = record
    columns = np.searchsorted(indices, used).astype(np.int32) + 1
    stored = np.array(values), columns, np.array(starts, np.int32)
    grid = Sparse(csr_array(stored, (len(records), 1 + len(indices))))
    names = [TARGET, *(sys.intern(f"x{index}") for index in indices)]
    header = source.header(names, unit="line", target=TARGET, absent=0.0, decimal=".")
    apart = {0: as_cells(labels)}
    return Batch(header, lines.numbers, grid, apart, faults, lines.texts)
