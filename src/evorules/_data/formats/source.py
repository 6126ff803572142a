"""What every format is given, and what it gives: a header, and batches of cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import listed
from evorules._data.cells import MISSING, Cell, Kind, cell_text, tidy
from evorules._data.grids import Grid, Texts, as_numbers, as_texts
from evorules._data.limits import check_columns
from evorules._data.options import ReadOptions

Note = Callable[[str], None]

_CELLS_IN_CACHE, _MOST_CELLS_IN_BATCH, _FEWEST_ROWS = 140_000, 1_000_000, 64


@dataclass(frozen=True)
class Source:
    """A file and how it is wanted.

    `side` names a column that is kept apart from the features. A `live` source may be a pipe that
    must not be waited on, and that may resume without sending its `known_header` again. With
    `hold_back`, a last record that may be half written is left out, and that is called instead.
    Once the text has been read, `open_lines` has the number of a last line without its line end.
    """

    path: PathLike
    options: ReadOptions
    note: Note
    side: str | None = None
    live: bool = False
    known_header: tuple[str, ...] = ()
    hold_back: Callable[[], None] | None = None
    open_lines: set[int] = field(default_factory=set)

    @cached_property
    def is_standard_input(self) -> bool:
        return str(self.path) == "-"

    @cached_property
    def is_pipe(self) -> bool:
        path = Path(self.path)
        return self.is_standard_input or path.is_fifo() or path.is_char_device()

    @property
    def name(self) -> str:
        return "standard input" if self.is_standard_input else str(self.path)

    @property
    def suffix(self) -> str:
        return Path(str(self.path).lower().removesuffix(".gz").removesuffix(".bz2")).suffix

    def error(self, cause: str, place: str | None = None) -> InputError:
        return InputError(f"{self.name}, {place}: {cause}" if place else f"{self.name}: {cause}")

    def open_record(self, batch: "Batch") -> str:
        """The batch's last record if the input ends in it without a line end, or else nothing."""
        if not self.open_lines or not batch.records or self.options.labels is not None:
            return ""
        record = batch.records[-1]
        return record if batch.lines[-1] + record.count("\n") in self.open_lines else ""

    def refuse_first(self, batch: "Batch", faults: Mapping[int, str]) -> None:
        """Stop at the first of these rows, if there is any."""
        if faults:
            raise self.error(faults[min(faults)], batch.place(min(faults)))

    def distinct_names(self, written: Iterable[str]) -> tuple[str, ...]:
        """Names for columns: a blank one is called after its place, and repeats are numbered."""
        names = [tidy(name) or f"x{position}" for position, name in enumerate(written)]
        check_columns(len(names), self.name)
        taken, repeats = set(names), dict[str, int]()
        renamed = []
        for position, name in enumerate(names):
            if name not in repeats:
                repeats[name] = 1
                continue
            while names[position] in taken:
                repeats[name] += 1
                names[position] = f"{name}_{repeats[name]}"
            taken.add(names[position])
            renamed.append(names[position])
        if renamed:
            self.note(f"Repeated names were numbered: {listed(renamed)}.")
        return tuple(names)


@dataclass(frozen=True, eq=False)
class Header:
    """A file's columns, with whatever the format says of them.

    Where `absent` is not None, later batches may add names at the end, and it is the value of a
    column that has not come yet. In a `verbatim` format text is exactly what it says: only None is
    missing. `index` is the unnamed first column that data frames write, and `unit` is what the
    format calls the place of a record. `n_rows` is there if the file states it.
    `unused_as` is what to call the columns whose kind is "unused".
    """

    names: tuple[str, ...]
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    target: str | None = None
    index: str | None = None
    absent: float | None = None
    verbatim: bool = False
    decimal: str | None = None
    unit: str = "line"
    n_rows: int | None = None
    unused_as: str = "dates or lists"

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def text_of(self, cell: Cell) -> str | None:
        """What a cell says, or None if it is missing."""
        if cell is None or cell != cell:
            return None
        if self.verbatim:
            return cell_text(cell)
        text = tidy(cell_text(cell))
        return None if text in MISSING else text


class Batch:
    """Consecutive records. `faults` has the cause for each malformed one, whose cells are None."""

    def __init__(
        self,
        header: Header,
        lines: Ints,
        grid: Grid | None,
        faults: Mapping[int, str] | None = None,
        records: Sequence[str] = (),
    ) -> None:
        self.header, self.lines, self.records = header, lines, records
        self.faults = dict(faults or {})
        self._grid = grid

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def grid(self) -> Grid:
        assert self._grid is not None
        return self._grid

    def after(self, count: int) -> "Batch":
        """The batch without its first `count` records."""
        grid = self.grid[count:]
        faults = {row - count: cause for row, cause in self.faults.items() if row >= count}
        return Batch(self.header, self.lines[count:], grid, faults, self.records[count:])

    def row(self, row: int) -> list[Cell]:
        return self.grid[row].tolist()

    def numbers(self, columns: Ints) -> tuple[Floats, Bools]:
        """The columns' numbers, and where a cell is neither a number nor missing."""
        return as_numbers(self.grid.take(columns, axis=1), self.header.decimal)

    def texts(self, columns: Ints) -> Texts:
        cells = self.grid.take(columns, axis=1)
        return as_texts(cells.ravel().tolist(), cells.shape)

    def first_column(self) -> list[str]:
        return list(map(cell_text, self.texts(np.array([0])).cells()[:, 0]))

    def place(self, row: int) -> str:
        return f"{self.header.unit} {self.lines[row]}"

    def text(self, row: int) -> str:
        """The record as it was written."""
        return self.records[row] if self.records else ",".join(map(cell_text, self.row(row)))


# None stands for a moment in which a live pipe had nothing.
Batches = Iterator[Batch | None]


class MalformedError(Exception):
    """One record cannot be read, for the reason given. The next may be fine."""


def rows_per_batch(n_columns: int) -> int:
    """Few enough to stay in cache, yet enough to repay the work done for each column."""
    width = max(1, n_columns)
    return max(1, _CELLS_IN_CACHE // width, min(_FEWEST_ROWS, _MOST_CELLS_IN_BATCH // width))


def row_spans(n_rows: int, n_columns: int) -> Iterator[slice]:
    step = rows_per_batch(n_columns)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def grid_of(rows: Sequence[Sequence[Cell]], width: int) -> Grid:
    return np.array(rows, dtype=object).reshape(len(rows), width)
