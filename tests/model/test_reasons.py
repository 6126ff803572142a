"""Each row's reasons are true of it, and are what sets it apart."""

import math
import re

import numpy as np
import pytest

import evorules
from evorules._data.table import Table
from evorules._model.expressions import And, Arithmetic, Comparison, Feature, Missing, Or
from evorules._model.model import with_training
from evorules._model.spec import Term
from tests.model.generated import Generator, model_of
from tests.model.reader import read_rule

CARD = """
When                     Points for yes
age rises from 20 to 60        0 to -20
debt > 10                           +10
debt > 50                           +10
debt = -7                            +4
owner > 0                           -30

IF risk > 50% THEN yes ELSE no
risk = 1 / (1 + exp(-0.1 * score))
Special codes -7 in debt.
"""


def trained_card():
    """Half the rows are 60 and half 20, two in five have debts, and one in twenty is an owner."""
    values = np.array([[20, 60] * 10, [20] * 4 + [60] * 4 + [0] * 12, [1] + [0] * 19], float).T
    table = Table(("age", "debt", "owner"), values, np.zeros(3, bool))
    return with_training(evorules.parse(CARD), table)


def test_columns_are_ranked_by_what_the_row_gained_or_lost_against_a_typical_one():
    rows = [(20, 20, 0), (50, 0, 1), (math.nan, -7, 0), (40, 60, 0)]
    assert trained_card().explain(
        [dict(zip(["age", "debt", "owner"], row, strict=True)) for row in rows]
    ) == [
        "age = 20 (+10 for yes); debt > 10 (+4 for yes)",
        "owner > 0 (-28.5 for yes); debt <= 10 (-6 for yes); age = 50 (-5 for yes)",
        "age is missing (+10 for yes); debt = -7, a special code (-2 for yes)",
        "debt > 50 (+14 for yes)",
    ]


def test_a_rule_on_two_columns_counts_for_the_one_that_settled_it():
    card = CARD.replace("owner > 0 ", "owner > 0 OR debt > 55")
    assert evorules.parse(card).explain([{"age": 40, "debt": 60, "owner": 0}]) == [
        "debt > 55 (-10 for yes)"
    ]


def test_without_typical_values_the_reasons_are_the_rules_that_fired_and_the_ramps():
    assert evorules.parse(CARD).explain([{"age": 20, "debt": 60, "owner": 0}]) == [
        "debt > 50 (+20 for yes); age = 20 (+10 for yes)"
    ]
    terms = [Term(Comparison("x", ">", 1), (2, 0)), Term(Comparison("y", ">", 1), (0, 5))]
    model = Generator(0, numeric=["x", "y"]).build(["no", "yes"], [1, 0], terms)
    assert model.explain([{"x": 2, "y": 2}, {"x": 2}, {}]) == [
        "y > 1 (+5 for yes); x > 1 (-2 for yes)",
        "x > 1 (-2 for yes)",
        "x is missing AND y is missing (no rule holds)",
    ]


@pytest.mark.filterwarnings("ignore:.*seen in training")
def test_each_reason_on_a_card_is_true_of_its_row_and_of_under_nine_rows_in_ten():
    n_reasons = 0
    for seed in range(30):
        generator = Generator(seed, numeric=["x", "y", "z"], thresholds=[0.0, 1.0, 2.0], rich=True)
        rows = generator.rows(80)
        table = generator.table(rows)
        lines = [generator.ramp(), *(generator.rule(n % 2) for n in range(6))]
        terms = [Term(line, (0, 1 + n)) for n, line in enumerate(lines)]
        model = with_training(generator.build([0, 1], [0, -9], terms), table)
        for row, reasons in zip(rows[:20], model.explain(table), strict=False):
            for reason in re.findall(r"(.+?) \(\S+ for 1\)(?:; |$)", reasons):
                text = reason.replace(", a special code", "").replace("inf", "1e+999")
                holds = read_rule(text, generator.special)
                assert holds(row), reason
                assert sum(map(holds, rows)) < 0.9 * len(rows), reason
                n_reasons += 1
    assert n_reasons > 1000


@pytest.mark.filterwarnings("ignore:.*seen in training")
def test_a_rules_explanation_is_true_of_the_row_and_enough_for_its_label():
    for seed in range(25):
        generator = Generator(seed, numeric=["x", "y", "z"], thresholds=[0.0, 1.0], rich=seed % 2)
        rows = generator.rows(150)
        table = generator.table(rows)
        model = generator.build([0, 1], [0, -1], [Term(generator.rule(3), (0, 2))])
        if not model.terms:
            continue
        labels, reasons = model.predict(table), model.explain(table)
        for reason in set(reasons):
            rule = read_rule(reason.replace(", a special code", ""), generator.special)
            holds = np.array(list(map(rule, rows)))
            assert holds[np.array(reasons) == reason].all()
            assert len(set(labels[holds])) == 1


def test_an_explanation_names_only_what_decided():
    high, red = Comparison("x", ">", 1), Comparison("colour", "=", "red")
    model = model_of(And((high, Or((red, Missing("y"))))), categorical=["colour"])
    rows = [{"x": 2, "y": 0, "colour": "red"}, {"x": 0}, {}, {"x": 2, "y": 0, "colour": "blue"}]
    assert model.explain(rows) == [
        'x > 1 AND colour = "red"',
        "x <= 1",
        "x is missing",
        'colour != "red" AND y is present',
    ]


def test_a_formulas_explanation_gives_each_terms_points_and_its_gaps():
    model = model_of(Arithmetic("+", Feature("x"), Feature("y")))
    assert model.explain([{"x": 2, "y": 3}, {"x": 2}]) == [
        "f1 of x, y (+5 for yes)",
        "f1 of x, y, where y is missing (+2 for yes)",
    ]


def test_a_column_is_worded_by_the_line_that_did_most():
    card = CARD.replace("debt > 10 ", "debt != -7").replace("debt > 50 ", "debt <= 17")
    [reasons] = evorules.parse(card).explain([{"age": 40, "debt": 30, "owner": 0}])
    assert reasons == "debt != -7 (+10 for yes)"
