"""`RuleClassifier` on ordinary tables, beside LightGBM, EBM, FasterRisk and logistic regression.

`python -m benchmarks.tables [large] [two_classes] [several_classes] [balanced] [speed]`
"""

import resource
import statistics
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from benchmarks import streams
from benchmarks.harness import print_note, print_table, print_target, run_parts, with_means
from benchmarks.table_learners import PEERS, lightgbm_risks, peer_quality, quality
from benchmarks.table_sets import SEVERAL_CLASSES, TWO_CLASSES, Split, load, splits
from evorules import RuleClassifier

# Release 0.1.0's balanced accuracy in %, with 15 comparisons and balanced classes, on five splits.
FIRST_RELEASE = {
    **{"bank": 82.8, "banknote": 98.8, "breast": 67.2, "chess": 75.1, "diabetes": 74.0},
    **{"electricity": 80.3, "heart": 83.9, "image": 96.2, "internet_ads": 93.5, "ionosphere": 88.6},
}
ROWS_FOR_CALIBRATION = 5000


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


@cache
def our_risks(name: str, limit: int | None, first_seed: int = 0) -> list[tuple[Split, np.ndarray]]:
    """Each split has a seed of its own."""
    new = partial(RuleClassifier, max_comparisons=limit)
    return [
        (split, new(random_state=seed).fit(split.X, split.y).predict_proba(split.X_test))
        for seed, split in enumerate(splits(load(name)), first_seed)
    ]


def our_quality(name: str, limit: int | None) -> float:
    return statistics.fmean(quality(split.y_test, risks) for split, risks in our_risks(name, limit))


def calibration_slope(name: str) -> float:
    """Of the held-out labels on the card's log odds. Below 1, the risks are too extreme."""
    return statistics.fmean(
        LogisticRegression(C=1e9).fit(logit(risks[:, 1:]), split.y_test).coef_.item()
        for split, risks in our_risks(name, 15)
    )


def two_classes() -> None:
    rows = with_means(
        [
            [name, our_quality(name, 15), our_quality(name, 40)]
            + [peer_quality(peer, load(name)) for peer in PEERS]
            for name in TWO_CLASSES
        ]
    )
    print_table("Two classes, AUC in %", ["table", "evorules, 15", "evorules, 40", *PEERS], rows)
    print_note("Means over stratified 70/30 splits: five under 2,500 rows, and otherwise two.")
    _, small, large, lightgbm, *_ = rows[-1]
    print_target("LightGBM's lead at 15 comparisons", lightgbm - small, high=1.5)
    print_target("LightGBM's lead at 40 comparisons", lightgbm - large, high=0.5)

    names = [name for name in TWO_CLASSES if len(load(name)) > ROWS_FOR_CALIBRATION]
    slopes = list(map(calibration_slope, names))
    print_table("Calibration slope", ["", *names], [["evorules, 15", *slopes]])
    print_note(f"The tables of over {ROWS_FOR_CALIBRATION:,} rows.")
    print_target("the lowest slope", min(slopes), low=0.9)
    print_target("the highest slope", max(slopes), high=1.1)
    pairs = zip(our_risks("heloc", 15), our_risks("heloc", 15, first_seed=100), strict=True)
    differ = [(one.argmax(axis=1) != other.argmax(axis=1)).mean() for (_, one), (_, other) in pairs]
    print_target("the % of heloc on which two seeds disagree", 100 * np.mean(differ), high=4)


def several_classes() -> None:
    peers = [peer for peer in PEERS if peer != "FasterRisk"]
    rows = with_means(
        [
            [name, our_quality(name, None), *(peer_quality(peer, load(name)) for peer in peers)]
            for name in SEVERAL_CLASSES
        ]
    )
    print_table("Several classes, accuracy in %", ["table", "evorules", *peers], rows)
    print_note("The default size is 40 comparisons. FasterRisk takes only two classes.")
    print_target("the lead over logistic regression", rows[-1][1] - rows[-1][-1], low=0.5)


def balanced() -> None:
    def score(seed: int, split: Split) -> float:
        rules = RuleClassifier(class_weight="balanced", random_state=seed).fit(split.X, split.y)
        return 100 * balanced_accuracy_score(split.y_test, rules.predict(split.X_test))

    def mean_score(name: str) -> float:
        return statistics.fmean(score(*each) for each in enumerate(splits(streams.load(name), 5)))

    rows = with_means([[name, mean_score(name), first] for name, first in FIRST_RELEASE.items()])
    print_table("Balanced classes, balanced accuracy in %", ["table", "evorules", "0.1.0"], rows)
    print_note("The streams as tables, on five splits.")
    print_target("the loss against release 0.1.0", rows[-1][2] - rows[-1][1], high=0.3)


def speed() -> None:
    fit, rows = RuleClassifier(random_state=0).fit, []
    fit(*_noisy_rules(1000, seed=0))  # compiles
    for name in (*TWO_CLASSES, *SEVERAL_CLASSES):
        X, y, X_test, _ = next(splits(load(name)))
        works = partial(fit, X, y), partial(lightgbm_risks, X, y, X_test[:1])
        rows.append([name, *map(cpu_seconds, works)])
    ours, theirs = map(statistics.geometric_mean, list(zip(*rows, strict=True))[1:])
    rows.append(["geometric mean", ours, theirs])
    print_table("CPU seconds for a default fit", ["table", "evorules", "LightGBM"], rows)
    print_note("LightGBM's time is that of stopping early and fitting again.")
    print_target("the time over LightGBM's", ours / theirs, high=2)


def _noisy_rules(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """30 normal columns. Three rules on seven of them set the class; a label in 20 is wrong."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n_rows, 30))
    x = X.T
    y = (x[0] > 0.5) & (x[1] < 0) | (x[2] > 1) & (x[3] > -0.5) & (x[4] < 1) | (x[5] + x[6] > 2.5)
    return X, (y ^ (generator.random(n_rows) < 0.05)).astype(int)


def _many_classes(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """20 columns, in which 200 classes scatter about their own centres."""
    centres, generator = (
        np.random.default_rng(0).normal(size=(200, 20)),
        np.random.default_rng(seed),
    )
    y = generator.integers(len(centres), size=n_rows)
    return centres[y] + generator.standard_normal((n_rows, 20)), y


def large() -> None:
    rules = RuleClassifier(random_state=0).fit(*_noisy_rules(1000, seed=0))

    def measure(name: str, generate: Callable, n_rows: int) -> list:
        seconds = cpu_seconds(partial(rules.fit, *generate(n_rows, seed=1)))
        accuracy = 100 * rules.score(*generate(20_000, seed=2))
        return [name, seconds, accuracy, rules.model_.n_comparisons]

    tall = measure("a million rows × 30 columns", _noisy_rules, 1_000_000)
    # A process's peak never falls, so this comes before any other large work.
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    many = measure("10,000 rows of 200 classes", _many_classes, 10_000)
    header = ["generated table", "CPU seconds", "accuracy in %", "comparisons"]
    print_table("Large tables", header, [tall, many])
    print_note("Memory is the whole process's peak on Linux, with the data and all the libraries.")
    print_target("seconds for a million rows", tall[1], high=30)
    print_target("their peak memory in GB", peak_gb, high=2)
    print_target("seconds for 200 classes", many[1], high=30)


def main() -> None:
    run_parts(large, two_classes, several_classes, balanced, speed)


if __name__ == "__main__":
    main()
