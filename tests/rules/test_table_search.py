"""The parts of the search on a table, each against a slow and obvious twin."""

from itertools import combinations, product

import numpy as np
import pytest

from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._learning.batch import Training
from evorules._model.evaluation import evaluate
from evorules._model.expressions import And, Comparison, Missing, Not, Or, Ramp
from evorules._model.logistic import RIDGE, Outcomes, precisions, regress
from evorules._rules.kernels import histograms
from evorules._rules.kernels.exchanges import Choice, Prices, Quadratic, best_move, fit_members
from evorules._rules.tables import line_values
from evorules._rules.tables.constraints import Constraints
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Grid, Sample, among
from evorules._rules.tables.selection import Pool
from evorules._rules.tables.shapes import overlap, share_a_column
from evorules._rules.tables.table_search import TableSearch
from tests.rules.samples import mixed_columns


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
    given = sample.bins, grid.binning, np.zeros(3, np.int64), np.arange(2), rows < 0, rows >= 0
    scratch = histograms.Scratch.allocate(len(rows))
    histograms.scan_columns(*given, np.array([gradients, hessians]), tests, ramps, scratch)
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


@pytest.mark.parametrize("n_columns", [1, 4, 7])
def test_the_scan_finds_the_best_test_for_an_open_place_in_a_rule(n_columns):
    random = np.random.default_rng(n_columns)
    cells = random.integers(0, 9, (500, n_columns)).astype(float)
    sample = Sample.of(as_table(cells), Outcomes.of(np.zeros(500), 2, np.ones(500, np.float32)))
    gradients, hessians = derivatives = np.float32([random.normal(size=500), random.random(500)])
    always = random.random(500) < 0.2
    at_most = always | (random.random(500) < 0.6)

    def gain(passes):
        values = (always | at_most & passes).astype(float)
        values -= values @ hessians / hessians.sum()
        return 0.5 * (gradients @ values) ** 2 / (hessians @ values**2 + 1)

    tests, ramps = np.zeros(n_columns, histograms.TEST), np.zeros(0, histograms.RAMP)
    columns, scratch = np.arange(n_columns)[::-1].copy(), histograms.Scratch.allocate(500)
    given = sample.bins, sample.grid.binning, 0 * columns, columns, always, at_most, derivatives
    histograms.scan_columns(*given, tests, ramps, scratch)
    best = [
        max(gain((values > cut) ^ is_turned) for cut in range(8) for is_turned in (False, True))
        for values in cells.T[columns]
    ]
    assert tests["gain"] == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("n_values", [1, 2, 17, 200, 3000])
def test_each_cell_is_in_the_bin_of_its_value(n_values):
    random = np.random.default_rng(n_values)
    x = random.choice([*random.normal(size=n_values), np.nan, np.inf, -np.inf, -7.0], 4000)
    job = [f"j{number}" if number else None for number in random.integers(0, n_values + 1, 4000)]
    table = as_table({"x": x, "job": job, "empty": np.full(4000, np.nan)})
    grid, jobs = Grid(table, frozenset({("x", -7.0)})), table.values[:, 1].tolist()
    thresholds, codes = grid.marks[0], grid.marks[1].tolist()

    places = [0 if np.isnan(v) else 1 if v == -7 else 2 + (thresholds < v).sum() for v in x]
    assert grid.bins[0].tolist() == places
    for place in set(places) - {0, 1}:
        mean = x[grid.bins[0] == place].clip(-1e100, 1e100).mean()
        assert grid.binning.centres[0, place] == pytest.approx(mean)
    if n_values <= 200:
        assert len(thresholds) == len(set(x[np.isfinite(x)]) - {-7.0}) - 1

    assert len(codes) == min(sum(job.count(name) > 1 for name in set(job) - {None}), 254)
    places = [0 if v != v else 1 + (codes.index(v) if v in codes else len(codes)) for v in jobs]
    assert grid.bins[1].tolist() == places
    assert not grid.bins[2].any()


def test_a_full_cache_changes_no_lines_values(monkeypatch):
    monkeypatch.setattr(line_values, "_CACHED_BYTES", 300)
    table = as_table(mixed_columns(100))
    high, cold = Comparison("price", ">", 0.5), among("colour", ["blue", "green"])
    lines = [high, Ramp("gappy", -1.0, 3.0), Or((And((high, cold)), Not(cold))), cold] * 2
    values = line_values.LineValues(table.names, table.values).of(lines)
    assert np.array_equal(values[1:], np.float32([evaluate(line, table) for line in lines]))


def test_lines_of_a_column_overlap_on_a_shared_slope_or_category():
    lines = [Ramp("x", 0, 2), Ramp("x", 2, 4), Ramp("x", 1, 3), Ramp("z", 0, 9)]
    lines += [among("job", "a"), among("job", "ab"), among("job", "cd"), among("town", "a")]
    lines += [And((among("job", "a"), Missing("x")))]
    pairs = np.argwhere(np.triu(overlap(lines) & share_a_column(lines), 1))
    assert pairs.tolist() == [[0, 2], [1, 2], [4, 5]]


@pytest.mark.parametrize(("n_scored", "seed"), list(product([1, 3], range(6))))
def test_the_best_move_is_the_best_of_all_refits(n_scored, seed):
    random, members = np.random.default_rng(seed), [0, 1, 5, 2, 7]
    values = random.normal(size=(n_scored, 12, 40))
    matrix, pull = values @ values.transpose(0, 2, 1), random.normal(0, 20, (n_scored, 12))
    loss, clashes = Quadratic(matrix, pull, 1e-9), random.random((12, 12)) < 0.08
    clashes |= clashes.T
    clashes[0] = clashes[:, 0] = False
    costs, sizes, signs = random.random(12), np.arange(12).clip(0, 1), random.integers(-1, 2, 12)
    signs[members] = 0
    prices = Prices(costs, sizes, signs, np.zeros(12), 1.0, clashes, 2, 9)

    def refitted(its):
        weights = np.linalg.solve(matrix[:, its][:, :, its], pull[:, its, None])[..., 0]
        return 0.5 * np.vdot(weights, pull[:, its]) - costs[its].sum(), weights

    choice, (merit, weights) = Choice.of(members, n_scored), refitted(members)
    profits = [merit - refitted([m for m in members if m != gone])[0] for gone in members]
    weakest = 2 + np.argmin(profits[2:]) if min(profits[2:]) <= 0 else 0
    assert fit_members(loss, prices, choice) == pytest.approx((merit, weakest))
    assert choice.weights == pytest.approx(weights)
    assert choice.profits == pytest.approx(profits)

    moves, is_barred = [], np.isin(np.arange(12), [*members, 3])
    for leaving, entering in product([0, 2, 3, 4], np.flatnonzero(~is_barred)):
        staying = [member for place, member in enumerate(members) if not 0 < place == leaving]
        its_merit, weights = refitted([*staying, entering])
        if weights[0, -1] * signs[entering] >= 0 and not clashes[entering, staying].any():
            moves.append((its_merit - merit, leaving, entering))
    *best, room_worth = best_move(loss, prices, choice, is_barred, np.empty((3, 5)))
    assert best == pytest.approx(list(max(moves)))
    assert room_worth == pytest.approx(max(0, 0, *(gain for gain, gone, _ in moves if not gone)))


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
