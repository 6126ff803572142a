"""The default learner for wide data, and its steps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.wide_sets import product_task, real_tasks, shifted_task
from evorules._common.errors import InputError
from evorules._formulas.ensemble import LogisticFit, tidy
from evorules._formulas.formula import Formulas
from evorules._formulas.screening import Contrast, informatively_missing, interacting_pairs
from evorules._formulas.terminals import Terminals, scaled_robustly
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Arithmetic, Constant, Feature, IfNegative, Missing, walk
from tests.formulas.slow_twins import mean_recall, planted, table_of, training_of


def fit(X, y, seed=0, **settings):
    return Formulas(**settings).fit(training_of(X, y, seed=seed)).model


def mean_score(tasks, **settings):
    return np.mean(
        [
            mean_recall(fit(X[train], y[train], seed, **settings), X[test], y[test])
            for seed, (X, y, train, test) in enumerate(tasks)
        ]
    )


@pytest.mark.usefixtures("data_dir")
def test_leukemia_is_learned():
    assert mean_score(real_tasks("leukemia", 10)) > 0.9


def test_many_weak_features_are_added_up():
    tasks = (shifted_task(60, 0.9, seed) for seed in range(3))
    assert mean_score(tasks, max_features_used=60) > 0.83


def test_strong_features_make_a_short_model_and_weak_ones_use_the_limit():
    def mean_features(n_shifted, shift):
        tasks = (shifted_task(n_shifted, shift, seed, n_test_rows=0) for seed in range(5))
        return np.mean([len(fit(task.X, task.y).features) for task in tasks])

    assert mean_features(300, 2.5) <= 13
    assert mean_features(300, 0.6) >= 16


@pytest.mark.parametrize("n_features", [100, 1000])
def test_a_product_is_found_though_neither_factor_tells_alone(n_features):
    assert mean_score(product_task(seed, n_features=n_features) for seed in range(16)) > 0.85


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("limit", [1, 2, 3, 7, 20])
def test_the_limit_on_features_is_hard(limit, n_classes):
    X, y = planted(120, 200, n_classes, shift=0)
    X += 0.7 * np.random.default_rng(1).standard_normal((n_classes, 200))[y]
    table = table_of(X, site=[f"site {label + row % 2}" for row, label in enumerate(y)])
    assert limit / 3 <= len(fit(table, y, max_features_used=limit).features) <= limit


@pytest.mark.parametrize("setting", [{"max_features_used": 0}, {"class_weight": "equal"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Formulas(**setting)


def test_class_weights_move_the_cut_and_probabilities_stay_graded():
    random = np.random.default_rng(0)
    y = (np.arange(8000) % 21 == 0).astype(int)
    X = random.standard_normal((8000, 5)) + 0.6 * y[:, None]
    weightings = None, {0: 1, 1: 5}, "balanced"
    models = [fit(X[:2000], y[:2000], class_weight=weighting) for weighting in weightings]
    recalls = [model.predict(X[y == 1]).mean() for model in models]
    assert recalls[0] < recalls[1] < recalls[2]
    assert mean_recall(models[2], X[2000:], y[2000:]) > 0.7
    probabilities = models[0].predict_proba(X[2000:])[:, 1]
    for rows in np.array_split(np.argsort(probabilities), 4):
        assert probabilities[rows].mean() == pytest.approx(y[2000:][rows].mean(), abs=0.03)


def test_a_tall_table_is_sampled_without_losing_its_rare_class():
    y = (np.arange(60_000) % 1000 == 0).astype(int)
    X = np.random.default_rng(0).standard_normal((60_000, 3)) + 3 * y[:, None]
    assert mean_recall(fit(X, y), X, y) > 0.97
    assert fit(X, y, class_weight=None).predict_proba(X)[:, 1].mean() < 0.003


def test_the_model_does_not_depend_on_the_threads_of_linear_algebra():
    X, y = planted(300, 3000, n_classes=3, shift=0)
    X[:, :90] += 0.5 * np.random.default_rng(1).standard_normal((3, 90))[y]
    with threadpool_limits(1):
        alone = fit(X, y)
    with threadpool_limits(2):
        assert fit(X, y) == alone


@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(24, 3000, 2), (90, 60, 3)])
def test_a_column_that_is_measured_in_one_class_only_is_used(n_rows, n_features, n_classes):
    random, y = np.random.default_rng(0), np.arange(n_rows + 300) % n_classes
    X = random.normal(22, 1, (len(y), n_features))
    X[random.random(X.shape) < 0.1] = np.nan
    X[:, 7] = np.where(y == 1, random.normal(22, 1, len(y)), np.nan)
    model = fit(X[:n_rows], y[:n_rows])
    assert Missing("x7") in {node for term in model.terms for node in walk(term.expression)}
    assert np.mean((model.predict(X[n_rows:]) == 1) == (y[n_rows:] == 1)) > 0.97


def test_random_gaps_are_seldom_taken_for_informative():
    X, y = planted(60, 3000)
    n_found = 0
    for seed in range(20):
        is_gap = np.random.default_rng(seed).random(X.shape) < 0.2
        training = training_of(np.where(is_gap, np.nan, X), y)
        n_found += len(informatively_missing(training.table, training.labels))
    assert n_found <= 2


def test_the_scaling_is_printed():
    X, y = planted(90, 3, shift=6)
    text = str(fit(np.column_stack([5000 + 100 * X[:, 0], X[:, 1:]]), y))
    assert "5050" in text


def test_an_outlier_hardly_changes_the_scaling():
    X = np.random.default_rng(0).normal(10, 2, (200, 1)).repeat(3, axis=1)
    X[0, 1], X[::2, 2] = 1e12, np.nan
    terminals = scaled_robustly(Terminals.of(table_of(X)), 2.0, jobs=1)
    assert terminals.centres == pytest.approx(np.nanmedian(X, axis=0))
    assert terminals.scales == pytest.approx([2, 2, 2], rel=0.15)


def test_the_search_sees_what_the_model_will():
    X = np.random.default_rng(0).choice([-7, 0, 1e-300, 0.5, 3, 1e300, np.inf, np.nan], (40, 3))
    table = table_of(X, site=["a", "b", "c", "a"] * 10)
    raw = Terminals.of(table).with_gap_tests(np.array([0, 3]))
    terminals = scaled_robustly(raw, 2.0, jobs=1)
    assert len(terminals) == 8
    for terminal, values in enumerate(terminals.values()):
        assert values == pytest.approx(evaluate(terminals.expression(terminal), table), rel=1e-6)


def test_chance_differences_are_shrunk_and_real_ones_are_not():
    X, y = planted(60, 3000)
    contrast = Contrast.of(X.T.astype(np.float32), y == 1, np.ones(60))
    real, *spurious = contrast.strongest(10)
    assert real == 0
    assert contrast.shrinkage()[real] < 0.1
    assert contrast.shrinkage()[spurious].min() > 0.6


def test_only_columns_that_interact_are_paired():
    X, y, _, _ = product_task(0)
    values, weights = X.T.astype(np.float32), np.ones(len(y))

    def pairs(in_class):
        found = interacting_pairs(values, in_class, weights, Contrast.of(values, in_class, weights))
        return [sorted(pair) for pair in found.tolist()]

    assert pairs(y == 1)[0] == [0, 1]
    assert len(pairs(np.roll(y, 1) == 1)) <= 1


def test_calibration_is_logistic_regression():
    X, y = planted(300, 2, shift=1)
    weights = np.random.default_rng(0).random(300)
    outputs = np.vstack([X.T, np.ones(300)])
    calibration = LogisticFit(y, weights / weights.sum(), n_rows=1e9)
    points, loss = calibration.fit(outputs, np.ones(3, np.int64), np.zeros(3))
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(X, y, weights)
    assert points == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=1e-3)
    assert loss == pytest.approx(log_loss(y, peer.predict_proba(X), sample_weight=weights))


A, B = Feature("x0"), Feature("x1")


def test_tidying_writes_a_flat_sum():
    inner = Arithmetic("-", Arithmetic("+", B, Constant(0.3)), A)
    assert tidy(Arithmetic("-", Arithmetic("+", A, Arithmetic("+", B, B)), inner)) == Arithmetic(
        "+", A, Arithmetic("*", Constant(0.5), B)
    )


formulas = st.recursive(
    st.sampled_from([A, B, Constant(1.0), Constant(-1.0)]),
    lambda parts: (
        st.builds(Arithmetic, st.sampled_from("+-*"), parts, parts)
        | st.builds(IfNegative, parts, parts, parts)
    ),
    max_leaves=8,
)


@given(formulas)
def test_tidying_changes_only_the_scale_and_the_constant(formula):
    table = table_of(planted(50, 2)[0])
    before, after = evaluate(formula, table), evaluate(tidy(formula), table)
    if before.std() < 1e-9:
        assert after.std() < 1e-9
    else:
        assert abs(np.corrcoef(before, after)[0, 1]) > 0.999


@pytest.mark.parametrize("period", [2, 10, 24])
def test_a_column_with_a_period_is_centred_on_all_its_phases(period):
    X = (np.arange(512 * period) % period)[:, None] + np.random.default_rng(0).random(
        (512 * period, 1)
    )
    [centre] = scaled_robustly(Terminals.of(table_of(X)), 2.0, jobs=1).centres
    assert centre == pytest.approx(period / 2, rel=0.15)
