from dataclasses import replace

import numpy as np
import pytest

from evorules import read_table
from evorules._data.frames import as_table
from evorules._data.labels import as_labels
from evorules._learning.stream import predict_then_learn
from evorules._model.expressions import PairComparison
from evorules._rules.adaptive import Adaptive
from evorules._rules.kernels.scales import effort_for
from evorules._stream.run import RunState, StreamRun
from evorules._stream.schedules import Delay
from tests.rules.samples import drifting, is_right, play


def test_it_predicts_from_the_second_row_and_follows_a_drift():
    table, labels = drifting(4000)
    said = play(Adaptive().start(), table, labels)
    assert said[0] is None
    assert None not in said[1:]
    assert is_right(said, labels)[500:2000].mean() > 0.92
    assert is_right(said, labels)[2400:].mean() > 0.9


def test_a_slanted_boundary_becomes_a_comparison_of_two_columns():
    rows = np.random.default_rng(0).random((3000, 3)) * 10
    learner = Adaptive(max_comparisons=1).start()
    play(learner, as_table(rows), as_labels(rows[:, 0] + rows[:, 1] <= 8))
    [term] = learner.model().terms
    assert isinstance(term.expression, PairComparison)
    assert learner.model().features == ["x0", "x1"]
    assert term.expression.factor == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("limit", [1, 3])
def test_the_size_limit_holds_on_every_row(limit):
    table, labels = drifting(n_classes=3)
    learner = Adaptive(max_comparisons=limit).start()
    assert learner.play(table, labels, predict_then_learn(labels)).n_comparisons.max() == limit
    assert learner.model().n_comparisons <= limit


@pytest.mark.parametrize(("delay", "is_cut"), [(0, True), (1000, False)])
def test_a_short_spell_of_errors_cuts_the_longest_window_only_with_prompt_labels(delay, is_cut):
    rows = np.random.default_rng(0).random((5000, 2))
    in_spell = np.arange(5000) // 60 == 50
    run = StreamRun(Adaptive(), learner := Adaptive().start(), RunState(Delay(delay)))
    noise = np.random.default_rng(1).random(5000) < 0.1
    run.feed(as_table(rows), as_labels((rows[:, 0] > 0.5) ^ in_spell ^ noise))
    assert (learner._arrays.scales["since"][-1] > 2900) == is_cut


def test_a_card_whose_window_keeps_being_cut_gets_less_search():
    def effort_after(alarms):
        scale = Adaptive().start()._arrays.scales.view(np.recarray)[-1]
        scale.alarms = alarms
        return effort_for(scale, is_error=True, weight=1.0, n_learned=0)

    assert effort_after(0) == effort_after(1) == 4 * effort_after(2)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("update_every", [5, 64, 150])
def test_runs_of_rows_are_scored_as_single_rows_are(update_every, n_classes):
    table, labels = drifting(700, n_classes=n_classes)
    at_once, singly = (Adaptive(update_every=update_every).start() for _ in range(2))
    whole = at_once.play(table, labels, predict_then_learn(labels))
    for row in range(len(table)):
        one = singly.play(table.take([row]), labels.take([row]), np.array([0, ~0]))
        assert one.labels[0] == whole.labels[row]
        for part in "probabilities", "evidence":
            [found] = getattr(one, part)
            np.testing.assert_array_equal(found, getattr(whole, part)[row, : len(found)])
    assert whole.n_comparisons.max() > 1


def test_balanced_weights_find_a_one_percent_class():
    random = np.random.default_rng(0)
    is_rare = random.random(12_000) < 0.01
    table = as_table(random.standard_normal((12_000, 4)) + np.outer(is_rare, [2, 0, 0, 0]))

    def recalls(class_weight):
        labels = as_labels(is_rare)
        right = is_right(play(Adaptive(class_weight=class_weight).start(), table, labels), labels)
        return right[is_rare].mean(), right[~is_rare].mean()

    assert recalls(None)[0] < 0.3
    assert min(recalls("balanced")) > 0.65


def test_with_late_labels_it_does_not_trust_the_short_windows():
    """Labels come in runs of about 20, which tells nothing about a row 100 later."""
    random, n_rows, delay = np.random.default_rng(0), 6000, 100
    truth = np.repeat(random.random(n_rows // 20) < 0.5, 20)
    table, labels = as_table(random.standard_normal((n_rows, 1)) + truth[:, None]), as_labels(truth)
    steps = np.column_stack([np.arange(n_rows), ~(np.arange(n_rows) - delay)]).ravel()
    steps = np.delete(steps, np.arange(1, 2 * delay, 2))
    learner = Adaptive().start()
    codes = learner.play(table, labels, steps).labels
    assert (np.array(learner.classes)[codes] == truth)[2000:].mean() > 0.63  # the best is 0.69
    assert is_right(play(Adaptive().start(), table, labels), labels).mean() > 0.93


def test_batches_change_nothing_once_the_memory_slides():
    table, labels = drifting(14_000)
    settings = Adaptive(update_every=4)
    whole, in_pieces = settings.start(), settings.start()
    assert play(whole, table, labels) == play(in_pieces, table, labels, range(1, 14_000, 997))
    assert len(whole.state().window["labels"]) < 10_500


def test_a_checkpoint_of_another_search_regrows_from_its_rows():
    table, labels = drifting(3000)
    learner, regrown = Adaptive().start(), Adaptive().start()
    play(learner, table.take(slice(2800)), labels.take(slice(2800)))
    regrown.restore(replace(learner.state(), search_name="older", search={}))
    assert regrown.version > learner.version
    table, labels = table.take(slice(2800, None)), labels.take(slice(2800, None))
    assert is_right(play(regrown, table, labels), labels).mean() > 0.88


@pytest.mark.parametrize(("name", "floor"), [("electricity", 0.91), ("sea", 0.895)])
def test_real_streams(data_dir, name, floor):
    table, names = read_table(data_dir / "streams" / f"{name}.csv.gz")
    labels = as_labels(names)
    assert is_right(play(Adaptive().start(), table, labels), labels).mean() >= floor
