import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel

from evorules._learning.importance import Importances
from evorules._model.expressions import Comparison
from evorules._model.model import simplified_model
from evorules._model.spec import Term
from tests.estimators.conftest import customers

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 6)).round(2), columns=list("fedcba"))
y = X.e + 0.4 * X.b > 0


def test_the_shares_follow_the_columns_that_decide(estimator):
    with pytest.raises(NotFittedError):
        _ = estimator.feature_importances_
    shares = pd.Series(estimator.fit(X, y).feature_importances_, X.columns)
    assert shares.sum() == pytest.approx(1)
    assert shares.idxmax() == "e"
    assert not shares.drop(estimator.model_.features).any()
    assert estimator.fit(X, X.a > 0).feature_importances_.argmax() == 5


def test_a_column_of_categories_can_matter_most(estimator):
    frame, outcome = customers()
    assert frame.columns[estimator.fit(frame, outcome).feature_importances_.argmax()] == "plan"


def test_scikit_learn_selects_features_by_them(estimator):
    assert "e" in RFE(estimator, n_features_to_select=2, step=2).fit(X, y).get_feature_names_out()
    selector = SelectFromModel(estimator, threshold=-np.inf, max_features=1).fit(X, y)
    assert selector.transform(X).ravel().tolist() == X.e.tolist()


def test_a_streams_shares_follow_its_drift_and_its_new_columns(stream_estimator, tmp_path):
    assert stream_estimator.partial_fit(X[:1], y[:1]).feature_importances_.tolist() == [0] * 6
    assert stream_estimator.partial_fit(X[1:], y[1:]).feature_importances_.argmax() == 1
    later = X.assign(new=np.random.default_rng(1).normal(size=len(X)))
    unlabelled = stream_estimator.partial_fit(later[:1], [None])
    assert len(unlabelled.feature_importances_) == stream_estimator.n_features_in_
    shares = stream_estimator.partial_fit(later, later.new > 0).feature_importances_
    assert shares.argmax() == 6
    stream_estimator.save_checkpoint(tmp_path / "state")
    resumed = clone(stream_estimator).load_checkpoint(tmp_path / "state")
    assert resumed.feature_importances_.tolist() == shares.tolist()


def scorecard(*rules):
    terms = [Term(Comparison(name, ">", 0.5), (0.0, 0.01)) for name in rules]
    return simplified_model(
        method="rule",
        names=list("abc"),
        is_categorical=[False] * 3,
        classes=[0, 1],
        start=[0.0, 0.0],
        terms=terms,
    )


def test_a_rule_counts_by_how_often_another_value_would_flip_it():
    """With equal points that is 2p(1 - p), where p is the weight of the rows that it covers."""
    values, model = np.array([[1.0, 9, 1], [1, 8, 0], [0, 7, 0]]), scorecard("a", "c")
    shares = Importances(model, values, np.array([1.0, 4, 5])).shares
    assert shares == pytest.approx(np.array([0.5, 0, 0.18]) / 0.68, abs=0.04)


def test_a_model_without_rules_has_only_zeros():
    assert Importances(scorecard(), np.ones((4, 3))).shares.tolist() == [0, 0, 0]
