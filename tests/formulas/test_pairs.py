"""Scorecards of gene pairs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evorules._common.errors import InputError
from evorules._formulas.formula import Formulas
from evorules._model.expressions import PairComparison
from tests.formulas.slow_twins import mean_recall, table_of, training_of

pytestmark = pytest.mark.filterwarnings("error")

INCREASING = (np.exp, np.arcsinh, np.cbrt, lambda x: 1000 * x + 7, lambda x: x / 2)


def fit(X, y, **others):
    return Formulas(within_sample=True, **others).fit(training_of(X, y)).model


def expression(n_rows, n_classes=2, seed=0):
    """200 genes, of which 12 rise or fall in each class but the first, with ties and gaps."""
    random, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    X = np.linspace(-1, 1, 200)[np.arange(200) * 37 % 200] + random.normal(size=(n_rows, 200))
    for code in range(1, n_classes):
        X[y == code, 12 * code : 12 * code + 12] += np.tile([2, -2], 6)
    X[random.random(X.shape) < 0.01] = np.nan
    return X.round(1), y


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_card_of_pairs_needs_only_its_own_genes(n_classes):
    model = fit(*expression(90, n_classes))
    X, y = expression(300, n_classes, seed=1)
    assert mean_recall(model, X, y) > 0.9
    for term in model.terms:
        assert isinstance(term.expression, PairComparison)
        assert term.expression.is_direct
        assert all(points.is_integer() for points in term.points)
    own = {column.name: X[:, column.position] for column in model.columns}
    assert model.predict(own).tolist() == model.predict(X).tolist()


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 2**32))
def test_no_increasing_transformation_of_a_sample_changes_the_card_or_its_answer(seed):
    X, y = expression(40, seed=seed)
    choices = np.random.default_rng(seed).integers(len(INCREASING), size=len(X))
    moved = np.array([INCREASING[choice](row) for choice, row in zip(choices, X, strict=True)])
    model = fit(X, y)
    assert fit(moved, y) == model
    assert np.array_equal(model.predict_proba(moved), model.predict_proba(X))


@pytest.mark.parametrize("limit", [2, 3, 9, 20])
def test_the_limit_on_genes_is_hard(limit):
    assert limit / 2 <= len(fit(*expression(60), max_features_used=limit).features) <= limit


def test_kept_columns_stand_beside_the_pairs():
    X, y = expression(60)
    table = table_of(X, site=["a", "b", "c"] * 20, ward=["d", "e"] * 30)
    model = fit(table, y, max_features_used=2, keep_features=["x100", "site"])
    [pair] = [t.expression for t in model.terms if isinstance(t.expression, PairComparison)]
    assert set(model.features) == {pair.column, pair.other, "x100", "site"}
    assert len(model.features) == 4


@pytest.mark.parametrize("X", [np.ones((6, 3)), np.eye(6)[:, :2], np.full((6, 2), [1, np.nan])])
def test_next_to_no_data_still_gives_a_model(X):
    assert np.isfinite(fit(X, [0, 0, 0, 0, 0, 1]).predict_proba(X)).all()


def test_a_pair_needs_two_columns():
    with pytest.raises(InputError, match="at least two"):
        fit(np.arange(6.0)[:, None], [0, 1] * 3)
    with pytest.raises(InputError, match="max_features_used"):
        Formulas(within_sample=True, max_features_used=1)
