"""The generation loop of gene expression programming."""

from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats, Ints, Words
from evorules._kernels.boolean.fitness import Objective, fitness_of
from evorules._kernels.boolean.genes import (
    Genes,
    coding_length,
    copy_gene,
    randomise,
    same_expression,
)
from evorules._kernels.boolean.variation import (
    mutate,
    recombine_one_point,
    recombine_two_points,
    transpose_root,
    transpose_sequence,
)
from evorules._kernels.jit import inlined, kernel, step
from evorules._kernels.random import random_below, random_fraction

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


class Nursery(NamedTuple):
    """Room for breeding. `fitness` and `lengths` have a row for parents and one for offspring."""

    offspring: Genes
    parents: Ints
    fitness: Floats
    lengths: Ints

    @classmethod
    def allocate(cls, size: int, head: int) -> Self:
        return cls(
            np.zeros((size, 2 * head + 1), np.int16),
            np.zeros(size, np.int64),
            np.zeros((2, size)),
            np.zeros((2, size), np.int64),
        )


@inlined
def fittest(fitness: Floats) -> int:
    best = 0
    for index in range(len(fitness)):
        if fitness[index] > fitness[np.uint64(best)]:
            best = index
    return best


@inlined
def spin_roulette(generator: Words, fitness: Floats, highest: float) -> int:
    """Choose in proportion to fitness, by stochastic acceptance (Lipowski and Lipowska 2012)."""
    while True:
        index = random_below(generator, len(fitness))
        if highest <= 0.0 or random_fraction(generator) * highest < fitness[np.uint64(index)]:
            return index


@inlined
def hold_tournament(generator: Words, fitness: Floats, size: int) -> int:
    winner = random_below(generator, len(fitness))
    for _ in range(size - 1):
        rival = random_below(generator, len(fitness))
        winner = rival if fitness[np.uint64(rival)] > fitness[np.uint64(winner)] else winner
    return winner


@inlined
def _select(generator: Words, fitness: Floats, tournament: int, parents: Ints) -> None:
    """The first parent is the elite, which is copied unchanged."""
    parents[0] = fittest(fitness)
    for child in range(1, len(fitness)):
        if tournament == ROULETTE:
            parents[child] = spin_roulette(generator, fitness, fitness[parents[0]])
        else:
            parents[child] = hold_tournament(generator, fitness, tournament)


@inlined
def _vary(generator: Words, offspring: Genes, breeding: Breeding) -> None:
    for child in range(1, len(offspring)):
        if random_fraction(generator) < breeding.mutation_rate:
            mutate(generator, offspring[child], breeding.n_functions, breeding.n_terminals)
        if random_fraction(generator) < breeding.is_rate:
            transpose_sequence(generator, offspring[child])
        if random_fraction(generator) < breeding.ris_rate:
            transpose_root(generator, offspring[child])
    for child in range(1, len(offspring) - 1, 2):
        if random_fraction(generator) < breeding.one_point_rate:
            recombine_one_point(generator, offspring[child], offspring[child + 1])
        if random_fraction(generator) < breeding.two_point_rate:
            recombine_two_points(generator, offspring[child], offspring[child + 1])


@inlined
def _record(history: Floats, fitness: Floats, lengths: Ints) -> None:
    history[0], history[1], history[2] = fitness[fittest(fitness)], 0.0, 0.0
    for index in range(len(fitness)):
        history[1] += fitness[index] / len(fitness)
        history[2] += lengths[index] / len(fitness)


@step
def evolve(
    generator: Words,
    genes: Genes,
    objective: Objective,
    breeding: Breeding,
    generations: int,
    nursery: Nursery,
    history: Floats,
) -> int:
    """Evolve `genes` in place and return the index of the fittest. The nursery may be larger.

    Where `history` has a row for a generation, it gets the best and mean fitness and mean length.
    """
    size = len(genes)
    offspring, parents = nursery.offspring[:size], nursery.parents[:size]
    fitness, new_fitness = nursery.fitness[0, :size], nursery.fitness[1, :size]
    lengths, new_lengths = nursery.lengths[0, :size], nursery.lengths[1, :size]
    for index in range(size):
        lengths[index] = coding_length(genes[index])
        fitness[index] = fitness_of(genes[index], lengths[index], objective)
    for generation in range(generations):
        _select(generator, fitness, breeding.tournament, parents)
        for child in range(size):
            copy_gene(genes[np.uint64(parents[child])], offspring[child])
        _vary(generator, offspring, breeding)
        for child in range(size):
            gene, parent = offspring[child], np.uint64(parents[child])
            # Most changes fall outside the coding part, and then the parent's fitness stands.
            if same_expression(genes[parent], gene, lengths[parent]):
                new_lengths[child], new_fitness[child] = lengths[parent], fitness[parent]
            else:
                new_lengths[child] = coding_length(gene)
                new_fitness[child] = fitness_of(gene, new_lengths[child], objective)
        for child in range(size):
            copy_gene(offspring[child], genes[child])
            fitness[child], lengths[child] = new_fitness[child], new_lengths[child]
        if generation < len(history):
            _record(history[generation], fitness, lengths)
    return fittest(fitness)


@kernel
def evolve_from_scratch(
    generator: Words,
    genes: Genes,
    objective: Objective,
    breeding: Breeding,
    nursery: Nursery,
    history: Floats,
) -> int:
    """Fill `genes` at random and evolve them for as many generations as `history` has rows."""
    for index in range(len(genes)):
        randomise(generator, genes[index], breeding.n_functions, breeding.n_terminals)
    return evolve(generator, genes, objective, breeding, len(history), nursery, history)
