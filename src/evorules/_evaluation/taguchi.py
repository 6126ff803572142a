"""Orthogonal experimental design: try the rows of an array, then read off each factor's effect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._evaluation.orthogonal import choose_design
from evorules._evaluation.significance import Anova, anova, f_test

Setting = dict[str, Any]

# Solved effects are rounded to so many digits of the largest response, so that ties stay ties.
_DIGITS = 12


@dataclass(frozen=True)
class Factor:
    """A setting and the values to try."""

    name: str
    levels: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Effects:
    """A response table: for each factor, the mean response at each of its levels."""

    factors: Sequence[Factor]
    means: Sequence[Floats]

    @property
    def deltas(self) -> Floats:
        return np.array([np.ptp(levels) for levels in self.means])

    @property
    def ranks(self) -> Ints:
        """1 for the factor with the largest delta. Equal deltas share a rank."""
        return 1 + (self.deltas[:, None] < self.deltas).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Study:
    """An analysed design. `design` is (rows, factors) of level numbers from 0.

    `responses` has each row's replicates. `times` is None if they were not measured,
    and `signal_to_noise` if a response is not above 0. Without replicates there is no `anova`,
    which compares the rows, and no `factor_p`, the p-value of each factor's effect. `best` is the
    level number of each factor with the best mean response, and `best_row` the best row.
    """

    factors: Sequence[Factor]
    design: Ints
    responses: Sequence[Floats]
    means: Effects
    signal_to_noise: Effects | None
    times: Effects | None
    anova: Anova | None
    factor_p: Floats | None
    best: tuple[int, ...]
    best_row: int


@dataclass(frozen=True, eq=False)
class Replicates:
    """One setting's replicates, and the mean time that one took."""

    responses: Floats
    seconds: float


Measure = Callable[[list[Setting]], list[Replicates]]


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
    """The response tables and tests for the replicates of each row of `design`.

    Effects are those of an additive model, fitted by least squares. In an orthogonal design they
    are each level's plain mean; in any other, that mean freed of the other factors' effects.
    """
    indicators = [
        np.eye(len(factor.levels))[at] for factor, at in zip(factors, design.T, strict=True)
    ]
    if np.linalg.matrix_rank(np.hstack(indicators)) <= sum(len(f.levels) - 1 for f in factors):
        raise InputError(
            "these trials cannot tell one factor's effect from another's; add other combinations "
            "of levels, or leave out a column that is not a factor (--ignore)"
        )

    def effects(of_rows: Floats) -> Effects:
        return Effects(factors, _level_means(indicators, of_rows))

    def factor_p(factor: int) -> float:
        of_trials = [np.repeat(each, list(map(len, responses)), axis=0) for each in indicators]
        others = [np.ones((len(trials), 1)), *of_trials[:factor], *of_trials[factor + 1 :]]
        gain = _fitted(of_trials, trials) - _fitted(others, trials)
        return f_test(float(gain @ gain), len(factors[factor].levels) - 1, responses)[1]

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
        factor_p=np.array([factor_p(n) for n in range(len(factors))]) if replicated else None,
        best=tuple(int(best_of(levels)) for levels in means.means),
        best_row=int(best_of(row_means)),
    )


def setting_at(factors: Sequence[Factor], levels: Sequence[int] | Ints) -> Setting:
    return {factor.name: factor.levels[at] for factor, at in zip(factors, levels, strict=True)}


def _fitted(indicators: Sequence[Floats], responses: Floats) -> Floats:
    matrix = np.hstack(indicators)
    return matrix @ np.linalg.lstsq(matrix, responses - responses.mean())[0]


def _level_means(indicators: Sequence[Floats], responses: Floats) -> list[Floats]:
    """For each factor, the mean that the model expects if every row were at each of its levels."""
    mean, unit = responses.mean(), np.abs(responses).max() or 1.0
    solved = np.linalg.lstsq(np.hstack(indicators), (responses - mean) / unit)[0]
    by_factor = np.split(solved, np.cumsum([each.shape[1] for each in indicators[:-1]], dtype=int))
    return [
        mean + unit * (effects - rows.mean(axis=0) @ effects).round(_DIGITS)
        for effects, rows in zip(by_factor, indicators, strict=True)
    ]


def _signal_to_noise(responses: Sequence[Floats], smaller_is_better: bool) -> Floats:
    """Taguchi's ratio for each row, in decibels. It is larger for better and steadier responses."""
    power = 2.0 if smaller_is_better else -2.0
    return np.array([-10 * np.log10(np.mean(row**power)) for row in responses])
