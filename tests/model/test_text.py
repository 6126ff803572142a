"""The printed model is the model."""

import math
from pathlib import Path

import pytest

import evorules
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Arithmetic, Clip, Comparison, Constant, Feature
from evorules._model.spec import Support, Term
from evorules._model.text import expression_text, one_line
from tests.model.generated import MODELS, ROWS, TABLE, Generator, model_of
from tests.model.reader import TOKEN, Reading, read_model

SAMPLES = Path(__file__).parent / "samples"


def test_whoever_follows_the_text_gets_the_labels_of_predict():
    for model in [*MODELS, *(Generator(seed, rich=True).model() for seed in range(100, 140))]:
        text = str(model)
        read = list(map(read_model(text), ROWS[:60]))
        assert read == list(map(str, model.predict(TABLE[:60]).tolist())), text


def test_bounds_are_only_skipped_where_they_change_nothing():
    """The reader bounds every value. These numbers reach both bounds within a few operations."""
    numbers = [1e-99, 3e-85, 1e-60, 1e-34, 0.1, 1.0, 1e34, 1e60, 1e100]

    def formula(depth):
        if depth:
            return Arithmetic(generator.choice("+-*/"), formula(depth - 1), formula(depth - 1))
        if generator.random() < 0.3:
            return Constant(generator.choice([*numbers, *edges[:12]]))
        return Clip(Feature(generator.choice("xy"), centre, scale), limit)

    for seed in range(400):
        generator = Generator(seed, numeric=["x", "y"])
        centre, scale, limit = generator.choice([0.0, *numbers]), *generator.choices(numbers, k=2)
        edges = [math.nextafter(n, towards) for n in numbers[1:] for towards in (0, math.inf)]
        generator.thresholds = [centre, 1e-101]
        expression, rows = formula(seed % 4), generator.rows(30)
        tokens = TOKEN.findall(expression_text(expression))
        scales = dict.fromkeys(["z(x)", "z(y)"], (centre, scale))
        read = [Reading(tokens, row, scales, limit).formula() for row in rows]
        assert evaluate(expression, generator.table(rows)).tolist() == read, seed


def test_a_rule_reads_like_this():
    assert str(evorules.load(SAMPLES / "format-1-rule.json")).splitlines() == [
        'IF price > 0.057 OR (day = "Sun" AND NOT (demand >= 0.25))',
        "THEN UP",
        "ELSE DOWN",
        "",
        "The classes are DOWN, UP.",
        "Every row gets +1 for DOWN.",
        "The rule adds +2 for UP.",
        "A point is 1 in log odds.",
        "",
        "Notes: A comparison is false if a value is missing.",
    ]


def test_a_card_of_two_classes_has_one_score_and_the_rate_of_the_positive_class():
    generator = Generator(0, numeric=["x", "y"])
    terms = [
        Term(Comparison("x", ">", 1), (12, 0), Support(12_000, 11_999)),
        Term(Comparison("y", "<=", 0.25), (0, 5), Support(40, 30)),
    ]
    assert str(generator.build(["no", "yes"], [1, 0], terms)).splitlines()[:10] == [
        "When       Points for yes    Rows     Rate",
        "always                 -1",
        "x > 1                 -12  12,000  0.0083%",
        "y <= 0.25              +5      40      75%",
        "",
        "IF risk > 50% THEN yes ELSE no",
        "risk = 1 / (1 + exp(-0.1 * score))",
        "",
        "Score  -12  -10   -8   -6   -4   -2    0   +2   +4",
        "Risk   23%  27%  31%  35%  40%  45%  50%  55%  60%",
    ]
    line = one_line(generator.build(["no", "yes"], [1, 0], terms))
    assert line == "x > 1: -12 for yes; y <= 0.25: +5 for yes; always: -1 for yes"
    alone = str(generator.build(["no", "yes"], [1, 0], terms[1:]))
    assert "covers 40 training rows and is right on 75%" in alone


def test_points_for_several_classes_get_a_column_each():
    terms = [Term(Comparison("x", ">", 1), (0, 3, 12)), Term(Comparison("y", ">", 1), (5, 0, 0))]
    model = Generator(0, numeric=["x", "y"]).build(["red", "green", "blue"], [0, 0, 0], terms)
    assert str(model).splitlines()[:4] == [
        "       Points for",
        "When   red  green  blue",
        "x > 1    .      3    12",
        "y > 1    5      .     .",
    ]


def test_a_scorecard_keeps_the_rules_on_one_column_together():
    rules = [("y", 9, 4), ("x", 1, 5), ("y", 2, 3)]
    terms = [Term(Comparison(name, ">", value), (0, points)) for name, value, points in rules]
    lines = str(Generator(0, numeric=["x", "y"]).build([0, 1], [0, 0], terms)).splitlines()
    assert [line[:5] for line in lines[1:4]] == ["y > 2", "y > 9", "x > 1"]


def test_scaling_is_shown_once_for_each_column():
    x, y = Clip(Feature("x", 2050, 2100), 2.0), Clip(Feature("y", -0.5, 3), 2.0)
    assert str(model_of(Arithmetic("-", Arithmetic("*", x, y), x))).splitlines()[:9] == [
        "IF score > 0 THEN yes ELSE no",
        "score = -0.5 + f1",
        "",
        "f1 = z(x) * z(y) - z(x)",
        "",
        "z(x') = clip((x' - centre) / scale, -2, 2)",
        "      centre  scale",
        "z(x)    2050   2100",
        "z(y)    -0.5      3",
    ]


def test_no_column_or_label_prints_like_a_word_of_the_model():
    names = ["f1", "f2", "score", "z"]
    f1, f2, score, z = (Feature(name) for name in names)
    formula = Arithmetic("*", Arithmetic("+", f2, score), Arithmetic("-", f1, z))
    model = model_of(formula, ["f1", "score"], numeric=names)
    assert str(model).splitlines()[:4] == [
        'IF score > 0 THEN "score" ELSE "f1"',
        "score = -0.5 + f1",
        "",
        "f1 = (`f2` + `score`) * (`f1` - `z`)",
    ]
    [reason] = model.explain([[2, 1, 1, 1]])
    assert reason.startswith('f1 of `f2`, `score`, `f1`, `z` (+2 for "score")')
    assert '[label="`f1`"]' in evorules.export(model, "dot")
    assert r"\texttt{{\char96}f1{\char96}}" in evorules.export(model, "latex")
    rule = model_of(Comparison("score", ">", 1), numeric=names)
    assert str(rule).startswith("IF score > 1\n")


@pytest.mark.parametrize("width", [20, 100])
def test_the_users_text_cannot_act_on_a_terminal_or_a_notebook(width):
    for model in MODELS:
        assert str(model).replace("\n", "").isprintable()
        assert one_line(model, width).isprintable()
        assert len(one_line(model, width)) <= width
        assert model._repr_html_().count("<") == len(["<pre>", "</pre>"])
