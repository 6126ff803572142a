"""`partial_fit`, `test_then_train` and checkpoints."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import drift
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from evorules import InputError
from tests.estimators.conftest import customers, dict_rows, numbers, quick


def drifting(n_rows=800):
    X, y = numbers(n_rows)
    return X, np.where(np.arange(n_rows) < n_rows // 2, y, 1 - y)


def test_cutting_the_stream_changes_nothing(stream_estimator):
    X, y = drifting()
    whole = clone(stream_estimator)
    expected = whole.test_then_train(X, y)
    cuts = [1, 2, 2, 50, 200, 333]
    parts = map(stream_estimator.test_then_train, np.split(X, cuts), np.split(y, cuts))
    assert np.array_equal(np.concatenate(list(parts))[1:], expected[1:])
    assert stream_estimator.model_ == whole.model_ == clone(whole).fit(X, y).model_
    assert np.mean(expected[-100:] == y[-100:]) > 0.85


def test_later_rows_change_no_earlier_prediction(stream_estimator):
    X, y = drifting()
    y = np.array(["b", "c"])[y]
    expected = clone(stream_estimator).test_then_train(X, y)
    X[501:], y[500:] = 0, "a"
    assert np.array_equal(stream_estimator.test_then_train(X, y)[1:501], expected[1:501])


def test_asking_for_the_model_changes_nothing_that_is_learned(stream_estimator):
    X, y = drifting()
    expected = clone(stream_estimator).fit(X, y).model_
    for rows in np.array_split(np.arange(len(y)), 12):
        stream_estimator.partial_fit(X[rows], y[rows]).predict(X[:3])
    assert stream_estimator.model_ == expected


def test_predict_says_what_test_then_train_would(stream_estimator):
    X, y = drifting()
    stream_estimator.fit(X[:380], y[:380])
    for row in range(380, 480):
        rows = slice(row, row + 1)
        said = stream_estimator.predict(X[rows])
        assert stream_estimator.test_then_train(X[rows], y[rows]) == said


def test_a_third_class_first_seen_at_row_5000_is_learned(stream_estimator):
    stream_estimator.partial_fit(*numbers(5000))
    assert stream_estimator.classes_.tolist() == [0, 1]
    X, y = numbers(1200, n_classes=3, seed=1)
    predicted = stream_estimator.test_then_train(X, y)[600:]
    assert np.mean(predicted[y[600:] == 2] == 2) > 0.8
    assert stream_estimator.predict_proba(X).shape == (1200, 3)


def test_one_class_for_600_rows_and_then_another(stream_estimator):
    X, y = numbers(1600)
    y[:600] = 1
    X[:600] = X[y == 1][-1]
    predicted = stream_estimator.test_then_train(X, y)
    assert (predicted[1:600] == 1).all()
    assert np.mean(predicted[-300:] == y[-300:]) > 0.85


def test_declared_classes_have_a_column_before_they_turn_up(stream_estimator):
    X, y = numbers(50)
    stream_estimator.partial_fit(X, 2 * y, classes=[0, 1, 2]).partial_fit(X, 2 * y)
    probabilities = stream_estimator.predict_proba(X)
    assert stream_estimator.classes_.tolist() == [0, 1, 2]
    assert not probabilities[:, 1].any()
    assert np.array_equal(probabilities.argmax(axis=1), stream_estimator.predict(X))


def test_the_first_row_is_given_a_label_that_exists_and_its_own_only_if_there_is_no_other(
    stream_estimator,
):
    X = [[1.0], [1.0]]
    for y, first in ([1, 2], 2), ([2, 1], 1), ([2, 2], 2), (["b", None], "b"):
        assert clone(stream_estimator).test_then_train(X, y)[0] == first
    assert stream_estimator.test_then_train(X, ["b", "b"], ["b", "a"]).tolist() == ["a", "b"]


@pytest.mark.parametrize("seed", range(20))
def test_until_there_is_a_model_the_guess_is_the_commonest_class_and_the_lowest_in_a_tie(seed):
    random = np.random.default_rng(seed)
    y = random.choice(np.array(["b", "c", "a", None]), 60, p=random.dirichlet([5] * 4))
    seen = [sorted(filter(None, y[:row])) for row in range(len(y))]
    expected = [max(labels, key=labels.count, default="?") for labels in seen]
    estimator, said = quick("IncrementalGEPClassifier"), []
    for part in np.split(y, np.sort(random.integers(len(y), size=4))):
        said += estimator.test_then_train(np.zeros((len(part), 1)), part, ["?"]).tolist()
    assert said == expected


def test_rows_without_a_label_are_predicted_and_teach_nothing(stream_estimator):
    X, y = drifting()
    has_label = np.arange(len(y)) % 4 > 0
    expected = clone(stream_estimator).test_then_train(X[has_label], y[has_label])
    predicted = stream_estimator.test_then_train(X, np.where(has_label, y, None))
    assert np.array_equal(predicted[has_label], expected)


def test_named_columns_come_go_and_change_places(stream_estimator):
    X, y = customers(900)
    stream_estimator.partial_fit(X[["age", "calls"]][:300], y[:300])
    stream_estimator.partial_fit(X[["plan", "age"]][300:], y[300:])
    assert stream_estimator.feature_names_in_.tolist() == ["age", "calls", "plan"]
    assert stream_estimator.score(X, y) > 0.9


def test_dict_rows_are_learned_like_an_array(stream_estimator):
    X, y = drifting()
    expected = clone(stream_estimator).test_then_train(X, y)
    assert np.array_equal(stream_estimator.test_then_train(dict_rows(X), y), expected)


def test_a_refused_batch_leaves_the_learner_as_it_was(stream_estimator):
    X, y = drifting()
    X = pd.DataFrame(X).add_prefix("x")
    expected = clone(stream_estimator).fit(X, y).model_
    stream_estimator.fit(X[:300], y[:300])
    for rows, labels, message in [
        (X[:2].assign(x1="text"), y[:2], "'x1' holds numbers"),
        (X[:2], ["a", "b"], "text and numbers"),
        (np.zeros((2, 7)), y[:2], "7 features"),
    ]:
        with pytest.raises(InputError, match=message):
            stream_estimator.partial_fit(rows, labels)
    assert stream_estimator.partial_fit(X[300:], y[300:]).model_ == expected
    assert stream_estimator.classes_.tolist() == [0, 1]


def test_parameters_cannot_change_in_mid_stream(stream_estimator):
    stream_estimator.fit(*numbers(20)).set_params(class_weight="balanced")
    with pytest.raises(InputError, match="call fit"):
        stream_estimator.partial_fit(*numbers(20))


@pytest.mark.parametrize("n_before", [1, 130, 350])
def test_a_checkpoint_and_a_pickle_go_on_as_if_unbroken(stream_estimator, n_before, tmp_path):
    X, y = customers(600)
    stream_estimator.fit(X[:n_before], y[:n_before]).save_checkpoint(tmp_path / "state")
    resumed = clone(stream_estimator).load_checkpoint(tmp_path / "state")
    twins = [resumed, pickle.loads(pickle.dumps(stream_estimator))]
    assert resumed.model_ == stream_estimator.model_
    assert resumed.feature_names_in_.tolist() == list(X)
    expected = stream_estimator.test_then_train(X[n_before:], y[n_before:])
    for twin in twins:
        assert np.array_equal(twin.test_then_train(X[n_before:], y[n_before:]), expected)
        assert twin.model_ == stream_estimator.model_


def test_a_checkpoint_keeps_declared_classes(stream_estimator, tmp_path):
    stream_estimator.partial_fit(*numbers(20), classes=[0, 1, 2]).save_checkpoint(tmp_path / "s")
    assert clone(stream_estimator).load_checkpoint(tmp_path / "s").classes_.tolist() == [0, 1, 2]


def test_a_checkpoint_keeps_the_state_of_a_detector(tmp_path):
    X, y = drifting(1600)
    unbroken = quick("IncrementalGEPClassifier", detector=drift.ADWIN())
    unbroken.fit(X[:750], y[:750]).save_checkpoint(tmp_path / "state")
    resumed = clone(unbroken).load_checkpoint(tmp_path / "state")
    expected = unbroken.test_then_train(X[750:], y[750:])
    assert np.array_equal(resumed.test_then_train(X[750:], y[750:]), expected)
    assert unbroken.detector.width == 0


def test_an_unfit_checkpoint_is_refused_and_nothing_is_lost(tmp_path):
    path = tmp_path / "state"
    with pytest.raises(NotFittedError):
        quick("AdaptiveRuleClassifier").save_checkpoint(path)
    quick("AdaptiveRuleClassifier").fit(*numbers(50)).save_checkpoint(path)
    other = quick("AdaptiveRuleClassifier", update_every=8).fit(*numbers(50))
    model = other.model_
    with pytest.raises(InputError, match="update_every"):
        other.load_checkpoint(path)
    with pytest.raises(InputError, match="Adaptive"):
        quick("IncrementalGEPClassifier").load_checkpoint(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"state: .*cut off"):
        other.load_checkpoint(path)
    assert other.model_ == model
