"""Labels that come in a second file: CLS, a list, or a table with sample names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.phrases import listed, shown
from evorules._data.batch import Batch, as_cells
from evorules._data.cells import category_key, category_text, cell_text
from evorules._data.formats.source import Batches, Source
from evorules._data.formats.text import read_text, split_lines
from evorules._data.names import name_key, places_of
from evorules._data.options import ReadOptions
from evorules._data.tabulate import names_in

# (rows, columns) of text.
_Sheet = NDArray[Any]
_Read = Callable[[Source], Batches]


def with_labels(source: Source, data: Batches, read: _Read) -> Iterator[Batch]:
    """The batches with more columns: the labels, and the side column if that is beside them."""
    assert source.options.labels is not None
    batches = list(filter(None, data))
    if not batches:
        return
    own = batches[0].header
    if own.absent is not None:
        raise source.error("--labels needs a table whose columns are fixed")
    is_sample = np.concatenate([batch.counts for batch in batches])
    firsts = np.concatenate([batch.cells(0).each(category_text, object) for batch in batches])
    samples = firsts[is_sample].tolist()

    options = ReadOptions(header=True, encoding=source.options.encoding)
    file = Source(source.options.labels, options, source.note)
    sheet = _read_cls(file) if file.suffix == ".cls" else _read_sheet(file, read)
    if sheet.shape[1] > 1 and _find_key(sheet, samples) is None:
        sheet = _as_list(file, read, sheet, samples)
    heading, rows, key = _match(file, sheet, samples)
    names, columns = _choose_columns(source, file, heading, sheet.shape[1], key)
    added = np.full((len(is_sample), len(columns)), None)
    added[is_sample] = rows[:, columns]
    joined = source.header([*(own.written or own.names), *names])
    header = replace(own, names=joined.names, written=joined.written, target=joined.names[-1])

    done = 0
    for batch in batches:
        part, done = added[done : done + len(batch)], done + len(batch)
        more = {len(own.names) + at: as_cells(cells) for at, cells in enumerate(part.T.tolist())}
        yield replace(batch, header=header, apart={**batch.apart, **more}, is_open=False)


def _read_cls(file: Source) -> _Sheet:
    """Counts, then "#" and the classes' names, then each sample's class by number or by name."""
    chunks = split_lines(file, read_text(file))
    texts = [text for lines in chunks for text in lines.without_blanks().texts]
    counts = texts[0].split() if texts else []
    if len(texts) < 3 or len(counts) != 3 or not texts[1].lstrip().startswith("#"):
        raise file.error("a CLS file has three counts, then # and the classes, then the labels")
    classes = _cls_words(texts[1].lstrip()[1:], counts[1])
    labels = _cls_words("\t".join(texts[2:]), counts[0])
    if counts[0] != str(len(labels)):
        raise file.error(f"it promises {shown(counts[0])} labels, but has {len(labels):,}")
    if set(classes) >= set(labels):
        return np.array(labels, object)[:, None]
    # GSEA gives the names to the labels in their order of arrival, and GenePattern by their number.
    arrivals = list(dict.fromkeys(labels))
    if len(arrivals) > len(classes) or (len(arrivals) < len(classes) and arrivals != ["0"]):
        raise file.error(f"it names {len(classes)} classes, but uses {len(arrivals)}")
    if all(map(str.isdecimal, arrivals)) and arrivals != sorted(arrivals, key=float):
        raise file.error(
            f"GSEA and GenePattern read it differently, since its labels start with {arrivals[0]}: "
            f"is that {shown(classes[0])}? Write the classes' names in place of the numbers"
        )
    return np.array([classes[arrivals.index(label)] for label in labels], object)[:, None]


def _cls_words(text: str, count: str) -> list[str]:
    """Names may hold spaces if tabs stand between them."""
    by_tabs = list(filter(None, map(str.strip, text.split("\t"))))
    return by_tabs if str(len(by_tabs)) == count else text.split()


def _read_sheet(file: Source, read: _Read) -> _Sheet:
    """The file's cells, with its header as the first row: that may turn out to be a sample's."""
    batches = [batch for batch in read(file) if batch is not None]
    names = names_in(batch.header for batch in batches)
    if not names:
        raise file.error("it is not a table of labels")
    rows = [list(batches[0].header.written or names)]
    for batch in batches:
        batch.refuse_first(batch.faults)
        places = places_of(names, batch.header.positions)
        cells = np.array([batch.cells(place).each(cell_text, object) for place in places]).T
        rows += cells[cells.astype(bool).any(axis=1) | (len(names) == 1)].tolist()
    sheet = np.array(rows, object)
    return sheet.T if len(sheet) == 1 else sheet


def _as_list(file: Source, read: _Read, sheet: _Sheet, samples: list[str]) -> _Sheet:
    """A sheet without the samples' names is a list beside row numbers, or of labels with spaces."""
    if sheet.shape[1] == 2 and not sheet[0, 0]:
        return sheet[:, 1:]
    lines = _read_sheet(replace(file, options=replace(file.options, separator="\t")), read)
    if lines.shape[1] == 1 and not set(",;|") & set("".join(lines[:, 0])):
        return lines
    raise file.error(f"no column holds the names of the samples, such as {shown(samples[0])}")


