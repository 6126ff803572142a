"""Reads a printed model as docs/models.md tells a person to, one row at a time.

It shares no code with the product, so it is also the slow twin of prediction.
"""

import ast
import math
import operator
import re
from collections import defaultdict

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

    def __init__(self, tokens, row, scales=None, limit=math.inf, special=None):
        self.special = special or {}
        self.waiting, self.row, self.scales, self.limit = tokens[::-1], row, scales, limit

    def next_is(self, *tokens):
        return bool(self.waiting) and self.waiting[-1] in tokens

    def take(self, expected=None):
        token = self.waiting.pop()
        assert expected in (None, token)
        return token

    def cell(self):
        """The value, and that value unless it is a special code."""
        value = self.row.get(name := unquoted(self.take()))
        value = category_of(value) if isinstance(value, str) else value
        value = None if value != value else value
        return value, None if value in self.special.get(name, ()) else value

    def ramp(self, value, low, high):
        return (
            0.0
            if value is None
            else bound((min(max(bound(value), low), high) - low) / (high - low))
        )

    def line(self):
        if self.waiting[-2:-1] != ["rises"]:
            return self.rule()
        (_, value), (_, _, low, _, high) = self.cell(), self.waiting[::-1]
        return self.ramp(value, float(low), float(high))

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
        raw, left = self.cell()
        if self.next_is("is"):
            self.take()
            return (self.take() == "missing") == (raw is None)
        if self.next_is("in"):
            count = self.waiting[::-1].index("}") + 1
            return raw in [unquoted(self.take()) for _ in range(count)][2::2]
        if self.next_is("+", "-"):
            factor = float(self.take() + "1")
            if self.waiting[-2] == "*":
                factor *= self.until("*", float(self.take()))
            _, other = self.cell()
            left = None if None in (left, other) else bound(left) + factor * bound(other)
        return self.comparison(raw, left)

    def comparison(self, raw, left):
        sign = self.take()
        if '"' in self.waiting[-1][0]:
            right = unquoted(self.take())
        else:
            right = float(self.take()) if re.fullmatch(NUMBER, self.waiting[-1]) else self.cell()[1]
        truth = None not in (left, right) and SIGNS[sign](left, right)
        while self.next_is("or"):
            self.take()
            truth |= raw is None if self.take() == "missing" else raw is not None and left is None
        return truth or (sign == "=" and raw == right)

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
        return bound(self.cell()[1] or 0.0)

    def call(self, name):
        if name == "clip":
            value, low = self.until(",", self.formula()), self.until(",", self.formula())
            return max(low, min(value, self.formula()))
        if name == "if":
            test, zero = self.until("<", self.formula()), self.until(",", self.formula())
            then, otherwise = self.until(",", self.formula()), self.formula()
            return then if test < zero else otherwise
        if name == "ramp":
            value, low = self.until(",", self.cell()[1]), self.until(",", self.formula())
            return self.ramp(value, low, self.formula())
        column, (_, value) = self.waiting[-1], self.cell()
        if self.next_is("/"):
            column += f" {self.take()} {self.take('depth')}"
            value = self.per_depth(value)
        centre, scale = self.scales[f"{name}({column})"]
        scaled = 0.0 if value is None else bound((bound(value) - centre) / scale)
        return max(-self.limit, min(scaled, self.limit))

    def per_depth(self, count):
        names, depth = self.scales["depth"][::2], 0.0
        references = [Reading([name], self.row, special=self.special).cell()[1] for name in names]
        if None in (count, *references):
            return None
        for reference in references:
            depth += bound(reference)
        return bound(count) / depth if depth > 0 else None

    def score(self, formulas):
        """Weighted terms, each written out or one of the `formulas`, whose values are given."""
        total, sign = 0.0, "+"
        while sign:
            factors = []
            while not factors or (self.next_is("*") and self.take()):
                factors.append(formulas[self.take()] if self.next_is(*formulas) else self.operand())
            total = SIGNS[sign](total, math.prod(factors))
            sign = self.waiting and self.take()
        return total


