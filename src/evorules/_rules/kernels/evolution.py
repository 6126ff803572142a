"""The generation loop of gene expression programming."""

from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats, Ints, Words, aligned_full
from evorules._learning import simd
from evorules._learning.jit import inlined, step, summing
from evorules._learning.random import random_below, random_fraction
from evorules._rules.kernels.fitness import Objective, fitness_of
from evorules._rules.kernels.genes import (
    SPAN,
    Genes,
    coding_part,
    copy_gene,
    lanes_before,
)
from evorules._rules.kernels.variation import (
    mutate,
    recombine_one_point,
    recombine_two_points,
    transpose_root,
    transpose_sequence,
)

ROULETTE = 0


class Breeding(NamedTuple):
    """Genes use the first `n_functions` functions. A `tournament` of `ROULETTE` spins the wheel."""

    n_functions: int
    n_terminals: int
    tournament: int
    mutation_rate: float
    is_rate: float
    ris_rate: float
    one_point_rate: float
    two_point_rate: float


class Buffers(NamedTuple):
    """Room for two generations, and for the parents of the second. Genes are padded to spans."""

    genes: Genes
    parents: Ints
    fitness: Floats
    lengths: Ints

    @classmethod
    def allocate(cls, size: int, head: int) -> Self:
        return cls(
            aligned_full((2, size, (2 * head // SPAN + 1) * SPAN), np.int16),
            np.zeros(size, np.int64),
            np.zeros((2, size)),
            np.zeros((2, size), np.int64),
        )


class _Generation(NamedTuple):
    genes: Genes
    fitness: Floats
    lengths: Ints


@inlined
def _generation(buffers: Buffers, side: int, size: int) -> _Generation:
    genes, _, fitness, lengths = buffers
    return _Generation(genes[side, :size], fitness[side, :size], lengths[side, :size])


@inlined
def fittest(fitness: Floats) -> int:
    best, highest = 0, fitness[0]
    for index in range(len(fitness)):
        if fitness[index] > highest:
            best, highest = index, fitness[index]
    return best


@inlined
def spin_roulette(generator: Words, fitness: Floats, highest: float, winners: Ints) -> None:
    """Choose in proportion to fitness, by stochastic acceptance (Lipowski and Lipowska 2012)."""
    n_chosen = 0
    while n_chosen < len(winners):
        winners[np.uint64(n_chosen)] = index = random_below(generator, len(fitness))
        n_chosen += random_fraction(generator) * highest <= max(fitness[np.uint64(index)], 0.0)


@inlined
def hold_tournaments(generator: Words, fitness: Floats, size: int, winners: Ints) -> None:
    """All tournaments at once, a rival at a time, so that no branch has to guess who wins."""
    for place in range(len(winners)):
        winners[place] = random_below(generator, len(fitness))
    for _ in range(size - 1):
        for place in range(len(winners)):
            rival = random_below(generator, len(fitness))
            wins = fitness[np.uint64(rival)] > fitness[np.uint64(winners[place])]
            winners[place] += (rival - winners[place]) * wins


@inlined
def _select(generator: Words, fitness: Floats, elite: int, tournament: int, parents: Ints) -> None:
    """The first parent is the elite, which is copied unchanged."""
    parents[0] = elite
    if tournament == ROULETTE:
        spin_roulette(generator, fitness, fitness[elite], parents[1:])
    else:
        hold_tournaments(generator, fitness, tournament, parents[1:])


@inlined
def _share(generator: Words, count: int, rate: float) -> range:
    """Places, to be taken modulo `count`, such that each is among them with chance `rate`.

    Offspring stand in random order, so a run of them is as good as a throw of the dice for each.
    """
    first = random_below(generator, count)
    return range(first, first + int(count * rate + random_fraction(generator)))


@inlined
def _wrapped(place: int, count: int) -> np.uint64:
    return np.uint64(place - count * (place >= count))


@inlined
def _copy_parents(genes: Genes, parents: Ints, offspring: Genes) -> None:
    for start in range(0, genes.shape[1], SPAN):
        for child in range(len(parents)):
            span = simd.load(genes[np.uint64(parents[child])], start, SPAN)
            simd.store(offspring[child], start, span)


@inlined
def _vary(generator: Words, offspring: Genes, width: int, breeding: Breeding) -> None:
    """`width` is the number of symbols in a gene, without its padding."""
    count, n_pairs = len(offspring), len(offspring) // 2
    for place in _share(generator, count, breeding.mutation_rate):
        gene = offspring[_wrapped(place, count), :width]
        mutate(generator, gene, breeding.n_functions, breeding.n_terminals)
    for place in _share(generator, count, breeding.is_rate):
        transpose_sequence(generator, offspring[_wrapped(place, count), :width])
    for place in _share(generator, count, breeding.ris_rate):
        transpose_root(generator, offspring[_wrapped(place, count), :width])
    mates = offspring[n_pairs:]
    for place in _share(generator, n_pairs, breeding.one_point_rate):
        pair = _wrapped(place, n_pairs)
        recombine_one_point(generator, offspring[pair], mates[pair], width)
    for place in _share(generator, n_pairs, breeding.two_point_rate):
        pair = _wrapped(place, n_pairs)
        recombine_two_points(generator, offspring[pair], mates[pair], width)


@inlined
def _spans_differ(gene: Genes, other: Genes, start: int, end: int) -> bool:
    same = simd.load(gene, start, SPAN) == simd.load(other, start, SPAN)
    return bool(simd.pack(lanes_before(start, end)) & ~simd.pack(same))


@inlined
def _has_changed(parent: Genes, child: Genes, length: int) -> bool:
    """It takes the same steps for any `length`, since a branch that is guessed wrong costs more."""
    differ = _spans_differ(parent, child, 0, length)
    for start in range(SPAN, len(parent), SPAN):
        differ |= _spans_differ(parent, child, start, length)
    return differ


@inlined
def _inherit(old: _Generation, new: _Generation, parents: Ints) -> int:
    """Give each child its parent's fitness, and list those for whom that will not do.

    Most changes fall outside the coding part. The list overwrites the start of `parents`, and its
    length is returned.
    """
    n_changed = 0
    for child in range(len(parents)):
        parent = np.uint64(parents[child])
        new.fitness[child], new.lengths[child] = old.fitness[parent], old.lengths[parent]
        parents[np.uint64(n_changed)] = child
        n_changed += _has_changed(old.genes[parent], new.genes[child], old.lengths[parent])
    return n_changed


@inlined
def _score(generation: _Generation, members: Ints, objective: Objective) -> None:
    genes, fitness, lengths = generation
    for member in members:
        index = np.uint64(member)
        coding = coding_part(genes[index])
        lengths[index], fitness[index] = coding.length, fitness_of(genes[index], coding, objective)


@summing
def _record(history: Floats, fitness: Floats, lengths: Ints, best: int) -> None:
    total_fitness, total_length = 0.0, 0
    for index in range(len(fitness)):
        total_fitness, total_length = total_fitness + fitness[index], total_length + lengths[index]
    history[0] = fitness[best]
    history[1], history[2] = total_fitness / len(fitness), total_length / len(fitness)


@step
def evolve(
    generator: Words,
    genes: Genes,
    objective: Objective,
    breeding: Breeding,
    generations: int,
    buffers: Buffers,
    history: Floats,
) -> int:
    """Evolve `genes` in place and return the index of the fittest. `buffers` may be larger.

    Where `history` has a row for a generation, it gets the best and mean fitness and mean length.
    """
    size, width = genes.shape
    parents = buffers.parents[:size]
    old, new = _generation(buffers, 0, size), _generation(buffers, 1, size)
    for index in range(size):
        parents[index] = index
        copy_gene(genes[index], old.genes[index])
    _score(old, parents, objective)
    best = fittest(old.fitness)
    for generation in range(generations):
        _select(generator, old.fitness, best, breeding.tournament, parents)
        _copy_parents(old.genes, parents, new.genes)
        _vary(generator, new.genes[1:], width, breeding)
        n_changed = _inherit(old, new, parents)
        _score(new, parents[:n_changed], objective)
        old, new = new, old
        best = fittest(old.fitness)
        if generation < len(history):
            _record(history[generation], old.fitness, old.lengths, best)
    for index in range(size):
        copy_gene(old.genes[index, :width], genes[index])
    return best
