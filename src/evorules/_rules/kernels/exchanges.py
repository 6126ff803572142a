"""Least squares on some of a pool's lines, and what an exchange of one for another would gain.

The arrays of a pool have an entry for the intercept, then one for each line.
"""

from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._learning.jit import inlined, kernel, step, summing


class Quadratic(NamedTuple):
    """Each class's loss is `w @ matrix @ w / 2 - pull @ w`. `matrix` includes the `ridge`."""

    matrix: Floats
    pull: Floats
    ridge: float


class Prices(NamedTuple):
    """A weight must have its line's sign, and costs `contrary_cost` if it is against its trend.

    The first `n_fixed` members always stay, and lines that clash are never members together.
    """

    costs: Floats
    sizes: Ints
    signs: Ints
    trends: Floats
    contrary_cost: float
    clashes: Bools
    n_fixed: int
    max_comparisons: int


class Choice(NamedTuple):
    """Some lines of the pool, and each class's weights and inverse matrix for them.

    `profits` are what the penalised loss would rise by without each member.
    """

    members: Ints
    weights: Floats
    inverse: Floats
    profits: Floats

    @classmethod
    def of(cls, members: list[int], n_scored: int) -> Self:
        """Still to be fitted."""
        shape = n_scored, len(members)
        inverse = np.empty((*shape, len(members)))
        return cls(np.array(members), np.empty(shape), inverse, np.zeros(len(members)))


@summing
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total


@step
def _invert(matrix: Floats) -> None:
    """In place, by Gauss-Jordan elimination. A positive definite matrix needs no pivoting."""
    for pivot, pivot_row in enumerate(matrix):
        scale, pivot_row[pivot] = 1 / pivot_row[pivot], 1.0
        for column in range(len(matrix)):
            pivot_row[column] *= scale
        for index, row in enumerate(matrix):
            if index != pivot:
                factor, row[pivot] = row[pivot], 0.0
                for column in range(len(matrix)):
                    row[column] -= factor * pivot_row[column]


@inlined
def _cost(prices: Prices, line: int, weight: float) -> float:
    return float(prices.costs[line] + prices.contrary_cost * (weight * prices.trends[line] < 0))


@inlined
def _room(prices: Prices, members: Ints) -> int:
    room = prices.max_comparisons
    for member in members:
        room -= prices.sizes[member]
    return room


@inlined
def _weakest(prices: Prices, choice: Choice) -> tuple[int, float]:
    """The place and the profit for each comparison of the member that has least and may go."""
    weakest, least = 0, 1e300
    for place in range(prices.n_fixed, len(choice.members)):
        member = choice.members[place]
        is_wrong = choice.weights[0, place] * prices.signs[member] < 0
        profit = -np.inf if is_wrong else choice.profits[place] / prices.sizes[member]
        if profit < least:
            weakest, least = place, profit
    return weakest, least


@kernel
def fit_members(loss: Quadratic, prices: Prices, choice: Choice) -> tuple[float, int]:
    """Fill in a new choice. Returns what the penalised loss falls by with it.

    Also the place of the weakest member, or 0 if all fit, pay and have the right signs.
    """
    members, weights, inverses, profits = choice
    merit = 0.0
    for label, inverse in enumerate(inverses):
        for place, member in enumerate(members):
            for other in range(len(members)):
                inverse[place, other] = loss.matrix[label, member, members[other]]
        _invert(inverse)
        for place, member in enumerate(members):
            weight = 0.0
            for other in range(len(members)):
                weight += inverse[place, other] * loss.pull[label, members[other]]
            weights[label, place] = weight
            profits[place] += 0.5 * weight**2 / inverse[place, place]
            merit += 0.5 * weight * loss.pull[label, member]
    for place, member in enumerate(members):
        cost = _cost(prices, member, weights[0, place])
        profits[place] -= cost
        merit -= cost
    weakest, least = _weakest(prices, choice)
    return merit, 0 if least > 0 and _room(prices, members) >= 0 else weakest


@step
def _gains_of_entering(
    loss: Quadratic, prices: Prices, choice: Choice, line: int, gains: Floats, scratch: Floats
) -> None:
    """What the line would gain once each member had left, or at place 0 beside them all."""
    members, overlaps, projections = choice.members, scratch[0], scratch[1]
    for label, inverse in enumerate(choice.inverse):
        for place, member in enumerate(members):
            overlaps[place] = loss.matrix[label, line, member]
        for place in range(len(members)):
            projections[place] = _dot(inverse[place], overlaps)
        weights = choice.weights[label]
        residual = loss.pull[label, line] - _dot(weights, overlaps)
        variance = loss.matrix[label, line, line] - _dot(overlaps, projections)
        # A member that leaves gives back what it explained of the line. The intercept stays.
        projections[0] = 0.0
        for place in range(len(members)):
            share = projections[place] / inverse[place, place]
            pull = residual + share * weights[place]
            if label == 0:
                is_wrong = pull * prices.signs[line] < 0
                gains[place] = -np.inf if is_wrong else -_cost(prices, line, pull)
            gains[place] += 0.5 * pull**2 / max(variance + share * projections[place], loss.ridge)


@kernel
def best_move(
    loss: Quadratic, prices: Prices, choice: Choice, is_barred: Bools, scratch: Floats
) -> tuple[float, int, int, float]:
    """Its gain, the place of the member that leaves (0 for none), and the line that enters.

    Also what a comparison's room is worth to the lines that are waiting for it. `is_barred` marks
    the lines that may not enter, the members among them. `scratch` is (3, members).
    """
    members, sizes, room = choice.members, prices.sizes, _room(prices, choice.members)
    best, leaving, entering, room_worth = -np.inf, 0, 0, 0.0
    (_, price), gains = _weakest(prices, choice), scratch[2]
    for line in range(len(sizes)):
        n_clashes = 0
        for member in members:
            n_clashes += prices.clashes[line, member]
        if is_barred[line] or n_clashes > 1:
            continue
        _gains_of_entering(loss, prices, choice, line, gains, scratch)
        for place, member in enumerate(members):
            if 0 < place < prices.n_fixed or n_clashes > prices.clashes[line, member]:
                continue
            gain = gains[place] - price * max(sizes[line] - sizes[member] - room, 0)
            if place == 0:
                room_worth = max(room_worth, gains[0] / sizes[line])
            else:
                gain -= choice.profits[place]
            if gain > best:
                best, leaving, entering = gain, place, line
    return best, leaving, entering, room_worth
