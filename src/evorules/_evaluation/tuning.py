"""Tuning one of our methods by orthogonal design, and confirming what was found."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from evorules._common.errors import InputError
from evorules._data.table import Table
from evorules._evaluation.results import Factor, Tuning
from evorules._evaluation.runner import Runner
from evorules._evaluation.splits import Scheme
from evorules._evaluation.taguchi import Measured, Setting, search
from evorules._evaluation.trials import Data, HoldOutTrial, StreamTrial, Trial, column
from evorules._learning.stream import StreamSettings


@dataclass(frozen=True)
class Bench:
    """Where a method's settings are measured. Replicate n has the same split and seed for all."""

    data: Data
    runner: Runner
    configure: Callable[[Setting], Any]
    metric: str
    replicates: int
    seed: int = 0

    def measure(
        self, settings: list[Setting], what: str = "Tuning", skip: int = 0
    ) -> list[Measured]:
        numbers = range(skip, skip + self.replicates)
        tasks = [[(self.data, self._trial(setting, n)) for n in numbers] for setting in settings]
        measured = [
            Measured(column(outcomes, self.metric), float(column(outcomes, "seconds").mean()))
            for outcomes in self.runner.run(what, tasks)
        ]
        for setting, row in zip(settings, measured, strict=True):
            if np.isnan(row.responses).any():
                shown = ", ".join(f"{name}={value}" for name, value in setting.items())
                raise InputError(
                    f"no row was scored with {shown or 'the starting settings'}: "
                    f"{len(self.data.table):,} rows are too few to make a model first"
                )
        return measured

    def _trial(self, setting: Setting, number: int) -> Trial:
        settings = self.configure(setting)
        if is_stream_method(settings):
            return StreamTrial(settings, self.seed, number)
        return HoldOutTrial(settings, Scheme(), self.seed, number)


def is_stream_method(settings: object) -> TypeGuard[StreamSettings]:
    return isinstance(settings, StreamSettings)


def tune(method: str, factors: Sequence[Factor], bench: Bench) -> Tuning:
    """Search the factors, then set the best against the starting settings in fresh replicates."""
    found = search(factors, bench.measure)
    untuned = _untuned(factors, bench)
    best, starting = bench.measure([found.best, untuned], "Confirming", skip=bench.replicates)
    fresh = "seeds" if is_stream_method(bench.configure({})) else "splits and seeds"
    return Tuning(
        method=method,
        metric=bench.metric,
        array=found.array,
        study=found.study,
        best=found.best,
        untuned=untuned,
        confirmed_on=f"{bench.replicates} fresh {fresh}",
        best_scores=best.responses,
        starting_scores=starting.responses,
    )


def _untuned(factors: Sequence[Factor], bench: Bench) -> Setting:
    """No change, unless the stream ends before the default chunks have made a model."""
    settings, n_rows = bench.configure({}), len(bench.data.table)
    if not is_stream_method(settings) or n_rows > settings.rhythm().first_model_after:
        return {}
    return {factor.name: max(factor.levels) for factor in factors if factor.name == "chunk_size"}


def default_factors(method: str, table: Table) -> list[Factor]:
    """The settings that matter most to a method, at levels that suit the table's size."""
    n_rows, n_columns = table.values.shape
    chunks = {"chunk_size": [max(2, n_rows // parts) for parts in (100, 30, 10)]}
    genes = {"base_rules": [10, 20, 30]}
    reduced = {
        "attributes": [math.ceil(n_columns * thirds / 3) for thirds in (1, 2, 3)],
        "base_rows": [20, 50, 80],
    }
    trees = {"max_depth": [4, 7, 10], "tournament_size": [3, 6, 9], "generations": [10, 25, 50]}
    levels: dict[str, dict[str, list[Any]]] = {
        "adaptive": {"update_every": [1, 4, 16], "max_comparisons": [5, 15, 60]},
        "inc-gep1": chunks | genes,
        "inc-gep2": chunks | reduced | genes,
        "inc-gep3": chunks | reduced | genes,
        "rule": {"max_comparisons": [4, 8, 15, 30], "class_weight": [None, "balanced"]},
        "formula": {"max_features_used": [5, 10, 20, 40]},
    }
    chosen = levels.get(method, trees | {"population_size": [128, 256, 1024]})
    return varying(Factor(name, tuple(values)) for name, values in chosen.items())


def varying(factors: Iterable[Factor]) -> list[Factor]:
    """Without repeated levels, and without the factors that are then left with one."""
    distinct = (replace(factor, levels=tuple(dict.fromkeys(factor.levels))) for factor in factors)
    return [factor for factor in distinct if len(factor.levels) > 1]
