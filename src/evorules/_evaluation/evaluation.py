"""`evaluate`: how well methods predict unseen rows, as data, as text and as a page."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._evaluation.data import Data, note_rare_class, require_two_classes
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import ALPHA, permutation_p, wilcoxon_caveat, wilcoxon_mark
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import MOST_RUNS, HoldOutTrial, Measurement, column
from evorules._learning.predictions import Predictions
from evorules._methods import Method
from evorules._model.prediction import label_array
from evorules._report.blocks import BALANCED_ACCURACY, prediction_pictures
from evorules._report.charts.scores import feature_counts, scores_by_split
from evorules._report.grid import Grid, deviation, p_value, paragraphs, percent, significant, spread
from evorules._report.page import Page, Picture, Section
from evorules._report.result import Result

_SPLITS = 30
_FEATURES_SHOWN = 15


def evaluate(
    data: Data,
    methods: Sequence[Method],
    runner: TrialRunner,
    *,
    runs: int | None,
    test_share: float | None,
    folds: int | None,
    permutations: int,
    seed: int,
) -> "Evaluation":
    if folds is not None and test_share is not None:
        raise InputError("folds and a test share are two ways to split; give only one")
    scheme = Scheme(folds=folds) if test_share is None else Scheme(test_share)
    runs = math.ceil(_SPLITS / (folds or 1)) if runs is None else runs
    check_integer("runs", runs, 1, MOST_RUNS)
    check_integer("permutations", permutations, 0, MOST_RUNS)
    require_two_classes(data)
    note_rare_class(data, [method.settings for method in methods], runner.note)
    n_splits = runs * (folds or 1)
    scores = compare(data, methods, runner, scheme, n_splits, seed=seed, permutations=permutations)
    return Evaluation(data, scheme.describe(n_splits), scores)


@dataclass(frozen=True, eq=False)
class MethodScores:
    """One method's measurement on each split.

    `shuffled` is the mean balanced accuracy under each shuffling of the labels.
    """

    method: str
    splits: Sequence[Measurement]
    shuffled: Floats

    @cached_property
    def balanced_accuracy(self) -> Floats:
        return column(self.splits, "balanced_accuracy")

    @cached_property
    def times_chosen(self) -> dict[str, int]:
        """How many models used each feature, the commonest first."""
        return dict(Counter(name for each in self.splits for name in each.features).most_common())

    def mean(self, field: str) -> float:
        return float(column(self.splits, field).mean())

    def rows(self) -> list[Ints]:
        """The rows that each split held out."""
        return [np.frombuffer(each.rows, np.int64) for each in self.splits]

    def predictions(self, data: Data) -> Predictions:
        """Those of the held-out rows, one split after another."""
        rows = np.concatenate(self.rows())
        chances = np.frombuffer(b"".join(each.probabilities for each in self.splits))
        return Predictions(
            data.labels.classes,
            data.labels.codes[rows],
            np.frombuffer(b"".join(each.predicted for each in self.splits), np.int64),
            chances.reshape(len(rows), -1),
            None if data.weights is None else data.weights[rows],
        )


def compare(
    data: Data,
    methods: Sequence[Method],
    runner: TrialRunner,
    scheme: Scheme,
    n_splits: int,
    *,
    seed: int,
    permutations: int = 0,
    what: str = "Fitting",
) -> list[MethodScores]:
    """Score each method on every split, and all over again for each shuffling of the labels."""
    scheme.split(data.labels, data.groups, seed, 0)  # refuses too few rows before workers start
    tasks = [
        [
            (data, HoldOutTrial(m.settings, scheme, seed, n, shuffling, m.max_time, not shuffling))
            for shuffling in range(1 + permutations)
            for n in range(n_splits)
        ]
        for m in methods
    ]
    scores = []
    for method, measured in zip(methods, runner.run(what, tasks), strict=True):
        shuffled = column(measured[n_splits:], "balanced_accuracy").reshape(-1, n_splits)
        scores.append(MethodScores(method.name, measured[:n_splits], shuffled.mean(axis=1)))
    return scores


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    _data: Data
    _scheme: str
    _methods: Sequence[MethodScores]

    @cached_property
    def predictions(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry each time a row was held out. Splits and rows count from 0."""
        parts = list(map(self._held_out, self._methods))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _held_out(self, scores: MethodScores) -> dict[str, NDArray[Any]]:
        held, rows = scores.predictions(self._data), scores.rows()
        labels = label_array(held.classes)
        names = [f"probability_{label}" for label in held.classes]
        return {
            "method": np.full(len(held.actual), scores.method),
            "split": np.repeat(np.arange(len(rows)), list(map(len, rows))),
            "row": self._data.places(np.concatenate(rows)),
            "label": labels[held.actual],
            "prediction": labels[held.predicted],
            **dict(zip(names, held.probabilities.T, strict=True)),
        }

    def _summary(self) -> dict[str, Any]:
        methods = list(map(self._method_summary, self._methods))
        return {**self._data.summary(), "scheme": self._scheme, "methods": methods}

    def _method_summary(self, scores: MethodScores) -> dict[str, Any]:
        balanced, first = scores.balanced_accuracy, self._methods[0]
        recalls = column(scores.splits, "recalls").mean(axis=0).tolist()
        means = ("accuracy", "auc", "n_features", "n_nodes", "n_comparisons", "seconds")
        summary = {
            "method": scores.method,
            "balanced_accuracy": {
                "mean": float(balanced.mean()),
                "std": deviation(balanced),
                "best": float(balanced.max()),
                "splits": balanced.tolist(),
            },
            "recall": dict(zip(map(str, self._data.labels.classes), recalls, strict=True)),
            **{name: scores.mean(name) for name in means},
            "times_chosen": scores.times_chosen,
        }
        if scores is not first:
            mark, p = wilcoxon_mark(first.balanced_accuracy, balanced)
            summary["wilcoxon"] = {"of": first.method, "mark": mark, "p": p}
        if len(scores.shuffled):
            p = permutation_p(balanced.mean(), scores.shuffled)
            summary["permutations"] = {"p": p, "balanced_accuracy": scores.shuffled.tolist()}
        return summary

    def __str__(self) -> str:
        features = [_features_grid(scores) for scores in self._methods if scores.times_chosen]
        return paragraphs([*self._grids(), *features])

    def _grids(self) -> list[Grid]:
        methods = self._methods
        recalls = [
            [label, f"{count:,}", *(percent(each["recall"][label]) for each in self["methods"])]
            for label, count in self["classes"].items()
        ]
        title = "Recall: how many of each class's rows were predicted right, in %"
        return [
            _scores_grid(methods, self._scheme, self._by_guessing()),
            Grid(title, ["class", "rows", *(scores.method for scores in methods)], recalls),
            *([_wilcoxon_grid(*methods)] if len(methods) > 1 else []),
            *([_permutations_grid(methods)] if len(methods[0].shuffled) else []),
        ]

    def _by_guessing(self) -> float:
        return 1 / int(np.count_nonzero(self._data.labels.counts()))

    def _page(self, source: str) -> Page:
        balanced = {scores.method: scores.balanced_accuracy for scores in self._methods}
        by_split = Picture(
            "Balanced accuracy in each split",
            "Each dot is one split of the rows, and the bar is their mean.",
            scores_by_split(balanced, "balanced accuracy"),
        )
        means = [(f"{its.mean():.1%}", f"balanced accuracy of {m}") for m, its in balanced.items()]
        return Page(
            f"How well models of {source} predict unseen rows",
            f"The {self['rows']:,} rows were split in two ({self._scheme}). Each time, a model was "
            f"learned from one part and scored on the other. {BALANCED_ACCURACY}",
            [*means, (f"{self._by_guessing():.1%}", "by guessing")],
            [Section("Scores", [by_split, *self._grids()]), *map(self._details, self._methods)],
        )

    def _details(self, scores: MethodScores) -> Section:
        counted = "The held-out rows of all splits together,"
        pictures = prediction_pictures(scores.predictions(self._data), counted)
        if chosen := scores.times_chosen:
            caption = (
                "A feature in nearly every model carries a signal that does not hang on a few "
                f"rows. One that is seldom chosen may have a twin. {len(chosen):,} were chosen at "
                "least once."
            )
            chart = feature_counts(chosen, len(scores.splits))
            pictures.append(Picture("How often each feature was chosen", caption, chart))
        return Section(f"The {scores.method} method in detail", pictures)


