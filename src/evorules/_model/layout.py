"""A model's rows, statements and notes, which plain text and LaTeX both set."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from evorules._model.expressions import (
    Always,
    Arithmetic,
    CardLine,
    Comparison,
    Feature,
    IfNegative,
    PairComparison,
    Ramp,
    Rule,
    columns_of,
    count_nodes,
    walk,
)
from evorules._model.notation import Notation
from evorules._model.spec import (
    ModelSpec,
    Support,
    Term,
    adds_up_exactly,
    decide,
    is_scorecard,
    single_rule_classes,
)
from evorules._model.wrapping import Phrase, Text, enclose


@dataclass(frozen=True)
class CardRow:
    rule: Text
    gains: list[str]
    points: Sequence[float]
    support: Support | None = None


@dataclass(frozen=True)
class Layout:
    """A model has either a scorecard or paragraphs of statements, and then scales and notes."""

    card: Sequence[CardRow] = ()
    paragraphs: Sequence[Sequence[Text]] = ()
    scales: Sequence[tuple[str, str, str]] = ()
    notes: list[str] = field(default_factory=list)


def layout_of(model: ModelSpec, notation_type: type[Notation] = Notation) -> Layout:
    notation = notation_type.of(model)
    rules = [term.expression for term in model.terms if isinstance(term.expression, Rule)]
    if not model.terms:
        label = notation.label(model.classes[decide(model, model.start)])
        return Layout(paragraphs=[[f"{notation.word('ALWAYS')} {label}"]])
    if not is_scorecard(model.terms):
        layout = _formulas(model, notation)
    elif branches := single_rule_classes(model):
        layout = _single_rule(model, rules[0], branches, notation)
    else:
        layout = _scorecard(model, notation)
    if model.decision_points:
        gains = ", ".join(notation.gains(model.decision_points, model.classes))
        layout.notes.append(f"To choose the label, but not for probabilities, add {gains}.")
    layout.notes.extend(_conventions(model))
    layout.notes.extend(special_notes(model, notation))
    layout.notes.extend(time_notes(model, notation.column))
    return layout


def time_notes(model: ModelSpec, write_name: Callable[[str], str]) -> list[str]:
    """What the numbers are that stand for dates and durations."""
    units = {"date": "a date, in days since 1970-01-01 UTC", "duration": "a duration, in days"}
    return [f"{write_name(c.name)} is {units[c.time]}." for c in model.columns if c.time]


def special_notes(model: ModelSpec, notation: Notation) -> list[str]:
    codes = {c.name: ", ".join(map(notation.number, c.special)) for c in model.columns if c.special}
    return [f"{notation.column(name)} has the special codes {codes[name]}." for name in codes]


def share_right(support: Support) -> str:
    """A percentage that says 100% only if no row is wrong."""
    if not support.covered:
        return "-"
    percent = round(100 * support.right / support.covered)
    return f"{min(percent, 99 if support.right < support.covered else 100)}%"


def _single_rule(
    model: ModelSpec, rule: Rule, branches: tuple[int, int], notation: Notation
) -> Layout:
    layout = Layout(paragraphs=[_decision(model, notation.rule(rule), branches, notation)])
    if (support := model.terms[0].support) is not None:
        layout.notes.append(
            f"The rule covers {support.covered:,} training rows "
            f"and is right on {share_right(support)} of them."
        )
    return layout


def _decision(
    model: ModelSpec, test: Text, branches: tuple[int, int], notation: Notation
) -> list[Text]:
    then, otherwise = (notation.label(model.classes[index]) for index in branches)
    return [
        enclose(f"{notation.word('IF')} ", test),
        f"{notation.word('THEN')} {then}",
        f"{notation.word('ELSE')} {otherwise}",
    ]


def _scorecard(model: ModelSpec, notation: Notation) -> Layout:
    terms = _by_column(model.terms) if adds_up_exactly(model.start, model.terms) else model.terms
    entries = [(term.expression, term.points, term.support) for term in terms]
    card = [
        CardRow(
            notation.rule(cast(CardLine, rule)), notation.gains(points, model.classes), points, seen
        )
        for rule, points, seen in [(Always(True), model.start, None), *entries]
    ]
    notes = [f"The class with the most points wins. {_ties(model, notation)}"]
    if len(model.classes) == 2:
        lead = float(f"{math.log(9) / model.log_odds_per_point:.2g}")
        notes.append(f"A lead of about {lead:g} points means odds of 9 to 1.")
    if any(term.support for term in terms):
        notes.append("Right is the share of a rule's training rows in the class it favours.")
    return Layout(card=[row for row in card if row.gains], notes=notes)


def _by_column(terms: Sequence[Term]) -> list[Term]:
    """Rules on one column together, rising by threshold, and the weightiest columns first."""
    groups: dict[str, list[Term]] = {}
    for term in sorted(terms, key=_place_in_group):
        groups.setdefault(next(columns_of(term.expression), ""), []).append(term)
    ranked = sorted(groups.values(), key=lambda group: -sum(map(_weight, group)))
    return [term for group in ranked for term in group]


def _place_in_group(term: Term) -> tuple[int, bool, float]:
    match term.expression:
        case Comparison(value=float(threshold)):
            return 0, False, threshold
    return count_nodes(term.expression), isinstance(term.expression, PairComparison), -_weight(term)


def _weight(term: Term) -> float:
    return max(term.points) - min(term.points)


def _formulas(model: ModelSpec, notation: Notation) -> Layout:
    formulas = [
        enclose(f"{notation.word(f'f{number}')} = ", notation.formula(term.expression))
        for number, term in enumerate(model.terms, start=1)
    ]
    scales = notation.scales()
    details = [formulas, [notation.scaling()]] if scales else [formulas]
    score = notation.word("score")
    scored = [i for i in range(len(model.classes)) if any(term.points[i] for term in model.terms)]
    if len(model.classes) == 2 and len(scored) == 1:
        then, otherwise = scored[0], 1 - scored[0]
        beats = notation.sign(">" if then else ">=")
        test = f"{score} {beats} {notation.number(model.start[otherwise])}"
        decision = Phrase(_decision(model, test, (then, otherwise), notation))
        summary = [decision, _total(model, then, score, notation)]
        return Layout(paragraphs=[summary, *details], scales=scales)
    totals = [
        _total(model, index, f"{score}({notation.label(label)})", notation)
        for index, label in enumerate(model.classes)
    ]
    notes = [f"The class with the highest score wins. {_ties(model, notation)}"]
    return Layout(paragraphs=[totals, *details], scales=scales, notes=notes)


def _total(model: ModelSpec, class_index: int, name: str, notation: Notation) -> Text:
    addends = [
        notation.addend(term.points[class_index], notation.word(f"f{number}"))
        for number, term in enumerate(model.terms, start=1)
        if term.points[class_index]
    ]
    if model.start[class_index] or not addends or addends[0].startswith("-"):
        first = notation.number(model.start[class_index])
    else:
        first = addends.pop(0).removeprefix("+ ")
    return Phrase([f"{name} = {first}", *addends])


def _ties(model: ModelSpec, notation: Notation) -> str:
    labels = [notation.label(label) for label in model.classes]
    if len(labels) <= 2:
        return f"A tie goes to {' rather than '.join(labels)}."
    return f"A tie goes to the first of {', '.join(labels)}."


def _conventions(model: ModelSpec) -> Iterator[str]:
    """What a reader could not guess, for just the kinds of node that the model has."""
    nodes = [node for term in model.terms for node in walk(term.expression)]
    kinds = set(map(type, nodes))
    if kinds & {Comparison, PairComparison}:
        yield "A comparison is false if a value is missing."
    if Ramp in kinds:
        yield "Points rise evenly between the two values, and stay level outside them."
    if any(isinstance(node, Rule) for node in nodes) and not is_scorecard(model.terms):
        yield "A rule in square brackets is 1 if true and 0 if false."
    if Feature in kinds:
        yield "A missing number counts as 0 after scaling."
    if any(isinstance(node, Arithmetic) and node.operator == "/" for node in nodes):
        yield "Division by 0 gives 1."
    if IfNegative in kinds:
        yield "if(test, a, b) is a if the test holds, else b."
