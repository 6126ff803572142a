"""One training of Inc-GEP: base genes from a chunk, a metagene from the next, and their vote."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evorules._common.arrays import Bools
from evorules._learning.threads import map_on_threads
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Always, Rule
from evorules._model.spec import Term
from evorules._rules.gep import BaseGene, Evolved, Sample

if TYPE_CHECKING:
    from evorules._rules.incremental_gep import IncrementalGEP

# A thread needs the interpreter between pieces, and may have to wait for it. So a piece has several
# genes, but no more individuals × generations × rows than take a few hundredths of a second.
_MOST_WORK_IN_A_PIECE = 400_000_000
_FEWEST_ROWS_COUNTED = 4000  # on fewer, breeding takes most of the time
_PIECES_A_THREAD = 3


class Contest(NamedTuple):
    """One class against the rest, in the training that is due after `n_learned` labels."""

    n_learned: int
    code: int
    older: Sample


class Verdict(NamedTuple):
    """A class's rule, the rows of `sample` that it covers, and its runs, the metagene's last."""

    rule: Rule
    sample: Sample
    covered: Bools
    runs: list[Evolved]


class Trainer:
    """Each gene has a seed of its own, so which thread evolves it changes nothing."""

    def __init__(self, settings: "IncrementalGEP", seed: int, jobs: int) -> None:
        self._settings, self._seed, self._jobs = settings, seed, jobs

    def train(self, contest: Contest, newer: Sample) -> Verdict:
        if not newer.table.names:
            return _verdict(Always(bool(newer.is_positive.mean() > 0.5)), newer, [])
        base = self._base_genes(contest)
        settings, random = self._settings, self._random(contest)
        sample = newer.reduced(random, settings.meta_rows) if settings.reduces else newer
        metagene = settings.metagene(random, sample, base)
        return _verdict(metagene.rule(), newer, [*(gene.run for gene in base), metagene])

    def _base_genes(self, contest: Contest) -> list[BaseGene]:
        numbers, size = range(self._settings.base_rules), self._genes_in_a_piece()
        pieces = [numbers[first : first + size] for first in numbers[::size]]
        evolved = map_on_threads(partial(self._evolve, contest), pieces, self._jobs)
        return list(chain.from_iterable(evolved))

    def _genes_in_a_piece(self) -> int:
        settings = self._settings
        if settings.reduces:  # each has a sample of its own
            return 1
        n_rows = max(settings.chunk_size, _FEWEST_ROWS_COUNTED)
        fitting = _MOST_WORK_IN_A_PIECE // (
            settings.population_size * settings.generations * n_rows
        )
        return max(min(fitting, settings.base_rules // (_PIECES_A_THREAD * self._jobs)), 1)

    def _evolve(self, contest: Contest, numbers: range) -> list[BaseGene]:
        settings, sample = self._settings, contest.older
        randoms = [self._random(contest, number) for number in numbers]
        columns = np.arange(len(sample.table.names))
        if settings.reduces:
            [random] = randoms
            columns = random.permutation(columns)[: settings.attributes]
            sample = sample.select(columns).reduced(random, settings.base_rows)
        return settings.base_genes(randoms, sample, columns, contest.older.table)

    def _random(self, contest: Contest, *branch: int) -> np.random.Generator:
        key = contest.n_learned, contest.code, *branch
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))


def _verdict(rule: Rule, sample: Sample, runs: list[Evolved]) -> Verdict:
    return Verdict(rule, sample, evaluate(rule, sample.table) > 0, runs)


def vote(verdicts: Sequence[Verdict], commonest: int) -> tuple[list[float], list[Term], float]:
    """Starting points, terms and the worth of a point.

    One metagene decides alone, as sure as it was accurate. Of several that hold, the most precise
    wins, and if none holds, the commonest class.
    """
    if not verdicts:
        return [0.0], [], 1.0
    if len(verdicts) == 1:
        [(rule, sample, covered, _)] = verdicts
        right = int((covered == sample.is_positive).sum())
        log_odds = math.log((right + 1) / (len(covered) - right + 1))
        return [1.0, 0.0], [Term(rule, (0.0, 2.0))], max(round(log_odds, 2), 0.01)
    one_hot, terms = np.eye(len(verdicts)), []
    for position, (rule, sample, covered, _) in enumerate(verdicts):
        are_right = sample.is_positive[covered]
        points = 2 + round(10 * int(are_right.sum()) / (len(are_right) + 1))
        terms.append(Term(rule, tuple((points * one_hot[position]).tolist())))
    return one_hot[commonest].tolist(), terms, 0.3
