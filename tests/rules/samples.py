"""Small tables and streams with known rules."""

import numpy as np

from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL
from evorules._data.tabulate import as_table
from evorules._learning.stream import Examples, LearnerSetup
from evorules._stream.reading import read_data
from evorules._stream.runner import StreamRunner


def mixed_columns(n_rows, seed=0):
    """Numbers, ties, gaps, infinities, categories, and columns with nothing to offer."""
    random = np.random.default_rng(seed)
    return {
        "price": random.random(n_rows),
        "load": random.random(n_rows) * 100,
        "count": random.integers(0, 5, n_rows).astype(float),
        "gappy": random.choice([np.nan, np.inf, -np.inf, 0.5, 1e300, -2.0], n_rows),
        "colour": random.choice(["red", "green", "blue"], n_rows).astype(object),
        "constant": np.ones(n_rows),
        "empty": np.full(n_rows, np.nan),
    }


def drifting(n_rows=1200, seed=0, n_classes=2):
    """The rule changes halfway. One label in twenty is noise."""
    columns = mixed_columns(n_rows, seed)
    before = (columns["price"] > 0.6) | np.isnan(columns["gappy"])
    after = (columns["load"] + 80 * columns["price"] < 90) & (columns["colour"] != "red")
    codes = np.where(np.arange(n_rows) < n_rows // 2, before, after).astype(int)
    codes[columns["count"] == 0] += n_classes - 2
    noisy = np.random.default_rng(seed + 1).random(n_rows) < 0.05
    codes[noisy] = (codes[noisy] + 1) % n_classes
    return as_table(columns), as_labels(np.array(["yes", "no", "maybe"])[codes])


def start(settings, seed=0, jobs=1, **options):
    return StreamRunner(LearnerSetup(settings, seed, jobs), **options)


def play(runner, table, labels, cuts=()):
    """Test-then-train in pieces. Returns each row's predicted label, or None."""
    parts = np.split(np.arange(len(table)), cuts)
    codes = np.concatenate([runner.feed(table.take(p), labels.take(p)).labels for p in parts])
    return [None if code == NO_LABEL else runner.schema.classes[code] for code in codes]


def forecast(runner, table, labels=None):
    """All that the learner itself says of the rows, each of which it learns if it has a label."""
    runner.adopt(read_data(runner.schema.columns, table)[-1].columns)
    values, rows = runner.schema.rows(table), np.arange(len(table))
    codes, steps = rows * 0, rows
    if labels is not None:
        codes = runner.schema.encode(labels, rows >= 0)
        steps = np.column_stack([rows, ~rows]).ravel()
    said = runner.learner.empty_forecast(len(rows))
    runner.learner.process(Examples(values, codes, np.ones(len(rows))), steps, said)
    return said


def is_right(said, labels):
    return np.array(said, object) == np.array(labels.classes, object)[labels.codes]
