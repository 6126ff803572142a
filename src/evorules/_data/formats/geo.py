"""GEO series matrix files: lines of "!" that describe the samples, around a matrix of probes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evorules._common.phrases import listed
from evorules._data.cells import Kind, tidy
from evorules._data.formats.delimited import read_delimited
from evorules._data.formats.lines import Lines
from evorules._data.formats.matrix import transposed
from evorules._data.formats.source import Batches, Source


def read_geo(source: Source, chunks: Iterator[Lines]) -> Batches:
    """Each characteristic is a column, unused unless it is asked for: many give the label away."""
    characteristics: dict[str, list[str]] = {}
    options = replace(source.options, separator="\t", header=True, transpose=True, decimal=".")
    lines = _table_lines(source, chunks, characteristics)
    header = None
    for batch in transposed(source, read_delimited(replace(source, options=options), lines), 0):
        if header is None:
            added = batch.header.names[len(batch.header.names) - len(characteristics) :]
            kinds: dict[str, Kind] = {**batch.header.kinds, **dict.fromkeys(added, "unused")}
            header = replace(batch.header, kinds=kinds, unused_as="descriptions of the samples")
            if added and options.target is None and options.labels is None:
                source.note(f"--target can name a characteristic: {listed(added, 10)}.")
        batch.header = header
        yield batch


def _table_lines(
    source: Source, chunks: Iterator[Lines], characteristics: dict[str, list[str]]
) -> Iterator[Lines]:
    """The matrix, and below it a row for each of the `characteristics`, which are filled in."""
    described = []
    for lines in chunks:
        described += [text for text in lines.texts if text.startswith("!")]
        yield lines.without_comments("!")
    if not any(text.startswith("!series_matrix_table_end") for text in described):
        raise source.error("it ends before its !series_matrix_table_end line")
    characteristics |= _characteristics(described)
    rows = ["\t".join([name, *values]) for name, values in characteristics.items()]
    yield Lines(np.zeros(len(rows), np.int64), rows)


def _characteristics(described: list[str]) -> dict[str, list[str]]:
    """Each sample's "name: value" cells by name, since a line may mix several."""
    rows = [
        text.replace('"', "").split("\t")[1:]
        for text in described
        if text.startswith("!Sample_characteristics")
    ]
    found: dict[str, list[str]] = defaultdict(lambda: [""] * max(map(len, rows)))
    for row in rows:
        for sample, cell in enumerate(row):
            name, _, value = cell.partition(":") if ":" in cell else ("", "", cell)
            if value.strip():
                found[tidy(name) or "characteristic"][sample] = value.strip()
    return found
