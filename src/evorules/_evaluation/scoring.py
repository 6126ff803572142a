"""`score`: a finished model against labelled rows. It needs no compiler."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._common.phrases import listed
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._evaluation import measures
from evorules._learning import intervals, metrics
from evorules._learning.effects import Probe, Sampler
from evorules._learning.predictions import Predictions
from evorules._model.cohort import warn_if_unlike
from evorules._model.inputs import matched
from evorules._model.model import Model
from evorules._model.spec import find_class
from evorules._report.blocks import BALANCED_ACCURACY, model_blocks, prediction_pictures
from evorules._report.columns import columns_section
from evorules._report.grid import Grid, paragraphs
from evorules._report.page import Page, Section
from evorules._report.result import Result


def score(
    model: Model,
    blocks: Iterable[tuple[Any, Labels]],
    *,
    weights: Floats | None = None,
    positive: Label | None = None,
    at_specificity: float | None = None,
    note: Callable[[str], None],
) -> "Scores":
    """Score the rows that have a label. Each block's classes begin with those of the last."""
    positive = model.positive if positive is None else positive
    code = None if positive is None else find_class(positive, model.classes)
    if at_specificity is not None:
        _check_specificity(at_specificity, has_positive=code is not None or len(model.classes) == 2)
    parts, sampler = [], Sampler(model)
    for X, labels in blocks:
        table = matched(model, X)
        warn_if_unlike(model, X, table.values)
        parts.append(
            Predictions.of(model, table, labels, X.weights if isinstance(X, Table) else None)
        )
        sampler.offer(table.values, parts[-1].actual)
    if weights is None and any(part.weights is not None for part in parts):
        weights = np.concatenate([part.row_weights for part in parts])
    actual = np.concatenate([part.actual for part in parts])
    if not (is_scored := actual != NO_LABEL).any():
        raise InputError("no row has a label")
    predictions = Predictions(
        parts[-1].classes,
        actual[is_scored],
        np.concatenate([part.predicted for part in parts])[is_scored],
        np.concatenate([part.probabilities for part in parts])[is_scored],
        None if weights is None else weights[is_scored],
        code,
    )
    if not predictions.row_weights.any():
        raise InputError("every row with a label has a weight of zero")
    if unknown := predictions.classes[len(model.classes) :]:
        if predictions.actual.min() >= len(model.classes):
            raise InputError(
                f"the labels, {listed(unknown)}, are none of the model's classes, "
                f"{list(model.classes)}; check which column holds the labels (--target)"
            )
        note(f"The model does not know the label {listed(unknown)}. Those rows count as wrong.")
    if model.terms and not np.ptp(predictions.predicted) and np.ptp(predictions.actual):
        note(
            "The model gives all these rows the same class. "
            "Check that they were measured and scaled as its training rows were."
        )
    return Scores(model, len(actual), predictions, sampler.probe, at_specificity)


def _check_specificity(specificity: object, *, has_positive: bool) -> None:
    if not (isinstance(specificity, Real) and 0 < float(specificity) < 1):
        raise InputError(f"a specificity is between 0 and 1, such as 0.9, not {specificity!r}")
    if not has_positive:
        raise InputError("a specificity is of one class against the rest; name it with --positive")


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    _model: Model
    _n_rows: int
    _predictions: Predictions
    _probe: Probe
    _at_specificity: float | None

    def _summary(self) -> dict[str, Any]:
        predictions, confusion = self._predictions, self._predictions.confusion
        names = list(map(str, predictions.classes))
        counts = np.bincount(predictions.actual, minlength=len(names))
        found, of_positive = measures.estimates(predictions), dict[str, Any]()
        if np.count_nonzero(counts) < 2:  # there is nothing to balance
            found["balanced_accuracy"] = intervals.Estimate(math.nan)
        if (code := predictions.positive) is not None:
            of_positive = {"positive": names[code], "recall": found["sensitivity"].value}
            if (wanted := self._at_specificity) is not None:
                rows = predictions.against_rest(code)
                found["sensitivity_at_specificity"], reached, cut = intervals.sensitivity_at(
                    wanted, *rows
                )
                of_positive["at_specificity"] = {"chosen": wanted, "reached": reached, "risk": cut}
        return {
            "rows": self._n_rows,
            "scored": len(predictions.actual),
            "classes": dict(zip(names, counts.tolist(), strict=True)),
            **measures.values(found),
            "majority_accuracy": float(confusion.sum(axis=1).max() / confusion.sum()),
            "kappa": metrics.kappa(confusion),
            **of_positive,
            "intervals": {
                key: {"low": low, "high": high, "method": method}
                for key, (_, low, high, method) in found.items()
                if method
            },
            "recalls": measures.by_class(predictions, metrics.recalls(confusion)),
            "precisions": measures.by_class(predictions, metrics.precisions(confusion)),
            "confusion": confusion.tolist(),
        }

    def __str__(self) -> str:
        return paragraphs(self._grids())

    def _grids(self) -> list[Grid]:
        title = f"Scored {self['scored']:,} of {self['rows']:,} rows"
        return [
            measures.measures_grid(title, self._predictions, self, self._notes()),
            measures.classes_grid("How each class was predicted", self._predictions),
        ]

    def _notes(self) -> list[str]:
        if "positive" not in self:
            return ["--positive CLASS adds intervals and calibration for one class."]
        notes = ["The intervals are for independent rows, such as one for each patient."]
        if self._predictions.weights is not None:
            notes.append("They count the weighted rows as their effective number (Kish).")
        if not math.isnan(self.get("sensitivity_at_specificity", math.nan)):
            chosen, reached, risk = self["at_specificity"].values()
            notes.append(
                f"No cut that finds a positive row reaches a specificity of {chosen:.1%}."
                if math.isnan(risk)
                else f"For a specificity of at least {chosen:.1%}, rows are flagged above a risk "
                f"of {risk}, which gives {reached:.1%}."
            )
            if self["intervals"]["sensitivity_at_specificity"]["low"] == 0 and not math.isnan(risk):
                notes.append("There are too few rows to place that cut, so its interval reaches 0.")
        elif self._at_specificity is not None:
            notes.append(
                f"There is no sensitivity at {100 * self._at_specificity:g}% specificity, since "
                "that needs both positive rows and others."
            )
        return notes

    def _page(self, source: str) -> Page:
        predictions = self._predictions
        of_class = f", and the positive class is {self['positive']!r}" if "positive" in self else ""
        its = ("sensitivity", "specificity") if "positive" in self else ("accuracy",)
        return Page(
            f"A model checked against {source}",
            f"It predicted {self['scored']:,} rows whose labels are known{of_class}. The scores "
            f"hold for new rows only if the model did not learn from these. {BALANCED_ACCURACY}",
            measures.headline(self, ["auc", *its, "balanced_accuracy", "log_loss"]),
            [
                Section("Scores", [*self._grids(), *prediction_pictures(predictions)]),
                Section("The model", model_blocks(self._model)),
                columns_section(self._probe, predictions, is_training=False),
            ],
        )
