import math

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as twin
from sklearn.linear_model import LogisticRegression

from evorules._evaluation.added_value import added_value, corrected_t
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import Measurement
from evorules._learning import calibration, intervals, metrics

Z = stats.norm.ppf(0.975)


def binormal(n_positive, n_negative, area=0.75, seed=0):
    """Rows with this true AUC, and the distance between the classes."""
    distance = stats.norm.ppf(area) * math.sqrt(2)
    is_positive = np.arange(n_positive + n_negative) < n_positive
    scores = np.random.default_rng(seed).normal(size=len(is_positive)) + distance * is_positive
    return is_positive, scores, distance


def uneven(n_rows, seed=1):
    return np.random.default_rng(seed).exponential(size=n_rows)


@pytest.mark.parametrize(("hits", "n"), [(81, 263), (0, 20), (1, 29), (14, 14), (1, 1)])
def test_a_proportion_has_scipys_wilson_interval(hits, n):
    expected = stats.binomtest(hits, n).proportion_ci(method="wilson")
    found = intervals.proportion(np.arange(n) < hits, np.ones(n))
    assert found[:3] == pytest.approx((hits / n, *expected))


def test_delong_matches_a_count_of_every_pair_with_ties():
    is_positive, scores, _ = binormal(60, 90)
    scores = scores.round()
    wins = (np.sign(scores[is_positive, None] - scores[~is_positive]) + 1) / 2
    area = wins.mean()
    variance = wins.mean(axis=1).var(ddof=1) / 60 + wins.mean(axis=0).var(ddof=1) / 90
    reach = Z * math.sqrt(variance) / (area * (1 - area))
    expected = special.expit(special.logit(area) + np.array([0, -reach, reach]))
    found = intervals.auc(is_positive, scores, np.ones(150))
    assert found[:3] == pytest.approx(expected)
    assert found.method.startswith("DeLong")


@pytest.mark.parametrize(("n_positive", "n_negative"), [(1, 1), (3, 5), (14, 20), (500, 500)])
def test_a_perfect_separation_leaves_doubt_that_shrinks_with_the_rows(n_positive, n_negative):
    is_positive = np.arange(n_positive + n_negative) < n_positive
    area, low, high, method = intervals.auc(
        is_positive, is_positive * 1.0, np.ones(len(is_positive))
    )
    # Hanley and McNeil's variance at the lower end, with both sizes replaced by their mean.
    q1, q2, n = low / (2 - low), 2 * low**2 / (1 + low), (n_positive + n_negative) / 2
    variance = (low * (1 - low) + (n - 1) * (q1 + q2 - 2 * low**2)) / (n_positive * n_negative)
    assert (area, high, method) == (1, 1, "Newcombe's score")
    assert 1 - low == pytest.approx(Z * math.sqrt(variance))
    assert low < 1 - 0.5 / n


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("n_positive", "n_negative", "area"),
    [(5, 5, 0.9), (14, 20, 0.97), (30, 300, 0.97), (90, 200, 0.75)],
)
def test_the_intervals_hold_the_truth_about_95_times_in_100(
    n_positive, n_negative, area, is_weighted
):
    held = []
    for seed in range(300):
        is_positive, scores, distance = binormal(n_positive, n_negative, area, seed)
        weights = uneven(len(scores), 1000 + seed) if is_weighted else np.ones(len(scores))
        found = {
            area: intervals.auc(is_positive, scores, weights),
            stats.norm.cdf(distance - 1): intervals.proportion(
                scores[is_positive] > 1, weights[is_positive]
            ),
        } | {
            stats.norm.cdf(distance - stats.norm.ppf(wanted)): intervals.sensitivity_at(
                wanted, is_positive, scores, weights
            )[0]
            for wanted in (0.8, 0.95)
        }
        held.append([its.low <= truth <= its.high for truth, its in found.items()])
    assert np.mean(held, axis=0).min() > 0.9  # five rows allow only six outcomes
    assert np.mean(held, axis=0)[:2].max() < 0.995 or n_positive < 20


@pytest.mark.parametrize("wanted", [0.5, 0.9, 0.999])
def test_sensitivity_at_a_specificity_is_that_of_the_best_cut(wanted):
    is_positive, scores, _ = binormal(40, 50)
    scores = special.expit(scores.round(1))
    cuts = [
        ((scores[is_positive] >= cut).mean(), (scores[~is_positive] < cut).mean()) for cut in scores
    ]
    found, reached, cut = intervals.sensitivity_at(wanted, is_positive, scores, np.ones(90))
    assert (found.value, reached) == pytest.approx(max(c for c in cuts if c[1] >= wanted))
    assert (scores[is_positive] > cut).mean() == pytest.approx(found.value)
    assert (scores[~is_positive] <= cut).mean() == pytest.approx(reached)
    assert len(str(cut)) <= 5


