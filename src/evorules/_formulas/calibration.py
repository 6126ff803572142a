"""From scores to log odds: held-out scores, their slope, and logistic regression."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evorules._common.arrays import Floats
from evorules._formulas.teacher import Classes

_FOLDS = 5

# In log odds for a standard deviation of the scores. The least keeps their order where held-out
# rows show no signal.
_SLOPES = np.geomspace(0.2, 12, 50)

_MOST_STEPS = 200


def held_out_scores(
    score: Callable[[Classes], Floats], classes: Classes, random: np.random.Generator
) -> Floats:
    """(positives, rows): each row's scores from a fit without its fold.

    `score` learns from the rows that have weight, and scores all. A class's only row stays in.
    """
    order = np.lexsort((random.random(len(classes.codes)), classes.codes))
    folds = np.argsort(order) % _FOLDS
    is_alone = np.bincount(classes.codes)[classes.codes] == 1
    scores = np.empty(classes.members.shape)
    for fold in np.unique(folds):
        inside = folds == fold
        others = replace(classes, weights=classes.weights * (~inside | is_alone))
        scores[:, inside] = score(others)[:, inside]
    return scores


def best_slope(scores: Floats, classes: Classes) -> float:
    """The log odds for a unit of `scores` (positives, rows)."""
    # Platt's correction: one more row of each side keeps a perfect score short of certainty.
    smoothing = 2 / (classes.n_rows + 2)

    def log_loss(slope: float) -> float:
        logs = log_probabilities(slope * scores, classes)
        right = logs[classes.codes, np.arange(len(classes.codes))]
        return -float(((1 - smoothing) * right + smoothing * logs.mean(axis=0)) @ classes.shares)

    return float(min(_SLOPES, key=log_loss))


def log_probabilities(points: Floats, classes: Classes) -> Floats:
    """(classes, rows), from `points` (positives, rows). The other of two classes has none."""
    logs = np.zeros((max(len(points), 2), points.shape[1]))
    logs[classes.positives] = points
    logs -= logs.max(axis=0)
    return logs - np.log(np.exp(logs).sum(axis=0))


def fit_logistic(
    values: Floats, classes: Classes, prior: Floats, precision: float
) -> tuple[Floats, float]:
    """The points (terms, positives) for `values` (terms, rows), with classes equally common.

    A ridge of `precision` draws them towards `prior`. The second result is the mean log loss, with
    the ridge.
    """
    from scipy.optimize import minimize  # slow to import

    rows = np.arange(len(classes.codes))

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(prior.shape)
        logs = log_probabilities((prior + change).T @ values, classes)
        errors = (np.exp(logs[classes.positives]) - classes.members) * classes.shares
        loss = precision * (flat @ flat) / 2 - logs[classes.codes, rows] @ classes.shares
        return float(loss), (values @ errors.T + precision * change).ravel()

    options = {"maxiter": _MOST_STEPS}
    found = minimize(
        loss_and_gradient, np.zeros(prior.size), jac=True, method="L-BFGS-B", options=options
    )
    return prior + found.x.reshape(prior.shape), float(found.fun)
