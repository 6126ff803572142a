"""What follows about a rule from knowing that other rules are true or false."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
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

_Facts = frozenset[tuple[Condition, bool]]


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
        return _decide_condition(rule, self._about(_subject(rule)), self._special)

    def _about(self, subject: object) -> _Facts:
        return frozenset(
            (rule, truth)
            for rule, truth in self._known.items()
            if isinstance(rule, Condition) and _subject(rule) == subject
        )


# Each pass over a rule asks the same questions again.
@lru_cache(maxsize=4096)
def _decide_condition(condition: Condition, facts: _Facts, special: SpecialCodes) -> bool | None:
    """By trying a value from each stretch that the `facts` about its subject allow."""
    subject = _subject(condition)
    codes = [code for column, code in special if column == subject]
    values = [math.nan, 0.0, *codes]
    for rule in (condition, *(rule for rule, _ in facts)):
        for edge in _thresholds(rule):
            values += math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf)
    for rule, truth in facts:
        outcomes = _outcomes(rule, values, codes)
        values = [value for value, holds in zip(values, outcomes, strict=True) if holds == truth]
    return _only(set(_outcomes(condition, values, codes)))


def _outcomes(condition: Condition, values: list[float], codes: list[float]) -> list[bool]:
    if isinstance(condition, Missing):
        return list(map(math.isnan, values))
    thresholds = _thresholds(condition)
    if isinstance(condition, InSet) or condition.operator == "=":
        return [value in thresholds for value in values]
    compare = COMPARE[condition.operator]
    return [value not in codes and compare(value, thresholds[0]) for value in values]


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
