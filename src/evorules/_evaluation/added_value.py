"""What the chosen features add to those that the user keeps, such as genes to clinical columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.phrases import listed
from evorules._evaluation.measures import shown, title
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import Measurement, column
from evorules._methods import Method
from evorules._report.grid import Grid, deviation, p_value

# Each measure goes from 0 up to this.
_MEASURES = {"auc": 1.0, "balanced_accuracy": 1.0, "log_loss": math.inf}


def kept_alone(method: Method) -> Method | None:
    """The same method on its kept features only, if it has any and may add others."""
    settings = method.settings
    if not (getattr(settings, "keep_features", None) and settings.max_features_used):
        return None
    return replace(method, settings=replace(settings, max_features_used=0))


def added_value(
    kept: Sequence[str], alone: Sequence[Measurement], both: Sequence[Measurement], scheme: Scheme
) -> dict[str, Any]:
    """`alone` and `both` are of the same splits."""
    share = 1 / scheme.folds if scheme.folds else scheme.test_share
    summary: dict[str, Any] = {"kept": list(kept)}
    for key, highest in _MEASURES.items():
        before, after = column(alone, key), column(both, key)
        means = {"alone": float(before.mean()), "with_others": float(after.mean())}
        test = corrected_t(after - before, share)
        possible = -means["alone"], highest - means["alone"]
        ends = {end: float(np.clip(test[end], *possible)) for end in ("low", "high")}
        summary[key] = means | test | ends
    return summary


def corrected_t(differences: Floats, test_share: float) -> dict[str, float]:
    """Nadeau and Bengio's t test, whose variance allows for the rows that splits share."""
    from scipy import stats

    n_splits, mean = len(differences), float(differences.mean())
    error = deviation(differences) * math.sqrt(1 / n_splits + test_share / (1 - test_share))
    if not error > 0:
        return {"change": mean, "low": math.nan, "high": math.nan, "p": math.nan}
    t = stats.t(n_splits - 1)
    reach, p = float(t.ppf(0.975)) * error, 2 * float(t.sf(abs(mean) / error))
    return {"change": mean, "low": mean - reach, "high": mean + reach, "p": p}


def added_value_grid(method: str, summary: dict[str, Any]) -> Grid:
    def row(key: str) -> list[str]:
        its = summary[key]
        change, low, high = (shown(key, its[end], sign="+") for end in ("change", "low", "high"))
        test = [f"{low} to {high}", p_value(its["p"])] if low else ["", ""]
        return [title(key), shown(key, its["alone"]), shown(key, its["with_others"]), change, *test]

    return Grid(
        f"What the features that {method} chose add to {listed(summary['kept'])}",
        ["measure", "kept alone", "with the others", "change", "95% interval", "p"],
        list(map(row, _MEASURES)),
        [
            "Both were fitted and scored on the same splits. A lower log loss is better.",
            "Intervals and p are by Nadeau and Bengio's t test, which allows for shared rows.",
        ],
    )
