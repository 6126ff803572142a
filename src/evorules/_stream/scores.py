"""The running scores of a stream, and the two baselines that they are read against."""

from dataclasses import dataclass, field

import numpy as np

from evorules._common.arrays import Bools, Ints, enlarged, running_leader
from evorules._data.table import NO_LABEL
from evorules._learning import metrics
from evorules._stream.positive import share
from evorules._stream.waiting import LABEL, MAJORITY, MODEL, NO_CHANGE, PLACE

RECENT_ROWS = 1000

_VERY_RARE, _LABELS_TO_TELL = 0.01, 2000


@dataclass
class Baselines:
    """Guess the commonest label so far, or the last one. They see labels when the learner does."""

    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    last: int = NO_LABEL

    def follow(self, labels: Ints, n_classes: int) -> tuple[Ints, Ints]:
        """Both guesses before the first of `labels`, and after each."""
        before = np.zeros(max(1, n_classes), np.int64)
        before[: len(self.counts)] = self.counts
        self.counts = before + np.bincount(labels, minlength=len(before))
        majority = running_leader(before, labels)
        no_change = np.concatenate([[self.last], labels])
        majority[no_change == NO_LABEL] = NO_LABEL
        self.last = int(no_change[-1])
        return majority, no_change

    def has_very_rare_classes(self) -> bool:
        """Whether all classes but the commonest are, together."""
        total = self.counts.sum()
        return bool(total >= _LABELS_TO_TELL and self.counts.max() > (1 - _VERY_RARE) * total)

    def count(self, label: int) -> None:
        """Follow one label, without guessing."""
        if label >= len(self.counts):
            self.counts = enlarged(self.counts, (label + 1,))
        self.counts[label] += 1
        self.last = label


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Over the rows that had both a prediction and a label. An undefined score is NaN."""

    scored: int
    accuracy: float
    recent_accuracy: float
    balanced_accuracy: float
    kappa: float
    kappa_temporal: float
    majority_accuracy: float
    no_change_accuracy: float
    mean_comparisons: float


@dataclass
class Tally:
    confusion: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    recent_right: Bools = field(default_factory=lambda: np.zeros(0, bool))
    majority_right: int = 0
    no_change_right: int = 0
    predicted: int = 0
    comparisons: int = 0

    def count_predictions(self, n_comparisons: Ints) -> None:
        self.predicted += len(n_comparisons)
        self.comparisons += int(n_comparisons.sum())

    def count_outcomes(self, notes: Ints, n_classes: int) -> None:
        actual = notes[:, LABEL]
        confusion = metrics.confusion_matrix(actual, notes[:, MODEL], n_classes)
        confusion[: len(self.confusion), : len(self.confusion)] += self.confusion
        self.confusion = confusion
        self.recent_right = np.append(self.recent_right, notes[:, MODEL] == actual)[-RECENT_ROWS:]
        self.majority_right += int((notes[:, MAJORITY] == actual).sum())
        self.no_change_right += int((notes[:, NO_CHANGE] == actual).sum())

    def correct(self, note: Ints, label: int, n_classes: int) -> None:
        """The scored row with these notes has another label."""
        self.confusion = enlarged(self.confusion, (n_classes, n_classes))
        self.confusion[[note[LABEL], label], note[MODEL]] += [-1, 1]
        if (age := self.confusion.sum() - note[PLACE]) <= len(self.recent_right):
            self.recent_right[-age] = note[MODEL] == label
        gains = (note == label).astype(int) - (note == note[LABEL])
        self.majority_right += int(gains[MAJORITY])
        self.no_change_right += int(gains[NO_CHANGE])

    def scores(self) -> Scores:
        scored = int(self.confusion.sum())
        accuracy = metrics.accuracy(self.confusion)
        no_change_accuracy = share(self.no_change_right, scored)
        return Scores(
            scored=scored,
            accuracy=accuracy,
            recent_accuracy=share(int(self.recent_right.sum()), len(self.recent_right)),
            balanced_accuracy=metrics.balanced_accuracy(self.confusion),
            kappa=metrics.kappa(self.confusion),
            kappa_temporal=metrics.gain_over(no_change_accuracy, accuracy),
            majority_accuracy=share(self.majority_right, scored),
            no_change_accuracy=no_change_accuracy,
            mean_comparisons=share(self.comparisons, self.predicted),
        )
