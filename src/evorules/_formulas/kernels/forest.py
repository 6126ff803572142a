"""A population of trees that share their subtrees.

Nodes never change, and each stands after its children in one table. An offspring is thus a few new
nodes on the way from its root to the change, and a subtree is computed once however many trees
have inherited it. Each terminal has one leaf, at the top of the table, which all trees share.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Ints, Ints32, Records
from evorules._learning.jit import inlined

ADD, SUBTRACT, MULTIPLY, DIVIDE, IF, TERMINAL, CONSTANT = range(7)

# `value` is a terminal's number, or a constant in units of 1 / CONSTANT_STEPS. `size`, `cost` and
# `height` are those of the whole subtree; `cost` adds up the costs of its terminals. `offsets` are
# the children's places among the subtree's nodes in prefix order.
NODE = np.dtype(
    [
        ("children", np.uint32, 3),
        ("value", np.int32),
        ("offsets", np.uint16, 3),
        ("size", np.uint16),
        ("cost", np.uint16),
        ("height", np.int16),
        ("symbol", np.uint32),
    ]
)
CONSTANT_STEPS = 1000

# Unsigned, which spares every look-up the check for a negative index.
Indices = NDArray[np.uint32]

# Node 0 stands for an absent child, so that every node can be treated as having three.
ABSENT = 0
_FIRST_LEAF = 1
DEEPEST = 20

# Several times what a population needs, at first or later. Pages that stay unused cost nothing.
_NODES_PER_TREE = 256
_SPARE_NODES = 4096


class Forest(NamedTuple):
    """`roots` holds each tree's top node, and the first `n_nodes[0]` of `nodes` are in use.

    The first `n_fixed` are the absent node and the terminals' leaves, and stay for good.
    """

    nodes: Records
    n_fixed: int
    n_nodes: Ints
    roots: Indices


def new_forest(n_trees: int, costs: Ints32, inherited: Records | None = None) -> Forest:
    """A forest without trees, over terminals with these `costs`.

    It may start with the nodes of another over the same terminals, for its trees to use.
    """
    if inherited is None:
        inherited = _fixed_nodes(costs)
    nodes = np.empty(len(inherited) + n_trees * _NODES_PER_TREE + _SPARE_NODES, NODE)
    copy_nodes(inherited, nodes[: len(inherited)])
    n_nodes = np.full(1, len(inherited), np.int64)
    return Forest(nodes, _FIRST_LEAF + len(costs), n_nodes, np.zeros(n_trees, np.uint32))


def _fixed_nodes(costs: Ints32) -> Records:
    nodes = np.zeros(_FIRST_LEAF + len(costs), NODE)
    nodes["height"][ABSENT] = -1
    leaves = nodes[_FIRST_LEAF:]
    leaves["symbol"], leaves["value"] = TERMINAL, np.arange(len(costs))
    leaves["size"], leaves["cost"] = 1, costs
    return nodes


def copy_nodes(source: Records, target: Records) -> Records:
    """As bytes, since NumPy copies records field by field, which is far slower."""
    target.view(np.uint8)[:] = source.view(np.uint8)
    return target


@inlined
def arity(function: int) -> int:
    return 3 if function == IF else 2


@inlined
def has_room(forest: Forest) -> bool:
    """Whether there is room to finish the tree in hand and to give every other tree a leaf."""
    return forest.n_nodes[0] + len(forest.roots) + 8 * DEEPEST < len(forest.nodes)


@inlined
def leaf_of(terminal: int) -> np.uint32:
    return np.uint32(_FIRST_LEAF + terminal)


@inlined
def as_root(forest: Forest, index: np.uint32) -> np.uint32:
    """The node, or a copy if it is a shared leaf: a root is computed, and those never are."""
    if index >= forest.n_fixed:
        return index
    copy = _take_node(forest)
    forest.nodes[copy] = forest.nodes[index]
    return copy


@inlined
def add_constant(forest: Forest, value: int) -> np.uint32:
    index = _take_node(forest)
    node = forest.nodes[index]
    node["symbol"], node["value"] = CONSTANT, value
    for child in range(3):
        node["children"][child] = ABSENT
    node["size"], node["height"], node["cost"] = 1, 0, 0
    return index


@inlined
def add_function(
    forest: Forest, symbol: int, first: np.uint32, second: np.uint32, third: np.uint32
) -> np.uint32:
    index = _take_node(forest)
    node = forest.nodes[index]
    a, b, c = forest.nodes[first], forest.nodes[second], forest.nodes[third]
    children, offsets = node["children"], node["offsets"]
    node["symbol"], node["value"] = symbol, 0
    children[0], children[1], children[2] = first, second, third
    offsets[0], offsets[1], offsets[2] = 1, 1 + a["size"], 1 + a["size"] + b["size"]
    node["size"] = offsets[2] + c["size"]
    node["height"] = 1 + max(a["height"], b["height"], c["height"])
    node["cost"] = a["cost"] + b["cost"] + c["cost"]
    return index


@inlined
def _take_node(forest: Forest) -> np.uint32:
    index = np.uint32(forest.n_nodes[0])
    forest.n_nodes[0] = index + 1
    return index
