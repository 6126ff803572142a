"""`evorules stream` on rare and late classes, gaps, and concepts that do or do not change."""

import csv
from pathlib import Path

import numpy as np
import pytest

import evorules


def write(**columns):
    with Path("data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def predictions():
    return np.array([line.split(",")[0] for line in Path("p.csv").read_text().splitlines()[1:]])


@pytest.fixture
def generator():
    return np.random.default_rng(1)


@pytest.mark.parametrize("options", ["", "--method inc-gep1 --chunk-size 150 --set generations=20"])
def test_classes_that_first_come_late_are_learned(call, generator, options):
    x, rows = generator.integers(0, 100, 3000), np.arange(3000)
    labels = np.select([(x < 30) & (rows >= 1500), (x > 60) & (rows >= 600)], ["C", "B"], "A")
    write(x=x, label=labels)
    call(f"stream data.csv --predictions p.csv {options}")
    said = predictions()
    assert set(said[:601]) == {"", "A"}
    for late in slice(1200, 1500), slice(2500, None):
        assert np.mean(said[late] == labels[late]) > 0.9


def test_gaps_infinities_and_idle_columns_are_learned_around(summary, generator):
    x = generator.choice(["1", "2", "8", "9", "inf", "-inf", "", "NaN"], 1500)
    labels = np.where(np.isin(x, ["8", "9", "inf"]), "high", "other")
    write(x=x, empty=[""] * 1500, constant=[7] * 1500, label=labels)
    result = summary("data.csv")
    assert result["recent_accuracy"] > 0.98
    assert result["features"] == ["x"]
    assert "missing" in result["rule"]


def test_categories_that_differ_only_in_case_are_one(call, lines):
    call("stream data.csv --predictions tidy.csv")
    shouted = (line.replace("red", "RED") for line in lines[150:])
    Path("data.csv").write_text("".join([*lines[:150], *shouted]))
    call("stream data.csv --predictions shouted.csv")
    assert Path("shouted.csv").read_text() == Path("tidy.csv").read_text()


def test_the_columns_are_described_by_the_first_row_that_has_any(call, lines):
    Path("data.csv").write_text("".join([lines[0], "-,-,\n", *lines[1:]]))
    assert "Reading 2 columns (1 numeric" in call("stream data.csv").err


def test_the_saved_model_answers_for_a_category_it_never_saw(call):
    call("stream data.csv --model m.json --update-every 10")
    rows = [{"size": 50, "colour": colour} for colour in ("red", "blue", "mauve")]
    assert evorules.load("m.json").predict(rows).tolist() == ["yes", "no", "no"]


def test_balanced_finds_a_rare_class_that_is_otherwise_ignored(summary, generator):
    x = generator.random(8000).round(3)
    write(x=x, label=np.where((x > 0.9) & (generator.random(8000) < 0.1), "fraud", "fine"))
    plain, balanced = summary("data.csv"), summary("data.csv --balanced")
    assert plain["balanced_accuracy"] < 0.6 < 0.8 < balanced["balanced_accuracy"]


def test_an_error_rate_that_only_falls_is_no_change(summary, generator):
    a, b, c = points = generator.uniform(-1, 1, (3, 10_000)).round(3)
    write(a=a, b=b, c=c, label=(points**2).sum(axis=0) < 0.9)
    result = summary("data.csv")
    assert result["recent_accuracy"] > result["accuracy"]
    assert result["concept_changes"] == 0


def test_the_three_drifts_of_sea_are_reported_in_time(call, events, data_dir):
    Path("sea.csv.gz").symlink_to(data_dir / "streams" / "sea.csv.gz")
    call("stream sea.csv.gz --events events.jsonl")
    rows = [change["row"] for change in events("change")]
    assert len(rows) <= 5
    for drift in 12_500, 25_000, 37_500:
        assert any(drift < row <= drift + 1500 for row in rows)
