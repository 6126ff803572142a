"""The nodes that rules and formulas are made of. Columns are referred to by name."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

Operator = Literal["<", "<=", ">", ">=", "=", "!="]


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


Condition = Comparison | PairComparison | Missing
Rule = Condition | Always | Not | And | Or | Xor


class Constant(Node, frozen=True):
    value: float


class Feature(Node, frozen=True):
    """`(column - centre) / scale` on the bounded input, bounded in turn; 0 on a missing value."""

    column: str
    centre: float = 0.0
    scale: float = 1.0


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


Formula = Constant | Feature | Arithmetic | IfNegative | Clip

# Where a number is wanted, a rule counts as 1 or 0. This is how categories enter formulas.
Expression = Rule | Formula


def children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case And() | Or():
            return node.operands
        case Not() | Clip():
            return (node.operand,)
        case Xor() | Arithmetic():
            return node.left, node.right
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
        if isinstance(node, Condition | Feature):
            yield node.column
        if isinstance(node, PairComparison):
            yield node.other


def count_nodes(expression: Expression) -> int:
    """Leaves and operators. `a AND b AND c` has two operators, as it reads."""
    return sum(len(n.operands) - 1 if isinstance(n, And | Or) else 1 for n in walk(expression))


def count_comparisons(expression: Expression) -> int:
    return sum(isinstance(node, Condition) for node in walk(expression))
