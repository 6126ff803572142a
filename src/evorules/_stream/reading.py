"""Cells as a stream's next rows. Nothing here depends on later rows, or on where batches end."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Bools, Floats, Ints, enlarged, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._data import columns as policy
from evorules._data.batch import Batch, Header, Kind
from evorules._data.cells import (
    MISSING_NUMBER,
    Cell,
    as_days,
    as_number,
    category_identity,
    category_text,
    cell_text,
)
from evorules._data.frames import as_batches, is_mapping
from evorules._data.limits import MAX_STREAM_COLUMNS
from evorules._data.names import default_names, places_of
from evorules._data.table import Table
from evorules._learning.columns import MOST_SPELLINGS, StreamColumn, StreamColumns

# Past this many columns, a key has to come twice, so that ever new keys do not widen every row.
_CROWD = 200
_MOST_TO_JUDGE_BY = policy.MANY_QUOTED_NUMBERS + policy.FEW_WORDS
_STRAY_ADVICE = "if it holds categories, use --categorical {}"


class Piece(NamedTuple):
    """Rows of a batch under the same `columns`, and the `faults` of those with a stray cell."""

    rows: slice
    table: Table
    columns: StreamColumns
    faults: dict[int, str]


def read_pieces(
    known: StreamColumns,
    batch: Batch,
    features: Sequence[str] | None = None,
    asked: Mapping[str, Kind] | None = None,
) -> Iterator[Piece]:
    """The batch's `features`, by default all its columns, cut wherever a column changes.

    Dates and ids are left out of a file, unless a kind was `asked` for them.
    """
    features = batch.header.names if features is None else features
    batch, features = _lined_up(batch, features, known.names)
    return _Reading(known, batch, asked or {}).pieces(features)


def read_data(known: StreamColumns, X: Any) -> list[Piece]:
    """Any table-like `X` as the next rows of a stream. If a row is refused, all of them are."""
    categories: dict[float, str] = {}
    if is_mapping(X) and (row := known.read_row(X, categories)) is not None:
        table = Table(known.names, row, known.is_categorical, categories, known.times)
        return [Piece(slice(0, 1), table, known, {})]
    pieces: list[Piece] = []
    for batch in as_batches(X):
        first = pieces[-1].rows.stop if pieces else 0
        for piece in read_pieces(known, batch):
            batch.refuse_first(piece.faults)
            known, rows = piece.columns, slice(first + piece.rows.start, first + piece.rows.stop)
            pieces.append(piece._replace(rows=rows))
    return pieces


def _lined_up(
    batch: Batch, features: Sequence[str], names: tuple[str, ...]
) -> tuple[Batch, Sequence[str]]:
    """Columns go by position unless they have names both now and before."""
    header = batch.header
    were_unnamed = names == default_names(len(names)) and header.positions.keys().isdisjoint(names)
    by_position = (header.is_unnamed and not header.file) or (
        were_unnamed and header.absent is None
    )
    if not (by_position and names and features) or tuple(features) == names:
        return batch, features
    if len(features) != len(names):
        raise InputError(
            f"{header.file or 'X'} has {len(features)} features, but StreamRunner is expecting "
            f"{len(names)} features as input, since columns without names go by position"
        )
    name_of = {name: name for name in header.names} | dict(zip(features, names, strict=True))
    kinds = {name_of[name]: kind for name, kind in header.kinds.items()}
    header = dataclasses.replace(header, names=tuple(name_of.values()), kinds=kinds)
    return dataclasses.replace(batch, header=header), names


_Change = tuple[int, StreamColumn]


class _Reading:
    def __init__(self, known: StreamColumns, batch: Batch, asked: Mapping[str, Kind]) -> None:
        self.known, self.batch, self.header, self.asked = known, batch, batch.header, asked
        self.places: dict[str, int] = {}
        self.categories: dict[float, str] = {}

    def pieces(self, features: Sequence[str]) -> Iterator[Piece]:
        known, n_rows = self.known, len(self.batch)
        columns = {column.name: column for column in known.each}
        changes = self._changes(features)
        values, strays = self._convert(known.each)
        # A row that changes a column stands alone, so that no checkpoint can fall within it.
        cuts = sorted({0, n_rows, *changes, *(row + 1 for row in changes)})
        for start, stop in pairwise(cuts):
            if changed := list(changes.get(start, {}).values()):
                columns |= changes[start]
                known = replace(known, each=tuple(columns.values()))
                new_values, new_strays = self._convert(changed)
                values = enlarged(values, (n_rows, len(columns)))
                position = {name: at for at, name in enumerate(columns)}
                values[:, [position[column.name] for column in changed]] = new_values
                strays |= new_strays
            rows = slice(start, stop)
            used = values[rows] if len(known.used) == len(columns) else values[rows, known.used]
            weights = None if self.batch.weights is None else self.batch.weights[rows]
            kinds, times = known.is_categorical, known.times
            table = Table(known.names, used, kinds, self.categories, times, weights)
            yield Piece(rows, table, known, self._faults(strays, columns, rows))

    def _changes(self, features: Sequence[str]) -> dict[int, dict[str, StreamColumn]]:
        """The columns that each row changes, as they are from that row on."""
        positions = {name: self.header.positions[name] for name in features}
        names = [column.name for column in self.known.each]
        self.places = dict(zip(names, places_of(names, positions).tolist(), strict=True))
        taken = set(self.places.values())
        newcomers = {name: place for name, place in positions.items() if place not in taken}
        self.places |= newcomers
        # An array's columns must keep their places, so they are there before they have a kind.
        is_fixed = self.header.file is None and self.header.absent is None
        admitted = [(0, StreamColumn(name)) for name in newcomers if is_fixed]
        waiting = {c.name: self.places[c.name] for c in self.known.each if c.kind is None}
        joined = self._join({name: at for name, at in waiting.items() if at >= 0} | newcomers)
        states = [(-1, column) for column in self.known.each] + joined
        found = admitted + joined + self._follow_ids([state for state in states if state[1].rising])
        for row, column in states:
            if column.kind == "category":
                found += self._follow_categories(column, row)
        changes: dict[int, dict[str, StreamColumn]] = {}
        for row, column in found:
            changes.setdefault(row, {})[column.name] = column
        return changes

    def _join(self, newcomers: Mapping[str, int]) -> list[_Change]:
        """A column joins with its first value or, in a crowd of keys, with its second."""
        if not newcomers or (top := self._first(self.batch.counts, -1)) < 0:
            return []
        top_cells, arrivals = self.batch.row(top), defaultdict(list)
        for name, place in newcomers.items():
            is_there = self._is_value(name, top_cells[place])
            arrivals[top if is_there else self._next_value(name, top)].append(name)
        n_known, joined = len(self.known.each), list[_Change]()
        for first in sorted(arrivals.keys() - {-1}):
            is_crowded = math.isnan(self.header.absent or 0) and n_known + len(joined) >= _CROWD
            for name in arrivals[first]:
                waits = is_crowded and self._is_first(name, first)
                if (row := self._next_value(name, first) if waits else first) >= 0:
                    place = newcomers[name]
                    cell = top_cells[place] if row == top else self.batch.cells(place)[row]
                    joined.append((row, self._new_column(name, cell)))
        if (width := max(len(self.places), len(self.known.seen_once))) > MAX_STREAM_COLUMNS:
            raise self.header.error(
                f"a stream may have at most {MAX_STREAM_COLUMNS:,} columns, "
                f"and this has {width:,}; wide tables are for the formula method"
            )
        return joined

    def _is_value(self, name: str, cell: Cell) -> bool:
        if "category" in (self.asked.get(name), self.header.kinds.get(name)):
            return category_text(cell) not in self.header.gaps(name, na_is_text=True)
        return cell == cell and policy.kind_of_cell(cell, self.header) is not None

    def _next_value(self, name: str, after: int) -> int:
        cells = self.batch.cells(self.places[name])
        return self._first(cells.each(partial(self._is_value, name), bool), after)

    def _first(self, rows: Bools, after: int) -> int:
        later = (rows & self.batch.counts)[after + 1 :]
        return after + 1 + int(later.argmax()) if later.any() else -1

    def _is_first(self, name: str, row: int) -> bool:
        is_new, line = name not in self.known.seen_once, int(self.batch.lines[row])
        first_line = self.known.seen_once.setdefault(name, line)
        return is_new or (self.header.file is not None and line == first_line)

    def _new_column(self, name: str, cell: Cell) -> StreamColumn:
        header, asked = self.header, self.asked.get(name)
        found = policy.kind_of_cell(cell, header) or "category"
        if found == "number" and _is_quoted(cell, header):
            found = "category"
        declared = header.kinds.get(name)
        kind = declared or found
        if asked and (asked, kind) not in [("number", "date"), ("number", "duration")]:
            kind = asked
        elif not asked and header.file and (kind in ("date", "duration") or name in header.index):
            kind = "unused"
        elif not asked and kind == "date" and not declared and as_days(cell) is None:
            kind = "category"
        value = as_number(cell, header.decimal) if kind == "number" and not asked else None
        rising = (value,) if value is not None and value.is_integer() else ()
        is_fixed = bool(asked or declared)
        return StreamColumn(name, kind, is_fixed, asked == "category", rising=rising)

    def _follow_ids(self, states: list[_Change]) -> list[_Change]:
        """An id is withdrawn, but comes back if it starts again, as the hours of a day do."""
        changes: list[_Change] = []
        places = np.array([self.places[column.name] for _, column in states], np.int64)
        all_values = policy.read_numbers(self.batch, places)[0].T if states else ()
        for (row, column), values in zip(states, all_values, strict=True):
            while column.rising:
                matters = values <= column.rising[0] if column.is_withdrawn else ~np.isnan(values)
                if (row := self._first(matters, row)) < 0:
                    break
                value = float(values[row])
                rises = value > column.rising[-1] and value.is_integer()
                column = replace(column, rising=(*column.rising, value) if rises else ())
                if column.is_withdrawn and self.header.file is None:
                    policy.warn_of_id(column.name)
                    column = replace(column, rising=())
                changes.append((row, column))
        return changes

    def _follow_categories(self, column: StreamColumn, joined_at: int) -> list[_Change]:
        """After an empty cell NA is a category, and enough numbers make a column numeric."""
        cells = self.batch.cells(self.places[column.name])
        texts, spellings = cells.texts, self.known.spellings.setdefault(column.name, {})
        gaps = self.header.number_gaps
        if len(spellings) < MOST_SPELLINGS:
            is_known = np.fromiter(map(spellings.__contains__, map(category_identity, texts)), bool)
            is_new = self.batch.counts & ~is_known[cells.which]
            for place in in_order_of_arrival(cells.which[is_new]):
                _spelling(spellings, gaps, texts[place])

        turns_at, changes = -1, []
        if not column.is_fixed and len(spellings) >= policy.MANY_NUMBERS:
            firsts = tuple(islice(spellings.values(), _MOST_TO_JUDGE_BY))
            turns = partial(_turns_numeric, firsts, self.header)
            if _turning_point(firsts, False):
                turns_at = self._first(cells.each(turns, bool), joined_at)
        if not column.na_is_text and "" in texts:
            row = self._first(np.array([not text for text in texts])[cells.which], joined_at)
            if row >= 0 and not 0 <= turns_at < row:
                changes.append((row, replace(column, na_is_text=True)))
        if turns_at >= 0:
            before = firsts[
                : firsts.index(spellings[category_identity(category_text(cells[turns_at]))])
            ]
            words = tuple(category_identity(text) for text in before if policy.is_word(text))
            changes.append((turns_at, StreamColumn(column.name, "number", words=words)))
        return changes

    def _convert(self, columns: Sequence[StreamColumn]) -> tuple[Floats, dict[str, Bools | None]]:
        """All the batch's rows as these columns are now, and each one's stray cells."""
        places: Ints = np.array([self.places[column.name] for column in columns], np.int64)
        numeric = [at for at, column in enumerate(columns) if _holds_numbers(column)]
        dates = [n for n, at in enumerate(numeric) if columns[at].kind == "date"]
        values, found = policy.read_numbers(self.batch, places[numeric], dates)
        strays = dict[str, Bools | None].fromkeys(column.name for column in columns)
        for n, is_stray in found.items():
            column, cells = columns[numeric[n]], self.batch.cells(places[numeric[n]])
            is_word = [
                category_identity(cell_text(cell)) in column.words for cell in cells.distinct
            ]
            is_gap = np.array(is_word)[cells.which]
            strays[column.name] = is_stray & ~is_gap & self.batch.counts
        if len(numeric) < len(columns):
            numbers, values = values, np.full((len(self.batch), len(columns)), np.nan, order="F")
            values[:, numeric] = numbers
        for at, column in enumerate(columns):
            if column.kind == "category":
                gaps = self.header.gaps(column.name, column.na_is_text)
                spelling = partial(_spelling, self.known.spellings[column.name], gaps)
                values[:, at] = policy.encode(
                    self.batch.cells(places[at]), spelling, self.categories
                )
        return values, strays

    def _faults(
        self, strays: Mapping[str, Bools | None], columns: Mapping[str, StreamColumn], rows: slice
    ) -> dict[int, str]:
        faults: dict[int, str] = {}
        for name, is_stray in strays.items():
            for row in () if is_stray is None else np.flatnonzero(is_stray[rows]) + rows.start:
                cell, are_dates = (
                    self.batch.cells(self.places[name])[row],
                    columns[name].kind == "date",
                )
                cause = policy.describe_stray(self.header, name, cell, are_dates, _STRAY_ADVICE)
                faults.setdefault(int(row), cause)
        return faults


def _holds_numbers(column: StreamColumn) -> bool:
    return column.kind in ("number", "date", "duration") and not column.is_withdrawn


def _spelling(spellings: dict[str, str], gaps: frozenset[str], text: str) -> str | None:
    if text in gaps:
        return None
    if len(spellings) < MOST_SPELLINGS:
        return spellings.setdefault(category_identity(text), text)
    return spellings.get(identity := category_identity(text), identity)


def _is_quoted(cell: Cell, header: Header) -> bool:
    """JSON is believed even if it has nothing but text, and Python's rows are not."""
    may_quote = header.quotes_codes or (header.quotes_codes is None and header.is_typed)
    return may_quote and isinstance(cell, str) and cell.strip().isdigit()


def _turns_numeric(firsts: tuple[str, ...], header: Header, cell: Cell) -> bool:
    return category_identity(category_text(cell)) in _turning_point(
        firsts, _is_quoted(cell, header)
    )


@lru_cache(maxsize=1024)
def _turning_point(firsts: tuple[str, ...], are_quoted: bool) -> frozenset[str]:
    """The value with which a column's first ones are a quantity, and those after it."""
    texts = [text for text in firsts if text not in MISSING_NUMBER]
    for count in range(policy.MANY_NUMBERS, len(texts) + 1):
        if policy.is_quantity(texts[:count], are_quoted):
            return frozenset(map(category_identity, texts[count - 1 :]))
    return frozenset()
