"""The arithmetic engine's sums done the slow, obvious way, and small problems to try it on."""

import math
from dataclasses import replace

import numpy as np

from evorules._data.table import Labels, Table, category_code
from evorules._formulas.kernels import forest
from evorules._formulas.paper_methods import PaperSettings
from evorules._learning.batch import Training
from evorules._learning.random import new_generator


def spelled(nodes, index):
    """A tree as nested tuples, which are equal if the trees are."""
    below = [spelled(nodes, child) for child in nodes[index]["children"] if child]
    return (int(nodes[index]["symbol"]), int(nodes[index]["value"]), *below)


def subtrees(tree):
    return [tree, *(part for child in tree[2:] for part in subtrees(child))]


def height(tree):
    return max((1 + height(child) for child in tree[2:]), default=0)


def terminals(tree):
    return [part[1] for part in subtrees(tree) if part[0] == forest.TERMINAL]


def outputs(tree, values):
    """A tree's value on each row of `values`, which is (terminals, rows) in float32."""
    symbol, value, *operands = tree
    if symbol == forest.TERMINAL:
        return values[value]
    if symbol == forest.CONSTANT:
        return np.full(values.shape[1], value / forest.CONSTANT_STEPS, np.float32)
    a, b, *c = (outputs(operand, values) for operand in operands)
    with np.errstate(all="ignore"):
        if symbol == forest.IF:
            return np.where(a < 0, b, *c)
        if symbol == forest.DIVIDE:
            return np.where(b == 0, np.float32(1), a / b)
        return {forest.ADD: a + b, forest.SUBTRACT: a - b, forest.MULTIPLY: a * b}[symbol]


def accuracy(is_minority, outputs, weights):
    return np.average((outputs >= 0) == is_minority, weights=weights)


def balanced_accuracy(is_minority, outputs, weights):
    sides = is_minority, ~is_minority
    return np.mean([accuracy(is_minority[s], outputs[s], weights[s]) for s in sides])


def corr_min(is_minority, outputs, weights):
    """Equation 1 of Pei, Xue, Shang and Zhang (2019), with a row counted by its weight."""
    mean = np.average(outputs, weights=weights)
    between = sum(
        weights[side].sum() * (np.average(outputs[side], weights=weights[side]) - mean) ** 2
        for side in (is_minority, ~is_minority)
    )
    total = weights @ (outputs - mean) ** 2
    clear = (outputs > outputs[~is_minority].max()) & (outputs >= 0)
    share = np.average(clear[is_minority], weights=weights[is_minority])
    return math.sqrt(between / total) + share


def gain(is_minority, outputs, weights, baseline):
    """The share of a least-squares fit's error that goes when `outputs` join the baseline."""

    def error(*columns):
        design = np.column_stack([np.ones(len(weights)), *columns]) * np.sqrt(weights)[:, None]
        target = is_minority * np.sqrt(weights)
        return ((design @ np.linalg.lstsq(design, target)[0] - target) ** 2).sum()

    return 1 - error(baseline, (outputs - outputs.mean()) / outputs.std()) / error(baseline)


def evolve(problem, *, seed=0, jobs=1, function=None, grafts=None, limits=None, **settings):
    """The result of a run over all of a problem's terminals."""
    n_terminals = len(problem.columns)
    search = PaperSettings(**settings).search(np.arange(n_terminals), n_terminals, jobs, function)
    search = replace(search, breeding=search.breeding._replace(**limits or {}))
    return search.run(problem, new_generator(seed), math.inf, grafts)


def table_of(X, **text_columns):
    """A table of `X`'s columns, x0, x1 and so on, and then columns of categories."""
    categories = {category_code(text): text for column in text_columns.values() for text in column}
    codes = [[category_code(text) for text in column] for column in text_columns.values()]
    names = (*(f"x{index}" for index in range(X.shape[1])), *text_columns)
    is_categorical = np.arange(len(names)) >= X.shape[1]
    return Table(names, np.column_stack([X, *codes]), is_categorical, categories)


def training_of(X, y, **resources):
    classes, codes = np.unique(y, return_inverse=True)
    table = X if isinstance(X, Table) else table_of(X)
    return Training(table, Labels(codes, tuple(classes.tolist())), **resources)


def planted(n_rows, n_features, n_classes=2, shift=3.0, seed=0):
    """Noise in which feature `c - 1` marks class `c`. Class 0 is twice the size of any other."""
    y = np.maximum(np.arange(n_rows) % (n_classes + 1) - 1, 0)
    X = np.random.default_rng(seed).standard_normal((n_rows, n_features))
    X[y > 0, y[y > 0] - 1] += shift
    return X, y


def mean_recall(model, X, y):
    predicted = model.predict(X)
    return np.mean([np.mean(predicted[y == label] == label) for label in np.unique(y)])
