"""Which lines survive, among a card's own and their offspring.

The loss is taken as quadratic about the card. What any exchange of two lines would gain, with all
the other weights fitted again, then follows from one matrix without another look at the rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats
from evorules._model.expressions import (
    CardLine,
    Comparison,
    InSet,
    Ramp,
)
from evorules._model.logistic import Reals, Regression, curvatures, precisions
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Sample
from evorules._rules.tables.shapes import names_in, overlap, size_of

# Two lines that share a column may correlate this much, and no more.
_NEAR_DUPLICATE = 0.92
_FAILED_MOVES = 4


class _Choice(NamedTuple):
    """Some lines of the pool, of which 0 is the intercept, and their least-squares fit.

    `profits` are what the penalised loss would rise by without each, and `merit` without them all.
    """

    members: list[int]
    weights: Floats
    inverse: Reals
    profits: Floats
    merit: float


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
        self._pull = pull + outcomes.gradients(fitted.risks) @ values.T
        self._clashes = _clashes(lines, matrix.sum(axis=0))
        self._matrix = matrix + np.diag(precisions(len(values), limits.ridge))
        self._diagonal = np.einsum("cii->ci", self._matrix)
        self._sizes = np.array([0, *map(size_of, lines)])
        self._costs = limits.costs(lines)
        self._signs = limits.signs(lines)
        self._trends = limits.trends(lines, values, outcomes)
        self._n_fixed = 1 + len(limits.kept)

    def better_cards(self, most_moves: int) -> Iterator[tuple[list[CardLine], Floats]]:
        """Lines and weights after each of a series of moves, each better than the last."""
        choice = self._trimmed(list(range(self._n_own)))
        if len(choice.members) < self._n_own:
            yield self._card(choice.members), choice.weights
        best, is_tried, n_failed = choice.merit, np.zeros(len(self._sizes), bool), 0
        while most_moves and n_failed < _FAILED_MOVES:
            gains, room_worth = self._gains_of_moves(choice, is_tried)
            leaving, entering = map(int, np.unravel_index(gains.argmax(), gains.shape))
            if not gains[leaving, entering] > 1e-3:
                return
            is_tried[entering] = True
            staying = [m for place, m in enumerate(choice.members) if not 0 < place == leaving]
            trial = self._trimmed([*staying, entering])
            freed = max(self._room(trial.members) - self._room(choice.members), 0)
            if trial.merit + freed * room_worth <= choice.merit:
                n_failed += 1
                continue
            choice = trial
            if choice.merit > best:
                best, most_moves = choice.merit, most_moves - 1
                yield self._card(choice.members), choice.weights

    def _card(self, members: list[int]) -> list[CardLine]:
        return [self._lines[member - 1] for member in members[1:]]

    def _room(self, members: list[int]) -> int:
        return self._limits.max_comparisons - int(self._sizes[members].sum())

    def _choose(self, members: list[int]) -> _Choice:
        inverse = np.linalg.inv(self._matrix[:, members][:, :, members])
        pull = self._pull[:, members]
        weights = np.einsum("cij,cj->ci", inverse, pull)
        worth = 0.5 * (weights**2 / np.einsum("cii->ci", inverse)).sum(axis=0)
        costs = self._costs[members] + self._limits.costs_of_signs(
            weights[0], self._trends[members]
        )
        merit = 0.5 * np.vdot(weights, pull) - costs.sum()
        return _Choice(members, weights, inverse, worth - costs, float(merit))

    def _trimmed(self, members: list[int]) -> _Choice:
        """Drop the weakest line until the rest fit, pay for themselves and have the right signs."""
        while True:
            choice, free = self._choose(members), members[self._n_fixed :]
            profits = choice.profits[self._n_fixed :] / self._sizes[free]
            profits[choice.weights[0, self._n_fixed :] * self._signs[free] < 0] = -np.inf
            if not free or (profits.min() > 0 and self._room(members) >= 0):
                turns = self._limits.cost_of_turns(self._card(members), choice.weights)
                return choice._replace(merit=choice.merit - turns)
            members = [member for member in members if member != free[profits.argmin()]]

    def _gains_of_moves(self, choice: _Choice, is_tried: Bools) -> tuple[Floats, float]:
        """What each line would gain in place of each member, or in row 0 beside them all.

        Also what a comparison's room is worth to the lines that are waiting for it.
        """
        members, sizes = choice.members, self._sizes
        overlaps = self._matrix[:, members]
        projections = choice.inverse @ overlaps
        residuals = self._pull - np.einsum("ci,cij->cj", choice.weights, overlaps)
        variances = self._diagonal - np.einsum("cij,cij->cj", overlaps, projections)
        # A member that leaves gives back what it explained of each line. The intercept stays.
        projections[:, 0] = 0
        shares = projections / np.einsum("cii->ci", choice.inverse)[:, :, None]
        pulls = residuals[:, None] + shares * choice.weights[:, :, None]
        variances = np.maximum(variances[:, None] + shares * projections, self._limits.ridge)
        gains = 0.5 * (pulls**2 / variances).sum(axis=0) - self._costs
        gains -= self._limits.costs_of_signs(pulls[0], self._trends)

        clashes = self._clashes[members]
        gains[(clashes.sum(axis=0) > clashes) | (pulls[0] * self._signs < 0) | is_tried] = -np.inf
        gains[:, members] = gains[1 : self._n_fixed] = -np.inf
        room_worth = float((gains[0, 1:] / sizes[1:]).max(initial=0))
        gains[1:] -= choice.profits[1:, None]
        first = self._n_fixed
        price = (choice.profits[first:] / sizes[members[first:]]).min(initial=1e300)
        excess = sizes - sizes[members][:, None] - self._room(members)
        return gains - price * np.maximum(excess, 0), room_worth


def _clashes(lines: Sequence[CardLine], matrix: Floats) -> Bools:
    """Which pairs may not be on one card: those of a column that overlap or say nearly the same.

    Both axes start with the intercept.
    """
    covariances = matrix - np.outer(matrix[0], matrix[0]) / max(matrix[0, 0], 1e-20)
    spreads = np.sqrt(np.maximum(np.diag(covariances), 1e-9))
    numbers: dict[str, int] = {}
    reads = np.zeros((len(matrix), sum(map(size_of, lines)) * 2), np.float32)
    for row, line in enumerate(lines, 1):
        for name in names_in(line):
            reads[row, numbers.setdefault(name, len(numbers))] = 1
    reads = reads[:, : len(numbers)]
    are_alike = np.abs(covariances) > _NEAR_DUPLICATE * np.outer(spreads, spreads)
    clashes = are_alike & (reads @ reads.T > 0)
    alone = defaultdict(list)
    for row, line in enumerate(lines, 1):
        if isinstance(line, Ramp | InSet | Comparison):
            alone[line.column].append(row)
    for rows in alone.values():
        for one, other in combinations(rows, 2):
            if overlap(lines[one - 1], lines[other - 1]):
                clashes[one, other] = clashes[other, one] = True
    return clashes
