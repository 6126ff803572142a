import math

import numpy as np
import pytest
from sklearn import metrics as twin

from evorules._learning import metrics


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_scores_match_scikit_learn(n_classes):
    random = np.random.default_rng(n_classes)
    actual = random.integers(n_classes, size=300)
    points = random.integers(1, 4, size=(300, n_classes)) + np.eye(n_classes)[actual]
    probabilities = points / points.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)

    confusion = metrics.confusion_matrix(actual, predicted, n_classes)

    assert np.array_equal(confusion, twin.confusion_matrix(actual, predicted))
    assert metrics.accuracy(confusion) == pytest.approx(twin.accuracy_score(actual, predicted))
    assert metrics.kappa(confusion) == pytest.approx(twin.cohen_kappa_score(actual, predicted))
    assert metrics.recalls(confusion) == pytest.approx(
        twin.recall_score(actual, predicted, average=None)
    )
    assert metrics.balanced_accuracy(confusion) == pytest.approx(
        twin.balanced_accuracy_score(actual, predicted)
    )
    assert metrics.auc(actual, probabilities) == pytest.approx(
        twin.roc_auc_score(np.eye(n_classes)[actual], probabilities)
    )


def test_tied_scores_make_one_step_of_the_roc_curve():
    false_rates, true_rates = metrics.roc_curve(
        np.array([True, True, False, False]), np.array([0.9, 0.5, 0.5, 0.1])
    )
    assert false_rates.tolist() == [0, 0, 0.5, 1]
    assert true_rates.tolist() == [0, 0.5, 1, 1]


def test_an_absent_class_is_left_out_of_balanced_accuracy():
    assert metrics.balanced_accuracy(np.array([[3, 1, 0], [0, 0, 0], [0, 1, 1]])) == 0.625


def test_an_answer_that_is_no_class_counts_as_wrong():
    confusion = np.array([[2, 0, 2], [0, 4, 0]])
    assert metrics.accuracy(confusion) == metrics.balanced_accuracy(confusion) == 0.75
    assert metrics.kappa(confusion) == pytest.approx(0.6)


@pytest.mark.filterwarnings("error")
def test_undefined_scores_are_nan():
    empty = np.zeros((2, 2), dtype=np.int64)
    for score in (metrics.accuracy, metrics.balanced_accuracy, metrics.kappa):
        assert math.isnan(score(empty))
    assert math.isnan(metrics.kappa(np.array([[5, 0], [0, 0]])))
    assert math.isnan(metrics.auc(np.zeros(3, dtype=np.int64), np.full((3, 2), 0.5)))
