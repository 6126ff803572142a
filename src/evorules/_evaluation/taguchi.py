"""Orthogonal experimental design: try the rows of an array, then read off each factor's effect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._evaluation.orthogonal import choose_design
from evorules._evaluation.results import Effects, Factor, Study
from evorules._evaluation.significance import anova, f_test

Setting = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Measured:
    """One setting's replicates, and the mean time that one took."""

    responses: Floats
    seconds: float


Measure = Callable[[list[Setting]], list[Measured]]


@dataclass(frozen=True, eq=False)
class Search:
    array: str
    study: Study
    best: Setting


def search(factors: Sequence[Factor], measure: Measure) -> Search:
    """Find the setting with the largest response.

    Joining each factor's best level assumes that the factors do not interact. So that setting is
    measured too, and has to beat the array's best row.
    """
    array, study = run_study(factors, measure)
    best = setting_at(factors, study.design[study.best_row])
    if not (study.design == study.best).all(axis=1).any():
        joined = setting_at(factors, study.best)
        if measure([joined])[0].responses.mean() > study.responses[study.best_row].mean():
            best = joined
    return Search(array, study, best)


def run_study(factors: Sequence[Factor], measure: Measure) -> tuple[str, Study]:
    """The name of the smallest array that fits, and what measuring its rows shows."""
    if not factors:
        raise InputError("there is nothing to tune: give at least one factor")
    for factor in factors:
        if len(factor.levels) < 2:
            raise InputError(f"factor {factor.name} needs at least two levels to compare")
    design = choose_design([len(factor.levels) for factor in factors])
    rows = measure([setting_at(factors, levels) for levels in design.rows])
    seconds = np.array([row.seconds for row in rows])
    return design.name, analyse(factors, design.rows, [row.responses for row in rows], seconds)


def analyse(
    factors: Sequence[Factor],
    design: Ints,
    responses: Sequence[Floats],
    seconds: Floats | None = None,
    *,
    smaller_is_better: bool = False,
) -> Study:
    """The response tables and tests for the replicates of each row of `design`."""

    def effects(of_rows: Floats) -> Effects:
        return Effects(factors, [np.bincount(at, of_rows) / np.bincount(at) for at in design.T])

    def factor_p(levels: Ints) -> float:
        level_of_trial = np.repeat(levels, [len(row) for row in responses])
        groups = [trials[level_of_trial == level] for level in np.unique(levels)]
        return f_test(groups, replicates=responses)[1]

    trials = np.concatenate(responses)
    row_means = np.array([row.mean() for row in responses])
    means = effects(row_means)
    best_of = np.argmin if smaller_is_better else np.argmax
    replicated = len(trials) > len(responses)
    return Study(
        factors=factors,
        design=design,
        responses=responses,
        means=means,
        signal_to_noise=(
            effects(_signal_to_noise(responses, smaller_is_better)) if trials.min() > 0 else None
        ),
        times=None if seconds is None else effects(seconds),
        anova=anova(responses) if replicated else None,
        factor_p=np.array([factor_p(levels) for levels in design.T]) if replicated else None,
        best=tuple(int(best_of(levels)) for levels in means.means),
        best_row=int(best_of(row_means)),
    )


def setting_at(factors: Sequence[Factor], levels: Sequence[int] | Ints) -> Setting:
    return {factor.name: factor.levels[at] for factor, at in zip(factors, levels, strict=True)}


def _signal_to_noise(responses: Sequence[Floats], smaller_is_better: bool) -> Floats:
    """Taguchi's ratio for each row, in decibels. It is larger for better and steadier responses."""
    power = 2.0 if smaller_is_better else -2.0
    return np.array([-10 * np.log10(np.mean(row**power)) for row in responses])
