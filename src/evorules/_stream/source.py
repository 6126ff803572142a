"""A file or pipe as a stream. Nothing here depends on later records, or on where batches end."""

import zlib
from bisect import bisect
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise, zip_longest

import numpy as np
from msgspec import Struct, field, structs

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import listed, shown
from evorules._data import roles as role
from evorules._data.batch import Batch, Header
from evorules._data.cells import cell_text
from evorules._data.formats import read_batches
from evorules._data.formats.jsonl import read_jsonl
from evorules._data.formats.source import Batches, Note, Source
from evorules._data.formats.text import Lines
from evorules._data.labels import ClassBook
from evorules._data.names import default_names, mistyped, name_key, not_found, places_of
from evorules._data.options import ReadOptions
from evorules._data.table import NO_LABEL, Labels, Table, category_code
from evorules._learning.columns import StreamColumns
from evorules._stream.clock import Wait
from evorules._stream.reading import Piece, read_pieces

_KIND_WORDS: dict[str | None, str] = {"category": "categorical", "unused": "unused"}
_RECORDS_TO_JUDGE_BY, _LABELS_TO_JUDGE_BY, _FEWEST_LABELS = 200, 50, 10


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
    columns: StreamColumns = field(default_factory=StreamColumns)
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """Consecutive good records of a stream, and the `position` after the last of them.

    `table` has the columns of the position's columns. `labels.classes` are those seen so far, in
    order of arrival. A record without an id has an empty one.
    """

    table: Table
    labels: Labels
    ids: Sequence[str] | None
    position: Position
    is_unfinished: bool = False
    times: Floats | None = None


@dataclass(frozen=True)
class BadRecord:
    """A record that cannot be used. `message` names the file, the line and the `cause`."""

    line: int
    cause: str
    message: str
    text: str
    position: Position
    is_unfinished: bool = False


class _Messages(Source):
    """Lines that are handed in. Like a pipe's, they are never read twice."""

    is_pipe = True


def read_stream(
    path: PathLike,
    options: ReadOptions,
    *,
    id_column: str | None = None,
    time_column: str | None = None,
    key_column: str | None = None,
    wait: Wait | None = None,
    classes: Sequence[str] = (),
    resume: Position | None = None,
    may_grow: bool = False,
    json_lines: Iterator[Lines] | None = None,
    note: Note,
) -> Iterator[Block | BadRecord | None]:
    """Read records in order, as soon as they come.

    While a pipe is idle this yields None five times a second, so that the caller can stop or save.
    With `resume`, a file goes on after that position, and a pipe with whatever comes next.
    Times are read for a `wait`. `classes` are expected, and give the spellings of their labels.
    If a file `may_grow`, a last record without its line end or closing quote `is_unfinished`.
    Any `json_lines` are read in place of the `path`, which then only names them.
    """
    position = resume or Position()
    source = (Source if json_lines is None else _Messages)(
        path, options, cache(note), side=id_column, time=time_column, key=key_column, live=True
    )
    if source.is_pipe:
        source = replace(source, known_header=position.header)
    position = structs.replace(position, checksum=0 if may_grow and not source.is_pipe else None)
    position = structs.replace(position, classes=position.classes or tuple(classes))
    reader, held_back = _Reader(source, position, wait), list[bool]()
    if json_lines is not None:
        batches = read_jsonl(source, json_lines)
    elif may_grow and not source.is_pipe and options.labels is None:
        batches = read_batches(replace(source, hold_back=lambda: held_back.append(True)))
    else:
        batches = read_batches(source)
    to_skip = yield from reader.read_on(batches)
    if held_back:
        reader.is_unfinished = True
        to_skip = yield from reader.read_on(read_batches(source))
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
    if not batch.records or source.options.labels is not None:
        return zlib.crc32(_as_numbers(batch)[rows].tobytes(), checksum)
    text = "\n".join([*batch.records[rows], ""])
    return zlib.crc32(text.encode(errors="surrogatepass"), checksum)


@lru_cache(maxsize=1)
def _as_numbers(batch: Batch) -> Floats:
    numbers, is_text = batch.numbers(np.arange(len(batch.header.names)))
    values = np.nan_to_num(numbers, nan=np.pi)
    for column in np.flatnonzero(is_text.any(axis=0)).tolist():
        codes = batch.cells(column).each(lambda cell: category_code(cell_text(cell)), np.float64)
        values[:, column] = np.where(is_text[:, column], codes, values[:, column])
    return values