def _spelling(samples: list[str]) -> Callable[[str], str]:
    """Letter case and spacing count only if they tell some samples apart."""
    is_loose = len(set(map(category_key, samples))) == len(set(samples))
    return (lambda text: category_key(category_text(text))) if is_loose else category_text


def _find_key(sheet: _Sheet, samples: list[str]) -> int | None:
    """The column that has the most of the samples' names."""
    spell = _spelling(samples)
    known = set(map(spell, samples))
    found = [len(known.intersection(map(spell, column))) for column in sheet.T.tolist()]
    return found.index(max(found)) if any(found) else None


def _match(file: Source, sheet: _Sheet, samples: list[str]) -> tuple[list[str], _Sheet, int | None]:
    """The sheet's heading if it has one, its row for each sample, and its column of their names."""
    if sheet.shape[1] == 1:
        for labels in sheet[sheet[:, 0] != ""], sheet:
            extra = len(labels) - len(samples)
            if 0 <= extra <= 1 and labels[0, 0] not in labels[1:, 0][: len(samples) * extra]:
                return labels[:extra, 0].tolist(), labels[extra:], None
        raise file.error(f"it has {len(sheet):,} labels for {len(samples):,} samples")

    spell, key = _spelling(samples), _find_key(sheet, samples) or 0
    known, names = set(map(spell, samples)), list(map(spell, sheet[:, key]))
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if (sheet[rows.setdefault(name, row)] != sheet[row]).any() and name in known:
            raise file.error(f"sample {shown(sheet[row, key])} is listed twice, differently")
    padded = np.vstack([sheet, np.full(sheet.shape[1], None)])
    last = sheet[:, -2 if key == sheet.shape[1] - 1 else -1]
    heading = [] if names[0] in known or last[0] in last[1:] else sheet[0].tolist()
    return heading, padded[[rows.get(spell(name), -1) for name in samples]], key


def _choose_columns(
    source: Source, file: Source, heading: list[str], width: int, key: int | None
) -> tuple[list[str], list[int]]:
    """The names and places of the side column, if it is here, and then of the labels."""
    places = {name_key(name): place for place, name in enumerate(heading)}
    target, side = source.options.target, places.get(name_key(source.side or "\0"))
    if target is not None and heading and name_key(target) not in places:
        raise file.error(f"there is no column {shown(target)}, only {listed(heading)}")
    free = [place for place in range(width) if place not in (key, side)]
    if not free:
        raise file.error("it has no column left for the labels")
    if not heading:
        return [target or "label"], free[-1:]
    columns = [*([] if side is None else [side]), places[name_key(target)] if target else free[-1]]
    return [heading[column] for column in columns], columns
