"""The class that matters: its risk, the decision at a threshold, and its scores."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np
from msgspec import Struct, structs

from evorules._common.arrays import Floats, Ints, enlarged
from evorules._common.errors import InputError
from evorules._data.cells import category_identity, category_text
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Label
from evorules._learning import metrics
from evorules._learning.schema import Schema
from evorules._model.model import Model

# Risks are counted in bins of log odds. Those in one bin, within 1% of each other, count as ties.
_BINS_PER_LOG_ODDS, _LONGEST_LOG_ODDS = 100, 16
_N_BINS = 2 * _LONGEST_LOG_ODDS * _BINS_PER_LOG_ODDS + 1
# Sums of whole numbers are the same wherever the blocks end.
_PARTS_OF_A_RISK = 10**9


class Positive(Struct, frozen=True):
    """With a `threshold`, its odds are raised so that at that risk it ties with one other class."""

    label: Label
    threshold: float | None = None

    @classmethod
    def of(cls, label: Label | None, threshold: float | None) -> Self | None:
        if threshold is not None and label is None:
            raise InputError("a threshold is on the risk of one class; name it with --positive")
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise InputError(
                f"a threshold is a risk between 0 and 1, such as 0.2, not {threshold!r}"
            )
        labels = as_labels([label]).classes
        return cls(labels[0], threshold and float(threshold)) if labels else None

    def code(self, classes: list[Label] | tuple[Label, ...]) -> int:
        """Its place among the classes, which may spell it as text or in another case, if any."""
        if self.label in classes:
            return classes.index(self.label)
        *known, wanted = (category_identity(category_text(str(c))) for c in (*classes, self.label))
        return known.index(wanted) if wanted in known else NO_LABEL

    def risks(self, probabilities: Floats, schema: Schema) -> Floats:
        code = self.code(schema.classes)
        return np.zeros(len(probabilities)) if code == NO_LABEL else probabilities[:, code]

    def decide(self, said: Ints, probabilities: Floats, schema: Schema) -> Ints:
        """What a model said, as it would have after `applied_to`."""
        if self.threshold is None or (code := self.code(schema.classes)) == NO_LABEL:
            return said
        order = np.array(schema.ascending(len(schema.classes)))
        gains = np.where(order == code, 1 - self.threshold, self.threshold)
        decided = order[(probabilities[:, order] * gains).argmax(axis=1)]
        return np.where(said == NO_LABEL, NO_LABEL, decided)

    def applied_to(self, model: Model) -> Model:
        if (code := self.code(model.classes)) == NO_LABEL or len(model.classes) == 1:
            return model
        model = model.with_positive(model.classes[code])
        if self.threshold is None:
            return model
        if len(model.classes) == 2:
            return model.with_threshold(self.threshold)
        bonus = math.log((1 - self.threshold) / self.threshold) / model.log_odds_per_point
        points = tuple(bonus * (place == code) for place in range(len(model.classes)))
        return structs.replace(model, decision_points=points)


@dataclass
class ClassTally:
    """One model's outcomes, with the other classes' and the positive one's rows `by_risk`."""

    confusion: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    by_risk: Ints = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    total_risk: int = 0

    def count(
        self,
        actual: Ints,
        said: Ints,
        risks: Floats,
        positive: int | None,
        n_classes: int,
        sign: int = 1,
    ) -> None:
        """With a `sign` of -1, take the rows back."""
        counted = metrics.confusion_matrix(actual, said, n_classes)
        self.confusion = enlarged(self.confusion, counted.shape) + sign * counted
        if (has_risk := ~np.isnan(risks)).any():
            risks, is_positive = risks[has_risk], actual[has_risk] == positive
            with np.errstate(divide="ignore"):
                log_odds = np.log(risks / (1 - risks)).clip(-_LONGEST_LOG_ODDS, _LONGEST_LOG_ODDS)
            bins = np.rint((_LONGEST_LOG_ODDS - log_odds) * _BINS_PER_LOG_ODDS).astype(np.int64)
            if not self.by_risk.size:
                self.by_risk = np.zeros((2, _N_BINS), np.int64)
            np.add.at(self.by_risk.reshape(-1), is_positive * _N_BINS + bins, sign)
            self.total_risk += sign * int(np.rint(risks * _PARTS_OF_A_RISK).sum())

    def curve(self) -> tuple[Floats, Floats]:
        """Recall and precision as the cut falls past each risk."""
        others, own = self.by_risk[:, self.by_risk.any(axis=0)].cumsum(axis=1)
        return own / own.max(initial=1), own / (own + others)

    def scores(self, positive: int) -> dict[str, float]:
        """A score that is undefined is NaN."""
        n_others, n_own = self.by_risk.sum(axis=1).tolist()
        others, own = self.by_risk
        hits = alerts = cases = 0
        if 0 <= positive < len(self.confusion):
            hits = self.confusion.item(positive, positive)
            alerts, cases = (self.confusion.sum(axis).item(positive) for axis in (0, 1))
        recalls, precisions = self.curve()
        return {
            "precision": share(hits, alerts),
            "recall": share(hits, cases),
            "auc": share(float(others @ (own.cumsum() - own / 2)), n_others * n_own),
            "average_precision": float(np.diff(recalls, prepend=0) @ precisions)
            if n_own
            else math.nan,
            "alert_rate": share(alerts, int(self.confusion.sum())),
            "mean_risk": share(self.total_risk / _PARTS_OF_A_RISK, n_others + n_own),
            "positive_rate": share(n_own, n_others + n_own),
        }


def share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
