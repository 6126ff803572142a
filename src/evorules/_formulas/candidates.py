"""The terms that a signature is chosen from: scaled columns, tests, and evolved interactions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._formulas.counts import Counts
from evorules._formulas.interactions import Interaction
from evorules._formulas.screening import best_of_each, informatively_missing
from evorules._formulas.signature import Imitation
from evorules._formulas.teacher import Classes, Teacher
from evorules._formulas.terminals import Terminals, scaled_robustly, with_short_numbers
from evorules._learning.batch import Training
from evorules._model.expressions import Expression

# A new sample is unlike the few that were seen. So each term is taken to have noise of its own,
# whose variance is this over the number of rows, and the weight is spread over many. Kept columns
# have no others to share it with, and get little.
NOISE, NOISE_OF_KEPT = 40.0, 2.0

_FEWEST_CANDIDATES, _CANDIDATES_PER_COLUMN = 150, 3

# Several terms may read one column, such as tests of its categories.
_EXTRA_TERMS = 20

_LEAST_RELIABILITY = 0.4
_LEAST_SPREAD = 1e-6


@dataclass(frozen=True, eq=False)
class Signature:
    """Chosen terms. `values` (terms, rows) are their expressions' values times their `units`.

    `weights` is (terms, positives), and gives scores with a standard deviation of 1.
    """

    terms: Ints
    values: Floats
    units: Floats
    means: Floats
    weights: Floats

    @classmethod
    def of(
        cls, terms: Ints, values: Floats32, units: Floats, weights: Floats, classes: Classes
    ) -> Self:
        """The weightiest terms come first."""
        spread = float(np.linalg.norm(weights.T @ classes.centred(values)))
        weights = weights / max(spread, _LEAST_SPREAD)
        order = np.argsort(-np.abs(weights).max(axis=1) * units, kind="stable")
        ordered = values[order].astype(np.float64)
        return cls(terms[order], ordered, units[order], ordered @ classes.shares, weights[order])

    def scores(self) -> Floats:
        """(positives, rows)."""
        return self.weights.T @ (self.values - self.means[:, None])


class Candidates(Protocol):
    def signature(
        self, classes: Classes, random: np.random.Generator | None = None, deadline: float = 0.0
    ) -> Signature:
        """The best for the rows that have weight: evolved with `random`, else a quick one."""

    def expression(self, term: int) -> Expression: ...


@dataclass(frozen=True, eq=False)
class ScaledColumns:
    """The terminals and then the interactions. `values` is (terms, rows).

    Times its entry of `units`, a term has the same noise as any other.
    """

    terminals: Terminals
    values: Floats32
    units: Floats32
    is_kept: Bools
    most_columns: int
    interactions: Sequence[Interaction] = ()

    @classmethod
    def of(cls, training: Training, is_kept_column: Bools, most_columns: int) -> Self:
        table, labels = training.table, training.labels
        terminals = Terminals.of(table).with_gap_tests(informatively_missing(table, labels))
        if not most_columns:
            terminals = terminals.take(np.flatnonzero(is_kept_column[terminals.columns]))
        elif counts := Counts.find(table, labels.codes, is_kept_column, most_columns):
            terminals = replace(terminals, counts=counts)
            most_columns -= int(np.sum(~is_kept_column[counts.references]))
        # With few rows, outliers mislead most.
        limit = 1.5 if len(table) < len(terminals) else 2.0
        terminals = scaled_robustly(terminals, limit, training.jobs)
        values, is_kept = terminals.values(), is_kept_column[terminals.columns]
        # A test spans 0 to 1, and counts as a number from −1 to 1.
        units = np.where(terminals.is_test, 2, 1).astype(np.float32)
        if (genes := ~terminals.is_test & ~is_kept).any():
            if genes.sum() > values.shape[1]:
                units[genes] = _reliabilities(terminals.scales[genes])
            size = np.sqrt(np.mean(values[genes].var(axis=1) * units[genes] ** 2))
            units[genes] /= size if size > _LEAST_SPREAD else 1
        return cls(terminals, values, units, is_kept, most_columns)

    def with_interactions(self, interactions: Sequence[Interaction]) -> Self:
        values = np.array([term.values for term in interactions], np.float32)
        return replace(
            self,
            values=np.vstack([self.values, values]),
            units=np.append(self.units, 1 / values.std(axis=1)),
            is_kept=np.append(self.is_kept, np.zeros(len(values), np.bool_)),
            interactions=interactions,
        )

    def signature(
        self, classes: Classes, random: np.random.Generator | None = None, deadline: float = 0.0
    ) -> Signature:
        values = self.values * self.units[:, None]
        teacher, centred = Teacher.of(values, classes, self.is_kept), classes.centred(values)
        noise = np.where(self.is_kept, NOISE_OF_KEPT, NOISE) / classes.n_rows
        # The teacher reads the same noisy terms.
        cross = centred @ teacher.scores + noise[:, None] * teacher.weights
        count = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_COLUMN * self.most_columns)
        best = [best_of_each(np.abs(merits), count) for merits in (cross, teacher.weights)]
        terms = np.unique(np.concatenate([*best, np.flatnonzero(self.is_kept)]))
        rows = centred[terms].astype(np.float64)
        imitation = Imitation(
            rows @ rows.T + np.diag(noise[terms]),
            cross[terms],
            self._reads(terms),
            self.is_kept[terms],
            self.most_columns,
            most_terms=self.most_columns + _EXTRA_TERMS,
        )
        chosen = imitation.best(random, deadline)
        terms, weights = terms[chosen], imitation.weights(chosen)
        return Signature.of(terms, values[terms], self.units[terms].astype(float), weights, classes)

    def expression(self, term: int) -> Expression:
        if term >= len(self.terminals):
            return self.interactions[term - len(self.terminals)].expression
        return with_short_numbers(self.terminals.take(np.array([term]))).expression(0)

    def _reads(self, terms: Ints) -> Bools:
        """(terms, columns), over the columns that some of these terms read, but the kept ones."""
        first = len(self.terminals)
        leaves = [self.interactions[t - first].terminals if t >= first else [t] for t in terms]
        owners, read = np.repeat(range(len(terms)), list(map(len, leaves))), np.concatenate(leaves)
        columns, places = np.unique(self.terminals.columns[read], return_inverse=True)
        reads = np.zeros((len(terms), len(columns)), np.bool_)
        reads[owners, places] = ~self.is_kept[read]
        return reads


def _reliabilities(spreads: Floats) -> Floats:
    """A gene that hardly varies is mostly the instrument's noise, as in SAM's statistic.

    The floor keeps a column in play that is merely measured in other units.
    """
    return np.maximum(spreads / (spreads + np.median(spreads) / 2), _LEAST_RELIABILITY)
