"""What follows about a rule from knowing that other rules are true or false."""

import math
from collections.abc import Iterable, Iterator
from typing import Self

from evorules._data.table import category_code
from evorules._model.evaluation import COMPARE
from evorules._model.expressions import (
    Always,
    And,
    Comparison,
    Condition,
    Expression,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Rule,
    SpecialCodes,
    Xor,
    children,
    walk,
)


class Premises:
    """Rules whose truth is known at some place in a larger rule."""

    def __init__(self, special: SpecialCodes, known: dict[Rule, bool] | None = None) -> None:
        self._special, self._known = special, known or {}

    def given(self, rules: Iterable[Rule], truth: bool) -> Self:
        added = (premise for rule in rules for premise in _consequences(rule, truth))
        return type(self)(self._special, self._known | dict(added))

    def look_up(self, rule: Rule) -> bool | None:
        return self._known.get(rule)

    def decide_by_cases(self, rule: Rule) -> bool | None:
        """As `decide`, but also trying both cases of each known XOR that shares a part with it."""
        if (truth := self.decide(rule)) is not None:
            return truth
        for premise, its_truth in self._known.items():
            if isinstance(premise, Xor) and _parts(rule) & _parts(premise):
                truth = _only({case.decide(rule) for case in self._cases(premise, its_truth)})
                if truth is not None:
                    return truth
        return None

    def _cases(self, parity: Xor, truth: bool) -> Iterator[Self]:
        for left in True, False:
            right = left != truth
            if self.decide(parity.left) != (not left) and self.decide(parity.right) != (not right):
                yield self.given([parity.left], left).given([parity.right], right)

    def decide(self, rule: Rule) -> bool | None:
        """The rule's truth, or None if it does not plainly follow."""
        if rule in self._known:
            return self._known[rule]
        match rule:
            case Always(value):
                return value
            case Not(operand):
                truth = self.decide(operand)
                return None if truth is None else not truth
            case And(operands) | Or(operands):
                decisive = isinstance(rule, Or)
                truths = set(map(self.decide, operands))
                return decisive if decisive in truths else _only(truths)
            case Xor(left, right):
                sides = self.decide(left), self.decide(right)
                return None if None in sides else sides[0] != sides[1]
            case PairComparison() if any(self._known.get(gap) for gap in _gaps(rule)):
                return False
        return _only({self._holds(rule, value) for value in self._possible_values(rule)})

    def _possible_values(self, condition: Condition) -> list[float]:
        """A value from each stretch that the premises allow for what the condition tests."""
        subject = _subject(condition)
        related = [
            (rule, truth)
            for rule, truth in self._known.items()
            if isinstance(rule, Condition) and _subject(rule) == subject
        ]
        values = [math.nan, 0.0, *(code for column, code in self._special if column == subject)]
        for rule in (condition, *(rule for rule, _ in related)):
            for edge in _thresholds(rule):
                values += math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf)
        return [v for v in values if all(self._holds(rule, v) == truth for rule, truth in related)]

    def _holds(self, condition: Condition, value: float) -> bool:
        if isinstance(condition, Missing):
            return math.isnan(value)
        if isinstance(condition, InSet) or condition.operator == "=":
            return value in _thresholds(condition)
        is_special = (_subject(condition), value) in self._special
        return not is_special and COMPARE[condition.operator](value, *_thresholds(condition))


def has_unrelated_parts(rule: Rule) -> bool:
    """Whether the rule only joins comparisons, none of which says anything about another."""
    parts = [node for node in walk(rule) if not isinstance(node, And | Or)]
    subjects = {_subject(part) for part in parts if isinstance(part, Comparison | PairComparison)}
    return len(subjects) == len(parts)


def _consequences(rule: Rule, truth: bool) -> Iterator[tuple[Rule, bool]]:
    yield rule, truth
    match rule:
        case Not(operand):
            yield from _consequences(operand, not truth)
        case And(operands) | Or(operands) if truth == isinstance(rule, And):
            for operand in operands:
                yield from _consequences(operand, truth)
        case PairComparison() if truth:
            yield from ((gap, False) for gap in _gaps(rule))


def _parts(rule: Rule) -> set[Expression]:
    return {part.operand if isinstance(part, Not) else part for part in children(rule) or [rule]}


def _gaps(pair: PairComparison) -> tuple[Missing, Missing]:
    return Missing(pair.column), Missing(pair.other)


def _only(truths: set[bool] | set[bool | None]) -> bool | None:
    return truths.pop() if len(truths) == 1 else None


def _subject(condition: Condition) -> object:
    if isinstance(condition, PairComparison):
        return condition.column, condition.factor, condition.other
    return condition.column


def _thresholds(condition: Condition) -> list[float]:
    if isinstance(condition, Missing):
        return []
    values = condition.values if isinstance(condition, InSet) else [condition.value]
    return [category_code(value) if isinstance(value, str) else value for value in values]
