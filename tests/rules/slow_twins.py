"""The Boolean engine's parts, written to be obviously right."""

import math
import operator

import numpy as np

from evorules._rules.kernels import comparisons, genes

FUNCTIONS = {
    genes.AND: lambda left, right: left and right,
    genes.OR: lambda left, right: left or right,
    genes.XOR: operator.ne,
    genes.NOR: lambda left, right: not (left or right),
    genes.NOT: operator.not_,
}
OPERATORS = {
    comparisons.AT_MOST: operator.le,
    comparisons.ABOVE: operator.gt,
    comparisons.EQUAL: operator.eq,
    comparisons.UNEQUAL: operator.ne,
    comparisons.BELOW: operator.lt,
    comparisons.AT_LEAST: operator.ge,
}


def tree_of(gene):
    """Nested lists of a symbol and its operands, filled level by level."""
    symbols = iter(map(int, gene))
    root = [next(symbols)]
    queue = [root]
    for node in queue:
        for _ in range(0 if node[0] >= genes.FIRST_TERMINAL else 1 if node[0] == genes.NOT else 2):
            node.append([next(symbols)])
            queue.append(node[-1])
    return root


def symbols_of(tree):
    return [tree[0], *(symbol for operand in tree[1:] for symbol in symbols_of(operand))]


def outcome(tree, terminals):
    if tree[0] >= genes.FIRST_TERMINAL:
        return bool(terminals[tree[0] - genes.FIRST_TERMINAL])
    return FUNCTIONS[tree[0]](*(outcome(operand, terminals) for operand in tree[1:]))


def outcomes(gene, terminals):
    """`terminals` is (terminals, rows)."""
    tree = tree_of(gene)
    return np.array([outcome(tree, row) for row in terminals.T])


def holds(comparison, row):
    column, other, relation, factor, value = comparison.item()
    left = row[column]
    if other != comparisons.NO_COLUMN:
        left += factor * row[other]
    if relation == comparisons.IS_MISSING:
        return math.isnan(left)
    return not math.isnan(left) and OPERATORS[relation](left, value)


def probabilities(scores):
    """`scores` is (classes, anything)."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def log_loss(scores, labels, weights):
    return -(weights * np.log(probabilities(scores)[labels, np.arange(len(labels))])).sum()


def unpacked(words, n_rows):
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")[..., :n_rows] == 1
