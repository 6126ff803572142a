"""The formulas found so far, and the points that each gives its class."""

import numpy as np

from evorules._common.arrays import Floats
from evorules._data.table import Labels
from evorules._formulas import votes
from evorules._formulas.calibration import Calibration
from evorules._formulas.outcome import Outcome
from evorules._formulas.rehearsal import Rehearsal
from evorules._formulas.tidying import tidy
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import Constant, Expression, Feature
from evorules._model.spec import Term


class Committee:
    """Its first members are the constant 1 for each class, whose points are the class's start."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self.rehearsal = rehearsal
        self.columns = np.empty(0, np.int64)
        self._calibration = Calibration(rehearsal.codes, rehearsal.weights, rehearsal.n_rows)
        self._formulas: list[Expression] = [Constant(1.0)] * len(rehearsal.leads)
        self._owners = np.array(list(rehearsal.leads))
        self._outputs = np.ones((len(self._owners), len(rehearsal.codes)))
        guess = np.zeros(len(self._owners))
        self._points, self._loss = self._calibration.fit(self._outputs, self._owners, guess)

    def add(self, outcome: Outcome, code: int, price: float) -> bool:
        """Take in a run's best tree for a class, and set all points afresh.

        False if the tree saves less than `price` rows' worth of log loss for each new column, and
        is left out. A constant tree is left out too, but says nothing of the next one's chances.
        """
        best, rehearsal = outcome.best_roots(1), self.rehearsal
        terminals = outcome.terminals(best)
        # The rehearsal's values are already scaled, so there each terminal is a plain column.
        leaves = {str(leaf): rehearsal.values[leaf].astype(np.float64) for leaf in terminals}
        rehearsed = tidy(outcome.expression(best[0], lambda leaf: Feature(str(leaf))))
        output = Evaluator(leaves, len(rehearsal.codes)).value(rehearsed)
        if output.min() == output.max():
            return True
        columns = np.union1d(self.columns, rehearsal.terminals.columns[terminals])
        outputs, owners = np.vstack([self._outputs, output]), np.append(self._owners, code)
        points, loss = self._calibration.fit(outputs, owners, np.append(self._points, 0.0))
        if (self._loss - loss) * rehearsal.n_rows < price * (len(columns) - len(self.columns)):
            return False
        self.columns, self._outputs, self._owners = columns, outputs, owners
        self._points, self._loss = points, loss
        self._formulas.append(tidy(outcome.expression(best[0], rehearsal.terminals.expression)))
        return True

    def log_odds(self, code: int) -> Floats:
        """Of a class against the rest, on each row of the rehearsal."""
        scores = self._calibration.scores(self._outputs, self._owners, self._points)
        return scores[code] - np.logaddexp.reduce(np.delete(scores, code, axis=0), axis=0)

    def terms(self, labels: Labels) -> tuple[list[Term], Floats]:
        """A model's terms, class by class, and its start, in short numbers."""
        n_starts = len(self.rehearsal.leads)
        start = np.zeros(len(labels.classes))
        start[self._owners[:n_starts]] = self._points[:n_starts].round(2)
        members = n_starts + np.argsort(self._owners[n_starts:], kind="stable")
        return [
            votes.term_for(self._owners[i], self._formulas[i], votes.short(self._points[i]), labels)
            for i in members
        ], start
