"""Where trees come from: ramped half-and-half, tournaments, subtree crossover and mutation."""

from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Ints32, Words
from evorules._kernels.arithmetic.forest import (
    ABSENT,
    CONSTANT,
    CONSTANT_STEPS,
    COST,
    DEEPEST,
    FIRST,
    HEIGHT,
    SECOND,
    SIZE,
    SYMBOL,
    TERMINAL,
    THIRD,
    VALUE,
    Forest,
    add_function,
    add_leaf,
    arity,
    drop_dead_nodes,
    has_room,
)
from evorules._kernels.jit import inlined, kernel, step
from evorules._kernels.random import random_below, random_fraction

RANDOM_CONSTANT = -1

_MUTATION_DEPTH = 2
_GROW_STOPS = 0.5  # how often the grow method puts a leaf where a function would fit


class Breeding(NamedTuple):
    """What trees may be made of, and how they are varied.

    A symbol is drawn evenly from `functions` or `leaves`, so one listed twice is twice as likely.
    A leaf is a terminal's number or `RANDOM_CONSTANT`; `costs` has an entry for each terminal.
    """

    functions: Ints32
    leaves: Ints32
    costs: Ints32
    max_depth: int
    max_size: int
    max_cost: int
    crossover_rate: float
    mutation_rate: float
    tournament_size: int
    elitism: int


class Nursery(NamedTuple):
    """The generator and the working space of variation."""

    generator: Words
    parents: Ints32
    path: Ints32
    unfinished: Ints32


def new_nursery(generator: Words, n_trees: int) -> Nursery:
    path, unfinished = np.empty((DEEPEST + 1, 2), np.int32), np.empty((DEEPEST + 1, 5), np.int32)
    return Nursery(generator, np.empty(n_trees, np.int32), path, unfinished)


