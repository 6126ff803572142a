"""Logistic regression on the values of a model's terms, by Newton's method.

`values` is (1 + terms, rows), with ones first for the intercept. Weights are (scored classes,
1 + terms), in log odds. With two classes only the second is scored, so `targets`, gradients and
hessians are (scored classes, rows).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Ints

# A search works on its rows in float32, and a refit in float64.
Reals = NDArray[Any]

# The precision of the prior on a weight. It does little more than keep a perfect rule finite.
RIDGE = 0.25
_INTERCEPT_RIDGE = 0.01

_NEWTON_STEPS, _CONJUGATE_STEPS, _HALVINGS = 40, 8, 12
_LONGEST_ODDS, _TOLERANCE = 30.0, 1e-3

# The curvature only steers a step, so a sample of the rows will do: so many in all, or to a class.
_CURVATURE_ROWS, _CURVATURE_ROWS_PER_CLASS = 12_000, 500


class Outcomes(NamedTuple):
    """Each row's probabilities of the scored classes, which a label makes 0 or 1, and weight."""

    targets: Reals
    row_weights: Reals

    @classmethod
    def of(cls, codes: Ints, n_classes: int, row_weights: Reals) -> "Outcomes":
        scored = np.arange(n_classes) if n_classes > 2 else np.array([1])
        return cls((codes == scored[:, None]).astype(row_weights.dtype), row_weights)

    def take(self, rows: Ints | Bools) -> "Outcomes":
        return Outcomes(np.ascontiguousarray(self.targets[:, rows]), self.row_weights[rows])

    def gradients(self, risks: Reals) -> Reals:
        """Of the log-likelihood, by each score."""
        return (self.targets - risks) * self.row_weights

    def hessians(self, risks: Reals) -> Reals:
        return risks * (1 - risks) * self.row_weights


class Regression(NamedTuple):
    """Weights, the probabilities that they give, and their loss with that of the prior."""

    weights: Reals
    risks: Reals
    loss: float


def risks_and_loss(scores: Reals, outcomes: Outcomes) -> tuple[Reals, float]:
    if len(scores) == 1:
        odds = np.exp(scores.clip(-_LONGEST_ODDS, _LONGEST_ODDS))
        total = 1 + odds
        losses = np.maximum(np.log(total), scores) - outcomes.targets * scores
    else:
        highest = scores.max(axis=0)
        odds = np.exp(np.maximum(scores - highest, -_LONGEST_ODDS))
        total = odds.sum(axis=0)
        losses = np.log(total) + highest - np.einsum("ij,ij->j", outcomes.targets, scores)
    return odds / total, float((losses * outcomes.row_weights).sum(dtype=np.float64))


def precisions(n_weights: int, ridge: float) -> Reals:
    return np.array([_INTERCEPT_RIDGE] + [ridge] * (n_weights - 1))


