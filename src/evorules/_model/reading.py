"""A file in blocks, as a model needs it."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, TypeVar

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import counted, shown
from evorules._data import roles
from evorules._data.batch import Batch, Header
from evorules._data.cells import cell_text
from evorules._data.formats import libsvm, read_batches
from evorules._data.formats.source import Note, Source
from evorules._data.labels import ClassBook
from evorules._data.options import ReadOptions
from evorules._data.table import Labels, Table
from evorules._model import cohort, recentring
from evorules._model.inputs import Matcher, stacked
from evorules._model.spec import ModelSpec

M = TypeVar("M", bound=ModelSpec)

_BYTES_HELD_IN_MEMORY = 32 << 20


class Rows(NamedTuple):
    """The classes of the `labels` are the model's, then any others that the file has had so far."""

    table: Table
    labels: Labels
    ids: list[str]


def read_for_model(
    model: ModelSpec,
    path: PathLike,
    options: ReadOptions,
    *,
    labelled: bool,
    id_column: str | None = None,
    note: Note,
) -> Iterator[Rows]:
    """Every row in order, with the model's columns and, if it is `labelled`, the row's class."""
    source, matcher = Source(path, options, cache(note), side=id_column), Matcher(model)
    book, target = ClassBook(note, model.classes, trusted=True), model.target
    header, names, n_rows, n_empty = None, dict[str, None](), 0, 0
    for batch in _aligned_batches(source, matcher, target):
        if batch.header is not header:
            header, kinds = batch.header, roles.asked_kinds(source, batch.header)
            names |= dict.fromkeys(header.names)
            target = _find_labels(source, header, matcher, target, labelled)
            place = header.positions.get(target or "", -1)
            book.exact = kinds.get(target or "") == "category"
        batch.refuse_first(batch.faults)
        if place < 0 and batch.skipped:
            # With no labels to tell, bare separators are a row whose values are all missing.
            headers = [row for row in batch.skipped if any(map(cell_text, batch.row(row)))]
            batch = replace(batch, skipped=headers)
        table = matcher.read(batch, [name for name in kinds if kinds[name] == "number"])
        codes, refused = book.encode(batch, place if labelled else -1, batch.counts)
        batch.refuse_first(refused)
        n_rows, n_empty = n_rows + len(table), n_empty + len(batch.skipped) + batch.n_blank
        ids = []
        if id_column is not None:
            cells = batch.cells(header.positions.get(roles.require(header, id_column, "--id"), -1))
            ids = cells.each(cell_text, object)[batch.counts].tolist()
        if len(table):
            yield Rows(table, Labels(codes[batch.counts], tuple(book.classes)), ids)

    if header is None or not n_rows:
        raise source.error("it has no rows of data")
    whole = replace(header, names=tuple(names), absent=None)
    if id_column is not None:
        roles.require(whole, id_column, "--id")
    for warning in matcher.finish(header):
        note(warning)
    summary = (
        f"Read {counted(n_rows, 'row')} and {roles.describe_columns(table)} from {source.name}."
    )
    if labelled:
        summary += f" Target: {shown(roles.require(whole, target or '', '--target'))}."
    note(summary + (f" Skipped {counted(n_empty, 'empty row')}." if n_empty else ""))


def read_labelled(
    model: ModelSpec, path: PathLike, options: ReadOptions, note: Note
) -> tuple[Table, Labels]:
    """The model's columns and the labels of a whole file."""
    tables, labels, _ = zip(
        *read_for_model(model, path, options, labelled=True, note=note), strict=True
    )
    return stacked(tables), Labels(
        np.concatenate([its.codes for its in labels]), labels[-1].classes
    )


@contextmanager
def as_cohort(
    model: M, blocks: Iterable[Rows], *, recentre: bool, as_is: bool, note: Note
) -> Iterator[tuple[M, Iterator[Rows]]]:
    """The model to apply and the blocks again, once all of them have been judged together.

    They wait in a nameless temporary file, since a pipe cannot be read twice.
    """
    if recentre and as_is:
        raise InputError("give either --recentre or --as-is, not both")
    random, n_blocks = np.random.default_rng(0), 0
    sample, keys = np.empty((0, len(model.columns))), np.empty(0)
    with SpooledTemporaryFile(_BYTES_HELD_IN_MEMORY) as held:
        for block in blocks:
            pickle.dump(block, held)
            keys = np.append(keys, random.random(len(block.table)))
            kept = cohort.lowest(keys)
            sample, keys = np.vstack([sample, block.table.values])[kept], keys[kept]
            n_blocks += 1
        held.seek(0)
        model = _recentred(model, sample, note) if recentre else _judged(model, sample, as_is, note)
        yield model, (pickle.load(held) for _ in range(n_blocks))


def _judged(model: M, sample: Floats, as_is: bool, note: Note) -> M:
    verdict = cohort.judge(model, sample)
    if verdict.problem and not as_is:
        raise InputError(
            f"these rows are {cohort.UNLIKE}. {verdict.problem} --recentre scales the model on "
            "them, and --as-is applies it unchanged."
        )
    for line in filter(None, [verdict.problem, *verdict.notes]):
        note(line)
    return model


def _recentred(model: M, sample: Floats, note: Note) -> M:
    changed, account = recentring.recentred(model, sample)
    note(account)
    if changed != model and cohort.judge(model, sample) == cohort.Verdict():
        note("That corrects a slight shift: these rows also pass the check without --recentre.")
    return changed


def _aligned_batches(source: Source, matcher: Matcher, target: str | None) -> Iterator[Batch]:
    """A LIBSVM file without an index 0 has an array's first column at 1, as scikit-learn has it."""
    batches = filter(None, read_batches(source))
    if (first := next(batches, None)) is None:
        return iter(())
    if first.header.absent != 0 or not matcher.was_unnamed or target == libsvm.TARGET:
        return chain([first], batches)
    held = [first, *batches] if source.is_pipe else None
    again = held or filter(None, read_batches(source))
    matcher.counts_from_one = not any("x0" in batch.header.positions for batch in again)
    return iter(held or chain([first], batches))


def _find_labels(
    source: Source, header: Header, matcher: Matcher, target: str | None, needed: bool
) -> str | None:
    """The user's target, or else the model's, or else the file's own default."""
    if source.options.labels is None:
        if needed and source.options.target is not None:
            return roles.require(header, source.options.target, "--target")
        found = None if target is None else roles.find_name(header, target)
        if found or (target and header.absent is not None and header.target is None):
            return found or target
    default = roles.default_target(header, [source.side])
    if needed and (default is None or header.positions[default] in matcher.places(header)):
        raise source.error(
            f"there is no column {shown(target or 'of labels')}; name it with --target"
        )
    return default if needed else None
