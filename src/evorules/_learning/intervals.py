"""95% confidence intervals for scores on independent rows. An undefined end is NaN.

Weights say how much a row counts, and not how often it was seen: their scale changes nothing, and
the more they differ, the wider an interval is.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats
from evorules._learning import metrics
from evorules._learning.weights import effective_rows

Z = NormalDist().inv_cdf(0.975)

# DeLong's variance is too unsteady for 95% unless the smaller class has this many rows, and this
# many rows' worth of wrongly ranked pairs.
_FEWEST_ROWS, _FEWEST_MISRANKED = 30, 5
_ROUNDING = 1e-12


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    method: str = ""


UNDEFINED = Estimate(math.nan)


def proportion(is_hit: Bools, weights: Floats) -> Estimate:
    if not weights.any():
        return UNDEFINED
    return _wilson(float(np.average(is_hit, weights=weights)), effective_rows(weights))


def _wilson(share: float, n_rows: float) -> Estimate:
    pull = Z**2 / n_rows
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + step) / (1 + pull) for step in (-reach, reach))
    return Estimate(share, min(max(low, 0.0), share), max(min(high, 1.0), share), "Wilson")


def auc(is_positive: Bools, scores: Floats, weights: Floats) -> Estimate:
    """DeLong's interval, or Newcombe's where rows or errors are few, or all scores are equal."""
    sides = is_positive, ~is_positive
    if not all(weights[side].any() for side in sides):
        return UNDEFINED
    false_rates, true_rates = metrics.roc_curve(is_positive, scores, weights)
    area = min(float(np.trapezoid(true_rates, false_rates)), 1.0)
    sizes = [effective_rows(weights[side]) for side in sides]
    smaller = round(min(sizes))
    are_few = smaller < _FEWEST_ROWS or smaller * min(area, 1 - area) < _FEWEST_MISRANKED
    if are_few or not np.ptp(scores[weights > 0]):
        return _newcombe(area, *sizes)

    # A row's placement is the share of the other class that it is rightly ranked against.
    places = np.unique_inverse(-scores).inverse_indices
    placements = 1 - _midpoints(false_rates)[places], _midpoints(true_rates)[places]
    variance = 0.0
    for side, placement, size in zip(sides, placements, sizes, strict=True):
        influences = weights[side] * (placement[side] - area) / weights[side].sum()
        variance += influences @ influences * size / (size - 1)
    reach = Z * math.sqrt(variance) / (area * (1 - area))
    low, high = metrics.logistic(math.log(area / (1 - area)) + np.array([-reach, reach]))
    return Estimate(area, float(low), float(high), "DeLong, logit scale")


def _midpoints(rates: Floats) -> Floats:
    return (rates[:-1] + rates[1:]) / 2


def _newcombe(area: float, n_positive: float, n_negative: float) -> Estimate:
    """The true areas within `Z` standard errors of `area`, by Hanley and McNeil's variance."""

    def is_plausible(true: float) -> bool:
        shape = (1 - true) / (2 - true) + true / (1 + true)
        pairs = 1 + ((n_positive + n_negative) / 2 - 1) * shape
        return (area - true) ** 2 <= Z**2 * true * (1 - true) * pairs / (n_positive * n_negative)

    low, high = (_furthest(is_plausible, area, end) for end in (0.0, 1.0))
    return Estimate(area, low, high, "Newcombe's score")


def _furthest(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    while (middle := (inside + outside) / 2) not in (inside, outside):
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def sensitivity_at(
    specificity: float, is_positive: Bools, scores: Floats, weights: Floats
) -> tuple[Estimate, float, float]:
    """The best sensitivity with at least this specificity, the specificity reached, and the cut.

    `scores` are risks, and those above the cut are flagged; it is NaN if none may be. It is an
    estimate, so what its error does to the sensitivity is squared and added to Wilson's interval.
    If the true cut may well lie above every negative row, nothing bounds the sensitivity below.
    """
    if not (weights[is_positive].any() and weights[~is_positive].any()):
        return UNDEFINED, math.nan, math.nan
    false_rates, true_rates = metrics.roc_curve(is_positive, scores, weights)
    reach = Z * math.sqrt(specificity * (1 - specificity) / effective_rows(weights[~is_positive]))
    allowed = 1 - specificity + np.array([-reach, 0, reach]) + _ROUNDING
    stricter, found, laxer = np.append(0, true_rates)[
        np.searchsorted(false_rates, allowed)
    ].tolist()
    wilson = _wilson(found, effective_rows(weights[is_positive]))
    low = max(found - math.hypot(found - wilson.low, found - stricter), 0.0)
    high = min(found + math.hypot(wilson.high - found, laxer - found), 1.0)
    place = np.searchsorted(true_rates, found)
    falling = np.append(np.unique(scores)[::-1], 0.0).tolist()
    cut = _shortest_between(falling[place], falling[place - 1]) if place else math.nan
    estimate = Estimate(found, low, high, "Wilson, plus the cut's error")
    return estimate, float(1 - false_rates[place]), cut


def _shortest_between(low: float, high: float) -> float:
    """A cut that can be copied from the page without changing a row's side."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in rounded if low < cut < high), low)
