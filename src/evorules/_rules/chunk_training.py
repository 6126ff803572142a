"""One training of Inc-GEP: base genes from a chunk, and a metagene from the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from evorules._common.arrays import Bools
from evorules._learning.threads import map_on_threads
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Always, Rule
from evorules._model.spec import Term
from evorules._rules.gep import GEP, BaseGene, Evolved, Sample

# A thread needs the interpreter between pieces, and may have to wait for it. So a piece has several
# genes, but no more individuals × generations × rows than take a few hundredths of a second.
_MOST_WORK_IN_A_PIECE = 400_000_000
_FEWEST_ROWS_COUNTED = 4000  # on fewer, breeding takes most of the time
_PIECES_A_THREAD = 3


class ClassRule(NamedTuple):
    """One class against the rest: the rows of `sample` that it covers, and the runs behind it."""

    rule: Rule
    sample: Sample
    covered: Bools
    runs: list[Evolved]


@dataclass(frozen=True, kw_only=True)
class ChunkTraining(GEP):
    """The paper's ch, NB, NA, RB and RM. Inc-GEP1 reduces nothing, so it ignores the last three."""

    variant: Literal["inc-gep1", "inc-gep2", "inc-gep3"] = "inc-gep2"
    chunk_size: int = 500
    base_rules: int = 20
    attributes: int | None = None
    base_rows: float = 50
    meta_rows: float = 50

    @property
    def reduces(self) -> bool:
        return self.variant != "inc-gep1"

    def train(self, older: Sample, newer: Sample, key: tuple[int, ...], jobs: int) -> ClassRule:
        """`key` is the seed and what sets this training apart. The metagene's run comes last."""
        if newer.table.names:
            pieces = map_on_threads(partial(self._evolve, older, key), self._pieces(jobs), jobs)
            base, random = list(chain.from_iterable(pieces)), _random(*key)
            sample = newer.reduced(random, self.meta_rows) if self.reduces else newer
            metagene = self.metagene(random, sample, base)
            rule, runs = metagene.rule(), [*(gene.run for gene in base), metagene]
        else:
            rule, runs = Always(bool(newer.is_positive.mean() > 0.5)), []
        return ClassRule(rule, newer, evaluate(rule, newer.table) > 0, runs)

    def _pieces(self, jobs: int) -> list[range]:
        """The base genes' numbers. Where data is reduced, each gene has a sample of its own."""
        work = self.population_size * self.generations * max(self.chunk_size, _FEWEST_ROWS_COUNTED)
        most = min(_MOST_WORK_IN_A_PIECE // work, self.base_rules // (_PIECES_A_THREAD * jobs))
        numbers, size = range(self.base_rules), 1 if self.reduces else max(most, 1)
        return [numbers[first : first + size] for first in numbers[::size]]

    def _evolve(self, older: Sample, key: tuple[int, ...], numbers: range) -> list[BaseGene]:
        """Each gene has a seed of its own, so which thread evolves it changes nothing."""
        randoms = [_random(*key, number) for number in numbers]
        sample, columns = older, np.arange(len(older.table.names))
        if self.reduces:
            [random] = randoms
            columns = random.permutation(columns)[: self.attributes]
            sample = older.select(columns).reduced(random, self.base_rows)
        return self.base_genes(randoms, sample, columns, older.table)


def _random(seed: int, *task: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=task))


def combine(rules: Sequence[ClassRule], commonest: int) -> tuple[list[float], list[Term], float]:
    """Intercepts, terms and the worth of a point.

    One metagene decides alone, as sure as it was accurate. Of several that hold, the most precise
    wins, and if none holds, the commonest class.
    """
    if not rules:
        return [0.0], [], 1.0
    if len(rules) == 1:
        [(rule, sample, covered, _)] = rules
        right = int((covered == sample.is_positive).sum())
        log_odds = math.log((right + 1) / (len(covered) - right + 1))
        return [1.0, 0.0], [Term(rule, (0.0, 2.0))], max(round(log_odds, 2), 0.01)
    one_hot, terms = np.eye(len(rules)), []
    for position, (rule, sample, covered, _) in enumerate(rules):
        are_right = sample.is_positive[covered]
        points = 2 + round(10 * int(are_right.sum()) / (len(are_right) + 1))
        terms.append(Term(rule, tuple((points * one_hot[position]).tolist())))
    return one_hot[commonest].tolist(), terms, 0.3
