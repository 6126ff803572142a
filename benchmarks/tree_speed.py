"""The arithmetic engine against Operon and gplearn, and how the formula learner's time grows.

`python -m benchmarks.tree_speed [growth] [leukemia] [tall] [threads] [kernel]`
"""

import resource
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from gplearn.genetic import SymbolicClassifier
from pyoperon.sklearn import SymbolicRegressor
from sklearn.metrics import balanced_accuracy_score

from benchmarks.harness import (
    median_ratio,
    median_seconds,
    print_note,
    print_table,
    print_target,
    run_parts,
)
from benchmarks.tree_kernel import kernel
from benchmarks.wide_sets import Task, real_tasks, shifted_task, tall_task
from evorules import FormulaClassifier, GPClassifier


class Run(NamedTuple):
    """`nodes` is how many were computed on each row in the whole run."""

    seconds: float
    accuracy: float
    best_size: float
    nodes: float


def timed(fit: Callable, task: Task) -> tuple[object, float]:
    X, y, start = task.X[task.train], task.y[task.train], time.perf_counter()
    return fit(X, y), time.perf_counter() - start


def accuracy(task: Task, predict: Callable) -> float:
    return 100 * balanced_accuracy_score(task.y[task.test], predict(task.X[task.test]))


def evorules(task: Task, seed: int, population: int, **settings: object) -> Run:
    classifier = GPClassifier(population_size=population, random_state=seed, **settings)
    _, seconds = timed(classifier.fit, task)
    history = classifier.history_
    nodes = sum(generation["nodes_computed"] for generation in history)
    return Run(seconds, accuracy(task, classifier.predict), history[-1]["best_size"], nodes)


def operon(task: Task, seed: int, population: int) -> Run:
    """Regression on the class. Its last trees are its longest, so its nodes are over-counted."""
    regressor = SymbolicRegressor(
        population_size=population,
        generations=50,
        max_depth=10,
        tournament_size=6,
        optimizer_iterations=0,
        n_threads=1,
        random_state=seed,
    )
    _, seconds = timed(lambda X, y: regressor.fit(X, y.astype(float)), task)
    cut = (0.5 + task.y[task.train].mean()) / 2
    length = np.mean([tree.Genotype.Length for tree in regressor.individuals_[:population]])
    return Run(
        seconds,
        accuracy(task, lambda X: regressor.predict(X) > cut),
        regressor.stats_["model_length"],
        regressor.stats_["evaluation_count"] * length,
    )


def gplearn(task: Task, seed: int, population: int) -> Run:
    classifier = SymbolicClassifier(
        population_size=population,
        generations=50,
        tournament_size=6,
        stopping_criteria=-1.0,
        class_weight="balanced",
        low_memory=True,
        random_state=seed,
    )
    _, seconds = timed(classifier.fit, task)
    nodes = population * sum(classifier.run_details_["average_length"])
    return Run(seconds, accuracy(task, classifier.predict), classifier._program.length_, nodes)


def compare(title: str, runs: dict[str, list[Run]], n_rows: int) -> dict[str, tuple[float, float]]:
    """Print medians. Returns each engine's seconds, and its millions of nodes × rows a second."""
    rows, speeds = [], {}
    for name, its_runs in runs.items():
        seconds, score, size, _ = np.median(its_runs, axis=0).tolist()
        rate = float(np.median([run.nodes * n_rows / run.seconds / 1e6 for run in its_runs]))
        rows.append([name, len(its_runs), seconds, rate, score, size])
        speeds[name] = seconds, rate
    figures = ["seconds", "million nodes × rows a second", "balanced accuracy", "best tree's nodes"]
    print_table(title, ["Engine", "runs", *figures], rows)
    print_note(
        """Times are of the whole `fit`. In evorules a subtree that several trees share counts once,
        and a feature not at all, since it is read where it lies."""
    )
    return speeds


def leukemia() -> None:
    tasks = real_tasks("leukemia", 15)
    evorules(tasks[0], 0, 1024)
    engines = {
        "evorules": evorules,
        "evorules, balanced accuracy as fitness": partial(evorules, fitness="balanced"),
        "Operon": operon,
    }
    runs = {name: [] for name in engines}
    for seed, task in enumerate(tasks):
        for name, engine in engines.items():
            runs[name].append(engine(task, seed, 1024))
    runs["gplearn"] = [gplearn(task, seed, 1024) for seed, task in enumerate(tasks[:3])]
    speeds = compare("1,024 trees × 50 generations on leukemia", runs, len(tasks[0].train))
    theirs, ours = ([run.seconds for run in runs[name]] for name in ("Operon", "evorules"))
    print_target("speed over Operon, as the median turn", median_ratio(theirs, ours), low=15.0)
    print_target("speed over gplearn", speeds["gplearn"][0] / speeds["evorules"][0], low=200.0)


def tall() -> None:
    """A quarter of the usual population, since Operon would take minutes with all of it."""
    task = tall_task()
    evorules(task, 0, 2)
    runs = {
        "evorules": [evorules(task, seed, 256) for seed in range(3)],
        "Operon": [operon(task, seed, 256) for seed in range(3)],
    }
    speeds = compare("256 trees × 50 generations on 100,000 rows × 20", runs, len(task.train))
    (our_seconds, our_rate), (seconds, rate) = speeds["evorules"], speeds["Operon"]
    print_target("nodes × rows a second over Operon's", our_rate / rate, low=2.0)
    print_target("whole speed over Operon's", seconds / our_seconds, low=2.0)


def threads() -> None:
    task = tall_task()
    evorules(task, 0, 2)
    runs = [[evorules(task, 0, 1024, n_jobs=jobs).seconds for jobs in (1, 2)] for _ in range(7)]
    one, two = np.median(runs, axis=0).tolist()
    title = "1,024 trees × 50 generations on 100,000 rows × 20"
    print_table(title, ["Threads", "seconds"], [[1, one], [2, two]])
    print()
    gain = median_ratio(*zip(*runs, strict=True))
    print_target("the median turn's gain from two threads", gain, low=1.5)


def formula_seconds(n_rows: int, n_features: int) -> float:
    X, y, *_ = shifted_task(60, 0.9, 0, n_rows, n_features, n_test_rows=0)
    return median_seconds(lambda: FormulaClassifier(random_state=0).fit(X, y))


def growth() -> None:
    """This comes first, so that the process's peak memory is that of the widest table."""
    formula_seconds(60, 100)
    seconds = {(200, 100_000): formula_seconds(200, 100_000)}
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    for shape in (200, 10_000), (2000, 10_000), (2000, 1000), (20_000, 1000):
        seconds[shape] = formula_seconds(*shape)
    rows = [[*shape, took] for shape, took in seconds.items()]
    print_table("`FormulaClassifier` as the table grows", ["Rows", "features", "seconds"], rows)
    print()
    print_target("seconds for 200 × 100,000", seconds[200, 100_000], high=30.0)
    print_target("the process's peak GB, with the table and the peers", peak_gb, high=1.0)
    for name, tenfold in ("rows", (10, 1)), ("features", (1, 10)):
        larger = {shape: tuple(np.multiply(shape, tenfold)) for shape in seconds}
        factors = [seconds[big] / seconds[shape] for shape, big in larger.items() if big in seconds]
        print_target(f"the worst cost of ten times the {name}", max(factors), high=12.0)


if __name__ == "__main__":
    run_parts(growth, leukemia, tall, threads, kernel)
