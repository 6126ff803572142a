"""Formulas and the 2019 paper's methods on wide data, against linear models and a forest.

`python -m benchmarks.wide_accuracy [real] [generated] [paper]`
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import print_table, print_target, run_parts
from benchmarks.wide_sets import REAL, SHIFTS, Task, product_task, real_tasks, shifted_task
from evorules import FormulaClassifier, GPClassifier, TreeReuseClassifier

N_SPLITS, N_DRAWS = 30, 8


class Method(NamedTuple):
    """`new` takes a seed. `n_features` counts the columns that a fitted model reads."""

    new: Callable[[int], Any]
    n_features: Callable[[Any], int]


class Score(NamedTuple):
    """Balanced accuracy in % on each set, and means over all fits."""

    by_set: list[float]
    mean: float
    n_features: float
    seconds: float


def ours(classifier: type, **settings: Any) -> Method:
    return Method(
        lambda seed: classifier(random_state=seed, **settings),
        lambda model: len(model.model_.features),
    )


def linear(new_steps: Callable[[int], list]) -> Method:
    return Method(
        lambda seed: make_pipeline(VarianceThreshold(), StandardScaler(), *new_steps(seed)),
        lambda model: np.count_nonzero(model[-1].coef_),
    )


_BALANCED = {"class_weight": "balanced"}
PEERS = {
    "ridge": linear(lambda _: [LogisticRegression(max_iter=1000, **_BALANCED)]),
    "lasso": linear(
        lambda seed: [
            LogisticRegression(l1_ratio=1, solver="liblinear", random_state=seed, **_BALANCED)
        ]
    ),
    "linear SVM on 50": linear(lambda _: [SelectKBest(k=50), SVC(kernel="linear", **_BALANCED)]),
    "balanced forest": Method(
        lambda seed: BalancedRandomForestClassifier(random_state=seed),
        lambda model: np.count_nonzero(model.feature_importances_),
    ),
}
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


def trial(method: Method, task: Task, seed: int) -> tuple[float, int, float]:
    X, y, start = task.X[task.train], task.y[task.train], time.perf_counter()
    model = method.new(seed).fit(X, y)
    seconds = time.perf_counter() - start
    accuracy = balanced_accuracy_score(task.y[task.test], model.predict(task.X[task.test]))
    return 100 * accuracy, method.n_features(model), seconds


def score(method: Method, sets: Sequence[Sequence[Task]]) -> Score:
    trial(method, sets[0][0], 0)  # compiling is not timed
    trials = np.array([[trial(method, task, i) for i, task in enumerate(tasks)] for tasks in sets])
    return Score(trials[..., 0].mean(axis=1).tolist(), *trials.mean(axis=(0, 1)).tolist())


def compare(
    title: str, methods: Mapping[str, Method], sets: Mapping[str, Sequence[Task]]
) -> dict[str, Score]:
    scores = {name: score(method, list(sets.values())) for name, method in methods.items()}
    print_table(
        f"{title}: balanced accuracy in %",
        ["Method", *sets, "mean", "features", "seconds a fit"],
        ([name, *by_set, *means] for name, (by_set, *means) in scores.items()),
    )
    print()
    return scores


def real_sets() -> dict[str, list[Task]]:
    return {name: real_tasks(name, N_SPLITS) for name in REAL}


def real() -> None:
    methods = {"formula": ours(FormulaClassifier)} | PEERS
    scores = compare(f"Five gene sets, {N_SPLITS} splits", methods, real_sets())
    formula = scores["formula"]
    print_target("the formulas' mean", formula.mean, low=95.5)
    print_target("their worst set", min(formula.by_set), low=93.0)
    print_target("their mean number of features", formula.n_features, high=20.0)
    for peer in PEERS:
        print_target(f"their lead over {peer}", formula.mean - scores[peer].mean, low=0.0)


def generated() -> None:
    methods = {"formula": ours(FormulaClassifier)} | PEERS
    shifted = {
        f"{count} shifted by {shift}": [shifted_task(count, shift, i) for i in range(N_DRAWS)]
        for count, shift in SHIFTS
    }
    larger = {"formula, up to 60": ours(FormulaClassifier, max_features_used=60)}
    scores = compare(f"60 rows, 3,000 features, {N_DRAWS} draws", larger | methods, shifted)
    lead = scores["formula, up to 60"].mean - scores["lasso"].mean
    print_target("the formulas' lead over lasso", lead, low=-2.0)
    product = {"x0 × x1 > 0.35": [product_task(i) for i in range(N_DRAWS)]}
    scores = compare(f"150 rows, 100 features, {N_DRAWS} draws", methods, product)
    print_target("the formulas' score on the product", scores["formula"].mean, low=85.0)


def paper() -> None:
    scores = compare(f"The 2019 paper, {N_SPLITS} splits", BASELINES | REUSE, real_sets())
    best_baseline = max(scores[name].mean for name in BASELINES)
    print_target("gp-new's mean", scores["gp-new"].mean, low=90.0)
    print_target("its lead over the best baseline", scores["gp-new"].mean - best_baseline, low=0.0)


if __name__ == "__main__":
    run_parts(real, generated, paper)
