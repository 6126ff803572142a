"""Thresholds are short, and the same data gets the same answers as float32 and as float64."""

import numpy as np
import pytest

from evorules import AdaptiveRuleClassifier, IncrementalGEPClassifier, RuleClassifier
from evorules._data.tabulate import as_table
from evorules._model.evaluation import evaluate
from evorules._rules.decoding import decode_comparison
from evorules._rules.kernels.comparisons import (
    ABOVE,
    AT_LEAST,
    COMPARISON,
    EQUAL,
    NO_COLUMN,
    UNEQUAL,
    Rows,
    padded_columns,
)
from evorules._rules.kernels.thresholds import move_off_values, short_between

# Called from Python, the steps meet gaps and infinities in NumPy's floats, which warn of them.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered")

both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.0563, 0.0578, 0.057), (-3.2, 4.9, 0.0), (1234.0, 1391.0, 1300.0), (0.0, 1.0, 0.0)],
)
def test_thresholds_are_short(low, high, expected):
    assert repr(float(short_between(low, high))) == repr(expected)


def test_a_threshold_always_separates_its_two_values():
    random = np.random.default_rng(0)
    lows = random.standard_normal(500) * 10.0 ** random.integers(-305, 305, 500)
    for low, gap in zip(lows, 10.0 ** random.integers(-17, 2, 500), strict=True):
        high = max(low + abs(low) * gap, np.nextafter(low, np.inf))
        assert low <= short_between(low, high) < high


def moved(values, operator, threshold, factor=0.0):
    """`values` is (rows, one or two columns)."""
    pool = np.array([(0, 1 if factor else NO_COLUMN, operator, factor, threshold)], COMPARISON)
    rows = Rows(padded_columns(values), np.arange(1), np.zeros(1, bool), 0, len(values))
    move_off_values(pool.view(np.recarray)[0], rows)
    return pool["value"][0]


@pytest.mark.parametrize(
    ("values", "operator", "before", "after"),
    [
        ([0.1, 0.2, 0.3], ABOVE, 0.1, 0.15),
        ([0.1, 0.2, 0.3], AT_LEAST, 0.2, 0.15),
        (np.float32([0.1, 0.2, 0.3]), ABOVE, 0.2, 0.15),
        ([-0.3, -0.2, np.nan, np.inf], ABOVE, -0.3, -0.25),
        ([0.1, 0.5], ABOVE, 0.3, 0.35),  # a new row may well have 0.3
        ([0.12, 0.51], ABOVE, 0.3, 0.305),
        ([0.056983, 0.057012], ABOVE, 0.057, 0.057),
        ([0.056983, 0.057, 0.057012], ABOVE, 0.057, 0.05701),
        ([0, 1, 2], ABOVE, 0, 0),
        ([0.5, 1, 1.5], ABOVE, 0.5, 0.5),
        (1_700_000_001 + np.arange(100), ABOVE, 1_700_000_050, 1_700_000_050),
    ],
)
def test_a_threshold_moves_only_if_the_type_could_matter(values, operator, before, after):
    assert moved(np.array(values, float)[:, None], operator, before) == after


@both_types
def test_a_sum_of_two_columns_moves_off_ties_that_rounding_put_on_both_sides(dtype):
    tenths = np.indices((10, 10)).reshape(2, -1).T / 10
    assert moved(tenths.astype(dtype).astype(float), ABOVE, 0.6, factor=1.0) in (0.55, 0.65)


def test_close_values_that_need_float64_stay_apart_in_two_columns():
    times = 1_700_000_001.0 + np.column_stack([np.arange(100), np.zeros(100)])
    assert moved(times, ABOVE, 50, factor=-1.0) == 50


@both_types
@pytest.mark.parametrize("value", [0.1, -33.6, 0.003467, 2.5, 3])
def test_equality_holds_in_either_type(dtype, value):
    column = np.array([[value], [value * 1.001], [value * 0.999], [np.nan]])
    pool = [(0, NO_COLUMN, operator, 0, dtype(value)) for operator in (EQUAL, UNEQUAL)]
    for table in (as_table(column), as_table(column.astype(np.float32))):
        rules = [decode_comparison(np.array(pool, COMPARISON), table, index) for index in (0, 1)]
        assert [evaluate(rule, table).tolist() for rule in rules] == [[1, 0, 0, 0], [0, 1, 1, 0]]


@both_types
@pytest.mark.parametrize(
    "learner", [RuleClassifier, AdaptiveRuleClassifier, IncrementalGEPClassifier]
)
@pytest.mark.parametrize(
    "concept",
    [lambda a, b, c: a > 1, lambda a, b, c: a + b > 8, lambda a, b, c: (c == 3) | (b > 6)],
    ids=["one column", "two columns", "one value"],
)
def test_the_type_of_the_data_changes_no_answer(learner, dtype, concept):
    tenths = np.random.default_rng(0).integers(10, size=(2000, 3))
    X, y = tenths / 10, concept(*tenths.T)
    for seed in range(3):
        fitted = learner(random_state=seed).fit(X.astype(dtype), y)
        assert fitted.score(X, y) > 0.75
        assert (fitted.predict(X) == fitted.predict(X.astype(np.float32))).all()
        # A ramp passes on the rounding of its value.
        assert fitted.predict_proba(X.astype(np.float32)) == pytest.approx(
            fitted.predict_proba(X), abs=1e-5
        )
