"""Algorithms 1 and 2 of Jędrzejowicz and Jędrzejowicz (2018): base genes and their metagene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from operator import attrgetter
from typing import Literal, NamedTuple, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Records, Words
from evorules._common.bounds import LARGEST
from evorules._common.checks import check_choice, check_integer, check_number
from evorules._data.table import Table
from evorules._model.expressions import Rule
from evorules._rules.decoding import decode_comparison, decode_gene
from evorules._rules.kernels.bits import LINE, WORD, empty_bits, pack_rows
from evorules._rules.kernels.comparisons import COMPARISON, Rows, padded_columns
from evorules._rules.kernels.evolution import ROULETTE, Breeding, Buffers
from evorules._rules.kernels.fitness import NO_GAIN, Accuracy, Objective
from evorules._rules.kernels.genes import FIRST_TERMINAL, LONGEST_HEAD, Genes
from evorules._rules.kernels.gep import Runs, Terminals, evolve_base_genes, evolve_gene, express

# Each base gene's terminals are drawn ahead, so that their outcomes can be packed into bits once.
N_COMPARISONS = 1024
SHORTEST_HEAD = 8
TOURNAMENT_SIZE = 3

_rates = attrgetter(*Breeding._fields[3:])


@dataclass(frozen=True)
class Sample:
    """Rows, which of them are of class 1, and the weights of that class and of the rest."""

    table: Table
    is_positive: Bools
    class_weights: tuple[float, float] = (1.0, 1.0)

    def reduced(self, random: np.random.Generator, percent: float) -> Self:
        """So many percent of the rows, drawn with replacement."""
        rows = random.integers(len(self.table), size=max(round(len(self.table) * percent / 100), 1))
        return replace(self, table=self.table.take(rows), is_positive=self.is_positive[rows])

    def select(self, columns: Ints) -> Self:
        return replace(self, table=self.table.select(columns))

    @cached_property
    def columns(self) -> Floats:
        return padded_columns(self.table.values, LINE * WORD)

    @cached_property
    def ranges(self) -> Floats:
        """(2, columns): each one's least and greatest finite value, or NaN."""
        finite = np.where(np.isfinite(self.columns), self.columns, np.nan)
        extremes = [extreme.reduce(finite, axis=1) for extreme in (np.fmin, np.fmax)]
        return np.clip(extremes, -LARGEST, LARGEST)

    @cached_property
    def planes(self) -> Words:
        return pack_rows(np.array([self.is_positive, ~self.is_positive]))

    @cached_property
    def accuracy(self) -> Accuracy:
        positive, negative = self.class_weights
        n_positive = int(np.count_nonzero(self.is_positive))
        n_negative = len(self.is_positive) - n_positive
        total = n_positive * positive + n_negative * negative or 1.0
        return Accuracy(n_negative * negative / total, positive / total, negative / total)


@dataclass(frozen=True)
class Evolved:
    """A run's last generation. `history` has each one's best and mean fitness and mean length."""

    genes: Genes
    best: int
    history: Floats
    terminal: Callable[[int], Rule]

    def rule(self, index: int | None = None) -> Rule:
        return decode_gene(
            self.genes[self.best if index is None else index].tolist(), self.terminal
        )


class BaseGene(NamedTuple):
    """A run, and the comparisons that its terminals stand for."""

    run: Evolved
    comparisons: Records

    def outcomes(self, sample: Sample, room: Words) -> Words:
        """The best gene's, as a row of `room`, which has one for each terminal and head symbol."""
        gene = self.run.genes[self.run.best]
        return room[express(gene, self.comparisons, sample.columns, np.empty(WORD), room)]


@dataclass(frozen=True, kw_only=True)
class GEP:
    """How one gene or metagene is evolved."""

    population_size: int = 100
    generations: int = 100
    head_length: int | None = None
    mutation_rate: float = 0.8
    is_rate: float = 0.2
    ris_rate: float = 0.2
    one_point_rate: float = 0.3
    two_point_rate: float = 0.3
    selection: Literal["roulette", "tournament"] = "roulette"

    def __post_init__(self) -> None:
        check_integer("population_size", self.population_size, 2, 100_000)
        check_integer("generations", self.generations, 1, 100_000)
        if self.head_length is not None:
            check_integer("head_length", self.head_length, 2, LONGEST_HEAD)
        for field in fields(GEP):
            if field.name.endswith("_rate"):
                check_number(field.name, getattr(self, field.name), 0, 1)
        check_choice("selection", self.selection, ("roulette", "tournament"))

    def base_genes(
        self, randoms: Sequence[np.random.Generator], sample: Sample, columns: Ints, table: Table
    ) -> list[BaseGene]:
        """Evolve a rule for each generator, on a sample that has the given `columns` of `table`."""
        pools, n_rows = np.zeros((len(randoms), N_COMPARISONS), COMPARISON), len(sample.table)
        rows = Rows(sample.columns, np.arange(len(columns)), sample.table.is_categorical, 0, n_rows)
        terminals = Terminals(
            pools, _generators(randoms), rows, sample.ranges, columns, np.empty(WORD)
        )
        bits = empty_bits(N_COMPARISONS + self._head(len(columns)), n_rows)
        runs = self._new_runs(randoms, sample, bits, N_COMPARISONS)
        bests = np.empty(len(randoms), np.int64)
        evolve_base_genes(runs, terminals, bests)
        results = zip(runs.genes, bests.tolist(), runs.histories, pools, strict=True)
        return [
            BaseGene(Evolved(genes, best, history, partial(decode_comparison, pool, table)), pool)
            for genes, best, history, pool in results
        ]

    def metagene(
        self, random: np.random.Generator, sample: Sample, base: list[BaseGene]
    ) -> Evolved:
        """Evolve a rule whose terminals are the base genes."""
        bits = empty_bits(len(base) + self._head(len(base)), len(sample.table))
        room = empty_bits(N_COMPARISONS + LONGEST_HEAD, len(sample.table))
        for row, gene in enumerate(base):
            bits[row] = gene.outcomes(sample, room)
        rule_of = cache(lambda index: base[index].run.rule())
        return self.evolve(random, sample, bits, len(base), rule_of)

    def _head(self, n_inputs: int) -> int:
        return self.head_length or min(max(n_inputs, SHORTEST_HEAD), LONGEST_HEAD)

    def evolve(
        self,
        random: np.random.Generator,
        sample: Sample,
        bits: Words,
        n_terminals: int,
        terminal: Callable[[int], Rule],
    ) -> Evolved:
        """`bits` has a row for each terminal's outcomes, then a spare one for each head symbol."""
        runs = self._new_runs([random], sample, bits, n_terminals)
        return Evolved(runs.genes[0], evolve_gene(runs), runs.histories[0], terminal)

    def _new_runs(
        self, randoms: Sequence[np.random.Generator], sample: Sample, bits: Words, n_terminals: int
    ) -> Runs:
        head = len(bits) - n_terminals
        tournament = ROULETTE if self.selection == "roulette" else TOURNAMENT_SIZE
        return Runs(
            _generators(randoms),
            np.empty((len(randoms), self.population_size, 2 * head + 1), np.int16),
            np.empty((len(randoms), self.generations, 3)),
            Objective(bits, sample.planes, 0, bits.shape[1], np.zeros(0), sample.accuracy, NO_GAIN),
            Breeding(FIRST_TERMINAL, n_terminals, tournament, *map(float, _rates(self))),
            Buffers.allocate(self.population_size, head),
        )


def _generators(randoms: Sequence[np.random.Generator]) -> Words:
    return np.array([random.bit_generator.random_raw(1) for random in randoms])
