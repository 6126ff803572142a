"""What Python and C have in common: each expression is one nest of operators and calls."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar

from evorules._export.categories import categories_by_column
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    Clip,
    Comparison,
    Constant,
    Expression,
    Feature,
    IfNegative,
    Missing,
    Not,
    Or,
    PairComparison,
    Rule,
    Xor,
)
from evorules._model.model import Model


def helpers_called_by(body: str, helpers: Mapping[str, str]) -> list[str]:
    """The source of those `helpers` that `body` needs. A helper may call the ones after it."""
    needed: list[str] = []
    for name, source in helpers.items():
        if re.search(rf"\b{name}\(", body + "".join(needed)):
            needed.append(source)
    return needed


class SourceWriter(ABC):
    """Numbers are looked up in `x`, with NaN for a gap, and categories in `c`."""

    # How the language writes each thing in which the two differ.
    templates: ClassVar[Mapping[str, str]]

    def __init__(self, model: Model) -> None:
        self.model = model
        self.numeric = [column.name for column in model.columns if not column.is_categorical]
        self.categories = categories_by_column(model)
        self.cells = {
            name: f"{array}[{self._fill('key', str(position), ascii(name))}]"
            for array, names in (("x", self.numeric), ("c", list(self.categories)))
            for position, name in enumerate(names)
        }

    @abstractmethod
    def is_category(self, column: str, category: str) -> str: ...

    @abstractmethod
    def is_no_category(self, column: str) -> str: ...

    def statements(self) -> Iterator[str]:
        """The statements that add each term to the array `total`."""
        for term in self.model.terms:
            yield f"value = {self._number(term.expression)}"
            for index, weight in enumerate(term.points):
                if weight:
                    yield f"total[{index}] += {self._fill('product', repr(weight), 'value')}"

    def _fill(self, template: str, *parts: str) -> str:
        return self.templates[template].format(*parts)

    def _number(self, node: Expression) -> str:
        match node:
            case Constant(value):
                return repr(value)
            case Feature(column, centre, scale):
                return f"scaled({self.cells[column]}, {centre!r}, {scale!r})"
            case Arithmetic("/", left, right):
                return f"divide({self._number(left)}, {self._number(right)})"
            case Arithmetic(operator, left, right):
                return f"bound({self._number(left)} {operator} {self._number(right)})"
            case IfNegative(test, then, otherwise):
                return self._fill(
                    "choice",
                    f"{self._number(test)} < 0",
                    self._number(then),
                    self._number(otherwise),
                )
            case Clip(operand, limit):
                return f"clip({self._number(operand)}, {limit!r})"
        return self._fill("choice", self._truth(node), "1.0", "0.0")

    def _truth(self, rule: Rule) -> str:
        match rule:
            case Always(value):
                return self._fill("true" if value else "false")
            case Not(operand):
                return self._fill("not", self._truth(operand))
            case And(operands) | Or(operands):
                word = self._fill("and" if isinstance(rule, And) else "or")
                return f"({f' {word} '.join(map(self._truth, operands))})"
            case Xor(left, right):
                return f"({self._truth(left)} != {self._truth(right)})"
            case PairComparison(column, factor, other, operator, value):
                scaled = self._fill("product", repr(factor), f"bound({self.cells[other]})")
                return f"(bound({self.cells[column]}) + {scaled} {operator} {value!r})"
            case Missing(column):
                return self._is_missing(column)
        return self._comparison(rule)

    def _is_missing(self, column: str) -> str:
        if column in self.categories:
            return self.is_no_category(column)
        return self._fill("no number", self.cells[column])

    def _comparison(self, comparison: Comparison) -> str:
        column, operator, value = comparison.column, comparison.operator, comparison.value
        if operator not in ("=", "!="):
            return f"({self.cells[column]} {operator} {value!r})"
        if isinstance(value, str):
            equal = self.is_category(column, value)
        else:
            equal = f"({self.cells[column]} == {value!r})"
        if operator == "=":
            return equal
        return self._fill("not", f"({self._is_missing(column)} {self._fill('or')} {equal})")
