"""Predicting from every shape of data, and explaining the result."""

import math
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from evorules import InputError
from evorules._model.evaluation import evaluate
from evorules._model.expressions import And, Arithmetic, Clip, Comparison, Feature
from evorules._model.prediction import _ROWS_PER_BLOCK
from tests.model.generated import MODELS, ROWS, TABLE, model_of

RED_AND_HIGH = model_of(
    And((Comparison("y", ">", 1.5), Comparison("colour", "=", "red"))), categorical=["colour"]
)
COLUMNS = {"colour": ["red", "red", "new", None], "other": [0] * 4, "y": [2, None, 2, 2]}


def test_the_label_is_the_likeliest_class_and_no_probability_is_0():
    for model in MODELS:
        probabilities = model.predict_proba(TABLE)
        assert (probabilities > 0).all()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        if model.decision_points:
            continue
        likeliest = [model.classes[index] for index in probabilities.argmax(axis=1)]
        assert list(map(repr, likeliest)) == list(map(repr, model.predict(TABLE).tolist()))


def test_a_feature_that_is_read_several_times_is_as_if_each_were_evaluated_alone():
    name = TABLE.names[TABLE.is_categorical.argmin()]
    feature = Feature(name, 0.5, 2.0)
    clipped_twice = Arithmetic("-", Clip(feature, 1.0), Clip(feature, 0.25))
    read_three_ways = model_of(
        Arithmetic("*", clipped_twice, Comparison(name, "<", 1.0)), numeric=[name]
    )
    for model in (*MODELS, read_three_ways):
        expected = np.tile(model.start, (len(TABLE), 1))
        for term in model.terms:
            expected += np.outer(evaluate(term.expression, TABLE, model.special_codes), term.points)
        assert np.array_equal(model.points(TABLE), expected)


def test_a_rows_points_depend_on_no_other_row():
    """Prediction skips whatever a block's range of values makes needless."""
    calm = np.flatnonzero(~TABLE.is_categorical)
    table = TABLE.take(np.arange(2 * _ROWS_PER_BLOCK + 5000) % len(TABLE))
    numbers = np.random.default_rng(0).normal(size=(_ROWS_PER_BLOCK + 3000, len(calm)))
    table.values[: len(numbers), calm] = numbers.round(1)
    rows = np.arange(0, len(table), 1747)
    for model in MODELS:
        points = model.points(table)[rows]
        assert np.array_equal(points, model.points(table.take(rows)))
        assert np.array_equal(points[::8], [model.points(table[row])[0] for row in rows[::8]])


@pytest.mark.parametrize("shape", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_columns_are_matched_by_name_and_a_lacking_one_is_named(shape):
    assert RED_AND_HIGH.predict(shape(COLUMNS)).tolist() == ["yes", "no", "no", "no"]
    with pytest.raises(InputError, match="no column 'y' for the model"):
        RED_AND_HIGH.predict(shape({"colour": ["red"], "x": [1], "z": [2]}))


def test_dict_rows_give_the_same_as_a_table():
    for model in MODELS[:20]:
        assert np.array_equal(model.points(ROWS), model.points(TABLE))
    rows = [{"y": 2, "colour": "red"}, {"colour": "red", "y": pd.NA}, {}]
    assert RED_AND_HIGH.predict(rows).tolist() == ["yes", "no", "no"]


@pytest.mark.parametrize("shape", [list, np.array, np.float32, sparse.csc_array, pd.DataFrame])
def test_columns_without_names_go_by_position(shape):
    model = model_of(Comparison("y", ">", 0.1))
    assert model.predict(shape([[5, 0], [0, 5]])).tolist() == ["no", "yes"]
    with pytest.raises(InputError, match=r"3 columns without names, but .* trained on 2"):
        model.predict(shape([[1, 2, 3]]))


def test_a_float32_is_compared_as_the_float64_that_it_is():
    assert model_of(Comparison("y", ">", 0.1)).predict(np.float32([[0, 0.1]])).tolist() == ["yes"]


def test_extreme_values_are_bounded_and_division_by_zero_gives_1():
    model = model_of(Arithmetic("/", Feature("x"), Feature("y")), start=0)
    X = np.array([[5, 0], [5, -0.0], [5, 1e-300], [1e300, 1e-99], [-math.inf, 2], [1e-99, 1e99]])
    assert model.points(X)[:, 1].tolist() == [1, 1, 1, 1e100, -5e99, 0]


def test_no_rows_give_no_labels():
    for model in MODELS[:20]:
        none = TABLE.take(slice(0))
        assert model.predict_proba(none).shape == (0, len(model.classes))
        assert model.predict(none).tolist() == model.explain(none) == []


def test_a_model_pickles():
    assert pickle.loads(pickle.dumps(MODELS)) == MODELS


@pytest.mark.parametrize(
    ("category", "cells", "found"),
    [
        ("01234", [1234], "'1234'"),
        ("Aa", ["aa"], "'aa'"),
        ("a", [0, 1] * 10, "'0', '1'"),
    ],
)
def test_a_model_without_its_trainings_categories_warns_of_codes_in_another_form(
    category, cells, found
):
    model = model_of(Comparison("c", "=", category), categorical=["c"])
    with pytest.warns(UserWarning, match=f"'c' .*: {found}.* model knows '{category}'"):
        model.predict({"c": cells})
    with warnings.catch_warnings(action="error"):
        model.predict({"c": [category, "unseen"]})
