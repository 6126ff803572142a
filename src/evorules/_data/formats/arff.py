"""ARFF, dense and sparse, as Weka reads it; and KEEL, which adds ranges and names its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from evorules._data.cells import Cell, Kind
from evorules._data.formats.source import (
    Batch,
    Batches,
    Header,
    MalformedError,
    Source,
    counted,
    row_spans,
    shown,
    split_records,
)
from evorules._data.formats.text import Lines, check_decoded
from evorules._data.limits import check_columns

# Commas and spaces alike only separate. A quotation mark that is left over is a token by itself.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}'"%]+""")
_SPECIAL = re.compile(r"""['"{}%?<]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "category",
    "date": "unused",
}


@dataclass(frozen=True)
class _Attribute:
    """`left_out` is the value that a sparse row means by silence."""

    name: str
    kind: Kind
    left_out: Cell = None
    values: frozenset[Cell] | None = None


def read_arff(source: Source, chunks: Iterator[Lines]) -> Batches:
    attributes: list[_Attribute] = []
    outputs: list[str] = []
    for lines in chunks:
        for row, text in enumerate(lines.texts):
            try:
                keyword, *rest = _tokens(text) or [""]
                if keyword.lower() == "@data" and attributes:
                    yield from _data(source, attributes, outputs, chain([lines[row + 1 :]], chunks))
                    return
                if keyword.lower() == "@attribute":
                    attributes.append(_attribute(rest))
                    check_columns(len(attributes), source.name)
                elif keyword.lower() in ("@output", "@outputs"):
                    outputs = [_unquote(name) for name in rest]
                elif keyword.lower() not in ("", "@relation", "@input", "@inputs"):
                    raise MalformedError(f"expected @attribute, not {shown(keyword)}")
            except MalformedError as error:
                raise source.error(str(error), f"line {lines.numbers[row]}") from None
        yield None
    raise source.error("it ends before its @data line")


def _attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 2:
        raise MalformedError("an attribute needs a name and a type")
    name, declared = _unquote(tokens[0]), tokens[1].partition("[")[0].lower()
    if declared == "{":
        if tokens[-1] != "}":
            raise MalformedError(f"the values of {shown(name)} lack a closing brace")
        values: list[Cell] = [_unquote(token) for token in tokens[2:-1]]
        return _Attribute(name, "category", next(iter(values), None), frozenset([*values, None]))
    if declared not in _KINDS:
        raise MalformedError(f"attributes of type {shown(tokens[1])} cannot be read")
    return _Attribute(name, _KINDS[declared], 0.0 if _KINDS[declared] == "number" else None)


def _data(
    source: Source, attributes: list[_Attribute], outputs: list[str], chunks: Iterator[Lines]
) -> Batches:
    names = source.distinct_names(attribute.name for attribute in attributes)
    kinds = {name: attribute.kind for name, attribute in zip(names, attributes, strict=True)}
    header = Header(names, kinds, target=next(iter(outputs), None), verbatim=True, decimal=".")
    left_out = [attribute.left_out for attribute in attributes]
    nominal = [(column, a.values) for column, a in enumerate(attributes) if a.values is not None]

    for lines in chunks:
        lines = lines.keep([n for n, text in enumerate(lines.texts) if text.strip()[:1] not in "%"])
        if not lines:
            yield None
        for span in row_spans(len(lines), len(names)):
            records = lines.texts[span]
            grid, faults = split_records(records, lambda text: _row(text, left_out), len(names))
            for column, values in nominal:
                if values.issuperset(cells := grid[:, column].tolist()):
                    continue
                for row in np.flatnonzero([cell not in values for cell in cells]).tolist():
                    faults[row] = f"{shown(cells[row])} is not declared for {shown(names[column])}"
                    grid[row] = None
            yield Batch(header, lines.numbers[span], grid, faults, records)


def _row(text: str, left_out: list[Cell]) -> list[Cell]:
    cells: list[Cell]
    if text.isascii() and not _SPECIAL.search(text):
        cells = list(text.replace(",", " ").split())
    else:
        tokens = _tokens(text)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            del tokens[-3:]  # the row's weight
        cells = _sparse_row(tokens, left_out) if tokens[:1] == ["{"] else list(map(_cell, tokens))
    if len(cells) != len(left_out):
        raise MalformedError(f"it has {counted(len(cells), 'value')} instead of {len(left_out):,}")
    return cells


def _sparse_row(tokens: list[str], left_out: list[Cell]) -> list[Cell]:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise MalformedError("a sparse row is pairs of an index and a value, in braces")
    cells = left_out.copy()
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or float(index) >= len(cells):
            raise MalformedError(f"{shown(index)} is not an index from 0 to {len(cells) - 1}")
        cells[int(float(index))] = _cell(token)
    return cells


def _tokens(text: str) -> list[str]:
    check_decoded(text)
    tokens = []
    for match in _TOKEN.finditer(text):
        if (token := match[0]) in ("'", '"'):
            raise MalformedError("a quotation mark is not closed")
        if token[0] != "%":
            tokens.append(token)
    return tokens


def _cell(token: str) -> Cell:
    return None if token in ("?", "<null>") else _unquote(token)


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
