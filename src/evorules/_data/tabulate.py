"""A whole table in memory, with each column's kind decided by all of its cells."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.phrases import counted, listed, shown
from evorules._data import columns as policy
from evorules._data.batch import Batch, Header, Kind, Sparse
from evorules._data.cells import CURRENCY, Cell, as_days, category_identity, category_text
from evorules._data.frames import as_batches
from evorules._data.limits import check_cells
from evorules._data.names import new_names, places_of
from evorules._data.sparse import DENSE_COLUMNS, as_values, is_large
from evorules._data.table import Table, Time

# Words in up to this share of a column's cells are slips, unless they are steps of a short scale.
_STRAY_SHARE, _LONGEST_SCALE, _FEWEST_OF_A_STEP = 0.1, 10, 5
_STRAY_ADVICE = "correct it, read words as missing with --numeric {}, or use --categorical {}"


def as_table(X: Any, *, categorical: Collection[str] = (), numeric: Collection[str] = ()) -> Table:
    """Any table-like `X` with all its columns, of which those named get these kinds."""
    if isinstance(X, Table) and not categorical and not numeric:
        return X
    asked: dict[str, Kind] = dict.fromkeys(numeric, "number")
    asked |= dict.fromkeys(categorical, "category")
    batches = as_batches(X)
    table = tabulate(batches, names_in(batch.header for batch in batches), asked, warnings.warn)
    for name in policy.id_columns(table):
        policy.warn_of_id(name)
    return table


def names_in(headers: Iterable[Header]) -> tuple[str, ...]:
    """The columns of all the batches, each spelled as it first was."""
    names: dict[str, None] = {}
    for header in dict.fromkeys(headers):
        if not names or header.absent == 0:
            names |= dict.fromkeys(header.names)
        elif not names.keys() >= header.positions.keys():
            names |= dict.fromkeys(new_names([*names], header.positions))
    return tuple(names)


def tabulate(
    batches: Sequence[Batch],
    names: Sequence[str],
    asked: Mapping[str, Kind],
    note: Callable[[str], None],
) -> Table:
    """The named columns of the rows that count. A kind is `asked` for, declared or found."""
    n_rows = sum(int(batch.counts.sum()) for batch in batches)
    if is_large(n_rows, len(names)) and all(map(is_sparse, batches)):
        return _sparse_table(batches, names, asked, note)
    return _dense_table(batches, names, asked, note)


def is_sparse(batch: Batch) -> bool:
    """Whether its zeros can be left out, which they cannot if the user calls them gaps."""
    return isinstance(batch.grid, Sparse) and 0 not in batch.header.gap_numbers


def _sparse_table(
    batches: Sequence[Batch],
    names: Sequence[str],
    asked: Mapping[str, Kind],
    note: Callable[[str], None],
) -> Table:
    """The few columns that are not plain numbers in the matrix make a dense table first."""
    from scipy import sparse

    check_cells(sum(map(len, batches)) * DENSE_COLUMNS, batches[0].header.file or "X")
    apart = {batch.header.names[column] for batch in batches for column in batch.apart}
    is_apart = np.array([name in apart or asked.get(name) == "category" for name in names], bool)
    few = _dense_table(batches, list(compress(names, is_apart)), asked, note)

    def spread(columns: Ints, width: int) -> Any:
        """The matrix that moves these of `width` columns to their places, unless they are -1."""
        places = np.flatnonzero(columns >= 0).astype(np.int32)
        cells = np.ones(len(places)), (columns[places].astype(np.int32), places)
        return sparse.csr_array(cells, (width, len(names)))

    def numbers(batch: Any) -> Any:
        stored = batch.grid.matrix if batch.counts.all() else batch.grid.matrix[batch.counts]
        columns = np.where(is_apart, -1, places_of(names, batch.header.positions))
        part = sparse.csr_array(stored) @ spread(columns, stored.shape[1])
        part.data[np.isin(part.data, batch.header.gap_numbers)] = np.nan
        return part

    matrix = sparse.vstack(list(map(numbers, batches)), "csr", np.float64)
    if few.names:
        columns = np.where(is_apart, is_apart.cumsum() - 1, -1)
        matrix += sparse.csr_array(few.values) @ spread(columns, len(few.names))
    matrix.sort_indices()
    is_categorical = np.zeros(len(names), bool)
    is_categorical[is_apart] = few.is_categorical
    return replace(few, names=tuple(names), values=as_values(matrix), is_categorical=is_categorical)


def _dense_table(
    batches: Sequence[Batch],
    names: Sequence[str],
    asked: Mapping[str, Kind],
    note: Callable[[str], None],
) -> Table:
    header, counts = batches[0].header, np.concatenate([batch.counts for batch in batches])
    check_cells(int(counts.sum()) * len(names), header.file or "X")
    headers = {batch.header: None for batch in batches}
    found = {
        each: np.arange(len(names)) if each.names == names else places_of(names, each.positions)
        for each in headers
    }
    places, kinds = [found[batch.header] for batch in batches], {**header.kinds, **asked}
    categorical = {name for name, kind in kinds.items() if kind == "category"}
    has_text = np.fromiter(map(categorical.__contains__, names), bool, len(names))
    values = _plain_numbers(batches, places, has_text, int(counts.sum()))
    texts = {
        at: _Column(names[at], batches, [where[at] for where in places])
        for at in np.flatnonzero(has_text).tolist()
    }
    are_quoted = any(header.quotes_codes for header in headers) or (
        header.quotes_codes is None
        and not any(column.is_quantity(True) for column in texts.values())
    )
    is_categorical, categories = np.zeros(len(names), bool), dict[float, str]()
    declared = ((name, header.kinds.get(name)) for name in names if header.kinds)
    times: dict[str, Time] = {
        n: kind for n, kind in declared if kind == "date" or kind == "duration"
    }
    for at, column in texts.items():
        kind, is_asked = kinds.get(column.name, "unused"), column.name in asked
        kind = column.judge(are_quoted) if kind == "unused" else kind
        if kind == "category":
            is_categorical[at], values[:, at] = True, column.categories(categories, is_asked)
            times.pop(column.name, None)
            continue
        if time := column.time():
            times[column.name] = time
        if is_asked or kind != "date" or header.file is None:  # a file's dates are left out
            values[:, at] = column.numbers(time == "date", note if is_asked else None)
    weights = None
    if any(batch.weights is not None for batch in batches):
        parts = [np.ones(len(b)) if b.weights is None else b.weights for b in batches]
        weights = np.concatenate(parts)[counts]
    na_gaps = frozenset(column.name for column in texts.values() if column.has_na_gaps)
    return Table(tuple(names), values, is_categorical, categories, times, weights, na_gaps)


def _plain_numbers(batches: Sequence[Batch], places: list[Ints], has_text: Bools, n: int) -> Floats:
    """The columns that hold nothing but numbers. The others are marked in `has_text`."""
    values, start = np.empty((n, len(has_text))), 0
    for batch, where in zip(batches, places, strict=True):
        wanted = np.flatnonzero(~has_text)
        numbers, is_text = batch.numbers(where[wanted])
        if not batch.counts.all():
            numbers, is_text = numbers[batch.counts], is_text[batch.counts]
        has_text[wanted] = is_text.any(axis=0)
        if numbers.shape == values.shape and not has_text.any():
            return numbers  # a large array is not copied
        rows, start = slice(start, start + len(numbers)), start + len(numbers)
        values[rows, wanted if len(wanted) < len(has_text) else slice(None)] = numbers
    return values


class _Column:
    """A column that holds text, through all the batches."""

    def __init__(self, name: str, batches: Sequence[Batch], places: Sequence[int]) -> None:
        self.name, self._header = name, batches[0].header
        self._parts = list(zip(batches, places, strict=True))
        self._counts, self.has_na_gaps = Counter[Cell](), False
        for batch, place in self._parts:
            self._counts.update(dict(batch.cells(place).counts(batch.counts)))
        kinds: tuple[Kind | None, ...] = ("number", "date", "duration", "category", None)
        self._by_kind = {kind: Counter[Cell]() for kind in kinds}
        for cell, count in self._counts.items():
            self._by_kind[policy.kind_of_cell(cell, self._header)][cell] = count

    def is_quantity(self, are_quoted: bool) -> bool:
        numbers, words = self._by_kind["number"], self._by_kind["category"]
        return policy.is_quantity(set(map(category_text, [*numbers, *words])), are_quoted)

    def time(self) -> Time | None:
        return (
            "date" if self._by_kind["date"] else "duration" if self._by_kind["duration"] else None
        )

    def judge(self, are_quoted: bool) -> Kind:
        """A column that is judged numeric may yet be refused for its strays."""
        numbers, words = self._by_kind["number"], self._by_kind["category"]
        n_filled = self._counts.total() - self._by_kind[None].total()
        if 2 * (numbers.total() + words.total()) < n_filled:
            is_read = self._header.file or all(as_days(cell) is not None for cell in self._counts)
            return "date" if is_read else "category"
        texts, n_words = list(map(category_text, numbers)), n_filled - numbers.total()
        are_quoted &= all(isinstance(cell, str) for cell in numbers)
        are_new = len(texts) > max(_LONGEST_SCALE, n_filled / 2)
        are_codes = are_quoted and (not are_new or policy.has_leading_zeros(texts))
        is_scale = (
            len(texts) <= _LONGEST_SCALE and min(words.values(), default=0) >= _FEWEST_OF_A_STEP
        )
        are_slips = n_words < numbers.total() and n_words <= max(1, _STRAY_SHARE * n_filled)
        if (are_codes or is_scale or not are_slips) and not self.is_quantity(are_quoted):
            return "category"
        if len(signs := sorted({sign[0] for sign in map(CURRENCY.search, texts) if sign})) > 1:
            raise self._header.error(f"column {shown(self.name)} mixes currencies: {listed(signs)}")
        return "number"

    def categories(self, found: dict[float, str], is_asked: bool) -> Floats:
        """Each category is spelled in its commonest way."""
        counts = Counter[str]()
        for cell, count in self._counts.items():
            counts[category_text(cell)] += count
        gaps = self._header.gaps(self.name, na_is_text=is_asked or "" in counts)
        self.has_na_gaps = counts.keys() & gaps == {"NA"} and self._header.na_values is None
        ranked = sorted(counts.keys() - gaps, key=lambda text: (-counts[text], text))
        commonest: dict[str, str] = {}
        spellings = {text: commonest.setdefault(category_identity(text), text) for text in ranked}
        codes = [
            policy.encode(b.cells(at), spellings.get, found)[b.counts] for b, at in self._parts
        ]
        return np.concatenate(codes)

    def numbers(self, are_dates: bool, forgive: Callable[[str], None] | None) -> Floats:
        """With `forgive`, words are missing values, and it is told how many there were."""
        header, name, found, n_words = self._header, self.name, [], 0
        for batch, place in self._parts:
            values, strays = policy.read_numbers(batch, np.array([place]), [0] * are_dates)
            found.append(values[batch.counts, 0])
            for row in np.flatnonzero(strays.get(0, False) & batch.counts).tolist():
                if not (policy.is_word(cell := batch.cells(place)[row]) and forgive):
                    cause = policy.describe_stray(header, name, cell, are_dates, _STRAY_ADVICE)
                    raise batch.error(row, cause)
                n_words += 1
        numbers = np.concatenate(found)
        if forgive and n_words:
            if np.isnan(numbers).all():
                raise header.error(f"no cell of column {shown(name)} is a number or a date")
            forgive(f"Read as missing: {counted(n_words, 'word')} in column {shown(name)}.")
        return numbers
