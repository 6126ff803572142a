"""A file in blocks, as a saved model needs it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evorules._common.files import PathLike
from evorules._common.phrases import counted, listed, shown
from evorules._data.formats import read_batches
from evorules._data.formats.source import Header, Note, Source
from evorules._data.options import ReadOptions
from evorules._data.reading.columns import Converter, describe_columns
from evorules._data.reading.labels import ClassBook
from evorules._data.reading.roles import Names
from evorules._data.table import Label, Labels, Table

_STRAY_ADVICE = "correct it, or read words as missing with --numeric {}"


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
    source = Source(path, options, note)
    book = ClassBook(classes or (), trusted=True)
    header, n_rows = None, 0
    for batch in filter(None, read_batches(source)):
        if batch.header is not header:
            header, names = batch.header, Names(source, batch.header)
            in_file = _match_columns(source, header, names, columns)
            kinds = names.kinds()
            labels_in = _find_labels(source, names, target, in_file, needed=classes is not None)
            is_strict = np.array([kinds.get(name) != "number" for name in in_file], bool)
            apart = [None if classes is None else labels_in]
            converter = Converter(header, in_file, apart, insisted=in_file)
        read = converter.convert(batch)
        # Where there are no labels to tell, bare separators are a row whose values are all missing.
        has_labels = labels_in is not None
        is_kept = ~read.empty_rows() if has_labels else np.ones(len(batch), bool)
        exact = kinds.get(labels_in or "") == "category"
        codes, refused = book.encode(source, batch, read.apart[0], is_kept, labels_in or "", exact)
        strays = read.stray_causes(_STRAY_ADVICE, read.strays & is_strict & is_kept[:, None])
        source.refuse_first(batch, strays | refused | batch.faults)

        table = replace(read.table, names=tuple(columns))
        if is_kept.any():
            n_rows += int(is_kept.sum())
            rows = slice(None) if is_kept.all() else is_kept
            yield table.take(rows), Labels(codes[rows], tuple(book.classes))

    if header is None or not n_rows:
        raise source.error("it has no rows of data")
    if header.absent != 0 and (never := [name for name in in_file if name not in header.positions]):
        note(f"No record has {listed(never)}, which the model uses.")
    labelled = "" if classes is None else f" Target: {shown(labels_in)}."
    note(
        f"Read {counted(n_rows, 'row')} and {describe_columns(table)} from {source.name}.{labelled}"
    )


def _match_columns(
    source: Source, header: Header, names: Names, columns: Mapping[str, bool]
) -> dict[str, bool]:
    """`columns` under the names that the file has for them."""
    matched: dict[str, bool] = {}
    lacking = []
    for wanted, is_categorical in columns.items():
        found = names.find(wanted)
        if found is None or (found != wanted and (found in columns or found in matched)):
            lacking.append(found := wanted)
        matched[found] = is_categorical
    if lacking and header.absent is None:
        problem = f"it lacks columns that the model uses: {listed(lacking, 10)}"
        if len(lacking) == 1:
            problem = names.not_found(lacking[0], "for the model")
        if source.options.header is False:
            problem += "; a model finds its columns by name, so give the file a header"
        elif len(lacking) == len(columns) and header.unit != "sample":
            problem += "; if features are in rows, use --transpose"
        raise source.error(problem)
    return matched


def _find_labels(
    source: Source, names: Names, target: str | None, used: Mapping[str, bool], needed: bool
) -> str | None:
    """The user's target, or else the model's, or else the file's own default."""
    if source.options.labels is None:
        if needed and source.options.target is not None:
            return names.require(source.options.target, "for --target")
        if target is not None and (found := names.find(target)) is not None:
            return found
    default = names.default_target([])
    if needed and (default is None or default in used):
        raise source.error(
            f"there is no column {shown(target or 'of labels')}; name it with --target"
        )
    return default if needed else None
