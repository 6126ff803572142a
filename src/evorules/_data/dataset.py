"""A whole file in memory, without the columns that would mislead a learner."""

import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Ints
from evorules._common.files import PathLike
from evorules._common.phrases import counted, listed, shown
from evorules._data import roles as role
from evorules._data.batch import Batch, Header, Sparse
from evorules._data.cells import cell_text
from evorules._data.columns import are_names, id_columns
from evorules._data.formats import read_batches
from evorules._data.formats.source import Note, Source
from evorules._data.formats.text import read_text
from evorules._data.labels import ClassBook
from evorules._data.limits import NOT_A_CLASS, check_cells
from evorules._data.names import places_of
from evorules._data.options import ReadOptions
from evorules._data.roles import Roles
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._data.tabulate import names_in, tabulate

_LOG = logging.getLogger("evorules")
_FEW_CLASSES = 20
_CELLS_WORTH_COUNTING = 4_000_000
# A few keys that only one record has are kept, and a sparse file's unused indices up to this share.
_FEW_LONE_KEYS, _MOSTLY_UNUSED = 100, 0.99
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


def read_table(
    path: PathLike,
    *,
    target: str | Literal[False] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    na_values: Sequence[str] | None = None,
    header: bool | None = None,
    transpose: bool = False,
    labels: PathLike | None = None,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[Table, NDArray[Any] | None]:
    """Read a file as the commands do, and return `X, y` for `fit` and `predict`.

    `X` has `columns` and `shape`, and `X[rows]` takes rows. `y` is an array of labels; rows
    without one are left out. With `target=False` the file has no labels and `y` is None.
    `docs/formats.md` describes the options.
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if name != "path"}
    options = ReadOptions(**given | {"target": None} if target is False else given)
    if target is False:
        return read_features(path, options, note=_LOG.warning, summary=_LOG.info), None
    dataset = read_dataset(path, options, note=_LOG.warning, summary=_LOG.info)
    return dataset.table, np.array(dataset.labels.classes)[dataset.labels.codes]


def read_features(
    path: PathLike, options: ReadOptions, *, note: Note, summary: Note | None = None
) -> Table:
    """Read a whole table that has no labels."""
    source = Source(path, options, cache(note))
    batches, header = _read_all(source)
    if len(header.names) == 1:  # whose blank lines are rows
        batches = [replace(batch, skipped=()) for batch in batches]
    table = _features(source, header, Roles("", None, role.asked_kinds(source, header)), batches)
    _summarise(summary or note, source, len(table), table)
    return table


def read_dataset(
    path: PathLike,
    options: ReadOptions,
    *,
    group: str | None = None,
    wanted: Collection[str] = (),
    note: Note,
    summary: Note | None = None,
) -> Dataset:
    """Read a whole labelled table. The lines on what was read go to `summary`, if it is given.

    The `wanted` columns are used even if the format has them only as descriptions of the samples.
    """
    source = Source(path, options, cache(note), side=group)
    batches, header = _read_all(source)
    if len(batches) == len(batches[0]) == 1 and source.suffix == ".json":
        raise source.error(
            "it is a single JSON object, and JSON Lines has one object for each row, "
            "as pandas writes with to_json(orient='records', lines=True)"
        )
    roles = role.find_roles(source, header, role.find_roles(source, batches[0].header).target)
    classes, all_codes = _read_labels(source, batches, roles)
    is_row = np.concatenate([batch.counts for batch in batches])
    codes = np.concatenate(all_codes)[is_row]
    if not len(rows := np.flatnonzero(codes != NO_LABEL)):
        raise source.error(f"no row has a label in column {shown(roles.target)}")
    labels = _ascending(codes[rows], classes)
    if len(classes) > max(_FEW_CLASSES, len(rows) / 2):
        where = f"the target {shown(roles.target)} has {len(classes)} classes in {len(rows)} rows"
        raise source.error(f"{where}; {NOT_A_CLASS} --target names another column.")
    n_empty = sum(len(batch.skipped) + batch.n_blank for batch in batches)
    unlabelled = (np.flatnonzero(found == NO_LABEL).tolist() for found in all_codes)
    batches = [replace(b, skipped=rows) for b, rows in zip(batches, unlabelled, strict=True)]
    _refuse_totals(batches, labels)
    kinds = {n: k for n, k in header.kinds.items() if n not in wanted or header.unit != "sample"}
    table = _features(source, replace(header, kinds=kinds), roles, batches)
    groups = None if roles.side is None else _group_numbers(batches, roles.side)

    summary = summary or note
    _summarise(summary, source, len(codes), table)
    counts = [f"{shown(c)} ({n:,})" for c, n in zip(labels.classes, labels.counts(), strict=True)]
    more = f" and {len(counts) - 10} more" if len(counts) > 10 else ""
    target = role.describe_target(source, header, roles.target)
    summary(f"{target}, with classes {', '.join(counts[:10])}{more}.")
    if n_empty:
        summary(f"Skipped {counted(n_empty, 'empty row')}.")
    if len(rows) < len(codes):
        note(f"Not learned from: {counted(len(codes) - len(rows), 'row')} without a label.")
    return Dataset(replace(table, target=roles.target), labels, roles.target, rows, groups)


def _read_all(source: Source) -> tuple[list[Batch], Header]:
    """The batches, and a header with all their columns."""
    batches, n_rows, width, n_lines, n_stored = [], 0, 0, None, 0
    for batch in filter(None, read_batches(source)):
        batch.refuse_first(batch.faults)
        n_rows, width = n_rows + len(batch), max(width, len(batch.header.names))
        is_text_file = batch.header.unit == "line" and not source.is_pipe
        if isinstance(batch.grid, Sparse):
            n_stored += batch.grid.matrix.nnz + len(batch)
        else:
            if n_lines is None and is_text_file and n_rows * width > _CELLS_WORTH_COUNTING:
                n_lines = _count_lines(source, width)
            n_stored = max(batch.header.n_rows or n_rows, n_lines or 0) * width
        check_cells(n_stored, source.name)
        if batch.header.names:
            batches.append(batch if batch.is_open else replace(batch, records=()))
    if not any(batch.counts.any() for batch in batches):
        raise source.error("it has no rows of data")
    header = batches[0].header
    if header.absent is None:
        role.note_repeated_names(source, header)
        return batches, header
    names = names_in(batch.header for batch in batches)
    return batches, replace(
        header, names=_indexed(names) if header.absent == 0 else names, absent=None
    )


def _count_lines(source: Source, width: int) -> int:
    """A small file can unpack to a huge table, which must be refused before it fills the memory."""
    count = 0
    for text in read_text(replace(source, note=lambda _: None)):
        count += text.count("\n") - text.count("\n\n")
        check_cells(count * width, source.name)
    return count


def _indexed(names: tuple[str, ...]) -> tuple[str, ...]:
    """LIBSVM's label, then every index up to the highest, unless nearly all are unused."""
    used = sorted(int(name[1:]) for name in names[1:])
    if used and len(used) + _FEW_LONE_KEYS > (1 - _MOSTLY_UNUSED) * used[-1]:
        used = list(range(min(used[0], 1), used[-1] + 1))
    return (names[0], *(f"x{index}" for index in used))


def _read_labels(
    source: Source, batches: list[Batch], roles: Roles
) -> tuple[list[Label], list[Ints]]:
    book, all_codes = ClassBook(source.note), []
    book.exact = roles.kinds.get(roles.target) == "category"
    for batch in batches:
        place = places_of([roles.target], batch.header.positions)[0]
        codes, refused = book.encode(batch, place, batch.counts)
        batch.refuse_first(refused)
        all_codes.append(codes)
    book.check_na(batches[0].header, roles.target)
    return book.classes, all_codes


def _features(source: Source, header: Header, roles: Roles, batches: list[Batch]) -> Table:
    """The columns that are of use. One for which the user has named a kind always is."""
    names = roles.features(header)

    def leave_out(reason: str | None, unused: Sequence[str]) -> list[str]:
        unused = [name for name in unused if name not in roles.kinds]
        if unused and reason:
            source.note(f"Not used, as {reason}: {listed(unused)}.")
        dropped = set(unused)
        return [name for name in names if name not in dropped]

    names = leave_out(header.unused_as, [n for n in names if header.kinds.get(n) == "unused"])
    of_rows = None if header.unit == "sample" else "names or numbers of rows"
    names = leave_out(of_rows, [name for name in header.index if name in names])
    names = leave_out("only one record has them", _lone_keys(batches, names))
    table = tabulate(batches, names, roles.kinds, source.note)
    if with_na := [name for name in names if name in table.na_gaps]:
        source.note(f"NA is a gap in {listed(with_na)}; --na-values '' makes it a category.")
    names = leave_out("dates", list(table.times))
    if dates := [name for name in names if table.times.get(name) == "date"]:
        source.note(f"Dates are read as days since 1970: {listed(dates)}.")

    # Without labels the table is for a model, which may use a column of few, distinct values.
    is_listed = {n for n, kind in header.kinds.items() if kind == "category"} - {*header.free_text}
    texts = [(table.names[at], at) for at in np.flatnonzero(table.is_categorical) if roles.target]
    distinct = [
        name for name, at in texts if name not in is_listed and are_names(table.values[:, at])
    ]
    names = leave_out("names, all different", distinct)
    ids = id_columns(table, by_values=bool(roles.target) and len(names) > 1)
    names = leave_out("ids of the rows (--numeric keeps one)", ids)
    if not names:
        raise source.error(
            "it has no column to learn from; if its cells run together, try --separator"
        )
    if len(names) == len(table.names):
        return table
    kept = set(names)
    table = table.select([at for at, name in enumerate(table.names) if name in kept])
    return replace(table, times={name: time for name, time in table.times.items() if name in kept})


def _lone_keys(batches: list[Batch], names: list[str]) -> list[str]:
    """With a new key in each record, the table would grow as the square of the file."""
    if not math.isnan(batches[0].header.absent or 0) or len(names) <= _FEW_LONE_KEYS:
        return []
    counts = Counter[str]()
    for batch in batches:
        numbers, is_text = batch.numbers(np.arange(len(batch.header.names)))
        filled = (is_text | ~np.isnan(numbers)).sum(axis=0).tolist()
        counts.update(dict(zip(batch.header.names, filled, strict=True)))
    lone = [name for name in names if counts[name] <= 1]
    return lone if len(lone) > _FEW_LONE_KEYS else []


def _refuse_totals(batches: list[Batch], labels: Labels) -> None:
    last = next(batch for batch in reversed(batches) if batch.counts.any())
    row, is_own_class = np.flatnonzero(last.counts)[-1], labels.counts()[labels.codes[-1]] == 1
    if is_own_class and cell_text(last.cells(0)[row]).casefold() in _TOTALS:
        raise last.error(row, "it is a row of totals; remove it")


def _group_numbers(batches: list[Batch], side: str) -> Ints:
    numbers, groups = dict[str, int](), []
    for batch in batches:
        names = role.row_names(batch, side)
        for row in np.flatnonzero(batch.counts).tolist():
            if not (name := names[row]):
                raise batch.error(row, f"column {shown(side)} names no group")
            groups.append(numbers.setdefault(name, len(numbers)))
    return np.array(groups, np.int64)


def _summarise(summary: Note, source: Source, n_rows: int, table: Table) -> None:
    summary(f"Read {counted(n_rows, 'row')} and {role.describe_columns(table)} from {source.name}.")


def _ascending(codes: Ints, texts: list[Label]) -> Labels:
    """Sorted classes: whole numbers if every label is written as one, and otherwise text."""
    is_whole = all(_WHOLE.fullmatch(str(text)) for text in texts)
    classes = [int(text) for text in texts] if is_whole else texts
    order = sorted(range(len(classes)), key=classes.__getitem__)
    return Labels(np.argsort(order)[codes], tuple(classes[code] for code in order))
