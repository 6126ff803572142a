"""The sizes past which data is refused. `docs/formats.md` states them."""

from evorules._common.errors import InputError
from evorules._data.table import MAX_CLASSES

MAX_COLUMNS = 1_000_000
# A stream learner keeps about 10,000 rows, which at this width take 1.6 GB.
MAX_STREAM_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_LINE = 64 * 2**20
MAX_LINES_IN_CELL = 1_000
MAX_LATER_KEYS = 10_000

NOT_A_CLASS = "is it an ID or a continuous quantity rather than a class?"


def check_columns(count: int, where: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{where} has {count:,} columns; the limit is {MAX_COLUMNS:,}")


def check_cells(count: int, where: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{where} has more than {MAX_CELLS:,} cells, the limit for a table held in memory"
        )


def check_classes(count: int, where: str) -> None:
    if count > MAX_CLASSES:
        raise InputError(too_many_classes(where))


def too_many_classes(where: str) -> str:
    return f"{where} has more than {MAX_CLASSES} classes, which is the limit; {NOT_A_CLASS}"
