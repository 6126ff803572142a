"""A model as plain text, whole or on one line."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from evorules._data.table import Label
from evorules._model.expressions import CardLine, Expression
from evorules._model.layout import CardRow, Layout, layout_of
from evorules._model.notation import Notation, number_text
from evorules._model.spec import (
    ModelSpec,
    single_rule_classes,
)
from evorules._model.wrapping import Phrase, Text, listed, pad, wrap

WIDTH = 100
_POINTS_WIDTH = 40
_GRID_WIDTH = 64
_EVIDENCE_WIDTH = len("  1,000,000  Right")


def expression_text(expression: Expression) -> str:
    """One expression on one line, without the definitions of its scaled columns."""
    notation = Notation([expression])
    if isinstance(expression, CardLine):
        return str(notation.rule(expression))
    return str(notation.formula(expression))


def describe(model: ModelSpec) -> str:
    layout = layout_of(model)
    paragraphs = [_wrapped(paragraph) for paragraph in layout.paragraphs]
    if layout.scales:
        paragraphs[-1] += align([("", "centre", "scale"), *layout.scales], n_texts=1)
    paragraphs += _card_lines(layout, model.classes), _wrapped(layout.facts)
    if layout.risks:
        paragraphs.append(
            list(align(list(zip(("Score", "Risk"), *layout.risks, strict=True)), n_texts=1))
        )
    if layout.notes:
        paragraphs.append(wrap(Phrase(" ".join(["Notes:", *layout.notes]).split(" ")), WIDTH))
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


def _wrapped(statements: Sequence[Text]) -> list[str]:
    return [line for statement in statements for line in wrap(statement, WIDTH)]


def _card_lines(layout: Layout, classes: Sequence[Label]) -> list[str]:
    """Where a row takes several lines, each cell starts on the last line of the one before."""
    if not (card := layout.card):
        return []
    rows, evidence = [], layout.evidence_heading
    if layout.scored is not None:
        heading, *points = [f"Points for {layout.scored}"], *([row.score] for row in card)
    elif cell_len((grid := _points_by_class(card, classes))[0][0]) <= _GRID_WIDTH and any(
        len(row.gains) > 1 for row in card
    ):
        heading, *points = grid
        rows.append(["", "Points for"])
    else:
        heading, *points = _points_listed(card)
    taken = (
        max(cell_len(line) for cell in (heading, *points) for line in cell)
        + bool(evidence) * _EVIDENCE_WIDTH
    )
    rule_width = max(WIDTH - taken - 2, WIDTH // 3)
    rows.append(["When", *heading, *evidence])
    for row, (first, *others) in zip(card, points, strict=True):
        rows += ([line] for line in wrap(row.rule, rule_width))
        rows[-1].append(first)
        rows += (["", line] for line in others)
        rows[-1] += row.evidence
    return list(align(rows, n_texts=2 if layout.scored is None else 1))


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
    return [[line] for line in align([list(map(Notation().label, classes)), *cells], n_texts=0)]


def align(rows: Sequence[Sequence[str]], n_texts: int) -> Iterator[str]:
    """Columns of text, then of numbers. A row may stop short."""
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    for row in rows:
        cells = (pad(cell, widths[place], right=place >= n_texts) for place, cell in enumerate(row))
        yield "  ".join(cells).rstrip()
