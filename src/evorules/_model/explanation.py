"""Why each row got its label: the columns in which it gained or lost against a typical row."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.table import category_code
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import (
    And,
    CardLine,
    Clip,
    Comparison,
    Condition,
    Feature,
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


@dataclass(slots=True)
class _Reason:
    """What some columns did for one row. It is worded by `text`, or else by its `parts`.

    `lines` has each rule's gain, and the conditions that settled it.
    """

    gain: float = 0.0
    is_unusual: bool = False
    text: str = ""
    lines: list[tuple[float, tuple[Rule, ...]]] = field(default_factory=list)

    @property
    def parts(self) -> tuple[Rule, ...]:
        """Those of the line that did most for the gain or the loss, or of all that tie for that."""
        most = (max if self.gain > 0 else min)((gain for gain, _ in self.lines), default=0)
        return tuple(part for gain, parts in self.lines if gain == most for part in parts)


class _Explainer:
    def __init__(self, model: ModelSpec) -> None:
        self._model, self._notation = model, Notation.of(model)
        self._columns = {column.name: column for column in model.columns}
        self._labels = list(map(self._notation.label, model.classes))
        self._rules = [(t.expression, t) for t in model.terms if isinstance(t.expression, Rule)]
        self._others: dict[frozenset[str], dict[int, Term]] = {}
        for number, term in enumerate(model.terms, start=1):
            if not isinstance(term.expression, Rule):
                self._others.setdefault(frozenset(columns_of(term.expression)), {})[number] = term
        self._decimals = 2 + round(math.log10(model.log_odds_per_point))  # a hundredth in log odds
        has_typical = any(term.typical is not None for term in model.terms)
        self._counts_from_no_rule = bool(self._rules) and not (self._others or has_typical)
        self._joined = cache(self._join)

    def explain(self, evaluator: Evaluator, labels: Ints) -> list[str]:
        if single_rule_classes(self._model):
            return [self._joined(parts) for _, parts in self._parts(self._rules[0][0], evaluator)]
        rows = zip(self._reasons(evaluator, labels), labels.tolist(), strict=True)
        return [self._line(reasons.values(), label) for reasons, label in rows]

    def _reasons(self, evaluator: Evaluator, labels: Ints) -> list[dict[frozenset[str], _Reason]]:
        """Each row's reasons by their columns. A rule counts for the columns that settled it."""
        rows: list[dict[frozenset[str], _Reason]] = [defaultdict(_Reason) for _ in labels]
        for names, terms in self._others.items():
            effects = self._against_typical(terms.values(), evaluator, labels)
            for row, text, effect in zip(
                rows, self._describe(terms, evaluator), effects, strict=True
            ):
                row[names] = _Reason(*effect, text)
        for rule, term in self._rules:
            effects = self._against_typical([term], evaluator, labels)
            found = zip(rows, self._parts(rule, evaluator), effects, strict=True)
            for row, (names, parts), (gain, is_unusual) in found:
                reason = row[names]
                reason.gain += gain
                reason.is_unusual |= is_unusual
                reason.lines.append((gain, parts))
        for column in (column for column in self._model.columns if column.is_categorical):
            names = frozenset([column.name])
            for row, text in zip(rows, self._values(column, evaluator), strict=True):
                if text and names in row:
                    row[names].text = text
        return rows

    def _line(self, reasons: Collection[_Reason], label: int) -> str:
        """Those that did most for the label come first. Two classes' points are as on the card."""
        model = self._model
        scored = model.positive_index if len(model.classes) == 2 else label
        sign, texts = 1 if scored == label else -1, []
        for reason in sorted(reasons, key=lambda reason: -reason.gain):
            if reason.is_unusual and (gain := round(reason.gain, self._decimals)):
                text = reason.text or self._joined(reason.parts)
                texts.append(f"{text} ({sign * gain:+.4g} for {self._labels[scored]})")
        if self._counts_from_no_rule and not any(reason.gain for reason in reasons):
            return f"{self._joined(tuple(p for r in reasons for p in r.parts))} (no rule holds)"
        return "; ".join(texts) or "nothing unusual"

    def _against_typical(
        self, terms: Iterable[Term], evaluator: Evaluator, labels: Ints
    ) -> Iterable[tuple[float, bool]]:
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
        return zip(gains.tolist(), is_unusual.tolist(), strict=True)

    def _describe(self, terms: dict[int, Term], evaluator: Evaluator) -> list[str]:
        """What is true of each row in the columns that these terms read."""
        expressions = [term.expression for term in terms.values()]
        match expressions:
            case [Clip(Feature(name, references=references) as feature)] if references:
                return self._shares(feature, evaluator.per_depth(name, references))
        names = list(dict.fromkeys(columns_of(expressions[0])))
        if len(names) == 1 and not (column := self._columns[names[0]]).is_categorical:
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

    def _shares(self, feature: Feature, shares: Floats) -> list[str]:
        subject = self._notation.unscaled(feature)
        return [
            f"{subject} is missing" if math.isnan(share) else f"{subject} = {share:.3g}"
            for share in shares.tolist()
        ]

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

    def _parts(
        self, rule: Rule, evaluator: Evaluator
    ) -> list[tuple[frozenset[str], tuple[Rule, ...]]]:
        """For each row, conditions true of it that settle the rule, after the columns in those."""
        conditions = [node for node in walk(rule) if isinstance(node, Condition)]
        gaps = [gap for name in columns_of(rule) for gap in self._gaps(name)]
        asked = list(dict.fromkeys([rule, *conditions, *gaps]))
        answers = np.column_stack([evaluator.truth(question) for question in asked])
        # Rows that answer alike have the same reason, and there are far fewer of those than rows.
        kinds = answers.view(f"V{len(asked)}").ravel()
        _, examples, kind_of_row = np.unique(kinds, return_index=True, return_inverse=True)
        found = []
        for example in answers[examples].tolist():
            known = Premises(self._model.special_codes, dict(zip(asked, example, strict=True)))
            parts = tuple(self._sufficient(rule, known))
            found.append((frozenset(name for part in parts for name in columns_of(part)), parts))
        return [found[kind] for kind in kind_of_row.tolist()]

    def _join(self, parts: tuple[Rule, ...]) -> str:
        """Without those that follow from the others."""
        kept, nothing_known = list(dict.fromkeys(parts)), Premises(self._model.special_codes)
        for part in kept[::-1]:
            others = [other for other in kept if other != part]
            if others and nothing_known.given(others, True).decide(part):
                kept = others
        return " AND ".join(map(self._text, kept))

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
