"""Orthogonal arrays: few rows in which any two columns show each pair of levels equally often."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.errors import InputError

# Multiplication in the field of four elements, where addition is exclusive or.
_PRODUCTS_OF_FOUR = np.array([[0, 0, 0, 0], [0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2]])


@dataclass(frozen=True, eq=False)
class Design:
    """`rows` is (trials, factors) of level numbers from 0."""

    name: str
    rows: Ints


def standard_arrays() -> list[Design]:
    """L4, L8, L9, L12, L16 with two and with four levels, L18 in two forms, L25 and L27."""
    arrays = [
        *(_linear_array(2, n) for n in (2, 3, 4)),
        *(_linear_array(3, n) for n in (2, 3)),
        *(_linear_array(levels, 2) for levels in (4, 5)),
        _paley_array(11),
        *_arrays_of_18(),
    ]
    return [Design(f"L{len(rows)}", rows) for rows in sorted(arrays, key=len)]


def choose_design(n_levels: Sequence[int]) -> Design:
    """The smallest balanced design for factors with these numbers of levels.

    Where none is balanced, the smallest array in which some levels are tried more often than
    others. Each factor's effect is still free of the others' (Addelman's proportional frequencies).
    """
    arrays = standard_arrays()
    if math.prod(n_levels) <= len(arrays[-1].rows):
        every_combination = np.array(list(itertools.product(*map(range, n_levels))))
        arrays.append(Design("full factorial", every_combination))
    for balanced in (True, False):
        for array in sorted(arrays, key=lambda array: len(array.rows)):
            columns = _assign_columns(array.rows.max(axis=0) + 1, n_levels, balanced)
            if columns is not None:
                return Design(array.name, array.rows[:, columns] % np.array(n_levels))
    raise InputError(
        f"no orthogonal array fits factors with {', '.join(map(str, n_levels))} levels; "
        "the largest take 15 factors of 2 levels, 13 of 3 or 6 of 5"
    )


def _assign_columns(offered: Ints, wanted: Sequence[int], balanced: bool) -> list[int] | None:
    """A column of its own for each factor, or None. The factors with most levels choose first."""
    free = sorted(range(len(offered)), key=lambda column: offered[column])
    columns = [0] * len(wanted)
    for factor in sorted(range(len(wanted)), key=lambda factor: -wanted[factor]):
        fits = offered % wanted[factor] == 0 if balanced else offered >= wanted[factor]
        column = next((column for column in free if fits[column]), None)
        if column is None:
            return None
        free.remove(column)
        columns[factor] = column
    return columns


def _linear_array(levels: int, n_digits: int) -> Ints:
    """Rao and Hamming's array: all vectors over a finite field, times each direction in it."""
    vectors = np.array(list(itertools.product(range(levels), repeat=n_digits)))
    directions = [vector[::-1] for vector in vectors[1:] if vector[vector > 0][0] == 1]
    if levels == 2:
        # Among columns of odd weight, none is the interaction of two others.
        directions.sort(key=lambda direction: direction.sum() % 2 == 0)
    if levels == 4:
        products = _PRODUCTS_OF_FOUR[vectors[:, None], np.array(directions)]
        return np.bitwise_xor.reduce(products, axis=2)
    return vectors @ np.array(directions).T % levels


def _quadratic_characters(prime: int) -> Ints:
    """At (i, j): 1 where j - i is a square modulo `prime`, -1 where it is not, and 0 at i = j."""
    numbers = np.arange(prime)
    characters = np.where(np.isin(numbers, numbers**2 % prime), 1, -1) * (numbers > 0)
    return characters[(numbers - numbers[:, None]) % prime]


def _paley_array(prime: int) -> Ints:
    return np.pad((_quadratic_characters(prime) >= 0).astype(np.int64), ((1, 0), (0, 0)))


def _arrays_of_18() -> list[Ints]:
    """Six columns from a difference scheme, after columns of 2 and 3 levels, or one of 6."""
    scheme = np.pad(_quadratic_characters(5), ((1, 0), (1, 0)))
    block, shift = np.divmod(np.arange(18), 3)
    columns = (scheme[block] + shift[:, None]) % 3
    return [np.column_stack([*np.divmod(block, 3), columns]), np.column_stack([block, columns])]
