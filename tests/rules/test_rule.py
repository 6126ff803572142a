import time

import numpy as np
import pytest

from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._evaluation.fitting import sizes_and_scores
from evorules._learning.batch import Training
from evorules._model.evaluation import evaluate
from evorules._rules.rule import Rules
from evorules._rules.tables import table_search
from tests.rules.samples import drifting, mixed_columns


def planted(n_rows, seed):
    columns = mixed_columns(n_rows, seed)
    truth = (columns["price"] > 0.7) & (columns["colour"] == "red") | np.isnan(columns["gappy"])
    return as_table(columns), truth


def test_it_recovers_a_planted_rule():
    (table, truth), (unseen, expected) = planted(1500, 0), planted(1500, 1)
    model = Rules().fit(Training(table, as_labels(truth))).model
    assert (model.predict(unseen) == expected).mean() > 0.995
    assert model.features == ["price", "gappy", "colour"]
    assert model.n_comparisons <= 5


def test_it_finds_columns_that_matter_only_together():
    rows = np.random.default_rng(0).random((2000, 10))
    truth = (rows[:, 2] > 0.5) ^ (rows[:, 7] > 0.5)
    model = Rules().fit(Training(as_table(rows[:1000]), as_labels(truth[:1000]))).model
    assert (model.predict(rows[1000:]) == truth[1000:]).mean() > 0.98


def test_noise_earns_few_comparisons():
    random = np.random.default_rng(0)
    training = Training(as_table(random.random((3000, 5))), as_labels(random.random(3000) < 0.3))
    assert Rules().fit(training).model.n_comparisons <= 4


@pytest.mark.parametrize("limit", [1, 3, 8])
def test_the_limit_is_hard_and_each_rule_knows_its_support(limit):
    table, labels = drifting(n_classes=3)
    model = Rules(max_comparisons=limit).fit(Training(table, labels)).model
    assert 1 <= model.n_comparisons <= limit
    for term in model.terms:
        covered = labels.codes[evaluate(term.expression, table) >= 0.5]
        assert term.support.covered == len(covered)
        assert term.support.right == (covered == np.argmax(term.points)).sum()


def test_threads_change_nothing():
    table, labels = drifting(n_classes=3)
    one, two = (Rules().fit(Training(table, labels, seed=1, jobs=jobs)).model for jobs in (1, 2))
    assert one == two


def test_a_deadline_already_past_still_gives_a_usable_model():
    table, truth = planted(1500, 0)
    model = Rules().fit(Training(table, as_labels(truth), deadline=time.monotonic())).model
    assert (model.predict(table) == truth).mean() > 0.9


def test_row_weights_decide_between_two_concepts():
    table, labels = drifting(2000)
    names = np.array(labels.classes)[labels.codes]
    for half in (slice(1000), slice(1000, None)):
        weights = np.full(2000, 0.01)
        weights[half] = 1
        model = Rules().fit(Training(table, labels, weights)).model
        assert (model.predict(table) == names)[half].mean() > 0.9


def test_thinning_a_tall_table_keeps_the_rare_class_and_its_odds(monkeypatch):
    monkeypatch.setattr(table_search, "_MOST_ROWS", 2000)
    random = np.random.default_rng(0)
    rows = random.random((40_000, 2))
    truth = random.random(40_000) < np.where(rows[:, 0] > 0.9, 0.2, 0.002)
    model = Rules().fit(Training(as_table(rows), as_labels(truth))).model
    assert model.predict_proba(rows[rows[:, 0] > 0.91])[:, 1].mean() == pytest.approx(0.2, abs=0.06)


def test_the_trade_off_grows_with_the_limit():
    table, truth = planted(1500, 0)
    scores = sizes_and_scores(Rules(max_comparisons=4), Training(table, as_labels(truth)))
    assert [score.max_comparisons for score in scores] == [1, 2, 3, 4]
    assert all(score.n_comparisons <= score.max_comparisons for score in scores)
    assert scores[0].accuracy < 0.95 < scores[-1].accuracy


def test_a_few_heavy_rows_do_not_fill_the_model():
    random = np.random.default_rng(0)
    is_rare = np.arange(3000) < 30
    table = as_table(random.standard_normal((3000, 8)) + np.outer(is_rare, np.eye(8)[0] * 2))
    model = Rules(class_weight="balanced").fit(Training(table, as_labels(is_rare))).model
    assert "x0" in model.features
    assert model.n_comparisons <= 4
