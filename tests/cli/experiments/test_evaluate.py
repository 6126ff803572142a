import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from evorules._evaluation.trials import HoldOutTrial

SMALL_GP = "--method gp-ave --set population_size=64 --set generations=5"


def scores(call, line):
    return json.loads(call(f"evaluate {line} --json").out)["methods"]


def by_split(path):
    splits = defaultdict(list)
    with Path(path).open(newline="") as file:
        for line in csv.DictReader(file):
            splits[line["method"], int(line["split"])].append(line)
    return splits


def test_scores_follow_from_predictions_made_on_shared_splits(call, write):
    write("t.csv", {"a": 40, "b": 20}, 300, shift=2.5)
    found = scores(call, f"t.csv --method formula {SMALL_GP} --runs 8 --predictions p.csv")
    splits, labels = by_split("p.csv"), [line[-1] for line in Path("t.csv").read_text().split()]
    for method in found:
        for number, score in enumerate(method["balanced_accuracy"]["splits"], 1):
            lines = splits[method["method"], number]
            actual = [labels[int(line["row"])] for line in lines]
            assert actual == [line["label"] for line in lines]
            assert score == pytest.approx(
                balanced_accuracy_score(actual, [line["prediction"] for line in lines])
            )
            assert [line["row"] for line in lines] == [
                line["row"] for line in splits["formula", number]
            ]
    assert found[0]["times_chosen"]["g0"] == 8
    assert found[1]["wilcoxon"]["mark"] == "+"


def test_the_text_has_each_part(call, write):
    write("t.csv", {"a": 30, "b\x1b[31m": 20}, 5)
    out = call(f"evaluate t.csv --method rule {SMALL_GP} --runs 3 --permutations 2").out
    for part in (
        "3 stratified 70/30 splits",
        "AUC",
        "Recall",
        "fewer than 6",
        "shufflings",
        "3 of 3",
    ):
        assert part in out
    assert "\x1b" not in out


def test_a_column_that_looks_like_patients_must_be_named_a_group_or_a_feature(call, write):
    patients, sites = [f"p{row // 3}" for row in range(60)], [f"s{row % 12}" for row in range(60)]
    write("t.csv", {"a": 30, "b": 30}, 5, site=sites, patient=patients)
    line = f"evaluate t.csv {SMALL_GP} --runs 1"
    assert "the same 'patient' always have the same class" in call(line, status=2).err
    assert "--group" in call("tune t.csv", status=2).err
    for option in ("--group", "--categorical"):
        assert "--group" not in call(f"{line} {option} patient").err


def test_a_setting_that_only_some_methods_have_is_named(call, write):
    write("t.csv", {"a": 30, "b": 30}, 5)
    printed = call(f"evaluate t.csv --method formula {SMALL_GP} --runs 6")
    assert "population_size is for gp-ave;" in printed.err
    assert "overstate" in printed.out


def test_shuffled_labels_score_near_half_among_10000_features(call, write):
    write("t.csv", {"a": 60, "b": 40}, 10_000, shift=0)
    [found] = scores(call, "t.csv --runs 10")
    assert found["balanced_accuracy"]["mean"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("shift", "is_real"), [(4, True), (0, False)])
def test_permutations_tell_signal_from_noise(call, write, shift, is_real):
    write("t.csv", {"a": 30, "b": 20}, 5, shift)
    [found] = scores(call, f"t.csv {SMALL_GP} --runs 3 --permutations 19")
    assert (found["permutations"]["p"] == 0.05) == is_real
    assert np.mean(found["permutations"]["balanced_accuracy"]) == pytest.approx(0.5, abs=0.06)


def test_a_patient_is_held_out_whole_and_is_no_feature(call, write):
    write("t.csv", {"a": 36, "b": 24}, 3, patient=[f"p{n // 3}" for n in range(60)])
    [found] = scores(call, "t.csv --group patient --folds 4 --runs 1 --predictions p.csv")
    patients = [line.split(",")[-2] for line in Path("t.csv").read_text().split()]
    folds = [{patients[int(line["row"])] for line in lines} for lines in by_split("p.csv").values()]
    assert len(folds) == 4
    assert sum(map(len, folds)) == len(set().union(*folds)) == 20
    assert "patient" not in found["times_chosen"]


def test_an_interrupted_command_resumes_and_then_tidies_up(call, write, monkeypatch):
    write("t.csv", {"a": 30, "b": 20}, 5, shift=1)
    line, run = f"evaluate t.csv {SMALL_GP} --runs 6 --predictions", HoldOutTrial.run

    def until_the_fifth(trial, data):
        if trial.number == 4:
            raise KeyboardInterrupt
        return run(trial, data)

    with monkeypatch.context() as patch:
        patch.setattr(HoldOutTrial, "run", until_the_fifth)
        assert "4 finished trials are kept" in call(line, "p.csv", status=130).err
    assert not Path("p.csv").exists()
    assert "Reused 4 trials" in call(line, "p.csv").err
    assert not list(Path("cache/evorules/trials").iterdir())
    assert "Reused" not in call(line, "unbroken.csv").err
    assert Path("p.csv").read_text() == Path("unbroken.csv").read_text()


def test_kept_trials_serve_a_longer_run(call, write):
    write("t.csv", {"a": 30, "b": 20}, 5)
    call(f"evaluate t.csv {SMALL_GP} --keep-trials kept --runs 2")
    assert "Reused 2 trials" in call(f"evaluate t.csv {SMALL_GP} --keep-trials kept --runs 3").err


def test_it_runs_without_a_writable_cache(call, write):
    write("t.csv", {"a": 30, "b": 20}, 5)
    Path("cache").write_text("in the way")
    assert call(f"evaluate t.csv {SMALL_GP} --runs 3").err.count("are not kept") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--folds 5", "class 'b' has only 3 rows"),
        ("--test-share 30", "between 0 and 1"),
        ("--folds 2 --test-share 0.2", "give only one"),
        ("--predictions t.csv", "also an input"),
        ("--keep-trials t.csv", "t.csv: not a folder"),
    ],
)
def test_a_wrong_call_is_explained(call, write, options, message):
    write("t.csv", {"a": 20, "b": 3}, 3)
    assert message in call(f"evaluate t.csv {options}", status=2).err.splitlines()[-1]


@pytest.mark.parametrize(("shift", "genes_add"), [(3.0, True), (0.0, False)])
def test_it_shows_what_genes_add_to_kept_columns_on_the_same_splits(call, write, shift, genes_add):
    age = np.random.default_rng(2).normal(50, 10, 80) + 12 * (np.arange(80) >= 50)
    write("t.csv", {"a": 50, "b": 30}, 100, shift, age=age.round())
    line = "t.csv --keep-feature age --runs 8"
    [both], [alone] = scores(call, line), scores(call, f"{line} --set max_features_used=0")
    added = both["added_value"]
    assert (added["kept"], alone["times_chosen"]) == (["age"], {"age": 8})
    assert "added_value" not in alone
    for key in ("auc", "log_loss"):
        assert (added[key]["alone"], added[key]["with_others"]) == (alone[key], both[key])
    assert (added["auc"]["low"] > 0) == genes_add
    assert "add to 'age'" in call(f"evaluate {line}").out
