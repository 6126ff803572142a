"""Predicting a million rows: a default rule or formula model against LightGBM's default model.

Both learn from the same rows and predict the same float64 array, of rows drawn from a held-out
third of the table, on one core. Categories are given to both as whole numbers.
"""

from functools import partial

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import evorules
from benchmarks.data import DATA_DIR
from benchmarks.harness import medians_in_turns, print_table, print_target

N_ROWS = 1_000_000
# A million rows of a whole expression matrix would take over 50 GB.
MOST_COLUMNS = 100
CASES = [
    ("streams/electricity", evorules.RuleClassifier),
    ("streams/bank", evorules.RuleClassifier),
    ("streams/image", evorules.RuleClassifier),
    ("wide/leukemia", evorules.FormulaClassifier),
    ("wide/lung", evorules.FormulaClassifier),
]


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    table, y = evorules.read_table(DATA_DIR / f"{name}.csv.gz")
    X = np.array(table.values)
    for column in np.flatnonzero(table.is_categorical):
        X[:, column] = np.unique(X[:, column], return_inverse=True)[1]
    most_varied = np.argsort(-np.nanstd(X, axis=0))[:MOST_COLUMNS]
    return X[:, np.sort(most_varied)], y


def measure(name: str, estimator: type) -> list[object]:
    X, y = load(name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, random_state=0, stratify=y)
    ours = estimator(random_state=0).fit(X, y)
    theirs = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    many = np.ascontiguousarray(X_test[np.random.default_rng(0).integers(len(X_test), size=N_ROWS)])
    works = (partial(model.predict, many) for model in (ours, theirs))
    our_seconds, their_seconds = medians_in_turns(*works, turns=5)
    their_nodes = sum(2 * t["num_leaves"] - 1 for t in theirs.booster_.dump_model()["tree_info"])
    return [
        *(name.partition("/")[2], X.shape[1], ours.model_.method),
        *(100 * ours.score(X_test, y_test), ours.model_.n_nodes, our_seconds),
        *(100 * theirs.score(X_test, y_test), their_nodes, their_seconds),
        their_seconds / our_seconds,
    ]


def main() -> None:
    rows = [measure(*case) for case in CASES]
    header = ["data", "columns", "method", "accuracy", "nodes", "seconds"]
    header += ["LightGBM's accuracy", "nodes", "seconds", "times as fast"]
    print_table("Predicting a million rows on one core", header, rows)
    for method in "rule", "formula":
        least = min(row[-1] for row in rows if row[2] == method)
        print_target(f"the {method} models' least speed against LightGBM", least, low=5)


if __name__ == "__main__":
    main()
