"""What holds for both learners of streams."""

from dataclasses import replace

import numpy as np
import pytest

from evorules import StreamRunner
from evorules._common.errors import InputError
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._stream.checkpoint import read_checkpoint
from tests.rules.samples import drifting, forecast, is_right, mixed_columns, play, start

PAPER = IncrementalGEP(variant="inc-gep1", chunk_size=100, base_rules=4, generations=40)
LEARNERS = {
    "adaptive": Adaptive(),
    "every 7 rows": Adaptive(update_every=7, class_weight="balanced"),
    "inc-gep1": PAPER,
    "inc-gep3": replace(PAPER, variant="inc-gep3", attributes=3),
}


@pytest.fixture(params=LEARNERS.values(), ids=list(LEARNERS))
def settings(request):
    return request.param


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_model_is_what_predicts(settings, n_classes):
    table, labels = drifting(n_classes=n_classes)
    unseen, _ = drifting(300, seed=9)
    runner = start(settings)
    for rows in np.split(np.arange(len(table)), range(205, 1200, 83)):
        play(runner, table.take(rows), labels.take(rows))
        model = runner.model
        (codes, _, _), probabilities, _ = forecast(runner, unseen)
        classes = runner.schema.classes
        assert [classes[code] for code in codes] == model.predict(unseen).tolist()
        order = [classes.index(label) for label in model.classes]
        np.testing.assert_allclose(probabilities[:, order], model.predict_proba(unseen))


def test_the_version_changes_whenever_the_model_does(settings):
    table, labels = drifting(450)
    runner, models = start(settings), {}
    for row in range(len(table)):
        play(runner, table.take([row]), labels.take([row]))
        assert models.setdefault(runner.version, runner.model) == runner.model
    assert len(models) > 1


def test_later_rows_change_no_earlier_prediction(settings):
    table, labels = drifting()
    other_table, other_labels = drifting(seed=5, n_classes=3)
    names = np.array(labels.classes, object)[labels.codes]
    names[700:] = np.array(other_labels.classes, object)[other_labels.codes][700:]
    values = np.vstack([table.values[:701], other_table.values[701:]])
    values[701:, table.names.index("empty")] = 1.0
    said = play(start(settings), table, labels)
    altered = play(start(settings), replace(table, values=values), as_labels(names))
    assert altered[:701] == said[:701]
    assert altered != said


def test_a_seed_fixes_the_result_for_any_batches_threads_and_column_order(settings):
    table, labels = drifting(n_classes=3)
    whole = start(settings, seed=3)
    said = play(whole, table, labels)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(table), 40))
    in_pieces = start(settings, seed=3, jobs=2)
    assert play(in_pieces, table, labels, cuts) == said
    assert in_pieces.model == whole.model
    assert play(start(settings, seed=3), table.select(range(6, -1, -1)), labels) == said
    assert play(start(settings, seed=4), table, labels) != said


@pytest.mark.parametrize("cut", [0, 1, 150, 777])
def test_a_checkpoint_carries_on_as_if_unbroken(settings, cut, tmp_path):
    table, labels = drifting(n_classes=3)
    said, runner = play(start(settings, seed=2), table, labels), start(settings, seed=2)
    play(runner, table.take(slice(cut)), labels.take(slice(cut)))
    runner.save(tmp_path / "state")
    resumed = StreamRunner.load(tmp_path / "state")
    assert resumed.model == runner.model
    assert play(resumed, table.take(slice(cut, None)), labels.take(slice(cut, None))) == said[cut:]


@pytest.mark.parametrize("settings", [Adaptive(), PAPER], ids=["adaptive", "inc-gep1"])
def test_a_class_is_learned_whenever_it_turns_up(settings):
    columns = mixed_columns(2200)
    names = np.where(columns["price"] > 0.5, "B", "A")
    names[:600] = "A"
    names[1400:][columns["load"][1400:] > 70] = "C"
    labels = as_labels(names)
    said = play(start(settings), as_table(columns), labels)
    assert set(said[200:601]) == {"A"}
    assert is_right(said, labels)[1000:1400].mean() > 0.93
    assert is_right(said, labels)[1800:][names[1800:] == "C"].mean() > 0.85


@pytest.mark.parametrize("value", [1.0, np.nan, np.inf])
def test_useless_columns_give_the_commonest_class(settings, value):
    table = as_table({"constant": np.full(500, value), "empty": np.full(500, np.nan)})
    labels = as_labels(np.random.default_rng(0).random(500) < 0.1)
    said = play(start(replace(settings, class_weight=None)), table, labels)
    assert said[200:].count(False) > 290


def test_endless_new_categories_are_forgotten(tmp_path):
    for settings in (Adaptive(update_every=100), replace(PAPER, chunk_size=1000, generations=2)):
        runner, labels = start(settings), as_labels(np.arange(5000) % 3 == 0)
        for block in range(12):
            table = as_table({"id": [f"event {block} {row}" for row in range(5000)]})
            runner.feed(table, labels)
            assert len(runner.schema.categories) < 40_000
        runner.save(tmp_path / "state")
        assert len(read_checkpoint(tmp_path / "state").schema.categories) < 11_000


def test_rows_count_by_their_weights(settings):
    """Two rules share the stream, and the one with fewer rows has the heavier ones."""
    random = np.random.default_rng(0)
    X, is_heavy = random.random((1500, 2)), random.random(1500) < 0.3
    y = np.where(is_heavy, X[:, 0] > 0.5, X[:, 0] <= 0.5)
    for weights, expected in (None, X[:, 0] <= 0.5), (np.where(is_heavy, 20, 1), X[:, 0] > 0.5):
        said = start(replace(settings, class_weight=None)).run(X, y, sample_weight=weights)
        assert np.mean(said.predictions[500:] == expected[500:]) > 0.8


def test_only_the_ratios_of_weights_matter_and_a_row_of_none_is_left_out(settings):
    table, labels = drifting(600)
    is_kept = np.arange(600) % 5 > 0
    plain = start(settings).run(table.take(is_kept), labels.take(is_kept))
    for weight in 1, 1024, 2**-20:
        weighed = start(settings).run(table, labels, sample_weight=weight * is_kept)
        assert weighed.predictions[is_kept].tolist() == plain.predictions.tolist()


def test_labels_of_mixed_types_are_refused(settings):
    runner, table = start(settings), as_table({"x": [1.0, 2.0]})
    play(runner, table, as_labels([0, 1]))
    with pytest.raises(InputError, match="mix text and numbers"):
        play(runner, table, as_labels(["a", "b"]))
