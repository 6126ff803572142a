"""Each function gives what its command gives."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import evorules
from evorules import (
    AdaptiveRuleClassifier,
    GPClassifier,
    IncrementalGEPClassifier,
    InputError,
    RuleClassifier,
)
from tests.conftest import environment

SMALL_GP = {"population_size": 64, "generations": 5}


def frame(path="t.csv"):
    X = pd.read_csv(path)
    return X, X.pop("class")


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if key != "seconds"}
    return list(map(timeless, value)) if isinstance(value, list) else value


def as_json(result):
    return timeless(json.loads(msgspec.json.encode(dict(result))))


def printed(call, line):
    return timeless(json.loads(call(f"{line} --json").out))


def page_of(result):
    result.report("python.html", source="<my table>")
    return Path("python.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--runs 4 --seed 3", {"runs": 4, "random_state": 3}),
        ("--folds 3 --runs 1 --permutations 2", {"folds": 3, "runs": 1, "permutations": 2}),
        ("--test-share 0.5 --runs 2", {"test_share": 0.5, "runs": 2, "n_jobs": 2}),
    ],
)
def test_evaluate(call, write, options, arguments):
    write("t.csv", {"a": 36, "b": 24}, 4, shift=1, patient=[f"p{n // 3}" for n in range(60)])
    methods = "--method rule --method gp-ave --set population_size=64 --set generations=5"
    line = f"evaluate t.csv {methods} --max-comparisons 3 --group patient {options}"
    estimators = [RuleClassifier(max_comparisons=3), GPClassifier(fitness="balanced", **SMALL_GP)]
    result = evorules.evaluate(estimators, *frame(), groups="patient", **arguments)
    assert as_json(result) == printed(call, f"{line} --predictions p.csv")
    written = pd.read_csv("p.csv")
    written[["split", "row"]] -= 1
    pd.testing.assert_frame_equal(pd.DataFrame(result.predictions), written, check_dtype=False)
    assert str(result).split("\n\n")[1:] == call(line).out.rstrip().split("\n\n")[1:]


def test_evaluate_takes_the_estimators_seed_and_a_reading_of_the_file(call, write):
    write("t.csv", {"a": 30, "b": 20}, 4, shift=1)
    X, y = evorules.read_table("t.csv")
    result = evorules.evaluate(RuleClassifier(random_state=5), X, y, runs=3)
    assert as_json(result) == printed(call, "evaluate t.csv --runs 3 --seed 5")
    assert as_json(result) != as_json(evorules.evaluate("auto", X, y, runs=3))
    assert "models of &lt;my table&gt; predict" in page_of(result)


def test_estimators_of_one_method_are_told_apart(call, write):
    write("t.csv", {"a": 30, "b": 20}, 4, shift=1)
    two = [RuleClassifier(max_comparisons=1), RuleClassifier()]
    named = dict(zip(["small", "large"], two, strict=True))
    for estimators, names in (two, ["rule 1", "rule 2"]), (named, list(named)):
        methods = evorules.evaluate(estimators, *frame(), runs=2)["methods"]
        assert [each["method"] for each in methods] == names
        assert methods[0]["n_comparisons"] <= 1


def test_weights_count_in_training_and_in_scoring(call, write):
    write("t.csv", {"a": 100, "b": 100}, 2, shift=1)
    X, y = frame()
    weights = np.where(y == "b", 30, 1) * np.random.default_rng(0).integers(0, 3, len(y))
    result = evorules.evaluate("rule", X, y, runs=1, sample_weight=weights)
    [found], held = result["methods"], pd.DataFrame(result.predictions)
    assert weights[held.row].all()
    assert (held.label == y[held.row].to_numpy()).all()
    assert found["recall"]["b"] > 0.9 > 0.5 > found["recall"]["a"]
    weighted = {"sample_weight": weights[held.row]}
    assert [found["accuracy"], found["balanced_accuracy"]["mean"], found["auc"]] == pytest.approx(
        [
            metrics.accuracy_score(held.label, held.prediction, **weighted),
            metrics.balanced_accuracy_score(held.label, held.prediction, **weighted),
            metrics.roc_auc_score(held.label, held.probability_b, **weighted),
        ]
    )
    assert "Confusion matrix" in page_of(result)
    factors = {"max_comparisons": [1, 15]}
    tuning = evorules.tune(
        "rule", X, y, factors=factors, runs=1, metric="accuracy", sample_weight=weights
    )
    assert tuning["trials"][1]["responses"] == [found["accuracy"]]


def test_weights_count_in_tuning_on_a_stream(call, write):
    write("t.csv", {"a": 200, "b": 200}, 2, shift=1)
    X, y = frame()
    weights, factors = np.where(y == "b", 30, 1), {"max_comparisons": [1, 5]}
    arguments = {"factors": factors, "runs": 1, "metric": "accuracy"}
    weighted = evorules.tune("adaptive", X, y, sample_weight=weights, **arguments)
    plain = evorules.tune("adaptive", X, y, **arguments)
    assert weighted.trials[0]["responses"][0] > 0.9 > 0.75 > plain.trials[0]["responses"][0]
    assert not hasattr(weighted, "accuracy")


def test_trials_are_kept_unless_they_run_the_users_code(call, write):
    write("t.csv", {"a": 30, "b": 20}, 4)
    evorules.evaluate("rule", *frame(), runs=2, keep_trials="kept")
    assert "Reused 2 trials" in call("evaluate t.csv --runs 3 --keep-trials kept").err
    own = GPClassifier(fitness=lambda rare, outputs, _: np.mean((outputs > 0) == rare), **SMALL_GP)
    here = evorules.evaluate(own, *frame(), runs=2, keep_trials="kept")
    assert len(list(Path("kept").iterdir())) == 3
    assert as_json(evorules.evaluate(own, *frame(), runs=2, n_jobs=2)) == as_json(here)


@pytest.mark.parametrize(
    ("options", "estimator", "arguments"),
    [
        ("", "auto", {}),
        ("--trade-off --seed 2", "auto", {"trade_off": True, "random_state": 2}),
        ("--method rule --balanced", RuleClassifier(class_weight="balanced"), {}),
    ],
)
def test_fit(call, write, options, estimator, arguments):
    write("t.csv", {"a": 40, "b": 20}, 60, shift=2)
    result = evorules.fit(estimator, *frame(), **arguments)
    assert as_json(result) == printed(call, f"fit t.csv {options} --model m.json")
    assert result.model == evorules.load("m.json")
    assert f"{result}\n" == call(f"fit t.csv {options}").out
    assert "predict the column “class”" in page_of(result)


def test_score(call, write):
    write("t.csv", {"a": 40, "b": 20}, 3, shift=2)
    write("new.csv", {"a": 30, "b": 30, "c": 5}, 3, shift=2)
    estimator = RuleClassifier(random_state=0).fit(*frame())
    estimator.model_.save("m.json")
    result = evorules.score(estimator, *frame("new.csv"), positive="b")
    line = "score m.json new.csv --target class --positive b"
    assert as_json(result) == printed(call, line)
    assert f"{result}\n" == call(f"{line} --report r.html").out
    assert "ROC curve" in Path("r.html").read_text(encoding="utf-8")


def test_a_weight_of_two_scores_as_the_row_given_twice(call, write):
    write("t.csv", {"a": 40, "b": 20}, 3, shift=1.5)
    (X, y), weights = frame(), np.arange(60) % 3
    model, repeated = evorules.fit("rule", X, y).model, np.repeat(range(60), weights)
    weighted = dict(evorules.score(model, X, y, sample_weight=weights, positive="b"))
    plain = dict(evorules.score(model, X.iloc[repeated], y[repeated], positive="b"))
    # Weights are no further evidence, so the intervals are those of fewer rows.
    assert weighted["intervals"]["specificity"]["low"] < plain["intervals"]["specificity"]["low"]
    for counts in weighted, plain:
        del counts["classes"], counts["intervals"]
    assert weighted["auc"] != pytest.approx(evorules.score(model, X, y)["auc"])
    assert weighted == {
        key: pytest.approx(value) if isinstance(value, float) else value
        for key, value in plain.items()
    }


@pytest.mark.parametrize(
    ("options", "estimator", "factors"),
    [
        ("--factor max_comparisons=1,4", "auto", {"max_comparisons": [1, 4]}),
        ("--set class_weight=balanced", RuleClassifier(class_weight="balanced"), None),
        ("--method adaptive", AdaptiveRuleClassifier(), None),
        (
            "--method inc-gep3 --set generations=2 --factor chunk_size=10,20",
            IncrementalGEPClassifier(variant="inc-gep3", generations=2),
            {"chunk_size": [10, 20]},
        ),
    ],
)
def test_tune(call, write, options, estimator, factors):
    write("t.csv", {"a": 60, "b": 40}, 3, shift=1.5)
    result = evorules.tune(estimator, *frame(), factors=factors, runs=2, random_state=1)
    command = printed(call, f"tune t.csv {options} --runs 2 --seed 1")
    assert as_json(result) == command | {"command": result["command"]}
    tuned = eval(result["command"], {name: getattr(evorules, name) for name in evorules.__all__})
    assert result["best"].items() <= tuned.get_params().items()


def test_analyse_trials(call):
    trials = pd.DataFrame({"kind": list("aabb") * 2, "error": np.arange(8.0), "size": [1, 2] * 4})
    trials.to_csv("r.csv", index=False)
    result = evorules.analyse_trials(trials, response="error", smaller_is_better=True)
    line = "tune --responses r.csv --target error --smaller-is-better"
    assert as_json(result) == printed(call, line)
    assert result["best"] == {"kind": "a", "size": 1}
    assert "Main effects" in page_of(result)


def test_reproduce(call, write):
    write("streams/breast.csv", {"a": 60, "b": 40}, 5)
    result = evorules.reproduce(".", quick=True, keep_trials="kept")
    assert f"{result}\n" == call("reproduce . --quick --keep-trials kept").out
    assert result["tables"][0]["rows"][0][0] == "breast"
    assert result["claims"][0]["statement"] in page_of(result)


@pytest.mark.parametrize(
    ("estimator", "arguments", "cause"),
    [
        (DecisionTreeClassifier(), {}, "not DecisionTreeClassifier"),
        (AdaptiveRuleClassifier(), {}, "learns from a stream"),
        ("forest", {}, "must be one of 'auto', "),
        ([], {}, "no estimator"),
        ([RuleClassifier(random_state=n) for n in (1, 2)], {}, "differ in random_state"),
        ("rule", {"runs": 0}, "runs must be a whole number"),
        ("rule", {"folds": 1}, "folds must be a whole number"),
        ("rule", {"test_share": "half"}, "between 0 and 1"),
        ("rule", {"groups": "patient"}, "no column of X"),
        ("rule", {"groups": [1, 2]}, "each of the 40 rows"),
        ("rule", {"groups": [np.nan, *range(39)]}, "each of the 40 rows"),
        ("rule", {"sample_weight": [-1] * 40}, "at least 0"),
    ],
)
def test_a_wrong_call_is_explained(call, write, estimator, arguments, cause):
    write("t.csv", {"a": 20, "b": 20}, 3)
    with pytest.raises(InputError, match=cause):
        evorules.evaluate(estimator, *frame(), **arguments)


def test_only_a_report_needs_its_extra(tmp_path):
    program = """
import sys
sys.modules["matplotlib"] = sys.modules["jinja2"] = None
import evorules
result = evorules.evaluate("rule", [[n] for n in range(20)], [0] * 10 + [1] * 10, runs=1)
print(result)
result.report("r.html")
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment(), capture_output=True
    )
    assert b"balanced accuracy" in done.stdout
    assert b"evorules[report]" in done.stderr.splitlines()[-1]
