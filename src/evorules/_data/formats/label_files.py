"""Labels that come in a second file: CLS, a list, or a table with sample names."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.phrases import listed, shown
from evorules._data.cells import Cell, cell_text, loosely, tidy
from evorules._data.formats.source import Batch, Batches, Header, Source, grid_of
from evorules._data.formats.text import read_lines
from evorules._data.grids import Grid, Texts, as_texts
from evorules._data.options import ReadOptions


def with_labels(
    source: Source, data: Batches, read: Callable[[Source], Batches]
) -> Iterator[Batch]:
    """The batches with more columns: the labels, and the side column if that is beside them."""
    assert source.options.labels is not None
    batches = list(filter(None, data))
    if not batches:
        return
    samples = [tidy(name) for batch in batches for name in batch.first_column()]

    options = ReadOptions(header=False, encoding=source.options.encoding)
    file = Source(source.options.labels, options, source.note)
    table = _read_cls(file) if file.suffix == ".cls" else _read_table(file, read)
    heading, rows, key = _match(file, table, samples)
    names, columns = _choose_columns(source, file, heading, table.shape[1], key)
    if batches[0].header.absent is not None:
        raise source.error("--labels needs a table whose columns are fixed")
    all_names = source.distinct_names([*batches[0].header.names, *names])
    header = replace(batches[0].header, names=all_names, target=all_names[-1])

    done = 0
    for batch in batches:
        yield _Widened(header, batch, rows[done : done + len(batch), columns])
        done += len(batch)


class _Widened(Batch):
    """A batch with more columns on its right. Its own are still read in its own, quick way."""

    def __init__(self, header: Header, batch: Batch, more: Grid) -> None:
        super().__init__(header, batch.lines, None, batch.faults, batch.records)
        self._batch, self._more, self._width = batch, more, len(batch.header.names)

    @property
    def grid(self) -> Grid:
        return np.hstack([self._batch.grid, self._more])

    def row(self, row: int) -> list[Cell]:
        return [*self._batch.row(row), *self._more[row]]

    def numbers(self, columns: Ints) -> tuple[Floats, Bools]:
        is_own = columns < self._width
        return self._batch.numbers(columns) if is_own.all() else super().numbers(columns)

    def texts(self, columns: Ints) -> Texts:
        is_own, cells = columns < self._width, np.empty((len(self), len(columns)), object)
        cells[:, is_own] = self._batch.texts(columns[is_own]).cells()
        cells[:, ~is_own] = self._more[:, columns[~is_own] - self._width]
        return as_texts(cells.ravel().tolist(), cells.shape)


def _read_cls(file: Source) -> Grid:
    """Counts, then "#" and the classes' names, then each sample's class by number or by name."""
    texts = [text for lines in read_lines(file) for text in lines.without_blanks().texts]
    counts = texts[0].split() if texts else []
    if len(texts) < 3 or len(counts) != 3 or not texts[1].lstrip().startswith("#"):
        raise file.error("a CLS file has three counts, then # and the classes, then the labels")
    classes, labels = texts[1].lstrip()[1:].split(), " ".join(texts[2:]).split()
    if counts[0] != str(len(labels)):
        raise file.error(f"it promises {shown(counts[0])} labels, but has {len(labels):,}")
    meaning = {name: name for name in classes}
    if not meaning.keys() >= set(labels):
        meaning = {str(number): name for number, name in enumerate(classes)}
    if not meaning.keys() >= set(labels):
        if len(set(labels)) != len(classes):
            raise file.error(f"it names {len(classes)} classes, but uses {len(set(labels))}")
        meaning = dict(zip(dict.fromkeys(labels), classes, strict=True))
    return grid_of([[meaning[label]] for label in labels], 1)


def _read_table(file: Source, read: Callable[[Source], Batches]) -> Grid:
    rows: list[list[str]] = []
    for batch in filter(None, read(file)):
        if not rows and batch.header.names[0] != "x0":  # a format that always has names
            rows.append(list(batch.header.names))
        rows += [[tidy(cell_text(cell)) for cell in row] for row in batch.grid.tolist()]
        file.refuse_first(batch, batch.faults)
    rows = [row for row in rows if any(row)]
    if not rows or len({len(row) for row in rows}) > 1:
        raise file.error("it is not a table of labels")
    table = grid_of(rows, len(rows[0]))
    return table.T if len(table) == 1 else table


def _match(file: Source, table: Grid, samples: list[str]) -> tuple[list[str], Grid, int | None]:
    """The table's heading if it has one, its row for each sample, and its column of their names."""
    if table.shape[1] == 1:
        if len(table) == len(samples):
            return [], table, None
        if len(table) == len(samples) + 1 and table[0, 0] not in table[1:, 0]:
            return table[0].tolist(), table[1:], None
        raise file.error(f"it has {len(table):,} labels for {len(samples):,} samples")

    # Letter case and spacing count only if they tell some samples apart.
    spell = loosely if len(set(map(loosely, samples))) == len(set(samples)) else str
    known = set(map(spell, samples))
    columns = [list(map(spell, column)) for column in table.T.tolist()]
    key = max(range(len(columns)), key=lambda place: len(known.intersection(columns[place])))
    if known.isdisjoint(columns[key]):
        raise file.error(f"no column holds the names of the samples, such as {shown(samples[0])}")
    rows: dict[str, int] = {}
    for row, name in enumerate(columns[key]):
        if (table[rows.setdefault(name, row)] != table[row]).any() and name in known:
            raise file.error(f"sample {shown(table[row, key])} is listed twice, differently")
    padded = np.vstack([table, np.full(table.shape[1], None)])
    last = table[:, -2 if key == len(columns) - 1 else -1]
    heading = [] if columns[key][0] in known or last[0] in last[1:] else table[0].tolist()
    return heading, padded[[rows.get(spell(name), -1) for name in samples]], key


def _choose_columns(
    source: Source, file: Source, heading: list[str], width: int, key: int | None
) -> tuple[list[str], list[int]]:
    """The names and places of the side column, if it is here, and then of the labels."""
    places = {loosely(name): place for place, name in enumerate(heading)}
    target, side = source.options.target, places.get(loosely(source.side or "\0"))
    if target is not None and heading and loosely(target) not in places:
        raise file.error(f"there is no column {shown(target)}, only {listed(heading)}")
    free = [place for place in range(width) if place not in (key, side)]
    if not free:
        raise file.error("it has no column left for the labels")
    if not heading:
        return [target or "label"], free[-1:]
    columns = [*([] if side is None else [side]), places[loosely(target)] if target else free[-1]]
    return [heading[column] for column in columns], columns
