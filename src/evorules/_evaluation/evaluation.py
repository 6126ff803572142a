"""Scoring methods on rows that they have not seen, all on the same splits."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from evorules._evaluation.results import Evaluation, HeldOut, MethodScores
from evorules._evaluation.runner import Runner
from evorules._evaluation.splits import Scheme, Split
from evorules._evaluation.trials import Data, HoldOutTrial, Outcome, column
from evorules._learning.batch import BatchLearner


def evaluate(
    data: Data,
    methods: Mapping[str, BatchLearner],
    runner: Runner,
    *,
    scheme: Scheme,
    n_splits: int,
    seed: int = 0,
    permutations: int = 0,
    max_time: float = math.inf,
    what: str = "Fitting",
) -> Evaluation:
    """Score each method on every split, and all over again for each shuffling of the labels."""
    splits = [scheme.split(data.labels, data.groups, seed, number) for number in range(n_splits)]
    trials = [
        [
            HoldOutTrial(settings, scheme, seed, number, shuffling, max_time, shuffling == 0)
            for shuffling in range(1 + permutations)
            for number in range(n_splits)
        ]
        for settings in methods.values()
    ]
    outcomes = runner.run(what, [[(data, trial) for trial in group] for group in trials])
    return Evaluation(
        classes=data.labels.classes,
        class_counts=data.labels.counts(),
        scheme=scheme.describe(n_splits),
        methods=[_scores(*pair, data, splits) for pair in zip(methods, outcomes, strict=True)],
    )


def _scores(
    method: str, outcomes: Sequence[Outcome], data: Data, splits: Sequence[Split]
) -> MethodScores:
    real, shuffled = outcomes[: len(splits)], outcomes[len(splits) :]
    chosen = Counter(feature for outcome in real for feature in outcome.features)
    return MethodScores(
        method=method,
        balanced_accuracy=column(real, "balanced_accuracy"),
        accuracy=column(real, "accuracy"),
        recalls=column(real, "recalls"),
        auc=column(real, "auc"),
        n_features=np.array([len(outcome.features) for outcome in real]),
        n_nodes=column(real, "n_nodes").astype(np.int64),
        n_comparisons=column(real, "n_comparisons").astype(np.int64),
        seconds=column(real, "seconds"),
        times_chosen=dict(chosen.most_common()),
        held_out=_held_out(real, data, splits),
        shuffled=column(shuffled, "balanced_accuracy").reshape(-1, len(splits)).mean(axis=1),
    )


def _held_out(outcomes: Sequence[Outcome], data: Data, splits: Sequence[Split]) -> HeldOut:
    rows = np.concatenate([split.test for split in splits])
    probabilities = np.frombuffer(b"".join(outcome.probabilities for outcome in outcomes))
    return HeldOut(
        splits=np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
        rows=rows,
        actual=data.labels.codes[rows],
        predicted=np.frombuffer(b"".join(outcome.predicted for outcome in outcomes), np.int64),
        probabilities=probabilities.reshape(len(rows), -1),
    )
