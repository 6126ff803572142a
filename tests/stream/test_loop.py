"""The loop, its schedules and its scores, against row-by-row twins."""

import gc
from dataclasses import dataclass
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from evorules import AdaptiveRuleClassifier, StreamRunner
from evorules._common.errors import InputError
from evorules._data.table import NO_LABEL, Labels, Table
from evorules._data.tabulate import as_table
from evorules._learning.stream import Rhythm, StreamLearner
from evorules._rules.adaptive import Adaptive
from evorules._stream.kernels.change_point import sharpest_rise
from evorules._stream.matching import ById
from evorules._stream.runner import run_stream
from evorules._stream.timeline import MAX_POINTS
from tests.rules.samples import drifting, start

CLASSES = ("a", "b", "c")


@dataclass(frozen=True)
class Parrot:
    """Says the last label, and writes down each step with the row's name and cached score."""

    def rhythm(self):
        return Rhythm(1, 1, 250)

    def start(self, schema, seed, jobs):
        return ParrotLearner(schema)


class ParrotLearner(StreamLearner):
    version = n_learned = n_classes = 0

    def __init__(self, schema):
        self.schema, self.last, self.diary = schema, NO_LABEL, []

    def process(self, examples, steps, forecast, recorder=None):
        schema, (said, _, sizes), cached = self.schema, forecast.answers, forecast.cached_scores
        for step in steps:
            row = max(step, ~step)
            name = schema.categories[examples.values[row, schema.names.index("name")]]
            if step >= 0:
                said[row], sizes[row], cached[row] = self.last, 3, int(name[1:])
                self.diary.append(("predict", name))
                continue
            assert cached[row, 0] == int(name[1:])
            self.last = examples.labels[row]
            self.diary.append(("learn", name, schema.classes[self.last]))

    def unlearn(self, row, label):
        self.diary.append(("unlearn", self.schema.categories[row[0]], self.schema.classes[label]))

    def model(self):
        return None

    def category_codes(self):
        return []

    def state(self):
        return self.last, lambda: self.diary  # a function is not copied, so the diary is shared

    def restore(self, state):
        self.last, self.diary = state[0], state[1]()

    regrow = restore


def play(names, labels, cuts, ids=None, times=None, **options):
    """A name of None is a record without values."""
    run = start(Parrot(), **options)
    codes = np.array([NO_LABEL if label is None else CLASSES.index(label) for label in labels])
    edges = sorted({0, len(names), *(cut for cut in cuts if cut < len(names))})
    for rows in map(slice, edges, edges[1:]):
        table = as_table({"name": np.array(names[rows], object)}, categorical=["name"])
        run.feed(
            table,
            Labels(codes[rows], CLASSES),
            ids and ids[rows],
            times=times and np.array(times[rows], float),
        )
        if run.state.by_id and rows.stop % 2:  # as a checkpoint would
            run.state.by_id = ById.restored(run.state.by_id.saved())
    return run


def scores_of(diary, labels):
    """Accuracy of the majority (of equals, the first to arrive) and of the last label; the rows."""
    seen, guesses, truth = [], {}, {}
    for step, name, *label in diary:
        if step == "predict" and seen:
            guesses[name] = max(labels, key=seen.count), seen[-1]
        elif step == "learn":
            seen += label
            truth[name] = label[0]
        elif step == "unlearn":
            seen.remove(label[0])
    outcomes = [[g == truth[name] for g in guesses[name]] for name in truth if name in guesses]
    return np.mean(outcomes, axis=0) if outcomes else [np.nan] * 2, len(outcomes)


def check_scores(result, diary, labels):
    (majority, no_change), scored = scores_of([] if result.has_one_class else diary, labels)
    if scored:
        assert result.recent_accuracy == pytest.approx(no_change)
        sizes = np.diff(np.arange(0, scored, 10), append=scored)
        assert np.average(result.curves.accuracy, weights=sizes) == pytest.approx(no_change)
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
    run = play(names, labels, cuts, delay=delay)
    check_scores(run.result(), expected, labels)
    assert run.learner.diary == expected


