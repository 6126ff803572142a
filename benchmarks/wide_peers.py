"""The usual models for gene expression, each with its own cut and with a cross-validated one."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_FOLDS = 5
_FILTERED_GENES = 100


class TopScoringPairs(ClassifierMixin, BaseEstimator):
    """k-TSP for two classes: a vote of the disjoint pairs whose order differs most between them.

    The pairs are among the genes with the most extreme rank sums. Mean ranks break ties.
    """

    def __init__(self, n_pairs: int = 10) -> None:
        self.n_pairs = n_pairs

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        contrast = np.where(codes, 1 / codes.sum(), -1 / (1 - codes).sum())
        ranks = rankdata(X, axis=1)
        order = np.argsort(contrast @ rankdata(ranks, axis=0))
        count = min(_FILTERED_GENES, len(order) // 2)
        high, low = np.repeat(order[-count:], count), np.tile(order[:count], count)
        scores = (contrast @ (X[:, high] > X[:, low])).round(9)
        margins = contrast @ (ranks[:, high] - ranks[:, low])
        self.genes_: list[int] = []
        for pair in np.lexsort((-margins, -scores)):
            if high[pair] not in self.genes_ and low[pair] not in self.genes_:
                self.genes_ += high[pair], low[pair]
            if len(self.genes_) == 2 * self.n_pairs:
                break
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return (X[:, self.genes_[::2]] > X[:, self.genes_[1::2]]).mean(axis=1) - 0.5

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def _ridge(_: int) -> Any:
    return make_pipeline(
        StandardScaler(), LogisticRegression(max_iter=1000, class_weight="balanced")
    )


def _lasso(seed: int) -> Any:
    lasso = LogisticRegression(
        l1_ratio=1, solver="liblinear", class_weight="balanced", random_state=seed
    )
    return make_pipeline(StandardScaler(), OneVsRestClassifier(lasso))


def _forest(seed: int) -> Any:
    return RandomForestClassifier(oob_score=True, class_weight="balanced", random_state=seed)


PEERS: dict[str, Callable[[int], Any]] = {
    "ridge": _ridge,
    "lasso": _lasso,
    "k-TSP": lambda _: OneVsRestClassifier(TopScoringPairs()),
    "forest": _forest,
}


def both_predictions(peer: Any, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> list[np.ndarray]:
    """At the peer's own cut, and at one halfway between the classes' mean held-out scores."""
    peer.fit(X, y)
    if isinstance(peer, RandomForestClassifier):
        held_out, scores = peer.oob_decision_function_, peer.predict_proba(new)
    else:
        folds = StratifiedKFold(min(_FOLDS, np.bincount(y).min()), shuffle=True, random_state=0)
        held_out = cross_val_predict(peer, X, y, cv=folds, method="decision_function")
        scores = peer.decision_function(new)
    if scores.ndim == 1:
        held_out, scores = (np.column_stack([-each, each]) for each in (held_out, scores))
    cuts = [(its[y == c].mean() + its[y != c].mean()) / 2 for c, its in enumerate(held_out.T)]
    return [peer.predict(new), (scores - cuts).argmax(axis=1)]
