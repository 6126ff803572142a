"""The Boolean engine: against geppy, against a plain loop, as the 2018 paper, and on two threads.

`python -m benchmarks.genes [PART ...]`, with the parts that `main` lists.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks import one_gene, vector_loop
from benchmarks.harness import (
    median_ratio,
    median_seconds,
    medians_in_turns,
    print_note,
    print_table,
    print_target,
    run_parts,
    with_means,
)
from benchmarks.stream_learners import SEEDS, encode
from benchmarks.streams import features_and_labels, load
from evorules import IncrementalGEPClassifier, RuleClassifier
from evorules._evaluation.papers.incremental_gep import configure, table_2_setting
from evorules._evaluation.papers.published import STREAM_SETTINGS, VARIANTS
from evorules._model.model import Model
from evorules._rules.gep import GEP
from evorules._rules.kernels.bits import WORD, empty_bits
from evorules._rules.kernels.comparisons import ABOVE, COMPARISON, NO_COLUMN, padded_columns
from evorules._stream.runner import run_stream

LEAST_ACCURACY = dict(zip(VARIANTS, (80.1, 76.3, 75.8), strict=True))
GEPPY_SEEDS, OUR_SEEDS = 15, 101
KERNEL_ROWS = (512, 4096, 65_536, 1_048_576)
THREAD_TURNS = 31
_WORDS_TIMED = _ROWS_TIMED = 500_000_000


def _over_seeds(work: Callable[[int], object], results: list, n_seeds: int) -> float:
    """The median seconds of `work(seed)` for the next seeds. It adds to `results`."""
    return median_seconds(lambda: results.append(work(len(results))), n_seeds)


def against_geppy() -> None:
    problem, rows, ratios = one_gene.electricity(), [], {}
    for selection in ("roulette", "tournament"):
        settings = GEP(head_length=one_gene.HEAD, selection=selection)
        one_gene.evolve(settings, problem, 0)
        runs, bests, turns = [], [], []
        for _ in range(GEPPY_SEEDS):
            ours = _over_seeds(partial(one_gene.evolve, settings, problem), runs, OUR_SEEDS)
            theirs = _over_seeds(partial(one_gene.evolve_with_geppy, settings, problem), bests, 1)
            turns.append((ours, theirs))
        ours, theirs = np.median(turns, axis=0).tolist()
        our_bests = [one_gene.best_of(run) for run in runs]
        rows.append([selection, "evorules", 1000 * ours, *np.mean(our_bests, axis=0).tolist()])
        rows.append([selection, "geppy", 1000 * theirs, *np.mean(bests, axis=0).tolist()])
        ratios[selection] = theirs / ours
    header = ["selection", "engine", "milliseconds", "training accuracy in %", "nodes"]
    print_table("One gene: 100 individuals for 100 generations", header, rows)
    print_note(
        f"""Head {one_gene.HEAD}, on the same {len(problem.outcomes)} precomputed comparisons of the
        first {one_gene.N_ROWS:,} rows of electricity. geppy has NumPy operators. Median times and
        mean results over {GEPPY_SEEDS} turns, each of one seed for geppy and {OUR_SEEDS} for
        evorules."""
    )
    for selection, ratio in ratios.items():
        print_target(f"speed over geppy with {selection}", ratio, low=1000)


def against_plain_loop() -> None:
    problem, settings = one_gene.electricity(), GEP(head_length=one_gene.HEAD)
    genes = np.vstack([one_gene.evolve(settings, problem, seed).genes for seed in range(10)])
    passes = vector_loop.list_passes(genes, len(problem.bits))

    def compare(n_rows: int) -> list:
        bits = empty_bits(len(problem.bits), n_rows)
        bits[:] = np.random.default_rng(0).integers(2**64, size=bits.shape, dtype=np.uint64)
        repeats = max(_WORDS_TIMED // (len(passes) * bits.shape[1]), 1)
        loops = (
            partial(vector_loop.evaluate_genes, genes, bits),
            partial(vector_loop.and_rows, passes, bits),
        )
        return [n_rows, *_speeds(loops, repeats, len(passes) * n_rows)]

    title = "Evaluating genes, in billions of functions × rows a second"
    print_table(title, ["rows", "kernel", "plain loop", "kernel in %"], map(compare, KERNEL_ROWS))
    print_note(
        f"""{len(genes):,} evolved genes with {len(passes):,} coding functions; terminals and
        symbols that do not code are not counted. The plain loop is a compiled `out = left & right`
        over the same rows of the same array, in the same order, with nothing to decode."""
    )


def comparing() -> None:
    def compare(n_rows: int) -> list:
        columns = padded_columns(np.random.default_rng(0).random((n_rows, 1)))
        comparison = np.array([(0, NO_COLUMN, ABOVE, 0.0, 0.5)], COMPARISON)
        words, repeats = np.zeros(n_rows // WORD, np.uint64), _ROWS_TIMED // n_rows
        loops = (
            partial(vector_loop.compare_to_bits, comparison, columns, np.empty(WORD), words),
            partial(vector_loop.compare_to_bytes, columns[0], 0.5, np.zeros(n_rows, bool)),
        )
        return [n_rows, *_speeds(loops, repeats, n_rows)]

    header = ["rows", "kernel", "plain loop", "kernel in %"]
    print_table("Comparing numbers, in billions a second", header, map(compare, KERNEL_ROWS))
    print_note("The plain loop is a compiled `out = column > value`, which does not pack its bits.")


def _speeds(loops: Sequence[Callable[[int], None]], repeats: int, size: int) -> list[float]:
    """Billions a second of a kernel and its plain loop, and the first in % of the second."""
    for loop in loops:
        loop(1)
    seconds = medians_in_turns(*(partial(loop, repeats) for loop in loops), turns=5)
    kernel, plain = (repeats * size / each / 1e9 for each in seconds)
    return [kernel, plain, 100 * kernel / plain]


def paper_variants() -> None:
    def compare(name: str) -> list:
        table, labels = encode(load(name))
        cells = []
        for variant in VARIANTS:
            settings = configure(variant, table_2_setting(name))
            runs = [run_stream(settings, table, labels, seed=seed) for seed in SEEDS]
            cells += [
                100 * statistics.fmean(run.mean_chunk_accuracy for run in runs),
                statistics.fmean(run.mean_comparisons for run in runs),
                statistics.median(run.learn_seconds for run in runs),
            ]
        return [name, *cells]

    # This copy of Airlines is shorter than one of the paper's chunks.
    rows = with_means([compare(name) for name in STREAM_SETTINGS if name != "airlines"])
    header = [cell for variant in VARIANTS for cell in (variant, "comparisons", "seconds")]
    print_table("The 2018 paper's methods with its Table 2 settings", ["stream", *header], rows)
    print_note(
        f"""Accuracy in %, as the paper's mean over all chunks but the first two. Mean results and
        median times over {len(SEEDS)} seeds."""
    )
    for variant, accuracy in zip(VARIANTS, rows[-1][1::3], strict=True):
        print_target(f"{variant}'s mean accuracy", accuracy, low=LEAST_ACCURACY[variant])
    for (before, slow), (after, fast) in pairwise(zip(VARIANTS, rows[-1][3::3], strict=True)):
        print_target(f"{after}'s speed over {before}", slow / fast, low=1)


def _clocks(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and processor seconds."""
    start = time.process_time()
    return median_seconds(work, 1), time.process_time() - start