class SlowMatching:
    """The table of records in the docs, with lists. An event is a dict."""

    def __init__(self, limit, wait, default):
        self.limit, self.wait, self.default = limit, wait, default
        self.holds = default or wait is not None
        self.diary, self.waiting, self.settled, self.early, self.ends = [], [], [], {}, []
        self.counts = dict.fromkeys(["dropped", "unmatched", "repeated", "corrected"], 0)

    def take(self, id_, label, name, time):
        for event in sorted(self.ends, key=lambda event: event["end"]):
            if event["end"] <= time:
                self.ends.remove(event)
                if event in self.waiting:
                    self.settle(event, self.default)
        known = next((e for e in self.waiting + self.settled if id_ and e["id"] == id_), None)
        if name and not (label and known and not known["whole"]):
            self.add({"id": id_, "name": name, "label": label, "whole": bool(label)}, known, time)
        elif known or id_ in self.early:
            before = known["label"] if known else self.early[id_]
            if before:
                self.counts["repeated" if before == label else "corrected"] += 1
            if known in self.settled and before != label:
                self.diary += [("unlearn", known["name"], before), ("learn", known["name"], label)]
            if known in self.waiting:
                known["whole"] = False
            (known or self.early)["label" if known else id_] = label
            if known in self.waiting and not self.holds:
                self.settle(known, None)
        else:
            self.counts["unmatched"] += 1
            self.early = dict([*self.early.items(), *[(id_, label)] * bool(id_)][-self.limit :])

    def add(self, event, known, time):
        self.diary.append(("predict", event["name"]))
        if not (event["id"] or event["label"] or self.holds):
            return
        if known in self.waiting:
            self.settle(known, None)
        if known in self.settled:
            self.settled.remove(known)
        if early := self.early.pop(event["id"], None):
            self.counts["unmatched"] -= 1
            event["label"] = event["label"] or early
        if self.wait is not None and len(self.ends) == self.limit:
            self.counts["dropped"] += 1
            return
        self.waiting.append(event)
        if self.wait is not None:
            event["end"] = time + self.wait
            self.ends.append(event)
        elif event["label"] and not self.holds:
            self.settle(event, None)
        elif len(self.waiting) > self.limit:
            self.settle(self.waiting[0], self.default)

    def settle(self, event, default):
        self.waiting.remove(event)
        event["label"] = event["label"] or default
        if event["label"]:
            self.diary.append(("learn", event["name"], event["label"]))
            self.settled = (self.settled + [event] * bool(event["id"]))[-self.limit :]
        else:
            self.counts["dropped"] += 1


records = st.tuples(st.sampled_from(["", *"pqrstu"]), some_labels, st.booleans(), st.integers(0, 3))


@settings(max_examples=300)
@given(
    st.lists(records, min_size=1, max_size=40),
    st.integers(1, 5),
    st.sampled_from([None, 0, 4]),
    st.sampled_from([None, "b"]),
    some_cuts,
)
def test_labels_that_come_late_early_twice_or_never(records, limit, wait, default, cuts):
    check_matching(records, limit, wait, default, cuts)


@pytest.mark.parametrize("limit", [30, 1000])
@pytest.mark.parametrize(("wait", "default"), [(None, None), (None, "b"), (90, None), (90, "b")])
def test_many_events_wait_at_once_and_their_times_are_out_of_order(limit, wait, default):
    random = Random(limit)
    records = [
        (
            f"e{row // 3 + random.randrange(60)}",
            random.choice([*CLASSES, None, None, None]),
            random.random() < 0.2,
            random.randrange(50),
        )
        for row in range(1500)
    ]
    check_matching(records, limit, wait, default, random.sample(range(1500), 12))


def check_matching(records, limit, wait, default, cuts):
    ids, labels, are_full, lateness = zip(*records, strict=True)
    names = [f"r{i}" if are_full[i] or not label else None for i, label in enumerate(labels)]
    times = [row - late for row, late in enumerate(lateness)]
    twin = SlowMatching(limit, wait, default)
    for record in zip(ids, labels, names, times, strict=True):
        twin.take(*record)
    run = play(names, labels, cuts, ids, times, max_waiting=limit, wait=wait, default_label=default)
    assert run.learner.diary == twin.diary
    assert run.state.by_id.counts() == twin.counts | {"waiting": len(twin.waiting)}
    learned = [step[2] for step in twin.diary if step[0] == "learn"]
    check_scores(run.result(final=False), twin.diary, [default] * bool(default) + learned)


