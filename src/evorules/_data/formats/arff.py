"""ARFF, dense and sparse, as Weka reads it; and KEEL, which names its inputs and its output."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

import numpy as np

from evorules._common.phrases import counted, shown
from evorules._data.arrow import CsvParser
from evorules._data.batch import Batch, Grid, Header, Kind
from evorules._data.cells import Cell, parse_number
from evorules._data.formats.delimited import FEWEST_IN_BULK, batch_of, gathered
from evorules._data.formats.source import Batches, MalformedError, Source
from evorules._data.formats.text import Lines, check_decoded
from evorules._data.limits import check_columns

# Commas and spaces alike only separate. A quotation mark that is left over is a token by itself.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}'"%]+""")
_SPECIAL = re.compile(r"""['"{}%?<]""")
_NOT_BARE = [*"'\"{}%< \t\v\f\x1c\x1d\x1e\x1f", ",,", "\n,", ",\n", "\n\n"]
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|[0-3][0-7]{2}|[0-7]{1,2}|.)")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_TYPES = ("numeric", "real", "integer", "string", "date")

_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
# Java's SimpleDateFormat as strptime has it: by the whole run of a letter, or else by the letter.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "%": "%%"} | dict(
    zip("yMdDHhmsSaEZXz", (f"%{letter}" for letter in "YmdjHIMSfpazzZ"), strict=True)
)


@dataclass(frozen=True)
class _Attribute:
    """`left_out` is the value that a sparse row means by silence."""

    name: str
    kind: Kind | None
    left_out: Cell = None
    values: frozenset[Cell] = frozenset()
    date_format: str | None = None


def read_arff(source: Source, chunks: Iterator[Lines]) -> Batches:
    attributes: list[_Attribute] = []
    keel: dict[str, list[str]] = {}
    for lines in chunks:
        for row, text in enumerate(lines.texts):
            try:
                written, *rest = _tokens(text) or [""]
                keyword = written.lower().removesuffix("s")
                if keyword == "@data" and attributes:
                    rows = _Rows(_header(source, attributes, keel), attributes)
                    data = (
                        part.without_comments("%") for part in chain([lines[row + 1 :]], chunks)
                    )
                    for records in gathered(source, data, len(attributes)):
                        yield None if records is None else rows.batch(records)
                    return
                if keyword == "@attribute":
                    attributes.append(_attribute(rest))
                    check_columns(len(attributes), source.name)
                elif keyword in ("@input", "@output"):
                    keel[keyword] = list(map(_unquote, rest))
                elif written and keyword != "@relation":
                    raise MalformedError(f"expected @attribute, not {shown(written)}")
            except MalformedError as error:
                raise source.error(str(error), lines.numbers[row]) from None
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
    if declared not in _TYPES:
        raise MalformedError(f"attributes of type {shown(tokens[1])} cannot be read")
    if declared == "date":
        java = _unquote(tokens[2]) if tokens[2:] else _ISO_DATE
        return _Attribute(name, None, date_format=_DATE_FIELD.sub(_strptime_field, java))
    return _Attribute(name, "category") if declared == "string" else _Attribute(name, "number", 0.0)


def _strptime_field(field: re.Match[str]) -> str:
    if field[1] is not None:
        return field[1].replace("%", "%%") or "'"
    return _DATE_FIELDS.get(field[0]) or _DATE_FIELDS.get(field[0][0], field[0])


def _header(source: Source, attributes: list[_Attribute], keel: dict[str, list[str]]) -> Header:
    header = source.header((attribute.name for attribute in attributes), unit="line", decimal=".")
    inputs, outputs = keel.get("@input"), keel.get("@output", [])
    kinds: dict[str, Kind] = {}
    for name, attribute in zip(header.names, attributes, strict=True):
        if name in outputs[1:] or (inputs and name not in inputs and name not in outputs):
            kinds[name] = "unused"
        elif attribute.kind:
            kinds[name] = attribute.kind
    free_text = [n for n, a in zip(header.names, attributes, strict=True) if not a.values]
    return replace(
        header,
        kinds=kinds,
        target=next(iter(outputs), None),
        is_typed=True,
        free_text=frozenset(free_text),
        unused_as="they are not among its @inputs",
    )


class _Rows:
    """Splits records, and holds nominal cells to their declared values."""

    def __init__(self, header: Header, attributes: list[_Attribute]) -> None:
        self._header, self._attributes = header, attributes
        self._left_out = [attribute.left_out for attribute in attributes]
        self._nominal = [place for place, found in enumerate(attributes) if found.values]
        self._declared = [attributes[place].values for place in self._nominal]
        self._dates = {at: a.date_format for at, a in enumerate(attributes) if a.date_format}
        self._parser = CsvParser(header, ",", null="?")
        self._weights: dict[str, float] = {}

    def batch(self, records: Lines) -> Batch:
        self._weights = {}
        batch = batch_of(self._header, records, self._split, self._in_bulk(records))
        if self._weights:
            batch.weights = np.array([self._weights.get(text, 1.0) for text in records.texts])
        return batch

    def _split(self, text: str) -> list[Cell]:
        cells = self._cells(text)
        if len(cells) != (width := len(self._left_out)):
            raise MalformedError(f"it has {counted(len(cells), 'value')} instead of {width:,}")
        nominal = map(cells.__getitem__, self._nominal)
        if not all(is_declared := list(map(frozenset.__contains__, self._declared, nominal))):
            place = self._nominal[is_declared.index(False)]
            name = self._attributes[place].name
            raise MalformedError(f"{shown(cells[place])} is not declared for {shown(name)}")
        for place, date_format in self._dates.items():
            with suppress(ValueError, re.error):  # it stays text, and is refused if it is used
                cells[place] = datetime.strptime(str(cells[place]), date_format)
        return cells

    def _cells(self, text: str) -> list[Cell]:
        if text.isascii() and not _SPECIAL.search(text):
            return list(text.replace(",", " ").split())
        tokens = _tokens(text)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weight = parse_number(tokens[-2], ".")
            if weight is None or not 0 <= weight < math.inf:
                raise MalformedError(f"{shown(tokens[-2])} is no weight")
            self._weights[text], tokens = weight, tokens[:-3]
        if tokens[:1] == ["{"]:
            return _sparse_row(tokens, self._left_out)
        return list(map(_cell, tokens))

    def _in_bulk(self, records: Lines) -> Grid | None:
        """The cells of dense records that have nothing but bare values and commas, as MOA's do."""
        texts = [text.removesuffix(",") for text in records.texts]
        text, width = "\n".join(["", *texts, ""]), len(self._attributes)
        is_bare = text.isascii() and not any(mark in text for mark in _NOT_BARE)
        if self._dates or len(records) < FEWEST_IN_BULK or not is_bare:
            return None
        grid = self._parser.parse(text[1:], len(texts), texts[0].split(",")[:width])
        pairs = zip(self._nominal, self._declared, strict=True)
        is_sound = grid and all(ok.issuperset(grid.cells(at).distinct) for at, ok in pairs)
        return grid if is_sound else None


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
    return _ESCAPE.sub(_unescape, token[1:-1]) if token[0] in "'\"" else token


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    character = chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)
    check_decoded(character)
    return character
