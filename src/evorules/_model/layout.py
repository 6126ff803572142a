"""A model's rows, statements and notes, which plain text and LaTeX both set."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import cast

from evorules._model import facts
from evorules._model.expressions import (
    Always,
    Arithmetic,
    CardLine,
    Clip,
    Comparison,
    Condition,
    Expression,
    Feature,
    IfNegative,
    InSet,
    PairComparison,
    Ramp,
    Rule,
    columns_of,
    count_nodes,
    walk,
)
from evorules._model.notation import Notation, percent_text
from evorules._model.spec import (
    ModelSpec,
    Points,
    Support,
    Term,
    added,
    adds_up_exactly,
    cut_off_at,
    decide,
    favourite,
    has_one_score,
    is_scorecard,
    lead,
    single_rule_classes,
)
from evorules._model.wrapping import Phrase, Text, enclose

# The table of risks has at most so many scores, and stops at these log odds to either side.
_MOST_SCORES, _FURTHEST_LOG_ODDS = 12, 5
# Beyond these log odds a percentage would lose its digits.
_LONGEST_ODDS_PRINTED = 25


@dataclass(frozen=True)
class CardRow:
    """`gains` are as `+12 for UP`. `evidence` is the training rows and their share, or empty."""

    rule: Text
    gains: list[str]
    points: Sequence[float]
    evidence: Sequence[str] = ()
    score: str = ""


@dataclass(frozen=True)
class Layout:
    """A model has a scorecard or paragraphs of statements, and then the rest in this order.

    `scored` is the class of a card with one score. `facts` are part of the model, and are parsed.
    `risks` and `notes` only help the reader.
    """

    card: Sequence[CardRow] = ()
    scored: str | None = None
    paragraphs: Sequence[Sequence[Text]] = ()
    scales: Sequence[tuple[str, str, str]] = ()
    facts: list[Text] = field(default_factory=list)
    risks: Sequence[tuple[str, str]] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def evidence_heading(self) -> tuple[str, ...]:
        has_evidence = any(row.evidence for row in self.card)
        return ("Rows", "Right" if self.scored is None else "Rate") if has_evidence else ()


def layout_of(model: ModelSpec, notation_type: type[Notation] = Notation) -> Layout:
    notation = notation_type.of(model)
    if not model.terms:
        label = notation.label(model.classes[decide(model, model.start)])
        statement = f"{notation.word('ALWAYS')} {label}"
        layout = Layout(paragraphs=[[statement]], facts=list(facts.of_one_rule(model, notation)))
    elif not is_scorecard(model.terms):
        layout = _formulas(model, notation)
    elif branches := single_rule_classes(model):
        layout = _single_rule(model, branches, notation)
    elif has_one_score(model):
        layout = _signed_card(model, notation)
    else:
        layout = _card_by_class(model, notation)
    layout.facts.extend(facts.of_columns(model, notation))
    layout.notes.extend(_conventions(model))
    if any(term.support and isinstance(term.expression, Ramp) for term in model.terms):
        layout.notes.append("A rising line's Rows are those at least halfway up.")
    return layout


def by_column(terms: Sequence[Term]) -> list[Term]:
    """Lines on one column together, rising by threshold, and the weightiest columns first.

    Rules on several columns come after all of those.
    """
    groups: dict[tuple[bool, str], list[Term]] = {}
    for term in sorted(terms, key=_place_in_group):
        names = list(columns_of(term.expression))
        groups.setdefault((len(set(names)) > 1, names[0] if names else ""), []).append(term)
    ranked = sorted(groups, key=lambda key: (key[0], -sum(map(_weight, groups[key]))))
    return [term for key in ranked for term in groups[key]]


def _place_in_group(term: Term) -> tuple[int, bool, float]:
    match term.expression:
        case Comparison(operator="<" | "<=" | ">" | ">=", value=float(low)) | Ramp(low=low):
            return 0, False, low
    return count_nodes(term.expression), isinstance(term.expression, PairComparison), -_weight(term)


def _weight(term: Term) -> float:
    return max(term.points) - min(term.points)


def _share(part: int, whole: int) -> str:
    """A percentage that says 0% or 100% only if that is exact."""
    if part in (0, whole):
        return f"{part / whole:.0%}" if whole else "-"
    return percent_text(part / whole) if 100 * part < whole else f"{min(part / whole, 0.99):.0%}"


def _evidence(support: Support | None, *, is_favoured: bool = True) -> tuple[str, ...]:
    if support is None:
        return ()
    part = support.right if is_favoured else support.covered - support.right
    return f"{support.covered:,}", _share(part, support.covered)


def _if_then_else(
    model: ModelSpec, test: Text, branches: tuple[int, int], notation: Notation
) -> list[Text]:
    then, otherwise = (notation.label(model.classes[index]) for index in branches)
    return [
        enclose(f"{notation.word('IF')} ", test),
        f"{notation.word('THEN')} {then}",
        f"{notation.word('ELSE')} {otherwise}",
    ]


def _single_rule(model: ModelSpec, branches: tuple[int, int], notation: Notation) -> Layout:
    [term], notes = model.terms, []
    if evidence := _evidence(term.support):
        notes.append(
            "The rule covers {} training rows and is right on {} of them.".format(*evidence)
        )
    if model.positive is not None and len(model.classes) == 2:
        scores = lead(model, added(model.start, term.points)), lead(model, model.start)
        then, otherwise, threshold = (
            percent_text(model.risk_at(s)) for s in (*scores, model.cut_off)
        )
        label = notation.label(model.positive)
        notes.append(f"The risk of {label} is {then} where it holds and {otherwise} elsewhere.")
        notes.append(f"The threshold is {threshold}.")
    decision = _if_then_else(model, notation.rule(cast(Rule, term.expression)), branches, notation)
    return Layout(
        paragraphs=[decision], facts=list(facts.of_one_rule(model, notation)), notes=notes
    )


def _lines(model: ModelSpec) -> Iterator[tuple[CardLine, Points, Support | None]]:
    """A card's lines. They are regrouped only where that cannot change the rounding of a total."""
    counts = model.class_counts if any(term.support for term in model.terms) else ()
    if any(model.start):
        support = Support(sum(counts), counts[favourite(model.start)]) if counts else None
        yield Always(True), model.start, support
    for term in (
        by_column(model.terms) if adds_up_exactly(model.start, model.terms) else model.terms
    ):
        yield cast(CardLine, term.expression), term.points, term.support


