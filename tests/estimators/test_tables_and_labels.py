"""Whatever holds the data, the model is the same, and labels come back as they were given."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, log_loss, recall_score

import evorules
from evorules import InputError
from tests.estimators.conftest import WEIGHTED_NAMES, customers, numbers, quick


def test_every_kind_of_matrix_gives_the_same_model(estimator):
    X, y = numbers()
    X = np.where(X > 0, np.rint(4 * X), 0)
    expected = clone(estimator).fit(X, y)
    read_only = X.copy()
    read_only.flags.writeable = False
    matrices = [X.astype(np.float32), X.astype(np.int8), np.asfortranarray(X), read_only]
    for matrix in [*matrices, X.tolist(), sparse.csr_matrix(X), sparse.coo_array(X)]:
        assert estimator.fit(matrix, y).model_ == expected.model_
        assert np.array_equal(estimator.predict_proba(matrix), expected.predict_proba(X))
        assert not hasattr(estimator, "feature_names_in_")


def test_every_kind_of_frame_gives_the_same_model_with_the_column_names(estimator):
    X, y = customers()
    expected = clone(estimator).fit(X, y)
    assert "plan" in expected.model_.features
    assert expected.score(*customers(seed=1)) > 0.9
    arrow = pa.Table.from_pandas(X, preserve_index=False)
    for frame, labels in [
        (arrow, pa.array(y)),
        (pl.from_arrow(arrow), pl.Series(y.tolist())),
        (X.convert_dtypes(dtype_backend="pyarrow"), y.astype("category")),
        (X.astype(object), y.to_numpy()),
    ]:
        assert estimator.fit(frame, labels).model_ == expected.model_
        assert estimator.feature_names_in_.tolist() == list(X)
        assert np.array_equal(estimator.predict_proba(frame), expected.predict_proba(X))


def test_columns_are_matched_by_name_or_else_by_position(estimator):
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcd"))
    expected = estimator.fit(frame, y).predict(frame)
    used = estimator.model_.features
    for other in (frame.iloc[:, ::-1], frame[used], frame.assign(more="x"), X):
        assert np.array_equal(estimator.predict(other), expected)
    with pytest.raises(InputError, match=repr(used[0])):
        estimator.predict(frame.drop(columns=used[0]))
    assert np.array_equal(estimator.fit(X, y).predict(frame), expected)


def test_a_new_category_and_an_empty_row_are_predicted(estimator):
    X, y = customers()
    estimator.fit(X, y)
    odd = [{"plan": "never seen"}, {}, {"plan": None, "age": pd.NA}]
    assert set(estimator.predict(odd)) <= {"leaves", "stays"}
    assert np.isfinite(estimator.predict_proba(odd)).all()


@pytest.mark.parametrize(
    "classes", [("no", "yes"), (-1, 1), (2, 7), (False, True), (1.0, 3.0), ("0", "1")], ids=str
)
def test_labels_come_back_in_their_own_type(estimator, classes):
    X, codes = numbers(200)
    y = np.array(classes)[codes]
    for labels in (y, y.tolist(), pd.Series(pd.array(y))):
        predicted = estimator.fit(X, labels).predict(X)
        assert predicted.dtype.kind == y.dtype.kind
        assert repr(estimator.classes_.tolist()) == repr(list(classes))
        assert np.mean(predicted == y) > 0.85


def test_three_classes_make_one_model_that_saves_and_explains(estimator, tmp_path):
    estimator.fit(*numbers(600, n_classes=3))
    X, y = numbers(n_classes=3, seed=1)
    assert estimator.score(X, y) > 0.85
    estimator.model_.save(tmp_path / "model.json")
    assert np.array_equal(evorules.load(tmp_path / "model.json").predict(X), estimator.predict(X))
    reasons = estimator.model_.explain(X[:20])
    assert len(reasons) == 20
    assert any(name in "".join(reasons) for name in estimator.model_.features)


def test_one_class_is_always_predicted(estimator):
    X, _ = numbers(30)
    assert estimator.fit(X, ["only"] * 30).predict(X[:2]).tolist() == ["only", "only"]
    assert estimator.predict_proba(X[:2]).tolist() == [[1.0], [1.0]]


def noisy_and_rare(n_rows, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, 3)), random.random(n_rows) < 1 / 21
    X[y, :2] += 1
    return X, y


@pytest.mark.parametrize("class_weight", ["balanced", {False: 1, True: 20}], ids=str)
@pytest.mark.parametrize("name", WEIGHTED_NAMES)
def test_class_weights_find_a_rare_class_in_noise(name, class_weight):
    chunks = {"chunk_size": 1000} if name == "IncrementalGEPClassifier" else {}
    training, (X, y) = noisy_and_rare(3000, seed=0), noisy_and_rare(4000, seed=1)
    weighted = quick(name, class_weight=class_weight, **chunks).fit(*training)
    plain = quick(name, class_weight=None, **chunks).fit(*training)
    predicted, probabilities = weighted.predict(X), weighted.predict_proba(X)
    assert recall_score(y, predicted) > recall_score(y, plain.predict(X)) + 0.2
    assert balanced_accuracy_score(y, predicted) > 0.62
    assert probabilities[predicted, 1].min() > probabilities[~predicted, 1].max()
    assert 0 < probabilities.min() < probabilities.max() < 1
    assert log_loss(y, probabilities) < 1


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1.0], [2.0]], [0, 1, 1], "2 rows, but y has 3"),
        ([[1.0], [2.0]], [0.5, 1.5], "needs classes"),
        ([[1.0], [2.0]], ["a", 1], "mixes text and numbers"),
        ([[1.0], [2.0]], [None, None], "no label"),
        ([1.0, 2.0], [0, 1], "Reshape"),
        ([[1.0], [2.0, 3.0]], [0, 1], "differ in length"),
        (np.zeros((0, 2)), [], "0 sample"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1], "same name"),
    ],
)
def test_unusable_data_is_refused_with_the_cause(estimator, X, y, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, y)


def test_every_parameter_refuses_nonsense_by_name(estimator):
    X, y = numbers(20)
    for name in estimator.get_params():
        for nonsense in ("nonsense", [1], -2.5):
            with pytest.raises(InputError, match=name):
                clone(estimator).set_params(**{name: nonsense}).fit(X, y)


@pytest.mark.parametrize("name", ["RuleClassifier", "AdaptiveRuleClassifier"])
def test_a_model_knows_its_dates(name):
    X, y = pd.DataFrame({"d": pd.date_range("2020-01-01", periods=100)}), np.arange(100) >= 50
    rows = np.random.default_rng(0).permutation(100)
    estimator = quick(name)
    with pytest.raises(evorules.InputError, match="not fitted yet"):
        evorules.export(estimator, "sql")
    estimator.fit(X.iloc[rows], y[rows])
    assert "d is a date" in str(estimator.model_)
    assert np.exp(estimator.predict_log_proba(X)) == pytest.approx(estimator.predict_proba(X))
