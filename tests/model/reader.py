"""Reads a printed model as docs/models.md tells a person to, one row at a time.

It shares no code with the product, so it is also the slow twin of prediction.
"""

import ast
import math
import operator
import re

from tests.model.generated import category_of

QUOTED = r'"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`'
NUMBER = r"-?\d+\.?\d*(?:e[+-]\d+)?"
LABEL = rf"(?:{QUOTED}|[\w.+\-<>=/]+)"
TOKEN = re.compile(rf"{QUOTED}|{NUMBER}|[\w.]+|[<>!]=|\S")
GAIN = rf"\+?({NUMBER}) for ({LABEL})"
SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: left / right if right else 1.0,
}


def unquoted(token):
    if token[0] == "`":
        token = re.sub(r'\\.|"', lambda m: {"\\`": "`", '"': '\\"'}.get(m[0], m[0]), token)
        return ast.literal_eval(f'"{token[1:-1]}"')
    return ast.literal_eval(token) if token[0] == '"' else token


def bound(number):
    return 0.0 if abs(number) < 1e-100 else max(-1e100, min(number, 1e100))


class Reading:
    """The value of one expression's tokens on one row."""

    def __init__(self, tokens, row, scales=None, limit=math.inf):
        self.waiting, self.row, self.scales, self.limit = tokens[::-1], row, scales, limit

    def next_is(self, *tokens):
        return bool(self.waiting) and self.waiting[-1] in tokens

    def take(self, expected=None):
        token = self.waiting.pop()
        assert expected in (None, token)
        return token

    def cell(self):
        value = self.row.get(unquoted(self.take()))
        value = category_of(value) if isinstance(value, str) else value
        return None if value != value else value

    def until(self, closing, value):
        self.take(closing)
        return value

    def rule(self):
        truth, words = self.condition(), set()
        while self.next_is("AND", "OR", "XOR"):
            words.add(word := self.take())
            truth = SIGNS[word](truth, self.condition())
        assert len(words) < 2, "a reader should not need to know which word binds more tightly"
        return truth

    def condition(self):
        if self.next_is("always", "never"):
            return self.take() == "always"
        if self.next_is("NOT", "("):
            return not self.condition() if self.take() == "NOT" else self.until(")", self.rule())
        left = self.cell()
        if self.next_is("is"):
            self.take()
            return (self.take() == "missing") == (left is None)
        if self.next_is("+", "-"):
            factor = float(self.take() + "1")
            if self.waiting[-2] == "*":
                factor *= self.until("*", float(self.take()))
            other = self.cell()
            left = None if None in (left, other) else bound(left) + factor * bound(other)
        compare, right = SIGNS[self.take()], self.take()
        return left is not None and compare(left, unquoted(right) if '"' in right else float(right))

    def formula(self, signs=("+", "-")):
        operand = self.operand if "*" in signs else lambda: self.formula(("*", "/"))
        value = operand()
        while self.next_is(*signs):
            value = bound(SIGNS[self.take()](value, operand()))
        return value

    def operand(self):
        if self.next_is("(", "["):
            is_rule = self.take() == "["
            return (
                self.until("]", self.rule() + 0.0) if is_rule else self.until(")", self.formula())
            )
        if re.fullmatch(NUMBER, self.waiting[-1]):
            return float(self.take())
        if self.waiting[-2:-1] == ["("]:
            return self.until(")", self.call(self.until("(", self.take())))
        return bound(self.cell() or 0.0)

    def call(self, name):
        if name == "clip":
            value, low = self.until(",", self.formula()), self.until(",", self.formula())
            return max(low, min(value, self.formula()))
        if name == "if":
            test, zero = self.until("<", self.formula()), self.until(",", self.formula())
            then, otherwise = self.until(",", self.formula()), self.formula()
            return then if test < zero else otherwise
        centre, scale = self.scales[f"{name}({self.waiting[-1]})"]
        value = self.cell()
        scaled = 0.0 if value is None else bound((bound(value) - centre) / scale)
        return max(-self.limit, min(scaled, self.limit))


