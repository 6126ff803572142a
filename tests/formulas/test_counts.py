"""Raw counts, whose depth must not decide a prediction."""

import numpy as np
import pytest

import evorules
from benchmarks.wide_sets import count_tasks, read
from evorules._common.errors import InputError
from evorules._formulas.counts import Counts
from evorules._formulas.formula import Formulas
from evorules._model.expressions import counted_features
from tests.formulas.slow_twins import mean_recall, table_of, training_of

pytestmark = pytest.mark.filterwarnings("error")


def sequenced(depths, seed=0):
    """Negative binomial counts of 300 genes, of which 15 are three times as high in class 1."""
    random, y = np.random.default_rng(seed), np.arange(len(depths)) % 2
    means = np.outer(depths, np.random.default_rng(0).lognormal(3, 1.7, 300))
    means[y == 1, :15] *= 3
    return random.poisson(means * random.gamma(8, 1 / 8, means.shape)).astype(float), y


def fit(X, y, **settings):
    return Formulas(**settings).fit(training_of(X, y)).model


def find(X, kept=()):
    is_kept = np.isin(np.arange(X.shape[1]), kept)
    return Counts.find(table_of(X), np.arange(len(X)) % 2, is_kept, 20)


def varied(n_rows):
    return np.random.default_rng(1).lognormal(0, 0.5, n_rows)


@pytest.mark.parametrize("depths", [np.ones(60), varied(60), varied(60) * np.tile([1, 5], 30)])
def test_depth_decides_nothing_even_where_it_went_with_the_class_in_training(depths):
    model = fit(*sequenced(depths))
    X, y = sequenced(varied(200) * np.tile([3, 0.5], 100), seed=1)
    assert mean_recall(model, X, y) > 0.95
    factors = 2.0 ** np.random.default_rng(0).integers(-6, 7, (200, 1))
    assert np.array_equal(model.predict_proba(X * factors), model.predict_proba(X))


@pytest.mark.parametrize("limit", [2, 5, 20])
def test_the_references_count_towards_the_limit(limit):
    assert limit / 2 <= len(fit(*sequenced(varied(60)), max_features_used=limit).features) <= limit


def test_one_gene_cannot_be_freed_of_depth():
    with pytest.raises(InputError, match="at least 2 features"):
        fit(*sequenced(varied(60)), max_features_used=1)


def test_the_division_is_printed_parsed_saved_and_explained(tmp_path):
    X, y = sequenced(varied(60))
    model = fit(X, y)
    feature, *_ = counted_features(term.expression for term in model.terms)
    assert f"depth = {' + '.join(feature.references)}\n" in str(model)
    assert f"z({feature.column} / depth)" in str(model)
    assert f"{feature.column} / depth = " in model.explain(X)[0]
    model.save(tmp_path / "model.json")
    for other in evorules.parse(str(model)), evorules.load(tmp_path / "model.json"):
        assert np.array_equal(other.predict_proba(X), model.predict_proba(X))


def test_a_deeper_cohort_is_not_a_shifted_one_but_other_shares_are():
    X, y = sequenced(varied(60))
    model = evorules.FormulaClassifier(random_state=0).fit(X, y).model_
    X, y = sequenced(30 * varied(100), seed=1)
    assert mean_recall(model, X, y) > 0.95
    assert mean_recall(model.recentred(X), X, y) > 0.95
    feature, *_ = counted_features(term.expression for term in model.terms)
    X[:, [int(name[1:]) for name in feature.references]] *= 5
    with pytest.warns(UserWarning, match="recentred"):
        model.predict(X)
    assert mean_recall(model.recentred(X), X, y) > 0.95


def test_a_sample_without_reads_is_like_one_without_values():
    X, y = sequenced(varied(60))
    X[0] = 0
    first, second = fit(X, y).predict_proba(np.array([X[0], X[0] * np.nan]))
    assert first.tolist() == second.tolist()


def test_clinical_numbers_are_not_divided():
    random, (X, _) = np.random.default_rng(2), sequenced(varied(60))
    age, sex, weight = random.integers(30, 80, 60), np.arange(60) // 30, random.normal(70, 9, 60)
    size = random.lognormal(3, 1.5, 60).round()
    counts = find(np.column_stack([X, age, sex, weight, size]), kept=[2, 303])
    assert not counts.is_count[300:].any()
    assert counts.is_count[:300].all()


def test_estimated_counts_are_counts():
    X, _ = sequenced(varied(60))
    X[:, :100] *= 0.93
    assert find(X).is_count.all()


@pytest.mark.parametrize(
    "make",
    [
        lambda random, shape: random.integers(0, 3, shape),
        lambda random, shape: random.random(shape) < 0.05,
        lambda random, shape: random.integers(0, 10**6, shape),
        lambda random, shape: random.lognormal(3, 2, shape).round().clip(max=255),
        lambda random, shape: random.lognormal(4, 2, shape).round().clip(min=10),
        lambda random, shape: random.lognormal(4, 2, shape).round() - 20,
        lambda random, shape: random.lognormal(4, 2, shape),
    ],
    ids=["genotypes", "flags", "uniform", "pixels", "floored", "negative", "normalised"],
)
def test_other_data_is_left_as_it_is(make):
    assert find(make(np.random.default_rng(0), (60, 300)).astype(float)) is None


@pytest.mark.usefixtures("data_dir")
def test_real_counts_are_told_from_whole_intensities():
    for folder, name in ("cohorts", "golub_train"), ("hard_wide", "west_er"), ("wide", "dlbcl"):
        assert find(read(folder, name).table.values) is None
    for X, y, train, _ in count_tasks(30, depth=1.0):
        assert Counts.find(table_of(X[train]), y[train], np.zeros(714, bool), 20).is_count.all()
    scores = [
        mean_recall(fit(X[train], y[train]), X[test], y[test])
        for X, y, train, test in count_tasks(8, depth=0.25)
    ]
    assert np.mean(scores) > 0.87


def test_ties_between_shallow_counts_favour_no_class():
    model = fit(*sequenced(varied(80)), within_sample=True)
    all_tied, (X, y) = np.zeros((1, 300)), sequenced(varied(200), seed=1)
    lead = np.diff(model.points(np.vstack([all_tied, X])))[:, 0]
    low, high = lead[1:][y == 0].mean(), lead[1:][y == 1].mean()
    assert 0.25 < (lead[0] - low) / (high - low) < 0.75


def test_a_clinical_number_is_paired_with_no_gene():
    X, y = sequenced(varied(80))
    age = 15 + 30 * y + np.random.default_rng(3).integers(10, size=80)
    assert "x300" not in fit(np.column_stack([X, age]), y, within_sample=True).features