def _signed_card(model: ModelSpec, notation: Notation) -> Layout:
    label, card = notation.label(model.classes[model.positive_index]), []
    for line, points, support in _lines(model):
        score = notation.signed(lead(model, points))
        evidence = _evidence(support, is_favoured=favourite(points) == model.positive_index)
        gains = [f"{score} {notation.word('for')} {label}"]
        if isinstance(line, Ramp):
            score = f"0 {notation.word('to')} {score}"
        card.append(CardRow(notation.rule(line), gains, points, evidence, score))
    notes = ["The score adds up the points of the true lines."]
    if any(row.evidence for row in card):
        notes.append(f"Rate is the share of {label} in a line's training rows.")
    return Layout(
        card=card,
        scored=label,
        facts=[_decision(model, notation), facts.risk_formula(model, notation)],
        risks=[(notation.signed(s), percent_text(model.risk_at(s))) for s in _round_scores(model)],
        notes=notes,
    )


def _round_scores(model: ModelSpec) -> list[float]:
    """Evenly spaced scores over the range that the card can give."""
    start, leads = lead(model, model.start), [lead(model, term.points) for term in model.terms]
    furthest = _FURTHEST_LOG_ODDS / model.log_odds_per_point
    low, high = (
        min(max(start + sum(end(each, 0) for each in leads), -furthest), furthest)
        for end in (min, max)
    )
    exponents = count(math.floor(math.log10(0.1 / model.log_odds_per_point)))
    steps = (digit * 10.0**exponent for exponent in exponents for digit in (1, 2, 5))
    step = next(s for s in steps if round(high / s) - round(low / s) < _MOST_SCORES)
    return [float(f"{n * step:.3g}") for n in range(round(low / step), round(high / step) + 1)]


