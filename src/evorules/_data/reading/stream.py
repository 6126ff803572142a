"""A file or pipe as a stream. Nothing here depends on later records, or on where batches end."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from msgspec import Struct, structs

from evorules._common.arrays import Ints
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import listed, shown
from evorules._data.cells import (
    MISSING_NUMBER,
    Kind,
    category_text,
    is_date,
    is_decorated_number,
    is_number,
)
from evorules._data.formats import read_batches
from evorules._data.formats.lines import join_lines
from evorules._data.formats.source import Batch, Header, Note, Source
from evorules._data.options import ReadOptions
from evorules._data.reading.columns import Converted, Converter, describe_columns, row_names
from evorules._data.reading.doubts import Doubts, check_format
from evorules._data.reading.labels import ClassBook
from evorules._data.reading.roles import Names, Roles, describe_target, find_roles
from evorules._data.table import NO_LABEL, Labels, Table

_STRAY_ADVICE = "if it holds categories, use --categorical {}"
_KIND_WORDS = {"number": "numeric", "category": "categorical", "unused": "unused"}
# "-" and the like are gaps among numbers and categories elsewhere, so they fix no kind.
_NO_EVIDENCE = {None, *MISSING_NUMBER}


class MismatchError(InputError):
    """The input does not fit the position that it is to be resumed from."""


class Position(Struct, frozen=True, forbid_unknown_fields=True):
    """How far a stream has been read, and what that has fixed. Plain data, for a checkpoint.

    `checksum` is of all the `records`, wherever batches ended. Only a file that may grow has one.
    """

    records: int = 0
    checksum: int | None = None
    header: tuple[str, ...] = ()
    target: str | None = None
    kinds: tuple[tuple[str, Kind], ...] = ()
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """Consecutive good records of a stream, and the `position` after the last of them.

    A column is in `table` from its first value on. `labels.classes` are those seen so far, in
    order of arrival.
    """

    table: Table
    labels: Labels
    ids: Sequence[str | None] | None
    position: Position
    is_unfinished: bool = False


@dataclass(frozen=True)
class BadRecord:
    """A record that cannot be used. `message` names the file, the line and the `cause`."""

    line: int
    cause: str
    message: str
    text: str
    position: Position
    is_unfinished: bool = False


def read_stream(
    path: PathLike,
    options: ReadOptions,
    *,
    id_column: str | None = None,
    resume: Position | None = None,
    may_grow: bool = False,
    note: Note,
) -> Iterator[Block | BadRecord | None]:
    """Read records in order, as soon as they come.

    While a pipe is idle this yields None five times a second, so that the caller can stop or save.
    With `resume`, a file goes on after that position, and a pipe with whatever comes next.
    If a file `may_grow`, a last record without its line end or closing quote `is_unfinished`.
    """
    position = resume or Position()
    source = Source(path, options, cache(note), side=id_column, live=True)
    if source.is_pipe:
        source = replace(source, known_header=position.header)
    position = structs.replace(position, checksum=0 if may_grow and not source.is_pipe else None)
    reader, held_back = _Reader(source, position), list[bool]()
    if may_grow and not source.is_pipe and options.labels is None:
        to_skip = yield from reader.read_on(
            replace(source, hold_back=lambda: held_back.append(True))
        )
    else:
        to_skip = yield from reader.read_on(source)
    if held_back:
        reader.is_unfinished = True
        to_skip = yield from reader.read_on(source)
    if to_skip:
        raise reader.mismatch(f"is shorter than the {position.records:,} records already read")
    reader.finish()


def checksum_of(
    path: PathLike, options: ReadOptions, records: int, *, id_column: str | None = None
) -> int | None:
    """The `Position.checksum` after a file's first `records`, or None if it has fewer."""
    source, checksum = Source(path, options, lambda _: None, side=id_column, live=True), 0
    for batch in filter(None, read_batches(source)):
        checksum = _add_to_checksum(checksum, source, batch, slice(records))
        if (records := records - len(batch)) <= 0:
            return checksum
    return None


def _add_to_checksum(checksum: int, source: Source, batch: Batch, rows: slice) -> int:
    """Records count by their text or, if that is not all there is to them, by their cells."""
    if batch.records and source.options.labels is None:
        texts = batch.records[rows]
    else:
        texts = list(map(repr, batch.grid[rows].tolist()))
    return zlib.crc32(join_lines(texts).encode(errors="surrogatepass"), checksum)