@kernel
def plant(
    forest: Forest,
    breeding: Breeding,
    nursery: Nursery,
    shallowest: int,
    deepest: int,
    grafts: Ints32,
) -> None:
    """Fill the forest by ramped half-and-half, then put each of `grafts` into a tree of its own."""
    for tree in range(len(forest.roots)):
        depth = min(shallowest + tree // 2 % (deepest - shallowest + 1), breeding.max_depth)
        forest.roots[tree] = _random_tree_within_limits(forest, breeding, nursery, depth, tree % 2)
    for tree, graft in enumerate(grafts):
        forest.roots[tree] = _graft(forest, breeding, nursery, forest.roots[tree], graft)
    drop_dead_nodes(forest)


@step
def breed(forest: Forest, breeding: Breeding, nursery: Nursery, fitness: Floats) -> None:
    """Replace the trees by the next generation, with the elite first. This spoils `fitness`."""
    parents, generator = nursery.parents, nursery.generator
    for tree, root in enumerate(forest.roots):
        parents[tree] = root
    for tree in range(breeding.elitism, len(parents)):
        child = parents[_tournament(breeding, generator, fitness)]
        chance = random_fraction(generator)
        if chance < breeding.crossover_rate + breeding.mutation_rate and has_room(forest):
            if chance < breeding.crossover_rate:
                donor = parents[_tournament(breeding, generator, fitness)]
                subtree = _descend(forest, nursery, donor)[0]
            else:
                depth = random_below(generator, _MUTATION_DEPTH + 1)
                subtree = _random_tree(forest, breeding, nursery, depth, 0)
            child = _graft(forest, breeding, nursery, child, subtree)
        forest.roots[tree] = child
    for tree in range(breeding.elitism):
        best = fittest(forest, parents, fitness)
        forest.roots[tree], fitness[best] = parents[best], -np.inf
    drop_dead_nodes(forest)


@step
def fittest(forest: Forest, roots: Ints32, fitness: Floats) -> int:
    """The tree of the greatest fitness; of several, the first of the smallest."""
    best = 0
    for tree in range(1, len(roots)):
        if fitness[tree] > fitness[best] or (
            fitness[tree] == fitness[best]
            and forest.nodes[roots[tree], SIZE] < forest.nodes[roots[best], SIZE]
        ):
            best = tree
    return best


@inlined
def _tournament(breeding: Breeding, generator: Words, fitness: Floats) -> int:
    winner = random_below(generator, len(fitness))
    for _ in range(breeding.tournament_size - 1):
        rival = random_below(generator, len(fitness))
        winner = rival if fitness[rival] > fitness[winner] else winner
    return winner


@step
def _graft(forest: Forest, breeding: Breeding, nursery: Nursery, root: int, subtree: int) -> int:
    """The tree with `subtree` at a random place, or the tree as it was if that breaks a limit."""
    old_subtree, depth = _descend(forest, nursery, root)
    whole, old, new = forest.nodes[root], forest.nodes[old_subtree], forest.nodes[subtree]
    if (
        depth + new[HEIGHT] > breeding.max_depth
        or whole[SIZE] - old[SIZE] + new[SIZE] > breeding.max_size
        or whole[COST] - old[COST] + new[COST] > breeding.max_cost
        or not has_room(forest)
    ):
        return root
    for level in range(depth - 1, -1, -1):
        above, field = forest.nodes[nursery.path[level, 0]], nursery.path[level, 1]
        subtree = add_function(
            forest,
            above[SYMBOL],
            subtree if field == FIRST else above[FIRST],
            subtree if field == SECOND else above[SECOND],
            subtree if field == THIRD else above[THIRD],
        )
    return subtree


@inlined
def _descend(forest: Forest, nursery: Nursery, root: int) -> tuple[int, int]:
    """One of a tree's nodes, all equally likely, and its depth. The way is left in `path`."""
    nodes, index, depth = forest.nodes, int(root), 0
    to_pass = random_below(nursery.generator, nodes[root, SIZE])
    while to_pass > 0:
        first_size = nodes[nodes[index, FIRST], SIZE]
        second_size = nodes[nodes[index, SECOND], SIZE]
        past_first, past_second = to_pass > first_size, to_pass > first_size + second_size
        field = FIRST + past_first + past_second
        to_pass -= 1 + past_first * first_size + past_second * second_size
        nursery.path[depth, 0], nursery.path[depth, 1] = index, field
        index = nodes[index, field]
        depth += 1
    return index, depth


@inlined
def _random_tree_within_limits(
    forest: Forest, breeding: Breeding, nursery: Nursery, depth: int, is_full: int
) -> int:
    """A random tree, made shallower until it is small and cheap enough. A leaf always is."""
    while True:
        n_nodes = forest.n_nodes[0]
        root = _random_tree(forest, breeding, nursery, depth, is_full)
        node = forest.nodes[root]
        if depth == 0 or (node[SIZE] <= breeding.max_size and node[COST] <= breeding.max_cost):
            return root
        forest.n_nodes[0] = n_nodes
        depth -= 1


@step
def _random_tree(
    forest: Forest, breeding: Breeding, nursery: Nursery, depth: int, is_full: int
) -> int:
    """Koza's full or grow method. A function waits in `unfinished` until it has its children."""
    generator, level = nursery.generator, 0
    while True:
        may_stop = level > 0 and not is_full and random_fraction(generator) < _GROW_STOPS
        if level < depth and not may_stop and has_room(forest):
            waiting = nursery.unfinished[level]
            waiting[SYMBOL] = breeding.functions[random_below(generator, len(breeding.functions))]
            waiting[VALUE], waiting[THIRD] = 0, ABSENT  # VALUE counts the children so far
            level += 1
            continue
        done = _random_leaf(forest, breeding, generator)
        while level > 0:
            waiting = nursery.unfinished[level - 1]
            waiting[FIRST + waiting[VALUE]] = done
            waiting[VALUE] += 1
            if waiting[VALUE] < arity(waiting[SYMBOL]):
                break
            done = add_function(
                forest, waiting[SYMBOL], waiting[FIRST], waiting[SECOND], waiting[THIRD]
            )
            level -= 1
        if level == 0:
            return done


@inlined
def _random_leaf(forest: Forest, breeding: Breeding, generator: Words) -> int:
    leaf = breeding.leaves[random_below(generator, len(breeding.leaves))]
    if leaf == RANDOM_CONSTANT:
        value = random_below(generator, 2 * CONSTANT_STEPS + 1) - CONSTANT_STEPS
        return add_leaf(forest, CONSTANT, value, 0)
    return add_leaf(forest, TERMINAL, leaf, breeding.costs[leaf])
