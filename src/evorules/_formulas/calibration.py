"""The points that each formula gives its class: multinomial logistic regression."""

from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats, Ints

# In rows: how strongly points are drawn towards 0.
_RIDGE = 0.2
_LEAST_VARIANCE = 1e-6

_NEWTON_STEPS = 25
_HALVINGS = 20
_SETTLED = 1e-6


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rows with `codes` of classes and `weights` that add up to 1, which amount to `n_rows`."""

    codes: Ints
    weights: Floats
    n_rows: float

    def fit(self, outputs: Floats, owners: Ints, guess: Floats) -> tuple[Floats, float]:
        """The points per unit of each of `outputs` (terms, rows), for its class in `owners`.

        A slight ridge keeps them finite where the classes do not overlap. The second result is the
        mean log loss, with the ridge.
        """
        variances = (outputs - (outputs @ self.weights)[:, None]) ** 2 @ self.weights
        ridge = _RIDGE * (variances + _LEAST_VARIANCE) / self.n_rows
        same_class, is_own = owners[:, None] == owners, owners[:, None] == self.codes
        points, loss = guess, self._loss(outputs, owners, guess, ridge)
        for _ in range(_NEWTON_STEPS):
            chances = np.exp(self._log_chances(outputs, owners, points))[owners]
            gradient = (outputs * (chances - is_own)) @ self.weights + ridge * points
            expected = outputs * chances
            weighted = expected * self.weights
            curvature = same_class * (weighted @ outputs.T) - weighted @ expected.T
            change = np.linalg.solve(curvature + np.diag(ridge), gradient)
            for _ in range(_HALVINGS):
                if (new_loss := self._loss(outputs, owners, points - change, ridge)) <= loss:
                    break
                change /= 2
            points, gain, loss = points - change, loss - new_loss, new_loss
            if gain < _SETTLED:
                break
        return points, loss

    def scores(self, outputs: Floats, owners: Ints, points: Floats) -> Floats:
        """(classes, rows), and −∞ for a class without rows."""
        counts = np.bincount(self.codes)
        scores = ((np.arange(len(counts))[:, None] == owners) * points) @ outputs
        scores[counts == 0] = -np.inf
        return scores

    def _log_chances(self, outputs: Floats, owners: Ints, points: Floats) -> Floats:
        scores = self.scores(outputs, owners, points)
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def _loss(self, outputs: Floats, owners: Ints, points: Floats, ridge: Floats) -> float:
        right = self._log_chances(outputs, owners, points)[self.codes, np.arange(len(self.codes))]
        return float(ridge @ points**2 / 2 - right @ self.weights)
