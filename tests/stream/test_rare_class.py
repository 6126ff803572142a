"""The positive class's risks, scores and changes, and the score of the model that is saved."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evorules
from evorules import AdaptiveRuleClassifier, InputError, StreamRunner

ESTIMATOR = AdaptiveRuleClassifier(random_state=0)


def noisy(n_rows=3000, n_classes=2):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"amount": random.integers(1000, size=n_rows), "hour": random.random(n_rows)})
    others = np.where((X["hour"] > 0.5) & (n_classes > 2), "staff", "legit")
    return X, np.where(random.random(n_rows) < (X["amount"] / 1000) ** 6, "fraud", others)


def assert_scores_are_right(result, is_fraud, is_alert, risks):
    assert result["precision"] == pytest.approx(metrics.precision_score(is_fraud, is_alert))
    assert result["recall"] == pytest.approx(metrics.recall_score(is_fraud, is_alert))
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(is_fraud, risks), abs=1e-3)
    expected = metrics.average_precision_score(is_fraud, risks)
    assert result["average_precision"] == pytest.approx(expected, abs=3e-3)
    rates = [result[key] for key in ("alert_rate", "mean_risk", "positive_rate")]
    assert rates == pytest.approx([is_alert.mean(), risks.mean(), is_fraud.mean()])


def test_the_command_gives_risks_and_their_scores_everywhere(call):
    X, y = noisy()
    X.assign(label=y).to_csv("in.csv", index=False)
    files = "--predictions p.csv --events e.jsonl --model m.json --report r.html"
    result = json.loads(call(f"stream in.csv --positive fraud --threshold 0.2 {files} --json").out)
    lines = pd.read_csv("p.csv").dropna()
    assert list(lines)[-1] == "probability_fraud"
    risks, is_alert = lines["probability_fraud"], lines["prediction"] == "fraud"
    assert (is_alert == (risks > 0.2)).all()
    np.testing.assert_allclose(lines["confidence"], np.where(is_alert, risks, 1 - risks), atol=1e-6)
    assert_scores_are_right(result, y[lines.index] == "fraud", is_alert, risks)
    last = json.loads(Path("e.jsonl").read_text().splitlines()[-1])
    assert last["average_precision"] == result["average_precision"]
    assert "Precision against recall" in Path("r.html").read_text()
    for model in evorules.load("m.json"), evorules.trace("e.jsonl", lines["model_version"].max()):
        assert (model.positive, model.threshold) == ("fraud", pytest.approx(0.2))
    assert "they are 'fraud'" in call("stream in.csv --positive frod", status=2).err


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_model_decides_as_the_runner_does_and_a_threshold_moves_no_risk(n_classes):
    X, y = noisy(700, n_classes)
    plain = StreamRunner(ESTIMATOR, positive="fraud").run(X, y)
    runner = StreamRunner(ESTIMATOR, positive="fraud", threshold=0.1)
    np.testing.assert_array_equal(runner.run(X, y).risks, plain.risks)
    assert runner.predict(X).tolist() == runner.model.predict(X).tolist()
    np.testing.assert_allclose(runner.predict_risk(X), runner.model.predict_proba(X)[:, 0])
    assert runner.result().recall > plain.recall


def test_corrected_labels_count_in_the_scores_however_the_stream_is_cut(tmp_path):
    X, y = noisy(1500)
    ids, frauds = np.arange(len(y)), np.flatnonzero(y == "fraud")
    results = []
    for cuts in [], [3, 777]:
        runner, said = StreamRunner(ESTIMATOR, positive="fraud", threshold=0.01), []
        for rows in np.split(ids, cuts):
            said.append(runner.run(X.iloc[rows], np.where(rows % 2, y[rows], "legit"), ids=rows))
            runner.save(tmp_path / "state")
            runner = StreamRunner.load(tmp_path / "state")
        runner.learn(frauds, y[frauds])
        results.append(dict(runner.result()) | {"learn_seconds": 0, "mean_chunk_accuracy": 0})
    assert results[0] == results[1]
    risks = np.concatenate([result.risks for result in said])[1:]
    assert_scores_are_right(results[1], y[1:] == "fraud", risks > 0.01, risks)


@pytest.mark.parametrize("options", [{"threshold": 0.2}, {"positive": "a", "threshold": 20}])
def test_a_threshold_is_a_risk_of_the_positive_class(options):
    with pytest.raises(InputError, match="threshold"):
        StreamRunner(ESTIMATOR, **options)


@pytest.mark.parametrize("changes_at", [12_000, None])
def test_a_change_of_a_class_too_rare_to_be_predicted_is_reported(changes_at):
    random = np.random.default_rng(0)
    X = random.random((24_000, 3))
    cause = np.where(np.arange(len(X)) < (changes_at or len(X)), X[:, 0], X[:, 1])
    y = (cause > 0.95) & (random.random(len(X)) < 0.25)
    changes = StreamRunner(ESTIMATOR, positive=True, delay=100).run(X, y).changes
    assert [change.positive for change in changes] == [True] * bool(changes_at)
    assert all(abs(change.began_at - changes_at) < 1000 for change in changes)


def test_the_lasting_score_is_that_of_the_saved_models_on_the_rows_after_them():
    X, y = noisy(5000)
    runner, is_right = StreamRunner(ESTIMATOR), []
    edges = [0, 250, 500, 1000, 2000, 4000, 5000]
    for rows in map(slice, edges, edges[1:]):
        if model := runner.lasting_model:
            is_right += (model.predict(X[rows]) == y[rows]).tolist()
        result = runner.run(X[rows], y[rows])
    assert result.lasting_accuracy == pytest.approx(np.mean(is_right))
    assert result.model == runner.lasting_model
    assert f"accuracy {result.lasting_accuracy:.1%}" in " ".join(str(result).split())
    assert "no more often" not in str(result)


def test_the_summary_says_if_repeating_the_last_label_does_as_well():
    X = np.random.default_rng(0).random((1000, 2))
    result = StreamRunner(ESTIMATOR).run(X, np.arange(1000) // 25 % 2)
    assert "no more often than repeating the last label" in str(result)
