import json
import math
from pathlib import Path

import numpy as np
import pytest

import evorules


@pytest.mark.parametrize(("n_features", "method"), [(5, "rule"), (500, "formula")])
def test_auto_says_which_method_it_took_and_saves_the_printed_model(
    call, write, n_features, method
):
    write("t.csv", {"no": 60, "yes": 30}, n_features)
    printed = call("fit t.csv --model m.json")
    model = evorules.load("m.json")
    assert f"Method: {method}" in printed.err
    assert (model.method, model.target) == (method, "class")
    assert "g0" in model.features
    assert printed.out.startswith(str(model))
    assert "training rows" in printed.out


@pytest.mark.parametrize("method", ["rule", "formula", "gp-acc", "gp-ave", "gp-corr-min", "gp-new"])
def test_json_describes_the_table_and_the_model_for_three_classes(call, write, method):
    write("t.csv", {7: 40, 2: 30, 5: 20}, 10)
    summary = json.loads(call("fit t.csv --model m.json --json --method", method).out)
    model, (X, y) = evorules.load("m.json"), evorules.read_table("t.csv")
    assert (summary["rows"], summary["columns"]) == (90, 10)
    assert summary["classes"] == {"2": 30, "5": 20, "7": 40}
    assert (summary["features"], summary["n_nodes"]) == (model.features, model.n_nodes)
    assert summary["training_accuracy"] == (model.predict(X) == y).mean() > 0.6


def test_a_limit_is_kept_and_decides_auto(call, write):
    write("t.csv", {"a": 200, "b": 200}, 8, shift=1)
    rule = json.loads(call("fit t.csv --json --max-comparisons 2").out)
    formula = json.loads(call("fit t.csv --json --max-features 2").out)
    assert (rule["method"], formula["method"]) == ("rule", "formula")
    assert 1 <= rule["n_comparisons"] <= 2
    assert 1 <= len(formula["features"]) <= 2


def test_the_trade_off_lists_sizes_with_held_out_scores(call, write):
    write("t.csv", {"a": 200, "b": 200, "c": 100}, 4)
    sizes = json.loads(call("fit t.csv --trade-off --json").out)["trade_off"]
    assert len(sizes) > 1
    assert "comparisons" in call("fit t.csv --trade-off").out


def test_a_time_limit_still_gives_a_model(call, write):
    write("t.csv", {"a": 40, "b": 20}, 5)
    call("fit t.csv --method gp-ave --set generations=10000 --max-time 0.05 --model m.json")
    assert evorules.load("m.json").classes == ("a", "b")


@pytest.mark.parametrize("method", ["rule", "formula", "gp-new"])
def test_sixty_rows_against_two_work_with_a_warning(call, write, method):
    write("t.csv", {"common": 60, "rare": 2}, 50)
    for line in ("fit t.csv", "evaluate t.csv --runs 2"):
        assert "Class 'rare' has only 2" in call(line, "--method", method).err


@pytest.mark.parametrize("method", ["formula", "gp-corr-min"])
def test_extreme_values_give_finite_scores(call, method):
    extremes = ["1e300", "-1e300", "1e-300", "0", "-0.0"]
    rows = [f"{extremes[n % 5]},{extremes[n % 4]},{n % 2}" for n in range(40)]
    Path("t.csv").write_text("\n".join(["a,b,y", *rows]))
    [scores] = json.loads(call("evaluate t.csv --runs 2 --json --method", method).out)["methods"]
    assert math.isfinite(scores["auc"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method forest", "--method must be one of auto, "),
        ("--method adaptive", "evorules stream"),
        ("--method gp-new --set generation=3", "did you mean generations?"),
        ("--method gp-new --set generations=many", "generations must be a whole number"),
        ("--method gp-acc --set fitness=balanced", "has no setting 'fitness'"),
        ("--set generations", "--set takes NAME=VALUE"),
        ("--method rule --max-features 3", "--max-features is for --method formula"),
        ("--method formula --trade-off", "--trade-off is for --method rule"),
        ("--max-time 0", "--max-time must be above 0"),
        ("--model t.csv", "also an input"),
        ("--model nowhere/m.json", "there is no folder nowhere"),
        ("--model .", "this is a folder"),
    ],
)
def test_a_wrong_call_is_explained_and_changes_nothing(call, write, options, message):
    write("t.csv", {"a": 20, "b": 20}, 3)
    before = Path("t.csv").read_bytes()
    printed = call(f"fit t.csv {options}", status=2)
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
    assert Path("t.csv").read_bytes() == before


