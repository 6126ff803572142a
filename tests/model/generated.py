"""Seeded random models, and rows that sit on their edges."""

import math
import random
from datetime import datetime

import numpy as np
from msgspec.structs import replace

from evorules._data.cells import MISSING, category_text
from evorules._data.table import Table, category_code
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    Clip,
    Comparison,
    Constant,
    Feature,
    IfNegative,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Ramp,
    Xor,
)
from evorules._model.model import simplified_model, with_true_risks
from evorules._model.spec import Support, Term

NUMERIC = [
    "HLA-DRB1",
    "1007_s_at",
    "select",
    'a"b',
    "größe",
    "x); DROP TABLE t;--",
    "*/",
    "v1",
    "true",
    "AND",
    "f1",
]
CATEGORICAL = ["data", "it's {0} `%s`\\\n\x1b[2J"]
CATEGORIES = ["red", "2", "true", "O'Brien\\", '"; --', "??/ ${x} é 語", "a\r\nb", "bound(", "-"]
OTHER_CELLS = ["unseen", "RED", None, " red ", "2.0", "TRUE", "", " ", "NA", " ?", "\\N"]
LABELS = [
    ["no", "yes"],
    [-1, 1],
    [False, True],
    [0.5, 2.0, 7.25],
    ["*/ %d", "=1+1", "THEN", "\\'\"\n&lt; $_^#~{", "größe"],
    ["only"],
]
THRESHOLDS = [0.0, 1.0, 2.0, -0.5, 0.057, 0.1, 1 / 3, 1e-7, 123456.789, 1e-300, -1e300]
EXTREMES = [math.nan, math.nan, math.inf, -math.inf, -0.0, 1e300, 1e100, 1e-100, 1e-60, 5e-324]


