"""Matrices with features in rows and samples in columns, GCT among them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.phrases import listed, shown
from evorules._data.cells import MISSING_NUMBER, NEEDS_DECIMAL, Kind, cell_text, is_number
from evorules._data.formats.delimited import read_delimited
from evorules._data.formats.lines import NO_LINES, Lines
from evorules._data.formats.source import Batch, Batches, Header, Source, row_spans
from evorules._data.formats.typed import TypedBatch
from evorules._data.grids import Grid
from evorules._data.limits import check_cells, check_columns

_SAMPLE_ROWS = 50


def read_gct(source: Source, chunks: Iterator[Lines]) -> Batches:
    """GCT 1.2 has one column of descriptions; 1.3 says how many, and may have rows of them."""
    start = NO_LINES
    while len(start) < 2 and (lines := next(chunks, None)) is not None:
        start += lines
    sizes = start.texts[1].split() if len(start) > 1 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise source.error("expected the numbers of rows and columns of a GCT file", "line 2")
    n_rows, n_samples, n_descriptions, n_extra_rows = [*map(int, sizes), 1, 0][:4]

    options = replace(source.options, separator="\t", header=True, transpose=True)
    batches = read_delimited(replace(source, options=options), chain([start[2:]], chunks))
    for batch in transposed(source, batches, n_descriptions):
        found = len(batch.header.names) - 1
        if found != n_rows + n_extra_rows:
            raise source.error(f"it promises {n_rows:,} rows, but has {found - n_extra_rows:,}")
        yield batch
        done = batch.lines[-1]
    if done != n_samples:
        raise source.error(f"it promises {n_samples:,} samples, but has {done:,}")


def transposed(
    source: Source, batches: Batches, n_descriptions: int | None = None
) -> Iterator[Batch]:
    """The matrix with a row for each sample. Its first column is the samples' names."""
    written: list[str] = []
    parts: list[Floats] = []
    text_rows: dict[int, Grid] = {}
    for batch in filter(None, batches):
        if not parts:
            across = batch.header
            first = 1 + (
                _count_descriptions(source, batch) if n_descriptions is None else n_descriptions
            )
            samples = np.arange(first, len(across.names))
        names, numbers, texts = _feature_rows(source, batch, samples)
        text_rows |= {len(written) + 1 + row: cells for row, cells in texts.items()}
        written += names
        parts.append(numbers)
        check_columns(len(written), source.name)
        check_cells(len(written) * len(samples), source.name)
    if not written or not len(samples):
        raise source.error("it has no rows of numbers to transpose")

    header = _header(source, across, written, list(text_rows))
    text_rows[0] = np.array(across.names[first:], dtype=object)
    parts.insert(0, np.zeros((1, len(samples))))
    for span in row_spans(len(samples), len(header.names)):
        values = np.hstack([part[:, span].T for part in parts])
        cells = {column: row[span] for column, row in text_rows.items()}
        yield TypedBatch(header, np.arange(span.start, span.stop) + 1, values, cells)


def _count_descriptions(source: Source, batch: Batch) -> int:
    """How many columns after the first hold text, such as gene symbols, instead of a sample."""
    rows = [batch.row(row) for row in range(min(len(batch), _SAMPLE_ROWS))]
    for position in range(1, len(batch.header.names)):
        texts = [text for row in rows if (text := cell_text(row[position])) not in MISSING_NUMBER]
        if 2 * sum(map(is_number, texts)) >= len(texts):
            if position > 1:
                source.note(f"Not used, as descriptions: {listed(batch.header.names[1:position])}.")
            return position - 1
    return 0


def _feature_rows(
    source: Source, batch: Batch, samples: Ints
) -> tuple[list[str], Floats, dict[int, Grid]]:
    """The names and numbers of the rows that are not empty, and the cells of those with text."""
    source.refuse_first(batch, batch.faults)
    numbers, strays = batch.numbers(samples)
    names = np.array([name.strip() for name in batch.first_column()], dtype=object)
    kept = np.flatnonzero(names.astype(bool) | (strays | ~np.isnan(numbers)).any(axis=1))
    texts = {
        row: np.array(batch.row(kept[row]), dtype=object)[samples]
        for row in np.flatnonzero(strays[kept].any(axis=1)).tolist()
    }
    for row, cells in texts.items():
        words = list(map(cell_text, cells[strays[kept[row]]]))
        if all(is_number(word, batch.header.decimal) for word in words):
            raise source.error(f"{shown(words[0])} {NEEDS_DECIMAL}", batch.place(kept[row]))
    return names[kept].tolist(), numbers[kept], texts


def _header(source: Source, across: Header, written: list[str], text_rows: list[int]) -> Header:
    """The labels are taken to be a row without a name, or else the only row of text."""
    unnamed = [position for position, name in enumerate(written, 1) if not name.strip()]
    corner = across.names[0].strip()
    names = source.distinct_names(
        [corner or "sample", *(name.strip() or "label" for name in written)]
    )
    is_headed_by_labels = 2 * len(set(across.names[1:]) - {""}) <= len(across.names[1:]) and any(
        across.names[1:]
    )
    candidates = unnamed[:1] or text_rows or ([0] if is_headed_by_labels else [])
    kinds: dict[str, Kind] = {names[0]: "category"}
    return Header(
        names,
        kinds,
        target=names[candidates[0]] if len(candidates) == 1 else "label",
        index=names[0],
        decimal=across.decimal,
        unit="sample",
    )
