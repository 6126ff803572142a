"""Telling a change of concept from a model's everyday jitter.

The live model adapts so fast that its own errors barely show a drift. So earlier models are kept
frozen, as references. While the concept holds, a reference's error rate is constant however much
the learner improves. A change is a point where it rises, after which the live model does better.

A rare class hardly shows in the error rate. So a second monitor sees only its rows, and there an
error is a risk that does not stand out from the class's rate.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import Label
from evorules._learning.schema import Schema
from evorules._model.model import Model
from evorules._stream.frozen import Frozen
from evorules._stream.kernels.change_point import (
    FEWEST_BINS_AFTER,
    FEWEST_BINS_BEFORE,
    sharpest_rise,
)

# Errors are counted in bins of this many rows, and a change is placed between two bins.
_BIN, _BIN_OF_A_RARE_CLASS = 50, 4

# A new reference is frozen each time the concept's age doubles, within these limits in bins.
_SHORTEST_INTERVAL = 10
_LONGEST_INTERVAL = 80

# In standard errors: how far the reference's errors must rise and the live model must lead. A rise
# that is beyond doubt is reported even if the learner has found nothing better.
_CLEAR_RISE = 4.0
_CLEAR_LEAD = 3.0
_CERTAIN_RISE = 7.0


class Outcomes(NamedTuple):
    """Rows by their numbers, with what the live learner had said, and its risk."""

    rows: Ints
    values: Floats
    actual: Ints
    said: Ints
    risks: Floats


@dataclass(frozen=True)
class Change:
    """A change that was noticed at `row`. The accuracies "since" are from `began_at` to there.

    If it was found on the rare `positive` class, they are shares of its rows whose risk stood out.
    """

    row: int
    began_at: int
    before: Model
    after: Model
    accuracy_before: float
    accuracy_since: float
    old_accuracy_since: float
    positive: Label | None = None

    def __str__(self) -> str:
        share = f"The share of {self.positive} given a raised risk"
        score = "Accuracy" if self.positive is None else share
        return (
            f"Row {self.row:,}: the concept changed near row {self.began_at:,}. {score} was "
            f"{self.accuracy_before:.1%}. Since then the old rule has "
            f"{self.old_accuracy_since:.1%} and the live one {self.accuracy_since:.1%}."
        )


@dataclass
class Reference(Frozen):
    """A frozen model, and which of the rows scored since then it got wrong.

    For a rare class, that is a risk of at most `cut`.
    """

    errors: Bools = field(default_factory=lambda: np.zeros(0, bool))
    cut: float = 0.0


@dataclass
class DriftMonitor:
    """The last two references. `rows` and the live model's `errors` go back to the older one.

    With a `positive` class, only its rows are added.
    """

    references: list[Reference] = field(default_factory=list)
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    errors: Bools = field(default_factory=lambda: np.zeros(0, bool))
    age: int = 0
    positive: Label | None = None

    def add_outcomes(self, outcomes: Outcomes, schema: Schema) -> None:
        if not (self.references and len(outcomes.rows)):
            return
        self.rows = np.concatenate([self.rows, outcomes.rows])
        self.errors = np.concatenate([self.errors, self._live_errors(outcomes)])
        self.age += len(outcomes.rows)
        for reference in self.references:
            errors = self._errors_of(reference, outcomes, schema)
            reference.errors = np.concatenate([reference.errors, errors])

    def correct(self, outcome: Outcomes, schema: Schema) -> None:
        """One row that was added before has another label."""
        for age in len(self.rows) - np.flatnonzero(self.rows == outcome.rows[0]):
            self.errors[-age] = self._live_errors(outcome)[0]
            for reference in self.references:
                if age <= len(reference.errors):
                    reference.errors[-age] = self._errors_of(reference, outcome, schema)[0]

    def check(self, row: int, current_model: Callable[[], Model], cut: float = 0) -> Change | None:
        """Report a change if there has been one, and freeze a new reference if it is time."""
        size = _BIN if self.positive is None else _BIN_OF_A_RARE_CLASS
        for reference in reversed(self.references):
            live_errors = self.errors[len(self.errors) - len(reference.errors) :]
            if since := _rows_since_change(reference.errors, live_errors, size):
                change = self._describe(row, reference, since, current_model())
                self.forget_references()
                self._freeze(change.after, cut)
                return change
        interval = min(max(self.age // 2, _SHORTEST_INTERVAL * size), _LONGEST_INTERVAL * size)
        if not self.references or len(self.references[-1].errors) >= interval:
            self._freeze(current_model(), cut)
        return None

    def _live_errors(self, outcomes: Outcomes) -> Bools:
        if self.positive is None:
            return np.not_equal(outcomes.said, outcomes.actual)
        return outcomes.risks <= self.references[-1].cut

    def _errors_of(self, reference: Reference, outcomes: Outcomes, schema: Schema) -> Bools:
        said, risks = reference.answers(outcomes.values, np.arange(len(outcomes.values)), schema)
        if self.positive is None:
            return np.not_equal(said, outcomes.actual)
        return risks[:, schema.code_of[self.positive]] <= reference.cut

    def forget_references(self) -> None:
        self.references, self.age = [], 0

    def _freeze(self, model: Model, cut: float) -> None:
        self.references = [*self.references[-1:], Reference(model, cut=cut)]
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
            positive=self.positive,
        )


def _rows_since_change(old_errors: Bools, live_errors: Bools, size: int) -> int:
    """How many of the newest rows follow another concept than those before; mostly 0."""
    n_bins = len(old_errors) // size
    if n_bins < FEWEST_BINS_BEFORE + FEWEST_BINS_AFTER:
        return 0
    counts = old_errors[-n_bins * size :].reshape(n_bins, size).sum(axis=1)
    n_before, rise = sharpest_rise(counts, size)
    if rise < _CLEAR_RISE:
        return 0
    rise /= np.sqrt(_overdispersion(counts, n_before, size))
    since = (n_bins - n_before) * size
    lead = _lead(old_errors[-since:], live_errors[-since:])
    return since if rise >= (_CLEAR_RISE if lead >= _CLEAR_LEAD else _CERTAIN_RISE) else 0


def _overdispersion(counts: Ints, n_before: int, size: int) -> float:
    """How many times more the errors vary than independent rows' would.

    Real streams have good and bad hours, which would otherwise each count as a change.
    """
    squares, freedom = 0.0, len(counts) - 2
    for part in np.split(counts, [n_before]):
        expected = part.mean() * (1 - part.mean() / size)
        squares += len(part) * part.var() / expected if expected else 0.0
    return max(1.0, squares / freedom)


def _lead(old_errors: Bools, live_errors: Bools) -> float:
    """McNemar's statistic: how clearly the live model wins the rows that only one gets right."""
    wins, losses = (old_errors & ~live_errors).sum(), (live_errors & ~old_errors).sum()
    return float((wins - losses) / np.sqrt(max(1, wins + losses)))
