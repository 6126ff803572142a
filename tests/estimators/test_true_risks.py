"""A probability is a risk: class weights and thresholds move only the decision."""

import numpy as np
import pytest
from scipy.special import softmax

import evorules
import evorules.river
from tests.estimators.conftest import dict_rows

LEARNERS = ["RuleClassifier", "FormulaClassifier", "AdaptiveRuleClassifier"]
WEIGHTS = ["balanced", {1: 6}]


def rare_classes(n_rows, n_classes, seed):
    """Rows drawn from known risks, under which class 0 has most of them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(2)
    rarity = random.uniform(2.5, 3.5, n_classes - 1)
    risks = softmax(np.column_stack([np.zeros(n_rows), 1.5 * X[:, : n_classes - 1] - rarity]), 1)
    return X, (random.random((n_rows, 1)) > risks.cumsum(axis=1)).sum(axis=1), risks


@pytest.mark.parametrize(("n_classes", "seed"), [(2, 0), (2, 1), (3, 2)])
@pytest.mark.parametrize("class_weight", WEIGHTS, ids=str)
@pytest.mark.parametrize("name", LEARNERS)
def test_class_weights_move_the_decision_and_not_the_risk(name, class_weight, n_classes, seed):
    X, y, risks = rare_classes(8000, n_classes, seed)
    plain, weighted = (
        getattr(evorules, name)(random_state=seed, class_weight=each).fit(X[:4000], y[:4000])
        for each in (None, class_weight)
    )
    given = weighted.predict_proba(X[4000:])
    assert given.mean(axis=0) == pytest.approx(risks[4000:].mean(axis=0), rel=0.3)
    assert np.abs(given - risks[4000:]).mean() < 0.06
    assert (weighted.predict(X) == 1).sum() > 1.5 * (plain.predict(X) == 1).sum()
    if n_classes == 2:
        model = weighted.model_.with_positive(1)
        decided = given[:, 1] - model.threshold
        is_clear = np.abs(decided) > 1e-9
        assert np.array_equal(weighted.predict(X[4000:])[is_clear], decided[is_clear] > 0)
        assert np.array_equal(model.with_threshold(0.7).predict_proba(X[4000:]), given)


@pytest.mark.parametrize("class_weight", WEIGHTS, ids=str)
def test_every_face_of_the_adaptive_learner_gives_the_same_risks(class_weight, tmp_path):
    X, y, _ = rare_classes(400, 3, 0)
    estimator = evorules.AdaptiveRuleClassifier(random_state=0, class_weight=class_weight)
    runner = evorules.StreamRunner(estimator, events=tmp_path / "events")
    river = evorules.river.AdaptiveRuleClassifier(seed=0, class_weight=class_weight)
    result, n_not_likeliest = runner.run(X, y), 0
    for row, x in enumerate(dict_rows(X)):
        if row > 100 and row % 5 == 0:
            traced = evorules.trace(tmp_path / "events", result.versions[row])
            [risks], [label] = traced.predict_proba(X[[row]]), traced.predict(X[[row]])
            assert label == result.predictions[row] == river.predict_one(x)
            assert label == estimator.predict(X[[row]])[0]
            assert result.confidences[row] == pytest.approx(risks[label])
            assert list(river.predict_proba_one(x).values()) == pytest.approx(risks)
            assert estimator.predict_proba(X[[row]])[0] == pytest.approx(risks)
            n_not_likeliest += label != risks.argmax()
        river.learn_one(x, int(y[row]))
        estimator.partial_fit(X[[row]], y[[row]])
    assert n_not_likeliest
    runner.model.save(tmp_path / "model.json")
    assert evorules.load(tmp_path / "model.json").predict_proba(X) == pytest.approx(
        estimator.predict_proba(X)
    )


def test_scores_and_reports_take_the_models_label_and_not_its_likeliest_class():
    X, y, _ = rare_classes(600, 2, 0)
    estimator = evorules.RuleClassifier(random_state=0, class_weight="balanced")
    model = estimator.fit(X, y).model_.with_threshold(0.1)
    assert evorules.score(model, X, y).recall == (model.predict(X)[y == 1] == 1).mean() > 0.6
    held_out = evorules.evaluate(estimator, X, y, runs=2).predictions
    assert (held_out["probability_1"][held_out["prediction"] == 1] < 0.5).mean() > 0.5
