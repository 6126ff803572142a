"""A whole table in memory, with each column's kind decided by all of its values."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from evorules._common.arrays import Bools, Ints
from evorules._common.files import PathLike
from evorules._common.phrases import counted, listed, shown
from evorules._data.cells import NEEDS_DECIMAL, cell_text
from evorules._data.formats import read_batches
from evorules._data.formats.source import Batch, Header, Note, Source
from evorules._data.limits import NOT_A_CLASS, check_cells
from evorules._data.options import ReadOptions
from evorules._data.reading.columns import (
    Converted,
    Converter,
    describe_columns,
    row_names,
)
from evorules._data.reading.labels import ClassBook
from evorules._data.reading.review import review_columns
from evorules._data.reading.roles import Names, Roles, describe_target, find_roles
from evorules._data.table import NO_LABEL, Label, Labels, Table

_FEW_CLASSES = 20
_CELLS_WORTH_COUNTING = 10_000_000
_TOTALS = {"total", "totals", "grand total"}
_WHOLE = re.compile("0|-?[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class Dataset:
    """A file's labelled rows, with the classes ascending.

    `rows` has each row's place among all those of the file, from 0. `groups` is the side
    column, each row's group as a number from 0.
    """

    table: Table
    labels: Labels
    target: str
    rows: Ints
    groups: Ints | None = None


def read_dataset(
    path: PathLike,
    options: ReadOptions,
    *,
    group: str | None = None,
    note: Note,
    summary: Note | None = None,
) -> Dataset:
    """Read a whole labelled table. The lines on what was read go to `summary`, if it is given."""
    source = Source(path, options, cache(note), side=group)
    found = _read_until_settled(source, labelled=True)
    assert found.roles is not None
    target, codes = found.roles.target, np.concatenate(found.codes)
    rows = np.flatnonzero(codes != NO_LABEL)
    if not len(rows):
        raise source.error(f"no row has a label in column {shown(target)}")
    if len(codes) == 1 and source.suffix == ".json":
        raise source.error(
            "it is a single JSON object, and JSON Lines has one object for each row, "
            "as pandas writes with to_json(orient='records', lines=True)"
        )
    labels = _ascending(codes[rows], found.book.classes)
    if len(labels.classes) > max(_FEW_CLASSES, len(rows) / 2):
        where = f"the target {shown(target)} has {len(labels.classes)} classes in {len(rows)} rows"
        raise source.error(f"{where}; {NOT_A_CLASS} --target names another column.")
    table = found.table(rows)
    groups = None if group is None else found.group_numbers(rows)

    summary = summary or note
    summary(f"Read {counted(len(codes), 'row')} and {describe_columns(table)} from {source.name}.")
    counts = [f"{shown(c)} ({n:,})" for c, n in zip(labels.classes, labels.counts(), strict=True)]
    more = f" and {len(counts) - 10} more" if len(counts) > 10 else ""
    classes = ", ".join(counts[:10]) + more
    summary(f"{describe_target(source, found.header, target)}, with classes {classes}.")
    if len(rows) < len(codes):
        note(f"Not learned from: {counted(len(codes) - len(rows), 'row')} without a label.")
    return Dataset(table, labels, target, rows, groups)


def read_features(
    path: PathLike, options: ReadOptions, *, note: Note, summary: Note | None = None
) -> Table:
    """Read a whole table that has no labels."""
    found = _read_until_settled(Source(path, options, cache(note)), labelled=False)
    table = found.table(np.arange(sum(map(len, found.tables))))
    (summary or note)(
        f"Read {counted(len(table), 'row')} and {describe_columns(table)} from {path}."
    )
    return table


def _read_until_settled(source: Source, labelled: bool) -> "_Pass":
    """Columns count as numeric until text turns up. If it comes late, the file is read again."""
    kept = list(read_batches(source)) if source.is_pipe else None
    found = _Pass(source, labelled, set())
    found.read(kept or read_batches(source))
    if found.is_stale:
        found = _Pass(source, labelled, found.with_text)
        found.read(kept or read_batches(source))
    return found


@dataclass
class _Pass:
    """One reading of the file, with what it has gathered from the rows that are not empty."""

    source: Source
    labelled: bool
    with_text: set[str]
    is_stale: bool = False
    header: Header = field(default_factory=lambda: Header(()))
    roles: Roles | None = None
    converter: Converter = field(init=False)
    book: ClassBook = field(default_factory=ClassBook)
    tables: list[Table] = field(default_factory=list)
    codes: list[Ints] = field(default_factory=list)
    lines: list[Ints] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)
    n_forgiven: Counter[str] = field(default_factory=Counter)

    def read(self, batches: Iterable[Batch | None]) -> None:
        last, n_rows, is_counted = None, 0, self.source.is_pipe
        for batch in filter(None, batches):
            n_rows += len(batch)
            n_cells = (batch.header.n_rows or n_rows) * len(batch.header.names)
            check_cells(n_cells, self.source.name)
            if batch.header.absent == 0 and n_cells > _CELLS_WORTH_COUNTING and not is_counted:
                is_counted = True
                _check_sparse_size(self.source)
            last = self._add(batch) or last
        if last is None:
            raise self.source.error("it has no rows of data")
        self._check_end(*last)

    def table(self, rows: Ints) -> Table:
        """The columns that are of use, in the given rows."""
        assert self.roles is not None
        widest, categories = self.tables[-1], dict[float, str]()
        values = np.empty((len(rows), len(widest.names)))
        places = {name: place for place, name in enumerate(widest.names)}
        start = 0
        for table in self.tables:
            first, last = np.searchsorted(rows, [start, start + len(table)])
            part = table.values[rows[first:last] - start]
            if table.names == widest.names:
                values[first:last] = part
            else:
                values[first:last] = self.header.absent
                values[first:last, [places[name] for name in table.names]] = part
            categories.update(table.categories)
            start += len(table)
        times = {name: time for table in self.tables for name, time in table.times.items()}
        self.tables = []
        for name, count in self.n_forgiven.items():
            if np.isnan(values[:, places[name]]).all():
                raise self.source.error(
                    f"no cell of column {shown(name)} is a number or a date such as 2024-01-31; "
                    "take units and signs such as % off, or leave --numeric out"
                )
            self.source.note(f"Read as missing: {counted(count, 'word')} in column {shown(name)}.")
        if times:
            self.source.note(f"Dates are read as days since 1970: {listed(list(times))}.")
        whole = replace(widest, values=values, categories=categories, times=times)
        return review_columns(self.source, self.header, self.roles, whole, self._lines(rows))

    def group_numbers(self, rows: Ints) -> Ints:
        groups = [self.groups[row] for row in rows]
        if None in groups:
            place = f"{self.header.unit} {self._lines(rows)[groups.index(None)]}"
            raise self.source.error(f"column {shown(self.source.side)} names no group", place)
        numbers: dict[str | None, int] = {}
        return np.array([numbers.setdefault(group, len(numbers)) for group in groups], np.int64)

    def _lines(self, rows: Ints) -> Ints:
        return np.concatenate(self.lines)[rows]

    def _add(self, batch: Batch) -> tuple[Batch, int] | None:
        """Gather a batch, and return its last row that is not empty."""
        if not batch.header.names:
            self.source.refuse_first(batch, batch.faults)
            return None
        if batch.header is not self.header:
            self.header, self.roles = batch.header, self._find_roles(batch.header)
            self.converter = self._new_converter()
        assert self.roles is not None
        read = self.converter.convert(batch)
        is_kept = ~read.empty_rows()
        exact = self.roles.kinds.get(self.roles.target) == "category"
        codes, refused = self.book.encode(
            self.source, batch, read.apart[0], is_kept, self.roles.target, exact
        )
        self.source.refuse_first(batch, refused | batch.faults)

        counts = is_kept & ((codes != NO_LABEL) | (not self.labelled))
        if self._note_text(read, read.strays & counts[:, None]):
            self.is_stale |= bool(self.tables)
            self.converter = self._new_converter()
            read = self.converter.convert(batch)
        self.tables.append(read.table if is_kept.all() else read.table.take(is_kept))
        self.codes.append(codes[is_kept])
        self.lines.append(batch.lines[is_kept])
        if self.roles.side is not None:
            self.groups += row_names(read.apart[1][is_kept], batch.header)
        return (batch, int(np.flatnonzero(is_kept)[-1])) if is_kept.any() else None

    def _find_roles(self, header: Header) -> Roles:
        if not self.labelled:
            return Roles("", None, Names(self.source, header).kinds())
        return find_roles(self.source, header, self.roles.target if self.roles else None)

    def _new_converter(self) -> Converter:
        assert self.roles is not None
        roles, kinds = self.roles, {**self.header.kinds, **self.roles.kinds}
        columns = {
            name: kinds.get(name) == "category" or name in self.with_text
            for name in roles.features(self.header)
            if kinds.get(name) != "unused"
        }
        return Converter(self.header, columns, [roles.target, roles.side], roles.kinds)

    def _note_text(self, read: Converted, strays: Bools) -> bool:
        """Note the text in columns that were numeric so far. True if one becomes categorical."""
        assert self.roles is not None
        before = len(self.with_text)
        for column in np.flatnonzero(strays.any(axis=0)):
            name = read.table.names[column]
            where = strays & (np.arange(strays.shape[1]) == column)
            if name in self.roles.kinds:
                causes = read.stray_causes("", where)
                ambiguous = {row: c for row, c in causes.items() if c.endswith(NEEDS_DECIMAL)}
                self.source.refuse_first(read.batch, ambiguous)
                self.n_forgiven[name] += len(causes)
            elif name in self.header.kinds:
                causes = read.stray_causes("correct it, or use --categorical {}", where)
                self.source.refuse_first(read.batch, causes)
            else:
                self.with_text.add(name)
        return len(self.with_text) > before

    def _check_end(self, batch: Batch, row: int) -> None:
        """Check what only the end of the file shows."""
        # Columns that might have come still, now cannot.
        self._find_roles(replace(self.header, absent=None))
        codes = np.concatenate(self.codes)
        is_own_class = codes[-1] != NO_LABEL and codes[-1] not in codes[:-1]
        if is_own_class and cell_text(batch.row(row)[0]).strip().casefold() in _TOTALS:
            raise self.source.error("it is a row of totals; remove it", batch.place(row))


def _check_sparse_size(source: Source) -> None:
    """A small sparse file can be a huge table. Refuse it before it has filled the memory."""
    n_rows = 0
    for batch in filter(None, read_batches(source)):
        n_rows += len(batch)
        check_cells(n_rows * len(batch.header.names), source.name)


def _ascending(codes: Ints, texts: list[Label]) -> Labels:
    """Sorted classes: whole numbers if every label is written as one, and otherwise text."""
    is_whole = all(_WHOLE.fullmatch(str(text)) for text in texts)
    classes = [int(text) for text in texts] if is_whole else texts
    order = sorted(range(len(classes)), key=classes.__getitem__)
    return Labels(np.argsort(order)[codes], tuple(classes[code] for code in order))
