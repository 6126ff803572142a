"""`RuleClassifier` on ordinary tables, against readable models and LightGBM.

`python -m benchmarks.tables [million_rows] [real]`
"""

import inspect
import resource
from functools import partial
from importlib.metadata import version

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from benchmarks.cache import remembered
from benchmarks.harness import (
    median_seconds,
    print_note,
    print_table,
    print_target,
    run_parts,
    with_means,
)
from benchmarks.streams import features_and_labels, load
from benchmarks.table_learners import MOST_COMPARISONS, OURS, PEERS, Learner

TABLES = (
    *("bank", "banknote", "breast", "chess", "diabetes", "electricity", "heart", "image"),
    *("internet_ads", "ionosphere"),
)
N_SPLITS, TEST_SHARE = 5, 0.3
LEARNERS = {"evorules": OURS} | PEERS


def split(learner: Learner, table: pd.DataFrame, number: int) -> tuple:
    """Training rows, their labels, test rows and theirs. The rarer class is 1."""
    X, labels = features_and_labels(table)
    y = (labels == labels.value_counts().idxmin()).to_numpy(int)
    *frames, y_train, y_test = train_test_split(
        X, y, test_size=TEST_SHARE, stratify=y, random_state=number
    )
    X_train, X_test = learner.prepare(*frames)
    return X_train, y_train, X_test, y_test


def assess(learner: Learner, model: object, X: object, y: np.ndarray) -> tuple[float, int]:
    predicted = np.asarray(model.predict(X), int)
    return 100 * balanced_accuracy_score(y, predicted), learner.comparisons(model)


def score(learner: Learner, table: pd.DataFrame) -> list[float]:
    """Mean balanced accuracy and comparisons over the splits."""
    splits = (split(learner, table, number) for number in range(N_SPLITS))
    scores = [assess(learner, learner.fit(X, y), *test) for X, y, *test in splits]
    return np.mean(scores, axis=0).tolist()


def peer_score(learner: Learner, table: pd.DataFrame) -> list[float]:
    steps = "".join(map(inspect.getsource, (learner.prepare, learner.balance, split)))
    method = f"{learner.package} {version(learner.package)}, {learner.new().get_params()}"
    method += f", {N_SPLITS} splits of {TEST_SHARE}, {steps}"
    return remembered(method, table, partial(score, learner, table))


def fit_seconds(learner: Learner, table: pd.DataFrame) -> float:
    X, y, *_ = split(learner, table, 0)
    return median_seconds(partial(learner.fit, X, y))


def real() -> None:
    scores, times = [], []
    for name in TABLES:
        table = load(name)
        peers = [cell for peer in PEERS.values() for cell in peer_score(peer, table)]
        scores.append([name, *score(OURS, table), *peers])
        times.append([name, *(fit_seconds(learner, table) for learner in LEARNERS.values())])
    scores = with_means(scores)
    header = [cell for name in LEARNERS for cell in (name, "comparisons")]
    print_table("Ordinary tables, balanced accuracy in %", ["table", *header], scores)
    print_table("Seconds to fit those models, one core", ["table", *LEARNERS], with_means(times))
    print_note(
        f"""Means over the same {N_SPLITS} stratified splits, with {TEST_SHARE:.0%} held out. All
        but LightGBM are held to {MOST_COMPARISONS} comparisons. Classes weigh the same; RIPPER
        has no weights, so its rows are under-sampled, and its intervals count as one comparison.
        Times are medians of three fits on the first split."""
    )
    accuracy, size = (dict(zip(LEARNERS, scores[-1][n::2], strict=True)) for n in (1, 2))
    print_target("the lead over CART", accuracy["evorules"] - accuracy["CART"], low=0.5)
    for name in ("RIPPER", "FIGS"):
        print_target(f"the lead over {name}", accuracy["evorules"] - accuracy[name], low=0)
        print_target(f"mean size over {name}'s", size["evorules"] / size[name], high=1)


def _noisy_rules(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """30 normal columns. Three rules on seven of them set the class; a label in 20 is wrong."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n_rows, 30))
    x = X.T
    y = (x[0] > 0.5) & (x[1] < 0) | (x[2] > 1) & (x[3] > -0.5) & (x[4] < 1) | (x[5] + x[6] > 2.5)
    return X, (y ^ (generator.random(n_rows) < 0.05)).astype(int)


def million_rows() -> None:
    (X, y), test = _noisy_rules(1_000_000, seed=0), _noisy_rules(100_000, seed=1)

    def measure(name: str) -> list:
        learner, models = LEARNERS[name], []
        learner.fit(X[:1000], y[:1000])
        seconds = median_seconds(lambda: models.append(learner.fit(X, y)))
        return [name, seconds, *assess(learner, models[0], *test)]

    ours = measure("evorules")
    # A process's peak never falls, so this comes before any other large work.
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    header = ["learner", "seconds", "balanced accuracy in %", "comparisons"]
    print_table("A million rows × 30 columns, on one core", header, [ours, measure("LightGBM")])
    print_note("Memory is the whole process's peak on Linux, with the data and all the libraries.")
    print_target("seconds to fit", ours[1], high=30)
    print_target("peak memory in GB", peak_gb, high=2)


def main() -> None:
    run_parts(million_rows, real)


if __name__ == "__main__":
    main()
