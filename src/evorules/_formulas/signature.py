"""The few terms whose weighted sum best imitates the teacher, found by a genetic algorithm."""

import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints

_POPULATION_SIZE, _GENERATIONS = 16, 8
# The chance that an offspring may choose one of its parents' terms, and any other term.
_INHERITANCE, _MUTATION = 0.85, 0.1

# A term must explain this share of what all the candidates together would.
_LEAST_GAIN = 0.001
_LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Imitation:
    """The problem of choosing among candidate terms, which needs no rows.

    `covariance` is the terms', with noise. `cross` is (terms, positives): their covariance with the
    teacher's scores. `reads` is (terms, columns), for those that count towards `most_columns`.
    The terms that are `is_kept` are in every signature, beside at most `most_terms` others.
    """

    covariance: Floats
    cross: Floats
    reads: Bools
    is_kept: Bools
    most_columns: int
    most_terms: int

    def best(self, random: np.random.Generator | None = None, deadline: float = 0.0) -> Ints:
        """The best signature found by `deadline`. Without `random`, that of forward selection."""
        free, others = self._beside_kept(), np.flatnonzero(~self.is_kept)
        if len(others):
            everything = np.ones((1, len(others)), np.bool_)
            chosen = free._evolve(random, deadline) if random else free.select(everything)[0][0]
            others = others[chosen]
        return np.append(np.flatnonzero(self.is_kept), others)

    def weights(self, terms: Ints) -> Floats:
        """(terms, positives): the least-squares imitation by these terms."""
        among = self.covariance[np.ix_(terms, terms)]
        return np.linalg.solve(among, self.cross[terms]).astype(np.float64)

    def select(self, pools: Bools) -> tuple[Bools, Floats]:
        """Forward selection within each of `pools` (signatures, terms), all at once.

        Gives the signatures, and the variance of the teacher's scores that each explains, less the
        terms' penalties. Each step adds a row to a Cholesky factor of the covariance.
        """
        each, reads = np.arange(len(pools)), self.reads.T.astype(np.float32)
        cross = np.tile(self.cross, (len(pools), 1, 1))
        variances = np.tile(self.covariance.diagonal(), (len(pools), 1))
        factor = np.empty((len(pools), min(self.most_terms, len(self.cross)), len(self.cross)))
        chosen, is_read = np.zeros_like(pools), np.zeros((len(pools), len(reads)), np.bool_)
        fitness = np.zeros(len(pools))
        for step in range(factor.shape[1]):
            n_columns = is_read.sum(axis=1, keepdims=True) + ~is_read @ reads
            is_allowed = pools & ~chosen & (n_columns <= self.most_columns)
            gains = np.einsum("stp,stp->st", cross, cross) / variances
            if step == 0:
                penalty = _LEAST_GAIN * gains.max()
            gains = (gains - penalty) * is_allowed
            best = gains.argmax(axis=1)
            if not (grows := gains[each, best] > 0).any():
                break
            fitness += gains[each, best] * grows
            chosen[each, best] |= grows
            is_read |= self.reads[best] & grows[:, None]
            unit = (grows / np.sqrt(variances[each, best]))[:, None]
            explained = (factor[each, None, :step, best] @ factor[:, :step])[:, 0]
            factor[:, step] = (self.covariance[best] - explained) * unit
            cross -= factor[:, step, :, None] * (cross[each, best] * unit)[:, None]
            variances = np.maximum(variances - factor[:, step] ** 2, _LEAST_VARIANCE)
        return chosen, fitness

    def _evolve(self, random: np.random.Generator, deadline: float) -> Bools:
        """An offspring is selected from most of its two parents' terms and a few others.

        Forward selection never takes back a term. Here one may be left out of the pool, so its
        place goes to terms that are better together. The fittest distinct signatures survive.
        """
        shape = _POPULATION_SIZE, len(self.cross)
        pools = random.random(shape) < 0.5
        pools[0] = True
        population, fitness = self.select(pools)
        for _ in range(_GENERATIONS):
            if time.monotonic() >= deadline:
                break
            parents = population[random.integers(len(population), size=(2, _POPULATION_SIZE))]
            pools = random.random(shape) < np.where(parents.any(axis=0), _INHERITANCE, _MUTATION)
            offspring, theirs = self.select(pools)
            population, fitness = np.vstack([population, offspring]), np.append(fitness, theirs)
            places = {signature.tobytes(): place for place, signature in enumerate(population)}
            survivors = sorted(places.values(), key=lambda at: -fitness[at])[:_POPULATION_SIZE]
            population, fitness = population[survivors], fitness[survivors]
        return population[fitness.argmax()]

    def _beside_kept(self) -> Self:
        """The problem of the other terms, with what the kept ones explain taken out of them."""
        kept, free = self.is_kept, ~self.is_kept
        between = self.covariance[np.ix_(kept, free)]
        slopes = np.linalg.solve(self.covariance[np.ix_(kept, kept)], between).T
        return replace(
            self,
            covariance=self.covariance[np.ix_(free, free)] - slopes @ between,
            cross=self.cross[free] - slopes @ self.cross[kept],
            reads=self.reads[free],
            is_kept=kept[free],
        )
