"""Matrices with features in rows and samples in columns: plain ones, GCT and GEO's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.phrases import listed
from evorules._data.batch import Batch, Header, Kind, Numbers, as_cells, row_spans
from evorules._data.cells import Cell, as_number, cell_text, is_number
from evorules._data.columns import describe_stray
from evorules._data.formats.delimited import read_delimited
from evorules._data.formats.source import Batches, Source
from evorules._data.formats.text import NO_LINES, Lines
from evorules._data.limits import check_cells, check_columns
from evorules._data.names import name_key

# What featureCounts and its kin say of each gene, some of it in numbers.
_GENE_ANNOTATION = re.compile(
    r"chr(om(osome)?)?|start|end|strand|width|(gene|effective|transcript)?length|entrez(gene)?(id)?"
)
_GEO_CHANNEL = re.compile(r"!Sample_(\w+?)(?:_ch(\d+))?")


def read_gct(source: Source, chunks: Iterator[Lines]) -> Batches:
    """GCT 1.2 has one column of descriptions; 1.3 says how many, and may have rows of them."""
    start = NO_LINES
    while len(start) < 2 and (lines := next(chunks, None)) is not None:
        start += lines
    sizes = start.texts[1].split() if len(start) > 1 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise source.error("expected the numbers of rows and columns of a GCT file", 2)
    n_rows, n_samples, n_descriptions, n_annotations = [*map(int, sizes), 1, 0][:4]

    rows = _tab_separated(source, map(_without_quoting, chain([start[2:]], chunks)))
    header, batches = _transpose(source, rows, n_descriptions)
    if (found := len(header.names) - 1 - n_annotations) != n_rows:
        raise source.error(f"it promises {n_rows:,} rows, but has {found:,}")
    if header.n_rows != n_samples:
        raise source.error(f"it promises {n_samples:,} samples, but has {header.n_rows:,}")
    yield from _annotated(header, header.names[1 : 1 + n_annotations], batches)


def _without_quoting(lines: Lines) -> Lines:
    """GCT has none, though R's write.table puts marks around whole cells."""
    texts = [
        re.sub(r'(?<![^\t])"([^\t]*)"(?![^\t])', r"\1", t) if '"' in t else t for t in lines.texts
    ]
    return replace(lines, texts=[text.replace('"', "'") for text in texts])


def read_geo(source: Source, chunks: Iterator[Lines]) -> Batches:
    """A series matrix: lines of "!" that describe the samples, around a matrix of probes."""
    added: list[str] = []
    plain = replace(source, options=replace(source.options, decimal="."))
    header, batches = _transpose(source, _tab_separated(plain, _geo_rows(source, chunks, added)), 0)
    if added and source.options.target is None and source.options.labels is None:
        source.note(f"--target can name a characteristic: {listed(added, 10)}.")
    yield from _annotated(header, header.names[len(header.names) - len(added) :], batches)


def _geo_rows(source: Source, chunks: Iterator[Lines], added: list[str]) -> Iterator[Lines]:
    """The matrix, and below it a row for each characteristic, whose names are `added`."""
    described = []
    for lines in chunks:
        described += [text for text in lines.texts if text.startswith("!")]
        yield lines.without_comments("!")
    if not any(text.startswith("!series_matrix_table_end") for text in described):
        raise source.error("it ends before its !series_matrix_table_end line")
    rows = _characteristics(source, [text.replace('"', "").split("\t") for text in described])
    added += rows
    texts = ["\t".join([name, *values]) for name, values in rows.items()]
    yield Lines(np.zeros(len(rows), np.int64), texts)


def _characteristics(source: Source, described: list[list[str]]) -> dict[str, list[str]]:
    """Each sample's "name: value" cells by name, since a line may mix several.

    Any other line about the samples, such as their source name, is there if an option names it.
    """
    options = source.options
    named = [options.target, source.side, *options.categorical, *options.numeric]
    rows = [(found, cells) for tag, *cells in described if (found := _GEO_CHANNEL.fullmatch(tag))]
    table: dict[str, list[str]] = defaultdict(lambda: [""] * max(len(cells) for _, cells in rows))
    for tag, cells in rows:
        channel = "" if tag[2] in (None, "1") else f"_ch{tag[2]}"
        if tag[1] != "characteristics":
            spellings = map(name_key, [tag[0], tag[0][1:], tag[0][8:], tag[1] + channel])
            keys = set(spellings)
            for name in filter(None, named):
                if name_key(name) in keys and name not in table:
                    table[name][: len(cells)] = cells
            continue
        for sample, cell in enumerate(cells):
            name, _, value = cell.partition(":") if ":" in cell else ("", "", cell)
            if value.strip():
                name = (cell_text(name) or "characteristic") + channel
                names = chain([name], (f"{name}_{number}" for number in count(2)))
                table[next(n for n in names if not table[n][sample])][sample] = value.strip()
    return table


