"""The logistic loss of a scorecard on a window of rows, and Newton steps on its weights.

Arrays of scores are (classes, rows) in float32. With two classes only the second has a score.
Gradients are of the log-likelihood, so a step goes along them; hessians are of the loss.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats32, aligned_full
from evorules._learning.jit import inlined, step, summing

ZERO, HALF, ONE = np.float32(0.0), np.float32(0.5), np.float32(1.0)
LEAST_EXPONENT = np.float32(-30.0)

# A weak prior keeps the intercept finite in a window that holds one class.
INTERCEPT_RIDGE = 0.1
LONGEST_STEP = 2.0
_LARGE_WEIGHT = 2.0

# Each class steps as if the others stood still, which would overshoot between two rival classes.
_SEVERAL_CLASS_CAUTION = np.float32(1.5)


class Targets(NamedTuple):
    """The labels and weights of a window's rows. Rows that only pad a word have no weight."""

    labels: NDArray[np.int32]
    weights: Floats32
    n_classes: int


class Fit(NamedTuple):
    """Each row's scores and the loss's derivatives there. All may be longer than the window."""

    scores: Floats32
    gradients: Floats32
    hessians: Floats32
    spare: Floats32

    @classmethod
    def allocate(cls, n_classes: int, n_rows: int) -> Self:
        return cls(*(aligned_full((n, n_rows), np.float32) for n in (n_classes,) * 3 + (2,)))


@inlined
def scored_classes(n_classes: int) -> range:
    return range(1 if n_classes <= 2 else 0, n_classes)


@inlined
def quick_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to 1e-4. Unlike the library's, it vectorises."""
    return exp_by_squaring(max(x, LEAST_EXPONENT))


@inlined
def exp_by_squaring(x: Any) -> Any:
    """exp(x) for a float or a vector from `LEAST_EXPONENT` to 0."""
    small = x * np.float32(1 / 64)
    power = ONE + small * (ONE + small * HALF)
    for _ in range(6):
        power = power * power
    return power


@inlined
def quick_log(x: np.float32) -> np.float32:
    """log(x) for x >= 1, to 2e-4, from the float's exponent and a series for its mantissa."""
    pattern = np.float32(x).view(np.int32)
    exponent = np.float32(np.int32(pattern >> 23) - np.int32(127))
    mantissa = np.int32(pattern & 0x007FFFFF | 0x3F800000).view(np.float32)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    square = ratio * ratio
    series = np.float32(2.0) + square * (np.float32(2 / 3) + square * np.float32(2 / 5))
    return exponent * np.float32(0.6931472) + ratio * series


@summing
def _binomial_loss(targets: Targets, fit: Fit) -> float:
    labels, weights = targets.labels, targets.weights
    scores, gradients, hessians = fit.scores[1], fit.gradients[1], fit.hessians[1]
    loss = ZERO
    for row in range(len(labels)):
        sign = ONE if labels[row] == 1 else -ONE
        margin = sign * scores[row]
        odds = quick_exp(-abs(margin))
        likelier = ONE / (ONE + odds)
        gradients[row] = weights[row] * sign * (odds * likelier if margin > 0 else likelier)
        hessians[row] = weights[row] * odds * likelier * likelier
        loss += weights[row] * (max(-margin, ZERO) + quick_log(ONE + odds))
    return float(loss)


@summing
def _multinomial_loss(targets: Targets, fit: Fit) -> float:
    labels, weights, n_classes = targets
    highest, total = fit.spare[0], fit.spare[1]
    for row in range(len(labels)):
        highest[row], total[row] = fit.scores[0, row], ZERO
    for label in range(1, n_classes):
        scores = fit.scores[label]
        for row in range(len(labels)):
            highest[row] = max(highest[row], scores[row])
    loss = ZERO
    for label in range(n_classes):
        scores, odds = fit.scores[label], fit.gradients[label]
        for row in range(len(labels)):
            shortfall = highest[row] - scores[row]
            odds[row] = quick_exp(-shortfall)
            total[row] += odds[row]
            loss += weights[row] * (shortfall if labels[row] == np.int32(label) else ZERO)
    for row in range(len(labels)):
        loss += weights[row] * quick_log(total[row])
    for label in range(n_classes):
        gradients, hessians = fit.gradients[label], fit.hessians[label]
        for row in range(len(labels)):
            probability = gradients[row] / total[row]
            truth = ONE if labels[row] == np.int32(label) else ZERO
            gradients[row] = weights[row] * (truth - probability)
            hessians[row] = (
                weights[row] * probability * (ONE - probability) * _SEVERAL_CLASS_CAUTION
            )
    return float(loss)


@step
def compute_loss(targets: Targets, fit: Fit) -> float:
    """The loss at `fit.scores`. Brings the gradients and hessians up to date."""
    return (
        _binomial_loss(targets, fit) if targets.n_classes <= 2 else _multinomial_loss(targets, fit)
    )


@inlined
def fill(values: Floats32, value: float) -> None:
    for index in range(len(values)):
        values[index] = value


@step
def add_rule(scores: Floats32, covered: Floats32, weight: float, shift: float) -> None:
    """Add `weight` to the covered rows and `shift` to all."""
    for row in range(len(covered)):
        scores[row] += covered[row] * np.float32(weight) + np.float32(shift)


@summing
def sum_derivatives(
    covered: Floats32, gradients: Floats32, hessians: Floats32
) -> tuple[float, float, float, float]:
    """The gradient and hessian of the covered rows, then of all."""
    gradient = hessian = total_gradient = total_hessian = ZERO
    for row in range(len(covered)):
        gradient += covered[row] * gradients[row]
        hessian += covered[row] * hessians[row]
        total_gradient += gradients[row]
        total_hessian += hessians[row]
    return float(gradient), float(hessian), float(total_gradient), float(total_hessian)


@inlined
def prior(weight: float, ridge: float) -> float:
    """A ridge penalty that flattens for large weights.

    Under a plain ridge, a strong rule would gain by sharing its weight with a near copy.
    """
    return 0.5 * ridge * _LARGE_WEIGHT**2 * math.log1p((weight / _LARGE_WEIGHT) ** 2)


@inlined
def _limit(change: float) -> float:
    return min(max(change, -LONGEST_STEP), LONGEST_STEP)


@step
def newton_step(
    covered: Floats32,
    fit: Fit,
    n_classes: int,
    ridge: float,
    weights: Floats32,
    intercept: Floats32,
) -> None:
    """Improve one rule's `weights` together with the scorecard's `intercept`, class by class.

    The gradients follow to first order, so that other rules can step without a new `compute_loss`.
    """
    for label in scored_classes(n_classes):
        scores, gradients = fit.scores[label], fit.gradients[label]
        hessians = fit.hessians[label]
        gradient, hessian, total_gradient, total_hessian = sum_derivatives(
            covered, gradients, hessians
        )
        total_gradient -= INTERCEPT_RIDGE * intercept[label]
        total_hessian += INTERCEPT_RIDGE
        share = hessian / total_hessian
        shrinkage = ridge / (1.0 + (weights[label] / _LARGE_WEIGHT) ** 2)
        centred = gradient - share * total_gradient - shrinkage * weights[label]
        change = _limit(centred / (hessian * (1.0 - share) + shrinkage))
        shift = _limit(total_gradient / total_hessian) - share * change
        weights[label] += change
        intercept[label] += shift
        for row in range(len(covered)):
            moved = covered[row] * np.float32(change) + np.float32(shift)
            scores[row] += moved
            gradients[row] -= moved * hessians[row]
