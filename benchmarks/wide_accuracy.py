"""Formulas and the 2019 paper's methods on wide data, beside ridge, lasso, k-TSP and a forest.

`python -m benchmarks.wide_accuracy [hard] [easy] [generated] [moves] [counts] [seeds] [paper]`
"""

import inspect
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.metrics import balanced_accuracy_score

from benchmarks import wide_peers
from benchmarks.cache import remembered
from benchmarks.harness import print_table, print_target, run_parts
from benchmarks.wide_sets import (
    HARD,
    MORE_CLASSES,
    MOVES,
    REAL,
    SHIFTS,
    Task,
    count_tasks,
    move_task,
    product_task,
    read,
    real_tasks,
    shifted_task,
)
from evorules import FormulaClassifier, GPClassifier, TreeReuseClassifier

N_SPLITS, N_DRAWS, N_SEEDS = 30, 20, 5


class Score(NamedTuple):
    """Balanced accuracy in %, the columns that a model reads, and a fit's processor time."""

    accuracy: float
    n_features: float = np.nan
    seconds: float = np.nan


# Scores the tasks of one set.
Method = Callable[[Sequence[Task]], Score]


def ours(classifier: type, *, recentre: bool = False, **settings: Any) -> Method:
    def trial(seed: int, task: Task) -> Score:
        X, y, start = task.X[task.train], task.y[task.train], time.process_time()
        model = classifier(random_state=seed, **settings).fit(X, y).model_
        seconds, new = time.process_time() - start, task.X[task.test]
        with warnings.catch_warnings(action="ignore"):  # of a shifted cohort
            predicted = (model.recentred(new) if recentre else model).predict(new)
        return Score(_accuracy(task, predicted), len(model.features), seconds)

    def score(tasks: Sequence[Task]) -> Score:
        trial(0, tasks[0])  # compiling is not timed
        return Score(*np.mean([trial(*each) for each in enumerate(tasks)], axis=0).tolist())

    return score


