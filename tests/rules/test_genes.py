"""Genes, their operators and the generation loop, against slow twins and the 2018 paper."""

import numba
import numpy as np
import pytest

from evorules._data.tabulate import as_table
from evorules._learning.random import new_generator
from evorules._model import evaluation
from evorules._model.expressions import Comparison, Not, Or
from evorules._rules.decoding import decode_comparison, decode_gene
from evorules._rules.gep import GEP, Sample
from evorules._rules.kernels import comparisons, evolution, variation
from evorules._rules.kernels.bits import WORD, empty_bits, pack_rows
from evorules._rules.kernels.comparisons import COMPARISON, NO_COLUMN, compare_rows, padded_columns
from evorules._rules.kernels.evolution import Buffers, hold_tournaments, spin_roulette
from evorules._rules.kernels.genes import (
    AND,
    FIRST_TERMINAL,
    NOT,
    OR,
    coding_length,
    coding_part,
    copy_gene,
    evaluate,
    evaluate_row,
    randomise,
    same_expression,
)
from tests.rules import slow_twins as slow

# Called from Python, the steps wrap around in NumPy's integers, which warn of it.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")

T = FIRST_TERMINAL
HEAD, N_TERMINALS = 6, 9


@numba.njit
def on_one_row(gene, pool, row):
    return evaluate_row(gene, pool, row)


@numba.njit
def has_changed(parent, child, length):
    return evolution._has_changed(parent, child, length)


def random_genes(count, seed=0):
    generator, population = new_generator(seed), np.zeros((count, 2 * HEAD + 1), np.int16)
    for gene in population:
        randomise(generator, gene, FIRST_TERMINAL, N_TERMINALS)
    return population


def single(*parts):
    """Comparisons from (operator, attribute counted from 1, constant), as the paper writes them."""
    records = [(column - 1, NO_COLUMN, relation, 0.0, value) for relation, column, value in parts]
    return np.array(records, COMPARISON)


def test_figure_1_reads_breadth_first():
    pool = single((comparisons.ABOVE, 1, 0.57), (comparisons.AT_MOST, 10, 0.16))
    gene = np.array([OR, T, NOT, T + 1, T, T, T], np.int16)
    table = as_table({f"attribute{number}": [0.0] for number in range(1, 11)})
    assert coding_length(gene) == 4
    assert decode_gene(gene.tolist(), lambda index: decode_comparison(pool, table, index)) == Or(
        (Comparison("attribute1", ">", 0.57), Not(Comparison("attribute10", "<=", 0.16)))
    )


def test_figure_2_and_equation_4():
    equal, below = comparisons.EQUAL, comparisons.BELOW
    pool = single((equal, 2, 0.8), (equal, 3, 2.5), (equal, 3, 0), (below, 2, 0), (equal, 1, 0))
    row = np.array([1.2, 0.8, 2.5])
    base_genes = [[AND, T, T + 1], [AND, NOT, T + 2, T + 3], [T + 4]]
    outcomes = [on_one_row(np.array(gene, np.int16), pool, row) for gene in base_genes]
    assert outcomes == [True, False, False]

    metagene = np.array([OR, AND, T, T + 1, T + 2], np.int16)
    bits = pack_rows(np.array([*outcomes, False, False])[:, None])
    assert slow.unpacked(
        bits[evaluate(metagene, coding_part(metagene), bits, 0, 1)], 1
    ).tolist() == [True]


def test_comparisons_as_bits_on_one_row_and_in_a_model_agree():
    random = np.random.default_rng(0)
    rows = random.choice([np.nan, -1.0, -0.0, 0.0, 0.5, np.nextafter(0.5, 1), 2.0], (150, 3))
    pool = np.zeros(60, COMPARISON)
    pool["column"], pool["value"] = random.integers(3, size=60), random.choice([0, 0.5, 1], 60)
    pool["operator"], pool["other"] = np.arange(60) % 7, NO_COLUMN
    pairs = pool[40:]
    pairs["operator"] %= 2
    pairs["other"], pairs["factor"] = (pairs["column"] + 1) % 3, -0.25
    bits, table = np.zeros((60, 3), np.uint64), as_table(rows)
    compare = numba.njit(lambda *arguments: compare_rows(*arguments))
    for comparison, outcomes in zip(pool, bits, strict=True):
        compare(comparison, padded_columns(rows), 0, 3, np.empty(WORD), outcomes)
    for index, comparison in enumerate(pool):
        expected = [slow.holds(comparison, row) for row in rows]
        assert slow.unpacked(bits[index], 150).tolist() == expected
        assert [on_one_row(np.array([T + index], np.int16), pool, row) for row in rows] == expected
        rule = decode_comparison(pool, table, index)
        assert evaluation.evaluate(rule, table).tolist() == expected


