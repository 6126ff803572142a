"""The nodes that rules and formulas are made of. Columns are referred to by name."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

Operator = Literal["<", "<=", ">", ">=", "=", "!="]

# Each is a column and a number that is a code in it, such as -7 for "never applied". To all but
# `column = code` and `Missing`, a special code is like a missing value.
SpecialCodes = frozenset[tuple[str, float]]

_CATEGORIES_PER_COMPARISON = 8


class Node(
    Struct,
    frozen=True,
    tag=str.lower,
    tag_field="node",
    forbid_unknown_fields=True,
    cache_hash=True,
):
    """An immutable, hashable part of an expression."""


class Comparison(Node, frozen=True):
    """`column operator value`, false on a missing value. A text value is a category."""

    column: str
    operator: Operator
    value: float | str


class PairComparison(Node, frozen=True):
    """`column + factor * other operator value` on bounded inputs, false if either is missing."""

    column: str
    factor: float
    other: str
    operator: Literal["<=", ">"]
    value: float

    @property
    def is_direct(self) -> bool:
        """Whether it is `column > other` or `column <= other`, on the inputs as they are."""
        return self.factor == -1 and self.value == 0


class InSet(Node, frozen=True):
    """True where the column is one of these categories."""

    column: str
    values: tuple[str, ...]

    def spelled_out(self) -> "Or":
        return Or(tuple(Comparison(self.column, "=", value) for value in self.values))


class Missing(Node, frozen=True):
    """True where the column has no value."""

    column: str


class Always(Node, frozen=True):
    value: bool


class Not(Node, frozen=True):
    operand: "Rule"


class And(Node, frozen=True):
    operands: "tuple[Rule, ...]"


class Or(Node, frozen=True):
    operands: "tuple[Rule, ...]"


class Xor(Node, frozen=True):
    left: "Rule"
    right: "Rule"


Condition = Comparison | PairComparison | InSet | Missing
Rule = Condition | Always | Not | And | Or | Xor


class Constant(Node, frozen=True):
    value: float


class Feature(Node, frozen=True, omit_defaults=True):
    """`(column - centre) / scale` on the bounded input, bounded in turn; 0 on a missing value.

    With `references`, the input is a count divided by its row's depth, which is their sum. It is
    missing unless that is above 0. A model has only one set of references.
    """

    column: str
    centre: float = 0.0
    scale: float = 1.0
    references: tuple[str, ...] = ()


class Ramp(Node, frozen=True):
    """0 at or below `low`, 1 at or above `high`, and even between; 0 on a missing value."""

    column: str
    low: float
    high: float


class Arithmetic(Node, frozen=True):
    """One operation, with its result bounded. Division by zero gives 1."""

    operator: Literal["+", "-", "*", "/"]
    left: "Expression"
    right: "Expression"


class IfNegative(Node, frozen=True):
    """`then` where `test` is below zero, else `otherwise`."""

    test: "Expression"
    then: "Expression"
    otherwise: "Expression"


class Clip(Node, frozen=True):
    """The operand held within `-limit` and `limit`."""

    operand: "Expression"
    limit: float


Formula = Constant | Feature | Ramp | Arithmetic | IfNegative | Clip

# Where a number is wanted, a rule counts as 1 or 0. This is how categories enter formulas.
Expression = Rule | Formula

# What a line of a scorecard can be.
CardLine = Rule | Ramp


def children(node: Expression) -> tuple[Expression, ...]:
    match node:  # a large formula is nearly all of the first two
        case Feature():
            return ()
        case Arithmetic() | Xor():
            return node.left, node.right
        case And() | Or():
            return node.operands
        case Not() | Clip():
            return (node.operand,)
        case IfNegative():
            return node.test, node.then, node.otherwise
    return ()


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, parents first and from left to right."""
    waiting = [expression]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(children(node))


def columns_of(expression: Expression) -> Iterator[str]:
    """The name of each column read, as often as it is read."""
    for node in walk(expression):
        if isinstance(node, Condition | Feature | Ramp):
            yield node.column
        if isinstance(node, PairComparison):
            yield node.other
        if isinstance(node, Feature):
            yield from node.references


def counted_features(expressions: Iterable[Expression]) -> list[Feature]:
    """The features that are divided by depth."""
    nodes = (node for expression in expressions for node in walk(expression))
    return [node for node in nodes if isinstance(node, Feature) and node.references]


def count_nodes(expression: Expression) -> int:
    """Leaves and operators. `a AND b AND c` has two operators, as it reads."""
    return sum(len(n.operands) - 1 if isinstance(n, And | Or) else 1 for n in walk(expression))


def count_comparisons(expression: Expression) -> int:
    """A ramp counts as one, and a set as one for each eight categories."""
    return sum(
        math.ceil(len(node.values) / _CATEGORIES_PER_COMPARISON) if isinstance(node, InSet) else 1
        for node in walk(expression)
        if isinstance(node, Condition | Ramp)
    )