class Generator(random.Random):
    """With few columns and thresholds, a rule's conditions often bear on one another."""

    def __init__(self, seed, numeric=NUMERIC, thresholds=THRESHOLDS, *, rich=False):
        super().__init__(seed)
        self.numeric, self.thresholds = numeric, thresholds
        # A rich model may have ramps, sets, special codes and decision points.
        self.rich, self.special = (
            rich,
            {name: [1.0, -0.5][: 1 + len(name) % 2] for name in numeric[::2] if rich},
        )
        self.share_clipped = [0, 0.5, 1][seed % 3]
        self.names = (*numeric, *CATEGORICAL)
        self.is_categorical = np.array([name in CATEGORICAL for name in self.names])

    def condition(self):
        column, value, kind = self.choice(self.numeric), self.choice(self.thresholds), self.random()
        if self.rich and kind < 0.12:
            return InSet(
                self.choice(CATEGORICAL), tuple(self.sample(CATEGORIES, self.choice([2, 3, 9])))
            )
        if self.rich and kind < 0.18:
            return PairComparison(
                column, -1.0, self.choice(self.numeric), self.choice(["<=", ">"]), 0.0
            )
        if kind < 0.6:
            return Comparison(column, self.choice(["<", "<=", ">", ">=", "=", "!="]), value)
        if kind < 0.75:
            return Comparison(
                self.choice(CATEGORICAL), self.choice(["=", "!="]), self.choice(CATEGORIES)
            )
        if kind < 0.88:
            factor, other = self.choice([1.0, -1.0, 0.9, -0.1]), self.choice(self.numeric)
            return PairComparison(column, factor, other, self.choice(["<=", ">"]), value)
        return Missing(self.choice(self.names)) if kind < 0.98 else Always(self.random() < 0.5)

    def ramp(self):
        ends = self.sample(
            [value for value in self.thresholds if 1e-9 < abs(value) < 1e9 or not value], 2
        )
        return Ramp(self.choice(self.numeric), *sorted(ends))

    def rule(self, depth):
        kind = self.choice([And, And, Or, Or, Xor, Not, None]) if depth else None
        if kind in (And, Or):
            return kind(tuple(self.rule(depth - 1) for _ in range(self.choice([2, 2, 3]))))
        if kind is Xor:
            return Xor(self.rule(depth - 1), self.rule(depth - 1))
        return Not(self.rule(depth - 1)) if kind else self.condition()

    def formula(self, depth):
        kind = self.random() * (1 if depth else 0.15)
        if self.rich and kind < 0.02:
            return self.ramp()
        if kind < 0.1:
            scaling = self.choice([(0.0, 1.0), (0.0, 1.0), (0.1, 3.0), (-2.0, 1e-60), (1.0, 1.0)])
            is_count = self.rich and kind > 0.08
            feature = Feature(
                self.choice(self.numeric), *scaling, tuple(self.numeric[:3] * is_count)
            )
            return Clip(feature, 2.0) if self.random() < self.share_clipped else feature
        if kind < 0.135:
            return Constant(self.choice([0.0, 1.0, -1.0, 0.1, 1e90, self.uniform(-1, 1)]))
        if kind < 0.15:
            return self.rule(1)
        if kind < 0.23:
            return IfNegative(*(self.formula(depth - 1) for _ in range(3)))
        if kind < 0.28:
            return Clip(self.formula(depth - 1), 4.0)
        return Arithmetic(self.choice("+-*/"), self.formula(depth - 1), self.formula(depth - 1))

    def model(self):
        classes, kind = self.choice(LABELS), self.choice(["rule", "card", "formulas"])
        if kind == "rule":
            expressions = [self.rule(4)]
        elif kind == "card":
            expressions = [self.rule(2) for _ in range(self.randrange(7))]
            expressions += [self.ramp() for _ in range(self.randrange(3) if self.rich else 0)]
        else:
            expressions = [self.formula(self.randint(1, 4)) for _ in range(self.randint(1, 3))]
        weights = [1.0, -1.0, 0.1, 0.2, -0.3] if kind == "formulas" else [0, 1, 2, 12, -3, -2]
        scored = self.sample(range(len(classes)), self.choice([1, len(classes)]))
        support = Support(1234, 1000) if kind != "formulas" and self.random() < 0.5 else None
        terms = [
            Term(
                expression,
                tuple(self.choice(weights) * (c in scored) for c in range(len(classes))),
                support,
            )
            for expression in expressions
        ]
        model = self.build(classes, [self.choice([0, 0, *weights[:2]]) for _ in classes], terms)
        return self.with_decision(model) if self.rich else model

    def with_decision(self, model):
        if len(model.classes) == 2:
            model = model.with_positive(self.choice(model.classes))
            if self.random() < 0.4:
                return model.with_threshold(self.choice([0.4, 0.55, self.uniform(0.4, 0.6)]))
        return with_true_risks(model, self.choices([1, 1, 1.2, 1.5], k=len(model.classes)))

    def build(self, classes, start, terms):
        return simplified_model(
            method="generated",
            names=self.names,
            is_categorical=self.is_categorical,
            classes=classes,
            start=start,
            terms=terms,
            log_odds_per_point=0.1,
            special=self.special,
        )

    def rows(self, count):
        """Dict rows with values at each threshold and one float to either side."""
        edges = [
            math.nextafter(value, towards)
            for value in self.thresholds
            for towards in (-math.inf, value, math.inf)
        ]
        numbers = [*edges, *EXTREMES, None, *(self.gauss(0, 2) for _ in range(10))]
        return [
            {name: self.choice(numbers) for name in self.numeric}
            | {name: self.choice([*CATEGORIES, *OTHER_CELLS]) for name in CATEGORICAL}
            for _ in range(count)
        ]

    def table(self, rows):
        cells = [[row[name] for name in self.names] for row in rows]
        values = [[_code(c) if isinstance(c, str) else c for c in row] for row in cells]
        texts = {_code(c): category_of(c) for row in cells for c in row if isinstance(c, str)}
        return Table(self.names, np.array(values, dtype=float), self.is_categorical, texts)


def category_of(text):
    return None if (category := category_text(text)) in MISSING else category.replace("RED", "red")


def _code(text):
    return None if (category := category_of(text)) is None else category_code(category)


MODELS = [Generator(seed).model() for seed in range(30)]
MODELS += [Generator(seed, rich=True).model() for seed in range(30, 80)]
ROWS = Generator(0).rows(300)
TABLE = Generator(0).table(ROWS)


def model_of(expression, classes=("no", "yes"), *, start=-0.5, numeric=("x", "y"), categorical=()):
    """The second class wins where the expression is above `-start`."""
    names = [*numeric, *categorical]
    return simplified_model(
        method="test",
        names=names,
        is_categorical=[name in categorical for name in names],
        classes=classes,
        start=(0, start),
        terms=[Term(expression, (0, 1))],
    )


def with_column(model, name, **fields):
    columns = (replace(c, **fields) if c.name == name else c for c in model.columns)
    return replace(model, columns=tuple(columns))


def date_model():
    """A model that says yes after noon on 1 June 2020, and rows with the labels no, yes, no, no."""
    model = with_column(model_of(Comparison("x", ">", 18414.5)), "x", time="date")
    moments = [datetime(2020, 6, 1, 12), datetime(2020, 6, 1, 12, 0, 1), datetime(1960, 1, 1), None]
    return model, [{"x": moment} for moment in moments]
