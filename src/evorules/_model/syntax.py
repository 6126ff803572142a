"""Reading rules and formulas back from the way that `notation` writes them."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, TypeVar, cast

from evorules._common.bounds import LARGEST, SMALLEST
from evorules._common.errors import InputError
from evorules._common.phrases import shown
from evorules._data.table import Label
from evorules._model.evaluation import bound
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    CardLine,
    Clip,
    Comparison,
    Constant,
    Expression,
    Feature,
    IfNegative,
    InSet,
    Missing,
    Not,
    Operator,
    Or,
    PairComparison,
    Ramp,
    Rule,
    Xor,
)
from evorules._model.notation import PLAIN_COLUMN, PLAIN_LABEL, label_of
from evorules._model.simplify_rules import opposite
from evorules._model.validation import MAX_DEPTH, check_depth, too_deep

T = TypeVar("T")

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]|,\d)"
COLUMN = rf"`(?:\\.|[^`\\\n])*`|{PLAIN_COLUMN.pattern}"
OPERATOR = r"[<>!=]=|[<>=]"
# A word ends where a name could not go on.
END = r"(?![\w.])"

_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|.)")
_SPACE = re.compile(r"\s*")
_MISTYPED_OPERATORS = {"=<": "<=", "=>": ">=", "<>": "!=", "=!": "!="}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class Names:
    """What the statements of one text share: the columns' kinds, and their scalings.

    A column's kind is None while only its gaps have been asked about.
    """

    is_categorical: dict[str, bool | None] = field(default_factory=dict)
    scalings: dict[tuple[str, str], Feature] = field(default_factory=dict)
    limit: float | None = None
    coded: set[str] = field(default_factory=set)  # the columns that have special codes
    references: tuple[str, ...] = ()


class Scanner:
    """Reads one statement, which starts on `line` of a longer text, from left to right."""

    def __init__(self, text: str, names: Names, line: int | None = None) -> None:
        self.text, self.names, self._line = text, names, line
        self._at = self._last = self._depth = 0

    def error(self, cause: str) -> InputError:
        """For a fault in what was read last."""
        if self._line is None:
            return InputError(f"in the rule {shown(self.text)}: {cause}")
        line = self._line + self.text.count("\n", 0, self._last)
        return InputError(f"line {line:,}: {cause}")

    def sees(self, pattern: str) -> re.Match[str] | None:
        self._at = cast(re.Match[str], _SPACE.match(self.text, self._at)).end()
        return re.compile(pattern).match(self.text, self._at)

    def take(self, pattern: str) -> str:
        """The text that comes next if it matches, and otherwise nothing."""
        if found := self.sees(pattern):
            self._last, self._at = found.span()
        return found[0] if found else ""

    def expect(self, pattern: str, what: str = "") -> str:
        if found := self.take(pattern):
            return found
        what = what or shown(pattern.replace("\\", ""))
        if self.sees(r"(and|or|xor|not|then|else)\b"):
            what += " (the words AND, OR, XOR, NOT, THEN and ELSE are in capitals)"
        found = self.take(r"\S+")
        raise self.error(
            f"expected {what}, but " + (f"found {shown(found)}" if found else "nothing follows")
        )

    def words(self, text: str) -> None:
        """Expect these very words and signs."""
        for piece in re.findall(r"\w+|\S", text):
            self.expect(re.escape(piece) + r"\b" * piece.isalnum(), shown(piece))

    def finish(self) -> None:
        if self.sees(r"\S"):
            self.expect("(?!)", "the end of the line")

    def each(self, read: Callable[[], T]) -> list[T]:
        """Items with commas between them."""
        items = [read()]
        while self.take(","):
            items.append(read())
        return items

    def number(self, what: str = "a number", *, is_bounded: bool = True) -> float:
        text = self.expect(NUMBER, what)
        if not math.isfinite(number := float(text)) or (is_bounded and bound(number) != number):
            raise self.error(f"{shown(text)} is not 0 or of a size from {SMALLEST} to {LARGEST}")
        return number + 0.0

    def category(self) -> str:
        return _unquoted(self.expect(_QUOTED, "a category in double quotes"))

    def label(self) -> Label:
        text = self.expect(rf"{_QUOTED}|(?!(THEN|ELSE)\b){PLAIN_LABEL.pattern}", "a class")
        return _unquoted(text) if text[0] == '"' else label_of(text)

    def name(self) -> str:
        text = self.expect(rf"(?!(IF|THEN|ELSE|AND|OR|XOR|NOT){END})(?:{COLUMN})", "a column")
        return _unquoted(text) if text[0] == "`" else text

    def use(self, column: str, *, is_categorical: bool | None) -> str:
        known = self.names.is_categorical.setdefault(column, None)
        if is_categorical is not None:
            if known not in (None, is_categorical):
                raise self.error(f"{shown(column)} is used both as a number and as a category")
            self.names.is_categorical[column] = is_categorical
        return column

    def numeric(self) -> str:
        return self.use(self.name(), is_categorical=False)

    def card_line(self) -> CardLine:
        if not self.sees(rf"(?:{COLUMN})\s+rises\b"):
            return self.checked(self.rule)
        column = self.numeric()
        self.words("rises from")
        return self._ramp(column, "to")

    def checked(self, read: Callable[[], T]) -> T:
        """A whole expression, which may not be nested too deeply."""
        expression = read()
        try:
            check_depth(cast(Expression, expression))
        except InputError as error:
            raise self.error(str(error)) from error
        return expression

    def rule(self) -> Rule:
        operands, words = [self._operand()], set()
        while word := self.take(f"(AND|OR|XOR){END}"):
            words.add(word)
            if len(words) > 1:
                raise self.error(f"{' and '.join(sorted(words))} are mixed; put one in brackets")
            operands.append(self._operand())
        if "XOR" in words or not words:
            return reduce(Xor, operands)
        return (And if "AND" in words else Or)(tuple(operands))

    def formula(self, signs: str = "[-+]") -> Expression:
        """Products bind more tightly than sums, and each goes from left to right."""
        read = self.factor if signs == "[*/]" else lambda: self.formula("[*/]")
        value = read()
        while sign := self.take(signs):
            value = Arithmetic(cast(Literal["+", "-", "*", "/"], sign), value, read())
        return value

    def factor(self) -> Expression:
        if self.take(r"\("):
            return self._nested(self.formula, ")")
        if self.take(r"\["):
            return self._nested(self.rule, "]")
        if self.sees(r"[-+.\d]"):
            return Constant(self.number())
        if function := self.take(r"\w+\("):
            return self._nested(lambda: self._call(function[:-1]), ")")
        if formula := self.take(rf"f\d+{END}"):
            raise self.error(
                f"only a score can use {formula}; a column of that name is `{formula}`"
            )
        return Feature(self.numeric())

    def references(self) -> tuple[str, ...]:
        """Those that `/ depth` stands for, if that comes next."""
        if not self.take("/"):
            return ()
        self.words("depth")
        if not self.names.references:
            raise self.error("no line defines depth, such as: depth = ACTB + GAPDH")
        return self.names.references

    def limit(self) -> float:
        """The last two arguments of `clip`."""
        self.words(",")
        low = self.number()
        self.words(",")
        if not -low == (high := self.number()) > 0:
            raise self.error("the limits of clip must be a number below 0 and the same one above")
        return high

    def _nested(self, read: Callable[[], T], closing: str) -> T:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self.error(str(too_deep()))
        inside = read()
        self.words(closing)
        self._depth -= 1
        return inside

    def _operand(self) -> Rule:
        if word := self.take(f"(always|never){END}"):
            return Always(word == "always")
        if self.take(f"NOT{END}"):
            return Not(self._nested(self.rule, ")") if self.take(r"\(") else self._condition())
        return self._nested(self.rule, ")") if self.take(r"\(") else self._condition()

    def _condition(self) -> Rule:
        column = self.name()
        if self.take(r"is\b"):
            gap = Missing(self.use(column, is_categorical=None))
            word = self.expect(r"(missing|present)\b", "'missing' or 'present'")
            return gap if word == "missing" else Not(gap)
        if self.take(r"in\b"):
            self.words("{")
            values = tuple(dict.fromkeys(self.each(self.category)))
            self.words("}")
            return InSet(self.use(column, is_categorical=True), values)
        if self.sees(r"[-+]\s"):
            return self._sum_of_two(self.use(column, is_categorical=False))
        if slip := self.take("|".join(_MISTYPED_OPERATORS)):
            raise self.error(f"write {_MISTYPED_OPERATORS[slip]} in place of {slip}")
        hint = "a comparison such as > 5 (a name with spaces or signs goes in `backticks`)"
        operator = cast(Operator, self.expect(OPERATOR, hint).replace("==", "="))
        if operator in ("=", "!=") and not self.sees(r"[-+.\d]"):
            value = self.category()
            return Comparison(self.use(column, is_categorical=True), operator, value)
        self.use(column, is_categorical=False)
        if self.sees(rf"(?!(THEN|AND|OR|XOR){END})(?:{COLUMN})"):
            return _directly(column, operator, self.numeric())
        comparison = Comparison(column, operator, self.number(is_bounded=False))
        return comparison if operator in ("=", "!=") else self._or_missing(comparison)

    def _or_missing(self, comparison: Comparison) -> Rule:
        if not self.take(r"or\s+missing\b"):
            return comparison
        if self.take(r"or\s+special\b") or comparison.column not in self.names.coded:
            return Not(opposite(comparison))
        return Or((comparison, Missing(comparison.column)))

    def _sum_of_two(self, column: str) -> Rule:
        factor = float(f"{self.take('[-+]')}1")
        if self.sees(r"[.\d]"):
            factor *= self.number()
            self.words("*")
        other, operator = self.numeric(), self.expect("<=|>(?!=)", "<= or > after two columns")
        value = self.number(is_bounded=False)
        return PairComparison(column, factor, other, cast(Literal["<=", ">"], operator), value)

    def _ramp(self, column: str, between: str) -> Ramp:
        low = self.number()
        self.words(between)
        if not low < (high := self.number()):
            raise self.error(
                "a ramp goes from a lower value to a higher; its points may be negative"
            )
        return Ramp(column, low, high)

    def _call(self, function: str) -> Expression:
        if function == "clip":
            return Clip(self.formula(), self.limit())
        if function == "if":
            test = self.formula()
            self.words("< 0,")
            then = self.formula()
            self.words(",")
            return IfNegative(test, then, self.formula())
        if function == "ramp":
            column = self.numeric()
            self.words(",")
            return self._ramp(column, ",")
        if not re.fullmatch(r"z\d*", function):
            raise self.error(f"there is no function {shown(function)}, only z, clip, if and ramp")
        column = self.numeric()
        if (feature := self.names.scalings.get((function, column))) is None:
            raise self.error(f"the table of scales has no line for {function} of {shown(column)}")
        if self.references() != feature.references:
            raise self.error(
                f"divide {shown(column)} by depth both here and in the table of scales"
            )
        return feature if self.names.limit is None else Clip(feature, self.names.limit)


def parse_rule(text: str, coded: Iterable[str] = ()) -> CardLine:
    """One line of a card without its points, such as `age > 60 AND smoker = "yes"`.

    It is taken as it is written, and its columns are not checked against any table. Those
    that are `coded` have special codes.
    """
    scanner = Scanner(text, Names(coded=set(coded)))
    line = scanner.card_line()
    scanner.finish()
    return line


def _directly(column: str, operator: Operator, other: str) -> PairComparison:
    if operator in ("<", ">="):
        column, other = other, column
    return PairComparison(column, -1.0, other, ">" if operator in ("<", ">") else "<=", 0.0)


def _unquoted(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    return _ESCAPE.sub(character, text[1:-1])
