"""The three ways to read a file: whole, in blocks for a model, and as a stream.

A path of "-" is standard input.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from evorules._common.arrays import Bools, Ints
from evorules._common.files import PathLike
from evorules._data.cells import Kind
from evorules._data.options import ReadOptions
from evorules._data.table import Label, Labels, Table

Note = Callable[[str], None]


@dataclass(frozen=True)
class Dataset:
    """A file's labelled rows, with the classes ascending.

    `rows` has each row's place among all `n_rows` of the file, from 0. `groups` is the side
    column, each row's group as a number from 0.
    """

    table: Table
    labels: Labels
    target: str
    rows: Ints
    n_rows: int
    groups: Ints | None = None


def read_dataset(
    path: PathLike, options: ReadOptions, *, group: str | None = None, note: Note
) -> Dataset:
    """Read a whole labelled table. `note` is told what was read and what was left out."""
    raise NotImplementedError


def read_for_model(
    path: PathLike,
    options: ReadOptions,
    *,
    columns: Mapping[str, bool],
    target: str | None,
    classes: Sequence[Label] | None = None,
    note: Note,
) -> Iterator[tuple[Table, Labels]]:
    """Read a model's `columns` (name to whether it is categorical) in blocks, every row in order.

    `target` is the model's. Labels are read only if its `classes` are given, and otherwise are all
    `NO_LABEL`. Each block's classes are those, then any others that the file has had so far.
    """
    raise NotImplementedError


class Position(Struct, frozen=True, forbid_unknown_fields=True):
    """How far a stream has been read, and what that has fixed. Plain data, for a checkpoint."""

    records: int = 0
    header: tuple[str, ...] = ()
    target: str | None = None
    kinds: tuple[tuple[str, Kind], ...] = ()
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """Consecutive good records of a stream, and the `position` after the last of them.

    A column is in `table` from its first value on. `labels.classes` are those seen so far, in
    order of arrival. `label_only` marks records with an id, a label and nothing else.
    """

    table: Table
    labels: Labels
    ids: Sequence[str | None] | None
    label_only: Bools
    lines: Ints
    position: Position


@dataclass(frozen=True)
class BadRecord:
    """A record that cannot be used. `message` names the file, the line and the `cause`."""

    line: int
    cause: str
    message: str
    text: str
    position: Position


def read_stream(
    path: PathLike,
    options: ReadOptions,
    *,
    id_column: str | None = None,
    resume: Position | None = None,
    note: Note,
) -> Iterator[Block | BadRecord | None]:
    """Read records in order, as soon as they come.

    While a pipe is idle this yields None five times a second, so that the caller can stop or save.
    With `resume`, a file goes on after that position, and a pipe with whatever comes next.
    """
    raise NotImplementedError
