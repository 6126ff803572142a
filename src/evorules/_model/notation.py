"""Names, numbers and expressions as people read them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Self

from evorules._data.table import Label
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    CardLine,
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
    children,
    columns_of,
    walk,
)
from evorules._model.simplify_rules import opposite
from evorules._model.spec import ModelSpec, is_scorecard, single_rule_classes
from evorules._model.wrapping import Phrase, Text, enclose, joined, listed

_SUM, _PRODUCT = 0, 1

PLAIN_COLUMN = re.compile(r"[^\W\d][\w.]*")
PLAIN_LABEL = re.compile(r"[\w.+\-<>=/]+")
# A column or label that is spelled like one of the model's own words is quoted.
_RULE_WORDS = re.compile("IF|THEN|ELSE|AND|OR|XOR|NOT|ALWAYS|always|never|Rows|Right")
_CARD_WORDS = re.compile(f"{_RULE_WORDS.pattern}|score|risk")
_FORMULA_WORDS = re.compile(rf"{_CARD_WORDS.pattern}|f\d+|z\d*|depth|centre|scale|clip|ramp|if")


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")


def percent_text(risk: float, digits: int = 2) -> str:
    """A percentage, with so many digits of its distance from the nearer of 0% and 100%."""
    distance = max(min(risk, 1 - risk), 1e-12)
    text = f"{100 * risk:.{max(0, digits - 3 - math.floor(math.log10(distance)))}f}"
    return f"{text.rstrip('0').removesuffix('.') if '.' in text else text}%"


def label_of(text: str) -> Label:
    """What a label stands for if it is not in quotes."""
    if text in ("False", "True"):
        return text == "True"
    for kind in int, float:
        with suppress(ValueError):
            if str(number := kind(text)) == text and abs(number) < math.inf:
                return number
    return text


def quoted(text: str, mark: str = '"') -> str:
    """Text between marks, with nothing left in it that a terminal would act on."""

    def escaped(character: str) -> str:
        if character in (mark, "\\"):
            return f"\\{character}"
        return character if character.isprintable() else ascii(character)[1:-1]

    return mark + "".join(map(escaped, text)) + mark


def printable(text: str) -> str:
    return text if text.isprintable() else quoted(text)


class Notation:
    """Writes the expressions of one model. The first four methods spell the smallest pieces.

    A scaled column is written `z(column)`, or `z2(column)` and so on if it has several scalings.
    If all of them are clipped alike, `z` includes that.
    """

    def __init__(
        self, expressions: Iterable[Expression] = (), special: SpecialCodes = frozenset()
    ) -> None:
        expressions, self._coded = list(expressions), {column for column, _ in special}
        has_formulas = not all(isinstance(expression, CardLine) for expression in expressions)
        self._reserved = _FORMULA_WORDS if has_formulas else _RULE_WORDS
        self._names_gaps = False  # `x <= 5 or missing` in place of `NOT (x > 5)`
        self._columns = {name for expression in expressions for name in columns_of(expression)}
        uses = [use for expression in expressions for use in _scaled_features(expression)]
        limits = {limit for _, limit in uses}
        self._limit = limits.pop() if len(limits) == 1 else None
        self._scalings: dict[str, list[Feature]] = {}
        for feature in dict.fromkeys(feature for feature, _ in uses):
            self._scalings.setdefault(feature.column, []).append(feature)
        self._references = next((f.references for f, _ in uses if f.references), ())

    @classmethod
    def of(cls, model: ModelSpec) -> Self:
        notation = cls((term.expression for term in model.terms), model.special_codes)
        if is_scorecard(model.terms) and not single_rule_classes(model):
            notation._reserved, notation._names_gaps = _CARD_WORDS, True
        return notation

    def word(self, word: str) -> str:
        return word

    def sign(self, operator: str) -> str:
        return operator

    def number(self, number: float) -> str:
        return number_text(number)

    def verbatim(self, text: str) -> str:
        """The user's own text."""
        return text

    def column(self, name: str) -> str:
        is_plain = PLAIN_COLUMN.fullmatch(name) and not self._reserved.fullmatch(name)
        return self.verbatim(name if is_plain else quoted(name, "`"))

    def label(self, label: Label) -> str:
        text = str(label)
        is_plain = PLAIN_LABEL.fullmatch(text) and not self._reserved.fullmatch(text)
        is_plain = is_plain and label_of(text) == text
        return self.verbatim(quoted(text) if isinstance(label, str) and not is_plain else text)

    def rule(self, rule: CardLine) -> Text:
        if isinstance(rule, Ramp):
            low, high = self.number(rule.low), self.number(rule.high)
            span = f"{self.word('rises from')} {low} {self.word('to')} {high}"
            return f"{self.column(rule.column)} {span}"
        match rule := self._without_double_negation(rule):
            case Always(value):
                return self.word("always" if value else "never")
            case Not(Missing(column)):
                return f"{self.column(column)} {self.word('is present')}"
            case Not(Comparison(column) as comparison) if self._names_gap(rule):
                gaps = "or missing or special" if column in self._coded else "or missing"
                return f"{self.rule(opposite(comparison))} {self.word(gaps)}"
            case Not(operand):
                return enclose(f"{self.word('NOT')} (", self.rule(operand), ")")
            case And() | Or() | Xor():
                operands = [self._operand(operand) for operand in children(rule)]
                return joined(self.word(type(rule).__name__.upper()), operands)
        return self._condition(rule)

    def formula(self, node: Expression, binding: int = _SUM) -> Text:
        """The expression as a number, in brackets if it binds less tightly than `binding`."""
        match node:
            case Constant(value):
                return self.number(value)
            case Feature(column):
                return self.column(column) if node == Feature(column) else self._z(node)
            case Clip(Feature() as feature) if self._limit is not None:
                return self._z(feature)
            case Ramp(column, low, high):
                return self._call("ramp", self.column(column), *map(self.number, (low, high)))
            case Arithmetic():
                text = self._chain(node)
                return enclose("(", text, ")") if _binding(node) < binding else text
            case IfNegative(test, then, otherwise):
                question = enclose("", self.formula(test), f" {self.sign('<')} 0")
                return self._call("if", question, self.formula(then), self.formula(otherwise))
            case Clip(operand, limit):
                return self._clip(self.formula(operand), limit)
        return enclose("[", self.rule(node), "]")

    def head(self, node: Expression) -> str:
        """What stands for the node in a drawn tree, above its children."""
        match node:
            case Not() | And() | Or() | Xor():
                return type(node).__name__.upper()
            case Arithmetic(operator):
                return self.sign(operator)
            case IfNegative():
                return "if below 0"
            case Clip(_, limit):
                return f"clip to ±{self.number(limit)}"
            case Feature():
                return self._scaling(node)
            case Ramp():
                return str(self.rule(node))
        return str(self.formula(node) if isinstance(node, Constant) else self.rule(node))

    def scaling(self) -> str:
        """The definition of `z`."""
        variable = "x"
        while variable in self._columns:
            variable += "'"
        x, centre, scale = map(self.word, (variable, "centre", "scale"))
        scaled = f"({x} - {centre}) / {scale}"
        clipped = scaled if self._limit is None else self._clip(scaled, self._limit)
        return f"{self.word('z')}({x}) = {clipped}"

    def depth(self) -> list[Text]:
        """The definition of `depth`, if any count is divided by it."""
        if not self._references:
            return []
        total = joined("+", list(map(self.column, self._references)))
        return [enclose(f"{self.word('depth')} = ", total)]

    def unscaled(self, feature: Feature) -> str:
        column = self.column(feature.column)
        return f"{column} / {self.word('depth')}" if feature.references else column

    def scales(self) -> list[tuple[str, str, str]]:
        """Each `z(column)` with its centre and scale."""
        features = (feature for features in self._scalings.values() for feature in features)
        return [(self._z(f), self.number(f.centre), self.number(f.scale)) for f in features]

    def signed(self, number: float) -> str:
        return f"{'+' if number > 0 else ''}{self.number(number)}"

    def gains(self, points: Sequence[float], classes: Sequence[Label]) -> list[str]:
        """Such as `+12 for UP`, for each class that gets points, the most first."""
        word = self.word("for")
        given = sorted(zip(points, classes, strict=True), key=lambda gain: -gain[0])
        return [
            f"{self.signed(weight)} {word} {self.label(label)}" for weight, label in given if weight
        ]

    def addend(self, factor: float, text: str) -> str:
        """`+ factor * text`, with a negative factor subtracted and a factor of 1 left out."""
        times = "" if abs(factor) == 1 else f"{self.number(abs(factor))} {self.sign('*')} "
        return f"{'-' if factor < 0 else '+'} {times}{text}"

    def _condition(self, condition: Condition) -> Text:
        subject = self.column(condition.column)
        if isinstance(condition, Missing):
            return f"{subject} {self.word('is missing')}"
        if isinstance(condition, InSet):
            values = listed([self.verbatim(quoted(value)) for value in condition.values])
            return enclose(f"{subject} {self.word('in')} {self.sign('{')}", values, self.sign("}"))
        if isinstance(condition, PairComparison) and condition.is_direct:
            return f"{subject} {self.sign(condition.operator)} {self.column(condition.other)}"
        if isinstance(condition, PairComparison):
            subject += " " + self.addend(condition.factor, self.column(condition.other))
        value = condition.value
        text = self.verbatim(quoted(value)) if isinstance(value, str) else self.number(value)
        return f"{subject} {self.sign(condition.operator)} {text}"

    def _operand(self, rule: Expression) -> Text:
        assert isinstance(rule, Rule)
        text = self.rule(rule := self._without_double_negation(rule))
        is_compound = isinstance(rule, And | Or | Xor) or self._names_gap(rule)
        return enclose("(", text, ")") if is_compound else text

    def _names_gap(self, rule: Rule) -> bool:
        match rule:
            case Not(Comparison(_, "<" | "<=" | ">" | ">=")):
                return self._names_gaps
        return False

    def _without_double_negation(self, rule: Rule) -> Rule:
        match rule:
            case Not(Comparison(column, "!=", value)) if column not in self._coded:
                return Or((Comparison(column, "=", value), Missing(column)))
        return rule

    def _chain(self, node: Arithmetic) -> Phrase:
        """Operations go from left to right, and `a + (b + c)` rounds differently, so it stays."""
        binding = _binding(node)
        last = enclose(f"{self.sign(node.operator)} ", self.formula(node.right, binding + 1))
        if isinstance(node.left, Arithmetic) and _binding(node.left) == binding:
            return Phrase([*self._chain(node.left).parts, last])
        return Phrase([self.formula(node.left, binding), last])

    def _call(self, name: str, *arguments: Text) -> Text:
        return enclose(f"{self.word(name)}(", listed(arguments), ")")

    def _clip(self, text: Text, limit: float) -> Text:
        return self._call("clip", text, f"{self.number(-limit)}, {self.number(limit)}")

    def _z(self, feature: Feature) -> str:
        nth = self._scalings[feature.column].index(feature) + 1
        return f"{self.word(f'z{nth}' if nth > 1 else 'z')}({self.unscaled(feature)})"

    def _scaling(self, feature: Feature) -> str:
        text = self.unscaled(feature)
        if feature.centre:
            text += f" {'-' if feature.centre > 0 else '+'} {self.number(abs(feature.centre))}"
        if feature.scale == 1:
            return text
        return f"{f'({text})' if feature.centre else text} / {self.number(feature.scale)}"


def _scaled_features(expression: Expression) -> Iterator[tuple[Feature, float | None]]:
    """Each use of a column that is not taken as it is, with the limit that it is clipped to."""
    before = None
    for node in walk(expression):
        if isinstance(node, Feature) and isinstance(before, Clip):
            yield node, before.limit
        elif isinstance(node, Feature) and node != Feature(node.column):
            yield node, None
        before = node


def _binding(node: Arithmetic) -> int:
    return _SUM if node.operator in "+-" else _PRODUCT