def test_waiting_rows_and_their_ever_new_categories_are_bounded():
    names = [f"r{row}" for row in range(30_000)]
    run = play(names, [None] * 30_000, range(0, 30_000, 300), names, max_waiting=50)
    assert run.state.by_id.counts()["dropped"] == 29_950
    assert len(run.state.waiting.values) < 70
    assert len(run.schema.categories) < 11_000


@pytest.mark.parametrize("delay", [0, 300])
def test_no_table_is_left_for_the_collector_which_the_command_seldom_runs(delay):
    def n_tables():
        return sum(type(each) is Table for each in gc.get_objects())

    (table, labels), runner = drifting(3000), start(Adaptive(), delay=delay)
    runner.feed(table, labels)  # compiling leaves garbage of its own
    gc.collect()
    gc.disable()
    try:
        runner.feed(table, labels)
        before, _ = n_tables(), gc.collect()
    finally:
        gc.enable()
    assert n_tables() == before


def test_a_waiting_row_survives_columns_that_come_and_go():
    run = start(Parrot(), delay=2)
    for row in [{"name": "r0"}, {"extra": 1, "name": "r1"}, {"name": "r2", "other": "x"}]:
        run.feed(as_table([row]), Labels(np.array([0]), CLASSES))
    run.result()
    assert [step[1] for step in run.learner.diary if step[0] == "learn"] == ["r0", "r1", "r2"]


@pytest.mark.parametrize("seed", range(20))
def test_the_sharpest_rise_is_the_split_with_the_best_likelihood_ratio(seed):
    random, size = np.random.default_rng(seed), 50
    rates = np.repeat(random.choice([0, 0.02, 0.3, 1], 2), random.integers(4, 30, 2))
    counts = random.binomial(size, rates)

    def log_likelihood(part):
        return binom.logpmf(part, size, part.mean() / size).sum()

    gains = {5: 0.0} | {
        at: log_likelihood(counts[:at]) + log_likelihood(counts[at:]) - log_likelihood(counts)
        for at in range(5, len(counts) - 1)
        if counts[at:].mean() > counts[:at].mean()
    }
    best = max(gains, key=gains.get)
    assert sharpest_rise(counts, size) == pytest.approx((best, np.sqrt(2 * gains[best])))


@pytest.mark.parametrize(("every", "rows_until_check"), [(50, 250), (200, 1750)])
def test_a_stream_with_a_very_rare_class_is_checked_less_often(every, rows_until_check):
    labels = ["b" if row % every == 0 else "a" for row in range(4250)]
    assert play(["r1"] * 4250, labels, [1700]).rows_until_check == rows_until_check


def test_scores_of_a_worked_example():
    # The parrot says: nothing, a, a, b, b, b; the truth is a, a, b, b, b, a.
    result = play([f"r{row}" for row in range(6)], "aabbba", []).result()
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
def test_rare_updates_report_a_change_at_the_next_check(update_every, noticed_at):
    [change] = run_stream(Adaptive(update_every=update_every), *drifting(36_000)).changes
    assert change.row == noticed_at
    assert abs(change.began_at - 18_000) < 100


def test_an_estimator_lets_go_of_the_models_that_a_runner_watched_for_drift(tmp_path):
    table, labels = drifting(6000)
    X, y, estimator = table.values[:, :2], labels.codes, AdaptiveRuleClassifier(random_state=0)
    runner = StreamRunner(estimator)
    runner.run(X[:1000], y[:1000])
    runner.save(tmp_path / "state")
    assert runner.state.monitor.references
    said = estimator.load_checkpoint(tmp_path / "state").test_then_train(X[1000:], y[1000:])
    assert said.tolist() == runner.run(X[1000:], y[1000:]).predictions.tolist()
    assert not estimator._runner.state.monitor.references
