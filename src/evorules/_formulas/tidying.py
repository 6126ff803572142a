"""Rewriting an evolved formula as a person would write it, before it is calibrated."""

from collections import defaultdict
from collections.abc import Iterator

from evorules._formulas.votes import short
from evorules._model.expressions import Arithmetic, Constant, Expression, IfNegative

_ONE = Constant(1.0)

Sum = dict[Expression, float]


def tidy(formula: Expression) -> Expression:
    """The formula as a flat sum, less what calibration sets anyway: its constant and its scale."""
    parts = _collect(formula)
    parts.pop(_ONE, None)
    weights = list(parts.values())
    unit = max(weights, key=weights.count, default=1.0)
    return _write({part: short(weight / unit) for part, weight in parts.items()})


def _collect(formula: Expression) -> Sum:
    parts: Sum = defaultdict(float)
    for part, weight in _addends(formula, 1.0):
        parts[part] += weight
    return {part: short(weight) for part, weight in parts.items() if abs(weight) > 1e-9}


def _addends(node: Expression, factor: float) -> Iterator[tuple[Expression, float]]:
    match node:
        case Constant(value):
            yield _ONE, factor * value
        case Arithmetic("+" | "-" as operator, left, right):
            yield from _addends(left, factor)
            yield from _addends(right, factor if operator == "+" else -factor)
        case Arithmetic("*", Constant(value), other) | Arithmetic("*", other, Constant(value)):
            yield from _addends(other, factor * value)
        case Arithmetic(operator, left, right):
            yield Arithmetic(operator, _write(_collect(left)), _write(_collect(right))), factor
        case IfNegative(test, then, otherwise):
            yield IfNegative(*(_write(_collect(part)) for part in (test, then, otherwise))), factor
        case _:
            yield node, factor


def _write(parts: Sum) -> Expression:
    """What is added comes before what is subtracted."""
    if not parts:
        return Constant(0.0)
    first, *others = sorted(parts.items(), key=lambda item: (item[1] < 0, item[0] == _ONE))
    total = _times(*first)
    for part, weight in others:
        total = Arithmetic("+" if weight > 0 else "-", total, _times(part, abs(weight)))
    return total


def _times(part: Expression, weight: float) -> Expression:
    if part == _ONE:
        return Constant(weight)
    return part if weight == 1 else Arithmetic("*", Constant(weight), part)
