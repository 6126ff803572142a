import numpy as np
import pytest

from evorules import InputError
from evorules._data.table import Labels
from evorules._evaluation.splits import Scheme, shuffle_labels


def labelled(*counts):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return Labels(codes, tuple("abcdef"[: len(counts)]))


def hold_outs(labels, runs=30, seed=0, groups=None):
    return [Scheme().split(labels, groups, seed, number) for number in range(runs)]


def cross_validation(labels, folds=5, runs=1, groups=None):
    return [Scheme(folds=folds).split(labels, groups, 0, number) for number in range(runs * folds)]


def test_hold_outs_are_stratified_distinct_and_seeded():
    labels = labelled(47, 25)
    splits = hold_outs(labels)
    assert len({tuple(split.test) for split in splits}) == 30
    for split in splits:
        assert labels.take(split.test).counts().tolist() == [14, 8]
        assert sorted([*split.train, *split.test]) == list(range(72))
    assert np.array_equal(hold_outs(labels, runs=1)[0].test, splits[0].test)
    assert not np.array_equal(hold_outs(labels, seed=1)[0].test, splits[0].test)


def test_cross_validation_holds_each_row_out_once_a_run():
    labels = labelled(31, 12, 7)
    splits = cross_validation(labels, folds=5, runs=2)
    for run in (splits[:5], splits[5:]):
        assert sorted(np.concatenate([split.test for split in run])) == list(range(50))
        assert np.ptp([labels.take(split.test).counts() for split in run], axis=0).max() == 1


@pytest.mark.parametrize("scheme", [hold_outs, cross_validation])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_group_stays_on_one_side(scheme, mixed):
    labels = labelled(60, 30, 20)
    groups = np.arange(110) % 9 + (0 if mixed else 100 * labels.codes)
    for split in scheme(labels, runs=5, groups=groups):
        assert not set(groups[split.train]) & set(groups[split.test])
        assert labels.take(split.train).counts().all()
        assert labels.take(split.test).counts().all()


def test_two_rows_of_a_class_go_one_to_each_side():
    labels = labelled(60, 2)
    assert all(labels.take(split.test).counts()[1] == 1 for split in hold_outs(labels))


def test_a_class_too_small_is_named_with_what_would_do():
    with pytest.raises(InputError, match=r"class 'b' has only 1 row, .* needs 2"):
        hold_outs(labelled(60, 1))
    with pytest.raises(InputError, match=r"class 'b' has only 3 rows, .* at most 3 folds"):
        cross_validation(labelled(60, 3), folds=5)
    with pytest.raises(InputError, match="only 1 group"):
        hold_outs(labelled(9, 9), groups=labelled(9, 9).codes)


def test_shuffled_labels_keep_the_pattern_of_the_groups():
    groups = np.repeat(np.arange(40), 2)
    labels = Labels(np.array([0] * 20 + [1] * 20 + [0, 1] * 20), ("a", "b"))
    pairs = shuffle_labels(labels, groups, np.random.default_rng(0)).codes.reshape(-1, 2)
    of_one_class, mixed = pairs[:20], pairs[20:]
    assert sorted(of_one_class.sum(axis=1)) == [0] * 10 + [2] * 10
    assert 0 < of_one_class[:10].sum() < 20
    assert (mixed.sum(axis=1) == 1).all()
    assert 0 < mixed[:, 0].sum() < 20
