"""Why each row got its label: the columns in which it gained or lost against a typical row."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import category_code
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import (
    And,
    CardLine,
    Comparison,
    Condition,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Ramp,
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
from evorules._model.spec import Column, ModelSpec, Term, single_rule_classes

_MOST_COLUMNS_NAMED = 6
# A line's value is from 0 to 1, so one that seven rows in eight share is this near to the mean.
# What is true of so many is no reason.
_COMMONPLACE = 1 / 8


def explain(model: ModelSpec, columns: UsedColumns) -> list[str]:
    explainer, labels = _Explainer(model), winners(model, points(model, columns))
    return [
        text
        for rows, evaluator in blocks(model, columns)
        for text in explainer.explain(evaluator, labels[rows])
    ]


class _Explainer:
    def __init__(self, model: ModelSpec) -> None:
        self._model, self._notation = model, Notation.of(model)
        self._columns = {column.name: column for column in model.columns}
        self._groups: dict[frozenset[str], dict[int, Term]] = {}
        for number, term in enumerate(model.terms, start=1):
            self._groups.setdefault(frozenset(columns_of(term.expression)), {})[number] = term

    def explain(self, evaluator: Evaluator, labels: Ints) -> list[str]:
        """Each row's reasons, those that did most for its label first."""
        model = self._model
        rules = [term.expression for term in model.terms if isinstance(term.expression, Rule)]
        if single_rule_classes(model):
            return self._conditions(rules, evaluator)
        entries, gains = [], np.zeros((len(labels), len(self._groups)))
        for place, terms in enumerate(self._groups.values()):
            gains[:, place], is_unusual = self._against_typical(terms.values(), evaluator, labels)
            texts = zip(
                self._describe(terms, evaluator),
                self._amounts(gains[:, place], labels),
                is_unusual.tolist(),
                strict=True,
            )
            entries.append(
                [f"{what} ({amount})" if is_named else "" for what, amount, is_named in texts]
            )
        orders = np.argsort(-gains, axis=1, kind="stable").tolist()
        reasons = [
            "; ".join(filter(None, (entries[place][row] for place in order)))
            for row, order in enumerate(orders)
        ]
        if not all(reasons) and rules and all(term.typical is None for term in model.terms):
            why_not = (f"{text} (no rule holds)" for text in self._conditions(rules, evaluator))
            return [reason or other for reason, other in zip(reasons, why_not, strict=True)]
        return [reason or "nothing unusual" for reason in reasons]

    def _against_typical(
        self, terms: Iterable[Term], evaluator: Evaluator, labels: Ints
    ) -> tuple[Floats, Bools]:
        """How much more than in a typical row the terms put each row's label ahead of the others.

        With it comes whether the row is unusual enough in any of them for that to be a reason.
        """
        gains, is_unusual = np.zeros(len(labels)), np.zeros(len(labels), bool)
        n_classes = len(self._model.classes)
        for term in terms:
            excess = evaluator.value(term.expression) - _typical(term)
            ahead = (np.array(term.points) * n_classes - sum(term.points)) / max(n_classes - 1, 1)
            gains += excess * ahead[labels]
            is_unusual |= abs(excess) > (
                _COMMONPLACE if isinstance(term.expression, CardLine) else 0
            )
        return gains, is_unusual & (gains != 0)

    def _amounts(self, gains: Floats, labels: Ints) -> list[str]:
        """With two classes they are all for the positive one, as on the card."""
        names = list(map(self._notation.label, self._model.classes))
        if len(names) == 2:
            positive = self._model.positive_index
            gains, labels = (
                np.where(labels == positive, gains, -gains),
                np.full_like(labels, positive),
            )
        pairs = zip(gains.tolist(), labels.tolist(), strict=True)
        return [f"{gain:+.3g} for {names[label]}" for gain, label in pairs]

    def _describe(self, terms: dict[int, Term], evaluator: Evaluator) -> list[str]:
        """What is true of each row in the columns that these terms read."""
        expressions = [term.expression for term in terms.values()]
        names = list(dict.fromkeys(columns_of(expressions[0])))
        rules = [expression for expression in expressions if isinstance(expression, Rule)]
        column = self._columns[names[0]] if len(names) == 1 else None
        if len(rules) == len(expressions):
            conditions = self._conditions(rules, evaluator)
            if column is None or not column.is_categorical:
                return conditions
            return [
                own or other
                for own, other in zip(self._values(column, evaluator), conditions, strict=True)
            ]
        if column is not None and not column.is_categorical:
            return self._values(column, evaluator)
        return self._formulas(list(terms), names, evaluator)

    def _values(self, column: Column, evaluator: Evaluator) -> list[str]:
        """Each row's own value; empty for a category that the model did not record."""
        categories = {category_code(text): text for text in column.categories}

        def text(value: float) -> str:
            if math.isnan(value):
                return self._text(Missing(column.name))
            if column.is_categorical and value not in categories:
                return ""
            return self._text(Comparison(column.name, "=", categories.get(value, value)))

        values, which = np.unique(evaluator.cells(column.name), return_inverse=True)
        return np.array(list(map(text, values.tolist())), object)[which].tolist()

    def _formulas(self, numbers: list[int], names: list[str], evaluator: Evaluator) -> list[str]:
        """The formulas by name, with their columns and each row's gaps among those."""
        shown = list(map(self._notation.column, names))
        if len(shown) > _MOST_COLUMNS_NAMED:
            shown[_MOST_COLUMNS_NAMED - 1 :] = ["..."]
        formulas = " and ".join(f"f{number}" for number in numbers)
        texts = np.full(
            evaluator.n_rows, f"{formulas} of {', '.join(shown)}" if shown else formulas, object
        )
        n_gaps = np.zeros(len(texts), np.int64)
        for gap in (gap for name in names for gap in self._gaps(name)):
            rows = evaluator.truth(gap) & (n_gaps < _MOST_COLUMNS_NAMED)
            texts[rows] += f", where {self._text(gap)}"
            n_gaps += rows
        return texts.tolist()

    def _conditions(self, rules: Sequence[Rule], evaluator: Evaluator) -> list[str]:
        """For each row, conditions true of it that are enough to make each rule true, or false."""
        conditions = [node for rule in rules for node in walk(rule) if isinstance(node, Condition)]
        gaps = [gap for rule in rules for name in columns_of(rule) for gap in self._gaps(name)]
        asked = list(dict.fromkeys([*rules, *conditions, *gaps]))
        answers = np.column_stack([evaluator.truth(question) for question in asked])
        # Rows that answer alike have the same reason, and there are far fewer of those than rows.
        kinds = answers.view(f"V{len(asked)}").ravel()
        _, examples, kind_of_row = np.unique(kinds, return_index=True, return_inverse=True)
        texts, nothing_known = [], Premises(self._model.special_codes)
        for example in answers[examples].tolist():
            known = Premises(self._model.special_codes, dict(zip(asked, example, strict=True)))
            parts = list(
                dict.fromkeys(part for rule in rules for part in self._sufficient(rule, known))
            )
            for part in parts[::-1] if len(rules) > 1 else ():
                others = [other for other in parts if other != part]
                parts = (
                    others if others and nothing_known.given(others, True).decide(part) else parts
                )
            texts.append(" AND ".join(map(self._text, parts)))
        return [texts[kind] for kind in kind_of_row.tolist()]

    def _sufficient(self, rule: Rule, known: Premises) -> list[Rule]:
        truth = known.decide(rule)
        match rule:
            case Not(operand):
                return self._sufficient(operand, known)
            case Xor(left, right):
                return self._sufficient(left, known) + self._sufficient(right, known)
            case And(operands) | Or(operands) if truth == isinstance(rule, And):
                return [part for operand in operands for part in self._sufficient(operand, known)]
            case And(operands) | Or(operands):
                deciding = (operand for operand in operands if known.decide(operand) == truth)
                return min((self._sufficient(operand, known) for operand in deciding), key=len)
            case Comparison() | PairComparison() | InSet() if not truth:
                gaps = [
                    gap
                    for name in columns_of(rule)
                    for gap in self._gaps(name)
                    if known.decide(gap)
                ]
                return gaps[:1] or [Not(rule) if isinstance(rule, InSet) else opposite(rule)]
        return [rule if truth else Not(rule)]

    def _gaps(self, name: str) -> list[Rule]:
        """The ways in which a column can be without an ordinary value."""
        return [
            Missing(name),
            *(Comparison(name, "=", code) for code in self._columns[name].special),
        ]

    def _text(self, condition: Rule) -> str:
        is_code = isinstance(condition, Comparison) and condition in self._gaps(condition.column)
        return f"{self._notation.rule(condition)}{', a special code' * is_code}"


def _typical(term: Term) -> float:
    """Without a record, a typical row is halfway up a ramp, and no rule holds for it."""
    if term.typical is not None:
        return term.typical
    return 0.5 if isinstance(term.expression, Ramp) else 0.0
