"""Base genes of the 2018 paper, several to a call, so that threads seldom need the interpreter."""

from typing import NamedTuple

from evorules._common.arrays import Floats, Ints, Records, Words
from evorules._learning.jit import kernel
from evorules._rules.kernels.comparisons import compare_rows
from evorules._rules.kernels.evolution import Runs, evolve_from_scratch
from evorules._rules.kernels.genes import FIRST_TERMINAL, Genes, coding_part, evaluate
from evorules._rules.kernels.proposals import Rows, draw_uniformly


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
            comparison.column = places[comparison.column]
        best[number] = evolve_from_scratch(runs, number)


@kernel
def express(gene: Genes, comparisons: Records, columns: Floats, sums: Floats, bits: Words) -> int:
    """The row of `bits` with the gene's outcomes. Only the comparisons that it uses are made."""
    coding, n_words = coding_part(gene), bits.shape[1]
    for symbol in gene[: coding.length]:
        if symbol >= FIRST_TERMINAL:
            terminal = symbol - FIRST_TERMINAL
            compare_rows(comparisons[terminal], columns, 0, n_words, sums, bits[terminal])
    return int(evaluate(gene, coding, bits, 0, n_words))
