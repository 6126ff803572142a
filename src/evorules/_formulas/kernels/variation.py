"""Where trees come from: ramped half-and-half, tournaments, subtree crossover and mutation."""

from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Ints32, Words
from evorules._formulas.kernels.forest import (
    ABSENT,
    CONSTANT_STEPS,
    DEEPEST,
    Forest,
    Indices,
    add_constant,
    add_function,
    arity,
    as_root,
    has_room,
    leaf_of,
)
from evorules._learning.jit import inlined, kernel, step
from evorules._learning.random import random_below, random_fraction

RANDOM_CONSTANT = -1

# A row of `unfinished` has a function's three children, then these.
_N_CHILDREN, _SYMBOL = 3, 4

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
    parents: Indices
    winners: Indices
    path: Indices
    turns: Indices
    unfinished: Indices


def new_nursery(generator: Words, n_trees: int) -> Nursery:
    shapes = n_trees, 2 * n_trees, DEEPEST + 1, DEEPEST + 1, (DEEPEST + 1, _N_CHILDREN + 2)
    return Nursery(generator, *(np.empty(shape, np.uint32) for shape in shapes))


@kernel
def initialise(
    forest: Forest,
    breeding: Breeding,
    nursery: Nursery,
    shallowest: int,
    deepest: int,
    grafts: Indices,
) -> None:
    """Fill the forest by ramped half-and-half, then put each of `grafts` into a tree of its own."""
    for tree in range(len(forest.roots)):
        depth = min(shallowest + tree // 2 % (deepest - shallowest + 1), breeding.max_depth)
        forest.roots[tree] = _random_tree_within_limits(forest, breeding, nursery, depth, tree % 2)
    for tree, graft in enumerate(grafts):
        forest.roots[tree] = _graft(forest, breeding, nursery, forest.roots[tree], graft)


@step
def breed(forest: Forest, breeding: Breeding, nursery: Nursery, fitness: Floats) -> None:
    """Replace the trees by the next generation, with the elite first. This spoils `fitness`."""
    parents, generator = nursery.parents, nursery.generator
    for tree, root in enumerate(forest.roots):
        parents[tree] = root
    _hold_tournaments(breeding, generator, fitness, nursery.winners)
    for tree in range(breeding.elitism, len(parents)):
        child = parents[nursery.winners[2 * tree]]
        chance = random_fraction(generator)
        if chance < breeding.crossover_rate + breeding.mutation_rate and has_room(forest):
            if chance < breeding.crossover_rate:
                donor = parents[nursery.winners[2 * tree + 1]]
                subtree = _descend(forest, nursery, donor)[0]
            else:
                depth = random_below(generator, _MUTATION_DEPTH + 1)
                subtree = _random_tree(forest, breeding, nursery, depth, 0)
            child = _graft(forest, breeding, nursery, child, subtree)
        forest.roots[tree] = child
    for tree in range(breeding.elitism):
        best = fittest(forest, parents, fitness)
        forest.roots[tree], fitness[best] = parents[best], -np.inf


@step
def fittest(forest: Forest, roots: Indices, fitness: Floats) -> int:
    """The tree of the greatest fitness; of several, the first of the smallest."""
    best = 0
    for tree in range(1, len(roots)):
        if fitness[tree] > fitness[best] or (
            fitness[tree] == fitness[best]
            and forest.nodes[roots[tree]]["size"] < forest.nodes[roots[best]]["size"]
        ):
            best = tree
    return best


@step
def _hold_tournaments(
    breeding: Breeding, generator: Words, fitness: Floats, winners: Indices
) -> None:
    """All at once, a round at a time, so that no comparison waits for another."""
    for tournament in range(len(winners)):
        winners[tournament] = random_below(generator, len(fitness))
    for _ in range(breeding.tournament_size - 1):
        for tournament in range(len(winners)):
            leader, rival = winners[tournament], np.uint32(random_below(generator, len(fitness)))
            winners[tournament] = rival if fitness[rival] > fitness[leader] else leader


@inlined
def _graft(
    forest: Forest, breeding: Breeding, nursery: Nursery, root: np.uint32, subtree: np.uint32
) -> np.uint32:
    """The tree with `subtree` at a random place, or the tree as it was if that breaks a limit."""
    old_subtree, depth = _descend(forest, nursery, root)
    whole, old, new = forest.nodes[root], forest.nodes[old_subtree], forest.nodes[subtree]
    if (
        depth + new["height"] > breeding.max_depth
        or whole["size"] - old["size"] + new["size"] > breeding.max_size
        or whole["cost"] - old["cost"] + new["cost"] > breeding.max_cost
        or not has_room(forest)
    ):
        return root
    children = nursery.unfinished[0]
    for level in range(depth - 1, -1, -1):
        above = forest.nodes[nursery.path[level]]
        for child in range(3):
            children[child] = above["children"][child]
        children[nursery.turns[level]] = subtree
        subtree = add_function(forest, above["symbol"], children[0], children[1], children[2])
    return as_root(forest, subtree)


@inlined
def _descend(forest: Forest, nursery: Nursery, root: np.uint32) -> tuple[np.uint32, int]:
    """One of a tree's nodes, all equally likely, and its depth. `path` and `turns` lead there."""
    index, depth = root, 0
    to_pass = random_below(nursery.generator, forest.nodes[root]["size"])
    while to_pass > 0:
        node = forest.nodes[index]
        offsets = node["offsets"]
        turn = np.uint32(int(to_pass >= offsets[1]) + int(to_pass >= offsets[2]))
        nursery.path[depth], nursery.turns[depth] = index, turn
        to_pass -= offsets[turn]
        index = node["children"][turn]
        depth += 1
    return index, depth


@inlined
def _random_tree_within_limits(
    forest: Forest, breeding: Breeding, nursery: Nursery, depth: int, is_full: int
) -> np.uint32:
    """A random tree, made shallower until it is small and cheap enough. A leaf always is."""
    while True:
        n_nodes = forest.n_nodes[0]
        root = _random_tree(forest, breeding, nursery, depth, is_full)
        node = forest.nodes[root]
        if depth == 0 or (node["size"] <= breeding.max_size and node["cost"] <= breeding.max_cost):
            return as_root(forest, root)
        forest.n_nodes[0] = n_nodes
        depth -= 1


@step
def _random_tree(
    forest: Forest, breeding: Breeding, nursery: Nursery, depth: int, is_full: int
) -> np.uint32:
    """Koza's full or grow method. A function waits in `unfinished` until it has its children."""
    generator, level = nursery.generator, 0
    while True:
        may_stop = level > 0 and not is_full and random_fraction(generator) < _GROW_STOPS
        if level < depth and not may_stop and has_room(forest):
            waiting = nursery.unfinished[level]
            waiting[_SYMBOL] = breeding.functions[random_below(generator, len(breeding.functions))]
            waiting[_N_CHILDREN], waiting[2] = 0, ABSENT
            level += 1
            continue
        done = _random_leaf(forest, breeding, generator)
        while level > 0:
            waiting = nursery.unfinished[level - 1]
            waiting[waiting[_N_CHILDREN]] = done
            waiting[_N_CHILDREN] += 1
            if waiting[_N_CHILDREN] < arity(waiting[_SYMBOL]):
                break
            done = add_function(forest, waiting[_SYMBOL], waiting[0], waiting[1], waiting[2])
            level -= 1
        if level == 0:
            return done


@inlined
def _random_leaf(forest: Forest, breeding: Breeding, generator: Words) -> np.uint32:
    leaf = breeding.leaves[random_below(generator, len(breeding.leaves))]
    if leaf == RANDOM_CONSTANT:
        value = random_below(generator, 2 * CONSTANT_STEPS + 1) - CONSTANT_STEPS
        return add_constant(forest, value)
    return leaf_of(leaf)
