"""Whether the risks that a model gives are the rates at which the class occurs."""

import math

import numpy as np

from evorules._common.arrays import Bools, Floats
from evorules._learning.intervals import UNDEFINED, Estimate, Z, proportion
from evorules._learning.metrics import logistic
from evorules._learning.weights import effective_rows

_MOST_BINS, _FEWEST_BINS, _ROWS_A_BIN = 10, 3, 15
_MOST_STEPS, _CONVERGED, _ROUNDING = 200, 1e-7, 1e-12
_NEAREST_TO_CERTAIN = 1e-15


def intercept(is_positive: Bools, risks: Floats, weights: Floats) -> Estimate:
    """The log odds to add for the mean risk to be right. Below 0, the risks are too high."""
    if not (weights[is_positive].any() and weights[~is_positive].any()):
        return UNDEFINED
    return _last_coefficient(np.ones((len(risks), 1)), _log_odds(risks), is_positive, weights)


def slope(is_positive: Bools, risks: Floats, weights: Floats) -> Estimate:
    """Of the outcome on the log odds. Below 1, the risks are too extreme.

    It has no finite value unless the risks of the two sides overlap.
    """
    log_odds = _log_odds(risks)
    own, others = (log_odds[side & (weights > 0)] for side in (is_positive, ~is_positive))
    if not (len(own) and len(others) and own.min() < others.max() and others.min() < own.max()):
        return UNDEFINED
    design = np.column_stack([np.ones(len(risks)), log_odds - log_odds.mean()])
    return _last_coefficient(design, np.zeros(len(risks)), is_positive, weights)


def curve(
    is_positive: Bools, risks: Floats, weights: Floats, n_rows: int
) -> list[tuple[float, Estimate]]:
    """The mean risk and the class's rate in each bin. Equal risks share a bin.

    Bins are about equal in rows and expected positives together, so that a rare class's high risks
    are not lost in one. There are fewer for a small `n_rows`, which counts a repeated row once.
    """
    n_bins = min(max(n_rows // _ROWS_A_BIN, _FEWEST_BINS), _MOST_BINS)
    places = np.unique_inverse(risks).inverse_indices
    masses = weights * (1 + risks / np.average(risks, weights=weights))
    shares = np.bincount(places, masses) / masses.sum()
    bins = (n_bins * (shares.cumsum() - shares / 2)).astype(int)[places]
    return [
        (float(np.average(risks[rows], weights=its)), proportion(is_positive[rows], its))
        for rows in (bins == each for each in np.unique(bins))
        if (its := weights[rows]).any()
    ]


def _log_odds(risks: Floats) -> Floats:
    held = risks.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    return np.log(held) - np.log1p(-held)


def _last_coefficient(
    design: Floats, offset: Floats, is_positive: Bools, weights: Floats
) -> Estimate:
    """Logistic regression by Newton's method, halving a step that would raise the loss."""
    weights = weights * (effective_rows(weights) / weights.sum())
    signs = np.where(is_positive, 1.0, -1.0)

    def loss(coefficients: Floats) -> float:
        return float(weights @ np.logaddexp(0, -signs * (offset + design @ coefficients)))

    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        margins = signs * (offset + design @ coefficients)
        missed = logistic(-margins)
        covariance = np.linalg.pinv((design.T * (weights * missed * logistic(margins))) @ design)
        step, before = covariance @ (design.T @ (weights * signs * missed)), loss(coefficients)
        while loss(coefficients + step) > before * (1 + _ROUNDING):
            step /= 2
        coefficients += step
        if np.abs(step).max() < _CONVERGED:
            value, reach = float(coefficients[-1]), Z * math.sqrt(covariance[-1, -1])
            return Estimate(value, value - reach, value + reach, "Wald")
    return UNDEFINED