def curvatures(values: Reals, hessians: Reals) -> Reals:
    """Each scored class's own block of the Hessian, as (classes, values, values).

    Rows are sampled in proportion to their hessians, and those above the mean are all taken.
    """
    n_wanted = max(_CURVATURE_ROWS // len(hessians), _CURVATURE_ROWS_PER_CLASS)
    blocks = np.empty((len(hessians), len(values), len(values)))
    for block, weights in zip(blocks, hessians, strict=True):
        if len(weights) <= n_wanted:
            scaled = values * np.sqrt(weights)
        else:
            least = max(float(weights.sum()) / n_wanted, 1e-30)
            passed = np.cumsum(np.minimum(weights, least), dtype=np.float64) / least
            rows = np.flatnonzero(np.diff(passed.astype(np.int64), prepend=0))
            scaled = values.take(rows, axis=1)
            scaled *= np.sqrt(np.maximum(weights[rows], least))
        block[:] = scaled @ scaled.T
    return blocks


def regress(
    values: Reals,
    outcomes: Outcomes,
    start: Reals | None = None,
    *,
    ridge: float = RIDGE,
    tolerance: float = 0.0,
) -> Regression:
    """Step from `start` until a step lowers the loss by less than `tolerance`.

    Many classes converge slowly and share what is left among many weights, so they stop sooner.
    """
    tolerance = max(tolerance, _TOLERANCE * len(outcomes.targets) ** 2)
    prior = precisions(len(values), ridge)

    def at(weights: Reals) -> Regression:
        risks, loss = risks_and_loss(weights.astype(values.dtype) @ values, outcomes)
        return Regression(weights, risks, loss + 0.5 * float((prior * weights**2).sum()))

    best = at(np.zeros((len(outcomes.targets), len(values))) if start is None else start)
    for _ in range(_NEWTON_STEPS):
        step, promise = _newton_step(values, outcomes, best, prior)
        for halvings in range(_HALVINGS):
            if (trial := at(best.weights + step / 2**halvings)).loss < best.loss:
                best = trial
                break
            if promise < tolerance:
                break
        if promise < tolerance or best is not trial:
            break
    return best


def regress_with_signs(
    values: Reals,
    outcomes: Outcomes,
    signs: Ints,
    start: Reals | None = None,
    *,
    ridge: float = RIDGE,
    tolerance: float = 0.0,
) -> Regression:
    """Weights that would go against their entry of `signs` are held at zero, the worst first."""
    weights = np.zeros((len(outcomes.targets), len(values))) if start is None else start.copy()
    is_free = np.ones(len(values), bool)
    while True:
        free = values if is_free.all() else values[is_free]
        fitted = regress(free, outcomes, weights[:, is_free], ridge=ridge, tolerance=tolerance)
        weights[:, is_free] = fitted.weights
        agreement = weights[0] * signs
        if agreement.min() >= 0:
            return fitted._replace(weights=weights)
        is_free[agreement.argmin()], weights[:, agreement.argmin()] = False, 0


def _newton_step(
    values: Reals, outcomes: Outcomes, now: Regression, prior: Reals
) -> tuple[Reals, float]:
    """The step, and how far it should lower the loss.

    Unless one block of curvatures is the whole Hessian, it is found by conjugate gradients, with
    each class's own block as the preconditioner.
    """
    risks = now.risks
    gradient = outcomes.gradients(risks) @ values.T - prior * now.weights
    blocks = curvatures(values, outcomes.hessians(risks)) + np.diag(prior)
    if len(blocks) == 1 and values.shape[1] <= _CURVATURE_ROWS:
        step = np.linalg.solve(blocks[0], gradient[0])[None]
        return step, 0.5 * float(np.vdot(step, gradient))
    inverses = np.linalg.inv(blocks)

    def times_hessian(direction: Reals) -> Reals:
        moves = (direction.astype(values.dtype) @ values) * risks
        moves -= risks * moves.sum(axis=0)
        return (moves * outcomes.row_weights) @ values.T + prior * direction

    residual, step, direction = gradient, np.zeros_like(gradient), np.zeros_like(gradient)
    first = last = 0.0
    for _ in range(_CONJUGATE_STEPS):
        preconditioned = np.einsum("cij,cj->ci", inverses, residual)
        size = float(np.vdot(residual, preconditioned))
        if size <= max(0.02 * first, 1e-12):
            break
        direction = preconditioned + (size / last if last else 0.0) * direction
        first, last, product = first or size, size, times_hessian(direction)
        length = size / float(np.vdot(direction, product))
        step, residual = step + length * direction, residual - length * product
    return step, 0.5 * float(np.vdot(step, gradient))


def rounded(values: Reals, outcomes: Outcomes, fitted: Regression, unit: float) -> Reals:
    """The weights as whole numbers of `unit`. The intercept makes up for the others' rounding."""
    weights, hessians = fitted.weights / unit, outcomes.hessians(fitted.risks)
    totals = (hessians @ values.T).astype(np.float64)
    lost = (weights - np.rint(weights))[:, 1:] * totals[:, 1:]
    weights[:, 0] += lost.sum(axis=1) / np.maximum(totals[:, 0], 1e-30)
    return np.rint(weights) + 0.0


def for_each_class(weights: Reals) -> Reals:
    """Weights as (1 + terms, classes), where the first of two classes has none."""
    return np.vstack([np.zeros_like(weights), weights]).T if len(weights) == 1 else weights.T