@pytest.mark.parametrize("selection", ["roulette", "tournament"])
@pytest.mark.parametrize(("n_rows", "head"), [(1, 6), (64, 2), (700, 6), (513, 16), (3000, 64)])
def test_the_compiled_loop_scores_its_last_generation_as_the_twin_does(selection, n_rows, head):
    random = np.random.default_rng(n_rows)
    terminals = random.random((N_TERMINALS, n_rows)) < 0.5
    is_positive = (terminals[0] ^ terminals[1]) | (terminals[2] & terminals[3])
    sample = Sample(as_table(terminals.T), is_positive)
    bits = pack_rows(np.vstack([terminals, np.zeros((head, n_rows), bool)]))
    settings = GEP(population_size=21, generations=30, selection=selection)
    run = settings.evolve(random, sample, bits, N_TERMINALS, terminal=None)

    accuracies = [(slow.outcomes(gene, terminals) == is_positive).mean() for gene in run.genes]
    lengths = [len(slow.symbols_of(slow.tree_of(gene))) for gene in run.genes]
    expected = [max(accuracies), np.mean(accuracies), np.mean(lengths)]
    assert run.history[-1] == pytest.approx(expected)
    assert accuracies[run.best] == max(accuracies)
    assert (np.diff(run.history[:, 0]) >= 0).all(), "the elite was lost"
    assert (run.genes[:, head:] >= FIRST_TERMINAL).all()


def test_a_base_gene_finds_a_rule_of_two_comparisons():
    random = np.random.default_rng(0)
    rows = random.random((500, 4))
    sample = Sample(as_table(rows), (rows[:, 0] > 0.5) ^ (rows[:, 2] > 0.4))
    settings, columns = GEP(selection="tournament", generations=300), np.array([2, 1, 0])
    [gene] = settings.base_genes([random], sample.select(columns), columns, sample.table)
    run, outcomes = gene.run, gene.outcomes(sample, empty_bits(1100, 500))
    covered = evaluation.evaluate(run.rule(), sample.table)
    assert slow.unpacked(outcomes, 500).tolist() == covered.tolist()
    accuracy = (covered == sample.is_positive).mean()
    assert accuracy == pytest.approx(run.history[-1, 0])
    assert accuracy > 0.95


@pytest.mark.parametrize("head", [2, 8, 17])
def test_base_genes_evolved_in_one_call_are_as_if_each_were_alone(head):
    rows = np.random.default_rng(0).random((300, 4))
    sample = Sample(as_table(rows), rows[:, 0] > rows[:, 2])
    settings = GEP(population_size=21, generations=20, head_length=head)

    def evolved(*seeds):
        randoms = [np.random.default_rng(seed) for seed in seeds]
        genes = settings.base_genes(randoms, sample, np.arange(4), sample.table)
        return [(run.rule(), run.genes.tolist(), run.history.tolist()) for run, _ in genes]

    assert evolved(1, 2, 3) == evolved(1) + evolved(2) + evolved(3)


@pytest.mark.parametrize("head", [2, 7, 15, 16, 64])
def test_only_the_coding_part_counts_for_sameness(head):
    parent, child = Buffers.allocate(1, head).genes[:, 0]
    gene, other = parent[: 2 * head + 1], child[: 2 * head + 1]
    for n_functions in range(head + 1):
        gene[:] = np.where(np.arange(len(gene)) < n_functions, OR, T + np.arange(len(gene)))
        length = 2 * n_functions + 1
        assert coding_part(gene) == (length, 2**n_functions - 1)
        for changed in range(len(gene)):
            copy_gene(gene, other)
            other[changed] += 1
            assert same_expression(gene, other) == (changed >= length)
            assert has_changed(parent, child, length) == (changed < length)


