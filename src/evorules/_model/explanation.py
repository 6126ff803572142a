"""Why each row got its label."""

from collections.abc import Iterator

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import (
    And,
    Comparison,
    Condition,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Rule,
    Xor,
    columns_of,
    walk,
)
from evorules._model.implication import Premises
from evorules._model.inputs import UsedColumns
from evorules._model.notation import Notation
from evorules._model.prediction import blocks, points, winners
from evorules._model.simplify_rules import opposite
from evorules._model.spec import (
    ModelSpec,
    single_rule_classes,
)

_MOST_COLUMNS_NAMED = 6


def explain(model: ModelSpec, columns: UsedColumns) -> list[str]:
    notation = Notation.of(model)
    if single_rule_classes(model) and isinstance(rule := model.terms[0].expression, Rule):
        return [
            text for _, block in blocks(model, columns) for text in _reasons(rule, block, notation)
        ]
    predicted = winners(model, points(model, columns))
    return [
        text
        for rows, evaluator in blocks(model, columns)
        for text in _contributions(model, evaluator, predicted[rows], notation)
    ]


def _contributions(
    model: ModelSpec, evaluator: Evaluator, predicted: Ints, notation: Notation
) -> Iterator[str]:
    """Each row's terms that gave points, those that did most for its predicted class first."""
    gains = ", ".join(notation.gains(model.start, model.classes))
    start = [f"always ({gains})"] if gains else []
    entries, margins = [], np.empty((len(predicted), len(model.terms)))
    for index, term in enumerate(model.terms):
        values = evaluator.value(term.expression)
        entries.append(_entries(model, index, evaluator, values, notation))
        margins[:, index] = values * (np.array(term.points) - np.mean(term.points))[predicted]
    rules = [term.expression for term in model.terms if isinstance(term.expression, Rule)]
    has_bare_rows = len(rules) == len(entries) and not all(map(any, zip(*entries, strict=True)))
    why_not = _reasons(Or(tuple(rules)), evaluator, notation) if has_bare_rows else []
    for row, order in enumerate(np.argsort(-margins, axis=1, kind="stable").tolist()):
        given = [entries[index][row] for index in order if entries[index][row]]
        if why_not and not given:
            given = [f"{why_not[row]} (no rule holds)"]
        yield "; ".join(given + start) or "no points for any class"


def _entries(
    model: ModelSpec, index: int, evaluator: Evaluator, values: Floats, notation: Notation
) -> list[str]:
    """What one term did for each row; empty where it gave no points."""
    term = model.terms[index]
    if isinstance(term.expression, Rule):
        gains = ", ".join(notation.gains(term.points, model.classes))
        reasons = zip(_reasons(term.expression, evaluator, notation), values.tolist(), strict=True)
        return [f"{reason} ({gains})" if value else "" for reason, value in reasons]
    names = list(map(notation.column, dict.fromkeys(columns_of(term.expression))))
    if len(names) > _MOST_COLUMNS_NAMED:
        names[_MOST_COLUMNS_NAMED - 1 :] = ["..."]
    formula = f"f{index + 1}" + (f" of {', '.join(names)}" if names else "")
    weights = [(w, notation.label(c)) for w, c in zip(term.points, model.classes, strict=True) if w]
    return [
        f"{formula} ({', '.join(f'{w * value:+.4g} for {label}' for w, label in weights)})"
        if value
        else ""
        for value in values.tolist()
    ]


def _reasons(rule: Rule, evaluator: Evaluator, notation: Notation) -> list[str]:
    """For each row, conditions true of it that are enough to make the rule true, or false."""
    conditions = [node for node in walk(rule) if isinstance(node, Condition)]
    asked = list(dict.fromkeys([rule, *conditions, *map(Missing, columns_of(rule))]))
    answers = np.column_stack([evaluator.truth(question) for question in asked])
    # Rows that answer alike have the same reason, and there are far fewer of those than rows.
    kinds = answers.view(f"V{len(asked)}").ravel()
    _, examples, kind_of_row = np.unique(kinds, return_index=True, return_inverse=True)
    texts = []
    for example in answers[examples].tolist():
        known = Premises(frozenset(), dict(zip(asked, example, strict=True)))
        sufficient = dict.fromkeys(_sufficient(rule, known))
        texts.append(" AND ".join(str(notation.rule(part)) for part in sufficient))
    return [texts[kind] for kind in kind_of_row.tolist()]


def _sufficient(rule: Rule, known: Premises) -> list[Rule]:
    truth = known.decide(rule)
    match rule:
        case Not(operand):
            return _sufficient(operand, known)
        case Xor(left, right):
            return _sufficient(left, known) + _sufficient(right, known)
        case And(operands) | Or(operands) if truth == isinstance(rule, And):
            return [part for operand in operands for part in _sufficient(operand, known)]
        case And(operands) | Or(operands):
            deciding = (operand for operand in operands if known.decide(operand) == truth)
            return min((_sufficient(operand, known) for operand in deciding), key=len)
        case Comparison() | PairComparison() if not truth:
            gaps: list[Rule] = [gap for gap in map(Missing, columns_of(rule)) if known.decide(gap)]
            return gaps[:1] or [opposite(rule)]
        case InSet(column) if known.decide(Missing(column)):
            return [Missing(column)]
    return [rule if truth else Not(rule)]
