"""Shorter rules that are true on exactly the same rows, missing values included.

The result has NOT only directly before a condition, and operands in a fixed order.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import combinations, product

from msgspec.structs import replace

from evorules._model.evaluation import bound
from evorules._model.expressions import (
    Always,
    And,
    Comparison,
    InSet,
    Missing,
    Not,
    Operator,
    Or,
    PairComparison,
    Rule,
    SpecialCodes,
    Xor,
    count_comparisons,
)
from evorules._model.implication import Premises, has_unrelated_parts

Junction = type[And] | type[Or]

_OPPOSITE: dict[Operator, Operator] = {
    "<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "=",
}  # fmt: skip
_READING_ORDER = ("=", ">", ">=", "<", "<=", "!=")


def simplify_rule(rule: Rule, special: SpecialCodes = frozenset()) -> Rule:
    rule = _normalise(rule)
    if has_unrelated_parts(rule):
        return rule
    seen = set()
    while rule not in seen:
        seen.add(rule)
        rule = _prune(rule, Premises(special))
    return rule


def negate(rule: Rule) -> Rule:
    match rule:
        case Always(value):
            return Always(not value)
        case Not(operand):
            return operand
        case And(operands) | Or(operands):
            return _join(_dual(type(rule)), map(negate, operands))
        case Xor(left, right):
            return Xor(left, negate(right))
    return Not(rule)


def opposite(comparison: Comparison | PairComparison) -> Rule:
    """The comparison's negation on the rows where no value is missing."""
    return replace(comparison, operator=_OPPOSITE[comparison.operator])


def _normalise(rule: Rule) -> Rule:
    match rule:
        case Comparison() | PairComparison():
            return _with_plain_values(rule)
        case InSet(column, values):
            return _in_set(str(column), sorted(set(map(str, values))))
        case Missing(column):
            return Missing(str(column))
        case Always(value):
            return Always(bool(value))
        case Not(operand):
            return negate(_normalise(operand))
        case And(operands) | Or(operands):
            return _join(type(rule), map(_normalise, operands))
        case Xor(left, right):
            return Xor(_normalise(left), _normalise(right))


def _in_set(column: str, values: Sequence[str]) -> Rule:
    if len(values) > 1:
        return InSet(column, tuple(values))
    return Comparison(column, "=", values[0]) if values else Always(False)


def _with_plain_values(comparison: Comparison | PairComparison) -> Rule:
    """The comparison with what JSON can hold: no NumPy scalar, infinity or NaN."""
    column, relation, value = str(comparison.column), comparison.operator, comparison.value
    if isinstance(value, str):
        return Comparison(column, relation, str(value))
    value = float(value) + 0.0  # -0.0 equals 0.0, so a cache would give back whichever came first
    if math.isnan(value):
        return Always(False)
    largest = math.copysign(sys.float_info.max, value)
    if isinstance(comparison, PairComparison):
        factor, other = bound(comparison.factor), str(comparison.other)
        value = value if math.isfinite(value) else largest
        return PairComparison(column, factor, other, comparison.operator, value)
    if math.isfinite(value):
        return Comparison(column, relation, value)
    beyond: Operator = ">" if value > 0 else "<"
    if relation in (beyond, _OPPOSITE[beyond]):
        return Always(False) if relation == beyond else Not(Missing(column))
    return Comparison(
        column, beyond if relation in ("=", f"{beyond}=") else _OPPOSITE[beyond], largest
    )


def _prune(rule: Rule, known: Premises) -> Rule:
    """One pass that drops whatever the surrounding rule already settles."""
    if (truth := known.decide_by_cases(rule)) is not None:
        return Always(truth)
    match rule:
        case Not(Comparison() as comparison) if known.given([rule], True).decide(
            opposite(comparison)
        ):
            return opposite(comparison)
        case Not(operand):
            return negate(_prune(operand, known))
        case Comparison(column) if known.given([Missing(column)], False).decide(rule):
            return Not(Missing(column))
        case And(operands) | Or(operands):
            return _factor(_join(type(rule), _prune_each(operands, isinstance(rule, And), known)))
        case Xor() if (truth := known.look_up(negate(rule))) is not None:
            return Always(not truth)
        case Xor():
            return _prune_parity([_prune(side, known) for side in _xor_operands(rule)], known)
    return rule


