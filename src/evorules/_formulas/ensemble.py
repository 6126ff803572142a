"""The formulas found so far, tidied, and the points that logistic regression gives each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Labels
from evorules._formulas.augmentation import AugmentedData
from evorules._formulas.one_vs_rest import short, term_for
from evorules._formulas.search import RunResult
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import Arithmetic, Constant, Expression, Feature, IfNegative
from evorules._model.spec import Term

# In rows: how strongly points are drawn towards 0.
_RIDGE = 0.2
_LEAST_VARIANCE = 1e-6

_NEWTON_STEPS = 25
_HALVINGS = 20
_TOLERANCE = 1e-6

_ONE = Constant(1.0)

Sum = dict[Expression, float]


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """Multinomial regression on rows of classes `codes`, whose `weights` add up to 1.

    The rows amount to `n_rows` independent ones.
    """

    codes: Ints
    weights: Floats
    n_rows: float

    def fit(self, outputs: Floats, class_of: Ints, guess: Floats) -> tuple[Floats, float]:
        """The points per unit of each of `outputs` (terms, rows), for its class in `class_of`.

        A slight ridge keeps them finite where the classes do not overlap. The second result is the
        mean log loss, with the ridge.
        """
        variances = (outputs - (outputs @ self.weights)[:, None]) ** 2 @ self.weights
        ridge = _RIDGE * (variances + _LEAST_VARIANCE) / self.n_rows
        same_class, is_own = class_of[:, None] == class_of, class_of[:, None] == self.codes
        points, loss = guess, self._loss(outputs, class_of, guess, ridge)
        for _ in range(_NEWTON_STEPS):
            probabilities = np.exp(self._log_probabilities(outputs, class_of, points))[class_of]
            gradient = (outputs * (probabilities - is_own)) @ self.weights + ridge * points
            expected = outputs * probabilities
            weighted = expected * self.weights
            hessian = same_class * (weighted @ outputs.T) - weighted @ expected.T
            step = np.linalg.solve(hessian + np.diag(ridge), gradient)
            for _ in range(_HALVINGS):
                if (new_loss := self._loss(outputs, class_of, points - step, ridge)) <= loss:
                    break
                step /= 2
            points, gain, loss = points - step, loss - new_loss, new_loss
            if gain < _TOLERANCE:
                break
        return points, loss

    def scores(self, outputs: Floats, class_of: Ints, points: Floats) -> Floats:
        """(classes, rows), and −∞ for a class without rows."""
        counts = np.bincount(self.codes)
        scores = ((np.arange(len(counts))[:, None] == class_of) * points) @ outputs
        scores[counts == 0] = -np.inf
        return scores

    def _log_probabilities(self, outputs: Floats, class_of: Ints, points: Floats) -> Floats:
        scores = self.scores(outputs, class_of, points)
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def _loss(self, outputs: Floats, class_of: Ints, points: Floats, ridge: Floats) -> float:
        logs = self._log_probabilities(outputs, class_of, points)
        right = logs[self.codes, np.arange(len(self.codes))]
        return float(ridge @ points**2 / 2 - right @ self.weights)


class Ensemble:
    """Its first members are the constant 1 for each class, whose points are the intercepts."""

    def __init__(self, data: AugmentedData) -> None:
        self.data = data
        self.columns = np.empty(0, np.int64)
        self._logistic = LogisticFit(data.codes, data.weights, data.n_rows)
        self._formulas: list[Expression] = [Constant(1.0)] * len(data.shortlists)
        self._class_of = np.array(list(data.shortlists))
        self._outputs = np.ones((len(self._class_of), len(data.codes)))
        guess = np.zeros(len(self._class_of))
        self._points, self._loss = self._logistic.fit(self._outputs, self._class_of, guess)

    def add(self, result: RunResult, code: int, penalty: float) -> bool:
        """Take in a run's best tree for a class, and set all points afresh.

        False if the tree saves less than `penalty` rows' worth of log loss for each new column, and
        is left out. A constant tree is left out too, but says nothing of the next one's chances.
        """
        best, data = result.best_roots(1), self.data
        terminals = result.terminals(best)
        # The augmented values are already scaled, so there each terminal is a plain column.
        leaves = {str(leaf): data.values[leaf].astype(np.float64) for leaf in terminals}
        formula = tidy(result.expression(best[0], lambda leaf: Feature(str(leaf))))
        output = Evaluator(leaves, len(data.codes)).value(formula)
        if output.min() == output.max():
            return True
        columns = np.union1d(self.columns, data.terminals.columns[terminals])
        outputs, class_of = np.vstack([self._outputs, output]), np.append(self._class_of, code)
        points, loss = self._logistic.fit(outputs, class_of, np.append(self._points, 0.0))
        if (self._loss - loss) * data.n_rows < penalty * (len(columns) - len(self.columns)):
            return False
        self.columns, self._outputs, self._class_of = columns, outputs, class_of
        self._points, self._loss = points, loss
        self._formulas.append(tidy(result.expression(best[0], data.terminals.expression)))
        return True

    def log_odds(self, code: int) -> Floats:
        """Of a class against the rest, on each row of the data."""
        scores = self._logistic.scores(self._outputs, self._class_of, self._points)
        return scores[code] - np.logaddexp.reduce(np.delete(scores, code, axis=0), axis=0)

    def terms(self, labels: Labels) -> tuple[list[Term], Floats]:
        """A model's terms, class by class, and its start, in short numbers."""
        n_intercepts = len(self.data.shortlists)
        start = np.zeros(len(labels.classes))
        start[self._class_of[:n_intercepts]] = self._points[:n_intercepts].round(2)
        members = n_intercepts + np.argsort(self._class_of[n_intercepts:], kind="stable")
        return [
            term_for(self._class_of[i], self._formulas[i], short(self._points[i]), labels)
            for i in members
        ], start


