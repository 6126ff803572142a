"""Algorithms 1 and 2 of Jędrzejowicz and Jędrzejowicz (2018): base genes and their metagene."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Ints, Words
from evorules._common.checks import check_choice, check_integer, check_number
from evorules._kernels.boolean.comparisons import COMPARISON, Records
from evorules._kernels.boolean.evolution import ROULETTE, Breeding, Nursery, evolve_from_scratch
from evorules._kernels.boolean.fitness import NO_GAIN, Objective
from evorules._kernels.boolean.genes import FIRST_TERMINAL, LONGEST_HEAD, Genes, express
from evorules._kernels.boolean.proposals import Rows, draw_uniformly
from evorules._learners.decoding import decode_comparison, decode_gene
from evorules._learners.samples import Sample, empty_bit_rows
from evorules._models.expressions import Rule

# Each base gene's terminals are drawn ahead, so that their outcomes can be packed into bits once.
N_COMPARISONS = 1024
SHORTEST_HEAD = 8
TOURNAMENT_SIZE = 3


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
    """A run over comparisons, and its best gene's outcomes on the metagene's rows."""

    run: Evolved
    outcomes: Words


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

    def base_gene(
        self, random: np.random.Generator, sample: Sample, columns: Ints, meta_sample: Sample
    ) -> BaseGene:
        """Evolve a rule on a sample that has the given `columns` of the metagene's sample."""
        pool = np.zeros(N_COMPARISONS, COMPARISON)
        is_categorical, n_rows = sample.table.is_categorical, len(sample.table)
        rows = Rows(sample.columns, np.arange(len(columns)), is_categorical, 0, n_rows)
        draw_uniformly(_generator(random), rows, sample.ranges, pool)
        bits = sample.compare(pool, self._head(len(columns)))
        pool["column"] = columns[pool["column"]]
        table = meta_sample.table
        run = self.evolve(
            random, sample, bits, len(pool), lambda index: decode_comparison(pool[index], table)
        )
        return BaseGene(run, _outcomes(run.genes[run.best], pool, meta_sample))

    def metagene(
        self, random: np.random.Generator, sample: Sample, base: list[BaseGene]
    ) -> Evolved:
        """Evolve a rule whose terminals are the base genes."""
        bits = empty_bit_rows(len(base) + self._head(len(base)), len(sample.table))
        bits[: len(base)] = [gene.outcomes for gene in base]
        return self.evolve(random, sample, bits, len(base), lambda index: base[index].run.rule())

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
        head = len(bits) - n_terminals
        genes = np.empty((self.population_size, 2 * head + 1), np.int16)
        history = np.empty((self.generations, 3))
        breeding = Breeding(
            FIRST_TERMINAL,
            n_terminals,
            ROULETTE if self.selection == "roulette" else TOURNAMENT_SIZE,
            *(float(getattr(self, rate)) for rate in Breeding._fields[3:]),
        )
        nursery = Nursery.allocate(self.population_size, head)
        objective = Objective(
            bits, sample.planes, 0, bits.shape[1], np.zeros(0), sample.accuracy, NO_GAIN
        )
        best = evolve_from_scratch(_generator(random), genes, objective, breeding, nursery, history)
        return Evolved(genes, best, history, terminal)


def _outcomes(gene: Genes, pool: Records, sample: Sample) -> Words:
    """Only the gene's own comparisons are made, so its terminals are numbered anew."""
    gene, is_terminal = gene.copy(), gene >= FIRST_TERMINAL
    own = pool[gene[is_terminal] - FIRST_TERMINAL]
    gene[is_terminal] = FIRST_TERMINAL + np.arange(len(own))
    bits = sample.compare(own, len(gene) // 2)
    return bits[express(gene, bits)].copy()


def _generator(random: np.random.Generator) -> Words:
    return random.bit_generator.random_raw(1)
