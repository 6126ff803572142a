"""What differs between two models, and which rows get another label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evorules._common.arrays import Floats
from evorules._common.phrases import counted
from evorules._data.table import Label
from evorules._model import prediction
from evorules._model.expressions import Always, CardLine, Expression, columns_of
from evorules._model.layout import by_column, layout_of
from evorules._model.model import Model, as_model
from evorules._model.notation import Notation, percent_text, printable
from evorules._model.simplify import simplify
from evorules._model.spec import Points, Term, added, is_scorecard, only_for
from evorules._model.syntax import parse_rule
from evorules._model.text import align

_FLIPS_SHOWN = 20


class LineChange(Struct, frozen=True):
    """A line of a card, with its points in each model; None where a model lacks it."""

    when: str
    before: str | None
    after: str | None


class Flip(Struct, frozen=True):
    """A row, counted from 1, with each model's label and its probability of one class.

    That is the positive class if there are two, and otherwise the second model's label.
    """

    row: int
    id: str | None
    before: Label
    after: Label
    probability_before: float
    probability_after: float


class Difference(Struct, frozen=True):
    """`lines` compares two cards. `removed` and `added` are the other statements that only one has.

    `n_rows` is None if no data was given. `positive` is the class of all the flips' probabilities.
    """

    lines: list[LineChange]
    removed: list[str]
    added: list[str]
    n_rows: int | None = None
    flips: list[Flip] = []
    positive: Label | None = None

    def __str__(self) -> str:
        statements = [
            *(f"- {text}" for text in self.removed),
            *(f"+ {text}" for text in self.added),
        ]
        paragraphs = [list(self._card_lines()), statements]
        if not any(paragraphs):
            paragraphs = [["The models have the same rules, points and threshold."]]
        if self.n_rows is not None:
            paragraphs += list(self._counts(self.n_rows)), list(self._first_flips())
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _card_lines(self) -> Iterator[str]:
        rows = [(line.when, line.before or ".", line.after or ".") for line in self.lines]
        return align([("When", "Before", "After"), *rows] if rows else [], n_texts=1)

    def _counts(self, n_rows: int) -> Iterator[str]:
        share = f" ({percent_text(len(self.flips) / n_rows)})" if self.flips else ""
        yield f"The label changes on {len(self.flips):,} of {counted(n_rows, 'row')}{share}."
        kinds = Counter((_label(flip.before), _label(flip.after)) for flip in self.flips)
        for (before, after), count in kinds.most_common(_FLIPS_SHOWN):
            yield f"{count:,} from {before} to {after}"

    def _first_flips(self) -> Iterator[str]:
        rows = [
            (
                str(flip.row) if flip.id is None else printable(flip.id),
                _label(flip.before),
                _label(flip.after),
                f"{flip.probability_before:.1%} to {flip.probability_after:.1%}",
            )
            for flip in self.flips[:_FLIPS_SHOWN]
        ]
        if rows:
            risk = (
                "Probability of it" if self.positive is None else f"Risk of {_label(self.positive)}"
            )
            yield from align([("Row", "Before", "After", risk), *rows], n_texts=3)
        if n_more := len(self.flips) - len(rows):
            yield f"and {n_more:,} more; --json lists all of them, as does `flips` in Python"


def diff(before: Any, after: Any, X: Any = None) -> Difference:
    """What differs between two models or fitted estimators and, given rows, which of them flip."""
    before, after = as_model(before, "diff"), as_model(after, "diff")
    if X is None:
        return compare(before, after)
    return with_flips(before, after, before.points(X), after.points(X))


def compare(before: Model, after: Model) -> Difference:
    are_cards = is_scorecard(before.terms) and is_scorecard(after.terms)
    shared = set(before.features) & set(after.features)
    old, new = (list(_statements(model, shared, are_cards)) for model in (before, after))
    return Difference(
        lines=_line_changes(before, after) if are_cards else [],
        removed=[text for text in old if text not in new],
        added=[text for text in new if text not in old],
    )


def with_flips(
    before: Model, after: Model, old: Floats, new: Floats, ids: Sequence[str] = ()
) -> Difference:
    """`old` and `new` are the models' points for the same rows. Labels are compared as text."""
    was, now = prediction.winners(before, old), prediction.winners(after, new)
    old_codes = {str(label): code for code, label in enumerate(before.classes)}
    as_before = np.array([old_codes.get(str(label), -1) for label in after.classes])
    rows = np.flatnonzero(as_before[now] != was)
    positive, of_class = None, now
    if len(after.classes) == 2:
        positive = after.classes[after.positive_index]
        of_class = np.full(len(now), after.positive_index)
    same = as_before[of_class]
    old, new = (
        prediction.probabilities(points[rows], model.log_odds_per_point)
        for model, points in ((before, old), (after, new))
    )
    flips = [
        Flip(
            row=row + 1,
            id=ids[row] if ids else None,
            before=before.classes[was[row]],
            after=after.classes[now[row]],
            probability_before=float(old[at, same[row]]) if same[row] >= 0 else 0.0,
            probability_after=float(new[at, of_class[row]]),
        )
        for at, row in enumerate(rows.tolist())
    ]
    return replace(compare(before, after), n_rows=len(was), flips=flips, positive=positive)


def _statements(model: Model, shared: set[str], is_card: bool) -> Iterator[str]:
    """All of the text that predictions depend on, but for the lines of a card if it `is_card`."""
    # How a column is read is only news if both models read it.
    layout = layout_of(replace(model, columns=tuple(c for c in model.columns if c.name in shared)))
    if not is_card:
        yield from (f"{row.rule}: {', '.join(row.gains)}" for row in layout.card)
        yield from (str(statement) for paragraph in layout.paragraphs for statement in paragraph)
        yield from (f"{z}: centre {centre}, scale {scale}" for z, centre, scale in layout.scales)
    yield from map(str, layout.facts)


def _line_changes(before: Model, after: Model) -> list[LineChange]:
    scored = str(after.classes[after.positive_index])
    old, new = _lines(before, scored), _lines(after, scored)
    changes = []
    columns = [next(columns_of(key), None) for key in old | new]
    for key, line in sorted(
        (old | new).items(), key=lambda item: columns.index(next(columns_of(item[0]), None))
    ):
        was, now = (lines[key].points if key in lines else None for lines in (old, new))
        if was != now:
            changes.append(LineChange(line.when, was, now))
    return changes


class _Line(NamedTuple):
    when: str
    points: str


def _lines(model: Model, scored: str) -> dict[Expression, _Line]:
    """By the simplest form of their text. Two classes' points all go to the `scored` one."""
    notation, names = Notation.of(model), list(map(str, model.classes))
    wordings: dict[Expression, str] = {}
    totals: dict[Expression, Points] = {}
    for term in Term(Always(True), model.start), *by_column(model.terms):
        when = str(notation.rule(cast(CardLine, term.expression)))
        key = simplify(parse_rule(when), model.special_codes)
        wordings[key] = when
        totals[key] = added(term.points, totals[key]) if key in totals else term.points
    if len(names) == 2 and scored in names:
        at = names.index(scored)
        totals = {key: only_for(at, its[at] - its[1 - at]) for key, its in totals.items()}
    return {
        key: _Line(wordings[key], ", ".join(sorted(notation.gains(points, model.classes))))
        for key, points in totals.items()
        if any(points)
    }


def _label(label: Label) -> str:
    return Notation().label(label)