def test_a_specificity_that_no_cut_reaches_finds_nothing():
    found, reached, cut = intervals.sensitivity_at(0.9, np.arange(9) < 4, np.ones(9), np.ones(9))
    assert (found.value, reached, math.isnan(cut)) == (0, 1, True)


ESTIMATES = [
    intervals.auc,
    calibration.slope,
    calibration.intercept,
    lambda *rows: intervals.sensitivity_at(0.8, *rows)[0],
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimate", ESTIMATES)
def test_weights_count_by_their_ratios_and_zero_leaves_a_row_out(estimate):
    is_positive, scores, _ = binormal(200, 300)
    risks, weights = special.expit(scores), uneven(500) * (np.arange(500) % 5 > 0)
    kept = weights > 0
    expected = estimate(is_positive[kept], risks[kept], weights[kept])
    assert estimate(is_positive, risks, 1e6 * weights)[:3] == pytest.approx(expected[:3])
    assert math.isnan(estimate(is_positive, risks, weights * is_positive).value)


def test_calibration_matches_scikit_learn_under_weights():
    is_positive, scores, _ = binormal(100, 300)
    risks, weights = special.expit(3 * scores + 2), uneven(400)
    fitted = LogisticRegression(C=1e12, tol=1e-10).fit(
        special.logit(risks)[:, None], is_positive, weights
    )
    assert calibration.slope(is_positive, risks, weights).value == pytest.approx(
        fitted.coef_[0, 0], 1e-4
    )
    shifted = special.expit(
        special.logit(risks) + calibration.intercept(is_positive, risks, weights).value
    )
    assert weights @ shifted == pytest.approx(weights @ is_positive)
    rows = is_positive.astype(int), np.column_stack([1 - risks, risks]), weights
    assert metrics.log_loss(*rows) == pytest.approx(
        twin.log_loss(is_positive, risks, sample_weight=weights)
    )
    assert metrics.brier_score(*rows) == pytest.approx(
        twin.brier_score_loss(is_positive, risks, sample_weight=weights)
    )


def test_a_slope_on_two_risks_has_woolfs_interval_for_an_odds_ratio():
    counts = np.array([30, 10, 20, 60])
    is_positive = np.repeat([True, False, True, False], counts)
    risks = special.expit(np.repeat([1.0, 1, 0, 0], counts))
    reach = Z * math.sqrt((1 / counts).sum())
    found = calibration.slope(is_positive, risks, np.ones(120))
    assert found[:3] == pytest.approx(math.log(9) + np.array([0, -reach, reach]))


@pytest.mark.filterwarnings("error")
def test_separated_rows_have_an_intercept_but_no_slope():
    is_positive = np.arange(20) < 5
    for risks in (
        np.where(is_positive, 1, 1e-13),
        np.where(is_positive, 0.9, 0.5),
        np.full(20, 1e-13),
    ):
        assert math.isnan(calibration.slope(is_positive, risks, np.ones(20)).value)
        assert math.isfinite(calibration.intercept(is_positive, risks, np.ones(20)).value)


def test_a_calibration_curve_keeps_equal_risks_together():
    risks = np.repeat([0.1, 0.5, 0.9], [700, 200, 100])
    bins = calibration.curve(np.arange(1000) % 4 == 0, risks, np.ones(1000), 1000)
    assert [risk for risk, _ in bins] == pytest.approx([0.1, 0.5, 0.9])
    assert [rate.value for _, rate in bins] == [0.25] * 3


def test_the_corrected_t_test_is_the_paired_one_with_a_larger_variance():
    differences = np.random.default_rng(0).normal(0.5, size=30)
    paired = stats.ttest_1samp(differences, 0)
    t = paired.statistic / math.sqrt(1 + 30 * 3 / 7)
    found = corrected_t(differences, 0.3)
    assert found["p"] == pytest.approx(2 * stats.t.sf(t, 29))
    assert found["low"] == pytest.approx(differences.mean() * (1 - stats.t.ppf(0.975, 29) / t))
    assert math.isnan(corrected_t(differences[:1], 0.3)["p"])


def test_the_interval_of_a_gain_ends_where_the_measure_does():
    def measured(*areas):
        others = {"accuracy": 1, "balanced_accuracy": 1, "n_comparisons": 1, "seconds": 0}
        return [Measurement(auc=area, **others) for area in areas]

    gain = added_value(["age"], measured(0.6, 0.8, 0.7), measured(1, 0.97, 1), Scheme())["auc"]
    assert gain["low"] < gain["change"] < gain["high"] == pytest.approx(0.3)
