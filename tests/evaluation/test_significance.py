import numpy as np
import pytest
from scipy import stats

from evorules._evaluation.significance import anova, permutation_p, wilcoxon_mark


def test_anova_and_tukey_match_scipy_on_groups_of_unequal_size():
    random = np.random.default_rng(0)
    groups = [random.normal(mean, size=size) for mean, size in ((0, 5), (1, 9), (2, 7))]
    found, tukey = anova(groups), stats.tukey_hsd(*groups)
    assert (found.f, found.p) == pytest.approx(tuple(stats.f_oneway(*groups)))
    assert (found.degrees_between, found.degrees_within) == (2, 18)
    for pair in found.pairs:
        assert pair.difference == pytest.approx(tukey.statistic[pair.first, pair.second])
        assert pair.tukey_p == pytest.approx(tukey.pvalue[pair.first, pair.second])
        assert pair.fisher_p < pair.tukey_p


def test_fisher_on_two_groups_is_the_t_test():
    groups = list(np.random.default_rng(1).normal(size=(2, 8)))
    assert anova(groups).pairs[0].fisher_p == pytest.approx(stats.ttest_ind(*groups).pvalue)


@pytest.mark.filterwarnings("error")
def test_groups_without_noise_are_surely_equal_or_surely_different():
    found = anova([np.full(3, 0.1), np.full(7, 0.1), np.full(4, 0.5)])
    assert found.p == pytest.approx(0)
    assert [pair.tukey_p for pair in found.pairs] == pytest.approx([1, 0, 0], abs=1e-6)
    assert anova([np.full(3, 0.1), np.full(7, 0.1)]).p == 1


def test_wilcoxon_marks_say_whether_the_first_is_better():
    random = np.random.default_rng(2)
    low = random.random(30)
    high = low + random.normal(0.1, 0.1, 30)
    assert wilcoxon_mark(high, low) == ("+", pytest.approx(stats.wilcoxon(high, low).pvalue))
    assert wilcoxon_mark(low, high)[0] == "−"
    assert wilcoxon_mark(low, random.permutation(low))[0] == "="
    assert wilcoxon_mark(np.full(30, 0.1 + 0.2), np.full(30, 0.3)) == ("=", 1)


def test_the_true_labels_count_as_one_shuffling():
    assert permutation_p(0.9, np.full(19, 0.5)) == 0.05
    assert permutation_p(0.5, np.array([0.4, 0.5, 0.6])) == 0.75
