"""Row weights, limits and the record of a search."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from evorules import InputError
from tests.estimators.conftest import numbers, quick

PAPERS = ["IncrementalGEPClassifier", "GPClassifier", "TreeReuseClassifier"]


def test_rows_of_no_weight_are_left_out(batch_estimator):
    X, y = numbers()
    kept = np.arange(len(y)) % 3 > 0
    expected = clone(batch_estimator).fit(X[kept], y[kept]).model_
    assert batch_estimator.fit(X, np.where(kept, y, 1 - y), sample_weight=kept).model_ == expected


def test_heavy_rows_outvote_light_ones(batch_estimator):
    X, y = numbers(400)
    is_heavy = np.arange(len(y)) % 3 == 0
    batch_estimator.fit(X, np.where(is_heavy, y, 1 - y), sample_weight=np.where(is_heavy, 50, 1))
    assert batch_estimator.score(X, y) > 0.85


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [1, np.nan, 1], [0, 0, 0], ["a"] * 3])
def test_unusable_row_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        quick("RuleClassifier").fit([[1], [2], [3]], [0, 1, 1], sample_weight=weights)


def test_a_missing_label_is_refused(batch_estimator):
    with pytest.raises(InputError, match=r"no label .* in 1 of its rows"):
        batch_estimator.fit([[1], [2], [3]], ["a", None, "b"])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("limit", [1, 3])
def test_the_printed_model_keeps_its_size_limit(n_classes, limit):
    X, y = numbers(n_classes=n_classes)
    rules = quick("RuleClassifier", max_comparisons=limit).fit(X, y).model_
    assert 1 <= rules.n_comparisons <= limit
    formulas = quick("FormulaClassifier", max_features_used=limit).fit(X, y).model_
    assert 1 <= len(formulas.features) <= limit


def test_the_trade_off_shows_what_size_buys_and_fits_nothing():
    rules = quick("RuleClassifier")
    sizes = rules.trade_off(*numbers(n_classes=4))
    assert [size["max_comparisons"] for size in sizes] == [1, 2, 3, 5]
    assert all(size["n_comparisons"] <= size["max_comparisons"] for size in sizes)
    assert sizes[-1]["accuracy"] > sizes[0]["accuracy"] + 0.2
    assert not hasattr(rules, "model_")


ENDLESS = {
    "RuleClassifier": {"max_comparisons": 1000},
    "FormulaClassifier": {"max_features_used": 1000},
    "GPClassifier": {"generations": 1_000_000},
    "TreeReuseClassifier": {"generations": 1_000_000},
}


@pytest.mark.parametrize("name", ENDLESS)
def test_a_time_limit_ends_the_search_with_a_usable_model(name, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 20)
    X, y = numbers(1000)
    assert quick(name, max_time=1, **ENDLESS[name]).fit(X, y).score(X, y) > 0.9
    assert 1 < next(ticks) < 200


def test_no_time_at_all_still_gives_a_model(batch_estimator):
    X, y = numbers(n_classes=3)
    assert batch_estimator.set_params(max_time=0).fit(X, y).predict_proba(X).shape == (300, 3)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_classes_keep_each_generation_and_the_last_population(name):
    estimator = quick(name, population_size=30, generations=7).fit(*numbers())
    history = pd.DataFrame(estimator.history_)
    assert history["generation"].max() == 7
    assert (history["best_fitness"] >= history["mean_fitness"] - 1e-9).all()
    for _, run in history.groupby(history.get("run", history["label"])):
        assert run["best_fitness"].is_monotonic_increasing
    population = pd.DataFrame(list(estimator.population_))
    assert len(population) == 30 * estimator.get_params().get("feature_sets", 1)
    assert population["rule" if name == PAPERS[0] else "formula"].str.contains("x").any()


def test_a_python_function_steers_the_search():
    X, y = numbers()

    def closeness_to_a_product(is_minority, outputs, weights):
        assert is_minority.sum() == np.bincount(y).min()
        return -np.abs(np.sort(outputs) - np.sort(X[:, 2] * X[:, 3])).mean()

    gp = quick("GPClassifier", fitness=closeness_to_a_product, generations=5).fit(X, y)
    assert gp.history_[-1]["best_fitness"] > -1e-4
    assert gp.model_.features == ["x2", "x3"]


def test_an_error_in_a_python_fitness_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        quick("GPClassifier", fitness=lambda *arrays: 1 / 0).fit(*numbers())