def _decision(model: ModelSpec, notation: Notation) -> Text:
    """By the risk if a short one gives exactly the cut-off, and otherwise by the score."""
    positive, cut_off = model.positive_index, model.cut_off
    beyond = notation.sign(">" if positive else ">=")  # a tie goes to the first class
    risk = percent_text(model.risk_at(cut_off), digits=3)
    test = f"{notation.word('score')} {beyond} {notation.number(cut_off)}"
    by_risk = f"{notation.word('risk')} {beyond} {risk.replace('%', notation.sign('%'))}"
    stated = float(f"{risk[:-1]}e-2")
    has_digits = abs(cut_off) * model.log_odds_per_point < _LONGEST_ODDS_PRINTED
    if has_digits and (cut_off or is_scorecard(model.terms)):
        is_exact = cut_off_at(stated, model.log_odds_per_point) == cut_off
        test = by_risk if is_exact else f"{test} ({by_risk})"
    return Phrase(_if_then_else(model, test, (positive, 1 - positive), notation))


def _card_by_class(model: ModelSpec, notation: Notation) -> Layout:
    card = [
        CardRow(notation.rule(line), notation.gains(points, model.classes), points, _evidence(seen))
        for line, points, seen in _lines(model)
        if any(points)
    ]
    notes = []
    if any(row.evidence for row in card):
        notes.append("Right is the share of a line's training rows in the class it favours.")
    return Layout(card=card, facts=list(facts.of_vote(model, "most points", notation)), notes=notes)


def _formulas(model: ModelSpec, notation: Notation) -> Layout:
    """A single score of plain columns is written out. Otherwise each term gets a name."""
    names, formulas = [notation.formula(term.expression) for term in model.terms], []
    if not has_one_score(model) or not all(_is_plain(term.expression) for term in model.terms):
        texts, names = names, [notation.word(f"f{n}") for n in range(1, len(names) + 1)]
        formulas = [enclose(f"{name} = ", text) for name, text in zip(names, texts, strict=True)]
    scales = notation.scales()
    details = [formulas, [*notation.depth(), notation.scaling()] if scales else []]
    score, points = notation.word("score"), [model.start, *(term.points for term in model.terms)]
    if has_one_score(model):
        summary = [
            _decision(model, notation),
            _total(score, [lead(model, p) for p in points], names, notation),
        ]
        about = [facts.risk_formula(model, notation)]
    else:
        summary = [
            _total(f"{score}({notation.label(label)})", its, names, notation)
            for label, its in zip(model.classes, zip(*points, strict=True), strict=True)
        ]
        about = list(facts.of_vote(model, "highest score", notation))
    return Layout(paragraphs=[summary, *filter(None, details)], scales=scales, facts=about)


def _is_plain(expression: Expression) -> bool:
    if isinstance(expression, Clip):
        return isinstance(expression.operand, Feature)
    return isinstance(expression, Condition)


def _total(name: str, points: Sequence[float], terms: Sequence[Text], notation: Notation) -> Text:
    """`points` are the start and then each formula's weight."""
    start, *weights = points
    addends = [
        notation.addend(weight, str(term))
        for term, weight in zip(terms, weights, strict=True)
        if weight
    ]
    if start or not addends or addends[0].startswith("-"):
        first = notation.number(start)
    else:
        first = addends.pop(0).removeprefix("+ ")
    return Phrase([f"{name} = {first}", *addends])


def _conventions(model: ModelSpec) -> Iterator[str]:
    """What a reader could not guess, for just the kinds of node that the model has."""
    nodes = [node for term in model.terms for node in walk(term.expression)]
    kinds, is_card = set(map(type, nodes)), is_scorecard(model.terms)
    if kinds & {Comparison, PairComparison, InSet}:
        yield "A comparison is false if a value is missing."
    if Ramp in kinds and is_card:
        yield "Where a column rises, points go evenly from none to all; a missing value gets none."
    elif Ramp in kinds:
        yield "ramp(x, a, b) rises evenly from 0 at a to 1 at b, and is 0 if x is missing."
    if model.special_codes:
        yield "A special code is no number: only a test for that very code is true of it."
    if any(isinstance(node, Rule) for node in nodes) and not is_card:
        yield "A rule in square brackets is 1 if true and 0 if false."
    if Feature in kinds:
        has_depth = any(isinstance(node, Feature) and node.references for node in nodes)
        yield f"A missing number{', or a depth of 0,' * has_depth} counts as 0 after scaling."
    if any(isinstance(node, Arithmetic) and node.operator == "/" for node in nodes):
        yield "Division by 0 gives 1."
    if IfNegative in kinds:
        yield "if(test, a, b) is a if the test holds, else b."
