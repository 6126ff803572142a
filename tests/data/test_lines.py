"""Lines that are split only on demand, against a plain list of strings."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorules._data.formats import lines, text
from evorules._data.formats.lines import Lines, join_lines, split_lines

PLAIN = st.from_regex(r'[a#"][ab", \t\r]{0,3}', fullmatch=True)
ANY = st.text('a#", \t\x1f\xa0ö', max_size=3)


@given(st.lists(PLAIN, max_size=9) | st.lists(ANY, max_size=9), st.slices(10), st.slices(10))
def test_split_lines_behave_as_a_list(texts, outer, inner):
    with patch.multiple(lines, _SHORTEST_PASSAGE=0, _LINES_AT_ONCE=2):
        found = split_lines("".join(f"{line}\n" for line in texts))[outer][inner]
        expected = texts[outer][inner]
        assert list(found) == expected
        assert [found[row] for row in range(-len(found), len(found))] == 2 * expected
        assert join_lines(found) == "".join(f"{line}\n" for line in expected)
        with pytest.raises(IndexError):
            found[len(expected)]
        kept = Lines(np.arange(len(found)), found).without_comments("#")
        assert list(zip(kept.numbers, kept.texts, strict=True)) == [
            (row, line) for row, line in enumerate(expected) if line.strip()[:1] not in ("", "#")
        ]


@pytest.mark.parametrize("chunk", [5000, 2**20])
@pytest.mark.parametrize(
    ("odd_row", "city"),
    [("", None), ("  ", None), ('7,"Os\nlo",a', "Os\nlo"), ("7,Köln,a", "Köln"), (" 7,X,a", "X")],
)
def test_one_odd_row_among_many_plain_ones_is_read(read, odd_row, city, chunk):
    rows = [f"{number},Oslo,{'ab'[number % 2]}" for number in range(3000)]
    content = "\n".join(["size,city,y", *rows[:1500], odd_row, *rows[1500:]])
    with patch.object(text, "_CHUNK_BYTES", chunk):
        found = read(content)
    added = [(7, city)] if city else []
    plain = [(number, "Oslo") for number in range(3000)]
    assert list(zip(found["size"], found["city"], strict=True)) == [
        *plain[:1500],
        *added,
        *plain[1500:],
    ]
