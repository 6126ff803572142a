"""A fitted card is reworded without changing any training row's risk."""

import numpy as np
import pytest

from evorules._data.table import Labels
from evorules._data.tabulate import as_table
from evorules._model.expressions import columns_of
from evorules._model.model import simplified_model
from evorules._model.scorecard import as_scorecard
from evorules._model.spec import Support, Term
from evorules._model.syntax import parse_rule
from evorules._model.text import expression_text
from tests.model.generated import Generator

pytestmark = pytest.mark.filterwarnings("ignore:.*seen in training")

TABLE = as_table(
    {
        "x": list(range(20)),
        "gappy": [None, *range(19)],
        "job": [None, None, *["aaa", "bbb"] * 9],
        "few": ["aaa"] * 16 + ["bbb", "bbb", "ccc", "ccc"],
        "many": ["top"] * 11 + [f"other {n}" for n in range(9)],
    }
)
LABELS = Labels(np.arange(20) % 2, ("no", "yes"))


def card_of(rule):
    return simplified_model(
        method="test",
        names=TABLE.names,
        is_categorical=TABLE.is_categorical,
        classes=LABELS.classes,
        start=[0, 0],
        terms=[Term(rule, (0, 5))],
    )


@pytest.mark.parametrize(
    ("rule", "worded", "points", "support"),
    [
        ("x > 15", "x > 15", 5, Support(4, 2)),
        ("x > 2", "x <= 2", -5, Support(3, 2)),
        ("gappy > 1", "NOT (gappy > 1)", -5, Support(3, 2)),
        ("x > 1 AND x <= 17", "x > 17 OR x <= 1", -5, Support(4, 2)),
        ("x rises from 0 to 30", "x rises from 0 to 30", 5, Support(5, 3)),
        ('job in {"aaa", "bbb"}', "job is missing", -5, Support(2, 1)),
        ('few = "aaa"', 'few in {"bbb", "ccc"}', -5, Support(4, 2)),
        ('few != "aaa"', 'few in {"bbb", "ccc"}', 5, Support(4, 2)),
        ('few != "bbb"', 'few = "bbb"', -5, Support(2, 1)),
        ('many != "top"', 'many = "top"', -5, Support(11, 6)),
    ],
)
def test_the_exception_earns_the_points_and_an_unknown_category_none(rule, worded, points, support):
    model = as_scorecard(card_of(parse_rule(rule)), TABLE, LABELS)
    [term] = model.terms
    assert (expression_text(term.expression), term.points) == (worded, (0, points))
    assert term.support == support
    assert model.points(
        {"x": None, "gappy": 9, "job": "new", "few": "new", "many": "new"}
    ).tolist() == [[*model.start]]


def test_a_kept_rule_keeps_its_wording():
    rule = parse_rule("x > 2")
    assert as_scorecard(card_of(rule), TABLE, LABELS, keep=[rule]).terms[0].expression == rule


def test_no_training_row_changes_its_risks_and_no_card_grows():
    for seed in range(60):
        generator = Generator(seed, numeric=["x", "y"], thresholds=[0.0, 1.0, 2.0], rich=True)
        table = generator.table(generator.rows(generator.choice([4, 100])))
        classes = range(2 + seed % 2)
        lines = [generator.ramp(), *(generator.rule(n % 3) for n in range(5))]
        terms = [Term(line, tuple(generator.choices([0, 3, -7], k=len(classes)))) for line in lines]
        model = generator.build(classes, [0] * len(classes), terms)
        card = as_scorecard(model, table, Labels(np.arange(len(table)) % 2, model.classes))
        np.testing.assert_allclose(card.predict_proba(table), model.predict_proba(table), 1e-9)
        assert card.n_comparisons <= model.n_comparisons
        assert set(card.features) == {c for term in card.terms for c in columns_of(term.expression)}


@pytest.mark.parametrize(("gaps", "worded"), [(0, "x = -7"), (2, "x != -7")])
def test_a_special_code_is_named_with_its_points_unless_gaps_share_them(gaps, worded):
    table = as_table({"x": [None] * gaps + [-7] * (14 - gaps) + list(range(6))})
    model = simplified_model(
        method="test",
        names=table.names,
        is_categorical=table.is_categorical,
        classes=LABELS.classes,
        start=[0, 0],
        terms=[Term(parse_rule("x != -7"), (0, 5))],
        special={"x": (-7.0,)},
    )
    card = as_scorecard(model, table, LABELS)
    assert [term.expression for term in card.terms] == [parse_rule(worded)]
    assert card.predict_proba(table) == pytest.approx(model.predict_proba(table))
