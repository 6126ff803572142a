"""CSV and its kin."""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import chain, repeat

import numpy as np

from evorules._common.phrases import counted
from evorules._data.formats.layout import find_layout, most_common
from evorules._data.formats.lines import NO_LINES, Lines, join_lines
from evorules._data.formats.records import batch_of, bulk_cells
from evorules._data.formats.source import Batches, MalformedError, Source, row_spans
from evorules._data.formats.text import check_decoded, is_decoded
from evorules._data.limits import MAX_LINE, MAX_LINES_IN_CELL, check_columns

_SEPARATORS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_HINT = re.compile(r'"?sep=(.)"? *')
_NOT_TEXT = "it is not a table in text; unpack it or save it as CSV, or try --encoding or --format"
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 8, 100_000


def read_delimited(source: Source, chunks: Iterator[Lines]) -> Batches:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    start = yield from _read_start(source, chunks)
    if start and "\0" in start.texts[0]:
        raise source.error(_NOT_TEXT)
    separator = source.options.separator
    if start and (hint := _EXCEL_HINT.fullmatch(start.texts[0])):
        separator, start = separator or hint[1], start[1:]
    sample = _sample(source, start).without_blanks()
    if source.live and not any(map(str.strip, start.texts)):
        return
    separator = separator or _find_separator(sample.texts)
    check_columns(max(map(str.count, sample.texts, repeat(separator)), default=0), source.name)

    most_lines = 1 if _is_live(source) else MAX_LINES_IN_CELL
    all_records = _join_quoted(source, chain([start], chunks), separator, most_lines)
    first = next(filter(None, all_records), NO_LINES)
    while len(first) < len(sample) and (more := next(all_records, None)) is not None:
        first += more
    rows = [split_cells(record, separator) for record in first.texts[: len(sample)]]
    layout = find_layout(source, rows, separator)
    if not is_decoded(names := "".join(layout.header.names)) or "\0" in names:
        raise source.error(_NOT_TEXT)

    width = len(layout.header.names)
    split = partial(split_record, separator=separator, width=width)
    for records in chain([first[layout.start :]], all_records):
        if not records:
            yield None
        for part in map(records.__getitem__, row_spans(len(records), width)):
            yield batch_of(layout.header, part, split, bulk_cells(part, separator, width))


def _read_start(source: Source, chunks: Iterator[Lines]) -> Generator[None, None, Lines]:
    start = NO_LINES
    for lines in chunks:
        start += lines
        if len(sample := _sample(source, start)) < len(start) or _ends_live_sample(source, sample):
            break
        yield None
    return start


def split_cells(record: str, separator: str) -> list[str]:
    if separator == " ":
        record = record.strip()
    elif '"' not in record:
        return record.split(separator)
    return next(csv.reader([record], delimiter=separator, skipinitialspace=True))


def split_record(record: str, separator: str, width: int) -> list[str]:
    """Exactly `width` cells. Empty ones at the end, and rows of nothing else, may be any number."""
    check_decoded(record)
    if _ends_in_quotes(record, separator):
        raise MalformedError("a quotation mark is not closed")
    cells = split_cells(record, separator)
    if len(cells) == width:
        return cells
    if not "".join(cells).strip():
        return [""] * width
    if len(cells) < width or "".join(cells[width:]).strip():
        raise MalformedError(f"it has {counted(len(cells), 'cell')} instead of {width:,}")
    return cells[:width]


def _is_live(source: Source) -> bool:
    return source.live and source.is_pipe


def _sample(source: Source, lines: Lines) -> Lines:
    """The lines that settle the layout. On a live pipe they end with the header."""
    if _is_live(source):
        ends = (n for n, text in enumerate(lines.texts[:_SAMPLE_ROWS], 1) if _is_row(source, text))
        return lines[: next(ends, _SAMPLE_ROWS)]
    sizes = np.cumsum([len(text) for text in lines.texts[:_SAMPLE_ROWS]])
    return lines[: max(_FEWEST_SAMPLE_ROWS, int(np.searchsorted(sizes, _SAMPLE_CHARACTERS)))]


def _ends_live_sample(source: Source, sample: Lines) -> bool:
    return _is_live(source) and bool(sample) and _is_row(source, sample.texts[-1])


def _is_row(source: Source, text: str) -> bool:
    separators = source.options.separator or _SEPARATORS
    inside = text.strip(separators + " ")
    return not text.startswith("# ") and any(separator in inside for separator in separators)


def _find_separator(texts: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    texts = [_QUOTED.sub("_", text) for text in texts] or [""]

    def merit(separator: str) -> tuple[int, int]:
        count, frequency = most_common(text.count(separator) for text in texts)
        return (frequency, count) if count else (0, 0)

    best = max(_SEPARATORS, key=merit)
    if merit(best) > (0, 0):
        return best
    n_words, _ = most_common(len(text.split()) for text in texts)
    return " " if n_words > 1 and len(texts[0].split()) > 1 else ","


def _ends_in_quotes(text: str, separator: str) -> bool:
    """Whether a quoted cell is still open at the end. A lone mark, as in 5" disk, opens none."""
    return text.count('"') % 2 == 1 and split_cells(text + "x\n", separator)[-1].endswith("\n")


def _join_quoted(
    source: Source, chunks: Iterator[Lines], separator: str, most_lines: int
) -> Iterator[Lines]:
    """Lines as records, which differ where a quoted cell holds a line break. Blank ones go."""
    waiting = NO_LINES
    for lines in chunks:
        records, waiting = _take_records(waiting + lines, separator, most_lines)
        yield records
    if waiting and source.hold_back:
        source.hold_back()
        return
    while waiting:  # its first line is never closed, and so stands alone
        yield waiting[:1]
        records, waiting = _take_records(waiting[1:], separator, most_lines)
        yield records


def _take_records(lines: Lines, separator: str, most_lines: int) -> tuple[Lines, Lines]:
    """The complete records, and the lines of one that may go on."""
    if most_lines == 1 or '"' not in join_lines(lines.texts):
        return lines.without_blanks(), NO_LINES
    texts = list(lines.texts)
    is_odd = [text.count('"') % 2 for text in texts]
    starts, records, start = [], [], 0
    while start < len(lines):
        end = start + 1
        if is_odd[start] and _ends_in_quotes(texts[start], separator):
            if 1 in (following := is_odd[end : start + most_lines]):
                end += following.index(1) + 1
            elif start + most_lines > len(lines):
                break
        if end > start + 1 and not _closes_cell(texts[end - 1], separator):
            end = start + 1
        starts.append(start)
        records.append("\n".join(texts[start:end]))
        start = end
    return Lines(lines.numbers[starts], records).without_blanks(), lines[start:]


def _closes_cell(text: str, separator: str) -> bool:
    """Whether the first quotation mark ends a cell, rather than opening one of its own."""
    _, _, after = text.replace('""', "").partition('"')
    return after.lstrip(" ")[:1] in ("", separator) or (separator == " " and after[0] == " ")
