"""Recognising raw counts, and choosing the few reference genes that measure a sample's depth."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.bounds import LARGEST
from evorules._common.errors import InputError
from evorules._data.table import Table

_FEWEST_GENES, _NEARLY_ALL = 50, 0.9
_ROWS_LOOKED_AT = 512

# Intensities are cut off at a floor or a ceiling, and pixels, grades and genotypes have a ceiling.
# So these shares of their cells lie there. Counts have only a floor of 0, and a long tail.
_AT_A_FLOOR, _AT_A_CEILING = 0.01, 0.001
_LEAST_TAIL = 3.0

_COLUMNS_PER_REFERENCE, _MOST_REFERENCES = 5, 4
_REFERENCE_CANDIDATES = 200
# With fewer counts between them in a typical sample, the references would add more noise than
# they take away.
_LEAST_DEPTH = 20

_STANDARD_ERRORS = 4.0
# A gene that comes in bursts may seem not to follow depth, but it varies more than ages or grades.
_MOST_VARIATION = 0.75


@dataclass(frozen=True, eq=False)
class Counts:
    """The columns that are counts, and those among them whose sum they are divided by.

    `depths` has that sum for each row, and NaN where it is not above 0.
    """

    is_count: Bools
    references: Ints
    depths: Floats

    @classmethod
    def find(cls, table: Table, codes: Ints, is_kept: Bools, most_columns: int) -> Self | None:
        """None unless the table is of raw counts. `codes` are the rows' classes."""
        rows = slice(None, None, math.ceil(len(table) / _ROWS_LOOKED_AT))
        columns = _count_columns(table.take(rows))
        if not len(columns):
            return None
        cells = table.values[rows][:, columns].astype(np.float64)
        counts = np.nan_to_num(cells)
        if not _is_shaped_like_counts(counts):
            return None
        totals = counts.sum(axis=1) + 1
        is_count = _follows_depth(counts, totals, codes[rows], is_kept[columns])
        usable = np.flatnonzero(is_count & ~np.isnan(cells).any(axis=0))
        n_references = min(max(most_columns // _COLUMNS_PER_REFERENCE, 1), _MOST_REFERENCES)
        references = usable[_steadiest(counts[:, usable], totals, n_references)]
        if np.median(counts[:, references].sum(axis=1)) < _LEAST_DEPTH:
            return None
        if most_columns == 1:
            raise InputError(
                "these are raw counts, and a gene needs another to measure the depth of "
                "sequencing, so allow at least 2 features"
            )
        references = np.sort(columns[references])
        depths = table.values[:, references].clip(-LARGEST, LARGEST).sum(axis=1)
        is_count = np.isin(np.arange(len(table.names)), columns[is_count])
        return cls(is_count, references, np.where(depths > 0, depths, np.nan))


def _count_columns(table: Table) -> Ints:
    """Those without negative numbers, if they are nearly all, and mostly hold whole numbers."""
    values, is_number = table.values, ~table.is_categorical
    is_amount = is_number & ~((values < 0) | (values > LARGEST)).any(axis=0)
    if is_amount.sum() < max(_FEWEST_GENES, _NEARLY_ALL * is_number.sum()):
        return np.empty(0, np.int64)
    has_fraction = values > np.floor(values)
    is_whole = is_amount & ~has_fraction.any(axis=0)
    if is_whole.sum() >= _NEARLY_ALL * is_amount.sum():
        return np.flatnonzero(is_whole)
    # Estimated counts share out the reads that fit several genes.
    is_estimated = 2 * has_fraction[:, is_amount].sum() < (values[:, is_amount] > 0).sum()
    return np.flatnonzero(is_amount & is_estimated)


def _is_shaped_like_counts(counts: Floats) -> bool:
    least, most = counts.min(), counts.max()
    has_floor = least > 0 and np.mean(counts == least) > _AT_A_FLOOR
    has_ceiling = np.sum(counts == most) > max(_AT_A_CEILING * np.count_nonzero(counts), 2)
    return bool(most >= _LEAST_TAIL * counts.mean() and not has_floor and not has_ceiling)


def _follows_depth(counts: Floats, totals: Floats, codes: Ints, is_kept: Bools) -> Bools:
    """Tells genes from whole numbers such as age, by how they rise with depth within a class.

    On a log scale the slope is 1 for a gene and 0 for the others. In doubt a column is a gene,
    unless it is kept, or is often 1 and never more.
    """
    seen, expected = np.log1p(counts), np.log1p(np.outer(totals / totals.sum(), counts.sum(axis=0)))
    for code in np.unique(codes):
        for logs in seen, expected:
            logs[codes == code] -= logs[codes == code].mean(axis=0)
    spreads = (expected**2).sum(axis=0) + 1e-12
    slopes = (seen * expected).sum(axis=0) / spreads
    errors = np.sqrt((((seen - slopes * expected) ** 2).sum(axis=0) + 1) / len(seen) / spreads)
    is_flag = (counts.max(axis=0) <= 1) & (counts.mean(axis=0) > 0.25)
    is_gene = (slopes > 0.5) & (slopes > _STANDARD_ERRORS * errors)
    is_other = (np.abs(slopes) < 0.25) & (1 - slopes > _STANDARD_ERRORS * errors)
    is_other &= counts.std(axis=0) < _MOST_VARIATION * counts.mean(axis=0)
    return is_gene | ~(is_other | is_flag | is_kept)


def _steadiest(counts: Floats, totals: Floats, n_references: int) -> Ints:
    """Abundant columns, chosen one by one so that their sum keeps in step with the totals."""
    shares = np.median(counts / totals[:, None], axis=0)
    left = np.argsort(-shares, kind="stable")[:_REFERENCE_CANDIDATES].tolist()
    chosen: list[int] = []
    while left and len(chosen) < n_references:
        sums = counts[:, chosen].sum(axis=1, keepdims=True) + counts[:, left] + 0.5
        # The second part is Poisson's variance of the logarithm, in samples a quarter as deep.
        unsteadiness = np.log(sums / totals[:, None]).var(axis=0) + (4 / sums).mean(axis=0)
        chosen.append(left.pop(unsteadiness.argmin()))
    return np.array(chosen, np.int64)
