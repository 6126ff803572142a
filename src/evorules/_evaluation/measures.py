"""The scores that `fit`, `evaluate` and `score` all give, as data and as tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._learning import calibration, intervals, metrics
from evorules._learning.intervals import Estimate
from evorules._learning.predictions import Predictions
from evorules._report.grid import Grid, amount

# Each key's title, and its format.
_MEASURES = {
    "accuracy": ("accuracy", ".1%"),
    "balanced_accuracy": ("balanced accuracy", ".1%"),
    "majority_accuracy": ("always the commonest class", ".1%"),
    "kappa": ("kappa", ".3f"),
    "auc": ("AUC", ".3f"),
    "sensitivity": ("sensitivity (recall)", ".1%"),
    "specificity": ("specificity", ".1%"),
    "precision": ("precision", ".1%"),
    "f1": ("F1", ".1%"),
    "sensitivity_at_specificity": ("sensitivity at {:g}% specificity", ".1%"),
    "log_loss": ("log loss", ".3f"),
    "brier_score": ("Brier score", ".3f"),
    "calibration_slope": ("calibration slope", ".2f"),
    "calibration_intercept": ("calibration intercept", ".2f"),
}


def estimates(predictions: Predictions) -> dict[str, Estimate]:
    """Those that are of one class against the rest need a positive class."""
    plain = ("accuracy", "balanced_accuracy", "auc", "log_loss", "brier_score")
    found = {key: Estimate(getattr(predictions, key)) for key in plain}
    if (code := predictions.positive) is None:
        return found
    is_positive, _, weights = rows = predictions.against_rest(code)
    is_flagged = predictions.predicted == code
    hits, both = weights @ (is_positive & is_flagged), weights @ is_positive + weights @ is_flagged
    return found | {
        "auc": intervals.auc(*rows),
        "sensitivity": intervals.proportion(is_flagged[is_positive], weights[is_positive]),
        "specificity": intervals.proportion(~is_flagged[~is_positive], weights[~is_positive]),
        "precision": intervals.proportion(is_positive[is_flagged], weights[is_flagged]),
        "f1": Estimate(float(2 * hits / both) if both else math.nan),
        "calibration_slope": calibration.slope(*rows),
        "calibration_intercept": calibration.intercept(*rows),
    }


def values(found: Mapping[str, Estimate]) -> dict[str, float]:
    return {key: estimate.value for key, estimate in found.items()}


def by_class(predictions: Predictions, scores: Floats) -> dict[str, float]:
    return dict(zip(map(str, predictions.classes), scores.tolist(), strict=True))


def title(key: str) -> str:
    return _MEASURES[key][0]


def shown(key: str, value: float, sign: str = "") -> str:
    return "" if math.isnan(value) else format(value, f"{sign}z{_MEASURES[key][1]}")


def headline(
    scores: Mapping[str, Any], keys: Sequence[str], suffix: str = ""
) -> list[tuple[str, str]]:
    """The figures at the top of a page, without those that are undefined."""
    figures = []
    for key in keys:
        if not math.isnan(scores.get(key, math.nan)):
            interval = _interval(key, scores)
            name = title(key) + suffix + (f", 95% interval {interval}" if interval else "")
            figures.append((shown(key, scores[key]), name))
    return figures


def _interval(key: str, scores: Mapping[str, Any]) -> str:
    its = scores.get("intervals", {}).get(key)
    return f"{shown(key, its['low'])} to {shown(key, its['high'])}" if its else ""


def measures_grid(
    heading: str,
    predictions: Predictions,
    scores: Mapping[str, Any],
    notes: Sequence[str] = (),
) -> Grid:
    """The defined `scores`, and their `intervals` if they have any."""
    ranges, rows = scores.get("intervals", {}), []
    for key in _MEASURES:
        if not math.isnan(scores.get(key, math.nan)):
            name = title(key)
            if key == "sensitivity_at_specificity":
                name = name.format(100 * scores["at_specificity"]["chosen"])
            method = ranges[key]["method"] if key in ranges else ""
            row = [name, shown(key, scores[key]), _interval(key, scores), method]
            rows.append(row[: 4 if ranges else 2])
    if (code := predictions.positive) is None:
        about = ["The AUC is the mean of each class against the rest."]
    else:
        about = [
            f"The positive class is {predictions.classes[code]!r}.",
            "True risks have a calibration slope of 1 and an intercept of 0.",
        ]
        if math.isnan(scores["calibration_slope"]):
            about.append(
                "There is no slope, since that needs two classes with varied, overlapping risks."
            )
    header = ["measure", "score", "95% interval", "by"][: 4 if ranges else 2]
    return Grid(heading, header, rows, [*about, *notes])


def classes_grid(heading: str, predictions: Predictions) -> Grid:
    """Each class's rows, recall and precision, and how its rows were predicted."""
    confusion, known = (
        predictions.confusion,
        predictions.classes[: predictions.probabilities.shape[1]],
    )
    counts = np.bincount(predictions.actual, minlength=len(confusion))
    shares = np.column_stack([metrics.recalls(confusion), metrics.precisions(confusion)])
    rows = [
        [str(label), f"{count:,}", *(shown("precision", share) for share in its)]
        + [amount(cell) for cell in predicted[: len(known)]]
        for label, count, its, predicted in zip(
            predictions.classes, counts, shares, confusion.tolist(), strict=True
        )
    ]
    return Grid(
        heading, ["class", "rows", "recall", "precision", *(f"as {c}" for c in known)], rows
    )
