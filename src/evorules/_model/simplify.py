"""Simpler expressions and terms that give every row exactly the same points."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from msgspec.structs import replace

from evorules._model.evaluation import Evaluator, bound
from evorules._model.expressions import (
    Always,
    Arithmetic,
    Clip,
    Constant,
    Expression,
    Feature,
    IfNegative,
    Not,
    Ramp,
    Rule,
    SpecialCodes,
    walk,
)
from evorules._model.simplify_rules import simplify_rule
from evorules._model.spec import (
    Points,
    Term,
    added,
    favourite,
    has_whole_points,
)

_ZERO, _ONE = Constant(0.0), Constant(1.0)


# Most of a stream's rules outlive many versions of its model.
@lru_cache(maxsize=1024)
def simplify(expression: Expression, special: SpecialCodes = frozenset()) -> Expression:
    """An expression of the same value on every row, holding only plain, bounded numbers."""
    if isinstance(expression, Rule):
        return simplify_rule(expression, special)
    return _simplify_formula(expression, special, {})


def simplify_terms(
    start: Iterable[float],
    terms: Iterable[Term],
    special: SpecialCodes,
    keep: Collection[Expression] = (),
) -> tuple[Points, tuple[Term, ...]]:
    """The terms of the expressions in `keep` stay as they are, even with no points."""
    start, terms = tuple(map(bound, start)), list(terms)
    kept = [term for term in terms if term.expression in keep]
    terms = [
        replace(
            term,
            expression=simplify(term.expression, special),
            points=tuple(map(bound, term.points)),
        )
        for term in terms
        if term.expression not in keep
    ]
    terms = [term for term in terms if term.expression not in (Always(False), _ZERO)]
    if has_whole_points(start, terms):
        start, terms = _merge(*_turn_negations_round(start, terms, special))
        start = _level(start)
        terms = [replace(term, points=_level(term.points)) for term in terms]
    return start, (*kept, *(term for term in terms if any(term.points)))


def _turn_negations_round(
    start: Points, terms: Sequence[Term], special: SpecialCodes
) -> tuple[Points, list[Term]]:
    """Points for `NOT a` are points for every row, taken back where `a` is true."""
    turned = []
    for term in terms:
        negation = None if term.support else _plainer_negation(term.expression, special)
        if negation is not None:
            start = added(start, term.points)
            term = replace(term, expression=negation, points=tuple(0 - p for p in term.points))
        turned.append(term)
    return start, turned


@lru_cache(maxsize=1024)
def _plainer_negation(rule: Rule, special: SpecialCodes) -> Expression | None:
    def n_nots(expression: Expression) -> int:
        return sum(isinstance(node, Not) for node in walk(expression))

    if not n_nots(rule):
        return None
    negation = simplify(Not(rule), special)
    return negation if n_nots(negation) < n_nots(rule) else None


def _merge(start: Points, terms: Sequence[Term]) -> tuple[Points, list[Term]]:
    """Make equal rules one term, and move the points that every row gets to the start."""
    merged: dict[Expression, Term] = {}
    for term in terms:
        if (earlier := merged.get(term.expression)) is not None:
            points = added(earlier.points, term.points)
            alike = (t for t in (earlier, term) if favourite(t.points) == favourite(points))
            term = replace(term, points=points, support=next((t.support for t in alike), None))
        merged[term.expression] = term
    if (constant := merged.pop(Always(True), None)) is not None:
        start = added(start, constant.points)
    return start, list(merged.values())


def _level(points: Points) -> Points:
    """The same differences with the most zeros and then the fewest negatives."""
    floor = max(sorted(points), key=points.count)
    return tuple(weight - floor for weight in points)


def _simplify_formula(
    node: Expression, special: SpecialCodes, is_negative: dict[Expression, bool]
) -> Expression:
    """`is_negative` holds the result of each test that leads to this branch."""
    match node:
        case Constant(value):
            return Constant(bound(value))
        case Feature(column, centre, scale, references):
            return Feature(str(column), bound(centre), bound(scale) or 1.0, references)
        case Ramp(column, low, high):
            return Ramp(str(column), bound(low), bound(high))
        case Arithmetic(operator, left, right):
            left, right = (_simplify_formula(side, special, is_negative) for side in (left, right))
            return _simplify_arithmetic(Arithmetic(operator, left, right))
        case IfNegative():
            return _simplify_choice(node, special, is_negative)
        case Clip(operand, limit):
            clip = Clip(_simplify_formula(operand, special, is_negative), bound(limit))
            return _fold(clip) if isinstance(clip.operand, Constant) else clip
    rule = simplify(node, special)
    return Constant(float(rule.value)) if isinstance(rule, Always) else rule


def _simplify_arithmetic(node: Arithmetic) -> Expression:
    """Only identities that rounding and bounding cannot break, so nothing is regrouped."""
    match node.left, node.operator, node.right:
        case Constant(), _, Constant():
            return _fold(node)
        case (kept, "+" | "-", Constant(0.0)) | (kept, "*" | "/", Constant(1.0)):
            return kept
        case (Constant(0.0), "+", kept) | (Constant(1.0), "*", kept):
            return kept
        case (Constant(0.0), "*", _) | (_, "*", Constant(0.0)):
            return _ZERO
        case _, "/", Constant(0.0):
            return _ONE
        case left, "-" | "/", right if left == right:
            return _ZERO if node.operator == "-" else _ONE
        case left, "+" | "-", Constant(value) if value < 0:
            return Arithmetic("-" if node.operator == "+" else "+", left, Constant(-value))
    return node


def _simplify_choice(
    node: IfNegative, special: SpecialCodes, is_negative: dict[Expression, bool]
) -> Expression:
    test = _simplify_formula(node.test, special, is_negative)
    match test:
        case Constant(value):
            result: bool | None = value < 0
        case Arithmetic("*", left, right) if left == right:
            result = False
        case _:
            result = False if isinstance(test, Rule) else is_negative.get(test)
    if result is not None:
        return _simplify_formula(node.then if result else node.otherwise, special, is_negative)
    then = _simplify_formula(node.then, special, is_negative | {test: True})
    otherwise = _simplify_formula(node.otherwise, special, is_negative | {test: False})
    return then if then == otherwise else IfNegative(test, then, otherwise)


def _fold(node: Expression) -> Constant:
    return Constant(bound(Evaluator({}, 1).value(node)[0]))
