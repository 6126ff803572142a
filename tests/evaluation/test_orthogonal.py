import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorules import InputError
from evorules._evaluation.orthogonal import choose_design, standard_arrays


def test_the_arrays_have_the_textbook_shapes():
    shapes = [(a.name, dict(Counter((a.rows.max(axis=0) + 1).tolist()))) for a in standard_arrays()]
    assert shapes == [
        ("L4", {2: 3}),
        ("L8", {2: 7}),
        ("L9", {3: 4}),
        ("L12", {2: 11}),
        ("L16", {2: 15}),
        ("L16", {4: 5}),
        ("L18", {2: 1, 3: 7}),
        ("L18", {6: 1, 3: 6}),
        ("L25", {5: 6}),
        ("L27", {3: 13}),
    ]


@pytest.mark.parametrize("array", standard_arrays(), ids=lambda array: array.name)
def test_any_two_columns_show_each_pair_of_levels_equally_often(array):
    for first, second in itertools.combinations(array.rows.T.tolist(), 2):
        pairs = Counter(zip(first, second, strict=True))
        assert len(pairs) == len(set(first)) * len(set(second))
        assert len(set(pairs.values())) == 1


def test_l9_is_the_array_of_the_2018_paper():
    rows = ["".join(map(str, row + 1)) for row in choose_design([3] * 4).rows]
    assert rows == ["1111", "1222", "1333", "2123", "2231", "2312", "3132", "3213", "3321"]


@pytest.mark.parametrize(
    ("n_levels", "name", "n_rows"),
    [
        ([2] * 3, "L4", 4),
        ([2] * 4, "L8", 8),
        ([3, 3], "L9", 9),
        ([2] * 8, "L12", 12),
        ([2] * 12, "L16", 16),
        ([4, 2, 4], "L16", 16),
        ([3] * 5, "L18", 18),
        ([3, 3, 2, 3], "L18", 18),
        ([5] * 3, "L25", 25),
        ([3] * 8, "L27", 27),
        ([7], "full factorial", 7),
        ([2, 3], "full factorial", 6),
        ([2, 2, 3, 3], "L9", 9),
    ],
)
def test_the_smallest_design_is_chosen(n_levels, name, n_rows):
    design = choose_design(n_levels)
    assert (design.name, len(design.rows)) == (name, n_rows)


def is_orthogonal(rows):
    """Whether each column's levels meet every other column's in proportion."""
    for first, second in itertools.combinations(rows.T, 2):
        meetings = np.zeros((first.max() + 1, second.max() + 1), dtype=np.int64)
        np.add.at(meetings, (first, second), 1)
        if np.any(meetings * len(rows) != np.outer(meetings.sum(axis=1), meetings.sum(axis=0))):
            return False
    return True


@given(st.lists(st.integers(2, 5), min_size=1, max_size=6))
def test_any_mix_of_levels_gets_an_orthogonal_design(n_levels):
    rows = choose_design(n_levels).rows
    assert [len(set(column)) for column in rows.T] == n_levels
    assert is_orthogonal(rows)


def test_confounded_columns_are_not_orthogonal():
    assert not is_orthogonal(np.array([[0, 0], [0, 0], [1, 1], [1, 0]]))


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="no orthogonal array fits factors with 7, 7 levels"):
        choose_design([7, 7])
