"""Algorithms 1 and 2 of Jędrzejowicz and Jędrzejowicz (2018): base genes and their metagene."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Words
from evorules._common.bounds import LARGEST
from evorules._common.checks import check_choice, check_integer, check_number
from evorules._data.table import Table
from evorules._kernels.boolean.bits import WORD
from evorules._kernels.boolean.comparisons import COMPARISON, compare_all
from evorules._kernels.boolean.evolution import ROULETTE, Breeding, Nursery, evolve_from_scratch
from evorules._kernels.boolean.fitness import NO_GAIN, Accuracy, Objective
from evorules._kernels.boolean.genes import FIRST_TERMINAL, LONGEST_HEAD, Genes
from evorules._kernels.boolean.proposals import Rows, draw_uniformly
from evorules._learners.decoding import decode_comparison, decode_gene, padded_columns
from evorules._models.evaluation import evaluate
from evorules._models.expressions import Always, Rule

# Each base gene's terminals are drawn ahead, so that their outcomes can be packed into bits once.
N_COMPARISONS = 1024
SHORTEST_HEAD = 8
TOURNAMENT_SIZE = 3

# Rows are padded to whole vectors of words, so that no loop has a slow ending.
_VECTOR = 8 * WORD


@dataclass(frozen=True)
class Sample:
    """Rows, which of them are of class 1, and the weights of that class and of the rest."""

    table: Table
    is_positive: Bools
    class_weights: tuple[float, float] = (1.0, 1.0)

    def reduced(self, random: np.random.Generator, percent: float | None) -> "Sample":
        """So many percent of the rows, drawn with replacement; all of them for None."""
        if percent is None:
            return self
        rows = random.integers(len(self.table), size=max(round(len(self.table) * percent / 100), 1))
        return Sample(self.table.take(rows), self.is_positive[rows], self.class_weights)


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

    def base_gene(self, random: np.random.Generator, sample: Sample) -> Evolved:
        """Evolve a rule over comparisons of the sample's columns."""
        table, columns = sample.table, padded_columns(sample.table.values, _VECTOR)
        finite = np.where(np.isfinite(columns), columns, np.nan)
        ranges = np.array([extreme.reduce(finite, axis=1) for extreme in (np.fmin, np.fmax)])
        usable = np.flatnonzero(~np.isnan(ranges[0]))
        if not len(usable):
            return self.metagene(random, sample, [Always(True), Always(False)])
        pool = np.zeros(N_COMPARISONS, COMPARISON)
        rows = Rows(columns, usable, table.is_categorical, 0, len(table))
        draw_uniformly(_generator(random), rows, ranges.clip(-LARGEST, LARGEST), pool)
        bits = _bit_rows(len(pool) + self._head(len(columns)), len(table))
        compare_all(pool, columns, np.empty(WORD), bits)
        return self.evolve(
            random, sample, bits, len(pool), lambda i: decode_comparison(pool[i], table)
        )

    def metagene(self, random: np.random.Generator, sample: Sample, rules: list[Rule]) -> Evolved:
        """Evolve a rule whose terminals are `rules`."""
        outcomes = np.zeros((len(rules) + self._head(len(rules)), len(sample.table)), bool)
        for index, rule in enumerate(rules):
            outcomes[index] = evaluate(rule, sample.table)
        return self.evolve(random, sample, pack_rows(outcomes), len(rules), rules.__getitem__)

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
        objective = _accuracy(sample, bits)
        best = evolve_from_scratch(_generator(random), genes, objective, breeding, nursery, history)
        return Evolved(genes, best, history, terminal)


def draw_attributes(random: np.random.Generator, columns: Ints, count: int | None) -> Ints:
    return (
        columns if count is None or count >= len(columns) else random.permutation(columns)[:count]
    )


def _bit_rows(count: int, n_rows: int) -> Words:
    """Zeros that start on a cache line, since a vector across two takes twice as long."""
    n_bytes = -(-n_rows // _VECTOR) * _VECTOR // 8
    room = np.zeros(count * n_bytes + _VECTOR // 8, np.uint8)
    start = -room.ctypes.data % (_VECTOR // 8)
    return room[start : start + count * n_bytes].view(np.uint64).reshape(count, -1)


def pack_rows(outcomes: Bools) -> Words:
    """(anything, rows) as (anything, words)."""
    bits, packed = _bit_rows(*outcomes.shape), np.packbits(outcomes, axis=1, bitorder="little")
    bits.view(np.uint8)[:, : packed.shape[1]] = packed
    return bits


def _generator(random: np.random.Generator) -> Words:
    return random.bit_generator.random_raw(1)


def _accuracy(sample: Sample, bits: Words) -> Objective:
    classes = np.array([sample.is_positive, ~sample.is_positive])
    positive, negative = sample.class_weights
    n_positive, n_negative = (int(np.count_nonzero(rows)) for rows in classes)
    total = n_positive * positive + n_negative * negative or 1.0
    accuracy = Accuracy(n_negative * negative / total, positive / total, negative / total)
    return Objective(bits, pack_rows(classes), 0, bits.shape[1], np.zeros(0), accuracy, NO_GAIN)
