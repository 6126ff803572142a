"""Orthogonal experimental design as a scikit-learn search."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.model_selection._search import BaseSearchCV

from evorules._common.errors import InputError
from evorules._evaluation.taguchi import Factor, Replicates, Setting, search


class TaguchiSearchCV(BaseSearchCV):
    """Like `GridSearchCV`, but tries the rows of an orthogonal array instead of the whole grid.

    Four parameters of three values take 9 settings instead of 81. One more is tried if the array
    lacks it: the setting that joins each parameter's best value. The splits of `cv` are the
    replicates.

    Parameters
    ----------
    estimator : estimator
    param_grid : dict
        Each parameter's name and the values to try. One with a single value is held at it.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`. With several metrics, `refit` names the one to study.

    Attributes
    ----------
    array_ : str
        The name of the array, such as "L9".
    effects_ : dict
        For each parameter that varies: its `levels`, the `mean_test_score` at each, the `delta`
        between the best and the worst of those, and that delta's `rank`.
    best_estimator_, best_params_, best_score_, cv_results_
        As in `GridSearchCV`, and so are its other attributes.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Sequence[Any]],
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[..., int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_grid = param_grid

    def _run_search(self, evaluate_candidates: Callable[[list[Setting]], dict[str, Any]]) -> None:
        factors = as_factors(self.param_grid)
        held = {factor.name: factor.levels[0] for factor in factors if len(factor.levels) == 1}

        def measure(settings: list[Setting]) -> list[Replicates]:
            results = evaluate_candidates([held | setting for setting in settings])
            return self._measurements(results)[-len(settings) :]

        found = search([factor for factor in factors if factor.name not in held], measure)
        effects = found.study.means
        self.array_ = found.array
        self._study = found.study
        self.effects_ = {
            factor.name: {
                "levels": list(factor.levels),
                "mean_test_score": effects.means[number],
                "delta": float(effects.deltas[number]),
                "rank": int(effects.ranks[number]),
            }
            for number, factor in enumerate(effects.factors)
        }

    def _measurements(self, results: dict[str, Any]) -> list[Replicates]:
        metric = "score" if "mean_test_score" in results else self.refit
        if f"mean_test_{metric}" not in results:
            raise InputError("with several metrics, refit must name the one to study")
        splits = [
            name
            for name in results
            if re.fullmatch(rf"split\d+_test_{re.escape(str(metric))}", name)
        ]
        scores = np.column_stack([results[name] for name in splits])
        # A fit that failed counts as the worst that did not.
        is_scored = np.isfinite(scores)
        scores[~is_scored] = scores[is_scored].min() if is_scored.any() else 0.0
        return [Replicates(*row) for row in zip(scores, results["mean_fit_time"], strict=True)]


def as_factors(param_grid: object, name: str = "param_grid") -> list[Factor]:
    if not isinstance(param_grid, Mapping):
        raise InputError(f"{name} must be one dict from parameter names to lists of values")
    ParameterGrid(param_grid)  # checks the lists
    return [Factor(factor, tuple(levels)) for factor, levels in param_grid.items()]
