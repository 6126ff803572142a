"""Telling a change of concept from a model's everyday jitter.

The live model adapts so fast that its own errors barely show a drift. So earlier models are kept
frozen, as references. While the concept holds, a reference's error rate is constant however much
the learner improves. A change is a point where it rises, after which the live model does better.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import Label
from evorules._learning.stream import aligned_points
from evorules._model.model import Model
from evorules._model.prediction import winners
from evorules._stream.waiting import LABEL, MODEL, ROW

# Errors are counted in bins of this many rows, and a change is placed between two bins.
_BIN = 50
_FEWEST_BINS_BEFORE = 5
_FEWEST_BINS_AFTER = 2

# A new reference is frozen each time the concept's age doubles, within these limits in rows.
_SHORTEST_INTERVAL = 500
_LONGEST_INTERVAL = 4000

# In standard errors: how far the reference's errors must rise and the live model must lead. A rise
# that is beyond doubt is reported even if the learner has found nothing better.
_CLEAR_RISE = 4.0
_CLEAR_LEAD = 3.0
_CERTAIN_RISE = 7.0


@dataclass(frozen=True)
class Change:
    """A change that was noticed at `row`. The accuracies "since" are from `began_at` to there."""

    row: int
    began_at: int
    before: Model
    after: Model
    accuracy_before: float
    accuracy_since: float
    old_accuracy_since: float

    def __str__(self) -> str:
        return (
            f"Row {self.row:,}: the concept changed near row {self.began_at:,}. Since then the old "
            f"rule scores {self.old_accuracy_since:.1%} and the live one {self.accuracy_since:.1%}."
        )


@dataclass
class Reference:
    """A frozen model, and which of the rows scored since then it got wrong."""

    model: Model
    errors: Bools = field(default_factory=lambda: np.zeros(0, bool))


@dataclass
class DriftMonitor:
    """The last two references. `rows` and the live model's `errors` go back to the older one."""

    references: list[Reference] = field(default_factory=list)
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    errors: Bools = field(default_factory=lambda: np.zeros(0, bool))
    age: int = 0

    def add_outcomes(self, values: Floats, notes: Ints, code_of: dict[Label, int]) -> None:
        if not self.references:
            return
        actual = notes[:, LABEL]
        self.rows = np.concatenate([self.rows, notes[:, ROW]])
        self.errors = np.concatenate([self.errors, notes[:, MODEL] != actual])
        self.age += len(notes)
        for reference in self.references:
            said = _said(reference.model, values, code_of)
            reference.errors = np.concatenate([reference.errors, said != actual])

    def correct(self, values: Floats, notes: Ints, code_of: dict[Label, int]) -> None:
        """One row that was added before has another label."""
        for age in len(self.rows) - np.flatnonzero(self.rows == notes[0, ROW]):
            self.errors[-age] = notes[0, MODEL] != notes[0, LABEL]
            for reference in self.references:
                if age <= len(reference.errors):
                    said = _said(reference.model, values, code_of)
                    reference.errors[-age] = said[0] != notes[0, LABEL]

    def check(self, row: int, current_model: Callable[[], Model]) -> Change | None:
        """Report a change if there has been one, and freeze a new reference if it is time."""
        for reference in reversed(self.references):
            if since := _rows_since_change(reference.errors, self.errors[-len(reference.errors) :]):
                change = self._describe(row, reference, since, current_model())
                self.forget_references()
                self._freeze(change.after)
                return change
        interval = np.clip(self.age // 2, _SHORTEST_INTERVAL, _LONGEST_INTERVAL)
        if not self.references or len(self.references[-1].errors) >= interval:
            self._freeze(current_model())
        return None

    def forget_references(self) -> None:
        self.references, self.age = [], 0

    def _freeze(self, model: Model) -> None:
        self.references = [*self.references[-1:], Reference(model)]
        forgotten = len(self.errors) - len(self.references[0].errors)
        self.rows, self.errors = self.rows[forgotten:], self.errors[forgotten:]

    def _describe(self, row: int, reference: Reference, since: int, after: Model) -> Change:
        return Change(
            row=row,
            began_at=int(np.sort(self.rows)[-since]),
            before=reference.model,
            after=after,
            accuracy_before=float(1 - self.errors[:-since].mean()),
            accuracy_since=float(1 - self.errors[-since:].mean()),
            old_accuracy_since=float(1 - reference.errors[-since:].mean()),
        )


def _said(model: Model, values: Floats, code_of: dict[Label, int]) -> Ints:
    codes = np.array([code_of[label] for label in model.classes])
    return codes[winners(model, aligned_points(model, values))]


def _rows_since_change(old_errors: Bools, live_errors: Bools) -> int:
    """How many of the newest rows follow another concept than those before; mostly 0."""
    n_bins = len(old_errors) // _BIN
    if n_bins < _FEWEST_BINS_BEFORE + _FEWEST_BINS_AFTER:
        return 0
    counts = old_errors[-n_bins * _BIN :].reshape(n_bins, _BIN).sum(axis=1)
    n_before, rise = _sharpest_rise(counts)
    if rise < _CLEAR_RISE:
        return 0
    rise /= np.sqrt(_overdispersion(counts, n_before))
    since = (n_bins - n_before) * _BIN
    lead = _lead(old_errors[-since:], live_errors[-since:])
    return since if rise >= (_CLEAR_RISE if lead >= _CLEAR_LEAD else _CERTAIN_RISE) else 0


def _sharpest_rise(counts: Ints) -> tuple[int, float]:
    """The split of the bins that best shows a rise, and the root of its likelihood-ratio test."""
    n_before = np.arange(_FEWEST_BINS_BEFORE, len(counts) - _FEWEST_BINS_AFTER + 1)
    n_after = len(counts) - n_before
    before = counts.cumsum()[n_before - 1]
    after = counts.sum() - before
    gain = _log_likelihood(before, n_before) + _log_likelihood(after, n_after)
    gain -= _log_likelihood(before + after, n_before + n_after)
    gain[after * n_before <= before * n_after] = 0
    return int(n_before[gain.argmax()]), float(np.sqrt(2 * max(0, gain.max())))


def _log_likelihood(errors: Ints, n_bins: Ints) -> Floats:
    counts = np.array([errors, n_bins * _BIN - errors])
    return (counts * np.log(np.maximum(counts, 1) / (n_bins * _BIN))).sum(axis=0)


def _overdispersion(counts: Ints, n_before: int) -> float:
    """How many times more the errors vary than independent rows' would.

    Real streams have good and bad hours, which would otherwise each count as a change.
    """
    squares, freedom = 0.0, len(counts) - 2
    for part in np.split(counts, [n_before]):
        expected = part.mean() * (1 - part.mean() / _BIN)
        squares += len(part) * part.var() / expected if expected else 0.0
    return max(1.0, squares / freedom)


def _lead(old_errors: Bools, live_errors: Bools) -> float:
    """McNemar's statistic: how clearly the live model wins the rows that only one gets right."""
    wins, losses = (old_errors & ~live_errors).sum(), (live_errors & ~old_errors).sum()
    return float((wins - losses) / np.sqrt(max(1, wins + losses)))
