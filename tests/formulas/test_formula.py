"""The default learner for wide data, and its steps."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.wide_sets import product_task, real_tasks, shifted_task
from evorules._common.errors import InputError
from evorules._formulas.calibration import fit_logistic, held_out_scores
from evorules._formulas.formula import Formulas
from evorules._formulas.interactions import addends
from evorules._formulas.screening import Contrast, informatively_missing, interacting_pairs
from evorules._formulas.signature import Imitation
from evorules._formulas.teacher import Classes, Teacher
from evorules._formulas.terminals import Terminals, scaled_robustly
from evorules._model.evaluation import evaluate
from evorules._model.expressions import (
    Arithmetic,
    Clip,
    Constant,
    Feature,
    IfNegative,
    Missing,
    walk,
)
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


def test_a_few_strong_features_make_a_short_model_and_weak_ones_use_the_limit():
    def mean_features(n_shifted, shift):
        tasks = (shifted_task(n_shifted, shift, seed, n_test_rows=0) for seed in range(5))
        return np.mean([len(fit(task.X, task.y).features) for task in tasks])

    assert mean_features(3, 4.0) <= 8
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


@pytest.mark.parametrize(
    "setting", [{"max_features_used": 0}, {"class_weight": "equal"}, {"keep_features": "age"}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Formulas(**setting)


def test_class_weights_move_the_decision_and_not_the_risk():
    random = np.random.default_rng(0)
    y = (np.arange(8000) % 21 == 0).astype(int)
    X = random.standard_normal((8000, 5)) + 0.6 * y[:, None]
    weightings = None, {0: 1, 1: 5}, "balanced"
    models = [fit(X[:2000], y[:2000], class_weight=weighting) for weighting in weightings]
    recalls = [model.predict(X[y == 1]).mean() for model in models]
    assert recalls[0] < recalls[1] < recalls[2]
    assert mean_recall(models[2], X[2000:], y[2000:]) > 0.7
    probabilities = models[0].predict_proba(X[2000:])[:, 1]
    for model in models[1:]:
        assert model.predict_proba(X[2000:])[:, 1] == pytest.approx(probabilities, rel=0.02)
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
    shares = contrast.shrunk_t() / contrast.t
    assert shares[real] > 0.9
    assert shares[spurious].max() < 0.4


def test_only_columns_that_interact_are_paired():
    X, y, _, _ = product_task(0)
    values, weights = X.T.astype(np.float32), np.ones(len(y))

    def pairs(in_class):
        found = interacting_pairs(values, in_class, weights, Contrast.of(values, in_class, weights))
        return [sorted(pair) for pair in found.tolist()]

    assert pairs(y == 1)[0] == [0, 1]
    assert len(pairs(np.roll(y, 1) == 1)) <= 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibration_is_logistic_regression(n_classes):
    X, y = planted(300, 2, n_classes, shift=1)
    classes = Classes.of(training_of(X, y).labels, np.random.default_rng(0).random(300))
    values, prior = np.vstack([X.T, np.ones(300)]), np.zeros((3, len(classes.positives)))
    points, loss = fit_logistic(values, classes, prior, precision=1e-9)
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(X, y, classes.shares)
    assert points == pytest.approx(np.vstack([peer.coef_.T, peer.intercept_]), abs=2e-3)
    assert loss == pytest.approx(log_loss(y, peer.predict_proba(X), sample_weight=classes.shares))


def test_a_held_out_score_comes_from_a_fit_without_its_row():
    y = np.array([0] * 9 + [1] * 2 + [2])
    classes = Classes.of(training_of(np.zeros((12, 1)), y).labels, np.ones(12))
    weights = held_out_scores(
        lambda part: part.members * part.weights, classes, np.random.default_rng(0)
    )
    assert weights.sum(axis=0).tolist() == [0] * 11 + [1]


@pytest.mark.parametrize("n_rows", [30, 300])
def test_the_teacher_of_equally_good_columns_is_ridge_regression(n_rows):
    y, noise = np.arange(n_rows) % 2, np.random.default_rng(0).standard_normal((n_rows, 100))
    for code in 0, 1:
        noise[y == code] -= noise[y == code].mean(axis=0)
    X = noise / noise.std(axis=0) + y[:, None]
    classes = Classes.of(training_of(X, y).labels, np.ones(n_rows))
    teacher = Teacher.of(X.T.astype(np.float32), classes, np.zeros(100, bool))
    peer = Ridge(alpha=X.var(axis=0).sum()).fit(X, y)
    assert teacher.weights[:, 0] == pytest.approx(peer.coef_, abs=1e-5)


def test_evolution_finds_the_best_signature_far_more_often_than_forward_selection():
    n_forward = n_evolved = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        rows = random.standard_normal((14, 3)) @ random.standard_normal((3, 30))
        rows += 0.2 * random.standard_normal(rows.shape)
        covariance, cross = rows @ rows.T, rows @ random.standard_normal((30, 2))
        problem = Imitation(covariance, cross, np.eye(14, dtype=bool), np.arange(14) == 5, 5, 5)
        others = combinations(np.delete(np.arange(14), 5), 5)
        signatures = [np.array([5, *terms]) for terms in others]
        best = max(signatures, key=lambda terms: np.sum(problem.weights(terms) * cross[terms]))
        n_forward += np.array_equal(problem.best(), best)
        n_evolved += np.array_equal(problem.best(random, np.inf), best)
    assert n_evolved >= max(10, 2 * n_forward)


def test_a_condition_is_found():
    X = np.random.default_rng(0).standard_normal((1400, 30))
    y = np.where(X[:, 0] < 0, X[:, 1], X[:, 2]) > 0
    assert mean_recall(fit(X[:400], y[:400]), X[400:], y[400:]) > 0.88


def test_noise_gets_no_interaction_and_no_confidence():
    for seed in range(5):
        X, y = np.random.default_rng(seed).standard_normal((240, 2000)), np.arange(240) % 2
        model = fit(X[:40], y[:40])
        assert all(isinstance(term.expression, Clip) for term in model.terms)
        assert log_loss(y[40:], model.predict_proba(X[40:])) < 0.75


def test_kept_columns_are_used_beside_the_limit():
    X, y = planted(90, 500)
    table = table_of(X, site=["a", "b"] * 45)
    model = fit(table, y, max_features_used=1, keep_features=["x7", "site"])
    assert model.features == ["x0", "x7", "site"]
    with pytest.raises(InputError, match=r"no column .*age"):
        fit(table, y, keep_features=["age"])


def test_kept_columns_alone_are_as_good_as_logistic_regression():
    random = np.random.default_rng(0)
    X, is_late = random.standard_normal((3100, 300)), random.random(3100) < 0.4
    y = X[:, 0] + X[:, 1] + 2 * is_late + random.logistic(size=3100) > 1
    table = table_of(X, stage=np.where(is_late, "late", "early"))
    model = fit(table[:100], y[:100], max_features_used=0, keep_features=["x0", "stage"])
    assert model.features == ["x0", "stage"]
    clinical = np.column_stack([X[:, 0], is_late])
    peer = LogisticRegression().fit(clinical[:100], y[:100]).predict_proba(clinical[100:])
    assert log_loss(y[100:], model.predict_proba(table[100:])) < log_loss(y[100:], peer) + 0.02


A, B = Feature("x0"), Feature("x1")


def test_addends_are_a_flat_sum():
    inner = Arithmetic("-", Arithmetic("+", B, Constant(0.3)), A)
    formula = Arithmetic("-", Arithmetic("+", A, Arithmetic("+", B, B)), inner)
    assert addends(formula) == {A: 2, B: 1, Constant(1.0): -0.3}


formulas = st.recursive(
    st.sampled_from([A, B, Constant(1.0), Constant(-1.0)]),
    lambda parts: (
        st.builds(Arithmetic, st.sampled_from("+-*"), parts, parts)
        | st.builds(IfNegative, parts, parts, parts)
    ),
    max_leaves=8,
)


@given(formulas)
def test_addends_add_up_to_the_formula(formula):
    table = table_of(planted(50, 2)[0])
    parts = [weight * evaluate(part, table) for part, weight in addends(formula).items()]
    assert sum(parts, np.zeros(50)) == pytest.approx(evaluate(formula, table))


@pytest.mark.parametrize("period", [2, 10, 24])
def test_a_column_with_a_period_is_centred_on_all_its_phases(period):
    X = (np.arange(512 * period) % period)[:, None] + np.random.default_rng(0).random(
        (512 * period, 1)
    )
    [centre] = scaled_robustly(Terminals.of(table_of(X)), 2.0, jobs=1).centres
    assert centre == pytest.approx(period / 2, rel=0.15)
