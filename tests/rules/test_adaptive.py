from dataclasses import replace

import numpy as np
import pytest

from evorules import read_table
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._model.expressions import PairComparison
from evorules._rules.adaptive import Adaptive
from evorules._rules.kernels.adaptive import SIZE
from evorules._rules.kernels.scales import effort_for
from tests.rules.samples import drifting, forecast, is_right, play, start


def test_it_predicts_from_the_second_row_and_follows_a_drift():
    table, labels = drifting(4000)
    said = play(start(Adaptive()), table, labels)
    assert said[0] is None
    assert None not in said[1:]
    assert is_right(said, labels)[500:2000].mean() > 0.92
    assert is_right(said, labels)[2400:].mean() > 0.9


def test_a_slanted_boundary_becomes_a_comparison_of_two_columns():
    rows = np.random.default_rng(0).random((3000, 3)) * 10
    runner = start(Adaptive(max_comparisons=1))
    play(runner, as_table(rows), as_labels(rows[:, 0] + rows[:, 1] <= 8))
    [term] = runner.model.terms
    assert isinstance(term.expression, PairComparison)
    assert runner.model.features == ["x0", "x1"]
    assert term.expression.factor == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("limit", [1, 3])
def test_the_size_limit_holds_on_every_row(limit):
    table, labels = drifting(n_classes=3)
    runner = start(Adaptive(max_comparisons=limit))
    assert forecast(runner, table, labels).answers[SIZE].max() == limit
    assert runner.model.n_comparisons <= limit


@pytest.mark.parametrize(("delay", "is_cut"), [(0, True), (1000, False)])
def test_a_short_spell_of_errors_cuts_the_longest_window_only_with_prompt_labels(delay, is_cut):
    rows = np.random.default_rng(0).random((5000, 2))
    in_spell = np.arange(5000) // 60 == 50
    runner = start(Adaptive(), delay=delay)
    noise = np.random.default_rng(1).random(5000) < 0.1
    runner.feed(as_table(rows), as_labels((rows[:, 0] > 0.5) ^ in_spell ^ noise))
    assert (runner.learner.short._arrays.scales["since"][-1] > 2900) == is_cut


def test_a_card_whose_window_keeps_being_cut_gets_less_search():
    def effort_after(alarms):
        scale = start(Adaptive()).learner.short._arrays.scales.view(np.recarray)[-1]
        scale.alarms = alarms
        return effort_for(scale, is_error=True, weight=1.0, n_learned=0)

    assert effort_after(0) == effort_after(1) == 4 * effort_after(2)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("update_every", [5, 64, 150])
def test_runs_of_rows_are_scored_as_single_rows_are(update_every, n_classes):
    table, labels = drifting(700, n_classes=n_classes)
    at_once, singly = (start(Adaptive(update_every=update_every)) for _ in range(2))
    whole = forecast(at_once, table, labels)
    for row in range(len(table)):
        one = forecast(singly, table.take([row]), labels.take([row]))
        assert one.answers[:, 0].tolist() == whole.answers[:, row].tolist()
        for part in "probabilities", "cached_scores":
            [found] = getattr(one, part)
            np.testing.assert_array_equal(found, getattr(whole, part)[row, : len(found)])
    assert whole.answers[SIZE].max() > 1


def test_balanced_weights_find_a_one_percent_class():
    random = np.random.default_rng(0)
    is_rare = random.random(12_000) < 0.01
    table = as_table(random.standard_normal((12_000, 4)) + np.outer(is_rare, [2, 0, 0, 0]))

    def recalls(class_weight):
        labels = as_labels(is_rare)
        right = is_right(play(start(Adaptive(class_weight=class_weight)), table, labels), labels)
        return right[is_rare].mean(), right[~is_rare].mean()

    assert recalls(None)[0] < 0.3
    assert min(recalls("balanced")) > 0.65


def test_with_late_labels_it_does_not_trust_the_short_windows():
    """Labels come in runs of about 20, which tells nothing about a row 100 later."""
    random, n_rows, delay = np.random.default_rng(0), 6000, 100
    truth = np.repeat(random.random(n_rows // 20) < 0.5, 20)
    table, labels = as_table(random.standard_normal((n_rows, 1)) + truth[:, None]), as_labels(truth)
    said = play(start(Adaptive(), delay=delay), table, labels)
    assert is_right(said, labels)[2000:].mean() > 0.63  # the best is 0.69
    assert is_right(play(start(Adaptive()), table, labels), labels).mean() > 0.93


def test_batches_change_nothing_once_the_memory_slides():
    table, labels = drifting(14_000)
    settings = Adaptive(update_every=4)
    whole, in_pieces = start(settings), start(settings)
    assert play(whole, table, labels) == play(in_pieces, table, labels, range(1, 14_000, 997))
    assert len(whole.learner.state().window["labels"]) < 10_500


def test_it_regrows_from_its_rows():
    table, labels = drifting(3000)
    runner = start(Adaptive())
    play(runner, table.take(slice(2800)), labels.take(slice(2800)))
    version = runner.version
    runner._regrow(replace(runner.learner.state(), search={}))
    assert runner.version > version
    table, labels = table.take(slice(2800, None)), labels.take(slice(2800, None))
    assert is_right(play(runner, table, labels), labels).mean() > 0.88


@pytest.mark.parametrize(("name", "floor"), [("electricity", 0.91), ("sea", 0.895)])
def test_real_streams(data_dir, name, floor):
    table, names = read_table(data_dir / "streams" / f"{name}.csv.gz")
    labels = as_labels(names)
    assert is_right(play(start(Adaptive()), table, labels), labels).mean() >= floor
