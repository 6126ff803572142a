"""What must hold for every learner on the arithmetic engine."""

import time
from dataclasses import replace

import numpy as np
import pytest

from evorules._data.table import Labels
from evorules._formulas.formula import Formulas
from evorules._formulas.paper_methods import GP, TreeReuse
from tests.conftest import ended_by_ctrl_c
from tests.formulas.slow_twins import mean_recall, planted, table_of, training_of

SMALL = {"population_size": 100, "generations": 8}
LEARNERS = {
    "formula": Formulas(),
    "gp-acc": GP(fitness="accuracy", **SMALL),
    "gp-ave": GP(fitness="balanced", **SMALL),
    "gp-corr-min": GP(**SMALL),
    "gp-new": TreeReuse(**SMALL),
}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=LEARNERS)
def fit(request):
    def fit(X, y, **resources):
        model = LEARNERS[request.param].fit(training_of(X, y, **resources)).model
        assert model.method == request.param
        return model

    return fit


def assert_sound(model, X):
    probabilities = model.predict_proba(X)
    assert np.isfinite(probabilities).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    weighted = probabilities * np.exp(model.decision_points or 0.0)
    codes = [model.classes.index(label) for label in model.predict(X).tolist()]
    assert weighted[range(len(codes)), codes] == pytest.approx(weighted.max(axis=1), rel=1e-13)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_planted_features_are_found(fit, n_classes):
    model = fit(*planted(150, 4, n_classes, shift=5))
    X, y = planted(600, 4, n_classes, shift=5, seed=1)
    assert {f"x{index}" for index in range(n_classes - 1)} <= set(model.features)
    assert mean_recall(model, X, y) > 0.8
    assert_sound(model, X)


def test_it_is_all_one_which_class_is_the_rarer(fit):
    X, y = planted(90, 3, shift=5)
    assert mean_recall(fit(X, 1 - y), X, 1 - y) > 0.9


@pytest.mark.parametrize("n_rows", [60, 9000])
def test_a_seed_fixes_the_model_whatever_the_threads(fit, n_rows):
    X, y = planted(n_rows, 20, shift=1)
    X[y == 1] += 0.5
    assert fit(X, y, seed=1) == fit(X, y, seed=1, jobs=2) != fit(X, y, seed=2)


def test_shuffled_labels_give_chance(fit):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((460, 10_000), np.float32), random.random(460) < 0.3
    model = fit(X[:60].astype(float), y[:60])
    assert mean_recall(model, X[60:], y[60:]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("unit", [1e-80, 1e-20, 1e20, 1e80])
def test_the_unit_of_a_column_does_not_matter(fit, unit):
    X, y = planted(90, 3, shift=6)
    assert mean_recall(fit((X - 3) * unit, y), (X - 3) * unit, y) > 0.9


def test_extreme_values_give_finite_probabilities(fit):
    X, y = planted(60, 6)
    extremes = [1e300, -1e300, 1e-300, 0.0, -0.0, np.inf, -np.inf, np.nan]
    random = np.random.default_rng(0)
    wild = random.choice(extremes, X.shape)
    mixed = np.where(random.random(X.shape) < 0.2, wild, X)
    for rows in X, mixed, wild, X * 1e300, X * 1e-300:
        model = fit(rows, y)
        assert_sound(model, mixed)
        assert_sound(model, wild)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (planted(62, 500)[0], [0] * 60 + [1] * 2),
        (planted(61, 500)[0], [0] * 60 + [1]),
        (planted(2, 5)[0], [0, 1]),
        (planted(3, 1)[0], [0, 1, 2]),
        (planted(10, 3)[0], [7] * 10),
        (np.ones((10, 3)), [0, 0, 0, 0, 1] * 2),
        (np.full((10, 3), np.nan), [0, 0, 0, 0, 1] * 2),
        (np.empty((10, 0)), [0, 0, 0, 0, 1] * 2),
    ],
    ids=["60 to 2", "60 to 1", "2 rows", "3 rows", "1 class", "constant", "missing", "no column"],
)
def test_next_to_no_data_still_gives_a_model(fit, X, y):
    model = fit(X, y)
    assert model.classes == tuple(sorted(set(y)))
    assert_sound(model, table_of(X))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_class_without_rows_is_never_predicted(name):
    X, y = planted(90, 3, shift=5)
    training = replace(training_of(X, y), labels=Labels(2 * y, (0, 1, 2, 3)))
    assert mean_recall(LEARNERS[name].fit(training).model, X, 2 * y) > 0.9


def test_categories_and_gaps_sit_beside_numbers(fit):
    X, y = planted(120, 2, shift=0)
    X[::3, 0] = np.nan
    stages = np.where(y == 1, "late", np.where(np.arange(120) % 2, "early", "none"))
    model = fit(table_of(X, stage=stages), y)
    assert "stage" in model.features
    assert mean_recall(model, table_of(X, stage=stages), y) > 0.95
    assert_sound(model, table_of(X, stage=["never seen"] * 120))


def test_row_weights_settle_a_contradiction(fit):
    X, y = planted(90, 2, shift=6)
    X[:, 0] -= 3
    both, labels = np.vstack([X, X]), np.append(y, 1 - y)
    first_half = np.repeat([1000.0, 1.0], 90)
    assert mean_recall(fit(both, labels, weights=first_half), X, y) > 0.85
    assert mean_recall(fit(both, labels, weights=first_half[::-1]), X, 1 - y) > 0.85


def test_a_time_limit_already_past_gives_a_usable_model(fit):
    X, y = planted(150, 4, n_classes=3, shift=6)
    assert mean_recall(fit(X, y, deadline=time.monotonic()), X, y) > 0.6


@pytest.mark.parametrize("learner", [GP, TreeReuse])
def test_a_time_limit_ends_a_long_search(learner):
    training = training_of(*planted(60, 10), deadline=time.monotonic() + 0.2)
    fitted = learner(generations=1_000_000).fit(training)
    assert 0 < len(fitted.history) < 1_000_000


@pytest.mark.parametrize(("n_rows", "jobs"), [(60, 1), (9000, 2)])
def test_ctrl_c_ends_a_long_search(n_rows, jobs):
    training = training_of(*planted(n_rows, 10), jobs=jobs)
    GP(generations=0).fit(training)  # so that it is not the compiler that is interrupted
    with ended_by_ctrl_c():
        GP(generations=1_000_000).fit(training)
