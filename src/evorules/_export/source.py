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
    Xor,
    counted_features,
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
        self._ordinary = dict(self.cells)  # with gaps in place of the special codes
        for name, code in sorted(model.special_codes):
            self._ordinary[name] = f"gap_if({self._ordinary[name]}, {code!r})"

    @abstractmethod
    def is_category(self, column: str, category: str) -> str: ...

    @abstractmethod
    def is_no_category(self, column: str) -> str: ...

    def statements(self) -> Iterator[str]:
        """The statements that add each term to the array `total`."""
        for feature in counted_features(term.expression for term in self.model.terms)[:1]:
            depth = " + ".join(f"bound({self._ordinary[name]})" for name in feature.references)
            yield self._fill("declaration", "depth", depth)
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
            case Feature(column, centre, scale, references):
                cell = self._ordinary[column]
                cell = f"per_depth({cell}, depth)" if references else cell
                return f"scaled({cell}, {centre!r}, {scale!r})"
            case Ramp(column, low, high):
                return f"ramp({self._ordinary[column]}, {low!r}, {high!r})"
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
        return self._condition(rule)

    def _condition(self, condition: Condition) -> str:
        match condition:
            case PairComparison(column, _, other, operator) if condition.is_direct:
                return f"({self._ordinary[column]} {operator} {self._ordinary[other]})"
            case PairComparison(column, factor, other, operator, value):
                scaled = self._fill("product", repr(factor), f"bound({self._ordinary[other]})")
                return f"(bound({self._ordinary[column]}) + {scaled} {operator} {value!r})"
            case InSet():
                return self._truth(condition.spelled_out())
            case Missing(column):
                return self._is_missing(column)
        return self._comparison(condition)

    def _is_missing(self, column: str) -> str:
        if column in self.categories:
            return self.is_no_category(column)
        return self._fill("no number", self.cells[column])

    def _comparison(self, comparison: Comparison) -> str:
        column, operator, value = comparison.column, comparison.operator, comparison.value
        if isinstance(value, str):
            equal = self.is_category(column, value)
            if operator == "=":
                return equal
            return self._fill("not", f"({self._is_missing(column)} {self._fill('or')} {equal})")
        if operator == "=":
            return f"({self.cells[column]} == {value!r})"
        cell = self._ordinary[column]
        if operator == "!=":
            return f"({cell} < {value!r} {self._fill('or')} {cell} > {value!r})"
        return f"({cell} {operator} {value!r})"
