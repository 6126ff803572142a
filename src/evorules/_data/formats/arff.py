"""ARFF, dense and sparse, as Weka reads it; and KEEL, which adds ranges and names its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from evorules._common.phrases import counted, shown
from evorules._data.cells import Cell, Kind
from evorules._data.formats.bulk import Cells
from evorules._data.formats.lines import Lines, join_lines
from evorules._data.formats.records import batch_of, bulk_cells
from evorules._data.formats.source import Batches, Header, MalformedError, Source, row_spans
from evorules._data.formats.text import check_decoded
from evorules._data.limits import check_columns

# Commas and spaces alike only separate. A quotation mark that is left over is a token by itself.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}'"%]+""")
_SPECIAL = re.compile(r"""['"{}%?<]""")
_NOT_BARE = "'\"{}%< \t\v\f\x1c\x1d\x1e\x1f"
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
    values: frozenset[Cell] = frozenset()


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
    rows = _Rows(attributes)
    for lines in chunks:
        lines = lines.without_comments("%")
        if not lines:
            yield None
        for part in map(lines.__getitem__, row_spans(len(lines), len(names))):
            yield batch_of(header, part, rows.split, rows.in_bulk(part))


class _Rows:
    """Splits records, and holds nominal cells to their declared values."""

    def __init__(self, attributes: list[_Attribute]) -> None:
        self._attributes = attributes
        self._left_out = [attribute.left_out for attribute in attributes]
        self._nominal = [place for place, found in enumerate(attributes) if found.values]
        self._declared = [attributes[place].values for place in self._nominal]
        self._has_free_text = any(a.kind != "number" and not a.values for a in attributes)

    def split(self, text: str) -> list[Cell]:
        cells = _row(text, self._left_out)
        nominal = map(cells.__getitem__, self._nominal)
        if not all(is_declared := list(map(frozenset.__contains__, self._declared, nominal))):
            place = self._nominal[is_declared.index(False)]
            name = self._attributes[place].name
            raise MalformedError(f"{shown(cells[place])} is not declared for {shown(name)}")
        return cells

    def in_bulk(self, records: Lines) -> Cells | None:
        """The cells of dense records that have nothing but bare values and commas, as MOA's do."""
        text, width = join_lines(records.texts), len(self._attributes)
        if self._has_free_text or not text.isascii() or any(mark in text for mark in _NOT_BARE):
            return None
        cells = bulk_cells(records, ",", width)
        if cells is None or (cells.sizes[:, :width] == 1).any():
            return None
        texts = cells.texts(np.array(self._nominal, np.int64))
        for column, declared in enumerate(self._declared):
            found = {texts.distinct[place] for place in texts[:, column].used()}
            if "?" in found or not found <= declared:
                return None
        return cells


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