def two_threads() -> None:
    stream = load("electricity")
    (table, labels), (X, y) = encode(stream), features_and_labels(stream)
    settings = configure("inc-gep1", table_2_setting("electricity"))

    def inc_gep1(jobs: int) -> Model:
        classifier = IncrementalGEPClassifier(random_state=0, n_jobs=jobs, **asdict(settings))
        return classifier.fit(X, y).model_

    def inc_gep1_watched(jobs: int) -> Model:
        return run_stream(settings, table, labels, jobs=jobs).model

    def rule(jobs: int) -> Model:
        return RuleClassifier(random_state=0, n_jobs=jobs).fit(X, y).model_

    rows, ratios = [], {}
    works = {"Inc-GEP1": inc_gep1, "RuleClassifier": rule, "Inc-GEP1 in `stream`": inc_gep1_watched}
    for name, work in works.items():
        models = work(1), work(2)
        turns = [[_clocks(partial(work, jobs)) for jobs in (1, 2)] for _ in range(THREAD_TURNS)]
        clocks = np.median(turns, axis=0).tolist()
        for jobs, model, (wall, processor) in zip((1, 2), models, clocks, strict=True):
            accuracy = 100 * (model.predict(X) == y).mean()
            rows.append([name, jobs, wall, processor / wall, accuracy, model.n_comparisons])
        ratios[name] = median_ratio(*np.array(turns)[:, :, 0].T.tolist())
    header = ["learner", "threads", "seconds", "cores busy", "accuracy in %", "comparisons"]
    print_table("Two threads, on electricity", header, rows)
    print_note(
        """Times are of the whole `fit`, or of the loop of `stream` with its scores and its watch
        for drift. The last model is scored on all rows. Where the gain is less than the cores
        kept busy, the cores slowed each other."""
    )
    for name, ratio in ratios.items():
        print_target(f"the median turn's gain from two threads for {name}", ratio, low=1.5)


def main() -> None:
    run_parts(against_geppy, against_plain_loop, comparing, paper_variants, two_threads)


if __name__ == "__main__":
    main()
