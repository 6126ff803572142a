"""Where the table starts in a sheet of cells, judged by its first rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from evorules._common.phrases import counted
from evorules._data.batch import Header
from evorules._data.cells import EITHER_MARK, MISSING, is_number, spelled_with, undecorated
from evorules._data.formats.source import Source

Row = Sequence[str]


def find_layout(source: Source, sample: Sequence[Row], separator: str | None) -> tuple[Header, int]:
    """The header, and which row is the first of the data. A spreadsheet has no `separator`."""
    rows = [list(map(str.strip, row)) for row in sample]
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise source.error("it is empty")
    above = _count_titles([rows[position] for position in filled], source.options.header)
    if above:
        source.note(f"Skipped {counted(above, 'line')} above the table.")
    top = filled[above]
    first, *body = (rows[position] for position in filled[above:])

    if _lacks_known_header(source, first):
        written, start = list(source.known_header), top
    elif source.options.header is False:
        written, start = [""] * _width([], [first, *body]), top
    else:
        if source.options.header is None and _looks_like_data(first, body):
            raise source.error(
                "the first row looks like data, not names; "
                "use --no-header, or --header if it is names"
            )
        written, start = _column_names(first, body), top + 1

    header = source.header(
        written,
        is_unnamed=not any(written),
        decimal=source.options.decimal or _find_decimal(source, rows[start:], separator),
        unit="line" if separator else "row",
    )
    return replace(header, index=header.names[: start > top and not written[0]]), start


def most_common(counts: Iterable[int]) -> tuple[int, int]:
    """The most frequent count, the larger in a tie, and its frequency."""
    return max(Counter(counts).items(), key=lambda item: item[::-1])


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _has_numbers(row: Row) -> bool:
    return any(map(is_number, row))


def _count_titles(rows: Sequence[Row], has_header: bool | None) -> int:
    width, _ = most_common(map(len, rows))
    fullest = max(_n_filled(row) for row in rows if len(row) == width)

    def is_title(row: Row, below: Row) -> bool:
        if row[0].startswith("# "):
            return len(row) != width or has_header is False or not _has_numbers(below)
        if _n_filled(row) == 1 and (fullest > 2 or len(row) < width):
            return not _has_numbers(row)
        is_sparse = _n_filled(row) < _n_filled(below) and (len(row) < width or "" in row[1:])
        is_far_short = 2 * len(row) <= width
        return has_header is not False and (is_far_short or (is_sparse and not _has_numbers(below)))

    for position, (row, below) in enumerate(pairwise(rows)):
        if not is_title(row, below):
            return position
    return len(rows) - 1


def _lacks_known_header(source: Source, first: Row) -> bool:
    known = source.known_header
    return len(known) == len(first) and set(known).isdisjoint(first) and _has_numbers(first)


def _looks_like_data(first: Row, body: Sequence[Row]) -> bool:
    below = [row for row in body if len(row) >= len(first) and row != first]
    cells = [(place, cell) for place, cell in enumerate(first) if cell not in MISSING]
    numbers = [cell for _, cell in cells if is_number(cell)]
    if len(numbers) > 1 and _count_up(numbers):
        return False
    like_data = len(numbers)
    for place, cell in cells:
        if not is_number(cell):
            column = [row[place] for row in below]
            if cell in column:
                like_data += 1
            elif 2 * sum(map(is_number, column)) > len(column):
                return False
    return like_data > 0 and 2 * like_data >= len(cells)


def _count_up(numbers: Row) -> bool:
    """Whether these are names such as 0, 1, 2 or 2023, 2024."""
    if not all(number.isdecimal() and len(number) < 9 for number in numbers):
        return False
    return all(int(before) + 1 == int(after) for before, after in pairwise(numbers))


def _column_names(first: Row, body: Sequence[Row]) -> list[str]:
    names = [first[0].removeprefix("# "), *first[1:]]
    # R writes row names without a heading above them.
    is_one_short = all(len(row) == len(names) + 1 for row in body)
    if is_one_short and any(row[-1] for row in body) and len({row[0] for row in body}) > 1:
        return ["", *names]
    return names[: _width(names, body)]


def _width(names: Row, body: Sequence[Row]) -> int:
    """The number of columns, less those at the end that have neither a name nor a value."""
    width = len(names) or most_common(map(len, body))[0]
    rows = [row for row in (names, *body) if len(row) == width]
    while width > 1 and (names or len(rows) > 1) and not any(row[width - 1] for row in rows):
        width -= 1
    return width


def _find_decimal(source: Source, rows: Sequence[Row], separator: str | None) -> str | None:
    """The decimal mark, if the numbers that can be read in only one way agree on it."""
    with_comma = {undecorated(cell) for row in rows for cell in row if "," in cell}
    with_point = (undecorated(cell) for row in rows for cell in row if "." in cell)

    def shows(mark: str, other: str, cells: Iterable[str]) -> bool:
        return any(
            spelled_with(mark, cell) is not None and spelled_with(other, cell) is None
            for cell in cells
        )

    unknown = EITHER_MARK if separator in (";", None) else None
    if shows(".", ",", with_point):
        return unknown if separator != "," and shows(",", ".", with_comma) else "."
    by_custom = separator == ";" and any(is_number(cell, ",") for cell in with_comma)
    if by_custom or shows(",", ".", with_comma):
        source.note("Numbers are read with decimal commas.")
        return ","
    return unknown
