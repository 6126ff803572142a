"""Test-then-train with evorules and its peers, all scored alike."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
import river
from river import forest, imblearn, tree

from benchmarks import moa
from benchmarks.cache import remembered
from benchmarks.streams import features_and_labels
from evorules._data.labels import as_labels
from evorules._data.table import Labels, Table
from evorules._data.tabulate import as_table
from evorules._rules.adaptive import Adaptive
from evorules._stream.result import StreamResult
from evorules._stream.runner import run_stream

SEEDS = (0, 1, 2)
MOST_MOA_SECONDS = 300


class Score(NamedTuple):
    """Percentages of all rows, so a row without a prediction is wrong.

    `size` is evorules' comparisons, averaged over the rows, or the nodes in a peer's last model.
    """

    accuracy: float
    size: float
    balanced_accuracy: float = math.nan


def encode(stream: pd.DataFrame) -> tuple[Table, Labels]:
    features, labels = features_and_labels(stream)
    return as_table(features), as_labels(labels)


def score_result(result: StreamResult, labels: Labels) -> Score:
    right = dict(zip(result.classes, result.confusion.diagonal().tolist(), strict=True))
    totals = dict(zip(labels.classes, labels.counts().tolist(), strict=True))
    return _score(Counter(right), Counter(totals), result.mean_comparisons)


def _score(right: Counter, totals: Counter, size: float) -> Score:
    recalls = [right[label] / total for label, total in totals.items()]
    return Score(100 * right.total() / totals.total(), size, 100 * statistics.mean(recalls))


def our_score(stream: pd.DataFrame, delay: int = 0, **settings: object) -> Score:
    """The adaptive learner, as the mean over `SEEDS`."""
    table, labels = encode(stream)
    runs = (run_stream(Adaptive(**settings), table, labels, seed=s, delay=delay) for s in SEEDS)
    scores = [score_result(result, labels) for result in runs]
    return Score(*map(statistics.mean, zip(*scores, strict=True)))


def river_forest(stream: pd.DataFrame) -> forest.ARFClassifier:
    return forest.ARFClassifier(nominal_attributes=_categorical(stream), seed=0)


def river_tree(stream: pd.DataFrame) -> tree.HoeffdingAdaptiveTreeClassifier:
    return tree.HoeffdingAdaptiveTreeClassifier(nominal_attributes=_categorical(stream), seed=0)


def river_undersampled_forest(stream: pd.DataFrame) -> imblearn.RandomUnderSampler:
    classes = stream.iloc[:, -1].unique().tolist()
    shares = dict.fromkeys(classes, 1 / len(classes))
    return imblearn.RandomUnderSampler(river_forest(stream), desired_dist=shares, seed=0)


def _categorical(stream: pd.DataFrame) -> list[str]:
    return list(stream.iloc[:, :-1].select_dtypes(exclude=["number", "bool"]).columns)


def as_events(stream: pd.DataFrame) -> tuple[list[dict], list]:
    """Rows and labels as river takes them: a missing value is a missing key."""
    features, labels = features_and_labels(stream)
    rows = features.to_dict("records")
    return [{k: v for k, v in row.items() if not pd.isna(v)} for row in rows], labels.tolist()


def play_river(model, rows: Sequence[dict], labels: Sequence, delay: int = 0) -> Score:
    """As with `--delay`, a label is learned once the row `delay` further on has been predicted."""
    right: Counter = Counter()
    for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
        right[label] += model.predict_one(row) == label
        if number >= delay:
            model.learn_one(rows[number - delay], labels[number - delay])
    return _score(right, Counter(labels), _river_nodes(model))


def _river_nodes(model) -> int:
    if isinstance(model, imblearn.RandomUnderSampler):
        return _river_nodes(model.classifier)
    trees = model.models if isinstance(model, forest.ARFClassifier) else [model]
    return sum(member.n_nodes for member in trees)


def river_score(new_model: Callable, stream: pd.DataFrame, delay: int = 0) -> Score:
    model = new_model(stream)
    method = f"river {river.__version__}, delay {delay}, {model!r}"
    return Score(*remembered(method, stream, lambda: play_river(model, *as_events(stream), delay)))


def moa_score(learner: str, stream: pd.DataFrame) -> Score:
    """NaN if MOA needs more than `MOST_MOA_SECONDS`."""

    def measure() -> Score:
        for run in moa.run(learner, [stream], MOST_MOA_SECONDS):
            return Score(100 * run.right / len(stream), run.nodes)
        return Score(math.nan, math.nan)

    method = f"MOA {moa.version()}, {learner}, at most {MOST_MOA_SECONDS} s"
    return Score(*remembered(method, stream, measure))
