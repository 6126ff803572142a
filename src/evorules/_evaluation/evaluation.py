"""`evaluate`: how well methods predict unseen rows, as data, as text and as a page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._common.phrases import listed, shown
from evorules._evaluation import measures
from evorules._evaluation.added_value import added_value, added_value_grid, kept_alone
from evorules._evaluation.data import Data, note_rare_class, require_two_classes
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import ALPHA, permutation_p, wilcoxon_caveat, wilcoxon_mark
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import MOST_RUNS, HoldOutTrial, Measurement, column
from evorules._learning import calibration, metrics
from evorules._learning.effects import Probe
from evorules._learning.predictions import Predictions
from evorules._methods import Method
from evorules._model.model import Model
from evorules._model.prediction import label_array
from evorules._report.blocks import BALANCED_ACCURACY, prediction_pictures
from evorules._report.charts.chart import HALF
from evorules._report.charts.scores import scores_by_split
from evorules._report.columns import section_of_splits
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
    added = {}
    for method, its in zip(methods, scores, strict=True):
        if alone := kept_alone(method):
            what = "Fitting the kept features alone"
            [base] = compare(data, [alone], runner, scheme, n_splits, seed=seed, what=what)
            kept = method.settings.keep_features
            added[method.name] = added_value(kept, base.splits, its.splits, scheme)
    return Evaluation(data, scheme.describe(n_splits), scores, added)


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

    @property
    def models(self) -> list[Model]:
        """Those of the first splits."""
        return [each.model for each in self.splits if each.model is not None]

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
            None if self.models[0].positive is None else self.models[0].positive_index,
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
    _added_values: Mapping[str, dict[str, Any]]

    @cached_property
    def _pooled(self) -> dict[str, Predictions]:
        return {scores.method: scores.predictions(self._data) for scores in self._methods}

    @cached_property
    def predictions(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry each time a row was held out. Splits and rows count from 0."""
        parts = list(map(self._held_out, self._methods))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _held_out(self, scores: MethodScores) -> dict[str, NDArray[Any]]:
        held, rows = self._pooled[scores.method], scores.rows()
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
        data, grouping = self._data, None
        if data.groups is not None:
            grouping = {"column": data.group_column, "groups": len(np.unique(data.groups))}
        return {**data.summary(), "scheme": self._scheme, "grouping": grouping, "methods": methods}

    def _method_summary(self, scores: MethodScores) -> dict[str, Any]:
        balanced, first = scores.balanced_accuracy, self._methods[0]
        recalls = column(scores.splits, "recalls").mean(axis=0).tolist()
        means = ("accuracy", "auc", "log_loss", "n_features", "n_nodes", "n_comparisons", "seconds")
        pooled = self._pooled[scores.method]
        summary = {
            "method": scores.method,
            "balanced_accuracy": {
                "mean": float(balanced.mean()),
                "std": deviation(balanced),
                "best": float(balanced.max()),
                "splits": balanced.tolist(),
            },
            "recall": dict(zip(map(str, self._data.labels.classes), recalls, strict=True)),
            "precision": measures.by_class(pooled, metrics.precisions(pooled.confusion)),
            **{name: scores.mean(name) for name in means},
            "auc_std": deviation(column(scores.splits, "auc")),
            "brier_score": pooled.brier_score,
            "times_chosen": scores.times_chosen,
        }
        if (code := pooled.positive) is not None:
            summary["positive"], rows = str(pooled.classes[code]), pooled.against_rest(code)
            summary["calibration_slope"] = calibration.slope(*rows).value
            summary["calibration_intercept"] = calibration.intercept(*rows).value
        if scores.method in self._added_values:
            summary["added_value"] = self._added_values[scores.method]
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
        return [
            _scores_grid(methods, self._scheme, self._by_guessing(), self._grouping()),
            *(added_value_grid(*each) for each in self._added_values.items()),
            self._classes_grid("recall", "how many of each class's rows were predicted right"),
            self._classes_grid("precision", "how many of the predictions of each class were right"),
            _risks_grid(self["methods"]),
            *([_wilcoxon_grid(*methods)] if len(methods) > 1 else []),
            *([_permutations_grid(methods)] if len(methods[0].shuffled) else []),
        ]

    def _classes_grid(self, key: str, meaning: str) -> Grid:
        rows = [
            [label, f"{count:,}", *(percent(each[key][label]) for each in self["methods"])]
            for label, count in self["classes"].items()
        ]
        header = ["class", "rows", *(scores.method for scores in self._methods)]
        return Grid(f"{key.capitalize()}: {meaning}, in %", header, rows)

    def _by_guessing(self) -> float:
        return 1 / int(np.count_nonzero(self._data.labels.counts()))

    def _grouping(self) -> str:
        if (grouping := self["grouping"]) is None or grouping["groups"] == self["rows"]:
            return "No grouping was used: each row was taken to be independent of the others."
        by = f"by {shown(grouping['column'])}" if grouping["column"] else "as given"
        return f"Rows were grouped {by}, and none of the {grouping['groups']:,} groups was split."

    def _page(self, source: str) -> Page:
        pictures = []
        for key in ("auc", "balanced_accuracy"):
            name = measures.title(key)
            scores = {each.method: column(each.splits, key) for each in self._methods}
            caption = "Each dot is one split of the rows, and the bar is their mean."
            chart = scores_by_split(scores, name, HALF[0])
            pictures.append(Picture(f"Each split's {name}", caption, chart))
        keys = ["auc", "balanced_accuracy", *["log_loss"] * (len(self._methods) == 1)]
        figures = [
            figure
            for its in self._methods
            for figure in measures.headline(
                {k: its.mean(k) for k in keys}, keys, f" of {its.method}"
            )
        ]
        return Page(
            f"How well models of {source} predict unseen rows",
            f"The {self['rows']:,} rows were split in two ({self._scheme}). Each time, a model was "
            "learned from one part, with its choice of features, and scored on the other. "
            f"{self._grouping()} {BALANCED_ACCURACY}",
            [*figures, (f"{self._by_guessing():.1%}", "balanced accuracy by guessing")],
            [
                Section("Scores", [*pictures, *self._grids()]),
                *(section for scores in self._methods for section in self._details(scores)),
            ],
        )

    def _details(self, scores: MethodScores) -> list[Section]:
        data, pooled = self._data, self._pooled[scores.method]
        probes = [Probe.of(model, data.table, data.labels.codes) for model in scores.models]
        pictures = prediction_pictures(pooled, n_rows=len(data.table))
        pooling = "These pictures are of the held-out rows of all splits together."
        return [
            Section(f"The predictions of {scores.method}", [pooling, *pictures]),
            section_of_splits(
                scores.method, probes, pooled.positive, scores.times_chosen, len(scores.splits)
            ),
        ]