class _Reader:
    def __init__(self, source: Source, position: Position) -> None:
        self.source, self.position = source, position
        self.header: Header | None = None
        self.roles = Roles("", None, {})
        self.converter: Converter | None = None
        self.book = ClassBook(position.classes)
        self.kinds = dict(position.kinds)
        self.undecided: list[str] = []
        self.first_words: dict[str, str] = {}
        self.is_described = self.is_unfinished = False
        self.doubts = Doubts(source, is_resumed=position.target is not None)

    def read_on(self, source: Source) -> Generator[Block | BadRecord | None, None, int]:
        """What comes after the position. Returns how many records a file ends short of that."""
        to_skip = 0 if source.is_pipe else self.position.records
        if self.position.checksum is not None:
            self.position = structs.replace(self.position, checksum=0)
        for batch in read_batches(source):
            if batch is None:
                if source.is_pipe:
                    yield None
                continue
            if self.header is None:
                check_format(source, batch)
            self.meet(batch.header)
            if to_skip:
                checksum = self._checksum_after(batch, slice(to_skip))
                self.position = structs.replace(self.position, checksum=checksum)
            if to_skip < len(batch):
                yield from self.read(batch.after(to_skip) if to_skip else batch)
            to_skip = max(0, to_skip - len(batch))
        return to_skip

    def _checksum_after(self, batch: Batch, rows: slice) -> int | None:
        before = self.position.checksum
        return None if before is None else _add_to_checksum(before, self.source, batch, rows)

    def mismatch(self, cause: str) -> MismatchError:
        return MismatchError(f"{self.source.name} {cause}")

    def meet(self, header: Header) -> None:
        """Take in a header, which in some formats grows."""
        if header is self.header or not header.names:
            return
        fixed, saved = header.names if header.absent is None else (), self.position
        if saved.target is not None and saved.header != fixed:
            raise self.mismatch(f"has other columns: {_difference(saved.header, fixed)}")
        self.header, self.roles = header, find_roles(self.source, header, saved.target)
        self.converter = None
        # A key that comes late may be spelled otherwise than --target had it.
        known = saved.target and (Names(self.source, header).find(saved.target) or saved.target)
        if known not in (None, self.roles.target):
            raise self.mismatch(
                f"has the target {shown(self.roles.target)}, which was {shown(saved.target)}"
            )
        for name, kind in self.roles.kinds.items():
            if (earlier := self.kinds.get(name, kind)) != kind:
                raise self.mismatch(
                    f"has {shown(name)} as {_KIND_WORDS[kind]}, which was {_KIND_WORDS[earlier]}"
                )
        self.position = structs.replace(self.position, header=fixed, target=self.roles.target)
        self.undecided = [name for name in self.roles.features(header) if name not in self.kinds]
        if fixed and not self.roles.features(header):
            raise self.source.error("it has no column to learn from; try --separator")

    def read(self, batch: Batch) -> Iterator[Block | BadRecord]:
        news = self._fix_kinds(batch)
        if news or self.converter is None:
            self.converter = self._new_converter(batch.header)
        read = self.converter.convert(batch)
        is_empty = read.empty_rows()
        causes = read.stray_causes(_STRAY_ADVICE, read.strays & ~is_empty[:, None]) | batch.faults
        is_read = ~is_empty
        is_read[list(causes)] = False
        exact = self.roles.kinds.get(self.roles.target) == "category"
        codes, refused = self.book.encode(
            self.source, batch, read.apart[0], is_read, self.roles.target, exact
        )
        causes |= refused
        self._warn_of_numbers(read.table)
        self.doubts.watch(batch.header, self.roles, read.table, codes)

        done = self.position.records
        cuts = {0, len(batch), *news, *causes, *(row + 1 for row in causes)}
        for start, end in pairwise(sorted(cuts)):
            n_classes = max(len(self.position.classes), codes[start:end].max() + 1)
            self.position = structs.replace(
                self.position,
                records=done + end,
                checksum=self._checksum_after(batch, slice(start, end)),
                kinds=self.position.kinds + tuple(news.get(start, ())),
                classes=tuple(self.book.classes[:n_classes]),
            )
            if start in causes:
                yield self._bad_record(batch, start, causes[start])
            elif not is_empty[start:end].all():
                kept = ~is_empty[start:end]
                rows = slice(start, end) if kept.all() else start + np.flatnonzero(kept)
                yield self._block(read, codes, rows)

    def finish(self) -> None:
        if not self.position.records:
            raise self.source.error("it has no rows of data")
        if self.header:
            self.doubts.finish(self.header, self.roles, has_labels=bool(self.book.classes))

    def _new_converter(self, header: Header) -> Converter:
        kinds, roles = self.kinds.items(), self.roles
        columns = {name: kind == "category" for name, kind in kinds if kind != "unused"}
        return Converter(header, columns, [roles.target, roles.side], roles.kinds)

    def _fix_kinds(self, batch: Batch) -> dict[int, list[tuple[str, Kind]]]:
        """Fix the kinds of the columns whose first value is in this batch, and say in which row."""
        if not self.undecided or not batch.header.names:
            return {}
        news: dict[int, list[tuple[str, Kind]]] = {}
        for row, name, text in sorted(self._first_values(batch), key=lambda found: found[0]):
            self.kinds[name] = self._kind(batch.header, name, text)
            news.setdefault(row, []).append((name, self.kinds[name]))
        self.undecided = [name for name in self.undecided if name not in self.kinds]
        unused = [name for found in news.values() for name, kind in found if kind == "unused"]
        if unused:
            reason = batch.header.unused_as if batch.header.kinds else "dates"
            self.source.note(f"Not used, as {reason}: {listed(unused)}.")
        return news

    def _first_values(self, batch: Batch) -> Iterator[tuple[int, str, str]]:
        header, first_row, later = batch.header, batch.row(0), []
        for name in self.undecided:
            if (text := header.text_of(first_row[header.positions[name]])) not in _NO_EVIDENCE:
                yield 0, name, str(text)
            else:
                later.append(name)
        if not later or len(batch) == 1:
            return
        places = np.array([header.positions[name] for name in later])
        cells = batch.texts(places)
        texts, which = list(map(header.text_of, cells.distinct)), cells.which
        has_value = np.array([text not in _NO_EVIDENCE for text in texts])[which]
        for column in np.flatnonzero(has_value.any(axis=0)):
            row = int(has_value[:, column].argmax())
            yield row, later[column], str(texts[which[row, column]])

    def _kind(self, header: Header, name: str, first_value: str) -> Kind:
        if kind := self.roles.kinds.get(name) or header.kinds.get(name):
            return kind
        if is_number(first_value, header.decimal):
            return "number"
        if is_date(first_value):
            return "unused"
        self.first_words[name] = first_value
        return "category"

    def _warn_of_numbers(self, table: Table) -> None:
        """Say so if a word has made categories of a column whose next values are mostly numbers."""
        for name, word in list(self.first_words.items()):
            codes = np.unique(table.values[:, table.names.index(name)]).tolist()
            others = {table.categories.get(code) for code in codes} - {category_text(word), None}
            if not others:
                continue
            del self.first_words[name]
            texts = list(map(str, others))
            if 2 * sum(is_number(t) or is_decorated_number(t) for t in texts) > len(texts):
                self.source.note(
                    f"Column {shown(name)} is read as categories because its first value is "
                    f"{shown(word)}, but the next look like numbers; see --numeric."
                )

    def _bad_record(self, batch: Batch, row: int, cause: str) -> BadRecord:
        message = str(self.source.error(cause, batch.place(row)))
        text = batch.text(row).encode(errors="backslashreplace").decode()
        return BadRecord(
            int(batch.lines[row]), cause, message, text, self.position, self.is_unfinished
        )

    def _block(self, read: Converted, codes: Ints, rows: slice | Ints) -> Block:
        table = read.table.take(rows)
        if len(self.position.kinds) < len(self.kinds):
            table = table.select(range(sum(kind != "unused" for _, kind in self.position.kinds)))
        labels = Labels(codes[rows], self.position.classes)
        ids = None
        if self.roles.side is not None:
            ids = row_names(read.apart[1][rows], read.batch.header)
        if self.position.kinds and not (self.is_described or _are_only_labels(table, labels, ids)):
            self._describe(read.batch.header, table)
        return Block(table, labels, ids, self.position, self.is_unfinished)

    def _describe(self, header: Header, table: Table) -> None:
        source, self.is_described = self.source, True
        target = describe_target(source, header, self.roles.target)
        source.note(f"Reading {describe_columns(table)} from {source.name}. {target}.")
        is_guessed = source.options.target is None and header.target is None
        if is_guessed and source.side is not None and header.absent is not None:
            source.note("If the labels come only in later records, name their key with --target.")


def _are_only_labels(table: Table, labels: Labels, ids: Sequence[str | None] | None) -> bool:
    """Whether each record has an id, a label and nothing else."""
    if ids is None or not all(ids):
        return False
    return bool((labels.codes != NO_LABEL).all() and np.isnan(table.values).all())


def _difference(saved: Sequence[str], now: Sequence[str]) -> str:
    if not saved or not now:
        return f"they are in another format, and were {listed(saved) or 'named in each record'}"
    kept = set(saved) & set(now)
    parts = {"lacks": saved, "adds": now}
    changes = {verb: [name for name in names if name not in kept] for verb, names in parts.items()}
    said = [f"{verb} {listed(names)}" for verb, names in changes.items() if names]
    return f"it {' and '.join(said)}" if said else f"their order was {listed(saved, 8)}"
