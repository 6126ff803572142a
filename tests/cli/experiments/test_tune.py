import json
import shlex
from pathlib import Path

import pytest

import evorules
from evorules._evaluation.orthogonal import choose_design
from evorules._evaluation.papers.published import SEA_RESPONSES


@pytest.mark.parametrize("spreadsheet", [False, True])
def test_responses_turn_the_papers_table_5_into_its_table_6(call, spreadsheet):
    lines = ["window,attributes,reduction,classifiers,accuracy"]
    for levels, responses in zip(choose_design([3] * 4).rows + 1, SEA_RESPONSES, strict=True):
        lines += [",".join(map(str, [*levels, response])) for response in responses]
    text = "\n".join(lines)
    Path("r.csv").write_text(text.replace(",", ";").replace(".", ",") if spreadsheet else text)
    ratios = json.loads(call("tune --responses r.csv --json").out)["signal_to_noise"].values()
    assert [r["delta"] for r in ratios] == pytest.approx([0.246, 0.765, 0.151, 0.182], abs=0.003)
    assert [r["rank"] for r in ratios] == [2, 1, 4, 3]
    assert "Rank 2 1 4 3" in " ".join(call("tune --responses r.csv").out.split())


def test_responses_of_a_lopsided_design_give_each_factor_only_its_own_effect(call):
    """A larger size adds 1 to the error, though its plain mean is the smaller."""
    Path("r.csv").write_text("kind,size,error\nfast,1,5\nfast,2,6\nslow,2,1\n")
    assert "kind=slow, size=1" in call("tune --responses r.csv --smaller-is-better").out
    means = json.loads(call("tune --responses r.csv --json").out)["means"]
    assert [each["delta"] for each in means.values()] == pytest.approx([5, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,y\n1,good\n2,bad\n1,bad\n", "must be numbers"),
        ("a,b,y\n1,1,3\n2,,4\n1,2,5\n", "trial 2 has no value in 'b'"),
        ("a,b,y\n1,1,3\n2,1,4\n", "'b' never varies"),
        ("a,b,y\n1,1,3\n2,2,4\n1,1,5\n", "cannot tell one factor's effect from another's"),
        ("y\n1\n2\n", "a column for each factor"),
    ],
)
def test_unusable_responses_are_explained(call, text, message):
    Path("r.csv").write_text(text)
    assert message in call("tune --responses r.csv", status=2).err


def test_the_best_setting_is_confirmed_afresh_and_printed_as_a_working_command(call, write):
    write("my table.csv", {"a": 60, "b": 60, "c": 60}, 3, shift=3)
    line = "tune --method rule --factor max-comparisons=1,6 --set class_weight=balanced --runs 4"
    tuning = json.loads(call(f"{line} --ignore g2 --json", "my table.csv").out)
    assert tuning["best"] == {"max_comparisons": 6}
    assert tuning["confirmation"]["best"] != tuning["trials"][1]["responses"]
    words = shlex.split(tuning["command"])
    assert {"g2", "class_weight=balanced", "max_comparisons=6"} <= set(words)
    call(*words[1:])
    assert 2 <= evorules.load("model.json").n_comparisons <= 6


@pytest.mark.parametrize(
    "method", ["adaptive", "inc-gep1", "inc-gep3", "rule", "formula", "gp-acc"]
)
def test_every_kind_of_method_has_default_factors(call, write, method):
    write("t.csv", {"a": 60, "b": 40}, 4)
    quick = ["--set", "generations=2"] if "gep" in method or "gp" in method else []
    out = call("tune t.csv --runs 2 --method", method, *quick).out
    for part in ("ANOVA", "Tukey", "Fisher", "Delta", "Signal-to-noise", "Seconds", "Confirmation"):
        assert part in out
    call(*shlex.split(out.splitlines()[-1])[1:])
    assert evorules.load("model.json").method == method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give either DATA"),
        ("t.csv --responses t.csv", "give either DATA"),
        ("t.csv --factor max_comparisons=3", "at least two levels"),
        ("t.csv --factor max_comparisons=3,3", "same level twice"),
        ("t.csv --factor max_comparisons=3,-1", "max_comparisons must be"),
        ("t.csv --factor max_comparisons=3,4 --set max_comparisons=5", "given twice"),
        ("t.csv --method inc-gep2 --factor chunksize=3,4", "did you mean chunk_size?"),
        ("t.csv --method inc-gep2 --runs 1 --factor chunk_size=10,500", "no row was scored"),
        ("t.csv --method adaptive --metric auc", "the metric for adaptive"),
    ],
)
def test_a_wrong_call_is_explained(call, write, options, message):
    write("t.csv", {"a": 20, "b": 20}, 3)
    assert message in call(f"tune {options}", status=2).err.splitlines()[-1]


def test_a_stream_shorter_than_the_default_chunks_can_be_tuned(call, write):
    write("short.csv", {"a": 40, "b": 40}, 2)
    printed = call("tune short.csv --method inc-gep3 --factor chunk_size=10,20 --runs 2")
    assert "The untuned has chunk_size=20" in printed.out