def _prune_each(operands: Sequence[Rule], others_are: bool, known: Premises) -> list[Rule]:
    """An operand of AND only matters where the others are true, and of OR where they are false."""
    pruned = list(operands)
    for index in reversed(range(len(pruned))):
        others = pruned[:index] + pruned[index + 1 :]
        pruned[index] = _prune(pruned[index], known.given(others, others_are))
    return pruned


def _xor_operands(rule: Rule) -> list[Rule]:
    return _xor_operands(rule.left) + _xor_operands(rule.right) if isinstance(rule, Xor) else [rule]


def _prune_parity(operands: list[Rule], known: Premises) -> Rule:
    """The XOR of the operands, in which any two that are related become one."""
    for first, second in combinations(range(len(operands)), 2):
        if (merged := _without_xor(operands[first], operands[second], known)) is not None:
            del operands[second]
            operands[first] = merged
            break
    negations = sum(isinstance(operand, Not) for operand in operands)
    plain = (operand.operand if isinstance(operand, Not) else operand for operand in operands)
    parity = reduce(Xor, sorted(plain, key=_place))
    return negate(parity) if negations % 2 else parity


def _without_xor(first: Rule, second: Rule, known: Premises) -> Rule | None:
    """The XOR of two rules in simpler terms, or None if they have nothing to do with each other."""
    orders = (first, second), (second, first)
    for one, other in orders:
        if isinstance(one, Always):
            return negate(other) if one.value else other
    for (one, other), truth in product(orders, (True, False)):
        # Where `one` has this truth, `other` may be settled, and then so is their XOR.
        if (settled := known.given([one], truth).decide(other)) is not None:
            where, elsewhere = (one, other) if truth else (negate(one), negate(other))
            if settled != truth:
                return _join(Or, [where, elsewhere])
            return _join(And, [negate(where), elsewhere])
    return _factor_xor(first, second)


def _factor_xor(first: Rule, second: Rule) -> Rule | None:
    """`(a AND b) XOR (a AND c)` as `a AND (b XOR c)`; with OR it is `NOT a AND (b XOR c)`."""
    if isinstance(first, And | Or) and isinstance(second, type(first)):
        for shared in first.operands:
            if shared in second.operands:
                rests = Xor(_without(first, shared), _without(second, shared))
                return _join(And, [shared if isinstance(first, And) else negate(shared), rests])
    return None


def _factor(rule: Rule) -> Rule:
    """`(a AND b) OR (a AND c)` as `a AND (b OR c)`, and likewise with AND and OR exchanged."""
    if not isinstance(rule, And | Or):
        return rule
    outer, inner = type(rule), _dual(type(rule))
    groups = [operand for operand in rule.operands if isinstance(operand, inner)]
    counts = Counter(part for group in groups for part in group.operands)
    shared = max(
        counts, key=lambda part: (counts[part] - 1) * count_comparisons(part), default=None
    )
    if shared is None or counts[shared] == 1:
        return rule
    sharing = [group for group in groups if shared in group.operands]
    factored = _join(inner, [shared, _join(outer, (_without(group, shared) for group in sharing))])
    return _join(outer, [factored, *(other for other in rule.operands if other not in sharing)])


def _without(group: And | Or, operand: Rule) -> Rule:
    return _join(type(group), (other for other in group.operands if other != operand))


def _dual(kind: Junction) -> Junction:
    return Or if kind is And else And


def _join(kind: Junction, operands: Iterable[Rule]) -> Rule:
    """One flat AND or OR, without constants or repeats."""
    neutral, decisive = Always(kind is And), Always(kind is Or)
    flat: set[Rule] = set()
    for operand in operands:
        flat.update(operand.operands if isinstance(operand, kind) else [operand])
    flat.discard(neutral)
    if decisive in flat:
        return decisive
    if len(flat) < 2:
        return flat.pop() if flat else neutral
    return kind(tuple(sorted(flat, key=_place)))


@lru_cache(maxsize=4096)
def _place(rule: Rule) -> tuple[bool, str, int, str]:
    """Conditions come before groups, by column, and a lower limit before an upper one."""
    condition = rule.operand if isinstance(rule, Not) else rule
    if isinstance(condition, Comparison | PairComparison):
        return False, condition.column, _READING_ORDER.index(condition.operator), repr(rule)
    if isinstance(condition, InSet | Missing):
        return False, condition.column, len(_READING_ORDER), repr(rule)
    return True, "", count_comparisons(rule), repr(rule)
