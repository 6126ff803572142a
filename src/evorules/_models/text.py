"""A model as plain text, whole or on one line."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from evorules._models.expressions import Expression, Rule
from evorules._models.notation import Notation
from evorules._models.sheet import CardRow, share_right, sheet_of, single_rule_outcomes
from evorules._models.wrapping import Phrase, listed, pad, wrap

if TYPE_CHECKING:
    from evorules._models.model import Model

WIDTH = 100
_POINTS_WIDTH = 40
_SUPPORT_WIDTH = len("  1,000,000  Right")


def expression_text(expression: Expression) -> str:
    """One expression on one line, without the definitions of its scaled columns."""
    notation = Notation([expression])
    if isinstance(expression, Rule):
        return str(notation.rule(expression))
    return str(notation.formula(expression))


def describe(model: "Model") -> str:
    sheet = sheet_of(model)
    paragraphs = [
        [line for statement in paragraph for line in wrap(statement, WIDTH)]
        for paragraph in sheet.paragraphs
    ]
    paragraphs += _card_lines(sheet.card), _note_lines(sheet.notes)
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def one_line(model: "Model", width: int | None = WIDTH) -> str:
    """The model on one line for a progress display or a log, cut short at `width` unless None."""
    sheet = sheet_of(model)
    statements = [f"{row.rule}: {', '.join(row.gains)}" for row in sheet.card]
    statements += (str(statement) for paragraph in sheet.paragraphs for statement in paragraph)
    line = (" " if single_rule_outcomes(model) else "; ").join(statements)
    if width is None or cell_len(line) <= width:
        return line
    return set_cell_size(line, max(width - 3, 0)) + "..."


def _card_lines(card: Sequence[CardRow]) -> list[str]:
    if not card:
        return []
    digits = max(row.gains[0].index(" ") for row in card)
    points = [
        wrap(listed(row.gains), _POINTS_WIDTH, indent=digits - row.gains[0].index(" "))
        for row in card
    ]
    has_support = any(row.support for row in card)
    taken = max(cell_len(line) for cell in points for line in cell) + has_support * _SUPPORT_WIDTH
    rule_width = max(WIDTH - taken - 2, WIDTH // 3)
    rows = [("When", "Points", *(("Rows", "Right") if has_support else ("", "")))]
    for row, gains in zip(card, points, strict=True):
        rows += zip_longest(wrap(row.rule, rule_width), gains, *_support_cells(row), fillvalue="")
    return list(_align(rows))


def _support_cells(row: CardRow) -> tuple[list[str], list[str]]:
    if row.support is None:
        return [], []
    return [f"{row.support.covered:,}"], [share_right(row.support)]


def _align(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Two columns of text, then numbers."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (pad(cell, widths[place], right=place >= 2) for place, cell in enumerate(row))
        yield "  ".join(cells).rstrip()


def _note_lines(notes: Sequence[str]) -> list[str]:
    return [line.lstrip() for line in wrap(Phrase(notes), WIDTH)] if notes else []
