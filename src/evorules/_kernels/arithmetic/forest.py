"""A population of trees that share their subtrees.

Nodes never change, and each stands after its children in one table. An offspring is thus a few new
nodes on the way from its root to the change, and a subtree is computed once however many trees
have inherited it.
"""

from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Ints, Ints32
from evorules._kernels.jit import inlined, step

ADD, SUBTRACT, MULTIPLY, DIVIDE, IF, TERMINAL, CONSTANT = range(7)

# A node's fields. VALUE is a terminal's number, or a constant in units of 1 / CONSTANT_STEPS.
# SIZE, HEIGHT and COST are those of the whole subtree; COST adds up the costs of its terminals.
SYMBOL, VALUE, FIRST, SECOND, THIRD, SIZE, HEIGHT, COST = range(8)
CONSTANT_STEPS = 1000

# Node 0 stands for an absent child, so that every node can be treated as having three.
ABSENT = 0
DEEPEST = 20

# Several times what a population needs, at first or later. Pages that stay unused cost nothing.
_NODES_PER_TREE = 256
_SPARE_NODES = 4096


class Forest(NamedTuple):
    """`roots` holds each tree's top node, and `n_nodes[0]` rows of `nodes` are in use.

    `places` is working space, with an entry for each node.
    """

    nodes: Ints32
    n_nodes: Ints
    roots: Ints32
    places: Ints32


def new_forest(n_trees: int, inherited: Ints32 | None = None) -> Forest:
    """A forest without trees. It may start with the nodes of another, for its trees to use."""
    if inherited is None:
        inherited = np.zeros((1, COST + 1), np.int32)
        inherited[ABSENT, HEIGHT] = -1
    capacity = len(inherited) + n_trees * _NODES_PER_TREE + _SPARE_NODES
    nodes = np.empty((capacity, COST + 1), np.int32)
    nodes[: len(inherited)] = inherited
    n_nodes, roots = np.full(1, len(inherited), np.int64), np.zeros(n_trees, np.int32)
    return Forest(nodes, n_nodes, roots, np.empty(capacity, np.int32))


@inlined
def arity(function: int) -> int:
    return 3 if function == IF else 2


@inlined
def has_room(forest: Forest) -> bool:
    """Whether there is room to finish the tree in hand and to give every other tree a leaf."""
    return forest.n_nodes[0] + len(forest.roots) + 8 * DEEPEST < len(forest.nodes)


@inlined
def add_leaf(forest: Forest, symbol: int, value: int, cost: int) -> int:
    index = forest.n_nodes[0]
    forest.n_nodes[0] = index + 1
    node = forest.nodes[index]
    node[SYMBOL], node[VALUE] = symbol, value
    node[FIRST] = node[SECOND] = node[THIRD] = ABSENT
    node[SIZE], node[HEIGHT], node[COST] = 1, 0, cost
    return index


@inlined
def add_function(forest: Forest, symbol: int, first: int, second: int, third: int) -> int:
    index = forest.n_nodes[0]
    forest.n_nodes[0] = index + 1
    node = forest.nodes[index]
    a, b, c = forest.nodes[first], forest.nodes[second], forest.nodes[third]
    node[SYMBOL], node[VALUE] = symbol, 0
    node[FIRST], node[SECOND], node[THIRD] = first, second, third
    node[SIZE] = 1 + a[SIZE] + b[SIZE] + c[SIZE]
    node[HEIGHT] = 1 + max(a[HEIGHT], b[HEIGHT], c[HEIGHT])
    node[COST] = a[COST] + b[COST] + c[COST]
    return index


@step
def drop_dead_nodes(forest: Forest) -> None:
    """Close up the table over the nodes that no tree has any longer."""
    nodes, places = forest.nodes, forest.places
    _mark_living_nodes(forest)
    places[ABSENT] = ABSENT
    n_kept = 1
    for index in range(1, forest.n_nodes[0]):
        if places[index]:
            node, kept = nodes[index], nodes[n_kept]
            for field in range(COST + 1):
                kept[field] = places[node[field]] if FIRST <= field <= THIRD else node[field]
            places[index] = n_kept
            n_kept += 1
    forest.n_nodes[0] = n_kept
    for tree, root in enumerate(forest.roots):
        forest.roots[tree] = places[root]


@inlined
def _mark_living_nodes(forest: Forest) -> None:
    is_alive = forest.places
    for index in range(forest.n_nodes[0]):
        is_alive[index] = 0
    for root in forest.roots:
        is_alive[root] = 1
    for index in range(forest.n_nodes[0] - 1, ABSENT, -1):
        node, mark = forest.nodes[index], is_alive[index]
        is_alive[node[FIRST]] |= mark
        is_alive[node[SECOND]] |= mark
        is_alive[node[THIRD]] |= mark
