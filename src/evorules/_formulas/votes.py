"""From evolved trees to a model: each tree's vote, and probabilities from the votes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import Labels
from evorules._formulas.outcome import Outcome
from evorules._formulas.terminals import Terminals
from evorules._learning.batch import Training
from evorules._model.expressions import Arithmetic, Clip, Constant, Expression, IfNegative
from evorules._model.model import Model, simplified_model
from evorules._model.spec import Term

# The points of a class without rows: more than any votes can make up.
_NEVER = -1e6

# A cut keeps this share of the gap that it lies in between itself and the rows on each side.
_MARGIN = 0.04

_SHARPNESSES = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)
_ROWS_FOR_SHARPNESS = 5000


class Rated(NamedTuple):
    """An expression, and its value on each training row."""

    expression: Expression
    outputs: Floats


class Ballot(NamedTuple):
    """A vote for the class `code`, which is worth `points`."""

    vote: Rated
    code: int
    points: float = 1.0


def short(number: float, digits: int = 2) -> float:
    """The number with few enough digits to read."""
    return float(f"{number:.{digits}g}")


def shortest_near(number: float, tolerance: float) -> float:
    """The number with as few digits as keep it within `tolerance`."""
    candidates = (0.0, *(short(number, digits) for digits in range(1, 17)))
    return next((near for near in candidates if abs(near - number) <= tolerance), float(number))


def contests(labels: Labels) -> list[int]:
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


def term_for(code: int, vote: Expression, points: float, labels: Labels) -> Term:
    return Term(
        vote, tuple(points if other == code else 0.0 for other in range(len(labels.classes)))
    )


def best_tree(outcome: Outcome, terminals: Terminals) -> Rated:
    best = outcome.best_roots(1)
    tree = outcome.expression(best[0], terminals.expression)
    return Rated(tree, terminals.evaluate(tree, outcome.terminals(best)))


def sign_vote(tree: Rated) -> Rated:
    """1 where the tree gives 0 or more, else −1."""
    vote = IfNegative(tree.expression, Constant(-1.0), Constant(1.0))
    return Rated(vote, np.where(tree.outputs < 0, -1.0, 1.0))


def soft_vote(tree: Rated, training: Training, code: int) -> Rated:
    """A vote from −1 to 1 for class `code`: twice the tree's probability for it, less 1.

    It is 0 at the cut with the best balanced accuracy on the training rows, and is full as far
    from the cut as the median row is.
    """
    outputs, is_minority = tree.outputs, training.labels.codes == code
    distinct, places = np.unique(outputs, return_inverse=True)
    if len(distinct) == 1:
        return Rated(Constant(0.0), np.zeros(len(outputs)))
    weights = balanced(user_weights(training), is_minority)
    lead_below = np.bincount(places, np.where(is_minority, -weights, weights)).cumsum()[:-1]
    best = np.abs(lead_below).round(12).argmax()  # the first of equals, however sums round
    low, high = distinct[best : best + 2]
    margin = _MARGIN * (high - low)
    even = np.clip(_even_point(outputs, is_minority, weights), low + margin, high - margin)
    cut = Constant(shortest_near(even, margin / 2))
    distances = np.abs(outputs - cut.value)
    counts = user_weights(training)
    reach = [_median(distances[rows], counts[rows]) for rows in (is_minority, ~is_minority)]
    rises = lead_below[best] >= 0
    left, right = (tree.expression, cut) if rises else (cut, tree.expression)
    width = short(min(reach)) or 1.0
    vote = Clip(Arithmetic("/", Arithmetic("-", left, right), Constant(width)), 1.0)
    return Rated(vote, ((outputs - cut.value) / (width if rises else -width)).clip(-1, 1))


def _even_point(outputs: Floats, is_minority: Bools, weights: Floats) -> float:
    """The output that is equally many standard deviations from the two classes' means.

    Corr_Min often gives a tight majority and a scattered minority, whose new rows fall deep into
    the gap between the two. A cut in the middle of that gap would miss many of them.
    """
    means = np.bincount(is_minority, weights * outputs)
    squares = (outputs - means[is_minority.astype(np.int64)]) ** 2
    spreads = np.sqrt(np.bincount(is_minority, weights * squares))
    return float(np.average(means, weights=spreads[::-1]) if spreads.any() else means.mean())


def _median(values: Floats, weights: Floats) -> float:
    """The median of `values`, each taken as often as its weight says."""
    order = values.argsort()
    reached = weights[order].cumsum()
    low, high = (order[reached.searchsorted(reached[-1] / 2, side)] for side in ("left", "right"))
    return float(values[low] + values[high]) / 2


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


def vote_model(
    method: str, training: Training, ballots: Sequence[Ballot], weights: Floats
) -> Model:
    """The model that adds up votes, as sure of itself as the weighted training rows bear out."""
    rows = slice(None, None, math.ceil(len(weights) / _ROWS_FOR_SHARPNESS))
    labels, codes, weights = training.labels, training.labels.codes[rows], weights[rows]
    points = np.zeros((len(codes), len(labels.classes)))
    for vote, code, worth in ballots:
        points[:, code] += worth * vote.outputs[rows]
    behind = points - points.max(axis=1, keepdims=True)
    # Platt's correction: one more row, of any class, keeps a perfect score short of certainty.
    doubt = 1 / (max(len(codes), user_weights(training)[rows].sum()) + 1)
    expected = (1 - doubt) * behind[np.arange(len(codes)), codes] + doubt * behind.mean(axis=1)

    def log_loss(sharpness: float) -> float:
        return float(weights @ (np.log(np.exp(sharpness * behind).sum(1)) - sharpness * expected))

    terms = [term_for(code, vote.expression, worth, labels) for vote, code, worth in ballots]
    return build_model(method, training, terms, None, min(_SHARPNESSES, key=log_loss))
