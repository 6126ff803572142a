"""A batch as a table, once its columns' kinds are known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.phrases import counted, listed, shown
from evorules._data.cells import (
    EITHER_MARK,
    NEEDS_DECIMAL,
    as_number,
    category_of,
    category_text,
    cell_text,
    is_number,
    iso_days,
)
from evorules._data.formats.source import Batch, Header
from evorules._data.grids import Texts
from evorules._data.table import Table, Time, category_code

_COLUMNS_TO_SCREEN = 8


@dataclass(frozen=True)
class Converted:
    """`strays` marks the table's cells that should be numbers and are not; they count as missing.

    `apart` has the cells of the columns that were asked for as they are.
    """

    batch: Batch
    table: Table
    strays: Bools
    apart: list[Texts]

    def stray_causes(self, advice: str, where: Bools | None = None) -> dict[int, str]:
        """What is wrong with each row that has strays. `advice` has {} for the column."""
        strays = self.strays if where is None else where
        causes = {}
        for row in np.flatnonzero(strays.any(axis=1)).tolist() if strays.any() else []:
            name = self.table.names[strays[row].argmax()]
            text = cell_text(self.batch.row(row)[self.batch.header.positions[name]])
            causes[row] = describe_stray(name, text, self.batch.header.decimal, advice)
        return causes

    def empty_rows(self) -> Bools:
        """The rows with nothing in any cell, and any that repeat the header."""
        header, is_empty = self.batch.header, np.zeros(len(self.table), bool)
        if header.absent is not None or header.verbatim:
            return is_empty
        suspects = np.arange(len(self.table))
        for column, name in enumerate(self.table.names[:_COLUMNS_TO_SCREEN]):
            if len(suspects):
                values = self.table.values[suspects, column]
                suspects = suspects[np.isnan(values) | (values == category_code(name))]
        for row in suspects.tolist():
            texts = tuple(cell_text(cell).strip() for cell in self.batch.row(row))
            is_empty[row] = row not in self.batch.faults and (
                texts == header.names or not any(texts)
            )
        return is_empty


class Converter:
    """Makes tables of the batches under one header, which need not have all the `columns`.

    `columns` is a name to whether it is categorical. In the `insisted` numeric ones, truth values
    and ISO dates count as numbers too. The columns named in `apart` are handed on as they are.
    """

    def __init__(
        self,
        header: Header,
        columns: Mapping[str, bool],
        apart: Sequence[str | None] = (),
        insisted: Collection[str] = (),
    ) -> None:
        self._header, self._names, self._insisted = header, tuple(columns), insisted
        self._is_categorical = np.fromiter(columns.values(), bool, len(columns))
        self._places = np.fromiter(map(header.positions.get, columns, repeat(-1)), np.int64)
        self._numeric = np.flatnonzero(~self._is_categorical & (self._places >= 0))
        self._categorical = np.flatnonzero(self._is_categorical & (self._places >= 0))
        textual = self._places[self._categorical].tolist()
        self._apart: list[int | None] = []
        for name in apart:
            place = None if name is None else header.positions.get(name)
            self._apart.append(None if place is None else len(textual))
            textual += [] if place is None else [place]
        self._textual = np.array(textual, np.int64)

    def convert(self, batch: Batch) -> Converted:
        texts, width = batch.texts(self._textual), len(self._names)
        values, strays = batch.numbers(self._places[self._numeric])
        values = values + 0.0  # the sum has one zero, however -0 was parsed
        categories: dict[float, str] = {}
        if len(self._numeric) < width:
            values = _spread(values, self._numeric, width, self._header.absent)
            strays = _spread(strays, self._numeric, width, False)
            cells = texts[:, : len(self._categorical)]
            values[:, self._categorical] = _encode(cells, categories)
        times = self._insist(batch, values, strays) if self._insisted and strays.any() else {}

        nothing = Texts([None], np.zeros(len(batch), np.int64))
        apart = [nothing if place is None else texts[:, place] for place in self._apart]
        table = Table(self._names, values, self._is_categorical, categories, times)
        return Converted(batch, table, strays, apart)

    def _insist(self, batch: Batch, values: Floats, strays: Bools) -> dict[str, Time]:
        """Read what else can be a number, and say which columns had dates."""
        times: dict[str, Time] = {}
        for column in np.flatnonzero(strays.any(axis=0)):
            if self._names[column] in self._insisted:
                rows = np.flatnonzero(strays[:, column])
                cells = batch.texts(self._places[[column]])[rows, 0].cells()
                read = [as_number(cell, self._header.decimal) for cell in cells]
                values[rows, column] = np.array(read, np.float64)
                strays[rows, column] = [number is None for number in read]
                if any(iso_days(cell) is not None for cell in cells):
                    times[self._names[column]] = "date"
        return times


def row_names(column: Texts, header: Header) -> list[str | None]:
    """A column of ids or groups, in which 7 and 7.0 are the same."""
    texts = {place: header.text_of(column.distinct[place]) for place in column.used()}
    names = {place: text and category_text(text) for place, text in texts.items()}
    return list(map(names.__getitem__, column.which.tolist()))


def describe_stray(name: str, text: str, decimal: str | None, advice: str) -> str:
    if decimal in (None, EITHER_MARK) and is_number(text):
        return f"{shown(text)} in column {shown(name)} {NEEDS_DECIMAL}"
    problem = f"column {shown(name)} holds numbers, but here it has {shown(text.strip())}"
    if is_number(text):
        return f"{problem}, and the file's decimal mark is {shown(decimal)}; see --decimal"
    return f"{problem}; {advice.replace('{}', shown(name))}"


def describe_columns(table: Table) -> str:
    categorical = [n for n, found in zip(table.names, table.is_categorical, strict=True) if found]
    kinds = f"{len(table.names) - len(categorical):,} numeric, {len(categorical):,} categorical"
    examples = f": {listed(categorical, 3)}" if categorical else ""
    return f"{counted(len(table.names), 'column')} ({kinds}{examples})"


def _spread(part: NDArray[Any], columns: Ints, width: int, filler: object) -> NDArray[Any]:
    whole = np.full((len(part), width), filler, part.dtype)
    whole[:, columns] = part
    return whole


def _encode(texts: Texts, categories: dict[float, str]) -> Floats:
    codes = np.full(len(texts.distinct), np.nan)
    for place in texts.used():
        if (category := category_of(texts.distinct[place])) is not None:
            codes[place] = code = category_code(category)
            categories[code] = category
    return codes.take(texts.which)
