"""The loop, its schedules and its scores, against row-by-row twins."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorules._common.errors import InputError
from evorules._data.frames import as_table
from evorules._data.table import NO_LABEL, Labels
from evorules._learning.stream import Forecast, Rhythm
from evorules._rules.adaptive import Adaptive
from evorules._stream.run import RunState, StreamRun, run_stream
from evorules._stream.schedules import ById, Delay
from evorules._stream.timeline import MAX_POINTS
from tests.rules.samples import drifting

CLASSES = ("a", "b", "c")


@dataclass(frozen=True)
class Parrot:
    """Says the last label, and writes down each step with the row's name and evidence."""

    def rhythm(self):
        return Rhythm(1, 1, 1)

    def start(self, seed=0, jobs=1):
        return ParrotLearner()


class ParrotLearner:
    version, mean_chunk_accuracy = 0, None

    def __init__(self):
        self.classes, self.last, self.diary = [], NO_LABEL, []

    def play(self, table, labels, steps, evidence=None):
        n = len(table)
        said, given = np.full(n, NO_LABEL), np.full((n, 1), np.nan, np.float32)
        if evidence is not None:
            given[:] = evidence
        for step in steps:
            row = max(step, ~step)
            name = table.categories[table.values[row, table.names.index("name")]]
            if step >= 0:
                said[row], given[row] = self.last, int(name[1:])
                self.diary.append(("predict", name))
                continue
            assert given[row, 0] == int(name[1:])
            label = labels.classes[labels.codes[row]]
            self.classes += [] if label in self.classes else [label]
            self.last = self.classes.index(label)
            self.diary.append(("learn", name, label))
        return Forecast(said, np.full((n, 3), 1 / 3), np.zeros(n, int), np.full(n, 3), given)

    def model(self):
        return None


def play(state, names, labels, cuts, ids=()):
    """A name of None is a record without values."""
    run = StreamRun(Parrot(), ParrotLearner(), state)
    codes = np.array([NO_LABEL if label is None else CLASSES.index(label) for label in labels])
    edges = sorted({0, len(names), *(cut for cut in cuts if cut < len(names))})
    for rows in map(slice, edges, edges[1:]):
        table = as_table({"name": np.array(names[rows], object)}, categorical=["name"])
        run.feed(table, Labels(codes[rows], CLASSES), ids[rows])
    return run


def scores_of(diary, labels):
    """Accuracy of the majority (of equals, the first to arrive) and of the last label; the rows."""
    seen, guesses, outcomes = [], {}, []
    for step, name, *label in diary:
        if step == "predict" and seen:
            guesses[name] = max(labels, key=seen.count), seen[-1]
        elif step == "learn":
            seen += label
            if name in guesses:
                outcomes.append([guess == label[0] for guess in guesses[name]])
    return np.mean(outcomes, axis=0) if outcomes else [np.nan] * 2, len(outcomes)


def check_scores(result, diary, labels):
    (majority, no_change), scored = scores_of(diary, labels)
    assert result.scored == scored
    found = result.majority_accuracy, result.no_change_accuracy, result.accuracy
    np.testing.assert_allclose(found, [majority, no_change, no_change])


some_labels = st.sampled_from([*CLASSES, None])
some_cuts = st.lists(st.integers(0, 40), max_size=12)


@given(st.lists(some_labels, min_size=1, max_size=40), st.integers(0, 45), some_cuts)
def test_delayed_labels_reach_learner_and_baselines_at_the_same_row(labels, delay, cuts):
    names = [f"r{row}" for row in range(len(labels))]
    expected = []
    for row in range(len(labels) + delay):
        if row < len(labels):
            expected.append(("predict", names[row]))
        if row >= delay and labels[row - delay]:
            expected.append(("learn", names[row - delay], labels[row - delay]))
    run = play(RunState(Delay(delay)), names, labels, cuts)
    check_scores(run.finish(), expected, labels)
    assert run.learner.diary == expected


records = st.tuples(st.sampled_from(["", *"pqrstu"]), some_labels, st.booleans())


