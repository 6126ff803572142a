"""Which lines survive, among a card's own and their offspring.

The loss is taken as quadratic about the card. What any exchange of two lines would gain, with all
the other weights fitted again, then follows from one matrix without another look at the rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._model.expressions import CardLine
from evorules._model.logistic import Regression, curvatures, precisions
from evorules._rules.kernels.exchanges import Choice, Prices, Quadratic, best_move, fit_members
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Sample
from evorules._rules.tables.shapes import overlap, share_a_column, size_of

# Two lines that share a column may correlate this much, and no more.
_NEAR_DUPLICATE = 0.92
_FAILED_MOVES = 4


class Pool:
    """`lines` start with those of the card that was `fitted`, and those with the kept rules."""

    def __init__(
        self, sample: Sample, lines: Sequence[CardLine], fitted: Regression, limits: Limits
    ) -> None:
        self._lines, self._limits, self._n_own = lines, limits, fitted.weights.shape[1]
        values, outcomes = sample.values(lines), sample.outcomes
        matrix = curvatures(values, outcomes.hessians(fitted.risks))
        if len(matrix) > 1:
            matrix *= 2  # what one class gains its rival loses, and both would count it
        pull = np.einsum("cij,cj->ci", matrix[:, :, : self._n_own], fitted.weights)
        self._loss = Quadratic(
            matrix + np.diag(precisions(len(values), limits.ridge)),
            np.ascontiguousarray(pull + outcomes.gradients(fitted.risks) @ values.T),
            float(limits.ridge),
        )
        self._prices = Prices(
            limits.costs(lines),
            np.array([0, *map(size_of, lines)]),
            limits.signs(lines),
            limits.trends(lines, values, outcomes).astype(np.float64),
            limits.contrary_cost,
            _clashes(lines, matrix.sum(axis=0)),
            1 + len(limits.kept),
            int(limits.max_comparisons),
        )

    def better_cards(self, most_moves: int) -> Iterator[tuple[list[CardLine], Floats]]:
        """Lines and weights after each of a series of moves, each better than the last."""
        choice, merit = self._trimmed(list(range(self._n_own)))
        if len(choice.members) < self._n_own:
            yield self._card(choice.members), choice.weights
        sizes, best, tried, n_failed = self._prices.sizes, merit, list[int](), 0
        while most_moves and n_failed < _FAILED_MOVES:
            members, is_barred = choice.members.tolist(), np.zeros(len(sizes), bool)
            is_barred[members + tried] = True
            gain, leaving, entering, room_worth = best_move(
                self._loss, self._prices, choice, is_barred, np.empty((3, len(members)))
            )
            if not gain > 1e-3:
                return
            tried.append(entering)
            staying = [member for place, member in enumerate(members) if not 0 < place == leaving]
            trial, its_merit = self._trimmed([*staying, entering])
            freed = max(sizes[choice.members].sum() - sizes[trial.members].sum(), 0)
            if its_merit + freed * room_worth <= merit:
                n_failed += 1
                continue
            choice, merit = trial, its_merit
            if merit > best:
                best, most_moves = merit, most_moves - 1
                yield self._card(choice.members), choice.weights

    def _card(self, members: Ints) -> list[CardLine]:
        return [self._lines[member - 1] for member in members[1:].tolist()]

    def _trimmed(self, members: list[int]) -> tuple[Choice, float]:
        """Drop the weakest line until the rest fit, pay for themselves and have the right signs.

        Also returns their merit, which is what the penalised loss would rise by without them all.
        """
        while True:
            choice = Choice.of(members, len(self._loss.pull))
            merit, weakest = fit_members(self._loss, self._prices, choice)
            if not weakest:
                turns = self._limits.cost_of_turns(self._card(choice.members), choice.weights)
                return choice, merit - turns
            members = members[:weakest] + members[weakest + 1 :]


def _clashes(lines: Sequence[CardLine], matrix: Floats) -> Bools:
    """Which pairs may not be on one card: those of a column that overlap or say nearly the same.

    Both axes start with the intercept.
    """
    covariances = matrix - np.outer(matrix[0], matrix[0]) / max(matrix[0, 0], 1e-20)
    spreads = np.sqrt(np.maximum(np.diag(covariances), 1e-9))
    clashes = np.abs(covariances) > _NEAR_DUPLICATE * np.outer(spreads, spreads)
    clashes[0] = clashes[:, 0] = False
    clashes[1:, 1:] = (clashes[1:, 1:] | overlap(lines)) & share_a_column(lines)
    return clashes