def test_each_child_meets_an_operator_at_its_rate():
    generator, n_met = new_generator(6), np.zeros(7)
    for _ in range(3000):
        n_met[np.array(evolution._share(generator, 7, 0.3)) % 7] += 1
    assert n_met / 3000 == pytest.approx([0.3] * 7, abs=0.03)


def test_mutation_changes_one_symbol_within_its_kind():
    generator, before = new_generator(1), random_genes(300)
    after = before.copy()
    for gene in after:
        variation.mutate(generator, gene, FIRST_TERMINAL, N_TERMINALS)
    assert (before != after).sum(axis=1).max() == 1
    assert ((before < T) == (after < T)).all()
    assert (before != after).any(axis=0).all()


@pytest.mark.parametrize("is_root", [False, True])
def test_transposition_inserts_a_copied_run_into_the_head(is_root):
    generator, n_changed = new_generator(2), 0
    for gene in random_genes(200):
        before = gene.tolist()
        (variation.transpose_root if is_root else variation.transpose_sequence)(generator, gene)
        insertions = [
            (before[:site] + before[start : start + length] + before[site:])[:HEAD] + before[HEAD:]
            for site in ([0] if is_root else range(1, HEAD))
            for start in range(len(before))
            for length in range(variation.LONGEST_TRANSPOSON + 1)
            if not (is_root and length and before[start] >= T)
        ]
        assert gene.tolist() in insertions
        n_changed += gene.tolist() != before
    assert n_changed > 100


@pytest.mark.parametrize(
    ("recombine", "most_cuts"),
    [(variation.recombine_one_point, 1), (variation.recombine_two_points, 2)],
)
def test_recombination_swaps_a_stretch_in_a_kernel_as_in_python(recombine, most_cuts):
    compiled, cuts = numba.njit(lambda *arguments: recombine(*arguments)), set()
    for seed, head in enumerate([2, 6, 15, 16, 64] * 40):
        pairs, width = Buffers.allocate(2, head).genes, 2 * head + 1
        pairs[:, 1] = 1
        for swap, pair in zip((recombine, compiled), pairs, strict=True):
            swap(new_generator(seed), *pair, width)
        gene, other = pairs[1]
        assert pairs[0].tolist() == pairs[1].tolist()
        assert (gene + other == 1).all()
        assert not gene[width:].any()
        cuts.add(np.count_nonzero(np.diff(gene[:width])))
    assert max(cuts) == most_cuts


def test_grafting_and_pruning_change_the_tree_as_they_say():
    def prunings(tree):
        yield from tree[1:]
        for place in range(1, len(tree)):
            for pruned in prunings(tree[place]):
                yield [*tree[:place], pruned, *tree[place + 1 :]]

    generator, child, n_grafted, n_pruned = new_generator(4), random_genes(1)[0], 0, 0
    for parent in random_genes(300):
        if variation.graft(parent, OR, T + 2, child):
            assert slow.tree_of(child) == [OR, [T + 2], slow.tree_of(parent)]
            n_grafted += 1
        if variation.prune(generator, parent, child):
            assert slow.tree_of(child) in prunings(slow.tree_of(parent))
            n_pruned += 1
        assert (child[HEAD:] >= T).all()
    assert min(n_grafted, n_pruned) > 40


def test_selection_has_the_textbook_odds():
    generator, fitness = new_generator(5), np.array([0.1, 0.0, 0.3, 0.6])
    winners = np.zeros(3000, np.int64)
    spin_roulette(generator, fitness, 0.6, winners)
    assert np.bincount(winners) / 3000 == pytest.approx(fitness, abs=0.03)
    hold_tournaments(generator, fitness, 2, winners)
    assert np.bincount(winners) / 3000 == pytest.approx(np.array([3, 1, 5, 7]) / 16, abs=0.03)