def peer(name: str, prepare: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Method:
    """It gets whichever of its two cuts turns out better on the set."""

    def trial(seed: int, task: Task) -> list[float]:
        X, model = prepare(task.X), wide_peers.PEERS[name](seed)
        both = wide_peers.both_predictions(model, X[task.train], task.y[task.train], X[task.test])
        return [_accuracy(task, predicted) for predicted in both]

    def score(tasks: Sequence[Task]) -> Score:
        sums = pd.DataFrame([prepare(task.X)[task.test].sum(axis=1) for task in tasks])
        key = f"{name}, scikit-learn {sklearn.__version__}\n{inspect.getsource(wide_peers)}"
        trials = remembered(key, sums, lambda: [trial(*each) for each in enumerate(tasks)])
        return Score(float(np.mean(trials, axis=0).max()))

    return score


def _accuracy(task: Task, predicted: np.ndarray) -> float:
    return 100 * balanced_accuracy_score(task.y[task.test], predicted)


FORMULA = {"formula": ours(FormulaClassifier)}
PAIRS = {"formula, within sample": ours(FormulaClassifier, within_sample=True)}
PEERS = {name: peer(name) for name in wide_peers.PEERS}
BASELINES = {
    "gp-acc": ours(GPClassifier, fitness="accuracy"),
    "gp-ave": ours(GPClassifier, fitness="balanced"),
    "gp-corr-min": ours(GPClassifier, fitness="corr_min"),
}
REUSE = {
    "gp-new": ours(TreeReuseClassifier),
    "gp-new, reuse=features": ours(TreeReuseClassifier, reuse="features"),
    "gp-new, reuse=nothing": ours(TreeReuseClassifier, reuse="nothing"),
}


def compare(
    title: str, methods: Mapping[str, Method], sets: Mapping[str, Sequence[Task]]
) -> pd.DataFrame:
    """Print and return a row for each method, with a column for each set and the means."""
    rows = {}
    for name, method in methods.items():
        scores = np.array([method(tasks) for tasks in sets.values()])
        rows[name] = [*scores[:, 0].tolist(), *scores.mean(axis=0).tolist()]
    header = [*sets, "mean", "features", "seconds a fit"]
    print_table(
        f"{title}: balanced accuracy in %",
        ["Method", *header],
        ([name, *row] for name, row in rows.items()),
    )
    print()
    return pd.DataFrame.from_dict(rows, orient="index", columns=header)


def real_sets(names: Sequence[str]) -> dict[str, list[Task]]:
    return {name: real_tasks(name, N_SPLITS) for name in names}


def hard() -> None:
    methods = FORMULA | PAIRS | PEERS
    means = compare(f"Seven hard sets, {N_SPLITS} splits", methods, real_sets(HARD))["mean"]
    print_target("the formula's lead over ridge", means["formula"] - means["ridge"], low=-1.0)
    print_target("its lead over lasso", means["formula"] - means["lasso"], low=2.0)
    means = compare(f"More classes, {N_SPLITS} splits", methods, real_sets(MORE_CLASSES))["mean"]
    print_target("the formula's lead over lasso", means["formula"] - means["lasso"], low=0.0)


def easy() -> None:
    title = f"The 2019 paper's sets, {N_SPLITS} splits"
    formula = compare(title, FORMULA | PAIRS | PEERS, real_sets(REAL)).loc["formula"]
    print_target("the formula's mean", formula["mean"], low=96.0)
    print_target("its worst set", formula[list(REAL)].min(), low=93.0)


def generated() -> None:
    sets = {
        f"{count} shifted by {shift}": [shifted_task(count, shift, i) for i in range(N_DRAWS)]
        for count, shift in SHIFTS
    }
    larger = {"formula, up to 60": ours(FormulaClassifier, max_features_used=60)}
    title = f"60 rows, 3,000 features, {N_DRAWS} draws"
    means = compare(title, FORMULA | larger | PEERS, sets)["mean"]
    print_target("the formula's lead over lasso", means["formula"] - means["lasso"], low=-2.0)
    sets = {"x0 × x1 > 0.35": [product_task(i) for i in range(N_DRAWS)]}
    means = compare(f"150 rows, 100 features, {N_DRAWS} draws", FORMULA | PEERS, sets)["mean"]
    print_target("the formula's score on the product", means["formula"], low=85.0)


def moves() -> None:
    recentred = {"formula, recentred": ours(FormulaClassifier, recentre=True)}
    sets = {name: [move_task(*move)] * N_SEEDS for name, move in MOVES.items()}
    title = f"From one cohort to another, {N_SEEDS} seeds"
    means = compare(title, FORMULA | recentred | PAIRS | PEERS, sets)["mean"]
    print_target("the mean within samples", means["formula, within sample"], low=88.0)
    print_target("the recentred formula's mean", means["formula, recentred"], low=85.0)


def _log_per_million(counts: np.ndarray) -> np.ndarray:
    return np.log1p(1e6 * counts / counts.sum(axis=1, keepdims=True))


def counts() -> None:
    depths = {"full depth": 1.0, "a quarter": 0.25}
    sets = {name: list(count_tasks(N_SPLITS, depth)) for name, depth in depths.items()}
    peers = {f"{name}, log CPM": peer(name, _log_per_million) for name in wide_peers.PEERS}
    title = f"Raw counts, {N_SPLITS} splits by patient"
    formula = compare(title, FORMULA | PAIRS | peers, sets).loc["formula"]
    print_target("the formula's score", formula["full depth"], low=92.0)
    print_target("its score at a quarter of the depth", formula["a quarter"], low=89.0)


def seeds() -> None:
    data = read("cohorts", "golub_train")
    fits = (FormulaClassifier(random_state=seed) for seed in range(N_SEEDS))
    genes = [set(fit.fit(data.table, data.labels.codes).model_.features) for fit in fits]
    shared = len(set.intersection(*genes)) / max(map(len, genes))
    print_target(f"the share of genes that {N_SEEDS} seeds have in common", shared, low=0.5)
    data = read("wide", "leukemia")
    rows = np.arange(len(data.table))
    whole = Task(data.table.values, data.labels.codes, rows, rows)
    print_target("a fit on leukemia, in seconds", FORMULA["formula"]([whole] * 5).seconds, high=0.5)


def paper() -> None:
    title = f"The 2019 paper, {N_SPLITS} splits"
    means = compare(title, BASELINES | REUSE, real_sets(REAL))["mean"]
    print_target("gp-new's mean", means["gp-new"], low=90.0)
    lead = means["gp-new"] - means[list(BASELINES)].max()
    print_target("its lead over the best baseline", lead, low=0.0)


if __name__ == "__main__":
    run_parts(hard, easy, generated, moves, counts, seeds, paper)
