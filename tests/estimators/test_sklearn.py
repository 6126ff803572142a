"""scikit-learn's own checks, and the tools that its users put an estimator in."""

import copy
import doctest
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import evorules
import evorules.river
from tests.estimators.conftest import NAMES, customers, numbers, quick


def weights_are_no_repeats(reason):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason)


EXPECTED_FAILURES = {
    "AdaptiveRuleClassifier": weights_are_no_repeats("the order of the rows matters"),
    "IncrementalGEPClassifier": weights_are_no_repeats("a chunk has a fixed number of rows")
    | {
        "check_class_weight_classifiers": "the paper's fitness has no size penalty, so a gene "
        "learns the rows of a class by heart, however light that class is"
    },
    "RuleClassifier": weights_are_no_repeats(
        "thresholds are drawn from the rows, and a comparison's price grows with their number"
    ),
    "FormulaClassifier": weights_are_no_repeats(
        "rows are drawn into folds, and a node's penalty falls with their number"
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    results = check_estimator(quick(name), expected_failed_checks=EXPECTED_FAILURES.get(name))
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize(
    "cls",
    [getattr(evorules, name) for name in [*NAMES, "StreamRunner"]]
    + [getattr(evorules.river, name) for name in evorules.river.__all__],
    ids=lambda cls: f"{cls.__module__}.{cls.__name__}",
)
def test_the_docstring_example_holds(cls):
    [example] = doctest.DocTestFinder(recurse=False).find(cls, globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


def test_parameters_are_keyword_only_and_documented(estimator):
    with pytest.raises(TypeError, match="positional"):
        type(estimator)(1)
    for name in estimator.get_params():
        assert f"\n{name} : " in type(estimator).__doc__.replace("\n    ", "\n")


def test_in_a_pipeline_the_model_has_the_names_of_the_transformed_columns(estimator):
    X, y = customers()
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["plan"]),
        (SimpleImputer(), ["age"]),
        verbose_feature_names_out=False,
    )
    pipeline = make_pipeline(encode.set_output(transform="pandas"), estimator).fit(X, y)
    assert pipeline.score(*customers(seed=1)) > 0.9
    assert any(name.startswith("plan_") for name in pipeline[-1].model_.features)


def test_a_grid_search_on_a_raw_frame_refits_the_best(estimator):
    X, y = customers()
    search = GridSearchCV(estimator, {"random_state": [1, 2]}, cv=2, scoring="roc_auc").fit(X, y)
    assert search.best_score_ > 0.9
    alone = clone(estimator).set_params(**search.best_params_).fit(X, y)
    assert search.best_estimator_.model_ == alone.model_


def test_calibration_on_a_raw_frame(estimator):
    calibrated = CalibratedClassifierCV(estimator, cv=2).fit(*customers())
    X, y = customers(seed=1)
    assert log_loss(y, calibrated.predict_proba(X)) < 0.3


def test_it_votes_beside_other_models():
    members = [("rules", quick("RuleClassifier")), ("linear", LogisticRegression())]
    vote = VotingClassifier(members, voting="soft").fit(*numbers(n_classes=3))
    assert vote.score(*numbers(n_classes=3, seed=1)) > 0.9


def test_permutation_importance_finds_the_column_that_matters():
    X, y = customers()
    found = permutation_importance(quick("RuleClassifier").fit(X, y), X, y, random_state=0)
    assert X.columns[found.importances_mean.argmax()] == "plan"


@pytest.mark.parametrize("duplicate", [lambda e: pickle.loads(pickle.dumps(e)), copy.deepcopy])
def test_a_copy_has_the_same_model_and_record(estimator, duplicate):
    X, y = customers()
    twin = duplicate(estimator.fit(X, y))
    assert twin.model_ == estimator.model_
    assert np.array_equal(twin.predict_proba(X), estimator.predict_proba(X))
    for name in ("history_", "population_", "feature_names_in_"):
        assert list(getattr(twin, name, ())) == list(getattr(estimator, name, ()))


def test_a_second_fit_forgets_the_first(estimator):
    X, y = numbers(n_classes=3)
    expected = clone(estimator).fit(X, y)
    estimator.fit(*customers()).fit(X, y)
    assert estimator.model_ == expected.model_
    assert estimator.classes_.tolist() == [0, 1, 2]
    assert not hasattr(estimator, "feature_names_in_")


def test_before_fit_there_is_no_model(estimator):
    assert not hasattr(estimator, "model_")
    with pytest.raises(NotFittedError):
        estimator.predict([[1.0]])


def test_a_notebook_shows_the_model_with_names_as_text(estimator):
    assert type(estimator).__name__ in estimator._repr_mimebundle_()["text/html"]
    X, y = customers()
    shown = estimator.fit(X.rename(columns={"plan": "<i>plan"}), y)._repr_mimebundle_()
    assert str(estimator.model_) in shown["text/plain"]
    assert "&lt;i&gt;plan" in shown["text/html"]
    assert "<i>" not in shown["text/html"]
