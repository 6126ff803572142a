"""Knowing a file again for a checkpoint that has checksums of only its first rows.

Files may begin alike, so the rows that the checkpoint read last must also be among those it saved.
"""

import zlib
from collections import Counter, deque
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evorules._cli.streaming.options import Request
from evorules._common.arrays import Floats
from evorules._data.reading import Block, Position, read_stream
from evorules._data.table import NO_LABEL, Label
from evorules._learning.stream import StreamLearner
from evorules._stream.run import RunState
from evorules._stream.waiting import LABEL

_NO_ROWS_YET = (-1,)
_MOST_ROWS, _MOST_EVENTS = 4000, 20


def is_same_by_rows(
    request: Request,
    first_rows: tuple[int, ...],
    position: Position,
    records: int,
    learner: StreamLearner,
    run: RunState,
) -> bool:
    if first_rows == _NO_ROWS_YET:
        return not records
    options, id_column = request.reading.options(), request.late.id_column
    items = read_stream(
        request.data, options, id_column=id_column, may_grow=True, note=lambda _: None
    )
    first = next((item for item in items if isinstance(item, Block)), None)
    if first is None or _checksums(first, len(first_rows)) != first_rows:
        return False
    state, waiting = learner.state(), run.waiting
    window, labels = state.window["values"], state.window["labels"]
    saved = Counter(_keys(learner.names, window, labels, () if run.by_id else learner.classes))
    classes = () if run.by_id else run.classes
    saved.update(_keys(waiting.names, waiting.values, waiting.notes[:, LABEL], classes))
    most = min(_MOST_EVENTS, run.by_id.limit) if run.by_id else min(_MOST_ROWS, saved.total())
    newest = _newest_rows(request, position, records, most)
    return newest is not None and Counter(newest) <= saved


def _checksums(block: Block, n_rows: int) -> tuple[int, ...]:
    rows = block.table.values[:n_rows].tolist()
    records = zip(rows, block.ids or [None] * len(rows), strict=False)
    return tuple(zlib.crc32(repr(record).encode()) for record in records)


def _newest_rows(
    request: Request, position: Position, records: int, most: int
) -> Iterable[int] | None:
    """The last rows of the first `records` that a run would keep, or None if there are fewer."""
    options, id_column = request.reading.options(), request.late.id_column
    start, newest = replace(position, records=0), deque[int](maxlen=most)
    for item in read_stream(
        request.data, options, id_column=id_column, resume=start, note=lambda _: None
    ):
        if isinstance(item, Block):
            n_rows = max(0, len(item.table) - max(0, item.position.records - records))
            codes, ids = item.labels.codes[:n_rows].tolist(), item.ids
            kept = [
                row
                for row, code in enumerate(codes)
                if (code == NO_LABEL and ids[row] if ids else code != NO_LABEL)
            ][-most:]
            table, labels = item.table, item.labels
            classes = () if ids else labels.classes
            newest += _keys(table.names, table.values[kept], labels.codes[kept], classes)
        if item and item.position.records >= records:
            return newest
    return None


def _keys(
    names: Sequence[str], values: Floats, codes: Iterable[int], classes: Sequence[Label]
) -> list[int]:
    """A hash of each row, whatever the order of its columns, with its label if `classes` has it."""
    label_of = dict(enumerate(classes))
    keys = []
    for row, code in zip(values, codes, strict=True):
        cells = frozenset(c for c in zip(names, row.tolist(), strict=False) if c[1] == c[1])
        keys.append(hash((cells, label_of.get(code))))
    return keys