def _scores_grid(methods: Sequence[MethodScores], scheme: str, by_guessing: float) -> Grid:
    sizes = ["features", "nodes", "seconds"]
    return Grid(
        f"Scores on held-out rows, over {scheme}",
        ["method", "balanced accuracy %", "best", "accuracy", "AUC", *sizes],
        [
            [
                scores.method,
                spread(scores.balanced_accuracy),
                percent(scores.balanced_accuracy.max()),
                percent(scores.mean("accuracy")),
                f"{scores.mean('auc'):.3f}",
                f"{scores.mean('n_features'):.1f}",
                f"{scores.mean('n_nodes'):.1f}",
                significant(scores.mean("seconds")),
            ]
            for scores in methods
        ],
        [
            "Balanced accuracy is the mean recall of the classes, ± its standard deviation; "
            f"guessing gets {percent(by_guessing)}.",
            "Features, nodes and seconds are the means for one model.",
        ],
    )


def _wilcoxon_grid(first: MethodScores, *others: MethodScores) -> Grid:
    rows = []
    for other in others:
        mark, p = wilcoxon_mark(first.balanced_accuracy, other.balanced_accuracy)
        lead = first.balanced_accuracy.mean() - other.balanced_accuracy.mean()
        rows.append([other.method, f"{100 * lead:+.1f}", p_value(p), mark])
    return Grid(
        f"Wilcoxon signed-rank tests of {first.method} on the same splits",
        ["against", "lead", "p", "mark"],
        rows,
        [
            f"+ {first.method} is better, − it is worse, = no clear difference (p ≥ {ALPHA}).",
            wilcoxon_caveat(len(first.balanced_accuracy)),
        ],
    )


def _permutations_grid(methods: Sequence[MethodScores]) -> Grid:
    n = len(methods[0].shuffled)
    return Grid(
        f"Mean balanced accuracy against {n:,} shufflings of the labels, in %",
        ["method", "true labels", "shuffled", "best shuffled", "p"],
        [
            [
                scores.method,
                percent(scores.balanced_accuracy.mean()),
                spread(scores.shuffled),
                percent(scores.shuffled.max()),
                p_value(permutation_p(scores.balanced_accuracy.mean(), scores.shuffled)),
            ]
            for scores in methods
        ],
        [f"With this many shufflings, p cannot be below {1 / (n + 1):.2g}."],
    )


def _features_grid(scores: MethodScores) -> Grid:
    n_models, n_more = len(scores.splits), len(scores.times_chosen) - _FEATURES_SHOWN
    commonest = islice(scores.times_chosen.items(), _FEATURES_SHOWN)
    return Grid(
        f"Features that {scores.method} chose most often",
        ["feature", "models"],
        [[feature, f"{count} of {n_models}"] for feature, count in commonest],
        [f"And {n_more:,} more; --json lists them all."] if n_more > 0 else [],
    )