def tidy(formula: Expression) -> Expression:
    """The formula as a flat sum, less its constant and its scale, which the regression sets."""
    parts = _collect(formula)
    parts.pop(_ONE, None)
    weights = list(parts.values())
    unit = max(weights, key=weights.count, default=1.0)
    return _write({part: short(weight / unit) for part, weight in parts.items()})


def _collect(formula: Expression) -> Sum:
    parts: Sum = defaultdict(float)
    for part, weight in _addends(formula, 1.0):
        parts[part] += weight
    return {part: short(weight) for part, weight in parts.items() if abs(weight) > 1e-9}


def _addends(node: Expression, factor: float) -> Iterator[tuple[Expression, float]]:
    match node:
        case Constant(value):
            yield _ONE, factor * value
        case Arithmetic("+" | "-" as operator, left, right):
            yield from _addends(left, factor)
            yield from _addends(right, factor if operator == "+" else -factor)
        case Arithmetic("*", Constant(value), other) | Arithmetic("*", other, Constant(value)):
            yield from _addends(other, factor * value)
        case Arithmetic(operator, left, right):
            yield Arithmetic(operator, _write(_collect(left)), _write(_collect(right))), factor
        case IfNegative(test, then, otherwise):
            yield IfNegative(*(_write(_collect(part)) for part in (test, then, otherwise))), factor
        case _:
            yield node, factor


def _write(parts: Sum) -> Expression:
    """What is added comes before what is subtracted."""
    if not parts:
        return Constant(0.0)
    first, *others = sorted(parts.items(), key=lambda item: (item[1] < 0, item[0] == _ONE))
    total = _times(*first)
    for part, weight in others:
        total = Arithmetic("+" if weight > 0 else "-", total, _times(part, abs(weight)))
    return total


def _times(part: Expression, weight: float) -> Expression:
    if part == _ONE:
        return Constant(weight)
    return part if weight == 1 else Arithmetic("*", Constant(weight), part)
