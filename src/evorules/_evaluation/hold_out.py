"""Scoring methods on rows that they have not seen, all on the same splits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._evaluation.data import Data
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import HoldOutTrial, Measurement, column
from evorules._learning.predictions import Predictions
from evorules._methods import Method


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