@given(st.lists(records, min_size=1, max_size=40), st.integers(1, 5), some_cuts)
def test_labels_that_come_late_out_of_order_or_never(records, limit, cuts):
    ids, labels, _ = zip(*records, strict=True)
    names = [f"r{i}" if full or not label else None for i, (_, label, full) in enumerate(records)]
    expected, waiting, dropped, unmatched = [], {}, 0, 0
    for id_, label, name in zip(ids, labels, names, strict=True):
        if not label:
            expected.append(("predict", name))
            if id_ and (id_ in waiting or len(waiting) == limit):
                del waiting[id_ if id_ in waiting else next(iter(waiting))]
                dropped += 1
            waiting |= {id_: name} if id_ else {}
        elif id_ in waiting:
            expected.append(("learn", waiting.pop(id_), label))
        elif name:
            expected += [("predict", name), ("learn", name, label)]
        else:
            unmatched += 1
    by_id = ById(limit)
    run = play(RunState(by_id=by_id), names, labels, cuts, ids)
    assert run.learner.diary == expected
    assert (list(by_id.slot_of), by_id.dropped) == (list(waiting), dropped)
    assert by_id.unmatched == unmatched
    check_scores(run.finish(), expected, labels)


def test_waiting_rows_and_their_ever_new_categories_are_bounded():
    names = [f"r{row}" for row in range(5000)]
    state = RunState(by_id=ById(50))
    play(state, names, [None] * 5000, range(0, 5000, 30), names)
    assert state.by_id.dropped == 4950
    assert len(state.waiting.values) < 70
    assert len(state.waiting.categories) < 140


def test_a_waiting_row_survives_columns_that_come_and_go():
    run = StreamRun(Parrot(), ParrotLearner(), RunState(Delay(2)))
    for row in [{"name": "r0"}, {"extra": 1, "name": "r1"}, {"name": "r2", "other": "x"}]:
        run.feed(as_table([row]), Labels(np.array([0]), CLASSES))
    run.finish()
    assert [step[1] for step in run.learner.diary if step[0] == "learn"] == ["r0", "r1", "r2"]


def test_scores_of_a_worked_example():
    # The parrot says: nothing, a, a, b, b, b; the truth is a, a, b, b, b, a.
    result = play(RunState(), [f"r{row}" for row in range(6)], "aabbba", []).finish()
    assert (result.rows, result.scored, result.accuracy) == (6, 5, 0.6)
    assert result.balanced_accuracy == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert result.kappa == pytest.approx((0.6 - 0.52) / 0.48)
    assert (result.kappa_temporal, result.majority_accuracy) == (0, 0.2)
    assert result.mean_comparisons == 3


def test_the_curves_are_bounded_and_add_up_to_the_accuracy():
    n_rows = 20_000
    codes = np.r_[np.zeros(n_rows // 2, int), np.arange(n_rows // 2) % 2]
    table = as_table({"name": ["r1"] * n_rows})
    result = run_stream(Parrot(), table, Labels(codes, CLASSES))
    curves = result.curves
    assert MAX_POINTS / 2 < len(curves.rows) <= MAX_POINTS
    assert (curves.accuracy[0], curves.accuracy[-1], curves.rows[-1]) == (1, 0, n_rows)
    sizes = np.diff(curves.rows, prepend=1)
    assert np.average(curves.accuracy, weights=sizes) == pytest.approx(result.accuracy)


def test_too_many_classes_are_refused():
    labels = Labels(np.arange(300), tuple(range(300)))
    with pytest.raises(InputError, match="more than 256 classes"):
        run_stream(Parrot(), as_table({"name": ["r1"] * 300}), labels)


@pytest.mark.parametrize(("update_every", "noticed_at"), [(16, 20_000), (32, 24_000), (99, 24_000)])
def test_rare_updates_report_a_change_at_the_next_look(update_every, noticed_at):
    [change] = run_stream(Adaptive(update_every=update_every), *drifting(36_000)).changes
    assert change.row == noticed_at
    assert abs(change.began_at - 18_000) < 100
