"""Wide tables for benchmarks: the 2019 paper's five, and generated ones that are harder."""

from typing import NamedTuple

import numpy as np

from benchmarks.data import DATA_DIR
from evorules._data.dataset import read_dataset
from evorules._data.options import ReadOptions
from evorules._evaluation.splits import Scheme

REAL = ("armstrong", "leukemia", "dlbcl", "yeoh", "lung")

# How many features are shifted in the rare class, and by how many standard deviations.
SHIFTS = ((10, 1.3), (60, 0.9), (300, 0.6))

_TEST_ROWS = 500


class Task(NamedTuple):
    """All rows, and the numbers of those to learn from and to score on."""

    X: np.ndarray
    y: np.ndarray
    train: np.ndarray
    test: np.ndarray


def real_tasks(name: str, runs: int) -> list[Task]:
    """The stratified 70/30 splits that `evorules evaluate` draws."""
    path = DATA_DIR / "wide" / f"{name}.csv.gz"
    dataset = read_dataset(path, ReadOptions(), note=lambda _: None)
    X, y = dataset.table.values, dataset.labels.codes
    splits = (Scheme().split(dataset.labels, None, 0, number) for number in range(runs))
    return [Task(X, y, split.train, split.test) for split in splits]


def shifted_task(
    n_shifted: int,
    shift: float,
    seed: int,
    n_rows: int = 60,
    n_features: int = 3000,
    n_test_rows: int = _TEST_ROWS,
) -> Task:
    """Normal features in blocks of 30 with correlation 0.36. One row in five is rare."""
    random, total = np.random.default_rng([seed, n_shifted]), n_rows + n_test_rows
    X = 0.8 * random.standard_normal((total, n_features))
    X += 0.6 * random.standard_normal((total, n_features // 30 + 1))[:, np.arange(n_features) // 30]
    y = np.arange(total) % 5 == 0
    X[np.ix_(y, random.choice(n_features, n_shifted, replace=False))] += shift
    return Task(X, y.astype(int), np.arange(n_rows), np.arange(n_rows, total))


def product_task(seed: int, n_rows: int = 150, n_features: int = 100) -> Task:
    """The class is `x0 * x1 > 0.35`, which no linear model can learn."""
    total = n_rows + _TEST_ROWS
    X = np.random.default_rng(seed).standard_normal((total, n_features))
    y = X[:, 0] * X[:, 1] > 0.35
    return Task(X, y.astype(int), np.arange(n_rows), np.arange(n_rows, total))


def tall_task(n_rows: int = 100_000) -> Task:
    """Twenty features, of which eight set the class through a product, a square and a sum."""
    total = n_rows + 10 * _TEST_ROWS
    X = np.random.default_rng(0).standard_normal((total, 20))
    y = X[:, 0] * X[:, 1] + X[:, 2] - X[:, 3] ** 2 / 2 + X[:, 4:8].sum(axis=1) / 2 > 1
    return Task(X, y.astype(int), np.arange(n_rows), np.arange(n_rows, total))
