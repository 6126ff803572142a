"""A model as plain text, whole or on one line."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from evorules._data.table import Label
from evorules._model.expressions import Expression, Rule
from evorules._model.layout import CardRow, layout_of, share_right
from evorules._model.notation import Notation, number_text
from evorules._model.spec import (
    ModelSpec,
    single_rule_classes,
)
from evorules._model.wrapping import Phrase, listed, pad, wrap

WIDTH = 100
_POINTS_WIDTH = 40
_GRID_WIDTH = 64
_SUPPORT_WIDTH = len("  1,000,000  Right")


def expression_text(expression: Expression) -> str:
    """One expression on one line, without the definitions of its scaled columns."""
    notation = Notation([expression])
    if isinstance(expression, Rule):
        return str(notation.rule(expression))
    return str(notation.formula(expression))


def describe(model: ModelSpec) -> str:
    layout = layout_of(model)
    paragraphs = [
        [line for statement in paragraph for line in wrap(statement, WIDTH)]
        for paragraph in layout.paragraphs
    ]
    if layout.scales:
        paragraphs[-1] += _align([("", "centre", "scale"), *layout.scales], n_texts=1)
    paragraphs += _card_lines(layout.card, model.classes), _note_lines(layout.notes)
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def one_line(model: ModelSpec, width: int | None = WIDTH) -> str:
    """The model on one line for a progress display or a log, cut short at `width` unless None."""
    layout = layout_of(model)
    has_start = any(model.start)  # it says least, so it goes where the line is cut
    card = [*layout.card[has_start:], *layout.card[:has_start]]
    statements = [f"{row.rule}: {', '.join(row.gains)}" for row in card]
    statements += (str(statement) for paragraph in layout.paragraphs for statement in paragraph)
    statements += (f"{z}: centre {centre}, scale {scale}" for z, centre, scale in layout.scales)
    line = (" " if single_rule_classes(model) else "; ").join(statements)
    if width is None or cell_len(line) <= width:
        return line
    return set_cell_size(line, max(width - 3, 0)) + "..."


def _card_lines(card: Sequence[CardRow], classes: Sequence[Label]) -> list[str]:
    if not card:
        return []
    grid = _points_by_class(card, classes)
    is_grid = any(len(row.gains) > 1 for row in card) and cell_len(grid[0][0]) <= _GRID_WIDTH
    heading, *points = grid if is_grid else _points_listed(card)
    has_support = any(row.support for row in card)
    taken = max(cell_len(line) for cell in points for line in cell) + has_support * _SUPPORT_WIDTH
    rule_width = max(WIDTH - taken - 2, WIDTH // 3)
    rows = [("", "Points for", "", "")] if is_grid else []
    rows.append(("When", heading[0], *(("Rows", "Right") if has_support else ("", ""))))
    for row, gains in zip(card, points, strict=True):
        rows += zip_longest(wrap(row.rule, rule_width), gains, *_support_cells(row), fillvalue="")
    return list(_align(rows, n_texts=2))


def _points_listed(card: Sequence[CardRow]) -> list[list[str]]:
    """The lines of the heading and then of each row, as in `+12 for UP`."""
    digits = max(row.gains[0].index(" ") for row in card)
    return [["Points"]] + [
        wrap(listed(row.gains), _POINTS_WIDTH, indent=digits - row.gains[0].index(" "))
        for row in card
    ]


def _points_by_class(card: Sequence[CardRow], classes: Sequence[Label]) -> list[list[str]]:
    """The same with a column for each class."""
    cells = [[number_text(points) if points else "." for points in row.points] for row in card]
    return [[line] for line in _align([list(map(Notation().label, classes)), *cells], n_texts=0)]


def _support_cells(row: CardRow) -> tuple[list[str], list[str]]:
    if row.support is None:
        return [], []
    return [f"{row.support.covered:,}"], [share_right(row.support)]


def _align(rows: Sequence[Sequence[str]], n_texts: int) -> Iterator[str]:
    """Columns of text, then of numbers."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (pad(cell, widths[place], right=place >= n_texts) for place, cell in enumerate(row))
        yield "  ".join(cells).rstrip()


def _note_lines(notes: Sequence[str]) -> list[str]:
    return [line.lstrip() for line in wrap(Phrase(notes), WIDTH)] if notes else []