def read_rule(text, special=None):
    tokens = TOKEN.findall(text)
    return lambda row: Reading(tokens, row, special=special).line()


def read_model(text):
    """A function from a dict row to the text of its label."""
    if always := re.match(rf"ALWAYS ({LABEL})", text):
        return lambda _: unquoted(always[1])
    is_card = re.match("When| +Points for", text)
    text = re.sub(r"\n +(?! |centre +scale)", " ", re.sub("^ +Points for\n", "", text))
    special = {
        unquoted(name): list(map(float, codes.split(",")))
        for codes, names in re.findall(r"(?m)^Special codes (.*?) in (.*)\.$", text)
        for name in TOKEN.findall(names)[::2]
    }
    if rule := re.match(rf"IF (.*)\nTHEN ({LABEL})\nELSE ({LABEL})\n", text):
        holds = read_rule(rule[1], special)
        return lambda row: unquoted(rule[2] if holds(row) else rule[3])
    totals, decide = (read_card if is_card else read_formulas)(text, special), read_decision(text)
    return lambda row: decide(totals(row))


def read_decision(text):
    """A function from each class's points, or the one score under "", to the label."""
    if found := re.search(rf"(?m)^IF (\w+) (\S+) (\S+).* THEN ({LABEL}) ELSE ({LABEL})", text):
        word, sign, cut, then, otherwise = found.groups()
        if word == "risk":
            scale = float(re.search(r"exp\(-([^s* ]*)", text)[1] or 1)
            cut = -math.log(100 / float(cut[:-1]) - 1) / scale
        return lambda totals: unquoted(then if SIGNS[sign](totals[""], float(cut)) else otherwise)
    labels = re.findall(LABEL, re.search(r"A tie goes to the first of (.*)\.", text)[1])
    bonuses = re.findall(GAIN, "".join(re.findall(r"not the risk, add (.*)\.", text)))
    bonus = {label: float(points) for points, label in bonuses}
    return lambda totals: unquoted(max(labels, key=lambda c: totals.get(c, 0) + bonus.get(c, 0)))


def read_card(text, special):
    header, *lines = text.partition("\n\n")[0].splitlines()
    header = re.sub(" +Rows +R[a-z]+$", "", header).removeprefix("When").strip()
    columns = [""] if header.startswith("Points for") else re.findall(LABEL, header)
    card = []
    for line in lines:
        # Two spaces outside quotes end the rule.
        rule = re.match(rf"(?:{QUOTED}|\S| (?! ))*", line)[0]
        cells = line[len(rule) :].replace("0 to ", "")
        gains = (
            re.findall(GAIN, cells)
            if header == "Points"
            else zip(cells.split(), columns, strict=False)
        )
        card.append((read_rule(rule, special), [gain for gain in gains if gain[0] != "."]))

    def totals(row):
        found = defaultdict(float)
        for value, gains in card:
            for points, label in gains:
                found[label] += float(points) * value(row)
        return found

    return totals


def read_formulas(text, special):
    formulas = {name: TOKEN.findall(rest) for name, rest in re.findall(r"(?m)^(f\d+) = (.*)", text)}
    rows = re.findall(rf"(?m)^(z\d*\(.*\)) +({NUMBER}) +({NUMBER})$", text)
    scales = {name: (float(centre), float(scale)) for name, centre, scale in rows}
    scales["depth"] = TOKEN.findall("".join(re.findall(r"(?m)^depth = (.*)", text)))
    clipped = re.search(rf"(?m)^z\(x'*\) = clip\(.*, ({NUMBER})\)$", text)
    limit = float(clipped[1]) if clipped else math.inf
    scores = re.findall(rf"(?m)^score(?:\(({LABEL})\))? = (.*)", text)

    def totals(row):
        values = {
            f: Reading(its, row, scales, limit, special).formula() for f, its in formulas.items()
        }
        return {
            label: Reading(TOKEN.findall(score), row, scales, limit, special).score(values)
            for label, score in scores
        }

    return totals
