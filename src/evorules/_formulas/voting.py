"""How the paper's trees vote, and probabilities from their votes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats
from evorules._formulas.one_vs_rest import (
    balanced,
    build_model,
    short,
    shortest_near,
    term_for,
    user_weights,
)
from evorules._formulas.search import RunResult
from evorules._formulas.terminals import Terminals
from evorules._learning.batch import Training
from evorules._model.expressions import Arithmetic, Clip, Constant, Expression, IfNegative
from evorules._model.model import Model

# A cut keeps this share of the gap that it lies in between itself and the rows on each side.
_MARGIN = 0.04

_INVERSE_TEMPERATURES = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)
_ROWS_FOR_TEMPERATURE = 5000


class Evaluated(NamedTuple):
    """An expression, and its value on each training row."""

    expression: Expression
    outputs: Floats


class Voter(NamedTuple):
    """A vote for the class `code`, which is worth `points`."""

    vote: Evaluated
    code: int
    points: float = 1.0


def best_tree(result: RunResult, terminals: Terminals) -> Evaluated:
    best = result.best_roots(1)
    tree = result.expression(best[0], terminals.expression)
    return Evaluated(tree, terminals.evaluate(tree, result.terminals(best)))


def sign_vote(tree: Evaluated) -> Evaluated:
    """1 where the tree gives 0 or more, else −1."""
    vote = IfNegative(tree.expression, Constant(-1.0), Constant(1.0))
    return Evaluated(vote, np.where(tree.outputs < 0, -1.0, 1.0))


def soft_vote(tree: Evaluated, training: Training, code: int) -> Evaluated:
    """A vote from −1 to 1 for class `code`: twice the tree's probability for it, less 1.

    It is 0 at the cut with the best balanced accuracy on the training rows, and is full as far
    from the cut as the median row is.
    """
    outputs, is_minority = tree.outputs, training.labels.codes == code
    distinct, places = np.unique(outputs, return_inverse=True)
    if len(distinct) == 1:
        return Evaluated(Constant(0.0), np.zeros(len(outputs)))
    weights = balanced(user_weights(training), is_minority)
    # Youden's J, which is twice the balanced accuracy less 1, of a cut above each output.
    youden = np.bincount(places, np.where(is_minority, -weights, weights)).cumsum()[:-1]
    best = np.abs(youden).round(12).argmax()  # the first of equals, however sums round
    low, high = distinct[best : best + 2]
    margin = _MARGIN * (high - low)
    even = np.clip(_even_point(outputs, is_minority, weights), low + margin, high - margin)
    cut = Constant(shortest_near(even, margin / 2))
    distances = np.abs(outputs - cut.value)
    counts = user_weights(training)
    reach = [_median(distances[rows], counts[rows]) for rows in (is_minority, ~is_minority)]
    rises = youden[best] >= 0
    left, right = (tree.expression, cut) if rises else (cut, tree.expression)
    width = short(min(reach)) or 1.0
    vote = Clip(Arithmetic("/", Arithmetic("-", left, right), Constant(width)), 1.0)
    return Evaluated(vote, ((outputs - cut.value) / (width if rises else -width)).clip(-1, 1))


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


def vote_model(method: str, training: Training, voters: Sequence[Voter], weights: Floats) -> Model:
    """The model that adds up votes, with the temperature that suits the weighted training rows."""
    rows = slice(None, None, math.ceil(len(weights) / _ROWS_FOR_TEMPERATURE))
    labels, codes, weights = training.labels, training.labels.codes[rows], weights[rows]
    points = np.zeros((len(codes), len(labels.classes)))
    for vote, code, weight in voters:
        points[:, code] += weight * vote.outputs[rows]
    behind = points - points.max(axis=1, keepdims=True)
    # Platt's correction: one more row, of any class, keeps a perfect score short of certainty.
    smoothing = 1 / (max(len(codes), user_weights(training)[rows].sum()) + 1)
    expected = (1 - smoothing) * behind[np.arange(len(codes)), codes] + smoothing * behind.mean(
        axis=1
    )

    def log_loss(scale: float) -> float:
        return float(weights @ (np.log(np.exp(scale * behind).sum(1)) - scale * expected))

    terms = [term_for(code, vote.expression, weight, labels) for vote, code, weight in voters]
    return build_model(method, training, terms, None, min(_INVERSE_TEMPERATURES, key=log_loss))
