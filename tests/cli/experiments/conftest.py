import csv
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def write(tmp_path):
    """Write noise in which the first feature is `shift` higher for each class after the first."""

    def write(name, counts, n_features, shift=4.0, **columns):
        labels = np.repeat(list(counts), list(counts.values()))
        X = np.random.default_rng(0).normal(size=(len(labels), n_features))
        X[:, 0] += shift * np.repeat(range(len(counts)), list(counts.values()))
        rows = [[*row] for row in zip(*X.round(3).T, *columns.values(), labels, strict=True)]
        np.random.default_rng(1).shuffle(rows)
        Path(tmp_path, name).parent.mkdir(exist_ok=True)
        with Path(tmp_path, name).open("w", newline="") as file:
            header = [*(f"g{n}" for n in range(n_features)), *columns, "class"]
            csv.writer(file).writerows([header, *rows])

    return write
