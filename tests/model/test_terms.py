"""Ramps, sets, special codes, true risks and what a model records of its training."""

import math

import numpy as np
import pytest

from evorules import InputError
from evorules._data.table import Labels, Table
from evorules._model.expressions import Comparison, Feature, InSet, Missing, PairComparison, Ramp
from evorules._model.model import simplified_model, with_training, with_true_risks
from evorules._model.spec import Summary, Term
from evorules._model.training import summary_of
from tests.model.generated import MODELS, TABLE, model_of

XS = [-math.inf, -7, 10, 15, 30, math.inf, math.nan]


def values_of(expression, special=()):
    model = simplified_model(
        method="test",
        names=["x"],
        is_categorical=[False],
        classes=[0, 1],
        start=[0, 0.5],
        terms=[Term(expression, (0, 1))],
        special={"x": special},
    )
    return (model.points({"x": XS})[:, 1] - 0.5).tolist()


def test_a_ramp_rises_evenly_and_gives_a_gap_nothing():
    assert values_of(Ramp("x", 10, 30)) == [0, 0, 0, 0.25, 1, 1, 0]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (Comparison("x", "<", 0), 0),
        (Comparison("x", "!=", 3), 0),
        (Comparison("x", "=", -7), 1),
        (Missing("x"), 0),
        (Ramp("x", -10, 0), 0),
        (Feature("x"), 0),
    ],
)
def test_a_special_code_is_only_equal_to_itself(expression, value):
    assert values_of(expression, special=[-7])[1] == value


def test_a_set_holds_its_categories_and_counts_once_for_each_eight():
    model = model_of(InSet("c", ("a", "b")), categorical=["c"])
    assert model.predict({"c": ["b", "z", None]}).tolist() == ["yes", "no", "no"]
    sizes = [model_of(InSet("c", tuple("abcdefghi"[:n])), categorical=["c"]) for n in (8, 9)]
    assert [model.n_comparisons for model in sizes] == [1, 2]


def test_one_column_is_compared_with_another_directly():
    model = model_of(PairComparison("x", -1, "y", ">", 0))
    assert str(model).startswith("IF x > y\n")
    rows = [[2e-200, 1e-200], [math.inf, 1e300], [math.inf, math.inf], [1, math.nan]]
    assert model.predict(rows).tolist() == ["yes", "yes", "no", "no"]


@pytest.mark.parametrize("risk", [0.03, 0.2, 0.5, 0.9])
def test_a_threshold_moves_the_label_and_no_probability(risk):
    for model in (m for m in MODELS if len(m.classes) == 2 and abs(m.points(TABLE)).max() < 1e9):
        for index, label in enumerate(model.classes):
            moved = model.with_positive(label).with_threshold(risk)
            assert moved.threshold == pytest.approx(risk)
            assert np.array_equal(moved.predict_proba(TABLE), model.predict_proba(TABLE))
            risks, said = moved.predict_proba(TABLE)[:, index], moved.predict(TABLE) == label
            assert said[risks > risk + 1e-9].all()
            assert not said[risks < risk - 1e-9].any()


@pytest.mark.parametrize("risk", [0, 1, 20, math.nan, "0.2"])
def test_a_threshold_that_is_no_risk_is_refused(risk):
    with pytest.raises(InputError, match="between 0 and 1"):
        model_of(Feature("x")).with_threshold(risk)


def test_true_risks_undo_class_weights_and_keep_the_decisions():
    weighted, X = model_of(Feature("x")), {"x": np.linspace(-3, 3, 50)}
    model = with_true_risks(weighted, [0.5, 4])
    assert np.array_equal(model.predict(X), weighted.predict(X))
    odds = [p[:, 1] / p[:, 0] for p in (weighted.predict_proba(X), model.predict_proba(X))]
    np.testing.assert_allclose(odds[0] / odds[1], 8, rtol=1e-3)
    assert model.threshold == pytest.approx(1 / 9, rel=1e-3)


def test_a_model_records_its_columns_its_terms_means_and_the_rarer_class():
    values = np.array([[0, 0], [10, 0], [20, 0], [30, 0], [40, 0], [math.nan, 0]])
    table, labels = Table(("x", "y"), values, np.zeros(2, bool)), np.array([0, 0, 1, 1, 1, 1])
    model = with_training(model_of(Ramp("x", 0, 40)), table, Labels(labels, ("no", "yes")))
    [column] = model.columns
    assert (column.summary, column.missing_share) == (Summary(0, 40, 20, 14.8), 0.167)
    assert (model.terms[0].typical, model.positive) == (0.417, "no")


@pytest.mark.parametrize("scale", [1e-120, 1e-99, 1e-3, 1, 1e7, 1e99, 1e200])
def test_a_summary_encloses_the_values_that_it_rounds(scale):
    values = np.random.default_rng(0).normal(1000, 1, 99) * scale
    summary = summary_of(np.append(values, [-7, math.inf]), special=[-7])
    assert summary.low <= summary.centre <= summary.high
    if 1e-100 < scale < 1e97:
        assert 990 * scale < summary.low <= values.min() < values.max() <= summary.high


@pytest.mark.parametrize("cells_at_once", [60, 120])
def test_each_class_is_summarised_by_its_own_numbers_or_else_by_all(cells_at_once, monkeypatch):
    monkeypatch.setattr("evorules._model.training._CELLS_AT_ONCE", cells_at_once)
    random, codes = np.random.default_rng(0), np.arange(60) % 2
    values = random.normal(3, 2, (60, 2))
    values[random.random(60) < 0.2, 0] = values[codes == 1, 1] = math.nan
    table = Table(("x", "y"), values, np.zeros(2, bool))
    rule = PairComparison("x", 2.0, "y", ">", 3.0)
    model = with_training(model_of(rule), table, Labels(codes, ("no", "yes")))
    for column, numbers in zip(model.columns, values.T, strict=True):
        for code, found in enumerate(column.by_class):
            own = numbers[(codes == code) & ~np.isnan(numbers)]
            like = own if len(own) else numbers[~np.isnan(numbers)]
            cells = np.arcsinh((like - column.summary.centre) / column.summary.spread)
            size = np.median(abs(own)) if len(own) else 0
            assert (found.rows, found.mean, found.deviation, found.size) == pytest.approx(
                (len(own), cells.mean(), cells.std(), size), abs=0.005
            )
    assert [len(column.by_class) for column in model.columns] == [2, 2]
