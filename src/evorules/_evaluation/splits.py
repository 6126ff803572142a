"""Stratified ways of parting rows into those that train a model and those that judge it."""

from dataclasses import dataclass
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

    def __post_init__(self) -> None:
        if self.folds is not None:
            check_integer("folds", self.folds, 2)
        if not (isinstance(share := self.test_share, Real) and 0 < share < 1):
            raise InputError(f"the share of test rows must be between 0 and 1, not {share!r}")

    def split(self, labels: Labels, groups: Ints | None, seed: int, number: int) -> Split:
        """It depends only on the seed and its number, so any one can be drawn alone."""
        purpose = f"for {self.folds} folds" if self.folds else "to hold some out"
        _check_class_sizes(labels, groups, self.folds or 2, purpose)
        run, fold = divmod(number, self.folds or 1)
        random, group_of = np.random.default_rng([seed, run]), _number_groups(labels, groups)
        strata = _strata(labels, group_of)
        for _ in range(_ATTEMPTS):
            fold_of = self._assign([random.permutation(stratum) for stratum in strata])[group_of]
            if all(_parts_every_class(labels, fold_of == each) for each in range(self.folds or 1)):
                return Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        raise InputError("there are too few groups to put every class on both sides of a split")

    def _assign(self, strata: list[Ints]) -> Ints:
        """The fold that holds out each group. A hold-out has only fold 0, and -1 for the rest."""
        fold_of = np.full(sum(map(len, strata)), -1)
        if self.folds:
            fold_of[np.concatenate(strata)] = np.arange(len(fold_of)) % self.folds
            return fold_of
        for stratum in strata:
            wanted = int(self.test_share * len(stratum) + 0.5)
            fold_of[stratum[: min(max(wanted, 1), len(stratum) - 1)]] = 0
        return fold_of

    def describe(self, n_splits: int) -> str:
        if self.folds is None:
            shares = f"{100 * (1 - self.test_share):g}/{100 * self.test_share:g}"
            return f"{n_splits} stratified {shares} split{'s' * (n_splits > 1)}"
        return f"{n_splits // self.folds} × {self.folds}-fold stratified cross-validation"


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


def _strata(labels: Labels, group_of: Ints) -> list[Ints]:
    """The groups, sorted by the rarest class that each holds."""
    rarity = np.argsort(np.argsort(labels.counts(), kind="stable"))
    rarest = np.full(group_of.max() + 1, len(labels.classes))
    np.minimum.at(rarest, group_of, rarity[labels.codes])
    return [np.flatnonzero(rarest == stratum) for stratum in np.unique(rarest)]


def _parts_every_class(labels: Labels, is_test: Bools) -> bool:
    total, held = labels.counts(), labels.take(is_test).counts()
    return bool(np.all((total == 0) | ((held > 0) & (held < total))))
