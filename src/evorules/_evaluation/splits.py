"""Stratified ways of parting rows into those that train a model and those that judge it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from evorules._common.arrays import Bools, Ints
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._data.table import Labels

# Groups that mix classes can leave a class on one side only; such a draw is made again.
_ATTEMPTS = 100


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers in ascending order. Every class that has rows is on both sides."""

    train: Ints
    test: Ints


@dataclass(frozen=True)
class Scheme:
    """Repeated hold-out or, given `folds`, cross-validation. Its splits are numbered from 0."""

    test_share: float = 0.3
    folds: int | None = None

    def split(self, labels: Labels, groups: Ints | None, seed: int, number: int) -> Split:
        run, fold = divmod(number, self.folds or 1)
        draw = (
            partial(hold_outs, test_share=self.test_share)
            if self.folds is None
            else partial(cross_validation, folds=self.folds)
        )
        return draw(labels, runs=1, seed=seed, groups=groups, first_run=run)[fold]

    def describe(self, n_splits: int) -> str:
        if self.folds is None:
            shares = f"{100 * (1 - self.test_share):g}/{100 * self.test_share:g}"
            return f"{n_splits} stratified {shares} split{'s' * (n_splits > 1)}"
        return f"{n_splits // self.folds} × {self.folds}-fold stratified cross-validation"


def hold_outs(
    labels: Labels,
    *,
    runs: int = 30,
    test_share: float = 0.3,
    seed: int = 0,
    groups: Ints | None = None,
    first_run: int = 0,
) -> list[Split]:
    """`runs` random splits that each hold out `test_share` of every class, in whole groups.

    A run depends only on the seed and its number, so any one can be drawn alone.
    """
    check_integer("runs", runs, 1)
    if not (isinstance(test_share, Real) and 0 < test_share < 1):
        raise InputError(f"the share of test rows must be between 0 and 1, not {test_share!r}")

    def held_out(strata: list[Ints], n_groups: int) -> list[Bools]:
        is_test = np.zeros(n_groups, dtype=np.bool_)
        for stratum in strata:
            wanted = int(test_share * len(stratum) + 0.5)
            is_test[stratum[: min(max(wanted, 1), len(stratum) - 1)]] = True
        return [is_test]

    _check_class_sizes(labels, groups, 2, "to hold some out")
    return _draw(held_out, labels, groups, range(first_run, first_run + runs), seed)


def cross_validation(
    labels: Labels,
    *,
    folds: int = 5,
    runs: int = 1,
    seed: int = 0,
    groups: Ints | None = None,
    first_run: int = 0,
) -> list[Split]:
    """`runs` times `folds` splits. Within a run, each row is held out once."""
    check_integer("runs", runs, 1)
    check_integer("folds", folds, 2)

    def held_out(strata: list[Ints], n_groups: int) -> list[Bools]:
        fold_of = np.empty(n_groups, dtype=np.int64)
        fold_of[np.concatenate(strata)] = np.arange(n_groups) % folds
        return [fold_of == fold for fold in range(folds)]

    _check_class_sizes(labels, groups, folds, f"for {folds} folds")
    return _draw(held_out, labels, groups, range(first_run, first_run + runs), seed)


def shuffle_labels(labels: Labels, groups: Ints | None, random: np.random.Generator) -> Labels:
    """Labels that say nothing of their rows, yet follow the groups as the true ones do.

    Groups of one class trade labels with each other. A group of several is shuffled within itself.
    """
    group_of = _number_groups(labels, groups)
    group_codes = labels.codes[np.unique(group_of, return_index=True)[1]]
    is_pure = np.bincount(group_of, labels.codes != group_codes[group_of]) == 0
    group_codes[is_pure] = random.permutation(group_codes[is_pure])
    within = np.empty_like(labels.codes)
    in_random_order = np.lexsort((random.random(len(labels)), group_of))
    within[np.argsort(group_of, kind="stable")] = labels.codes[in_random_order]
    return Labels(np.where(is_pure[group_of], group_codes[group_of], within), labels.classes)


def _number_groups(labels: Labels, groups: Ints | None) -> Ints:
    return np.arange(len(labels)) if groups is None else np.unique_inverse(groups)[1]


def _check_class_sizes(labels: Labels, groups: Ints | None, needed: int, purpose: str) -> None:
    for code in np.flatnonzero(labels.counts()):
        rows = np.flatnonzero(labels.codes == code)
        size, unit = (len(rows), "row") if groups is None else (len(set(groups[rows])), "group")
        if size < needed:
            remedy = f"use at most {size} folds" if size > 1 else "add more, or leave the class out"
            raise InputError(
                f"class {labels.classes[code]!r} has only {size} {unit}{'s' * (size > 1)}, and "
                f"each class needs {needed} {purpose}; {remedy}"
            )


def _draw(
    held_out: Callable[[list[Ints], int], list[Bools]],
    labels: Labels,
    groups: Ints | None,
    runs: range,
    seed: int,
) -> list[Split]:
    """Split by `held_out`, which takes each stratum's groups shuffled and marks the test groups."""
    group_of = _number_groups(labels, groups)
    strata = _strata(labels, group_of)

    def one_run(random: np.random.Generator) -> list[Split]:
        for _ in range(_ATTEMPTS):
            shuffled = [random.permutation(stratum) for stratum in strata]
            tests = [is_test[group_of] for is_test in held_out(shuffled, group_of.max() + 1)]
            if all(_parts_every_class(labels, is_test) for is_test in tests):
                return [Split(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
        raise InputError("there are too few groups to put every class on both sides of a split")

    return [split for run in runs for split in one_run(np.random.default_rng([seed, run]))]


def _strata(labels: Labels, group_of: Ints) -> list[Ints]:
    """The groups, sorted by the rarest class that each holds."""
    rarity = np.argsort(np.argsort(labels.counts(), kind="stable"))
    rarest = np.full(group_of.max() + 1, len(labels.classes))
    np.minimum.at(rarest, group_of, rarity[labels.codes])
    return [np.flatnonzero(rarest == stratum) for stratum in np.unique(rarest)]


def _parts_every_class(labels: Labels, is_test: Bools) -> bool:
    total, held = labels.counts(), labels.take(is_test).counts()
    return bool(np.all((total == 0) | ((held > 0) & (held < total))))