def test_a_second_cohort_on_another_scale_brings_a_hint(call, write):
    write("t.csv", {"a": 40, "b": 20}, 3)
    call("fit t.csv --method formula --model m.json")
    assert "scaled" not in call("score m.json t.csv").err
    header, *rows = Path("t.csv").read_text().split()
    shrunk = [f"{float(first) / 100},{rest}" for first, rest in (row.split(",", 1) for row in rows)]
    Path("other.csv").write_text("\n".join([header, *shrunk]))
    assert "Units seem to have changed" in call("score m.json other.csv", status=2).err
    assert "scaled as its training rows were" in call("score m.json other.csv --as-is").err


@pytest.mark.parametrize("command", ["fit", "stream"])
def test_a_saved_model_knows_its_dates(call, write, command):
    days = np.datetime64("2020-01-01") + np.arange(200)
    write("t.csv", {"a": 100, "b": 100}, 1, shift=0, day=days)
    call(f"{command} t.csv --numeric day --model m.json")
    assert call("export m.json --to sql").out.startswith("-- 'day' is a date")


def test_a_single_class_is_refused(call, write):
    write("t.csv", {"a": 20}, 3)
    assert "every row is of class 'a'" in call("fit t.csv", status=2).err


@pytest.mark.parametrize("command", ["fit", "evaluate --runs 1"])
def test_slow_libraries_are_not_imported(run, write, tmp_path, command):
    write("t.csv", {"a": 20, "b": 20}, 3)
    settings = {"PYTHONPROFILEIMPORTTIME": "1", "XDG_CACHE_HOME": str(tmp_path)}
    log = run(*command.split(), "t.csv", env=settings).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numba" in imported
    assert not {"sklearn", "scipy.stats"} & imported


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_a_direction_is_that_of_the_positive_class(call, write, positive):
    write("t.csv", {"no": 200, "yes": 100}, 3)
    X, y = evorules.read_table("t.csv")
    rises = np.asarray(X)[y == positive, 0].mean() > np.asarray(X)[y != positive, 0].mean()
    for option, is_true in {"--increasing": rises, "--decreasing": not rises}.items():
        summary = json.loads(call("fit t.csv --json --positive", positive, option, "g0").out)
        assert ("g0" in summary["features"]) == is_true


def test_the_options_that_steer_a_card_are_the_parameters(call, write):
    write("t.csv", {"no": 200, "yes": 100}, 3)
    options = "--positive no --threshold 0.8 --special g1=-7,-8 --keep-rule"
    call(f"fit t.csv --model m.json {options}", "g1 > 0.5")
    parameters = {"special": {"g1": [-7, -8]}, "keep_rules": ["g1 > 0.5"], "random_state": 0}
    rules = evorules.RuleClassifier(positive="no", threshold=0.8, **parameters)
    assert str(evorules.load("m.json")) == str(rules.fit(*evorules.read_table("t.csv")).model_)
    assert "AUC" in call(f"evaluate t.csv --runs 2 {options}", "g1 > 0.5").out


def test_alternatives_are_shown_and_saved(call, write):
    write("t.csv", {"a": 200, "b": 200}, 8, shift=1)
    printed = call("fit t.csv --alternatives 1 --model m.json --report r.html").out
    model, other = map(evorules.load, ("m.json", "m-alternative-1.json"))
    assert set(model.features) - set(other.features)
    assert str(other) in printed
    assert "Alternative 1" in Path("r.html").read_text(encoding="utf-8")


def test_refit_takes_a_printed_model_and_gives_what_python_gives(call, write):
    write("old.csv", {"a": 100, "b": 100}, 3)
    write("new.csv", {"a": 300, "b": 30}, 3)
    call("fit old.csv --model m.json")
    Path("card.txt").write_text(call("show m.json").out, encoding="utf-8")
    printed = call("refit card.txt new.csv --model new.json").out
    expected = evorules.load("m.json").refit(*evorules.read_table("new.csv"))
    assert printed == f"{expected}\n" == f"{evorules.load('new.json')}\n"
    assert expected.start != evorules.load("m.json").start


def test_a_threshold_needs_no_advice_on_a_rare_class(call, tmp_path):
    rows = (f"{n % 50},{'bad' if n % 50 < 5 else 'good'}\n" for n in range(200))
    (tmp_path / "rare.csv").write_text("x,label\n" + "".join(rows))
    assert "--balanced" in call("fit rare.csv").err
    assert "--balanced" not in call("fit rare.csv --threshold 0.15").err