def _scores_grid(
    methods: Sequence[MethodScores], scheme: str, by_guessing: float, grouping: str
) -> Grid:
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
                spread(column(scores.splits, "auc"), "{:.3f}".format),
                f"{scores.mean('n_features'):.1f}",
                f"{scores.mean('n_nodes'):.1f}",
                significant(scores.mean("seconds")),
            ]
            for scores in methods
        ],
        [
            "Balanced accuracy is the mean recall of the classes; "
            f"guessing gets {percent(by_guessing)}.",
            "± is the standard deviation over the splits, not a confidence interval.",
            "Features, nodes and seconds are the means for one model.",
            grouping,
        ],
    )


def _risks_grid(summaries: Sequence[dict[str, Any]]) -> Grid:
    keys, notes = ["log_loss", "brier_score"], []
    if all("positive" in each for each in summaries):
        keys += ["calibration_slope", "calibration_intercept"]
        positives = listed(list(dict.fromkeys(each["positive"] for each in summaries)))
        notes = [
            f"The risks are of {positives}. True ones have a slope of 1 and an intercept of 0."
        ]
    return Grid(
        "How true the probabilities are, on the held-out rows",
        ["method", *map(measures.title, keys)],
        [[each["method"], *(measures.shown(key, each[key]) for key in keys)] for each in summaries],
        notes,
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
