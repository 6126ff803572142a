"""The parts of the search on a table, each against a slow and obvious twin."""

from itertools import combinations

import numpy as np
import pytest

from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._learning.batch import Training
from evorules._model.expressions import Comparison, Missing, Not, Ramp
from evorules._model.logistic import RIDGE, Outcomes, precisions, regress
from evorules._rules.kernels import histograms
from evorules._rules.tables.constraints import Constraints
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Sample, among
from evorules._rules.tables.selection import Pool
from evorules._rules.tables.table_search import TableSearch


def sample_of(seed, n_rows=2000):
    random = np.random.default_rng(seed)
    x = np.where(random.random(n_rows) < 0.1, np.nan, random.integers(0, 15, n_rows))
    job, z = random.integers(0, 6, n_rows), random.normal(size=n_rows)
    score = np.nan_to_num(x).clip(3, 9) / 3 - 2 + random.normal(size=6)[job] + z / 2
    codes = (random.random(n_rows) < 1 / (1 + np.exp(-score))).astype(int)
    table = as_table({"x": x, "job": np.array(list("abcdef"))[job], "z": z})
    return Sample.of(table, Outcomes.of(codes, 2, np.ones(n_rows, np.float32)))


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_finds_each_columns_best_test_and_ramp(seed):
    sample = sample_of(seed)
    grid, rows = sample.grid, np.arange(sample.n_rows)
    gradients, hessians = sample.outcomes.targets[0] - 0.5, np.full(len(rows), 0.25, np.float32)

    def gain(line):
        values = sample.value(line).astype(float)
        values -= values @ hessians / hessians.sum()
        return 0.5 * (gradients @ values) ** 2 / (hessians @ values**2 + 1)

    tests, ramps = np.zeros(2, histograms.TEST), np.zeros(2, histograms.RAMP)
    sums = histograms.Sums(0.0, 0.0, float(gradients.sum()), float(hessians.sum()))
    scratch = np.empty((histograms.N_BINS, 2)), np.empty(histograms.LARGEST_SET, np.int64)
    given = (
        sample.bins,
        grid.binning,
        np.zeros(3, np.int64),
        np.arange(2),
        rows,
        np.array([gradients, hessians]),
        sums,
    )
    histograms.scan_columns(*given, tests, ramps, *scratch)
    found = [
        grid.test(at, t["kind"], t["bins"][: t["size"]].tolist()) for at, t in enumerate(tests)
    ]

    steps = [Comparison("x", sign, float(value)) for sign in ("<=", ">") for value in range(14)]
    assert found[0] == max([Missing("x"), *steps], key=gain)
    assert tests["gain"][0] == pytest.approx(gain(found[0]), rel=1e-4)
    sets = [among("job", its) for size in range(1, 6) for its in combinations("abcdef", size)]
    assert gain(found[1]) == pytest.approx(max(map(gain, [*sets, *map(Not, sets)])), abs=0.5)
    slopes = [Ramp("x", a, b) for a, b in combinations(grid.knots(0).tolist(), 2) if b - a > 1]
    best = max(slopes, key=gain)
    assert ramps[0].item() == pytest.approx((gain(best), best.low, best.high), rel=1e-4)


def test_selection_makes_the_exchange_that_least_squares_would():
    sample = sample_of(0)
    own = [Comparison("x", ">", 12.0), Comparison("z", ">", 0.0)]
    others = [Ramp("x", 3, 9), Ramp("x", 0, 2), among("job", "a"), among("job", "cd"), Missing("x")]
    fitted = regress(sample.values(own), sample.outcomes)
    [hessians] = sample.outcomes.hessians(fitted.risks)
    [gradients] = sample.outcomes.gradients(fitted.risks)
    working = (fitted.weights @ sample.values(own))[0] + gradients / hessians

    def least_squares(lines):
        values, prior = sample.values(lines).astype(float), precisions(3, RIDGE)
        matrix = values * hessians @ values.T + np.diag(prior)
        weights = np.linalg.solve(matrix, values * hessians @ working)
        return hessians @ (working - weights @ values) ** 2 + prior @ weights**2, weights.tolist()

    lines, weights = next(Pool(sample, own + others, fitted, Limits(2, 1.0)).better_cards(1))
    assert lines == min(([kept, new] for kept in own for new in others), key=least_squares)
    assert weights[0] == pytest.approx(least_squares(lines)[1], abs=1e-3)


def test_a_search_goes_on_from_the_lines_of_an_earlier_card():
    rows = np.random.default_rng(0).random((4000, 30))
    labels = as_labels((rows[:, 2] > 0.5) ^ (rows[:, 7] > 0.5))
    lines = TableSearch(Training(as_table(rows), labels), 15, Constraints()).evolve()
    fading = 0.5 ** (np.arange(4000)[::-1] / 2000)
    hurried = TableSearch(Training(as_table(rows), labels, fading, deadline=0), 15, Constraints())
    assert set(hurried.evolve(start=lines)) == set(lines) != set()
