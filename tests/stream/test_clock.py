"""Records' times as numbers on the scale of the wait."""

import math
from datetime import date, timedelta

import numpy as np
import pytest

from evorules._data.batch import as_cells
from evorules._stream.clock import Wait

NEW_YEAR = 1_767_225_600


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2026-01-01T00:00:01.25Z", NEW_YEAR + 1.25),
        ("2026-01-01T02:00:00+02:00", NEW_YEAR),
        ("2026-01-01 00:01", NEW_YEAR + 60),
        ("01.01.2026 00:00:07", NEW_YEAR + 7),
        (date(2026, 1, 1), NEW_YEAR),
        (NEW_YEAR * 1000 + 500, NEW_YEAR + 0.5),
        (str(NEW_YEAR), NEW_YEAR),
        (timedelta(minutes=2), 120),
    ],
)
def test_beside_a_duration_a_time_is_in_seconds(cell, seconds):
    times, causes = Wait.of("3d").read(as_cells([cell]))
    assert (times.tolist(), causes) == ([seconds], {})


@pytest.mark.parametrize(
    ("wait", "cell"),
    [
        *[("3d", cell) for cell in ("soon", "2026-13-01", "inf", -math.inf, 10**400)],
        *[("3", cell) for cell in ("soon", "2026-01-01", "inf", timedelta(days=1))],
    ],
)
def test_a_gap_has_no_time_and_anything_else_is_refused(wait, cell):
    times, causes = Wait.of(wait).read(as_cells([5, cell, None, "", cell]))
    np.testing.assert_array_equal(times, [5, *[np.nan] * 4])
    assert list(causes) == [1, 4]
