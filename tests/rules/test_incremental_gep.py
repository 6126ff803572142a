import threading
from dataclasses import replace

import numpy as np
import pytest

from evorules._cli.streaming.method import choose_settings
from evorules._cli.streaming.options import DETECTORS, Learning
from evorules._common.errors import InputError
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._rules import gep
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._rules.retraining import Retraining
from tests.rules.samples import drifting, is_right, play, start

SMALL = IncrementalGEP(variant="inc-gep1", chunk_size=100, base_rules=5, generations=50)


@pytest.mark.parametrize(
    ("variant", "expected"),
    [("inc-gep1", "1111111"), ("inc-gep2", "0110010"), ("inc-gep3", "0010001")],
)
def test_when_each_variant_retrains(variant, expected):
    retraining = Retraining(variant, None)
    decisions = [
        retraining.is_due_after(np.arange(10) >= right, np.ones(10))
        for right in (9, 8, 7, 8, 8, 6, 7)
    ]
    assert "".join(str(int(decision)) for decision in decisions) == expected


def test_two_chunks_go_unscored_and_the_model_changes_only_between_chunks():
    table, labels = drifting(650)
    runner = start(SMALL)
    result = runner.run(table, labels)
    assert result.versions.tolist() == np.repeat([0, 0, 1, 2, 3, 4, 5], 100)[:650].tolist()
    right = is_right(result.predictions, labels)
    assert result.mean_chunk_accuracy == pytest.approx(right[200:600].mean())


def test_genes_come_from_the_older_chunk_and_reduction_keeps_the_stated_share(monkeypatch):
    samples, evolve = [], gep.GEP._new_runs

    def watched(self, random, sample, *rest):
        samples.append(sample.table)
        return evolve(self, random, sample, *rest)

    monkeypatch.setattr(gep.GEP, "_new_runs", watched)
    rows = np.arange(200.0)[:, None] + np.zeros(6)
    settings = replace(SMALL, variant="inc-gep2", attributes=2, base_rows=30, meta_rows=80)
    play(start(settings), as_table(rows), as_labels(np.arange(200) % 2))
    *bases, meta = samples
    assert [table.shape for table in bases] == [(30, 2)] * 5
    assert len({table.names for table in bases}) > 1
    assert max(table.values.max() for table in bases) < 100
    assert (len(meta), meta.values.min() >= 100) == (80, True)
    assert len(set(meta.values[:, 0])) < 80, "rows are drawn with replacement"


def test_it_follows_a_drift():
    table, labels = drifting(3000)
    right = is_right(play(start(replace(SMALL, chunk_size=200)), table, labels), labels)
    assert min(right[400:1400].mean(), right[2000:].mean()) > 0.8


def test_a_stream_shorter_than_a_chunk_still_gives_a_model():
    rows = np.random.default_rng(0).random((60, 2))
    runner = start(SMALL)
    assert set(play(runner, as_table(rows), as_labels(rows[:, 1] > 0.5))) == {None}
    assert (runner.early_model().predict(rows) == (rows[:, 1] > 0.5)).mean() > 0.95


def test_history_and_population_describe_the_latest_training():
    runner = start(SMALL)
    play(runner, *drifting(200))
    assert len(runner.learner.history().generations) == (5 + 1) * 50
    assert len(runner.learner.history().population) == SMALL.population_size


@pytest.mark.parametrize(
    "bad", [{"chunk_size": 0}, {"base_rows": 0.5}, {"mutation_rate": 2}, {"selection": "best"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        IncrementalGEP(**bad)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_threads_change_nothing_when_a_column_or_class_comes_late(class_weight):
    random = np.random.default_rng(0)
    rows = random.random((800, 3))
    rows[:350, 0] = np.nan
    names = np.where(np.arange(800) < 350, rows[:, 1] > 0.5, rows[:, 0] > 0.5).astype(int)
    names[550:][rows[550:, 2] > 0.8] = 2
    table, labels = as_table(rows), as_labels(names)
    settings = replace(SMALL, variant="inc-gep1", class_weight=class_weight)
    by_chunks, at_once = start(settings), start(settings, jobs=3)
    said = play(by_chunks, table, labels, range(100, 800, 100))
    assert play(at_once, table, labels) == said
    assert at_once.learner.history() == by_chunks.learner.history()


@pytest.mark.parametrize("name", DETECTORS)
def test_each_detector_fires_on_a_rise_in_errors(name):
    settings = choose_settings(Learning(method="inc-gep2", detector=name), seed=0)
    retraining, rows = Retraining("inc-gep2", settings.detector), np.arange(200)
    chunks = [rows % 20 == 19] * 5 + [rows % 20 > 0] * 2
    is_due = [retraining.is_due_after(is_error, np.ones(200)) for is_error in chunks]
    assert (any(is_due[:5]), is_due[-1]) == (False, True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_after_ctrl_c_in_a_training_no_thread_is_left_and_the_stream_goes_on(monkeypatch, jobs):
    def interrupted(*_):
        raise KeyboardInterrupt

    table, labels = drifting()
    runner = start(replace(SMALL, variant="inc-gep1"), jobs=jobs)
    threads = set(threading.enumerate())
    monkeypatch.setattr(gep.GEP, "metagene", interrupted)
    with pytest.raises(KeyboardInterrupt):
        play(runner, table, labels)
    monkeypatch.undo()
    assert set(threading.enumerate()) <= threads
    assert is_right(play(runner, table, labels), labels)[300:600].mean() > 0.8
