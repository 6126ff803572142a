"""What an expression means: its value on each row, in float64."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from evorules._common.arrays import Bools, Floats
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.table import Table, category_code
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    Clip,
    Comparison,
    Condition,
    Constant,
    Expression,
    Feature,
    IfNegative,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Ramp,
    Rule,
    SpecialCodes,
    Xor,
    columns_of,
)

COMPARE: dict[str, Any] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": lambda left, right: (left < right) | (left > right),  # false on NaN, like the others
}
_CALCULATE: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: np.divide(left, right, out=np.ones(len(left)), where=right != 0),
}


def bound(number: float) -> float:
    """The number held within ±`LARGEST`, and 0 if it is nearer to 0 than `SMALLEST`."""
    return 0.0 if abs(number) < SMALLEST else min(max(float(number), -LARGEST), LARGEST)


def bound_each(numbers: Floats) -> Floats:
    """`bound` on an array, leaving NaN. The result is the same array if nothing had to change."""
    sizes = np.abs(numbers)
    if sizes.min(initial=1.0) >= SMALLEST and sizes.max(initial=1.0) <= LARGEST:
        return numbers
    return numbers.clip(-LARGEST, LARGEST) * (sizes >= SMALLEST)


class Evaluator:
    """Evaluates expressions on some rows, whose `columns` it has by name."""

    def __init__(
        self, columns: Mapping[str, Floats], n_rows: int, special: SpecialCodes = frozenset()
    ) -> None:
        self._raw, self._special = columns, special
        self._columns = dict(columns)  # with gaps in place of the special codes
        for name, code in special:
            if name in columns:
                self._columns[name] = np.where(columns[name] == code, np.nan, self._columns[name])
        self.n_rows = n_rows
        self._bounded: dict[str, Floats] = {}
        self._scaled: dict[Feature, Floats] = {}

    def cells(self, column: str) -> Floats:
        """The column as it came, with its special codes."""
        return self._raw[column]

    def truth(self, rule: Rule) -> Bools:
        match rule:
            case Always(value):
                return np.full(self.n_rows, value)
            case Not(operand):
                return ~self.truth(operand)
            case And(operands):
                return reduce(operator.and_, map(self.truth, operands))
            case Or(operands):
                return reduce(operator.or_, map(self.truth, operands))
            case Xor(left, right):
                return self.truth(left) ^ self.truth(right)
        return self._condition(rule)

    def value(self, expression: Expression) -> Floats:
        """The result may be shared, so it must not be changed in place."""
        match expression:
            case Arithmetic(operation, left, right):
                return bound_each(_CALCULATE[operation](self.value(left), self.value(right)))
            case Feature():
                if expression not in self._scaled:
                    self._scaled[expression] = self._scale(expression)
                return self._scaled[expression]
            case Ramp(column, low, high):
                if column not in self._bounded:
                    self._bounded[column] = bound_each(self._columns[column])
                rises = (np.fmax(self._bounded[column], low) - low) / (high - low)
                return np.minimum(rises, rises >= SMALLEST)  # at most 1, and 0 if it is tiny
            case Constant(value):
                return np.full(self.n_rows, bound(value))
            case IfNegative(test, then, otherwise):
                return np.where(self.value(test) < 0, self.value(then), self.value(otherwise))
            case Clip(operand, limit):
                return self.value(operand).clip(-limit, limit)
        return self.truth(expression).astype(np.float64)

    def _condition(self, condition: Condition) -> Bools:
        match condition:
            case Comparison(column, relation, value):
                if relation == "=" and (column, value) in self._special:
                    return self._raw[column] == value
                number = category_code(value) if isinstance(value, str) else value
                return COMPARE[relation](self._columns[column], number)
            case InSet(column, values):
                matches = (self._columns[column] == category_code(value) for value in values)
                return reduce(operator.ior, matches, np.zeros(self.n_rows, bool))
            case PairComparison(column, _, other, relation) if condition.is_direct:
                return COMPARE[relation](self._columns[column], self._columns[other])
            case PairComparison(column, factor, other, relation, value):
                scaled = factor * bound_each(self._columns[other])
                return COMPARE[relation](bound_each(self._columns[column]) + scaled, value)
            case Missing(column):
                return np.isnan(self._raw[column])

    def per_depth(self, column: str, references: Sequence[str]) -> Floats:
        """The column over the sum of the references, and NaN unless that is above 0."""
        depth = reduce(operator.add, (bound_each(self._columns[name]) for name in references))
        return bound_each(self._columns[column]) / np.where(depth > 0, depth, np.nan)

    def _scale(self, feature: Feature) -> Floats:
        column, references = feature.column, feature.references
        inputs = self.per_depth(column, references) if references else self._columns[column]
        scaled = bound_each(inputs) - feature.centre
        scaled /= feature.scale
        scaled[np.isnan(scaled)] = 0.0
        return bound_each(scaled)


def evaluate(expression: Expression, table: Table, special: SpecialCodes = frozenset()) -> Floats:
    """The expression's value on each row of the table. A rule gives 1 or 0."""
    columns = {
        name: table.values[:, table.names.index(name)] for name in set(columns_of(expression))
    }
    return Evaluator(columns, len(table), special).value(expression)
