"""What the three learners share: each class against the rest, and a model in short numbers."""

from collections.abc import Sequence

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import Labels
from evorules._learning.batch import Training
from evorules._model.expressions import Expression
from evorules._model.model import Model, simplified_model
from evorules._model.spec import Term

# The points of a class without rows: more than any votes can make up.
_NEVER = -1e6


def short(number: float, digits: int = 2) -> float:
    """The number with few enough digits to read."""
    return float(f"{number:.{digits}g}")


def shortest_near(number: float, tolerance: float) -> float:
    """The number with as few digits as keep it within `tolerance`."""
    candidates = (0.0, *(short(number, digits) for digits in range(1, 17)))
    return next((near for near in candidates if abs(near - number) <= tolerance), float(number))


def positive_classes(labels: Labels) -> list[int]:
    """The classes that each need trees against the rest: of two, only the rarer."""
    counts = labels.counts()
    present = np.flatnonzero(counts).tolist()
    if len(present) > 2:
        return present
    return sorted(present, key=lambda code: (counts[code], -code))[: len(present) - 1]


def user_weights(training: Training) -> Floats:
    return np.ones(len(training.labels)) if training.weights is None else training.weights


def balanced(weights: Floats, codes: Ints | Bools) -> Floats:
    """`weights` scaled so that each class's add up to 1."""
    return weights / np.bincount(codes, weights)[codes.astype(np.int64)]


def term_for(code: int, expression: Expression, points: float, labels: Labels) -> Term:
    return Term(
        expression, tuple(points if other == code else 0.0 for other in range(len(labels.classes)))
    )


def build_model(
    method: str,
    training: Training,
    terms: Sequence[Term],
    start: Floats | None = None,
    log_odds_per_point: float = 1.0,
) -> Model:
    """The model of `terms`, in which a class without rows cannot win."""
    counts = training.labels.counts()
    return simplified_model(
        method=method,
        names=training.table.names,
        is_categorical=training.table.is_categorical,
        classes=training.labels.classes,
        start=np.where(counts > 0, 0.0 if start is None else start, _NEVER).tolist(),
        terms=terms,
        log_odds_per_point=log_odds_per_point,
    )
