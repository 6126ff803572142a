"""The 2018 paper's evolutions, several to a call, so that threads seldom need the interpreter."""

from typing import NamedTuple

from evorules._common.arrays import Floats, Ints, Records, Words
from evorules._learning.jit import kernel, step
from evorules._rules.kernels.comparisons import Rows, compare_rows
from evorules._rules.kernels.evolution import Breeding, Buffers, evolve
from evorules._rules.kernels.fitness import Objective
from evorules._rules.kernels.genes import FIRST_TERMINAL, Genes, coding_part, evaluate, randomise
from evorules._rules.kernels.proposals import draw_uniformly
from evorules._rules.kernels.thresholds import move_off_values


class Runs(NamedTuple):
    """Evolutions from scratch. The first three have a row for each; they share the rest in turn.

    A run lasts for as many generations as its history has rows.
    """

    generators: Words
    genes: Genes
    histories: Floats
    objective: Objective
    breeding: Breeding
    buffers: Buffers


@step
def _evolve_from_scratch(runs: Runs, number: int) -> int:
    generators, populations, histories, objective, breeding, buffers = runs
    generator, genes, history = generators[number], populations[number], histories[number]
    for index in range(len(genes)):
        randomise(generator, genes[index], breeding.n_functions, breeding.n_terminals)
    return evolve(generator, genes, objective, breeding, len(history), buffers, history)


@kernel
def evolve_gene(runs: Runs) -> int:
    """A lone run, on terminals whose outcomes are already in the objective."""
    return _evolve_from_scratch(runs, 0)


class Terminals(NamedTuple):
    """For each run, room for comparisons and a generator to draw them on the `rows` with.

    `ranges` is as for `draw_uniformly`. `places` says where each column is in the whole table, and
    `sums` is room for a word of rows.
    """

    comparisons: Records
    generators: Words
    rows: Rows
    ranges: Floats
    places: Ints
    sums: Floats


@kernel
def evolve_base_genes(runs: Runs, terminals: Terminals, best: Ints) -> None:
    """Find each run's `best` gene. Afterwards the comparisons refer to the whole table."""
    pools, generators, rows, ranges, places, sums = terminals
    bits = runs.objective.bits
    for number in range(len(best)):
        draw_uniformly(generators[number], rows, ranges, pools[number])
        for index, comparison in enumerate(pools[number]):
            compare_rows(comparison, rows.columns, 0, bits.shape[1], sums, bits[index])
        best[number] = _evolve_from_scratch(runs, number)
        gene = runs.genes[number, best[number]]
        for symbol in gene[: coding_part(gene).length]:
            if symbol >= FIRST_TERMINAL:
                move_off_values(pools[number, symbol - FIRST_TERMINAL], rows)
        for comparison in pools[number]:
            comparison.column = places[comparison.column]


@kernel
def express(gene: Genes, comparisons: Records, columns: Floats, sums: Floats, bits: Words) -> int:
    """The row of `bits` with the gene's outcomes. Only the comparisons that it uses are made."""
    coding, n_words = coding_part(gene), bits.shape[1]
    for symbol in gene[: coding.length]:
        if symbol >= FIRST_TERMINAL:
            terminal = symbol - FIRST_TERMINAL
            compare_rows(comparisons[terminal], columns, 0, n_words, sums, bits[terminal])
    return int(evaluate(gene, coding, bits, 0, n_words))