def read_rule(text):
    tokens = TOKEN.findall(text)
    return lambda row: Reading(tokens, row).rule()


def read_model(text):
    """A function from a dict row to the text of its label."""
    if text.startswith("ALWAYS "):
        return lambda _: unquoted(text.removeprefix("ALWAYS "))
    if re.match("When| +Points for", text):
        return read_scorecard(text)
    text = re.sub(r"\n +(?! |centre +scale)", " ", text)
    if rule := re.match(rf"IF (.*)\nTHEN ({LABEL})\nELSE ({LABEL})\n", text + "\n"):
        holds = read_rule(rule[1])
        return lambda row: unquoted(rule[2] if holds(row) else rule[3])
    return read_formulas(text)


def in_order_of_ties(text):
    ties = re.search(rf"A tie goes to (?:the first of )?((?:{LABEL}(?:, | rather than )?)+)", text)
    return list(map(unquoted, re.findall(LABEL, ties[1].replace(" rather than", "").rstrip("."))))


def read_scorecard(text):
    header, *lines = text.partition("\n\n")[0].splitlines()
    labels, columns = in_order_of_ties(text), None
    start = header.index("Points")
    if header.endswith("Points for"):
        columns = re.findall(LABEL, lines.pop(0)[start:].removesuffix("Rows  Right"))
    rules, gains = [], []
    for line in lines:
        # Two spaces outside quotes end the first cell, and an indented line continues a rule.
        cell = re.match(rf" *(?:{QUOTED}|\S)(?:{QUOTED}|\S| (?! ))*", line)[0]
        if len(cell) - len(cell.lstrip()) >= start:
            cell = ""
        if not line.startswith(" "):
            rules, gains = [*rules, ""], [*gains, []]
        rules[-1] += cell
        if columns:
            cells = line[len(cell) :].split()
            gains[-1] += (gain for gain in zip(cells, columns, strict=False) if gain[0] != ".")
        else:
            gains[-1] += re.findall(GAIN, line[len(cell) :])
    rules = list(map(read_rule, rules))

    def predict(row):
        totals = dict.fromkeys(labels, 0.0)
        for holds, given in zip(rules, gains, strict=True):
            for points, label in given if holds(row) else ():
                totals[unquoted(label)] += float(points)
        return max(totals, key=totals.get)

    return predict


def read_formulas(text):
    formulas = {name: TOKEN.findall(rest) for name, rest in re.findall(r"(?m)^(f\d+) = (.*)", text)}
    rows = re.findall(rf"(?m)^(z\d*\(.*\)) +({NUMBER}) +({NUMBER})$", text)
    scales = {name: (float(centre), float(scale)) for name, centre, scale in rows}
    clipped = re.search(rf"(?m)^z\(x'*\) = clip\(.*, ({NUMBER})\)$", text)
    limit = float(clipped[1]) if clipped else math.inf
    scores = re.findall(rf"(?m)^score(?:\(({LABEL})\))? = (.*)", text)
    decision = re.match(rf"IF score (\S+) (\S+) THEN ({LABEL}) ELSE ({LABEL})", text)

    def predict(row):
        values = {
            f: Reading(tokens, row, scales, limit).formula() for f, tokens in formulas.items()
        }
        totals = {label: add_up(score, values) for label, score in scores}
        if decision:
            sign, cut, then, otherwise = decision.groups()
            return unquoted(then if SIGNS[sign](totals[""], float(cut)) else otherwise)
        return unquoted(max(totals, key=totals.get))

    return predict


def add_up(score, values):
    total = 0.0
    for addend in re.split(r" (?=[+-] )", score):
        factors = addend.removeprefix("+ ").replace("- ", "-1 * ").split(" * ")
        total += math.prod(values[name] if name in values else float(name) for name in factors)
    return total