def _tab_separated(source: Source, chunks: Iterator[Lines]) -> Batches:
    options = replace(source.options, separator="\t", header=True, format="csv")
    return read_delimited(replace(source, options=options, live=False), chunks)


def _annotated(header: Header, names: tuple[str, ...], batches: list[Batch]) -> Batches:
    """Descriptions of the samples are used only if asked for: many give the label away."""
    kinds: dict[str, Kind] = dict.fromkeys(names, "unused")
    header = replace(header, kinds=kinds, unused_as="descriptions of the samples")
    return (replace(batch, header=header) for batch in batches)


def transposed(source: Source, batches: Batches) -> Batches:
    """The matrix with a row for each sample. Its first column is the samples' names."""
    yield from _transpose(source, batches, None)[1]


def _transpose(
    source: Source, batches: Batches, n_descriptions: int | None
) -> tuple[Header, list[Batch]]:
    written: list[str] = []
    parts: list[Floats] = []
    text_rows: dict[int, list[Cell]] = {}
    for batch in filter(None, batches):
        if not parts:
            across = batch.header
            if n_descriptions is None:
                samples = _find_samples(source, batch)
            else:
                samples = np.arange(1 + n_descriptions, len(across.names))
        names, numbers, texts = _feature_rows(batch, samples)
        text_rows |= {len(written) + 1 + row: cells for row, cells in texts.items()}
        written += names
        parts.append(numbers)
        check_columns(len(written), source.name)
        check_cells(len(written) * len(samples), source.name)
    if not written or not len(samples):
        raise source.error("it has no rows of numbers to transpose")

    headings = [(across.written or across.names)[sample] for sample in samples]
    header = _header(source, across, headings, written, list(text_rows))
    text_rows[0] = list(headings)
    parts.insert(0, np.zeros((1, len(samples))))
    turned = []
    for span in row_spans(len(samples), len(header.names)):
        grid = Numbers.of(np.hstack([part[:, span].T for part in parts]))
        apart = {column: as_cells(row[span]) for column, row in text_rows.items()}
        turned.append(Batch(header, np.arange(span.start, span.stop) + 1, grid, apart))
    return header, turned


def _find_samples(source: Source, batch: Batch) -> Ints:
    """The columns after the first, but for those that describe the features, such as symbols."""
    columns = np.arange(1, len(batch.header.names))
    numbers, is_text = batch.numbers(columns)
    n_numbers, n_texts = (~np.isnan(numbers)).sum(axis=0), is_text.sum(axis=0)
    is_description = (n_texts > n_numbers) & (n_texts > n_texts.min(initial=len(batch)))
    names = [batch.header.names[column] for column in columns]
    is_description |= np.array([bool(_GENE_ANNOTATION.fullmatch(name_key(n))) for n in names], bool)
    if is_description.any():
        source.note(
            f"Not used, as descriptions: {listed(np.compress(is_description, names).tolist())}."
        )
    return columns[~is_description]


def _feature_rows(batch: Batch, samples: Ints) -> tuple[list[str], Floats, dict[int, list[Cell]]]:
    """The names and numbers of the rows that are not empty, and the cells of those with text."""
    batch.refuse_first(batch.faults)
    numbers, is_text = batch.numbers(samples)
    names = batch.cells(0).each(cell_text, object)
    has_cells = names.astype(bool) | (is_text | ~np.isnan(numbers)).any(axis=1)
    kept, texts = np.flatnonzero(has_cells & batch.counts), {}
    for row in np.flatnonzero(is_text[kept].any(axis=1)).tolist():
        cells = np.array(batch.row(kept[row]), object)[samples]
        strays = [
            cell
            for cell in cells[is_text[kept[row]]]
            if as_number(cell, batch.header.decimal) is None
        ]
        if strays and all(is_number(cell_text(cell)) for cell in strays):
            raise batch.error(
                kept[row], describe_stray(batch.header, names[kept[row]], strays[0], False, "")
            )
        texts[row] = cells.tolist()
    return names[kept].tolist(), numbers[kept], texts


def _header(
    source: Source, across: Header, headings: list[str], written: list[str], text_rows: list[int]
) -> Header:
    """The labels are taken to be a row without a name, or else the only row of text."""
    unnamed = [position for position, name in enumerate(written, 1) if not name]
    corner = (across.written or across.names)[0]
    header = source.header([corner or "sample", *(name or "label" for name in written)])
    is_headed_by_labels = any(headings) and 2 * len(set(headings) - {""}) <= len(headings)
    candidates = unnamed[:1] or text_rows or ([0] if is_headed_by_labels else [])
    return replace(
        header,
        target=header.names[candidates[0]] if len(candidates) == 1 else "label",
        index=header.names[:1],
        decimal=across.decimal,
        unit="sample",
        n_rows=len(headings),
    )
