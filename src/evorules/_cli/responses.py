"""Analysing trials that were run elsewhere."""

from pathlib import Path
from typing import Any

import numpy as np

from evorules._cli.console import say
from evorules._common.arrays import Ints
from evorules._common.errors import InputError
from evorules._data.options import ReadOptions
from evorules._data.reading.whole import read_features
from evorules._data.table import Table
from evorules._evaluation.orthogonal import is_orthogonal
from evorules._evaluation.results import Factor, Study
from evorules._evaluation.taguchi import analyse

# Every pair of settings is compared, and Tukey's distribution is slow to compute.
_MOST_SETTINGS = 100


def analyse_file(path: Path, options: ReadOptions, smaller_is_better: bool) -> Study:
    """One row a trial: the factors' levels, then the result. Rows alike are replicates."""
    table = read_features(path, options, note=say)
    result = options.target or table.names[-1]
    _check(table, result, path)
    columns = [column for column, name in enumerate(table.names) if name != result]
    factors, levels = zip(*(_factor(table, column, path) for column in columns), strict=True)
    design, row_of = np.unique(np.column_stack(levels), axis=0, return_inverse=True)
    if len(design) > _MOST_SETTINGS:
        raise InputError(
            f"{path}: {len(design):,} different settings are more than the limit of "
            f"{_MOST_SETTINGS}; --ignore leaves out a column that is not a factor"
        )
    if not is_orthogonal(design):
        say(
            "The trials are not an orthogonal design, so one factor's effect may be another's. "
            "Each row must hold one result; --ignore leaves out a column that is not a factor."
        )
    results = table.values[:, table.names.index(result)]
    responses = [results[row_of.ravel() == row] for row in range(len(design))]
    return analyse(factors, design, responses, smaller_is_better=smaller_is_better)


def _check(table: Table, result: str, path: Path) -> None:
    if len(table.names) < 2 or result not in table.names:
        raise InputError(f"{path}: it needs a column for each factor, and one of results")
    if table.is_categorical[table.names.index(result)]:
        raise InputError(f"{path}: the results, in column {result!r}, must be numbers")
    for trial, column in np.argwhere(~np.isfinite(table.values))[:1]:
        raise InputError(f"{path}: trial {trial + 1} has no value in {table.names[column]!r}")


def _factor(table: Table, column: int, path: Path) -> tuple[Factor, Ints]:
    """A column's distinct values in ascending order, and each trial's place among them."""
    name = table.names[column]
    values: list[Any] = [
        table.categories[value] if table.is_categorical[column] else _plain(value)
        for value in table.values[:, column].tolist()
    ]
    places = {level: place for place, level in enumerate(sorted(set(values)))}
    if len(places) < 2:
        raise InputError(f"{path}: column {name!r} never varies; leave it out with --ignore")
    return Factor(name, tuple(places)), np.array([places[value] for value in values])


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
