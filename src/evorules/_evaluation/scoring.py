"""`score`: a finished model against labelled rows. It needs no compiler."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._common.phrases import listed
from evorules._data.cells import category_key, parse_number
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._learning import metrics
from evorules._learning.predictions import Predictions
from evorules._model.model import Model
from evorules._report.blocks import BALANCED_ACCURACY, model_blocks, prediction_pictures
from evorules._report.grid import Grid, amount, paragraphs
from evorules._report.page import Page, Section
from evorules._report.result import Result

_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "majority_accuracy": "always the commonest class",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
    "kappa": "kappa",
}


def score(
    model: Model,
    blocks: Iterable[tuple[Any, Labels]],
    *,
    weights: Floats | None = None,
    positive: Label | None = None,
    note: Callable[[str], None],
) -> "Scores":
    """Score the rows that have a label. Each block's classes begin with those of the last."""
    code = None if positive is None else _find_class(positive, model.classes)
    parts = [
        Predictions.of(model, X, labels, X.weights if isinstance(X, Table) else None)
        for X, labels in blocks
    ]
    if weights is None and any(part.weights is not None for part in parts):
        given = [np.ones(len(p.actual)) if p.weights is None else p.weights for p in parts]
        weights = np.concatenate(given)
    actual = np.concatenate([part.actual for part in parts])
    if not (is_scored := actual != NO_LABEL).any():
        raise InputError("no row has a label")
    predictions = Predictions(
        parts[-1].classes,
        actual[is_scored],
        np.concatenate([part.predicted for part in parts])[is_scored],
        np.concatenate([part.probabilities for part in parts])[is_scored],
        None if weights is None else weights[is_scored],
    )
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
    return Scores(model, len(actual), predictions, code)


def _find_class(name: Label, classes: Sequence[Label]) -> int:
    for is_it in (
        lambda label: str(label) == str(name),
        lambda label: category_key(str(label)) == category_key(str(name)),
        lambda label: label in (name, parse_number(str(name))),
    ):
        if found := [index for index, label in enumerate(classes) if is_it(label)]:
            return found[0]
    raise InputError(f"the positive class {name!r} is none of the model's classes, {list(classes)}")


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    _model: Model
    _n_rows: int
    _predictions: Predictions
    _positive: int | None

    def _summary(self) -> dict[str, Any]:
        predictions, confusion = self._predictions, self._predictions.confusion
        names = list(map(str, predictions.classes))
        counts = np.bincount(predictions.actual, minlength=len(names))
        summary = {
            "rows": self._n_rows,
            "scored": len(predictions.actual),
            "classes": dict(zip(names, counts.tolist(), strict=True)),
            "accuracy": predictions.accuracy,
            "balanced_accuracy": predictions.balanced_accuracy,
            "majority_accuracy": float(confusion.sum(axis=1).max() / confusion.sum()),
            "kappa": metrics.kappa(confusion),
            "auc": predictions.auc,
            "recalls": dict(zip(names, metrics.recalls(confusion).tolist(), strict=True)),
            "confusion": confusion.tolist(),
        }
        if (code := self._positive) is None:
            return summary
        false_rates, true_rates = predictions.roc_curve(code)
        auc = float(np.trapezoid(true_rates, false_rates))
        return summary | {"positive": names[code], "auc": auc} | _retrieval(confusion, code)

    def __str__(self) -> str:
        return paragraphs([self._scores_grid(), self._classes_grid()])

    def _scores_grid(self) -> Grid:
        rows = [
            [title, f"{self[key]:.3f}" if key in ("auc", "kappa") else f"{self[key]:.1%}"]
            for key, title in _TITLES.items()
            if not math.isnan(self.get(key, math.nan))
        ]
        notes = [f"The positive class is {self['positive']!r}."] if "positive" in self else []
        title = f"Scored {self['scored']:,} of {self['rows']:,} rows"
        return Grid(title, ["measure", "score"], rows, notes)

    def _classes_grid(self) -> Grid:
        known = self._model.classes
        rows = [
            [name, f"{count:,}", "" if math.isnan(recall) else f"{recall:.1%}"]
            + [amount(cell) for cell in predicted[: len(known)]]
            for (name, count), recall, predicted in zip(
                self["classes"].items(), self["recalls"].values(), self["confusion"], strict=True
            )
        ]
        header = ["class", "rows", "recall", *(f"as {label}" for label in known)]
        return Grid("How each class was predicted", header, rows)

    def _page(self, source: str) -> Page:
        grids = self._scores_grid(), self._classes_grid()
        return Page(
            f"A model checked against {source}",
            f"It predicted {self['scored']:,} rows whose labels are known. {BALANCED_ACCURACY}",
            [(f"{self[key]:.1%}", _TITLES[key]) for key in list(_TITLES)[:3]],
            [
                Section("Scores", [*grids, *prediction_pictures(self._predictions)]),
                Section("The model", model_blocks(self._model)),
            ],
        )


def _retrieval(confusion: Ints, positive: int) -> dict[str, float]:
    hits = confusion[positive, positive]
    actual, predicted = confusion[positive].sum(), confusion[:, positive].sum()
    bases = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    return {name: float(hits / base) if base else math.nan for name, base in bases.items()}