class _Reader:
    def __init__(self, source: Source, position: Position, wait: Wait | None) -> None:
        self.source, self.position, self.wait = source, position, wait
        self.is_resumed = position.target is not None
        self.resumed_columns = position.columns.each
        self.header: Header | None = None
        self.names: dict[str, None] = {}
        self.first_names: tuple[str, ...] = ()
        self.roles = role.Roles("", None, {})
        self.book = ClassBook(source.note, position.classes)
        self.is_described = self.is_unfinished = False
        self.n_records = self.n_labels = 0
        self.with_label: set[str] = set()
        self.without_label: dict[str, None] = {}

    def read_on(self, batches: Batches) -> Generator[Block | BadRecord | None, None, int]:
        """What comes after the position. Returns how many records a file ends short of that."""
        to_skip = 0 if self.source.is_pipe else self.position.records
        if self.position.checksum is not None:
            self.position = structs.replace(self.position, checksum=0)
        for batch in batches:
            if not batch:
                yield from [None] * self.source.is_pipe
                continue
            self.meet(batch.header)
            if to_skip:
                self.advance(batch, slice(to_skip))
            if to_skip < len(batch):
                yield from self.read(batch, to_skip)
            to_skip = max(0, to_skip - len(batch))
        return to_skip

    def advance(self, batch: Batch, rows: slice, **changes: object) -> None:
        if (checksum := self.position.checksum) is not None:
            checksum = _add_to_checksum(checksum, self.source, batch, rows)
        self.position = structs.replace(self.position, checksum=checksum, **changes)

    def mismatch(self, cause: str) -> MismatchError:
        return MismatchError(f"{self.source.name} {cause}")

    def meet(self, header: Header) -> None:
        """Take in a header, which in some formats changes from batch to batch."""
        if not header.names or (self.header and header.names == self.header.names):
            return
        fixed, saved = header.names if header.absent is None else (), self.position
        if saved.header and fixed and saved.header != fixed:
            raise self.mismatch(f"has other columns: {_difference(saved.header, fixed)}")
        known = saved.columns.names
        if (
            fixed
            and known != default_names(len(known))
            and max(places_of(known, header.positions)) < 0
        ):
            raise self.mismatch(f"has none of the columns {listed(known)}")
        self.header, self.roles = header, role.find_roles(self.source, header, saved.target)
        self.first_names = self.first_names or header.names
        self.names |= dict.fromkeys(header.names)
        target = self.roles.target
        if saved.target and name_key(saved.target) != name_key(target):
            raise self.mismatch(f"has the target {shown(target)}, which was {shown(saved.target)}")
        for column in self.resumed_columns if self.roles.kinds else ():
            was = _KIND_WORDS.get(column.kind, "numeric")
            now = _KIND_WORDS.get(self.roles.kinds.get(column.name, column.kind), "numeric")
            if column.kind and was != now:
                raise self.mismatch(f"has {shown(column.name)} as {now}, which was {was}")
        if fixed and not self.roles.features(header):
            raise self.source.error("it has no column to learn from; try --separator")
        self.book.exact = self.roles.kinds.get(target) == "category"
        target = target if target in header.positions else saved.target or target
        self.position = structs.replace(saved, header=fixed, target=target)
        role.note_repeated_names(self.source, header)

    def read(self, batch: Batch, first: int) -> Iterator[Block | BadRecord]:
        """The records from the `first` on."""
        header, roles = batch.header, self.roles
        batch = replace(batch, skipped=[*range(first), *batch.skipped]) if first else batch
        pieces = list(
            read_pieces(self.position.columns, batch, roles.features(header), roles.kinds)
        )
        causes = {row: cause for piece in pieces for row, cause in piece.faults.items()}
        times = None
        if self.wait and roles.time:
            cells = batch.cells(header.positions.get(roles.time, -1))
            times, refused = self.wait.read(cells, header.decimal)
            causes |= {row: cause for row, cause in refused.items() if batch.counts[row]}
        causes |= batch.faults
        is_read = batch.counts.copy()
        is_read[list(causes)] = False
        codes, refused = self.book.encode(batch, header.positions.get(roles.target, -1), is_read)
        self.book.check_na(header, roles.target)
        causes |= refused
        ids = None if roles.side is None else role.row_names(batch, roles.side)

        done = self.position.records - first
        cuts = sorted({first, *causes, *(row + 1 for row in causes)})
        for piece in (piece for piece in pieces if piece.rows.stop > first):
            self.note_changes(header, piece.columns)
            start, stop = max(first, piece.rows.start), piece.rows.stop
            inner = cuts[bisect(cuts, start) : bisect(cuts, stop - 1)]
            for rows in (slice(*ends) for ends in pairwise([start, *inner, stop])):
                n_classes = max(len(self.position.classes), codes[rows].max() + 1)
                classes = tuple(self.book.classes[:n_classes])
                self.advance(
                    batch, rows, records=done + rows.stop, columns=piece.columns, classes=classes
                )
                if rows.start in causes:
                    yield self.bad_record(batch, rows.start, causes[rows.start])
                elif is_read[rows].any():
                    good = rows.start + np.flatnonzero(is_read[rows])
                    block = self.block(header, piece, good, codes, ids)
                    yield block if times is None else replace(block, times=times[good])

    def bad_record(self, batch: Batch, row: int, cause: str) -> BadRecord:
        text = batch.text(row).encode(errors="backslashreplace").decode()
        message, line = str(batch.error(row, cause)), int(batch.lines[row])
        return BadRecord(line, cause, message, text, self.position, self.is_unfinished)

    def block(
        self,
        header: Header,
        piece: Piece,
        rows: Ints,
        codes: Ints,
        all_ids: np.ndarray | None,
    ) -> Block:
        is_whole = len(rows) == len(piece.table)
        table = piece.table if is_whole else piece.table.take(rows - piece.rows.start)
        ids = None if all_ids is None else all_ids[rows].tolist()
        if table.names and not self.is_described:
            self.is_described = True
            target = role.describe_target(self.source, header, self.roles.target)
            self.source.note(
                f"Reading {role.describe_columns(table)} from {self.source.name}. {target}."
            )
        self.watch(header, table, codes[rows])
        return Block(
            table,
            Labels(codes[rows], self.position.classes),
            ids,
            self.position,
            self.is_unfinished,
        )

    def note_changes(self, header: Header, columns: StreamColumns) -> None:
        before, note = self.position.columns.each, self.source.note
        for old, new in zip_longest(before, columns.each) if columns.each is not before else ():
            name = shown(new.name)
            if new.is_withdrawn or new.name in header.index:
                note(f"Not used, as an id of the rows (--numeric keeps it): {name}.")
            elif new.kind == "unused" and not old:
                is_declared = header.kinds.get(new.name) == "unused"
                note(f"Not used, as {header.unused_as if is_declared else 'dates'}: {name}.")
            elif old and old.is_withdrawn:
                note(f"Column {name} has started again, so it is used from here on.")
            elif old and old.kind and old.kind != new.kind:
                note(f"Column {name} holds numbers, and these gaps: {listed(new.words) or 'none'}.")

    def watch(self, header: Header, table: Table, codes: Ints) -> None:
        """Look for signs in the first records that they are not being read as the user meant."""
        if self.n_records < _RECORDS_TO_JUDGE_BY <= self.n_records + len(table):
            for option, cause in self.absent_keys():
                if option == "--time" and self.wait:
                    raise self.source.error(cause)
                if option != "--target" or not self.wait:  # labels are then known to be slow
                    self.source.note(f"After {_RECORDS_TO_JUDGE_BY} records, {cause}")
        self.n_records += len(table)
        is_guessed = self.source.options.target is None and header.target is None
        if self.n_labels >= _LABELS_TO_JUDGE_BY or (self.roles.side and not is_guessed):
            return
        has_value, has_label = ~np.isnan(table.values), codes != NO_LABEL
        names = np.array(table.names, object)
        self.with_label.update(names[has_value[has_label].any(axis=0)])
        self.without_label |= dict.fromkeys(names[has_value[~has_label].any(axis=0)])
        self.n_labels += int(has_label.sum())
        if self.n_labels >= _LABELS_TO_JUDGE_BY:
            self.refuse_labels_apart()

    def refuse_labels_apart(self) -> None:
        """Labels in records of their own share at most an id with their events."""
        lacking = [name for name in self.without_label if name not in self.with_label]
        n_shared = len(self.without_label) - len(lacking)
        if not lacking or n_shared > 1 or self.n_labels < _FEWEST_LABELS:
            return
        problem = f"no record with a {shown(self.roles.target)} has {listed(lacking)}"
        if self.roles.side is None:
            advice = "if labels come after their events, name the column that joins them with --id"
            raise self.source.error(f"{problem}; {advice}")
        if not self.without_label.keys() <= set(self.first_names):  # or its guess was an event's
            raise self.source.error(f"{problem}; name the key of the labels with --target")

    def absent_keys(self) -> Iterator[tuple[str, str]]:
        """Each option whose key has not turned up, and what to say of it. A slip is refused."""
        so_far = Header(tuple(self.names))
        named: dict[str, list[str | None]] = {
            "--target": [self.roles.target],
            "--id": [self.roles.side],
            "--time": [self.roles.time],
            "--by": [self.source.key],
        }
        for option, kind in (
            ("--numeric", "number"),
            ("--categorical", "category"),
            ("--ignore", "unused"),
        ):
            names = (name for name, asked in self.roles.kinds.items() if asked == kind)
            named[option] = [name for name in names if name != self.source.key]
        for option, wanted in named.items():
            for name in filter(None, wanted):
                if role.find_name(so_far, name) is None:
                    cause = not_found(name, f"for {option}", so_far.names)
                    if mistyped(name, so_far.names) and not self.is_resumed:
                        raise self.source.error(cause)
                    yield option, cause

    def finish(self) -> None:
        if not self.position.records:
            raise self.source.error("it has no rows of data")
        # The labels and ids of a resumed run may all have been in its earlier input.
        needed = {"--target": not self.book.classes, "--id": not self.is_resumed}
        needed["--time"] = needed["--by"] = not self.is_resumed
        for option, cause in self.absent_keys() if self.header else ():
            if needed.get(option):
                raise self.source.error(cause)
        if self.n_labels < _LABELS_TO_JUDGE_BY:
            self.refuse_labels_apart()


def _difference(saved: Sequence[str], now: Sequence[str]) -> str:
    kept = set(saved) & set(now)
    parts = {"lacks": saved, "adds": now}
    changes = {verb: [name for name in names if name not in kept] for verb, names in parts.items()}
    said = [f"{verb} {listed(names)}" for verb, names in changes.items() if names]
    return f"it {' and '.join(said)}" if said else f"their order was {listed(saved, 8)}"
