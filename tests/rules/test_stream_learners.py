"""What holds for both learners of streams."""

from dataclasses import replace

import numpy as np
import pytest

from evorules._common.errors import InputError
from evorules._data.frames import as_table
from evorules._data.labels import as_labels
from evorules._learning.stream import predict_then_learn
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._stream.checkpoint import read_checkpoint, write_checkpoint
from tests.rules.samples import drifting, is_right, mixed_columns, play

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
    unseen, no_labels = drifting(300, seed=9)
    learner = settings.start()
    for rows in np.split(np.arange(len(table)), range(205, 1200, 83)):
        play(learner, table.take(rows), labels.take(rows))
        model = learner.model()
        forecast = learner.play(unseen, no_labels, np.arange(len(unseen)))
        assert [learner.classes[code] for code in forecast.labels] == model.predict(unseen).tolist()
        order = [learner.classes.index(label) for label in model.classes]
        np.testing.assert_allclose(forecast.probabilities[:, order], model.predict_proba(unseen))


def test_the_version_changes_whenever_the_model_does(settings):
    table, labels = drifting(450)
    learner, models = settings.start(), {}
    for row in range(len(table)):
        play(learner, table.take([row]), labels.take([row]))
        assert models.setdefault(learner.version, learner.model()) == learner.model()
    assert len(models) > 1


def test_later_rows_change_no_earlier_prediction(settings):
    table, labels = drifting()
    other_table, other_labels = drifting(seed=5, n_classes=3)
    names = np.array(labels.classes, object)[labels.codes]
    names[700:] = np.array(other_labels.classes, object)[other_labels.codes][700:]
    values = np.vstack([table.values[:701], other_table.values[701:]])
    values[701:, table.names.index("empty")] = 1.0
    said = play(settings.start(), table, labels)
    altered = play(settings.start(), replace(table, values=values), as_labels(names))
    assert altered[:701] == said[:701]
    assert altered != said


def test_a_seed_fixes_the_result_for_any_batches_threads_and_column_order(settings):
    table, labels = drifting(n_classes=3)
    whole = settings.start(seed=3)
    said = play(whole, table, labels)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(table), 40))
    in_pieces = settings.start(seed=3, jobs=2)
    assert play(in_pieces, table, labels, cuts) == said
    assert in_pieces.model() == whole.model()
    assert play(settings.start(seed=3), table.select(range(6, -1, -1)), labels) == said
    assert play(settings.start(seed=4), table, labels) != said


@pytest.mark.parametrize("cut", [0, 1, 150, 777])
def test_a_checkpoint_carries_on_as_if_unbroken(settings, cut, tmp_path):
    table, labels = drifting(n_classes=3)
    said, learner = play(settings.start(seed=2), table, labels), settings.start(seed=2)
    play(learner, table.take(slice(cut)), labels.take(slice(cut)))
    write_checkpoint(tmp_path / "state", settings, 2, learner)
    resumed = read_checkpoint(tmp_path / "state").resume(settings)
    assert resumed.model() == learner.model()
    assert play(resumed, table.take(slice(cut, None)), labels.take(slice(cut, None))) == said[cut:]


@pytest.mark.parametrize("settings", [Adaptive(), PAPER], ids=["adaptive", "inc-gep1"])
def test_a_class_is_learned_whenever_it_turns_up(settings):
    columns = mixed_columns(2200)
    names = np.where(columns["price"] > 0.5, "B", "A")
    names[:600] = "A"
    names[1400:][columns["load"][1400:] > 70] = "C"
    labels = as_labels(names)
    said = play(settings.start(), as_table(columns), labels)
    assert set(said[200:601]) == {"A"}
    assert is_right(said, labels)[1000:1400].mean() > 0.93
    assert is_right(said, labels)[1800:][names[1800:] == "C"].mean() > 0.85


@pytest.mark.parametrize("value", [1.0, np.nan, np.inf])
def test_useless_columns_give_the_commonest_class(settings, value):
    table = as_table({"constant": np.full(500, value), "empty": np.full(500, np.nan)})
    labels = as_labels(np.random.default_rng(0).random(500) < 0.1)
    said = play(replace(settings, class_weight=None).start(), table, labels)
    assert said[200:].count(False) > 290


def test_endless_new_categories_are_forgotten():
    for settings in (Adaptive(update_every=100), replace(PAPER, chunk_size=1000, generations=2)):
        learner, labels = settings.start(), as_labels(np.arange(5000) % 3 == 0)
        for block in range(12):
            table = as_table({"id": [f"event {block} {row}" for row in range(5000)]})
            learner.play(table, labels, predict_then_learn(labels))
            assert len(learner._schema.categories) < 40_000
        assert len(learner.state().kept["categories"]) < 11_000


def test_labels_of_mixed_types_are_refused(settings):
    learner, table = settings.start(), as_table({"x": [1.0, 2.0]})
    play(learner, table, as_labels([0, 1]))
    with pytest.raises(InputError, match="mix text and numbers"):
        play(learner, table, as_labels(["a", "b"]))
